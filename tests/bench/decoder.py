"""A language model's decode step, in the forms that people write it in.

Each form takes `(params, cache, tokens, position)` and returns `(cache, tokens)`, so the cache can be state.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

END_TOKEN = 2
Array = jax.Array
Cache = tuple[Any, Any]


@dataclass(frozen=True)
class Decoder:
    """The default sizes are those of Llama 3 8B, for 8 sequences of up to 2,048 tokens."""

    layers: int = 32
    width: int = 4096
    hidden: int = 14336
    vocabulary: int = 128256
    heads: int = 32
    key_heads: int = 8
    head: int = 128
    length: int = 2048
    batch: int = 8

    @property
    def layer_shapes(self) -> dict[str, tuple[int, ...]]:
        keys = self.key_heads * self.head
        return {
            "norm1": (self.width,),
            "norm2": (self.width,),
            "q": (self.width, self.heads * self.head),
            "k": (self.width, keys),
            "v": (self.width, keys),
            "o": (self.heads * self.head, self.width),
            "gate": (self.width, self.hidden),
            "up": (self.width, self.hidden),
            "down": (self.hidden, self.width),
        }

    @property
    def cache_shape(self) -> tuple[int, ...]:
        return self.batch, self.length, self.key_heads, self.head

    @property
    def least_bytes(self) -> int:
        """A step must read the layers' weights, the output matrix and the cache, once each, in bfloat16."""
        layer = sum(map(math.prod, self.layer_shapes.values())) + 2 * math.prod(self.cache_shape)
        return 2 * (self.layers * layer + self.width * self.vocabulary)

    def arguments(self, *, stacked: bool, layer_type: str = "bfloat16") -> tuple[Any, Cache, Any, Any]:
        """Shapes alone. `stacked` suits `scanned` and `generate`, and its opposite `unrolled`."""

        def of_each_layer(shape: tuple[int, ...], dtype: str) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct((self.layers,) * stacked + shape, dtype)

        def repeated(value: Any) -> Any:
            return value if stacked else [value] * self.layers

        params = {
            "embedding": jax.ShapeDtypeStruct((self.vocabulary, self.width), "bfloat16"),
            "output": jax.ShapeDtypeStruct((self.width, self.vocabulary), "bfloat16"),
            "layers": repeated(
                {name: of_each_layer(shape, layer_type) for name, shape in self.layer_shapes.items()}
            ),
        }
        cache = repeated(of_each_layer(self.cache_shape, "bfloat16"))
        return (
            params,
            (cache, cache),
            jax.ShapeDtypeStruct((self.batch,), "int32"),
            jax.ShapeDtypeStruct((), "int32"),
        )

    @staticmethod
    def norm(x: Array, scale: Array) -> Array:
        y = x.astype("float32")
        return (y * jax.lax.rsqrt((y * y).mean(-1, keepdims=True) + 1e-5)).astype(x.dtype) * scale

    def layer(
        self, x: Array, weights: Any, keys: Array, values: Array, position: Array
    ) -> tuple[Array, Array, Array]:
        w = {name: each.astype("bfloat16") for name, each in weights.items()}
        row, at = (self.batch, 1, self.key_heads, self.head), (0, position, 0, 0)
        h = self.norm(x, w["norm1"])
        queries = (h @ w["q"]).reshape(self.batch, self.key_heads, -1, self.head)
        keys = jax.lax.dynamic_update_slice(keys, (h @ w["k"]).reshape(row), at)
        values = jax.lax.dynamic_update_slice(values, (h @ w["v"]).reshape(row), at)
        scores = jnp.einsum("bkgd,btkd->bkgt", queries, keys).astype("float32")
        shares = jax.nn.softmax(jnp.where(jnp.arange(self.length) <= position, scores, -1e30)).astype(x.dtype)
        x = x + jnp.einsum("bkgt,btkd->bkgd", shares, values).reshape(self.batch, -1) @ w["o"]
        h = self.norm(x, w["norm2"])
        return x + (jax.nn.silu(h @ w["gate"]) * (h @ w["up"])) @ w["down"], keys, values

    def unrolled(self, params: Any, cache: Cache, tokens: Array, position: Array) -> tuple[Cache, Array]:
        x, keys, values = params["embedding"][tokens], list(cache[0]), list(cache[1])
        for i, weights in enumerate(params["layers"]):
            x, keys[i], values[i] = self.layer(x, weights, keys[i], values[i], position)
        return (keys, values), (x @ params["output"]).argmax(-1)

    def scanned(self, params: Any, cache: Cache, tokens: Array, position: Array) -> tuple[Cache, Array]:
        def step(x: Array, each: tuple[Any, Array, Array]) -> tuple[Array, Cache]:
            x, keys, values = self.layer(x, *each, position)
            return x, (keys, values)

        x, cache = jax.lax.scan(step, params["embedding"][tokens], (params["layers"], *cache))
        return cache, (x @ params["output"]).argmax(-1)

    def generate(self, params: Any, cache: Cache, tokens: Array, position: Array) -> tuple[Cache, Array]:
        """Takes steps until the first sequence ends or the cache is full."""

        def goes_on(state: tuple[Cache, Array, Array]) -> Array:
            return (state[1][0] != END_TOKEN) & (state[2] < self.length)

        def step(state: tuple[Cache, Array, Array]) -> tuple[Cache, Array, Array]:
            return *self.scanned(params, *state), state[2] + 1

        cache, tokens, _ = jax.lax.while_loop(goes_on, step, (cache, tokens, position))
        return cache, tokens

    def form(self, name: str, layer_type: str = "bfloat16") -> tuple[Callable[..., Any], tuple[Any, ...]]:
        """One of `FORMS` and its arguments, to export with `weights="params"` and `state="cache"`."""
        return getattr(self, name), self.arguments(stacked=name != "unrolled", layer_type=layer_type)

    def random_params(self, name: str, layer_type: str = "bfloat16") -> Any:
        random = np.random.default_rng(0)

        def draw(like: jax.ShapeDtypeStruct) -> Any:
            return (random.standard_normal(like.shape, np.float32) / math.sqrt(self.width)).astype(like.dtype)

        return jax.tree.map(draw, self.form(name, layer_type)[1][0])


SMALL = Decoder(layers=3, width=64, hidden=128, vocabulary=96, heads=4, key_heads=2, head=16, length=8)
"""Quick enough for the emulator."""
FORMS = ("unrolled", "scanned", "generate")
LAYER_TYPES = ("bfloat16", "float32")
"""Flax keeps weights in float32, and uses them in bfloat16."""
