"""Queues, channels, and computations on the host."""

import subprocess

import ml_dtypes
import numpy as np
import pytest

from tests.support.command import BUILD
from tests.support.encode import Executable, elementwise, thunk
from tests.thunks.hlo import Module

SUM = "add.s32 %y, %a, %b;"
TYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "pred": np.bool_,
}
TYPES |= {"s8": np.int8, "s32": np.int32, "s64": np.int64, "u8": np.uint8, "u32": np.uint32}


def run_application(test, program, mode, tmp_path):
    command = [BUILD / "tests/bin/host_application", test, program.write(tmp_path / "model.xla"), mode]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "1 test(s) run" in result.stdout


def test_infeed_and_outfeed(mode, tmp_path):
    program = Executable()
    a, b, total = program.temporary("s32[4]"), program.temporary("s32[4]"), program.output("s32[4]")
    body = [
        thunk("infeed", dest_slices=[a, b]),
        elementwise(SUM, total, a, b),
        thunk("outfeed", source_slices=[total]),
    ]
    program.add(thunk("while", body_thunk_sequence=body, trip_count=3))
    run_application("feed", program, mode, tmp_path)


def test_sends_and_receives(mode, tmp_path):
    program = Executable()
    x, reply, y = program.input("s32[4]"), program.temporary("s32[4]"), program.output("s32[4]")
    program.add(
        thunk("host_recv", shape=reply, buffer=reply, channel_id=8),
        thunk("host_send", shape=reply, buffer=reply, channel_id=7, device_constraint=5),
        thunk("host_send", shape=x, buffer=x, channel_id=7, device_constraint=0),
        thunk("host_recv_done", channel_id=8),
        thunk("host_send_done", channel_id=7),
        elementwise(SUM, y, x, reply),
    )
    run_application("channels", program, mode, tmp_path)


def test_each_request_has_a_new_seed(mode, tmp_path):
    program = Executable()
    program.add(
        thunk("rng_seed", dest_buffer=program.output("u64[]")),
        thunk("memzero", dest_buffer=program.output("u8[]")),
    )
    run_application("seeds", program, mode, tmp_path)


def on_host(module, arguments, results, between=()):
    start = thunk(
        "host_execute_start",
        executable_proto={"hlo_module": module.finished()},
        args=arguments,
        results=results,
    )
    return [start, *between, thunk("host_execute_done")]


def test_a_handler_replaces_the_evaluator_and_overlaps_with_the_device(mode, tmp_path):
    program, module = Executable(), Module()
    x, y, other = program.input("s32[4]"), program.output("s32[4]"), program.output("s32[4]")
    module("sort", "s32[4]", *module.parameters("s32[4]"))
    program.add(*on_host(module, [x], [y], [elementwise(SUM, other, x, x)]))
    run_application("handler", program, mode, tmp_path)


def shape_of(array):
    (name,) = (name for name, dtype in TYPES.items() if array.dtype == dtype)
    return f"{name}[{','.join(map(str, array.shape))}]"


def check(xrt, module, arrays, expected, tolerance=0):
    """`expected` gives each result's instruction and value."""
    program = Executable()
    module("tuple", [module.shapes[result] for result in expected], *expected)
    inputs = [program.input(shape_of(array)) for array in arrays]
    program.add(*on_host(module, inputs, [program.output(module.shapes[result]) for result in expected]))
    names = {entry["id"]: entry["name"] for entry in module.computations[-1]["instructions"]}
    for actual, (result, wanted) in zip(program.run(xrt, arrays), expected.items(), strict=True):
        assert actual.shape == wanted.shape
        if tolerance:
            np.testing.assert_allclose(
                actual.astype(float), wanted.astype(float), tolerance, err_msg=names[result]
            )
        else:
            np.testing.assert_array_equal(actual.astype(float), wanted.astype(float), err_msg=names[result])


UNARY = {"abs": np.abs, "negate": np.negative, "sign": np.sign, "ceil": np.ceil, "floor": np.floor}
UNARY |= {"sqrt": np.sqrt, "rsqrt": lambda x: 1 / np.sqrt(x), "cbrt": np.cbrt, "round-nearest-even": np.rint}
UNARY |= {"exponential": np.exp, "exponential-minus-one": np.expm1, "log": np.log, "log-plus-one": np.log1p}
UNARY |= {
    "sine": np.sin,
    "cosine": np.cos,
    "tan": np.tan,
    "tanh": np.tanh,
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
}
BINARY = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "maximum": np.maximum,
    "minimum": np.minimum,
}
REAL_BINARY = {**BINARY, "divide": np.divide, "remainder": np.fmod, "power": np.power, "atan2": np.arctan2}
COMPARISONS = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}


@pytest.mark.parametrize("name", ["f16", "bf16", "f32", "f64"])
def test_floating_point_operations(xrt, name):
    a = np.array([0.5, -2.5, 3, 1e-6, 60000, np.nan, -np.inf, 0], TYPES[name])
    b = np.array([2, 3, 3, 1e-2, 60000, 1, 2, -4], TYPES[name])
    module, shape = Module(), shape_of(a)
    x, y = module.parameters(shape, shape)
    wide = a.astype(float), b.astype(float)
    with np.errstate(all="ignore"):
        expected = {module(op, shape, x): f(wide[0]).astype(a.dtype) for op, f in UNARY.items()}
        expected |= {module(op, shape, x, y): f(*wide).astype(a.dtype) for op, f in REAL_BINARY.items()}
    expected |= {
        module("compare", "pred[8]", x, y, comparison_direction=way): f(*wide)
        for way, f in COMPARISONS.items()
    }
    expected[module("is-finite", "pred[8]", x)] = np.isfinite(wide[0])
    expected[module("convert", "s8[8]", x)] = np.array([0, -2, 3, 0, 127, 0, -128, 0])
    expected[module("convert", "u8[8]", x)] = np.array([0, 0, 3, 0, 255, 0, 0, 0])
    ordered = module("compare", "pred[8]", x, y, comparison_direction="GT", comparison_type="TOTALORDER")
    expected[ordered] = np.array([0, 0, 0, 0, 0, 1, 0, 1])
    check(xrt, module, [a, b], expected, 1e-14)


def test_integer_operations(xrt):
    a, b = np.array([-128, -7, 7, 100, 5, -1], np.int8), np.array([-1, 2, 0, 100, 3, 7], np.int8)
    module = Module()
    x, y = module.parameters("s8[6]", "s8[6]")
    logic = {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
    expected = {module(op, "s8[6]", x, y): f(a, b) for op, f in (BINARY | logic).items()}
    expected |= {
        module(op, "s8[6]", x): f(a) for op, f in {"abs": np.abs, "sign": np.sign, "not": np.invert}.items()
    }
    for op, values in {
        "divide": [-128, -3, -1, 1, 1, 0],
        "remainder": [0, -1, 7, 0, 2, -1],
        "power": [0, 49, 1, 0, 125, -1],
        "shift-left": [0, -28, 7, 0, 40, -128],
        "shift-right-logical": [0, 62, 7, 0, 0, 1],
        "shift-right-arithmetic": [-1, -2, 7, 0, 0, -1],
    }.items():
        expected[module(op, "s8[6]", x, y)] = np.array(values)
    expected[module("popcnt", "s8[6]", x)] = np.array([1, 6, 3, 3, 2, 8])
    expected[module("count-leading-zeros", "s8[6]", x)] = np.array([0, 0, 5, 1, 5, 0])
    expected[module("bitcast-convert", "u8[6]", x)] = a.view(np.uint8)
    expected[module("convert", "f32[6]", x)] = a
    less = module("compare", "pred[6]", x, y, comparison_direction="LT")
    expected[module("select", "s8[6]", less, y, x)] = np.maximum(a, b)
    low, high = (module("convert", "s8[]", module.scalar(value)) for value in (1, 6))
    expected[module("clamp", "s8[6]", low, x, high)] = a.clip(1, 6)
    check(xrt, module, [a, b], expected)


def test_movement(xrt):
    a = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    module = Module()
    (x,) = module.parameters("f32[2,3,4]")
    starts = [module.scalar(value) for value in (1, 9, 1)]
    part = module("slice", "f32[1,2,2]", x, slice_dimensions=[(1, 2, 1), (0, 3, 2), (1, 4, 2)])
    updated = a.copy()
    updated[1:, 1:, 1:3] = a[1:, ::2, 1::2]
    pair = module("tuple", ["f32[2,3,4]", "f32[1,2,2]"], x, part)
    padded = np.full((2, 6, 3), 7, np.float32)
    padded[:, 1::2] = a[:, :, 1:]
    expected = {
        module("pad", "f32[2,6,3]", x, module.scalar(7.0), padding_config=[(0, 0), (1, 1), (-1, 0)]): padded,
        module("get-tuple-element", "f32[1,2,2]", pair, tuple_index=1): a[1:, ::2, 1::2],
        module("transpose", "f32[4,2,3]", x, dimensions=[2, 0, 1]): a.transpose(2, 0, 1),
        module("reshape", "f32[4,6]{0,1}", x): a.reshape(4, 6),
        module("broadcast", "f32[2,5,3,4]", x, dimensions=[0, 2, 3]): np.broadcast_to(
            a[:, None], (2, 5, 3, 4)
        ),
        module("reverse", "f32[2,3,4]", x, dimensions=[0, 2]): a[::-1, :, ::-1],
        module("concatenate", "f32[2,6,4]", x, x, dimensions=[1]): np.concatenate([a, a], 1),
        module("iota", "s32[2,3]", dimensions=[1]): np.array([[0, 1, 2]] * 2),
        module("dynamic-slice", "f32[1,2,2]", x, *starts): a[1:, 1:, 1:3],
        module("dynamic-update-slice", "f32[2,3,4]", x, part, *starts): updated,
    }
    check(xrt, module, [a], expected)


def test_reduce_dot_and_call(xrt):
    a, b = (np.random.default_rng(seed).normal(size=(2, 3, 4)).astype(np.float32) for seed in (0, 1))
    module = Module()
    module("add", "f32[]", *module.parameters("f32[]", "f32[]"))
    plus = module.end()
    best, best_at, value, at = module.parameters("f32[]", "s32[]", "f32[]", "s32[]")
    wins = module("compare", "pred[]", value, best, comparison_direction="GT")
    module(
        "tuple",
        ["f32[]", "s32[]"],
        module("select", "f32[]", wins, value, best),
        module("select", "s32[]", wins, at, best_at),
    )
    larger = module.end()

    x, y = module.parameters("f32[2,3,4]", "f32[2,3,4]")
    total = module(
        "reduce", "f32[]", x, module.scalar(0.0), dimensions=[0, 1, 2], called_computation_ids=[plus]
    )
    places = module("iota", "s32[2,3,4]", dimensions=[1])
    initial = module.scalar(-99.0), module.scalar(0)
    found = module(
        "reduce",
        ["f32[2,4]", "s32[2,4]"],
        x,
        places,
        *initial,
        dimensions=[1],
        called_computation_ids=[larger],
    )
    expected = {
        module("call", "f32[]", total, total, called_computation_ids=[plus]): 2 * a.sum(),
        module("get-tuple-element", "s32[2,4]", found, tuple_index=1): a.argmax(1),
        module("dot", "f32[2,4,4]", x, y, dot_dimension_numbers=([1], [1], [0], [0])): np.einsum(
            "bki,bkj->bij", a, b
        ),
    }
    check(xrt, module, [a, b], expected, 1e-4)


def refusal(xrt, module):
    program = Executable()
    program.add(*on_host(module, [program.temporary("f32[4]")], [program.output("f32[4]")]))
    return program.refusal(xrt)


def test_missing_operations_are_listed_together(xrt):
    module = Module()
    (x,) = module.parameters("f32[4]")
    module("sort", "f32[4]", module("real", "f32[4]", module("convert", "c64[4]", x)))
    message = refusal(xrt, module)
    assert all(text in message for text in ("operation sort", "HLO on c64", "xrt_registry_add_computation"))


@pytest.mark.parametrize(
    ("opcode", "shape", "fields"),
    [
        ("negate", "f32[5]", {}),
        ("reshape", "f32[5]", {}),
        ("broadcast", "f32[5]", {"dimensions": [0]}),
        ("transpose", "f32[4,4]", {"dimensions": [0, 0]}),
        ("slice", "f32[4]", {"slice_dimensions": [(1, 5, 1)]}),
        ("concatenate", "f32[8]", {"dimensions": [0]}),
        ("call", "f32[4]", {"called_computation_ids": [0]}),
    ],
)
def test_instructions_that_would_leave_their_operands_are_refused(xrt, opcode, shape, fields):
    module = Module()
    module(opcode, shape, *module.parameters("f32[4]"), **fields)
    assert "does not fit its operands" in refusal(xrt, module)
