"""What loading a program refuses, and how it says so."""

import dataclasses

import numpy as np
import pytest

from tests.support.encode import Executable, copy, elementwise, thunk
from tests.support.protos import message, raw_field


def zeroing(**fields):
    program = Executable(**fields)
    program.add(thunk("memzero", dest_buffer=program.output("s32[]")))
    return program


def test_everything_missing_is_in_one_message(xrt):
    program = zeroing()
    out = program.outputs[0]
    program.add(
        message("ThunkProto", {99: b""}),
        thunk("while", body_thunk_sequence=[message("ThunkProto", {52: raw_field(1, 1)})], trip_count=1),
        thunk("memzero", {"dest_buffer": out, 17: 1}, name="newer"),
        thunk("custom_call", target_name="mine", api_version=4),
    )
    refusal = program.refusal(xrt)
    for text in (
        "unknown thunk kind 99",
        "NVSHMEM",
        "(memzero newer): unknown field 17 in MemzeroThunkProto",
        "mine",
    ):
        assert text in refusal


@pytest.mark.parametrize("place", ["thunk", "info", "kind", "slice"])
def test_unknown_fields_need_permission(xrt, place):
    program = zeroing()
    made = program.proto.thunks[0]
    parts = {
        "thunk": made,
        "info": made.thunk_info,
        "kind": made.memzero_thunk,
        "slice": made.memzero_thunk.dest_buffer.slice,
    }
    parts[place].MergeFromString(raw_field(77, 1))
    assert "unknown field 77" in program.refusal(xrt)
    assert program.run(xrt, [], "--allow-unknown-fields") == [0]


@pytest.mark.parametrize(
    ("capability", "text"),
    [
        ({"rocm_compute_capability": "gfx942"}, "ROCm executable, for AMD's gfx942"),
        ({"oneapi_compute_capability": "pvc"}, "oneAPI executable"),
        ({"cuda_compute_capability": {"major": 10}}, "built for sm_100, but device 0"),
    ],
)
def test_other_targets_are_refused_by_name(xrt, capability, text):
    h100 = dataclasses.replace(xrt, environment={"XRT_EMULATOR_CAPABILITY": "90"})
    assert text in zeroing(gpu_compute_capability=capability).refusal(h100)


def test_ptx_for_an_older_gpu_runs(xrt):
    program = Executable(gpu_compute_capability={"cuda_compute_capability": {"major": 8}})
    program.add(elementwise("mov.b32 %y, 4;", program.output("s32[]")))
    code = program.proto.thunks[0].custom_kernel_thunk.custom_kernel.kernel_spec.ptx
    code.data = code.data.replace("sm_90a", "sm_80")
    assert program.run(xrt) == [4]


def test_the_old_number_of_dynamic_memcpy_is_understood(xrt, mode):
    """JAX 0.9.0 has it at 47, with bare slices, under one root thunk."""
    program = Executable()
    x, y = program.input("s32[2]"), program.output("s32[]")
    bare = [message("BufferAllocationSliceProto", buffer).SerializeToString() for buffer in (x, y)]
    offsets = message("DynamicMemcpyOffsets", src_offsets=[4], dst_offsets=[0]).SerializeToString()
    old = raw_field(
        47, raw_field(1, bare[0]) + raw_field(2, bare[1]) + raw_field(3, 4) + raw_field(4, offsets)
    )
    root = raw_field(7, raw_field(2, raw_field(1, old)))

    class Old(Executable):
        def write(self, path):
            path.write_bytes(program.finished().SerializeToString() + root)
            return path

    assert Old().run(xrt, [np.array([5, 6], np.int32)], "--mode", mode) == [6]


@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({"offset": 4}, "lies outside allocation 1"),
        ({"offset": -4}, "lies outside allocation 1"),
        ({"offset": 2**63 - 1}, "lies outside allocation 1"),
        ({"allocation": 2}, "allocation 2, which does not exist"),
    ],
)
def test_slices_are_checked_against_their_allocations(xrt, change, text):
    program = zeroing()
    source = dataclasses.replace(program.temporary("s32[]"), **change)
    program.add(copy(source, program.outputs[0], name="culprit"))
    refusal = program.refusal(xrt)
    assert "thunk 1 (device_to_device_copy culprit)" in refusal
    assert text in refusal


def test_a_slice_needs_memory(xrt):
    program = zeroing()
    program.add(copy(program.temporary("s32[]"), program.outputs[0]))
    program.allocations[-1].is_thread_local = True
    assert "which has no memory" in program.refusal(xrt)


def test_a_copy_is_checked_against_its_slices(xrt):
    program = zeroing()
    program.add(copy(program.temporary("s32[2]"), program.outputs[0]))
    assert "the destination needs 8 bytes, but its slice has 4" in program.refusal(xrt)


def test_a_truncated_cubin_never_reaches_the_driver(xrt):
    header = b"\x7fELF\x02".ljust(40, b"\0") + (4096).to_bytes(8, "little") + bytes(10) + b"\x40\0\1\0\0\0"
    assert "a cubin is damaged or truncated" in zeroing(binary=header).refusal(xrt)


def test_nesting_is_limited(xrt, tmp_path):
    nested = b""
    for _ in range(70):
        nested = raw_field(2, raw_field(1, nested) if nested else b"")
    path = tmp_path / "model.xla"
    path.write_bytes(zeroing().finished().SerializeToString() + raw_field(13, nested))
    assert "thunks nest more than 64 deep" in xrt("inspect", path).stderr


def test_collectives_with_the_old_numbers_are_not_mistaken_for_others(xrt, tmp_path):
    """Case 40 is an all-to-all in JAX 0.9.0, and a reduce-scatter afterwards."""
    program = Executable()
    bare = message("BufferAllocationSliceProto", program.output("s32[2]")).SerializeToString()
    old = raw_field(40, raw_field(2, raw_field(1, 2) + raw_field(2, bare) + raw_field(3, bare)))
    path = tmp_path / "model.xla"
    path.write_bytes(program.finished().SerializeToString() + raw_field(7, old))
    refusal = xrt("inspect", path).stderr
    assert "collectives of JAX 0.9.0" in refusal
