"""Arguments, results, batch sizes and donation."""

import collections
import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import xrt as package
from tests.export.support import assert_same, exported, normal

Pair = collections.namedtuple("Pair", "low high")


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class State:
    position: jax.Array
    cache: list


@jax.tree_util.register_pytree_node_class
class Box:
    def __init__(self, item):
        self.item = item

    def tree_flatten(self):
        return (self.item,), None

    @classmethod
    def tree_unflatten(cls, _, children):
        return cls(*children)


def names(tensors):
    return [tensor.name for tensor in tensors]


def test_pytrees_keep_their_names_and_structure(tmp_path):
    def function(state, box, table, unused, scale):
        x = state.cache[0] * scale + box.item + table[3]
        return {"pair": Pair(x.min(), x.max()), "rest": [None, (state.position + 1, x)], "same": box.item}

    arguments = (State(np.int32(2), [normal(3), None]), Box(normal(3)), {3: normal(3)}, normal(2), 0.5)
    model = exported(tmp_path, function, *arguments)["function"]
    assert names(model.inputs) == ["state.position", "state.cache.0", "box.0", "table.3", "unused", "scale"]
    assert names(model.outputs) == ["pair.low", "pair.high", "rest.1.0", "rest.1.1", "same"]
    result = model(*arguments)
    assert_same(result, jax.jit(function)(*arguments))
    assert result["rest"][0] is None and result["pair"].high == result["rest"][1][1].max()


def test_batch_axes_of_inputs_and_outputs(tmp_path):
    def function(x, cache, table):
        return x + table, cache.at[0].set(x), table * 2

    axes = {"cache": 1, "table": None}
    model = exported(
        tmp_path, function, normal(1, 4), normal(2, 1, 4), normal(4), batch_sizes=[4, 2], batch_axes=axes
    )
    assert [tensor.shape for tensor in model["function"].outputs] == [(None, 4), (2, None, 4), (4,)]
    for size in (2, 4):
        arguments = normal(size, 4), jnp.asarray(normal(2, size, 4)), normal(4)
        assert_same(model(*arguments), function(*arguments))
    with pytest.raises(ValueError, match="cache"):
        model(normal(2, 4), normal(2, 4, 4), normal(4))


def test_one_batch_size_is_told_from_an_equal_dimension(tmp_path):
    model = exported(tmp_path, lambda x: x.T, jax.ShapeDtypeStruct((1, 4), jnp.float32), batch_sizes=[4])
    assert model["main"].outputs[0].shape == (4, None)


@pytest.mark.parametrize("is_jitted", [False, True])
def test_donation(tmp_path, xrt, is_jitted):
    def write(x, cache):
        return cache.at[1].set(x)

    function, settings = (jax.jit(write, donate_argnums=1), {}) if is_jitted else (write, {"donate": "cache"})
    x, cache = normal(4), normal(3, 4)
    assert_same(exported(tmp_path, function, x, cache, **settings)(x, cache), write(x, jnp.asarray(cache)))
    assert "donated to output" in xrt.output("inspect", tmp_path)


def test_no_arguments(tmp_path):
    assert_same(exported(tmp_path, lambda: jnp.arange(5) * 2)(), np.arange(5, dtype=np.int32) * 2)


def test_typed_random_keys(tmp_path):
    def sample(key):
        return jax.random.uniform(key, (5,)), jax.random.fold_in(key, 1)

    key = jax.random.key(7)
    numbers, next_key = sample(key)
    assert_same(exported(tmp_path, sample, key)(key), (numbers, jax.random.key_data(next_key)))


@pytest.mark.parametrize(
    "dtype", ["bfloat16", "float8_e4m3fn", "float8_e5m2fnuz", "int4", "uint8", "complex64", "bool"]
)
def test_element_types(tmp_path, dtype):
    def function(w, x):
        return jnp.concatenate([w, x])

    w, x = (jnp.asarray(numbers).astype(dtype) for numbers in ([1, 0, 2, 3], [3, 1, 0]))
    result = exported(tmp_path, function, w, x, weights=0)(x)
    assert result.dtype == x.dtype
    np.testing.assert_array_equal(result, np.concatenate([w, x]))


def test_64_bit_mode(tmp_path):
    w, x = np.array([1 + 2j, 1e-300j]), np.array([2**40, 3])
    with jax.enable_x64(True):
        model = exported(tmp_path, lambda w, x: w * x, w, x, weights="w")
    np.testing.assert_array_equal(model(x), w * x)


@pytest.mark.parametrize(
    ("function", "arguments", "settings", "message"),
    [
        (lambda x: x, [normal(2)], {"weights": "w"}, "weights names w, which is no argument"),
        (lambda x: x, [normal(2)], {"donate": 1}, "donate names 1"),
        (lambda x: x, [normal(2)], {"weights": 0, "donate": 0}, "cannot be donated"),
        (lambda x: x, [jax.ShapeDtypeStruct((), "float32")], {"weights": 0}, "needs values"),
        (lambda x, how: x, [normal(2), "fast"], {}, "how is a str, not an array"),
        (lambda x: None, [normal(2)], {}, "returns no array"),
        (lambda x: {"a.b": x, "a": {"b": x}}, [normal(2)], {}, 'two outputs would be named "a.b"'),
        (lambda x: x, [normal(2)], {"batch_sizes": [0]}, "must be positive"),
        (lambda x: x, [1.0], {"batch_sizes": [2]}, "no input has a batch axis"),
        (lambda x, y: x, [normal(2), normal(3)], {"batch_sizes": [2]}, "2 in x and 3 in y"),
        (lambda x: x.ravel(), [normal(2, 3)], {"batch_sizes": [2]}, "batch as one axis of its own"),
        (lambda x: x, [normal(2)], {"in_shardings": {"x": jax.P("a")}}, "need a mesh"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(tmp_path, function, arguments, settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        package.export(function, *arguments, path=tmp_path / "model", target="h100", **settings)
    assert not list(tmp_path.iterdir())


def test_a_jits_static_arguments_are_fixed(tmp_path):
    @functools.partial(jax.jit, static_argnames=("how", "shape"))
    def function(x, how, shape, scale):
        return getattr(x.reshape(shape), how)(1) * scale

    x = normal(6)
    model = exported(tmp_path, function, x, "max", (2, 3), 2.0)
    assert names(model["function"].inputs) == ["x", "scale"]
    assert_same(model(x, "max", (2, 3), 3.0), function(x, "max", (2, 3), 3.0))
    with pytest.raises(ValueError, match=r"shape was fixed as \(2, 3\)"):
        model(x, "max", (3, 2), 3.0)


def test_partial_binds_what_is_static(tmp_path):
    def pool(x, how):
        return getattr(x, how)()

    x = normal(5)
    assert_same(exported(tmp_path, functools.partial(pool, how="max"), x)["pool"](x=x), x.max())
