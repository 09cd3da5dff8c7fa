"""Exporting a function and comparing it with JAX on the CPU."""

import json
from pathlib import Path
from typing import Any

import jax
import numpy as np

import xrt
from tests.support.tensors import Tensor, assert_close, numbered, read_tensors
from xrt._export import rows
from xrt._export.calling import Call
from xrt._export.signature import Traces, signature
from xrt._export.state import State
from xrt._export.target import Target, export_settings

TF32_TOLERANCE = 2e-3
_random = np.random.default_rng(0)


def normal(*shape: int) -> Tensor:
    return _random.standard_normal(shape).astype(np.float32)


def exported(path: Path, function: Any, *example_args: Any, **settings: Any) -> xrt.Model:
    return xrt.load(
        xrt.export(function, *example_args, path=path, target="h100", **settings), device="emulator"
    )


def manifest(path: Path) -> Any:
    return json.loads((path / "model.json").read_text())


def weights(path: Path) -> dict[str, Tensor]:
    return read_tensors(path / "weights.safetensors")


def assert_same(actual: Any, expected: Any, tolerance: float = TF32_TOLERANCE) -> None:
    got, wanted = (numbered("out", map(np.asarray, jax.tree.leaves(tree))) for tree in (actual, expected))
    assert_close(got, wanted, tolerance)


def row_keys(function: Any, *example_args: Any, **settings: Any) -> dict[str, Any]:
    """What export would record about merging and padding, without compiling."""
    with export_settings():
        traces = Traces(Call(xrt.Function(function, *example_args, **settings)), Target.find("h100"))
        return rows.row_keys(traces, signature(traces, State()))


def why_rows_mix(function: Any, *example_args: Any, **settings: Any) -> str | None:
    keys = row_keys(function, *example_args, **settings)
    return None if "batch" in keys.get("independent", ()) else str(keys["reasons"]["batch"])
