"""The MiniLM sentence encoder in plain JAX, exported for several batch sizes. search.py calls it."""

import argparse
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import safetensors.numpy
from huggingface_hub import hf_hub_download

import xrt

NAME = "sentence-transformers/all-MiniLM-L6-v2"
BATCH_SIZES = [1, 4, 8]
LAYERS = 6
HEADS = 12

Params = dict[str, Any]


def dense(params: Params, name: str, x: Any) -> Any:
    return x @ params[f"{name}.weight"].T + params[f"{name}.bias"]


def norm(params: Params, name: str, x: Any) -> Any:
    x = jax.nn.standardize(x, variance=x.var(-1, keepdims=True), epsilon=1e-12)
    return x * params[f"{name}.LayerNorm.weight"] + params[f"{name}.LayerNorm.bias"]


def add_and_norm(params: Params, name: str, x: Any, update: Any) -> Any:
    return norm(params, name, x + dense(params, f"{name}.dense", update))


def layer(params: Params, name: str, x: Any, mask: Any) -> Any:
    queries, keys, values = (
        dense(params, f"{name}.attention.self.{part}", x).reshape(*mask.shape, HEADS, -1)
        for part in ("query", "key", "value")
    )
    mixed = jax.nn.dot_product_attention(queries, keys, values, mask=mask[:, None, None, :])
    x = add_and_norm(params, f"{name}.attention.output", x, mixed.reshape(x.shape))
    wide = jax.nn.gelu(dense(params, f"{name}.intermediate.dense", x), approximate=False)
    return add_and_norm(params, f"{name}.output", x, wide)


def embed(params: Params, input_ids: Any, attention_mask: Any) -> dict[str, Any]:
    """The mean of each sentence's token vectors, scaled to a length of 1."""
    x = params["embeddings.word_embeddings.weight"][input_ids]
    x += params["embeddings.position_embeddings.weight"][: input_ids.shape[1]]
    x = norm(params, "embeddings", x + params["embeddings.token_type_embeddings.weight"][0])
    for index in range(LAYERS):
        x = layer(params, f"encoder.layer.{index}", x, attention_mask)
    total = x.sum(1, where=attention_mask[..., None])
    return {"embedding": total / jnp.maximum(jnp.linalg.norm(total, axis=1, keepdims=True), 1e-12)}


def main() -> None:
    parser = argparse.ArgumentParser(description=f"Exports {NAME} as a model folder.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--target", help="a GPU such as h100 (default: this machine's)")
    parser.add_argument("--tokens", type=int, default=128, help="in a sentence, up to 512 (default: 128)")
    arguments = parser.parse_args()

    stored = safetensors.numpy.load_file(hf_hub_download(NAME, "model.safetensors"))
    params = {
        name: value
        for name, value in stored.items()
        if not name.startswith("pooler") and name != "embeddings.position_ids"
    }
    input_ids = jax.ShapeDtypeStruct([1, arguments.tokens], jnp.int32)
    mask = jax.ShapeDtypeStruct(input_ids.shape, bool)
    function = xrt.Function(embed, params, input_ids, mask, weights="params", batch_sizes=BATCH_SIZES)
    with jax.default_matmul_precision("highest"):
        xrt.export(function, path=arguments.folder, target=arguments.target)


if __name__ == "__main__":
    main()
