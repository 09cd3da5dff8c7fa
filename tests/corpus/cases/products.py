"""Matrix products, through Triton, cuBLAS and cuBLASLt. XLA takes the options as hints."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tests.corpus.program import HALF, PREFER_CUBLAS, PREFER_CUBLASLT, TF32, Draw, Program


def _mlp(draw: Draw, options: Mapping[str, Any]) -> Program:
    def function(x: Array, hidden: Array, bias: Array, head: Array) -> Array:
        return jax.nn.softmax(jax.nn.gelu(x @ hidden + bias) @ head)

    arguments = [
        draw.normal(8, 64),
        draw.normal(64, 128, scale=0.1),
        draw.normal(128),
        draw.normal(128, 10, scale=0.1),
    ]
    return Program(function, arguments, TF32, options)


def mlp(draw: Draw) -> Program:
    """Two layers with XLA's default choices."""
    return _mlp(draw, {})


def mlp_cublaslt(draw: Draw) -> Program:
    """Asks for cuBLASLt with a bias and GELU epilogue."""
    return _mlp(draw, PREFER_CUBLASLT)


def mlp_cublas(draw: Draw) -> Program:
    """Asks for classic cuBLAS."""
    return _mlp(draw, PREFER_CUBLAS)


def _layouts(draw: Draw, options: Mapping[str, Any]) -> Program:
    def function(a: Array, b: Array, c: Array, p: Array, q: Array) -> tuple[Array, ...]:
        return a @ b, (a @ b * 2).T @ a, 0.5 * (b @ c.T) + a.T[:, :24], jnp.einsum("bij,bkj->bik", p, q)

    shapes = [(40, 56), (56, 72), (24, 72), (3, 20, 48), (3, 28, 48)]
    return Program(function, [draw.normal(*shape) for shape in shapes], TF32, options)


def gemm_layouts_cublas(draw: Draw) -> Program:
    """Transposes, alpha, beta and batches; asks for classic cuBLAS."""
    return _layouts(draw, PREFER_CUBLAS)


def gemm_layouts_cublaslt(draw: Draw) -> Program:
    """Transposes, alpha, beta and batches; asks for cuBLASLt."""
    return _layouts(draw, PREFER_CUBLASLT)


def gemm_types_cublaslt(draw: Draw) -> Program:
    """bfloat16, float16, int8 and complex64 products."""

    def function(a: Array, h: Array, i: Array, z: Array) -> tuple[Array, ...]:
        return a @ a.T, jax.nn.relu(h @ h.T), jnp.matmul(i, i.T, preferred_element_type=jnp.int32), z @ z.T

    arguments = [
        draw.normal(32, 64, dtype=jnp.bfloat16),
        draw.normal(32, 64, dtype=np.float16),
        draw.integers(100, 32, 64, low=-100, dtype=np.int8),
        draw.complex(24, 40),
    ]
    return Program(function, arguments, HALF, PREFER_CUBLASLT)


def gemm_fp8(draw: Draw) -> Program:
    """A scaled FP8 product."""

    def function(a: Array, b: Array, a_scale: Array, b_scale: Array) -> Array:
        return (a.astype(jnp.float32) * a_scale) @ (b.astype(jnp.float32) * b_scale).T

    operands = [draw.normal(rows, 64, dtype=jnp.float8_e4m3fn) for rows in (32, 48)]
    scales = [np.asarray(0.5, np.float32), np.asarray(3, np.float32)]
    return Program(function, operands + scales, TF32, PREFER_CUBLASLT)


def gemm_triton_bf16(draw: Draw) -> Program:
    """A product large enough for Triton's tensor-core tiles."""
    arguments = [
        draw.normal(256, 192, dtype=jnp.bfloat16),
        draw.normal(192, 256, dtype=jnp.bfloat16, scale=0.1),
    ]
    return Program(lambda a, b: jnp.tanh(a @ b), arguments, HALF)
