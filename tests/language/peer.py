"""The benchmark's model, and the Python loop around JAX that xrt-serve is measured against."""

import argparse
import contextlib
import http.client
import json
import os
import socket
import sys
import time
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax._src import hardware_utils
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import xrt.language
from xrt._export.language.steps import Steps

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "examples" / "llama"))
from llama import Llama

CONTEXT, CHUNK = 512, 64
SMOLLM2 = {"hidden_size": 576, "intermediate_size": 1536, "num_hidden_layers": 30, "vocab_size": 49152}
SMALL = {"hidden_size": 576, "intermediate_size": 64, "num_hidden_layers": 1, "vocab_size": 512}


def random_checkpoint(folder: Path, sizes: dict[str, int]) -> dict[str, xrt.Deferred]:
    """Writes the settings and the tokenizer, and returns the weights."""
    config = {"model_type": "llama", "num_attention_heads": 9, "num_key_value_heads": 3, "rms_norm_eps": 1e-5}
    (folder / "config.json").write_text(json.dumps(config | sizes | {"tie_word_embeddings": True}))
    # With computing off every token is 0, so that one must have text.
    names = [f"Ġw{index}" for index in range(sizes["vocab_size"] - 256)] + sorted(
        pre_tokenizers.ByteLevel.alphabet()
    )
    tokenizer = Tokenizer(models.BPE({name: token for token, name in enumerate(names)}, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
    tokenizer.save(str(folder / "tokenizer.json"))

    width, hidden = sizes["hidden_size"], sizes["intermediate_size"]
    layer = {
        "input_layernorm": [width],
        "post_attention_layernorm": [width],
        "mlp.down_proj": [width, hidden],
    }
    layer |= {f"self_attn.{name}_proj": [width // (3 if name in "kv" else 1), width] for name in "qkvo"}
    layer |= {f"mlp.{name}_proj": [hidden, width] for name in ("gate", "up")}
    shapes = {"embed_tokens": [sizes["vocab_size"], width], "norm": [width]}
    shapes |= {
        f"layers.{i}.{name}": each for i in range(sizes["num_hidden_layers"]) for name, each in layer.items()
    }

    def weight(seed: int, shape: list[int]) -> xrt.Deferred:
        return xrt.Deferred(
            shape, np.float32, lambda: np.random.default_rng(seed).random(shape, np.float32) - 0.5
        )

    return {f"model.{name}.weight": weight(seed, shape) for seed, (name, shape) in enumerate(shapes.items())}


def accept_requests(listener: socket.socket, count: int) -> list[tuple[socket.socket, Any]]:
    requests = []
    for _ in range(count):
        connection, _ = listener.accept()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with connection.makefile("rb") as file:
            file.readline()
            headers = http.client.parse_headers(file)
            requests.append((connection, json.loads(file.read(int(headers["Content-Length"])))))
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")
        # The benchmark says how many requests come together.
        if len(requests) == requests[0][1]["metadata"]["streams"]:
            break
    return requests


def serve(model: Llama, params: Any, tokenizer: Tokenizer, slots: int) -> None:
    """Runs the same two functions, and also queues a step before it reads the last. It checks nothing, has no
    stop strings or metrics, and takes requests only in groups that start and end together."""
    options: dict[str, Any] = {}
    if os.environ.get("XRT_EMULATOR_DEVICES"):
        hardware_utils.has_visible_nvidia_gpu = lambda: True  # JAX looks for /dev/nvidia0
        options = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}
    steps = Steps(model.forward, CONTEXT, tokenizer.get_vocab_size())
    prefill, decode = (
        jax.jit(each, donate_argnums=1, compiler_options=options) for each in (steps.prefill, steps.decode)
    )
    params = jax.tree.map(lambda each: jnp.asarray(np.asarray(each)), params)
    state = jax.tree.map(
        lambda each: jnp.zeros(each.shape, each.dtype), Steps.state(model.cache(slots, CONTEXT), slots)
    )
    window, greedy = jnp.zeros(CONTEXT, jnp.uint8), (0.0, 0, 1.0, np.zeros(2, np.uint32))
    texts = [tokenizer.decode([token]) for token in range(tokenizer.get_vocab_size())]
    head = {
        "id": "cmpl-" + "0" * 32,
        "object": "text_completion",
        "created": int(time.time()),
        "model": "model",
    }

    def send(connections: list[socket.socket], tokens: Any) -> None:
        # With computing off they are whatever was in the memory.
        for connection, token in zip(connections, (np.asarray(tokens) % len(texts)).tolist(), strict=False):
            choice = {"index": 0, "text": texts[token], "logprobs": None, "finish_reason": None}
            connection.sendall(f"data: {json.dumps(head | {'choices': [choice]})}\n\n".encode())

    with socket.create_server(("127.0.0.1", 0), backlog=slots) as listener:
        print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
        while requests := accept_requests(listener, slots):
            connections, positions = [each for each, _ in requests], np.full(slots, -1, np.int32)
            for slot, (connection, body) in enumerate(requests):
                prompt = tokenizer.encode(body["prompt"]).ids
                padded = np.pad(np.int32(prompt), (0, CHUNK - len(prompt)))
                state, tokens = prefill(params, state, padded, window, slot, 0, len(prompt), *greedy)
                send([connection], tokens)
                positions[slot] = len(prompt)
            tokens = []
            for _ in range(requests[0][1]["max_tokens"] - 1):
                state, queued = decode(params, state, positions, window)
                queued.copy_to_host_async()
                send(connections, tokens)
                tokens, positions = queued, positions + (positions >= 0)
            send(connections, tokens)
            for connection in connections:
                connection.sendall(b"data: [DONE]\n\n")
                connection.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the model")
    parser.add_argument("--export", action="store_true")
    parser.add_argument("--slots", type=int, required=True)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--gpu", action="store_true")
    arguments = parser.parse_args()

    folder = arguments.model or arguments.work
    sizes = SMALL if arguments.small else SMOLLM2
    checkpoint = xrt.read_checkpoint(folder) if arguments.model else random_checkpoint(folder, sizes)
    model = Llama(Llama.read_config(folder), attention="auto" if arguments.gpu else "xla")
    params, slots = model.params(checkpoint), arguments.slots
    if not arguments.export:
        with contextlib.suppress(KeyboardInterrupt):
            serve(model, params, Tokenizer.from_file(str(folder / "tokenizer.json")), slots)
        return
    if not arguments.gpu:
        jax.config.update("jax_platforms", "cpu")
    xrt.language.export(
        model.forward,
        params,
        model.cache(slots, CONTEXT),
        path=arguments.work / "model",
        tokenizer=folder,
        slots=slots,
        context=CONTEXT,
        target=None if arguments.gpu else "h100",
        chunks=[CHUNK],
        lengths=[],
    )


if __name__ == "__main__":
    main()
