"""NVIDIA's programs, where `make setup-triton` puts them. The server listens on loopback."""

import contextlib
import csv
import http.client
import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from tests.server.harness import PATIENCE
from tests.support.command import BUILD, PROJECT, Word

WHEELS = PROJECT / ".deps" / "triton"
SERVER = WHEELS / "pytriton" / "tritonserver" / "bin" / "tritonserver"
EMULATOR = BUILD / "lib" / "xrt-emulator"
_Self = TypeVar("_Self")
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def emulated_gpus(count: int, **settings: str) -> dict[str, str]:
    """An environment in which Triton itself sees the emulator's devices as GPUs."""
    return {
        "LD_LIBRARY_PATH": str(EMULATOR),
        "LD_PRELOAD": str(EMULATOR / "libcudart.so.12"),
        **{f"XRT_EMULATOR_{name}": value for name, value in {"DEVICES": str(count), **settings}.items()},
    }


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


class Tritonserver:
    """On leaving its `with` block, it must stop cleanly."""

    def __init__(
        self,
        repository: Path,
        *words: Word,
        backends: Path = BUILD / "lib" / "triton",
        environment: Mapping[str, str] = NO_GPU,
        exit_status: int = 0,
    ) -> None:
        self.exit_status = exit_status
        self.repository = repository
        repository.mkdir(exist_ok=True)
        ports = dict(zip(("http", "grpc", "metrics"), free_ports(3), strict=True))
        self.addresses = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
        command: list[Word] = [SERVER, "--model-repository", repository, "--backend-directory", backends]
        for name, port in ports.items():
            command += [f"--{name}-address", "127.0.0.1", f"--{name}-port", port]
        command += ["--allow-gpu-metrics", "false", "--model-control-mode", "explicit", *words]
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            list(map(str, command)),
            env={**os.environ, **environment},
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
        )
        deadline = time.monotonic() + PATIENCE
        while "Started Metrics Service" not in self.log:
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.process.kill()
                raise AssertionError(f"exit {self.process.wait()}: {self.log}")
            time.sleep(0.02)

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.process.terminate()
            assert self.process.wait(PATIENCE) == self.exit_status, self.log
        finally:
            self.process.kill()
            self._log.close()

    @property
    def log(self) -> str:
        return os.pread(self._log.fileno(), 1 << 24, 0).decode(errors="replace")

    def statistics(self, name: str) -> Any:
        with contextlib.closing(
            http.client.HTTPConnection(self.addresses["http"], timeout=PATIENCE)
        ) as connection:
            connection.request("GET", f"/v2/models/{name}/stats")
            return json.load(connection.getresponse())["model_stats"][0]


def perf_analyzer(address: str, model: str, *words: Word, milliseconds: int = 500) -> dict[str, str]:
    """The row of its report. It takes three windows of that length, and does not wait for them to agree."""
    with tempfile.TemporaryDirectory() as folder:
        (cudart,) = (WHEELS / "nvidia_pytriton.libs").glob("libcudart-*")
        Path(folder, "libcudart.so.12").symlink_to(cudart)
        report = Path(folder, "report.csv")
        command = [WHEELS / "bin" / "perf_analyzer", "-u", address, "-m", model, "-f", report]
        options = ["--measurement-interval", milliseconds, "--stability-percentage", 9999, *words]
        result = subprocess.run(
            [str(word) for word in (*command, *options)],
            env={**os.environ, "LD_LIBRARY_PATH": folder, "no_proxy": "127.0.0.1"},
            capture_output=True,
            text=True,
            timeout=300,
            check=False,
        )
        if result.returncode or not report.exists():
            raise RuntimeError(
                f"perf_analyzer exited with {result.returncode}: {result.stdout}{result.stderr}"
            )
        (row,) = csv.DictReader(report.read_text().splitlines())
        return row
