"""Scans that update the arrays that they slice, as a stack of layers does with its key-value cache.

XLA would clear a new stack, copy each slice out, update it, copy it in, and at the end copy the stack over
the old one. As part of the loop's carry, the stack is updated where it lies.
"""

import collections
import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core

from xrt._export import jaxprs

_UPDATES = ("dynamic_update_slice", "scatter", "scatter-add", "scatter_add")


def _callee(equation: Any) -> Any:
    """The jaxpr of a call that can be looked into."""
    shardings = (*equation.params.get("in_shardings", ()), *equation.params.get("out_shardings", ()))
    is_placed = any(isinstance(each, jax.sharding.Sharding) for each in shardings)
    return jaxprs.nested(equation)[0] if equation.primitive.name in jaxprs.CALLS and not is_placed else None


@dataclasses.dataclass(frozen=True)
class _Origin:
    """A value that is a slice of one of the scan's operands, after any number of updates."""

    operand: int
    is_updated: bool = False
    is_shared: bool = False
    """Something else reads it, so an update in place would need a copy of the whole stack."""


def _follow(jaxpr: Any, arguments: Sequence[_Origin | None]) -> list[_Origin | None]:
    inner = jaxprs.opened(jaxpr)
    origins = dict(zip(inner.invars, arguments, strict=True))
    uses = collections.Counter(id(atom) for each in inner.eqns for atom in each.invars)
    uses.update(map(id, inner.outvars))

    def read(atom: Any) -> _Origin | None:
        origin = None if isinstance(atom, core.Literal) else origins.get(atom)
        return dataclasses.replace(origin, is_shared=True) if origin and uses[id(atom)] > 1 else origin

    for equation in inner.eqns:
        operands = list(map(read, equation.invars))
        if equation.primitive.name in _UPDATES and operands[0] and not operands[0].is_shared:
            origins[equation.outvars[0]] = _Origin(operands[0].operand, is_updated=True)
        elif any(operands) and (callee := _callee(equation)):
            origins.update(zip(equation.outvars, _follow(callee, operands), strict=True))
    return list(map(read, inner.outvars))


def _is_plain(aval: Any) -> bool:
    return (
        isinstance(aval, jax.core.ShapedArray)
        and not jax.dtypes.issubdtype(aval.dtype, jax.dtypes.extended)
        and not aval.sharding.mesh.explicit_axes
        and aval.memory_space == jax.memory.Space.Device
    )


def _updated_stacks(equation: Any) -> dict[int, int]:
    """From a result of the scan to the operand that it is an update of."""
    parameters = equation.params
    if equation.primitive.name != "scan" or parameters["unroll"] != 1 or not 1 < parameters["length"] < 2**31:
        return {}
    if not all(_is_plain(atom.aval) for atom in (*equation.invars, *equation.outvars)):
        return {}
    parts = jaxprs.ScanParts.of(equation)
    sliced = [_Origin(i) if i >= parts.carry_end else None for i in range(len(equation.invars))]
    results = list(enumerate(_follow(parameters["jaxpr"], sliced)))[parts.carry_count :]
    by_operand = {origin.operand: i for i, origin in results if origin and origin.is_updated}
    return {result: operand for operand, result in by_operand.items()}


def _take(stack: Any, index: Any) -> Any:
    return lax.dynamic_index_in_dim(stack, index, keepdims=False, allow_negative_indices=False)


@dataclasses.dataclass
class _Slice:
    """Stands for `stack[index]`, which is taken only if something reads it."""

    stack: Any
    index: Any

    @functools.cached_property
    def value(self) -> Any:
        return _take(self.stack, self.index)


def _value(operand: Any) -> Any:
    return operand.value if isinstance(operand, _Slice) else operand


def _update_slice(target: _Slice, update: Any, *starts: Any) -> Any:
    # The starts must have one type, and a narrow one may not hold the index.
    common = jnp.result_type(*starts) if starts else jnp.dtype("int32")
    dtype = common if common.itemsize >= 4 else jnp.int32
    places = [lax.convert_element_type(start, dtype) for start in (target.index, *starts)]
    return lax.dynamic_update_slice_p.bind(target.stack, lax.expand_dims(update, [0]), *places)


def _scatter(equation: Any, target: _Slice, indices: Any, updates: Any) -> Any:
    old = equation.params["dimension_numbers"]
    numbers = old._replace(
        inserted_window_dims=(0, *(axis + 1 for axis in old.inserted_window_dims)),
        scatter_dims_to_operand_dims=(0, *(axis + 1 for axis in old.scatter_dims_to_operand_dims)),
        operand_batching_dims=tuple(axis + 1 for axis in old.operand_batching_dims),
    )
    indices = indices if indices.dtype.itemsize >= 4 else lax.convert_element_type(indices, jnp.int32)
    column = lax.full((*indices.shape[:-1], 1), target.index, indices.dtype)
    places = lax.concatenate([column, indices], indices.ndim - 1)
    parameters = equation.params | {"dimension_numbers": numbers}
    return equation.primitive.bind(target.stack, places, updates, **parameters)


def _apply(interpreter: jaxprs.Interpreter, equation: Any, jaxpr: Any, operands: Sequence[Any]) -> list[Any]:
    name = equation.primitive.name
    if name in _UPDATES and isinstance(target := operands[0], _Slice):
        update = _update_slice if name == "dynamic_update_slice" else functools.partial(_scatter, equation)
        return [_Slice(update(target, *map(_value, operands[1:])), target.index)]
    if any(isinstance(each, _Slice) for each in operands) and (callee := _callee(equation)):
        return interpreter.call_with(functools.partial(_apply, interpreter), callee, operands)
    return interpreter.apply(equation, jaxpr, list(map(_value, operands)))


def _loop(
    equation: Any, updated: dict[int, int], interpreter: jaxprs.Interpreter, operands: Sequence[Any]
) -> list[Any]:
    parts, length = jaxprs.ScanParts.of(equation), equation.params["length"]
    result_of = {operand: result for result, operand in updated.items()}

    def step(state: tuple[Any, list[Any]]) -> tuple[Any, list[Any]]:
        count, old = state
        index = length - 1 - count if equation.params["reverse"] else count
        slices = [
            _Slice(old[result_of[i]], index) if i in result_of else _take(operands[i], index)
            for i in range(parts.carry_end, len(operands))
        ]
        arguments = [*operands[: parts.carry_start], *old[: parts.carry_count], *slices]
        apply = functools.partial(_apply, interpreter)
        results = interpreter.call_with(apply, equation.params["jaxpr"], arguments)
        new = list(map(_value, results[: parts.carry_count]))
        for i, result in list(enumerate(results))[parts.carry_count :]:
            if i in updated:
                new.append(result.stack)
            else:
                put = lax.dynamic_update_index_in_dim
                new.append(put(old[i], _value(result), index, 0, allow_negative_indices=False))
        return count + 1, new

    stacks = [
        operands[updated[i]] if i in updated else jnp.zeros(variable.aval.shape, variable.aval.dtype)
        for i, variable in list(enumerate(equation.outvars))[parts.carry_count :]
    ]
    first = (jnp.int32(0), [*operands[parts.carry_start : parts.carry_end], *stacks])
    return list(lax.while_loop(lambda state: state[0] < length, step, first)[1])


def find_rewrite(equation: Any) -> jaxprs.Rewrite | None:
    updated = _updated_stacks(equation)
    return functools.partial(_loop, equation, updated) if updated else None
