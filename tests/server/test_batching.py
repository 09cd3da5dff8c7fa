"""A delay of minutes makes batches certain: one runs only when it is full."""

import json
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.model.models import MODELS, classify, rows
from tests.server import models
from tests.server.harness import Server
from tests.server.models import floats, integers, write_model

UNTIL_FULL = ("--max-delay-us", 600_000_000)


def together(server, model, requests):
    with ThreadPoolExecutor(len(requests)) as pool:
        return list(pool.map(lambda request: server.infer(model, request), requests))


def test_requests_share_a_batch_and_get_their_own_rows(tmp_path, mode):
    numbers = np.random.default_rng(0)
    requests = [
        {
            "middle": numbers.integers(999, size=(2, count, 3)),
            "columns": numbers.integers(999, size=(count, 3)),
            "state": numbers.integers(999, size=count),
            "pinned": numbers.integers(999, size=count),
        }
        for count in (1, 3, 2, 2)
    ]
    with Server(write_model(tmp_path / "m", main=models.layouts), *UNTIL_FULL, "--mode", mode) as server:
        replies = together(server, "m", [integers(**request) for request in requests])
        assert server.metric("xrt_batch_seconds_count") == 1
        assert (server.metric("xrt_rows_total"), server.metric("xrt_padding_rows_total")) == (8, 0)
    for request, reply in zip(requests, replies, strict=True):
        expected = integers(**request | {"state": request["state"] + 1})["inputs"]
        assert reply.json["outputs"] == [entry | {"shape": list(entry["shape"])} for entry in expected]


def test_a_lone_request_runs_after_the_delay_padded_with_its_own_last_row(tmp_path):
    model = write_model(tmp_path / "m", main=models.peek)
    with Server(model, "--contexts", 1, "--max-delay-us", 50_000) as server:
        assert server.infer("m", integers(x=[7] * 8)).data == [7] * 8
        assert server.infer("m", integers(x=[1, 2, 3, 4, 5])).data == [5] * 5
        assert server.infer("m", integers(x=[1, 2, 3])).data == [3] * 3
        assert server.metric("xrt_padding_rows_total") == 3 + 1
        assert server.metric("xrt_queue_seconds_sum") >= 0.1


def test_requests_that_differ_in_an_unbatched_input_do_not_mix(tmp_path):
    with (
        ThreadPoolExecutor(4) as pool,
        Server(write_model(tmp_path / "m", main=models.scale), *UNTIL_FULL) as server,
    ):
        factors = [2, 3, 2, 3]
        pending = [
            pool.submit(server.infer, "m", integers(x=[x], factor=f)) for x, f in enumerate(factors, 1)
        ]
        server.wait_for_metric("xrt_queued_requests", 4)
        server.process.send_signal(signal.SIGHUP)  # A reload runs what is queued.
        assert [reply.result().data for reply in pending] == [[2], [6], [6], [12]]
        assert server.metric("xrt_batch_seconds_count") == 2


def test_rows_that_mix_are_neither_merged_nor_padded(tmp_path):
    with Server(write_model(tmp_path / "m", main=models.mixing), *UNTIL_FULL) as server:
        replies = together(server, "m", [integers(x=[0, x]) for x in range(8)])
        assert [reply.data for reply in replies] == [[x, x] for x in range(8)]
        status, message = server.infer("m", integers(x=[1, 2, 3])).error
        assert status == 400
        assert "1, 2, 4, 8" in message
        assert "gather at model.py:3" in message
        assert "gather at model.py:3" in server.log
        assert "dynamic_batching" not in server.get("/v2/models/m/config").json


def test_exported_models_are_batched_as_export_proved():
    with Server(MODELS / "mixing", MODELS / "doublings", "--max-delay-us", 20_000) as server:
        replies = together(server, "mixing", [floats(x=[[100 * x], [100 * x + 2]]) for x in range(8)])
        assert [reply.data for reply in replies] == [[-1, 1]] * 8
        # A row of zeros would never leave the loop.
        assert server.infer("doublings", floats(x=[1, 2, 3])).data == [10, 9, 9]


def test_a_version_1_folder_runs_alone_until_it_declares_its_rows_independent(tmp_path):
    folder = shutil.copytree(MODELS / "classifier", tmp_path / "m")
    request = floats(x=rows(3))
    with Server(folder, "--allow-control") as server:
        assert server.infer("m", request).status == 400
        manifest = json.loads((folder / "model.json").read_text())
        manifest["functions"][0]["independent"] = ["batch"]
        (folder / "model.json").write_text(json.dumps(manifest))
        assert server.control("m", "load").status == 200
        assert server.infer("m", request).data == classify(rows(3))["label"].tolist()


def test_requests_of_one_length_variant_share_a_batch(tmp_path):
    variants = [{"batch": batch, "length": length} for batch in (1, 2) for length in (4, 16)]
    with Server(write_model(tmp_path / "m", variants, main=models.ragged), *UNTIL_FULL) as server:
        assert server.get("/v2/models/m").json["inputs"][0]["shape"] == [-1, -1]
        for lengths in [(2, 3), (5, 16)]:
            replies = together(server, "m", [integers(x=[range(1, length + 1)]) for length in lengths])
            assert [reply.data for reply in replies] == [list(range(1, length + 1)) for length in lengths]
            assert [reply.json["outputs"][0]["shape"] for reply in replies] == [[1, each] for each in lengths]
        assert server.metric("xrt_batch_seconds_count") == 2
        status, message = server.infer("m", integers(x=[range(17)])).error
        assert (status, "4, 16" in message) == (400, True)


def test_requests_can_be_kept_apart(tmp_path):
    with Server(write_model(tmp_path / "m", main=models.peek), *UNTIL_FULL, "--keep-apart") as server:
        replies = together(server, "m", [integers(x=[x]) for x in range(8)])
        assert [reply.data for reply in replies] == [[x] for x in range(8)]


@pytest.mark.parametrize(("bad", "status"), [([-1], 500), ([0.5], 400)])
def test_a_request_that_fails_spares_its_batch(tmp_path, mode, bad, status):
    model = write_model(tmp_path / "m", [1, 4], main=models.spin)
    good = [[x] for x in range(3 + (status == 400))]
    with Server(model, *UNTIL_FULL, "--max-loop-iterations", 5, "--mode", mode) as server:
        failed, *others = together(server, "m", [integers(x=x) for x in [bad, *good]])
        assert failed.status == status
        assert [reply.data for reply in others] == good
        assert server.get("/v2/health/ready").status == 200


def test_an_endless_request_does_not_hang_its_batch(tmp_path, mode):
    model = write_model(tmp_path / "m", [1, 4], main=models.spin)
    with Server(model, *UNTIL_FULL, "--contexts", 1, "--mode", mode) as server:
        with server.send("m", integers(x=[-1])):
            server.wait_for_metric("xrt_queued_requests", 1)
            replies = together(server, "m", [integers(x=[x]) for x in range(3)])
            assert [reply.data for reply in replies] == [[0], [1], [2]]
        server.wait_for_metric("xrt_requests_total", 1, code=499)
        assert server.infer("m", integers(x=[1, 2, 3, 4])).data == [1, 2, 3, 4]


def test_a_full_queue_refuses_at_once_and_loses_nothing(tmp_path):
    model = write_model(tmp_path / "m", main=models.add(1))
    with ThreadPoolExecutor(3) as pool, Server(model, *UNTIL_FULL, "--max-queue", 3) as server:
        pending = [pool.submit(server.infer, "m", integers(x=[[x, x]])) for x in range(3)]
        server.wait_for_metric("xrt_queued_requests", 3)
        refused = server.infer("m", integers(x=[[0, 0]]))
        assert refused.error == (503, "the queue is full: try again later")
        assert refused.headers["Retry-After"] == "1"
        assert server.get("/v2/health/ready").status == 200
        server.begin_to_stop()
        assert [reply.result().data for reply in pending] == [[1, 1], [2, 2], [3, 3]]
