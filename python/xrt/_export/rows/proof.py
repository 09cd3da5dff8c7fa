"""Follows one row of each output back to the inputs, in two traces at once.

A row is independent if the walk reaches each input that has rows only at that same row. It is the same at two
sizes if both walks make equal steps. Loops are cycles, so a pair of values that comes up again is settled.
"""

import collections
import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xrt._export.rows import rules
from xrt._export.rows.graph import Graph, Node
from xrt._export.rows.sources import location
from xrt._export.rows.steps import Mixing, Step, View


class NotProved(Exception):
    """Its text names the operation and the user's line."""


class _Path(NamedTuple):
    """How the walk came to a value: from it, back up to an output."""

    view: View
    user: "_Path | None"

    def views(self) -> Iterator[View]:
        path: _Path | None = self
        while path is not None:
            yield path.view
            path = path.user


def describe(node: Node) -> str:
    if node.site is None:
        return "the function"
    name = node.equation.primitive.name
    if node.site is not node.equation and (outer := str(node.site.params.get("name", "")).strip("_")):
        name = name if outer == name else f"{name} in {outer}"
    return f"{name} at {where}" if (where := location(node.site)) else str(name)


def _passing(node: Node, operand: View) -> View | None:
    """The rows of a value that need just these rows of its operand, if there are any."""
    for axis, length in enumerate(node.shape):
        if length % operand.count:
            continue
        rest = length // operand.count
        small = [each for each in range(1, int(rest**0.5) + 1) if rest % each == 0]
        for inner in {*small, *(rest // each for each in small)}:
            try:
                if operand in rules.step(view := View(node, operand.count, axis, inner)).operands:
                    return view
            except Mixing:
                pass
    return None


def _where_rows_meet(views: Sequence[View]) -> Node:
    """Follows an input's rows towards the output that needs more of it, up to the step that loses them."""
    rows = View(views[0].node, views[0].count, views[0].node.parameters["axis"])
    meeting = None
    for view in views[1:]:
        if (found := _passing(view.node, rows)) is None:
            return view.node
        if (
            meeting is None
            and found != view
            and len({each for each in view.node.operands if each.has_rows}) > 1
        ):
            meeting = view.node
        rows = found
    return meeting or views[-1].node


def _blame(path: _Path, mixing: Mixing) -> NotProved:
    views = list(path.views())
    node = views[0].node
    if mixing.args:
        return NotProved(f"{describe(node)} {mixing.args[0]}")
    if node.has_rows:
        culprit = _where_rows_meet(views) if node.kind == "@input" else node
        return NotProved(f"{describe(culprit)} combines or moves rows")
    node = next((view.node for view in views if view.node.site is not None), node)
    return NotProved(f"{describe(node)} gives each row a value that depends on its position")


@dataclasses.dataclass
class Rows:
    """The outputs of one trace, which has `count` rows."""

    graph: Graph
    count: int
    axes: Sequence[int | None]
    """For each output, the axis along which its rows lie."""
    _steps: dict[View, Step] = dataclasses.field(default_factory=dict)

    def outputs(self) -> list[_Path]:
        pairs = zip(self.graph.outputs, self.axes, strict=True)
        return [_Path(View(node, self.count, axis if self.count > 1 else None), None) for node, axis in pairs]

    def advance(self, path: _Path) -> tuple[_Path, Step]:
        """Goes on to the next step that does something."""
        while True:
            if (step := self._steps.get(path.view)) is None:
                try:
                    step = self._steps[path.view] = rules.step(path.view)
                except Mixing as mixing:
                    raise _blame(path, mixing) from None
            if step.form is not None:
                return path, step
            path = _Path(step.operands[0], path)


def compare(first: Rows, second: Rows, size: str) -> None:
    """Raises `NotProved` unless the rows of both are independent, and are computed alike."""
    pending = collections.deque(zip(first.outputs(), second.outputs(), strict=True))
    seen = set()
    while pending:
        left, right = pending.popleft()
        (left, left_step), (right, right_step) = first.advance(left), second.advance(right)
        if (left.view, right.view) in seen:
            continue
        seen.add((left.view, right.view))
        if left_step.form != right_step.form or len(left_step.operands) != len(right_step.operands):
            nodes = [view.node for path in (left, right) for view in path.views()]
            node = next((each for each in nodes if each.site is not None), nodes[0])
            raise NotProved(
                f"{describe(node)} differs between {size}={second.count} and {size}={first.count}"
            )
        pairs = zip(left_step.operands, right_step.operands, strict=True)
        pending.extend((_Path(one, left), _Path(other, right)) for one, other in pairs)
