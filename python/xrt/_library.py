"""libxrt's public header, for ctypes, which releases the GIL during each call.

Option structs and returned structs are declared only as far as they are used, which the header allows.
"""

import ctypes
import functools
import os
import weakref
from collections.abc import Callable
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

PREFIX = Path(__file__).parent / "_native"
DEVICE_MEMORY = 0
FOREVER = -1


class Error(RuntimeError):
    """A failure in the runtime. `status` names an `xrt_status`, such as "XRT_TIMEOUT"."""

    def __init__(self, message: str, status: str) -> None:
        super().__init__(message, status)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[0])


def _struct(name: str, /, **fields: Any) -> Any:
    return type(name, (ctypes.Structure,), {"_fields_": list(fields.items())})


def _options(name: str, /, **fields: Any) -> Callable[..., Any]:
    struct = _struct(name, struct_size=c_size_t, **fields)
    return lambda **values: ctypes.byref(struct(ctypes.sizeof(struct), **values))


Progress = ctypes.CFUNCTYPE(None, c_void_p, c_size_t, c_size_t)
Buffer = _struct("xrt_buffer", data=c_void_p, size=c_size_t)
TeamRequest = _struct(
    "xrt_team_request",
    inputs=POINTER(Buffer),
    input_count=c_size_t,
    outputs=POINTER(Buffer),
    output_count=c_size_t,
    stream=c_void_p,
)
_Error = _struct("xrt_error", status=c_int, driver_code=c_int32, message=ctypes.c_char * 1016)
_Tensor = _struct(
    "xrt_tensor_info",
    name=c_char_p,
    type=c_int,
    element_bits=c_uint32,
    rank=c_size_t,
    dimensions=POINTER(c_int64),
    minor_to_major=POINTER(c_int64),
    element_count=c_size_t,
    size=c_size_t,
    alignment=c_size_t,
    memory=c_int,
    is_plain=c_bool,
    alias=c_int32,
)
_Sharding = _struct(
    "xrt_sharding",
    part=POINTER(_Tensor),
    whole=POINTER(_Tensor),
    tile_counts=POINTER(c_int64),
    tile_count=c_size_t,
    rank_count=c_uint32,
    tiles=POINTER(c_uint32),
    holders=POINTER(c_uint32),
)
_ProgramInfo = _struct(
    "xrt_program_info",
    name=c_char_p,
    target=c_char_p,
    compute_major=c_int32,
    compute_minor=c_int32,
    replica_count=c_uint32,
    partition_count=c_uint32,
    input_count=c_size_t,
    output_count=c_size_t,
    thunk_count=c_size_t,
    input_bytes=c_size_t,
    output_bytes=c_size_t,
    constant_bytes=c_size_t,
    temporary_bytes=c_size_t,
    library_count=c_size_t,
    libraries=POINTER(c_char_p),
)
_DeviceInfo = _struct("xrt_device_info", name=c_char_p, backend=c_int, ordinal=c_int32)
_Variant = _struct("xrt_model_variant", batch_size=c_size_t, program=c_void_p)
_Function = _struct(
    "xrt_model_function",
    name=c_char_p,
    variant_count=c_size_t,
    variants=POINTER(POINTER(_Variant)),
    input_batch_axes=POINTER(c_int32),
    output_batch_axes=POINTER(c_int32),
)
_ModelInfo = _struct("xrt_model_info", function_count=c_size_t, manifest=c_char_p)
_Description = _struct("xrt_description", text=c_char_p)

device_options = _options("xrt_device_options", backend=c_int, ordinal=c_int32)
target_options = _options("xrt_target_options", preset=c_char_p, device=c_void_p, jax_version=c_char_p)
program_options = _options(
    "xrt_program_options", allow_unknown_fields=c_bool, allow_missing=c_bool, registry=c_void_p
)
executable_options = _options(
    "xrt_executable_options",
    mode=c_int,
    replica=c_uint32,
    partition=c_uint32,
    tuning_cache=c_char_p,
    progress=Progress,
    progress_user=c_void_p,
)
context_options = _options(
    "xrt_context_options",
    scratch=Buffer,
    max_buffer_sets=c_uint32,
    max_loop_iterations=c_uint64,
    seed=c_uint64,
    timeout_ms=c_int64,
)

_STATUS = object()  # The function returns a status, and takes an error after the arguments listed.
_P = c_void_p
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "status_name": (c_char_p, c_int),
    "type_name": (c_char_p, c_int),
    "safetensors_type_name": (c_char_p, c_int),
    "tensor_pack": (None, _P, _P, _P),
    "tensor_unpack": (None, _P, _P, _P),
    "sharding_split": (_STATUS, _P, c_uint32, _P, _P),
    "sharding_join": (_STATUS, _P, c_uint32, _P, _P),
    "describe_target": (_STATUS, _P, _P),
    "description_destroy": (None, _P),
    "registry_create": (_STATUS, _P),
    "registry_destroy": (None, _P),
    "registry_add_library": (_STATUS, _P, c_char_p),
    "registry_add_callback": (_STATUS, _P, c_int64, _P, _P),
    "registry_set_inspector": (_STATUS, _P, _P, _P),
    "registry_set_printer": (_STATUS, _P, _P, _P),
    "program_load_bytes": (_STATUS, _P, c_size_t, _P, _P),
    "program_destroy": (None, _P),
    "model_load": (_STATUS, c_char_p, _P, _P),
    "model_destroy": (None, _P),
    "model_get_info": (POINTER(_ModelInfo), _P),
    "model_get_function": (POINTER(_Function), _P, c_size_t),
    "program_get_info": (POINTER(_ProgramInfo), _P),
    "program_get_input_sharding": (POINTER(_Sharding), _P, c_size_t),
    "program_get_output_sharding": (POINTER(_Sharding), _P, c_size_t),
    "device_open": (_STATUS, _P, _P),
    "device_destroy": (None, _P),
    "device_get_info": (POINTER(_DeviceInfo), _P),
    "stream_create": (_STATUS, _P, _P),
    "stream_destroy": (None, _P, _P),
    "buffer_allocate": (_STATUS, _P, c_int, c_size_t, _P),
    "buffer_free": (None, _P, Buffer),
    "buffer_write": (_STATUS, _P, Buffer, _P, c_size_t, _P),
    "buffer_read": (_STATUS, _P, Buffer, _P, c_size_t, _P),
    "executable_create": (_STATUS, _P, _P, _P, _P),
    "executable_destroy": (None, _P),
    "context_create": (_STATUS, _P, _P, _P),
    "context_destroy": (None, _P),
    "execute": (_STATUS, _P, _P, c_size_t, _P, c_size_t, _P),
    "wait": (_STATUS, _P, c_int64),
    "team_create": (_STATUS, _P, c_size_t, _P, _P, _P, _P),
    "team_destroy": (None, _P),
    "team_execute": (_STATUS, _P, _P, c_size_t),
    "team_wait": (_STATUS, _P, c_int64),
    "team_reconnect": (_STATUS, _P, _P),
}


@functools.cache
def _open() -> ctypes.CDLL:
    bundled = PREFIX / "lib" / "libxrt.so.0"
    path = os.environ.get("XRT_LIBRARY") or (str(bundled) if bundled.exists() else bundled.name)
    try:
        return ctypes.CDLL(path)
    except OSError as error:
        remedy = "install that library or the xrt-runtime wheel, or set XRT_LIBRARY to a build's libxrt.so"
        raise Error(f"cannot load libxrt: {error}; {remedy}", "XRT_UNAVAILABLE") from None


def _raising(function: Any) -> Callable[..., None]:
    def call(*arguments: Any) -> None:
        error = _Error()
        if status := function(*arguments, ctypes.byref(error)):
            raise Error(text(error.message), text(lib.status_name(status)))

    return call


class _Library:
    """`lib.NAME` is `xrt_NAME`, with exceptions for errors."""

    def __getattr__(self, name: str) -> Any:
        if name not in _FUNCTIONS:
            raise AttributeError(name)
        result, *parameters = _FUNCTIONS[name]
        function: Any = _open()[f"xrt_{name}"]
        if result is _STATUS:
            function.restype, function.argtypes = c_int, [*parameters, _P]
            function = _raising(function)
        else:
            function.restype, function.argtypes = result, parameters
        setattr(self, name, function)
        return function


lib = _Library()


def text(encoded: bytes) -> str:
    return encoded.decode(errors="replace")


class Handle:
    """One of libxrt's objects, destroyed when nothing refers to it. ctypes takes it as an argument."""

    def __init__(self, value: Any, destroy: Callable[..., None], *owners: "Handle") -> None:
        self._as_parameter_ = value
        # At exit, another thread may still be inside a call.
        weakref.finalize(self, destroy, *owners, value).atexit = False

    @property
    def value(self) -> Any:
        return self._as_parameter_


def create(constructor: Callable[..., None], destroy: Callable[..., None], *arguments: Any) -> Handle:
    pointer = c_void_p()
    constructor(*arguments, ctypes.byref(pointer))
    return Handle(pointer, destroy)


def create_stream(device: Handle) -> Handle:
    stream = c_void_p()
    lib.stream_create(device, ctypes.byref(stream))
    return Handle(stream, lib.stream_destroy, device)


def allocate(device: Handle, memory: int, size: int) -> Handle:
    buffer = Buffer()
    lib.buffer_allocate(device, memory, size, ctypes.byref(buffer))
    return Handle(buffer, lib.buffer_free, device)


def describe_target(preset: str, jax_version: str) -> str:
    options = target_options(preset=preset.encode(), jax_version=jax_version.encode())
    description = create(lib.describe_target, lib.description_destroy, options)
    return text(ctypes.cast(description.value, POINTER(_Description)).contents.text)
