"""Measures the backend under perf_analyzer beside JAX in Triton's Python backend, with computing off."""

import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.server.benchmark import (
    BATCH_SIZES,
    COLUMNS,
    ENVIRONMENT,
    WIDTHS,
    Result,
    cpu_seconds,
    parse_arguments,
    row_of,
)
from tests.support.command import BUILD, PROJECT
from tests.triton.programs import SERVER, Tritonserver, emulated_gpus, perf_analyzer


@dataclass(frozen=True)
class Row:
    """Of a model's input "x", and of its result "y"."""

    type: str
    width: int
    result_width: int


MODELS = {"perceptron": Row("float32", WIDTHS[0], WIDTHS[-1]), "encoder": Row("int32", 128, 384)}
_CONTENDERS = ("xrt", "jax", "idle")


def _config(backend: str, row: Row, result_width: int) -> str:
    return f"""
backend: "{backend}" max_batch_size: {max(BATCH_SIZES)} dynamic_batching {{}}
instance_group {{kind: KIND_CPU}}
input {{name: "x" data_type: {"TYPE_INT32" if row.type == "int32" else "TYPE_FP32"} dims: {row.width}}}
output {{name: "y" data_type: TYPE_FP32 dims: {result_width}}}
"""


def _lay_out(folder: Path) -> None:
    """The three backends, and each model for each."""
    wheel, backends, models = SERVER.parents[1], folder / "backends", folder / "models"
    shutil.copytree(wheel / "backends" / "python", backends / "python")
    stub = wheel / "python_backend_stubs" / f"3.{sys.version_info.minor}" / "triton_python_backend_stub"
    shutil.copy(stub, backends / "python")
    (backends / "xrt").symlink_to(BUILD / "lib" / "triton" / "xrt")
    (backends / "idle").symlink_to(BUILD / "tests" / "triton" / "idle")
    subprocess.run([sys.executable, "-m", "tests.triton.peer", models], env=ENVIRONMENT, check=True)
    # The backend's Python ignores PYTHONPATH.
    path = f"import sys\nsys.path[:0] = {[str(PROJECT), str(PROJECT / 'python'), *sys.path]}\n"
    peer = path + "import triton_python_backend_utils\nfrom tests.triton.peer import TritonPythonModel\n"
    for name, row in MODELS.items():
        configs = ['backend: "xrt"', _config("python", row, row.result_width), _config("idle", row, 1)]
        for contender, config in zip(_CONTENDERS, configs, strict=True):
            (models / f"{contender}_{name}" / "1").mkdir(parents=True, exist_ok=True)
            (models / f"{contender}_{name}" / "config.pbtxt").write_text(config)
        (models / f"jax_{name}" / "1" / "model.py").write_text(peer)


def _cpu_seconds(server: Tritonserver) -> float:
    """With the Python backend's own process."""
    pid = server.process.pid
    children = [
        child for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
    ]
    return sum(cpu_seconds(int(each)) for each in (pid, *children))


def _measure(server: Tritonserver, model: str, protocol: str, concurrency: int, seconds: int) -> Result:
    cpu, before = _cpu_seconds(server), server.statistics(model)
    words = ("-i", protocol, "--concurrency-range", concurrency, "--async")
    report = perf_analyzer(server.addresses[protocol], model, *words, milliseconds=seconds * 1000 // 3)
    cpu, after = _cpu_seconds(server) - cpu, server.statistics(model)
    cpu_us = cpu / (after["inference_count"] - before["inference_count"]) * 1e6
    return Result(float(report["Inferences/Second"]), int(report["p99 latency"]) / 1e3, cpu_us)


def _compare(server: Tritonserver, seconds: int, round_count: int) -> None:
    print(f"| Model | Protocol | Concurrency | {COLUMNS} | Gain of an idle backend |")
    print("|---" * 10 + "|")
    for model, protocol, concurrency in itertools.product(MODELS, ("http", "grpc"), (1, 32)):
        rounds = [
            [_measure(server, f"{each}_{model}", protocol, concurrency, seconds) for each in _CONTENDERS]
            for _ in range(round_count)
        ]
        peer, idle = (statistics.median(each[side].per_second for each in rounds) for side in (1, 2))
        cells = row_of([each[:2] for each in rounds])
        print(f"| {model} | {protocol} | {concurrency} | {cells} | {idle / peer:.1f}x |", flush=True)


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
