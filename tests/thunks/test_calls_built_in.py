"""Callbacks, prints, assertions and jaxlib's elementwise kernels."""

import math

import ml_dtypes
import numpy as np
import pytest

from tests.ffi.calls import PLAIN, call, shape_of
from tests.support.encode import Executable


def callback(operands, results, index):
    return call("xla_ffi_python_gpu_callback", operands, results, index=np.uint64(index))


def test_callbacks_see_row_major_arrays_without_tokens(xrt, mode):
    program = Executable()
    x, middle, y = program.input("u8[2,3]{0,1}"), program.temporary("u8[2,3]"), program.output("u8[2,3]{0,1}")
    program.add(callback([None, x], [None, middle], 10), callback([middle], [y], 20))
    array = np.uint8([[5, 3, 1], [9, 8, 0]])
    (result,) = program.run(xrt, [array], "--mode", mode, "--ffi", f"{PLAIN}:callback=add_index")
    np.testing.assert_array_equal(result, array + 30 + 2 * np.arange(6).reshape(2, 3))


def test_a_callback_of_its_own_wins_and_can_fail(xrt, mode):
    program = Executable()
    x = program.temporary("u8[4]")
    program.add(callback([x], [], 0), callback([x, x], [], 1))
    options = ["--ffi", f"{PLAIN}:callback.1=give_up", "--ffi", f"{PLAIN}:callback=add_index", "--mode", mode]
    assert "callback 1 failed: 2 arguments are too many" in program.refusal(xrt, [], *options)


def test_prints_come_in_order(xrt, mode, tmp_path):
    arrays = [
        np.float32([[1.5, -2], [np.inf, 0.125]]),
        np.array(-3, np.int8),
        np.array([0.5, -6e-8], np.float16),
        np.array([-40], ml_dtypes.bfloat16),
        np.array([True, False]),
        np.complex128([1 - 2j]),
        np.arange(300, dtype=np.uint16),
    ]
    program = Executable()
    buffers = [program.constant(shape_of(array), array) for array in arrays]
    packed = program.constant("s4[2]", np.uint8([0xF7]))
    program.add(
        call("__xla_gpu_debug_print", buffers[:2], [None], format="$1 and $0 cost $9, 5%d"),
        callback([*buffers[2:6], packed], [None], 4),
        call("NopReturnToken", [None], [None], version=1),
        call("__xla_gpu_debug_print", buffers[6:], [None], format="$0"),
    )
    result = xrt("run", program.write(tmp_path / "model.xla"), "--device", xrt.device, "--mode", mode)
    assert result.stderr.splitlines()[-3:] == [
        "s8[] -3 and f32[2,2] {{1.5, -2}, {inf, 0.125}} cost $9, 5%d",
        "callback 4: f16[2] {0.5, -5.9605e-08} bf16[1] {-40} pred[2] {true, false} c128[1] {(1, -2)} "
        "s4[2] {7, -1}",
        f"u16[300] {{{', '.join(map(str, range(256)))}, ...}}",
    ]


def test_an_assertion_is_a_status(xrt, mode):
    program = Executable()
    program.add(call("__xla_gpu_assert", [program.input("pred[]")], [None], error_msg="x must be positive"))
    assert program.run(xrt, [np.array(True)], "--mode", mode) == []
    assert "assertion failed: x must be positive" in program.refusal(xrt, [np.array(False)], "--mode", mode)


def test_threefry_gives_the_published_answers(xrt, mode):
    # Random123's known answers: two key words, two counter words and two result words.
    known = [
        [0, 0, 0, 0, 0x6B200159, 0x99BA4EFE],
        [0xFFFFFFFF] * 4 + [0x1CB996FC, 0xBB002BE7],
        [0x13198A2E, 0x03707344, 0x243F6A88, 0x85A308D3, 0xC4923A9C, 0x483DF7A0],
    ]
    words = np.tile(np.uint32(known).T, 100).copy()
    program = Executable()
    inputs = [program.input("u32[300]") for _ in range(4)]
    program.add(call("cu_threefry2x32_ffi", inputs, [program.output("u32[300]") for _ in range(2)]))
    np.testing.assert_array_equal(program.run(xrt, list(words[:4]), "--mode", mode), words[4:])


def gamma_function(xrt, target, array):
    program = Executable()
    program.add(call(target, [program.input(shape_of(array))], [program.output(shape_of(array))]))
    return program.run(xrt, [array])[0].astype(np.float64)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_gamma_functions(xrt, dtype):
    tolerance = 8 * float(ml_dtypes.finfo(dtype).eps)
    points = [0.125, 1, 4.5, 200, -0.5]
    logarithms = gamma_function(xrt, "cu_lgamma_ffi", np.array([*points, 0, -3, np.nan], dtype))
    np.testing.assert_allclose(logarithms, [*map(math.lgamma, points), np.inf, np.inf, np.nan], tolerance)

    at_half = -np.euler_gamma - 2 * math.log(2)
    known = {
        1: -np.euler_gamma,
        0.5: at_half,
        -1.5: at_half + 2 + 2 / 3,
        -0.75: -np.euler_gamma - math.pi / 2 - 3 * math.log(2) + 4 / 3,
        30: math.fsum(1 / k for k in range(1, 30)) - np.euler_gamma,
        0: -np.inf,
        -2: np.nan,
        np.inf: np.inf,
    }
    derivatives = gamma_function(xrt, "cu_digamma_ffi", np.array(list(known), dtype))
    np.testing.assert_allclose(derivatives, list(known.values()), tolerance)
