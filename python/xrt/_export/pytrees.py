"""Describes JAX's pytrees in the form that model.json records."""

import re
import sys
from collections.abc import Mapping
from typing import Any

import jax

from xrt import _trees
from xrt._export.function import Fixed


def _is_a(value: Any, module: str, name: str) -> bool:
    """A library that the user has not imported can have no objects here."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_module(value: Any) -> bool:
    return _is_a(value, "equinox", "Module") or _is_a(value, "flax.nnx", "Pytree")


def is_variable(value: Any) -> bool:
    return _is_a(value, "flax.nnx", "Variable")


def is_ref(value: Any) -> bool:
    return isinstance(value, jax.Ref)


def is_array(value: Any) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype") and not isinstance(value, type)


class _Reference:
    """Takes the place of an array while checkify writes a message, and leaves a mark in it."""

    def __init__(self, *place: int) -> None:
        self.place = place

    def __getitem__(self, index: int) -> "_Reference":
        return _Reference(*self.place, index)

    def __format__(self, specification: str) -> str:
        return f"\0{','.join(map(str, self.place))}:{specification}\0"

    def __repr__(self) -> str:
        return format(self)


def _message_parts(message: str) -> list[Any]:
    parts: list[Any] = re.split(r"\0([\d,]+:[^\0]*)\0", message)
    for index in range(1, len(parts), 2):
        place, _, specification = parts[index].partition(":")
        array, *element = map(int, place.split(","))
        parts[index] = {"array": array, "index": element, "format": specification}
    return [part for part in parts if part]


def _error_tree(error: Any) -> _trees.Tree:
    count = len(jax.tree.leaves(error))
    places = jax.tree.unflatten(jax.tree.structure(error), range(count))
    checks = []
    for effect, payload in places._payload.items():
        references = list(map(_Reference, payload))
        failures = {
            code: structure.unflatten(references)
            for code, structure in error._metadata.items()
            if structure.num_leaves == len(references)
        }
        messages = {
            str(code): _message_parts(str(failure))
            for code, failure in failures.items()
            if type(failure) is effect.error_type
        }
        checks.append({"failed": places._pred[effect], "code": places._code[effect], "messages": messages})
    names = {check[key]: f"{key}.{index}" for index, check in enumerate(checks) for key in ("failed", "code")}
    keys = [names.get(place, f"value.{place - 2 * len(checks)}") for place in range(count)]
    return _trees.container("error", keys, [_trees.LEAF] * count) | {"checks": checks}


def _dict_tree(keys: list[Any], children: list[_trees.Tree]) -> _trees.Tree:
    tree = _trees.container("dict", list(map(_trees.key_name, keys)), children)
    encoded = list(map(_trees.encode_key, keys))
    return tree if encoded == tree["keys"] else tree | {"typed_keys": encoded}


def tree_of(node: Any, are_numbers_static: bool = False) -> _trees.Tree:
    """Equinox keeps settings such as `inference` as leaves, so Python's numbers are static in its modules."""
    if node is None:
        return None
    if jax.tree_util.all_leaves([node]):
        if isinstance(node, Fixed):
            return _trees.static(node.value)
        if is_ref(node):
            return _trees.container("ref", ["value"], [_trees.LEAF])
        is_number = isinstance(node, int | float | complex) and not are_numbers_static
        return _trees.LEAF if is_array(node) or is_number else _trees.static(node)
    if _is_a(node, "jax.experimental.checkify", "Error"):
        return _error_tree(node)
    pairs = _trees.jax_children(node)
    keys = [key for key, _ in pairs]
    children = [tree_of(child, are_numbers_static or _is_a(node, "equinox", "Module")) for _, child in pairs]
    if is_variable(node) and children == [_trees.LEAF]:
        return _trees.container("variable", ["value"], children)
    if isinstance(node, Mapping) and all(isinstance(key, jax.tree_util.DictKey) for key in keys):
        tree = _dict_tree([key.key for key in keys], children)
    elif keys and all(isinstance(key, jax.tree_util.GetAttrKey) for key in keys):
        tree = _trees.container("record", [key.name for key in keys], children)
    else:
        # An NNX list leaves out the items that hold no array, and the others keep their numbers.
        places = [getattr(key, "idx", place) for place, key in enumerate(keys)]
        tree = _trees.container("list" if isinstance(node, list) else "tuple", places, children)
    return tree | {"module": True} if is_module(node) else tree


def without(tree: _trees.Tree, name: str, left_out: set[str]) -> _trees.Tree:
    """The tree without the leaves of these names; `...` if nothing is left."""
    names = [each for each, _ in _trees.leaves(tree, name)]
    if names and left_out.issuperset(names):
        return ...
    if left_out.isdisjoint(names):
        return tree
    children = [without(child, each, left_out) for each, child in _trees.named_children(tree, name)]
    kept = [index for index, child in enumerate(children) if child is not ...]
    lists = {key: tree[key] for key in ("keys", "typed_keys") if key in tree} | {"children": children}
    return {"kind": tree["kind"]} | {key: [items[index] for index in kept] for key, items in lists.items()}
