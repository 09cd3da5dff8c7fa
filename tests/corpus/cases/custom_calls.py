"""Operations that JAX hands to jaxlib's own routines and kernels."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from tests.corpus.layers import exact_product
from tests.corpus.program import Draw, Program


def linalg_batched(draw: Draw) -> Program:
    """Batches of wide complex matrices, with each method for singular values."""

    def rebuilt(a: Array, algorithm: lax.linalg.SvdAlgorithm | None) -> tuple[Array, Array]:
        u, s, vh = lax.linalg.svd(a, full_matrices=False, algorithm=algorithm)
        return s, exact_product(u * s[..., None, :], vh)

    def function(a: Array) -> list[Array]:
        square = exact_product(a, a.mT.conj()) + jnp.eye(4)
        results = [jnp.linalg.cholesky(square), jnp.linalg.eigvalsh(square), *lax.linalg.lu(square)]
        for algorithm in (None, lax.linalg.SvdAlgorithm.QR, lax.linalg.SvdAlgorithm.POLAR):
            on_gpu, elsewhere = (functools.partial(rebuilt, algorithm=one) for one in (algorithm, None))
            results += lax.platform_dependent(a, cuda=on_gpu, default=elsewhere)
        return [*results, exact_product(*jnp.linalg.qr(a))]

    return Program(function, [draw.complex(2, 3, 4, 7)], tolerance=1e-4)


def gamma_functions(draw: Draw) -> Program:
    """The logarithm of gamma and its gradient, in both precisions."""

    def function(*arrays: Array) -> list[Array]:
        return [result for x in arrays for result in jax.jvp(lax.lgamma, [x], [jnp.ones_like(x)])]

    return Program(
        function, [draw.normal(200, dtype=dtype, scale=8) for dtype in (np.float32, np.float64)], x64=True
    )
