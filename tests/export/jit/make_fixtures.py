"""Writes tests/fixtures/jit, for the tests that have no JAX.

python -m tests.export.jit.make_fixtures
"""

import os
from typing import Any

import equinox
import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.pallas import mosaic_gpu as plgpu

import xrt
from tests.support.command import BUILD, PROJECT

X = np.zeros((64, 32), np.float32)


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


def main() -> None:
    os.environ["XRT_LIBRARY"] = str(BUILD / "lib" / "libxrt.so")
    for function, example in ((mosaic, X), (callbacks, np.ones(3, np.uint8))):
        path = PROJECT / "tests" / "fixtures" / "jit" / function.__name__
        xrt.export(function, example, path=path, target="h100", sample=None)


if __name__ == "__main__":
    main()
