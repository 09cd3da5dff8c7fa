"""Ordered effects, such as `jax.debug.print(ordered=True)`.

JAX passes a token from each call of an executable to the next. Requests are ordered without one, so the
program makes its own, and its signature has only arrays.
"""

from collections.abc import Callable
from typing import Any

import jax
from jax._src import debugging, effects
from jax._src.interpreters import mlir
from jax._src.lib.mlir.dialects import hlo
from jax.extend import core

from xrt._export import jaxprs
from xrt._export.compile import locations

_with_tokens = core.Primitive("with_own_tokens")
_with_tokens.multiple_results = True
# The effect stands for the ordered ones, and keeps JAX from removing the call.
_with_tokens.def_effectful_abstract_eval(lambda *_, body: (body.out_avals, {debugging.debug_effect}))


def _lowering(context: Any, *arguments: Any, body: Any) -> Any:
    tokens = {effect: hlo.create_token() for effect in effects.ordered_effects.filter_in(body.effects)}
    rule = mlir.lower_fun(lambda *arrays: jaxprs.Interpreter({}).call(body, *arrays), multiple_results=True)
    return rule(context.replace(tokens_in=mlir.TokenSet(tokens)), *arguments)


mlir.register_lowering(_with_tokens, _lowering)


def needs_tokens(jaxpr: Any, device_count: int) -> bool:
    ordered = list(effects.ordered_effects.filter_in(jaxpr.effects))
    if device_count > 1 and (unshardable := set(effects.shardable_ordered_effects.filter_not_in(ordered))):
        line = locations.find(
            jaxpr, lambda each: bool(unshardable & set(each.effects)) and not jaxprs.nested(each)
        )
        raise ValueError(f"JAX cannot order the effect at {line} across several GPUs; pass ordered=False")
    return bool(ordered)


def with_own_tokens(function: Callable[..., list[Any]]) -> Callable[..., list[Any]]:
    def call(*arrays: Any) -> list[Any]:
        return list(_with_tokens.bind(*arrays, body=jax.make_jaxpr(function)(*arrays)))

    return call
