"""Named sizes, padding and state, in xrt run and xrt bench."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.cli.models import START, memory, squares
from tests.cli.support import failure
from tests.model.models import rows
from tests.support.command import CommandError
from tests.support.tensors import read_tensors


@pytest.mark.parametrize("shape", [(2, 3), (1, 3), (3, 2), (1, 8), (4, 5)])
def test_an_axis_is_padded_where_that_is_harmless(xrt, tmp_path, shape):
    model = squares(tmp_path, independent=["batch"], padding={"length": "zero"})
    assert_array_equal(xrt.run(model, {"x": rows(*shape)})["y"], rows(*shape) ** 2)


def test_and_nowhere_else(xrt, tmp_path):
    model = squares(tmp_path, reasons={"batch": "a mean sums over it"})
    assert_array_equal(xrt.run(model, {"x": rows(4, 8)})["y"], rows(4, 8) ** 2)
    with pytest.raises(CommandError, match="a mean sums over it"):
        xrt.run(model, {"x": rows(3, 3)})
    with pytest.raises(CommandError, match=r"must be f32\[batch,length\], but"):
        xrt.run(model, {"x": rows(1, 3)[0]})


def test_a_size_that_is_asked_for_is_used_or_refused(xrt, tmp_path):
    model = squares(tmp_path, independent=["batch"])
    bench = "bench", model, "--device", "emulator", "--calls", 2, "--json"
    assert json.loads(xrt.output(*bench))["sizes"] == {"batch": 2, "length": 3}
    assert json.loads(xrt.output(*bench, "--size", "length=8"))["sizes"] == {"batch": 4, "length": 8}
    assert json.loads(xrt.output(*bench, "--batch", 3))["sizes"] == {"batch": 3, "length": 3}
    assert "its named sizes are: batch, length" in failure(xrt, *bench, "--size", "width=8")
    assert "no sizes as large" in failure(xrt, *bench, "--batch", 5)
    with pytest.raises(CommandError, match=r"batch=4,length\], but got \[2,3\]"):
        xrt.run(model, {"x": rows(2, 3)}, "--batch", 4)


def test_state_goes_from_run_to_run_through_a_file(xrt, mode, tmp_path):
    model, x, saved = memory(tmp_path / "model"), rows(1)[0], tmp_path / "saved"
    first = xrt.run(model, {"x": x}, "--function", "add", "--mode", mode, "--save-state", saved)
    assert_array_equal(first["y"], START + x)
    assert read_tensors(saved).keys() == {"memory.total", "memory.count"}
    assert_array_equal(xrt.run(model, {"x": x}, "--function", "add", "-i", saved)["y"], START + 2 * x)
    assert_array_equal(xrt.run(model, {}, "--function", "look")["y"], START)


def test_mistakes_with_state(xrt, tmp_path):
    look = "run", memory(tmp_path / "model"), "--function", "look"
    np.save(tmp_path / "short.npy", START[:3])
    assert 'state "memory.total" must be f32[4]' in failure(
        xrt, *look, "-i", f"memory.total={tmp_path}/short.npy"
    )
    assert "would overwrite" in failure(xrt, *look, "--save-state", tmp_path / "model/state.safetensors")
    assert "has no state" in failure(xrt, "run", squares(tmp_path), "--save-state", tmp_path / "saved")


def test_bench_keeps_the_state_on_the_device(xrt, tmp_path):
    words = "--function", "add", "--device", "emulator", "--mode", "graph", "--calls", 4, "--json"
    figures = json.loads(xrt.output("bench", memory(tmp_path), *words))
    assert (figures["graph_launches"], figures["node_updates"]) == (4, 0)
