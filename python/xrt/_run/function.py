"""A function of a loaded model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from xrt import _trees
from xrt._library import Error, text
from xrt._run.arrays import plain
from xrt._run.lanes import Port
from xrt._run.variant import Placement, Variant
from xrt._signature import Tensor


def _describe(ports: Sequence[Port], batch_axes: Any) -> tuple[Tensor, ...]:
    return tuple(
        Tensor(
            text(port.part.name),
            port.dtype,
            tuple(None if axis == batch_axes[index] else size for axis, size in enumerate(port.shape)),
        )
        for index, port in enumerate(ports)
    )


def _flat(tensors: Sequence[Tensor]) -> _trees.Tree:
    return _trees.container("tuple", [tensor.name for tensor in tensors], [_trees.LEAF] * len(tensors))


def _check_tree(tree: _trees.Tree, tensors: Sequence[Tensor], what: str) -> None:
    try:
        if len(list(_trees.leaf_names(tree, ""))) == len(tensors):
            _trees.rebuild(tree, iter(tensors))
            return
    except (LookupError, TypeError, ValueError, RecursionError):
        pass
    raise Error(
        f'model.json: "{what}" is not a tree of the function\'s arrays; export it again', "XRT_MALFORMED"
    )


class LoadedFunction:
    """Call it as the exported function, without the weights. Threads can call it at once.

    NumPy arrays, and others on the host, give NumPy arrays. If an input is on the GPU, it is used where it
    lies, and the results are arrays of its framework. The call returns when they are ready.
    """

    name: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    batch_sizes: tuple[int, ...]
    """Empty if it has no batch axis."""

    def __init__(self, placement: Placement, function: Any, entry: Mapping[str, Any]) -> None:
        listed = [pointer.contents for pointer in function.variants[: function.variant_count]]
        self._variants = {
            each.batch_size: Variant(placement, each.program, each.batch_size) for each in listed
        }
        first = self._variants[listed[0].batch_size]
        self.name = text(function.name)
        self.inputs = _describe(first.inputs, function.input_batch_axes)
        self.outputs = _describe(first.outputs, function.output_batch_axes)
        self.batch_sizes = tuple(size for size in self._variants if size)
        self._arguments = entry.get("arguments", _flat(self.inputs))
        self._result = entry.get("result", _trees.LEAF if len(self.outputs) == 1 else _flat(self.outputs))
        _check_tree(self._arguments if isinstance(self._arguments, dict) else {}, self.inputs, "arguments")
        _check_tree(self._result, self.outputs, "result")

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, tensors)) for tensors in (self.inputs, self.outputs))
        return f"{self.name}({inputs}) -> {outputs}"

    def _flatten(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], originals: dict[str, Any]
    ) -> list[Any]:
        names = self._arguments["keys"]
        if len(args) > len(names) or kwargs.keys() != set(names[len(args) :]):
            given = ", ".join([f"{len(args)} by position", *kwargs])
            raise TypeError(
                f"{self.name} takes the arguments ({', '.join(map(str, names))}), but got {given}"
            )
        values = [*args, *(kwargs[name] for name in names[len(args) :])]
        arguments = zip(self._arguments["children"], values, names, strict=True)
        return [plain(leaf) for argument in arguments for leaf in _trees.flatten(*argument, originals)]

    def _pick_variant(self, leaves: Sequence[Any]) -> Variant:
        for leaf, tensor in zip(leaves, self.inputs, strict=True):
            if tensor.batch_axis is None or len(shape := np.shape(leaf)) != len(tensor.shape):
                continue
            size = shape[tensor.batch_axis]
            if size not in self._variants:
                raise ValueError(
                    f"{self.name} has no batch size {size}, only {', '.join(map(str, self.batch_sizes))}; "
                    "pad the batch, or export that size too"
                )
            return self._variants[size]
        return next(iter(self._variants.values()))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        originals: dict[str, Any] = {}  # The modules and refs among the arguments.
        leaves = self._flatten(args, kwargs, originals)
        results = self._pick_variant(leaves).run(leaves, self.inputs, self.outputs)
        return _trees.rebuild(self._result, iter(results), originals)
