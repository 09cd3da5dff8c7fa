"""Choosing by timing how far a graph's kernels overlap."""

import dataclasses
import json

import pytest

from tests.support.cases import fixture
from tests.support.encode import Executable, elementwise


def overlap_entries(cache):
    sections = json.loads(cache.read_text())["winners"] if cache.exists() else {}
    return [entry for name, problems in sections.items() if ", xrt " in name for entry in problems.values()]


def choose(cache, candidate):
    content = json.loads(cache.read_text())
    for name, problems in content["winners"].items():
        for entry in problems.values() if ", xrt " in name else []:
            entry["candidate"] = candidate
    cache.write_text(json.dumps(content))


def test_the_winner_is_timed_once_and_then_shapes_the_graph(xrt, tmp_path):
    case, cache = fixture("0.10.2/reductions"), tmp_path / "tuning.json"
    assert xrt.fault(case, "--tuning-cache", cache) is None
    assert [entry["of"] for entry in overlap_entries(cache)] == [4]

    def edges(candidate):
        choose(cache, candidate)
        trace = tmp_path / f"{candidate}.jsonl"
        traced = dataclasses.replace(xrt, environment={"XRT_EMULATOR_TRACE": str(trace)})
        assert traced.fault(case, "--tuning-cache", cache) is None
        records = [json.loads(line) for line in trace.read_text().splitlines()]
        return sorted((record["node"], record["deps"]) for record in records if "deps" in record)

    branches, chain = edges(0), edges(1)
    assert chain == [(node, [node - 1] if node else []) for node in range(len(chain))]
    assert branches != chain
    assert (edges(2), edges(3)) == (branches, chain)


@pytest.mark.parametrize("name", ["while_dynamic", "donation"])
def test_trials_end_and_leave_no_trace(xrt, name, tmp_path):
    """On zeros, the first program's loop would never end."""
    cache = tmp_path / "tuning.json"
    assert xrt.fault(fixture(f"0.10.2/{name}"), "--tuning-cache", cache) is None
    assert len(overlap_entries(cache)) == 1


def test_kernels_that_xla_did_not_generate_are_not_tried_on_made_up_inputs(xrt, tmp_path):
    program, cache = Executable(), tmp_path / "tuning.json"
    program.add(*(elementwise(f"mov.b32 %y, {value};", program.output("s32[]")) for value in (1, 2)))
    assert program.run(xrt, [], "--tuning-cache", cache) == [1, 2]
    assert not overlap_entries(cache)
