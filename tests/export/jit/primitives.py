"""JAX's own test cases for its primitives, through xrt.export and the emulator, against JAX on the CPU.

    python -m tests.export.jit.primitives --seed 1 --count 400

The sample takes one case from each group in turn, so a count as large as their number covers them all.
A child process does the work, so that a crash costs one case. The exit status is 1 if any case fails.
"""

import argparse
import collections
import concurrent.futures
import functools
import multiprocessing
import os
import random
import re
import sys
import tempfile
import time
import warnings
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

import xrt
from tests.export.jit.primitive_results import difference
from tests.support.command import BUILD

# XLA's CPU and GPU give different results for these by design. They must still export and run.
BACKENDS_DIFFER = {
    r"^sort_multiple_arrays.*isstable_False": "the order of ties is unspecified",
    r"^reduce_gen_add.*initvalue_3": "an initial value that is no identity may be applied many times",
    r"^approx_top_k.*float16": "the order of ties is unspecified",
    r"^conv_general_dilated.*lhs_int8.*preferred_int8": "cuDNN saturates, and the CPU wraps",
}
HARMLESS = ("pass", "differs", "skip")
_CASES_IN_A_FUNCTION = 8
_FUNCTIONS_IN_A_PROCESS = 100  # XLA's memory only grows.


class Outcome(NamedTuple):
    kind: str
    """One of HARMLESS, where "skip" is for a case that JAX cannot run on the CPU, or a kind of failure."""
    detail: str = ""


@functools.cache
def all_cases() -> dict[str, Any]:
    """Those for both backends, by name. With `jax_enable_x64` there are more."""
    # The module parses the command line.
    words, sys.argv = sys.argv, sys.argv[:1]
    try:
        from jax._src.internal_test_util import test_harnesses
    finally:
        sys.argv = words
    usable = [each for each in test_harnesses.all_harnesses if each.filter("cpu") and each.filter("gpu")]
    return dict(sorted({each.fullname: each for each in reversed(usable)}.items()))


def sample(seed: int, count: int, pattern: str = "") -> list[str]:
    groups = collections.defaultdict(list)
    for name, case in all_cases().items():
        if re.search(pattern, name):
            groups[case.group_name].append(name)
    generator = random.Random(seed)
    for names in groups.values():
        generator.shuffle(names)
    turns = [(turn, generator.random(), name) for names in groups.values() for turn, name in enumerate(names)]
    return [name for *_, name in sorted(turns)[:count]]


def _arrays(tree: Any) -> list[Any]:
    def is_key(leaf: Any) -> bool:
        return hasattr(leaf, "dtype") and bool(jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key))

    return [np.asarray(jax.random.key_data(leaf) if is_key(leaf) else leaf) for leaf in jax.tree.leaves(tree)]


def _judge(case: Any, actual: Any, expected: Any) -> Outcome:
    if (found := difference(case.group_name, _arrays(actual), _arrays(expected))) is None:
        return Outcome("pass")
    reason = next(
        (why for pattern, why in BACKENDS_DIFFER.items() if re.search(pattern, case.fullname)), None
    )
    return Outcome("differs", reason) if reason else Outcome("wrong", found)


def run_together(names: Sequence[str], seed: int, target: str) -> list[Outcome]:
    """Exports the cases as one function. A failure before there are results is that of them all."""
    cases = [all_cases()[name] for name in names]

    def function(arguments: Sequence[Any]) -> list[Any]:
        return [case.dyn_fun(*each) for case, each in zip(cases, arguments, strict=True)]

    failure = "skip"
    try:
        generators = [np.random.RandomState(zlib.crc32(f"{seed}{name}".encode())) for name in names]
        arguments = [case.dyn_args_maker(each) for case, each in zip(cases, generators, strict=True)]
        expected = jax.block_until_ready(jax.jit(function)(arguments))
        with tempfile.TemporaryDirectory() as folder:
            failure = "not exported"
            xrt.export(function, arguments, path=folder, target=target, sample=None)
            failure = "not run"
            actual = xrt.load(folder, device="emulator")(arguments)
    except Exception as error:
        return [Outcome(failure, f"{type(error).__name__}: {error}"[:600])] * len(names)
    finally:
        jax.clear_caches()
    return list(map(_judge, cases, actual, expected))


def _set_up(x64: bool) -> None:
    os.environ["XRT_LIBRARY"] = str(BUILD / "lib" / "libxrt.so")
    warnings.simplefilter("ignore")
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_x64", x64)


class _Worker:
    def __init__(self, seed: int, target: str, x64: bool) -> None:
        self._settings, self._x64 = (seed, target), x64
        self._pool: concurrent.futures.ProcessPoolExecutor | None = None
        self._served = 0

    def stop(self) -> None:
        if self._pool:
            self._pool.shutdown()
        self._pool, self._served = None, 0

    def __call__(self, names: Sequence[str]) -> list[Outcome]:
        if self._served == _FUNCTIONS_IN_A_PROCESS:
            self.stop()
        context = multiprocessing.get_context("spawn")
        self._pool = self._pool or concurrent.futures.ProcessPoolExecutor(1, context, _set_up, (self._x64,))
        self._served += 1
        try:
            return self._pool.submit(run_together, names, *self._settings).result()
        except concurrent.futures.BrokenExecutor:
            self.stop()
            return [Outcome("crash")] * len(names)


def _run_or_isolate(run: Callable[[Sequence[str]], list[Outcome]], names: Sequence[str]) -> list[Outcome]:
    together = run(names)
    if len(names) == 1 or all(each.kind in ("pass", "differs") for each in together):
        return together
    pairs = zip(names, together, strict=True)
    alone = [each if each.kind == "pass" else run([name])[0] for name, each in pairs]
    # Cases that fail only in each other's company have still failed.
    is_explained = any(each.kind not in ("pass", "differs") for each in alone)
    return alone if is_explained or together[0].kind == "skip" else together


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=400)
    parser.add_argument("--start", type=int, default=0, help="leave out the first cases of the sample")
    parser.add_argument("--only", default="", help="a pattern that a case's name must hold")
    parser.add_argument("--target", default="h100")
    parser.add_argument("--x64", action="store_true", help="enable the 64-bit types, and their cases")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="start nothing after this long")
    options = parser.parse_args()
    _set_up(options.x64)
    names = sample(options.seed, options.count, options.only)[options.start :]
    worker, deadline = (
        _Worker(options.seed, options.target, options.x64),
        time.monotonic() + options.minutes * 60,
    )
    counts: collections.Counter[str] = collections.Counter()
    for start in range(0, len(names), _CASES_IN_A_FUNCTION):
        if time.monotonic() > deadline:
            break
        chosen = names[start : start + _CASES_IN_A_FUNCTION]
        for name, outcome in zip(chosen, _run_or_isolate(worker, chosen), strict=True):
            counts[outcome.kind] += 1
            if outcome.kind != "pass":
                print(f"{outcome.kind}: {name}: {' '.join(outcome.detail.split())}", flush=True)
    worker.stop()
    figures = ", ".join(f"{count} {kind}" for kind, count in counts.most_common())
    print(f"{counts.total()} of {len(all_cases())} cases, with seed {options.seed}: {figures}")
    return int(not set(counts) <= set(HARMLESS))


if __name__ == "__main__":
    sys.exit(main())
