"""Measures the backend under perf_analyzer beside JAX in Triton's Python backend, with computing off."""

import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from tests.server.benchmark import (
    BATCH_SIZES,
    COLUMNS,
    ENVIRONMENT,
    WIDTHS,
    Result,
    cpu_seconds,
    exported_models,
    parse_arguments,
    row_of,
)
from tests.support.command import BUILD, PROJECT
from tests.triton.programs import SERVER, Tritonserver, emulated_gpus, perf_analyzer

_PEER_CONFIG = f"""
backend: "python" max_batch_size: {max(BATCH_SIZES)} dynamic_batching {{}} instance_group {{kind: KIND_CPU}}
input {{name: "x" data_type: TYPE_FP32 dims: {WIDTHS[0]}}}
output {{name: "y" data_type: TYPE_FP32 dims: {WIDTHS[-1]}}}
"""


def _lay_out(folder: Path) -> None:
    """Both backends, and a model for each."""
    wheel, backends, models = SERVER.parents[1], folder / "backends", folder / "models"
    shutil.copytree(wheel / "backends" / "python", backends / "python")
    stub = wheel / "python_backend_stubs" / f"3.{sys.version_info.minor}" / "triton_python_backend_stub"
    shutil.copy(stub, backends / "python")
    (backends / "xrt").symlink_to(BUILD / "lib" / "triton" / "xrt")
    shutil.copytree(exported_models() / "mlp", models / "xrt" / "1")
    (models / "xrt" / "config.pbtxt").write_text('backend: "xrt"')
    (models / "jax" / "1").mkdir(parents=True)
    # The backend's Python ignores PYTHONPATH.
    path = f"import sys\nsys.path[:0] = {[str(PROJECT), str(PROJECT / 'python'), *sys.path]}\n"
    (models / "jax" / "1" / "model.py").write_text(path + "from tests.triton.peer import TritonPythonModel\n")
    (models / "jax" / "config.pbtxt").write_text(_PEER_CONFIG)


def _cpu_seconds(server: Tritonserver) -> float:
    """With the Python backend's own process."""
    pid = server.process.pid
    children = [
        child for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
    ]
    return sum(cpu_seconds(int(each)) for each in (pid, *children))


def _backend_us(before: Any, after: Any) -> float:
    """The mean time that a batch spent in the backend, by Triton's statistics."""
    phases = ("compute_input", "compute_infer", "compute_output")
    spent = [
        sum(int(size[phase]["ns"]) for size in each["batch_stats"] for phase in phases)
        for each in (before, after)
    ]
    return float((spent[1] - spent[0]) / (after["execution_count"] - before["execution_count"]) / 1e3)


def _measure(
    server: Tritonserver, model: str, protocol: str, concurrency: int, seconds: int
) -> tuple[Result, float]:
    cpu, before = _cpu_seconds(server), server.statistics(model)
    words = ("-i", protocol, "--concurrency-range", concurrency, "--async")
    report = perf_analyzer(server.addresses[protocol], model, *words, milliseconds=seconds * 1000 // 3)
    cpu, after = _cpu_seconds(server) - cpu, server.statistics(model)
    cpu_us = cpu / (after["inference_count"] - before["inference_count"]) * 1e6
    result = Result(float(report["Inferences/Second"]), int(report["p99 latency"]) / 1e3, cpu_us)
    return result, _backend_us(before, after)


def _compare(server: Tritonserver, seconds: int, round_count: int) -> None:
    print(f"| Protocol | Concurrency | {COLUMNS} | Backend µs per batch |")
    print("|---" * 9 + "|")
    for protocol, concurrency in [("http", 1), ("http", 32), ("grpc", 1), ("grpc", 32)]:
        rounds = [
            [_measure(server, model, protocol, concurrency, seconds) for model in ("xrt", "jax")]
            for _ in range(round_count)
        ]
        cells = row_of([[result for result, _ in pair] for pair in rounds])
        ours, theirs = (statistics.median(pair[side][1] for pair in rounds) for side in (0, 1))
        print(f"| {protocol} | {concurrency} | {cells} | {ours:.0f} / {theirs:.0f} |", flush=True)


def main() -> None:
    arguments, load = parse_arguments("tests.triton.benchmark", __doc__), os.getloadavg()[0]
    environment = ENVIRONMENT | emulated_gpus(1)
    environment["LD_LIBRARY_PATH"] += os.pathsep.join(
        ["", str(SERVER.parents[3] / "nvidia_pytriton.libs"), f"{sys.base_prefix}/lib"]
    )
    with tempfile.TemporaryDirectory() as name:
        _lay_out(folder := Path(name))
        with Tritonserver(
            folder / "models", "--load-model", "*", backends=folder / "backends", environment=environment
        ) as server:
            _compare(server, arguments.seconds, arguments.rounds)
    loads = f"{load:.1f} before and {os.getloadavg()[0]:.1f} after"
    print(f"\nEach pair is xrt / JAX in the Python backend. {os.cpu_count()} cores; load average {loads}.")


if __name__ == "__main__":
    main()
