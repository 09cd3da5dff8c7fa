"""Thunks that work on a slice of a buffer, at an offset that changes."""

import json

import numpy as np
import pytest

from tests.support.encode import Executable, copy, elementwise, thunk
from tests.support.protos import message
from tests.thunks.hlo import Module

ROWS = np.arange(20, dtype=np.int32).reshape(5, 4)


def loop(trips, *body):
    return thunk("while", body_thunk_sequence=body, trip_count=trips)


def fusion(source, destination, read, write, work, row="s32[4]"):
    inner = Executable()
    slices = inner.temporary(row), inner.temporary(row)
    return thunk(
        "dynamic_slice_fusion",
        parameters=[{"slice_config": read}],
        results=[{"update_config": write}],
        parameter_buffers=[source],
        result_buffers=[destination],
        slice_allocations=inner.allocations,
        embedded_thunks=[work(*slices)],
    )


def accumulate(source, destination):
    return elementwise("add.s32 %y, %a, %b;", destination, source, destination)


def describe(xrt, program, tmp_path):
    return json.loads(xrt.output("inspect", program.write(tmp_path / "model.xla"), "--json"))["thunks"]


@pytest.mark.parametrize("work", [copy, accumulate])
@pytest.mark.parametrize(
    ("read", "rows"),
    [
        ({"loop_index": 0, "byte_offset": 32, "byte_stride": -16}, [2, 1, 0, 0, 0]),
        ({"loop_index": 0, "linear": {"byte_offset": 16, "byte_stride": 32}}, [1, 3, 4, 4, 4]),
        ({"loop_index": 0, "table": [48, 0, 64, 16, 16]}, [3, 0, 4, 1, 1]),
        ({"byte_offset": 48, "byte_stride": 16}, [3] * 5),
        ({"loop_index": 1, "byte_offset": 16, "byte_stride": 16}, [1] * 5),
    ],
)
def test_offsets_by_iteration_are_clamped(xrt, mode, work, read, rows):
    program = Executable()
    x, y = program.input("s32[5,4]"), program.output("s32[5,4]")
    write = {"loop_index": 0, "byte_stride": 16}
    program.add(thunk("memzero", dest_buffer=y), loop(5, fusion(x, y, read, write, work)))
    np.testing.assert_array_equal(program.run(xrt, [ROWS], "--mode", mode)[0], ROWS[rows])


@pytest.mark.parametrize("outer_is_on_host", [False, True])
def test_slices_that_move_with_different_loops(xrt, mode, outer_is_on_host):
    program = Executable()
    x, y = program.input("s32[5,4]"), program.output("s32[2,4]")
    sums = fusion(
        x, y, {"loop_index": 0, "byte_stride": 16}, {"loop_index": 1, "byte_stride": 16}, accumulate
    )
    # A seed cannot be in a loop on the device.
    obstacle = [thunk("rng_seed", dest_buffer=program.temporary("u64[]"))] if outer_is_on_host else []
    program.add(thunk("memzero", dest_buffer=y), loop(2, *obstacle, loop(3, sums)))
    np.testing.assert_array_equal(program.run(xrt, [ROWS], "--mode", mode)[0], [ROWS[:3].sum(0)] * 2)


@pytest.mark.parametrize("trips", [2, 100_000])
def test_large_slices_keep_a_loop_on_the_device(xrt, tmp_path, trips):
    program = Executable()
    x, y = program.input("s32[2,2097152]"), program.output("s32[2097152]")
    moving = {"loop_index": 0, "byte_stride": y.size}
    program.add(loop(trips, fusion(x, y, moving, None, accumulate, "s32[2097152]")))
    assert [each["graph_reason"] for each in describe(xrt, program, tmp_path)] == [None] * 3


def test_a_copy_of_odd_bytes_by_table(xrt, mode):
    program = Executable()
    x, y = program.input("u8[16]"), program.output("u8[9]")
    offsets = {"depends_on_loop": True, "src_offsets": [13, 1, 6], "dst_offsets": [0, 6, 3]}
    program.add(
        loop(3, thunk("dynamic_memcpy", source_buffer=x, destination_buffer=y, mem_size=3, offsets=offsets))
    )
    (result,) = program.run(xrt, [np.arange(16, dtype=np.uint8)], "--mode", mode)
    assert result.tolist() == [13, 14, 15, 6, 7, 8, 1, 2, 3]


def function(opcode, value):
    module = Module()
    if opcode:
        module(opcode, "s32[]", *module.parameters("s32[]"), module.scalar(value))
    else:
        module.scalar(value)
    return message("HloModuleProtoWithConfig", hlo_module=module.finished())


def add_row(source, total, start):
    """Adds a row of `source` to `total`. The induction variable counts from 1; its function doubles it."""
    inner = Executable()
    return thunk(
        "dynamic_slice",
        embedded_thunk=[accumulate(inner.temporary("s32[4]"), inner.temporary("s32[4]"))],
        arguments=[source, total],
        offsets=[[start, {"const_offset": 0}], None],
        orig_shapes=[source, None],
        sliced_shapes=["s32[1,4]", None],
        offset_primitive_types=["s32", None],
        offset_as_function_of_indvar_modules_metadata={
            "indvar_init": function(None, 1),
            "indvar_update": function("add", 1),
            "extracted_offset_modules": [function("multiply", 2)],
        },
    )


@pytest.mark.parametrize(("start", "row"), [(2, 2), (-1, 0), (9, 4)])
@pytest.mark.parametrize("is_on_device", [False, True])
def test_constant_and_device_offsets(xrt, mode, start, row, is_on_device):
    program = Executable()
    x, index, y = program.input("s32[5,4]"), program.input("s32[]"), program.output("s32[4]")
    offset = {"slice_offset": index} if is_on_device else {"const_offset": start}
    program.add(thunk("memzero", dest_buffer=y), add_row(x, y, offset))
    np.testing.assert_array_equal(program.run(xrt, [ROWS, np.int32(start)], "--mode", mode)[0], ROWS[row])


@pytest.mark.parametrize("is_counted", [False, True])
def test_hlo_offsets_restart_with_their_loop(xrt, mode, is_counted, tmp_path):
    program = Executable()
    x, y = program.input("s32[5,4]"), program.output("s32[4]")
    count, goes_on = program.temporary("s32[]"), program.temporary("pred[]")
    inner = thunk(
        "while",
        condition_result_buffer_index=goes_on,
        condition_thunk_sequence=[elementwise("setp.lt.s32 %y, %a, 3;", goes_on, count)],
        body_thunk_sequence=[
            add_row(x, y, {"hlo_module_offset_idx": 0}),
            elementwise("add.s32 %y, %a, 1;", count, count),
        ],
        trip_count=3 if is_counted else None,
    )
    program.add(thunk("memzero", dest_buffer=y), loop(2, thunk("memzero", dest_buffer=count), inner))
    np.testing.assert_array_equal(program.run(xrt, [ROWS], "--mode", mode)[0], 2 * ROWS[[2, 4, 4]].sum(0))
    assert (describe(xrt, program, tmp_path)[1].get("graph_reason") is None) == is_counted
