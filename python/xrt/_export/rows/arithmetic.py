"""The rules for primitives that compute."""

from collections.abc import Sequence

from xrt._export.arguments import is_key
from xrt._export.rows.control import check_devices
from xrt._export.rows.graph import Node
from xrt._export.rows.steps import (
    Mixing,
    Step,
    View,
    across,
    aligned,
    along,
    frozen,
    long_axes,
    plain,
    squeezed,
)


def elementwise(view: View) -> Step:
    """An operand has the result's rank, with 1 along axes where it is repeated, or is a scalar."""
    node, long, operands, patterns = view.node, long_axes(view.shape), [], []
    for each in node.operands:
        if each.shape and len(each.shape) != len(node.shape):
            raise Mixing
        has_axis = view.axis is not None and each.shape and each.shape[view.axis] != 1
        operands.append(operand := view.of(each, view.axis if has_axis else None))
        patterns.append((each.dtype, tuple(bool(each.shape) and operand.shape[axis] != 1 for axis in long)))
    form = node.kind, node.index, node.dtype, squeezed(view.shape), tuple(patterns), frozen(node.parameters)
    return Step(form, operands)


def convert(view: View) -> Step:
    step = elementwise(view)
    return step._replace(form=None) if view.node.dtype == view.node.operands[0].dtype else step


def _leading(view: View, count: int) -> Step:
    """The first axes count separate problems."""
    rank = max(len(each.shape) for each in (view.node, *view.node.operands))
    return across(view, dict.fromkeys(range(count, rank), "along"))


def bitcast(view: View) -> Step:
    return _leading(view, min(len(view.node.shape), len(view.node.operands[0].shape)))


def _check_generator(view: View) -> None:
    # Under vmap, XLA's own generator draws for all keys from the first.
    names = [str(each.dtype) for each in (view.node, *view.node.operands) if is_key(each)]
    if view.axis is not None and not all(
        "fry" in name or "phx" in name or "philox" in name for name in names
    ):
        raise Mixing(f"uses {names[0]}, whose numbers depend on the other keys of the batch")


def per_key(view: View) -> Step:
    _check_generator(view)
    if view.axis is not None and view.axis >= len(view.node.operands[0].shape):
        raise Mixing("draws random numbers for all rows together")
    return across(view, {})


def fold_in(view: View) -> Step:
    _check_generator(view)
    return elementwise(view)


def reduce(view: View) -> Step:
    node = view.node
    key = "dimensions" if node.kind == "reduce" else "axes"
    kept = [axis for axis in range(len(node.operands[0].shape)) if axis not in node.parameters[key]]
    axis = None if view.axis is None else kept[view.axis]
    operands = [view.of(each, axis if each.shape else None) for each in node.operands]
    axes = tuple((length, each in kept) for each, length in enumerate(operands[0].shape) if length != 1)
    return Step((node.kind, node.index, node.dtype, axes, frozen({**node.parameters, key: None})), operands)


def on_one_axis(view: View) -> Step:
    """Sorts, running totals and top-k."""
    parameters, keys = view.node.parameters, ("axis", "dimension", "reduction_dimension")
    axis = next((parameters[key] for key in keys if key in parameters), -1)
    return across(view, {axis % len(view.node.shape): "along"}, *keys)


def reverse(view: View) -> Step:
    return across(view, dict.fromkeys(view.node.parameters["dimensions"], "along"), "dimensions")


def window(view: View) -> Step:
    parameters = view.node.parameters
    keys = [
        key
        for key in ("window_dimensions", "window_strides", "base_dilation", "window_dilation")
        if key in parameters
    ]
    by_axis = enumerate(zip(parameters["padding"], *(parameters[key] for key in keys), strict=True))
    notes = {axis: each for axis, each in by_axis if any(each[0]) or set(each[1:]) != {1}}
    return across(view, notes, "padding", *keys)


def fft(view: View) -> Step:
    return _leading(view, len(view.node.shape) - len(view.node.parameters["fft_lengths"]))


def matrices(view: View) -> Step:
    return _leading(view, len(view.node.operands[0].shape) - 2)


def vectors(view: View) -> Step:
    return _leading(view, len(view.node.operands[0].shape) - 1)


def triangular_solve(view: View) -> Step:
    """Each right-hand side is solved by itself."""
    rank, (matrix, sides) = len(view.node.shape), view.node.operands
    if view.axis != rank - (1 if view.node.parameters["left_side"] else 2):
        return matrices(view)
    return aligned(
        view, [view.of(matrix, None), view.of(sides, view.axis)], {rank - 2: "along", rank - 1: "along"}
    )


def product(view: View, node: Node, order: Sequence[int]) -> Step:
    """A `dot_general` with its result's axes in this order. JAX orders the operands by their shapes."""
    contracted, batched = node.parameters["dimension_numbers"]
    long, position = long_axes(view.shape), len(batched[0])
    sides = []
    for operand, summed, shared in zip(node.operands, contracted, batched, strict=True):
        free = [axis for axis in range(len(operand.shape)) if axis not in (*summed, *shared)]
        places = [*range(len(shared)), *range(position, position + len(free))]
        targets = {
            int(axis): order.index(place) for axis, place in zip((*shared, *free), places, strict=True)
        }
        position += len(free)
        row = view.of(operand, next((axis for axis, target in targets.items() if target == view.axis), None))
        sums = [axis for axis in summed if operand.shape[axis] != 1]
        labels = tuple(
            (long.index(targets[axis]) if axis in targets else -1 - sums.index(axis), row.shape[axis])
            for axis in long_axes(row.shape)
        )
        sides.append(((labels, str(operand.dtype)), row))
    sides.sort(key=lambda side: side[0])
    settings = frozen({**node.parameters, "dimension_numbers": None})
    return Step(
        ("product", node.dtype, tuple(form for form, _ in sides), settings), [row for _, row in sides]
    )


def dot_general(view: View) -> Step:
    return product(view, view.node, range(len(view.node.shape)))


def convolution(view: View) -> Step:
    parameters, (image, kernel) = view.node.parameters, view.node.operands
    image_axes, kernel_axes, result_axes = parameters["dimension_numbers"]
    if view.axis is None:
        return along(view, [None, None])
    if parameters["batch_group_count"] != 1:
        raise Mixing
    role = result_axes.index(view.axis)
    if role == 1:
        # vmap gives each row its own kernel by making it some features, and its own image too by a group.
        periods, groups = view.node.shape[view.axis] // view.inner, parameters["feature_group_count"]
        if view.node.shape[view.axis] // groups % view.block == 0:
            return along(view, [None, kernel_axes[0]])
        if groups % periods:
            raise Mixing
        operands = [
            view.of(image, image_axes[1], image.shape[image_axes[1]] // periods),
            view.of(kernel, kernel_axes[0]),
        ]
        return plain(view, operands, feature_group_count=groups // view.count)
    if role > 1:
        steps = [parameters[key][role - 2] for key in ("window_strides", "lhs_dilation")]
        if any(parameters["padding"][role - 2]) or {*steps, kernel.shape[kernel_axes[role]]} != {1}:
            raise Mixing
    return along(view, [image_axes[role], None])


def fused_attention(view: View) -> Step:
    """cuDNN's takes queries, keys, values, a bias and lengths. Operands that are not in use are empty."""
    node = view.node
    if view.axis is None:
        return along(view, [None] * len(node.operands))
    is_used = [0 not in each.shape for each in node.operands]
    if (
        view.axis != 0
        or any(is_used[6:])
        or node.parameters["dropout_rate"]
        or node.parameters.get("score_mod")
    ):
        raise Mixing
    return along(view, [0 if each.shape[:1] == node.shape[:1] else None for each in node.operands])


def collective(view: View) -> Step:
    check_devices(view)
    parameters = view.node.parameters
    axis, operand = view.axis, view.node.operands[view.node.index]
    joined = parameters.get("all_gather_dimension", parameters.get("scatter_dimension"))
    if axis is not None and joined is not None:
        change = len(operand.shape) - len(view.node.shape)
        if axis == joined and change <= 0:
            raise Mixing
        axis += change * (axis >= joined)
    return plain(view, [view.of(operand, axis)])
