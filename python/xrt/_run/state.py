"""Arrays that stay on the device from call to call."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from xrt import _trees
from xrt._library import Error, create, lib
from xrt._run.arrays import host_array, plain
from xrt._run.function import Functions, LoadedFunction
from xrt._run.runner import Runner
from xrt._signature import Tensor


@dataclasses.dataclass(frozen=True)
class StateLayout:
    """A model's state: its arrays, and a tree of them for each argument that is state."""

    tensors: Mapping[str, Tensor]
    trees: Mapping[str, _trees.Tree]

    @staticmethod
    def read(tensors: Sequence[Tensor], tree: _trees.Tree) -> "StateLayout":
        by_name = {tensor.name: tensor for tensor in tensors}
        if tree is None:
            return StateLayout(by_name, dict.fromkeys(by_name, _trees.LEAF))
        with contextlib.suppress(LookupError, TypeError, ValueError, RecursionError):
            if sorted(_trees.leaf_names(tree, "")) == sorted(by_name):
                return StateLayout(by_name, dict(zip(map(str, tree["keys"]), tree["children"], strict=True)))
        raise Error(
            'model.json: "tree" is not a tree of the state\'s arrays; export it again', "XRT_MALFORMED"
        )

    def find(self, name: str) -> _trees.Tree:
        """The tree of an argument, or the one array with this name."""
        if name in self.trees:
            return self.trees[name]
        if name in self.tensors:
            return _trees.LEAF
        raise KeyError(f"the state has no part {name!r}; it has {', '.join(self.trees)}")


class State(Functions):
    """A state of a model, from `Model.new_state`. Call it, or one of its functions, without the state.

    Calls on one state take turns. After one that failed or was interrupted, reset or overwrite the state.
    """

    # Mapping would compare the functions.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __init__(self, runner: Runner, functions: Sequence[LoadedFunction], layout: StateLayout) -> None:
        runner.check_process()
        self._runner, self._layout = runner, layout
        self._state = create(lib.state_create, lib.state_destroy, runner.handle, needs=runner)
        super().__init__(function._with_state(self._state) for function in functions)

    def __repr__(self) -> str:
        return f"xrt.State({', '.join(map(str, self._layout.tensors.values()))})"

    def reset(self) -> None:
        """Goes back to the values that were exported."""
        self._runner.do(lambda: lib.state_reset(self._state))

    def _transfer(self, function: Any, arrays: Mapping[str, Any]) -> None:
        def work() -> None:
            for name, array in arrays.items():
                function(self._state, name.encode(), array.ctypes.data, array.nbytes)

        self._runner.do(work)

    def read(self, name: str | None = None) -> Any:
        """A copy of one argument's pytree, or of one array by its dotted name; or a dict of all."""
        if name is None:
            return {argument: self.read(argument) for argument in self._layout.trees}
        tree = self._layout.find(name)
        tensors = (self._layout.tensors[leaf] for leaf in _trees.leaf_names(tree, name))
        arrays = {each.name: np.empty([size or 0 for size in each.shape], each.dtype) for each in tensors}
        self._transfer(lib.state_read, arrays)
        return _trees.rebuild(tree, iter(arrays.values()))

    def write(self, parts: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        """Sets parts by the names that `read` takes. If any is refused, none is written."""
        arrays = {}
        for name, value in {**(parts or {}), **more}.items():
            tree = self._layout.find(name)
            for leaf, item in zip(
                _trees.leaf_names(tree, name), _trees.flatten(tree, value, name), strict=True
            ):
                arrays[leaf] = host_array(plain(item), self._layout.tensors[leaf])
        self._transfer(lib.state_write, arrays)

    def copy_from(self, other: "State") -> None:
        """Takes the values of another state of the same model, on the device."""
        if not isinstance(other, State) or other._runner is not self._runner:
            raise ValueError("only a state of the same loaded model can be copied; use read() and write()")
        self._runner.do(lambda: lib.state_copy(self._state, other._state))

    def copy(self) -> "State":
        """A new state with the same values, which goes its own way."""
        made = State(self._runner, list(self.values()), self._layout)
        made.copy_from(self)
        return made

    def __copy__(self) -> "State":
        return self.copy()

    def __deepcopy__(self, _: object) -> "State":
        return self.copy()
