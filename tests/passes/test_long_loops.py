"""A loop that stays a loop: its step copies the moving slices, and keeps XLA's induction variable."""

import dataclasses
import os
import random

import numpy as np
import pytest

from tests.passes.programs import Program, assert_same_bits, described, graph_work, loop, sliced, write_model
from tests.support.encode import copy, kernel, thunk

TRIPS = 130
SEEDS = range(int(os.environ.get("XRT_RANDOM_PROGRAMS", "60")) // 3)


def rows_of(width, seed=0):
    return np.random.default_rng(seed).integers(0, 99, (TRIPS + 1, width), np.int32)


def each_row(program, operation, source, destination, width, read=0, write=0):
    """Row `i + write` of the destination from row `i + read` of the source."""

    def work(a, y):
        return program.fusion(operation, y, *([a, y] if operation == "mix" else [a]))

    size = 4 * width
    return sliced(source, destination, (read * size, size), (write * size, size), f"s32[{width}]", work)


def operations_per_iteration(xrt, folder, program, inputs, **settings):
    model = write_model(folder, f=program)
    assert_same_bits(xrt, model, inputs)
    work, _ = graph_work(xrt, folder, model, inputs, **settings)
    assert len(work) == described(xrt, model)["passes"]["compact"]["operations"]
    return len(work) // TRIPS


@pytest.mark.parametrize("width", [1, 3, 64, 9000])
@pytest.mark.parametrize("operation", ["scramble", "mix"])
def test_the_step_makes_the_copies(xrt, tmp_path, operation, width):
    """The widest rows take several blocks, which cannot fetch what they have just stored."""
    program = Program()
    shape = f"s32[{TRIPS + 1},{width}]"
    x, y = program.input(shape), program.donated(shape)
    program.add(loop(TRIPS, each_row(program, operation, x, y, width)))
    expected = 3 if (operation, width) == ("mix", 9000) else 2
    assert operations_per_iteration(xrt, tmp_path, program, [rows_of(width), rows_of(width, 1)]) == expected


@pytest.mark.parametrize(("width", "expected"), [(64, 2), (5461, 2), (5462, 4)])
def test_a_row_that_one_iteration_writes_and_the_next_reads(xrt, tmp_path, width, expected):
    program = Program()
    y = program.donated(f"s32[{TRIPS + 1},{width}]")
    program.add(loop(TRIPS, each_row(program, "scramble", y, y, width, write=1)))
    assert operations_per_iteration(xrt, tmp_path, program, [rows_of(width)]) == expected


def test_an_update_of_one_element_leaves_the_rest_of_its_row(xrt, tmp_path):
    program, rows = Program(), rows_of(8)
    y, hlo = program.donated(f"s32[{TRIPS + 1},8]"), program.module

    def update(row, result):
        operands = *hlo.parameters("s32[8]"), hlo("broadcast", "s32[1]", hlo.scalar(7)), hlo.scalar(0)
        hlo("dynamic-update-slice", "s32[8]", *operands)
        body = "mov.b32 %r2, 7;\nst.global.u32 [%p1], %r2;"
        return kernel(body, [row, result], [result], name=program.end_fusion(result, [row]))

    program.add(loop(TRIPS, sliced(y, y, (0, 32), (0, 32), "s32[8]", update)))
    (result,) = assert_same_bits(xrt, write_model(tmp_path, f=program), [rows])
    rows[:TRIPS, 0] = 7
    np.testing.assert_array_equal(result, rows)


def test_a_row_that_the_same_iteration_reads_is_copied_at_once(xrt, tmp_path):
    program = Program()
    shape = f"s32[{TRIPS + 1},8]"
    x, y, z = program.input(shape), program.donated(shape), program.donated(shape)
    program.add(loop(TRIPS, each_row(program, "scramble", x, y, 8), each_row(program, "scramble", y, z, 8)))
    assert operations_per_iteration(xrt, tmp_path, program, [rows_of(8, seed) for seed in range(3)]) == 5


def test_more_slices_than_a_step_can_take(xrt, tmp_path):
    program = Program()
    shape = f"s32[{TRIPS + 1},2]"
    x, results = program.input(shape), [program.donated(shape) for _ in range(18)]
    program.add(loop(TRIPS, *(each_row(program, "scramble", x, y, 2) for y in results)))
    inputs = [rows_of(2, seed) for seed in range(19)]
    assert operations_per_iteration(xrt, tmp_path, program, inputs) == 18 + 1 + 2 * 2


@pytest.mark.parametrize("seed", SEEDS)
def test_random_bodies(xrt, tmp_path, seed):
    chance, program, width = random.Random(seed), Program(), 4
    shape = f"s32[{TRIPS + 1},{width}]"
    buffers = [program.donated(shape) for _ in range(4)]

    def statement():
        source, destination = chance.choice(buffers), chance.choice(buffers)
        if chance.random() < 0.25:
            row = destination.view(f"s32[{width}]", 4 * width * chance.randrange(TRIPS))
            return program.fusion("scramble", row, row)
        read = chance.randrange(2)
        write = 1 - read if source == destination else chance.randrange(2)
        return each_row(program, chance.choice(["scramble", "mix"]), source, destination, width, read, write)

    inner = loop(TRIPS, *(statement() for _ in range(chance.randint(1, 4))))
    program.add(loop(2, inner) if seed % 2 else inner)
    assert_same_bits(xrt, write_model(tmp_path, f=program), [rows_of(width, each) for each in range(4)])


@pytest.mark.parametrize("driver", ["13000", "12020"])
@pytest.mark.parametrize(("first", "step"), [(0, 1), (-7, 3), (2**31 - 9, 127)])
@pytest.mark.parametrize("is_lent", [False, True])
def test_the_step_keeps_the_induction_variable(xrt, tmp_path, driver, first, step, is_lent):
    """The older driver has no conditional nodes, so the host counts."""
    program = Program()
    total = program.output("s32[]")
    variable, saved = program.temporary("s32[]"), program.temporary("s32[]")
    use = [program.fusion("mix", total, total, variable) for _ in range(3)]
    lend = [copy(variable, saved), program.fusion("negate", variable, total), use[2]] if is_lent else []
    add = program.addition(variable, saved if is_lent else variable, step)
    start = copy(program.constant("s32[]", np.int32(first)), variable)
    program.add(thunk("memzero", dest_buffer=total), start, loop(TRIPS, use[0], *lend, add, use[1]))
    model = write_model(tmp_path, f=program)
    assert_same_bits(dataclasses.replace(xrt, environment={"XRT_EMULATOR_DRIVER_VERSION": driver}), model, [])
    before, *_, after = described(xrt, model)["passes"].values()
    assert len(graph_work(xrt, tmp_path, model, [])[0]) == after["operations"] <= before["operations"]
