"""Orders of sends and receives that deadlock if each is simply passed to NCCL, and one that must not move."""

import pytest
from numpy.testing import assert_array_equal

from tests.multi.programs import SUM, collective, half, manual, rows
from tests.support.encode import copy, elementwise, thunk

RING = [(0, 1), (1, 2), (2, 3), (3, 0)]


def start(event, inner):
    return thunk("async_start", async_execution_id=event, thunks=[inner], communication_stream_id=event)


def done(event):
    return thunk("async_done", async_execution_id=event)


def test_ring_that_sends_first_and_then_reuses_the_source(xrt, mode):
    program = manual()
    x, y = program.donated("f32[3]"), program.output("f32[3]")
    program.add(
        start(1, half("send", x, RING)),
        done(1),
        collective("all_reduce", (x, x), reduction_kind=SUM),
        start(2, half("recv", y, RING[::-1])),
        done(2),
    )
    data = rows(4, 3)
    assert_array_equal(program.run(xrt, [data], "--mode", mode), [[data.sum(0)] * 4, data[[3, 0, 1, 2]]])


def test_two_directions_that_receive_first(xrt, mode):
    program = manual(partitions=2)
    x, y = program.input("f32[3]"), program.output("f32[3]")
    up, down = program.temporary("f32[3]"), program.temporary("f32[3]")
    program.add(
        start(1, half("recv", up, [(0, 1)])),
        start(2, half("recv", down, [(1, 0)])),
        start(3, half("send", x, [(0, 1)])),
        start(4, half("send", x, [(1, 0)])),
        done(1),
        done(2),
        elementwise("add.f32 %y, %a, %b;", y, up, down),
        done(3),
        done(4),
    )
    data = rows(2, 3)
    assert_array_equal(program.run(xrt, [data], "--mode", mode)[0], data[::-1])


def test_chain_passes_on_what_it_received(xrt, mode):
    program = manual()
    x, y = program.input("f32[3]"), program.output("f32[3]")
    program.add(
        half("recv", y, RING[:3]), elementwise("add.f32 %y, %a, %b;", y, y, x), half("send", y, RING[:3])
    )
    data = rows(4, 3)
    assert_array_equal(program.run(xrt, [data], "--mode", mode)[0], data.cumsum(0))


def test_ring_in_a_group(xrt, mode):
    program = manual()
    x, y = program.input("f32[3]"), program.output("f32[3]")
    program.add(thunk("collective_group", thunks=[half("send", x, RING), half("recv", y, RING)]))
    data = rows(4, 3)
    assert_array_equal(program.run(xrt, [data], "--mode", mode)[0], data[[3, 0, 1, 2]])


@pytest.mark.parametrize("kind", ["send", "recv"])
def test_buffer_that_jax_0_9_did_not_save(xrt, kind):
    program = manual()
    program.add(thunk(kind, source_target_pairs=[], instruction_name="absent"))
    assert "compile with JAX 0.10.2 or later" in program.refusal(xrt)


def test_receive_that_nobody_serves_times_out(xrt, mode):
    program = manual(partitions=2)
    x, y = program.input("f32[3]"), program.output("f32[3]")
    program.add(
        collective("all_reduce", (x, y), reduction_kind=SUM),
        half("recv", y, [(0, 1), (1, 0)], name="unserved"),
        collective("all_reduce", (y, y), reduction_kind=SUM),
        copy(x, y),
    )
    message = program.refusal(xrt, [rows(2, 3)], "--mode", mode, "--timeout", 1)
    assert "(recv unserved)" in message
    assert "the communicators are aborted" in message
