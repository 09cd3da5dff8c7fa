"""NVIDIA's cuBLASLt, with no GPU, accepts every descriptor and attribute of every product."""

import functools

import pytest

from tests.thunks import test_blas


def check_calls(cublas_lt, run):
    calls = cublas_lt.observe(run)
    assert [call for call in calls if call["status"]] == []
    kinds = ("MatrixLayout", "MatmulDesc", "MatmulPreference")
    assert {call["call"] for call in calls} == {
        f"cublasLt{kind}{verb}" for kind in kinds for verb in ("Create", "SetAttribute")
    }


def run_case(case, xrt):
    assert xrt.fault(case, "--mode", "stream") is None


def test_every_stored_case(cublas_lt, cases_by_library, subtests):
    for case in cases_by_library["cuBLASLt"]:
        with subtests.test(str(case)):
            check_calls(cublas_lt, functools.partial(run_case, case))


@pytest.mark.parametrize(
    "test",
    [
        test_blas.test_every_epilogue,
        test_blas.test_fp8_with_scales_bias_and_maximum,
        test_blas.test_matmul_honours_transposition,
    ],
)
def test_epilogues_and_scales(cublas_lt, test):
    check_calls(cublas_lt, lambda xrt: test(xrt, "stream"))
