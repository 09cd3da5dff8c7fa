"""The proof that rows are independent."""

import inspect
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import PartitionSpec as P

from tests.export.row_programs import INDEPENDENT, MIXING, W, arguments
from tests.export.support import normal, row_keys, why_rows_mix


@pytest.mark.parametrize("name", INDEPENDENT)
def test_independent_rows_are_proved(name):
    assert why_rows_mix(INDEPENDENT[name], *arguments(1), batch_sizes=[1, 4]) is None


@pytest.mark.parametrize("name", MIXING)
def test_rows_that_interact_are_found(name):
    function, reason = MIXING[name]
    found = why_rows_mix(function, *arguments(1), batch_sizes=[2, 4])
    assert found is not None and re.search(reason, found)
    assert "row_programs.py:" in found or name == "length as a result"


def test_those_rows_do_interact():
    """Some row comes out otherwise alone, or among three, than among four."""
    run = jax.jit(
        lambda x, i: {name: jax.tree.leaves(function(x, i)) for name, (function, _) in MIXING.items()}
    )
    whole, differing = run(*arguments(4)), set()
    for part in (slice(2, 3), slice(1, 4)):
        for name, results in run(*(each[part] for each in arguments(4))).items():
            for got, wanted in zip(results, whole[name], strict=True):
                if not np.allclose(got, wanted[part] if wanted.shape else wanted, 1e-3, 1e-3):
                    differing.add(name)
    assert differing == set(MIXING)


@pytest.mark.parametrize("sizes", [[1], [4]])
@pytest.mark.parametrize("name", ["mean", "length", "draw"])
def test_one_exported_size_is_enough_to_tell(name, sizes):
    assert why_rows_mix(MIXING[name][0], *arguments(1), batch_sizes=sizes)


def test_the_reason_names_the_users_line():
    def function(x):
        x = jnp.cumsum(x, 1)
        x = jnp.cumsum(x, 0)
        return jnp.tanh(x)

    jnp.cumsum(normal(4, 3), 0)
    line = inspect.getsourcelines(function)[1] + 2
    assert why_rows_mix(function, normal(1, 3), batch_sizes=[4]) == (
        f"cumsum at test_rows.py:{line} combines or moves rows"
    )


def test_an_unknown_operation_counts_as_mixing_unless_declared():
    def function(x):
        return jax.ffi.ffi_call("mine", jax.ShapeDtypeStruct(x.shape, x.dtype))(x)

    assert "ffi_call at test_rows.py" in why_rows_mix(function, normal(1, 3), batch_sizes=[2])
    assert row_keys(function, normal(1, 3), batch_sizes=[2], independent=True) == {"independent": ["batch"]}


def test_the_author_can_say_that_rows_interact():
    assert "author" in why_rows_mix(jnp.tanh, normal(1, 3), batch_sizes=[2], independent=False)


def test_batch_axes_anywhere_and_inputs_with_none():
    def function(x, cache, position):
        return jax.lax.dynamic_update_slice(cache, (x @ W)[None], (position, 0, 0)), x.T

    settings = {"batch_sizes": [1, 4], "batch_axes": {"cache": 1}}
    assert why_rows_mix(function, normal(1, 4), normal(4, 1, 4), 0, **settings) is None


def test_each_size_is_judged_by_itself():
    settings = {"sizes": {"batch": [1, 4], "length": [4, 8]}, "axes": {"x": ("batch", "length")}}
    x = normal(1, 4, 4)
    assert row_keys(lambda x: jnp.tanh(x @ W), x, **settings) == {"independent": ["batch", "length"]}
    keys = row_keys(lambda x: x.sum(1), x, **settings, padding={"length": "zero"})
    assert (keys["independent"], keys["padding"]) == (["batch"], {"length": "zero"})
    assert "reduce_sum" in keys["reasons"]["length"]
    assert "several axes" in row_keys(lambda x: x @ x.mT, x, **settings)["reasons"]["length"]
    assert "batch" in row_keys(lambda x: x - x.mean(0) if x.shape[1] == 8 else x, x, **settings)["reasons"]


def test_a_function_with_state_is_padded_but_never_merged():
    settings = {"state": "count", "batch_sizes": [1, 4]}
    keys = row_keys(lambda count, x: (count + 1, x * count), 1.0, normal(1, 3), **settings)
    assert keys == {"padding": {"batch": "copy"}, "reasons": {"batch": "the function has state"}}
    assert "padding" not in row_keys(lambda count, x: (count + x.sum(), x), 1.0, normal(1, 3), **settings)


def test_sharded_functions():
    def summed(x):
        specs = {"in_specs": (P(None, "m"), P("m")), "out_specs": P()}
        return jax.shard_map(lambda x, w: jax.lax.psum(x @ w, "m"), **specs)(x, W)

    def centred(x):
        return jax.shard_map(lambda x: x - jax.lax.pmean(x, "m"), in_specs=P("m"), out_specs=P("m"))(x)

    settings = {"batch_sizes": [2, 4], "mesh": {"m": 2}}
    assert why_rows_mix(summed, normal(2, 4), **settings) is None
    assert why_rows_mix(lambda x: x @ W, normal(2, 4), **settings, in_shardings={"x": P("m")}) is None
    assert "across the devices" in why_rows_mix(centred, normal(2, 4), **settings)


@pytest.mark.parametrize(
    ("body", "out_spec", "is_independent"),
    [
        (lambda x: jax.lax.psum(jnp.tanh(x) @ W[:2], "m"), P("d"), True),
        (lambda x: jax.lax.map(jnp.cumsum, jax.lax.all_gather(x, "m", axis=1, tiled=True)), P("d"), True),
        (lambda x: x + jax.lax.axis_index("m"), P("d", "m"), True),
        (lambda x: x + jax.lax.axis_index("d"), P("d", "m"), False),
        (lambda x: x - x.mean(0), P("d", "m"), False),
        (lambda x: x[::-1], P("d", "m"), False),
        (lambda x: jax.lax.ppermute(x, "d", [(0, 1), (1, 0)]), P("d", "m"), False),
        (lambda x: x, P("m", "d"), False),
    ],
)
@pytest.mark.parametrize("sizes", [[2], [2, 8]])
def test_rows_that_are_split_over_devices(body, out_spec, is_independent, sizes):
    def function(x):
        return jax.shard_map(body, in_specs=P("d", "m"), out_specs=out_spec, check_vma=False)(x)

    assert (
        why_rows_mix(function, normal(2, 4), batch_sizes=sizes, mesh={"d": 2, "m": 2}) is None
    ) == is_independent


def test_flax_models():
    linen, nnx = pytest.importorskip("flax.linen"), pytest.importorskip("flax.nnx")

    class Network(linen.Module):
        is_training: bool

        @linen.compact
        def __call__(self, tokens):
            x = linen.Conv(8, (3,))(linen.Embed(16, 8)(tokens))
            x = linen.BatchNorm(use_running_average=not self.is_training)(x)
            x = linen.avg_pool(linen.ConvTranspose(8, (2,), (2,))(linen.GroupNorm(2)(x)), (2,), (2,))
            x += linen.MultiHeadAttention(2)(linen.LayerNorm()(x), mask=linen.make_causal_mask(tokens))
            cells = linen.RNN(linen.OptimizedLSTMCell(8)), linen.RNN(linen.GRUCell(8))
            x = linen.Bidirectional(*cells)(x, seq_lengths=tokens[:, 0])
            return linen.Dense(3)(linen.RMSNorm()(x).mean(1))

    def reason(is_training):
        network, tokens = Network(is_training), np.ones((1, 4), np.int32)
        variables = jax.eval_shape(network.init, jax.random.key(0), tokens)

        def function(variables, tokens):
            return network.apply(variables, tokens, mutable="batch_stats")[0]

        return why_rows_mix(function, variables, tokens, weights=0, batch_sizes=[1, 2])

    assert reason(is_training=False) is None
    assert "reduce_sum at test_rows.py" in reason(is_training=True)
    rngs = nnx.Rngs(0)
    model = nnx.Sequential(
        nnx.Linear(4, 4, rngs=rngs), nnx.BatchNorm(4, rngs=rngs), nnx.Dropout(0.5, rngs=rngs)
    )
    model.eval()
    assert why_rows_mix(model, normal(1, 4), batch_sizes=[1, 4]) is None
