"""Seeded random programs: shapes, types, layouts, control flow and donation."""

import dataclasses
import random
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from tests.corpus.program import HALF, PREFER_CUBLAS, PREFER_CUBLASLT, TF32, Draw, Function, Layout, Program
from tests.differential.operations import WEIGHTED, Operation
from tests.differential.pool import Palette, Pool, Value, random_shape
from tests.support.tensors import Tensor

_INTEGERS = (np.int8, np.uint8, np.int16, np.uint16, np.int32, np.int32, np.uint32)
_PALETTES = [
    Palette((np.float32,), _INTEGERS, "highest", 1e-4),
    Palette((np.float32,), _INTEGERS, "highest", 1e-4),
    Palette((np.float32,), _INTEGERS, "default", TF32),
    Palette((np.float16, np.float32), _INTEGERS, "default", TF32),
    Palette((jnp.bfloat16, np.float32), _INTEGERS, "default", HALF),
    Palette((np.float64,), (*_INTEGERS, np.int64, np.uint64), "highest", 1e-6),
]
_MAX_DEPTH = 2
# The relative error of so few elements is large whenever they happen to lie near zero.
_FEW_ELEMENTS = 64


def _grow(pool: Pool, steps: int) -> None:
    control: dict[Operation, int] = {_branch: 2, _counted_loop: 1, _conditional_loop: 2, _scan: 2}
    weighted = WEIGHTED | control if pool.depth < _MAX_DEPTH else WEIGHTED
    for operation in pool.chance.choices(list(weighted), list(weighted.values()), k=steps):
        pool.values.append(operation(pool))


def _derived(array: Array) -> Value:
    return Value(array, exact=not jnp.issubdtype(array.dtype, jnp.floating))


def _body(pool: Pool, *results: Array) -> Function:
    """A function of any arrays, with results shaped like these. JAX may trace it more than once."""
    seed, outer = pool.chance.getrandbits(32), list(pool.values)

    def body(*arguments: Array) -> list[Array]:
        inner = Pool(
            seed, pool.palette, outer + [_derived(argument) for argument in arguments], pool.depth + 1
        )
        _grow(inner, inner.chance.randint(1, 4))
        return [inner.of_type(result.dtype, result.shape).array for result in results]

    return body


def _branch(pool: Pool) -> Value:
    operand = pool.pick().array
    branches = [_body(pool, operand) for _ in range(pool.chance.randint(2, 4))]
    if len(branches) == 2:
        return _derived(lax.cond(pool.of_type(jnp.bool_, ()).array, *branches, operand)[0])
    return _derived(lax.switch(pool.index(len(branches) + 2) - 1, branches, operand)[0])


def _counted_loop(pool: Pool) -> Value:
    carry = pool.pick().array
    body = _body(pool, carry)
    return _derived(lax.fori_loop(0, pool.chance.randint(2, 5), lambda turn, x: body(turn, x)[0], carry))


def _conditional_loop(pool: Pool) -> Value:
    carry = pool.pick().array
    body = _body(pool, carry)
    start = (pool.index(5), carry)
    return _derived(
        lax.while_loop(lambda state: state[0] > 0, lambda state: (state[0] - 1, *body(*state)), start)[1]
    )


def _scan(pool: Pool) -> Value:
    carry, row = (
        pool.pick().array,
        pool.floating(random_shape(pool.chance, rank=pool.chance.randint(0, 2))).array,
    )
    rows = pool.of_type(row.dtype, (pool.chance.randint(2, 5), *row.shape)).array
    body = _body(pool, carry, row)
    last, stacked = lax.scan(
        lambda x, entry: tuple(body(x, entry)), carry, rows, reverse=pool.chance.random() < 0.3
    )
    pool.values.append(_derived(last))
    return _derived(stacked)


def _argument(chance: random.Random, draw: Draw, palette: Palette) -> Tensor:
    shape, kind = random_shape(chance), chance.random()
    if kind < 0.6:
        return draw.normal(*shape, dtype=chance.choice(palette.floats))
    if kind < 0.7:
        return draw.integers(2, *shape, dtype=np.bool_)
    return draw.integers(2**62, *shape, low=-(2**62), dtype=chance.choice(palette.integers))


def _result(value: Value) -> Array:
    return value.array + 4 if not value.exact and value.array.size < _FEW_ELEMENTS else value.array


def _layout(chance: random.Random, rank: int) -> Layout:
    return tuple(chance.sample(range(rank), rank)) if chance.random() < 0.3 else None


def random_program(seed: int) -> Program:
    chance = random.Random(seed)
    palette, draw = chance.choice(_PALETTES), Draw(seed)
    arguments = [_argument(chance, draw, palette) for _ in range(chance.randint(2, 5))]
    donated = tuple(index for index in range(len(arguments)) if chance.random() < 0.2)

    def function(*inputs: Array) -> list[Array]:
        pool = Pool(seed + 2**32, palette, [Value(array, exact=True) for array in inputs])
        _grow(pool, pool.chance.randint(6, 16))
        replacements = [pool.of_type(inputs[index].dtype, inputs[index].shape) for index in donated]
        return [
            _result(value) for value in replacements + pool.chance.sample(pool.values, 4) + pool.values[-3:]
        ]

    options: dict[str, Any] = chance.choice([{}, {}, PREFER_CUBLASLT, PREFER_CUBLAS])
    x64 = np.float64 in palette.floats
    jax.config.update("jax_enable_x64", x64)
    # With no GPU, XLA gives an int8 product in Triton a tile of depth 16, and the kernel doubles the result.
    if "preferred_element_type=int32" in str(jax.make_jaxpr(function)(*arguments)):
        options = PREFER_CUBLASLT | options
    program = Program(function, arguments, palette.tolerance, options, donated=donated, x64=x64)
    # With no GPU, older releases cannot compile for a chosen layout.
    if jax.__version_info__ < (0, 10):
        return program
    input_layouts = [_layout(chance, argument.ndim) for argument in arguments]
    output_layouts = [_layout(chance, result.ndim) for result in jax.eval_shape(function, *arguments)]
    output_layouts[: len(donated)] = [input_layouts[index] for index in donated]
    return dataclasses.replace(program, input_layouts=input_layouts, output_layouts=output_layouts)
