"""Pieces of neural networks that several programs share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import DTypeLike

from tests.corpus.program import Draw
from tests.support.tensors import Tensor

Attention = Callable[[int, Array, Array, Array], Array]


def exact_product(left: Array, right: Array) -> Array:
    return jnp.matmul(left, right, precision="highest")


def layer_norm(x: Array) -> Array:
    wide = x.astype(jnp.float32)
    normalized = (wide - wide.mean(-1, keepdims=True)) * lax.rsqrt(wide.var(-1, keepdims=True) + 1e-5)
    return normalized.astype(x.dtype)


def convolve(image: Array, kernel: Array, stride: int = 1, **settings: Any) -> Array:
    layouts = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(
        image, kernel, (stride, stride), "SAME", dimension_numbers=layouts, **settings
    )


def _causal_attention(layer: int, query: Array, key: Array, value: Array) -> Array:
    return jax.nn.dot_product_attention(query, key, value, is_causal=True)


@dataclass(frozen=True)
class Transformer:
    """A decoder with tied embeddings. Its weights are the embedding, then four matrices for each layer."""

    layers: int = 2
    width: int = 64
    heads: int = 4
    vocabulary: int = 96
    expansion: int = 2

    def weights(self, draw: Draw, dtype: DTypeLike = np.float32, scale: float = 0.1) -> list[Tensor]:
        width, hidden = self.width, self.expansion * self.width
        shapes = [(width, 3 * width), (width, width), (width, hidden), (hidden, width)] * self.layers
        embedding = draw.normal(self.vocabulary, width, dtype=dtype)
        return [embedding, *(draw.normal(*shape, dtype=dtype, scale=scale) for shape in shapes)]

    def cache_shape(self, batch: int, length: int) -> tuple[int, ...]:
        return self.layers, 2, batch, length, self.heads, self.width // self.heads

    def logits(self, tokens: Array, weights: Sequence[Array], attend: Attention = _causal_attention) -> Array:
        x = weights[0][tokens]
        for layer in range(self.layers):
            project, merge, up, down = weights[1 + 4 * layer : 5 + 4 * layer]
            parts = jnp.split(layer_norm(x) @ project, 3, -1)
            query, key, value = (part.reshape(*tokens.shape, self.heads, -1) for part in parts)
            x = x + attend(layer, query, key, value).reshape(x.shape) @ merge
            x = x + jax.nn.gelu(layer_norm(x) @ up) @ down
        return layer_norm(x) @ weights[0].T

    def decode(self, cache: Array, token: Array, position: Array, *weights: Array) -> tuple[Array, Array]:
        """One step: the updated key-value cache and the next token's logits."""

        def attend(layer: int, query: Array, key: Array, value: Array) -> Array:
            nonlocal cache
            entry = jnp.stack([key, value])[None]
            cache = lax.dynamic_update_slice(cache, entry, (layer, 0, 0, position, 0, 0))
            seen = (jnp.arange(cache.shape[3]) <= position)[None, None, None]
            return jax.nn.dot_product_attention(query, *cache[layer], mask=seen)

        logits = self.logits(token[:, None], weights, attend)[:, 0]
        return cache, logits
