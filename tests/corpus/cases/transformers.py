"""A small decoder, as it is served and trained."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import PartitionSpec

from tests.corpus.layers import Transformer
from tests.corpus.program import HALF, TF32, Draw, Program


def _prefill(draw: Draw, model: Transformer, length: int, dtype: Any, tolerance: float) -> Program:
    arguments = [draw.integers(model.vocabulary, 2, length), *model.weights(draw, dtype)]
    return Program(lambda tokens, *weights: model.logits(tokens, weights), arguments, tolerance)


def transformer_prefill(draw: Draw) -> Program:
    """A two-layer decoder over a prompt."""
    return _prefill(draw, Transformer(), 32, np.float32, TF32)


def transformer_bf16(draw: Draw) -> Program:
    """A four-layer decoder in bfloat16."""
    return _prefill(draw, Transformer(layers=4), 64, jnp.bfloat16, HALF)


def transformer_decode(draw: Draw) -> Program:
    """One token with a donated key-value cache."""
    model = Transformer()
    state = [
        draw.normal(*model.cache_shape(2, 32)),
        draw.integers(model.vocabulary, 2),
        np.asarray(9, np.int32),
    ]
    return Program(model.decode, state + model.weights(draw), TF32, donated=(0,))


def transformer_generate(draw: Draw) -> Program:
    """Greedy decoding in one data-dependent loop."""
    model = Transformer()

    def function(first: Array, count: Array, *weights: Array) -> Any:
        def step(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            position, cache, tokens = state
            with jax.default_matmul_precision("highest"):
                cache, logits = model.decode(cache, tokens[:, position], position, *weights)
            already_chosen = (jnp.arange(model.vocabulary) == tokens[..., None]).any(1)
            choice = jnp.where(already_chosen, -jnp.inf, logits).argmax(-1)
            return position + 1, cache, tokens.at[:, position + 1].set(choice)

        start = (0, jnp.zeros(model.cache_shape(2, 16)), jnp.zeros((2, 16), jnp.int32).at[:, 0].set(first))
        return lax.while_loop(lambda state: state[0] < count, step, start)[2]

    return Program(
        function, [draw.integers(model.vocabulary, 2), np.asarray(12, np.int32), *model.weights(draw)]
    )


def transformer_train_step(draw: Draw) -> Program:
    """Loss and gradients."""
    model = Transformer(layers=1)

    def loss(weights: Sequence[Array], tokens: Array) -> Array:
        likelihoods = jax.nn.log_softmax(model.logits(tokens[:, :-1], weights) * 0.1)
        return -jnp.take_along_axis(likelihoods, tokens[:, 1:, None], -1).mean()

    arguments = [draw.integers(model.vocabulary, 2, 17), *model.weights(draw)]
    return Program(lambda tokens, *weights: jax.value_and_grad(loss)(weights, tokens), arguments, 1e-2)


def transformer_tensor_parallel(draw: Draw) -> Program:
    """A two-layer decoder split over two devices by XLA's partitioner."""
    model = Transformer()
    whole, by_rows, by_columns = PartitionSpec(), PartitionSpec("x"), PartitionSpec(None, "x")
    return Program(
        lambda tokens, *weights: lax.with_sharding_constraint(model.logits(tokens, weights), whole),
        [draw.integers(model.vocabulary, 2, 32), *model.weights(draw)],
        TF32,
        mesh=(2,),
        partitions=[whole, whole] + [by_columns, by_rows] * 2 * model.layers,
    )


def peer_tensor_parallel(draw: Draw) -> Program:
    """A two-layer decoder split over two linked devices."""
    return dataclasses.replace(transformer_tensor_parallel(draw), nvlink=True)
