"""Models that cannot run: each gets its cause and its remedy, soon and in little memory."""

import dataclasses
import pickle
import struct
import zlib

import pytest

from tests.cli.support import failure
from tests.support.cases import FIXTURES, fixture
from tests.support.command import is_sanitized
from tests.support.tensors import assert_close

REFUSALS = {
    "legacy_no_thunks": ["xla_gpu_experimental_aot_compiled_thunks"],
    "cpu_executable": ["compiled for the CPU", "CUDA build of JAX"],
    "built_for_sm100": ["sm_100", "sm_90"],
    "cudnn_graph_missing": ["cuDNN", "graph", "GPU"],
    "no_ptx": ["xla_gpu_generate_line_info"],
}
ADD = fixture("0.10.2/add")


@pytest.mark.parametrize("model", sorted((FIXTURES / "refuse").glob("*.xla")), ids=lambda path: path.stem)
def test_real_files_that_cannot_run(xrt, model):
    h100 = dataclasses.replace(xrt, environment={"XRT_EMULATOR_CAPABILITY": "90"})
    message = failure(h100, "run", model, "--device", "emulator")
    assert all(words in message for words in REFUSALS[model.stem]), message


@pytest.mark.parametrize("command", ["run", "inspect"])
def test_paths_that_are_not_models(xrt, tmp_path, command):
    (tmp_path / "cut").write_bytes(ADD.model.read_bytes()[:2000])
    assert "cut: the file is truncated" in failure(xrt, command, tmp_path / "cut")
    assert "No such file" in failure(xrt, command, tmp_path / "absent")
    assert "give it as the inputs" in failure(xrt, command, ADD.inputs_file)


@pytest.mark.parametrize("protocol", [3, 4, 5])
def test_a_pickle_of_all_that_serialize_returns(xrt, tmp_path, protocol):
    case = fixture("wrappers/pickle")
    (tmp_path / "model").write_bytes(
        pickle.dumps((case.model.read_bytes(), {"in": (1.5, [None])}, int), protocol)
    )
    assert_close(xrt.run(tmp_path / "model", case.inputs_file), case.expected, case.tolerance)


def zlib_zeros(mebibytes):
    compressor = zlib.compressobj(9)
    first, block = (compressor.compress(bytes(2**20)) + compressor.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    return first + block * (mebibytes - 1)


def zstd_zeros(mebibytes, states_size):
    header = b"\xc0\x38" + struct.pack("<Q", (mebibytes << 20) + 1) if states_size else b"\x00\x38"
    run_of_128_kib = struct.pack("<I", 2**17 << 3 | 2)
    first_field = b"\x08\0\0\x0a"
    return b"\x28\xb5\x2f\xfd" + header + first_field + run_of_128_kib * (8 * mebibytes) + b"\x01\0\0"


BOMBS = {
    "zlib": (zlib_zeros(4096), "not an XLA:GPU executable"),
    "zstd": (zstd_zeros(16384, states_size=False), "expands past the limit"),
    "zstd with a size": (zstd_zeros(16384, states_size=True), "expands past the limit"),
}


@pytest.mark.parametrize("kind", BOMBS)
def test_a_decompression_bomb_is_refused_under_a_memory_cap(xrt, tmp_path, kind):
    content, words = BOMBS[kind]
    (tmp_path / "bomb").write_bytes(content)
    # A sanitizer reserves terabytes of address space, so it takes the cap as an option instead.
    if not is_sanitized():
        capped = dataclasses.replace(xrt, launcher=("prlimit", f"--as={128 << 20}"))
    else:
        capped = dataclasses.replace(xrt, environment={"ASAN_OPTIONS": "max_allocation_size_mb=128"})
    assert words in failure(capped, "inspect", tmp_path / "bomb")
