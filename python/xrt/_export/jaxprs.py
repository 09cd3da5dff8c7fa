"""Rewrites of a traced function: closed-over arrays become arguments, and meshes lose their devices."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax._src.sharding_impls import UNSPECIFIED, SingleDeviceSharding
from jax.extend import core, source_info_util
from jax.sharding import AbstractMesh, Mesh, NamedSharding, PartitionSpec

_JITS = ("jit", "pjit")
CALLS = (*_JITS, "closed_call", "eval_jaxpr", "checkpoint", "remat2", "custom_jvp_call", "custom_vjp_call")
_LOOPS_AND_BRANCHES = ("scan", "while", "cond")
_LARGEST_TABLE_BYTES = 1024


def _is_jaxpr(value: Any) -> bool:
    return isinstance(value, core.Jaxpr | core.ClosedJaxpr)


def opened(jaxpr: Any) -> Any:
    return getattr(jaxpr, "jaxpr", jaxpr)


def nested(equation: Any) -> list[Any]:
    """The jaxprs in an equation. Of `lax.platform_dependent`, that is only the branch for CUDA."""
    if platforms := equation.params.get("branches_platforms"):
        pairs = zip(platforms, equation.params["branches"], strict=True)
        return [branch for names, branch in pairs if names is None or "cuda" in names][:1]
    values = [value if isinstance(value, tuple | list) else [value] for value in equation.params.values()]
    return [item for items in values for item in items if _is_jaxpr(item)]


def _traceable(equation: Any) -> list[Any]:
    """Those of the nested jaxprs that an Interpreter can trace again."""
    return nested(equation) if equation.primitive.name in (*CALLS, *_LOOPS_AND_BRANCHES) else []


def _walk(jaxpr: Any, children: Callable[[Any], list[Any]], seen: set[int]) -> Iterator[Any]:
    """A jaxpr and all that are nested in it, each once."""
    if id(jaxpr) not in seen:
        seen.add(id(jaxpr))
        yield jaxpr
        for equation in opened(jaxpr).eqns:
            for child in children(equation):
                yield from _walk(child, children, seen)


def equations(jaxpr: Any) -> Iterator[Any]:
    """Nested ones included."""
    for each in _walk(jaxpr, nested, set()):
        yield from opened(each).eqns


def is_weight(constant: Any) -> bool:
    """Scalars, and small tables of indices or flags, are better left for XLA to fold."""
    if jax.dtypes.issubdtype(constant.dtype, jax.dtypes.extended) or constant.size < 2:
        return False
    is_inexact = jax.dtypes.issubdtype(constant.dtype, np.inexact)
    return bool(is_inexact or constant.size * constant.dtype.itemsize > _LARGEST_TABLE_BYTES)


def constants(jaxpr: Any) -> list[tuple[Any, Any]]:
    """Pairs of a variable and its value."""
    return list(zip(opened(jaxpr).constvars, getattr(jaxpr, "consts", ()), strict=False))


def closed_over(jaxpr: Any) -> Iterator[tuple[Any, Any]]:
    """The arrays that an Interpreter can replace, each with its abstract value."""
    for each in _walk(jaxpr, _traceable, set()):
        for variable, value in constants(each):
            if isinstance(value, jax.Ref) or is_weight(variable.aval):
                yield value, variable.aval


@dataclasses.dataclass(frozen=True)
class ScanParts:
    """Where a scan's operands divide into constants, the carry, and the arrays that it slices."""

    carry_start: int
    carry_end: int

    @staticmethod
    def of(equation: Any) -> "ScanParts":
        # The parameters that give these counts differ between JAX's releases.
        inner = opened(equation.params["jaxpr"])
        count = sum(a.aval.ndim == b.aval.ndim for a, b in zip(equation.outvars, inner.outvars, strict=True))
        end = sum(a.aval.ndim == b.aval.ndim for a, b in zip(equation.invars, inner.invars, strict=True))
        return ScanParts(end - count, end)

    @property
    def carry_count(self) -> int:
        return self.carry_end - self.carry_start


def _scan(equation: Any, body: Any, operands: Sequence[Any]) -> list[Any]:
    parts = ScanParts.of(equation)

    def step(carry: list[Any], slices: list[Any]) -> tuple[list[Any], list[Any]]:
        results = body(*operands[: parts.carry_start], *carry, *slices)
        return results[: parts.carry_count], results[parts.carry_count :]

    settings = {name: equation.params[name] for name in ("length", "reverse", "unroll")}
    first, sliced = list(operands[parts.carry_start : parts.carry_end]), list(operands[parts.carry_end :])
    carry, stacked = jax.lax.scan(step, first, sliced, **settings)
    return [*carry, *stacked]


def _constrain(values: Sequence[Any], shardings: Sequence[Any]) -> list[Any]:
    return [
        jax.lax.with_sharding_constraint(value, sharding) if isinstance(sharding, NamedSharding) else value
        for value, sharding in zip(values, shardings, strict=True)
    ]


def _bind(equation: Any, jaxpr: Any, operands: Sequence[Any]) -> list[Any]:
    """Binds one equation through JAX's own interpreter, which keeps its source location and context."""
    variables = {id(atom): (atom, operand) for atom, operand in zip(equation.invars, operands, strict=True)}
    used = [pair for pair in variables.values() if not isinstance(pair[0], core.Literal)]
    single = core.Jaxpr(
        [],
        [variable for variable, _ in used],
        equation.outvars,
        [equation],
        debug_info=opened(jaxpr).debug_info.with_unknown_names(),
    )
    return list(jax.core.eval_jaxpr(single, [], *(operand for _, operand in used)))


Rewrite = Callable[["Interpreter", Sequence[Any]], list[Any]]
"""Stands in for one equation: from its operands to its results."""


class Interpreter:
    """Calls a jaxpr with changes. Calls, loops and branches are traced again only if a change lies in them.

    Args:
        replacements: Other values for closed-over arrays, by `id`.
        find_rewrite: Gives an equation's stand-in, if it has one.
    """

    def __init__(
        self, replacements: Mapping[int, Any], find_rewrite: Callable[[Any], Rewrite | None] = lambda _: None
    ) -> None:
        self._replacements, self._find_rewrite = replacements, find_rewrite
        self._has_changes: dict[int, bool] = {}

    def has_changes(self, jaxpr: Any) -> bool:
        if id(jaxpr) not in self._has_changes:
            is_replaced = any(id(value) in self._replacements for _, value in constants(jaxpr))
            self._has_changes[id(jaxpr)] = is_replaced or any(
                self._find_rewrite(each) or self._holds_changes(each) for each in opened(jaxpr).eqns
            )
        return self._has_changes[id(jaxpr)]

    def _holds_changes(self, equation: Any) -> bool:
        return any(map(self.has_changes, _traceable(equation)))

    def call(self, jaxpr: Any, *arguments: Any) -> list[Any]:
        if self.has_changes(jaxpr):
            return self.call_with(self.apply, jaxpr, arguments)
        return list(jax.core.eval_jaxpr(opened(jaxpr), getattr(jaxpr, "consts", []), *arguments))

    def call_with(self, apply: Callable[..., list[Any]], jaxpr: Any, arguments: Sequence[Any]) -> list[Any]:
        """The same with a function in place of `self.apply`."""
        inner = opened(jaxpr)
        values = {variable: self._replacements.get(id(value), value) for variable, value in constants(jaxpr)}
        values.update(zip(inner.invars, arguments, strict=True))

        def read(atom: Any) -> Any:
            return atom.val if isinstance(atom, core.Literal) else values[atom]

        for equation in inner.eqns:
            results = apply(equation, jaxpr, list(map(read, equation.invars)))
            values.update(zip(equation.outvars, results, strict=True))
        return list(map(read, inner.outvars))

    def apply(self, equation: Any, jaxpr: Any, operands: Sequence[Any]) -> list[Any]:
        if rewrite := self._find_rewrite(equation):
            with source_info_util.user_context(equation.source_info.traceback):
                return rewrite(self, operands)
        if self._holds_changes(equation):
            return self._trace_again(equation, operands)
        return _bind(equation, jaxpr, operands)

    def _trace_again(self, equation: Any, operands: Sequence[Any]) -> list[Any]:
        name, parameters = equation.primitive.name, equation.params
        calls = [functools.partial(self.call, jaxpr) for jaxpr in nested(equation)]
        if name == "scan":
            return _scan(equation, calls[0], operands)
        if name == "cond" and len(calls) == 1:
            return calls[0](*operands[1:])
        if name == "cond":
            return list(jax.lax.switch(operands[0], calls, *operands[1:]))
        if name == "while":
            middle = parameters["cond_nconsts"]
            end = middle + parameters["body_nconsts"]
            return list(
                jax.lax.while_loop(
                    lambda carry: self.call(parameters["cond_jaxpr"], *operands[:middle], *carry)[0],
                    lambda carry: self.call(parameters["body_jaxpr"], *operands[middle:end], *carry),
                    list(operands[end:]),
                )
            )
        if name not in _JITS:
            return calls[0](*operands)
        results = calls[0](*_constrain(operands, parameters["in_shardings"]))
        return _constrain(results, parameters["out_shardings"])


def host_memory_kind(sharding: Any) -> str | None:
    """The CPU's own memory is "unpinned_host" in some releases, and stands for the device's."""
    return "pinned_host" if getattr(sharding, "memory_kind", None) == "pinned_host" else None


def _on_any_device(sharding: Any) -> Any:
    mesh = AbstractMesh((1,), ("device",), (jax.sharding.AxisType.Auto,))
    return NamedSharding(mesh, PartitionSpec(), memory_kind=host_memory_kind(sharding))


def _without_device(equation: Any) -> Any:
    """An operation that names one device keeps only the kind of memory that it names."""

    def space(place: Any) -> Any:
        if not isinstance(place, SingleDeviceSharding | jax.Device):
            return place
        return jax.memory.Space.Host if host_memory_kind(place) else jax.memory.Space.Device

    def unplaced(sharding: Any) -> Any:
        if not isinstance(sharding, SingleDeviceSharding):
            return sharding
        return _on_any_device(sharding) if host_memory_kind(sharding) else UNSPECIFIED

    parameters = equation.params
    if equation.primitive.name == "device_put":
        changed = {key: tuple(map(space, parameters[key])) for key in ("devices", "srcs")}
    elif equation.primitive.name in _JITS:
        changed = {
            key: tuple(map(unplaced, value))
            for key, value in parameters.items()
            if key in ("in_shardings", "out_shardings")
        }
    elif isinstance(sharding := parameters.get("sharding"), SingleDeviceSharding):
        # A callback with no sharding runs on the first device.
        is_constraint = equation.primitive.name == "sharding_constraint"
        return equation.replace(
            params=parameters | {"sharding": _on_any_device(sharding) if is_constraint else None}
        )
    else:
        return equation
    is_same = all(parameters[key] == value for key, value in changed.items())
    return equation if is_same else equation.replace(params=parameters | changed)


def without_devices(jaxpr: Any) -> tuple[Any, list[Any]]:
    """Makes the meshes in a jaxpr abstract, so that it compiles for other devices, and lists them."""
    meshes = []
    known: dict[int, Any] = {}

    def rewrite_equation(equation: Any) -> Any:
        equation = _without_device(equation)
        changed = {key: rewrite(item) for key, item in equation.params.items()}
        is_same = all(changed[key] is item for key, item in equation.params.items())
        return equation if is_same else equation.replace(params=changed)

    def rewrite_jaxpr(value: Any) -> Any:
        inner = opened(value)
        changed = list(map(rewrite_equation, inner.eqns))
        if all(map(operator.is_, changed, inner.eqns)):
            return value
        rewritten = inner.replace(eqns=changed)
        return rewritten if inner is value else core.ClosedJaxpr(rewritten, value.consts)

    def rewrite(value: Any) -> Any:
        if isinstance(value, Mesh) and not value.empty:
            meshes.append(value.abstract_mesh)
            return value.abstract_mesh
        if isinstance(value, NamedSharding) and isinstance(value.mesh, Mesh) and not value.mesh.empty:
            kind = None if value.memory_kind == "unpinned_host" else value.memory_kind
            return NamedSharding(rewrite(value.mesh), value.spec, memory_kind=kind)
        if type(value) in (tuple, list):
            items = list(map(rewrite, value))
            return value if all(map(operator.is_, items, value)) else type(value)(items)
        if not _is_jaxpr(value):
            return value
        if id(value) not in known:
            known[id(value)] = rewrite_jaxpr(value)
        return known[id(value)]

    return rewrite(jaxpr), meshes


def jit_settings(jaxpr: Any) -> dict[int, tuple[bool, Any]]:
    """If the function is the user's own `jax.jit`: its donation and sharding, by argument."""
    inner = opened(jaxpr)
    if len(inner.eqns) != 1 or inner.eqns[0].primitive.name not in _JITS:
        return {}
    positions = {id(variable): index for index, variable in enumerate(inner.invars)}
    call = inner.eqns[0]
    settings = zip(call.invars, call.params["donated_invars"], call.params["in_shardings"], strict=True)
    return {
        positions[id(atom)]: (is_donated, sharding if isinstance(sharding, jax.sharding.Sharding) else None)
        for atom, is_donated, sharding in settings
        if id(atom) in positions
    }


def results_on_host(jaxpr: Any) -> dict[int, Any]:
    """The shardings of those results that a `jax.jit` puts in host memory."""
    inner = opened(jaxpr)
    shardings = {
        id(variable): sharding
        for call in inner.eqns
        if call.primitive.name in _JITS
        for variable, sharding in zip(call.outvars, call.params["out_shardings"], strict=True)
        if host_memory_kind(sharding)
    }
    return {index: shardings[id(atom)] for index, atom in enumerate(inner.outvars) if id(atom) in shardings}
