"""Measures the backend under perf_analyzer beside JAX in Triton's Python backend, with computing off."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from tests.server.benchmark import (
    BATCH_SIZES,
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


def _measure(server: Tritonserver, model: str, protocol: str, concurrency: int, seconds: int) -> Result:
    cpu, count = _cpu_seconds(server), server.statistics(model)["inference_count"]
    words = ("-i", protocol, "--concurrency-range", concurrency, "--async")
    report = perf_analyzer(server.addresses[protocol], model, *words, milliseconds=seconds * 1000 // 3)
    cpu_us = (_cpu_seconds(server) - cpu) / (server.statistics(model)["inference_count"] - count) * 1e6
    return Result(float(report["Inferences/Second"]), int(report["p99 latency"]) / 1e3, cpu_us)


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
            print(
                "| Protocol | Concurrency | Requests/s | Gain | p99, ms | Gain | CPU µs per request | Gain |"
            )
            print("|---" * 8 + "|")
            for protocol, concurrency in [("http", 1), ("http", 32), ("grpc", 1), ("grpc", 32)]:
                rounds = [
                    [
                        _measure(server, model, protocol, concurrency, arguments.seconds)
                        for model in ("xrt", "jax")
                    ]
                    for _ in range(arguments.rounds)
                ]
                print(f"| {protocol} | {concurrency} | {row_of(rounds)} |", flush=True)
    loads = f"{load:.1f} before and {os.getloadavg()[0]:.1f} after"
    print(f"\nEach pair is xrt / JAX in the Python backend. {os.cpu_count()} cores; load average {loads}.")


if __name__ == "__main__":
    main()
