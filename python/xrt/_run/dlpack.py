"""Arrays of JAX, PyTorch, CuPy and the like that are on a GPU."""

import ctypes
import functools
import math
import sys
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any

import numpy as np

from xrt._library import Buffer

_CUDA, _CUDA_MANAGED = 2, 13
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_OTHER_TYPES = dict(
    enumerate(
        (
            "bool",
            *(f"float8_{form}" for form in ("e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz")),
            *(f"float8_{form}" for form in ("e5m2", "e5m2fnuz", "e8m0fnu")),
        ),
        start=6,
    )
)


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


_open_capsule = ctypes.PYFUNCTYPE(POINTER(DLTensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _framework(array: Any) -> str:
    """The package of its class, or of a class that it derives from."""
    packages = {base.__module__.partition(".")[0] for base in type(array).__mro__}
    return (
        "jax" if "jaxlib" in packages else next((name for name in ("torch", "cupy") if name in packages), "")
    )


def gpu_of(value: Any) -> int | None:
    """The ordinal of the one GPU that holds an array, or None."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack_device__"):
        return None
    if _framework(value) == "jax" and len(value.devices()) > 1:
        return None
    kind, ordinal = value.__dlpack_device__()
    return int(ordinal) if kind in (_CUDA, _CUDA_MANAGED) else None


def _lend(array: Any, stream: int) -> Any:
    if _framework(array) != "torch":
        return array.__dlpack__(stream=stream)
    # PyTorch lends only a tensor that needs no gradient and is on its current device.
    with sys.modules["torch"].cuda.device(array.device):
        return array.detach().__dlpack__(stream=stream)


class Borrowed:
    """An array's memory, which stays while this object does. Work put on `stream` follows the owner's."""

    def __init__(self, array: Any, stream: int) -> None:
        # The capsule is not consumed, so it calls the owner's deleter itself.
        self._capsule = _lend(array, stream)
        tensor = _open_capsule(self._capsule, b"dltensor").contents
        self.shape: tuple[int, ...] = tuple(tensor.shape[: tensor.ndim])
        self.type = _OTHER_TYPES.get(tensor.code) or f"{_KINDS.get(tensor.code, 'unknown')}{tensor.bits}"
        self.buffer = Buffer(
            (tensor.data or 0) + tensor.byte_offset, math.prod(self.shape) * tensor.bits // 8
        )
        self.is_row_major = (
            not tensor.strides
            or not self.buffer.size
            or all(
                size == 1 or tensor.strides[axis] == math.prod(self.shape[axis + 1 :])
                for axis, size in enumerate(self.shape)
            )
        )


def empty_like(array: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    """From the framework's own allocator, which is faster than CUDA's and frees without waiting."""
    match _framework(array):
        case "torch":
            return array.new_empty(shape, dtype=getattr(sys.modules["torch"], dtype.name))
        case "cupy":
            with array.device:
                return sys.modules["cupy"].empty(shape, dtype)
        case _:
            return array.__array_namespace__().empty(shape, dtype=dtype, device=array.device)


@functools.cache
def _donating_identity() -> Any:
    return sys.modules["jax"].jit(lambda array: array, donate_argnums=0)


def take_over(array: Any) -> Any:
    """The array to update in place. A JAX array never changes, so it gives its memory to a new one."""
    return _donating_identity()(array) if _framework(array) == "jax" else array
