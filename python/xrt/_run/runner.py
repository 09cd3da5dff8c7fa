"""An `xrt_runner`, waited for in a way that Ctrl-C can interrupt."""

import contextlib
import ctypes
import math
import os
import threading
import time
from collections.abc import Sequence
from typing import Any

from xrt._library import FOREVER, Error, Handle, create, lib

# Python handles signals only between calls into C, so a wait is cut into slices.
_SLICE_MS = 50
# How long a request that was cancelled or is overdue gets to stop.
STOPPING_SECONDS = 3.0
_LONGEST_SECONDS = 1e9


def checked_timeout(seconds: float | None) -> float | None:
    if seconds is not None and not seconds > 0:
        raise ValueError(f"timeout must be a positive number of seconds or None, not {seconds!r}")
    return None if seconds is None or seconds > _LONGEST_SECONDS else seconds


def _has_ended(request: ctypes.c_void_p, timeout_ms: int) -> bool:
    with contextlib.suppress(Error):
        lib.request_wait(request, timeout_ms)
    return bool(lib.request_poll(request))


class Runner:
    def __init__(self, handle: Handle, devices: Sequence[Handle], instance_count: int) -> None:
        self.handle = handle
        device = devices[0]
        self.ordinal: int = lib.device_get_info(device).contents.ordinal
        self.stream = create(lib.stream_create, lambda stream: lib.stream_destroy(device, stream), device)
        """What a framework makes wait for the arrays that it lends."""
        # Threads wait for an instance here, since submitting could not be interrupted while it waited.
        self._instances = threading.Semaphore(instance_count)
        self._process = os.getpid()

    def check_process(self) -> None:
        if os.getpid() != self._process:
            raise Error(
                "the model was loaded before this process was forked, and CUDA does not survive a fork; "
                'load it only in the children, or start them with multiprocessing\'s "spawn" method',
                "XRT_UNAVAILABLE",
            )

    def run(self, call: Any, timeout: float | None, state_lock: Any, arrays: object) -> None:
        """Runs a call when its state and an instance are free. It uses `arrays` until it ends."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        request, held = ctypes.c_void_p(), []
        try:
            for lock in filter(None, (state_lock, self._instances)):
                if not (lock.acquire() if timeout is None else lock.acquire(True, _left(deadline))):
                    raise Error("timed out waiting for other threads' calls to end", "XRT_TIMEOUT")
                held.append(lock)
            call.timeout_ms = 0 if timeout is None else max(1, math.ceil(_left(deadline) * 1000))
            lib.runner_submit(self.handle, ctypes.byref(call), 1, ctypes.byref(request))
            while not _has_ended(request, _SLICE_MS):
                if time.monotonic() > deadline + STOPPING_SECONDS:
                    raise Error("timed out, and a kernel or a handler does not return", "XRT_TIMEOUT")
            lib.request_wait(request, 0)
        finally:
            if request and not lib.request_poll(request):
                self._abandon(request, held, arrays)
            else:
                self._finish(request, held)

    def _abandon(self, request: ctypes.c_void_p, held: Sequence[Any], arrays: object) -> None:
        """A thread keeps the request's arrays alive, since it may never end, or Ctrl-C may come again."""

        def outlast(_: object) -> None:
            _has_ended(request, FOREVER)
            self._finish(request, held)

        lib.request_cancel(request)
        keeper = threading.Thread(target=outlast, args=(arrays,), daemon=True)
        keeper.start()
        keeper.join(STOPPING_SECONDS)

    def _finish(self, request: ctypes.c_void_p, held: Sequence[Any]) -> None:
        if request:
            lib.request_release(request)
        for lock in held:
            lock.release()


def _left(deadline: float) -> float:
    return max(0.0, deadline - time.monotonic())
