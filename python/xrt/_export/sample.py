"""Inputs, and what JAX computes from them on the CPU, for `xrt check` to compare with.

Nothing here may make an export fail, hang or grow large, so a function may get no sample.
"""

import contextlib
import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from xrt._export import jaxprs
from xrt._export.arguments import Leaf, is_key
from xrt._export.calling import Call
from xrt._export.deferred import Deferred
from xrt._export.expansion import expansion
from xrt._export.function import Sizes
from xrt._export.tracing import physical
from xrt._export.weights import stored
from xrt._signature import type_name

_MAX_SAMPLE_BYTES = 32 << 20
_MAX_WORKING_BYTES = 1 << 30
_MAX_CHECKPOINT_BYTES = 64 << 20
_MAX_OPERATIONS = 5 * 10**10
_MAX_LOOP_SECONDS = 10
_MAX_LOOP_TURNS = 20_000
# What an elementwise operation, and a step of a loop, cost beside a product's multiplication.
_ELEMENT_COST, _STEP_COST = 20, 10_000

# Right back ends give different answers for these, or memory that was never written.
_NOT_UNIQUE = ("approx_top_k", "eig", "eigh", "empty", "rng_bit_generator", "rng_uniform", "schur", "svd")


class Unavailable(Exception):
    """Says why a function gets no sample."""


def _may_use_tf32(equation: Any) -> bool:
    name = equation.primitive.name
    if not any(getattr(each.aval, "dtype", None) in (np.float32, np.complex64) for each in equation.invars):
        return False
    if name in ("dot_general", "conv_general_dilated", "ragged_dot_general"):
        return bool(equation.params["precision"] != (jax.lax.Precision.HIGHEST,) * 2)
    return name in ("call_exported", "call_hi_primitive", "ffi_call", "pallas_call")


def float_types(jaxpr: Any) -> list[str]:
    """The types that the function computes in, whose rounding sets the tolerance of `xrt check`."""
    found, dtypes = set(), set()
    for equation in jaxprs.equations(jaxpr):
        dtypes |= {getattr(each.aval, "dtype", None) for each in (*equation.invars, *equation.outvars)}
        if _may_use_tf32(equation):
            found.add("tf32")
        if "BF16" in str(equation.params.get("precision")):
            found.add("bf16")
    for dtype in dtypes:
        if isinstance(dtype, np.dtype) and jnp.issubdtype(dtype, jnp.inexact):
            with contextlib.suppress(TypeError):
                found.add(type_name(jnp.finfo(dtype).dtype))
    return sorted(found)


def _bytes(aval: Any) -> int:
    return math.prod(getattr(aval, "shape", ())) * getattr(getattr(aval, "dtype", None), "itemsize", 0)


def _operations(jaxpr: Any) -> int:
    """An estimate, in which a loop of unknown length runs once."""
    total = 0
    for equation in jaxprs.opened(jaxpr).eqns:
        name, parameters = equation.primitive.name, equation.params
        shapes = [getattr(each.aval, "shape", ()) for each in (*equation.invars, *equation.outvars)]
        if name == "dot_general":
            depth = math.prod(shapes[0][axis] for axis in parameters["dimension_numbers"][0][0])
            total += math.prod(shapes[-1]) * depth
        elif name == "conv_general_dilated":
            features = shapes[1][parameters["dimension_numbers"].rhs_spec[0]]
            total += math.prod(shapes[-1]) * math.prod(shapes[1]) // max(features, 1)
        elif nested := jaxprs.nested(equation):
            total += parameters.get("length", 1) * (_STEP_COST + sum(map(_operations, nested)))
        else:
            window = math.prod(parameters.get("window_dimensions", ()))
            total += max(map(math.prod, shapes), default=0) * (_ELEMENT_COST + window)
    return total


def _refuse_unsuitable(jaxpr: Any) -> None:
    for equation in jaxprs.equations(jaxpr):
        name = equation.primitive.name
        if "callback" in name or name == "debug_print":
            raise Unavailable("it has a callback or a print, which export must not run")
        if (expanded := expansion(equation)) is not None:
            _refuse_unsuitable(expanded)
            if any(each.primitive.name == "while" for each in jaxprs.equations(expanded)):
                raise Unavailable("it has a loop that export cannot limit")
        platforms = {each for listed in equation.params.get("platforms", ()) for each in listed or ()}
        is_unstable = name in ("sort", "top_k") and not equation.params.get("is_stable", True)
        keys = [str(each.aval.dtype) for each in equation.invars if is_key(each.aval)]
        if (
            name in _NOT_UNIQUE
            or (name == "platform_index" and platforms & {"cpu", "cuda", "gpu"})
            or (is_unstable and len(equation.outvars) > 1)
            or any("rbg" in key for key in keys)
        ):
            raise Unavailable(f"its {name} may rightly differ between a CPU and a GPU")
        if any(_bytes(each.aval) > _MAX_WORKING_BYTES // 4 for each in equation.outvars):
            raise Unavailable("its arrays are too large to compute on the CPU")
    if jaxpr.effects and any("Axis" not in type(effect).__name__ for effect in jaxpr.effects):
        raise Unavailable("it has a side effect, which export must not cause")
    if _operations(jaxpr) > _MAX_OPERATIONS:
        raise Unavailable("it would take too long on the CPU")


class _LoopLimit:
    """Ends every `while` of a program once they have gone on for too long, as XLA cannot be interrupted."""

    def __init__(self) -> None:
        self.is_reached = False
        self._turns, self._deadline = 0, math.inf

    def _allow(self, wanted: Any) -> Any:
        self._turns += 1
        self._deadline = min(self._deadline, time.monotonic() + _MAX_LOOP_SECONDS)
        self.is_reached |= self._turns > _MAX_LOOP_TURNS or time.monotonic() > self._deadline
        return np.asarray(wanted) & (not self.is_reached)

    def _limited(self, condition: Any) -> Any:
        def limited(*arguments: Any) -> Any:
            [wanted] = core.jaxpr_as_fun(condition)(*arguments)
            return jax.pure_callback(self._allow, jax.ShapeDtypeStruct(wanted.shape, bool), wanted)

        return jax.make_jaxpr(limited)(*condition.in_avals)

    def apply(self, value: Any) -> Any:
        """Takes a jaxpr, or a parameter of an equation."""
        if isinstance(value, tuple):
            items = list(map(self.apply, value))
            if all(new is old for new, old in zip(items, value, strict=True)):
                return value
            return tuple(items) if type(value) is tuple else type(value)(*items)
        if not isinstance(value, core.Jaxpr | core.ClosedJaxpr):
            return value
        if not any(each.primitive.name == "while" for each in jaxprs.equations(value)):
            return value
        inner, equations = jaxprs.opened(value), []
        for equation in inner.eqns:
            parameters = {key: self.apply(item) for key, item in equation.params.items()}
            if equation.primitive.name == "while":
                parameters["cond_jaxpr"] = self._limited(parameters["cond_jaxpr"])
            equations.append(equation.replace(params=parameters))
        rewritten = inner.replace(eqns=equations)
        return rewritten if inner is value else core.ClosedJaxpr(rewritten, value.consts)


def _seeded(aval: Any, random: np.random.Generator) -> Any:
    """Small positive numbers suit the most functions: as indices, counts, divisors and under a root."""
    if aval.dtype == np.bool_:
        values = random.random(aval.shape) < 0.75
    elif jnp.issubdtype(aval.dtype, jnp.integer):
        values = random.integers(1, min(3, jnp.iinfo(aval.dtype).max), aval.shape, endpoint=True)
    elif jnp.issubdtype(aval.dtype, jnp.complexfloating):
        values = random.uniform(0.1, 1, aval.shape) + 1j * random.uniform(0.1, 1, aval.shape)
    else:
        values = random.uniform(0.1, 1, aval.shape)
    return np.asarray(values).astype(aval.dtype)


def _input(leaf: Leaf, sizes: Sizes, use_example: bool, random: np.random.Generator) -> Any:
    aval = physical(leaf.abstract(sizes))
    if not (use_example and leaf.has_values):
        return _seeded(aval, random)
    array = np.asarray(stored(leaf.value, leaf.abstract({})))
    for axis, name in leaf.axes.items():
        array = np.take(array, np.arange(sizes[name]), axis, mode="wrap")
    return array


def _sizes(call: Call) -> Sizes:
    """The examples' own sizes if they are wanted and exported, and otherwise the smallest."""
    own = {name: np.shape(leaf.value)[axis] for leaf in call.leaves for axis, name in leaf.axes.items()}
    return (
        own
        if call.function.sample == "examples" and own in call.function.variants
        else call.function.variants[0]
    )


def _refuse_large(leaves: Sequence[Leaf], jaxpr: Any, stored_results: Sequence[Any]) -> None:
    pairs = list(zip(leaves, map(_bytes, jaxpr.in_avals), strict=True))
    passed = sum(size for leaf, size in pairs if not (leaf.is_weight or leaf.is_state))
    if passed + sum(map(_bytes, stored_results)) > _MAX_SAMPLE_BYTES:
        raise Unavailable(f"its inputs and outputs take more than {_MAX_SAMPLE_BYTES >> 20} MiB")
    on_disk = [size for leaf, size in pairs if not leaf.has_values or isinstance(leaf.value, Deferred)]
    held = sum(size for _, size in pairs) + sum(map(_bytes, jaxpr.consts))
    if sum(on_disk) > _MAX_CHECKPOINT_BYTES or held > _MAX_WORKING_BYTES:
        raise Unavailable("its weights and state are too large to hold in memory for it")


def _compute(
    call: Call, entry: Mapping[str, Any], weights: Sequence[Deferred | None], state: Mapping[str, Deferred]
) -> dict[str, Deferred]:
    sizes, random = _sizes(call), np.random.default_rng(0)
    avals = [leaf.abstract(sizes) for leaf in call.leaves]
    jaxpr = jax.make_jaxpr(lambda *arrays: call.flat(*arrays))(*avals)
    kept = {index: each["name"] for index, each in enumerate(entry["outputs"]) if not each.get("state")}
    _refuse_large(call.leaves, jaxpr, [jaxpr.out_avals[index] for index in kept])
    _refuse_unsuitable(jaxpr)
    sample, arguments = {}, []
    for leaf, aval, weight in zip(call.leaves, avals, weights, strict=True):
        if weight is not None:
            value = (
                np.asarray(weight) if isinstance(leaf.value, Deferred) or not leaf.has_values else leaf.value
            )
        elif leaf.is_state:
            zeros = physical(aval)
            value = np.asarray(state[leaf.name]) if leaf.name in state else np.zeros(zeros.shape, zeros.dtype)
        else:
            value = sample[f"input/{leaf.name}"] = _input(
                leaf, sizes, call.function.sample == "examples", random
            )
        if not is_key(aval):
            value = np.asarray(value, aval.dtype)
        elif not is_key(value):
            value = jax.random.wrap_key_data(value, impl=aval.dtype._impl)
        arguments.append(value)
    limit = _LoopLimit()
    limited = limit.apply(jaxpr)
    run = jax.jit(lambda constants, arguments: jax.core.eval_jaxpr(limited.jaxpr, constants, *arguments))
    results = jax.block_until_ready(run(list(limited.consts), arguments))
    if limit.is_reached:
        raise Unavailable("a loop went on for too long on the sample's inputs")
    sample |= {f"output/{name}": results[index] for index, name in kept.items()}
    return {name: stored(value, value) for name, value in sample.items()}


def compute(
    call: Call, entry: Mapping[str, Any], weights: Sequence[Deferred | None], state: Mapping[str, Deferred]
) -> dict[str, Deferred]:
    """The arrays "input/NAME" and "output/NAME". `weights` has the stored array for each leaf that is one."""
    try:
        with jax.default_device(jax.devices("cpu")[0]):
            return _compute(call, entry, weights, state)
    except Unavailable:
        raise
    except Exception as error:
        # The message is left out, as it may hold paths or values that do not belong in the folder.
        raise Unavailable(f"JAX cannot run it on the CPU ({type(error).__name__})") from error
