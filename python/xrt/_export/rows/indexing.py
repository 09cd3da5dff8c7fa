"""The rules for gathers and scatters."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from xrt._export.rows.graph import Node
from xrt._export.rows.steps import Mixing, Step, View, frozen, long_axes

_MAX_KNOWN_ELEMENTS = 1 << 24
_MAX_KNOWN_DEPTH = 12


def _broadcast(node: Node, value: Any) -> Any:
    shape = [1] * len(node.shape)
    for axis, length in zip(node.parameters["broadcast_dimensions"], value.shape, strict=True):
        shape[axis] = length
    return value.transpose(np.argsort(node.parameters["broadcast_dimensions"])).reshape(shape)


def _iota(shape: Sequence[int], axis: int) -> Any:
    return np.arange(shape[axis]).reshape([-1 if each == axis else 1 for each in range(len(shape))])


def _slice(node: Node, value: Any) -> Any:
    starts, limits, strides = (node.parameters[key] for key in ("start_indices", "limit_indices", "strides"))
    return value[tuple(map(slice, starts, limits, strides or [1] * value.ndim))]


_FOLDS: dict[str, Callable[..., Any]] = {
    "@constant": lambda node: np.asarray(node.parameters["value"]),
    "iota": lambda node: _iota(node.shape, node.parameters["dimension"]),
    "broadcast_in_dim": _broadcast,
    "convert_element_type": lambda _, value: value,
    "reshape": lambda node, value: value.transpose(
        node.parameters["dimensions"] or range(value.ndim)
    ).reshape(node.shape),
    "squeeze": lambda node, value: value.reshape(node.shape),
    "transpose": lambda node, value: value.transpose(node.parameters["permutation"]),
    "lt": lambda _, left, right: left < right,
    "add": lambda _, left, right: left + right,
    "sub": lambda _, left, right: left - right,
    "mul": lambda _, left, right: left * right,
    "max": lambda _, left, right: np.maximum(left, right),
    "min": lambda _, left, right: np.minimum(left, right),
    "copy": lambda _, value: value,
    "stage": lambda _, value: value,
    "slice": _slice,
    "concatenate": lambda node, *parts: np.concatenate(parts, node.parameters["dimension"]),
    "stack": lambda node, *parts: np.stack(parts, node.parameters["axis"]),
    "unstack": lambda node, value: np.take(value, node.index, node.parameters["axis"]),
    "select_n": lambda _, which, *cases: np.choose(which, cases),
}


def _known(node: Node, depth: int = 0) -> Any:
    """The integers of a value that is made of constants, as `arange` is on its way to an index; or None."""
    if node.kind not in _FOLDS or node.has_rows or getattr(node.dtype, "kind", None) not in ("b", "i", "u"):
        return None
    if depth > _MAX_KNOWN_DEPTH or math.prod(node.shape) > _MAX_KNOWN_ELEMENTS:
        return None
    operands = []
    for operand in node.operands:
        if (value := _known(operand, depth + 1)) is None:
            return None
        operands.append(value)
    return np.broadcast_to(np.asarray(_FOLDS[node.kind](node, *operands), node.dtype), node.shape)


@dataclasses.dataclass
class _Access:
    """Slices of an array at the places that indices give. A gather reads them, and a scatter writes them."""

    array: Node
    slices: Node
    lengths: list[int]
    """Of a slice, along each axis of the array."""
    windows: dict[int, int]
    """For the axes of `slices` that run through a slice, the array's axis."""
    paired: dict[int, int]
    """For the array's axes that are walked together with an axis of the indices, that axis."""
    index_shape: tuple[int, ...] = ()
    parts: list[tuple[Node, Sequence[int]]] = dataclasses.field(default_factory=list)
    """The indices, each with the array's axes that it gives starts for."""

    @property
    def places(self) -> list[int]:
        """For each axis of the indices, that of `slices`."""
        return [axis for axis in range(len(self.slices.shape)) if axis not in self.windows]

    def _absorb(self, part: Node, axis: int) -> bool:
        """In `x[arange(n), i]`, the first index only pairs two axes, as `vmap` would."""
        if self.lengths[axis] != 1 or (values := _known(part)) is None:
            return False
        if self.array.shape[axis] == 1:
            return not values.any()
        for other, length in enumerate(self.index_shape):
            is_free = length == self.array.shape[axis] and other not in self.paired.values()
            if is_free and (values == _iota(part.shape, other)).all():
                self.paired[axis] = other
                return True
        return False

    def set_indices(self, indices: Node, axes: Sequence[int]) -> None:
        self.index_shape = indices.shape[:-1]
        is_joined = indices.kind == "concatenate" and indices.parameters["dimension"] == len(self.index_shape)
        for part in indices.operands if is_joined else [indices]:
            own, axes = axes[: part.shape[-1]], axes[part.shape[-1] :]
            if len(own) != 1 or not self._absorb(part, own[0]):
                self.parts.append((part, own))

    def step(self, view: View, slices_axis: int | None, is_write: bool) -> Step:
        array_axis = index_axis = None
        indexed = [int(axis) for _, axes in self.parts for axis in axes]
        if slices_axis in self.windows:
            array_axis = self.windows[slices_axis]
            if self.lengths[array_axis] != self.array.shape[array_axis] or array_axis in indexed:
                raise Mixing
        elif slices_axis is not None:
            index_axis = self.places.index(slices_axis)
            array_axis = next((axis for axis, other in self.paired.items() if other == index_axis), None)
        array, slices = view.of(self.array, array_axis), view.of(self.slices, slices_axis)
        indices = [view.of(part, index_axis) for part, _ in self.parts]
        kept = sorted({*long_axes(array.shape), *indexed})
        long = long_axes(slices.shape)
        array_form = tuple(
            (
                array.shape[axis],
                next((long.index(each) for each in long if self.windows.get(each) == axis), None),
                long.index(self.places[self.paired[axis]]) if axis in self.paired else None,
                indexed.index(axis) if axis in indexed else None,
            )
            for axis in kept
        )
        node = view.node
        settings = {
            key: value
            for key, value in node.parameters.items()
            if key not in ("dimension_numbers", "slice_sizes")
        }
        types = tuple((part.dtype, len(axes)) for part, axes in self.parts)
        form = (
            node.kind,
            node.dtype,
            array_form,
            tuple(slices.shape[axis] for axis in long),
            types,
            frozen(settings),
        )
        return Step(form, [array, *indices, slices] if is_write else [array, *indices])


def _windows(array: Node, axes: Sequence[int], *absent: Sequence[int]) -> dict[int, int]:
    present = [axis for axis in range(len(array.shape)) if not any(axis in each for each in absent)]
    return dict(zip(map(int, axes), present, strict=True))


def gather(view: View) -> Step:
    node = view.node
    (array, indices), numbers = node.operands, node.parameters["dimension_numbers"]
    access = _Access(
        array,
        node,
        list(node.parameters["slice_sizes"]),
        _windows(array, numbers.offset_dims, numbers.collapsed_slice_dims, numbers.operand_batching_dims),
        dict(zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True)),
    )
    access.set_indices(indices, numbers.start_index_map)
    return access.step(view, view.axis, is_write=False)


def scatter(view: View) -> Step:
    (array, indices, updates), numbers = view.node.operands, view.node.parameters["dimension_numbers"]
    windows = _windows(
        array, numbers.update_window_dims, numbers.inserted_window_dims, numbers.operand_batching_dims
    )
    by_array_axis = {axis: other for other, axis in windows.items()}
    access = _Access(
        array,
        updates,
        [
            updates.shape[by_array_axis[axis]] if axis in by_array_axis else 1
            for axis in range(len(array.shape))
        ],
        windows,
        dict(zip(numbers.operand_batching_dims, numbers.scatter_indices_batching_dims, strict=True)),
    )
    access.set_indices(indices, numbers.scatter_dims_to_operand_dims)
    if view.axis is None:
        return access.step(view, None, is_write=True)
    if view.axis in access.paired:
        return access.step(view, access.places[access.paired[view.axis]], is_write=True)
    if view.axis not in by_array_axis:
        raise Mixing
    return access.step(view, by_array_axis[view.axis], is_write=True)
