"""The rules for inputs, loops, branches and `shard_map`."""

import math

from xrt._export.rows.graph import Loop
from xrt._export.rows.steps import Mixing, Step, View, across, plain, squeezed


def argument(view: View) -> Step:
    axis = view.node.parameters["axis"] if view.count > 1 else None
    if view.axis != axis:
        raise Mixing
    return Step(("input", view.node.index), [])


def branch(view: View) -> Step:
    return across(view, {})


def _form(view: View, loop: Loop) -> tuple[object, ...]:
    return view.node.kind, loop.depth, loop.length, loop.is_reversed, squeezed(view.shape)


def carry(view: View) -> Step:
    loop, (initial, updated) = view.node.parameters["loop"], view.node.operands
    if view.loop is loop:
        raise Mixing("carries a value from one row to the next")
    if view.loop is not None and view.loop.depth > loop.depth:
        # The loop that takes one row in each turn has been left, and may be entered anew from here.
        view = view._replace(loop=None)
    if loop.length == 1:
        return Step(None, [view.of(initial, view.axis)])
    operands = [view.of(initial, view.axis), view.of(updated, view.axis)]
    if loop.predicate is None:
        return Step(_form(view, loop), operands)
    # Under vmap the predicate has the carry's leading axes, and each of its elements ends its own part.
    has_axis = view.axis is not None and view.axis < len(loop.predicate.shape)
    predicate = view.of(loop.predicate, view.axis if has_axis else None)
    return Step((_form(view, loop), squeezed(predicate.shape)), [*operands, predicate])


def loop_exit(view: View) -> Step:
    loop, [carried] = view.node.parameters["loop"], view.node.operands
    if loop.length == 1:
        return Step(None, [view.of(carried.operands[1], view.axis)])
    return Step(_form(view, loop), [view.of(carried, view.axis)])


def element(view: View) -> Step:
    loop, [array] = view.node.parameters["loop"], view.node.operands
    if view.loop is loop:
        return Step(None, [view.of(array, 0, 1)])
    operand = view.of(array, None if view.axis is None else view.axis + 1)
    return Step(None if loop.length == 1 else _form(view, loop), [operand])


def stacked(view: View) -> Step:
    loop, [value] = view.node.parameters["loop"], view.node.operands
    if view.axis == 0:
        if loop.length != view.count:
            raise Mixing
        # As in lax.map: the row is what its own turn gives.
        return Step(None, [view.of(value, None)._replace(loop=loop)])
    operand = view.of(value, None if view.axis is None else view.axis - 1)
    return Step(None if loop.length == 1 else _form(view, loop), [operand])


def _mesh_axes(view: View) -> list[tuple[str, ...]]:
    """For each axis of a value that enters or leaves `shard_map`, the mesh's axes over which it is split."""
    spec = [*view.node.parameters["spec"], *[None] * len(view.node.shape)][: len(view.node.shape)]
    return [() if each is None else each if isinstance(each, tuple) else (each,) for each in spec]


def _device_count(view: View, names: tuple[str, ...]) -> int:
    return math.prod(size for name, size in view.node.parameters["mesh"] if name in names)


def unshard(view: View) -> Step:
    [part] = view.node.operands
    if view.spread:
        raise Mixing("is nested in another that splits the rows, which the proof does not follow")
    if view.axis is None or not (spread := _mesh_axes(view)[view.axis]):
        return plain(view, [view.of(part, view.axis)])
    count, rest = divmod(view.count, _device_count(view, spread))
    if rest or view.node.shape[view.axis] != view.block:
        raise Mixing
    inside = View(part, count, view.axis, view.inner) if count > 1 else View(part, 1)
    return plain(view, [inside._replace(spread=spread)])


def shard(view: View) -> Step:
    [whole], names = view.node.operands, _mesh_axes(view)
    if not view.spread:
        if view.axis is not None and names[view.axis]:
            raise Mixing
        return plain(view, [view.of(whole, view.axis)])
    outside = View(whole, view.count * _device_count(view, view.spread))
    split = [axis for axis, each in enumerate(names) if set(each) & set(view.spread)]
    if not split and view.axis is None:
        return plain(view, [outside])
    if len(split) != 1 or names[split[0]] != view.spread:
        raise Mixing
    inner = view.node.shape[split[0]] // view.count
    if view.count > 1 and (view.axis, view.inner) != (split[0], inner):
        raise Mixing
    return plain(view, [outside.of(whole, split[0], inner)])


def check_devices(view: View) -> None:
    """For an operation that involves the other devices along some axes of the mesh."""
    names = view.node.parameters.get("axes", view.node.parameters.get("axis_name"))
    if any(
        isinstance(each, int) or each in view.spread
        for each in (names if isinstance(names, tuple | list) else [names])
    ):
        raise Mixing("works across the devices that the rows are split over")


def axis_index(view: View) -> Step:
    check_devices(view)
    return plain(view, [])
