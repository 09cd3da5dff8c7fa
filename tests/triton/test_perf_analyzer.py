"""NVIDIA's load generator, which also reads the configuration and the statistics."""

import pytest

from tests.server import models
from tests.server.harness import Server
from tests.server.models import write_folder
from tests.triton.programs import perf_analyzer

UNTIL_ENOUGH = ("--measurement-mode", "count_windows", "--measurement-request-count", 10)


def check(report):
    assert float(report["Inferences/Second"]) > 0
    assert int(report["Server Compute Infer"]) > 0


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_against_the_backend(server, protocol):
    write_folder(server.folder("add"), main=models.add(1))
    server.load("add")
    check(perf_analyzer(server.addresses[protocol], "add", "-i", protocol, "-b", 3, *UNTIL_ENOUGH))


def test_against_xrt_serve(tmp_path):
    add = write_folder(tmp_path / "add", main=models.add(1))
    total = write_folder(tmp_path / "total", [0], main=models.running_total())
    with Server(add, total) as server:
        check(perf_analyzer(server.address, "add", "-b", 3, "--concurrency-range", 2, *UNTIL_ENOUGH))
        # Without --sync, it ends its last sequence on a second connection, and may overtake its own request.
        check(perf_analyzer(server.address, "total", "--sync", "--input-data", "zero", *UNTIL_ENOUGH))
        assert server.metric("xrt_requests_total") == server.metric("xrt_requests_total", code=200)
