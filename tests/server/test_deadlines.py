"""Requests that never end: deadlines, clients that leave, and all that must go on meanwhile."""

import signal
import socket

import pytest

from tests.model.models import MODELS
from tests.server import models
from tests.server.harness import PATIENCE, Reply, Server, wait_until
from tests.server.models import integers, write_model

ENDLESS = integers(x=[-1])
NO_DEADLINE = ("--request-timeout-ms", 1_000_000)


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "m", [1], main=models.spin)


def stick(server):
    """Returns a connection whose endless request is running."""
    started = server.metric("xrt_queue_seconds_count", model="m")
    connection = server.send("m", ENDLESS)
    wait_until(lambda: server.metric("xrt_queue_seconds_count", model="m") > started)
    return connection


def test_a_deadline_ends_a_request_and_the_model_goes_on(model, mode):
    with Server(model, "--request-timeout-ms", 1000, "--contexts", 1, "--mode", mode) as server:
        assert server.infer("m", ENDLESS | {"parameters": {"timeout": 1 << 62}}).status == 504
        assert server.infer("m", integers(x=[5])).data == [5]
        assert 'a request to "m" failed' in server.log


def test_a_client_can_shorten_its_deadline_in_the_queue_too(model):
    brief = {"parameters": {"timeout": 50_000}}
    with Server(model, *NO_DEADLINE, "--contexts", 1) as server:
        assert server.infer("m", ENDLESS | brief).status == 504
        with stick(server):
            assert server.infer("m", integers(x=[5]) | brief).status == 504


def test_a_client_that_hangs_up_cancels_its_request_whether_it_runs_or_waits(model, mode):
    with Server(model, *NO_DEADLINE, "--contexts", 1, "--mode", mode) as server:
        with stick(server):
            with server.send("m", ENDLESS):
                server.wait_for_metric("xrt_queued_requests", 1)
            server.wait_for_metric("xrt_queued_requests", 0)
        server.wait_for_metric("xrt_requests_total", 2, code=499)
        assert server.infer("m", integers(x=[5])).data == [5]


def test_a_client_that_closes_its_sending_side_counts_as_gone(model):
    with Server(model, *NO_DEADLINE) as server, stick(server) as connection:
        connection.shutdown(socket.SHUT_WR)
        assert Reply.read_from(connection).error[0] == 499


def test_a_stuck_model_holds_up_no_other_and_no_reload(model, tmp_path, mode):
    other = write_model(tmp_path / "other", main=models.add(1))
    options = (*NO_DEADLINE, "--allow-control", "--contexts", 1, "--mode", mode)
    exported = [MODELS / name for name in ("independent", "memory", "sharded")]
    with Server(model, other, *exported, *options) as server, stick(server):
        assert server.infer("other", integers(x=[[1, 2]])).data == [2, 3]
        write_model(other, main=models.add(2))
        server.process.send_signal(signal.SIGHUP)
        server.wait_for_metric("xrt_loads_total", 10)
        assert server.infer("other", integers(x=[[1, 2]])).data == [3, 4]
        assert server.control("other", "load").status == 200
        assert server.infer("m", integers(x=[5])).data == [5]


def test_neither_a_stuck_model_nor_a_stalled_client_holds_up_a_stop(model):
    head = b"POST /v2/models/m/infer HTTP/1.1\r\nHost: test\r\nContent-Length: 9\r\n\r\n"
    options = (*NO_DEADLINE, "--client-timeout-ms", 1_000_000, "--stop-timeout-ms", 100)
    with Server(model, *options) as server, stick(server) as connection, server.open_socket(head):
        server.wait_for_metric("xrt_active_requests", 3)
        server.begin_to_stop()
        status, message = Reply.read_from(connection).error
        assert (status, "--stop-timeout-ms" in message) == (503, True)
        assert server.process.wait(PATIENCE) == 0
