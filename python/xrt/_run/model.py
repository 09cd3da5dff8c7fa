"""Loading a model."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from xrt._library import Progress, context_options, create, executable_options, lib, runner_options, text
from xrt._progress import Status
from xrt._run.arrays import describe
from xrt._run.function import Functions, LoadedFunction
from xrt._run.opening import Rewriting, choice, functions_of, open_devices, open_model, whole_number
from xrt._run.runner import Runner, checked_timeout
from xrt._run.state import State, StateLayout
from xrt._signature import Tensor

_MODES = ("auto", "graph", "stream")
_MAX_INSTANCES = 64
_PEER_TIMEOUT_SECONDS = 60


class Model(Functions):
    """A model's functions, by name. If there is only one, call the model itself.

    Device memory is freed when the model, its functions and its states are no longer referred to.
    """

    device: str
    """"gpu" or "emulator"."""
    state: tuple[Tensor, ...]
    """The arrays that each of its states has."""

    def __init__(
        self, runner: Runner, functions: Sequence[LoadedFunction], layout: StateLayout, device: str
    ) -> None:
        super().__init__(functions)
        self._runner, self._layout = runner, layout
        self.device, self.state = device, tuple(layout.tensors.values())

    def __repr__(self) -> str:
        state = [f"state: {', '.join(map(str, self.state))}"] if self.state else []
        return "\n  ".join([f"xrt.Model on the {self.device}:", *map(repr, self.values()), *state])

    def new_state(self) -> State:
        """A state on the device, with the values that were exported. All the model's functions can use it."""
        if not self.state:
            raise TypeError("the model has no state; name an argument with `state` when exporting it")
        return State(self._runner, list(self.values()), self._layout)


def load(
    path: str | os.PathLike[str],
    *,
    device: Literal["auto", "gpu", "emulator"] = "auto",
    gpus: int | Sequence[int] = 0,
    mode: Literal["auto", "graph", "stream"] = "auto",
    max_loop_iterations: int = 0,
    tuning_cache: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    instances: int = 1,
    ffi: str | Sequence[str] = (),
    callbacks: Mapping[str, Callable[..., Any]] | None = None,
    rewrite: Rewriting = "default",
) -> Model:
    """Opens a model folder, or a single executable, and uploads its weights.

    Args:
        device: "auto" is the emulator, with a warning, on a machine with no GPU.
        gpus: The GPU to use. For a sharded model, the first of consecutive ones, or one for each rank.
        mode: Replay CUDA graphs, or launch thunk by thunk. "auto" picks the faster.
        max_loop_iterations: A call fails if a data-dependent loop goes on for longer. 0 means no limit.
        tuning_cache: Times cuBLASLt's and cuDNN's candidates, and keeps the winners in this file.
        timeout: A call fails after this many seconds. By default 60 on several GPUs, and no limit on one.
        instances: How many threads' calls run at once. Each instance has scratch memory of its own.
        ffi: Handlers for custom calls, each as "LIBRARY:TARGET=SYMBOL".
        callbacks: The functions behind `jax.pure_callback` and its kin, by name.
        rewrite: What the passes do to the program that graphs run.
    """
    mode_number, timeout = choice("mode", mode, _MODES), checked_timeout(timeout)
    whole_number("instances", instances, 1, _MAX_INSTANCES)
    whole_number("max_loop_iterations", max_loop_iterations, 0, 2**64 - 1)
    model = open_model(path, ffi, callbacks, rewrite)
    info = lib.model_get_info(model).contents
    manifest = json.loads(text(info.manifest)) if info.manifest else {"functions": [{}]}
    tensors = [describe(tensor) for tensor in info.state[: info.state_count]]
    layout = StateLayout.read(tensors, manifest.get("state", {}).get("tree") if tensors else None)
    devices = open_devices(model, device, gpus)
    if timeout is None and len(devices.handles) > 1:
        timeout = _PEER_TIMEOUT_SECONDS

    with Status() as status:

        def show(_: int, done: int, total: int) -> None:
            status.text = (
                f"uploading weights, {done >> 20} of {total >> 20} MiB" if done < total else "loading"
            )

        status.text = "loading"
        cache = tuning_cache and os.fsencode(tuning_cache)
        options = runner_options(
            **devices.options,
            instance_count=instances,
            executable_options=executable_options(
                mode=mode_number, tuning_cache=cache, progress=Progress(show)
            ),
            context_options=context_options(max_loop_iterations=max_loop_iterations),
        )
        handle = create(
            lib.runner_create, lib.runner_destroy, model, options, needs=(model, devices, options)
        )
    runner = Runner(handle, devices.handles)
    pairs = zip(functions_of(model), manifest["functions"], strict=True)
    return Model(runner, [LoadedFunction(runner, *pair, timeout) for pair in pairs], layout, devices.backend)
