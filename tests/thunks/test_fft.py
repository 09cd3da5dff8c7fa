"""Fourier transforms, against NumPy."""

import numpy as np
import pytest

from tests.support.encode import copy, thunk
from tests.thunks.arrays import DTYPES, Arrays, draw, wide


def fft(kind, lengths, source, result):
    buffers = {"input_buffer": source, "output_buffer": result, "input_shape": source, "output_shape": result}
    return thunk("fft", fft_type=kind, fft_length=lengths, **buffers)


@pytest.mark.parametrize(("real", "complex_"), [("f32", "c64"), ("f64", "c128")])
def test_every_kind_and_rank(xrt, mode, real, complex_):
    program = Arrays()
    for batch, lengths in [((), (16,)), ((2, 3), (15,)), ((2,), (6, 10)), ((2,), (3, 4, 5))]:
        axes = range(-len(lengths), 0)
        x, z = draw(real, *batch, *lengths), draw(complex_, *batch, *lengths)
        half = np.fft.rfftn(wide(x), axes=axes).astype(DTYPES[complex_])
        for kind, source, result in [
            ("fft", z, program.expect(complex_, np.fft.fftn(wide(z), axes=axes))),
            ("ifft", z, program.expect(complex_, np.fft.ifftn(wide(z), axes=axes))),
            ("rfft", x, program.expect(complex_, half)),
            ("irfft", half, program.expect(real, x)),
        ]:
            program.add(fft(kind, lengths, program.given(source), result))
    program.check(xrt, mode)


def test_a_transform_to_real_numbers_keeps_its_input(xrt, mode):
    program = Arrays()
    x = draw("f32", 3, 8)
    half = np.fft.rfft(x)
    source = program.given(half)
    program.add(
        fft("irfft", [8], source, program.expect("f32", x)), copy(source, program.expect("c64", half))
    )
    program.check(xrt, mode)


@pytest.mark.parametrize(
    ("kind", "lengths", "result", "words"),
    [
        ("fft", [8], "c64[2,4]", "transform's lengths"),
        ("fft", [4], "c64[3,4]", "transform's lengths"),
        ("irfft", [8], "f32[2,8]", "transform's lengths"),
        ("rfft", [4], "c64[2,3]", "no transform of kind 2 takes c64 to c64"),
        ("fft", [1, 1, 2, 4], "c64[2,4]", "cuFFT takes 1 to 3"),
        ("fft", [4], "c64[2,4]{0,1}", "row-major"),
    ],
)
def test_refusals(xrt, kind, lengths, result, words):
    program = Arrays()
    program.add(fft(kind, lengths, program.given(draw("c64", 2, 4)), program.output(result)))
    assert words in program.refused(xrt)


def test_addresses_follow_buffers_and_contexts(mode):
    program = Arrays()
    x = draw("f32", 3, 8)
    program.add(fft("irfft", [8], program.given(np.fft.rfft(x)), program.expect("f32", x)))
    program.check_requests(mode)
