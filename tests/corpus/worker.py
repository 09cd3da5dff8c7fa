"""Runs compilations in a second process, because XLA's compiler can crash."""

import multiprocessing
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from tests.corpus.compiler import use_only_the_cpu

Job = TypeVar("Job")


def _attempt(work: Callable[[Job], None], job: Job) -> str | None:
    try:
        work(job)
    except Exception as error:  # JAX raises many kinds, and some cannot be sent between processes.
        return f"{type(error).__name__}: {error}".splitlines()[0][:300]
    return None


def _start() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=use_only_the_cpu)


def attempt_each(work: Callable[[Job], None], jobs: Iterable[Job]) -> Iterator[tuple[Job, str | None]]:
    """Yields each job with why it failed, or None. One process serves until it crashes."""
    worker = _start()
    try:
        for job in jobs:
            try:
                failure = worker.submit(_attempt, work, job).result()
            except BrokenProcessPool:
                failure = "the compiler crashed"
                worker = _start()
            yield job, failure
    finally:
        worker.shutdown()
