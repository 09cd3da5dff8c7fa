"""The collectives, and their forms that JAX does not produce on demand."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.multi.programs import (
    CROSS_BOTH,
    CROSS_PARTITION,
    CROSS_REPLICA,
    FLATTENED,
    MAX,
    MIN,
    PRODUCT,
    SUM,
    collective,
    manual,
    rows,
)
from tests.support.encode import copy, elementwise, thunk


def test_every_group_mode(xrt, mode):
    """Two replicas of three partitions. A gather shows each group's members and their order."""
    forms = [
        (CROSS_REPLICA, [[1, 0]], [[3, 0], [4, 1], [5, 2]]),
        (CROSS_REPLICA, [], [[0, 3], [1, 4], [2, 5]]),
        (CROSS_PARTITION, [[2, 0, 1]], [[2, 0, 1], [5, 3, 4]]),
        (CROSS_BOTH, [[1, 0]], [[3, 4, 5, 0, 1, 2]]),
        (CROSS_BOTH, [[0], [1]], [[0, 1, 2], [3, 4, 5]]),
        (FLATTENED, [[5, 0], [1, 3], [4, 2]], [[5, 0], [1, 3], [4, 2]]),
    ]
    program = manual(replicas=2, partitions=3)
    x = program.input("s32[1]")
    for group_mode, groups, members in forms:
        y = program.output(f"s32[{len(members[0])}]")
        program.add(collective("all_gather", (x, y), groups=groups, mode=group_mode))
    outputs = program.run(xrt, [np.arange(6, dtype=np.int32).reshape(6, 1)], "--mode", mode)
    for output, (_, _, members) in zip(outputs, forms, strict=True):
        assert output.tolist() == [next(group for group in members if rank in group) for rank in range(6)]


def test_reductions_in_groups_of_several_sizes(xrt, mode):
    reductions = {SUM: np.sum, PRODUCT: np.prod, MIN: np.min, MAX: np.max}
    program = manual()
    x = program.input("s32[5]")
    for kind in reductions:
        y = program.output("s32[5]")
        program.add(collective("all_reduce", (x, y), groups=[[0, 2, 3], [1]], reduction_kind=kind))
    data = rows(4, 5, dtype=np.int32)
    for output, reduce in zip(program.run(xrt, [data], "--mode", mode), reductions.values(), strict=True):
        shared = reduce(data[[0, 2, 3]], axis=0)
        assert_array_equal(output, [shared, data[1], shared, shared])


def test_types(xrt):
    summed = {"c64": np.complex64, "bf16": ml_dtypes.bfloat16, "f64": np.float64, "u8": np.uint8}
    moved = {"s16": np.int16, "f8e5m2": ml_dtypes.float8_e5m2, "pred": np.bool_, "u64": np.uint64}
    program = manual(partitions=2)
    sums = [(program.input(f"{name}[4]"), program.output(f"{name}[2]")) for name in summed]
    gathers = [(program.input(f"{name}[4]"), program.output(f"{name}[8]")) for name in moved]
    program.add(collective("reduce_scatter", *sums, reduction_kind=SUM), collective("all_gather", *gathers))
    inputs = [rows(2, 4, dtype=dtype) for dtype in (summed | moved).values()]
    inputs[0] *= 1 + 2j
    expected = [(x[0] + x[1]).reshape(2, 2) for x in inputs[:4]] + [
        np.tile(x.ravel(), (2, 1)) for x in inputs[4:]
    ]
    assert [y.tobytes() for y in program.run(xrt, inputs)] == [y.tobytes() for y in expected]


def test_all_to_all_of_separate_arrays(xrt, mode):
    program = manual(partitions=2)
    pairs = [(program.input("f32[3]"), program.output("f32[3]")) for _ in range(2)]
    program.add(collective("all_to_all", *pairs))
    a, b = rows(4, 3).reshape(2, 2, 3)
    assert_array_equal(program.run(xrt, [a, b], "--mode", mode), [[a[0], b[0]], [a[1], b[1]]])


def test_permute_across_replicas_within_groups(xrt, mode):
    program = manual(replicas=4, partitions=1)
    x, y = program.input("f32[3]"), program.output("f32[3]")
    pairs = [(3, 1), (1, 3), (0, 2)]
    program.add(
        collective(
            "collective_permute",
            (x, y),
            groups=[[3, 1], [0, 2]],
            mode=CROSS_REPLICA,
            source_target_pairs=pairs,
        )
    )
    data = rows(4, 3)
    assert_array_equal(program.run(xrt, [data], "--mode", mode)[0], [0 * data[0], data[3], data[0], data[1]])


def ragged_program():
    program = manual(partitions=2)
    buffers = [program.input("f32[4,2]"), program.donated("f32[5,2]")]
    buffers += [program.input("s64[4]") for _ in range(4)]
    pairs = [(buffer, buffer) for buffer in buffers]
    pairs[0] = (buffers[0], program.temporary("f32[4,2]"))
    program.add(collective("ragged_all_to_all", *pairs, num_total_updates=4, num_row_elements=2))
    return program


def test_ragged_all_to_all_keeps_other_rows(xrt, mode):
    """Two runs for each peer. Output offsets are into the receiver's array."""
    data, before = np.arange(16, dtype=np.float32).reshape(2, 4, 2), np.full((2, 5, 2), -1, np.float32)
    tables = [[[0, 99, 1, 3], [3, 0, 2, 0]], [[1, 0, 2, 1], [1, 2, 1, 0]], [[4, 99, 0, 3], [0, 1, 4, 0]]]
    tables.append([[1, 0, 1, 2], [2, 1, 1, 0]])
    (after,) = ragged_program().run(xrt, [data, before, *np.array(tables)], "--mode", mode)
    kept = before[0, 0]
    assert_array_equal(after[0], [data[1, 3], data[1, 0], data[1, 1], kept, data[0, 0]])
    assert_array_equal(after[1], [data[0, 1], data[0, 2], kept, data[0, 3], data[1, 2]])


def test_ragged_rows_outside_the_array_end_the_request(xrt):
    arrays = [np.zeros((2, count, 2), np.float32) for count in (4, 5)]
    tables = [np.full((2, 4), value) for value in (0, 1, 5, 1)]
    assert "1 rows at offset 5 do not lie within the 5 of its output" in ragged_program().refusal(
        xrt, arrays + tables
    )


def rooted_program():
    program = manual()
    x, roots = program.input("f32[3]"), program.input("s32[2]")
    for kind, fields in (("collective_broadcast", {}), ("collective_reduce", {"reduction_kind": SUM})):
        pairs = [(x, program.output("f32[3]")) for _ in range(2)]
        program.add(collective(kind, *pairs, (roots, roots), has_dynamic_root=True, **fields))
    return program


def test_dynamic_roots(xrt, mode):
    data = rows(4, 3)
    outputs = rooted_program().run(xrt, [data, np.tile(np.int32([3, 1]), (4, 1))], "--mode", mode)
    assert_array_equal(outputs[:2], [[data[3]] * 4, [data[1]] * 4])
    assert_array_equal([outputs[2][3], outputs[3][1]], [data.sum(0)] * 2)


def test_root_outside_the_group(xrt):
    message = rooted_program().refusal(xrt, [rows(4, 3), np.full((4, 2), 4, np.int32)])
    assert "its root is 4, in a group of 4" in message


def test_failure_of_one_rank_does_not_leave_the_others_waiting(xrt, mode):
    program = manual()
    x, roots = program.input("f32[3]"), program.input("s32[1]")
    program.add(
        collective(
            "collective_broadcast", (x, program.output("f32[3]")), (roots, roots), has_dynamic_root=True
        )
    )
    message = program.refusal(xrt, [rows(4, 3), np.int32([[0], [0], [-1], [0]])], "--mode", mode)
    assert "rank 2: thunk 0 (collective_broadcast" in message


def test_group_zeroes_a_source_only_after_sending_it(xrt, mode):
    program = manual(partitions=2)
    x = program.input("f32[3]")
    shifted, total, same = (program.output("f32[3]") for _ in range(3))
    children = [
        collective("collective_permute", (shifted, shifted), source_target_pairs=[(0, 1)]),
        collective("all_reduce", (x, total), groups=[[1, 0]], reduction_kind=SUM),
        copy(x, same),
    ]
    program.add(
        copy(x, shifted),
        thunk("collective_group", thunks=children, async_events_unique_id=7),
        thunk("collective_done", async_events_unique_id=7),
    )
    data = rows(2, 3)
    assert_array_equal(
        program.run(xrt, [data], "--mode", mode), [[0 * data[0], data[0]], [data.sum(0)] * 2, data]
    )


def test_collectives_on_several_streams_in_a_loop(xrt, mode):
    program = manual()
    x, y = program.donated("s32[2]"), program.donated("s32[2]")
    body = [
        collective(
            "all_reduce", (x, x), groups=[[0, 1], [2, 3]], reduction_kind=SUM, async_events_unique_id=1
        ),
        collective(
            "all_reduce",
            (y, y),
            groups=[[0, 2], [1, 3]],
            reduction_kind=MAX,
            async_events_unique_id=2,
            stream=1,
        ),
        *(thunk("collective_done", async_events_unique_id=event) for event in (2, 1)),
        elementwise("add.s32 %y, %a, %b;", x, x, y),
    ]
    flag = program.temporary("pred[]")
    program.add(
        thunk(
            "while",
            condition_result_buffer_index=flag,
            condition_thunk_sequence=[],
            body_thunk_sequence=body,
            trip_count=3,
        )
    )
    a, b = inputs = rows(8, 2, dtype=np.int32).reshape(2, 4, 2)
    for _ in range(3):
        b = np.maximum(b, b[[2, 3, 0, 1]])
        a = a + a[[1, 0, 3, 2]] + b
    assert_array_equal(program.run(xrt, list(inputs), "--mode", mode), [a, b])


@pytest.mark.parametrize(
    ("kind", "shapes", "fields", "message"),
    [
        ("all_gather", ("f32[2]", "f32[7]"), {}, "a destination needs 32 bytes"),
        ("all_gather", ("f32[2]", "f32[8]"), {"groups": [[0], [1, 2, 3]]}, "differ in size"),
        (
            "all_gather",
            ("f32[2]", "f32[8]"),
            {"groups": [[0, 1], [1, 3]]},
            "id 1 in its replica groups is repeated",
        ),
        ("all_gather", ("f32[2]", "f32[8]"), {"groups": [[0, 1], [2, -1]]}, "id -1"),
        ("all_gather", ("f32[2]", "f32[8]"), {"groups": [[0, 1]]}, "list 2 of 4 ids"),
        ("all_gather", ("f32[2]", "f32[8]"), {"mode": 4}, "no group mode 4"),
        ("all_reduce", ("f32[2]", "f32[2]"), {}, "names no reduction"),
        ("all_reduce", ("c64[2]", "c64[2]"), {"reduction_kind": MAX}, "can only be summed"),
        ("all_reduce", ("s16[2]", "s16[2]"), {"reduction_kind": SUM}, "reduces s16, which NCCL cannot"),
        ("reduce_scatter", ("f32[6]", "f32[6]"), {"reduction_kind": SUM}, "cannot be divided among 4"),
        ("all_to_all", ("f32[4]", "f32[4]"), {}, "one array for each rank"),
        ("ragged_all_to_all", ("f32[4]", "f32[4]"), {}, "needs 6 buffers"),
        (
            "collective_broadcast",
            ("s32[1]", "s32[1]"),
            {"has_dynamic_root": True},
            "no array beside its roots",
        ),
        ("collective_permute", ("f32[2]", "f32[2]"), {"source_target_pairs": [(0, 4)]}, "the program lacks"),
        ("collective_permute", ("f32[2]", "f32[2]"), {"source_target_pairs": [(0, 1), (2, 1)]}, "repeats"),
        (
            "collective_permute",
            ("f32[2]", "f32[2]"),
            {"source_target_pairs": [(0, 2)], "groups": [[0, 1], [2, 3]]},
            "joins two replica groups",
        ),
    ],
)
def test_malformed(xrt, kind, shapes, fields, message):
    program = manual()
    program.add(collective(kind, tuple(map(program.temporary, shapes)), **fields))
    assert message in program.refusal(xrt)
