"""Finding the equations of a jaxpr at any depth."""

from collections.abc import Iterator
from typing import Any

import jax
from jax.extend import core


def bodies(equation: Any) -> list[Any]:
    """The jaxprs among an equation's parameters."""
    values = [value if isinstance(value, tuple | list) else [value] for value in equation.params.values()]
    return [item for items in values for item in items if isinstance(item, core.Jaxpr | core.ClosedJaxpr)]


def expansion(equation: Any) -> Any:
    """The jaxpr that a high-level primitive, such as that of `searchsorted`, stands for; otherwise None."""
    if equation.primitive.name != "call_hi_primitive":
        return None
    expand = jax.make_jaxpr(lambda *operands: equation.primitive.to_lojax(*operands, **equation.params))
    return expand(*(operand.aval for operand in equation.invars))


def walk(jaxpr: Any) -> Iterator[Any]:
    """Each equation once, however often its jaxpr is called."""
    pending, seen = [jaxpr], set()
    while pending:
        for equation in getattr(current := pending.pop(), "jaxpr", current).eqns:
            yield equation
            for body in bodies(equation):
                if id(body) not in seen:
                    seen.add(id(body))
                    pending.append(body)
