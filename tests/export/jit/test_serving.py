"""Layouts for weights and state, caches that scans update in place, and tuning that is made once."""

import json
import re
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import xrt as package
from tests.bench.environment import on_the_emulator
from tests.export.support import assert_same, exported, normal
from tests.support.command import PROJECT
from xrt._export import jaxprs
from xrt._export.compile import Job, compile_model, loops
from xrt._export.target import Target
from xrt._export.tracing import Argument, trace_flat

CACHE = normal(2, 32, 4, 16)


def attend(cache, query, position):
    cache = lax.dynamic_update_slice(cache, query[:, None, :, 0], (0, position, 0, 0))
    return cache, jnp.einsum("bkdg,btkd->bkgt", query, cache)


def compiled(*functions):
    """Each function takes the state first, and returns it first."""
    target, jobs = Target.find("h100"), []
    for function, *examples in functions:
        arguments = [
            Argument(jax.ShapeDtypeStruct(np.shape(each), jnp.result_type(each))) for each in examples
        ]
        stored = ["cache", *[None] * (len(examples) - 1)]
        jobs.append(Job(trace_flat(function, arguments, target), "f", "f", stored, {0: 0}))
    return compile_model(jobs, target)


def state_layout(executable):
    return re.search(r"entry_computation_layout={\(\w+\[[\d,]*\]{([\d,]*)}", executable.hlo())[1]


def test_all_functions_share_the_layout_that_saves_a_transpose():
    clear, total = (
        (lambda cache: [jnp.zeros_like(cache)], CACHE),
        (lambda c, x: (c, c.sum() * x), CACHE, CACHE),
    )
    executables = compiled(clear, total, (attend, CACHE, normal(2, 4, 16, 8), 0))
    (layout,) = {state_layout(each) for each in executables}
    if jax.__version_info__ < (0, 10):
        pytest.skip("this JAX chooses layouts only with a GPU")
    assert layout != "3,2,1,0"
    assert not re.search(r"f32\[2,(32,4|4,32),16\]\S* (transpose|copy)\(", executables[2].hlo())


def test_callers_see_row_major_state_and_weights_whatever_the_layout(tmp_path):
    def step(cache, kernel, query, position):
        cache, scores = attend(cache, query, position)
        return cache, lax.conv(scores, kernel, (1, 1), "SAME")

    kernel, query = normal(8, 4, 3, 3), normal(2, 4, 16, 8)
    session = exported(tmp_path, step, CACHE, kernel, query, 0, state="cache", weights="kernel").new_state()
    cache = CACHE
    for position in (3, 7):
        cache, expected = step(cache, kernel, query, position)
        assert_same(session(query, position), expected, 1e-2)
    assert_same(session.read("cache"), cache, 0)


def test_state_is_its_own_output_even_beside_a_donated_array_of_its_shape(tmp_path, xrt):
    def step(spare, memory):
        return memory + spare, spare * 2

    exported(tmp_path, step, normal(4, 4), normal(4, 4), state="memory", donate="spare")
    outputs = json.loads(xrt.output("inspect", tmp_path, "--json"))["outputs"]
    assert {each["name"]: each["alias"] for each in outputs} == {"memory": 1, "output": 0}


def put_rows(cache, x, position):
    return cache.at[jnp.arange(2), position + jnp.arange(2)].set(x)


UPDATES = {
    "slice": lambda cache, x, position: lax.dynamic_update_slice(cache, x[:, None], (0, position, 0)),
    "rows": put_rows,
    "added": lambda cache, x, position: cache.at[:, position].add(x),
    "vmapped": lambda cache, x, position: jax.vmap(lax.dynamic_update_index_in_dim, (0, 0, 0, None))(
        cache, x, position * jnp.arange(2), 0
    ),
    "nested": lambda cache, x, position: jax.jit(put_rows)(
        jax.checkpoint(put_rows)(cache, x, 0), -x, position
    ),
}


def layers(update, reverse=False):
    def function(caches, x, position):
        def layer(x, each):
            cache, scale = each
            cache = update(cache, x * scale, position)
            return x + cache.sum(1), (cache, x.sum())

        x, (caches, sums) = lax.scan(layer, x, (caches, jnp.arange(3.0) + 1), reverse=reverse)
        return caches, x, sums

    return function


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("name", UPDATES)
def test_a_scan_that_updates_in_place_computes_the_same(name, reverse):
    function, arguments = layers(UPDATES[name], reverse), (normal(3, 2, 8, 4), normal(2, 4))
    jaxpr = jax.make_jaxpr(function)(*arguments, 0)
    assert any(map(loops.find_rewrite, jaxprs.equations(jaxpr)))
    rewritten = jax.jit(lambda *each: jaxprs.Interpreter({}, loops.find_rewrite).call(jaxpr, *each))
    for position in (-1, 2, 7, 100):
        assert_same(rewritten(*arguments, position), jax.jit(function)(*arguments, position), 1e-6)


def test_a_slice_whose_old_value_is_read_stays_a_slice():
    function = layers(lambda cache, x, position: put_rows(cache, x + cache[:, 0], position))
    jaxpr = jax.make_jaxpr(function)(normal(3, 2, 8, 4), normal(2, 4), 0)
    assert not any(map(loops.find_rewrite, jaxprs.equations(jaxpr)))


def test_a_scanned_cache_needs_no_second_buffer(tmp_path, xrt):
    function, arguments = layers(UPDATES["slice"]), (normal(3, 2, 512, 4), normal(2, 4), 5)
    assert_same(exported(tmp_path, function, *arguments, donate=0)(*arguments), function(*arguments))
    assert (
        json.loads(xrt.output("inspect", tmp_path, "--json"))["memory"]["temporary_bytes"]
        < arguments[0][0].nbytes
    )


def test_a_triton_product_does_not_take_in_the_narrowing_of_its_weights():
    def function(table, w, tokens):
        return jax.jit(lambda x, w: x @ w.astype(x.dtype))(table.astype("bfloat16")[tokens], w)

    shapes = [((1000, 64), "float32"), ((64, 64), "float32"), ((32,), "int32")]
    arguments = [Argument(jax.ShapeDtypeStruct(*each), is_weight=each[1] == "float32") for each in shapes]
    target, options = Target.find("h100"), {"xla_gpu_enable_triton_gemm": True}
    job = Job(trace_flat(function, arguments, target), "f", "f", ["table", "w", None], options=options)
    computations = compile_model([job], target)[0].hlo().split("\n\n")
    (product,) = [each.strip().splitlines()[0] for each in computations if " dot(" in each]
    assert "bf16[64,64]" in product and "f32[" not in product
    assert not any("bf16[1000,64]" in each for each in computations if each.startswith("ENTRY"))


TUNE = """
import sys, jax.numpy as jnp, numpy as np, xrt
from jax._src import hardware_utils
hardware_utils.has_visible_nvidia_gpu = lambda: True
x = np.ones((16, 32), "float32")
xrt.export(lambda x, y: jnp.tanh(x @ y.T), x, x, path=sys.argv[1], tuning=sys.argv[2], sample=None)
"""


@pytest.mark.skipif(
    jax.__version_info__ < (0, 12), reason="earlier autotuners need more than the emulator has"
)
def test_tuning_from_a_gpu_serves_exports_with_none(tmp_path, xrt):
    tuning, x = tmp_path / "tuning.textproto", normal(16, 32)
    with pytest.raises(ValueError, match=r"tuning\.textproto does not exist"):
        exported(tmp_path / "model", jnp.dot, x, x.T, tuning=tuning)
    environment = on_the_emulator() | {
        "PYTHONPATH": str(PROJECT / "python"),
        "JAX_PLATFORMS": "",
        "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "XLA_FLAGS": "--xla_gpu_ptx_compiler_extra_flags=-lineinfo --xla_gpu_autotune_level=2",
    }
    command = [sys.executable, "-c", TUNE, tmp_path / "tuned", tuning]
    subprocess.run(command, env=environment, check=True, timeout=900)

    model = exported(tmp_path / "model", lambda x, y: jnp.tanh(x @ y.T), x, x, tuning=tuning)
    assert_same(model(x / 8, x), np.tanh(x / 8 @ x.T), 1e-2)
    launches = [
        re.findall(r"grid \S+ block \S+", xrt.output("inspect", tmp_path / each, "--json"))
        for each in ("tuned", "model")
    ]
    assert len(launches[0]) == 1 and launches[0] == launches[1]
    with pytest.raises(ValueError, match=r"tuning\.textproto has nothing for .*dot_general"):
        package.export(
            jnp.dot, normal(64, 64), normal(64, 64), path=tmp_path / "other", target="h100", tuning=tuning
        )
