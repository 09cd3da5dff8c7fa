"""Integer and bit instructions against Python's own integers."""

import itertools
import random

import numpy as np
import pytest

from tests.ptx.harness import apply

TYPES = ["u16", "s16", "u32", "s32", "u64", "s64"]


def wrap(value, kind):
    bits = int(kind[1:])
    value &= 2**bits - 1
    return value - 2**bits if kind[0] == "s" and value >> bits - 1 else value


def clamp(value, kind):
    bits = int(kind[1:]) - (kind[0] == "s")
    return max(-(2**bits) if kind[0] == "s" else 0, min(2**bits - 1, value))


def samples(kind):
    if not isinstance(kind, str):
        return list(kind)
    bits, chance = int(kind[1:]), random.Random(kind)
    edges = [0, 1, -1, 2 ** (bits - 1), 2 ** (bits - 1) - 1, 7, -130]
    return [wrap(value, kind) for value in edges + [chance.getrandbits(bits) for _ in range(4)]]


def check(code, result, kinds, reference):
    """Tries every combination of samples. A kind is a type, or a list of 32-bit values."""
    rows = list(itertools.product(*map(samples, kinds)))
    widths = [int(kind[1:]) if isinstance(kind, str) else 32 for kind in kinds]
    columns = [np.array([row[i] % 2**bits for row in rows], f"uint{bits}") for i, bits in enumerate(widths)]
    actual = apply(code, f"uint{result[1:]}", *columns).tolist()
    assert actual == [wrap(int(reference(*row)), "u" + result[1:]) for row in rows], code


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@pytest.mark.parametrize("t", TYPES)
def test_arithmetic(t):
    bits = int(t[1:])
    for name, reference in {
        "add": lambda a, b: a + b,
        "sub": lambda a, b: a - b,
        "mul.lo": lambda a, b: a * b,
        "mul.hi": lambda a, b: a * b >> bits,
        "min": min,
        "max": max,
        "div": lambda a, b: quotient(a, b) if b else -1,
        "rem": lambda a, b: a - b * quotient(a, b) if b else -1,
    }.items():
        check(f"{name}.{t} %y, %u, %v", t, [t, t], reference)
    check(f"mad.lo.{t} %y, %u, %v, %w", t, [t] * 3, lambda a, b, c: a * b + c)
    check(f"sad.{t} %y, %u, %v, %w", t, [t] * 3, lambda a, b, c: abs(a - b) + c)
    if bits < 64:
        wide = f"{t[0]}{2 * bits}"
        check(f"mad.wide.{t} %y, %u, %v, %w", wide, [t, t, wide], lambda a, b, c: a * b + c)
    if t[0] == "s":
        check(f"abs.{t} %y, %u", t, [t], abs)
        check(f"neg.{t} %y, %u", t, [t], lambda a: -a)


@pytest.mark.parametrize("t", TYPES)
def test_shifts_and_comparisons(t):
    counts = [0, 1, 15, 16, 31, 32, 63, 64, 300]
    check(f"shr.{t} %y, %u, %v", t, [t, counts], lambda a, n: a >> n)
    check(f"shl.b{t[1:]} %y, %u, %v", t, [t, counts], lambda a, n: a << n)
    tests = "; ".join(
        f"setp.{name}.{t} %p1, %u, %v; @%p1 or.b32 %y, %y, {1 << i}"
        for i, name in enumerate(["lt", "le", "eq", "ne", "ge", "gt"])
    )
    check(
        "mov.b32 %y, 0; " + tests,
        "u32",
        [t, t],
        lambda a, b: 0b001011 if a < b else 0b010110 if a == b else 0b111000,
    )
    # What a narrow operation leaves above its result must not matter.
    code = f"add.{t} %u, %u, %v; setp.lt.{t} %p1|%p2, %u, -3; selp.b{t[1:]} %y, %u, %v, %p2"
    check(code, t, [t, t], lambda a, b: b if wrap(a + b, t) < wrap(-3, t) else a + b)


@pytest.mark.parametrize("source", ["u8", "s8", *TYPES])
def test_conversions(source):
    for to in ["u8", "s8", *TYPES]:
        check(
            f"cvt.{to}.{source} %y, %u",
            "u16" if to[1:] == "8" else to,
            [source],
            lambda a, to=to: wrap(a, to),
        )
        if any(clamp(value, to) != value for value in samples(source)):
            check(f"cvt.sat.{to}.{source} %y, %u", to, [source], lambda a, to=to: clamp(a, to))


@pytest.mark.parametrize("t", ["u32", "s32", "u64", "s64"])
def test_bit_fields(t):
    bits, places = int(t[1:]), [0, 1, 5, 31, 32, 60, 70]
    ones = 2**bits - 1

    def extract(a, position, length):
        return wrap(a >> position, f"{t[0]}{length}") if length else 0

    def insert(a, b, position, length):
        mask = 2**length - 1 << position
        return b & ~mask | a << position & mask

    check(f"bfe.{t} %y, %u, %v, %w", t, [t, places, places], extract)
    check(f"bfe.{t} %y, %u, 3, 9", t, [t], lambda a: extract(a, 3, 9))
    check(f"bfi.b{bits} %y, %u, %v, %w, %x", t, [t, t, places, places], insert)
    check(f"bfind.{t} %y, %u", "u32", [t], lambda a: max(a, ~a).bit_length() - 1)
    check(f"popc.b{bits} %y, %u", "u32", [t], lambda a: (a & ones).bit_count())
    check(f"clz.b{bits} %y, %u", "u32", [t], lambda a: bits - (a & ones).bit_length())
    check(f"brev.b{bits} %y, %u", t, [t], lambda a: int(f"{a & ones:0{bits}b}"[::-1], 2))


def parts(word, kind):
    return [wrap(word >> shift, kind) for shift in range(0, 32, int(kind[1:]))]


def dot(left, right):
    return sum(a * b for a, b in zip(left, right, strict=True))


def permute(a, b, selectors):
    table = parts(a, "u8") + parts(b, "u8")
    table += [255 * (byte > 127) for byte in table]
    return sum(table[selector] << 8 * i for i, selector in enumerate(parts(selectors, "u4")[:4]))


WORD_INSTRUCTIONS = {
    "add.sat.s32 %y, %u, %v": lambda a, b, c: clamp(wrap(a, "s32") + wrap(b, "s32"), "s32"),
    "mul24.hi.s32 %y, %u, %v": lambda a, b, c: wrap(a, "s24") * wrap(b, "s24") >> 16,
    "mad24.lo.u32 %y, %u, %v, %w": lambda a, b, c: wrap(a, "u24") * wrap(b, "u24") + c,
    "shf.l.wrap.b32 %y, %u, %v, %w": lambda a, b, c: (b << 32 | a) << c % 32 >> 32,
    "shf.r.wrap.b32 %y, %u, %v, %w": lambda a, b, c: (b << 32 | a) >> c % 32,
    "shf.l.clamp.b32 %y, %u, %v, %w": lambda a, b, c: (b << 32 | a) << min(c, 32) >> 32,
    "shf.r.clamp.b32 %y, %u, %v, %w": lambda a, b, c: (b << 32 | a) >> min(c, 32),
    "lop3.b32 %y, %u, %v, %w, 0x1a": lambda a, b, c: (a & b | c) ^ a,
    "prmt.b32 %y, %u, %v, %w": permute,
    "prmt.b32.f4e %y, %u, %v, %w": lambda a, b, c: (b << 32 | a) >> 8 * (c & 3),
    "dp4a.s32.u32 %y, %u, %v, %w": lambda a, b, c: dot(parts(a, "s8"), parts(b, "u8")) + c,
    "dp2a.hi.u32.s32 %y, %u, %v, %w": lambda a, b, c: dot(parts(a, "u16"), parts(b, "s8")[2:]) + c,
    "max.s16x2 %y, %u, %v": lambda a, b, c: dot(
        [max(pair) % 65536 for pair in zip(parts(a, "s16"), parts(b, "s16"), strict=True)], [1, 65536]
    ),
    "bmsk.clamp.b32 %y, %u, %v": lambda a, b, c: 2 ** min(b, 32) - 1 << min(a, 32),
    "szext.wrap.s32 %y, %u, %v": lambda a, b, c: wrap(a, f"s{b % 32}") if b % 32 else 0,
    "fns.b32 %y, %u, 3, 2": lambda a, b, c: ([i for i in range(3, 32) if a >> i & 1] + [-1, -1])[1],
    "cnot.b32 %y, %u": lambda a, b, c: not a,
    "slct.b32.s32 %y, %u, %v, %w": lambda a, b, c: b if c >> 31 else a,
    "set.hi.u32.u32 %y, %u, %v": lambda a, b, c: -(a > b),
    "cvt.pack.sat.u8.s32.b32 %y, %u, %v, %w": lambda a, b, c: (
        c << 16 | clamp(wrap(a, "s32"), "u8") << 8 | clamp(wrap(b, "s32"), "u8")
    ),
    "add.cc.u32 %y, %u, %v; addc.cc.u32 %y, %w, 0; addc.u32 %y, %y, 0": lambda a, b, c: (
        (s := c + (a + b >> 32)) + (s >> 32)
    ),
    "sub.cc.u32 %y, %u, %v; subc.u32 %y, %w, 1": lambda a, b, c: c - 1 - (a < b),
    "mad.lo.cc.u32 %y, %u, %v, %w; madc.hi.u32 %y, %u, %v, 0": lambda a, b, c: a * b + c >> 32,
    "mov.b32 {%h0, %h1}, %u; mov.b64 %d0, {%h1, %h0, %h0, %h1}; mov.b64 {_, %y}, %d0": lambda a, b, c: a,
}


@pytest.mark.parametrize("code", WORD_INSTRUCTIONS)
def test_word_instructions(code):
    check(code, "u32", ["u32"] * 3, WORD_INSTRUCTIONS[code])
