"""Floating-point instructions against exact fractions, NumPy and ml_dtypes."""

import math
import operator
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from tests.ptx.harness import apply

DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
ROUNDERS = {"rn": round, "rz": math.trunc, "rm": math.floor, "rp": math.ceil}
OPERATIONS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "fma": lambda a, b, c: a * b + c,
}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def draw(t, seed, spread=6, count=150):
    generator = np.random.default_rng(seed)
    values = generator.standard_normal(count) * 2.0 ** generator.integers(-spread, spread, count)
    return values.astype(DTYPES[t])


def rounded(exact, t, mode):
    info = ml_dtypes.finfo(DTYPES[t])
    exponent = math.frexp(exact)[1] - 1
    exponent -= abs(exact) < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    value = float(ROUNDERS[mode](exact / unit) * unit)
    if abs(value) <= float(info.max):
        return value
    grows = mode in ("rn", "rp" if value > 0 else "rm")
    return math.copysign(math.inf if grows else float(info.max), value)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual.astype(np.float64), np.asarray(expected).astype(np.float64))


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("t", DTYPES)
def test_arithmetic_rounds_once(name, t):
    operands = [draw(t, seed) for seed in range(3 if name == "fma" else 2)]
    exact = [OPERATIONS[name](*(Fraction(float(x)) for x in row)) for row in zip(*operands, strict=True)]
    modes = ROUNDERS if t in ("f32", "f64") else [] if name == "div" else ["rn"]
    for mode in modes:
        actual = apply(
            f"{name}.{mode}.{t} %y, " + ", ".join(["%u", "%v", "%w"][: len(operands)]), DTYPES[t], *operands
        )
        assert_same(actual, [rounded(value, t, mode) for value in exact])


@pytest.mark.parametrize("name", ["add", "sub", "fma"])
@pytest.mark.parametrize("t", ["f16", "bf16"])
def test_mixed_precision(name, t):
    operands = [*(draw(t, seed) for seed in range(2 if name == "fma" else 1)), draw("f32", 2)]
    exact = [OPERATIONS[name](*(Fraction(float(x)) for x in row)) for row in zip(*operands, strict=True)]
    sources = ", ".join(["%u", "%v", "%w"][: len(operands)])
    for mode in ROUNDERS:
        actual = apply(f"{name}.{mode}.f32.{t} %y, {sources}", np.float32, *operands)
        assert_same(actual, [rounded(value, "f32", mode) for value in exact])
    clamped = apply(f"{name}.rn.sat.f32.{t} %y, {sources}", np.float32, *operands)
    assert_same(clamped, np.clip([rounded(value, "f32", "rn") for value in exact], 0, 1))


def test_fma_sees_an_addend_far_below_a_tie():
    a, b, c = (np.array([value], ml_dtypes.bfloat16) for value in (1.5, 1 + 2**-7, -(2.0**-100)))
    assert_same(apply("fma.rn.bf16 %y, %u, %v, %w", ml_dtypes.bfloat16, a, b, c), [1.5 + 2**-7])


@pytest.mark.parametrize("t", ["f16", "bf16"])
def test_pairs(t):
    a, b = draw(t, 0), draw(t, 1)
    for code, expected in {
        "mul.rn.{}x2 %y, %u, %v": a * b,
        "min.{}x2 %y, %u, %v": np.minimum(a, b),
        "neg.{}x2 %y, %u": -a,
    }.items():
        assert_same(
            apply(code.format(t), "uint32", a.view(np.uint32), b.view(np.uint32)).view(a.dtype), expected
        )
    high, low = draw("f32", 0), draw("f32", 1)
    packed = apply(f"cvt.rn.relu.{t}x2.f32 %y, %u, %v", "uint32", high, low).view(a.dtype)
    assert_same(packed, np.stack([low, high], 1).clip(0).astype(a.dtype).ravel())


@pytest.mark.parametrize(("to", "source"), [("f32", "f64"), ("f16", "f32"), ("bf16", "f32"), ("f16", "f64")])
@pytest.mark.parametrize("mode", ROUNDERS)
def test_narrowing(to, source, mode):
    values = draw(source, 0, spread=28 if to == "f16" else 126, count=400)
    expected = [rounded(Fraction(float(value)), to, mode) for value in values]
    assert_same(apply(f"cvt.{mode}.{to}.{source} %y, %u", DTYPES[to], values), expected)


@pytest.mark.parametrize("t", ["f16", "bf16"])
def test_every_half_and_every_tie(t):
    halves = np.arange(2**16, dtype=np.uint16).view(DTYPES[t])
    assert_same(apply(f"cvt.f32.{t} %y, %u", "float32", halves), halves)
    ties = halves[:-1].astype(np.float32) / 2 + halves[1:].astype(np.float32) / 2
    assert_same(apply(f"cvt.rn.{t}.f32 %y, %u", DTYPES[t], ties), ties.astype(DTYPES[t]))


@pytest.mark.parametrize(
    ("t", "dtype"),
    [
        ("e4m3", ml_dtypes.float8_e4m3fn),
        ("e5m2", ml_dtypes.float8_e5m2),
        ("e2m3", ml_dtypes.float6_e2m3fn),
        ("e3m2", ml_dtypes.float6_e3m2fn),
    ],
)
def test_tiny_floats(t, dtype):
    codes = np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=np.uint8)
    assert_same(
        apply(f"cvt.rn.f16x2.{t}x2 %y, %u", "uint32", codes.view(np.uint16)).view(np.float16),
        codes.view(dtype),
    )
    values, limit = draw("f32", 0, spread=18, count=2000), float(ml_dtypes.finfo(dtype).max)
    packed = apply(f"cvt.rn.satfinite.{t}x2.f32 %y, %u, %v", "uint16", values[1::2], values[::2])
    assert_same(packed.view(dtype), values.clip(-limit, limit).astype(dtype))


def test_four_bit_floats():
    values = draw("f32", 0, spread=3)
    code = ".reg .b8 %b; cvt.rn.satfinite.e2m1x2.f32 %b, %u, %v; cvt.rn.f16x2.e2m1x2 %y, %b"
    assert_same(
        apply(code, "uint32", values[1::2], values[::2]).view(np.float16),
        values.clip(-6, 6).astype(ml_dtypes.float4_e2m1fn),
    )


@pytest.mark.parametrize("dtype", [np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64])
@pytest.mark.parametrize("mode", ROUNDERS)
def test_integers(dtype, mode):
    info = np.iinfo(dtype)
    integer = f"{'s' if info.min else 'u'}{info.bits}"
    integers = np.random.default_rng(0).integers(info.min, info.max, 60, dtype)
    for t in ("bf16", "f32", "f64"):
        expected = [rounded(Fraction(int(value)), t, mode) for value in integers]
        assert_same(apply(f"cvt.{mode}.{t}.{integer} %y, %u", DTYPES[t], integers), expected)
    for t in ("f32", "f64"):
        values = np.concatenate([draw(t, 0, spread=70), np.array([0.5, 1.5, -2.5, info.max], DTYPES[t])])
        expected = [min(max(ROUNDERS[mode](float(value)), info.min), info.max) for value in values]
        assert apply(f"cvt.{mode}i.{integer}.{t} %y, %u", dtype, values).tolist() == expected


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("ex2", np.exp2),
        ("lg2", np.log2),
        ("sin", np.sin),
        ("cos", np.cos),
        ("tanh", np.tanh),
        ("sqrt", np.sqrt),
        ("rcp", np.reciprocal),
        ("rsqrt", lambda x: 1 / np.sqrt(x)),
    ],
)
def test_approximations(name, reference):
    values = np.concatenate([draw("f32", 0, spread=9), np.array([0, np.inf, -np.inf, np.nan], np.float32)])
    expected = reference(values.astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(apply(f"{name}.approx.f32 %y, %u", "float32", values), expected, rtol=3e-7)


NAN, TINY = math.nan, 2.0**-140


@pytest.mark.parametrize(
    ("code", "a", "b", "expected"),
    [
        ("min.f32 %y, %u, %v", NAN, 2, 2),
        ("max.f32 %y, %u, %v", 2, NAN, 2),
        ("max.NaN.f32 %y, %u, %v", 2, NAN, NAN),
        ("min.f32 %y, %u, %v", 0.0, -0.0, -0.0),
        ("max.f32 %y, %u, %v", -0.0, 0.0, 0.0),
        ("max.xorsign.abs.f32 %y, %u, %v", 5, -2, -5),
        ("sub.f32 %y, %u, %v", math.inf, math.inf, NAN),
        ("add.f32 %y, %u, %v", TINY, TINY, 2 * TINY),
        ("mul.ftz.f32 %y, %u, %v", -TINY, 2.0**100, -0.0),
        ("mul.ftz.f32 %y, %u, %v", 2.0**-70, 2.0**-70, 0),
        ("add.sat.f32 %y, %u, %v", 0.75, 0.5, 1),
        ("cvt.sat.f32.f32 %y, %u", NAN, 0, 0),
        ("cvt.rzi.s32.f32 %y, %u", NAN, 0, 0),
        ("cvt.rni.f32.f32 %y, %u", 2.5, 0, 2),
        ("cvt.rna.tf32.f32 %y, %u", 1 + 2**-11, 0, 1 + 2**-10),
        ("cvt.rn.tf32.f32 %y, %u", 1 + 2**-11, 0, 1),
        ("copysign.f32 %y, %u, %v", -1, 3, -3),
        ("set.ltu.f32.f32 %y, %u, %v", NAN, 0, 1),
        ("set.ne.f32.f32 %y, %u, %v", NAN, 0, 0),
        ("testp.subnormal.f32 %p1, %u; selp.f32 %y, 1.5e+1, 0d4000000000000000, %p1", TINY, 0, 15),
        (
            "testp.finite.f32 %p1, %u; setp.nan.or.f32 %p1, %v, %v, !%p1; selp.f32 %y, 1.0, -2.0, %p1",
            1,
            1,
            -2,
        ),
    ],
)
def test_special_values(code, a, b, expected):
    bits = apply(code, "uint32", np.float32([a]), np.float32([b]))[0]
    assert bits == (0x7FFFFFFF if math.isnan(expected) else np.float32(expected).view(np.uint32))
