"""GPT-2 in plain JAX, exported as a language model. It shows all that a model of your own must do."""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from huggingface_hub import snapshot_download

import xrt
import xrt.language

NAME = "openai-community/gpt2"

Params = dict[str, Any]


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

    def forward(self, params: Params, cache: Any, batch: xrt.language.Batch) -> tuple[Any, Any]:
        x = params["wte.weight"][batch.tokens] + params["wpe.weight"][batch.positions]
        for index in range(self.config["n_layer"]):
            layer = f"h.{index}"
            projected = linear(params, f"{layer}.attn.c_attn", self.norm(params, f"{layer}.ln_1", x))
            heads = jnp.unstack(projected.reshape(*x.shape[:2], 3, self.config["n_head"], -1), axis=2)
            cache, mixed = xrt.language.attend(batch, cache, index, *heads)
            x += linear(params, f"{layer}.attn.c_proj", mixed.reshape(x.shape))
            wide = linear(params, f"{layer}.mlp.c_fc", self.norm(params, f"{layer}.ln_2", x))
            x += linear(params, f"{layer}.mlp.c_proj", jax.nn.gelu(wide))
        return cache, self.norm(params, "ln_f", batch.last(x)) @ params["wte.weight"].T


def main() -> None:
    parser = argparse.ArgumentParser(description=f"Exports {NAME} as a language model.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--target", help="a GPU such as h100 (default: this machine's)")
    parser.add_argument("--slots", type=int, default=4, help="how many requests run at once (default: 4)")
    arguments = parser.parse_args()

    files = ["config.json", "tokenizer.json", "model.safetensors"]
    checkpoint = Path(snapshot_download(NAME, allow_patterns=files))
    config = json.loads((checkpoint / "config.json").read_text())
    stored = xrt.read_checkpoint(checkpoint / "model.safetensors")
    # attn.bias is the causal mask, not a weight.
    params = {name: value for name, value in stored.items() if not name.endswith(".attn.bias")}
    slots, context, heads = arguments.slots, config["n_positions"], config["n_head"]
    width = config["n_embd"] // heads
    # TF32, the default, would settle a close call between two tokens differently from the reference.
    with jax.default_matmul_precision("highest"):
        xrt.language.export(
            Gpt2(config).forward,
            params,
            xrt.language.attention_cache(config["n_layer"], slots, context, heads, width, jnp.float32),
            path=arguments.folder,
            tokenizer=checkpoint,
            slots=slots,
            context=context,
            target=arguments.target,
            chunks=[64],
        )


if __name__ == "__main__":
    main()
