"""Loops, branches, streams, copies and fills."""

import dataclasses
import json
import random

import numpy as np
import pytest

from tests.support.encode import PINNED_HOST, Executable, copy, elementwise, kernel, thunk


def fill(buffer, value, **settings):
    return thunk("memset32bit_value", dest_buffer=buffer, value=value, **settings)


def add(buffer, amount, **settings):
    return elementwise(f"add.s32 %y, %a, {amount};", buffer, buffer, **settings)


def test_fills(xrt, mode):
    program = Executable()
    words, odd = program.output("u32[3]"), program.output("u8[12]")
    program.add(
        fill(words, 0xDEADBEEF), fill(odd, 0x01010101), thunk("memzero", dest_buffer=odd.view("u8[5]", 3))
    )
    results = program.run(xrt, [], "--mode", mode)
    assert [result.tolist() for result in results] == [[0xDEADBEEF] * 3, [1] * 3 + [0] * 5 + [1] * 4]


def test_ids_and_the_seed(xrt, mode):
    program = Executable()
    replica, partition, seed = program.output("u32[]"), program.output("u32[]"), program.output("u64[]")
    program.add(
        thunk("replica_id", dest_buffer=replica),
        thunk("partition_id", dest_buffer=partition),
        thunk("rng_seed", dest_buffer=seed),
    )
    assert program.run(xrt, [], "--mode", mode, "--seed", 2**40 + 5) == [0, 0, 2**40 + 5]


@pytest.mark.parametrize(
    ("selector", "branch"),
    [(np.int32(index), branch) for index, branch in [(0, 0), (1, 1), (2, 2), (3, 2), (-1, 2)]]
    + [(np.bool_(True), 0), (np.bool_(False), 1)],
)
def test_branches(xrt, mode, selector, branch):
    program = Executable()
    index, out = program.input("pred[]" if selector.dtype == bool else "s32[]"), program.output("s32[]")
    branches = [[add(out, 10)], [], [add(out, 12)]]
    program.add(fill(out, 11), thunk("conditional", branch_index_buffer=index, branch_thunks=branches))
    assert program.run(xrt, [selector], "--mode", mode) == [[21, 11, 23][branch]]


@pytest.mark.parametrize("trips", [0, 1, 4])
def test_counted_loops_nest_and_never_run_their_condition(xrt, mode, trips):
    program = Executable()
    out = program.output("s32[]")
    inner = thunk(
        "while",
        condition_thunk_sequence=[add(out, 1000)],
        body_thunk_sequence=[add(out, 1)],
        trip_count=trips,
    )
    program.add(fill(out, 0), thunk("while", body_thunk_sequence=[inner], trip_count=3))
    assert program.run(xrt, [], "--mode", mode) == [3 * trips]


def test_a_graph_does_not_grow_with_the_trip_count(xrt, tmp_path):
    def nodes(trips):
        program = Executable()
        out = program.output("s32[]")
        program.add(fill(out, 0), thunk("while", body_thunk_sequence=[add(out, 1)], trip_count=trips))
        counts = tmp_path / f"{trips}.json"
        counting = dataclasses.replace(xrt, environment={"XRT_EMULATOR_COUNTS": str(counts)})
        assert program.run(counting, [], "--mode", "graph") == [trips]
        return {name: count for name, count in json.loads(counts.read_text()).items() if "Graph" in name}

    assert nodes(200) == nodes(500)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_side_streams_wait_for_each_other(xrt, mode, seed):
    program = Executable()
    out = program.output("s32[32]")
    program.add(
        fill(out, 1),
        thunk("wait_for_streams", stream_id=1, wait_for_stream_id=0),
        elementwise("mul.lo.s32 %y, %a, 5;", out, out, stream=1),
        thunk("wait_for_streams", stream_id=0, wait_for_stream_id=1),
        add(out, 2),
    )
    shuffled = dataclasses.replace(xrt, environment={"XRT_EMULATOR_SEED": str(seed)})
    assert program.run(shuffled, [], "--mode", mode)[0].tolist() == [7] * 32


def test_side_streams_are_real(xrt):
    program = Executable()
    out = program.output("s32[32]")
    program.add(fill(out, 1), add(out, 1, stream=1))
    assert "race" in program.refusal(xrt, [], "--mode", "stream")


def test_async_pairs_nest_and_recur(xrt, mode):
    program = Executable()
    out = program.output("s32[]")

    def aside(identity, thunks, **stream):
        start = thunk("async_start", async_execution_id=identity, thunks=thunks, **stream)
        return [start, thunk("async_done", async_execution_id=identity)]

    inner = aside(2**63, [elementwise("mul.lo.s32 %y, %a, 2;", out, out)], communication_stream_id=0)
    body = [*aside(1, [add(out, 1), *inner], computation_stream_id=0), add(out, 3)]
    program.add(fill(out, 0), thunk("while", body_thunk_sequence=body, trip_count=2))
    assert program.run(xrt, [], "--mode", mode) == [15]


def test_inputs_and_outputs_in_pinned_memory(xrt, mode):
    program = Executable()
    x, y = program.input("s32[4]", PINNED_HOST), program.output("s32[4]", PINNED_HOST)
    between = program.temporary("s32[4]")
    program.add(
        thunk("host_to_device_copy", copy_thunk=(x, between, x.size)),
        add(between, 1),
        thunk("device_to_host_copy", copy_thunk=(between, y, x.size)),
    )
    assert program.run(xrt, [np.arange(4, dtype=np.int32)], "--mode", mode)[0].tolist() == [1, 2, 3, 4]


def test_edges_come_from_byte_ranges(xrt, tmp_path):
    program = Executable()
    arena, out = program.temporary("s32[8]"), program.output("s32[8]")
    low, high = arena.view("s32[4]"), arena.view("s32[4]", 16)
    program.add(
        fill(low, 1), fill(high, 2), copy(arena, out), copy(low, program.output("s32[4]")), fill(low, 3)
    )
    report = json.loads(
        xrt.output("inspect", program.write(tmp_path / "model.xla"), "--json", "--rewrite", "none")
    )
    assert [sorted(entry["dependencies"]) for entry in report["thunks"]] == [[], [], [0, 1], [0], [2, 3]]


@pytest.mark.parametrize("seed", range(3))
def test_random_overlaps_keep_their_order_in_a_graph(xrt, seed):
    """Far more thunks than can overlap, most of them independent."""
    chance = random.Random(seed)
    program = Executable()
    out, expected = program.output("s32[400]"), np.zeros(400, np.int32)
    program.add(fill(out, 0))
    for step in range(300):
        size = chance.randint(1, 4)
        to, source = (chance.randrange(400 - size) for _ in range(2))
        target = out.view(f"s32[{size}]", 4 * to)
        if abs(to - source) < size or chance.random() < 0.4:
            program.add(fill(target, step))
            expected[to : to + size] = step
        else:
            program.add(copy(out.view(f"s32[{size}]", 4 * source), target))
            expected[to : to + size] = expected[source : source + size]
    np.testing.assert_array_equal(program.run(xrt, [], "--mode", "graph")[0], expected)


def test_an_input_that_a_thunk_writes_gets_a_private_copy(xrt, mode):
    program = Executable()
    x, y = program.input("s32[]"), program.output("s32[]")
    program.add(add(x, 1), copy(x, y))
    assert program.run(xrt, [np.int32(4)], "--mode", mode) == [5]


def test_outputs_that_share_an_allocation_are_copied(xrt, mode):
    program = Executable()
    out, constant = program.output("s32[]"), program.constant("s32[]", np.int32(9))
    program.outputs += [out, constant]
    program.add(kernel("mov.u32 %r2, 3;\nst.global.u32 [%p0], %r2;", [out], [out]))
    assert program.run(xrt, [], "--mode", mode) == [3, 3, 9]
