"""Kernel thunks, with the fields that the corpus lacks."""

import struct

import numpy as np
import pytest

from tests.support.encode import Executable, elementwise, kernel, ptx_entry, ptx_module, thunk
from tests.thunks.hlo import Module

COUNT_UP = "atom.global.add.u32 %r2, [%p0], 1;"


def test_zeroed_outputs_are_zeroed_before_every_launch(xrt, mode):
    program = Executable()
    total = program.output("s32[]")
    counting = kernel(COUNT_UP, [total], [total], block=5, zeroed_output_buffer_indices=[0])
    program.add(thunk("while", body_thunk_sequence=[counting], trip_count=3))
    assert program.run(xrt, [], "--mode", mode) == [5]


def test_a_kernel_of_the_executables_own_ptx_in_several_units(xrt, mode):
    units = [
        ptx_module(ptx_entry(name, 1, f"mov.u32 %r2, {value};\nst.global.u32 [%p0], %r2;"))
        for name, value in [("first", 1), ("second", 2)]
    ]
    program = Executable(asm_text="// a comment\n" + "".join(units))
    for name in ("second", "first", "second"):
        out = program.output("s32[]")
        program.add(thunk("kernel", args=[out], written=[True], kernel_name=name, launch_dimensions=(1, 1)))
    assert program.run(xrt, [], "--mode", mode) == [2, 1, 2]


def test_a_cluster_and_large_shared_memory(xrt, mode):
    body = """mov.u32 %r2, %cluster_ctarank;
              st.shared.u32 [buffer + 99996], %r2;
              ld.shared.u32 %r3, [buffer + 99996];
              mad.wide.u32 %p0, %i, 4, %p0;
              st.global.u32 [%p0], %r3;"""
    ptx = ptx_module(".extern .shared .align 16 .b8 buffer[];\n", ptx_entry("ranks", 1, body))
    program = Executable()
    large, small = program.output("s32[6]"), program.output("s32[6]")
    program.add(kernel(ptx, [large], [large], grid=6, cluster=3, shared=200_000))
    program.add(kernel(ptx, [small], [small], grid=6, cluster=2, shared=100_000))
    results = program.run(xrt, [], "--mode", mode)
    assert [result.tolist() for result in results] == [[0, 1, 2, 0, 1, 2], [0, 1, 0, 1, 0, 1]]


PACKED = """.visible .entry packed(.param .u32 scale, .param .align 8 .b8 both[24], .param .u64 out)
{
.reg .b32 %r<4>;
.reg .b64 %d<2>;
ld.param.u32 %r0, [scale];
ld.param.u32 %r1, [both];
ld.param.u64 %d0, [both + 16];
ld.param.u64 %d1, [out];
ld.u32 %r2, [%d0];
mad.lo.u32 %r3, %r2, %r0, %r1;
st.u32 [%d1], %r3;
ret;
}"""


def packed_program(offset=16, argument=1):
    program = Executable()
    x, y = program.input("s32[]"), program.output("s32[]")
    address = {"kind": "KIND_BITS64_ABSOLUTE"}
    packing = [
        {"data": struct.pack("<i", 10)},
        {
            "data": struct.pack("<i20x", 3),
            "relocations": [{**address, "argument_index": argument, "offset": offset}],
        },
        {"relocations": [address]},
    ]
    program.add(kernel(ptx_module(PACKED), [y, x], [y], packing=packing))
    return program


def test_packed_arguments_in_both_forms(xrt, mode):
    assert packed_program().run(xrt, [np.int32(7)], "--mode", mode) == [73]


def test_packing_is_checked(xrt):
    assert "outside its parameter" in packed_program(offset=17).refusal(xrt, [np.int32(7)])
    assert "an argument that it lacks" in packed_program(argument=2).refusal(xrt, [np.int32(7)])


LOAD_TILE = """.visible .entry load_tile(.param .u64 out, .param .align 64 .b8 map[128])
{
.reg .pred %t;
.reg .b32 %r<8>;
.reg .b64 %d<4>;
.shared .align 128 .b8 tile[32];
.shared .align 8 .b64 barrier;
mov.b64 %d0, map;
cvta.param.u64 %d0, %d0;
mbarrier.init.shared.b64 [barrier], 1;
fence.proxy.async;
mbarrier.arrive.expect_tx.shared.b64 _, [barrier], 32;
mov.u32 %r0, 4;
mov.u32 %r1, 1;
cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
    [tile], [%d0, {%r0, %r1}], [barrier];
again:
mbarrier.try_wait.parity.shared.b64 %t, [barrier], 0;
@!%t bra again;
ld.param.u64 %d1, [out];
ld.shared.v4.u32 {%r0, %r1, %r2, %r3}, [tile];
ld.shared.v4.u32 {%r4, %r5, %r6, %r7}, [tile + 16];
st.v4.u32 [%d1], {%r0, %r1, %r2, %r3};
st.v4.u32 [%d1 + 16], {%r4, %r5, %r6, %r7};
ret;
}"""


def tile_loader(source, tile, rows=4):
    description = {
        "element_size": 4,
        "global_dims": [8, rows],
        "global_strides": [32],
        "box_dims": [4, 2],
        "element_strides": [1, 1],
    }
    maps = {"arg_index_to_tma_info": {1: description}}
    return kernel(ptx_module(LOAD_TILE), [tile, source], [tile], tma_metadata=maps)


def test_a_tensor_map_follows_its_slice(xrt, mode):
    program = Executable()
    stack, tiles = program.input("s32[3,4,8]"), program.output("s32[3,2,4]")
    inner = Executable()
    source, tile = inner.temporary("s32[4,8]"), inner.temporary("s32[2,4]")
    fusion = thunk(
        "dynamic_slice_fusion",
        parameters=[{"slice_config": {"loop_index": 0, "byte_stride": source.size}}],
        results=[{"update_config": {"loop_index": 0, "byte_stride": tile.size}}],
        parameter_buffers=[stack],
        result_buffers=[tiles],
        slice_allocations=inner.allocations,
        embedded_thunks=[tile_loader(source, tile)],
    )
    program.add(thunk("while", body_thunk_sequence=[fusion], trip_count=3))
    values = np.arange(96, dtype=np.int32).reshape(3, 4, 8)
    np.testing.assert_array_equal(program.run(xrt, [values], "--mode", mode)[0], values[:, 1:3, 4:])


def test_a_tensor_map_must_fit_its_slice(xrt):
    program = Executable()
    program.add(tile_loader(program.temporary("s32[4,8]"), program.output("s32[2,4]"), rows=5))
    assert "a tensor map needs 160 bytes, but its slice has 128" in program.refusal(xrt)


def test_a_kernel_that_was_not_compiled_to_overlap_follows_in_full(xrt, mode):
    program = Executable()
    x, y = program.input("s32[64]"), program.output("s32[64]")
    between = program.temporary("s32[64]")
    program.add(
        elementwise("griddepcontrol.launch_dependents;\nadd.s32 %y, %a, 1;", between, x, use_pdl=True),
        elementwise("mul.lo.s32 %y, %a, 2;", y, between),
    )
    values = np.arange(64, dtype=np.int32)
    np.testing.assert_array_equal(program.run(xrt, [values], "--mode", mode)[0], 2 * values + 2)


def test_only_the_next_kernel_overlaps_one_that_triggers_early(xrt, mode):
    """XLA keeps invariant loads of such a kernel's result out of the next kernel, and out of no other."""
    program = Executable()
    early, other, last = (program.output("s32[]") for _ in range(3))
    wait = "griddepcontrol.wait;\n"
    copy = wait + "ld.global.nc.u32 %r2, [%p0];\nst.global.u32 [%p1], %r2;"
    program.add(
        kernel("griddepcontrol.launch_dependents;\nst.global.u32 [%p0], 1;", [early], [early]),
        kernel(wait + "st.global.u32 [%p0], 2;", [other], [other], use_pdl=True),
        kernel(copy, [early, last], [last], use_pdl=True),
    )
    assert program.run(xrt, [], "--mode", mode) == [1, 2, 1]


def compiled_from(program, **instructions):
    """Gives the program an HLO module with an instruction of each name, which fuses the given opcode."""
    module, fused = Module(), {}
    for name, opcode in instructions.items():
        module(opcode, "s32[]")
        fused[name] = module.end()
    module.scalar(0)
    for name, computation in fused.items():
        module("fusion", "s32[]", name=name, called_computation_ids=[computation])
    program.proto.hlo_module_with_config.hlo_module.CopyFrom(module.finished())


@pytest.mark.parametrize("is_in_module", [True, False])
def test_kernels_that_advance_xlas_random_state_keep_their_order(xrt, mode, is_in_module):
    names = ["first", "second"]
    advance = "ld.global.u32 %r2, [rng_state];\nst.global.u32 [%p0], %r2;\nst.global.u32 [rng_state], 1;"
    entries = "".join(ptx_entry(name, 1, advance) for name in names)
    program = Executable(asm_text=ptx_module(".global .u32 rng_state;\n" + entries))
    for name in names:
        out = program.output("s32[]")
        program.add(
            thunk("kernel", name=name, args=[out], written=[True], kernel_name=name, launch_dimensions=(1, 1))
        )
    compiled_from(program, **dict.fromkeys(names if is_in_module else [], "rng-get-and-update-state"))
    assert program.run(xrt, [], "--mode", mode) == [0, 1]


@pytest.mark.parametrize("launch", [{"grid": 0}, {"block": (64, 32)}, {"grid": (1, 65536)}, {"shared": -1}])
def test_impossible_launches_are_refused_at_load(xrt, launch):
    program = Executable()
    out = program.output("s32[]")
    program.add(kernel(COUNT_UP, [out], [out], **launch))
    assert "is impossible" in program.refusal(xrt)


def test_too_few_arguments_are_refused_before_the_driver_reads_them(xrt):
    program = Executable()
    out = program.output("s32[]")
    program.add(kernel(ptx_module(ptx_entry("two", 2, "")), [out], [out]))
    assert "do not cover parameter 1 of the kernel two" in program.refusal(xrt)


def test_a_scatter_may_read_on_past_its_indices(xrt):
    program = Executable()
    arena, out = program.temporary("s32[128]"), program.output("s32[]")
    indices, neighbour = arena.view("s32[64]"), arena.view("s32[64]", 256)
    idle_load = "ld.global.nc.u32 %r2, [%p0 + 256];\nmov.u32 %r2, 1;\nst.global.u32 [%p1], %r2;"
    scatter = kernel(idle_load, [indices, out], [out], name="any_name")
    compiled_from(program, any_name="scatter")
    program.add(thunk("memzero", dest_buffer=neighbour), scatter)
    assert program.run(xrt, [], "--mode", "graph") == [1]
