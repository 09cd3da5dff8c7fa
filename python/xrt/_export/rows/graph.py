"""A traced function as a graph of values, with calls inlined and each loop's carry as a cycle."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from jax.extend import core

from xrt._export import jaxprs
from xrt._export.expansion import expansion
from xrt._export.rows.sources import is_jax_function

_CALLS = frozenset(
    [
        "checkpoint",
        "closed_call",
        "composite",
        "core_call",
        "custom_jvp_call",
        "custom_vjp_call",
        "custom_vjp_call_jaxpr",
        "custom_vmap_call",
        "eval_jaxpr",
        "jit",
        "linear_call",
        "pjit",
        "remat2",
        "remat_opt",
    ]
)


@dataclasses.dataclass(eq=False)
class Loop:
    depth: int
    length: int | None = None
    """None for a `while`, which has a predicate."""
    is_reversed: bool = False
    predicate: "Node | None" = None


@dataclasses.dataclass(eq=False, slots=True)
class Node:
    """One value. Its kind is a primitive's name, or one of the graph's own, which start with "@"."""

    kind: str
    shape: tuple[int, ...]
    dtype: Any
    operands: list["Node"]
    parameters: Mapping[str, Any]
    index: int = 0
    """Which of the primitive's results it is, or which of the function's arguments."""
    equation: Any = None
    site: Any = None
    """The equation that the user's own code made: this one, or the call to the part of JAX that holds it."""
    has_rows: bool = False
    """Whether it may be computed from an input that has the size. Only messages rely on this."""


class Graph:
    def __init__(self, jaxpr: Any, axes: Sequence[int | None]) -> None:
        """`axes` has, for each argument, the axis along which its rows lie."""
        self.size = 0
        self._depth = 0
        self._equation = self._site = None
        inputs = []
        for index, (aval, axis) in enumerate(zip(jaxpr.in_avals, axes, strict=True)):
            inputs.append(self._node("@input", aval, [], {"axis": axis}, index))
            inputs[-1].has_rows = axis is not None
        self.outputs = self._inline(jaxpr, inputs, None)

    def _node(
        self, kind: str, aval: Any, operands: list[Node], parameters: Mapping[str, Any], index: int = 0
    ) -> Node:
        self.size += 1
        shape, dtype = tuple(getattr(aval, "shape", ())), getattr(aval, "dtype", None)
        has_rows = kind == "@carry" or any(operand.has_rows for operand in operands)
        return Node(kind, shape, dtype, operands, parameters, index, self._equation, self._site, has_rows)

    def _inline(self, jaxpr: Any, arguments: Sequence[Node], site: Any) -> list[Node]:
        inner, outer = jaxprs.opened(jaxpr), (self._equation, self._site)
        values = dict(zip(inner.invars, arguments, strict=True))
        constants = dict(jaxprs.constants(jaxpr))

        def read(atom: Any) -> Node:
            if isinstance(atom, core.Literal):
                return self._node("@constant", atom.aval, [], {"value": atom.val})
            if atom not in values:
                values[atom] = self._node("@constant", atom.aval, [], {"value": constants[atom]})
            return values[atom]

        for equation in inner.eqns:
            self._equation, self._site = equation, site or equation
            results = self._apply(equation, list(map(read, equation.invars)), site)
            values.update(zip(equation.outvars, results, strict=True))
        self._equation, self._site = outer
        return list(map(read, inner.outvars))

    def _apply(self, equation: Any, operands: list[Node], site: Any) -> list[Node]:
        name, parameters = equation.primitive.name, equation.params
        avals = [variable.aval for variable in equation.outvars]
        if name in _CALLS and len(called := jaxprs.nested(equation)) == 1:
            # JAX traces its own functions once, so their equations name the line of some earlier call.
            return self._inline(
                called[0], operands, site or (equation if is_jax_function(called[0]) else None)
            )
        if (expanded := expansion(equation)) is not None:
            return self._inline(expanded, operands, site or equation)
        if name == "custom_linear_solve":
            counts = parameters["const_lengths"]
            start = counts.matvec + counts.vecmat
            arguments = operands[start : start + counts.solve] + operands[sum(counts) :]
            return self._inline(parameters["jaxprs"].solve, arguments, site)
        if name == "cond" and parameters.get("branches_platforms"):
            return self._inline(jaxprs.nested(equation)[0], operands[1:], site)
        if name == "cond":
            branches = [self._inline(each, operands[1:], site) for each in parameters["branches"]]
            return [
                self._node("@branch", aval, [operands[0], *results], {})
                for aval, *results in zip(avals, *branches, strict=True)
            ]
        if name == "shard_map":
            return self._shard_map(parameters, operands, avals, site)
        if name in ("scan", "while"):
            self._depth += 1
            results = (self._scan if name == "scan" else self._while)(parameters, operands, avals, site)
            self._depth -= 1
            return results
        return [self._node(name, aval, operands, parameters, index) for index, aval in enumerate(avals)]

    def _shard_map(
        self, parameters: Mapping[str, Any], operands: list[Node], avals: list[Any], site: Any
    ) -> list[Node]:
        def boundary(kind: str, types: Sequence[Any], values: list[Node], specs: Sequence[Any]) -> list[Node]:
            return [
                self._node(
                    kind, aval, [value], {"spec": spec, "mesh": tuple(parameters["mesh"].shape.items())}
                )
                for aval, value, spec in zip(types, values, specs, strict=True)
            ]

        body = parameters["jaxpr"]
        parts = boundary("@shard", [each.aval for each in body.invars], operands, parameters["in_specs"])
        return boundary("@unshard", avals, self._inline(body, parts, site), parameters["out_specs"])

    def _carries(self, loop: Loop, initial: Sequence[Node]) -> list[Node]:
        return [self._node("@carry", value, [value], {"loop": loop}) for value in initial]

    def _close(self, loop: Loop, carries: Sequence[Node], updated: Sequence[Node]) -> list[Node]:
        for carry, value in zip(carries, updated, strict=True):
            carry.operands.append(value)
        return [self._node("@exit", carry, [carry], {"loop": loop}) for carry in carries]

    def _while(
        self, parameters: Mapping[str, Any], operands: list[Node], _: list[Any], site: Any
    ) -> list[Node]:
        middle = parameters["cond_nconsts"]
        end = middle + parameters["body_nconsts"]
        loop = Loop(self._depth)
        carries = self._carries(loop, operands[end:])
        [loop.predicate] = self._inline(parameters["cond_jaxpr"], operands[:middle] + carries, site)
        return self._close(
            loop, carries, self._inline(parameters["body_jaxpr"], operands[middle:end] + carries, site)
        )

    def _scan(
        self, parameters: Mapping[str, Any], operands: list[Node], avals: list[Any], site: Any
    ) -> list[Node]:
        body, loop = parameters["jaxpr"], Loop(self._depth, parameters["length"], parameters["reverse"])
        # The parameters that give these counts differ between JAX's releases, and the ranks do not.
        count = sum(aval.ndim == inner.ndim for aval, inner in zip(avals, body.out_avals, strict=True))
        end = sum(
            len(value.shape) == inner.ndim for value, inner in zip(operands, body.in_avals, strict=True)
        )
        carries = self._carries(loop, operands[end - count : end])
        elements = [
            self._node("@element", aval, [value], {"loop": loop})
            for aval, value in zip(body.in_avals[end:], operands[end:], strict=True)
        ]
        results = self._inline(body, operands[: end - count] + carries + elements, site)
        stacked = [
            self._node("@stacked", aval, [value], {"loop": loop})
            for aval, value in zip(avals[count:], results[count:], strict=True)
        ]
        return self._close(loop, carries, results[:count]) + stacked
