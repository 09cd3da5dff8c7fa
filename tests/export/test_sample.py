"""The sample that `xrt check` compares with."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend import core
from jax.interpreters import mlir

import xrt as package
from tests.export.support import assert_same, manifest, normal
from tests.support.tensors import read_tensors


def export(path, function, *examples, **settings):
    """Returns the sample, or why there is none."""
    package.export(function, *examples, path=path, target="h100", **settings)
    found = manifest(path)
    return (
        read_tensors(path / found["sample"]) if "sample" in found else found["functions"][0].get("no_sample")
    )


def layer(w, x):
    return jnp.log(x) @ w


def test_the_examples_stay_out_of_the_folder_unless_they_are_asked_for(tmp_path, xrt):
    w, secret = normal(4, 3), abs(normal(2, 4))
    sample = export(tmp_path, layer, w, secret, weights="w", batch_sizes=[2, 8])
    assert not any(secret[0].tobytes() in file.read_bytes() for file in tmp_path.iterdir())
    assert sample["layer/input/x"].shape == (2, 4)
    assert_same(sample["layer/output/output"], layer(w, sample["layer/input/x"]), 1e-6)
    xrt.output("check", tmp_path)
    sample = export(tmp_path, layer, w, secret, weights="w", batch_sizes=[3], sample="examples")
    np.testing.assert_array_equal(sample["layer/input/x"], secret[[0, 1, 0]])
    assert export(tmp_path, layer, w, secret, weights="w", sample=None) is None
    assert not (tmp_path / "sample.safetensors").exists()


def test_state_keys_narrow_types_and_loops(tmp_path, xrt):
    def function(memory, key, codes, x):
        doubled = jax.vmap(lambda v: jax.lax.while_loop(lambda c: c < 100, lambda c: c * 2, v))(x)
        return memory + 1, (doubled * memory + codes.astype(x.dtype), jax.random.bits(key), codes)

    examples = normal(3), jax.random.key(0), jnp.zeros(3, jnp.int4), jax.ShapeDtypeStruct((3,), jnp.bfloat16)
    assert len(export(tmp_path, function, *examples, state="memory")) == 6
    assert {"bf16", "f32"} <= set(manifest(tmp_path)["functions"][0]["float_types"])
    xrt.output("check", tmp_path)


def never_ends(x):
    def step(carry, _):
        return jax.lax.while_loop(lambda v: v > 0, lambda v: jnp.sqrt(v), carry), None

    return jax.jit(lambda: jax.lax.scan(step, x.sum(), length=2)[0])()


@pytest.mark.parametrize(
    ("function", "shape", "reason"),
    [
        (never_ends, (2,), "went on for too long"),
        (lambda x: jax.lax.fori_loop(0, 10**9, lambda _, v: jnp.sin(v), x), (2,), "take too long"),
        (lambda x: x + 1, (1 << 30,), "more than 32 MiB"),
        (lambda x: (x[:, None] * x).max(), (1 << 16,), "too large"),
        (lambda x: jax.random.bits(jax.random.key(x[0].astype(int), impl="rbg")), (2,), "may rightly differ"),
    ],
)
def test_a_function_that_cannot_be_sampled_is_still_exported(tmp_path, monkeypatch, function, shape, reason):
    monkeypatch.setattr("xrt._export.sample._MAX_LOOP_TURNS", 100)
    assert reason in export(tmp_path, function, jax.ShapeDtypeStruct(shape, jnp.float32))


def test_a_function_that_runs_only_on_a_gpu(tmp_path):
    primitive = core.Primitive("only_on_cuda")
    primitive.def_abstract_eval(lambda x: x)
    mlir.register_lowering(primitive, mlir.lower_fun(jnp.sin, multiple_results=False), platform="cuda")

    with pytest.warns(UserWarning, match="gets no sample"):
        reason = export(tmp_path, lambda x: primitive.bind(x), normal(2), sample="examples")
    assert "cannot run it on the CPU" in reason


def test_callbacks_are_not_run(tmp_path):
    calls = []

    def function(x):
        return jax.pure_callback(lambda x: calls.append(x) or x, jax.ShapeDtypeStruct(x.shape, x.dtype), x)

    assert "callback" in export(tmp_path, function, normal(2)) and not calls
