"""Opens a model and the devices for it."""

import ctypes
import dataclasses
import os
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, get_args

from xrt._library import Handle, create, device_options, lib, offer_legacy_status, program_options
from xrt._run.callbacks import Callbacks
from xrt._run.wheels import library_path

Rewriting = Literal["default", "none", "no-hoisting", "hoist-all"]
_BACKENDS = ("gpu", "emulator", "auto")


def choice(option: str, value: str, choices: Sequence[str]) -> int:
    if value not in choices:
        raise ValueError(f"{option} must be one of {', '.join(choices)}, not {value!r}")
    return choices.index(value)


def whole_number(option: str, value: int, least: int, most: int) -> int:
    """ctypes would wrap one that does not fit."""
    if not least <= value <= most:
        raise ValueError(f"{option} must be from {least} to {most}, not {value!r}")
    return value


def open_model(
    path: str | os.PathLike[str],
    ffi: str | Sequence[str],
    callbacks: Mapping[str, Callable[..., Any]] | None,
    rewrite: str,
) -> Handle:
    registry = create(lib.registry_create, lib.registry_destroy)
    bound = Callbacks(registry, callbacks or {})
    for specification in [ffi] if isinstance(ffi, str) else ffi:
        offer_legacy_status()
        lib.registry_add_library(registry, os.fsencode(specification))
    options = program_options(
        registry=registry.value, rewriting=choice("rewrite", rewrite, get_args(Rewriting))
    )
    model = create(lib.model_load, lib.model_destroy, os.fsencode(path), options, needs=bound)
    # A shared library may stand in for any callback.
    if not ffi:
        bound.check(lib.model_get_info(model).contents.manifest)
    return model


def functions_of(model: Handle) -> list[Any]:
    count = lib.model_get_info(model).contents.function_count
    return [lib.model_get_function(model, index).contents for index in range(count)]


def _rank_count(function: Any) -> int:
    info = lib.program_get_info(function.variants[0].contents.program).contents
    return int(info.replica_count * info.partition_count)


@dataclasses.dataclass(frozen=True)
class Devices:
    handles: Sequence[Handle]
    backend: str

    @property
    def options(self) -> dict[str, Any]:
        """The fields of `xrt_runner_options` that name them."""
        count = len(self.handles)
        return {
            "devices": (ctypes.c_void_p * count)(*(each.value for each in self.handles)),
            "device_count": count,
        }


def open_devices(model: Handle, device: str, gpus: int | Sequence[int]) -> Devices:
    backend, count = choice("device", device, _BACKENDS), max(map(_rank_count, functions_of(model)))
    ordinals = list(gpus) if isinstance(gpus, Iterable) else range(gpus, gpus + count)
    if len(ordinals) != count:
        raise ValueError(f"gpus lists {len(ordinals)}, and the model needs {count}")
    handles, folders = [], os.fsencode(library_path())
    for ordinal in ordinals:
        whole_number("gpus", ordinal, 0, 2**31 - 1)
        options = device_options(backend=backend, ordinal=ordinal, library_path=folders)
        handles.append(create(lib.device_open, lib.device_destroy, options))
        backend = lib.device_get_info(handles[0]).contents.backend
    if (device, _BACKENDS[backend]) == ("auto", "emulator"):
        warnings.warn("no GPU was found; running on the emulator (CUDA on the CPU)", stacklevel=3)
    return Devices(handles, _BACKENDS[backend])
