"""Pytrees as model.json records them, so that they can be taken apart and rebuilt without JAX.

A leaf is "leaf", JAX's None is null, and a container is {"kind": ..., "keys": [...], "children": [...]}.
"""

import collections
import functools
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Tree = Any
LEAF = "leaf"


def container(kind: str, keys: Sequence[str | int], children: Sequence[Tree]) -> Tree:
    """`kind` is "tuple", "list", "dict" or "record", which is an object with attributes."""
    return {"kind": kind, "keys": list(keys), "children": list(children)}


def leaf_names(tree: Tree, prefix: str) -> Iterator[str]:
    if tree == LEAF:
        yield prefix
    elif tree is not None:
        for key, child in zip(tree["keys"], tree["children"], strict=True):
            yield from leaf_names(child, f"{prefix}.{key}" if prefix else str(key))


def jax_children(node: Any) -> list[tuple[Any, Any]]:
    """The keys and children of a container, as JAX sees them."""
    pairs, _ = sys.modules["jax"].tree_util.tree_flatten_with_path(node, lambda child: child is not node)
    return [(path[0], child) for path, child in pairs if path]


def _children(tree: Tree, value: Any, name: str) -> Sequence[Any]:
    keys = tree["keys"]
    if isinstance(value, Mapping):
        if value.keys() == set(keys):
            return [value[key] for key in keys]
    elif tree["kind"] == "record" and all(hasattr(value, key) for key in keys):
        return [getattr(value, key) for key in keys]
    elif tree["kind"] != "dict":
        if "jax" in sys.modules and not isinstance(value, tuple | list):
            if len(pairs := jax_children(value)) == len(keys):
                return [child for _, child in pairs]
        elif isinstance(value, tuple | list) and len(value) == len(keys):
            return value
    wanted = f"the keys {keys}" if tree["kind"] in ("dict", "record") else f"{len(keys)} items"
    given = f"has the keys {list(value)}" if isinstance(value, Mapping) else f"is a {type(value).__name__}"
    size = f" of {len(value)}" if isinstance(value, tuple | list) else ""
    raise TypeError(f"{name} must have {wanted}, but {given}{size}")


def flatten(tree: Tree, value: Any, name: str) -> Iterator[Any]:
    if tree == LEAF:
        yield value
    elif tree is not None:
        for key, child, item in zip(
            tree["keys"], tree["children"], _children(tree, value, name), strict=True
        ):
            yield from flatten(child, item, f"{name}.{key}")
    elif value is not None:
        raise TypeError(f"{name} was exported as None, so it must be None")


@functools.cache
def _record(keys: tuple[str, ...]) -> Any:
    return collections.namedtuple("Record", keys, rename=True)


def rebuild(tree: Tree, leaves: Iterator[Any]) -> Any:
    if tree is None:
        return None
    if tree == LEAF:
        return next(leaves)
    children = [rebuild(child, leaves) for child in tree["children"]]
    match tree["kind"]:
        case "list":
            return children
        case "dict":
            return dict(zip(tree["keys"], children, strict=True))
        case "record":
            return _record(tuple(tree["keys"]))(*children)
        case _:
            return tuple(children)
