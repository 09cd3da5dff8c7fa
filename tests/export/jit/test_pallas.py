"""Pallas's kernels, through Triton and through Mosaic GPU."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import pallas as pl

import xrt as package
from tests.export.support import assert_same, exported, manifest, normal

pytestmark = pytest.mark.filterwarnings("ignore:The Pallas Triton backend is deprecated")


@pytest.fixture
def plgpu():
    if jax.__version_info__ < (0, 11, 2):
        pytest.skip("this JAX stores Mosaic's kernels in another form")
    return pytest.importorskip("jax.experimental.pallas.mosaic_gpu")


def launches(path):
    return list(manifest(path)["functions"][0]["variants"][0]["mosaic"].values())


def assert_is_one_graph(xrt, path):
    thunks = json.loads(xrt.output("inspect", path, "--json"))["thunks"]
    assert thunks and not any(each.get("graph_reason") for each in thunks)


@pytest.mark.parametrize("target", ["h100", "a100", "rtx5090"])
def test_a_triton_kernel(tmp_path, target):
    triton = pytest.importorskip("jax.experimental.pallas.triton")

    def kernel(x, y, out):
        out[...] = jnp.maximum(jnp.dot(x[...], y[...]), 0)

    def function(x, y):
        rows = pl.BlockSpec((16, 32), lambda i: (i, 0))
        whole = pl.BlockSpec((32, 32), lambda i: (0, 0))
        settings = {"grid": (2,), "in_specs": [rows, whole], "out_specs": rows}
        shape = jax.ShapeDtypeStruct(x.shape, x.dtype)
        return pl.pallas_call(kernel, shape, compiler_params=triton.CompilerParams(), **settings)(x, y)

    x, y = normal(32, 32), normal(32, 32)
    model = package.load(package.export(function, x, y, path=tmp_path, target=target), device="emulator")
    assert_same(model(x, y), np.maximum(x @ y, 0), 1e-2)


def test_tensor_maps_follow_their_buffers_through_a_loop(tmp_path, xrt, plgpu):
    def kernel(unused, x, out, shared, barrier):
        plgpu.copy_gmem_to_smem(x.at[pl.ds(64 * jax.lax.axis_index("row"), 64)], shared, barrier)
        plgpu.barrier_wait(barrier)
        shared[...] = shared[...] * 2 + 1
        plgpu.commit_smem()
        plgpu.copy_smem_to_gmem(shared, out.at[pl.ds(64 * jax.lax.axis_index("row"), 64)])
        plgpu.wait_smem_to_gmem(0)

    x = normal(128, 64)
    scratch = [plgpu.SMEM((64, 64), jnp.float32), plgpu.Barrier()]
    call = plgpu.kernel(kernel, out_type=jax.typeof(x), scratch_types=scratch, grid=(2,), grid_names=("row",))

    def function(xs):
        return jax.lax.map(lambda x: call(xs, call(xs, x)), xs)

    xs = normal(3, 128, 64)
    model = exported(tmp_path, function, xs)
    assert_same([model(xs), model(-xs)], [xs * 4 + 3, -xs * 4 + 3])
    assert any(isinstance(each, list) for each in launches(tmp_path)[0]["parameters"])
    assert_is_one_graph(xrt, tmp_path)


def test_clusters_and_programmatic_dependent_launch(tmp_path, xrt, plgpu):
    def kernel(x, out, shared, barrier):
        plgpu.griddepcontrol_wait()
        plgpu.copy_gmem_to_smem(x, shared, barrier, collective_axes="pair")
        plgpu.barrier_wait(barrier)
        plgpu.griddepcontrol_launch_dependents()
        index = jax.lax.axis_index("pair")
        out[index] = shared[...] + index.astype("float32")

    x = normal(64, 64)
    call = plgpu.kernel(
        kernel,
        out_type=jax.ShapeDtypeStruct((2, 64, 64), x.dtype),
        scratch_types=[plgpu.SMEM(x.shape, jnp.float32), plgpu.Barrier()],
        cluster=(2,),
        cluster_names=("pair",),
    )
    assert_same(exported(tmp_path, lambda x: call(call(x * 2)[1]), x)(x), np.stack([x * 2 + 1, x * 2 + 2]))
    assert {(each["pdl"], *each["cluster"]) for each in launches(tmp_path)} == {(True, 2, 1, 1)}
    assert_is_one_graph(xrt, tmp_path)


def test_a_cluster_that_is_not_portable(tmp_path, plgpu):
    def kernel(x, out):
        out[jax.lax.axis_index("block")] = x[...] + 1

    x = normal(128)
    shape = jax.ShapeDtypeStruct((16, 128), x.dtype)
    call = plgpu.kernel(kernel, out_type=shape, cluster=(16,), cluster_names=("block",))
    assert_same(exported(tmp_path, call, x)(x), np.tile(x + 1, (16, 1)))


def test_a_kernel_on_each_of_two_gpus(tmp_path, plgpu):
    def kernel(x, out):
        out[...] = x[...] + 1

    mesh = jax.sharding.Mesh(np.array(jax.devices()[:2]), ("d",))
    call = plgpu.kernel(kernel, out_type=jax.ShapeDtypeStruct((128,), "float32"))
    function = jax.shard_map(call, mesh=mesh, in_specs=jax.P("d"), out_specs=jax.P("d"), check_vma=False)
    x = normal(256)
    assert_same(exported(tmp_path, function, x)(x), x + 1)


def test_what_a_kernel_leaves_unwritten_is_not_another_requests(tmp_path, plgpu):
    def kernel(x, is_written, out):
        @pl.when(is_written[0] != 0)
        def _():
            out[...] = x[...]

    x = normal(256)
    model = exported(tmp_path, plgpu.kernel(kernel, out_type=jax.typeof(x)), x, np.int32([1]))
    assert_same([model(x, np.int32([1])), model(x, np.int32([0]))], [x, 0 * x])


def test_jaxs_hopper_matmul(tmp_path, plgpu):
    from jax.experimental.pallas.ops.gpu import hopper_matmul_mgpu as matmul

    config = matmul.TuningConfig(
        tile_m=64, tile_n=64, tile_k=64, max_concurrent_steps=2, epi_tile_n=64, epi_tile_m=64,
        cluster_dimension=matmul.MatmulDimension.M,
    )  # fmt: skip
    a, b = (normal(*shape).astype(np.float16) for shape in ((256, 128), (128, 128)))
    model = exported(tmp_path, lambda a, b: matmul.matmul(a, b, None, config=config), a, b)
    assert_same(model(a, b), (a.astype("f4") @ b.astype("f4")).astype("f2"), 1e-2)
    assert "cluster" in launches(tmp_path)[0]


def test_jaxs_flash_attention(tmp_path, plgpu):
    from jax.experimental.pallas.ops.gpu import attention_mgpu as attention

    config = attention.TuningConfig(block_q=64, block_kv=64, max_concurrent_steps=2)
    q, k, v = (normal(1, 128, 2, 64).astype(np.float16) / 2 for _ in range(3))
    model = exported(tmp_path, lambda q, k, v: attention.attention(q, k, v, config), q, k, v)
    assert_same(model(q, k, v), attention.attention_reference(q, k, v).astype("f2"), 1e-2)


def test_a_second_architecture_in_one_process_is_refused(tmp_path, plgpu):
    def kernel(x, out):
        out[...] = x[...] + 1

    x = normal(256)
    call = plgpu.kernel(kernel, out_type=jax.typeof(x))
    assert_same(exported(tmp_path / "h100", call, x)(x), x + 1)
    with pytest.raises(package.Error, match=r"test_pallas.py:\d+.*sm_90.*sm_100.*process of its own"):
        package.export(lambda x: call(x), x, path=tmp_path / "b200", target="b200")
