"""Keys, modules, refs and checkify's error, as arguments and results."""

import enum
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import checkify

from tests.export.support import assert_same, exported, normal, row_keys, weights

X = normal(4)


class Colour(enum.IntEnum):
    RED = 1
    BLUE = 2


class Side(enum.Enum):
    LEFT = "l"


def test_tuple_and_enum_keys(tmp_path):
    tree = [
        {("m", 1): X, ("m", 2): -X},
        {Colour.RED: X, Colour.BLUE: X * 3},
        {Side.LEFT: X},
        {(Side.LEFT, None): X},
    ]
    result = exported(tmp_path, lambda tree: jax.tree.map(jnp.negative, tree), tree)(tree)
    assert [[(key, type(key)) for key in each] for each in result] == [
        [(key, type(key)) for key in each] for each in tree
    ]
    assert_same(result, jax.tree.map(jnp.negative, tree))


def test_an_equinox_module_as_input_and_result(tmp_path):
    eqx = pytest.importorskip("equinox")

    @eqx.filter_jit
    def step(model, x):
        gradients = eqx.filter_grad(lambda model: (model(x) ** 2).sum())(model)
        return eqx.apply_updates(model, jax.tree.map(lambda each: -0.1 * each, gradients)), "done"

    layers = [eqx.nn.MLP(4, 3, 8, 1, key=jax.random.key(0)), eqx.nn.Dropout(inference=True)]
    model = eqx.nn.Sequential(layers)
    loaded = exported(tmp_path, step, model, X)
    trained, word = loaded(loaded(model, X)[0], X)
    assert type(trained) is eqx.nn.Sequential and word == "done"
    assert_same(trained(X), step(step(model, X)[0], X)[0](X))
    with pytest.raises(ValueError, match="activation was fixed as relu"):
        loaded(eqx.tree_at(lambda each: each.layers[0].activation, model, jnp.tanh), X)


def test_an_nnx_module_as_input_result_and_state(tmp_path):
    nnx = pytest.importorskip("flax.nnx")

    def step(model, x):
        y = model(x)
        return model, y

    rngs, x = nnx.Rngs(0), normal(3, 4)
    model = nnx.Sequential(
        nnx.Linear(4, 4, rngs=rngs), nnx.BatchNorm(4, rngs=rngs), nnx.Dropout(0.5, rngs=rngs)
    )
    loaded = exported(tmp_path / "passed", step, model, x)
    assert "model.layers.1.mean" in [tensor.name for tensor in loaded["step"].inputs]
    updated, second = loaded(loaded(model, x)[0], x)
    session = exported(tmp_path / "kept", step, model, x, state="model").new_state()
    assert_same([session(x), session(x)], [model(x), wanted := model(x)])
    assert_same(
        [second, updated.layers[1].mean[...], updated(x)], [wanted, model.layers[1].mean[...], model(x)]
    )
    with pytest.raises(ValueError, match=r"changes its layers.1.mean.*eval\(\)"):
        exported(tmp_path / "lost", model, x)


def test_changes_that_would_be_lost_are_told_from_variables_that_are_only_read():
    nnx = pytest.importorskip("flax.nnx")

    class Wrapped(nnx.Module):
        def __init__(self):
            self.norm = nnx.BatchNorm(4, rngs=nnx.Rngs(0))

        def __call__(self, x):
            return nnx.jit(nnx.remat(lambda norm, x: norm(x)))(self.norm, x)

    model, x = Wrapped(), normal(2, 4)
    with pytest.warns(UserWarning, match="changes model.norm.mean in place"):
        row_keys(lambda model, x: model(x), model, x)
    with pytest.raises(ValueError, match=r"changes its norm\.mean"):
        row_keys(model, x)
    model.eval()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*in place")
        assert row_keys(model, x, batch_sizes=[2]) == {"independent": ["batch"]}
        assert row_keys(lambda model, x: model(x), model, x) == {}


def test_a_modules_weights_keep_their_names(tmp_path):
    nnx, eqx = pytest.importorskip("flax.nnx"), pytest.importorskip("equinox")
    rngs = nnx.Rngs(0)
    model = nnx.Sequential(nnx.Linear(4, 4, rngs=rngs), nnx.relu, nnx.Linear(4, 4, rngs=rngs))
    names = [f"layers.{index}.{name}" for index in (0, 2) for name in ("bias", "kernel")]
    linear = eqx.nn.Linear(4, 2, key=jax.random.key(0))
    for function, wanted in [
        (model, names),
        (model.__call__, names),
        (jax.jit(lambda x: model(x)), [f"model.{name}" for name in names]),
        (linear, ["bias", "weight"]),
        (eqx.filter_jit(linear), ["bias", "weight"]),
        (jax.jit(model), names),
    ]:
        assert_same(exported(tmp_path, function, X, sample=None)(X), function(X))
        assert sorted(weights(tmp_path)) == wanted


def test_checkifys_error_has_its_message(tmp_path):
    def function(x, index):
        checkify.check(jnp.all(x > 0), "must be {{positive}}, got {:.1f} in {values}", x.min(), values=x[:2])
        return jnp.sqrt(x - 2)[index]

    checked = checkify.checkify(function, checkify.all_checks)
    model = exported(tmp_path, checked, X, 0)
    for value, index in [(-1.25, 0), (1, 0), (3, 9), (3, 1)]:
        x = np.full(4, value, np.float32)
        error, _ = model(x, index)
        assert error.get() == checked(jnp.asarray(x), index)[0].get()
    error.throw()
    with pytest.raises(ValueError, match=r"got -1\.0"):
        model(-np.ones(4, np.float32), 0)[0].throw()


def test_checkifys_error_for_each_row(tmp_path):
    checked = jax.vmap(checkify.checkify(lambda x: checkify.check(x > 0, "got {}", x) or x))
    x = np.array([1, -2, -3], np.float32)
    # Older releases of JAX number the checks anew for each size, which the proof counts as a difference.
    model = exported(tmp_path, checked, x, batch_sizes=[1, 4], independent=True)
    assert model(x)[0].get() == checked(x)[0].get()


def accumulate(total, x):
    total[...] += x
    return total[...].sum()


def test_a_ref_that_is_passed_is_updated(tmp_path):
    total, array = jax.new_ref(jnp.ones(4)), np.ones(4, np.float32)
    model = exported(tmp_path, accumulate, total, X)
    assert_same([model(total, X), model(array, X)], [(X + 1).sum()] * 2)
    assert_same([total[...], array], [X + 1] * 2)
    with pytest.raises(TypeError, match="total is updated in place"):
        model(jnp.ones(4), X)
    with pytest.raises(ValueError, match="total is a weight, but the function writes"):
        exported(tmp_path, accumulate, total, X, weights="total")


@pytest.mark.parametrize("is_closed_over", [False, True])
def test_a_ref_as_state(tmp_path, is_closed_over):
    total = jax.new_ref(jnp.ones(4))
    if is_closed_over:
        model = exported(tmp_path, lambda x: accumulate(total, x), X)
    else:
        model = exported(tmp_path, accumulate, total, X, state="total")
    session = model.new_state()
    assert_same([session(X), session(X)], [(X + 1).sum(), (2 * X + 1).sum()])
    assert_same([session.read()["total"], total[...]], [2 * X + 1, np.ones(4, np.float32)])
