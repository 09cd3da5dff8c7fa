"""Several GPUs, as replicas and for sharded models."""

import json

import numpy as np
import pytest

from tests.model.models import MODELS, rows, sharded
from tests.server import models
from tests.server.harness import Server, refusal
from tests.server.models import floats, integers, write_model


def kernel_devices(trace):
    operations = map(json.loads, trace.read_text().splitlines())
    return {each["dev"] for each in operations if each["op"] == "kernel"}


def test_replicas_share_the_requests(tmp_path):
    model, trace = write_model(tmp_path / "m", main=models.add(1)), tmp_path / "trace"
    with Server(model, "--gpu", "1,3", environment={"XRT_EMULATOR_TRACE": str(trace)}) as server:
        assert [server.infer("m", integers(x=[[x, 0]])).data for x in range(4)] == [
            [x + 1, 1] for x in range(4)
        ]
    assert kernel_devices(trace) == {1, 3}


@pytest.mark.parametrize(("gpus", "used"), [("2", {2, 3}), ("5,0,1,4,7", {5, 0, 1, 4})])
def test_a_sharded_model_takes_whole_arrays(tmp_path, gpus, used):
    trace = tmp_path / "trace"
    with Server(MODELS / "sharded", "--gpu", gpus, environment={"XRT_EMULATOR_TRACE": str(trace)}) as server:
        x = rows(*server.get("/v2/models/sharded").json["inputs"][0]["shape"])
        for _ in range(2):
            assert server.infer("sharded", floats(x=x)).data == sharded(x).ravel().tolist()
    assert kernel_devices(trace) == used


def test_a_sharded_model_holds_state():
    with Server(MODELS / "sharded_state") as server:
        for turn in (1, 2):
            request = floats(x=np.ones((4, 2))) | {
                "parameters": {"sequence_id": 1, "sequence_start": turn == 1}
            }
            assert server.infer("sharded_state", request).data == [12 + 4 * turn, 16 + 4 * turn]


def test_too_few_gpus_are_refused():
    status, log = refusal(MODELS / "sharded", "--gpu", 7)
    assert (status, 'cannot load "sharded"' in log) == (1, True)
