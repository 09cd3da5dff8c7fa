"""Runs the benchmark's two programs."""

import json
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.bench.environment import on_the_emulator
from tests.support.cases import Case
from tests.support.command import BUILD

_PJRT_TYPES = {"int32": 4, "uint32": 8, "float16": 10, "float32": 11, "bfloat16": 13}
_PROCESSES = 11
_STARTS = 101


@dataclass(frozen=True)
class Workload:
    case: Case
    graphs: bool = True
    buffer_sets: int = 1


@dataclass(frozen=True)
class Cost:
    """Of one call."""

    instructions: float
    microseconds: float
    allocations: float
    driver_calls: float


@dataclass(frozen=True)
class Start:
    first_result_ms: float
    peak_mb: float


@dataclass(frozen=True)
class Runtime:
    name: str
    library: Path

    def _arguments(self, case: Case) -> list[str]:
        if self.name != "xla":
            return []
        inputs = case.inputs
        arrays = [np.asarray(inputs[f"arg{index}"]) for index in range(len(inputs))]
        described = (f"{_PJRT_TYPES[x.dtype.name]}:{x.nbytes}:{','.join(map(str, x.shape))}" for x in arrays)
        return [str(self.library), *described]

    def _command(self, workload: Workload) -> list[str]:
        mode = "graphs" if workload.graphs else "streams"
        program = BUILD / "tests" / "bin" / f"bench_{self.name}"
        words = [program, workload.case.model, mode, workload.buffer_sets]
        return [*map(str, words), *self._arguments(workload.case)]

    def _instructions(self, workload: Workload) -> float:
        with tempfile.TemporaryDirectory() as folder:
            callgrind = [
                "valgrind",
                "-q",
                "--tool=callgrind",
                "--instr-atstart=no",
                f"--callgrind-out-file={folder}/out",
            ]
            calls: int = json.loads(_run([*callgrind, *self._command(workload)]))["calls"]
            (total,) = re.findall(r"^totals: (\d+)", Path(folder, "out.1").read_text(), re.MULTILINE)
        return int(total) / calls

    def time_process(self, workload: Workload) -> dict[str, float]:
        command = self._command(workload)
        start = time.monotonic()
        figures: dict[str, float] = json.loads(_run(command))
        return {**figures, "first_result": figures["first_result_at"] - start}

    def measure(self, workload: Workload) -> Cost:
        median = _medians([self.time_process(workload) for _ in range(_PROCESSES)])
        return Cost(
            instructions=self._instructions(workload),
            microseconds=median["seconds"] * 1e6,
            allocations=median["allocations"],
            driver_calls=median["driver_calls"],
        )

    def stripped_mb(self) -> float:
        with tempfile.NamedTemporaryFile() as copy:
            subprocess.run(["strip", "-o", copy.name, self.library], check=True)
            return Path(copy.name).stat().st_size / 1e6


def _run(command: Sequence[str]) -> str:
    environment = on_the_emulator(COMPUTE="0")
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def _medians(runs: Sequence[dict[str, float]]) -> dict[str, float]:
    return {key: statistics.median(run[key] for run in runs) for key in runs[0]}


def measure_starts(entrants: Sequence[tuple[Runtime, Workload]]) -> list[Start]:
    """They take turns, so that a slow spell of the machine falls on all alike."""
    rounds = [[runtime.time_process(workload) for runtime, workload in entrants] for _ in range(_STARTS)]
    medians = map(_medians, zip(*rounds, strict=True))
    return [Start(median["first_result"] * 1e3, median["peak_kb"] * 1024 / 1e6) for median in medians]


def xrt() -> Runtime:
    return Runtime("xrt", BUILD / "lib" / "libxrt.so")


def xla(jax_folder: Path) -> Runtime:
    (plugin,) = jax_folder.resolve().glob("lib/*/site-packages/jax_plugins/xla_cuda*/xla_cuda_plugin.so")
    return Runtime("xla", plugin)
