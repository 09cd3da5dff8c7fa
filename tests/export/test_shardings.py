"""The ways to say how a function is spread over GPUs."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

from tests.export.support import assert_same, exported, normal

W, X = normal(8, 8), normal(4, 8)


def layer(w, x):
    return jnp.tanh(x @ w)


@pytest.fixture
def mesh():
    return Mesh(np.array(jax.devices()[:2]), ("model",))


def weight_bytes(xrt, path):
    return xrt.output("inspect", path).split("Weights    1, ")[1].splitlines()[0]


def test_named_axes_with_batch_sizes(tmp_path, xrt):
    shardings = {"w": P(None, "model"), "x": P("data")}
    settings = {"mesh": {"data": 2, "model": 2}, "in_shardings": shardings, "batch_sizes": [2, 4]}
    model = exported(tmp_path, layer, W, X, weights="w", **settings)
    assert_same([model(X), model(X[:2])], [layer(W, X), layer(W, X[:2])])
    assert weight_bytes(xrt, tmp_path) == "128 B"


def test_examples_that_are_sharded_on_the_cpu(tmp_path, xrt, mesh):
    def function(w, x):
        return jax.lax.with_sharding_constraint(layer(w, x), NamedSharding(mesh, P("model")))

    w = jax.device_put(W, NamedSharding(mesh, P("model")))
    assert_same(exported(tmp_path, function, w, X, weights="w")(X), layer(W, X))
    assert weight_bytes(xrt, tmp_path) == "128 B"


def test_a_closed_over_array_keeps_its_sharding(tmp_path, xrt, mesh):
    w = jax.device_put(W, NamedSharding(mesh, P("model")))
    assert_same(exported(tmp_path, lambda x: layer(w, x), X)(X), layer(W, X))
    assert weight_bytes(xrt, tmp_path) == "128 B"


def test_the_users_own_jit(tmp_path, xrt, mesh):
    jitted = jax.jit(layer, in_shardings=(NamedSharding(mesh, P(None, "model")), NamedSharding(mesh, P())))
    assert_same(exported(tmp_path, jitted, W, X, weights="w")(X), layer(W, X))
    assert weight_bytes(xrt, tmp_path) == "128 B"


def test_shard_map(tmp_path, mesh):
    specs = {"in_specs": (P("model"), P(None, "model")), "out_specs": P()}
    function = jax.shard_map(lambda w, x: jax.lax.psum(x @ w, "model"), mesh=mesh, **specs)
    assert_same(exported(tmp_path, function, W, X, weights="w")(X), X @ W)


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
def test_under_set_mesh(tmp_path, xrt, axis_type):
    with jax.set_mesh(jax.make_mesh((2,), ("model",), (axis_type,))):
        model = exported(tmp_path, layer, jax.device_put(W, P(None, "model")), X, weights="w")
    assert_same(model(X), layer(W, X))
    assert weight_bytes(xrt, tmp_path) == "128 B"
