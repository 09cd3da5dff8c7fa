"""Checks what a caller passes for an input."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xrt._signature import Tensor

# What JAX does too, unless it is in 64-bit mode.
_NARROWED = {"float64": "float32", "complex128": "complex64", "int64": "int32", "uint64": "uint32"}


def plain(value: Any) -> Any:
    """Turns JAX's typed random keys into their words."""
    dtype = getattr(value, "dtype", None)
    is_key = type(dtype).__name__ == "KeyTy"
    return sys.modules["jax"].random.key_data(value) if is_key else value


def refuse(tensor: Tensor, dtype: Any, shape: tuple[int, ...], batch_size: int) -> Exception:
    found = f"the input is {tensor}, but got {dtype}{list(shape)}"
    if shape == tensor.shape_at(batch_size):
        return TypeError(f"{found}; convert it to {tensor.dtype}")
    return ValueError(found + (f" in a batch of {batch_size}" if None in tensor.shape else ""))


def host_array(value: Any, tensor: Tensor, batch_size: int) -> NDArray[Any]:
    """A row-major array of the input's type and shape."""
    array = np.asarray(value, order="C")
    if array.dtype != tensor.dtype:
        if hasattr(value, "dtype"):
            converts = tensor.dtype.name in (array.dtype.name, _NARROWED.get(array.dtype.name))
        else:
            is_whole = "int" in tensor.dtype.name
            converts = tensor.dtype != bool and array.dtype.kind in ("biu" if is_whole else "biuf")
            converts |= array.dtype.kind == tensor.dtype.kind
        if converts:
            wide, array = array, array.astype(tensor.dtype)
            if "int" in tensor.dtype.name and not np.array_equal(wide, array):
                raise OverflowError(f"the input is {tensor}, but got values that do not fit that type")
    if array.dtype != tensor.dtype or array.shape != tensor.shape_at(batch_size):
        raise refuse(tensor, array.dtype, array.shape, batch_size)
    return array
