"""xrt check."""

import re
import shutil

import numpy as np
import pytest

from tests.cli.models import FAULTY, custom_call, doubler, memory, squares, write_folder
from tests.cli.support import identity
from tests.ffi.calls import call
from tests.model.models import MODELS, rows
from tests.support.encode import Executable, elementwise, thunk
from tests.support.tensors import read_tensors, write_tensors

X = rows(2, 3) + 0.25


def check(xrt, model, *options, status=0):
    result = xrt("check", model, "--device", "emulator", *options)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def sample(y):
    return {"square/input/x": X, "square/output/y": y}


def test_the_sample_serves_every_size_that_is_independent(xrt, tmp_path):
    text = check(xrt, squares(tmp_path, sample(X * X), independent=["batch"]))
    assert "square, batch 4, length 3: the sample's inputs" in text
    assert "square, batch 4, length 8: made-up inputs" in text
    assert "Passed on the emulator. Variants checked: 3; against JAX: 2." in text
    assert text.count("graph, moved buffers") == 3


@pytest.mark.parametrize(
    ("types", "error", "status"),
    [(["f32"], 1e-3, 1), (["f32", "tf32"], 1e-3, 0), (["f32", "tf32"], 3e-2, 1), (["bf16"], 3e-2, 0)],
)
def test_the_narrowest_float_sets_the_tolerance(xrt, tmp_path, types, error, status):
    text = check(
        xrt, squares(tmp_path, sample(X * X * np.float32(1 + error)), float_types=types), status=status
    )
    assert ("y is off by" in text) == bool(status)
    assert "first to differ" not in text


@pytest.mark.parametrize(
    ("types", "wrong", "status"), [([], 1, 1), (["tf32"], 1, 0), (["tf32"], 2, 1), (["bf16"], 5, 0)]
)
def test_integers_may_differ_only_as_near_ties_do(xrt, tmp_path, types, wrong, status):
    x, signature = np.arange(20, dtype=np.int32), [{"name": "x", "type": "s32", "shape": [20]}]
    variant = {"executable": identity(tmp_path, "s32[20]").name, "parameters": [None]}
    function = {
        "name": "f",
        "inputs": signature,
        "outputs": signature,
        "variants": [variant],
        "float_types": types,
    }
    write_tensors(tmp_path / "sample", {"f/input/x": x, "f/output/x": x + (x < wrong)})
    assert f"{5 * wrong}% of " in check(
        xrt, write_folder(tmp_path, [function], sample="sample"), status=status
    )


def test_a_nan_that_should_be_there_and_is_not(xrt, tmp_path):
    y = X * X
    y[1, 2] = np.nan
    assert "y is off by inf from JAX" in check(xrt, squares(tmp_path, sample(y)), status=1)


def test_a_damaged_sample_is_named(xrt, tmp_path):
    assert "square/output/y has the wrong type or shape" in check(
        xrt, squares(tmp_path, sample(X[0])), status=1
    )
    (tmp_path / "sample.safetensors").unlink()
    assert "sample.safetensors" in check(xrt, tmp_path, status=1)


@pytest.mark.parametrize("name", ["classifier", "accumulator", "sharded"])
def test_with_no_sample_the_modes_are_compared(xrt, name):
    text = check(xrt, MODELS / name)
    assert "has no sample, so only the modes are compared" in text and "JAX." not in text.split("Passed")[0]


@pytest.mark.parametrize(("file", "words"), [("weights", "weights were"), ("state", "initial values were")])
def test_replaced_arrays_are_not_held_to_the_sample(xrt, tmp_path, file, words):
    assert "against JAX: 3." in check(xrt, MODELS / "memory")
    path = shutil.copytree(MODELS / "memory", tmp_path / "model") / f"{file}.safetensors"
    write_tensors(path, {name: array + 1 for name, array in read_tensors(path).items()})
    text = check(xrt, path.parent)
    assert f"{words} replaced after the export, so only the modes" in text and "against JAX: 0." in text


def test_state_is_checked_too(xrt, tmp_path):
    assert "Variants checked: 1;" in check(xrt, memory(tmp_path), "--function", "add")


def test_the_first_thunk_that_differs_between_the_modes_is_named(xrt, tmp_path):
    model = custom_call().write(tmp_path / "model.xla")
    text = check(xrt, model, "--ffi", f"{FAULTY}:target=differ_in_graphs,capturable", status=1)
    assert "100% of out1 differs from stream mode" in text
    assert "The first to differ between the modes is thunk 1 (custom_call " in text
    assert "Passed" in check(xrt, model, "--ffi", f"{FAULTY}:target=differ_in_graphs")


def test_the_thunk_is_found_in_a_loop_that_a_pass_may_unroll(xrt, tmp_path):
    program = Executable()
    count, word = program.output("s32[]"), program.output("s32[]")
    body = [elementwise("add.s32 %y, %a, 1;", count, count), call("target", [], [word], version=1)]
    program.add(thunk("memzero", dest_buffer=count), thunk("while", body_thunk_sequence=body, trip_count=3))
    handler = f"{FAULTY}:target=differ_in_graphs,capturable"
    text = check(xrt, program.write(tmp_path / "model.xla"), "--ffi", handler, status=1)
    assert re.search(r"is thunk \d+ \(custom_call .*iteration 0", text)


def test_a_run_that_fails_is_reported(xrt, tmp_path):
    text = check(xrt, doubler().write(tmp_path / "model.xla"), "--max-iterations", 3, status=1)
    assert "FAILED" in text and "loop" in text
