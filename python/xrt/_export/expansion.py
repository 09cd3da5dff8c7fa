"""JAX's high-level primitives, which are turned into ordinary ones only when they are lowered."""

from typing import Any

import jax


def expansion(equation: Any) -> Any:
    """The jaxpr that such a primitive, as in `searchsorted`, stands for; for any other, None."""
    if equation.primitive.name != "call_hi_primitive":
        return None
    expand = jax.make_jaxpr(lambda *operands: equation.primitive.to_lojax(*operands, **equation.params))
    return expand(*(operand.aval for operand in equation.invars))
