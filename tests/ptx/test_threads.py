"""Divergence, calls, exchanges within a warp, barriers, atomics and clusters."""

import numpy as np
import pytest

from tests.ptx.harness import Status, attempt, launch, module, per_thread, run

POISON = 2**32 - 1
EVEN = 0x55555555


def test_each_lane_leaves_a_loop_in_its_own_time():
    def steps(n):
        return 0 if n == 1 else 1 + steps(3 * n + 1 if n % 2 else n // 2)

    body = """mov.u32 %r0, 0; add.u32 %r1, %i, 1;
        top: setp.eq.u32 %p0, %r1, 1; @%p0 bra done;
        add.u32 %r0, %r0, 1; and.b32 %r2, %r1, 1; setp.eq.u32 %p1, %r2, 1; @%p1 bra odd;
        shr.u32 %r1, %r1, 1; bra top;
        odd: mad.lo.u32 %r1, %r1, 3, 1; bra top;
        done:"""
    assert per_thread(body, 70) == [steps(i + 1) for i in range(70)]


def test_special_registers():
    body = """mov.u32 %r0, %ctaid.z; mov.u32 %r1, %nctaid.y; mov.u32 %r2, %ctaid.y;
        mad.lo.u32 %r0, %r0, %r1, %r2;
        mov.u32 %r2, %tid.z; mad.lo.u32 %r0, %r0, 3, %r2; mov.u32 %r2, %tid.y; mad.lo.u32 %r0, %r0, 5, %r2;
        mov.u32 %r2, %tid.x; mad.lo.u32 %r0, %r0, 4, %r2;
        mov.u32 %r3, %lanemask_lt; mad.wide.u32 %d0, %r0, 4, %a0; st.b32 [%d0], %r3;"""
    outcome = launch(module(body, 1), np.zeros(360, np.uint32), grid=(1, 2, 3), block=(4, 5, 3))
    assert outcome.buffers[0].tolist() == [2 ** (i % 60 % 32) - 1 for i in range(360)]


def test_calls_with_frames_from_divergent_lanes():
    prelude = """.func (.reg .b32 out) twice(.reg .b32 x) { add.u32 out, x, x; ret; }
        .func (.param .b32 out) pick(.param .align 8 .b8 pair[8]) {
        .local .align 4 .b8 frame[8]; .reg .b32 %r<4>; .reg .b64 %d<2>; .reg .pred %p;
        ld.param.v2.b32 {%r0, %r1}, [pair]; st.local.b32 [frame+4], %r0; cvta.local.u64 %d0, frame;
        ld.b32 %r2, [%d0+4]; st.param.b32 [out], %r1; setp.lt.u32 %p, %r2, 8; @%p ret;
        call (%r3), twice, (%r2); st.param.b32 [out], %r3; ret; }"""
    call = """{{ .param .align 8 .b8 in[8]; .param .b32 got; st.param.v2.b32 [in], {{%i, {}}};
        call (got), pick, (in); ld.param.b32 %r0, [got]; }}"""
    body = f"""and.b32 %r1, %i, 1; setp.eq.u32 %p0, %r1, 1; @%p0 bra odd; {call.format(100)} bra done;
        odd: {call.format(200)} done:"""
    assert per_thread(body, prelude=prelude) == [2 * i if i >= 8 else 100 + i % 2 * 100 for i in range(32)]


def test_branch_table_and_scoped_labels():
    body = """rem.u32 %r1, %i, 3; mov.u32 %r0, 0; table: .branchtargets zero, one, two; brx.idx %r1, table;
        zero: { bra over; trap; over: add.u32 %r0, %r0, 1; }
        one: { bra over; trap; over: add.u32 %r0, %r0, 10; }
        two:"""
    assert per_thread(body) == [[11, 10, 0][i % 3] for i in range(32)]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("shfl.sync.bfly.b32 %r0, %i, 5, 31, -1;", lambda i: i ^ 5),
        ("shfl.sync.up.b32 %r0, %i, 3, 0x1800, -1;", lambda i: i - 3 if i % 8 >= 3 else i),
        (
            "shfl.sync.down.b32 %r0|%p0, %i, 3, 0x101f, -1; @!%p0 mov.b32 %r0, 99;",
            lambda i: i + 3 if i % 16 < 13 else 99,
        ),
        ("shfl.sync.idx.b32 %r0, %i, 6, 0x1c1f, -1;", lambda i: i // 4 * 4 + 2),
        ("vote.sync.ballot.b32 %r0, %p1, -1;", lambda i: EVEN),
        ("vote.sync.all.pred %p0, %p1, %r2; selp.b32 %r0, 1, 0, %p0;", lambda i: 1 - i % 2),
        ("vote.sync.any.pred %p0, !%p1, -1; selp.b32 %r0, 1, 0, %p0;", lambda i: 1),
        ("vote.sync.uni.pred %p0, %p1, -1; selp.b32 %r0, 1, 0, %p0;", lambda i: 0),
        ("shr.u32 %r1, %i, 2; match.any.sync.b32 %r0, %r1, -1;", lambda i: 15 << i // 4 * 4),
        ("match.all.sync.b32 %r0|%p0, %r1, -1;", lambda i: 0),
        ("redux.sync.add.u32 %r0, %i, %r2;", lambda i: sum(range(i % 2, 32, 2))),
        ("sub.s32 %r1, 5, %i; redux.sync.min.s32 %r0, %r1, -1;", lambda i: 2**32 - 26),
        (
            "sub.s32 %r1, 1, %i; cvt.rn.f32.s32 %r1, %r1; redux.sync.min.f32 %r0, %r1, -1;",
            lambda i: 0xC1F00000,
        ),
        ("selp.b32 %r1, -1, 0xC0000000, %p1; redux.sync.max.abs.f32 %r0, %r1, -1;", lambda i: 0x40000000),
        ("selp.b32 %r1, -1, 0, %p1; redux.sync.max.NaN.f32 %r0, %r1, -1;", lambda i: 0x7FFFFFFF),
        ("elect.sync %r0|%p0, %r2; @%p0 mov.b32 %r0, 99;", lambda i: 99 if i < 2 else i % 2),
        ("mov.b32 %r0, 0; @%p1 bra over; activemask.b32 %r0; over:", lambda i: i % 2 * 2 * EVEN),
        (
            "mov.b32 %r0, 0; @!%p1 bra over; shfl.sync.idx.b32 %r0, %i, 1, 31, %r2; over:",
            lambda i: 0 if i % 2 else POISON,
        ),
        # The lanes that take the detour come to the shuffle last.
        (
            """mov.b32 %r3, %i; @%p1 bra far; back: shfl.sync.bfly.b32 %r0, %r3, 1, 31, -1; bra over;
            far: mov.b32 %r3, 77; bra back; over:""",
            lambda i: 77 if i % 2 else i + 1,
        ),
        (
            """@%p1 bra even; bar.warp.sync -1; ld.shared.b32 %r0, [%s]; bra over; even: mov.b32 %r0, 5;
            st.shared.b32 [%s], %r0; bar.warp.sync -1; over:""",
            lambda i: 5,
        ),
    ],
)
def test_exchanges_within_a_warp(code, expected):
    parity = f"and.b32 %r1, %i, 1; setp.eq.u32 %p1, %r1, 0; shl.b32 %r2, {EVEN}, %r1;"
    assert per_thread(parity + code, shared=4) == [expected(i) for i in range(32)]


def test_barriers_order_shared_memory_and_ignore_threads_that_left():
    body = """setp.ge.u32 %p0, %i, 70; @%p0 exit;
        mad.lo.u32 %r1, %i, 4, %s; st.shared.b32 [%r1], %i; setp.lt.u32 %p1, %i, 41;
        bar.red.popc.u32 %r2, 0, %p1;
        mad.lo.s32 %r1, %i, -4, %s; ld.shared.b32 %r0, [%r1+276]; mad.lo.u32 %r0, %r2, 100, %r0;"""
    assert per_thread(body, 128, shared=280) == [4169 - i for i in range(70)] + [0] * 58


def test_named_barrier_between_producer_and_consumer():
    body = """mov.b32 %r0, 0; setp.lt.u32 %p0, %i, 32; @%p0 bra consume; setp.lt.u32 %p0, %i, 64;
        @%p0 bra done;
        st.shared.b32 [%s], 42; bar.arrive 3, 64; bra done;
        consume: bar.sync 3, 64; ld.shared.b32 %r0, [%s]; done: bar.sync 0;"""
    assert per_thread(body, 96, shared=4) == [42] * 32 + [0] * 64


@pytest.mark.parametrize(
    ("code", "start", "expected"),
    [
        ("red.global.add.u32 [%a0], %i;", np.uint32([0]), [sum(range(40000))]),
        ("atom.add.f32 %r0, [%a0], 0f3F000000;", np.float32([1]), [20001]),
        ("red.global.add.f64 [%a0], 0d4000000000000000;", np.float64([1]), [80001]),
        ("mov.b32 %r0, 0x40003c00; red.global.add.noftz.f16x2 [%a0], %r0;", np.float16([0, 0]), [2048, 4096]),
        ("mov.b32 %r0, 1; red.global.add.v2.f32 [%a0], {%r0, %r0};", np.int32([1, 2]), [40001, 40002]),
        (
            "sub.s32 %r0, 9, %i; red.min.s32 [%a0], %r0; red.max.u32 [%a0+4], %i;",
            np.int32([0, 0]),
            [-39990, 39999],
        ),
        (
            "atom.inc.u32 %r0, [%a0], 6; atom.dec.u32 %r0, [%a0+4], 6;",
            np.uint32([0, 0]),
            [40000 % 7, -40000 % 7],
        ),
        (
            """ld.relaxed.gpu.b32 %r0, [%a0]; retry: add.u32 %r1, %r0, 3;
            atom.cas.b32 %r2, [%a0], %r0, %r1; setp.ne.u32 %p0, %r2, %r0; mov.b32 %r0, %r2;
            @%p0 bra retry;""",
            np.uint32([0]),
            [120000],
        ),
    ],
)
def test_atomics_across_host_threads(code, start, expected):
    assert run(code, start, grid=1000, block=40).tolist() == expected


def test_a_lock_that_lanes_of_one_warp_contend_for():
    body = """take: atom.acquire.gpu.cas.b32 %r0, [%a0], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra take;
        ld.b32 %r1, [%a0+4]; add.u32 %r1, %r1, 1; st.b32 [%a0+4], %r1;
        atom.release.gpu.exch.b32 %r0, [%a0], 0;"""
    assert run(body, np.uint32([0, 0]), grid=8, block=64).tolist() == [0, 512]


def test_blocks_may_wait_for_later_ones():
    body = (
        "red.add.u32 [%a0], 1; spin: ld.acquire.gpu.b32 %r0, [%a0]; setp.lt.u32 %p0, %r0, 128; @%p0 bra spin;"
    )
    assert run(body, np.uint32([0]), grid=4).tolist() == [128]


def test_distributed_shared_memory():
    body = """mov.u32 %r0, %ctaid.x; st.shared.b32 [%s], %r0; barrier.cluster.arrive; barrier.cluster.wait;
        mov.u32 %r1, %cluster_ctarank; add.u32 %r1, %r1, 1; rem.u32 %r1, %r1, 3;
        mapa.shared::cluster.u32 %r2, %s, %r1; ld.shared::cluster.b32 %r0, [%r2];
        cvta.shared.u64 %d1, dynamic; mapa.u64 %d1, %d1, %r1; ld.b32 %r3, [%d1]; add.u32 %r0, %r0, %r3;
        barrier.cluster.arrive.release.aligned; barrier.cluster.wait.acquire.aligned;"""
    assert per_thread(body, 240, grid=6, cluster=3, shared=4)[::40] == [2, 4, 0, 8, 10, 6]


def test_globals_and_their_initialisers():
    prelude = """.const .align 4 .u32 table[4] = {1, 0x20, -3}; .global .f32 half = 0.5;
        .global .u64 pointers[] = {generic(half), generic(table)+4};"""
    body = """ld.const.b32 %r0, [table+8]; ld.const.b32 %r1, [table+12]; ld.global.u64 %d0, [pointers];
        ld.b32 %r2, [%d0];
        ld.global.u64 %d0, [pointers+8]; ld.b32 %r3, [%d0]; st.v4.b32 [%a0], {%r0, %r1, %r2, %r3};"""
    assert run(body, np.ones(4, np.int32), prelude=prelude).tolist() == [-3, 0, 0x3F000000, 32]


def test_loads_extend_to_their_registers():
    body = """ld.s8 %d0, [%a0]; ld.u16 %d1, [%a0]; ld.s32 %d2, [%a0]; ld.s16 %r0, [%a0+2];
        st.v2.b64 [%a1], {%d0, %d1}; st.b64 [%a1+16], %d2; st.b32 [%a1+24], %r0;"""
    assert run(body, np.int32([-2]), np.zeros(4, np.int64)).tolist() == [-2, 65534, -2, 2**32 - 1]


def test_functions_of_the_driver():
    text = ", ".join(str(byte) for byte in b"%s: %3d %5.2f %llx %%\0")
    prelude = f""".extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);
        .extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
        .global .b8 text[] = {{{text}}}; .global .b8 name[3] = {{104, 105}};"""
    body = """{ .param .b64 handle; .param .b32 value; st.param.b64 [handle], 9; st.param.b32 [value], 2;
        call.uni cudaGraphSetConditional, (handle, value); }
        .local .align 8 .b8 list[32]; cvta.global.u64 %d0, name; st.local.b64 [list], %d0;
        st.local.b32 [list+8], -7;
        st.local.f64 [list+16], 1.5; st.local.b64 [list+24], 0xabc00000000;
        { .param .b64 format, values; .param .b32 count; cvta.global.u64 %d0, text; cvta.local.u64 %d1, list;
        st.param.b64 [format], %d0; st.param.b64 [values], %d1;
        call.uni (count), vprintf, (format, values); }"""
    outcome = attempt(body, prelude=prelude, block=1)
    assert outcome.status == Status.OK, outcome.message
    assert outcome.reports[:2] == ["conditional 9 2", "printed hi:  -7  1.50 abc00000000 %"]
