"""Counted loops cost no more than straight code, and the graph stays bounded."""

import dataclasses

import numpy as np
import pytest

from tests.passes.fixtures import COMPILED
from tests.passes.programs import Program, assert_same_bits, described, graph_work, loop, sliced, write_model
from tests.support.cases import fixture
from tests.support.encode import copy, thunk

ROW = 64
SCANS = [
    f"{jax}/{name}" for jax in ("0.9.2", "0.11.2", "0.12.1") for name in ("scan_layers", "scan_dynamic_slice")
]


def summing(trips, row=ROW):
    program = Program()
    rows, total = program.input(f"s32[{trips},{row}]"), program.output(f"s32[{row}]")
    add = sliced(
        rows, total, (0, total.size), None, f"s32[{row}]", lambda a, y: program.fusion("add", y, a, y)
    )
    program.add(thunk("memzero", dest_buffer=total), loop(trips, add))
    return program


def test_slices_become_addresses(xrt, tmp_path):
    rows = np.arange(5 * ROW, dtype=np.int32).reshape(5, ROW)
    model = write_model(tmp_path, f=summing(5))
    np.testing.assert_array_equal(assert_same_bits(xrt, model, [rows])[0], rows.sum(0))
    work, _ = graph_work(xrt, tmp_path, model, [rows])
    assert [each["op"] for each in work] == ["memset", *["kernel"] * 5]


@pytest.mark.parametrize(
    ("trips", "row", "is_unrolled"),
    [(128, ROW, True), (129, ROW, False), (1024, 1 << 18, True), (1025, 1 << 18, False)],
)
def test_only_large_slices_unroll_a_long_loop(xrt, tmp_path, trips, row, is_unrolled):
    thunks = described(xrt, write_model(tmp_path, f=summing(trips, row)))["thunks"]
    assert (thunks[1]["rewrite"] == "unrolled") == is_unrolled
    assert not any(each["graph_reason"] for each in thunks)


def test_nested_loops_do_not_multiply_without_bound(xrt, tmp_path):
    program = Program()
    y = program.donated("s32[]")
    program.add(loop(100, loop(100, loop(100, program.fusion("increment", y, y)))))
    thunks = described(xrt, write_model(tmp_path, f=program))["thunks"]
    assert [each["rewrite"] for each in thunks[:3]] == [None, None, "unrolled"]


@pytest.mark.parametrize("case", [fixture(name) for name in SCANS], ids=str)
def test_a_scan_takes_no_more_operations_than_xla_launches(xrt, tmp_path, case):
    first, *_, last = described(xrt, case.model)["passes"].values()
    work, counts = graph_work(xrt, tmp_path, case.model, dict(case.inputs))
    assert len(work) == last["operations"] < first["operations"]
    assert counts["cuGraphLaunch"] == 1


@pytest.mark.parametrize("driver", ["13000", "12020"])
def test_a_long_loop_reads_its_own_counter(xrt, tmp_path, driver):
    """The older driver has no conditional nodes, so the host counts."""
    model, x = COMPILED / "long_loop.xla", np.arange(300, dtype=np.float32)
    older = dataclasses.replace(xrt, environment={"XRT_EMULATOR_DRIVER_VERSION": driver})
    (result,) = assert_same_bits(older, model, {"x": x})
    assert result == (x * x).sum()
    first, *_, last = described(xrt, model)["passes"].values()
    assert len(graph_work(xrt, tmp_path, model, {"x": x})[0]) == last["operations"] <= first["operations"]


def test_a_kernel_does_not_start_early_beside_one_that_xla_did_not_put_before_it(xrt, tmp_path):
    program = Program()
    x, y = program.input(f"s32[{ROW}]"), program.output(f"s32[{ROW}]")
    first, second, third = (program.temporary(f"s32[{ROW}]") for _ in range(3))
    kernels = [program.fusion("negate", *pair) for pair in [(first, x), (third, second), (y, third)]]
    for each in kernels:
        each.custom_kernel_thunk.use_pdl = True
    program.add(kernels[0], copy(first, second), *kernels[1:])
    work, _ = graph_work(xrt, tmp_path, write_model(tmp_path, f=program), [np.zeros(ROW, np.int32)], RACES=0)
    assert ["pdl_edge" in each for each in work] == [False, False, True]
