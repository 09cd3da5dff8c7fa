"""Measures the host costs of xrt and of XLA on the emulator, and writes them into docs/performance.md."""

import argparse
import functools
import operator
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.bench import runtimes, tables
from tests.bench.plot import draw
from tests.bench.runtimes import Cost, Runtime, Start, Workload
from tests.support.cases import Case

# More sets than xrt keeps graphs for, so that each call's addresses are new to it.
_MANY_SETS = 64
_SIZE_LIMIT_MB = 2
_SAME_COST = 1.05


@dataclass(frozen=True)
class Row:
    title: str
    xla: Cost
    xrt: Cost
    target: int = 0

    @property
    def ratio(self) -> float:
        return self.xla.instructions / self.xrt.instructions


@functools.cache
def _measure(runtime: Runtime, workload: Workload) -> Cost:
    cost = runtime.measure(workload)
    print(
        runtime.name,
        workload.case,
        f"graphs={workload.graphs} sets={workload.buffer_sets}",
        cost,
        file=sys.stderr,
    )
    return cost


@dataclass(frozen=True)
class Comparison:
    xla: Runtime
    xrt: Runtime
    corpus: Path

    def call(self, name: str, target: int = 0, sets: int = 1, note: str = "") -> Row:
        """xrt's default mode, and the better of XLA's two."""
        case = Case(self.corpus / name)
        modes = [_measure(self.xla, Workload(case, graphs, sets)) for graphs in (True, False)]
        best = min(modes, key=operator.attrgetter("instructions"))
        return Row(f"`{name}`{note}", best, _measure(self.xrt, Workload(case, True, sets)), target)

    def start(self, name: str) -> tuple[Start, Start]:
        """XLA's, with each figure from the mode that does better in it, and xrt's."""
        graphs, streams = (Workload(Case(self.corpus / name), graphs) for graphs in (True, False))
        *xla, xrt = runtimes.measure_starts([(self.xla, graphs), (self.xla, streams), (self.xrt, graphs)])
        return Start(min(mode.first_result_ms for mode in xla), min(mode.peak_mb for mode in xla)), xrt

    def _per_kernel(self, runtime: Runtime) -> Cost:
        short, long = (
            vars(_measure(runtime, Workload(Case(self.corpus / f"chain_{n}"), False))) for n in (100, 1000)
        )
        return Cost(**{key: (long[key] - short[key]) / 900 for key in long})

    def stream_kernel(self, target: int) -> Row:
        return Row(
            "Each kernel in stream mode", self._per_kernel(self.xla), self._per_kernel(self.xrt), target
        )


def _compared(title: str, xla: float, xrt: float, verdict: str) -> list[str]:
    return [title, tables.number(xla), tables.number(xrt), tables.number(xla / xrt), verdict]


def _against_target(title: str, xla: float, xrt: float, target: int) -> list[str]:
    return _compared(title, xla, xrt, tables.verdict(str(target), xla / xrt >= target))


def _instruction_table(rows: list[Row], one_set: Row) -> str:
    def line(row: Row) -> list[str]:
        figures = row.title, row.xla.instructions, row.xrt.instructions
        if row.target:
            return _against_target(*figures, row.target)
        return _compared(
            *figures,
            tables.verdict("as one set", row.xrt.instructions <= one_set.xrt.instructions * _SAME_COST),
        )

    return tables.table(
        ["Instructions for one call", "XLA", "xrt", "XLA / xrt", "Target"], [line(row) for row in rows]
    )


def _time_table(rows: list[Row]) -> str:
    def line(row: Row) -> list[str]:
        counts = [
            f"{getattr(row.xla, key):,.0f} / {getattr(row.xrt, key):,.0f}"
            for key in ("allocations", "driver_calls")
        ]
        return [*_compared(row.title, row.xla.microseconds, row.xrt.microseconds, counts[0]), counts[1]]

    header = ["Microseconds for one call", "XLA", "xrt", "XLA / xrt", "Heap allocations", "CUDA calls"]
    return tables.table(header, [line(row) for row in rows])


def _process_table(both: Comparison) -> str:
    starts = {
        name: both.start(name) for name in ("add", "mlp", "transformer_decode", "chain_100", "chain_1000")
    }
    rows = [
        _against_target(f"Start to first result, `{name}` (ms)", xla.first_result_ms, xrt.first_result_ms, 10)
        for name, (xla, xrt) in starts.items()
    ]
    xla, xrt = starts["add"]
    rows.append(_against_target("Peak resident memory, `add` (MB)", xla.peak_mb, xrt.peak_mb, 10))
    size = both.xrt.stripped_mb()
    verdict = tables.verdict(f"under {_SIZE_LIMIT_MB} MB", size < _SIZE_LIMIT_MB)
    rows.append(_compared("Library, stripped (MB)", both.xla.stripped_mb(), size, verdict))
    return tables.table(["Process", "XLA", "xrt", "XLA / xrt", "Target"], rows)


def _machine(jax_folder: Path, load: float) -> str:
    processor = next(
        iter(re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())), os.uname().machine
    )
    version = jax_folder.name.removeprefix("jax-")
    cores = f"{os.cpu_count()} cores of {processor}"
    return f"Measured with JAX {version}'s plugin, on {cores}, at a load average of {load:.1f}."


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.bench.run", description=__doc__)
    parser.add_argument(
        "jax", type=Path, help="an environment with JAX's CUDA plugin, such as .deps/jax-0.10.2"
    )
    parser.add_argument("corpus", type=Path, help="a folder of cases compiled by that JAX")
    arguments = parser.parse_args()

    both = Comparison(runtimes.xla(arguments.jax), runtimes.xrt(), arguments.corpus)
    rows = [
        *(both.call(name, 50) for name in ("add", "mlp", "transformer_decode", "chain_100")),
        both.call("chain_1000", 200),
        both.call("transformer_decode", sets=2, note=", two buffer sets"),
        both.call("transformer_decode", 40, _MANY_SETS, ", new addresses"),
        both.stream_kernel(25),
    ]
    parts = [
        _instruction_table(rows, both.call("transformer_decode")),
        _time_table(rows),
        _process_table(both),
    ]
    tables.publish("make bench", "\n\n".join([_machine(arguments.jax, os.getloadavg()[1]), *parts]))
    bars = [(row.title.replace("`", ""), row.xla.instructions, row.xrt.instructions) for row in rows]
    draw(bars, tables.PAGE.with_suffix(".png"))


if __name__ == "__main__":
    main()
