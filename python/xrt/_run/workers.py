"""Threads that make long calls into C, during which the main thread could not take Ctrl-C."""

import os
import queue
import threading
from collections.abc import Callable

from xrt._library import Error

# How long work that was cancelled, or is overdue, gets to stop.
_STOPPING_SECONDS = 3.0

_idle: list["queue.SimpleQueue[_Job]"] = []
os.register_at_fork(after_in_child=_idle.clear)


class _Job:
    def __init__(self, work: Callable[[], None]) -> None:
        self.work: Callable[[], None] | None = work
        self.error: BaseException | None = None
        self.running = threading.Lock()
        self.running.acquire()

    def run(self) -> None:
        try:
            if self.work:
                self.work()
        except BaseException as error:
            self.error = error
        # The caller then has the last reference to whatever the work used.
        self.work = None


def _serve(jobs: "queue.SimpleQueue[_Job]") -> None:
    while True:
        job = jobs.get()
        job.run()
        _idle.append(jobs)
        job.running.release()
        del job


def _take_worker() -> "queue.SimpleQueue[_Job]":
    try:
        return _idle.pop()
    except IndexError:
        jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        threading.Thread(target=_serve, args=(jobs,), name="xrt", daemon=True).start()
        return jobs


def run_interruptibly(
    work: Callable[[], None], cancel: Callable[[], None], timeout: float | None = None
) -> None:
    """Waits for `work`, which is to end by itself after the timeout. Ctrl-C cancels it.

    Work that never ends is left to its thread, which keeps alive all that it refers to.
    """
    job, jobs = _Job(work), _take_worker()
    try:
        jobs.put(job)
        has_ended = job.running.acquire(True, -1 if timeout is None else timeout + _STOPPING_SECONDS)
    except BaseException:
        cancel()
        if job.work:
            job.running.acquire(True, _STOPPING_SECONDS)
        raise
    if not has_ended:
        raise Error("timed out, and a kernel or a handler does not return", "XRT_TIMEOUT")
    error, job.error = job.error, None
    try:
        if error:
            raise error
    finally:
        del error  # Its traceback has this frame, and such a cycle would keep the model's memory.
