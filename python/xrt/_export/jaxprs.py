"""Rewrites of a traced function: closed-over arrays become arguments, and meshes lose their devices."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend import core
from jax.sharding import Mesh, NamedSharding

_JITS = ("jit", "pjit")
_CALLS = (*_JITS, "closed_call", "checkpoint", "remat2", "custom_jvp_call", "custom_vjp_call")
_LOOPS_AND_BRANCHES = ("scan", "while", "cond")
_LARGEST_TABLE_BYTES = 1024


def _is_jaxpr(value: Any) -> bool:
    return isinstance(value, core.Jaxpr | core.ClosedJaxpr)


def _open(jaxpr: Any) -> Any:
    return getattr(jaxpr, "jaxpr", jaxpr)


def _nested(equation: Any) -> list[Any]:
    values = [value if isinstance(value, tuple | list) else [value] for value in equation.params.values()]
    return [item for items in values for item in items if _is_jaxpr(item)]


def is_weight(constant: Any) -> bool:
    """Scalars, and small tables of indices or flags, are better left for XLA to fold."""
    if jax.dtypes.issubdtype(constant.dtype, jax.dtypes.extended) or constant.size < 2:
        return False
    is_inexact = jax.dtypes.issubdtype(constant.dtype, np.inexact)
    return bool(is_inexact or constant.size * constant.dtype.itemsize > _LARGEST_TABLE_BYTES)


def _constants(jaxpr: Any) -> list[tuple[Any, Any]]:
    """Pairs of a variable and its value."""
    return list(zip(_open(jaxpr).constvars, getattr(jaxpr, "consts", ()), strict=False))


def _reachable(equation: Any) -> Iterator[tuple[Any, Any]]:
    if equation.primitive.name in (*_CALLS, *_LOOPS_AND_BRANCHES):
        for jaxpr in _nested(equation):
            yield from closed_over(jaxpr)


def closed_over(jaxpr: Any) -> Iterator[tuple[Any, Any]]:
    """The arrays that `evaluate` can replace, each with its abstract value. A nested jit keeps its own."""
    for variable, value in _constants(jaxpr):
        if is_weight(variable.aval):
            yield value, variable.aval
    for equation in _open(jaxpr).eqns:
        yield from _reachable(equation)


def _constrain(values: Sequence[Any], shardings: Sequence[Any]) -> list[Any]:
    return [
        jax.lax.with_sharding_constraint(value, sharding) if isinstance(sharding, NamedSharding) else value
        for value, sharding in zip(values, shardings, strict=True)
    ]


def _scan(equation: Any, body: Any, operands: Sequence[Any]) -> list[Any]:
    # The parameters that give these counts differ between JAX's releases.
    inner = _open(equation.params["jaxpr"])
    carry_count = sum(
        a.aval.ndim == b.aval.ndim for a, b in zip(equation.outvars, inner.outvars, strict=True)
    )
    end = sum(a.aval.ndim == b.aval.ndim for a, b in zip(equation.invars, inner.invars, strict=True))
    start = end - carry_count

    def step(carry: list[Any], slices: list[Any]) -> tuple[list[Any], list[Any]]:
        results = body(*operands[:start], *carry, *slices)
        return results[:carry_count], results[carry_count:]

    settings = {name: equation.params[name] for name in ("length", "reverse", "unroll")}
    carry, stacked = jax.lax.scan(step, list(operands[start:end]), list(operands[end:]), **settings)
    return [*carry, *stacked]


def _trace_again(equation: Any, replacements: Mapping[int, Any], operands: Sequence[Any]) -> list[Any]:
    name, parameters = equation.primitive.name, equation.params

    def callable_for(jaxpr: Any) -> Any:
        return functools.partial(evaluate, jaxpr, replacements)

    if name == "scan":
        return _scan(equation, callable_for(parameters["jaxpr"]), operands)
    if name == "cond":
        return list(
            jax.lax.switch(operands[0], list(map(callable_for, parameters["branches"])), *operands[1:])
        )
    if name == "while":
        middle = parameters["cond_nconsts"]
        end = middle + parameters["body_nconsts"]
        condition, body = callable_for(parameters["cond_jaxpr"]), callable_for(parameters["body_jaxpr"])
        return list(
            jax.lax.while_loop(
                lambda carry: condition(*operands[:middle], *carry)[0],
                lambda carry: body(*operands[middle:end], *carry),
                list(operands[end:]),
            )
        )
    inlined = callable_for(_nested(equation)[0])
    if name not in _JITS:
        return list(inlined(*operands))
    return _constrain(inlined(*_constrain(operands, parameters["in_shardings"])), parameters["out_shardings"])


def _apply(equation: Any, jaxpr: Any, operands: Sequence[Any]) -> list[Any]:
    """Binds one equation through JAX's own interpreter, which keeps its source location and context."""
    variables = {id(atom): (atom, operand) for atom, operand in zip(equation.invars, operands, strict=True)}
    used = [pair for pair in variables.values() if not isinstance(pair[0], core.Literal)]
    single = core.Jaxpr(
        [],
        [variable for variable, _ in used],
        equation.outvars,
        [equation],
        equation.effects,
        debug_info=jaxpr.debug_info.with_unknown_names(),
    )
    return list(jax.core.eval_jaxpr(single, [], *(operand for _, operand in used)))


def evaluate(jaxpr: Any, replacements: Mapping[int, Any], *arguments: Any) -> list[Any]:
    """Calls a jaxpr with other values for its closed-over arrays, which are given by `id`."""
    inner = _open(jaxpr)
    values = {variable: replacements.get(id(value), value) for variable, value in _constants(jaxpr)}
    if not any(next(_reachable(equation), None) for equation in inner.eqns):
        return list(jax.core.eval_jaxpr(inner, list(values.values()), *arguments))
    values.update(zip(inner.invars, arguments, strict=True))

    def read(atom: Any) -> Any:
        return atom.val if isinstance(atom, core.Literal) else values[atom]

    for equation in inner.eqns:
        operands = list(map(read, equation.invars))
        if next(_reachable(equation), None):
            results = _trace_again(equation, replacements, operands)
        else:
            results = _apply(equation, inner, operands)
        values.update(zip(equation.outvars, results, strict=True))
    return list(map(read, inner.outvars))


def without_devices(value: Any, meshes: list[Any]) -> Any:
    """Makes the meshes in a jaxpr abstract, so that it compiles for other devices, and lists them."""
    if isinstance(value, Mesh) and not value.empty:
        meshes.append(value.abstract_mesh)
        return value.abstract_mesh
    if isinstance(value, NamedSharding) and isinstance(value.mesh, Mesh):
        return NamedSharding(without_devices(value.mesh, meshes), value.spec)
    known = len(meshes)
    if type(value) in (tuple, list):
        items = [without_devices(item, meshes) for item in value]
        return type(value)(items) if len(meshes) > known else value
    if not _is_jaxpr(value):
        return value
    inner = _open(value)
    changed = [
        {key: without_devices(item, meshes) for key, item in each.params.items()} for each in inner.eqns
    ]
    if len(meshes) == known:
        return value
    equations = [each.replace(params=params) for each, params in zip(inner.eqns, changed, strict=True)]
    rewritten = inner.replace(eqns=equations)
    return rewritten if inner is value else core.ClosedJaxpr(rewritten, value.consts)


def jit_settings(jaxpr: Any) -> dict[int, tuple[bool, Any]]:
    """If the function is the user's own `jax.jit`: its donation and sharding, by argument."""
    inner = _open(jaxpr)
    if len(inner.eqns) != 1 or inner.eqns[0].primitive.name not in _JITS:
        return {}
    positions = {id(variable): index for index, variable in enumerate(inner.invars)}
    call = inner.eqns[0]
    settings = zip(call.invars, call.params["donated_invars"], call.params["in_shardings"], strict=True)
    return {
        positions[id(atom)]: (is_donated, sharding if isinstance(sharding, NamedSharding) else None)
        for atom, is_donated, sharding in settings
        if id(atom) in positions
    }
