"""Seeded random programs over a batch, which check the proof that rows are independent.

Operations pick their axes blindly, so some programs mix rows and some do not. Where the proof says that one
does not, a row must come out the same whatever its neighbours and the padding are.
"""

import random
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import xrt
from tests.differential.operations import WEIGHTED
from tests.differential.pool import Palette, Pool, Value

BATCH_SIZES = (1, 4)
# Other axes are often as long as a batch, so that the proof cannot go by lengths.
_SIDES = (1, 2, 3, 4, 4)
_MODULUS = 251
_PALETTE = Palette((np.float32,), (np.int32,), "highest", 0)


class _Batch:
    """An array of integers, so that results are exact, and the axis whose length the batch is a factor of."""

    def __init__(self, chance: random.Random, array: Array) -> None:
        self.chance, self.array, self.count, self.axis = chance, array, len(array), 0

    def any_axis(self) -> int:
        axis = self.chance.randrange(self.array.ndim)
        return (
            axis
            if self.chance.random() < 0.4
            else self.chance.randrange(self.array.ndim)
            if axis == self.axis
            else axis
        )

    def transpose(self) -> None:
        order = self.chance.sample(range(self.array.ndim), self.array.ndim)
        self.array, self.axis = self.array.transpose(order), order.index(self.axis)

    def fold(self) -> None:
        if self.array.ndim > 1:
            axis = self.chance.randrange(self.array.ndim - 1)
            self.array, self.axis = lax.collapse(self.array, axis, axis + 2), self.axis - (self.axis > axis)

    def unfold(self) -> None:
        """Right only if the batch was folded in at the same place."""
        shape, is_outer = list(self.array.shape), self.chance.random() < 0.7
        shape[self.axis : self.axis + 1] = [self.count, -1] if is_outer else [-1, self.count]
        self.array, self.axis = self.array.reshape(shape), self.axis + (not is_outer)

    def fold_and_back(self) -> None:
        shape, axis = self.array.shape, self.axis
        self.fold()
        self.along_axis()
        self.array, self.axis = self.array.reshape(shape), axis

    def along_axis(self) -> None:
        x, axis = self.array, self.any_axis()
        side = x.shape[axis]
        window = [3 if each == axis else 1 for each in range(x.ndim)]
        position = lax.broadcasted_iota(x.dtype, x.shape, axis)
        choices: list[Callable[[], Any]] = [
            lambda: jnp.cumsum(x, axis),
            lambda: jnp.sort(x, axis),
            lambda: jnp.flip(x, axis),
            lambda: jnp.roll(x, 1, axis),
            lambda: x + x.max(axis, keepdims=True),
            lambda: x * side,
            lambda: x + position,
            lambda: x + lax.slice_in_dim(x, 0, 1, axis=axis),
            lambda: lax.reduce_window(x, 0, lax.add, window, [1] * x.ndim, "SAME"),
            lambda: jnp.take_along_axis(x, x % side, axis),
            lambda: jnp.put_along_axis(x, x.argmax(axis, keepdims=True), 7, axis, inplace=False),
            lambda: sum(jnp.split(jnp.concatenate([x, x * x], axis), 2, axis)),
            lambda: jnp.moveaxis(jnp.tensordot(x, np.tri(side, dtype=x.dtype), (axis, 0)), -1, axis),
            lambda: x + jax.random.randint(jax.random.key(0), x.shape[axis:], 0, 9),
        ]
        self.array = self.chance.choice(choices)() % _MODULUS

    def repeat(self) -> None:
        axis, join = self.chance.randrange(self.array.ndim), self.chance.random() < 0.5
        self.array = (
            jnp.concatenate([self.array, self.array + 1], axis) if join else jnp.repeat(self.array, 2, axis)
        )

    def index_by_position(self) -> None:
        if self.array.ndim > 1:
            x, axis = self.array, self.any_axis()
            moved = jnp.moveaxis(x, axis, 0)
            rows = jnp.arange(len(moved))[:: self.chance.choice((1, 1, -1))]
            columns = moved.reshape(len(moved), -1)[:, 0] % moved.shape[1]
            self.array = jnp.moveaxis(moved.at[rows, columns].add(moved[rows, 0]), 0, axis) % _MODULUS

    def scan(self) -> None:
        axis, weight = self.any_axis(), self.chance.choice((0, 1))
        moved = jnp.moveaxis(self.array, axis, 0)

        def step(carry: Array, part: Array) -> tuple[Array, Array]:
            return carry + part, part * 3 + carry if weight else part * 3

        self.array = jnp.moveaxis(lax.scan(step, jnp.zeros_like(moved[0]), moved)[1], 0, axis) % _MODULUS

    def loop(self) -> None:
        def run(part: Array) -> Array:
            start = (part.sum() % 4, part)
            return lax.while_loop(lambda c: c[0] > 0, lambda c: (c[0] - 1, c[1] * 2 % _MODULUS), start)[1]

        axis = self.axis if self.chance.random() < 0.8 else self.any_axis()
        self.array = jax.vmap(run, axis, axis)(self.array)

    def random_program(self) -> None:
        """The operations of the other random programs, on each slice."""
        seed = self.chance.getrandbits(32)

        def run(part: Array) -> Array:
            pool = Pool(seed, _PALETTE, [Value(part, exact=True)])
            for operation in pool.chance.choices(list(WEIGHTED), list(WEIGHTED.values()), k=2):
                pool.values.append(operation(pool))
            return (part + pool.integer(part.shape)) % _MODULUS

        self.array = jax.vmap(run, self.axis, self.axis)(self.array)


_OPERATIONS = {
    _Batch.transpose: 3,
    _Batch.fold: 1,
    _Batch.unfold: 1,
    _Batch.fold_and_back: 1,
    _Batch.along_axis: 4,
    _Batch.repeat: 1,
    _Batch.index_by_position: 1,
    _Batch.scan: 1,
    _Batch.loop: 1,
    _Batch.random_program: 1,
}


def random_rows(seed: int) -> tuple[Callable[[Array], Array], Callable[[int], Any]]:
    """A function of a batch, and a maker of batches of any size."""
    chance, numbers = random.Random(seed), np.random.default_rng(seed)
    shape = chance.choices(_SIDES, k=chance.randint(1, 3))

    def function(x: Array) -> Array:
        batch = _Batch(random.Random(seed + 2**32), x)
        for operation in batch.chance.choices(list(_OPERATIONS), list(_OPERATIONS.values()), k=4):
            operation(batch)
        batch.unfold()
        return batch.array.swapaxes(0, batch.axis)

    return function, lambda count: numbers.integers(0, _MODULUS, (count, *shape), np.int32)


def changed_row(function: Any, run: Any, draw: Callable[[int], Any]) -> str | None:
    """Compares each row that `run` gives, in batches of several sizes, with JAX's for that row alone."""
    alone = jax.jit(function)
    for count in (1, 3, 4, 4):
        x = draw(count)
        results = np.asarray(run(x))
        for row in range(count):
            if not np.array_equal(results[row], alone(x[row : row + 1])[0]):
                return f"row {row} of {count} differs from that row alone"
    return None


def check(folder: Path, seed: int, device: Any) -> tuple[bool, str | None]:
    """Exports a program. Returns whether its rows were proved independent, and any fault in them."""
    function, draw = random_rows(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        xrt.export(function, draw(1), path=folder, target="h100", batch_sizes=BATCH_SIZES, sample=None)
    if any("will not be merged" in str(warning.message) for warning in caught):
        return False, None
    return True, changed_row(function, xrt.load(folder, device=device), draw)
