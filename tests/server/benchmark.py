"""Measures xrt-serve under wrk beside a Python server around JAX, both on the emulator with computing off."""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.bench.environment import on_the_emulator
from tests.server.harness import PROGRAM
from tests.support.command import BUILD, PROJECT, Word

WIDTHS = (784, 256, 256, 10)
BATCH_SIZES = (1, 4, 16, 32)
JSON_LENGTH = "Inference-Header-Content-Length"

_PEER = (sys.executable, "-m", "tests.server.peer")
_ENVIRONMENT = on_the_emulator(COMPUTE="0") | {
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


@dataclass(frozen=True)
class Contender:
    pid: int
    url: str

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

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
            before = self.cpu_seconds()
            found = json.loads(subprocess.check_output([*words, "--", body.name]).splitlines()[-1])
        if found["failures"] or not found["requests"]:
            sys.exit(f"requests to {self.url} failed: {found}")
        cpu_us = (self.cpu_seconds() - before) / found["requests"] * 1e6
        return Result(found["requests"] / found["seconds"], found["p99_ms"], cpu_us)


def _request(is_binary: bool) -> tuple[bytes, bytes]:
    x = np.random.default_rng(0).random(WIDTHS[0], np.float32)
    data = {"parameters": {"binary_data_size": x.nbytes}} if is_binary else {"data": x.tolist()}
    entry = {"name": "x", "datatype": "FP32", "shape": [1, len(x)], **data}
    head = {"inputs": [entry], "parameters": {"binary_data_output": is_binary}}
    return json.dumps(head).encode(), x.tobytes() * is_binary


@contextlib.contextmanager
def _started(*words: Word) -> Iterator[Contender]:
    with subprocess.Popen(
        list(map(str, words)), env=_ENVIRONMENT, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stdout
            if not (announcement := process.stdout.readline()):
                sys.exit(f"{words[0]} did not start")
            yield Contender(process.pid, announcement.split()[-1])
        finally:
            process.terminate()


def _cells(rounds: Sequence[Sequence[Result]], field: str, digits: int, is_cost: bool) -> str:
    """The medians of xrt and Python, and how many times better xrt's is."""
    ours, theirs = (
        statistics.median(getattr(each, field) for each in side) for side in zip(*rounds, strict=True)
    )
    return f"{ours:,.{digits}f} / {theirs:,.{digits}f} | {theirs / ours if is_cost else ours / theirs:.1f}x"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.server.benchmark", description=__doc__)
    parser.add_argument("--seconds", type=int, default=3, help="of each measurement")
    parser.add_argument("--rounds", type=int, default=3, help="in which the servers take turns")
    arguments = parser.parse_args()

    model = BUILD / "server-benchmark" / "mlp"
    subprocess.run([*_PEER, "--export", model], env=_ENVIRONMENT, check=True)
    with _started(PROGRAM, "--port", 0, "--device", "emulator", model) as ours, _started(*_PEER) as theirs:
        load = os.getloadavg()[0]
        for server in (ours, theirs):
            server.measure(True, 32, 1)
        print("| Tensors | Connections | Requests/s | Gain | p99, ms | Gain | CPU µs per request | Gain |")
        print("|---" * 8 + "|")
        for is_binary, connections in [(True, 1), (True, 32), (False, 1), (False, 32)]:
            rounds = [
                [server.measure(is_binary, connections, arguments.seconds) for server in (ours, theirs)]
                for _ in range(arguments.rounds)
            ]
            columns = [("per_second", 0, False), ("p99_ms", 2, True), ("cpu_us", 0, True)]
            cells = " | ".join(_cells(rounds, *column) for column in columns)
            print(f"| {'binary' if is_binary else 'JSON'} | {connections} | {cells} |", flush=True)
        loads = f"{load:.1f} before and {os.getloadavg()[0]:.1f} after"
    print(f"\nEach pair is xrt-serve / Python. {os.cpu_count()} cores; load average {loads}.")


if __name__ == "__main__":
    main()
