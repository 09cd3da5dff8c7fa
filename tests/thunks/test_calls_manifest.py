"""Custom calls that a model's manifest describes: prints, errors, functions and Mosaic GPU kernels."""

import json
import shutil

import ml_dtypes
import numpy as np
import pytest

from tests.ffi.calls import PLAIN, call, shape_of
from tests.support.command import PROJECT, CommandError
from tests.support.encode import Executable

FIXTURES = PROJECT / "tests" / "fixtures" / "jit"
X = np.arange(64 * 32, dtype=np.float32).reshape(64, 32)
SHIFT = ["--ffi", f"{PLAIN}:callback.shift=add_index"]


def edited(name, folder, edit):
    shutil.copytree(FIXTURES / name, folder, dirs_exist_ok=True)
    manifest = json.loads((folder / "model.json").read_text())
    edit(manifest["functions"][0]["variants"][0])
    (folder / "model.json").write_text(json.dumps(manifest))
    return folder


def test_a_mosaic_kernel(xrt, mode):
    result = xrt.run(FIXTURES / "mosaic", {"x": X}, "--mode", mode)["output"]
    np.testing.assert_array_equal(result, [2 * X + 1, 2 * X + 2])


def test_a_mosaic_kernel_needs_its_folder(xrt):
    with pytest.raises(CommandError, match=r"recorded by xrt\.export"):
        xrt.run(FIXTURES / "mosaic" / "mosaic.xla", {"x": X})


@pytest.mark.parametrize(
    ("part", "changes", "message"),
    [
        ("launch", {"grid": [2, 0, 1]}, "impossible"),
        ("launch", {"block": "many"}, "impossible"),
        ("launch", {"shared_bytes": None}, "impossible"),
        ("launch", {"parameters": []}, "do not cover parameter 0"),
        ("launch", {"parameters": [[]]}, "impossible list of parameters"),
        ("address", {"buffer": 2}, "impossible buffer"),
        ("address", {"offset": 1 << 20}, "impossible offset"),
        ("map", {"offset": 4}, "impossible tensor map"),
        ("map", {"offset": 16}, "a tensor map"),
        ("map", {"dimensions": [32, 65]}, "a tensor map"),
        ("map", {"dimensions": [32, 1 << 62]}, "impossible tensor map"),
        ("map", {"dimensions": [1] * 6}, "impossible tensor map"),
        ("map", {"strides": []}, "impossible tensor map"),
        ("map", {"box": [32, 257]}, "impossible tensor map"),
        ("map", {"type": "f128"}, "impossible tensor map"),
        ("map", {"swizzle": 48}, "impossible tensor map"),
    ],
)
def test_a_damaged_launch_is_refused(xrt, tmp_path, part, changes, message):
    def edit(variant):
        (launch,) = variant["mosaic"].values()
        address, (tensor_map,) = launch["parameters"]
        {"launch": launch, "address": address, "map": tensor_map}[part].update(changes)

    with pytest.raises(CommandError, match=message):
        xrt.run(edited("mosaic", tmp_path, edit), {"x": X})


def test_only_a_function_needs_a_handler(xrt, mode, tmp_path):
    def run(values, *options):
        np.save(tmp_path / "x.npy", np.uint8(values))
        files = ["--inputs", tmp_path / "x.npy", "--output", tmp_path / "y.npy"]
        return xrt("run", FIXTURES / "callbacks", *files, "--device", xrt.device, "--mode", mode, *options)

    assert "bytes [5 6 7], the last 007\n" in run([5, 6, 7], *SHIFT).stderr
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), np.uint8([5, 6, 7]) + 3 + np.arange(3))
    failed = run([0, 6, 7], *SHIFT)
    assert failed.returncode and "failed: the first byte is zero" in failed.stderr
    assert "bytes [" not in failed.stderr
    assert "Python function shift, called at make_fixtures.py:" in run([5, 6, 7]).stderr


@pytest.mark.parametrize(
    ("index", "entry", "message"),
    [
        (0, 7, "is no object"),
        (2, {"error": ["no"]}, "not the number of a message"),
        (3, {"print": []}, "so it is no print"),
        (2, {"print": [{"argument": 2}]}, "piece 0"),
        (2, {"print": ["a", {"argument": 0, "index": [3]}]}, "piece 1"),
        (2, {"print": [{"argument": 0, "index": [0, 0]}]}, "piece 0"),
        (2, {"print": [None]}, "piece 0"),
    ],
)
def test_a_damaged_callback_is_refused(xrt, tmp_path, index, entry, message):
    folder = edited("callbacks", tmp_path, lambda variant: variant["callbacks"].__setitem__(index, entry))
    with pytest.raises(CommandError, match=message):
        xrt.run(folder, {"x": np.uint8([1, 2, 3])}, *SHIFT)


def printed(xrt, folder, arrays, specifications):
    """What one print of these arrays gives for each."""
    program = Executable()
    buffers = [program.constant(shape_of(array), array) for array in arrays]
    program.add(call("xla_ffi_python_gpu_callback", buffers, [], index=np.uint64(0)))
    program.write(folder / "main.xla")
    pieces = [
        part for i, each in enumerate(specifications) for part in ("|", {"argument": i, "format": each})
    ]
    variant = {"executable": "main.xla", "parameters": [], "callbacks": [{"print": [*pieces, "|"]}]}
    function = {"name": "main", "inputs": [], "outputs": [], "variants": [variant]}
    manifest = {"format": "xrt-model", "version": 2, "weights": [], "functions": [function]}
    (folder / "model.json").write_text(json.dumps(manifest))
    return xrt("run", folder, "--device", xrt.device).stderr.split("|")[1:-1]


def test_numbers_print_as_in_python(xrt, tmp_path):
    reals = [0.1, -2.0, 1e-5, 12345.678, 3e30, np.inf, -np.nan]
    cases = [(np.float64(value), each) for value in reals for each in ("", ".3f", "+12.2e", "<9.4g", ".1%")]
    cases += [
        (np.int32(value), each) for value in (0, -7, 255) for each in ("", "5d", "05d", "x", " d", ".1f")
    ]
    cases += [
        (np.int64(-(2**63)), ""),
        (np.uint64(2**64 - 1), ""),
        (np.True_, ""),
        (np.float64(-1.5), "08.2f"),
    ]
    cases += [(each, "") for each in (np.float32(0.1), np.float16(0.3), ml_dtypes.bfloat16(3.14))]
    found = printed(xrt, tmp_path, [np.array(value) for value, _ in cases], [each for _, each in cases])
    assert found == [format(value, each) if each else str(value) for value, each in cases]


def test_arrays_print_as_in_numpy(xrt, tmp_path):
    digits = np.arange(3000, dtype=np.int32) % 10
    arrays = [
        digits[:6].reshape(2, 3),
        digits[:8].reshape(2, 2, 2),
        digits,
        digits.reshape(100, 30),
        digits[:0],
    ]
    arrays.append(np.float32([1, 2]))
    assert printed(xrt, tmp_path, arrays, [""] * len(arrays)) == list(map(str, arrays))


def test_a_format_is_never_given_to_printf(xrt, tmp_path):
    found = printed(xrt, tmp_path, [np.array(1.5)] * 3, ["%n%s", "n", "9" * 50 + "." + "9" * 50 + "f"])
    assert found[:2] == ["1.5", "1.5"] and float(found[2]) == 1.5
