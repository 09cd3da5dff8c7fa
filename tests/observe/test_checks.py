"""`xrt run --check`, and saved checksums."""

import dataclasses

import ml_dtypes
import numpy as np
import pytest

from tests.support.cases import fixture
from tests.support.command import CommandError
from tests.support.encode import Executable, copy, elementwise, thunk

FLOATS = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f8e4m3": ml_dtypes.float8_e4m3,
    "f8e3m4": ml_dtypes.float8_e3m4,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "f8e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f8e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "f8e8m0fnu": ml_dtypes.float8_e8m0fnu,
}


def copying(kind, values):
    program = Executable()
    shape = f"{kind}[{len(values)}]"
    program.add(copy(program.constant(shape, values), program.temporary(shape)))
    return program


def verdict(values):
    first = np.flatnonzero(~np.isfinite(values))[0]
    counts = f"{np.isnan(values).sum()} NaN and {np.isinf(values).sum()} infinite values"
    return f"it wrote {counts} among {len(values)} of", f"the first at element {first}"


@pytest.mark.parametrize("kind", FLOATS)
def test_every_value_of_the_small_types(xrt, kind):
    size = np.dtype(FLOATS[kind]).itemsize
    values = np.arange(256**size, dtype=f"u{size}").view(FLOATS[kind])
    message = copying(kind, values).refusal(xrt, [], "--check")
    with np.errstate(invalid="ignore"):
        assert all(part in message for part in verdict(values.astype(np.float32)))


@pytest.mark.parametrize(("kind", "dtype"), [("f32", "f4"), ("f64", "f8"), ("c64", "c8"), ("c128", "c16")])
def test_large_types(xrt, kind, dtype):
    values = np.array([0, np.finfo(dtype).max, -np.inf, np.nan, -np.nan, 1], dtype)
    message = copying(kind, values).refusal(xrt, [], "--check")
    assert all(part in message for part in verdict(values))


def test_integers_and_allowed_infinities_pass(xrt):
    assert copying("s32", np.full(4, -1, np.int32)).run(xrt, [], "--check") == []
    assert copying("f32", np.full(4, -np.inf, np.float32)).run(xrt, [], "--check=nan") == []


def countdown():
    """Four times, takes 1 from x and then its root; and copies the last root."""
    program = Executable()
    x, root = program.donated("f32[2]"), program.temporary("f32[2]")
    body = [
        elementwise("sub.f32 %y, %a, 1.0;", x, x, name="lower"),
        elementwise("sqrt.rn.f32 %y, %a;", root, x, name="root"),
    ]
    program.add(thunk("while", body_thunk_sequence=body, trip_count=4), copy(root, program.output("f32[2]")))
    return program


def test_names_the_first_thunk_and_its_iteration(xrt, tmp_path):
    message = countdown().refusal(xrt, [np.float32([9, 2])], "--check", "--trace", tmp_path / "trace.json")
    assert (tmp_path / "trace.json").read_text().count('"root"') == 4
    assert "thunk 2 (custom_kernel root): in iteration 2: it wrote 1 NaN" in message


def test_what_a_thunk_leaves_alone_is_not_its_fault(xrt):
    program = Executable()
    floats = program.temporary("f32[4]")
    integers = dataclasses.replace(floats, shape=program.temporary("s32[4]").shape)
    partial = elementwise("mov.b32 %y, 0;", floats)
    partial.custom_kernel_thunk.custom_kernel.thread_dims.coordinates.x = 2
    program.add(copy(program.constant("s32[4]", np.full(4, -1, np.int32)), integers), partial)
    assert program.run(xrt, [], "--check") == []


@pytest.mark.parametrize(
    "name",
    [
        "0.10.2/conv_forward",
        "0.10.2/gemm_layouts_cublas",
        "0.10.2/host_offload",
        "0.10.2/scan_layers",
        "0.10.2/triangular_solve",
        "0.12.1/linalg_batched",
        "0.12.1/peer_all_reduce",
        "0.9.2/send_recv",
    ],
)
def test_no_false_alarm(xrt, tmp_path, name):
    assert xrt.fault(fixture(name), "--save-checksums", tmp_path / "sums") is None
    reordered = dataclasses.replace(xrt, environment={"XRT_EMULATOR_SEED": "7"})
    assert reordered.fault(fixture(name), "--check", "--compare-checksums", tmp_path / "sums") is None


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("mlp_cublas", "gemm"),
        ("mlp_cublaslt", "cublas_lt_matmul"),
        ("conv_forward", "convolution"),
        ("fft", "fft"),
    ],
)
def test_libraries_are_checked(xrt, name, kind):
    case = fixture(f"0.9.2/{name}" if kind == "gemm" else f"0.10.2/{name}")
    huge = {
        key: np.full_like(array, 3e38) if array.dtype == "f4" else array for key, array in case.inputs.items()
    }
    with pytest.raises(CommandError, match=rf"\({kind} .*it wrote"):
        xrt.run(case.model, huge, "--check")


def test_names_the_first_thunk_that_differs(xrt, tmp_path):
    def program():
        made = Executable()
        same, other = made.input("f32[2]"), made.input("f32[2]")
        made.add(
            *(
                copy(source, made.output("f32[2]"), name=name)
                for source, name in ((same, "a"), (other, "b"), (other, "c"))
            )
        )
        return made

    values, sums = np.float32([1, 2]), tmp_path / "sums"
    program().run(xrt, [values, values], "--save-checksums", sums)
    message = program().refusal(xrt, [values, values[::-1].copy()], "--compare-checksums", sums)
    assert message.endswith("is thunk 1 (device_to_device_copy b), rank 0")
    assert "another executable" in countdown().refusal(xrt, [values], "--compare-checksums", sums)

    lines = sums.read_text().splitlines(keepends=True)
    for damaged, reason in (
        (lines[:-1], "ends before thunk 2"),
        (lines * 2, "goes on"),
        (lines[1:], "not a file from"),
    ):
        sums.write_text("".join(damaged))
        assert reason in program().refusal(xrt, [values, values], "--compare-checksums", sums)
