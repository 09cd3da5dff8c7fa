"""Compiling with no GPU, and writing the folder."""

import json
import os
import re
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


def edited(pattern, replacement):
    return lambda text: re.sub(pattern, replacement, text).encode()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda text: b"", "is empty"),
        (lambda text: b"# no GPU\n\n", "is empty"),
        (lambda text: b"xrt: no driver was found\n", "has no positive"),
        (lambda text: text[: len(text) // 2].encode(), "has no positive"),
        (lambda text: b"\n\x04\x08\x80\x08\x10", "is not a target in text form"),
        (edited(r"core_count: \d+", "core_count: 0"), "has no positive core_count"),
        (edited(r"memory_bandwidth: ", "memory_bandwidth: -"), "has no positive memory_bandwidth"),
        (edited(r"threads_per_warp: 32", "threads_per_warp: 3"), "threads_per_warp"),
        (edited(r"major: 9 minor: 0", "major: 0 minor: 0"), "cuda_compute_capability"),
        (edited(r"platform_name.*", ""), "platform_name"),
        (edited(r"platform_name", "unheard_of: 1 platform_name"), "XLA cannot read"),
    ],
)
def test_a_useless_target_file_is_named(tmp_path, xrt, make, message):
    (tmp_path / "gpu.txtpb").write_bytes(make(xrt.output("target", "--preset", "h100")))
    with pytest.raises(ValueError, match=message) as raised:
        package.export(jnp.sin, X, path=tmp_path / "model", target=str(tmp_path / "gpu.txtpb"))
    assert "gpu.txtpb" in str(raised.value) and not (tmp_path / "model").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_target_file_as_windows_saves_it(tmp_path, xrt, encoding):
    text = xrt.output("target", "--preset", "l4").replace("\n", "\r\n")
    (tmp_path / "gpu.txtpb").write_bytes(text.encode(encoding))
    path = package.export(jnp.sin, X, path=tmp_path / "model", target=tmp_path / "gpu.txtpb")
    assert "sm_89" in xrt.output("inspect", path)


@pytest.mark.parametrize(("rows", "depth", "columns"), [(32, 64, 32), (16, 16, 16), (8, 128, 128)])
def test_the_manuals_recipe_gives_right_int8_products(tmp_path, monkeypatch, xrt, rows, depth, columns):
    recipe = re.findall(r"```python\n(.*?)```", (PROJECT / "docs" / "compiling.md").read_text(), re.DOTALL)[
        -1
    ]
    a, b = small_integers(rows, depth), small_integers(depth, columns)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gpu.txtpb").write_text(xrt.output("target", "--preset", "h100"))
    exec(recipe, {"f": lambda a, b: jnp.dot(a, b, preferred_element_type=jnp.int32), "examples": [a, b]})
    assert_same(package.load("model.xla", device="emulator")(a, b), a.astype(np.int32) @ b)
