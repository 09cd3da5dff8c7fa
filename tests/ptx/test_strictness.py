"""What the interpreter refuses, poisons and reports."""

import random

import numpy as np
import pytest

from tests.ptx.harness import Status, attempt, launch, module, per_thread, run

ASSERT = """.extern .func __assertfail(
    .param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);
    .global .b8 text[3] = {110, 111}; .func again() { call again; ret; } .extern .func missing();"""
FAILURES = [
    ("frobnicate.b32 %r0, %r1;", Status.INVALID_PTX, "unknown instruction: frobnicate.b32"),
    ("add.fast.s32 %r0, %r1, 1;", Status.INVALID_PTX, "unknown modifier in instruction: add.fast.s32"),
    ("add.s32 %r0, %r1;", Status.INVALID_PTX, "too few operands"),
    ("add.s32 %r0, %r1, 1, 2;", Status.INVALID_PTX, "too many operands"),
    ("add.s64 %d0, %r1, 1;", Status.INVALID_PTX, "wrong type"),
    ("mov.b32 %r0, %r64;", Status.INVALID_PTX, "unknown name"),
    ("bra nowhere;", Status.INVALID_PTX, "unknown label"),
    ("call again;", Status.INVALID_PTX, "recursive"),
    ("call missing;", Status.INVALID_PTX, "calls missing, which is not defined"),
    ("mad.wide.u32 %d0, %i, 4, %a0; st.b32 [%d0], 0;", Status.ILLEGAL_ADDRESS, "thread (25,0,0)"),
    ("ld.global.b32 %r0, [%a0+100];", Status.ILLEGAL_ADDRESS, "outside every allocation"),
    ("ld.global.nc.b32 %r0, [%a0+-4];", Status.ILLEGAL_ADDRESS, "outside every allocation"),
    ("ld.global.nc.b32 %r0, [%a0+8192];", Status.ILLEGAL_ADDRESS, "outside every allocation"),
    ("st.global.b64 [%a0+96], 0;", Status.ILLEGAL_ADDRESS, "outside the 100 bytes"),
    ("ld.global.v2.b32 {%r0, %r1}, [%a0+4];", Status.MISALIGNED_ADDRESS, "not aligned to 8"),
    ("ld.shared.b32 %r0, [%s+16];", Status.ILLEGAL_ADDRESS, "shared address"),
    (".local .b32 one; st.local.b32 [one+4], 0;", Status.ILLEGAL_ADDRESS, "local address"),
    ("ld.param.b64 %d0, [a0+8];", Status.ILLEGAL_ADDRESS, "parameter address"),
    ("vote.sync.any.pred %p0, %p1, 1;", Status.ILLEGAL_INSTRUCTION, "member mask"),
    ("mbarrier.arrive.shared.b64 _, [%s];", Status.ILLEGAL_INSTRUCTION, "not initialised"),
    ("trap;", Status.LAUNCH_FAILED, "trapped"),
    (
        """{ .param .b64 t; .param .b32 n; cvta.global.u64 %d0, text; st.param.b64 [t], %d0;
        st.param.b32 [n], 7; call __assertfail, (t, t, n, t, t); }""",
        Status.ASSERT,
        "no:7: assertion `no` failed",
    ),
    ("shr.u32 %r0, %i, 5; bar.sync %r0;", Status.LAUNCH_TIMEOUT, "deadlock"),
    (
        "setp.eq.u32 %p0, %i, 0; @%p0 bra other; bar.warp.sync -1; other: bar.sync 0;",
        Status.LAUNCH_TIMEOUT,
        "deadlock",
    ),
    (
        """mbarrier.init.shared.b64 [%s], 1;
        spin: mbarrier.try_wait.parity.shared.b64 %p0, [%s], 0; @!%p0 bra spin;""",
        Status.LAUNCH_TIMEOUT,
        "deadlock",
    ),
    (
        "spin: ld.volatile.b32 %r0, [%a0]; setp.eq.u32 %p0, %r0, 0; @%p0 bra spin;",
        Status.LAUNCH_TIMEOUT,
        "polls",
    ),
]


@pytest.mark.parametrize(("body", "status", "words"), FAILURES)
def test_failures(body, status, words):
    outcome = attempt(body, np.zeros(25, np.uint32), prelude=ASSERT, block=64, shared=16)
    assert outcome.status == status
    assert words in outcome.message


def test_each_block_starts_with_poison():
    body = """.local .b32 own; ld.local.b32 %r0, [own]; ld.shared.b32 %r1, [%s]; and.b32 %r0, %r0, %r1;
        st.local.b32 [own], 0; st.shared.b32 [%s], 0;"""
    assert per_thread(body, 4, grid=4, shared=4) == [2**32 - 1] * 4


def test_overruns_that_xla_makes():
    body = """ld.global.v2.b16 {%h0, %h1}, [%a0]; ld.global.nc.b32 %r0, [%a0+64];
        atom.cas.b32 %r1, [%a0], 1, 1; st.b16 [%a1], %h0; st.b32 [%a1+4], %r0;"""
    assert run(body, np.uint8([1, 2, 3]), np.zeros(2, np.int32)).tolist() == [0x201, -1]


def test_accesses_are_reported_exactly():
    body = """mad.wide.u32 %d0, %i, 4, %a0; ld.b32 %r0, [%d0+8]; griddepcontrol.wait;
        setp.lt.u32 %p0, %i, 2; mad.wide.u32 %d1, %i, 16, %a1; @%p0 st.b16 [%d1], 0;
        red.add.u32 [%a1+40], 1;"""
    outcome = attempt(body, np.zeros(200, np.uint32), np.zeros(16, np.uint32), grid=5)
    assert outcome.reports == ["r 0 8 640", "w 1 0 2 waited", "w 1 16 2 waited", "s 1 40 4 waited"]


def test_concatenated_modules_keep_their_own_names():
    first = ".version 8.7\n.target sm_80\n.global .u32 x = 1;\n.visible .global .u32 y = 2;\n"
    body = "ld.u32 %r0, [x]; ld.u32 %r1, [y]; st.v2.b32 [%a0], {%r0, %r1};"
    second = module(body, 1, ".global .u32 x = 3; .extern .global .u32 y; /* } */ // {")
    assert launch(first + second, np.zeros(2, np.uint32)).buffers[0].tolist() == [3, 2]


def test_damaged_text_never_crashes():
    chance = random.Random(0)
    text = module(
        "\n".join(body for body, status, _ in FAILURES if status in (Status.ILLEGAL_ADDRESS, Status.ASSERT)),
        1,
        ASSERT,
    )
    for _ in range(100):
        start = chance.randrange(len(text))
        damaged = (
            text[:start]
            + chance.choice(["", *"{}[](),;.%0-"])
            + text[start + chance.choice([0, 1, 5, 9999]) :]
        )
        assert launch(damaged, np.zeros(25, np.uint32)).status != Status.OK
