"""Asynchronous copies, mbarriers and tensor maps."""

import struct

import numpy as np
import pytest

from tests.ptx.harness import per_thread, run

DATA = np.arange(1, 257, dtype=np.int32)
ONE_BARRIER = "add.u32 %r9, %s, 2048; setp.eq.u32 %p7, %r8, 0; @%p7 mbarrier.init.shared.b64 [%r9], 1;"
START = "mov.u32 %r8, %tid.x;" + ONE_BARRIER
WAIT = "{ spin: mbarrier.try_wait.parity.shared.b64 %p0, [%r9], 0; @!%p0 bra spin; }"
SAVE = (
    "mad.lo.u32 %r1, %r8, 4, %s; ld.shared.b32 %r0, [%r1]; mad.wide.u32 %d9, %i, 4, %a{}; st.b32 [%d9], %r0;"
)


@pytest.mark.parametrize(
    ("kept", "expected"), [(2, [-1, -1, -1, -1]), (1, [1, 2, -1, -1]), (0, [1, 2, 3, 0])]
)
def test_a_copy_lands_only_when_its_group_is_awaited(kept, expected):
    body = f"""st.shared.v2.b64 [%s], {{7, 7}};
        cp.async.ca.shared.global [%s], [%a0], 8; cp.async.commit_group;
        cp.async.ca.shared.global [%s+8], [%a0+8], 8, 4; cp.async.commit_group; cp.async.wait_group {kept};
        ld.shared.v2.b64 {{%d0, %d1}}, [%s]; st.v2.b64 [%a1], {{%d0, %d1}};"""
    assert run(body, DATA, np.zeros(4, np.int32), block=1, shared=16).tolist() == expected


def test_a_copy_of_nothing_needs_no_source():
    body = """mov.u64 %d0, 0; cp.async.cg.shared.global [%s], [%d0], 16, 0; cp.async.wait_all;
        ld.shared.b32 %r0, [%s];"""
    assert per_thread(body, 1, shared=16) == [0]


def test_mbarrier_phases():
    body = """setp.eq.u32 %p1, %i, 0; @%p1 mbarrier.init.shared.b64 [%s], 96; @%p1 st.shared.b32 [%s+8], 0;
        bar.sync 0;
        mov.u32 %r2, 0;
        round: red.shared.add.u32 [%s+8], 1; mbarrier.arrive.shared.b64 %d1, [%s];
        spin: mbarrier.test_wait.shared.b64 %p0, [%s], %d1; @!%p0 bra spin;
        add.u32 %r2, %r2, 1; setp.lt.u32 %p0, %r2, 3; @%p0 bra round; ld.shared.b32 %r0, [%s+8];"""
    assert per_thread(body, 96, shared=16) == [288] * 96


@pytest.mark.parametrize("waits", [True, False])
def test_multicast_bulk_copy(waits):
    body = f"""{START} @%p7 mbarrier.arrive.expect_tx.shared.b64 _, [%r9], 256;
        barrier.cluster.arrive; barrier.cluster.wait; setp.eq.u32 %p1, %i, 0; mov.b16 %h0, 3;
        @%p1 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%s],
        [%a0], 256, [%r9], %h0;
        {WAIT if waits else ""} {SAVE.format(1)}"""
    actual = run(body, DATA, np.zeros(128, np.int32), grid=2, cluster=2, block=64, shared=2056)
    assert actual.tolist() == (DATA[:64].tolist() * 2 if waits else [-1] * 128)


def test_bulk_reduction():
    body = """mad.lo.u32 %r1, %i, 4, %s; st.shared.b32 [%r1], %i; bar.sync 0; setp.eq.u32 %p1, %i, 0;
        @%p1 cp.reduce.async.bulk.global.shared::cta.bulk_group.add.s32 [%a0], [%s], 128;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; bar.sync 0; st.shared.b32 [%r1], 0;"""
    assert run(body, DATA[:32], shared=128).tolist() == list(range(1, 64, 2))


def tensor_map(swizzle):
    """A ptx_tensor_map for boxes of 8 x 16 in 16 x 16 words. The kernel fills in the address."""
    fields = [0, 64, 0, 0, 0, 16, 16, 0, 0, 0, 16, 8, 0, 0, 0, 1, 1, 0, 0, 0, 2, 3, 0, swizzle, 0, 0x70616D74]
    return np.frombuffer(struct.pack("<10Q5H10BI24x", *fields), np.uint8)


@pytest.mark.parametrize("swizzle", [0, 2])
def test_tensor_load_fills_with_zeros(swizzle):
    body = f"""{START} st.b64 [%a0], %a1; bar.sync 0; @%p7 mbarrier.arrive.expect_tx.shared.b64 _, [%r9], 512;
        @%p7 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%s],
        [%a0, {{4, -2}}], [%r9];
        {WAIT} {SAVE.format(2)}"""
    actual = run(body, tensor_map(swizzle), DATA, np.zeros((8, 4, 4), np.int32), block=128, shared=2056)
    box = np.pad(DATA.reshape(16, 16)[:6, 4:], [(2, 0), (0, 4)]).reshape(8, 4, 4)
    row, chunk = np.indices((8, 4))
    np.testing.assert_array_equal(actual, box[row, chunk ^ row // 2 if swizzle else chunk])


def test_tensor_store_is_clipped():
    body = """st.b64 [%a0], %a1; mad.lo.u32 %r1, %i, 4, %s; st.shared.b32 [%r1], %i; bar.sync 0;
        setp.eq.u32 %p1, %i, 0;
        @%p1 cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%a0, {8, 13}], [%s];
        cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;"""
    expected = DATA.reshape(16, 16).copy()
    expected[13:, 8:] = np.arange(128).reshape(8, 16)[:3, :8]
    np.testing.assert_array_equal(run(body, tensor_map(0), DATA, block=128, shared=512), expected.ravel())


def test_asynchronous_store_to_another_block():
    body = f"""{START} @%p7 mbarrier.arrive.expect_tx.shared.b64 _, [%r9], 128;
        barrier.cluster.arrive; barrier.cluster.wait; mov.u32 %r2, %cluster_ctarank; xor.b32 %r2, %r2, 1;
        mapa.shared::cluster.u32 %r3, %s, %r2; mad.lo.u32 %r4, %r8, 4, %r3;
        st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%r4], %i, [%r3+2048];
        {WAIT} {SAVE.format(0)}"""
    assert run(body, np.zeros(64, np.int32), grid=2, cluster=2, shared=2056).tolist() == [
        i ^ 32 for i in range(64)
    ]
