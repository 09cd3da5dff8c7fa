"""A function of a loaded model."""

import copy
import ctypes
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from xrt import _trees
from xrt._library import MAX_SIZES, Call, Error, Handle, Variant, lib, text
from xrt._run.arrays import describe, plain
from xrt._run.runner import Runner, checked_timeout
from xrt._run.values import Values
from xrt._signature import Tensor

_Sizes = ctypes.c_int64 * MAX_SIZES
_VariantPointer = ctypes.POINTER(Variant)


def _find_donors(function: Any) -> dict[int, int]:
    """For each output that can replace an input, that input."""
    program = function.variants[0].contents.program
    inputs = {function.inputs[index].contents.position: index for index in range(function.input_count)}
    aliases = (
        lib.program_get_output(program, output.contents.position).contents.alias
        for output in function.outputs[: function.output_count]
    )
    return {output: inputs[alias] for output, alias in enumerate(aliases) if alias in inputs}


def flat_tree(tensors: Sequence[Tensor]) -> _trees.Tree:
    return _trees.container("tuple", [tensor.name for tensor in tensors], [_trees.LEAF] * len(tensors))


def check_tree(tree: _trees.Tree, tensors: Sequence[Tensor], what: str) -> None:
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
    sizes: tuple[dict[str, int], ...]
    """The named sizes of each variant."""
    has_state: bool

    def __init__(
        self, runner: Runner, function: Any, entry: Mapping[str, Any], timeout: float | None
    ) -> None:
        self._runner, self._timeout = runner, timeout
        self._state: Handle | None = None
        self._encoded_name, self._donors = function.name, _find_donors(function)
        names = [text(size.contents.name) for size in function.sizes[: function.size_count]]
        self.name, self.has_state = text(function.name), function.has_state
        self.inputs = tuple(describe(tensor, names) for tensor in function.inputs[: function.input_count])
        self.outputs = tuple(describe(tensor, names) for tensor in function.outputs[: function.output_count])
        # Each extent of each output: a number, or the place of a named size.
        self._shapes: list[list[tuple[bool, Any]]] = [
            [
                (True, names.index(name)) if name else (False, size)
                for size, name in zip(each.shape, each.sizes, strict=True)
            ]
            for each in self.outputs
        ]
        self.sizes = tuple(
            dict(zip(names, variant.contents.sizes[: len(names)], strict=True))
            for variant in function.variants[: function.variant_count]
        )
        self.batch_sizes = tuple(sorted({sizes["batch"] for sizes in self.sizes if "batch" in sizes}))
        self._arguments = entry.get("arguments", flat_tree(self.inputs))
        self._result = entry.get("result", _trees.LEAF if len(self.outputs) == 1 else flat_tree(self.outputs))
        check_tree(self._arguments if isinstance(self._arguments, dict) else {}, self.inputs, "arguments")
        check_tree(self._result, self.outputs, "result")

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(map(str, tensors)) for tensors in (self.inputs, self.outputs))
        return f"{self.name}({inputs}) -> {outputs}"

    def _flatten(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], originals: dict[str, Any]
    ) -> list[Any]:
        trees = dict(zip(self._arguments["keys"], self._arguments["children"], strict=True))
        if len(args) + len(kwargs) < len(trees):
            # Arguments that were fixed at export may be left out.
            trees = {name: tree for name, tree in trees.items() if not _trees.is_static(tree)}
        names = list(trees)
        if len(args) > len(names) or kwargs.keys() != set(names[len(args) :]):
            given = ", ".join([f"{len(args)} by position", *kwargs])
            raise TypeError(
                f"{self.name} takes the arguments ({', '.join(map(str, names))}), but got {given}"
            )
        values = [*args, *(kwargs[name] for name in names[len(args) :])]
        arguments = zip(trees.values(), values, names, strict=True)
        return [plain(leaf) for argument in arguments for leaf in _trees.flatten(*argument, originals)]

    def _check(self, call: Any) -> tuple[int, list[tuple[int, ...]]]:
        """The program that would run, and the shapes of the outputs."""
        found, variant = _Sizes(), _VariantPointer()
        try:
            lib.runner_check(self._runner.handle, ctypes.byref(call), found, ctypes.byref(variant))
        except Error as error:
            if error.status != "XRT_INVALID_ARGUMENT":
                raise
            raise ValueError(str(error)) from None
        return variant[0].program, [
            tuple([found[size] if is_named else size for is_named, size in shape]) for shape in self._shapes
        ]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        self._runner.check_process()
        if self.has_state and not self._state:
            raise TypeError(f"{self.name} has state; make one with the model's new_state(), and call that")
        originals: dict[str, Any] = {}  # The modules and refs among the arguments.
        values = Values(self._runner, self._flatten(args, kwargs, originals), self.inputs)
        call = Call(
            ctypes.sizeof(Call), self._encoded_name, values.inputs, len(self.inputs), stream=values.stream
        )
        if self.has_state and self._state:
            call.state = self._state.value
        program, shapes = self._check(call)
        call.outputs, results = values.make_outputs(self.outputs, shapes, self._donors)
        call.output_count = len(results)
        self._runner.run(call, program, self._timeout, (values, self))
        return _trees.rebuild(self._result, iter(results), originals)

    def with_timeout(self, seconds: float | None) -> "LoadedFunction":
        """The same function, whose calls fail with XRT_TIMEOUT after this long. None means no limit."""
        limited = copy.copy(self)
        limited._timeout = checked_timeout(seconds)
        return limited

    def _with_state(self, state: Handle) -> "LoadedFunction":
        bound = copy.copy(self)
        bound._state = state
        return bound


class Functions(Mapping[str, LoadedFunction]):
    """Functions by name. If there is only one, call this itself."""

    def __init__(self, functions: Iterable[LoadedFunction]) -> None:
        self._functions = {function.name: function for function in functions}

    def __getitem__(self, name: str) -> LoadedFunction:
        if name not in self._functions:
            raise KeyError(f"the model has no function {name!r}; it has {', '.join(self)}")
        return self._functions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if len(self) > 1:
            raise TypeError(f"the model has several functions; call [NAME] with one of {', '.join(self)}")
        return next(iter(self._functions.values()))(*args, **kwargs)
