"""Streams completions from xrt-serve and from a Python loop around JAX, by turns, and compares them.

By default both run on the emulator with computing off, which leaves the host's cost. The model has the
shapes of SmolLM2-135M, in bf16, and random weights.
"""

import argparse
import contextlib
import json
import os
import selectors
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from tests.bench.environment import on_the_emulator
from tests.support.command import BUILD, PROJECT

PROMPT = "The lighthouse keeper climbed the steps"
PATIENCE = 600


@dataclass(frozen=True)
class Contender:
    url: str
    pid: int | None = None
    start_seconds: float = 0
    """From the start of the process to its first token."""

    def cpu_seconds(self) -> float:
        """Of all its threads, in user and kernel mode. This is the clock that clock_getcpuclockid gives."""
        return time.clock_gettime(~self.pid << 3 | 2) if self.pid else float("nan")

    def stream(self, streams: int, tokens: int) -> int:
        """Reads that many answers at once, and returns how many reads that took."""
        body = {"model": "model", "prompt": PROMPT, "max_tokens": tokens, "temperature": 0, "stream": True}
        data = json.dumps(body | {"ignore_eos": True, "metadata": {"streams": streams}})
        address, reads = urlsplit(self.url), 0
        head = (
            f"POST /v1/completions HTTP/1.1\r\nHost: {address.netloc}\r\nContent-Type: application/json\r\n"
        )
        with selectors.DefaultSelector() as selector:
            for _ in range(streams):
                connection = socket.create_connection((address.hostname, address.port))
                connection.sendall(
                    f"{head}Connection: close\r\nContent-Length: {len(data)}\r\n\r\n{data}".encode()
                )
                selector.register(connection, selectors.EVENT_READ, (connection, bytearray()))
            while selector.get_map():
                for key, _ in selector.select(PATIENCE) or sys.exit(f"{self.url} does not answer"):
                    connection, received = key.data
                    received += (more := connection.recv(1 << 16))
                    reads += 1
                    if not more:
                        selector.unregister(connection)
                        connection.close()
                        if b"data: [DONE]" not in received:
                            sys.exit(f"a request to {self.url} failed: {bytes(received[-300:])!r}")
        return reads

    def measure(self, streams: int, tokens: int) -> tuple[float, float, float]:
        """Tokens a second, microseconds of CPU time a token, and tokens in each read."""
        start, before = time.perf_counter(), self.cpu_seconds()
        reads, count = self.stream(streams, tokens), streams * tokens
        return (
            count / (time.perf_counter() - start),
            (self.cpu_seconds() - before) / count * 1e6,
            count / reads,
        )


@contextlib.contextmanager
def started(words: Sequence[Any], environment: Mapping[str, str]) -> Iterator[Contender]:
    start = time.perf_counter()
    with subprocess.Popen(
        list(map(str, words)), env=environment, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            assert process.stdout
            if not (announcement := process.stdout.readline()):
                sys.exit(f"{words[0]} did not start")
            url = announcement.split()[-1]
            Contender(url).stream(1, 1)
            yield Contender(url, process.pid, time.perf_counter() - start)
        finally:
            process.terminate()


def compare(contenders: Mapping[str, Contender], arguments: argparse.Namespace) -> None:
    print(
        "| Server | Streams | Tokens/s | CPU µs a token | Tokens a read | CPU against xrt-serve | Start, s |"
    )
    print("|---" * 7 + "|")
    for streams in sorted({1, arguments.streams}):
        for each in contenders.values():
            each.stream(streams, 2)
        rounds = [
            [each.measure(streams, arguments.tokens) for each in contenders.values()]
            for _ in range(arguments.rounds)
        ]
        medians = [
            [statistics.median(values) for values in zip(*side, strict=True)]
            for side in zip(*rounds, strict=True)
        ]
        for (name, each), (speed, cpu, batching) in zip(contenders.items(), medians, strict=True):
            cells = f"{speed:,.0f} | {cpu:.1f} | {batching:.1f} | {cpu / medians[0][1]:.1f}x"
            print(f"| {name} | {streams} | {cells} | {each.start_seconds:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.language.benchmark", description=__doc__)
    add = parser.add_argument
    add("--gpu", action="store_true", help="run on this machine's GPU, with cuDNN's attention")
    add("--model", type=Path, help="a folder with a checkpoint of the Llama family")
    add("--small", action="store_true", help="one small layer, for a rehearsal")
    add(
        "--also",
        metavar="URL",
        help='also measure a server that you have started, whose model is named "model"',
    )
    add("--streams", type=int, default=64)
    add(
        "--tokens",
        type=int,
        default=400,
        choices=range(2, 449),
        metavar="N",
        help="in each answer, up to 448",
    )
    add("--rounds", type=int, default=3, help="in which the servers take turns")
    arguments = parser.parse_args()

    environment = dict(os.environ)
    if not arguments.gpu:
        environment = on_the_emulator(COMPUTE="0", SCALARS="0") | {"JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1"}
    environment |= {
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "XRT_LIBRARY": str(BUILD / "lib" / "libxrt.so.0"),
    }
    environment.pop("JAX_PLATFORMS", None)
    environment["PYTHONPATH"] = os.pathsep.join(
        [str(PROJECT), str(PROJECT / "python"), *filter(None, [os.environ.get("PYTHONPATH")])]
    )
    with tempfile.TemporaryDirectory() as work, contextlib.ExitStack() as running:
        peer = [sys.executable, "-m", "tests.language.peer", work, "--slots", str(arguments.streams)]
        peer += ["--gpu"] * arguments.gpu + ["--small"] * arguments.small
        peer += ["--model", str(arguments.model)] * bool(arguments.model)
        subprocess.run([*peer, "--export"], env=environment, check=True)
        device = "gpu" if arguments.gpu else "emulator"
        ours = [BUILD / "bin" / "xrt-serve", "--port", 0, "--device", device, f"model={work}/model"]
        commands = {"xrt-serve": (ours, environment), "Python and JAX": (peer, environment)}
        if not arguments.gpu:
            # Unpaced, steps outrun the connections, which then send several tokens in each write.
            commands["xrt-serve, 4 ms a step"] = ours, environment | {"XRT_EMULATOR_LAUNCH_US": "4000"}
        contenders = {name: running.enter_context(started(*command)) for name, command in commands.items()}
        load = os.getloadavg()[0]
        compare(
            contenders | ({arguments.also: Contender(arguments.also)} if arguments.also else {}), arguments
        )
    print(
        f"\nOn the {device}; {os.cpu_count()} cores; load average {load:.1f}, then {os.getloadavg()[0]:.1f}."
    )


if __name__ == "__main__":
    main()
