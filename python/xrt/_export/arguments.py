"""The leaves of a function's arguments, with their names and roles."""

import collections
import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding

from xrt import _trees
from xrt._export import jaxprs
from xrt._export.deferred import Deferred
from xrt._export.function import BATCH, Fixed, Function, Sizes
from xrt._export.pytrees import is_array, is_ref, tree_of


def distinct(names: Iterable[str], what: str) -> list[str]:
    listed = list(names)
    for name, count in collections.Counter(listed).items():
        if count > 1:
            raise ValueError(f'two {what} would be named "{name}"; change a key that has a dot in it')
    return listed


def is_key(value: Any) -> bool:
    return hasattr(value, "dtype") and bool(jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key))


def _own_sharding(value: Any) -> Any:
    """An example's sharding counts if it says more than which device the example happens to be on."""
    sharding = getattr(value, "sharding", None)
    is_spread = isinstance(sharding, NamedSharding) and not sharding.mesh.empty
    return sharding if is_spread or jaxprs.host_memory_kind(sharding) else None


@dataclasses.dataclass
class Leaf:
    name: str
    value: Any
    is_weight: bool = False
    is_donated: bool = False
    sharding: Any = None
    """A PartitionSpec, a sharding or None."""
    is_own: bool = False
    """Of the module that is the function, and not of an argument."""
    is_state: bool = False
    is_ref: bool = False
    is_static: bool = False
    """A model's pytree may hold settings beside its arrays."""
    output: int | None = None
    """The leaf of the result that takes its place in memory."""
    axes: dict[int, str] = dataclasses.field(default_factory=dict)
    """The axes that have a named size."""

    @property
    def path(self) -> str:
        """Its name within the argument or module that holds it."""
        return self.name if self.is_own else self.name.partition(".")[2] or self.name

    @property
    def has_values(self) -> bool:
        return not isinstance(self.value, jax.ShapeDtypeStruct)

    def abstract(self, sizes: Sizes) -> Any:
        """Sizes that are not given are the example's."""
        value = self.value
        aval = value if isinstance(value, jax.ShapeDtypeStruct | Deferred) else jax.typeof(value)
        shape = [sizes.get(self.axes.get(axis, ""), size) for axis, size in enumerate(aval.shape)]
        dtype = aval.dtype if is_key(aval) else jax.dtypes.canonicalize_dtype(aval.dtype)
        is_weak = getattr(aval, "weak_type", False) and not self.is_state
        return jax.ShapeDtypeStruct(shape, dtype, weak_type=is_weak)


def _check(leaf: Leaf, is_whole_argument: bool) -> None:
    if leaf.is_weight and (leaf.is_donated or leaf.is_state):
        use = "state" if leaf.is_state else "donated"
        raise ValueError(f"{leaf.name} is a weight, which requests share, so it cannot be {use}")
    if leaf.is_static and is_whole_argument and not (leaf.is_weight or isinstance(leaf.value, Fixed)):
        kind = type(leaf.value).__name__
        raise TypeError(f"{leaf.name} is a {kind}, not an array; bind it with functools.partial")


def _assign_named_axes(function: Function, leaves: Sequence[Leaf], all_names: Sequence[str]) -> None:
    chosen = function.select("axes", function.axes, all_names)
    for leaf in leaves:
        given, shape = chosen.get(leaf.name) or (), np.shape(leaf.value)
        names = [given] if isinstance(given, str) else list(given)
        if leaf.is_static or (not shape and leaf.name not in map(function.prefix, function.axes)):
            continue
        if len(names) > len(shape):
            raise ValueError(f"{leaf.name} has the shape {shape}, so it cannot have the axes {given}")
        leaf.axes = {axis: name for axis, name in enumerate(names) if name is not None}
        if leaf.axes and (leaf.is_weight or leaf.is_state):
            role = "a weight" if leaf.is_weight else "state"
            raise ValueError(f"{leaf.name} is {role}, which all variants share, so it can have no named size")
        for name in leaf.axes.values():
            if name not in function.size_names:
                known = ", ".join(function.size_names) or "none"
                raise ValueError(f"axes gives {leaf.name} the size {name!r}, but the sizes are {known}")


def _assign_batch_axes(function: Function, leaves: Sequence[Leaf], all_names: Sequence[str]) -> None:
    given = function.batch_axes
    default, by_selector = (given, {}) if isinstance(given, int) else (0, given)
    chosen = function.select("batch_axes", by_selector, all_names)
    for leaf in leaves:
        shape, axis = np.shape(leaf.value), chosen.get(leaf.name, default)
        if axis is None or not shape:
            continue
        if not -len(shape) <= axis < len(shape):
            raise ValueError(f"{leaf.name} has the shape {shape}, so its batch axis cannot be {axis}")
        if leaf.axes.setdefault(axis % len(shape), BATCH) != BATCH:
            raise ValueError(
                f"axis {axis} of {leaf.name} cannot be both batch and {leaf.axes[axis % len(shape)]}; "
                'name "batch" in axes too'
            )


def _assign_axes(function: Function, leaves: Sequence[Leaf]) -> None:
    names = [leaf.name for leaf in leaves]
    _assign_named_axes(function, leaves, names)
    if BATCH in function.size_names and not any(BATCH in leaf.axes.values() for leaf in leaves):
        passed = [leaf for leaf in leaves if not (leaf.is_weight or leaf.is_state or leaf.is_static)]
        _assign_batch_axes(function, passed, names)
    for size in function.size_names:
        examples = {
            np.shape(leaf.value)[axis]: leaf.name
            for leaf in leaves
            for axis, name in leaf.axes.items()
            if name == size
        }
        if not examples:
            raise ValueError(f"{size} sizes are given, but no input has a {size} axis; name one in axes")
        if len(examples) > 1:
            found = " and ".join(f"{value} in {name}" for value, name in examples.items())
            remedy = "set batch_axes={NAME: AXIS or None}" if size == BATCH else "check axes"
            raise ValueError(f"the examples' {size} sizes differ: {found}; {remedy}")


def argument_tree(function: Function) -> _trees.Tree:
    return _trees.container("tuple", function.argument_names, list(map(tree_of, function.example_args)))


def list_leaves(function: Function, own: Sequence[Leaf] = ()) -> list[Leaf]:
    """The leaves that the function has of its own, and then those of its arguments, in JAX's order."""
    nodes = list(_trees.leaves(argument_tree(function), ""))
    names = distinct((name for name, _ in nodes), "inputs")
    weights = function.select("weights", function.weights, names)
    state = function.select("state", function.state, names)
    donated = function.select("donate", function.donate, names)
    leaves = []
    for (name, node), value in zip(nodes, jax.tree.leaves(function.example_args), strict=True):
        leaf = Leaf(name, value, name in weights, name in donated, is_state=name in state)
        leaf.is_static = node != _trees.LEAF or (leaf.is_weight and not is_array(value))
        if is_ref(value) and leaf.is_weight:
            # The function then closes over it, and tracing tells whether it is written.
            leaf.is_static = True
        elif is_ref(value):
            leaf.value, leaf.is_ref = value[...], True
        _check(leaf, name in function.argument_names)
        leaf.is_donated |= leaf.is_state or leaf.is_ref
        leaves.append(leaf)
    _assign_axes(function, leaves)
    leaves = [*own, *leaves]
    shardings = function.select("in_shardings", function.in_shardings, [leaf.name for leaf in leaves])
    for leaf in leaves:
        leaf.sharding = shardings.get(leaf.name, _own_sharding(leaf.value))
    return leaves
