"""The terms in which the rules say how one row of a value is computed."""

import enum
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jax.extend import core

from xrt._export.rows.graph import Loop, Node

# These say where a value lies, or promise something about it, and do not change it.
_IGNORED = frozenset(
    [
        "indices_are_sorted",
        "out_sharding",
        "out_shardings",
        "sharding",
        "unique_indices",
        "unroll",
        "weak_type",
    ]
)


class Mixing(Exception):
    """The row cannot be computed from rows of the operands. The argument, if any, says why."""


class View(NamedTuple):
    """What one row needs of a value: the whole of it, or its own part along an axis.

    Position p along that axis belongs to row `p // inner % count`, as a reshape may have folded the batch
    with other axes. Inside `loop`, which takes one row in each turn, it is the whole value in the row's turn.
    """

    node: Node
    count: int  # type: ignore[assignment]
    axis: int | None = None
    inner: int = 1
    loop: Loop | None = None
    spread: tuple[str, ...] = ()
    """Inside `shard_map`, the mesh's axes over which the rows are split. `count` is then one device's."""

    @property
    def block(self) -> int:
        """The period with which the rows repeat along the axis."""
        return self.count * self.inner

    @property
    def shape(self) -> tuple[int, ...]:
        return self.scale(self.node.shape)

    def scale(self, lengths: Iterable[int]) -> tuple[int, ...]:
        """Lengths along each axis, as they would be in a batch of one."""
        return tuple(
            int(each) // self.count if axis == self.axis else int(each) for axis, each in enumerate(lengths)
        )

    def of(self, operand: Node, axis: int | None, inner: int | None = None) -> "View":
        """The same row of another value."""
        if axis is None:
            return View(operand, self.count, loop=self.loop, spread=self.spread)
        found = View(
            operand, self.count, int(axis), self.inner if inner is None else inner, spread=self.spread
        )
        if operand.shape[axis] % found.block:
            raise Mixing
        return found


class Step(NamedTuple):
    """One operation on a row. Equal forms on equal operands give equal elements, in row-major order.

    A step whose form is None leaves the elements of its one operand as they are.
    """

    form: Hashable
    operands: Sequence[View]


def squeezed(shape: Iterable[int]) -> tuple[int, ...]:
    """JAX treats axes of length 1 specially, so a batch of one is compared with others without them."""
    return tuple(length for length in shape if length != 1)


def long_axes(shape: Iterable[int]) -> list[int]:
    return [axis for axis, length in enumerate(shape) if length != 1]


def frozen(value: Any) -> Hashable:
    """A parameter in a form that compares by value."""
    if isinstance(value, Mapping):
        return tuple((key, frozen(item)) for key, item in sorted(value.items()) if key not in _IGNORED)
    if isinstance(value, tuple | list):
        return tuple(map(frozen, value))
    if isinstance(value, core.Jaxpr | core.ClosedJaxpr):
        return str(value), frozen(getattr(value, "consts", ()))
    if isinstance(value, int | np.integer) and not isinstance(value, enum.Enum):
        return int(value)
    if hasattr(value, "__array__") and not isinstance(value, type):
        return np.shape(value), np.asarray(value).tobytes()
    return repr(value)


def plain(view: View, operands: Sequence[View], **changed: Any) -> Step:
    """The primitive as it is, on rows. `changed` replaces the parameters that hold the batch's length."""
    node = view.node
    types = tuple((each.node.dtype, each.shape) for each in (view, *operands))
    return Step((node.kind, node.index, types, frozen({**node.parameters, **changed})), operands)


def along(view: View, axes: Sequence[int | None], **changed: Any) -> Step:
    """A plain step that needs the row along one axis of each operand."""
    return plain(view, [view.of(*pair) for pair in zip(view.node.operands, axes, strict=True)], **changed)


def aligned(view: View, operands: Sequence[View], notes: Mapping[int, Any], *replaced: str) -> Step:
    """A step whose operands and result number their axes alike. Its form has no idle axes of length 1.

    `notes` says what it does along the other axes, in place of the parameters that are named.
    """
    node, views = view.node, (view, *operands)
    kept = sorted({*notes, *(axis for each in views for axis in long_axes(each.shape))})
    types = tuple(
        (each.node.dtype, tuple(each.shape[axis] for axis in kept if axis < len(each.shape)))
        for each in views
    )
    settings = {key: value for key, value in node.parameters.items() if key not in replaced}
    return Step(
        (node.kind, node.index, types, frozen([notes.get(axis) for axis in kept]), frozen(settings)), operands
    )


def across(view: View, notes: Mapping[int, Any], *replaced: str) -> Step:
    """A step that works along the axes in `notes`, and treats positions along the others apart."""
    if view.axis in notes:
        raise Mixing
    return aligned(
        view,
        [view.of(each, view.axis if each.shape else None) for each in view.node.operands],
        notes,
        *replaced,
    )
