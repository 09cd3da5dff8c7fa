"""xrt check."""

import json
import shutil

import numpy as np
import pytest

from tests.cli.models import FAULTY, custom_call, doubler, memory, squares
from tests.model.models import MODELS, classify, rows
from tests.support.tensors import write_tensors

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


def test_replaced_weights_are_not_held_to_the_sample(xrt, tmp_path):
    folder = shutil.copytree(MODELS / "classifier", tmp_path / "model")
    wrong = {"predict/input/x": rows(1), "predict/output/logits": -classify(rows(1))["logits"]}
    write_tensors(folder / "sample.safetensors", wrong)
    manifest = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(
        json.dumps(manifest | {"sample": "sample.safetensors", "weights_id": "1"})
    )
    assert "weights were replaced after the export, so only the modes" in check(xrt, folder)


def test_state_is_checked_too(xrt, tmp_path):
    assert "Variants checked: 1;" in check(xrt, memory(tmp_path), "--function", "add")


def test_the_first_thunk_that_differs_between_the_modes_is_named(xrt, tmp_path):
    model = custom_call().write(tmp_path / "model.xla")
    text = check(xrt, model, "--ffi", f"{FAULTY}:target=differ_in_graphs,capturable", status=1)
    assert "100% of out1 differs from stream mode" in text
    assert "The first to differ between the modes is thunk 1 (custom_call " in text
    assert "Passed" in check(xrt, model, "--ffi", f"{FAULTY}:target=differ_in_graphs")


def test_a_run_that_fails_is_reported(xrt, tmp_path):
    text = check(xrt, doubler().write(tmp_path / "model.xla"), "--max-iterations", 3, status=1)
    assert "FAILED" in text and "loop" in text
