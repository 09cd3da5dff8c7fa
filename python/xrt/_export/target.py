"""The GPUs to compile for, present or not, and the options that work for them."""

import contextlib
import dataclasses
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


def _absent_gpus(description: str, count: int) -> list[Any]:
    shape = {"platform": "cuda", "target_config": description, "topology": f"1x1x{count}"}
    # The plugin registers its compiler on a machine with no GPU only while JAX is kept to the CPU.
    with _settings(jax_platforms="cpu"):
        with contextlib.suppress(NotImplementedError):
            return list(topologies.get_topology_desc(**shape).devices)
        # JAX has been used already, and the plugin gave up then.
        _register_plugin()
        return list(topologies.get_topology_desc(**shape).devices)


def _description(name: str | os.PathLike[str]) -> str:
    if os.path.isfile(name) or not isinstance(name, str):
        return Path(name).read_text()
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
            target._devices(1)
            return target
        if not gpus:
            raise ValueError('JAX sees no GPU here; name the one to compile for, as in target="h100"')
        return Target(gpus, None)

    def _devices(self, count: int) -> list[Any]:
        if count <= len(self.gpus):
            return self.gpus[:count]
        if self.description is None:
            raise ValueError(
                f'the mesh has {count} GPUs and this machine {len(self.gpus)}; name them, as in target="h100"'
            )
        return _absent_gpus(self.description, count)

    def mesh(self, like: Any) -> Any:
        devices = np.array(self._devices(like.size)).reshape(like.axis_sizes)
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
        if device_count > len(self.gpus):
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


def compile_to_bytes(lowered: Any, options: Mapping[str, Any]) -> bytes:
    compiled = lowered.compile(compiler_options=dict(options))
    # The public ways wrap the same bytes in a pickle, or load them on a GPU.
    return bytes(compiled._executable._unloaded_executable.xla_executable.serialize())
