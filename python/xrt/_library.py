"""libxrt's public header, for ctypes, which releases the GIL during each call.

Option structs and returned structs are declared only as far as they are used, which the header allows.
"""

import contextlib
import ctypes
import functools
import os
import weakref
from collections.abc import Callable
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

PREFIX = Path(__file__).parent / "_native"
MAX_SIZES = 8


class Error(RuntimeError):
    """A failure in the runtime. `status` names an `xrt_status`, such as "XRT_TIMEOUT"."""

    def __init__(self, message: str, status: str) -> None:
        super().__init__(message, status)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[0])


def _struct(name: str, /, **fields: Any) -> Any:
    return type(name, (ctypes.Structure,), {"_fields_": list(fields.items())})


class _Options:
    """Called with some of an option struct's fields, it gives a pointer to one."""

    def __init__(self, name: str, /, **fields: Any) -> None:
        self.struct = _struct(name, struct_size=c_size_t, **fields)

    def __call__(self, **values: Any) -> Any:
        return ctypes.pointer(self.struct(ctypes.sizeof(self.struct), **values))


Progress = ctypes.CFUNCTYPE(None, c_void_p, c_size_t, c_size_t)
Printer = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)
Question = ctypes.CFUNCTYPE(c_bool, c_void_p)
_Buffer = _struct("xrt_buffer", data=c_void_p, size=c_size_t)
Value = _struct(
    "xrt_value",
    data=c_void_p,
    size=c_size_t,
    dimensions=POINTER(c_int64),
    rank=c_size_t,
    type=c_int,
    is_on_device=c_bool,
)
Call = _struct(
    "xrt_call",
    struct_size=c_size_t,
    function=c_char_p,
    inputs=POINTER(Value),
    input_count=c_size_t,
    outputs=POINTER(Value),
    output_count=c_size_t,
    state=c_void_p,
    timeout_ms=c_int64,
    stream=c_void_p,
    on_completion=c_void_p,
    user=c_void_p,
    is_cancelled=POINTER(c_bool),
    sizes=c_void_p,
    on_enqueue=c_void_p,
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
_ProgramInfo = _struct(
    "xrt_program_info",
    name=c_char_p,
    target=c_char_p,
    compute_major=c_int32,
    compute_minor=c_int32,
    replica_count=c_uint32,
    partition_count=c_uint32,
)
_DeviceInfo = _struct("xrt_device_info", name=c_char_p, backend=c_int, ordinal=c_int32)
_Size = _struct("xrt_model_size", name=c_char_p)
_ModelTensor = _struct(
    "xrt_model_tensor",
    name=c_char_p,
    type=c_int,
    rank=c_size_t,
    dimensions=POINTER(c_int64),
    sizes=POINTER(c_int32),
    position=c_size_t,
)
Variant = _struct("xrt_model_variant", batch_size=c_size_t, program=c_void_p, sizes=POINTER(c_int64))
_Function = _struct(
    "xrt_model_function",
    name=c_char_p,
    variant_count=c_size_t,
    variants=POINTER(POINTER(Variant)),
    input_batch_axes=POINTER(c_int32),
    output_batch_axes=POINTER(c_int32),
    size_count=c_size_t,
    sizes=POINTER(POINTER(_Size)),
    batch=c_int32,
    input_count=c_size_t,
    output_count=c_size_t,
    inputs=POINTER(POINTER(_ModelTensor)),
    outputs=POINTER(POINTER(_ModelTensor)),
    has_state=c_bool,
)
_ModelInfo = _struct(
    "xrt_model_info",
    function_count=c_size_t,
    manifest=c_char_p,
    state_count=c_size_t,
    state=POINTER(POINTER(_ModelTensor)),
)
_Thunk = _struct(
    "xrt_thunk_info",
    kind=c_char_p,
    annotation=c_char_p,
    detail=c_char_p,
    id=c_int64,
    parent=c_int64,
    branch=c_size_t,
    host_reason=c_char_p,
)
_Description = _struct("xrt_description", text=c_char_p)

device_options = _Options(
    "xrt_device_options", backend=c_int, ordinal=c_int32, emulator_folder=c_char_p, library_path=c_char_p
)
target_options = _Options("xrt_target_options", preset=c_char_p, device=c_void_p, jax_version=c_char_p)
program_options = _Options(
    "xrt_program_options",
    allow_unknown_fields=c_bool,
    allow_missing=c_bool,
    registry=c_void_p,
    rewriting=c_int,
)
executable_options = _Options(
    "xrt_executable_options",
    mode=c_int,
    replica=c_uint32,
    partition=c_uint32,
    tuning_cache=c_char_p,
    progress=Progress,
    progress_user=c_void_p,
)
context_options = _Options(
    "xrt_context_options",
    scratch=_Buffer,
    max_buffer_sets=c_uint32,
    max_loop_iterations=c_uint64,
    seed=c_uint64,
    timeout_ms=c_int64,
)
runner_options = _Options(
    "xrt_runner_options",
    device_options=c_void_p,
    devices=POINTER(c_void_p),
    device_count=c_size_t,
    instance_count=c_uint32,
    function=c_char_p,
    is_lazy=c_bool,
    program_options=c_void_p,
    executable_options=POINTER(executable_options.struct),
    context_options=POINTER(context_options.struct),
)
check_options = _Options(
    "xrt_check_options",
    runner_options=POINTER(runner_options.struct),
    timeout_ms=c_int64,
    print=Printer,
    is_cancelled=Question,
    user=c_void_p,
)

_STATUS = object()  # The function returns a status, and takes an error after the arguments listed.
_P = c_void_p
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "status_name": (c_char_p, c_int),
    "type_name": (c_char_p, c_int),
    "safetensors_type_name": (c_char_p, c_int),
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
    "model_check": (_STATUS, _P, c_char_p, _P),
    "model_get_info": (POINTER(_ModelInfo), _P),
    "model_get_function": (POINTER(_Function), _P, c_size_t),
    "program_get_info": (POINTER(_ProgramInfo), _P),
    "program_get_output": (POINTER(_Tensor), _P, c_size_t),
    "program_get_thunk": (POINTER(_Thunk), _P, c_size_t),
    "device_open": (_STATUS, _P, _P),
    "device_destroy": (None, _P),
    "device_get_info": (POINTER(_DeviceInfo), _P),
    "stream_create": (_STATUS, _P, _P),
    "stream_destroy": (None, _P, _P),
    "runner_create": (_STATUS, _P, _P, _P),
    "runner_destroy": (None, _P),
    "runner_check": (_STATUS, _P, _P, _P, _P),
    "runner_run": (_STATUS, _P, _P),
    "state_create": (_STATUS, _P, _P),
    "state_destroy": (None, _P),
    "state_reset": (_STATUS, _P),
    "state_copy": (_STATUS, _P, _P),
    "state_read": (_STATUS, _P, c_char_p, _P, c_size_t),
    "state_write": (_STATUS, _P, c_char_p, _P, c_size_t),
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


def offer_legacy_status() -> None:
    """Loads the functions that legacy custom calls expect of their host, which lie beside libxrt."""
    with contextlib.suppress(OSError):  # Then only a handler that needs them fails, and names them.
        ctypes.CDLL(os.path.join(os.path.dirname(_open()._name), "libxrt_legacy.so"), os.RTLD_GLOBAL)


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


def _finalize(process: int, destroy: Callable[[Any], None], value: Any, _: tuple[object, ...]) -> None:
    # A forked child has a copy of the object, but not the threads and the GPU behind it.
    if process == os.getpid():
        destroy(value)


class Handle:
    """One of libxrt's objects, destroyed when nothing refers to it. ctypes takes it as an argument.

    What it `needs` lives at least as long.
    """

    def __init__(self, value: Any, destroy: Callable[[Any], None], *needs: object) -> None:
        self._as_parameter_ = value
        # At exit, another thread may still be inside a call.
        weakref.finalize(self, _finalize, os.getpid(), destroy, value, needs).atexit = False

    @property
    def value(self) -> Any:
        return self._as_parameter_


def create(
    constructor: Callable[..., None], destroy: Callable[[Any], None], *arguments: Any, needs: object = None
) -> Handle:
    pointer = c_void_p()
    constructor(*arguments, ctypes.byref(pointer))
    return Handle(pointer, destroy, needs)


def describe_target(preset: str, jax_version: str) -> str:
    options = target_options(preset=preset.encode(), jax_version=jax_version.encode())
    description = create(lib.describe_target, lib.description_destroy, options)
    return text(ctypes.cast(description.value, POINTER(_Description)).contents.text)
