"""Fourier transforms, solves and decompositions."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from tests.corpus.layers import exact_product
from tests.corpus.program import Draw, Program


def fft(draw: Draw) -> Program:
    """Complex and real transforms, both ways, in one and two dimensions."""

    def function(z: Array, x: Array) -> tuple[Array, ...]:
        return jnp.fft.fft(z), jnp.fft.ifft2(z), jnp.fft.rfft(x), jnp.fft.irfft(jnp.fft.rfft(x) * 2), z

    return Program(function, [draw.complex(3, 12, 16), draw.normal(5, 30)])


def triangular_solve(draw: Draw) -> Program:
    """Single and batched solves, left and right."""

    def function(a: Array, b: Array) -> tuple[Array, ...]:
        solve = lax.linalg.triangular_solve
        return (
            solve(a[0], b[0], left_side=True, lower=True),
            solve(a, b, left_side=True),
            solve(a, b.mT, lower=True, transpose_a=True, unit_diagonal=True),
        )

    matrices = draw.normal(3, 12, 12, scale=0.2) + 2 * np.eye(12, dtype=np.float32)
    return Program(function, [matrices, draw.normal(3, 12, 5)], tolerance=1e-4)


def linalg_solve(draw: Draw) -> Program:
    """Cholesky and LU."""

    def function(a: Array, b: Array) -> tuple[Array, ...]:
        return jnp.linalg.cholesky(exact_product(a, a.T)), jnp.linalg.solve(a, b)

    matrix = draw.normal(16, 16, scale=0.2) + 2 * np.eye(16, dtype=np.float32)
    return Program(function, [matrix, draw.normal(16, 3)], tolerance=1e-4)


def linalg_decompositions(draw: Draw) -> Program:
    """QR, symmetric eigenvalues and singular values."""

    def function(a: Array) -> tuple[Array, ...]:
        q, r = jnp.linalg.qr(a)
        eigenvalues = jnp.linalg.eigvalsh(exact_product(a.T, a))
        return abs(r), exact_product(q, r), eigenvalues, jnp.linalg.svd(a, compute_uv=False)

    return Program(function, [draw.normal(20, 12)], tolerance=1e-4)
