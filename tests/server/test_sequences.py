"""State that stays on the device between a client's requests."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tritonclient.http as triton

from tests.server import models
from tests.server.harness import Server
from tests.server.models import integers, write_model


@pytest.fixture
def model(tmp_path):
    return write_model(tmp_path / "m", [0], main=models.running_total())


def step(server, sequence, x, name="m", **flags):
    parameters = {"sequence_id": sequence} | {f"sequence_{flag}": value for flag, value in flags.items()}
    return server.infer(name, integers(x=x if isinstance(x, list) else [x]) | {"parameters": parameters})


def is_closed(reply):
    return reply.status == 400 and "is not open" in reply.error[1]


def test_tritons_client_runs_a_sequence(model):
    with Server(model) as server, triton.InferenceServerClient(server.address) as client:
        assert [entry["name"] for entry in client.get_model_metadata("m")["inputs"]] == ["x"]
        assert "sequence_batching" in client.get_model_config("m")
        for index, expected in enumerate([5, 10, 15]):
            x = triton.InferInput("x", [1], "INT32").set_data_from_numpy(np.int32([5]))
            result = client.infer("m", [x], sequence_id=7, sequence_start=index == 0, sequence_end=index == 2)
            assert result.as_numpy("y").tolist() == [expected]
        assert is_closed(step(server, 7, 1))
        assert server.metric("xrt_sequences") == 0


def test_sequences_are_independent_on_every_replica(model, mode):
    ids = [1, "1", 2, "robot", 2**64 - 1, 'a"b']

    def run(index):
        return [step(server, ids[index], index + 1, start=turn == 0).data[0] for turn in range(10)]

    with Server(model, "--gpu", "0,1", "--mode", mode) as server, ThreadPoolExecutor(len(ids)) as pool:
        for _ in range(2):
            totals = list(pool.map(run, range(len(ids))))
            assert totals == [[(index + 1) * turn for turn in range(1, 11)] for index in range(len(ids))]


def test_requests_of_one_sequence_take_turns(model):
    with Server(model) as server, ThreadPoolExecutor(8) as pool:
        assert step(server, 1, 0, start=True).data == [0]
        assert sorted(pool.map(lambda _: step(server, 1, 1).data[0], range(40))) == list(range(1, 41))


def test_a_models_functions_share_a_sequence(tmp_path):
    model = write_model(tmp_path / "m", [0], once=models.running_total(1), tenfold=models.running_total(10))
    with Server(model) as server:
        assert step(server, 1, 2, "m:once", start=True).data == [2]
        assert step(server, 1, 3, "m:tenfold").data == [32]


def test_a_refused_request_changes_nothing(model):
    with Server(model) as server:
        assert step(server, 1, 5, start=True).data == [5]
        for flags in ({}, {"start": True}, {"end": True}):
            assert step(server, 1, [1, 2], **flags).status == 400
        assert step(server, 2, [1, 2], start=True).status == 400
        assert is_closed(step(server, 2, 1))
        assert "needs a sequence_id" in server.infer("m", integers(x=[1])).error[1]
        assert step(server, 1, 1).data == [6]


def test_a_request_that_is_cut_off_marks_its_sequence(model):
    with Server(model) as server:
        assert step(server, 1, 5, start=True).data == [5]
        endless = integers(x=[-1]) | {"parameters": {"sequence_id": 1, "timeout": 500_000}}
        assert server.infer("m", endless).status == 504
        assert "failed or was cancelled" in step(server, 1, 1).error[1]
        assert step(server, 1, 1, start=True).data == [1]
        assert server.infer("m", endless).status == 504
        assert step(server, 1, 1, end=True).status == 500
        assert server.metric("xrt_sequences") == 0


def test_sequences_are_limited(model):
    with Server(model, "--max-sequences", 2) as server:
        assert [step(server, sequence, 1, start=True).status for sequence in (1, 2, 3)] == [200, 200, 503]
        assert step(server, 2, 7, start=True).data == [7]
        assert step(server, 1, 1, end=True).data == [2]
        assert step(server, 3, 4, start=True).data == [4]


def test_an_idle_sequence_expires(model):
    with Server(model, "--sequence-timeout-ms", 50) as server:
        assert step(server, 1, 1, start=True).data == [1]
        server.wait_for_metric("xrt_sequences", 0)
        assert is_closed(step(server, 1, 1))


def test_a_sequence_ends_on_the_load_on_which_it_started(model):
    with Server(model, "--allow-control") as server:
        assert [step(server, sequence, 1, start=True).data for sequence in (1, 2, 3)] == [[1]] * 3
        write_model(model, [0], main=models.running_total(100))
        assert server.control("m", "load").status == 200
        assert step(server, 1, 1, end=True).data == [2]
        assert step(server, 2, 1, start=True, end=True).data == [100]
        assert is_closed(step(server, 1, 1))
        assert is_closed(step(server, 2, 1))
        assert [server.control("m", action).status for action in ("unload", "load")] == [200, 200]
        assert is_closed(step(server, 3, 1))
        assert server.metric("xrt_sequences") == 0
