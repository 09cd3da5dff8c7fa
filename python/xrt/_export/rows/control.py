"""The rules for inputs, loops, branches and `shard_map`."""

from xrt._export.rows.graph import Loop
from xrt._export.rows.steps import Mixing, Step, View, across, along, squeezed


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
        return Step(None, [View(value, view.count, loop=loop)])
    operand = view.of(value, None if view.axis is None else view.axis - 1)
    return Step(None if loop.length == 1 else _form(view, loop), [operand])


def shard(view: View) -> Step:
    spec = tuple(view.node.parameters["spec"])
    if view.axis is not None and view.axis < len(spec) and spec[view.axis] is not None:
        raise Mixing("splits the rows over devices, which the proof does not follow")
    return along(view, [view.axis])
