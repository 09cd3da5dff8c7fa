"""Counted loops as users write them. Each takes `weights[4, width, width]` and `xs[steps, batch, width]`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax


def _recurrent(weights: Any, xs: Any) -> Any:
    def step(state: Any, x: Any) -> tuple[Any, Any]:
        state = jnp.tanh(x @ weights[0] + state @ weights[1])
        return state, state

    return lax.scan(step, jnp.zeros_like(xs[0]), xs)[1]


def _gated(weights: Any, xs: Any) -> Any:
    def step(state: Any, x: Any) -> tuple[Any, Any]:
        gate = jax.nn.sigmoid(x @ weights[0] + state @ weights[1])
        return (1 - gate) * state + gate * jnp.tanh(x @ weights[2]), state @ weights[3]

    return lax.scan(step, jnp.zeros_like(xs[0]), xs, reverse=True)[1]


def _running_sum(weights: Any, xs: Any) -> Any:
    return lax.scan(lambda total, x: (total * weights[0, 0] + x, None), jnp.zeros_like(xs[0]), xs)[0]


def _in_place(weights: Any, xs: Any) -> Any:
    def step(i: Any, rows: Any) -> Any:
        return lax.dynamic_update_index_in_dim(rows, rows[i] @ weights[0], i + 1, 0)

    return lax.fori_loop(0, len(xs) - 1, step, xs)


def _running_mean(_: Any, xs: Any) -> Any:
    return lax.fori_loop(0, len(xs), lambda i, mean: mean + (xs[i] - mean) / (i + 1), xs[0])


def _odd_rows(_: Any, xs: Any) -> Any:
    return lax.while_loop(lambda c: c[0] < len(xs), lambda c: (c[0] + 2, c[1] / 2 + xs[c[0]]), (1, xs[0]))[1]


LOOPS: dict[str, Callable[[Any, Any], Any]] = {
    "A recurrent layer": _recurrent,
    "Its gradient": lambda weights, xs: jax.grad(lambda x: _recurrent(weights, x).sum())(xs),
    "A gated layer, in reverse": _gated,
    "A product under `lax.map`": lambda weights, xs: lax.map(lambda x: x @ weights[0], xs),
    "Each row from the one before, in place": _in_place,
    "A running sum": _running_sum,
    "A running mean": _running_mean,
    "Every other row": _odd_rows,
}
