"""xrt.check."""

import dataclasses
import math
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from xrt._library import (
    Error,
    Printer,
    Question,
    check_options,
    context_options,
    executable_options,
    lib,
    runner_options,
    text,
)
from xrt._progress import Status
from xrt._run.opening import Rewriting, open_devices, open_model, whole_number
from xrt._run.runner import checked_timeout
from xrt._run.workers import run_interruptibly


@dataclasses.dataclass(frozen=True, repr=False)
class CheckReport:
    """True if the check passed. Its text is what `xrt check` prints."""

    passed: bool
    text: str

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.text


def check(
    path: str | os.PathLike[str],
    *,
    function: str | None = None,
    device: Literal["auto", "gpu", "emulator"] = "auto",
    gpus: int | Sequence[int] = 0,
    max_loop_iterations: int = 0,
    tuning_cache: str | os.PathLike[str] | None = None,
    timeout: float | None = None,
    ffi: str | Sequence[str] = (),
    callbacks: Mapping[str, Callable[..., Any]] | None = None,
    rewrite: Rewriting = "default",
) -> CheckReport:
    """Runs each function in both modes, and again on moved buffers, and compares the results.

    They are compared with each other, and with JAX's if the folder has a sample. The arguments are those of
    `load`. `xrt.Error` means that the check could not be made.
    """
    timeout = checked_timeout(timeout)
    whole_number("max_loop_iterations", max_loop_iterations, 0, 2**64 - 1)
    model = open_model(path, ffi, callbacks, rewrite)
    devices = open_devices(model, device, gpus)
    lines: list[str] = []
    is_cancelled = threading.Event()
    options = check_options(
        runner_options=runner_options(
            **devices.options,
            function=function and function.encode(),
            executable_options=executable_options(tuning_cache=tuning_cache and os.fsencode(tuning_cache)),
            context_options=context_options(max_loop_iterations=max_loop_iterations),
        ),
        timeout_ms=math.ceil((timeout or 0) * 1000),
        print=Printer(lambda _, line: lines.append(text(line))),
        is_cancelled=Question(lambda _: is_cancelled.is_set()),
    )

    def work(_: object = devices) -> None:
        lib.model_check(model, os.fsencode(path), options)

    try:
        with Status() as status:
            status.text = "checking"
            run_interruptibly(work, is_cancelled.set)
    except Error as error:
        if error.status != "XRT_ABORTED":
            raise
        return CheckReport(False, "\n".join([*lines, str(error)]))
    return CheckReport(True, "\n".join(lines))
