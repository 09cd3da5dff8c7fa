"""Counts what whole models ask of the device, and writes that into docs/performance.md.

The decoder is only counted at its full size, as the emulator's device memory is this machine's.
"""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

import xrt
from tests.bench import tables
from tests.bench.decoder import FORMS, LAYER_TYPES, SMALL, Decoder
from tests.bench.loops import LOOPS
from tests.support.cases import fixture
from tests.support.command import Xrt

_GIB = 1 << 30
_MOST_TRAFFIC = 1.1


def export_form(decoder: Decoder, form: str, layer_type: str, path: Path, params: Any = None) -> Path:
    """Without `params` the model has shapes alone, and can be inspected but not run."""
    function, (shapes, *rest) = decoder.form(form, layer_type)
    settings = {"weights": "params", "state": "cache", "shapes_only": params is None, "sample": None}
    return xrt.export(
        function, shapes if params is None else params, *rest, path=path, target="h100", **settings
    )


def first_and_last_pass(model: Path) -> tuple[dict[str, int], dict[str, int]]:
    first, *_, last = json.loads(Xrt().output("inspect", model, "--json"))["passes"]
    return first, last


def launches_and_waits(model: Path) -> tuple[float, float]:
    """For each request, beside the caller's own wait."""
    figures = json.loads(Xrt().output("bench", model, "--device", "emulator", "--calls", 2, "--json"))
    return figures["graph_launches"] / figures["calls"], figures["host_waits"] / figures["calls"]


def _decoder_table(folder: Path) -> str:
    rows, full = [], Decoder()
    for form in FORMS:
        for layer_type in LAYER_TYPES:
            read, rewritten = first_and_last_pass(export_form(full, form, layer_type, folder / "full"))
            small = export_form(
                SMALL, form, layer_type, folder / "small", SMALL.random_params(form, layer_type)
            )
            launches, waits = launches_and_waits(small)
            ratio = rewritten["bytes"] / full.least_bytes
            rows.append(
                [
                    f"`{form}`, {layer_type} weights",
                    *(f"{each['bytes'] / _GIB:.1f}" for each in (read, rewritten)),
                    f"{ratio:.2f}",
                    f"{read['operations']} / {rewritten['operations']}",
                    f"{launches:g} / {waits:g}",
                    tables.outcome(ratio <= _MOST_TRAFFIC and (launches, waits) == (1, 0)),
                ]
            )
    header = [
        "A step of the decoder",
        "GiB as read",
        "GiB in xrt",
        "xrt / least",
        "Operations",
        "Launches / waits",
    ]
    return tables.table([*header, "Target"], rows)


def _loop_table(folder: Path) -> str:
    def exported(function: Callable[..., Any], steps: int) -> Path:
        arguments = np.ones((4, 64, 64), np.float32), jax.ShapeDtypeStruct((steps, 8, 64), "float32")
        path = Path(tempfile.mkdtemp(dir=folder))
        return xrt.export(function, *arguments, path=path, target="h100", weights=0, sample=None)

    models = {
        f"`{name}`, a few steps": fixture(f"0.12.1/{name}").model
        for name in ("scan_layers", "scan_dynamic_slice")
    }
    models["A recurrent layer, 100 steps"] = exported(LOOPS["A recurrent layer"], 100)
    models |= {title: exported(function, 1000) for title, function in LOOPS.items()}
    rows = []
    for title, model in models.items():
        xla, own = (each["operations"] for each in first_and_last_pass(model))
        rows.append([title, tables.number(xla), tables.number(own), tables.outcome(own <= xla)])
    return tables.table(
        ["Device operations with counted loops, of 1,000 steps unless stated", "XLA", "xrt", "Target"], rows
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        parts = [make(Path(name)) for make in (_decoder_table, _loop_table)]
    tables.publish("models", "\n\n".join([f"Exported by JAX {jax.__version__} for an H100.", *parts]))


if __name__ == "__main__":
    main()
