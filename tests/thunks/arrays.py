"""Executables whose buffers are made from NumPy arrays, of any type and layout."""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

import ml_dtypes
import numpy as np

from tests.support.encode import Executable
from tests.support.tensors import relative_error

DTYPES = {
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


def draw(kind, *shape, seed=0):
    real, imaginary = np.random.default_rng([seed, *shape]).standard_normal((2, *shape))
    return {"c": real + 1j * imaginary, "s": 3 * real}.get(kind[0], real).astype(DTYPES[kind])


def wide(array):
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def _text(kind, shape, order):
    return f"{kind}{list(shape)}{{{','.join(map(str, reversed(order)))}}}"


class Arrays(Executable):
    """An `order` lists dimensions from the slowest varying to the fastest."""

    def __init__(self, **fields):
        super().__init__(**fields)
        self.values = []
        self.expected = []

    def given(self, array, order=None, offset=0):
        order = order or range(array.ndim)
        content = bytes(offset) + array.transpose(order).tobytes()
        self.values.append(np.frombuffer(content, np.uint8))
        return self.input(f"u8[{len(content)}]").view(_text(_NAMES[array.dtype], array.shape, order), offset)

    def expect(self, kind, array, order=None, tolerance=None):
        """An output that should hold the array, to the type's rounding."""
        order = order or range(array.ndim)
        self.expected.append((DTYPES[kind], array.transpose(order), tolerance or _ROUNDING.get(kind, 0)))
        return self.output(f"u8[{array.size * DTYPES[kind].itemsize}]").view(_text(kind, array.shape, order))

    def errors(self, xrt, *options):
        outputs = self.run(xrt, self.values, *options)
        return [
            relative_error(output.view(dtype), array)
            for output, (dtype, array, _) in zip(outputs, self.expected, strict=True)
        ]

    def check(self, xrt, mode, *options):
        errors = self.errors(xrt, "--mode", mode, *options)
        wrong = {index: error for index, error in enumerate(errors) if not error <= self.expected[index][2]}
        assert not wrong

    def refused(self, xrt, *options):
        return self.refusal(xrt, self.values, *options)

    def calls(self, xrt, name, *options):
        """The emulator's records of the calls to one function, in stream mode."""
        with tempfile.TemporaryDirectory() as folder:
            trace = Path(folder) / "trace"
            traced = replace(xrt, environment={"XRT_EMULATOR_TRACE": str(trace)})
            self.run(traced, self.values, "--mode", "stream", *options)
            records = map(json.loads, trace.read_text().splitlines())
        return [record for record in records if record["op"] == name]
