"""Writes tests/fixtures/libraries: `python -m tests.export.libraries.make_fixtures [NAME...]`.

It needs JAX 0.12 with the CUDA plugin, cuDNN, and no GPU.
"""

import os
import sys

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.experimental import topologies

from tests.corpus import compiler
from tests.corpus.program import HALF, PREFER_CUBLASLT, Draw, Program
from tests.export.libraries import attention
from tests.support.cases import FIXTURES
from tests.support.command import BUILD, Xrt
from xrt._export import libraries


def residual_convolutions(draw: Draw) -> Program:
    """relu(conv(x, w) + b + x) in f64 with channels first, and in f16 with channels last."""

    def block(x: Array, w: Array, b: Array, order: tuple[str, str, str]) -> Array:
        bias = b if order[0] == "NHWC" else b[:, None, None]
        return jax.nn.relu(lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=order) + bias + x)

    def function(*arrays: Array) -> list[Array]:
        return [block(*arrays[:3], ("NCHW", "OIHW", "NCHW")), block(*arrays[3:], ("NHWC", "OHWI", "NHWC"))]

    shapes = [(1, 4, 6, 6), (4, 4, 3, 3), (4,), (1, 6, 6, 8), (8, 3, 3, 8), (8,)]
    arguments = [draw.normal(*shape, dtype="f8" if index < 3 else "f2") for index, shape in enumerate(shapes)]
    return Program(function, arguments, HALF, x64=True)


def _scrambled(seed: Array, count: int) -> Array:
    """Many distinct numbers from one, so that the stored inputs stay small."""
    return (lax.iota("u4", count) + seed) * np.uint32(2654435761)


def _digest(values: Array) -> Array:
    """Changes if any element changes or moves."""
    return (values.astype("u4") * (2 * lax.iota("u4", values.size) + 1)).sum()


def kernels_sort(draw: Draw) -> Program:
    """A sort of pairs that takes several passes of xrt's radix kernels."""

    def function(seed: Array) -> list[Array]:
        count = 40_000
        return [_digest(each) for each in lax.sort_key_val(_scrambled(seed, count), lax.iota("i4", count))]

    return Program(function, [draw.integers(99, dtype="u4")])


def kernels_top_k(draw: Draw) -> Program:
    """Approximate and unstable top-k through xrt's selection kernels."""

    def function(seed: Array) -> list[Array]:
        logits = (_scrambled(seed, 32_000) >> 8).astype("f4")[None]
        return [*lax.approx_max_k(logits, 5), *lax.top_k(logits, 50, is_stable=False)]

    return Program(function, [draw.integers(99, dtype="u4")])


def kernels_threefry(draw: Draw) -> Program:
    """Random bits through xrt's Threefry kernel."""
    jax.config.update("jax_threefry_gpu_kernel_lowering", True)
    return Program(
        lambda words: [jax.random.bits(jax.random.wrap_key_data(words), (1000,))],
        [draw.integers(99, 2, dtype="u4")],
    )


def linalg_other_libraries(draw: Draw) -> Program:
    """Eigenvalues and a tridiagonal form by cuSOLVER, solves by cuSPARSE, and pivoted QR by LAPACK."""

    def function(a: Array) -> list[Array]:
        diagonals = a[:, 0].at[:, 0].set(0), a[:, 1] + 9, a[:, 2].at[:, -1].set(0)
        return [
            (jnp.linalg.eigvals(a) ** 2).real.sum(-1),
            lax.linalg.tridiagonal(a + a.mT)[1],
            lax.linalg.tridiagonal_solve(*diagonals, a),
            lax.linalg.tridiagonal_solve(*diagonals, a[..., :1]),
            *jax.scipy.linalg.qr(a, mode="r", pivoting=True),
        ]

    return Program(function, [draw.normal(2, 5, 5)], 1e-4)


RECIPES = (
    attention.attention_causal,
    attention.attention_decode,
    attention.attention_backward,
    residual_convolutions,
    kernels_sort,
    kernels_top_k,
    kernels_threefry,
    linalg_other_libraries,
)


def main(names: list[str]) -> None:
    os.environ["XRT_LIBRARY"] = str(BUILD / "lib" / "libxrt.so")
    compiler.use_only_the_cpu()
    target = Xrt().output("target", "--preset", "h100", "--jax", jax.__version__)
    gpus = topologies.get_topology_desc(platform="cuda", target_config=target, topology="1x1x1").devices
    for recipe in RECIPES:
        if names and recipe.__name__ not in names:
            continue
        program = recipe(Draw(0))
        with libraries.for_gpu(target):
            options = libraries.compiler_options(
                jax.jit(program.function).trace(*program.arguments).lower(lowering_platforms=("cuda",)),
                is_local=False,
            )
            model = compiler.serialize(compiler.compile_for(program, gpus, options | PREFER_CUBLASLT))
        folder = FIXTURES / "libraries" / recipe.__name__
        compiler.write_case(folder, recipe.__doc__ or "", program, model, compiler.run_on_cpu(program))


if __name__ == "__main__":
    main(sys.argv[1:])
