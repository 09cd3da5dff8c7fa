"""Fails every allocation and CUDA call of every fixture, and of the executables that the tests encoded.

usage: python -m tests.reliability.sweep [MODEL...]
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tests.support.cases import FIXTURES
from tests.support.command import BUILD, MODES
from tests.support.encode import ENCODED

UNRUNNABLE = 2
MOST_OPERATIONS = 2000
"""A sweep takes time in the square of a request's operations."""


def sweep(
    model: Path, mode: str, computes: bool = True, tuning_cache: Path | None = None
) -> subprocess.CompletedProcess[str]:
    inputs = model.with_name("inputs.safetensors")
    command = [BUILD / "tests/bin/fail_in_turn", model, mode, inputs if inputs.exists() else "-"]
    settings = {} if computes else {"XRT_EMULATOR_COMPUTE": "0", "XRT_EMULATOR_SCALARS": "1,0,0,0,0,0,0"}
    return subprocess.run(
        [*map(str, command), *([str(tuning_cache)] if tuning_cache else [])],
        env={**os.environ, **settings},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )


def _report(model: Path) -> Any:
    """None for a model that is refused."""
    result = subprocess.run([BUILD / "bin/xrt", "inspect", "--json", model], capture_output=True, check=False)
    return None if result.returncode else json.loads(result.stdout)


def _is_short(model: Path) -> bool:
    report = _report(model)
    return not report or report["passes"][0]["operations"] <= MOST_OPERATIONS


def _repeats_its_bits(model: Path) -> bool:
    """Encoded executables may keep state, and cuDNN's next engine after a refusal may round otherwise."""
    return model.parent != ENCODED and "cuDNN" not in (_report(model) or {}).get("libraries", ())


def main() -> int:
    models = [Path(word).resolve() for word in sys.argv[1:]] or sorted(
        [*FIXTURES.glob("0.*/*/model.xla"), *FIXTURES.glob("models/*"), *filter(_is_short, ENCODED.glob("*"))]
    )
    computes = os.environ.get("XRT_EMULATOR_COMPUTE") != "0"
    runs = [(model, mode) for model in models for mode in MODES]
    passed, failed, allocations, calls = 0, 0, 0, 0
    computed = {model for model in models if computes and _repeats_its_bits(model)}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for (model, mode), result in zip(
            runs, pool.map(lambda run: sweep(run[0], run[1], run[0] in computed), runs), strict=True
        ):
            if result.returncode == 0:
                counts = result.stdout.split()
                passed, allocations, calls = passed + 1, allocations + int(counts[0]), calls + int(counts[1])
            # Many encoded executables are meant to be refused.
            elif result.returncode != UNRUNNABLE or model.parent != ENCODED:
                failed += 1
                print(f"{model} {mode}: exit {result.returncode}: {result.stdout.strip()}", flush=True)
    print(
        f"{passed} sweeps passed and {failed} failed: {allocations} failed allocations, {calls} failed calls"
    )
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
