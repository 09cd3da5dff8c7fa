"""The state that a model's functions share by name, and the values that it starts from."""

from typing import Any

import numpy as np
import xxhash

from xrt import _trees
from xrt._export.calling import Call
from xrt._export.closures import closure_names
from xrt._export.deferred import Deferred
from xrt._export.tracing import Trace
from xrt._export.weights import stored


def _checksum(array: Deferred) -> bytes | None:
    """None if all bits are zero."""
    checksum, is_zero = xxhash.xxh3_128(), True
    for piece in array.pieces():
        checksum.update(piece.view(np.uint8).data)
        is_zero = is_zero and not piece.view(np.uint8).any()
    return None if is_zero else bytes(checksum.digest())


def _without_refs(tree: _trees.Tree) -> _trees.Tree:
    if not isinstance(tree, dict):
        return tree
    return (
        _trees.LEAF
        if tree["kind"] == "ref"
        else tree | {"children": list(map(_without_refs, tree["children"]))}
    )


class State:
    def __init__(self) -> None:
        self.initial: dict[str, Deferred] = {}
        """The arrays that do not start as zeros."""
        self._forms: dict[str, tuple[str, str]] = {}
        self._checksums: dict[str, tuple[str, bytes | None]] = {}
        self._trees: dict[str, _trees.Tree] = {}
        self._ref_names: dict[int, str] = {}

    def add(self, function: str, call: Call) -> None:
        for leaf in call.leaves:
            if not leaf.is_state:
                continue
            array = stored(leaf.value, leaf.abstract({}))
            form = f"{array.dtype}{list(array.shape)}"
            first, first_form = self._forms.setdefault(leaf.name, (function, form))
            if form != first_form:
                raise ValueError(
                    f"the state {leaf.name} is {first_form} in {first} and {form} in {function}; "
                    "functions share the state of one name, so rename one if they should not"
                )
            if not leaf.has_values:
                continue
            first, first_checksum = self._checksums.setdefault(
                leaf.name, (function, found := _checksum(array))
            )
            if found != first_checksum:
                raise ValueError(
                    f"the state {leaf.name} starts from other values in {function} than in {first}; "
                    "give the same example to both, or only its shape to one"
                )
            if found is not None:
                self.initial[leaf.name] = array
        self._trees = call.state_trees | self._trees

    def add_refs(self, call: Call, trace: Trace) -> None:
        """A closed-over ref that any function writes is state for all that use it."""
        for ref, aval in (trace.closed_over[index] for index in trace.mutated):
            for leaf in call.weight_refs:
                if leaf.value is ref:
                    raise ValueError(f"{leaf.name} is a weight, but the function writes it; name it in state")
            if id(ref) in self._ref_names:
                continue
            name = closure_names(call).get(id(ref), f"ref_{len(self._ref_names)}")
            while name in self._forms or name in (leaf.name for leaf in call.leaves):
                name += "_"
            self._ref_names[id(ref)], self._forms[name], self._trees[name] = name, ("", ""), _trees.LEAF
            if _checksum(array := stored(ref, aval)) is not None:
                self.initial[name] = array

    def ref_names(self, trace: Trace) -> list[str | None]:
        """For each closed-over value, its name if it is state."""
        return [self._ref_names.get(id(value)) for value, _ in trace.closed_over]

    def entry(self) -> dict[str, Any] | None:
        if not self._forms:
            return None
        names = sorted(self._trees)
        tree = _trees.container("dict", names, [_without_refs(self._trees[name]) for name in names])
        if set(_trees.leaf_names(tree, "")) != self._forms.keys():
            # The functions take different parts of an argument, so no one tree of theirs has them all.
            tree = _trees.container("dict", list(self._forms), [_trees.LEAF] * len(self._forms))
        return {"tree": tree}
