"""Reading, writing and comparing named tensors."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

Tensor = NDArray[Any]
Tensors = Mapping[str, Tensor]

# safetensors' own NumPy loader lacks the narrow floating-point types.
_DTYPES: dict[str, Any] = {
    "BOOL": np.bool_,
    "BF16": ml_dtypes.bfloat16,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
    "C64": np.complex64,
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


def numbered(prefix: str, tensors: Iterable[Tensor]) -> dict[str, Tensor]:
    """Names tensors as the command does: "arg" for inputs, "out" for outputs."""
    return {f"{prefix}{index}": tensor for index, tensor in enumerate(tensors)}


def read_tensors(path: Path) -> dict[str, Tensor]:
    return {
        name: np.frombuffer(entry["data"], _DTYPES[entry["dtype"]]).reshape(entry["shape"])
        for name, entry in safetensors.deserialize(path.read_bytes())
    }


def write_tensors(path: Path, tensors: Tensors) -> None:
    dense = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    path.write_bytes(safetensors.numpy.save(dense))


def relative_error(actual: Tensor, expected: Tensor) -> float:
    """|actual - expected| / |expected| in the L2 norm. Infinities and NaNs must be the same in both."""
    got, wanted = actual.astype(np.complex128).ravel(), expected.astype(np.complex128).ravel()
    finite = np.isfinite(wanted)
    if not np.array_equal(got[~finite], wanted[~finite], equal_nan=True):
        return float("inf")
    return float(np.linalg.norm(got[finite] - wanted[finite]) / (np.linalg.norm(wanted[finite]) or 1))


def difference(actual: Tensors, expected: Tensors, tolerance: float = 0) -> str | None:
    """What is wrong with `actual`, or None. Integers and booleans must match exactly."""
    if actual.keys() != expected.keys():
        return f"got {sorted(actual)}, expected {sorted(expected)}"
    for name, wanted in sorted(expected.items()):
        got = actual[name]
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            return f"{name} is {got.dtype}{list(got.shape)}, expected {wanted.dtype}{list(wanted.shape)}"
        if wanted.dtype.kind in "biu":
            if wrong := np.count_nonzero(got != wanted):
                return f"{name} differs in {wrong} of {wanted.size} elements"
        elif not (error := relative_error(got, wanted)) <= tolerance:
            return f"{name} is off by {error:.2e}, tolerance {tolerance:.0e}"
    return None


def assert_close(actual: Tensors, expected: Tensors, tolerance: float = 0) -> None:
    if fault := difference(actual, expected, tolerance):
        raise AssertionError(fault)
