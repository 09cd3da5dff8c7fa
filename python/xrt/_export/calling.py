"""Turns the user's function into one from arrays to arrays, and records how callers see it."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from xrt import _trees
from xrt._export import jaxprs, pytrees
from xrt._export.arguments import Leaf, argument_tree, distinct, list_leaves
from xrt._export.function import Fixed, Function


def _split_module(function: Any) -> tuple[Any, Callable[..., Any]]:
    """The module that the function is or belongs to, or None, and a function that takes it first."""
    is_method = hasattr(function, "__self__") and hasattr(function, "__func__")
    owner = function.__self__ if is_method else function
    # A transformed module, as from filter_jit, closes over its arrays, and closures.py finds their names.
    is_plain = jax.tree_util.all_leaves([owner]) or hasattr(owner, "__wrapped__")
    if is_plain or not any(map(pytrees.is_array, jax.tree.leaves(owner))):
        return None, lambda _, *arguments: function(*arguments)
    return owner, function.__func__ if is_method else lambda module, *arguments: module(*arguments)


def _module_leaves(module: Any) -> list[Leaf]:
    def is_setting(value: Any) -> bool:
        # Code may use a small NumPy array as it would a Python number, such as for a shape.
        is_numpy = isinstance(value, np.ndarray | np.generic)
        return not pytrees.is_array(value) or (is_numpy and not jaxprs.is_weight(value))

    names = distinct((name for name, _ in _trees.leaves(pytrees.tree_of(module), "")), "weights")
    return [
        Leaf(name, value, is_weight=True, is_own=True, is_static=is_setting(value) or pytrees.is_ref(value))
        for name, value in zip(names, jax.tree.leaves(module), strict=True)
    ]


def _modules(tree: _trees.Tree, name: str) -> list[tuple[str, _trees.Tree]]:
    if not isinstance(tree, dict):
        return []
    if tree.get("module"):
        return [(name, tree)]
    return [pair for each, child in _trees.named_children(tree, name) for pair in _modules(child, each)]


def _module_structures(value: Any) -> list[Any]:
    found = jax.tree.leaves(value, is_leaf=pytrees.is_module)
    return [jax.tree.structure(each) for each in found if pytrees.is_module(each)]


@dataclasses.dataclass
class Result:
    """What the flat function returned. Its arrays are the refs' new values, the new state, and the rest."""

    names: list[str]
    tree: _trees.Tree
    """Of what callers get, so without the state."""


class Call:
    """`flat` is the function to trace. It takes the arrays of `leaves`, and each call of it sets `result`."""

    result: Result
    suspects: list[Leaf]
    """The NNX variables that the call may have changed without returning them."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self._module, self._apply = _split_module(function.function)
        self._own = _module_leaves(self._module)
        self._all = list_leaves(function, self._own)
        self.leaves = [leaf for leaf in self._all if not leaf.is_static]
        self.own_refs = [leaf for leaf in self._own if pytrees.is_ref(leaf.value)]
        self.weight_refs = [leaf for leaf in self._all[len(self._own) :] if pytrees.is_ref(leaf.value)]
        self._tree = argument_tree(function)
        self._refs = [leaf for leaf in self.leaves if leaf.is_ref]
        # Refs are updated where they are, so the function does not return them.
        covered = {prefix: self._returned_state(prefix) for prefix in map(function.prefix, function.state)}
        self._state = {prefix: leaves for prefix, leaves in covered.items() if leaves}
        self.updated = [*self._refs, *(leaf for leaves in self._state.values() for leaf in leaves)]
        if len({leaf.name for leaf in self.updated}) < len(self.updated):
            raise ValueError("state names an array twice, as a part of an argument and with the whole")
        for index, leaf in enumerate(self.updated):
            leaf.output = index
        self.out_shardings = None if function.out_shardings is None else (None, function.out_shardings)

    def _returned_state(self, prefix: str) -> list[Leaf]:
        return [
            leaf
            for leaf in self.leaves
            if leaf.is_state and not leaf.is_ref and f"{leaf.name}.".startswith(f"{prefix}.")
        ]

    def _part(self, is_left_out: Callable[[Leaf], bool]) -> _trees.Tree:
        left_out = {leaf.name for leaf in self._all[len(self._own) :] if is_left_out(leaf)}
        tree = pytrees.without(self._tree, "", left_out)
        return _trees.container("tuple", [], []) if tree is ... else tree

    @property
    def argument_tree(self) -> _trees.Tree:
        """Of what callers pass."""
        return self._part(lambda leaf: leaf.is_weight or leaf.is_state)

    @property
    def state_trees(self) -> dict[str, _trees.Tree]:
        """By argument."""
        parts = _trees.named_children(self._part(lambda leaf: not leaf.is_state), "")
        return {name: tree for name, tree in parts if any(_trees.leaf_names(tree, name))}

    def _without_state(self, returned: Any) -> Any:
        if not self._state:
            return returned
        names = list(self._state)
        wanted = names[0] if len(names) == 1 else f"({', '.join(names)})"
        problem = f"with that state, the function must return ({wanted}, result)"
        if not isinstance(returned, tuple | list) or len(returned) != 2:
            raise ValueError(f"{problem}; use None if it has no other result")
        parts = [returned[0]] if len(names) == 1 else returned[0]
        if not isinstance(parts, tuple | list) or len(parts) != len(names):
            raise ValueError(problem)
        for (name, leaves), part in zip(self._state.items(), parts, strict=True):
            found = list(_trees.leaf_names(pytrees.tree_of(part), name))
            if found != (expected := [leaf.name for leaf in leaves]):
                raise ValueError(f"{problem}, but it returns the arrays {found} in place of {expected}")
        return returned[1]

    def _describe(self, returned: Any, arguments: Sequence[Any]) -> Result:
        result = self._without_state(returned)
        tree = pytrees.tree_of(result)
        if _trees.is_static(tree):
            raise TypeError(f"the function returns a {type(result).__name__}, not an array")
        # A module that comes back can be rebuilt from the one that the caller passed.
        whole = dict(_modules(self.argument_tree, ""))
        passed = list(zip(_modules(self._tree, ""), _module_structures(arguments), strict=True))
        for (_, node), structure in zip(_modules(tree, ""), _module_structures(result), strict=True):
            for (name, given), given_structure in passed:
                if name in whole and given == node and given_structure == structure:
                    node["like"] = name
        has_names = isinstance(tree, dict) and tree["kind"] in ("dict", "record")
        names = list(_trees.leaf_names(tree, "" if has_names else "output"))
        if refs := [leaf.name for leaf in self._refs if not leaf.is_state]:
            tree = _trees.container("updates", [*refs, "result"], [*(_trees.LEAF for _ in refs), tree])
        return Result([*(leaf.name for leaf in self.updated), *names], tree)

    def _run(self, arrays: Sequence[Any]) -> tuple[Any, list[Any], list[Any]]:
        """Returns the result, the values of all leaves, and those that the suspects are left with."""
        rest = iter(arrays)
        values = [leaf.value if leaf.is_static else next(rest) for leaf in self._all]
        values = [
            jax.new_ref(each) if leaf.is_ref else each for leaf, each in zip(self._all, values, strict=True)
        ]
        structure = jax.tree.structure((self._module, self.function.example_args))
        module, arguments = structure.unflatten(values)
        holders = jax.tree.leaves((module, arguments), is_leaf=pytrees.is_variable)
        held = [holder for holder in holders for _ in jax.tree.leaves(holder)]
        returned = self._apply(
            module, *(each.value if isinstance(each, Fixed) else each for each in arguments)
        )
        self.result = self._describe(returned, structure.unflatten(values)[1])
        kept = set(map(id, jax.tree.leaves(returned)))
        changed = [
            (leaf, new[0])
            for leaf, old, holder in zip(self._all, values, held, strict=True)
            if len(new := jax.tree.leaves(holder)) == 1 and new[0] is not old
            if not (leaf.is_static or leaf.is_state) and (leaf.is_own or id(new[0]) not in kept)
        ]
        self.suspects = [leaf for leaf, _ in changed]
        return returned, values, [value for _, value in changed]

    def suspects_values(self, *arrays: Any) -> list[Any]:
        return self._run(arrays)[2]

    def flat(self, *arrays: Any) -> Any:
        returned, values, _ = self._run(arrays)
        pairs = zip(self._all, values, strict=True)
        refs = [value[...] for leaf, value in pairs if leaf.is_ref]
        leaves, structure = jax.tree.flatten(returned)
        nodes = (node for _, node in _trees.leaves(pytrees.tree_of(returned), ""))
        kept = [leaf if node == _trees.LEAF else None for leaf, node in zip(leaves, nodes, strict=True)]
        return refs, structure.unflatten(kept)
