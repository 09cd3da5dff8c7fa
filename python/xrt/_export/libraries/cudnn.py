"""cuDNN's attention, compiled with no GPU. cuDNN then builds its plans from the target's figures."""

import contextlib
import ctypes
import importlib.util
import re
from pathlib import Path
from typing import Any
from unittest import mock

import jax
from jax._src.cudnn import fused_attention_stablehlo as attention
from jax._src.lib.mlir import ir

from xrt._library import lib

_OLDEST_JAX = (0, 12)
_OLDEST_CUDNN = 90800


def _version(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(".")))


def answer_checks(changes: contextlib.ExitStack, description: str) -> None:
    """JAX asks the first local GPU what attention may do. These answer for the target instead."""
    block = re.search(r"cuda_compute_capability\W*\{([^}]*)", description)
    fields = dict(re.findall(r"(\w+)\s*:\s*(\d+)", block[1] if block else ""))
    capability = (int(fields.get("major", 0)), int(fields.get("minor", 0)))
    changes.enter_context(
        mock.patch.multiple(
            attention,
            check_cudnn_version=_installed_version,
            check_compute_capability=lambda least: capability >= _version(least),
            is_cuda_compute_capability_equal=lambda wanted: capability == _version(wanted),
        )
    )


def _installed_version() -> int:
    remedy = 'or use attention\'s implementation="xla"'
    if jax.__version_info__ < _OLDEST_JAX:
        raise ValueError(
            f"JAX {jax.__version__} needs the GPU to compile cuDNN's attention; upgrade to JAX 0.12, "
            f"export on that GPU, {remedy}"
        )
    try:
        version = int(attention.cuda_versions.cudnn_get_version())
    except (AttributeError, RuntimeError):
        version = 0
    if version < _OLDEST_CUDNN:
        raise ValueError(
            "compiling cuDNN's attention with no GPU needs cuDNN 9.8 or later on this machine; "
            f'pip install "jax[cuda13]", {remedy}'
        )
    return version


class _SymbolInfo(ctypes.Structure):
    _fields_ = (("file", ctypes.c_char_p), ("rest", ctypes.c_void_p * 3))


def _library_folder() -> Path:
    info = _SymbolInfo()
    ctypes.CDLL(None).dladdr(ctypes.cast(lib.status_name, ctypes.c_void_p), ctypes.byref(info))
    return Path(info.file.decode()).parent


def _open_prerequisites() -> None:
    """cuDNN compiles attention with NVRTC, and hands the kernels to the driver. It opens both by name."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        ctypes.CDLL(str(_library_folder() / "xrt-deviceless" / "libcuda.so.1"))
    wheels = importlib.util.find_spec("nvidia")
    for folder in (wheels and wheels.submodule_search_locations) or ():
        # NVRTC's wheel does not find its builtins beside itself.
        for pattern in ("*/lib/libnvrtc-builtins.so.*", "*/lib/libnvrtc.so.*"):
            for path in Path(folder).glob(pattern):
                ctypes.CDLL(str(path))


def _has_graphs(lowered: Any) -> bool:
    found = []

    def visit(operation: Any) -> Any:
        if operation.name == "stablehlo.custom_call":
            target = operation.attributes["call_target_name"].value
            if target.startswith("__cudnn$") or target == "CustomSPMDPartitioning":
                found.append(target)
        return ir.WalkResult.ADVANCE

    lowered.compiler_ir().operation.walk(visit)
    return bool(found)


def compiler_options(lowered: Any, is_local: bool) -> dict[str, Any]:
    """What XLA needs to compile the cuDNN graphs of a lowered function. Readies this process for them."""
    if is_local or jax.__version_info__ < _OLDEST_JAX or not _has_graphs(lowered):
        return {}
    _open_prerequisites()
    return {"xla_gpu_cudnn_deviceless_compilation_mode": "CUDNN_DEVICELESS_COMPILATION_ALWAYS"}
