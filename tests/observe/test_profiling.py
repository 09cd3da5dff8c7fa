"""`xrt run --trace` and `--nvtx`."""

import dataclasses
import itertools
import json

import numpy as np
import pytest

from tests.support.cases import fixture
from tests.support.command import BUILD
from tests.support.encode import Executable, thunk


def spans_of(xrt, tmp_path, name):
    assert xrt.fault(fixture(name), "--trace", tmp_path / "trace.json") is None
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    named = {(event["pid"], event["tid"]) for event in events if event["name"] == "thread_name"}
    spans = [event for event in events if event["ph"] == "X"]
    for span in spans:
        assert (span["pid"], span["tid"]) in named
        span["start"] = round(span["ts"] * 1000)
        span["end"] = span["start"] + round(span["dur"] * 1000)
    return spans


def test_thunks_follow_one_another(xrt, tmp_path):
    spans = spans_of(xrt, tmp_path, "0.10.2/mlp")
    thunks = json.loads(xrt.output("inspect", "--json", fixture("0.10.2/mlp").model))["thunks"]
    assert [(span["cat"], span["name"]) for span in spans] == [
        (each["kind"], each["annotation"]) for each in thunks
    ]
    assert spans[0]["start"] == 0
    assert all(
        first["start"] < first["end"] <= second["start"] for first, second in itertools.pairwise(spans)
    )


def test_iterations_lie_within_their_loop(xrt, tmp_path):
    spans = spans_of(xrt, tmp_path, "0.10.2/nested_control")
    outer, *inner = (span for span in spans if span["cat"] == "while")
    assert [span["args"]["iteration"] for span in inner] == [0, 1, 2, 3]
    assert all(outer["start"] <= span["start"] and span["end"] <= outer["end"] for span in inner)


def test_side_streams(xrt, tmp_path):
    spans = spans_of(xrt, tmp_path, "0.10.2/two_streams")
    assert len({span["tid"] for span in spans}) == 3
    assert spans[-1]["start"] >= max(span["end"] for span in spans[:-1])


@pytest.mark.parametrize("release", ["0.9.2", "0.10.2"])
def test_each_rank_has_its_collective(xrt, tmp_path, release):
    spans = spans_of(xrt, tmp_path, f"{release}/send_recv")
    receives = [span for span in spans if span["cat"] in ("recv", "collective_group")]
    assert {span["pid"] for span in receives} == {span["pid"] for span in spans} != {1}
    assert all(span["tid"] != 1 for span in receives)


def test_files_that_the_run_needs_are_spared(xrt, tmp_path):
    model, other = Executable().write(tmp_path / "model.xla"), tmp_path / "other"
    assert xrt("run", model, "--trace", model).returncode == 1
    assert "named twice" in xrt("run", model, "--trace", other, "-o", other).stderr


def ranges(xrt, tmp_path, *words):
    program = Executable()
    inner = thunk("memzero", dest_buffer=program.temporary("f32[4]"), name="clear")
    predicate = program.constant("pred[]", np.array(True))
    program.add(
        thunk("while", name="spin", condition_result_buffer_index=predicate, body_thunk_sequence=[inner])
    )
    profiled = dataclasses.replace(
        xrt, environment={"NVTX_INJECTION64_PATH": str(BUILD / "tests/lib/libprint_ranges.so")}
    )
    model = program.write(tmp_path / "model.xla")
    return profiled("run", model, "--device", "emulator", "--max-iterations", 2, *words).stdout.splitlines()


def test_ranges_nest_and_end_even_when_the_request_fails(xrt, tmp_path):
    expected = ["domain xrt", "push 0 spin", "push 1 clear", "pop", "push 1 clear", "pop", "pop"]
    assert ranges(xrt, tmp_path, "--nvtx") == expected


def test_no_ranges_unless_asked(xrt, tmp_path):
    assert ranges(xrt, tmp_path) == []
