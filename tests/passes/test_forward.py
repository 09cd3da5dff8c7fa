"""Copies go where both ends can share a buffer, and stay where they cannot."""

import numpy as np
import pytest

from tests.passes.programs import Program, assert_same_bits, described, loop, sliced, write_model
from tests.support.encode import copy

SHAPE = "s32[256]"
X = np.arange(256, dtype=np.int32)


def copies_left(xrt, folder, program, inputs):
    model = write_model(folder, f=program)
    assert_same_bits(xrt, model, inputs)
    return sum("copy" in each["kind"] and not each["rewrite"] for each in described(xrt, model)["thunks"])


@pytest.mark.parametrize("is_source_overwritten", [False, True])
def test_readers_use_the_source(xrt, tmp_path, is_source_overwritten):
    program = Program()
    x, y, source, kept = (
        program.input(SHAPE),
        program.output(SHAPE),
        program.temporary(SHAPE),
        program.temporary(SHAPE),
    )
    program.add(program.fusion("scramble", source, x), copy(source, kept))
    if is_source_overwritten:
        program.add(program.fusion("negate", source, source))
    program.add(program.fusion("mix", y, source, kept))
    assert copies_left(xrt, tmp_path, program, [X]) == is_source_overwritten


def test_writers_use_the_destination(xrt, tmp_path):
    program = Program()
    x, y, scratch = program.input(SHAPE), program.output(SHAPE), program.temporary(SHAPE)
    program.add(program.fusion("scramble", scratch, x), copy(scratch, y))
    assert copies_left(xrt, tmp_path, program, [X]) == 0
    assert described(xrt, tmp_path)["memory"]["rewritten_temporary_bytes"] == 0


def test_a_kernel_that_was_promised_more_alignment_than_an_input_has(xrt, tmp_path):
    program = Program()
    x, y, scratch = program.input(SHAPE), program.output(SHAPE), program.temporary(SHAPE)
    program.add(copy(x, scratch), program.fusion("scramble", y, scratch))
    assert copies_left(xrt, tmp_path, program, [X]) == 1


def test_a_cache_that_a_scan_takes_apart_and_puts_together_is_updated_in_place(xrt, tmp_path):
    program = Program()
    cache, layer, stack = (
        program.donated("s32[4,256]"),
        program.temporary(SHAPE),
        program.temporary("s32[4,256]"),
    )
    moving = 0, layer.size
    body = (
        sliced(cache, layer, moving, None, SHAPE, copy),
        program.fusion("scramble", layer, layer),
        sliced(layer, stack, None, moving, SHAPE, copy),
    )
    program.add(loop(4, *body), copy(stack, cache))
    assert copies_left(xrt, tmp_path, program, [np.arange(1024, dtype=np.int32).reshape(4, 256)]) == 0
    report = described(xrt, tmp_path)
    assert report["passes"]["compact"]["bytes"] == 2 * cache.size
    assert report["outputs"][0]["alignment"] == 256
