"""GPT-2 in plain JAX, exported as two functions that share its weights. main.c calls them."""

import argparse
import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import safetensors.numpy
from huggingface_hub import hf_hub_download

import xrt

NAME = "openai-community/gpt2"
CHUNK = 32
"""How many of the prompt's tokens go through the layers together."""

Params = dict[str, Any]
Cache = list[dict[str, Any]]
"""For each layer, keys and values of the shape [heads, positions, width of a head]."""


def linear(params: Params, name: str, x: Any) -> Any:
    return x @ params[f"{name}.weight"] + params[f"{name}.bias"]


@dataclass(frozen=True)
class Gpt2:
    config: dict[str, Any]

    def norm(self, params: Params, name: str, x: Any) -> Any:
        x = jax.nn.standardize(
            x, variance=x.var(-1, keepdims=True), epsilon=self.config["layer_norm_epsilon"]
        )
        return x * params[f"{name}.weight"] + params[f"{name}.bias"]

    def attend(self, projected: Any, past: dict[str, Any], start: Any) -> tuple[Any, dict[str, Any]]:
        count = len(projected)
        queries, keys, values = projected.reshape(count, 3, self.config["n_head"], -1).transpose(1, 2, 0, 3)
        keys = jax.lax.dynamic_update_slice_in_dim(past["keys"], keys, start, axis=1)
        values = jax.lax.dynamic_update_slice_in_dim(past["values"], values, start, axis=1)
        scores = jnp.einsum("hqd,hkd->hqk", queries, keys) * keys.shape[-1] ** -0.5
        is_visible = jnp.arange(keys.shape[1]) <= start + jnp.arange(count)[:, None]
        mixed = jnp.einsum("hqk,hkd->qhd", jax.nn.softmax(jnp.where(is_visible, scores, -jnp.inf)), values)
        return mixed.reshape(count, -1), {"keys": keys, "values": values}

    def layers(self, params: Params, cache: Cache, tokens: Any, start: Any, count: int) -> tuple[Any, Cache]:
        """Runs `count` tokens from `start`, and puts their keys and values in the cache."""
        x = params["wte.weight"][jax.lax.dynamic_slice_in_dim(tokens, start, count)]
        x += jax.lax.dynamic_slice_in_dim(params["wpe.weight"], start, count)
        updated = []
        for index, past in enumerate(cache):
            layer = f"h.{index}"
            projected = linear(params, f"{layer}.attn.c_attn", self.norm(params, f"{layer}.ln_1", x))
            mixed, present = self.attend(projected, past, start)
            x += linear(params, f"{layer}.attn.c_proj", mixed)
            wide = linear(params, f"{layer}.mlp.c_fc", self.norm(params, f"{layer}.ln_2", x))
            x += linear(params, f"{layer}.mlp.c_proj", jax.nn.gelu(wide))
            updated.append(present)
        return x, updated

    def prefill(self, params: Params, tokens: Any, length: Any) -> dict[str, Any]:
        """Caches all of the first `length` tokens but the last, with which `generate` begins.

        The last chunk runs on into the padding, whose entries are replaced before anything attends to them.
        """

        def step(chunk: Any, cache: Cache) -> Cache:
            return self.layers(params, cache, tokens, chunk * CHUNK, CHUNK)[1]

        heads = self.config["n_head"]
        zeros = jnp.zeros((heads, len(tokens), self.config["n_embd"] // heads))
        empty = [{"keys": zeros, "values": zeros}] * self.config["n_layer"]
        return {"cache": jax.lax.fori_loop(0, (length - 1 + CHUNK - 1) // CHUNK, step, empty)}

    def generate(self, params: Params, cache: Cache, tokens: Any, length: Any, limit: Any) -> Any:
        """Appends the likeliest token until there are `limit`, or it has appended the end of the text."""

        def goes_on(state: dict[str, Any]) -> Any:
            last = state["tokens"][state["length"] - 1]
            has_ended = (state["length"] > length) & (last == self.config["eos_token_id"])
            return (state["length"] < jnp.minimum(limit, len(tokens))) & ~has_ended

        def step(state: dict[str, Any]) -> dict[str, Any]:
            x, cache = self.layers(params, state["cache"], state["tokens"], state["length"] - 1, 1)
            logits = params["wte.weight"] @ self.norm(params, "ln_f", x[0])
            tokens = state["tokens"].at[state["length"]].set(logits.argmax())
            return {"cache": cache, "tokens": tokens, "length": state["length"] + 1}

        return jax.lax.while_loop(goes_on, step, {"cache": cache, "tokens": tokens, "length": length})


def main() -> None:
    parser = argparse.ArgumentParser(description=f"Exports {NAME} as a model folder.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--target", help="a GPU such as h100 (default: this machine's)")
    arguments = parser.parse_args()

    model = Gpt2(json.loads(Path(hf_hub_download(NAME, "config.json")).read_text()))
    tokenizer = hf_hub_download(NAME, "tokenizer.json")
    stored = safetensors.numpy.load_file(hf_hub_download(NAME, "model.safetensors"))
    # attn.bias is the causal mask, not a weight.
    params = {name: value for name, value in stored.items() if not name.endswith(".attn.bias")}
    tokens = jax.ShapeDtypeStruct([model.config["n_positions"]], jnp.int32)
    count = jax.ShapeDtypeStruct([], jnp.int32)
    cache = jax.eval_shape(model.prefill, params, tokens, count)["cache"]
    functions = {
        "prefill": xrt.Function(model.prefill, params, tokens, count, weights="params"),
        "generate": xrt.Function(
            model.generate,
            params,
            cache,
            tokens,
            count,
            count,
            weights="params",
            donate=["cache", "tokens", "length"],
        ),
    }
    # TF32, the default, would settle a close call between two tokens differently from the reference.
    with jax.default_matmul_precision("highest"):
        xrt.export(functions, path=arguments.folder, target=arguments.target)
    shutil.copyfile(tokenizer, arguments.folder / "tokenizer.json")


if __name__ == "__main__":
    main()
