"""cuDNN's attention, exported with no GPU and computed by the emulator from the plans that cuDNN made."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax._src.cudnn import fused_attention_stablehlo as cudnn

import xrt as package
from tests.corpus.program import Draw
from tests.export.libraries import attention
from tests.export.support import assert_same, exported, normal

pytestmark = pytest.mark.skipif(jax.__version_info__ < (0, 12), reason="an older JAX needs the GPU")


@pytest.mark.parametrize(
    ("recipe", "target"),
    [
        *((recipe, "h100") for recipe in attention.RECIPES),
        (attention.attention_causal, "a100"),
        (attention.attention_decode, "b200"),
    ],
)
def test_agrees_with_plain_attention(tmp_path, xrt, recipe, target):
    program = recipe(Draw(0))
    package.export(program.function, *program.arguments, path=tmp_path, target=target)
    assert "cuDNN" in xrt.output("inspect", tmp_path)
    actual = package.load(tmp_path, device="emulator")(*program.arguments)
    assert_same(actual, jax.jit(program.reference)(*program.arguments), program.tolerance)


def test_dropout_has_one_mask_for_both_passes_and_another_for_each_request(tmp_path):
    def weights_and_gradient(query, identity):
        attend = functools.partial(cudnn.dot_product_attention, query, query, dropout_rate=0.25, scale=0.1)
        weights, pull_back = jax.vjp(attend, identity)
        return weights[0, :, 0], pull_back(identity)[0][0, :, 0]

    arguments = [array.astype(jnp.bfloat16) for array in (normal(1, 32, 1, 32), np.eye(32)[None, :, None])]
    model = exported(tmp_path, weights_and_gradient, *arguments)
    weights, gradient = model(*arguments)
    assert 0.15 < (weights == 0).mean() < 0.35
    assert_same(gradient, weights.T, 1e-2)
    assert ((model(*arguments)[0] == 0) != (weights == 0)).any()


def test_the_target_decides_what_attention_may_do(tmp_path):
    query = jax.ShapeDtypeStruct((1, 16, 1, 256), jnp.bfloat16)
    attend = functools.partial(jax.nn.dot_product_attention, implementation="cudnn")
    with pytest.raises(Exception, match="head dim must be <= 128"):
        package.export(attend, query, query, query, path=tmp_path, target="a100")
