"""Layouts, meshes, thunk lists and control flow."""

import json

import numpy as np
import pytest

from tests.describe.messages import described
from tests.multi.programs import sharded
from tests.multi.test_processes import launched
from tests.multi.test_shardings import FORMS
from tests.support.cases import fixture
from tests.support.encode import Executable, thunk

LAYOUTS, FLOW = "tensorflow.LayoutList", "tensorflow.ControlFlowContextDef"


def ordinals(paths):
    return [int(path.rpartition(":")[2]) for path in paths]


def axes_of(mesh):
    return {axis.name: axis.size for axis in mesh.mesh_dimensions}


def tiles_by_device(layout):
    """Which tile DTensor's rules give each device, and how many tiles lie along each dimension."""
    axes = axes_of(layout.mesh_config)
    specs = [spec.sharding_spec for spec in layout.sharding_specs]
    counts = tuple(axes.get(spec, 1) for spec in specs)
    tiles = {}
    for place, device in zip(
        np.ndindex(*axes.values()), ordinals(layout.mesh_config.global_devices), strict=True
    ):
        along = dict(zip(axes, place, strict=True))
        tiles[device] = np.ravel_multi_index([along.get(spec, 0) for spec in specs], counts)
    return counts, [tiles[device] for device in sorted(tiles)]


@pytest.mark.parametrize("form", FORMS)
def test_layouts_place_each_tile(xrt, tmp_path, form):
    sharding, counts, tiles = FORMS[form]
    program = sharded([sharding], [])
    program.input("s16[2,3]")
    (layout,) = described(xrt, LAYOUTS, "inspect", "--layouts", program.write(tmp_path / "model.xla"))[
        1
    ].layouts
    assert tiles_by_device(layout) == (counts, tiles)
    assert list(layout.mesh_config.global_device_ids) == [0, 1, 2, 3]


def test_layouts_keep_the_names_of_axes(xrt):
    text, listed = described(xrt, LAYOUTS, "inspect", "--layouts", fixture("0.12.1/mesh_2x2").model)
    assert [axes_of(layout.mesh_config) for layout in listed.layouts] == [{"x": 2, "y": 2}] * 2
    assert "layout [x, y], each device holds f32[8,12]" in text


def test_layouts_on_one_device(xrt):
    layouts = described(xrt, LAYOUTS, "inspect", "--layouts", fixture("0.10.2/add").model)[1].layouts
    assert [(layout.type, ordinals([layout.mesh_config.single_device])) for layout in layouts] == [
        (3, [0])
    ] * 3


def run_mesh(xrt, *words):
    case = fixture("0.12.1/mesh_2x2")
    words = ("run", case.model, "-i", case.inputs_file, "--device", "emulator", "--mesh", *words)
    return described(xrt, "tensorflow.MeshProto", *words)[1]


def test_mesh_of_one_process(xrt):
    mesh = run_mesh(xrt, "--gpus", "7,5,3,1")
    assert axes_of(mesh) == {"replica": 1, "partition": 4}
    assert ordinals(mesh.local_devices) == ordinals(mesh.global_devices) == [7, 5, 3, 1]


def test_mesh_of_two_processes(xrt):
    mesh = run_mesh(launched(xrt, "-np", "2"))
    assert list(mesh.local_device_ids) == [0, 1]
    assert [path.split("/")[3] for path in mesh.global_devices] == ["task:0", "task:0", "task:1", "task:1"]


def test_thunks(xrt):
    model = fixture("0.10.2/nested_control").model
    listed = described(xrt, "xla.ThunkMetadataListProto", "inspect", "--thunks", model)[1].thunk_metadata
    thunks = json.loads(xrt.output("inspect", "--json", model))["thunks"]
    assert [(each.thunk_info.thunk_id, each.thunk_info.profile_annotation) for each in listed] == [
        (each["id"], each["annotation"]) for each in thunks
    ]
    assert {each.thunk_kind for each in listed} >= {"kWhile", "kConditional", "kCopy", "kCustomKernel"}


def test_names_stay_text(xrt, tmp_path):
    program = Executable()
    program.add(thunk("memzero", dest_buffer=program.output("f32[4]"), name="é\x1b\nQQ"))
    model = tmp_path / "model.xla"
    model.write_bytes(program.finished().SerializeToString().replace(b"QQ", b"\xff\xc3"))
    text, listed = described(xrt, "xla.ThunkMetadataListProto", "inspect", "--thunks", model)
    assert listed.thunk_metadata[0].thunk_info.profile_annotation == "é????"
    assert text.endswith(" é????\n")


@pytest.mark.parametrize("release", ["0.10.2", "0.12.1"])
def test_control_flow(xrt, release):
    model = fixture(f"{release}/nested_control").model
    text, root = described(xrt, FLOW, "inspect", "--control-flow", "--max-iterations", 99, model)
    (outer,) = (context.while_ctxt for context in root.cond_ctxt.nested_contexts)
    (inner,) = (context.while_ctxt for context in outer.nested_contexts)
    taken, other = (context.cond_ctxt for context in inner.nested_contexts)
    assert (outer.maximum_iterations_name, inner.maximum_iterations_name) == ("4", "99")
    assert (taken.branch, other.branch) == (1, 0)
    assert {outer.pivot_name, inner.context_name, *inner.loop_enter_names} <= set(outer.values_def.values)
    assert taken.pred_name == other.pred_name
    assert taken.pred_name in inner.values_def.values
    assert {entry.key for entry in outer.values_def.external_values} == set(outer.loop_enter_names)
    assert len(outer.loop_enter_names) == 2
    assert f"leaves: {outer.loop_exit_names[0]}" in text


def test_control_flow_without_a_module(xrt, tmp_path):
    program = Executable()
    program.add(thunk("while", name="spin", condition_result_buffer_index=program.input("pred[]")))
    root = described(xrt, FLOW, "inspect", "--control-flow", program.write(tmp_path / "model.xla"))[1]
    loop = root.cond_ctxt.nested_contexts[0].while_ctxt
    assert (loop.context_name, loop.maximum_iterations_name) == ("spin", "")


def test_proto_needs_a_description_and_spares_the_model(xrt, tmp_path):
    model = Executable().write(tmp_path / "model.xla")
    content = model.read_bytes()
    assert xrt("inspect", model, "--proto", tmp_path / "out.pb").returncode == 2
    assert xrt("run", model, "--proto", tmp_path / "out.pb").returncode == 2
    assert xrt("inspect", model, "--thunks", "--proto", model).returncode == 1
    assert xrt("run", model, "--mesh", "--proto", model).returncode == 1
    assert model.read_bytes() == content
