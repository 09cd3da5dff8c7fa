"""Inputs and outputs, and XLA's names for their types."""

import dataclasses
from typing import Any

import ml_dtypes
import numpy as np

_DTYPES: dict[str, np.dtype[Any]] = {
    name: np.dtype(getattr(ml_dtypes, dtype, dtype))
    for name, dtype in {
        "pred": "bool",
        "bf16": "bfloat16",
        "c64": "complex64",
        "c128": "complex128",
        "f4e2m1fn": "float4_e2m1fn",
        **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
        **{f"s{bits}": f"int{bits}" for bits in (2, 4, 8, 16, 32, 64)},
        **{f"u{bits}": f"uint{bits}" for bits in (2, 4, 8, 16, 32, 64)},
        **{
            f"f8{form}": f"float8_{form}"
            for form in ("e3m4", "e4m3", "e4m3fn", "e4m3fnuz", "e4m3b11fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")
        },
    }.items()
}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}


def dtype_named(name: str) -> np.dtype[Any]:
    if name not in _DTYPES:
        raise TypeError(f"Python has no arrays of XLA's type {name}; use the C API")
    return _DTYPES[name]


def type_name(dtype: Any) -> str:
    if dtype not in _NAMES:
        raise TypeError(f"xrt has no arrays of type {dtype}; convert them in the function")
    return _NAMES[dtype]


@dataclasses.dataclass(frozen=True)
class Tensor:
    """An input or an output, before it is split over devices. `shape` has None for each named size."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]
    sizes: tuple[str | None, ...] = dataclasses.field(default=(), compare=False)
    """The name of each axis's size, or None. If it is empty, the only named size is "batch"."""

    def _size_names(self) -> tuple[str | None, ...]:
        return self.sizes or tuple("batch" if size is None else None for size in self.shape)

    @property
    def batch_axis(self) -> int | None:
        names = self._size_names()
        return names.index("batch") if "batch" in names else None

    def shape_at(self, batch_size: int) -> tuple[int, ...]:
        return tuple(batch_size if size is None else size for size in self.shape)

    def __str__(self) -> str:
        pairs = zip(self._size_names(), self.shape, strict=True)
        return f"{self.name}: {self.dtype}[{', '.join(name or str(size) for name, size in pairs)}]"
