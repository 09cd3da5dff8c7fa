"""Triton products with the tiles that autotuning on a GPU would pick, which need Hopper's instructions."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from tests.corpus.program import TF32, Draw, Program


def _tiles(m: int, n: int, k: int, stages: int, warps: int, extra: str = "") -> dict[str, Any]:
    key = f"block_m: {m} block_n: {n} block_k: {k} split_k: 1 num_stages: {stages} num_warps: {warps}"
    return {"xla_gpu_override_gemm_autotuner": f"{key} num_ctas: 1 {extra}", "xla_gpu_cublas_fallback": False}


def _layouts(draw: Draw, dtype: Any, options: dict[str, Any]) -> Program:
    def function(a: Array, b: Array, a_by_columns: Array, b_by_rows: Array) -> tuple[Array, ...]:
        pairs = [(a, b), (a_by_columns.T, b_by_rows.T)]
        return tuple(jnp.matmul(left, right, preferred_element_type=jnp.float32) for left, right in pairs)

    shapes = [(72, 160), (160, 48), (160, 80), (40, 160)]
    return Program(function, [draw.normal(*shape, dtype=dtype) for shape in shapes], TF32, options)


def tiles_wgmma(draw: Draw) -> Program:
    """bfloat16 products in both layouts, through cp.async and wgmma."""
    return _layouts(draw, jnp.bfloat16, _tiles(64, 32, 32, 3, 4))


def tiles_tma(draw: Draw) -> Program:
    """float16 products in both layouts, through TMA, mbarriers and wgmma."""
    return _layouts(draw, np.float16, _tiles(64, 64, 64, 3, 4, "is_tma_allowed: true"))
