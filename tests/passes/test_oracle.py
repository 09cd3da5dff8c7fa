"""Stream mode runs a program as it was read. The rewritten program gives the same bits.

XRT_RANDOM_PROGRAMS sets how many random programs are tried.
"""

import collections
import os
import random

import numpy as np
import pytest

from tests.passes.programs import Program, assert_same_bits, described, loop, sliced, write_model
from tests.support.cases import find_cases
from tests.support.encode import copy, thunk

BLOCK = 256
"""Elements. A block is large enough for a donated buffer's alignment to be raised."""
WANTED = ("unroll", "remove dead", "hoist", "forward copies", "compact")
SEEDS = range(int(os.environ.get("XRT_RANDOM_PROGRAMS", "60")))


@pytest.mark.parametrize("case", find_cases(), ids=str)
def test_stored_cases(xrt, case):
    if any(each["summary"] for each in described(xrt, case.model)["passes"].values()):
        assert_same_bits(xrt, case.model, dict(case.inputs))


def overlap(a, b):
    return a.allocation == b.allocation and a.offset < b.offset + b.size and b.offset < a.offset + a.size


class RandomProgram(Program):
    """Few buffers and many copies, so that values overlap, die and are overwritten all the time."""

    def __init__(self, seed):
        super().__init__()
        self.chance, numbers = random.Random(seed), np.random.default_rng(seed)
        x, state = self.input(f"s32[{3 * BLOCK}]"), self.donated(f"s32[{3 * BLOCK}]")
        self.selector = self.input("s32[]")
        self.arguments = [*numbers.integers(0, 99, (2, 3 * BLOCK), np.int32), np.int32(seed % 2)]
        weights = [self.weight(name, numbers.integers(0, 99, 6 * BLOCK, np.int32)) for name in "vw"]
        scratch, y = self.temporary(f"s32[{6 * BLOCK}]"), self.output(f"s32[{3 * BLOCK}]")
        self.written = [scratch, scratch, scratch, y, state]
        self.read = [*self.written, x, *weights[: self.chance.randrange(3)] * 2]
        self.favoured = []
        self.spare = self.temporary(f"s32[{9 * BLOCK}]")
        self.add(copy(weights[0], scratch), copy(x, y), copy(x, scratch.view(f"s32[{3 * BLOCK}]", 4 * BLOCK)))
        self.add(*self.sequence(self.chance.randint(3, 10), 0))

    def part(self, buffers, blocks):
        favoured = [each for each in self.favoured if each.size >= 4 * BLOCK * blocks]
        buffer = self.chance.choice(favoured if favoured and self.chance.random() < 0.4 else buffers)
        offset = 4 * BLOCK * self.chance.randint(0, buffer.size // (4 * BLOCK) - blocks)
        if offset and self.chance.random() < 0.05:
            offset -= 16
        return buffer.view(f"s32[{blocks * BLOCK}]", offset)

    def operand(self, result, blocks, may_be_same):
        while True:
            part = self.part(self.read, blocks)
            if not overlap(part, result) or (may_be_same and part == result):
                return part

    def sequence(self, count, depth, is_in_loop=False):
        return [each for _ in range(count) for each in self.statement(depth, is_in_loop)]

    def windows(self):
        destination = self.part(self.written, 3)
        source = self.operand(destination, 3, False)
        read, write = (
            self.chance.choice([(0, 4 * BLOCK), (8 * BLOCK, -4 * BLOCK), (0, 0)]) for _ in range(2)
        )
        work = self.chance.choice(
            [copy, copy, lambda a, y: self.fusion("scramble", y, a), lambda a, y: self.fusion("mix", y, a, y)]
        )
        return sliced(source, destination, read, write, f"s32[{BLOCK}]", work)

    def control(self, depth, is_in_loop):
        kind, count = self.chance.randrange(6), self.chance.randint(1, 5)
        if kind == 0:
            branches = [self.sequence(count, depth + 1, is_in_loop) for _ in range(2)]
            return [thunk("conditional", branch_index_buffer=self.selector, branch_thunks=branches)]
        body = self.sequence(count, depth + 1, True)
        if kind > 1:
            return [loop(self.chance.choice([0, 1, 2, 3, 3, 3, 3 if depth else 129]), *body)]
        counter, goes_on = self.temporary("s32[]"), self.temporary("pred[]")
        predicated = thunk(
            "while",
            condition_result_buffer_index=goes_on,
            condition_thunk_sequence=[self.fusion("is-small", goes_on, counter)],
            body_thunk_sequence=[*body, self.fusion("increment", counter, counter)],
        )
        return [thunk("memzero", dest_buffer=counter), predicated]

    def detour(self, depth, is_in_loop, blocks):
        """A value goes through a buffer of its own, beside one that it may come from or go to."""
        near = self.part(self.written, blocks)
        own = self.spare.view(f"s32[{blocks * BLOCK}]", 12 * BLOCK * depth)
        source = self.chance.choice([near, self.operand(own, blocks, False)])
        start = copy(source, own) if self.chance.random() < 0.6 else self.fusion("scramble", own, source)
        self.favoured += [own, own, near]
        before, after = (self.sequence(self.chance.randint(0, 2), depth + 1, is_in_loop) for _ in range(2))
        del self.favoured[-3:]
        return [start, *before, *[copy(own, near)] * self.chance.randint(0, 1), *after]

    def statement(self, depth, is_in_loop):
        draw, blocks = self.chance.random(), self.chance.choice([1, 1, 1, 1, 2, 3])
        if draw < 0.15 and depth < 2:
            return self.control(depth, is_in_loop)
        if draw > 0.75 and depth < 3:
            return self.detour(depth, is_in_loop, blocks)
        if draw < 0.3 and is_in_loop:
            return [self.windows()]
        result = self.part(self.written, blocks)
        if draw < 0.42:
            return [copy(self.operand(result, blocks, False), result)]
        if draw < 0.46:
            return [thunk("memzero", dest_buffer=result)]
        operands = [self.operand(result, blocks, True) for _ in range(self.chance.randint(1, 2))]
        if self.chance.random() < 0.3:
            operands[0] = result
        return [self.fusion("scramble" if len(operands) == 1 else "mix", result, *operands)]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_programs(xrt, tmp_path, seed):
    program = RandomProgram(seed)
    rewriting = ("default", "default", "no-hoisting", "hoist-all")[seed % 4]
    assert_same_bits(xrt, write_model(tmp_path, f=program), program.arguments, "--rewrite", rewriting)


def test_the_random_programs_reach_every_pass(xrt, tmp_path):
    reached = collections.Counter()
    for seed in range(20):
        passes = described(xrt, write_model(tmp_path, f=RandomProgram(seed)))["passes"]
        reached.update({name: bool(each["summary"]) for name, each in passes.items() if name in WANTED})
    assert min(reached.values()) >= 4, reached
