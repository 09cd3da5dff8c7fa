"""XLA's known miscompilation of int8 products is refused, and nothing else is."""

import numpy as np
import pytest

from tests.passes.fixtures import COMPILED

RANDOM = np.random.default_rng(0)
A, B = RANDOM.integers(-9, 9, (64, 64), np.int8), RANDOM.integers(-9, 9, (64, 32), np.int8)


@pytest.mark.parametrize("name", ["int8_untuned", "int8_depth_16"])
def test_a_tile_shorter_than_the_instruction_is_refused(xrt, name):
    result = xrt("run", COMPILED / f"{name}.xla", "--device", "emulator")
    assert result.returncode == 1
    assert "int8 product" in result.stderr
    assert "xla_gpu_enable_triton_gemm=false" in result.stderr


@pytest.mark.parametrize(("name", "b"), [("int8_depth_32", B), ("int8_as_floats", B.astype(np.float32))])
def test_other_triton_products_of_int8_run(xrt, name, b):
    (result,) = xrt.run(COMPILED / f"{name}.xla", {"a": A, "b": b}).values()
    np.testing.assert_array_equal(result, A.astype(np.int32) @ B)
