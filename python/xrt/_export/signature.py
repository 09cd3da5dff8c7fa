"""A function's inputs and outputs as model.json lists them, with the named sizes found by tracing."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import jax

from xrt import _trees
from xrt._export.arguments import Leaf, distinct
from xrt._export.calling import Call, Result
from xrt._export.function import BATCH, Sizes, describe
from xrt._export.state import State
from xrt._export.target import Target
from xrt._export.tracing import Argument, Trace, physical, trace_flat
from xrt._export.updates import report_lost_updates
from xrt._signature import type_name


@dataclasses.dataclass
class Traced:
    sizes: Sizes
    trace: Trace
    result: Result

    @property
    def outputs(self) -> list[Any]:
        return list(jax.tree.leaves(self.trace.result))


class Traces:
    """A function traced at any sizes, each only once."""

    def __init__(self, call: Call, target: Target) -> None:
        self.call, self._target = call, target
        self._found: dict[tuple[int, ...], Traced] = {}

    def at(self, sizes: Sizes) -> Traced:
        key = tuple(sizes[name] for name in self.call.function.size_names)
        if key not in self._found:
            call = self.call
            arguments = [
                Argument(leaf.abstract(sizes), leaf.sharding, leaf.is_donated, leaf.is_weight)
                for leaf in call.leaves
            ]
            # JAX would take a function that it knows from its cache, and `flat` must run to set the result.
            settings = arguments, self._target, call.function.mesh
            traced = trace_flat(lambda *arrays: call.flat(*arrays), *settings, call.out_shardings)
            if call.suspects and not self._found:
                jaxpr = trace_flat(lambda *arrays: call.suspects_values(*arrays), *settings).jaxpr
                report_lost_updates(jaxpr, call.leaves, call.suspects)
            self._found[key] = Traced(sizes, traced, call.result)
        return self._found[key]

    def attempt(self, sizes: Sizes) -> Traced | None:
        """For sizes that the user did not ask for, at which the function may not be defined."""
        try:
            return self.at(sizes)
        except Exception:
            return None

    def beside(self, sizes: Sizes, name: str) -> Traced | None:
        """A trace that differs in this size alone. Smaller sizes come last, as JAX treats 1 specially."""
        size = sizes[name]
        others = [each for each in (2 * size, size + 1, size // 2, size - 1) if each > 0]
        return next(filter(None, (self.attempt({**sizes, name: other}) for other in others)), None)


def groups(variants: Sequence[Sizes], name: str) -> list[list[Sizes]]:
    """The variants that differ in this size alone, by its rising value."""
    found: dict[tuple[int, ...], list[Sizes]] = {}
    for sizes in sorted(variants, key=lambda each: each[name]):
        found.setdefault(tuple(size for other, size in sizes.items() if other != name), []).append(sizes)
    return list(found.values())


def _telling_traces(traces: Traces) -> Iterator[Traced]:
    """It takes two values of a size to tell its axes from others that happen to be as long."""
    function = traces.call.function
    yield from map(traces.at, function.variants)
    for name in function.size_names:
        if all(len(group) == 1 for group in groups(function.variants, name)):
            first = function.variants[0]
            if (other := traces.beside(first, name)) is None:
                raise ValueError(
                    f"the function works only for {name}={first[name]}, so it has no such size; leave it out"
                )
            yield other


def _output(name: str, found: Sequence[Traced], index: int) -> dict[str, Any]:
    avals = [physical(each.outputs[index]) for each in found]
    named = {tuple(each.sizes[size] for each in found): size for size in found[0].sizes}
    columns = zip(*(aval.shape for aval in avals), strict=False)
    shape = [column[0] if len(set(column)) == 1 else named.get(column) for column in columns]
    if None in shape or shape.count(BATCH) > 1 or len({(aval.ndim, aval.dtype) for aval in avals}) > 1:
        shapes = " and ".join(
            f"{aval.dtype}{list(aval.shape)} for {describe(each.sizes)}"
            for aval, each in zip(avals, found, strict=True)
        )
        sizes = "the batch" if list(found[0].sizes) == [BATCH] else "each named size"
        raise ValueError(f"{name} must have {sizes} as one axis of its own, or not at all, but is {shapes}")
    return {"name": name, "type": type_name(avals[0].dtype), "shape": shape}


def _input(leaf: Leaf) -> dict[str, Any]:
    aval = physical(leaf.abstract({}))
    shape = [leaf.axes.get(axis, size) for axis, size in enumerate(aval.shape)]
    if shape.count(BATCH) > 1:
        raise ValueError(f"{leaf.name} can have only one batch axis")
    return {"name": leaf.name, "type": type_name(aval.dtype), "shape": shape}


def show(tensor: dict[str, Any]) -> str:
    return f"{tensor['type']}[{', '.join(map(str, tensor['shape']))}]"


def _merge(tree: _trees.Tree, other: _trees.Tree) -> bool:
    """Whether two results have one structure. Adds the other's messages, which checkify may number anew."""
    if not (isinstance(tree, dict) and isinstance(other, dict)):
        return bool(tree == other)
    if any(tree.get(key) != other.get(key) for key in {*tree, *other} - {"children", "checks"}):
        return False
    for check, other_check in zip(tree.get("checks", ()), other.get("checks", ()), strict=True):
        check["messages"] = other_check["messages"] | check["messages"]
    return all(map(_merge, tree["children"], other["children"]))


def _closed_over_state(trace: Trace, state: State) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The inputs and outputs for the refs that the function closes over."""
    avals = [physical(aval) for _, aval in trace.closed_over]
    tensors = {
        index: {"name": name, "type": type_name(aval.dtype), "shape": list(aval.shape), "state": True}
        for index, (name, aval) in enumerate(zip(state.ref_names(trace), avals, strict=True))
        if name is not None
    }
    return list(tensors.values()), [tensors[index] for index in trace.mutated]


def signature(traces: Traces, state: State) -> dict[str, Any]:
    call, found = traces.call, list(_telling_traces(traces))
    result = found[0].result
    for each in found[1:]:
        if not _merge(result.tree, each.result.tree):
            raise ValueError(
                f"the result's structure changes from {describe(found[0].sizes)} to {describe(each.sizes)}"
            )
    if not result.names and not found[0].trace.mutated:
        raise ValueError("the function returns no array")
    outputs = [_output(name, found, index) for index, name in enumerate(result.names)]
    inputs, written = refs = _closed_over_state(found[0].trace, state)
    if any(_closed_over_state(each.trace, state) != refs for each in found):
        raise ValueError("the function must use the same refs, in the same order, at every size")
    outputs += written
    updated = {*(leaf.name for leaf in call.updated), *(each["name"] for each in written)}
    if both := sorted(updated.intersection(result.names[len(call.updated) :])):
        raise ValueError(
            f"the result has {both[0]}, which is also the name of state or a ref; change that key"
        )
    distinct((each["name"] for each in outputs), "outputs")
    for leaf in call.leaves:
        if leaf.is_weight:
            continue
        inputs.append(_input(leaf))
        if leaf.output is not None and (new := outputs[leaf.output]) != inputs[-1]:
            raise ValueError(
                f"{leaf.name} is updated in place, so it must stay {show(inputs[-1])}, not {show(new)}"
            )
        if leaf.is_state and leaf.output is not None:
            inputs[-1]["state"] = outputs[leaf.output]["state"] = True
    return {"inputs": inputs, "outputs": outputs, "arguments": call.argument_tree, "result": result.tree}
