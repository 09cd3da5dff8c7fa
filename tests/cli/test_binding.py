"""Which array goes to which input."""

import json
import shutil

import numpy as np
import pytest

from tests.cli.support import failure, identity
from tests.model.models import MODELS, rows
from tests.support.cases import fixture
from tests.support.tensors import assert_close, read_tensors, write_tensors


@pytest.fixture
def model(tmp_path):
    return identity(tmp_path, "s32[]", "s32[]", "s32[]")


def npy(folder, name, value):
    np.save(folder / f"{name}.npy", np.int32(value))
    return folder / f"{name}.npy"


def tensors(folder, **values):
    path = folder / "".join(values)
    write_tensors(path, {name: np.array(value, np.int32) for name, value in values.items()})
    return path


def results(xrt, model, *words):
    xrt.output("run", model, *words, "--output", model.parent / "out")
    return [int(value) for _, value in sorted(read_tensors(model.parent / "out").items())]


@pytest.mark.parametrize("version", ["0.9.2", "0.10.2"])
def test_by_parameter_name(xrt, version):
    case = fixture(f"{version}/mlp")
    names = [tensor["name"] for tensor in json.loads(xrt.output("inspect", case.model, "--json"))["inputs"]]
    assert not any(name.startswith("arg") for name in names)
    inputs = {name: case.inputs[f"arg{index}"] for index, name in enumerate(names)}
    assert_close(xrt.run(case.model, inputs), case.expected, case.tolerance)


def test_npy_files_bind_in_order(xrt, model, tmp_path):
    files = [npy(tmp_path, name, value) for value, name in enumerate("zyx")]
    assert results(xrt, model, "--inputs", *files[:2], "--inputs", files[2]) == [0, 1, 2]


def test_names_come_before_order(xrt, model, tmp_path):
    files = [npy(tmp_path, "arg2", 2), npy(tmp_path, "other", 1), f"arg0={npy(tmp_path, 'a=b', 0)}"]
    assert results(xrt, model, "--inputs", *files) == [0, 1, 2]


def test_several_files_of_several_kinds(xrt, model, tmp_path):
    np.savez(tmp_path / "w.npz", arg2=np.int32(2), note=np.array("text"))
    files = [tmp_path / "w.npz", npy(tmp_path, "a=b", 1), tensors(tmp_path, arg0=0)]
    assert results(xrt, model, "--inputs", *files) == [0, 1, 2]


def test_a_number_past_the_last_input_is_refused_if_it_could_be_the_one_meant(xrt, model, tmp_path):
    assert "keep_unused" in failure(
        xrt, "run", model, "-i", tensors(tmp_path, arg0=0, arg1=1, arg2=2, arg3=3)
    )
    result = xrt("run", model, "--inputs", tensors(tmp_path, arg0=0, arg1=1, arg2=2, arg3=[3, 3]))
    assert result.returncode == 0
    assert '"arg3"' in result.stderr and "keep_unused" in result.stderr


def test_an_array_is_used_or_refused(xrt, tmp_path):
    linear, x = MODELS / "linear", rows(1)[0]
    np.savez(tmp_path / "all.npz", 0 * x)
    np.savez(tmp_path / "others.npz", X=x)
    np.save(tmp_path / "x.npy", x)
    trained = shutil.copy(linear / "weights.safetensors", tmp_path)
    chosen = xrt.run(linear, {"arg0": 0 * x}, "-i", f"x={tmp_path}/x.npy")
    assert_close(chosen, xrt.run(linear, {"x": x}))
    for other, words in [
        (tmp_path / "all.npz", "is given twice"),
        (trained, "is named as a weight"),
        (tmp_path / "others.npz", "none of its arrays (X)"),
        (f"x={tmp_path}/x.npy", "is given twice"),
    ]:
        given = f"arg0={tmp_path}/x.npy" if "=" in str(other) else tmp_path / "x.npy"
        assert words in failure(xrt, "run", linear, "-i", other, given)
    write_tensors(tmp_path / "more", {"x": x, "note": x})
    assert "no input is named note" in xrt("run", linear, "-i", tmp_path / "more").stderr


def test_mistakes_are_named(xrt, model, tmp_path):
    def refusal(*files):
        return failure(xrt, "run", model, "--inputs", *files)

    whole, one = tensors(tmp_path, arg0=0, arg1=1, arg2=2), npy(tmp_path, "one", 1)
    assert "needs inputs (arg0 s32[], arg1 s32[], arg2 s32[])" in failure(xrt, "run", model)
    assert "input arg1, which is s32[], is missing" in refusal(tensors(tmp_path, arg0=0, arg01=1, arg2=2))
    assert '"arg1" is given twice' in refusal(whole, tensors(tmp_path, arg1=1))
    assert "no input is left" in refusal(whole, one)
    assert 'no input "x"' in refusal(f"x={one}")
    assert "a file of one array, and this has 3" in refusal(f"arg0={whole}")
    assert "No such file" in refusal(tmp_path / "absent")
