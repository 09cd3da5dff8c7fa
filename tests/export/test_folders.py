"""Putting a model in place, and declaring things about a stored one."""

import concurrent.futures
import json
import os
import shutil
import signal
import stat
import subprocess
import sys

import jax
import jax.numpy as jnp
import pytest

import xrt as package
from tests.export.support import assert_same, exported, manifest, normal
from tests.model.models import MODELS, classify, rows
from xrt._export import folder

X = normal(4)
ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}

# Copies a stored model into place, as export would write it, and is killed before its nth change to a folder.
_KILLED_WRITER = """
import os, pathlib, shutil, signal, sys
from xrt._export import folder
left = int(sys.argv[3])
def count(event, _):
    global left
    if event in ("os.link", "os.rename", "os.remove") and (left := left - 1) == 0:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(count)
with folder.replacing(pathlib.Path(sys.argv[2])) as new:
    shutil.copytree(sys.argv[1], new, dirs_exist_ok=True)
"""


def put(name, path):
    with folder.replacing(path) as new:
        shutil.copytree(MODELS / name, new, dirs_exist_ok=True)


def files(path):
    return {file.name: file.read_bytes() for file in path.iterdir()}


def named_contents(path):
    """What the manifest's names lead to."""
    found = manifest(path)
    names = [*found["weights"], *(each["executable"] for each in found["functions"][0]["variants"])]
    return found["functions"][0]["name"], [(path / name).read_bytes() for name in names]


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_model_is_replaced_whole_and_other_files_are_not_touched(tmp_path):
    path = tmp_path / "model"
    old = exported(path, lambda x: x * X, X)
    with (path / "train.log").open("w", buffering=1) as log:
        log.write("before\n")
        with pytest.raises(ZeroDivisionError):
            exported(path, lambda x: 1 / 0, X)
        assert_same(package.load(path, device="emulator")(X), X * X)
        assert_same([exported(path, jnp.negative, X, sample=None)(X), old(X)], [-X, X * X])
        log.write("after\n")
    assert (path / "train.log").read_text() == "before\nafter\n"
    assert sorted(os.listdir(path)) == ["model.json", "negative.xla", "train.log"]
    assert os.listdir(tmp_path) == ["model"]


def test_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for function in (jnp.sin, jnp.cos):
        assert_same(exported(".", function, X, sample=None)(X), function(X))
    assert sorted(os.listdir(".")) == ["cos.xla", "model.json"]


def test_nothing_else_is_replaced(tmp_path):
    (tmp_path / "model.json").write_text("{}")
    for path in (tmp_path, tmp_path / "model.json"):
        with pytest.raises(FileExistsError, match="is not a model folder"):
            exported(path, jnp.sin, X)
    put("classifier", path := tmp_path / "model")
    (path / "sample.safetensors").write_text("mine")
    before = files(path)
    with pytest.raises(FileExistsError, match="is not part of the model"):
        put("independent", path)
    assert files(path) == before


def test_files_follow_the_umask_and_name_no_folder(tmp_path):
    settings = dict(jax.config.values)
    path = package.export(lambda x: x.sum() * x * X[:1], X, path=tmp_path / "model", target="h100")
    (tmp_path / "plain").touch()
    assert {mode(file) for file in path.iterdir()} == {mode(tmp_path / "plain")}
    assert not any(os.path.dirname(__file__).encode() in content for content in files(path).values())
    assert jax.config.values == settings


def test_modes_are_kept_and_new_files_are_as_private_as_any(tmp_path):
    put("classifier", path := tmp_path / "model")
    path.chmod(0o750)
    for file in path.iterdir():
        file.chmod(0o600 if file.name == "weights.safetensors" else 0o664)
    put("independent", path)
    assert mode(path) == 0o750
    private = {"weights.safetensors", "sample.safetensors"}
    assert all(mode(file) == (0o600 if file.name in private else 0o664) for file in path.iterdir())


def test_a_linked_file_is_unlinked_and_not_written(tmp_path):
    put("classifier", path := tmp_path / "model")
    shared = (path / "weights.safetensors").rename(tmp_path / "shared")
    (path / "weights.safetensors").symlink_to(shared)
    put("memory", path)
    assert shared.read_bytes() == (MODELS / "classifier" / "weights.safetensors").read_bytes()
    assert files(path) == files(MODELS / "memory")


@pytest.mark.parametrize("old", ["sharded", None])
def test_a_kill_at_any_step_leaves_a_whole_model_and_the_next_export_clears_up(tmp_path, old):
    path = tmp_path / "model"
    for step in range(1, 100):
        shutil.rmtree(path, ignore_errors=True)
        if old:
            put(old, path)
        command = [sys.executable, "-c", _KILLED_WRITER, MODELS / "linear", path, str(step)]
        if (status := subprocess.run(command, env=ENVIRONMENT).returncode) == 0:
            break
        assert status == -signal.SIGKILL
        if old or path.exists():
            assert named_contents(path) in [
                named_contents(MODELS / name) for name in (old or "linear", "linear")
            ]
        put("classifier", path)
        assert files(path) == files(MODELS / "classifier") and os.listdir(tmp_path) == ["model"]
    assert step > 1 and files(path) == files(MODELS / "linear")


def test_exports_at_once_leave_one_of_them(tmp_path):
    path, names = tmp_path / "model", ["classifier", "linear", "memory", "sharded"]
    for _ in range(10):
        shutil.rmtree(path, ignore_errors=True)
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(put, names * 2, [path] * 8))
        assert files(path) in [files(MODELS / name) for name in names]
        assert os.listdir(tmp_path) == ["model"]


def test_loading_while_the_model_is_replaced(tmp_path):
    put("classifier", path := tmp_path / "model")
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        writing = pool.submit(lambda: [put(name, path) for name in ["independent", "classifier"] * 20])
        while not writing.done():
            assert_same(package.load(path, device="emulator")(rows(4)), classify(rows(4)))
        writing.result()


def test_declaring_upgrades_a_version_1_folder_without_jax(tmp_path):
    put("classifier", path := tmp_path / "model")
    (path / "model.json").chmod(0o600)
    with pytest.raises(ValueError, match="3"):
        package.load(path, device="emulator")(rows(3))
    code = "import sys, xrt; xrt.declare(sys.argv[1], independent=True); assert 'jax' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, path], env=ENVIRONMENT, check=True)
    assert_same(package.load(path, device="emulator")(rows(3)), classify(rows(3)))
    assert files(path) | {"model.json": 0} == files(MODELS / "classifier") | {"model.json": 0}
    assert mode(path / "model.json") == 0o600
    package.declare(path, independent=False)
    with pytest.raises(ValueError, match="author"):
        package.load(path, device="emulator")(rows(3))


def test_declarations_that_do_not_fit_change_nothing(tmp_path):
    put("sequences", path := tmp_path / "model")
    for settings, message in [
        ({"independent": True}, "one of totals, means"),
        ({"independent": "width", "function": "means"}, "not one of the function's sizes"),
        ({"padding": {"length": "ones"}, "function": "means"}, '"copy" or "zero"'),
    ]:
        with pytest.raises(ValueError, match=message):
            package.declare(path, **settings)
    with pytest.raises(FileNotFoundError, match="not a model folder"):
        package.declare(tmp_path, independent=True)
    assert files(path) == files(MODELS / "sequences")
    package.declare(path, padding={"length": "copy"}, function="means")
    assert json.loads(files(path)["model.json"])["functions"][1]["padding"] == {"length": "copy"}
