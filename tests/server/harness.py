"""Starts xrt-serve on a free port, and talks to it."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from tests.support.command import BUILD, Word

PROGRAM = BUILD / "bin" / "xrt-serve"
PATIENCE = 120
"""Seconds. Only a failing test waits this long."""


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)


@dataclass(frozen=True)
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @staticmethod
    def of(response: http.client.HTTPResponse) -> "Reply":
        return Reply(response.status, response.headers, response.read())

    @staticmethod
    def read_from(connection: socket.socket) -> "Reply":
        response = http.client.HTTPResponse(connection)
        response.begin()
        return Reply.of(response)

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def error(self) -> tuple[int, str]:
        return self.status, self.json["error"]

    @property
    def data(self) -> Any:
        """Of the first output."""
        assert self.status == 200, self.body
        return self.json["outputs"][0]["data"]


class Server:
    """On leaving its `with` block, it must stop cleanly, which is also how a sanitizer's finding shows."""

    def __init__(
        self,
        *words: Word,
        device: str = "emulator",
        environment: Mapping[str, str] = {},
        exit_status: int = 0,
    ) -> None:
        self.exit_status = exit_status
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [PROGRAM, "--port", "0", "--device", device, *map(str, words)],
            env={**os.environ, **environment},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
        )
        assert self.process.stdout
        with self.process.stdout as output:
            announced = re.fullmatch(r"listening on http://(.+):(\d+)\n", output.readline())
        assert announced, f"exit {self.process.wait()}: {self.log}"
        self.host, self.port = announced[1], int(announced[2])
        self.address = f"{self.host}:{self.port}"

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if not self.is_stopping:
                self.process.send_signal(signal.SIGTERM)
            assert self.process.wait(PATIENCE) == self.exit_status, self.log
        finally:
            self.process.kill()
            self._log.close()

    @property
    def log(self) -> str:
        return os.pread(self._log.fileno(), 1 << 24, 0).decode(errors="replace")

    @property
    def is_stopping(self) -> bool:
        return "xrt-serve: stopping" in self.log

    def begin_to_stop(self) -> None:
        self.process.send_signal(signal.SIGTERM)
        wait_until(lambda: self.is_stopping)

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(self.host, self.port, timeout=PATIENCE)

    def open_socket(self, first_bytes: bytes = b"") -> socket.socket:
        connection = socket.create_connection((self.host, self.port), PATIENCE)
        connection.sendall(first_bytes)
        return connection

    def call(self, method: str, path: str, body: Any = None, headers: Mapping[str, str] = {}) -> Reply:
        connection = self.connect()
        try:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
            return Reply.of(connection.getresponse())
        finally:
            connection.close()

    def get(self, path: str) -> Reply:
        return self.call("GET", path)

    def infer(self, model: str, body: Any, headers: Mapping[str, str] = {}) -> Reply:
        return self.call("POST", f"/v2/models/{quote(model)}/infer", body, headers)

    def send(self, model: str, request: Any) -> socket.socket:
        """Sends an inference request, and leaves its answer unread."""
        body = json.dumps(request)
        head = f"POST /v2/models/{model}/infer HTTP/1.1\r\nHost: test\r\nContent-Length: {len(body)}\r\n\r\n"
        return self.open_socket((head + body).encode())

    def control(self, model: str, action: str) -> Reply:
        return self.call("POST", f"/v2/repository/models/{quote(model)}/{action}")

    def metric(self, name: str, **labels: object) -> float:
        """The sum of the samples that have these labels."""
        samples = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.get("/metrics").body.decode(), re.MULTILINE)
        wanted = [f'{key}="{value}"' for key, value in labels.items()]
        return sum(float(value) for found, value in samples if all(label in found for label in wanted))

    def wait_for_metric(self, name: str, value: float, **labels: object) -> None:
        wait_until(lambda: self.metric(name, **labels) == value)


def refusal(*words: Word, environment: Mapping[str, str] = {}) -> tuple[int, str]:
    """The exit status and message of a server that does not start."""
    command = [str(word) for word in (PROGRAM, "--port", 0, "--device", "emulator", *words)]
    result = subprocess.run(
        command,
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )
    assert not result.stdout
    return result.returncode, result.stderr
