"""Names for the arrays that a function closes over."""

import collections
import contextlib
import functools
import inspect
from collections.abc import Hashable
from typing import Any

import jax
import numpy as np

from xrt import _trees
from xrt._export import pytrees
from xrt._export.calling import Call


def identity(value: Any) -> Hashable:
    """JAX wraps a NumPy array anew in each trace, so such an array is known by its memory."""
    array = getattr(value, "val", value)
    if isinstance(array, np.ndarray):
        return array.ctypes.data, array.shape, array.strides, array.dtype
    return id(value)


def closure_names(call: Call) -> dict[Hashable, str]:
    """By their identity, the names of the variables, or of the parts of them, that hold the arrays."""
    function = call.function.function
    variables: dict[str, Any] = {}
    with contextlib.suppress(TypeError, ValueError):
        while isinstance(function := inspect.unwrap(function), functools.partial):
            variables |= inspect.signature(function.func).bind_partial(*function.args).arguments
            variables |= function.keywords
            function = function.func
        owner = getattr(function, "__self__", function)
        is_pytree = not jax.tree_util.all_leaves([owner])
        variables |= {"": owner} if is_pytree else getattr(owner, "__dict__", {})
        closure = inspect.getclosurevars(function)
        variables |= {**closure.globals, **closure.nonlocals}
    names = {identity(leaf.value): leaf.name for leaf in (*call.own_refs, *call.weight_refs)}
    for variable, value in variables.items():
        # Names are a convenience, and a variable may hold what JAX cannot flatten.
        with contextlib.suppress(Exception):
            if any(map(pytrees.is_array, values := jax.tree.leaves(value))):
                keys = list(map(identity, values))
                counts = collections.Counter(keys)
                for (name, _), key in zip(_trees.leaves(pytrees.tree_of(value), variable), keys, strict=True):
                    # JAX sees one array where the pytree has it twice. Either name would promise too much.
                    if counts[key] == 1:
                        names.setdefault(key, name)
    return names
