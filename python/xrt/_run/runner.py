"""An `xrt_runner`, called in a way that Ctrl-C can interrupt."""

import ctypes
import itertools
import math
import os
import time
from collections.abc import Callable, Sequence
from typing import Any

from xrt._library import Error, Handle, create, lib
from xrt._run.workers import run_interruptibly

_LONGEST_SECONDS = 1e6
_QUICK_SECONDS = 0.02


def checked_timeout(seconds: float | None) -> float | None:
    if seconds is not None and not seconds > 0:
        raise ValueError(f"timeout must be a positive number of seconds or None, not {seconds!r}")
    return None if seconds is None or seconds > _LONGEST_SECONDS else seconds


def _takes_steady_time(program: int) -> bool:
    """Whether it waits for nothing that the inputs, the application or another GPU can draw out."""
    info = lib.program_get_info(program).contents
    thunks = itertools.takewhile(bool, (lib.program_get_thunk(program, index) for index in itertools.count()))
    return info.replica_count * info.partition_count == 1 and not any(
        thunk.contents.kind in (b"while", b"conditional", b"custom_call") or thunk.contents.host_reason
        for thunk in thunks
    )


class Runner:
    def __init__(self, handle: Handle, devices: Sequence[Handle]) -> None:
        self.handle = handle
        device = devices[0]
        self.ordinal: int = lib.device_get_info(device).contents.ordinal
        self.stream = create(lib.stream_create, lambda stream: lib.stream_destroy(device, stream), device)
        """What a framework makes wait for the arrays that it lends."""
        self._process = os.getpid()
        self._long_work: set[object] = set()
        # By program, once a call of it has been quick: whether the next will be.
        self._is_quick: dict[int, bool] = {}

    def check_process(self) -> None:
        if os.getpid() != self._process:
            raise Error(
                "the model was loaded before this process was forked, and CUDA does not survive a fork; "
                'load it only in the children, or start them with multiprocessing\'s "spawn" method',
                "XRT_UNAVAILABLE",
            )

    def do(
        self,
        work: Callable[[], None],
        cancel: Callable[[], None] = lambda: None,
        timeout: float | None = None,
    ) -> None:
        """Does work that may take long, or wait for other work that does."""

        def counted() -> None:
            self._long_work.add(work)
            try:
                work()
            finally:
                self._long_work.discard(work)

        self.check_process()
        run_interruptibly(counted, cancel, timeout)

    def run(self, call: Any, program: int, timeout: float | None, arrays: object) -> None:
        """Runs a call of this program, which uses `arrays` until it ends."""
        call.timeout_ms = math.ceil(1000 * (timeout or 0))
        # Going through another thread would cost more than a small model takes.
        if self._is_quick.get(program) and not self._long_work:
            lib.runner_run(self.handle, ctypes.byref(call))
            return
        is_cancelled, start = ctypes.c_bool(), time.monotonic()
        call.is_cancelled = ctypes.pointer(is_cancelled)

        def work(_: object = arrays) -> None:
            lib.runner_run(self.handle, ctypes.byref(call))

        self.do(work, lambda: setattr(is_cancelled, "value", True), timeout)
        if program not in self._is_quick and time.monotonic() - start < _QUICK_SECONDS:
            self._is_quick[program] = _takes_steady_time(program)
