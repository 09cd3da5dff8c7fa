"""Arrays of JAX, PyTorch, CuPy and the like, through DLPack."""

import ctypes
import functools
import math
import sys
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

_CPU, _CUDA, _CUDA_HOST, _CUDA_MANAGED = 1, 2, 3, 13
_VERSIONED_HEADER_BYTES = 32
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

    @property
    def address(self) -> int:
        return int((self.data or 0) + self.byte_offset)

    @property
    def type(self) -> str:
        name = _OTHER_TYPES.get(self.code) or f"{_KINDS.get(self.code, 'unknown')}{self.bits}"
        return name if self.lanes == 1 else f"{name}x{self.lanes}"


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _tensor_in(capsule: Any) -> DLTensor:
    """The capsule is not consumed, so it calls the owner's deleter itself."""
    name = _capsule_name(capsule)
    offset = {b"dltensor": 0, b"dltensor_versioned": _VERSIONED_HEADER_BYTES}[name]
    return DLTensor.from_address(_capsule_pointer(capsule, name) + offset)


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


def is_on_host(value: Any) -> bool:
    """Whether it is a host array that NumPy cannot be relied on to convert."""
    if not hasattr(value, "__dlpack_device__") or (
        hasattr(value, "__array__") and _framework(value) != "torch"
    ):
        return False
    return value.__dlpack_device__()[0] in (_CPU, _CUDA_HOST)


def copy_from_host(array: Any) -> NDArray[Any]:
    """As numpy.from_dlpack, which lacks bfloat16 and the 8-bit floats."""
    if _framework(array) == "torch":
        array = array.detach().resolve_conj().resolve_neg()
    try:
        capsule = array.__dlpack__(max_version=(1, 0))
    except TypeError:  # The protocol says to ask again, as its first version had no such argument.
        capsule = array.__dlpack__()
    tensor = _tensor_in(capsule)
    if tensor.bits % 8 or tensor.lanes != 1 or tensor.type.startswith("unknown"):
        raise TypeError(f"xrt cannot read DLPack's {tensor.type}; pass a NumPy array")
    copy = np.empty(tensor.shape[: tensor.ndim], getattr(ml_dtypes, tensor.type, tensor.type))
    if copy.size:
        element = memoryview((ctypes.c_char * copy.itemsize).from_address(tensor.address))
        first = np.frombuffer(element, f"V{copy.itemsize}")
        strides = [step * copy.itemsize for step in tensor.strides[: tensor.ndim]] if tensor.strides else None
        source = np.lib.stride_tricks.as_strided(first, copy.shape, strides or copy.strides)
        copy.view(first.dtype)[...] = source
    return copy


def _lend(array: Any, stream: int) -> Any:
    if _framework(array) != "torch":
        return array.__dlpack__(stream=stream)
    # PyTorch lends only a tensor that needs no gradient and is on its current device.
    with sys.modules["torch"].cuda.device(array.device):
        return array.detach().__dlpack__(stream=stream)


class Borrowed:
    """An array's memory, which stays while this object does. Work put on `stream` follows the owner's."""

    def __init__(self, array: Any, stream: int) -> None:
        self._capsule = _lend(array, stream)
        tensor = _tensor_in(self._capsule)
        self.shape: tuple[int, ...] = tuple(tensor.shape[: tensor.ndim])
        self.type, self.address = tensor.type, tensor.address
        self.size: int = math.prod(self.shape) * tensor.bits // 8
        self.is_row_major = (
            not tensor.strides
            or not self.size
            or all(
                size == 1 or tensor.strides[axis] == math.prod(self.shape[axis + 1 :])
                for axis, size in enumerate(self.shape)
            )
        )


def can_allocate_like(array: Any) -> bool:
    return bool(_framework(array)) or hasattr(array, "__array_namespace__")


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
