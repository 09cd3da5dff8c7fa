"""Compiles a sort and an MLP for each preset of `xrt target`, and runs the MLP on the emulator.

It needs JAX with the CUDA plugin: `python -m tests.describe.compile_for_presets [PRESET...]`.
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np
from jax import numpy as jnp
from jax.experimental import topologies

from tests.corpus import compiler
from tests.corpus.generate import corpus_program
from tests.corpus.program import Program
from tests.support.cases import Case
from tests.support.command import Xrt

# The emulated GPUs that must run each preset's executables. An H100 runs older ones from their PTX.
CAPABILITIES = {
    "a100": (80, 90),
    "h100": (90,),
    "h200": (90,),
    "b200": (100,),
    "a10": (86, 90),
    "l4": (89, 90),
    "l40s": (89,),
    "rtx4090": (89,),
    "rtx5090": (120,),
    "orin": (87, 90),
}


def faults(target: str, capabilities: tuple[int, ...]) -> Iterator[str | None]:
    devices = topologies.get_topology_desc(platform="cuda", target_config=target, topology="1x1x1").devices
    # Large enough for XLA to want CUB, and too slow to emulate.
    compiler.compile_for(Program(jnp.sort, [np.zeros(1 << 21, np.float32)]), devices)
    program = corpus_program("mlp")
    model = compiler.serialize(compiler.compile_for(program, devices))
    with tempfile.TemporaryDirectory() as folder:
        compiler.write_case(Path(folder), "mlp", program, model, compiler.run_on_cpu(program))
        for capability in capabilities:
            yield Xrt(environment={"XRT_EMULATOR_CAPABILITY": str(capability)}).fault(Case(Path(folder)))


def main(presets: list[str]) -> int:
    compiler.use_only_the_cpu()
    failed = False
    for preset in presets or CAPABILITIES:
        for release in ((), ("--jax", jax.__version__)):
            target = Xrt().output("target", "--preset", preset, *release)
            found = [fault for fault in faults(target, CAPABILITIES[preset]) if fault]
            print(preset, *release, "-", "; ".join(found) or "ok", flush=True)
            failed |= bool(found)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
