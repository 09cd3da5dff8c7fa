"""Compile seeded random programs with XLA, run them in both modes, and compare with JAX on the CPU.

Each seed also gives a program over a batch, which checks the proof that rows are independent.
Programs that are already in FOLDER are not compiled again. Needs a CUDA build of JAX.
"""

import argparse
import functools
import os
import sys
from pathlib import Path

import jax

from tests.corpus.compiler import build_case
from tests.corpus.worker import attempt_each
from tests.differential import rows
from tests.differential.programs import random_program
from tests.support.cases import Case
from tests.support.command import BUILD, MODES, Xrt


def _case(folder: Path, seed: int) -> Case:
    return Case(folder / jax.__version__ / f"random_{seed}")


def build(folder: Path, seed: int) -> None:
    case = _case(folder, seed)
    if not (case.folder / "case.json").exists():
        build_case(case.folder, f"Random program {seed}.", random_program(seed))


def check_rows(folder: Path, seeds: range, device: str) -> int:
    """Returns how many programs failed."""
    os.environ.setdefault("XRT_LIBRARY", str(BUILD / "lib" / "libxrt.so"))
    jax.config.update("jax_enable_x64", False)
    proved = failed = 0
    for seed in seeds:
        is_proved, fault = rows.check(folder / jax.__version__ / f"rows_{seed}", seed, device)
        if fault:
            print(f"rows_{seed}: {fault}", flush=True)
        proved, failed = proved + is_proved, failed + bool(fault)
    print(f"{proved} of {len(seeds)} programs over a batch were proved independent, and {failed} failed")
    return failed


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.differential.run", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--first", type=int, default=0, help="the first seed (default: 0)")
    parser.add_argument("--count", type=int, default=50, help="how many programs (default: 50)")
    parser.add_argument("--device", choices=("emulator", "gpu"), default="emulator")
    arguments = parser.parse_args()

    xrt = Xrt(device=arguments.device)
    seeds = range(arguments.first, arguments.first + arguments.count)
    passed = failed = 0
    for seed, refusal in attempt_each(functools.partial(build, arguments.folder), seeds):
        case = _case(arguments.folder, seed)
        if refusal:
            print(f"{case} skipped, as JAX could not compile it: {refusal}", flush=True)
            continue
        faults = [
            f"{case} in {mode} mode: {fault}" for mode in MODES if (fault := xrt.fault(case, "--mode", mode))
        ]
        if faults:
            print("\n".join(faults), flush=True)
        passed, failed = passed + (not faults), failed + bool(faults)
    print(f"{passed} passed, {failed} failed, {len(seeds) - passed - failed} skipped")
    failed += check_rows(arguments.folder, seeds, arguments.device)
    return int(failed > 0 or passed == 0)


if __name__ == "__main__":
    sys.exit(main())
