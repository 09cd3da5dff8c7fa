"""Pallas kernels on Blackwell's tensor cores: Triton's and Mosaic GPU's own code as the test of tcgen05."""

import concurrent.futures
import functools
import multiprocessing

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas

import xrt as package


def check_product(path, multiply, m, n, k, dtype):
    a, b = (np.random.default_rng(s).integers(-3, 4, s).astype(dtype) for s in [(m, k), (k, n)])
    model = package.load(package.export(multiply, a, b, path=path, target="b200"), device="emulator")
    np.testing.assert_array_equal(model(a, b), a.astype("float32") @ b.astype("float32"))


@pytest.mark.parametrize(("m", "dtype"), [(64, "bfloat16"), (128, "float32"), (128, "int8")])
def test_triton(tmp_path, m, dtype):
    from jax.experimental.pallas import triton

    def kernel(a, b, out):
        out[...] = jnp.dot(a[...], b[...], preferred_element_type=out.dtype)

    result = jax.ShapeDtypeStruct((m, 64), "int32" if dtype == "int8" else "float32")
    multiply = pallas.pallas_call(kernel, out_shape=result, compiler_params=triton.CompilerParams())
    check_product(tmp_path, multiply, m, 64, 64, dtype)


def multiply_with_pairs_of_blocks(path):
    from jax.experimental.pallas.ops.gpu import blackwell_matmul_mgpu as matmul

    config = matmul.TuningConfig(tile_m=128, tile_n=128, tile_k=64, max_concurrent_steps=2, collective=True)
    check_product(path, functools.partial(matmul.matmul_kernel, config=config), 256, 256, 128, "float16")


def test_mosaic_with_pairs_of_blocks(tmp_path):
    pytest.importorskip("jax.experimental.pallas.ops.gpu.blackwell_matmul_mgpu")
    # Mosaic keeps the first architecture of a process, and other tests compile for Hopper.
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        process.submit(multiply_with_pairs_of_blocks, tmp_path).result()
