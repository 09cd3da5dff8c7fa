"""xrt inspect, as text, JSON and DOT."""

import json
import subprocess
from xml.etree import ElementTree

import pytest

from tests.cli.support import failure
from tests.model.models import MODELS
from tests.support.cases import fixture
from tests.support.encode import PINNED_HOST, Executable, copy, thunk

AWKWARD_NAME = 'a"b\\N <é> &amp; \x1b[2J\n"]; x -> y'


def described(xrt, model, *options):
    return json.loads(xrt.output("inspect", model, "--json", *options))


def drawn(xrt, model, form):
    text = xrt.output("inspect", model, "--dot")
    return subprocess.run(["dot", f"-T{form}"], input=text, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def model(tmp_path):
    program = Executable()
    state, x = program.donated("bf16[2,3]{0,1}"), program.input("s4[4096]", PINNED_HOST)
    y = program.output("s4[4096]")
    scratch = program.temporary("s4[4096]")
    program.add(copy(x, scratch, name=AWKWARD_NAME), thunk("memzero", dest_buffer=state), copy(scratch, y))
    return program.write(tmp_path / "model")


def test_json(xrt, model):
    program = described(xrt, model, "--rewrite", "none")
    state, x = program["inputs"]
    assert (program["target"], program["libraries"], program["missing"]) == ("sm_90a", [], None)
    assert state.items() >= {"type": "bf16", "shape": [2, 3], "minor_to_major": [0, 1], "alias": 0}.items()
    assert x.items() >= {"element_bits": 4, "bytes": 2048, "memory": "pinned_host", "alias": None}.items()
    assert [output["name"] for output in program["outputs"]] == ["out0", "out1"]
    assert program["memory"]["temporary_bytes"] == 2048
    assert [entry["dependencies"] for entry in program["thunks"]] == [[], [], [0]]
    assert program["thunks"][0]["annotation"] == AWKWARD_NAME


def test_text(xrt, model):
    text = xrt.output("inspect", model)
    for words in [
        "sm_90a",
        "minor to major {0,1}  donated to out0",
        "2.0 KiB  packed  in pinned host memory",
    ]:
        assert words in text
    assert "\x1b" not in text


def test_names_stay_text_in_a_drawing(xrt, model):
    texts = [node.text for node in ElementTree.fromstring(drawn(xrt, model, "svg")).findall(".//{*}text")]
    assert AWKWARD_NAME.replace("\x1b", "?").replace("\n", "?") in texts


def test_nested_thunks(xrt):
    model = fixture("0.10.2/nested_control").model
    thunks = described(xrt, model)["thunks"]
    assert {"while", "conditional"} <= {
        thunks[entry["parent"]]["kind"] for entry in thunks if entry["parent"] is not None
    }
    lines = [line.strip() for line in xrt.output("inspect", model).splitlines()]
    assert {"condition:", "body:", "branch 0:", "branch 1:"} <= set(lines)
    statements = [line.split() for line in drawn(xrt, model, "plain").splitlines()]
    assert sum(words[0] == "node" for words in statements) == len(thunks)
    edges = {(words[1], words[2]) for words in statements if words[0] == "edge"}
    assert {
        (f"t{first}", f"t{i}") for i, entry in enumerate(thunks) for first in entry["dependencies"]
    } <= edges


def test_libraries(xrt):
    assert "cuBLASLt" in described(xrt, fixture("0.10.2/mlp_cublaslt").model)["libraries"]


def test_a_program_that_cannot_run_is_shown_and_fails(xrt, tmp_path):
    program = Executable()
    program.add(thunk("memzero", dest_buffer=program.output("f32[4]")))
    program.proto.thunks.add().MergeFromString(b"\xa2\x06\x00")
    model = program.write(tmp_path / "model")
    assert "100" in failure(xrt, "inspect", model)
    assert "100" in json.loads(xrt("inspect", model, "--json").stdout)["missing"]


def test_named_sizes(xrt):
    text = xrt.output("inspect", MODELS / "sequences", "--function", "means", "--size", "length=8")
    assert "means  batch sizes 1, 4  length sizes 4, 8" in text
    assert "Function   means, batch size 1, length size 8" in text
    assert "along batch: independent" in text
    assert "along length: not padded or merged" in text


def test_what_the_passes_did(xrt):
    model = fixture("0.12.1/scan_layers").model
    text = xrt.output("inspect", model)
    assert "bytes moved" in text and "[unrolled]" in text
    assert "unrolled" in drawn(xrt, model, "svg")
    assert [each["name"] for each in described(xrt, model, "--rewrite", "none")["passes"]] == ["as read"]
