"""Mosaic GPU kernels. Their launches exist only as host code, which runs now so that no loader has to."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jax._src.lib.mlir import ir

from xrt._export.compile import locations
from xrt._export.compile.inspection import CustomCall, unhandled_calls
from xrt._export.compile.mosaic.elf import Elf
from xrt._library import Error

if TYPE_CHECKING:
    from xrt._export.compile.compiler import Compiled

_TARGET = "mosaic_gpu_v2"
# The fields of JAX's MosaicGpuKernelProto.
_VERSION, _OBJECT, _HASH, _ENTRY, _CUBIN, _KERNEL = 1, 2, 4, 5, 8, 9
_NVSHMEM, _MULTIMEM, _COLLECTIVE_METADATA, _COLLECTIVE_ID = 3, 7, 14, 16
_VERSIONS = range(3, 6)
_RECORDING_SECONDS = 300
_PRIMITIVES = ("pallas_call", "mpmd_map", "core_map", "mosaic_gpu_p", "call_exported")
_architectures: list[int] = []


class _RefusalError(Exception):
    pass


def is_used(module: Any) -> bool:
    is_found = False

    def visit(operation: Any) -> Any:
        nonlocal is_found
        if operation.name == "stablehlo.custom_call":
            is_found |= ir.StringAttr(operation.attributes["call_target_name"]).value == _TARGET
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    return is_found


def _varint(data: Iterator[int]) -> int | None:
    value = 0
    for position, byte in enumerate(data):
        value |= (byte & 0x7F) << (7 * position)
        if byte < 0x80:
            return value
    return None


def _fields(message: bytes) -> dict[int, Any]:
    """The message has only integers and strings."""
    data, fields = iter(message), {}
    while (tag := _varint(data)) is not None:
        value = _varint(data) or 0
        fields[tag >> 3] = bytes(next(data) for _ in range(value)) if tag & 7 == 2 else value
    return fields


def _architecture(device: Any) -> int:
    return int(device.compute_capability.replace(".", ""))


def _check_architecture(built: int, device: Any) -> None:
    if built != _architecture(device):
        raise _RefusalError(
            f"Mosaic keeps the first architecture of a process, here sm_{built}, and the target is "
            f"sm_{_architecture(device)}; export for each in a process of its own"
        )


def _refusal(line: str, reason: Exception) -> Error:
    return Error(f"xrt cannot run the Mosaic GPU kernel at {line}: {reason}", "XRT_UNSUPPORTED")


def claim_architecture(jaxpr: Any, device: Any) -> None:
    """Comes before compiling, which for a second architecture fails in ptxas or builds for the first."""
    _architectures.append(_architecture(device))
    try:
        _check_architecture(_architectures[0], device)
    except _RefusalError as reason:
        line = locations.find(jaxpr, lambda equation: equation.primitive.name in _PRIMITIVES)
        raise _refusal(line, reason) from None


def _check(fields: dict[int, Any], device: Any) -> None:
    if fields.get(_VERSION) not in _VERSIONS or not {_OBJECT, _HASH, _ENTRY, _CUBIN, _KERNEL} <= set(fields):
        raise _RefusalError("this JAX stores it in a form that xrt does not read; use JAX 0.11.2 to 0.12.1")
    if any(map(fields.get, (_NVSHMEM, _MULTIMEM, _COLLECTIVE_METADATA))) or _COLLECTIVE_ID in fields:
        raise _RefusalError("it reaches into other GPUs; use JAX's collectives around a kernel for one GPU")
    _check_architecture(Elf(fields[_CUBIN]).cuda_architecture(), device)


def _record(fields: dict[int, Any], call: CustomCall) -> Any:
    """In another process, so that code which reads its made-up buffers ends only that."""
    request = {
        "object": fields[_OBJECT].hex(),
        "entry": fields[_ENTRY].decode(),
        "buffer_count": call.buffer_count,
        "parameter_sizes": Elf(fields[_CUBIN]).cuda_parameter_sizes(fields[_KERNEL].decode()),
    }
    command = [sys.executable, "-E", "-S", "-B", str(Path(__file__).with_name("recorder.py"))]
    ended = subprocess.run(
        command,
        input=json.dumps(request),
        capture_output=True,
        text=True,
        timeout=_RECORDING_SECONDS,
        check=False,
    )
    if ended.returncode:
        reason = ended.stderr.strip().rpartition("\n")[2] or "its host code reads the device's memory"
        raise _RefusalError(
            f"{reason}; give it a fixed grid and plain arrays, or use Pallas's Triton backend"
        )
    return json.loads(ended.stdout)


def launches(compiled: "Compiled", device: Any) -> dict[str, Any]:
    """Each kernel's launch, by its hash."""
    recorded = {}
    for call in unhandled_calls(compiled.executable, allow_missing=True):
        if call.target != _TARGET:
            continue
        fields = _fields(call.state)
        try:
            _check(fields, device)
            recorded[fields[_HASH].hex()] = _record(fields, call)
        except _RefusalError as reason:
            raise _refusal(
                locations.of_instruction(compiled.jaxpr, compiled.hlo(), _TARGET), reason
            ) from None
    return recorded
