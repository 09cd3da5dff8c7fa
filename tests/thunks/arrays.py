"""Executables whose buffers are made from NumPy arrays, of any type and layout."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from tests.support.command import BUILD, Word, Xrt
from tests.support.encode import Executable
from tests.support.protos import Buffer
from tests.support.tensors import Tensor, numbered, relative_error, write_tensors

Order = Sequence[int] | None
"""Dimensions from the slowest varying to the fastest; None for row-major."""

DTYPES: dict[str, np.dtype[Any]] = {
    **{f"f{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    **{f"c{bits}": np.dtype(f"complex{bits}") for bits in (64, 128)},
    **{f"s{bits}": np.dtype(f"int{bits}") for bits in (8, 32, 64)},
    "bf16": np.dtype(ml_dtypes.bfloat16),
    "f8e4m3fn": np.dtype(ml_dtypes.float8_e4m3fn),
    "f8e5m2": np.dtype(ml_dtypes.float8_e5m2),
}
_NAMES = {dtype: name for name, dtype in DTYPES.items()}
_ROUNDING = {
    "f8e4m3fn": 4e-2,
    "bf16": 4e-3,
    "f16": 2e-3,
    "f32": 1e-5,
    "c64": 1e-5,
    "f64": 1e-12,
    "c128": 1e-12,
}


def draw(kind: str, *shape: int, seed: int = 0) -> Tensor:
    real, imaginary = np.random.default_rng([seed, *shape]).standard_normal((2, *shape))
    return np.asarray({"c": real + 1j * imaginary, "s": 3 * real}.get(kind[0], real), DTYPES[kind])


def wide(array: Tensor) -> Tensor:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def _text(kind: str, shape: Sequence[int], order: Sequence[int]) -> str:
    return f"{kind}{list(shape)}{{{','.join(map(str, reversed(order)))}}}"


class Arrays(Executable):
    def __init__(self, **fields: Any) -> None:
        super().__init__(**fields)
        self.values: list[Tensor] = []
        self.expected: list[tuple[np.dtype[Any], Tensor, float]] = []

    def given(self, array: Tensor, order: Order = None, offset: int = 0) -> Buffer:
        order = order or range(array.ndim)
        content = bytes(offset) + array.transpose(order).tobytes()
        self.values.append(np.frombuffer(content, np.uint8))
        return self.input(f"u8[{len(content)}]").view(_text(_NAMES[array.dtype], array.shape, order), offset)

    def expect(self, kind: str, array: Tensor, order: Order = None) -> Buffer:
        """An output that should hold the array, to the type's rounding."""
        order = order or range(array.ndim)
        self.expected.append((DTYPES[kind], array.transpose(order), _ROUNDING.get(kind, 0)))
        return self.output(f"u8[{array.size * DTYPES[kind].itemsize}]").view(_text(kind, array.shape, order))

    def errors(self, xrt: Xrt, *options: Word) -> list[float]:
        outputs = self.run(xrt, self.values, *options)
        return [
            relative_error(output.view(dtype), array)
            for output, (dtype, array, _) in zip(outputs, self.expected, strict=True)
        ]

    def check(self, xrt: Xrt, mode: str, *options: Word) -> None:
        errors = self.errors(xrt, "--mode", mode, *options)
        wrong = {index: error for index, error in enumerate(errors) if not error <= self.expected[index][2]}
        assert not wrong

    def requests(self, mode: str) -> list[Tensor]:
        """Each output, flat, with a row for each of many requests on changing contexts and buffers."""
        with tempfile.TemporaryDirectory() as name:
            model, inputs = self.write(Path(name) / "model.xla"), Path(name) / "inputs.safetensors"
            write_tensors(inputs, numbered("arg", self.values))
            written = subprocess.check_output([BUILD / "tests" / "bin" / "requests", model, mode, inputs])
        rows = np.frombuffer(written, [("", dtype, (array.size,)) for dtype, array, _ in self.expected])
        return [rows[f"f{index}"] for index in range(len(self.expected))]

    def check_requests(self, mode: str) -> None:
        for rows, (_, array, tolerance) in zip(self.requests(mode), self.expected, strict=True):
            assert max(relative_error(np.ascontiguousarray(row), array) for row in rows) <= tolerance

    def refused(self, xrt: Xrt, *options: Word) -> str:
        return self.refusal(xrt, self.values, *options)

    def calls(self, xrt: Xrt, name: str, *options: Word) -> list[Any]:
        """The emulator's records of the calls to one function, in stream mode."""
        with tempfile.TemporaryDirectory() as folder:
            trace = Path(folder) / "trace"
            traced = replace(xrt, environment={"XRT_EMULATOR_TRACE": str(trace)})
            self.run(traced, self.values, "--mode", "stream", *options)
            records = map(json.loads, trace.read_text().splitlines())
        return [record for record in records if record["op"] == name]
