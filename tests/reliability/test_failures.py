"""Every allocation and CUDA call fails in turn, on a model of each family."""

import dataclasses

import pytest

from tests.reliability.sweep import sweep
from tests.support.cases import FIXTURES
from tests.support.command import BUILD
from tests.support.encode import PINNED_HOST, Executable, copy, thunk
from tests.thunks.test_slices import accumulate, fusion, loop

EMULATED = BUILD / "lib" / "xrt-emulator"


def model(name):
    return FIXTURES / name if name.startswith("models/") else FIXTURES / name / "model.xla"


def check(result):
    assert result.returncode == 0, result.stdout
    assert all(int(count) > 0 for count in result.stdout.split())


@pytest.mark.parametrize("name", ["models/accumulator", "0.10.2/cond_switch"])
def test_results_are_right_after_any_failure(name, mode):
    check(sweep(model(name), mode))


@pytest.mark.parametrize(
    "name",
    [
        "0.10.2/nested_control",
        "0.10.2/host_compute",
        "0.10.2/fft",
        "0.10.2/conv_engine_named",
        "0.10.2/linalg_solve",
        "0.10.2/select_k",
        "0.9.2/two_streams",
        "0.9.2/mlp_cublas",
    ],
)
def test_nothing_leaks_after_any_failure(name, mode):
    check(sweep(model(name), mode, computes=False))


def test_moving_slices(mode, tmp_path):
    program = Executable()
    x, y = program.input("s32[3,4]"), program.output("s32[3,4]")
    by_table, by_stride = {"loop_index": 0, "table": [32, 0, 16]}, {"loop_index": 0, "byte_stride": 16}
    moves = [fusion(x, y, by_table, by_stride, work) for work in (copy, accumulate)]
    program.add(thunk("rng_seed", dest_buffer=program.output("u64[]")), loop(3, *moves))
    check(sweep(program.write(tmp_path / "model.xla"), mode, computes=False))


def test_pinned_buffers(tmp_path):
    program = Executable()
    x, y = program.input("s32[4]", PINNED_HOST), program.output("s32[4]")
    program.add(
        thunk("host_to_device_copy", copy_thunk={"source_buffer": x, "destination_buffer": y, "mem_size": 16})
    )
    check(sweep(program.write(tmp_path / "model.xla"), "graph", computes=False))


def test_tuning(tmp_path):
    check(sweep(model("0.10.2/mlp_cublaslt"), "graph", computes=False, tuning_cache=tmp_path / "cache.json"))


def test_observers():
    check(sweep(model("0.10.2/add"), "observed"))


def test_a_team():
    check(sweep(model("0.10.2/all_reduce"), "graph", computes=False))


def refusal_with(xrt, folder, name):
    """The loader finds the emulator as the driver, and what else the test has put in the folder."""
    (folder / "libcuda.so.1").symlink_to(EMULATED / "libcuda.so.1")
    result = dataclasses.replace(xrt, environment={"LD_LIBRARY_PATH": str(folder)})(
        "run", model(name), "--inputs", FIXTURES / name / "inputs.safetensors", "--device", "gpu"
    )
    assert result.returncode == 1
    return result.stderr


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize(
    ("name", "library", "version", "files"),
    [
        ("0.9.2/mlp_cublas", "cuBLAS", "12.0", ["libcublas.so.13", "libcublas.so.12"]),
        ("0.10.2/mlp_cublaslt", "cuBLASLt", "12.0", ["libcublasLt.so.13", "libcublasLt.so.12"]),
        ("0.10.2/conv_forward", "cuDNN", "9.0", ["libcudnn.so.9"]),
        ("0.10.2/fft", "cuFFT", "11.0", ["libcufft.so.12", "libcufft.so.11"]),
        ("0.10.2/linalg_solve", "cuSOLVER", "11.4", ["libcusolver.so.12", "libcusolver.so.11"]),
        ("0.10.2/all_reduce", "NCCL", "2.22", ["libnccl.so.2"]),
    ],
)
def test_a_missing_or_old_library_is_named(xrt, tmp_path, name, library, version, files, is_old):
    """An empty file hides any that is installed, and the driver stands in for one that lacks functions."""
    for file in files:
        if is_old:
            (tmp_path / file).symlink_to(EMULATED / "libcuda.so.1")
        else:
            (tmp_path / file).touch()
    refusal = refusal_with(xrt, tmp_path, name)
    assert (f"{library} is too old: it lacks" if is_old else f"cannot load {library}") in refusal
    assert f"install version {version} or later" in refusal


def test_an_old_driver_is_named(xrt):
    old = dataclasses.replace(xrt, environment={"XRT_EMULATOR_DRIVER_VERSION": "11080"})
    result = old("run", model("0.10.2/no_arguments"), "--device", "emulator")
    assert "the driver is for CUDA 11.8; install one for 12.0 or later" in result.stderr
