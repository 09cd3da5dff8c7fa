"""The rules for primitives that move, repeat or make elements, and compute nothing."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from xrt._export.arguments import is_key
from xrt._export.rows.steps import Mixing, Step, View, across, aligned, long_axes, squeezed


class _Values:
    """A constant's elements, which are equal if their bits are. A large one is rarely read."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def bits(self) -> Any:
        array = np.asarray(
            jax.random.key_data(self._value) if is_key(self._value) else self._value, order="C"
        )
        return array.reshape(-1).view(np.uint8)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Values) and (
            self._value is other._value or np.array_equal(self.bits(), other.bits())
        )

    def __hash__(self) -> int:
        return 0


def constant(view: View) -> Step:
    node, value = view.node, view.node.parameters["value"]
    if isinstance(value, jax.Ref):
        if view.axis is not None:
            raise Mixing
        return Step(("ref", id(value)), [])
    if not isinstance(value, jax.Array):
        value = np.asarray(value, node.dtype)
    if view.axis is not None:
        inner = view.inner * math.prod(node.shape[view.axis + 1 :])
        rows = value.reshape(-1, view.count, inner)
        value = rows[:, 0]
        if any(_Values(rows[:, row]) != _Values(value) for row in range(1, view.count)):
            raise Mixing
    return Step(("constant", node.dtype, _Values(value)), [])


def iota(view: View) -> Step:
    axis, shape = view.node.parameters["dimension"], view.shape
    if view.axis == axis:
        raise Mixing
    return Step(
        ("iota", view.node.dtype, math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])), []
    )


def empty(view: View) -> Step:
    return Step(("empty", view.node.dtype, squeezed(view.shape)), [])


def identity(view: View) -> Step:
    return Step(None, [view.of(view.node.operands[view.node.index], view.axis)])


def _rearranged(operand: View, shape: Sequence[int], sources: Sequence[int | None]) -> Step:
    """Each axis of the result runs along an axis of the operand, or repeats it."""
    long: list[int | None] = [*long_axes(operand.shape)]
    order = tuple(long.index(sources[axis]) if sources[axis] in long else None for axis in long_axes(shape))
    is_same = order == tuple(range(len(long)))
    return Step(None if is_same else ("rearrange", squeezed(shape), order), [operand])


def broadcast_in_dim(view: View) -> Step:
    [operand], targets = view.node.operands, view.node.parameters["broadcast_dimensions"]
    by_target = {int(target): axis for axis, target in enumerate(targets) if operand.shape[axis] != 1}
    sources = [by_target.get(axis) for axis in range(len(view.node.shape))]
    return _rearranged(
        view.of(operand, None if view.axis is None else sources[view.axis]), view.shape, sources
    )


def tile(view: View) -> Step:
    [operand], axis = view.node.operands, view.axis
    if axis is not None and view.inner % operand.shape[axis] == 0:
        axis = None
    source = view.of(operand, axis)
    shape = [
        each for whole, part in zip(view.shape, source.shape, strict=True) for each in (whole // part, part)
    ]
    return _rearranged(source, shape, [each // 2 if each % 2 else None for each in range(len(shape))])


def transpose(view: View) -> Step:
    [operand], order = view.node.operands, view.node.parameters["permutation"]
    return _rearranged(view.of(operand, None if view.axis is None else order[view.axis]), view.shape, order)


def reshape(view: View) -> Step:
    [operand] = view.node.operands
    order = view.node.parameters.get("dimensions") if view.node.kind == "reshape" else None
    order = list(range(len(operand.shape)) if order is None else order)
    source = view.of(operand, None)
    if view.axis is not None:
        stride = view.inner * math.prod(view.node.shape[view.axis + 1 :])
        for axis in reversed(order):
            if stride % operand.shape[axis]:
                source = view.of(operand, axis, stride)
                break
            stride //= operand.shape[axis]
        else:
            raise Mixing
    return _rearranged(source, [source.shape[axis] for axis in order], order)


def _sliced(view: View, starts: Sequence[int], strides: Sequence[int]) -> Step:
    if view.axis is not None and (starts[view.axis] % view.block or strides[view.axis] != 1):
        raise Mixing
    operand = view.of(view.node.operands[0], view.axis)
    if operand.shape == view.shape:
        return Step(None, [operand])
    axes = zip(operand.shape, view.shape, view.scale(starts), map(int, strides), strict=True)
    return Step(("slice", tuple(each for each in axes if each[0] != 1)), [operand])


def static_slice(view: View) -> Step:
    parameters = view.node.parameters
    return _sliced(view, parameters["start_indices"], parameters["strides"] or [1] * len(view.node.shape))


def split(view: View) -> Step:
    node = view.node
    starts = [0] * len(node.shape)
    starts[node.parameters["axis"]] = sum(node.parameters["sizes"][: node.index])
    return _sliced(view, starts, [1] * len(starts))


def dynamic_slice(view: View) -> Step:
    """Also for an update. Along an axis that the slice fills, the start is clamped to 0 and plays no part."""
    node = view.node
    arrays = node.operands[: 2 if node.kind == "dynamic_update_slice" else 1]
    part = arrays[1] if len(arrays) == 2 else node
    moving = [axis for axis, length in enumerate(part.shape) if length != arrays[0].shape[axis]]
    if view.axis in moving:
        raise Mixing
    starts = [view.of(node.operands[len(arrays) + axis], None) for axis in moving]
    return aligned(view, [*(view.of(array, view.axis) for array in arrays), *starts], {}, "slice_sizes")


def concatenate(view: View) -> Step:
    """Along the rows' own axis, `View.of` lets through only whole batches, as in `concatenate([x, y])`."""
    operands = [view.of(each, view.axis) for each in view.node.operands]
    return aligned(view, operands, {view.node.parameters["dimension"]: "joined"}, "dimension")


def stack(view: View) -> Step:
    new, axis = view.node.parameters["axis"], view.axis
    if axis == new:
        raise Mixing
    operands = [view.of(each, None if axis is None else axis - (axis > new)) for each in view.node.operands]
    return Step(("stack", math.prod(view.shape[:new]), math.prod(view.shape[new + 1 :])), operands)


def unstack(view: View) -> Step:
    old, axis = view.node.parameters["axis"], view.axis
    operand = view.of(view.node.operands[0], None if axis is None else axis + (axis >= old))
    return Step(("unstack", view.node.index, math.prod(view.shape[:old]), operand.shape[old]), [operand])


def pad(view: View) -> Step:
    notes = {axis: each for axis, each in enumerate(view.node.parameters["padding_config"]) if any(each)}
    return across(view, notes, "padding_config")
