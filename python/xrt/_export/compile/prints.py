"""The format of a `jax.debug.print`, as pieces that the runtime can fill in with no Python."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

Piece = str | dict[str, Any]
"""Text, or {"argument": its number, "index": an optional place in it, "format": Python's specification}."""

# Text from the user cannot hold a lone surrogate and be printed.
_MARK = "\ud800"


class _Placeholder:
    """Stands for an array while Python applies the format, and leaves a mark where the array would show."""

    def __init__(self, pieces: list[Piece], argument: int, aval: Any, index: tuple[int, ...] = ()) -> None:
        self._pieces, self._argument, self._aval, self._index = pieces, argument, aval, index
        self.shape, self.dtype = aval.shape[len(index) :], aval.dtype
        self.ndim, self.size = len(self.shape), int(np.prod(self.shape))

    def __getitem__(self, position: Any) -> "_Placeholder":
        place = range(self.shape[0])[operator.index(position)]
        return _Placeholder(self._pieces, self._argument, self._aval, (*self._index, place))

    def __format__(self, specification: str) -> str:
        details = {"index": list(self._index), "format": specification}
        self._pieces.append(
            {"argument": self._argument, **{key: each for key, each in details.items() if each}}
        )
        return f"{_MARK}{len(self._pieces) - 1}{_MARK}"

    def __repr__(self) -> str:
        return format(self)


def merged(in_tree: Any, static: Mapping[int, Any], arrays: Sequence[Any]) -> Any:
    """A debug callback's `(args, kwargs)`, from its arrays and the other leaves."""
    rest = iter(arrays)
    return jax.tree.unflatten(
        in_tree, [static[i] if i in static else next(rest) for i in range(in_tree.num_leaves)]
    )


def _split(avals: Sequence[Any], render: Callable[[list[Any]], str]) -> list[Piece]:
    arrays: list[Piece] = []
    text = render([_Placeholder(arrays, index, aval) for index, aval in enumerate(avals)])
    parts = re.split(f"{_MARK}(\\d+){_MARK}", text.replace("\0", "\\0"))
    return [arrays[int(part)] if i % 2 else part for i, part in enumerate(parts) if part]


def of_arguments(heading: str, avals: Sequence[Any]) -> list[Piece]:
    return _split(avals, lambda arrays: " ".join([heading, *map(str, arrays)]))


def of_print(parameters: Mapping[str, Any], avals: Sequence[Any]) -> list[Piece]:
    def render(arrays: list[Any]) -> str:
        args, kwargs = merged(parameters["in_tree"], dict(parameters["static_args"]), arrays)
        if parameters["has_placeholders"]:
            return str(parameters["fmt"].format(*args, **kwargs))
        return " ".join([parameters["fmt"], *map(str, args)])

    try:
        return _split(avals, render)
    except AttributeError:
        # A field such as {x.real} needs Python. The format and the whole arrays still say as much.
        return of_arguments(parameters["fmt"], avals)
