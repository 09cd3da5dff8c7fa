"""The Llama family in plain JAX, read from Hugging Face's checkpoints: Llama, SmolLM, Mistral and Qwen."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np

import xrt
from xrt.language import Batch, attend, attention_cache

Params = dict[str, Any]

FAMILY = ("llama", "mistral", "qwen2", "qwen3")
# Projections of one input are joined, so that each group is one matrix product.
GROUPS = {
    "norm1": ["input_layernorm"],
    "qkv": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "query_norm": ["self_attn.q_norm"],
    "key_norm": ["self_attn.k_norm"],
    "out": ["self_attn.o_proj"],
    "norm2": ["post_attention_layernorm"],
    "gate_up": ["mlp.gate_proj", "mlp.up_proj"],
    "down": ["mlp.down_proj"],
}


def concatenate(parts: list[xrt.Deferred]) -> xrt.Deferred:
    shape = sum(part.shape[0] for part in parts), *parts[0].shape[1:]
    return xrt.Deferred(shape, parts[0].dtype, lambda: (piece for part in parts for piece in part.pieces()))


def linear(x: Any, params: Params, is_bounded: bool = True) -> Any:
    """Inputs are rounded to the weights' type. All between the products stays in float32."""
    weight = params["weight"]
    scale: Any = 1
    if not is_bounded and weight.dtype == jnp.float16:
        # Some models have a few activations that are past its range.
        scale = jnp.maximum(jnp.abs(x).max(-1, keepdims=True) / 2**15, 1)
    # JAX's default would multiply float32 in TF32.
    precision = "highest" if weight.dtype == jnp.float32 else None
    x = (x / scale).astype(weight.dtype)
    y = scale * jnp.einsum("...i,oi->...o", x, weight, precision=precision, preferred_element_type="float32")
    return y + params["bias"] if "bias" in params else y


def rotate(x: Any, cos: Any, sin: Any) -> Any:
    first, second = jnp.split(x, 2, axis=-1)
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


@dataclass(frozen=True)
class Llama:
    config: dict[str, Any]
    dtype: str = "bfloat16"
    attention: Literal["auto", "cudnn", "xla"] = "auto"

    @staticmethod
    def read_config(folder: Path) -> dict[str, Any]:
        config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
        if config.get("model_type") not in FAMILY:
            raise ValueError(f"the model's type is {config.get('model_type')}, and not {' or '.join(FAMILY)}")
        if config.get("hidden_act", "silu") != "silu":
            raise ValueError(f"the model's activation is {config['hidden_act']}, and not silu")
        if "quantization_config" in config:
            raise ValueError("the checkpoint is quantized; use the one that it was made from")
        return config

    @property
    def longest_context(self) -> int:
        """Up to its size, a sliding window hides nothing."""
        window = self.config.get("use_sliding_window", True) and self.config.get("sliding_window")
        return int(min(self.config["max_position_embeddings"], window or math.inf))

    @property
    def heads(self) -> tuple[int, int, int]:
        """The numbers of query heads and of key heads, and their width."""
        count = self.config["num_attention_heads"]
        width = self.config.get("head_dim") or self.config["hidden_size"] // count
        return count, self.config.get("num_key_value_heads") or count, width

    def params(self, checkpoint: Mapping[str, xrt.Deferred]) -> Params:
        """Stacks the layers for a loop. No values are read until they are exported."""
        left = {name: each.astype(jnp.dtype(self.dtype)) for name, each in checkpoint.items()}
        layers: Params = {}
        try:
            for group, members in GROUPS.items():
                for kind in ("weight", "bias"):
                    if f"model.layers.0.{members[0]}.{kind}" in left:
                        layers.setdefault(group, {})[kind] = xrt.Deferred.stack(
                            concatenate([left.pop(f"model.layers.{index}.{name}.{kind}") for name in members])
                            for index in range(self.config["num_hidden_layers"])
                        )
            params = {"layers": layers, "embedding": left.pop("model.embed_tokens.weight")}
            params["norm"] = {"weight": left.pop("model.norm.weight")}
            if not self.config.get("tie_word_embeddings"):
                params["output"] = left.pop("lm_head.weight")
        except KeyError as error:
            raise ValueError(f"the checkpoint has no {error}") from None
        if unused := [name for name in left if name != "lm_head.weight" and not name.endswith(".inv_freq")]:
            raise ValueError(f"the checkpoint has {unused[0]}, which this model would not use")
        return params

    def cache(self, slots: int, context: int) -> Any:
        return attention_cache(self.config["num_hidden_layers"], slots, context, *self.heads[1:], self.dtype)

    def frequencies(self) -> Any:
        rope = self.config.get("rope_parameters") or self.config.get("rope_scaling") or {}
        base, width = rope.get("rope_theta", self.config.get("rope_theta", 10_000.0)), self.heads[2]
        plain = base ** -(np.arange(0, width, 2) / width)
        match rope.get("rope_type", rope.get("type", "default")):
            # Dynamic scaling begins only past the longest context.
            case "default" | "dynamic":
                return plain
            case "linear":
                return plain / rope["factor"]
            case "llama3":
                turns = rope["original_max_position_embeddings"] * plain / (2 * np.pi)
                kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
                return plain * (kept + (1 - kept) / rope["factor"])
            case other:
                raise ValueError(f"the model's positions are scaled by {other}, which this example lacks")

    def norm(self, x: Any, params: Params) -> Any:
        mean_square = jnp.square(x).mean(-1, keepdims=True)
        return x * jax.lax.rsqrt(mean_square + self.config["rms_norm_eps"]) * params["weight"]

    def forward(self, params: Params, cache: Any, batch: Batch) -> tuple[Any, Any]:
        query_heads, key_heads, width = self.heads
        angles = batch.positions[..., None, None] * self.frequencies().astype(np.float32)
        cos, sin = jnp.cos(angles), jnp.sin(angles)

        def layer(index: Any, carry: tuple[Any, Any]) -> tuple[Any, Any]:
            x, cache = carry
            weights = jax.tree.map(lambda stack: stack[index], params["layers"])
            projected = linear(self.norm(x, weights["norm1"]), weights["qkv"]).reshape(
                *x.shape[:2], -1, width
            )
            queries, keys, values = jnp.split(projected, [query_heads, query_heads + key_heads], axis=2)
            if "query_norm" in weights:
                queries, keys = (
                    self.norm(queries, weights["query_norm"]),
                    self.norm(keys, weights["key_norm"]),
                )
            queries, keys = rotate(queries, cos, sin), rotate(keys, cos, sin)
            cache, mixed = attend(batch, cache, index, queries, keys, values, implementation=self.attention)
            x += linear(mixed.reshape(*x.shape[:2], -1), weights["out"])
            gate, up = jnp.split(linear(self.norm(x, weights["norm2"]), weights["gate_up"]), 2, axis=-1)
            return x + linear(jax.nn.silu(gate) * up, weights["down"], is_bounded=False), cache

        x = params["embedding"][batch.tokens].astype(jnp.float32)
        x, cache = jax.lax.fori_loop(0, self.config["num_hidden_layers"], layer, (x, cache))
        output = {"weight": params.get("output", params["embedding"])}
        return cache, linear(self.norm(batch.last(x), params["norm"]), output)
