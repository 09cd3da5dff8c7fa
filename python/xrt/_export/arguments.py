"""The leaves of a function's arguments and results, with their names and roles."""

import collections
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding

from xrt import _trees
from xrt._export.function import Function


def tree_of(node: Any) -> _trees.Tree:
    if node is None:
        return None
    if jax.tree_util.all_leaves([node]):
        return _trees.LEAF
    pairs = _trees.jax_children(node)
    keys, children = [key for key, _ in pairs], [tree_of(child) for _, child in pairs]
    if isinstance(node, Mapping) and all(isinstance(key, jax.tree_util.DictKey) for key in keys):
        names = [key.key if isinstance(key.key, str | int) else str(key.key) for key in keys]
        return _trees.container("dict", names, children)
    if keys and all(isinstance(key, jax.tree_util.GetAttrKey) for key in keys):
        return _trees.container("record", [key.name for key in keys], children)
    return _trees.container("list" if isinstance(node, list) else "tuple", range(len(keys)), children)


def distinct(names: Iterable[str], what: str) -> list[str]:
    listed = list(names)
    for name, count in collections.Counter(listed).items():
        if count > 1:
            raise ValueError(f'two {what} would be named "{name}"; change a key that has a dot in it')
    return listed


def is_key(value: Any) -> bool:
    return hasattr(value, "dtype") and bool(jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key))


def named_sharding(value: Any) -> Any:
    sharding = getattr(value, "sharding", None)
    return sharding if isinstance(sharding, NamedSharding) and not sharding.mesh.empty else None


@dataclasses.dataclass
class Leaf:
    name: str
    value: Any
    is_weight: bool
    is_donated: bool
    sharding: Any
    """A PartitionSpec, a NamedSharding or None."""
    batch_axis: int | None = None

    @property
    def is_static(self) -> bool:
        """A model's pytree may hold settings beside its arrays."""
        return self.is_weight and not hasattr(self.value, "shape")

    def abstract(self, batch_size: int) -> Any:
        value = self.value
        aval = value if isinstance(value, jax.ShapeDtypeStruct) else jax.typeof(value)
        shape = [batch_size if axis == self.batch_axis else size for axis, size in enumerate(aval.shape)]
        dtype = aval.dtype if is_key(aval) else jax.dtypes.canonicalize_dtype(aval.dtype)
        return jax.ShapeDtypeStruct(shape, dtype, weak_type=aval.weak_type)


def _check(leaf: Leaf) -> None:
    if leaf.is_weight and leaf.is_donated:
        raise ValueError(f"{leaf.name} is a weight, which requests share, so it cannot be donated")
    if leaf.is_weight and isinstance(leaf.value, jax.ShapeDtypeStruct):
        raise ValueError(f"{leaf.name} is a weight, so it needs values, not a ShapeDtypeStruct")
    if not (leaf.is_weight or hasattr(leaf.value, "shape") or isinstance(leaf.value, int | float | complex)):
        kind = type(leaf.value).__name__
        raise TypeError(f"{leaf.name} is a {kind}, not an array; bind it with functools.partial")


def _assign_batch_axes(function: Function, leaves: Sequence[Leaf]) -> None:
    given = function.batch_axes
    default, by_selector = (given, {}) if isinstance(given, int) else (0, given)
    chosen = function.select("batch_axes", by_selector, [leaf.name for leaf in leaves])
    examples = {}
    for leaf in leaves:
        shape, axis = np.shape(leaf.value), chosen.get(leaf.name, default)
        if leaf.is_weight or axis is None or not shape:
            continue
        if not -len(shape) <= axis < len(shape):
            raise ValueError(f"{leaf.name} has the shape {shape}, so its batch axis cannot be {axis}")
        leaf.batch_axis = axis % len(shape)
        examples[shape[axis]] = leaf.name
    if not examples:
        raise ValueError("batch_sizes is given, but no input has a batch axis")
    if len(examples) > 1:
        sizes = " and ".join(f"{size} in {name}" for size, name in examples.items())
        raise ValueError(f"the examples' batch sizes differ: {sizes}; set batch_axes={{NAME: AXIS or None}}")


def argument_tree(function: Function) -> _trees.Tree:
    return _trees.container("tuple", function.argument_names, list(map(tree_of, function.example_args)))


def list_leaves(function: Function) -> list[Leaf]:
    """In JAX's order."""
    names = distinct(_trees.leaf_names(argument_tree(function), ""), "inputs")
    weights = function.select("weights", function.weights, names)
    donated = function.select("donate", function.donate, names)
    shardings = function.select("in_shardings", function.in_shardings, names)
    leaves = []
    for name, value in zip(names, jax.tree.leaves(function.example_args), strict=True):
        sharding = shardings.get(name, named_sharding(value))
        leaves.append(Leaf(name, value, name in weights, name in donated, sharding))
        _check(leaves[-1])
    if function.batch_sizes:
        _assign_batch_axes(function, leaves)
    return leaves


def without_weights(tree: _trees.Tree, name: str, weights: set[str]) -> _trees.Tree:
    """The part of an argument that callers pass; `...` if that is nothing."""
    names = list(_trees.leaf_names(tree, name))
    if names and weights.issuperset(names):
        return ...
    if weights.isdisjoint(names):
        return tree
    pairs = zip(tree["keys"], tree["children"], strict=True)
    pruned = {key: without_weights(child, f"{name}.{key}" if name else key, weights) for key, child in pairs}
    kept = {key: child for key, child in pruned.items() if child is not ...}
    return _trees.container(tree["kind"], list(kept), list(kept.values()))
