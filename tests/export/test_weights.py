"""Which arrays become weights, and how functions share them."""

import functools
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import xrt as package
from tests.export.support import assert_same, exported, manifest, normal, weights
from tests.support.tensors import write_tensors

TABLE, BIAS = jnp.asarray(normal(300, 4)), normal(4)


def direct(x):
    return jnp.tanh(x + TABLE.mean(0) * x) + BIAS


nested = jax.jit(direct)


def in_scan(x):
    carry, stacked = jax.lax.scan(
        lambda c, row: (nested(c + row) * x, c.sum()), x, jnp.ones((3, 4)), reverse=True
    )
    return carry + stacked[0]


def in_while(x):
    return jax.lax.while_loop(
        lambda c: c[0] < 3 + (x[0] > 99), lambda c: (c[0] + 1, nested(c[1]) + x), (0, x)
    )[1]


@pytest.mark.parametrize(
    "function",
    [
        direct,
        nested,
        lambda x: jax.nn.relu(nested(x)) * nested(2 * x),
        in_scan,
        in_while,
        lambda x: jax.lax.cond(x[0] > 0, nested, lambda y: -nested(y), x),
        lambda x: jax.checkpoint(nested)(x),
    ],
)
def test_closed_over_arrays_become_weights(tmp_path, xrt, function):
    x = normal(4)
    assert_same(exported(tmp_path, function, x)(x), function(x))
    assert sorted(array.shape for array in weights(tmp_path).values()) == [(4,), (300, 4)]
    assert json.loads(xrt.output("inspect", tmp_path, "--json"))["memory"]["constant_bytes"] < 100


def test_small_tables_of_indices_stay_constants(tmp_path):
    x, order = normal(3), np.array([2, 0, 1])
    assert_same(exported(tmp_path, lambda x: x[order], x)(x), x[order])
    assert manifest(tmp_path)["weights"] == []


def test_functions_share_what_is_the_same(tmp_path):
    first, x = {"w": normal(4), "zero": np.zeros(4), "also_zero": np.zeros(4)}, normal(4)
    second = {**jax.tree.map(np.copy, first), "w": normal(4)}

    def function(params, x):
        return params["w"] * x + params["zero"] + params["also_zero"]

    model = exported(
        tmp_path,
        {
            "second 2": package.Function(lambda x: first["w"] * x, x),
            "first": package.Function(function, first, x, weights="params"),
            "second/2": package.Function(function, second, x, weights="params"),
        },
    )
    assert sorted(weights(tmp_path)) == [
        *(f"params.{name}" for name in sorted(first)),
        *(f"second/2.params.{name}" for name in sorted(first)),
    ]
    assert_same([each(x) for each in model.values()], [first["w"] * x, first["w"] * x, second["w"] * x])


def test_weights_may_hold_settings_or_be_part_of_an_argument(tmp_path):
    def function(layer, variables):
        return layer["activation"](layer["w"] * variables["state"] + variables["params"])[: layer["size"]]

    layer, variables = (
        {"w": normal(4), "activation": jnp.tanh, "size": 2},
        {"params": normal(4), "state": normal(4)},
    )
    model = exported(tmp_path, function, layer, variables, weights=["layer", "variables.params"])
    assert_same(model({"state": variables["state"]}), function(layer, variables))


def test_a_weight_can_be_a_result(tmp_path):
    w = normal(4)
    assert_same(exported(tmp_path, lambda w: (w, w + 1), w, weights=0)(), (w, w + 1), 0)


def replace_weights(path, arrays):
    write_tensors(path / "new", weights(path) | arrays)
    (path / "new").replace(path / "weights.safetensors")
    return package.load(path, device="emulator")


def test_weights_that_are_equal_at_export_can_be_replaced_apart(tmp_path):
    ones, also_ones, x = np.ones(4, np.float32), np.ones(4, np.float32), normal(4)

    def function(params, x):
        return (x + params["a"] + 10 * params["b"]) * ones + also_ones

    exported(tmp_path, function, {"a": ones, "b": ones}, x, weights="params")
    assert sorted(weights(tmp_path)) == ["also_ones", "ones", "params.a", "params.b"]
    trained = {"a": normal(4), "b": normal(4)}
    model = replace_weights(tmp_path, {f"params.{name}": value for name, value in trained.items()})
    assert_same(model(x), function(trained, x))


def test_closed_over_arrays_are_named_after_what_holds_them(tmp_path):
    class Scaler:
        def __init__(self):
            self.tables = {"scale": normal(4), **dict.fromkeys(["tied", "also_tied"], normal(4))}

        def apply(self, shift, x):
            return x * self.tables["scale"] + shift + BIAS + self.tables["tied"]

    exported(tmp_path, functools.partial(Scaler().apply, normal(4)), normal(4), sample=None)
    assert sorted(weights(tmp_path)) == ["BIAS", "closed_over.3", "shift", "tables.scale"]


def test_functions_share_an_array_by_its_path_whatever_the_argument_is_called(tmp_path):
    zeros, x = np.zeros(4, np.float32), normal(4)
    params = {"encoder": {"w": normal(4), "b": zeros}, "b": zeros}
    functions = {
        "whole": package.Function(lambda params, x: params["b"] + x, params, x, weights=0, sample=None),
        "part": package.Function(
            lambda p, x: p["w"] * x, {"w": params["encoder"]["w"], "c": zeros}, x, weights=0, sample=None
        ),
    }
    exported(tmp_path, functions)
    assert sorted(weights(tmp_path)) == ["p.c", "params.b", "params.encoder.b", "params.encoder.w"]


def test_an_array_that_each_trace_makes_anew_is_stored_once(tmp_path):
    def function(x):
        return x * np.linspace(0, 1, 4) + np.ones(4)

    exported(tmp_path, function, normal(1, 4), batch_sizes=[1, 2], sample=None)
    assert len(weights(tmp_path)) == 2


def test_functions_share_a_closed_over_array_but_not_its_copy(tmp_path):
    def calling(w):
        def network(x):
            return w * x

        return package.Function(lambda x: network(x), x, sample=None)

    w, x, trained = normal(4), normal(4), normal(4)
    exported(tmp_path, {"online": calling(w), "again": calling(w), "target": calling(w.copy())})
    assert sorted(weights(tmp_path)) == ["closed_over.0", "closed_over.1"]
    model = replace_weights(tmp_path, {"closed_over.0": trained})
    assert_same([each(x) for each in model.values()], [trained * x, trained * x, w * x])


def test_damaged_weights_are_refused_and_replaced_ones_are_not(tmp_path):
    exported(tmp_path, lambda w, x: w * x, normal(64), normal(64), weights="w")
    with (tmp_path / "weights.safetensors").open("r+b") as file:
        file.seek(-128, 2)
        file.write(bytes(128))
    with pytest.raises(package.Error, match="checksum"):
        package.load(tmp_path, device="emulator")(normal(64))
    w, x = normal(64), normal(64)
    assert_same(replace_weights(tmp_path, {"w": w})(x), w * x)
