"""Exporting a function and comparing it with JAX on the CPU."""

import json
from pathlib import Path
from typing import Any

import jax
import numpy as np

import xrt
from tests.support.tensors import Tensor, assert_close, numbered, read_tensors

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
