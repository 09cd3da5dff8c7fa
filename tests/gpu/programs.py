"""The programs that the GPU bundle compiles on the GPU. `small` shrinks them for a rehearsal."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from tests.corpus.generate import corpus_program
from tests.corpus.layers import Transformer
from tests.corpus.program import HALF, Draw, Program


def _gpt2_decode(small: bool) -> Program:
    """One token of a decoder with the sizes of GPT-2, and a full cache."""
    model = Transformer() if small else Transformer(12, 768, 12, 50257, expansion=4)
    draw, length = Draw(1), 16 if small else 1024
    state = [
        draw.normal(*model.cache_shape(1, length), dtype=jnp.bfloat16),
        draw.integers(model.vocabulary, 1),
        np.asarray(length - 1, np.int32),
    ]
    return Program(model.decode, state + model.weights(draw, jnp.bfloat16, 0.02), HALF, donated=(0,))


def _bf16_product(small: bool) -> Program:
    side = 64 if small else 8192
    operand = Draw(2).normal(side, side, dtype=jnp.bfloat16)
    return Program(jnp.matmul, [operand, operand.T], HALF)


def _cudnn_attention(small: bool) -> Program:
    """XLA builds a cuDNN graph only with a GPU, so a rehearsal compiles plain attention."""

    def attention(*parts: Array, through: str | None = None) -> Array:
        return jax.nn.dot_product_attention(*parts, is_causal=True, implementation=through)

    draw = Draw(3)
    plain = Program(attention, [draw.normal(1, 64, 2, 64, dtype=jnp.bfloat16) for _ in range(3)], HALF)
    if small:
        return plain
    return dataclasses.replace(plain, function=lambda *x: attention(*x, through="cudnn"), reference=attention)


def _large_sort(small: bool) -> Program:
    """XLA leaves a sort or a sum to CUB, and so to xrt's own kernels, only above some 22,000 elements."""
    return Program(lambda x: (jnp.sort(x), jnp.argsort(x)), [Draw(4).normal(500 if small else 200_000)])


def _large_cumsum(small: bool) -> Program:
    return Program(jnp.cumsum, [Draw(5).integers(100, 500 if small else 200_000)])


_OWN: dict[str, Callable[[bool], Program]] = {
    "gpt2_decode": _gpt2_decode,
    "bf16_product": _bf16_product,
    "cudnn_attention": _cudnn_attention,
    "large_sort": _large_sort,
    "large_cumsum": _large_cumsum,
}


def program_named(name: str, small: bool) -> Program:
    """One of the programs above, or a case of the corpus."""
    return _OWN[name](small) if name in _OWN else corpus_program(name)
