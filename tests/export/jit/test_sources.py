"""jax.export artifacts and StableHLO, whose constants become weights."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import xrt as package
from tests.export.support import assert_same, exported, normal, weights

W, V, X = normal(64, 64) / 8, (normal(64, 64) / 8).astype(jnp.bfloat16), normal(2, 64)


@jax.jit
def inner(x):
    return jnp.tanh(x @ V)


def network(x):
    return jax.lax.fori_loop(0, 2, lambda _, x: inner(x), inner(x @ W)) @ W


def artifact(shape, platform="cuda"):
    return jax.export.export(jax.jit(network), platforms=[platform])(jax.ShapeDtypeStruct(shape, "float32"))


def assert_weights_are_stored_once(path):
    assert sorted(each.tobytes() for each in weights(path).values()) == sorted([W.tobytes(), V.tobytes()])
    assert not any(W.tobytes()[:256] in file.read_bytes() for file in path.glob("*.xla"))


@pytest.mark.parametrize("form", ["artifact", "call", "file"])
def test_an_artifact_with_a_symbolic_batch(tmp_path, form):
    source = artifact(jax.export.symbolic_shape("b, 64"))
    if form == "file":
        pytest.importorskip("flatbuffers")
        (tmp_path / "network.jax").write_bytes(source.serialize())
        source = tmp_path / "network.jax"
    function = (lambda x: source.call(x)) if form == "call" else source
    model = exported(tmp_path / "model", function, X, batch_sizes=[1, 2], independent=True)
    assert_same([model(X), model(X[:1])], [network(X), network(X[:1])], 1e-2)
    assert_weights_are_stored_once(tmp_path / "model")


@pytest.mark.parametrize("form", ["text", "portable"])
def test_stablehlo(tmp_path, form):
    source = artifact(X.shape)
    source = source.mlir_module() if form == "text" else source.mlir_module_serialized
    assert_same(exported(tmp_path, source, X)(X), network(X), 1e-2)
    assert_weights_are_stored_once(tmp_path)


def test_stablehlo_from_another_producer(tmp_path):
    text = """func.func @main(%a: tensor<2xf32>, %n: tensor<i32>) -> (tensor<2xf32>, tensor<i32>) {
      %w = stablehlo.constant dense<[2.0, 3.0]> : tensor<2xf32>
      %b = stablehlo.multiply %a, %w : tensor<2xf32>
      return %b, %n : tensor<2xf32>, tensor<i32>
    }"""
    a = np.float32([1, 2])
    assert_same(exported(tmp_path, text, a, np.int32(0))(a, np.int32(7)), [np.float32([2, 6]), np.int32(7)])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda: artifact(X.shape, "cpu"), r'platforms=\["cuda"\]'),
        (lambda: b"nonsense", "neither a jax.export artifact nor StableHLO"),
        (lambda: "func.func @other() { return }", "no function @main"),
        (lambda: "func.func @main(%a: tensor<?xf32>) { return }", "fixed shapes"),
        (lambda: 7, "needs a function"),
    ],
)
def test_other_things_are_refused(tmp_path, source, message):
    with pytest.raises((TypeError, ValueError), match=message):
        package.export(source(), X, path=tmp_path, target="h100")
