"""Compiles the executables in tests/fixtures/passes, with the JAX that runs it and no GPU.

The int8 products with a chosen tile need JAX 0.10.2, which has an option for that.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tests.passes.fixtures import COMPILED
from xrt._export.target import Target

ROW, COUNT, FLAG = np.zeros(64, np.float32), np.int32(0), np.bool_(False)
TRITON = {"xla_gpu_enable_triton_gemm": True}
TILE = "block_m: 64 block_n: 32 block_k: {} split_k: 1 num_stages: 1 num_warps: 4 num_ctas: 1"


def first_rows(x: Any, count: Any) -> Any:
    return jax.lax.fori_loop(0, count, lambda i, out: out.at[i].set(x[i]), jnp.empty_like(x))


def through_scratch(x: Any, count: Any) -> Any:
    """The empty buffer takes the place of a value that is dead by then."""
    earlier = jax.lax.optimization_barrier(jax.lax.optimization_barrier(x + 1) * 2).sum()
    return (first_rows(x, jnp.where(earlier > 0, count, 0)) * 2).reshape(8, 8).sum(1)


def in_a_branch(x: Any, flag: Any) -> Any:
    return jax.lax.cond(flag, lambda: x + 1, lambda: jnp.empty_like(x))


def in_a_loop(x: Any, count: Any) -> Any:
    return jax.lax.fori_loop(0, count, lambda i, total: total + first_rows(x, count - i), jnp.zeros_like(x))


def filled_by_a_loop(x: Any) -> Any:
    def step(i: Any, out: Any) -> Any:
        row = jax.lax.dynamic_index_in_dim(x, 7 - i, allow_negative_indices=False)
        return jax.lax.dynamic_update_slice_in_dim(
            out, jax.lax.optimization_barrier(row), i, 0, allow_negative_indices=False
        )

    return jax.lax.fori_loop(0, 8, step, jnp.empty_like(x))


def long_loop(x: Any) -> Any:
    return jax.lax.fori_loop(0, len(x), lambda i, total: total + x[i] * i, 0.0)


def product(a: Any, b: Any) -> Any:
    return jax.lax.dot(a, b, preferred_element_type=np.int32 if b.dtype == np.int8 else np.float32)


def store(target: Target, name: str, function: Any, *arguments: Any, **options: Any) -> None:
    sharding = jax.sharding.NamedSharding(target.mesh(jax.sharding.AbstractMesh((1,), ("x",))), jax.P())
    shapes = [jax.ShapeDtypeStruct(each.shape, each.dtype, sharding=sharding) for each in arguments]
    compiled = jax.jit(function).lower(*shapes).compile(compiler_options=target.options(1) | options)
    (COMPILED / f"{name}.xla").write_bytes(
        compiled._executable._unloaded_executable.xla_executable.serialize()
    )


def main() -> None:
    target = Target.find("h100")
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    a, b = np.zeros((64, 64), np.int8), np.zeros((64, 32), np.int8)
    if jax.__version__ == "0.10.2":
        for depth in (16, 32):
            tile = {"xla_gpu_override_gemm_autotuner": TILE.format(depth)}
            store(target, f"int8_depth_{depth}", product, a, b, **TRITON, **tile)
        return
    store(target, "int8_untuned", product, a, b, **TRITON)
    store(target, "int8_as_floats", product, a, b.astype(np.float32), **TRITON)
    for function in (first_rows, through_scratch, in_a_loop):
        store(target, function.__name__, function, ROW, COUNT)
    store(target, "long_loop", long_loop, np.zeros(300, np.float32))
    store(target, "in_a_branch", in_a_branch, ROW, FLAG)
    store(target, "filled_by_a_loop", filled_by_a_loop, np.zeros((8, 64), np.float32))


if __name__ == "__main__":
    main()
