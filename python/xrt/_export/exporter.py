"""Compiles each function and writes model.json, which docs/model-folders.md describes."""

import dataclasses
import itertools
import os
import re
import shutil
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from xrt._export import folder, sample, tensor_files
from xrt._export.calling import Call
from xrt._export.checkpoint import Checkpoint, read_checkpoint
from xrt._export.compile import Compiled, Job, check_model, compile_model
from xrt._export.deferred import Deferred
from xrt._export.function import BATCH, MAX_VARIANTS, Function, Sizes, describe
from xrt._export.rows import row_keys
from xrt._export.signature import Traced, Traces, signature
from xrt._export.state import State
from xrt._export.target import Target, export_settings
from xrt._export.weights import Weights
from xrt._progress import Status

_WEIGHTS, _STATE, _SAMPLE = "weights.safetensors", "state.safetensors", "sample.safetensors"


@dataclasses.dataclass
class _Prepared:
    """A function that has been traced at each of its sizes."""

    name: str
    traces: Traces
    named_weights: list[str | None]
    variants: list[Traced]
    entry: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def call(self) -> Call:
        return self.traces.call


def _label(name: str, sizes: Sizes) -> str:
    return f"{name} for {describe(sizes)}" if sizes else name


class _Exporter:
    def __init__(self, place: Path, target: Target, status: Status, weights: Weights) -> None:
        self.place, self.target, self.status, self.weights = place, target, status, weights
        self.state = State()
        self.sample: dict[str, Deferred] = {}

    def trace(self, functions: Mapping[str, Function]) -> list[_Prepared]:
        """Makes every check that needs no compiling, so that a mistake shows soon."""
        if sum(len(function.variants) for function in functions.values()) > MAX_VARIANTS:
            raise ValueError(f"a model can have {MAX_VARIANTS} variants over all its functions")
        prepared = []
        for name, function in functions.items():
            call = Call(function)
            prepared.append(
                _Prepared(name, Traces(call, self.target), self.weights.add_named(name, call.leaves), [])
            )
            self.state.add(name, call)
        for each in prepared:
            for sizes in each.call.function.variants:
                self.status.text = f"tracing {_label(each.name, sizes)}"
                each.variants.append(each.traces.at(sizes))
                self.state.add_refs(each.call, each.variants[-1].trace)
        for each in prepared:
            self.status.text = f"checking whether the rows of {each.name} interact"
            each.entry = {"name": each.name, **signature(each.traces, self.state)}
            each.entry |= row_keys(each.traces, each.entry)
            each.entry |= {"float_types": sample.float_types(each.variants[0].trace.jaxpr), "variants": []}
        return prepared

    def _job(self, prepared: _Prepared, variant: Traced) -> Job:
        """Also lists the variant in its function's entry."""
        name, call, trace = prepared.name, prepared.call, variant.trace
        refs = self.state.ref_names(trace)
        constants = [pair for pair, ref in zip(trace.closed_over, refs, strict=True) if ref is None]
        closed_over = iter(self.weights.add_closed_over(name, call, constants, prepared.named_weights))
        weights = [*(None if ref else next(closed_over) for ref in refs), *prepared.named_weights]
        state = [*refs, *(leaf.name if leaf.is_state else None for leaf in call.leaves)]
        stored = [
            f"state {held}" if held else None if weight is None else f"weight {weight}"
            for weight, held in zip(weights, state, strict=True)
        ]
        outputs = enumerate(prepared.entry["outputs"])
        aliases = {index: state.index(each["name"]) for index, each in outputs if each.get("state")}
        sizes = {"sizes": dict(variant.sizes)} if variant.sizes else {}
        prepared.entry["variants"].append({**sizes, "executable": None, "parameters": weights})
        stem = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:100]
        return Job(trace, stem, _label(name, variant.sizes), stored, aliases, call.function.compiler_options)

    def compile(self, prepared: Sequence[_Prepared], tuning: str | os.PathLike[str] | None) -> list[Compiled]:
        self.status.text = "collecting the weights"
        jobs = [self._job(each, variant) for each in prepared for variant in each.variants]
        started = itertools.count(1)

        def show(job: Job) -> None:
            self.status.text = f"compiling {job.label}, variant {next(started)} of {len(jobs)}"

        compiled = compile_model(jobs, self.target, tuning, show)
        entries = [variant for each in prepared for variant in each.entry["variants"]]
        for job, result, entry in zip(jobs, compiled, entries, strict=True):
            stem, sizes = job.name, "x".join(map(str, entry.get("sizes", {}).values()))
            while (file := self.place / (f"{stem}.{sizes}.xla" if sizes else f"{stem}.xla")).exists():
                stem += "_"
            file.write_bytes(result.executable)
            entry |= {"executable": file.name, **result.manifest}
        return compiled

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

    def write_arrays(self) -> dict[str, Any]:
        """Returns the manifest's keys for the files that it wrote."""
        contents = {_WEIGHTS: self.weights.arrays, _STATE: self.state.initial, _SAMPLE: self.sample}
        writers = {
            file: tensor_files.Writer(self.place / file, each) for file, each in contents.items() if each
        }
        for file, writer in writers.items():

            def show(done: int, total: int, file: str = file) -> None:
                self.status.text = f"writing {file}, {done >> 20} of {total >> 20} MiB"

            writer.write_arrays(self.weights.without_values if file == _WEIGHTS else (), show)
        model_id = tensor_files.model_id(writers.values())
        for writer in writers.values():
            writer.write_header(model_id)
        keys: dict[str, Any] = {"weights": [_WEIGHTS] if _WEIGHTS in writers else [], "weights_id": model_id}
        if state := self.state.entry():
            keys["state"] = {"file": _STATE, **state} if _STATE in writers else state
        return keys | ({"sample": _SAMPLE} if _SAMPLE in writers else {})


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
    tuning: str | os.PathLike[str] | None = None,
    handlers: Iterable[str] = (),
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
        prepared = exporter.trace(functions)
        for each in prepared:
            _warn_if_rows_interact(each)
        compiled = exporter.compile(prepared, tuning)
        for each in prepared:
            if each.call.function.sample is not None and not exporter.weights.without_values:
                exporter.add_sample(each)
        for name, content in (files or {}).items():
            if isinstance(content, bytes):
                (place / name).write_bytes(content)
            else:
                shutil.copyfile(content, place / name)
        manifest = {
            "format": folder.FORMAT,
            "version": folder.VERSION,
            "producer": f"JAX {jax.__version__}",
            **exporter.write_arrays(),
            **({"files": list(files)} if files else {}),
            **(extra or {}),
            "functions": [each.entry for each in prepared],
        }
        folder.write_manifest(place / folder.MANIFEST, manifest)
        status.text = "checking the model, and putting it in place"
        check_model(place, compiled, handlers)
    return path
