"""Stream mode makes the launches and library calls that XLA's own runtime makes."""

import re

import pytest

from tests.support import traces

LAUNCH = {"op": "kernel", "name": "add", "args": ["arg0+0", "tmp0+0", "tmp0+256"], "dev": 0, "stream": 0}

DELIBERATE = [
    # xrt gives cuBLAS a workspace for every call, so that graphs get no allocation nodes.
    r"\(cublas.(scal|trsm)\w*\): workspace\w* is .*, and XLA's (null|0)$",
    # That kernel is part of XLA's library, and xrt has its own.
    r"MakeBatchPointers\w*\): (name|args) is",
    # xrt tells cuDNN the alignment that a parameter really has.
    r"\(cudnnBackendExecute\): \S*\.900 is 16, and XLA's 32$",
]
# Both take a norm's engine from cuDNN's heuristics, and the emulator's suggest another than XLA was given.
SUGGESTED_ENGINE = r"plan\.401\.(300\.1301|302) is"


@pytest.mark.parametrize(
    "trace", sorted(traces.TRACES.rglob("*.jsonl")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_makes_the_same_calls(xrt, trace):
    allowed = "|".join([*DELIBERATE, SUGGESTED_ENGINE] if trace.stem == "layer_norm_cudnn" else DELIBERATE)
    assert [fault for fault in traces.compare(xrt, trace) if not re.search(allowed, fault)] == []


def test_temporaries_may_lie_elsewhere():
    assert traces.differences([LAUNCH | {"args": ["arg0+0", "tmp1+512", "tmp1+768"]}], [LAUNCH]) == []


@pytest.mark.parametrize(
    "calls",
    [
        [],
        [LAUNCH, LAUNCH],
        [LAUNCH | {"pdl": 1}],
        [LAUNCH | {"args": ["arg1+0", "tmp0+0", "tmp0+256"]}],
        [LAUNCH | {"args": ["arg0+0", "tmp0+0", "tmp0+512"]}],
        [LAUNCH | {"args": ["arg0+0", "tmp0+0"]}],
    ],
)
def test_other_calls_are_noticed(calls):
    assert traces.differences(calls, [LAUNCH])
