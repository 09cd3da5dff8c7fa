"""SmolLM2 under `scan` and `while_loop` generates JAX's tokens in one launch.

It needs JAX and downloads the model, so pytest takes this file only when it is named. It is for JAX 0.12:
0.10 widens the embedding for the last product, and xrt does not keep a value that doubles a weight.
"""

import dataclasses
import json
from pathlib import Path

import jax
import jax.numpy as jnp
import ml_dtypes  # noqa: F401 (it teaches numpy bfloat16)
import numpy as np
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import xrt as package
from tests.passes.programs import described, traced
from tests.support.tensors import read_tensors, write_tensors

PROMPT, LENGTH = "one, two, three", 9


def read_params(folder, layer_count):
    """The projections stay apart, as in the checkpoint, so XLA joins them on every call."""
    arrays = load_file(folder / "model.safetensors")
    names = [name.removeprefix("model.layers.0.") for name in arrays if name.startswith("model.layers.0.")]
    layers = {
        name.split(".")[-2]: np.stack([arrays[f"model.layers.{i}.{name}"] for i in range(layer_count)])
        for name in names
    }
    return {
        "layers": layers,
        "embedding": arrays["model.embed_tokens.weight"],
        "norm": arrays["model.norm.weight"],
    }


def make_generate(config):
    heads, key_heads = config["num_attention_heads"], config["num_key_value_heads"]
    width = config["hidden_size"] // heads
    frequencies = (config["rope_theta"] ** -(np.arange(0, width, 2) / width)).astype(np.float32)

    def norm(x, scale):
        return x * jax.lax.rsqrt(jnp.square(x).mean() + config["rms_norm_eps"]) * scale

    def linear(x, weight):
        return jnp.einsum("i,oi->o", x.astype(weight.dtype), weight, preferred_element_type="float32")

    def step(params, cache, token, position):
        cos, sin = jnp.cos(position * frequencies), jnp.sin(position * frequencies)

        def rotate(x):
            first, second = jnp.split(x, 2, axis=-1)
            return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)

        def layer(x, each):
            w, (keys, values) = each
            h = norm(x, w["input_layernorm"])
            queries = rotate(linear(h, w["q_proj"]).reshape(key_heads, -1, width))
            keys = keys.at[position].set(rotate(linear(h, w["k_proj"]).reshape(key_heads, width)))
            values = values.at[position].set(linear(h, w["v_proj"]).reshape(key_heads, width))
            scores = jnp.einsum("kgd,tkd->kgt", queries, keys, precision="highest") / np.sqrt(width)
            shares = jax.nn.softmax(jnp.where(jnp.arange(LENGTH) <= position, scores, -jnp.inf))
            x += linear(jnp.einsum("kgt,tkd->kgd", shares, values, precision="highest").ravel(), w["o_proj"])
            h = norm(x, w["post_attention_layernorm"])
            return x + linear(
                jax.nn.silu(linear(h, w["gate_proj"])) * linear(h, w["up_proj"]), w["down_proj"]
            ), (keys, values)

        x, cache = jax.lax.scan(
            layer, params["embedding"][token].astype("float32"), (params["layers"], cache)
        )
        return cache, linear(norm(x, params["norm"]), params["embedding"]).argmax()

    def generate(params, tokens, given):
        def advance(state):
            cache, tokens, position = state
            cache, chosen = step(params, cache, tokens[position], position)
            after = position + 1
            return cache, tokens.at[after].set(jnp.where(after < given, tokens[after], chosen)), after

        def goes_on(state):
            return (state[2] < LENGTH - 1) & (state[1][state[2]] != config["eos_token_id"])

        empty = jnp.zeros((config["num_hidden_layers"], LENGTH, key_heads, width))
        return jax.lax.while_loop(goes_on, advance, ((empty, empty), tokens, 0))[1]

    return generate


def test_generates_jaxs_tokens_in_one_launch(xrt, tmp_path):
    folder = Path(
        snapshot_download(
            "HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=["*.json", "model.safetensors"]
        )
    )
    config, tokenizer = (
        json.loads((folder / "config.json").read_text()),
        Tokenizer.from_file(str(folder / "tokenizer.json")),
    )
    params, generate = read_params(folder, config["num_hidden_layers"]), make_generate(config)
    prompt = tokenizer.encode(PROMPT).ids
    inputs = {"tokens": np.int32(prompt + [0] * (LENGTH - len(prompt))), "given": np.int32(len(prompt))}
    model = package.export(
        generate,
        params,
        *inputs.values(),
        path=tmp_path / "model",
        target="h100",
        weights="params",
        sample=None,
    )

    # A token's step moves little more than the weights, so it neither converts nor copies them.
    report = described(xrt, model)
    assert report["passes"]["compact"]["bytes"] < 1.05 * report["memory"]["weight_bytes"]

    write_tensors(tmp_path / "inputs.safetensors", inputs)
    files = "--inputs", tmp_path / "inputs.safetensors", "--output", tmp_path / "outputs.safetensors"
    records, counts = traced(dataclasses.replace(xrt, timeout=3600), tmp_path, "run", model, *files)
    (tokens,) = read_tensors(tmp_path / "outputs.safetensors").values()
    print(tokenizer.decode(tokens.tolist()))
    np.testing.assert_array_equal(tokens, jax.jit(generate)(params, *inputs.values()))
    assert counts["cuGraphLaunch"] == 1
    assert (
        max((each["bytes"] for each in records if "node" in each and each["op"] == "memcpy"), default=0)
        < 1 << 16
    )
