"""Writes tests/fixtures/jit, for the tests that have no JAX.

python -m tests.export.jit.make_fixtures
"""

import json
import os
from pathlib import Path
from typing import Any

import equinox
import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.pallas import mosaic_gpu as plgpu

import xrt
from tests.support.command import BUILD, PROJECT
from tests.support.tensors import write_tensors

FIXTURES = PROJECT / "tests" / "fixtures" / "jit"
X = np.arange(64 * 32, dtype=np.float32).reshape(64, 32)


def _spread(x: Any, out: Any, shared: Any, barrier: Any) -> None:
    plgpu.griddepcontrol_wait()
    plgpu.copy_gmem_to_smem(x, shared, barrier, collective_axes="pair")
    plgpu.barrier_wait(barrier)
    index = jax.lax.axis_index("pair")
    out[index] = shared[...] + index.astype("float32")


def mosaic(x: Any) -> Any:
    """Gives 2x + 1 and 2x + 2, with a tensor map, a cluster and programmatic dependent launch."""
    kernel = plgpu.kernel(
        _spread,
        out_type=jax.ShapeDtypeStruct((2, *x.shape), x.dtype),
        scratch_types=[plgpu.SMEM(x.shape, jnp.float32), plgpu.Barrier()],
        cluster=(2,),
        cluster_names=("pair",),
    )
    return kernel(kernel(x * 2)[1])


def shift(x: Any) -> Any:
    return x


def callbacks(x: Any) -> Any:
    x = equinox.error_if(x, x[0] == 0, "the first byte is zero")
    jax.debug.print("bytes {}, the last {y[2]:03d}", x, y=x)
    return jax.pure_callback(shift, x, x)


def _add_mosaics_sample(folder: Path) -> None:
    """Export has none, as JAX cannot run the kernel on a CPU."""
    arrays = {"mosaic/input/x": X, "mosaic/output/output": np.stack([2 * X + 1, 2 * X + 2])}
    write_tensors(folder / "sample.safetensors", arrays)
    manifest = json.loads((folder / "model.json").read_text()) | {"sample": "sample.safetensors"}
    (folder / "model.json").write_text(json.dumps(manifest, indent=1) + "\n")


def main() -> None:
    os.environ["XRT_LIBRARY"] = str(BUILD / "lib" / "libxrt.so")
    for function, example in ((mosaic, X), (callbacks, np.ones(3, np.uint8))):
        xrt.export(function, example, path=FIXTURES / function.__name__, target="h100", sample=None)
    _add_mosaics_sample(FIXTURES / "mosaic")


if __name__ == "__main__":
    main()
