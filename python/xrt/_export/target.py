"""The GPUs to compile for, present or not, and the options that work for them."""

import codecs
import contextlib
import dataclasses
import functools
import importlib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import topologies

from xrt._library import Error, create, describe_target, lib

_OLDEST_JAX = (0, 9, 2)
# XLA's cost models divide by these, and a missing one reads as zero.
_POSITIVE_FIELDS = (
    "threads_per_block_limit",
    "threads_per_warp",
    "shared_memory_per_block",
    "shared_memory_per_block_optin",
    "shared_memory_per_core",
    "threads_per_core_limit",
    "core_count",
    "fpus_per_core",
    "block_dim_limit_x",
    "block_dim_limit_y",
    "block_dim_limit_z",
    "memory_bandwidth",
    "l2_cache_size",
    "clock_rate_ghz",
    "registers_per_core_limit",
    "registers_per_block_limit",
)
_LARGEST_TARGET_BYTES = 1 << 20
_TARGET_REMEDY = "write it with `xrt target > FILE` on the machine that has the GPU"


@contextlib.contextmanager
def _settings(**wanted: Any) -> Iterator[None]:
    """Changes those of JAX's settings that this release has, for a while."""
    before = {name: jax.config.values[name] for name in wanted if name in jax.config.values}
    try:
        for name in before:
            jax.config.update(name, wanted[name])
        yield
    finally:
        for name, value in before.items():
            jax.config.update(name, value)


def _local_gpus() -> list[Any]:
    try:
        # Asked first, JAX would log a traceback on a machine with no GPU.
        create(lib.device_open, lib.device_destroy, None)
        return list(jax.local_devices(backend="cuda"))
    except RuntimeError:
        return []


def _register_plugin() -> None:
    for name in ("jax_plugins.xla_cuda13", "jax_plugins.xla_cuda12"):
        with contextlib.suppress(ModuleNotFoundError):
            importlib.import_module(name).initialize()
            return
    raise ImportError('xrt.export needs JAX\'s CUDA plugin: pip install "jax[cuda13]"')


@functools.cache
def _absent_gpus(description: str, count: int) -> list[Any]:
    shape = {"platform": "cuda", "target_config": description, "topology": f"1x1x{count}"}
    # The plugin registers its compiler on a machine with no GPU only while JAX is kept to the CPU.
    with _settings(jax_platforms="cpu"):
        with contextlib.suppress(NotImplementedError):
            return list(topologies.get_topology_desc(**shape).devices)
        # JAX has been used already, and the plugin gave up then.
        _register_plugin()
        return list(topologies.get_topology_desc(**shape).devices)


def _number(text: str, field: str) -> float:
    found = re.search(rf"\b{field}\s*:\s*(\d+(\.\d*)?([eE][-+]?\d+)?)", text)
    return float(found[1]) if found else 0


def _fault(text: str) -> str | None:
    """Why XLA could not compile for a description. It would end the process for most of these."""
    text = re.sub(r"(?m)#.*", "", text)
    if not text.strip():
        return "is empty"
    if missing := [field for field in _POSITIVE_FIELDS if _number(text, field) <= 0]:
        return f"has no positive {missing[0]}"
    if _number(text, "threads_per_warp") != 32:
        return "has a threads_per_warp other than 32"
    for field in ("threads_per_block_limit", "threads_per_core_limit"):
        if _number(text, field) < 1024:
            return f"has a {field} below 1024"
    capability = re.search(r"\bcuda_compute_capability\s*:?\s*\{([^}]*)\}", text)
    if (
        not capability
        or not 7 <= _number(capability[1], "major") <= 20
        or _number(capability[1], "minor") > 9
    ):
        return "has no cuda_compute_capability from 7.0 up"
    if _number(capability[1], "major") < 9 and "_FEATURES" in capability[1]:
        return "has a feature_extension that no GPU before 9.0 has"
    if not re.search(r"\bplatform_name\s*:\s*[\"']CUDA[\"']", text):
        return 'lacks platform_name: "CUDA"'
    if not re.search(r"\bdevice_description_str\s*:\s*[\"']\w", text):
        return "has no device_description_str"
    return None


def _read_description(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(_LARGEST_TARGET_BYTES + 1)
    # PowerShell's redirection writes UTF-16.
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    text = data.decode(encoding, errors="replace")
    is_text = len(data) <= _LARGEST_TARGET_BYTES and not re.search(r"[\0-\x08]", text)
    if fault := _fault(text) if is_text else "is not a target in text form":
        raise ValueError(f"the target file {path} {fault}; {_TARGET_REMEDY}")
    return text


def _description(name: str | os.PathLike[str]) -> str:
    if os.path.isfile(name) or not isinstance(name, str):
        return _read_description(Path(name))
    try:
        return describe_target(name.lower(), jax.__version__)
    except Error as error:
        if error.status != "XRT_INVALID_ARGUMENT":
            raise
        raise ValueError(f"target: {error}") from None


@dataclasses.dataclass(frozen=True)
class Target:
    gpus: list[Any]
    """Those of this machine, if they are what is wanted."""
    description: str | None

    @staticmethod
    def find(name: str | os.PathLike[str] | None) -> "Target":
        if jax.__version_info__ < _OLDEST_JAX:
            raise ImportError(
                f"xrt.export needs JAX 0.9.2 or later, and this is {jax.__version__}; upgrade it"
            )
        gpus = _local_gpus()
        if name is not None:
            is_local = gpus and str(name).lower() in re.split(r"\W+", gpus[0].device_kind.lower())
            target = Target(gpus if is_local else [], _description(name))
            # Before anything is traced, which would start JAX's backends.
            try:
                target.devices(1)
            except jax.errors.JaxRuntimeError as error:
                raise ValueError(f"XLA cannot read the target {name}: {error}; {_TARGET_REMEDY}") from None
            return target
        if not gpus:
            raise ValueError('JAX sees no GPU here; name the one to compile for, as in target="h100"')
        return Target(gpus, None)

    def devices(self, count: int) -> list[Any]:
        if self.is_local(count):
            return self.gpus[:count]
        if self.description is None:
            raise ValueError(
                f'the mesh has {count} GPUs and this machine {len(self.gpus)}; name them, as in target="h100"'
            )
        return _absent_gpus(self.description, count)

    def is_local(self, device_count: int) -> bool:
        return device_count <= len(self.gpus)

    def mesh(self, like: Any) -> Any:
        devices = np.array(self.devices(like.size)).reshape(like.axis_sizes)
        return jax.sharding.Mesh(devices, like.axis_names, axis_types=like.axis_types)

    def options(self, device_count: int) -> dict[str, Any]:
        version = jax.__version_info__
        # Line information makes ptxas keep the PTX, which the emulator runs. XLA's own switch for that breaks
        # reductions and sorts in JAX 0.12.
        options: dict[str, Any] = (
            {"xla_gpu_ptx_compiler_extra_flags": "-lineinfo"}
            if version >= (0, 12)
            else {"xla_gpu_generate_line_info": True}
        )
        if version < (0, 11):
            options["xla_gpu_experimental_aot_compiled_thunks"] = True
        if not self.is_local(device_count):
            # Untuned Triton products are slow, fail for some shapes, and are wrong for int8.
            options["xla_gpu_enable_triton_gemm"] = False
        return options


def export_settings() -> contextlib.AbstractContextManager[None]:
    return _settings(
        # JAX 0.12 would turn the constants that are left into parameters.
        jax_embedded_constants_max_bytes=2**62,
        # Keeps this machine's folders out of the executable.
        jax_hlo_source_file_canonicalization_regex=".*/",
    )


def compile_executable(lowered: Any, options: Mapping[str, Any]) -> Any:
    """XLA's own object. The public ways wrap its bytes in a pickle, or load them on a GPU."""
    return lowered.compile(compiler_options=dict(options))._executable._unloaded_executable.xla_executable


def compile_to_bytes(lowered: Any, options: Mapping[str, Any]) -> bytes:
    return bytes(compile_executable(lowered, options).serialize())
