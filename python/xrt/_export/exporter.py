"""Compiles each function and writes model.json, which docs/model-folders.md describes."""

import dataclasses
import os
import re
import shutil
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax

from xrt._export import folder, sample, tensor_files
from xrt._export.calling import Call
from xrt._export.checkpoint import Checkpoint, read_checkpoint
from xrt._export.deferred import Deferred
from xrt._export.function import BATCH, MAX_VARIANTS, Function, describe
from xrt._export.rows import row_keys
from xrt._export.signature import Traced, Traces, signature
from xrt._export.state import State
from xrt._export.target import Target, compile_to_bytes, export_settings
from xrt._export.tracing import Trace
from xrt._export.weights import Weights
from xrt._library import Error, create, lib
from xrt._progress import Status

_VERSION = 2
_WEIGHTS, _STATE, _SAMPLE = "weights.safetensors", "state.safetensors", "sample.safetensors"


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


@dataclasses.dataclass
class _Prepared:
    """A function that has passed every check that needs no compiling."""

    name: str
    call: Call
    named_weights: list[str | None]
    variants: list[Traced]
    entry: dict[str, Any]


class _Exporter:
    def __init__(self, place: Path, target: Target, status: Status, weights: Weights) -> None:
        self.place, self.target, self.status, self.weights = place, target, status, weights
        self.state = State()
        self.sample: dict[str, Deferred] = {}
        self._variant_count = self._compiled_count = 0

    def prepare(self, name: str, function: Function) -> _Prepared:
        self._variant_count += len(function.variants)
        if self._variant_count > MAX_VARIANTS:
            raise ValueError(
                f"a model can have {MAX_VARIANTS} variants over all its functions; use fewer sizes"
            )
        call = Call(function)
        named_weights = self.weights.add_named(name, call.leaves)
        self.state.add(name, call)
        traces, variants = Traces(call, self.target), []
        for sizes in function.variants:
            self.status.text = f"tracing {name} {describe(sizes)}".strip()
            variants.append(traces.at(sizes))
        entry = {
            "name": name,
            **signature(traces),
            "float_types": sample.float_types(variants[0].trace.jaxpr),
        }
        self.status.text = f"checking whether the rows of {name} interact"
        return _Prepared(name, call, named_weights, variants, entry | row_keys(traces, entry))

    def _compile(self, prepared: _Prepared, variant: Traced) -> dict[str, Any]:
        name, function, traced = prepared.name, prepared.call.function, variant.trace
        self._compiled_count += 1
        what = f"{name} {describe(variant.sizes)}".strip()
        self.status.text = f"compiling {what}, variant {self._compiled_count} of {self._variant_count}"
        stem = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:100]
        options = self.target.options(traced.mesh.size) | function.compiler_options
        executable = compile_to_bytes(_lower(traced, stem), options)
        suffix = f".{'x'.join(map(str, variant.sizes.values()))}.xla" if variant.sizes else ".xla"
        while (file := self.place / (stem + suffix)).exists():
            stem += "_"
        file.write_bytes(executable)
        named = prepared.named_weights
        closed_over = self.weights.add_closed_over(name, function.function, traced.closed_over, named)
        sizes = {"sizes": dict(variant.sizes)} if variant.sizes else {}
        return {**sizes, "executable": file.name, "parameters": [*closed_over, *named]}

    def compile(self, prepared: _Prepared) -> None:
        prepared.entry["variants"] = [self._compile(prepared, variant) for variant in prepared.variants]

    def add_sample(self, prepared: _Prepared) -> None:
        self.status.text = f"computing a sample of {prepared.name} with JAX"
        weights = [None if name is None else self.weights.arrays[name] for name in prepared.named_weights]
        try:
            arrays = sample.compute(prepared.call, prepared.entry, weights, self.state.initial)
        except sample.Unavailable as reason:
            prepared.entry["no_sample"] = str(reason)
            if prepared.call.function.sample == "examples":
                warnings.warn(f"{prepared.name} gets no sample: {reason}", stacklevel=4)
        else:
            self.sample |= {f"{prepared.name}/{name}": array for name, array in arrays.items()}

    def write_arrays(self, is_shapes_only: bool) -> dict[str, Any]:
        """Returns the manifest's keys for the files that it wrote."""
        contents = {_WEIGHTS: self.weights.arrays, _STATE: self.state.initial, _SAMPLE: self.sample}
        writers = {
            file: tensor_files.Writer(self.place / file, each) for file, each in contents.items() if each
        }
        for file, writer in writers.items():

            def show(done: int, total: int, file: str = file) -> None:
                self.status.text = f"writing {file}, {done >> 20} of {total >> 20} MiB"

            if is_shapes_only and file == _WEIGHTS:
                writer.leave_hole()
            else:
                writer.write_arrays(show)
        model_id = tensor_files.model_id(writers.values())
        for writer in writers.values():
            writer.write_header(model_id)
        keys: dict[str, Any] = {"weights": [_WEIGHTS] if _WEIGHTS in writers else [], "weights_id": model_id}
        if state := self.state.entry():
            keys["state"] = {"file": _STATE, **state} if _STATE in writers else state
        return keys | ({"sample": _SAMPLE} if _SAMPLE in writers else {})


def _check(place: Path) -> None:
    try:
        create(lib.model_load, lib.model_destroy, bytes(place), None)
    except Error as error:
        message = str(error).replace(f"{place}/", "")
        if error.status != "XRT_UNSUPPORTED":
            raise Error(message, error.status) from None
        # It may lack only a handler that the application will register.
        warnings.warn(f"xrt cannot run the model as it is: {message}", stacklevel=4)


def _warn_if_rows_interact(prepared: _Prepared) -> None:
    function, entry = prepared.call.function, prepared.entry
    is_settled = BATCH in function.independent or BATCH in entry.get("padding", ())
    if (reason := entry.get("reasons", {}).get(BATCH)) and not is_settled:
        warnings.warn(
            f"requests to {prepared.name} will not be merged or padded, as {reason}. If each output row does "
            "depend only on its own input row, pass independent=True; if not, independent=False says so",
            stacklevel=4,
        )


def export_functions(
    functions: Mapping[str, Function],
    path: Path,
    target_name: str | os.PathLike[str] | None,
    *,
    checkpoint: Checkpoint | None = None,
    shapes_only: bool = False,
    extra: Mapping[str, Any] | None = None,
    files: Mapping[str, Path | bytes] | None = None,
) -> Path:
    """`extra` has more keys for the manifest, and `files` more files that are replaced with the model."""
    target = Target.find(target_name)
    source = (
        checkpoint if checkpoint is None or isinstance(checkpoint, Mapping) else read_checkpoint(checkpoint)
    )
    with Status() as status, folder.replacing(path) as place, export_settings():
        exporter = _Exporter(place, target, status, Weights(source, shapes_only))
        # All named weights are known before any closed-over array, which may be one of them.
        prepared = [exporter.prepare(name, function) for name, function in functions.items()]
        for each in prepared:
            _warn_if_rows_interact(each)
        for each in prepared:
            exporter.compile(each)
            if each.call.function.sample is not None and not shapes_only:
                exporter.add_sample(each)
        for name, content in (files or {}).items():
            if isinstance(content, bytes):
                (place / name).write_bytes(content)
            else:
                shutil.copyfile(content, place / name)
        manifest = {
            "format": folder.FORMAT,
            "version": _VERSION,
            "producer": f"JAX {jax.__version__}",
            **exporter.write_arrays(shapes_only),
            **({"files": list(files)} if files else {}),
            **(extra or {}),
            "functions": [each.entry for each in prepared],
        }
        if "state" not in manifest and all(each.size_names in ([], [BATCH]) for each in functions.values()):
            manifest["version"] = 1
            for variant in (variant for each in prepared for variant in each.entry["variants"]):
                variant |= {"batch_size": variant.pop("sizes")[BATCH]} if "sizes" in variant else {}
        folder.write_manifest(place / folder.MANIFEST, manifest)
        status.text = "checking the model, and putting it in place"
        _check(place)
    return path
