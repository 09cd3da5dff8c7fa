"""Finds NNX variables that a function changes in place, where an exported function would lose the change."""

import warnings
from collections.abc import Sequence
from typing import Any

from xrt._export import jaxprs
from xrt._export.arguments import Leaf


def _forwarded(jaxpr: Any) -> list[int | None]:
    """For each result, the argument that it is. NNX's transforms return even the variables they only read."""
    inner = jaxprs.opened(jaxpr)
    sources: dict[int, int | None] = {id(variable): index for index, variable in enumerate(inner.invars)}
    for equation in inner.eqns:
        if equation.primitive.name in jaxprs.CALLS:
            for variable, index in zip(equation.outvars, _forwarded(jaxprs.nested(equation)[0]), strict=True):
                sources[id(variable)] = None if index is None else sources.get(id(equation.invars[index]))
    return [sources.get(id(variable)) for variable in inner.outvars]


def report_lost_updates(jaxpr: Any, leaves: Sequence[Leaf], suspects: Sequence[Leaf]) -> None:
    """`jaxpr` takes the leaves, and gives the values that the suspects are left with."""
    pairs = zip(suspects, _forwarded(jaxpr), strict=False)
    changed = [leaf for leaf, source in pairs if source is None or leaves[source] is not leaf]
    remedy = "call the module's eval(), or make it an argument that is returned and named in state"
    for leaf in changed:
        if leaf.is_own:
            raise ValueError(f"the module changes its {leaf.name}, but weights never change; {remedy}")
    if changed:
        # jax.jit loses such a change too, so the function may count on that.
        message = f"the function changes {changed[0].name} in place, and each call will lose that; {remedy}"
        warnings.warn(message, stacklevel=1)
