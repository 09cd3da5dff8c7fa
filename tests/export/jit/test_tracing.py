"""What jax.jit accepts while it traces, on a machine with no GPU."""

import inspect
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental.compute_on import compute_on
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

import xrt as package
from tests.export.support import assert_same, exported, manifest, normal, weights

X, W = normal(4), normal(4, 4)
needs_memory_kinds = pytest.mark.skipif(jax.__version_info__ < (0, 10), reason="they need a GPU in this JAX")


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
def test_eager_work_under_a_mesh(tmp_path, axis_type):
    def function(x):
        with jax.ensure_compile_time_eval():
            table = jnp.arange(4.0) * 2 + jnp.ones(4)
            scale = float(table[1])
        return x * scale + table

    mesh = jax.sharding.AbstractMesh((2,), ("x",), (axis_type,))
    model = exported(tmp_path, function, X, mesh=mesh, in_shardings={"x": P("x")})
    assert_same(model(X), X * 3 + np.arange(4.0, dtype="f4") * 2 + 1)


def test_a_closed_over_ref_that_is_only_read_is_a_weight(tmp_path):
    table = jax.new_ref(jnp.asarray(W))
    model = exported(tmp_path, lambda x: x @ table[...], X[None], batch_sizes=[1, 2])
    assert_same(model(W[:2]), W[:2] @ W)
    assert len(weights(tmp_path)) == 1 and manifest(tmp_path)["functions"][0]["independent"] == ["batch"]


def test_a_closed_over_ref_that_is_written_is_state(tmp_path):
    total, count = jax.new_ref(jnp.ones(4)), jax.new_ref(jnp.int32(5))

    @jax.jit
    def add(x):
        total[...] += x
        count[...] += 1

    def function(x):
        jax.lax.fori_loop(0, 2, lambda *_: add(x), None)
        return total[...] * count[...]

    session = exported(tmp_path, function, X).new_state()
    assert_same([session(X), session(X)], [(1 + 2 * X) * 7, (1 + 4 * X) * 9])
    assert int(count[...]) == 5


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_platform_dependent_takes_the_branch_for_cuda(tmp_path, wrap):
    other = normal(4, 4)

    def function(x):
        return jax.lax.platform_dependent(
            x, cpu=wrap(lambda x: jax.scipy.linalg.schur(x + other)[0]), default=wrap(lambda x: x @ W)
        )

    assert_same(exported(tmp_path, function, W)(W), W @ W)


def test_code_that_asks_about_the_device_hears_of_the_target(tmp_path):
    @jax.jit
    def function(x):
        device = jax.devices()[0]
        cores = device.core_count if jax.default_backend() == "gpu" else 1
        return jax.device_put(x, device) * cores

    assert_same(function(X), X)
    assert_same(exported(tmp_path, function, X)(X), X * 132)
    assert_same(function(X), X)


def shardings(has_mesh):
    mesh = Mesh(np.array(jax.devices()[:1]), ("a",))
    sharding = NamedSharding(mesh, P()) if has_mesh else jnp.ones(1).sharding
    return [sharding.with_memory_kind(kind) for kind in ("device", "pinned_host")]


def memories(xrt, path):
    described = json.loads(xrt.output("inspect", path, "--json"))
    return [each["memory"] == "device" for each in (*described["inputs"], *described["outputs"])]


@needs_memory_kinds
@pytest.mark.parametrize("has_mesh", [True, False])
def test_a_jits_own_pinned_host_memory(tmp_path, xrt, has_mesh):
    device, host = shardings(has_mesh)
    function = jax.jit(
        lambda x, y: (x + jax.device_put(y, device), x * 2),
        in_shardings=(device, host),
        out_shardings=(device, host),
    )
    assert_same(exported(tmp_path, function, X, X)(X, W[0]), [X + W[0], X * 2])
    assert memories(xrt, tmp_path) == [True, False, True, False]


@needs_memory_kinds
@pytest.mark.parametrize("has_mesh", [True, False])
def test_an_example_in_pinned_host_memory(tmp_path, xrt, has_mesh):
    example = jax.ShapeDtypeStruct(X.shape, X.dtype, sharding=shardings(has_mesh)[1])
    model = exported(tmp_path, lambda y: jax.device_put(y, jax.memory.Space.Device) + 1, example)
    assert_same(model(X), X + 1)
    assert memories(xrt, tmp_path) == [False, True]


def test_a_primitive_that_no_gpu_has_is_named_with_its_line(tmp_path):
    with pytest.raises(NotImplementedError, match=r"schur, at test_tracing.py:\d+.*pure_callback"):
        package.export(lambda x: jax.scipy.linalg.schur(x)[0], W, path=tmp_path, target="h100")


def test_a_jits_own_compiler_options_hold(tmp_path, xrt):
    function = jax.jit(lambda x: x @ x, compiler_options={"xla_gpu_enable_triton_gemm": True})
    x = normal(64, 64) / 8
    assert_same(exported(tmp_path, function, x)(x), x @ x)
    assert "cuBLAS" not in xrt.output("inspect", tmp_path)


def test_operations_that_name_one_device(tmp_path):
    sharding = jnp.ones(1).sharding

    def function(x):
        x = jax.lax.with_sharding_constraint(jax.device_put(x, sharding) + 1, sharding)
        return jax.pure_callback(np.sin, x, x, sharding=sharding)

    assert_same(exported(tmp_path, function, X)(X), np.sin(X + 1))


def on_host(function):
    if "out_memory_spaces" in inspect.signature(compute_on).parameters:
        return compute_on(function, compute_type="device_host", out_memory_spaces=jax.memory.Space.Device)
    return compute_on("device_host")(jax.jit(function))


def test_a_host_computation_stays_there_only_if_xrt_can_evaluate_it(tmp_path, xrt):
    assert_same(exported(tmp_path, lambda x: on_host(jnp.exp)(x) * 2, X)(X), np.exp(X) * 2)
    assert "host_execute_start" in xrt.output("inspect", tmp_path)
    with pytest.warns(UserWarning, match="computes on the GPU.*sort"):
        model = exported(tmp_path, lambda x: on_host(jnp.sort)(x) * 2, X)
    assert_same(model(X), np.sort(X) * 2)
