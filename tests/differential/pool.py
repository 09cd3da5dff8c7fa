"""The values that a random program has computed so far."""

import math
import random
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax import Array

MAX_ELEMENTS = 20_000
_SIDES = (1, 2, 3, 4, 5, 7, 8, 13, 16, 24, 31, 32, 33, 48, 64, 100, 128, 257, 1025)


@dataclass(frozen=True)
class Value:
    array: Array
    exact: bool
    """Every correct back end computes the same bits. Only such values may decide an index or a branch,
    so integers and booleans always are."""

    @property
    def is_float(self) -> bool:
        return bool(jnp.issubdtype(self.array.dtype, jnp.floating))


@dataclass(frozen=True)
class Palette:
    """The types of one program, and the error that their rounding explains."""

    floats: tuple[Any, ...]
    integers: tuple[Any, ...]
    precision: str
    tolerance: float


def random_shape(chance: random.Random, rank: int | None = None) -> tuple[int, ...]:
    rank = chance.choice((0, 1, 1, 2, 2, 2, 3, 3, 4)) if rank is None else rank
    while math.prod(shape := tuple(chance.choices(_SIDES, k=rank))) > MAX_ELEMENTS:
        pass
    return shape


class Pool:
    """Hands out operands of any shape and type, made from earlier values. Floats stay near 1 in size."""

    def __init__(self, seed: int, palette: Palette, values: list[Value], depth: int = 0) -> None:
        self.chance = random.Random(seed)
        self.palette = palette
        self.values = values
        self.depth = depth

    def pick(self, exact: bool = False) -> Value:
        """Mostly a recent value, so that chains form."""
        candidates = [value for value in self.values if value.exact or not exact]
        return candidates[-1 - min(int(self.chance.expovariate(0.4)), len(candidates) - 1)]

    def of_type(self, dtype: Any, shape: tuple[int, ...] | None = None, exact: bool = False) -> Value:
        source = self.pick(exact or not jnp.issubdtype(dtype, jnp.floating))
        value = convert(source, dtype)
        return value if shape is None else Value(jnp.resize(value.array, shape), value.exact)

    def floating(self, shape: tuple[int, ...] | None = None) -> Value:
        return self.of_type(self.chance.choice(self.palette.floats), shape)

    def integer(self, shape: tuple[int, ...] | None = None) -> Array:
        return self.of_type(self.chance.choice(self.palette.integers), shape).array

    def index(self, limit: int, shape: tuple[int, ...] = ()) -> Array:
        return self.of_type(jnp.int32, shape).array % limit

    def like(self, array: Array, exact: bool = False) -> Value:
        """An operand that broadcasts to `array`."""
        shape = tuple(side if self.chance.random() < 0.8 else 1 for side in array.shape)
        return self.of_type(array.dtype, shape, exact)

    def with_axis(self, value: Value) -> tuple[Array, int]:
        array = jnp.atleast_1d(value.array)
        return array, self.chance.randrange(array.ndim)


def convert(value: Value, dtype: Any) -> Value:
    array = value.array
    if array.dtype == dtype:
        return value
    if jnp.issubdtype(dtype, jnp.floating):
        if value.is_float:
            # XLA may skip a rounding to a narrower type.
            return Value(array.astype(dtype), exact=False)
        return Value((array.astype(jnp.int32) % 33 - 16).astype(dtype) / 8, exact=True)
    if dtype == jnp.bool_:
        return Value(array > 0 if value.is_float else array % 2 == 1, exact=True)
    if value.is_float:
        array = (array.astype(jnp.float32) * 1024).astype(jnp.int32)
    return Value(array.astype(dtype), exact=True)
