"""Loops too long to unroll give JAX's answers in no more operations than XLA launches."""

import jax
import pytest

from tests.bench.loops import LOOPS
from tests.export.support import assert_same, exported, normal
from tests.passes.programs import described, graph_work

STEPS, WIDTH = 300, 16


@pytest.mark.parametrize("function", LOOPS.values(), ids=LOOPS)
def test_a_long_loop(xrt, tmp_path, function):
    weights, xs = normal(4, WIDTH, WIDTH) / WIDTH, normal(STEPS, 8, WIDTH)
    model = exported(tmp_path / "model", function, weights, xs, weights=0, sample=None)
    assert_same(model(xs), jax.jit(function)(weights, xs))
    report = described(xrt, tmp_path / "model")
    first, *_, last = report["passes"].values()
    work, counts = graph_work(xrt, tmp_path, tmp_path / "model", {report["inputs"][0]["name"]: xs})
    assert len(work) == last["operations"] <= first["operations"]
    assert counts["cuGraphLaunch"] == 1
    assert not report["passes"]["unroll"]["summary"]
