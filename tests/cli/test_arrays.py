"""Array files as people have them, read and written."""

import io
import json
import struct
import zipfile

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

from tests.cli.support import failure, identity
from tests.support.tensors import read_tensors, write_tensors

NUMPY_TYPES = {
    "pred": np.bool_,
    **{f"s{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "c64": np.complex64,
    "c128": np.complex128,
}
CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def sample(dtype):
    values = CUBE * (1 + 2j) if np.dtype(dtype).kind == "c" else CUBE
    return (values % 2 if dtype is np.bool_ else values).astype(dtype)


def round_trip(xrt, model, *inputs):
    output = model.parent / "out.npz"
    xrt.output("run", model, "--inputs", *inputs, "--output", output)
    with np.load(output) as archive:
        return [archive[f"out{index}"] for index in range(len(archive))]


def assert_same(actual, expected):
    assert len(actual) == len(expected)
    for got, wanted in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("endian", ["<", ">"])
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_every_type_in_any_order(xrt, tmp_path, order, endian, save):
    arrays = [sample(dtype) for dtype in NUMPY_TYPES.values()]
    save(tmp_path / "in.npz", *(array.astype(array.dtype.newbyteorder(endian), order) for array in arrays))
    model = identity(tmp_path, *(f"{name}[2,3,4]" for name in NUMPY_TYPES))
    assert_same(round_trip(xrt, model, tmp_path / "in.npz"), arrays)


def test_npy_versions_scalars_and_empty_arrays(xrt, tmp_path):
    arrays = [np.asfortranarray(CUBE), np.array(2.5, np.float32), np.zeros((0, 4), np.float32)]
    paths = [tmp_path / f"données {letter}.npy" for letter in "cba"]
    for version, (path, array) in enumerate(zip(paths, arrays, strict=True), 1):
        with path.open("wb") as file:
            np.lib.format.write_array(file, array, (version, 0))
    assert_same(round_trip(xrt, identity(tmp_path, "f32[2,3,4]", "f32[]", "f32[0,4]"), *paths), arrays)


def test_files_are_row_major_whatever_the_layout(xrt, tmp_path):
    np.save(tmp_path / "x.npy", CUBE)
    xrt.output(
        "run", identity(tmp_path, "f32[2,3,4]{1,0,2}"), "-i", tmp_path / "x.npy", "-o", tmp_path / "é y.npy"
    )
    assert_same([np.load(tmp_path / "é y.npy")], [CUBE])


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("bf16", ml_dtypes.bfloat16),
        ("f8e4m3fn", ml_dtypes.float8_e4m3fn),
        ("f8e5m2", ml_dtypes.float8_e5m2),
        ("f8e4m3fnuz", ml_dtypes.float8_e4m3fnuz),
        ("f4e2m1fn", ml_dtypes.float4_e2m1fn),
        ("s4", ml_dtypes.int4),
    ],
)
def test_types_that_numpy_lacks(xrt, tmp_path, name, dtype):
    array = np.array([1, -2, 3, 0, -6]).astype(dtype)
    np.save(tmp_path / "x.npy", array)
    model = identity(tmp_path, f"{name}[5]")
    (result,) = round_trip(xrt, model, tmp_path / "x.npy")
    assert result.view(dtype).astype(np.float32).tolist() == [1, -2, 3, 0, -6]
    assert "min -6  max 3  mean -0.8\n  1 -2 3 0 -6\n" in xrt.output("run", model, "-i", tmp_path / "x.npy")


def test_safetensors_with_metadata_and_other_tensors(xrt, tmp_path):
    path = tmp_path / "poids à l'essai.bin"
    safetensors.numpy.save_file({"a": np.ones(3, np.uint8), "arg0": CUBE}, path, metadata={"format": "np"})
    assert_same(round_trip(xrt, identity(tmp_path, "f32[2,3,4]"), path), [CUBE])


def test_unaligned_safetensors(xrt, tmp_path):
    header = json.dumps({"arg0": {"dtype": "F32", "shape": [2, 3, 4], "data_offsets": [0, 96]}}).encode()
    header += b" " * (len(header) % 2 == 0)
    (tmp_path / "x").write_bytes(struct.pack("<Q", len(header)) + header + CUBE.tobytes())
    assert_same(round_trip(xrt, identity(tmp_path, "f32[2,3,4]"), tmp_path / "x"), [CUBE])


def test_an_output_is_an_input_again(xrt, tmp_path):
    model = identity(tmp_path, "f32[2,3,4]")
    write_tensors(tmp_path / "0", {"arg0": CUBE})
    xrt.output("run", model, "-i", tmp_path / "0", "-o", tmp_path / "1.npz")
    xrt.output("run", model, "-i", f"arg0={tmp_path}/1.npz", "-o", tmp_path / "2")
    assert_same([read_tensors(tmp_path / "2")["out0"]], [CUBE])


def saved(save, *arrays, **options):
    file = io.BytesIO()
    save(file, *arrays, **options)
    return file.getvalue()


def zipped(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(name, content)
    return file.getvalue()


NPY, NPZ = saved(np.save, CUBE), saved(np.savez, CUBE)
BAD_FILES = {
    'is f64[2,3,4]; convert it, as with .astype("float32")': saved(np.save, CUBE.astype(np.float64)),
    "is f32[24]; a program is compiled for one shape": saved(np.save, CUBE.ravel()),
    "is f32[2,3,400000000000]": NPY.replace(b"4), }" + b" " * 11, b"400000000000), }"),
    "NumPy's '|O'": saved(np.save, np.array([{}]), allow_pickle=True),
    "NumPy's '<U1'": saved(np.save, np.array(["a"])),
    "a NumPy record type": saved(np.save, np.zeros(2, [("a", "f4")])),
    "ends before the array's last element": NPY[:-1],
    "ends inside its .npy header": NPY[:40],
    "header is not valid": NPY.replace(b"shape", b"shapo"),
    "version is not 1, 2 or 3": NPY.replace(b"NUMPY\x01", b"NUMPY\x04"),
    "zip archive is truncated": NPZ[:-30],
    "fails its checksum": NPZ.replace(CUBE.tobytes(), (CUBE + 1).tobytes()),
    "a PyTorch checkpoint": zipped("model/data.pkl", b"\x80\x02."),
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 96\n",
    "a text file, not a safetensors file": b"1.0,2.0,3.0\n",
    "an empty file": b"",
}


@pytest.mark.parametrize("words", BAD_FILES)
def test_a_bad_file_is_explained(xrt, tmp_path, words):
    (tmp_path / "x.npy").write_bytes(BAD_FILES[words])
    message = failure(xrt, "run", identity(tmp_path, "f32[2,3,4]"), "--inputs", tmp_path / "x.npy")
    assert words in message
    assert "x.npy" in message


@pytest.mark.parametrize(("name", "value", "words"), [("s4", 8, "-8 to 7"), ("u2", 4, "0 to 3")])
def test_a_byte_must_fit_its_narrow_type(xrt, tmp_path, name, value, words):
    np.save(tmp_path / "x.npy", np.array([0, value], np.int8 if name[0] == "s" else np.uint8))
    assert f"{value} at element 1, which does not fit {name}: its bytes run from {words}" in failure(
        xrt, "run", identity(tmp_path, f"{name}[2]"), "-i", tmp_path / "x.npy"
    )


def test_negative_numbers_that_ml_dtypes_saved(xrt, tmp_path):
    np.save(tmp_path / "x.npy", np.array([-8, -1, 7], ml_dtypes.int4))
    assert xrt.run(identity(tmp_path, "s4[3]"), tmp_path / "x.npy")["out0"].tolist() == [-8, -1, 7]
