"""Proves that each output row depends only on its own input row, and is the same at every size.

Only then may a server merge its clients' requests, or pad one. What the proof cannot see counts as mixing.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from xrt._export import jaxprs
from xrt._export.arguments import Leaf
from xrt._export.declare import DECLARED_TO_INTERACT, check_single_axis
from xrt._export.function import Sizes
from xrt._export.rows import rules
from xrt._export.rows.graph import Graph, Node
from xrt._export.rows.proof import NotProved, Rows, compare, describe
from xrt._export.rows.steps import squeezed
from xrt._export.signature import Traced, Traces, groups
from xrt._export.tracing import physical

# Python code can branch on a size, which only a trace at that size shows. Sizes that would be padded are
# traced from the smallest up, until their graphs have this many values or there are this many of them.
_EXTRA_VALUES, _EXTRA_TRACES = 2000, 64
_ALWAYS_TRACED = 3
_HARMLESS_EFFECTS = ("debug_callback", "debug_print", "dce_sink", *rules.RULES)


def _axis(tensor: Mapping[str, Any], size: str) -> int | None:
    return tensor["shape"].index(size) if size in tensor["shape"] else None


def _refuse_effects(jaxpr: Any) -> None:
    for equation in jaxprs.equations(jaxpr):
        is_own = equation.effects and not any(body.effects for body in jaxprs.nested(equation))
        if is_own and equation.primitive.name not in _HARMLESS_EFFECTS:
            node = Node("", (), None, [], {}, equation=equation, site=equation)
            raise NotProved(f"{describe(node)} has an effect that the proof cannot see into")


def _rows(traced: Traced, leaves: Sequence[Leaf], entry: Mapping[str, Any], size: str) -> Rows:
    count, jaxpr = traced.sizes[size], traced.trace.jaxpr
    found = [physical(aval).shape for aval in jaxpr.out_avals]
    wanted = [tuple(traced.sizes.get(each, each) for each in tensor["shape"]) for tensor in entry["outputs"]]
    if found != wanted and (count > 1 or list(map(squeezed, found)) != list(map(squeezed, wanted))):
        raise NotProved(f"the result has other shapes at {size}={count}")
    _refuse_effects(jaxpr)
    axes = [next((axis for axis, name in leaf.axes.items() if name == size), None) for leaf in leaves]
    return Rows(Graph(jaxpr, axes), count, [_axis(tensor, size) for tensor in entry["outputs"]])


def _others(traces: Traces, group: Sequence[Sizes], size: str, extra_count: int) -> Iterator[Traced]:
    """The traces that the largest of a group must agree with."""
    yield from map(traces.at, group[:-1])
    exported = {sizes[size] for sizes in group}
    padded = (count for count in range(1, group[-1][size]) if count not in exported)
    is_compared = len(group) > 1
    for _, count in zip(range(extra_count), padded, strict=False):
        if traced := traces.attempt({**group[-1], size: count}):
            is_compared = True
            yield traced
    if not is_compared:
        if (traced := traces.beside(group[-1], size)) is None:
            raise NotProved(f"the function can be traced only at {size}={group[-1][size]}")
        yield traced


def prove(traces: Traces, entry: Mapping[str, Any], size: str) -> str | None:
    """Returns why the rows along a size are not known to be independent, or None if they are."""
    try:
        check_single_axis(entry, size)
    except ValueError as error:
        return str(error).partition(", as ")[2]
    listed = groups(traces.call.function.variants, size)
    try:
        for group in listed:
            largest = _rows(traces.at(group[-1]), traces.call.leaves, entry, size)
            # The trace by itself comes first, as that tells best where rows mix.
            compare(largest, largest, size)
            affordable = min(_EXTRA_VALUES // (largest.graph.size + 1), _EXTRA_TRACES) // len(listed)
            for traced in _others(
                traces, group, size, max(affordable, _ALWAYS_TRACED if group is listed[0] else 1)
            ):
                other = _rows(traced, traces.call.leaves, entry, size)
                if largest.count == 1:
                    compare(other, other, size)
                compare(largest, other, size)
    except NotProved as reason:
        return str(reason)
    except (LookupError, TypeError, ValueError, AttributeError, RecursionError) as error:
        # Another release of JAX may give a primitive other parameters. That must not fail the export.
        return f"the proof cannot read this program ({type(error).__name__}: {error})"
    return None


def row_keys(traces: Traces, entry: Mapping[str, Any]) -> dict[str, Any]:
    """What the manifest says about merging and padding along each of a function's sizes."""
    function = traces.call.function
    independent, padding, reasons = [], dict(function.padding), {}
    for size in function.size_names:
        if function.independent.get(size):
            check_single_axis(entry, size)
            independent.append(size)
        elif reason := DECLARED_TO_INTERACT if size in function.independent else prove(traces, entry, size):
            reasons[size] = reason
        elif any(tensor.get("state") for tensor in entry["inputs"]):
            # Two calls that are merged would update the state once.
            padding.setdefault(size, "copy")
            reasons[size] = "the function has state"
        else:
            independent.append(size)
    keys = {"independent": independent, "padding": padding, "reasons": reasons}
    return {key: value for key, value in keys.items() if value}
