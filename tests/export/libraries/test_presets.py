"""A model for each kind of GPU runs on the emulator with no setting."""

import jax
import jax.numpy as jnp
import pytest

import xrt as package
from tests.export.support import assert_same, normal


@pytest.mark.parametrize("target", ["b200", "rtx5090", "orin"])
def test_half_precision_layers(tmp_path, target):
    def layers(x):
        wide = x.astype("float32")
        normalized = (wide - wide.mean(-1, keepdims=True)) * jax.lax.rsqrt(wide.var(-1, keepdims=True) + 1e-5)
        return normalized, jax.nn.softmax(x), jax.nn.gelu(x.astype("float16")), jnp.log1p(abs(x)), x @ x.T

    x = normal(4, 64).astype(jnp.bfloat16)
    model = package.load(package.export(layers, x, path=tmp_path, target=target), device="emulator")
    assert_same(model(x), jax.jit(layers)(x), 2e-2)
