"""Limits, slow clients, reloads, stops and a lost device."""

import contextlib
import gzip
import json
import os
import random
import re
import shutil
import signal
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.model.models import MODELS
from tests.server import models
from tests.server.harness import PATIENCE, Reply, Server, wait_until
from tests.server.models import floats, integers, write_model
from tests.support.command import is_sanitized

REQUEST = integers(x=[[10, 20]])
BODY = json.dumps(REQUEST).encode()
NO_INPUTS = b'{"inputs": [], "parameters": {"binary_data_output": true}}'


def head(length=None, more="", model="m"):
    headers = f"Host: test\r\nContent-Length: {length or len(BODY)}\r\n{more}"
    return f"POST /v2/models/{model}/infer HTTP/1.1\r\n{headers}\r\n".encode()


def is_closed(connection):
    with connection, contextlib.suppress(ConnectionResetError):
        return connection.recv(1) == b""
    return True


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "m", main=models.add(1))


def test_large_bodies_are_refused_however_they_come(model):
    with Server(model, "--max-request-bytes", 1000) as server:
        assert server.infer("m", BODY.ljust(1000)).data == [11, 21]
        for body, headers in [
            (BODY.ljust(1001), {}),
            (bytes(8 << 20), {}),
            (iter([BODY, b" " * 1000]), {}),
            (gzip.compress(BODY.ljust(500_000)), {"Content-Encoding": "gzip"}),
        ]:
            status, message = server.infer("m", body, headers).error
            assert status == 413
            assert "--max-request-bytes" in message
        for unsent in [head(1001, "Expect: 100-continue\r\n"), head(1 << 50)]:
            with server.open_socket(unsent) as connection:
                assert Reply.read_from(connection).status == 413
        server.wait_for_metric("xrt_buffered_bytes", 0)


def test_all_bodies_together_are_limited(model):
    with Server(model, "--max-request-bytes", 9000, "--max-buffered-bytes", 9000) as server:
        with server.open_socket(head(9000) + BODY.ljust(8999)):
            server.wait_for_metric("xrt_buffered_bytes", 9000)
            assert server.infer("m", REQUEST).status == 503
        server.wait_for_metric("xrt_buffered_bytes", 0)
        assert server.infer("m", REQUEST).data == [11, 21]


def test_parsers_tensors_and_answers_count_against_the_limit(tmp_path):
    wide = write_model(tmp_path / "wide", [1 << 17], main=models.echo("s32[batch]"))
    large = write_model(tmp_path / "large", [0], main=models.zeros(2 << 20))
    with Server(wide, large, "--max-request-bytes", 1 << 20, "--max-buffered-bytes", 1 << 20) as server:
        for name, body in [("wide", integers(x0=[0] * (1 << 17))), ("large", NO_INPUTS)]:
            status, message = server.infer(name, body).error
            assert (status, "--max-buffered-bytes" in message) == (503, True)
        assert server.infer("wide", integers(x0=[7] * 1000)).data == [7] * 1000
        server.wait_for_metric("xrt_buffered_bytes", 0)


def resident_mib(server, field):
    return (
        int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) >> 10
    )


def test_a_small_body_cannot_take_much_memory_or_keep_it(model):
    body = gzip.compress(b'{"inputs":[' + b"{}," * 5_000_000 + b"{}]}")
    with Server(model) as server:
        before = resident_mib(server, "VmRSS")
        assert server.infer("m", body, {"Content-Encoding": "gzip"}).status == 413
        if not is_sanitized():
            assert resident_mib(server, "VmHWM") - before < 150
            wait_until(lambda: resident_mib(server, "VmRSS") - before < 20)


def test_connections_are_limited(model):
    with Server(model, "--max-connections", 1) as server, server.open_socket(head() + BODY) as only:
        assert Reply.read_from(only).data == [11, 21]
        assert is_closed(server.open_socket())
        only.sendall(head() + BODY)
        assert Reply.read_from(only).data == [11, 21]


def trickle(server, first_bytes):
    """Sends a byte now and then, until the server hangs up."""
    with server.open_socket(first_bytes) as connection, pytest.raises(ConnectionError):
        for _ in range(3000):
            connection.sendall(b"1")
            time.sleep(0.02)


def test_slow_clients_are_cut_off_but_a_slow_model_is_not(model, tmp_path):
    large = write_model(tmp_path / "large", [0], main=models.zeros(20 << 20))
    options = ("--client-timeout-ms", 500, "--max-delay-us", 1_000_000, "--contexts", 1)
    with Server(model, large, *options) as server, ThreadPoolExecutor(4) as pool:
        silent = server.open_socket()
        with server.open_socket(head(len(NO_INPUTS), model="large") + NO_INPUTS):  # Never reads.
            slow = [pool.submit(trickle, server, start) for start in (b"GET / HTTP/1.1\r\nA: ", head(99999))]
            assert server.infer("m", REQUEST).data == [11, 21]
            assert [client.result() for client in slow] == [None, None]
            assert is_closed(silent)
            server.wait_for_metric("xrt_active_requests", 1)
        assert server.metric("xrt_client_timeouts_total") >= 4


def test_a_reload_finishes_the_old_requests_on_the_old_model(model):
    with (
        ThreadPoolExecutor(1) as pool,
        Server(model, "--allow-control", "--max-delay-us", 600_000_000) as server,
    ):
        waiting = pool.submit(server.infer, "m", REQUEST)
        server.wait_for_metric("xrt_queued_requests", 1)
        write_model(model, [1], main=models.add(2))
        assert server.control("m", "load").status == 200
        assert waiting.result().data == [11, 21]
        assert server.infer("m", REQUEST).data == [12, 22]
        assert server.metric("xrt_requests_total", code=200) == 2

        assert server.control("m", "unload").status == 200
        assert server.infer("m", REQUEST).error == (503, 'the model "m" is unloaded')
        assert server.call("POST", "/v2/repository/index", {"ready": True}).json == []
        assert server.get("/v2/health/ready").error == (503, 'the model "m" is unloaded')
        assert server.get("/v2/health/live").status == 200


def test_a_failed_reload_keeps_the_old_model(model):
    with Server(model, "--allow-control") as server:
        (write_model(model, main=models.add(2)) / "0.8.xla").write_bytes(b"damaged")
        status, message = server.control("m", "load").error
        assert status == 500
        assert "keeps running" in message
        assert "0.8.xla" in message
        server.process.send_signal(signal.SIGHUP)
        server.wait_for_metric("xrt_failed_loads_total", 2)
        assert server.infer("m", REQUEST).data == [11, 21]


def test_files_that_are_written_into_harm_no_loaded_model(tmp_path):
    folder = shutil.copytree(MODELS / "classifier", tmp_path / "m")
    request = floats(x=[[1, 2, 3, 4]])
    with Server(folder, "--allow-control") as server:
        expected = server.infer("m", request).json["outputs"]
        for file in folder.iterdir():
            if file.name != "model.json":
                file.write_bytes(b"")
        assert server.control("m", "load").status == 500
        assert server.infer("m", request).json["outputs"] == expected
        assert server.infer("m", floats(x=[[1, 2, 3, 4]] * 4)).data == expected[0]["data"] * 4


def test_a_model_that_does_not_fit_twice_is_reloaded_by_unloading_it(tmp_path):
    model = write_model(tmp_path / "m", [0], main=models.zeros(3 << 20))
    with Server(model, "--allow-control", environment={"XRT_EMULATOR_MEMORY_MB": "10"}) as server:
        for _ in range(3):
            status, message = server.control("m", "load").error
            assert status == 503
            assert "XRT_OUT_OF_MEMORY" in message
            assert server.infer("m", NO_INPUTS).body.endswith(bytes(3 << 20))
            assert [server.control("m", action).status for action in ("unload", "load")] == [200, 200]


def test_only_a_signal_reloads_unless_control_is_allowed(model):
    with Server(model) as server:
        write_model(model, main=models.add(2))
        assert [server.control("m", action).status for action in ("load", "unload")] == [403, 403]
        assert server.infer("m", REQUEST).data == [11, 21]
        server.process.send_signal(signal.SIGHUP)
        server.wait_for_metric("xrt_loads_total", 2)
        assert server.infer("m", REQUEST).data == [12, 22]


def test_a_stop_finishes_what_was_accepted_and_refuses_the_rest(model):
    with Server(model) as server, server.open_socket() as idle, server.open_socket(head()) as arriving:
        wait_until(lambda: server.metric("xrt_active_requests") == 2)
        server.begin_to_stop()
        with pytest.raises(ConnectionRefusedError):
            server.open_socket()
        idle.sendall(head() + BODY)
        assert Reply.read_from(idle).error == (503, "the server is stopping")
        arriving.sendall(BODY)
        reply = Reply.read_from(arriving)
        assert (reply.data, reply.headers["Connection"]) == ([11, 21], "close")


def test_a_second_signal_stops_at_once(model):
    with Server(model, exit_status=128 + signal.SIGINT) as server, server.open_socket(head()):
        wait_until(lambda: server.metric("xrt_active_requests") == 2)
        server.begin_to_stop()
        server.process.send_signal(signal.SIGINT)
        server.process.wait(PATIENCE)


def test_a_lost_device_fails_the_probes(tmp_path):
    with Server(write_model(tmp_path / "m", main=models.trap), exit_status=1) as server:
        assert server.infer("m", integers(x=[1])).data == [1]
        status, message = server.infer("m", integers(x=[-1])).error
        assert status == 500
        assert "XRT_DEVICE_LOST" in message
        for path in ("/v2/health/ready", "/v2/health/live", "/v2/models/m/ready"):
            assert server.get(path).status == 503
        assert server.infer("m", integers(x=[1])).error == (503, "the device is lost: restart the server")
        assert "must be restarted" in server.log


def ask_until(server, is_over, seed):
    """Counts the statuses. Every answer must be this request's own, all from one load of the model."""
    numbers, statuses, newest = random.Random(seed), Counter(), 0
    with contextlib.closing(server.connect()) as connection:
        while not is_over.is_set():
            x = [numbers.randrange(1 << 30) for _ in range(2 * numbers.randint(1, 5))]
            request = integers(x=list(zip(x[::2], x[1::2], strict=True))) | {"id": str(x[0])}
            if is_malformed := numbers.random() < 0.1:
                request["inputs"][0]["data"].pop()
            connection.request("POST", "/v2/models/m/infer", json.dumps(request).encode())
            reply = Reply.of(connection.getresponse())
            statuses[reply.status] += 1
            assert reply.status in ((400,) if is_malformed else (200, 503)), reply.body
            if reply.status == 200:
                (amount,) = {y - x for x, y in zip(x, reply.data, strict=True)}
                assert (reply.json["id"], amount >= newest) == (request["id"], True)
                newest = amount
            elif reply.status == 503:
                assert "queue is full" in reply.error[1]
    return statuses


def misbehave_until(server, is_over):
    """Leaves requests unfinished, and resets its connection without reading the answer."""
    with contextlib.ExitStack() as stalled:
        for _ in range(8):
            stalled.enter_context(server.open_socket(head() + BODY[:9]))
        while not is_over.wait(0.01):
            with server.open_socket(head(model="other") + BODY) as connection:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, bytes([1, *[0] * 7]))


def test_overload_slow_clients_and_reloads_lose_nothing(model):
    reloads, is_over = int(os.environ.get("XRT_SERVER_RELOADS", "10")), threading.Event()
    options = ("--allow-control", "--max-queue", 3, "--max-delay-us", 20_000)
    with Server(model, f"other={model}", *options) as server, ThreadPoolExecutor(17) as pool:
        try:
            rude = pool.submit(misbehave_until, server, is_over)
            clients = [pool.submit(ask_until, server, is_over, seed) for seed in range(16)]
            for amount in range(2, 2 + reloads):
                goal = server.metric("xrt_requests_total", model="m", code=200) + 30
                wait_until(lambda goal=goal: server.metric("xrt_requests_total", model="m", code=200) > goal)
                write_model(model, main=models.add(amount))
                assert server.control("m", "load").status == 200
                assert server.control("other", "load").status == 200
            wait_until(lambda: server.metric("xrt_requests_total", model="m", code=503))
        finally:
            is_over.set()
        rude.result()
        statuses = sum((client.result() for client in clients), Counter())
        print(f"{2 * reloads} reloads, statuses {dict(statuses)}")
        assert statuses == {
            code: server.metric("xrt_requests_total", model="m", code=code) for code in statuses
        }
        assert server.metric("xrt_batch_seconds_count", model="m") < statuses[200]
        for gauge in ("xrt_queued_requests", "xrt_buffered_bytes"):
            server.wait_for_metric(gauge, 0)
