"""Model folders through the command: choosing a program, uploading weights, and damaged manifests."""

import copy
import json
import os
import pty
import shutil
import subprocess

import numpy as np
import pytest

from tests.cli.support import failure
from tests.model.models import MODELS, accumulate, classify, rows, sharded
from tests.multi.programs import SUM, collective, manual
from tests.support import encode
from tests.support.protos import Shape
from tests.support.tensors import assert_close, write_tensors

CLASSIFIER = MODELS / "classifier"
MANIFEST = json.loads((CLASSIFIER / "model.json").read_text())
VARIANT = "functions.0.variants.0"


@pytest.mark.parametrize("batch_size", [1, 4])
def test_the_inputs_pick_the_batch_size(xrt, mode, batch_size):
    x = rows(batch_size)
    assert_close(xrt.run(CLASSIFIER, {"x": x}, "--mode", mode), classify(x))


def test_a_function_by_name(xrt, mode):
    total, x = rows(2, 6)
    inputs = {"state.count": np.int32(1), "state.total": total, "x": x, "unused": np.int32(0)}
    outputs = xrt.run(MODELS / "accumulator", inputs, "--function", "step", "--mode", mode)
    after = accumulate(total, x)
    assert_close(outputs, {"output.0": after.sum(), "output.1.count": np.int32(2), "output.1.total": after})


def test_each_rank_gets_its_part_of_the_weights(xrt, mode):
    assert_close(xrt.run(MODELS / "sharded", {"x": rows(2)}, "--mode", mode), {"output": sharded(rows(2))})


def test_wrong_choices_list_the_right_ones(xrt, tmp_path):
    np.save(tmp_path / "x.npy", rows(3))
    assert "no batch size 3, only 1, 4" in failure(xrt, "run", CLASSIFIER, "-i", tmp_path / "x.npy")
    assert "name one of start, step with --function" in failure(xrt, "run", MODELS / "accumulator")
    assert 'no function "f"; it has predict' in failure(xrt, "inspect", CLASSIFIER, "--function", "f")
    assert "has no batch axis" in failure(xrt, "bench", MODELS / "linear", "--batch", 2)


def test_inspect_and_bench(xrt):
    text = xrt.output("inspect", CLASSIFIER, "--batch", 4)
    assert "predict  batch sizes 1, 4" in text and "f32[4,4]" in text and "Weights    2, 120 B" in text
    described = json.loads(xrt.output("inspect", MODELS / "accumulator", "--function", "start", "--json"))
    assert [entry["name"] for entry in described["inputs"]] == ["x"]
    timing = json.loads(xrt.output("bench", CLASSIFIER, "--device", "emulator", "--calls", 5, "--json"))
    assert timing["node_updates"] == 0


def test_inspect_knows_that_weights_do_not_move(xrt, tmp_path):
    """A collective on a parameter runs between graphs, but not once the parameter is a weight."""
    program = manual(partitions=2)
    total = program.temporary("f32[4]")
    program.add(collective("all_reduce", (program.input("f32[4]"), total), reduction_kind=SUM))
    program.add(encode.copy(total, program.output("f32[4]")))
    path = program.write(tmp_path / "f.xla")
    write_tensors(tmp_path / "w", {"w": rows(2)})
    function = {
        "name": "f",
        "inputs": [],
        "outputs": [{"name": "sum", "type": "f32", "shape": [2, 4]}],
        "variants": [{"executable": path.name, "parameters": ["w"]}],
    }
    (tmp_path / "model.json").write_text(json.dumps({**MANIFEST, "weights": ["w"], "functions": [function]}))
    assert "between graphs: it gives NCCL an input" in xrt.output("inspect", path)
    assert "between graphs" not in xrt.output("inspect", tmp_path)
    assert_close(xrt.run(tmp_path, {}), {"sum": np.tile(rows(2).sum(0), (2, 1))})


def write_copier(folder, arrays, parameters):
    """A model that returns its weights. `parameters` are a weight's name, a shape and a memory space."""
    program, outputs = encode.Executable(), []
    for index, (_, text, space) in enumerate(parameters):
        program.add(encode.copy(program.input(text, space), program.output(text)))
        shape = Shape.parse(text)
        outputs.append({"name": f"copy{index}", "type": shape.type, "shape": shape.dimensions})
    variant = {
        "executable": program.write(folder / "f.xla").name,
        "parameters": [each[0] for each in parameters],
    }
    function = {"name": "f", "inputs": [], "outputs": outputs, "variants": [variant]}
    for name, array in arrays.items():
        write_tensors(folder / name, {name: array})
    (folder / "model.json").write_text(
        json.dumps({**MANIFEST, "weights": list(arrays), "functions": [function]})
    )


def test_weights_in_any_layout_memory_and_size(xrt, tmp_path):
    """The large one fills the pinned buffers three times, and ends in the middle of one."""
    arrays = {"small": rows(3), "large": np.arange(4_500_001, dtype=np.int32), "empty": rows(0)}
    parameters = [
        ("small", "f32[3,4]", 0),
        ("large", "s32[4500001]", 0),
        ("small", "f32[3,4]{0,1}", 0),
        ("small", "f32[3,4]", encode.PINNED_HOST),
        ("empty", "f32[0,4]", 0),
        ("small", "f32[3,4]", 0),
    ]
    write_copier(tmp_path, arrays, parameters)
    outputs = xrt.run(tmp_path, {})
    for index, (name, _, _) in enumerate(parameters):
        assert np.array_equal(outputs[f"copy{index}"], arrays[name]), parameters[index]


def test_a_long_upload_shows_progress_on_a_terminal_only(xrt, tmp_path):
    write_copier(tmp_path, {"w": np.zeros(64 << 20, np.uint8)}, [("w", f"u8[{64 << 20}]", 0)])
    words = ["bench", tmp_path, "--device", "emulator", "--calls", "1"]
    environment = {**os.environ, "XRT_EMULATOR_COMPUTE": "0"}
    screen, terminal = pty.openpty()
    subprocess.run(
        [xrt.program, *words], env=environment, stderr=terminal, stdout=subprocess.DEVNULL, check=True
    )
    assert b"uploading weights, 8 of 64 MiB" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert b"uploading" not in subprocess.check_output(
        [xrt.program, *words], env=environment, stderr=subprocess.STDOUT
    )


def changed(folder, path, value):
    """A copy of the classifier, with another value at a dotted path in its manifest."""
    node = manifest = copy.deepcopy(MANIFEST)
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in parents:
        node = node[key]
    node[last] = value
    shutil.copytree(CLASSIFIER, folder)
    (folder / "model.json").write_text(json.dumps(manifest))
    return folder


@pytest.mark.parametrize("path", ["new", "functions.0.new", f"{VARIANT}.new", "functions.0.inputs.0.new"])
def test_keys_from_a_later_release_are_ignored(xrt, tmp_path, path):
    assert_close(xrt.run(changed(tmp_path / "model", path, [1]), {"x": rows(1)}), classify(rows(1)))


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("version", 3, "of version 3, and xrt 0"),
        ("version", "1", "or a version"),
        ("format", "layers-model", 'lacks "format"'),
        ("weights", [], 'weight "params.b" is in none'),
        ("weights", ["weights.safetensors"] * 2, "is in two files"),
        ("weights", ["predict.1.xla"], "not a safetensors file"),
        ("weights", ["../model/weights.safetensors"], "not the name of a file in the folder"),
        (f"{VARIANT}.executable", str(CLASSIFIER / "predict.1.xla"), "not the name of a file in the folder"),
        (f"{VARIANT}.executable", "..", "not the name of a file in the folder"),
        (f"{VARIANT}.executable", "a\0b", "not valid JSON"),
        (f"{VARIANT}.executable", "a" * 5000, "too long"),
        (f"{VARIANT}.executable", "gone.xla", "gone.xla: cannot open"),
        (f"{VARIANT}.executable", "predict.4.xla", '"x" has another type or shape'),
        (f"{VARIANT}.batch_size", 2, "another type or shape"),
        (f"{VARIANT}.batch_size", -1, "all positive"),
        ("functions.0.variants.1.batch_size", 1, "two variants have the same sizes"),
        (
            f"{VARIANT}.parameters",
            ["params.w", "params.b", None],
            'weight "params.w" has another type or shape',
        ),
        (f"{VARIANT}.parameters", ["params.b", None, None], "are not those listed"),
        (f"{VARIANT}.parameters", ["params.b", 7, None], "are not those listed"),
        ("functions", [], "list of 1 to 1024"),
        ("functions", MANIFEST["functions"] * 2, "a name of its own"),
        ("functions.0.variants", [{}] * 1025, "list of 1 to 1024"),
        ("functions.0.outputs", [], "are not those listed"),
        ("functions.0.outputs.1.name", "label", 'two outputs are named "label"'),
        ("functions.0.inputs.0.type", "f16", "another type or shape"),
        ("functions.0.inputs.0.shape", ["batch", "batch"], "valid name, type or shape"),
        ("functions.0.inputs.0.shape", ["batch"], "another type or shape"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_damaged_manifest_is_refused(xrt, tmp_path, path, value, message):
    assert message in failure(xrt, "inspect", changed(tmp_path / "model", path, value))
