"""Export a form of the decoder to FOLDER, with its cache as state, and print JAX's microseconds for it."""

import argparse
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import xrt
from tests.bench.decoder import FORMS, LAYER_TYPES, Decoder
from tests.corpus import compiler
from tests.gpu.timing import TUNED, print_median_microseconds
from tests.support.tensors import write_tensors

_SIZES = {
    "rehearsal": Decoder(2, 32, 64, 64, heads=2, key_heads=1, head=16, length=16, batch=2),
    "small": Decoder(6, 1024, 4096, 32000, heads=16, key_heads=4, head=64, length=1024),
    "8b": Decoder(),
}
_GENERATED_TOKENS = 8


def _random(shapes: Any) -> Any:
    """Made on the device, as the largest would take minutes on the host."""
    leaves, tree = jax.tree.flatten(shapes)
    keys = jax.random.split(jax.random.key(0), len(leaves))
    return tree.unflatten(
        [
            0.02 * jax.random.normal(key, leaf.shape, leaf.dtype)
            for key, leaf in zip(keys, leaves, strict=True)
        ]
    )


def _time(function: Any, params: Any, cache: Any, inputs: Any, options: dict[str, Any]) -> None:
    step = jax.jit(function, donate_argnums=1, compiler_options=options)
    cache, inputs = (
        jax.tree.map(lambda leaf: jnp.zeros(leaf.shape, leaf.dtype), cache),
        jax.device_put(inputs),
    )

    def call() -> None:
        nonlocal cache
        cache, tokens = step(params, cache, *inputs)
        tokens.block_until_ready()

    print_median_microseconds(call)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.gpu.decode", description=__doc__)
    parser.add_argument(
        "size", choices=_SIZES, help="a rehearsal exports for an absent H100, and times the CPU"
    )
    parser.add_argument("form", choices=FORMS)
    parser.add_argument("layer_type", choices=LAYER_TYPES)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    decoder, is_rehearsal = _SIZES[arguments.size], arguments.size == "rehearsal"
    if is_rehearsal:
        compiler.use_only_the_cpu()

    function, (shapes, cache, *_) = decoder.form(arguments.form, arguments.layer_type)
    params = _random(shapes)
    inputs = np.full(decoder.batch, 3, np.int32), np.array(decoder.length - _GENERATED_TOKENS, np.int32)
    settings: dict[str, Any] = {"weights": "params", "state": "cache", "sample": None}
    target = "h100" if is_rehearsal else None
    xrt.export(function, params, cache, *inputs, path=arguments.folder / "model", target=target, **settings)
    write_tensors(
        arguments.folder / "inputs.safetensors", dict(zip(("tokens", "position"), inputs, strict=True))
    )
    if arguments.form != "generate":
        print(f'{{"least_bytes": {decoder.least_bytes}}}')
    for options in ({}, {} if is_rehearsal else TUNED):
        _time(function, params, cache, inputs, options)


if __name__ == "__main__":
    main()
