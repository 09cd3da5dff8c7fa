"""Weights that are narrowed for a matrix product, as Flax does with f32 weights in a bf16 model.

A Triton product would take the conversion in, and read the wide weights on every request. Kept apart by a
barrier, the conversion depends on weights alone, and the runtime does it once.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
from jax.extend import core

from xrt._export import jaxprs

_VIEWS = ("transpose", "reshape", "squeeze", "slice", "copy", "sharding_constraint", "stop_gradient")
_WEIGHT = "weight"

Source = str | int | None
"""_WEIGHT, the id of the equation that narrowed a weight, or None for any other value."""


def _narrows(equation: Any) -> bool:
    if equation.primitive.name != "convert_element_type":
        return False
    return bool(equation.outvars[0].aval.dtype.itemsize < equation.invars[0].aval.dtype.itemsize)


class Conversions:
    def __init__(self, jaxpr: Any, are_weights: Sequence[bool]) -> None:
        self._found: set[int] = set()
        self._follow(jaxpr, [_WEIGHT if each else None for each in are_weights])

    def _follow_nested(self, equation: Any, operands: list[Source]) -> list[Source]:
        name, parameters = equation.primitive.name, equation.params
        if name in jaxprs.CALLS:
            return self._follow(jaxprs.nested(equation)[0], operands)
        if name == "scan":
            parts = jaxprs.ScanParts.of(equation)
            operands[parts.carry_start : parts.carry_end] = [None] * parts.carry_count
            self._follow(parameters["jaxpr"], operands)
        elif name == "while":
            fixed = operands[parameters["cond_nconsts"] :][: parameters["body_nconsts"]]
            self._follow(parameters["body_jaxpr"], fixed)
        elif name == "cond":
            for branch in jaxprs.nested(equation):
                self._follow(branch, operands[1:])
        return []

    def _follow(self, jaxpr: Any, arguments: Sequence[Source]) -> list[Source]:
        inner = jaxprs.opened(jaxpr)
        sources: dict[Any, Source] = {variable: _WEIGHT for variable, _ in jaxprs.constants(jaxpr)}
        sources.update(zip(inner.invars, arguments, strict=False))

        def read(atom: Any) -> Source:
            return None if isinstance(atom, core.Literal) else sources.get(atom)

        for equation in inner.eqns:
            name, operands = equation.primitive.name, list(map(read, equation.invars))
            if name == "dot_general":
                self._found.update(each for each in operands if isinstance(each, int))
            elif name in _VIEWS:
                sources[equation.outvars[0]] = operands[0]
            elif _narrows(equation) and operands[0] == _WEIGHT:
                sources[equation.outvars[0]] = id(equation)
            else:
                sources.update(zip(equation.outvars, self._follow_nested(equation, operands), strict=False))
        return list(map(read, inner.outvars))

    def find_rewrite(self, equation: Any) -> jaxprs.Rewrite | None:
        return functools.partial(_convert, equation) if id(equation) in self._found else None


def _convert(equation: Any, _: jaxprs.Interpreter, operands: Sequence[Any]) -> list[Any]:
    return [jax.lax.optimization_barrier(equation.primitive.bind(*operands, **equation.params))]
