"""Measures xrt-serve under wrk beside a Python server around JAX, both on the emulator with computing off."""

import argparse
import contextlib
import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.bench.environment import on_the_emulator
from tests.server.harness import PROGRAM
from tests.support.command import BUILD, PROJECT, Word

WIDTHS = (784, 256, 256, 10)
BATCH_SIZES = (1, 4, 16, 32)
LARGE_BYTES = 256 << 20
"""The weights of the model that is reloaded."""
COLUMNS = "Requests/s | Gain | p99, ms | Gain | CPU µs per request | Gain"
JSON_LENGTH = "Inference-Header-Content-Length"

_OURS = (PROGRAM, "--port", 0, "--device", "emulator")
_PEER = (sys.executable, "-m", "tests.server.peer")
ENVIRONMENT = on_the_emulator(COMPUTE="0") | {
    "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "PYTHONPATH": str(PROJECT / "python"),
    "XRT_LIBRARY": str(BUILD / "lib" / "libxrt.so"),
}


@dataclass(frozen=True)
class Result:
    per_second: float
    p99_ms: float
    cpu_us: float
    """The server's user and system time for each request."""


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def exported_models() -> Path:
    folder = BUILD / "server-benchmark"
    subprocess.run([*_PEER, "--export", folder], env=ENVIRONMENT, check=True)
    return folder


@dataclass(frozen=True)
class Contender:
    pid: int
    url: str

    def measure(self, is_binary: bool, connections: int, seconds: int) -> Result:
        head, data = _request(is_binary)
        with tempfile.NamedTemporaryFile() as body:
            Path(body.name).write_bytes(head + data)
            words = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout=30"]
            words += ["--header", f"{JSON_LENGTH}: {len(head)}"] * is_binary
            words += [
                "--script",
                str(Path(__file__).with_name("post.lua")),
                f"{self.url}/v2/models/mlp/infer",
            ]
            before = cpu_seconds(self.pid)
            found = json.loads(subprocess.check_output([*words, "--", body.name]).splitlines()[-1])
        if found["failures"] or not found["requests"]:
            sys.exit(f"requests to {self.url} failed: {found}")
        cpu_us = (cpu_seconds(self.pid) - before) / found["requests"] * 1e6
        return Result(found["requests"] / found["seconds"], found["p99_ms"], cpu_us)


def _request(is_binary: bool) -> tuple[bytes, bytes]:
    x = np.random.default_rng(0).random(WIDTHS[0], np.float32)
    data = {"parameters": {"binary_data_size": x.nbytes}} if is_binary else {"data": x.tolist()}
    entry = {"name": "x", "datatype": "FP32", "shape": [1, len(x)], **data}
    head = {"inputs": [entry], "parameters": {"binary_data_output": is_binary}}
    return json.dumps(head).encode(), x.tobytes() * is_binary


@contextlib.contextmanager
def _started(*words: Word, compute: str = "0") -> Iterator[Contender]:
    environment = ENVIRONMENT | {"XRT_EMULATOR_COMPUTE": compute}
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            list(map(str, words)), env=environment, stdout=subprocess.PIPE, stderr=log, text=True
        ) as process,
    ):
        try:
            assert process.stdout
            if not (announcement := process.stdout.readline()):
                log.seek(0)
                sys.exit(f"{words[0]} did not start: {log.read()}")
            yield Contender(process.pid, announcement.split()[-1])
        finally:
            process.terminate()


def _cells(rounds: Sequence[Sequence[Result]], field: str, digits: int, is_cost: bool) -> str:
    """The medians of xrt and Python, and how many times better xrt's is."""
    ours, theirs = (
        statistics.median(getattr(each, field) for each in side) for side in zip(*rounds, strict=True)
    )
    return f"{ours:,.{digits}f} / {theirs:,.{digits}f} | {theirs / ours if is_cost else ours / theirs:.1f}x"


def row_of(rounds: Sequence[Sequence[Result]]) -> str:
    columns = [("per_second", 0, False), ("p99_ms", 2, True), ("cpu_us", 0, True)]
    return " | ".join(_cells(rounds, *column) for column in columns)


def _compare(models: Path, seconds: int, round_count: int) -> None:
    with _started(*_OURS, models / "mlp") as ours, _started(*_PEER) as theirs:
        for server in (ours, theirs):
            server.measure(True, 32, 1)
        print(f"| Tensors | Connections | {COLUMNS} |")
        print("|---" * 8 + "|")
        for is_binary, connections in [(True, 1), (True, 32), (False, 1), (False, 32)]:
            rounds = [
                [server.measure(is_binary, connections, seconds) for server in (ours, theirs)]
                for _ in range(round_count)
            ]
            print(f"| {'binary' if is_binary else 'JSON'} | {connections} | {row_of(rounds)} |", flush=True)
    print("\nEach pair is xrt-serve / Python.")


def _reload_until(server: Contender, is_over: threading.Event) -> int:
    count = 0
    with contextlib.closing(http.client.HTTPConnection(server.url.removeprefix("http://"))) as connection:
        while not is_over.is_set():
            connection.request("POST", "/v2/repository/models/large/load")
            if (reply := connection.getresponse().read()) != b"{}":
                raise RuntimeError(f"a reload failed: {reply!r}")
            count += 1
    return count


def _measure_reloads(models: Path, seconds: int, round_count: int) -> None:
    """Copies are on, since uploading the weights is what could hold up another model."""
    words = (*_OURS, "--allow-control", models / "mlp", models / "large")
    with _started(*words, compute="copies") as server, ThreadPoolExecutor(1) as pool:
        idle, busy, count = [], [], 0
        for _ in range(round_count):
            idle.append(server.measure(True, 1, seconds).p99_ms)
            reloads = pool.submit(_reload_until, server, is_over := threading.Event())
            try:
                busy.append(server.measure(True, 1, seconds).p99_ms)
            finally:
                is_over.set()
            count += reloads.result()
    before, during = statistics.median(idle), statistics.median(busy)
    print(
        f"p99 of one connection: {before:.3f} ms idle, and {during:.3f} ms ({during / before:.1f}x) "
        f"during {count} reloads of a model of {LARGE_BYTES >> 20} MiB."
    )


def parse_arguments(module: str, description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
    parser.add_argument("--seconds", type=int, default=2, help="of each measurement")
    parser.add_argument("--rounds", type=int, default=3, help="in which the servers take turns")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments("tests.server.benchmark", __doc__)
    load, models = os.getloadavg()[0], exported_models()
    _compare(models, arguments.seconds, arguments.rounds)
    _measure_reloads(models, arguments.seconds, arguments.rounds)
    print(f"{os.cpu_count()} cores; load average {load:.1f} before and {os.getloadavg()[0]:.1f} after.")


if __name__ == "__main__":
    main()
