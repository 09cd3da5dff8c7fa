"""Loading a model."""

import json
import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from xrt._library import (
    Handle,
    Progress,
    context_options,
    create,
    device_options,
    executable_options,
    lib,
    text,
)
from xrt._progress import Status
from xrt._run.function import LoadedFunction
from xrt._run.variant import Placement, rank_count
from xrt._run.wheels import open_from_wheels

_BACKENDS = ("gpu", "emulator", "auto")
_MODES = ("auto", "graph", "stream")


class Model(Mapping[str, LoadedFunction]):
    """A model's functions, by name. If there is only one, call the model itself.

    Device memory is freed when the model and its functions are no longer referred to.
    """

    device: str
    """"gpu" or "emulator"."""

    def __init__(self, functions: Sequence[LoadedFunction], device: str) -> None:
        self._functions = {function.name: function for function in functions}
        self.device = device

    def __getitem__(self, name: str) -> LoadedFunction:
        if name not in self._functions:
            raise KeyError(f"the model has no function {name!r}; it has {', '.join(self)}")
        return self._functions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    def __repr__(self) -> str:
        return "\n  ".join([f"xrt.Model on the {self.device}:", *map(repr, self.values())])

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if len(self) > 1:
            raise TypeError(
                f"the model has several functions; call model[NAME] with one of {', '.join(self)}"
            )
        return next(iter(self._functions.values()))(*args, **kwargs)


def _choice(option: str, value: str, choices: Sequence[str]) -> int:
    if value not in choices:
        raise ValueError(f"{option} must be one of {', '.join(choices)}, not {value!r}")
    return choices.index(value)


def _open_devices(backend: int, gpus: int | Sequence[int], count: int) -> list[Handle]:
    ordinals = range(gpus, gpus + count) if isinstance(gpus, int) else gpus
    if len(ordinals) != count:
        raise ValueError(f"gpus lists {len(ordinals)}, and the model needs {count}")
    devices = []
    for ordinal in ordinals:
        options = device_options(backend=backend, ordinal=ordinal)
        devices.append(create(lib.device_open, lib.device_destroy, options))
        backend = lib.device_get_info(devices[0]).contents.backend
    return devices


def load(
    path: str | os.PathLike[str],
    *,
    device: Literal["auto", "gpu", "emulator"] = "auto",
    gpus: int | Sequence[int] = 0,
    mode: Literal["auto", "graph", "stream"] = "auto",
    max_loop_iterations: int = 0,
    tuning_cache: str | os.PathLike[str] | None = None,
) -> Model:
    """Opens a model folder, or a single executable, and uploads its weights.

    Args:
        device: "auto" is the emulator, with a warning, on a machine with no GPU.
        gpus: The GPU to use. For a sharded model, the first of consecutive ones, or one for each rank.
        mode: Replay CUDA graphs, or launch thunk by thunk. "auto" picks the faster.
        max_loop_iterations: A call fails if a data-dependent loop goes on for longer. 0 means no limit.
        tuning_cache: Times cuBLASLt's and cuDNN's candidates, and keeps the winners in this file.
    """
    backend, mode_number = _choice("device", device, _BACKENDS), _choice("mode", mode, _MODES)
    handle = create(lib.model_load, lib.model_destroy, os.fsencode(path), None)
    info = lib.model_get_info(handle).contents
    functions = [lib.model_get_function(handle, index).contents for index in range(info.function_count)]
    entries = json.loads(text(info.manifest))["functions"] if info.manifest else [{}]
    variants = [variant.contents for each in functions for variant in each.variants[: each.variant_count]]
    devices = _open_devices(backend, gpus, max(rank_count(variant.program) for variant in variants))
    found = _BACKENDS[lib.device_get_info(devices[0]).contents.backend]
    if found == "gpu":
        open_from_wheels([variant.program for variant in variants])
    if (device, found) == ("auto", "emulator"):
        warnings.warn("no GPU was found; running on the emulator (CUDA on the CPU)", stacklevel=2)

    with Status() as status:

        def show(_: int, done: int, total: int) -> None:
            status.text = (
                f"uploading weights, {done >> 20} of {total >> 20} MiB" if done < total else "loading"
            )

        status.text = "loading"
        cache = tuning_cache and os.fsencode(tuning_cache)
        options = executable_options(mode=mode_number, tuning_cache=cache, progress=Progress(show))
        placement = Placement(
            handle, devices, options, context_options(max_loop_iterations=max_loop_iterations)
        )
        return Model(
            [LoadedFunction(placement, *pair) for pair in zip(functions, entries, strict=True)], found
        )
