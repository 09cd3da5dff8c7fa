"""A tiny Llama with random weights, as Hugging Face would store it, and its logits computed in NumPy."""

import functools
import json
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from tests.language import families
from tests.support.cases import FIXTURES
from tests.support.tensors import read_tensors, write_tensors

FOLDER = FIXTURES / "language"
CHECKPOINT, LLAMA, PARROT = FOLDER / "checkpoint", FOLDER / "llama", FOLDER / "parrot"
SLOTS, CONTEXT, PARROT_CONTEXT = 4, 128, 1 << 20
WIDTH, HIDDEN, HEADS, KEY_HEADS, LAYERS = 16, 24, 4, 2, 2
HEAD = WIDTH // HEADS
CONFIG = {
    "model_type": "llama",
    "hidden_size": WIDTH,
    "intermediate_size": HIDDEN,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KEY_HEADS,
    "num_hidden_layers": LAYERS,
    "max_position_embeddings": 4096,
    "rms_norm_eps": 1e-5,
    "rope_theta": 1000.0,
    "tie_word_embeddings": False,
}
_SHAPES = {
    "input_layernorm": (WIDTH,),
    "self_attn.q_proj": (WIDTH, WIDTH),
    "self_attn.k_proj": (KEY_HEADS * HEAD, WIDTH),
    "self_attn.v_proj": (KEY_HEADS * HEAD, WIDTH),
    "self_attn.o_proj": (WIDTH, WIDTH),
    "post_attention_layernorm": (WIDTH,),
    "mlp.gate_proj": (HIDDEN, WIDTH),
    "mlp.up_proj": (HIDDEN, WIDTH),
    "mlp.down_proj": (WIDTH, HIDDEN),
}


def write_checkpoint(folder: Path) -> None:
    tokenizer = families.FAMILIES["smollm"]()
    families.save(tokenizer, folder)
    # Like many real models, it has more logits than tokens.
    size = tokenizer.get_vocab_size() + 7
    (folder / "config.json").write_text(json.dumps(CONFIG | {"vocab_size": size}, indent=1) + "\n")
    shapes = {"model.embed_tokens": (size, WIDTH), "model.norm": (WIDTH,), "lm_head": (size, WIDTH)}
    shapes |= {f"model.layers.{i}.{name}": shape for i in range(LAYERS) for name, shape in _SHAPES.items()}
    chance = np.random.default_rng(0)
    arrays = {name: chance.normal(len(shape) == 1, 0.4, shape) for name, shape in shapes.items()}
    write_tensors(
        folder / "model.safetensors", {f"{name}.weight": np.float32(each) for name, each in arrays.items()}
    )


@functools.cache
def tokenizer() -> Tokenizer:
    return Tokenizer.from_file(str(CHECKPOINT / "tokenizer.json"))


@functools.cache
def _weights():
    stored = read_tensors(CHECKPOINT / "model.safetensors")
    return {
        name.removeprefix("model.").removesuffix(".weight"): np.float64(each) for name, each in stored.items()
    }


def _norm(x, name):
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + CONFIG["rms_norm_eps"]) * _weights()[name]


def _linear(x, name):
    return x @ _weights()[name].T


def _rotate(x):
    half = HEAD // 2
    turns = np.exp(1j * np.arange(len(x))[:, None, None] * CONFIG["rope_theta"] ** -(np.arange(half) / half))
    turned = (x[..., :half] + 1j * x[..., half:]) * turns
    return np.concatenate([turned.real, turned.imag], -1)


def _softmax(x):
    shares = np.exp(x - x.max(-1, keepdims=True))
    return shares / shares.sum(-1, keepdims=True)


def logits(tokens):
    """Those of the next token, with no cache."""
    x = _weights()["embed_tokens"][tokens]
    for layer in (f"layers.{index}." for index in range(LAYERS)):
        y = _norm(x, layer + "input_layernorm")
        q, k, v = (_linear(y, f"{layer}self_attn.{name}_proj").reshape(len(x), -1, HEAD) for name in "qkv")
        k, v = (each.repeat(HEADS // KEY_HEADS, 1) for each in (k, v))
        scores = np.einsum("qhd,khd->hqk", _rotate(q), _rotate(k)) / np.sqrt(HEAD)
        mixed = np.einsum("hqk,khd->qhd", _softmax(np.where(np.tri(len(x)), scores, -np.inf)), v)
        x = x + _linear(mixed.reshape(x.shape), layer + "self_attn.o_proj")
        y = _norm(x, layer + "post_attention_layernorm")
        gate = _linear(y, layer + "mlp.gate_proj")
        x = x + _linear(
            gate / (1 + np.exp(-gate)) * _linear(y, layer + "mlp.up_proj"), layer + "mlp.down_proj"
        )
    return _linear(_norm(x[-1], "norm"), "lm_head")[: tokenizer().get_vocab_size()]


def probabilities(tokens, temperature):
    return _softmax(logits(tokens) / temperature)


def greedy(prompt, count, stop_tokens=()):
    tokens = list(prompt)
    while len(tokens) < len(prompt) + count and (len(tokens) == len(prompt) or tokens[-1] not in stop_tokens):
        tokens.append(int(logits(tokens).argmax()))
    return tokens[len(prompt) :]


def chat_prompt(*texts):
    """The texts are the user's and the assistant's by turns."""
    turns = "".join(
        f"<|start|>{('user', 'assistant')[i % 2]}\n{text}<|end|>\n" for i, text in enumerate(texts)
    )
    return tokenizer().encode(turns + "<|start|>assistant\n").ids
