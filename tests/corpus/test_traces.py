"""Stream mode makes the launches and library calls that XLA's own runtime makes."""

import pytest

from tests.support import traces

LAUNCH = {"op": "kernel", "name": "add", "args": ["arg0+0", "tmp0+0", "tmp0+256"], "dev": 0, "stream": 0}


@pytest.mark.parametrize(
    "trace", sorted(traces.TRACES.rglob("*.jsonl")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_makes_the_same_calls(xrt, trace):
    assert traces.compare(xrt, trace) == []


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
