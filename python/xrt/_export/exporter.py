"""Compiles each function and writes model.json, which docs/model-folders.md describes."""

import json
import os
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from xrt import _trees
from xrt._export import folder
from xrt._export.arguments import Leaf, argument_tree, distinct, list_leaves, without_weights
from xrt._export.function import Function
from xrt._export.target import Target, compile_to_bytes, export_settings
from xrt._export.tracing import Trace, physical, trace
from xrt._export.weights import Weights
from xrt._library import Error, create, lib
from xrt._progress import Status
from xrt._signature import type_name

_VERSION = 1
_WEIGHTS = "weights.safetensors"


def _entry(name: str, by_batch_size: Mapping[int, Any]) -> dict[str, Any]:
    """An input or output, from its abstract value at each batch size."""
    avals = list(map(physical, by_batch_size.values()))
    shapes = [aval.shape for aval in avals]
    shape = [
        sizes[0] if len(set(sizes)) == 1 else "batch" if sizes == tuple(by_batch_size) else None
        for sizes in zip(*shapes, strict=False)
    ]
    if None in shape or shape.count("batch") > 1 or len({(aval.ndim, aval.dtype) for aval in avals}) > 1:
        found = " and ".join(f"{each} for {size}" for size, each in zip(by_batch_size, shapes, strict=True))
        raise ValueError(f"{name} must have the batch as one axis of its own, or not at all, but is {found}")
    return {"name": name, "type": type_name(avals[0].dtype), "shape": shape}


def _signature(function: Function, traces: Mapping[int, Trace]) -> dict[str, Any]:
    first = next(iter(traces.values()))
    tree = first.output_tree
    if any(each.output_tree != tree for each in traces.values()):
        raise ValueError("the result's structure changes with the batch size")
    has_names = isinstance(tree, dict) and tree["kind"] in ("dict", "record")
    names = distinct(_trees.leaf_names(tree, "" if has_names else "output"), "outputs")
    if not names:
        raise ValueError("the function returns no array")
    results = {size: jax.tree.leaves(each.result) for size, each in traces.items()}
    arguments = argument_tree(function)
    inputs = {leaf.name: index for index, leaf in enumerate(first.leaves) if not leaf.is_weight}
    passed = without_weights(arguments, "", set(_trees.leaf_names(arguments, "")) - set(inputs))
    return {
        "inputs": [
            _entry(name, {size: each.avals[index] for size, each in traces.items()})
            for name, index in inputs.items()
        ],
        "outputs": [
            _entry(name, {size: leaves[index] for size, leaves in results.items()})
            for index, name in enumerate(names)
        ],
        "arguments": _trees.container("tuple", [], []) if passed is ... else passed,
        "result": tree,
    }


def _lower(traced: Trace, name: str) -> Any:
    if any("Ordered" in type(effect).__name__ for effect in traced.jaxpr.effects):
        raise ValueError("the function has an ordered effect, such as a print; pass ordered=False")
    try:
        return traced.lower(name)
    except RuntimeError as error:
        if "Unknown backend" not in str(error):
            raise
        raise ValueError(
            "JAX needs a GPU to compile this function, as it does for a Python callback or a debug print; "
            "remove those, or export where there is one"
        ) from error


class _Exporter:
    def __init__(self, place: Path, target: Target, status: Status) -> None:
        self.place, self.target, self.status = place, target, status
        self.weights = Weights()

    def add_weights(self, leaves: Sequence[Leaf]) -> list[str | None]:
        return [
            self.weights.add(leaf.value, physical(leaf.abstract(0)).dtype, leaf.name)
            if leaf.is_weight
            else None
            for leaf in leaves
            if not leaf.is_static
        ]

    def _parameters(self, traced: Trace) -> list[str | None]:
        closed_over = [self.weights.add(value, aval.dtype, None) for value, aval in traced.closed_over]
        return [*closed_over, *self.add_weights(traced.leaves)]

    def _variant(self, name: str, batch_size: int, traced: Trace) -> dict[str, Any]:
        self.status.text = f"compiling {name}" + (f" for batch size {batch_size}" if batch_size else "")
        stem = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:100]
        options = self.target.options(traced.mesh.size) | traced.function.compiler_options
        executable = compile_to_bytes(_lower(traced, stem), options)
        while (file := self.place / (f"{stem}.{batch_size}.xla" if batch_size else f"{stem}.xla")).exists():
            stem += "_"
        file.write_bytes(executable)
        size = {"batch_size": batch_size} if batch_size else {}
        return {**size, "executable": file.name, "parameters": self._parameters(traced)}

    def function(self, name: str, function: Function, leaves: Sequence[Leaf]) -> dict[str, Any]:
        self.status.text = f"tracing {name}"
        sizes = function.batch_sizes or [0]
        # It takes two sizes to tell a batch axis from another of the same size.
        traced_sizes = [sizes[0], 2 * sizes[0]] if len(function.batch_sizes) == 1 else sizes
        traces = {size: trace(function, leaves, size, self.target) for size in traced_sizes}
        signature = _signature(function, traces)
        return {
            "name": name,
            **signature,
            "variants": [self._variant(name, size, traces[size]) for size in sizes],
        }


def _check(place: Path) -> None:
    try:
        create(lib.model_load, lib.model_destroy, bytes(place), None)
    except Error as error:
        message = str(error).replace(f"{place}/", "")
        if error.status != "XRT_UNSUPPORTED":
            raise Error(message, error.status) from None
        # It may lack only a handler that the application will register.
        warnings.warn(f"xrt cannot run the model as it is: {message}", stacklevel=4)


def export_functions(
    functions: Mapping[str, Function], path: Path, target_name: str | os.PathLike[str] | None
) -> Path:
    target = Target.find(target_name)
    with folder.replacing(path) as place, Status() as status, export_settings():
        exporter = _Exporter(place, target, status)
        leaves = {name: list_leaves(function) for name, function in functions.items()}
        # Named weights come first, so that a function that closes over one finds it.
        status.text = "collecting the weights"
        for listed in leaves.values():
            exporter.add_weights(listed)
        entries = [exporter.function(name, function, leaves[name]) for name, function in functions.items()]
        status.text = "writing the weights"
        if exporter.weights.arrays:
            exporter.weights.save(place / _WEIGHTS)
        manifest = {
            "format": folder.FORMAT,
            "version": _VERSION,
            "producer": f"JAX {jax.__version__}",
            "weights": [_WEIGHTS] if exporter.weights.arrays else [],
            "functions": entries,
        }
        (place / folder.MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n")
        _check(place)
    return path
