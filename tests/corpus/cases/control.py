"""Loops and branches."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from tests.corpus.program import PREFER_CUBLAS, TF32, Draw, Function, Program


def while_dynamic(draw: Draw) -> Program:
    """A loop whose length depends on the data (Collatz steps)."""

    def step(state: tuple[Array, Array]) -> tuple[Array, Array]:
        value, steps = state
        return jnp.where(value % 2 == 0, value // 2, 3 * value + 1), steps + 1

    return Program(
        lambda start: lax.while_loop(lambda state: state[0] != 1, step, (start, 0)),
        [np.asarray(27, np.int32)],
    )


def _scan(draw: Draw, options: Mapping[str, Any]) -> Program:
    def layer(x: Array, weights: Array) -> tuple[Array, Array]:
        product = x @ weights
        return jnp.tanh(product), product

    arguments = [draw.normal(32, 32), draw.normal(6, 32, 32, scale=0.15)]
    return Program(lambda x, stack: lax.scan(layer, x, stack), arguments, TF32, options)


def scan_layers(draw: Draw) -> Program:
    """A counted loop over stacked weights."""
    return _scan(draw, {})


def scan_dynamic_slice(draw: Draw) -> Program:
    """The same loop with slices folded into the library call."""
    return _scan(draw, PREFER_CUBLAS | {"xla_gpu_enable_dynamic_slice_fusion": True})


def cond_switch(draw: Draw) -> Program:
    """Boolean and indexed branches, one index out of range."""

    def function(x: Array, flag: Array, index: Array) -> list[Array]:
        branches: list[Function] = [jnp.sin, lambda v: v[::-1], lambda v: v * v.sum()]
        both_ways = [lax.cond(condition, jnp.exp, jnp.sort, x) for condition in (flag, ~flag)]
        return [*both_ways, lax.switch(index, branches, x), lax.switch(index + 9, branches, x)]

    return Program(function, [draw.normal(50), np.asarray(True), np.asarray(1, np.int32)])


def nested_control(draw: Draw) -> Program:
    """A branch in a data-dependent loop in a counted loop."""

    def reduce_once(x: Array) -> Any:
        return lax.cond(x[0] > 0, lambda v: v * -0.5, lambda v: v[::-1] * 0.75, x)

    def grow_and_shrink(turn: Array, x: Array) -> Any:
        return lax.while_loop(lambda v: abs(v).max() > 1, reduce_once, x * 9 + turn)

    return Program(lambda x: lax.fori_loop(0, 4, grow_and_shrink, x), [draw.normal(20)], tolerance=1e-4)
