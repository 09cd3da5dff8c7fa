"""Stored cases: an executable, its inputs, and what JAX computed from them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support.tensors import Tensors, read_tensors

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"


@dataclass(frozen=True)
class Case:
    folder: Path

    def __str__(self) -> str:
        return f"{self.folder.parent.name}/{self.folder.name}"

    @property
    def model(self) -> Path:
        return self.folder / "model.xla"

    @property
    def inputs_file(self) -> Path:
        return self.folder / "inputs.safetensors"

    @property
    def inputs(self) -> Tensors:
        return read_tensors(self.inputs_file)

    @property
    def expected(self) -> Tensors:
        return read_tensors(self.folder / "expected.safetensors")

    @property
    def description(self) -> Any:
        return json.loads((self.folder / "case.json").read_text())

    @property
    def tolerance(self) -> float:
        return float(self.description["tolerance"])

    @property
    def devices(self) -> int:
        return int(self.description["devices"])


def fixture(name: str) -> Case:
    """The committed case with a name such as "0.10.2/mlp"."""
    return Case(FIXTURES / name)


def find_cases(root: Path = FIXTURES) -> list[Case]:
    """Every case in or under a folder."""
    return [Case(model.parent) for model in sorted(root.rglob("model.xla"))]
