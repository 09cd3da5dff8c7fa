"""Generated kernels, constants and signatures."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from tests.corpus.layers import layer_norm
from tests.corpus.program import Draw, Program


def add(draw: Draw) -> Program:
    """One kernel."""
    return Program(lambda a, b: a + b, [draw.normal(1000), draw.normal(1000)])


def elementwise(draw: Draw) -> Program:
    """Transcendental functions."""

    def function(x: Array) -> list[Array]:
        exponential = [jnp.exp(x), jnp.log1p(abs(x)), jnp.tanh(x)]
        return [*exponential, jnp.sin(x), lax.erf(x), abs(x) ** 1.5, jnp.arctan2(x, 0.3), jnp.round(x * 3)]

    return Program(function, [draw.normal(7, 93)])


def integers(draw: Draw) -> Program:
    """Integer widths, bit operations and booleans."""

    def function(a: Array, b: Array, c: Array) -> tuple[Array, ...]:
        return a // 7, a % 5, lax.population_count(a), lax.clz(a), b * b, c >> 3, (a > 0) & (b < 0)

    words = draw.integers(10**6, 300, low=-(10**6))
    signed_bytes = draw.integers(100, 300, low=-100, dtype=np.int8)
    return Program(function, [words, signed_bytes, draw.integers(60000, 300, dtype=np.uint16)])


def reductions(draw: Draw) -> Program:
    """Row, column and full reductions, and argmax."""
    return Program(lambda x: (x.sum(0), x.max(1), (x * x).sum(), x.argmax(1)), [draw.normal(67, 300)])


def transpose(draw: Draw) -> Program:
    """Tiled transposes through shared memory."""
    return Program(lambda x: (x.transpose(2, 0, 1), x[0].T + 1), [draw.normal(3, 70, 90)])


def softmax_layernorm(draw: Draw) -> Program:
    """Normalisations, which XLA hands to Triton."""
    return Program(lambda x: (jax.nn.softmax(x), layer_norm(x)), [draw.normal(33, 200)])


def gather_scatter(draw: Draw) -> Program:
    """An embedding lookup and a scatter-add with repeated indices."""
    return Program(
        lambda table, rows: (table[rows], table.at[rows].add(1.5)),
        [draw.normal(50, 24), draw.integers(50, 80)],
    )


def cumsum(draw: Draw) -> Program:
    """Prefix sums."""
    return Program(lambda x: (jnp.cumsum(x, 1), jnp.cumsum(x[0])), [draw.normal(4, 1500)], tolerance=1e-4)


def constants(draw: Draw) -> Program:
    """Small constants in the module and a large one beside it."""
    small, large = draw.normal(5), draw.normal(64, 200)
    return Program(
        lambda x, i: (x * large, jnp.asarray(small)[i], jnp.asarray(large)),
        [draw.normal(64, 200), draw.integers(5, 9)],
    )


def constants_typed(draw: Draw) -> Program:
    """Large constants of several types, one of them transposed."""
    tables = [
        draw.normal(40, 30, dtype=jnp.bfloat16),
        draw.integers(1000, 300, low=-1000),
        draw.normal(200) > 0,
        draw.complex(50),
    ]
    return Program(lambda i: [jnp.asarray(table).T[i] for table in tables], [draw.integers(30, 64)])


def constants_int4(draw: Draw) -> Program:
    """Packed 4-bit constants."""
    packed = draw.integers(8, 64, 32, low=-8, dtype=np.int8).astype(jnp.int4)

    def function(x: Array, rows: Array) -> tuple[Array, ...]:
        return x * jnp.asarray(packed).astype(jnp.float32), jnp.asarray(packed)[rows].astype(jnp.int32)

    return Program(function, [draw.normal(64, 32), draw.integers(64, 5)])


def odd_signature(draw: Draw) -> Program:
    """Unused, scalar, empty, passed-through and repeated values."""

    def function(x: Array, unused: Array, scalar: Array, empty: Array) -> tuple[Array, ...]:
        scaled = x * scalar
        return x, scaled, scaled, empty + 1, scalar + 1, jnp.zeros((3, 50)), jnp.full((70,), 7, jnp.int32)

    return Program(function, [draw.normal(40), draw.normal(8), draw.normal(), draw.normal(0, 4)])


def no_arguments(draw: Draw) -> Program:
    """A program with no parameters."""
    return Program(lambda: jnp.arange(100.0) ** 2, [])


def donation(draw: Draw) -> Program:
    """An output that aliases a donated input."""
    return Program(
        lambda cache, row, i: lax.dynamic_update_slice(cache, row, (i, 0)),
        [draw.normal(16, 32), draw.normal(1, 32), np.asarray(5, np.int32)],
        donated=(0,),
    )


def random_bits(draw: Draw) -> Program:
    """Threefry."""

    def function(seed: Array) -> tuple[Array, ...]:
        key = jax.random.wrap_key_data(seed)
        return jax.random.bits(key, (257,)), jax.random.normal(key, (8, 33))

    return Program(function, [np.array([1, 2], np.uint32)])


def math_64bit(draw: Draw) -> Program:
    """float64 and int64."""
    matrices = [draw.normal(20, 30, dtype=np.float64), draw.normal(30, 40, dtype=np.float64)]
    arguments = [*matrices, draw.integers(2**31, 9, dtype=np.int64)]
    return Program(lambda a, b, i: (jnp.exp(a) @ b, i * i), arguments, tolerance=1e-12, x64=True)


def _chain(draw: Draw, length: int) -> Program:
    def function(x: Array) -> Array:
        for link in range(length):
            x = lax.optimization_barrier(x * 0.999 + 0.25 if link % 2 else jnp.roll(x, 1))
        return x

    return Program(function, [draw.normal(256)], tolerance=1e-4)


def chain_100(draw: Draw) -> Program:
    """100 small kernels in a row: dispatch cost."""
    return _chain(draw, 100)


def chain_1000(draw: Draw) -> Program:
    """1000 small kernels in a row: dispatch cost."""
    return _chain(draw, 1000)


def pallas_kernel(draw: Draw) -> Program:
    """A user's own Triton kernel."""
    # Imported here so that a JAX release without this back end loses only this case.
    from jax.experimental import pallas
    from jax.experimental.pallas import triton

    def body(a: Any, b: Any, out: Any) -> None:
        out[...] = a[...] * 2 + b[...]

    block = pallas.BlockSpec((128,), lambda i: (i,))
    kernel = pallas.pallas_call(
        body,
        jax.ShapeDtypeStruct((512,), jnp.float32),
        grid=(4,),
        in_specs=[block, block],
        out_specs=block,
        compiler_params=triton.CompilerParams(),
    )
    return Program(
        lambda a, b: kernel(a, b), [draw.normal(512), draw.normal(512)], reference=lambda a, b: a * 2 + b
    )
