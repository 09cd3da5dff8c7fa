"""Compiles corpus programs for each preset of `xrt target`, and runs them on the emulator.

It needs JAX with the CUDA plugin: `python -m tests.describe.compile_for_presets [PRESET...]`.
"""

import math
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import jax
from jax.experimental import topologies

from tests.corpus import compiler
from tests.corpus.generate import corpus_program
from tests.support.cases import Case
from tests.support.command import Xrt

PROGRAMS = ("mlp", "sort_large")
# The emulated GPUs that must run each preset's executables. An H100 runs older ones from their PTX.
CAPABILITIES = {"a100": (80, 90), "h100": (90,), "h200": (90,), "b200": (100,), "l4": (89, 90)}


def faults(target: str, name: str, capabilities: tuple[int, ...]) -> Iterator[str | None]:
    program = corpus_program(name)
    topology = f"1x1x{math.prod(program.mesh)}"
    devices = topologies.get_topology_desc(platform="cuda", target_config=target, topology=topology).devices
    model = compiler.serialize(compiler.compile_for(program, devices))
    with tempfile.TemporaryDirectory() as folder:
        compiler.write_case(Path(folder), name, program, model, compiler.run_on_cpu(program))
        for capability in capabilities:
            yield Xrt(environment={"XRT_EMULATOR_CAPABILITY": str(capability)}).fault(Case(Path(folder)))


def main(presets: list[str]) -> int:
    compiler.use_only_the_cpu()
    failed = False
    for preset in presets or CAPABILITIES:
        for release in ((), ("--jax", jax.__version__)):
            target = Xrt().output("target", "--preset", preset, *release)
            for name in PROGRAMS:
                found = [fault for fault in faults(target, name, CAPABILITIES[preset]) if fault]
                print(preset, *release, f"{name}:", "; ".join(found) or "ok", flush=True)
                failed |= bool(found)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
