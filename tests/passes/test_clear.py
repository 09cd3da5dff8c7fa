"""No output holds bytes that its request did not write. The emulator's fresh memory is 0xff, which stands for
what another request left."""

import json

import numpy as np
import pytest

from tests.passes.fixtures import COMPILED
from tests.support.encode import Executable, copy, kernel
from tests.thunks.hlo import Module

X = np.arange(1, 65, dtype=np.float32)


def first(count):
    return np.where(np.arange(64) < count, X, 0)


def fills(xrt, tmp_path, model, inputs):
    """The size of each fill that a request makes in stream mode."""
    trace = tmp_path / "trace.jsonl"
    type(xrt)(environment={"XRT_EMULATOR_TRACE": str(trace)}).run(model, inputs, "--mode", "stream")
    calls = map(json.loads, trace.read_text().splitlines())
    return [call["bytes"] for call in calls if call["op"] == "memset"]


@pytest.mark.parametrize(
    ("name", "argument", "expected"),
    [
        ("first_rows", {"count": np.int32(3)}, first(3)),
        ("through_scratch", {"count": np.int32(3)}, (2 * first(3)).reshape(8, 8).sum(1)),
        ("in_a_loop", {"count": np.int32(3)}, first(3) + first(2) + first(1)),
        ("in_a_branch", {"flag": np.bool_(False)}, first(0)),
        ("in_a_branch", {"flag": np.bool_(True)}, X + 1),
    ],
)
def test_what_is_left_of_an_empty_array_is_zero(xrt, mode, name, argument, expected):
    (result,) = xrt.run(COMPILED / f"{name}.xla", {"x": X, **argument}, "--mode", mode).values()
    np.testing.assert_array_equal(result, expected)


def test_only_the_empty_array_is_cleared(xrt, tmp_path):
    assert fills(xrt, tmp_path, COMPILED / "through_scratch.xla", {"x": X, "count": np.int32(3)}) == [
        X.nbytes
    ]


def test_an_empty_array_that_a_loop_is_sure_to_fill_is_not_cleared(xrt, tmp_path):
    assert fills(xrt, tmp_path, COMPILED / "filled_by_a_loop.xla", {"x": np.ones((8, 64), np.float32)}) == []


def with_module(program, module):
    program.proto.hlo_module_with_config.hlo_module.CopyFrom(module.finished())


STORE_ONE = "mov.u32 %r2, 7;\nst.global.u32 [%p1], %r2;"


@pytest.mark.parametrize("is_in_place", [False, True])
def test_a_handwritten_kernel_may_write_part_of_its_result(xrt, mode, is_in_place):
    program, module = Executable(), Module()
    x, result, y = program.input("s32[4]"), program.temporary("s32[4]"), program.output("s32[4]")
    module("custom-call", "s32[4]", *module.parameters("s32[4]"), name="pallas")
    with_module(program, module)
    if is_in_place:
        program.add(copy(x, result))
    program.add(
        kernel(STORE_ONE, [result if is_in_place else x, result], [result], name="pallas"), copy(result, y)
    )
    (got,) = program.run(xrt, [np.int32([1, 2, 3, 4])], "--mode", mode)
    assert got.tolist() == ([7, 2, 3, 4] if is_in_place else [7, 0, 0, 0])


def test_part_of_an_output_that_no_thunk_writes(xrt, mode):
    program = Executable()
    x, y = program.input("s32[2]"), program.output("s32[4]")
    program.add(copy(x, y.view("s32[2]", 4)))
    assert program.run(xrt, [np.int32([1, 2])], "--mode", mode)[0].tolist() == [0, 1, 2, 0]


def test_an_empty_array_in_a_file_that_does_not_say_where_it_is(xrt, mode):
    program, module = Executable(), Module()
    x, empty, y = program.input("s32[2]"), program.temporary("s32[4]"), program.output("s32[4]")
    program.donated("s32[2]")
    module("custom-call", "s32[4]")
    with_module(program, module)
    # The project's schema lacks the call's target, which is field 28.
    (instruction,) = program.proto.hlo_module_with_config.hlo_module.computations[0].instructions
    instruction.MergeFromString(b"\xe2\x01\x0eAllocateBuffer")
    program.add(copy(x, empty.view("s32[2]")), copy(empty, y))
    got = program.run(xrt, [np.int32([1, 2]), np.int32([5, 6])], "--mode", mode)
    assert [each.tolist() for each in got] == [[1, 2, 0, 0], [5, 6]]
