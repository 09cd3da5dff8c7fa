"""Random operations. Each takes its operands from a pool and returns a new value."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from tests.corpus.layers import convolve, layer_norm
from tests.corpus.program import Function
from tests.differential.pool import Pool, Value, random_shape

Operation = Callable[[Pool], Value]

_SMOOTH: list[Function] = [
    jnp.tanh,
    jnp.sin,
    jnp.cos,
    jnp.arctan,
    lax.erf,
    jax.nn.sigmoid,
    jax.nn.gelu,
    jax.nn.softplus,
    lambda x: jnp.exp(-abs(x)),
    lambda x: jnp.expm1(jnp.tanh(x)),
    lambda x: jnp.log(abs(x) + 2),
    lambda x: jnp.sqrt(abs(x) + 1),
    lambda x: lax.rsqrt(x * x + 1),
    lambda x: jnp.cbrt(abs(x) + 1),
    lambda x: jnp.tan(jnp.tanh(x)),
]
_SMOOTH_PAIRS: list[Function] = [
    jnp.maximum,
    jnp.minimum,
    lambda a, b: (a + b) / 2,
    lambda a, b: a - b / 3,
    lambda a, b: a * jnp.tanh(b),
    lambda a, b: a / (abs(b) + 1),
    lambda a, b: jnp.arctan2(a, abs(b) + 1),
    lambda a, b: (abs(a) + 1) ** jnp.tanh(b),
]
_STEPS: list[Function] = [
    jnp.floor,
    jnp.ceil,
    jnp.round,
    jnp.trunc,
    jnp.sign,
    lax.round,
    jnp.negative,
    jnp.abs,
]
_INTEGER_PAIRS: list[Function] = [
    jnp.add,
    jnp.subtract,
    jnp.multiply,
    jnp.maximum,
    jnp.minimum,
    jnp.bitwise_and,
    jnp.bitwise_or,
    jnp.bitwise_xor,
    lambda a, b: a // (b % 100 + 1),
    lambda a, b: lax.rem(a, b % 100 + 1),
    lambda a, b: a // 7 + b % 3,
    lambda a, b: lax.shift_left(a, b % 70),
    lambda a, b: lax.shift_right_logical(a, b % 70),
    lambda a, b: lax.shift_right_arithmetic(a, b % 70),
    lambda a, b: lax.population_count(a) + lax.clz(b),
    lambda a, b: abs(a) - ~b,
]
_COMPARISONS: list[Function] = [
    jnp.less,
    jnp.less_equal,
    jnp.equal,
    jnp.not_equal,
    jnp.greater,
    jnp.greater_equal,
]


def _widened(array: Array) -> Array:
    """Back ends differ in whether they accumulate 16-bit floats in 16 bits."""
    return array.astype(jnp.promote_types(array.dtype, jnp.float32))


def smooth(pool: Pool) -> Value:
    return Value(pool.chance.choice(_SMOOTH)(pool.floating().array), exact=False)


def smooth_pair(pool: Pool) -> Value:
    left = pool.floating().array
    return Value(pool.chance.choice(_SMOOTH_PAIRS)(left, pool.like(left).array), exact=False)


def step(pool: Pool) -> Value:
    operand = pool.pick(exact=True)
    return Value(pool.chance.choice(_STEPS)(operand.array), exact=True) if operand.is_float else smooth(pool)


def integer_pair(pool: Pool) -> Value:
    left = pool.integer()
    right = jnp.broadcast_to(pool.like(left).array, left.shape)
    return Value(pool.chance.choice(_INTEGER_PAIRS)(left, right), exact=True)


def compare(pool: Pool) -> Value:
    left = pool.pick(exact=True).array
    right = pool.like(left, exact=True)
    return Value(pool.chance.choice(_COMPARISONS)(left, right.array if right.exact else 0), exact=True)


def select(pool: Pool) -> Value:
    first = pool.pick()
    second, mask = pool.like(first.array), pool.of_type(jnp.bool_, first.array.shape)
    return Value(jnp.where(mask.array, first.array, second.array), first.exact and second.exact)


def rearrange(pool: Pool) -> Value:
    source = pool.pick()
    array, axis = pool.with_axis(source)
    chance, side = pool.chance, array.shape[axis]
    padding = [(0, 0, 0)] * array.ndim
    padding[axis] = (chance.randrange(3), chance.randrange(3), chance.randrange(2))
    choices: list[Callable[[], Any]] = [
        lambda: array.transpose(chance.sample(range(array.ndim), array.ndim)),
        lambda: jnp.resize(array, random_shape(chance)),
        lambda: jnp.flip(array, axis),
        lambda: jnp.roll(array, chance.randrange(9), axis),
        lambda: lax.slice_in_dim(array, chance.randrange(side), side, chance.randint(1, 3), axis),
        lambda: lax.pad(array, jnp.ones((), array.dtype), padding),
        lambda: jnp.concatenate([array, lax.slice_in_dim(array, 0, 1, axis=axis)], axis),
        lambda: jnp.tril(jnp.atleast_2d(array)),
        lambda: lax.optimization_barrier(array),
    ]
    return Value(chance.choice(choices)(), source.exact)


def read_indexed(pool: Pool) -> Value:
    source = pool.pick()
    array, axis = pool.with_axis(source)
    side = array.shape[axis]
    count = pool.chance.randint(1, side)
    if pool.chance.random() < 0.5:
        return Value(lax.dynamic_slice_in_dim(array, pool.index(side + 2), count, axis), source.exact)
    return Value(jnp.take(array, pool.index(side + 2, (count,)), axis, mode="clip"), source.exact)


def update_slice(pool: Pool) -> Value:
    target = pool.pick()
    shape = target.array.shape
    update = pool.of_type(target.array.dtype, tuple(pool.chance.randint(1, side) for side in shape))
    start = [pool.index(side + 1) for side in shape]
    return Value(lax.dynamic_update_slice(target.array, update.array, start), target.exact and update.exact)


def scatter(pool: Pool) -> Value:
    target = jnp.atleast_1d(pool.chance.choice([pool.integer, lambda: pool.floating().array])())
    rows = pool.index(len(target) + 1, (pool.chance.randint(1, 6),))
    update = pool.of_type(target.dtype, (len(rows), *target.shape[1:]))
    result = getattr(target.at[rows], pool.chance.choice(["add", "max", "min"]))(update.array, mode="drop")
    return Value(result, exact=not update.is_float)


def reduce_floats(pool: Pool) -> Value:
    array, axis = pool.with_axis(pool.floating())
    wide = _widened(array)
    choices: list[Callable[[], Any]] = [
        lambda: wide.mean(),
        lambda: wide.mean(axis),
        lambda: wide.var(axis),
        lambda: array.max(axis),
        lambda: array.min(pool.chance.sample(range(array.ndim), max(1, array.ndim - 1))),
        lambda: jnp.cumsum(wide, axis) / array.shape[axis],
        lambda: lax.cummax(array, axis),
        lambda: jax.nn.softmax(wide, axis),
        lambda: jax.nn.logsumexp(wide, axis) / 4,
        lambda: layer_norm(jnp.pad(wide, [(0, 0)] * (array.ndim - 1) + [(1, 1)], constant_values=(-4, 4))),
    ]
    return Value(pool.chance.choice(choices)().astype(array.dtype), exact=False)


def reduce_exactly(pool: Pool) -> Value:
    array, axis = pool.with_axis(pool.pick(exact=True))
    integers, integer_axis = pool.with_axis(Value(pool.integer(), exact=True))
    choices: list[Callable[[], Any]] = [
        lambda: array.argmax(axis),
        lambda: array.argmin(axis),
        lambda: array.any(axis),
        lambda: array.all(),
        lambda: integers.sum(integer_axis, dtype=integers.dtype),
        lambda: (integers | 1).prod(dtype=integers.dtype),
        lambda: integers.max(integer_axis),
        lambda: lax.cumsum(integers, integer_axis, reverse=pool.chance.random() < 0.5),
    ]
    return Value(pool.chance.choice(choices)(), exact=True)


def pool_windows(pool: Pool) -> Value:
    array = jnp.atleast_1d(pool.floating().array)
    window, strides = ([pool.chance.randint(1, 3) for _ in array.shape] for _ in range(2))
    return Value(lax.reduce_window(array, -jnp.inf, lax.max, window, strides, "SAME"), exact=False)


def order(pool: Pool) -> Value:
    array, axis = pool.with_axis(pool.pick(exact=True))
    if array.dtype == jnp.bool_:
        array = array.astype(jnp.int32)
    count = pool.chance.randint(1, min(array.shape[-1], 20))
    choices: list[Callable[[], Any]] = [
        lambda: jnp.sort(array, axis),
        lambda: jnp.argsort(array, axis, descending=pool.chance.random() < 0.5),
        lambda: lax.top_k(array, count)[0],
    ]
    return Value(pool.chance.choice(choices)(), exact=True)


def product(pool: Pool) -> Value:
    chance = pool.chance
    sides = {axis: chance.choice((1, 3, 8, 16, 20, 32, 40, 64)) for axis in "mnk"} | {
        "b": chance.randint(1, 3)
    }
    batch = chance.choice(("", "", "b"))
    left, right, result = (batch + "".join(chance.sample(axes, 2)) for axes in ("mk", "kn", "mn"))
    dtype = jnp.int8 if chance.random() < 0.1 else chance.choice(pool.palette.floats)
    operands = [pool.of_type(dtype, tuple(sides[axis] for axis in axes)).array for axes in (left, right)]
    formula = f"{left},{right}->{result}"
    if dtype == jnp.int8:
        return Value(jnp.einsum(formula, *operands, preferred_element_type=jnp.int32), exact=True)
    scaled = jnp.einsum(formula, *operands, precision=pool.palette.precision) / sides["k"]
    if chance.random() < 0.5:
        scaled = chance.choice([jax.nn.relu, jax.nn.gelu])(scaled + pool.like(scaled).array)
    return Value(scaled, exact=False)


def convolution(pool: Pool) -> Value:
    chance = pool.chance
    groups, side = chance.choice((1, 1, 2)), chance.randint(1, 3)
    inputs, outputs = chance.choice((1, 3, 4, 8)), chance.choice((2, 4, 8))
    image = pool.floating(
        (chance.randint(1, 2), chance.randint(3, 12), chance.randint(3, 12), inputs * groups)
    ).array
    kernel = pool.of_type(image.dtype, (side, side, inputs, outputs)).array
    settings = {"feature_group_count": groups, "precision": pool.palette.precision}
    return Value(
        convolve(image, kernel, chance.randint(1, 2), **settings) / (side * side * inputs), exact=False
    )


def transform(pool: Pool) -> Value:
    signal = pool.floating(random_shape(pool.chance, rank=pool.chance.randint(1, 3))).array
    spectrum = pool.chance.choice([jnp.fft.fft, jnp.fft.rfft])(_widened(signal)) / math.sqrt(signal.shape[-1])
    return Value(jnp.tanh((spectrum.real + spectrum.imag) / 4).astype(signal.dtype), exact=False)


def constant(pool: Pool) -> Value:
    shape = random_shape(pool.chance, rank=pool.chance.randint(1, 2))
    table = jnp.asarray([pool.chance.randrange(-128, 128) for _ in range(min(math.prod(shape), 300))])
    return Value(jnp.resize(table, shape).astype(pool.chance.choice(pool.palette.integers)), exact=True)


WEIGHTED: dict[Operation, int] = {
    smooth: 6,
    smooth_pair: 8,
    step: 2,
    integer_pair: 6,
    compare: 2,
    select: 3,
    rearrange: 9,
    read_indexed: 3,
    update_slice: 3,
    scatter: 2,
    reduce_floats: 5,
    reduce_exactly: 3,
    pool_windows: 1,
    order: 1,
    product: 5,
    convolution: 1,
    transform: 1,
    constant: 1,
}
