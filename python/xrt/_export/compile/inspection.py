"""Asks the runtime which custom calls it has no handler for."""

import ctypes
import dataclasses
from ctypes import POINTER, c_bool, c_char_p, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from xrt._library import create, lib, program_options, text


class _CallInfo(ctypes.Structure):
    _fields_ = (
        ("target", c_char_p),
        ("state", c_void_p),
        ("state_size", c_size_t),
        ("operand_count", c_size_t),
        ("result_count", c_size_t),
    )


_Inspector = ctypes.CFUNCTYPE(c_bool, c_void_p, POINTER(_CallInfo))


@dataclasses.dataclass(frozen=True)
class CustomCall:
    target: str
    state: bytes
    buffer_count: int


def unhandled_calls(source: Path | bytes, allow_missing: bool = False) -> list[CustomCall]:
    """Loads a model folder or an executable. Raises as that does, if it lacks anything but handlers."""
    calls: dict[CustomCall, None] = {}

    def inspect(_: Any, pointer: Any) -> bool:
        info = pointer.contents
        state = ctypes.string_at(info.state, info.state_size) if info.state_size else b""
        calls[CustomCall(text(info.target), state, info.operand_count + info.result_count)] = None
        return True

    registry, inspector = create(lib.registry_create, lib.registry_destroy), _Inspector(inspect)
    lib.registry_set_inspector(registry, inspector, None)
    options = program_options(registry=registry.value, allow_missing=allow_missing)
    if isinstance(source, bytes):
        create(lib.program_load_bytes, lib.program_destroy, source, len(source), options)
    else:
        create(lib.model_load, lib.model_destroy, bytes(source), options)
    return list(calls)
