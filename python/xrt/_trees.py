"""Pytrees as model.json records them, so that they can be taken apart and rebuilt without JAX.

A leaf is "leaf", JAX's None is null, and any other node is {"kind": ..., "keys": [...], "children": [...]}.
docs/model-folders.md lists the kinds.
"""

import ast
import collections
import dataclasses
import enum
import functools
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from xrt._checks import CheckResult

Tree = Any
LEAF = "leaf"
_NOT_FINITE = ("inf", "-inf", "nan")
_WRAPPERS = ("variable", "ref")


def container(kind: str, keys: Sequence[str | int], children: Sequence[Tree]) -> Tree:
    return {"kind": kind, "keys": list(keys), "children": list(children)}


def named_children(tree: Tree, prefix: str) -> Iterator[tuple[str, Tree]]:
    for key, child in zip(tree["keys"], tree["children"], strict=True):
        yield prefix if tree["kind"] in _WRAPPERS else f"{prefix}.{key}" if prefix else str(key), child


def leaves(tree: Tree, prefix: str) -> Iterator[tuple[str, Tree]]:
    """The name and node of each of JAX's leaves, which are the arrays and the static values."""
    if tree == LEAF or is_static(tree):
        yield prefix, tree
    elif tree is not None:
        for name, child in named_children(tree, prefix):
            yield from leaves(child, name)


def leaf_names(tree: Tree, prefix: str) -> Iterator[str]:
    """The names of the arrays."""
    return (name for name, node in leaves(tree, prefix) if node == LEAF)


def jax_children(node: Any) -> list[tuple[Any, Any]]:
    """The keys and children of a container, as JAX sees them."""
    pairs, _ = sys.modules["jax"].tree_util.tree_flatten_with_path(node, lambda child: child is not node)
    return [(path[0], child) for path, child in pairs if path]


@dataclasses.dataclass(frozen=True)
class Static:
    """Stands in a result for something that a folder cannot hold, such as a module's activation function."""

    name: str


def _is_literal(value: Any) -> bool:
    if type(value) is tuple:
        return all(_is_literal(item) and repr(item) not in _NOT_FINITE for item in value)
    return value is None or type(value) in (bool, int, float, str)


def is_static(tree: Tree) -> bool:
    return isinstance(tree, dict) and tree["kind"] == "static"


def static(value: Any) -> Tree:
    """The node for a value that was fixed when the function was traced."""
    node = container("static", [], [])
    if _is_literal(value):
        # JSON has no infinity, so the value is kept as Python writes it.
        return node | {"literal": repr(value)}
    if isinstance(value, Static | enum.Enum):
        return node | {"name": value.name}
    return node | {"name": str(getattr(value, "__name__", type(value).__name__))}


def _static_value(tree: Tree) -> Any:
    if "literal" not in tree:
        return Static(tree["name"])
    text = tree["literal"]
    return float(text) if text in _NOT_FINITE else ast.literal_eval(text)


def key_name(key: Any) -> str | int:
    """A dictionary's key as it appears in names."""
    if isinstance(key, enum.Enum) and isinstance(key, str | int):
        key = key.value
    return key if isinstance(key, str | int) else str(key)


def encode_key(key: Any) -> Any:
    if isinstance(key, enum.Enum):
        return {"enum": f"{type(key).__module__}:{type(key).__qualname__}", "member": key.name}
    if isinstance(key, tuple):
        return list(map(encode_key, key))
    return key if key is None else key_name(key)


def _enums(base: type[enum.Enum]) -> Iterator[type[enum.Enum]]:
    for each in reversed(base.__subclasses__()):
        yield each
        yield from _enums(each)


def _decode_key(key: Any, name: Any) -> Any:
    if isinstance(key, list):
        return tuple(_decode_key(item, item["member"] if isinstance(item, dict) else item) for item in key)
    if not isinstance(key, dict):
        return key
    # Only classes that the caller has defined are looked at: loading a model imports nothing.
    for each in _enums(enum.Enum):
        if f"{each.__module__}:{each.__qualname__}" == key["enum"] and key["member"] in each.__members__:
            return each[key["member"]]
    return name


def _keys(tree: Tree) -> list[Any]:
    if "typed_keys" not in tree:
        return list(tree["keys"])
    return [_decode_key(*pair) for pair in zip(tree["typed_keys"], tree["keys"], strict=True)]


def _children(tree: Tree, value: Any, name: str) -> Sequence[Any]:
    kind, keys = tree["kind"], tree["keys"]
    if kind == "variable":
        return [child for _, child in pairs] if (pairs := _custom_children(value, 1)) else [value]
    if kind == "ref":
        if type(value).__name__ == "ArrayImpl" or not hasattr(value, "__setitem__"):
            raise TypeError(f"{name} is updated in place, so it must be a jax.Ref or a writable array")
        return [value[...]]
    if isinstance(value, Mapping):
        by_name = value if value.keys() == set(keys) else {key_name(key): item for key, item in value.items()}
        if len(value) == len(keys) and by_name.keys() == set(keys):
            return [by_name[key] for key in keys]
        # A result has names in place of enums that this process does not know.
        if "typed_keys" in tree and value.keys() == set(decoded := _keys(tree)):
            return [value[key] for key in decoded]
    elif kind == "record" and all(hasattr(value, key) for key in keys):
        return [getattr(value, key) for key in keys]
    elif kind != "dict":
        if isinstance(value, tuple | list):
            if len(value) == len(keys):
                return value
        elif (pairs := _custom_children(value, len(keys))) is not None:
            return [child for _, child in pairs]
    expected = f"the keys {keys}" if kind in ("dict", "record") else f"{len(keys)} items"
    found = f"has the keys {list(value)}" if isinstance(value, Mapping) else f"is a {type(value).__name__}"
    size = f" of {len(value)}" if isinstance(value, tuple | list) else ""
    raise TypeError(f"{name} must have {expected}, but {found}{size}")


def _custom_children(value: Any, count: int) -> list[tuple[Any, Any]] | None:
    if "jax" not in sys.modules or isinstance(value, tuple | list | dict):
        return None
    pairs = jax_children(value)
    return pairs if len(pairs) == count else None


def flatten(tree: Tree, value: Any, name: str, given: dict[str, Any] | None = None) -> Iterator[Any]:
    """The arrays of an argument. Its modules and refs are noted in `given`, which `rebuild` then takes."""
    if tree == LEAF:
        yield value
    elif tree is None:
        if value is not None:
            raise TypeError(f"{name} was exported as None, so it must be None")
    elif tree["kind"] == "static":
        if static(value) != tree:
            exported = tree.get("literal", tree.get("name"))
            raise ValueError(f"{name} was fixed as {exported} when it was exported, and cannot be {value!r}")
    else:
        if given is not None and (tree["kind"] == "ref" or tree.get("module")):
            given[name] = value
        items = _children(tree, value, name)
        for (child_name, child), item in zip(named_children(tree, name), items, strict=True):
            yield from flatten(child, item, child_name, given)


@functools.cache
def _record(keys: tuple[str, ...]) -> Any:
    return collections.namedtuple("Record", keys, rename=True)


def _array_like(old: Any, new: Any) -> Any:
    jax = sys.modules["jax"]
    if not isinstance(old, jax.Array):
        return new
    if jax.dtypes.issubdtype(old.dtype, jax.dtypes.prng_key):
        return jax.random.wrap_key_data(new, impl=jax.random.key_impl(old))
    return jax.numpy.asarray(new)


def _like(module: Any, tree: Tree, arrays: Iterator[Any]) -> Any:
    """A copy of the caller's module with other arrays."""
    old, structure = sys.modules["jax"].tree.flatten(module)
    pairs = zip(leaves(tree, ""), old, strict=True)
    return structure.unflatten(
        [_array_like(value, next(arrays)) if node == LEAF else value for (_, node), value in pairs]
    )


def rebuild(tree: Tree, arrays: Iterator[Any], given: Mapping[str, Any] | None = None) -> Any:
    if tree is None:
        return None
    if tree == LEAF:
        return next(arrays)
    given = given or {}
    if "like" in tree and tree["like"] in given and "jax" in sys.modules:
        return _like(given[tree["like"]], tree, arrays)
    children = [rebuild(child, arrays, given) for child in tree["children"]]
    match tree["kind"]:
        case "list":
            return children
        case "dict":
            return dict(zip(_keys(tree), children, strict=True))
        case "record":
            return _record(tuple(tree["keys"]))(*children)
        case "variable" | "ref":
            return children[0]
        case "static":
            return _static_value(tree)
        case "error":
            return CheckResult(tree["checks"], children)
        case "updates":
            for name, value in zip(tree["keys"][:-1], children, strict=False):
                if name in given:
                    given[name][...] = value
            return children[-1]
        case _:
            return tuple(children)
