"""Compiling with no GPU, and writing the folder."""

import ctypes
import json
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import xrt as package
from tests.export.support import assert_same, exported, normal
from tests.support.command import PROJECT

X = normal(4)


@pytest.mark.parametrize(
    ("target", "expected"),
    [("a100", "sm_80"), ("H100", "sm_90"), ("h200", "sm_90"), ("b200", "sm_100"), ("l4", "sm_89")],
)
def test_each_preset(tmp_path, xrt, target, expected):
    package.export(lambda x: jnp.tanh(x @ x), normal(64, 64), path=tmp_path, target=target)
    assert json.loads(xrt.output("inspect", tmp_path, "--json"))["target"].startswith(expected)


def test_a_target_from_a_file(tmp_path, xrt):
    (tmp_path / "gpu.txtpb").write_text(xrt.output("target", "--preset", "l4"))
    path = package.export(jnp.sin, X, path=tmp_path / "model", target=tmp_path / "gpu.txtpb")
    assert "sm_89" in xrt.output("inspect", path)


@pytest.mark.parametrize(("target", "message"), [(None, "sees no GPU"), ("h1000", "h100")])
def test_a_missing_target(tmp_path, target, message):
    with pytest.raises(ValueError, match=message):
        package.export(jnp.sin, X, path=tmp_path, target=target)


@pytest.mark.parametrize("example", ["numpy.ones(4)", "jax.numpy.ones(4)"])
def test_jax_needs_no_setting_up_even_if_it_has_been_used(tmp_path, example):
    script = (
        f"import jax, numpy, xrt; xrt.export(abs, {example}, path='model', target='h100'); jax.numpy.ones(2)"
    )
    environment = {**os.environ, "PYTHONPATH": str(PROJECT / "python"), "JAX_PLATFORMS": ""}
    messages = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, stderr=subprocess.STDOUT
    )
    assert (tmp_path / "model" / "abs.xla").exists()
    assert example.startswith("jax") or b"Traceback" not in messages


def small_integers(*shape):
    return (normal(*shape) * 20).astype(np.int8)


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (
            lambda a, b: jnp.dot(a, b, preferred_element_type=jnp.int32),
            [small_integers(32, 16), small_integers(16, 32)],
        ),
        (
            lambda a, b: jnp.dot(a, b, preferred_element_type=jnp.int32),
            [small_integers(17, 35), small_integers(35, 9)],
        ),
        (lambda a, b: jax.nn.softmax(a @ b / 8), [normal(48, 64), normal(64, 96)]),
        (jnp.sort, [normal(40_000)]),
        (lambda x, k: jax.lax.conv(x, k, (1, 1), "SAME"), [normal(1, 3, 8, 8), normal(4, 3, 3, 3)]),
    ],
    ids=["int8", "odd int8", "48 rows", "large sort", "convolution"],
)
def test_what_xlas_defaults_get_wrong_with_no_gpu(tmp_path, function, arguments):
    assert_same(exported(tmp_path, function, *arguments)(*arguments), function(*arguments))


def test_a_custom_call_with_no_handler_gives_a_warning(tmp_path):
    never_called = jax.ffi.pycapsule(ctypes.CDLL(None).abort)
    jax.ffi.register_ffi_target("own_kernel", never_called, platform="CUDA", api_version=0)
    call = jax.ffi.ffi_call("own_kernel", X, custom_call_api_version=2, legacy_backend_config="")
    with pytest.warns(UserWarning, match="cannot run the model as it is.*own_kernel"):
        package.export(call, X, path=tmp_path, target="h100")


def test_a_callback_needs_a_gpu(tmp_path):
    with pytest.raises(ValueError, match="Python callback"):
        package.export(lambda x: jax.pure_callback(np.sin, x, x), X, path=tmp_path, target="h100")


def test_a_model_is_replaced_whole_and_other_files_stay(tmp_path):
    path = tmp_path / "model"
    old = exported(path, lambda x: x * X, X)
    (path / "tokenizer.json").write_text("{}")
    with pytest.raises(ZeroDivisionError):
        exported(path, lambda x: 1 / 0, X)
    assert_same(package.load(path, device="emulator")(X), X * X)
    assert_same([exported(path, jnp.negative, X)(X), old(X)], [-X, X * X])
    assert sorted(os.listdir(path)) == ["model.json", "negative.xla", "tokenizer.json"]
    assert os.listdir(tmp_path) == ["model"]


def test_nothing_else_is_replaced(tmp_path):
    (tmp_path / "model.json").write_text("{}")
    for path in (tmp_path, tmp_path / "model.json"):
        with pytest.raises(FileExistsError, match="is not a model folder"):
            exported(path, jnp.sin, X)


def test_files_follow_the_umask_and_name_no_folder(tmp_path):
    settings = dict(jax.config.values)
    path = package.export(lambda x: x * X, X, path=tmp_path / "model", target="h100")
    assert len({file.stat().st_mode for file in path.iterdir()}) == 1
    assert os.path.dirname(__file__).encode() not in (path / "main.xla").read_bytes()
    assert jax.config.values == settings
