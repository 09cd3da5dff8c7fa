"""xrt run: its output, its exit status and its options."""

import dataclasses
import os
import shutil
import stat
import subprocess

import numpy as np
import pytest

from tests.cli.support import failure, identity
from tests.ffi.calls import PLAIN
from tests.model.models import MODELS
from tests.support.cases import fixture
from tests.support.command import BUILD
from tests.support.encode import Executable, elementwise
from tests.support.tensors import assert_close, read_tensors, write_tensors

ADD = fixture("0.10.2/add")
RUN_ADD = ("run", ADD.model, "--inputs", ADD.inputs_file)


def test_the_summary(xrt, tmp_path):
    inputs = {
        "arg0": np.array([1, np.nan, -np.inf, 0.5], np.float16),
        "arg1": np.arange(10) + 2**40,
        "arg2": np.array(True),
        "arg3": np.array([3 - 4j, 0], np.complex64),
    }
    write_tensors(tmp_path / "in", inputs)
    model = identity(tmp_path, "f16[4]", "s64[10]", "pred[]", "c64[2]")
    assert xrt.output("run", model, "--inputs", tmp_path / "in").splitlines() == [
        "out0  f16[4]  min 0.5  max 1  mean 0.75  1 NaN  1 infinite",
        "  1 nan -inf 0.5",
        "out1  s64[10]  min 1099511627776  max 1099511627785  mean 1.09951e+12",
        "  " + " ".join(map(str, inputs["arg1"][:8])) + " ...",
        "out2  pred[]",
        "  true",
        "out3  c64[2]  magnitude min 0  max 5  mean 2.5",
        "  3-4j 0+0j",
    ]


@pytest.mark.parametrize("options", [(), ("--device", "emulator")])
def test_it_says_when_it_uses_the_emulator(xrt, options):
    without_gpus = dataclasses.replace(xrt, environment={"CUDA_VISIBLE_DEVICES": ""})
    result = without_gpus(*RUN_ADD, *options)
    assert result.returncode == 0
    assert "emulator" in result.stderr


def test_a_donated_input_is_updated_in_place(xrt, mode, tmp_path):
    program = Executable()
    state = program.donated("f32[4]")
    program.add(elementwise("add.f32 %y, %a, %a;", state, state))
    write_tensors(tmp_path / "in", {"arg0": np.ones(4, np.float32)})
    result = xrt.run(program.write(tmp_path / "model"), tmp_path / "in", "--mode", mode)
    assert result["out0"].tolist() == [2, 2, 2, 2]
    assert read_tensors(tmp_path / "in")["arg0"].tolist() == [1, 1, 1, 1]


def test_paths_with_spaces_and_accents(xrt, tmp_path):
    folder = tmp_path / "mes modèles 模型"
    shutil.copytree(ADD.folder, folder)
    xrt.output(
        "run", "-o", folder / "résultat 1", "-i", folder / "inputs.safetensors", "--", folder / "model.xla"
    )
    assert_close(read_tensors(folder / "résultat 1"), ADD.expected, ADD.tolerance)


def test_the_loop_limit(xrt, mode):
    case = fixture("0.10.2/while_dynamic")
    words = ("run", case.model, "--inputs", case.inputs_file, "--mode", mode, "--max-iterations")
    assert "loop" in failure(xrt, *words, 1)
    assert xrt.output(*words, 10000).startswith("out0")


def test_a_failed_write_leaves_what_was_there(xrt, tmp_path):
    (tmp_path / "out").write_text("earlier")
    limited = dataclasses.replace(xrt, launcher=("prlimit", "--fsize=100"))
    assert "File too large" in limited(*RUN_ADD, "--output", tmp_path / "out").stderr
    assert limited(*RUN_ADD, "--output", tmp_path / "new.npz").returncode == 1
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "earlier"}


def test_an_output_keeps_its_link_and_its_permissions(xrt, tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    xrt.output(*RUN_ADD, "--output", tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert stat.S_IMODE((tmp_path / "real").stat().st_mode) == 0o600
    assert_close(read_tensors(tmp_path / "real"), ADD.expected, ADD.tolerance)


def test_a_pipe_is_written_and_not_replaced(xrt, tmp_path):
    model = identity(tmp_path, "u8[2]")
    np.save(tmp_path / "x.npy", np.array([7, 9], np.uint8))
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        xrt.output("run", model, "-i", tmp_path / "x.npy", "-o", tmp_path / "pipe")
        assert reader.read().endswith(b"\x07\x09")


def test_outputs_that_cannot_be_written_are_refused_first(xrt, tmp_path):
    model = identity(tmp_path, "c128[1]", "f32[1]")
    content = model.read_bytes()
    (tmp_path / "link").symlink_to(model)
    for output, words in [
        ("absent/out.npz", "No such file"),
        (".", "is a folder"),
        ("link", "would overwrite"),
        ("out.npy", "holds one array and the program has 2"),
        ("out.safetensors", "write .npz instead"),
    ]:
        assert words in failure(xrt, "run", model, "--output", tmp_path / output)
    assert sorted(path.name for path in tmp_path.iterdir()) == [model.name, "link"]
    assert model.read_bytes() == content


@pytest.mark.parametrize("option", ["--output", "--trace", "--save-checksums", "--tuning-cache", "--proto"])
def test_no_output_overwrites_what_is_read_however_it_is_reached(xrt, tmp_path, option):
    """The model is a folder of links, as in Hugging Face's cache."""
    blobs, model = shutil.copytree(MODELS / "linear", tmp_path / "blobs"), tmp_path / "snapshot"
    model.mkdir()
    for blob in blobs.iterdir():
        (model / blob.name).symlink_to(f"../blobs/{blob.name}")
    np.save(tmp_path / "x.npy", np.ones(4, np.float32))
    os.link(blobs / "model.json", tmp_path / "hard")
    (tmp_path / "dangling").symlink_to("new")
    shutil.copy(PLAIN, tmp_path / "handlers.so")
    xrt = dataclasses.replace(xrt, environment={"LD_LIBRARY_PATH": str(BUILD / "lib")})
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    words = (
        "run",
        model,
        "-i",
        tmp_path / "x.npy",
        "--mesh",
        "--ffi",
        f"{tmp_path}/handlers.so:f=fail_with_host_status",
    )
    read = ["snapshot/weights.safetensors", "blobs/linear.xla", "hard", "blobs/../x.npy", "handlers.so"]
    for path in read:
        assert "would overwrite" in failure(xrt, *words, option, tmp_path / path)
    other = "--trace" if option == "--output" else "--output"
    assert "named twice" in failure(xrt, *words, option, tmp_path / "dangling", other, f"{blobs}/../new")
    assert before == {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    for _ in range(2):
        xrt.output(*words, option, model / "result")


def test_an_input_that_is_cut_short_during_a_run_does_no_harm(xrt, tmp_path):
    """The mesh goes to a pipe, where the command waits after opening its inputs and its device."""
    inputs = {"arg0": np.arange(5000, dtype=np.int32)}
    write_tensors(tmp_path / "in", inputs)
    os.mkfifo(tmp_path / "mesh")
    words = [
        xrt.program,
        "run",
        identity(tmp_path, "s32[5000]"),
        "-i",
        tmp_path / "in",
        "-o",
        tmp_path / "out",
    ]
    with subprocess.Popen(
        [*words, "--device", "emulator", "--mesh", "--proto", tmp_path / "mesh"], stderr=subprocess.PIPE
    ) as process:
        process.stderr.readline()
        os.truncate(tmp_path / "in", 0)
        (tmp_path / "mesh").read_bytes()
        assert process.wait(120) == 0
    assert_close(read_tensors(tmp_path / "out"), {"out0": inputs["arg0"]})


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "Usage"),
        (("walk",), '"walk" is not a command'),
        (("run",), "no MODEL"),
        (("run", "a", "b"), "input files follow --inputs"),
        (("run", "a", "--inputs"), "requires an argument"),
        (("run", "a", "--fast"), "unrecognized option"),
        (("run", "a", "--mode", "fast"), "auto, graph or stream"),
        (("run", "a", "--device", "tpu"), "gpu, emulator or auto"),
        (("run", "a", "--seed", "-1"), "whole number"),
        (("bench", "a", "--calls", "0"), "whole number from 1"),
        (("bench", "a", "--rotate", "2x"), "whole number"),
        (("inspect", "a", "b"), "Too many arguments"),
        (("inspect", "a", "--json", "--dot"), "one view"),
    ],
)
def test_usage_errors(xrt, words, message):
    assert message in failure(xrt, *words, status=2)


def test_help_and_version(xrt):
    assert all(f"  {name} " in xrt.output("--help") for name in ("run", "inspect", "bench"))
    assert "--inputs" in xrt.output("run", "--help")
    assert xrt.output("help", "bench") == xrt.output("bench", "--help")
    assert xrt.output("--version").startswith("xrt 0.")
