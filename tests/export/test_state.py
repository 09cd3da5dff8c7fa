"""State that stays on the device, and named sizes."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

import xrt as package
from tests.export.support import assert_same, exported, manifest, normal
from tests.support.tensors import read_tensors


def step(memory, x):
    return memory + x, memory.sum()


def test_state_starts_from_the_example_and_is_updated(tmp_path):
    memory, x = normal(4), normal(4)
    model = exported(tmp_path, step, memory, x, state="memory")
    first, second = model.new_state(), model.new_state()
    assert_same([first(x), first(x), second(x)], [memory.sum(), (memory + x).sum(), memory.sum()])


def test_each_array_of_state_goes_to_its_own_place(tmp_path):
    """JAX would pair donated inputs with outputs by their shapes alone."""

    def function(scratch, a, b):
        return (b + scratch, a * 2), scratch * a

    a, b, x = normal(4), normal(4), normal(4)
    session = exported(tmp_path, function, x, a, b, state=("b", "a"), donate="scratch").new_state()
    assert_same([session(x), session(x)], [x * a, x * a * 2])
    assert_same(session.read(), {"a": a * 4, "b": b + 2 * x})


def test_functions_share_state_and_only_values_other_than_zeros_are_stored(tmp_path):
    def write(memory, x):
        key, draw = jax.random.split(memory["key"])
        rows = memory["rows"].at[memory["count"]].set(x + jax.random.normal(draw))
        return {"rows": rows, "count": memory["count"] + 1, "key": key}, None

    def read(memory):
        return memory, memory["rows"].sum(0)

    memory, x = {"rows": jnp.zeros((3, 4)), "count": 0, "key": jax.random.key(5)}, normal(4)
    functions = {
        "write": package.Function(write, memory, x, state="memory"),
        "read": package.Function(read, jax.eval_shape(lambda: memory), state=0),
    }
    session = exported(tmp_path, functions).new_state()
    assert list(read_tensors(tmp_path / "state.safetensors")) == ["memory.key"]
    assert session["write"](x) is None and session["write"](x) is None
    assert_same(session["read"](), read(write(write(memory, x)[0], x)[0])[1])


def test_a_large_state_of_shapes_is_not_stored(tmp_path):
    cache = jax.ShapeDtypeStruct((1 << 16, 1 << 14), jnp.bfloat16)
    path = package.export(
        lambda cache, x: (cache.at[0, 0].set(x), cache[1, 1]),
        cache,
        1.0,
        path=tmp_path,
        target="h100",
        state=0,
    )
    assert "file" not in manifest(path)["state"]
    assert sum(file.stat().st_size for file in path.iterdir()) < 100_000


def test_sharded_state_keeps_its_sharding(tmp_path):
    memory, x = normal(4, 2), normal(4, 2)
    model = exported(
        tmp_path, step, memory, x, state="memory", mesh={"m": 2}, in_shardings={"memory": P("m")}
    )
    session = model.new_state()
    assert_same([session(x), session(x)], [memory.sum(), (memory + x).sum()])


def test_state_beside_a_batch(tmp_path):
    model = exported(
        tmp_path, lambda n, x: (n + 1, x * n), np.float32(2), normal(1, 3), state="n", batch_sizes=[1, 4]
    )
    session, x = model.new_state(), normal(3, 3)
    assert_same([session(x), session(x[:1])], [x * 2, x[:1] * 3])


def test_named_sizes_pad_only_where_that_is_harmless(tmp_path):
    def function(x, table):
        return {"scaled": x * table[0], "total": x.sum(1)}

    settings = {"sizes": {"batch": [1, 4], "length": [2, 8]}, "axes": {"x": ("batch", "length")}}
    table = normal(2)
    model = exported(tmp_path, function, normal(1, 2), table, **settings)
    assert [each["shape"] for each in manifest(tmp_path)["functions"][0]["outputs"]] == [
        ["batch", "length"],
        ["batch"],
    ]
    assert_same(model(x := normal(3, 8), table), function(x, table))
    with pytest.raises(ValueError, match="reduce_sum at test_state"):
        model(normal(3, 5), table)
    package.declare(tmp_path, padding={"length": "zero"})
    assert_same(package.load(tmp_path, device="emulator")(x := normal(3, 5), table), function(x, table))


def test_chosen_variants_and_sizes_that_are_always_equal(tmp_path):
    sizes = [{"rows": 2, "columns": 2}, {"rows": 3, "columns": 3}]
    model = exported(
        tmp_path, lambda x: (x.T, x @ x.T), normal(2, 2), sizes=sizes, axes={0: ("rows", "columns")}
    )
    [entry] = manifest(tmp_path)["functions"]
    assert [each["shape"] for each in entry["outputs"]] == [["columns", "rows"], ["rows", "rows"]]
    assert [each["sizes"] for each in entry["variants"]] == sizes
    assert_same(model(x := normal(3, 3)), (x.T, x @ x.T))


def test_batch_sizes_and_batch_axes_work_beside_other_sizes(tmp_path):
    settings = {"batch_sizes": [2], "batch_axes": 1, "sizes": {"length": [3]}, "axes": {"x": "length"}}
    exported(tmp_path, lambda x: x + 1, normal(3, 2), **settings)
    assert manifest(tmp_path)["functions"][0]["inputs"][0]["shape"] == ["length", "batch"]


def test_mixing_rows_give_a_warning_and_run_only_at_exported_sizes(tmp_path):
    with pytest.warns(UserWarning, match="not be merged or padded, as reduce_sum at test_state") as caught:
        model = exported(tmp_path, lambda x: x - x.mean(0), normal(2, 1), batch_sizes=[2, 4])
    assert caught[0].filename.endswith("support.py")
    assert_same(model(x := normal(4, 1)), x - x.mean(0))
    with pytest.raises(ValueError, match="reduce_sum"):
        model(normal(3, 1))


LENGTH = {"sizes": {"length": [2, 4]}}


@pytest.mark.parametrize(
    ("function", "settings", "message"),
    [
        (lambda m, x: m + x, {"state": "m"}, r"must return \(m, result\)"),
        (lambda m, x: ({"a": m}, x), {"state": "m"}, r"\['m.a'\] in place of \['m'\]"),
        (lambda m, x: (m[:1], x), {"state": "m"}, r"must stay f32\[2\], not f32\[1\]"),
        (lambda m, x: (m > 0, x), {"state": "m"}, r"must stay f32\[2\], not pred\[2\]"),
        (lambda m, x: (m, {"m": x}), {"state": "m"}, "also the name of state"),
        (lambda m, x: (m, x), {"state": "n"}, "state names n, which is no argument"),
        (lambda m, x: (m, x), {"state": "m", "weights": "m"}, "cannot be state"),
        (lambda m, x: (m, x), {"state": "m", **LENGTH, "axes": {"m": "length"}}, "no named size"),
        (lambda m, x: x, LENGTH, "no input has a length axis"),
        (lambda m, x: x, {**LENGTH, "axes": {"x": "width"}}, "the sizes are length"),
        (lambda m, x: x, {**LENGTH, "axes": {"x": ("length", None)}}, "cannot have the axes"),
        (lambda m, x: x[1:], {**LENGTH, "axes": {"x": "length"}}, "each named size as one axis"),
        (
            lambda m, x: m + x,
            {"sizes": {"length": [2]}, "axes": {"x": "length"}, "independent": True},
            "'batch' is",
        ),
        (lambda m, x: x, {"sizes": {"batch": [2]}, "batch_sizes": [2]}, "batch sizes once"),
        (lambda m, x: x, {"sizes": {"batch": [1.5]}}, "whole numbers"),
        (lambda m, x: x, {"sizes": [1, 2]}, "sizes must be such as"),
        (lambda m, x: x, {"sizes": dict.fromkeys("abc", range(1, 100))}, "970299 variants"),
        (lambda m, x: x, {"sample": True}, "sample must be"),
    ],
)
def test_mistakes_are_named_and_leave_nothing(tmp_path, function, settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        package.export(function, normal(2), normal(2), path=tmp_path / "model", target="h100", **settings)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("other", "message"), [(normal(1), r"float32\[2\] in a and"), (normal(2), "other values")]
)
def test_functions_must_agree_on_shared_state(tmp_path, other, message):
    examples = {"a": normal(2), "b": other}
    with pytest.raises(ValueError, match=message):
        exported(
            tmp_path, {name: package.Function(step, each, 1.0, state=0) for name, each in examples.items()}
        )
