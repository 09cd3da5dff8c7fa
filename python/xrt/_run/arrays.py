"""Turns what a caller passes into the arrays that the runner takes."""

import functools
import sys
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from xrt._library import lib, text
from xrt._run import dlpack
from xrt._signature import Tensor, dtype_named

# What JAX does too, unless it is in 64-bit mode.
_NARROWED = {"float64": "float32", "complex128": "complex64", "int64": "int32", "uint64": "uint32"}
# ml_dtypes keeps only the low bits of these, where the runner takes a whole byte.
_WIDENED = {
    "int1": np.int8,
    "int2": np.int8,
    "int4": np.int8,
    "uint1": np.uint8,
    "uint2": np.uint8,
    "uint4": np.uint8,
}


def describe(pointer: Any, size_names: Sequence[str] = ()) -> Tensor:
    """From an `xrt_model_tensor`."""
    tensor = pointer.contents
    shape = tuple(None if size < 0 else size for size in tensor.dimensions[: tensor.rank])
    sizes = tuple(size_names[tensor.sizes[axis]] if size is None else None for axis, size in enumerate(shape))
    return Tensor(text(tensor.name), dtype_named(text(lib.type_name(tensor.type))), shape, sizes)


def plain(value: Any) -> Any:
    """Turns JAX's typed random keys into their words."""
    dtype = getattr(value, "dtype", None)
    is_key = type(dtype).__name__ == "KeyTy"
    return sys.modules["jax"].random.key_data(value) if is_key else value


def check(tensor: Tensor, type_name: str, shape: tuple[int, ...]) -> None:
    """The named sizes are the runner's to judge."""
    has_shape = shape == tensor.shape or (
        len(shape) == len(tensor.shape)
        and all(wanted in (None, size) for wanted, size in zip(tensor.shape, shape, strict=True))
    )
    if not has_shape:
        raise ValueError(f"the input is {tensor}, but got {type_name}{list(shape)}")
    if type_name != _name(tensor.dtype):
        raise TypeError(
            f"the input is {tensor}, but got {type_name}{list(shape)}; convert it to {tensor.dtype}"
        )


@functools.cache
def _name(dtype: np.dtype[Any]) -> str:
    return dtype.name  # NumPy works it out anew each time, which takes microseconds.


def _convert(array: NDArray[Any], tensor: Tensor, is_typed: bool) -> NDArray[Any]:
    """Gives the array back as it is if JAX would not convert it."""
    is_whole = "int" in tensor.dtype.name
    if is_typed:
        converts = tensor.dtype.name in (array.dtype.name, _NARROWED.get(array.dtype.name))
    else:
        converts = tensor.dtype != bool and array.dtype.kind in ("biu" if is_whole else "biuf")
        converts |= array.dtype.kind == tensor.dtype.kind != "V"
    if not converts:
        return array
    if is_whole and array.size:
        limits = ml_dtypes.iinfo(tensor.dtype)  # type: ignore[no-untyped-call]
        if int(array.min()) < limits.min or int(array.max()) > limits.max:
            raise OverflowError(f"the input is {tensor}, but got values that do not fit that type")
    return array.astype(tensor.dtype)


def host_array(value: Any, tensor: Tensor) -> NDArray[Any]:
    """A row-major array of the input's type and shape."""
    if dlpack.is_on_host(value):
        value = dlpack.copy_from_host(value)
    array = np.asarray(value, order="C")
    if array.dtype != tensor.dtype:
        array = _convert(array, tensor, hasattr(value, "dtype"))
    name = _name(array.dtype)
    check(tensor, name, array.shape)
    return array.astype(_WIDENED[name]) if name in _WIDENED else array
