"""xrt.language.export."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

from xrt._export.exporter import export_functions
from xrt._export.function import Function
from xrt._export.language import text
from xrt._export.language.attention import BLOCK
from xrt._export.language.sampling import SETTINGS
from xrt._export.language.steps import Forward, Steps
from xrt._progress import Status

_MAX_SLOTS, _MAX_CONTEXT = 4096, 1 << 24


def _sizes(name: str, values: Iterable[int], largest: int) -> list[int]:
    listed = sorted(set(values))
    if any(each < 1 for each in listed):
        raise ValueError(f"{name} must be positive, but has {listed[0]}")
    return sorted({min(each, largest) for each in listed})


def export(
    forward: Forward,
    params: Any,
    cache: Any,
    /,
    *,
    path: str | os.PathLike[str],
    tokenizer: str | os.PathLike[str],
    slots: int,
    context: int,
    target: str | os.PathLike[str] | None = None,
    chat_template: str | None = None,
    stop_tokens: Iterable[int] | None = None,
    reuses_cache: bool = True,
    chunks: Iterable[int] = (64, 512),
    lengths: Iterable[int] | None = None,
    batch_sizes: Iterable[int] = (),
    mesh: Any = None,
    in_shardings: Mapping[str, Any] | None = None,
    compiler_options: Mapping[str, Any] | None = None,
) -> Path:
    """Writes a model folder that `xrt-serve` and `xrt chat` run as a language model.

    Args:
        forward: `forward(params, cache, batch)` reads a `Batch` of new tokens. It returns the updated cache,
            and `logits[rows, vocabulary]` for the token after each row's last.
        params: The weights: a pytree of arrays or `xrt.Deferred`.
        cache: A pytree of `jax.ShapeDtypeStruct`, which starts as zeros, or of arrays.
        path, target: As for `xrt.export`.
        tokenizer: A folder with Hugging Face's tokenizer.json, and optionally its other settings.
        slots: How many requests the cache holds at once.
        context: How many tokens each slot holds.
        chat_template: Jinja source to use in place of the folder's; "" for none.
        stop_tokens: The tokens that end an answer, in place of the folder's. So does the token with which
            the chat template ends one.
        reuses_cache: Whether a slot can go on from an earlier position. Pass False for a recurrent state or a
            ring buffer, which the model must then clear when a row's first position is 0.
        chunks: The sizes of the pieces in which a prompt is read.
        lengths: The values of `batch.length` to compile for. By default they double up to the context.
        batch_sizes: Also compiles steps for only the first so many slots. A lone request then costs less,
            but rounds differently than among others, which can change its tokens.
        mesh, in_shardings, compiler_options: As for `xrt.Function`. The arguments are "params" and
            "state.cache".
    """
    if not 1 <= slots <= _MAX_SLOTS or not 2 <= context <= _MAX_CONTEXT:
        raise ValueError(f"slots must be from 1 to {_MAX_SLOTS}, and context from 2 to {_MAX_CONTEXT}")
    doubling = [BLOCK << shift for shift in range(context.bit_length())]
    decode_lengths = _sizes("lengths", [*(doubling if lengths is None else lengths), context], context)
    # Attention is a smaller part of reading a prompt, so every other length will do.
    prefill_lengths = decode_lengths if lengths is not None else sorted({*decode_lengths[::2], context})
    prefill_sizes = {"chunk": _sizes("chunks", chunks, context), "length": prefill_lengths}
    decode_sizes = {"slots": _sizes("batch_sizes", [*batch_sizes, slots], slots), "length": decode_lengths}

    with Status() as status:
        status.text = "checking the tokenizer and the chat template"
        stored = text.Text(Path(tokenizer), chat_template, stop_tokens)
        description = stored.describe(context, reuses_cache)
        stored.check(description)

    steps = Steps(forward, context, stored.vocabulary.size)
    numbers, number = jax.ShapeDtypeStruct([1], jnp.int32), jax.ShapeDtypeStruct([], jnp.int32)
    shared = (params, Steps.state(cache, slots), numbers, jax.ShapeDtypeStruct([1], jnp.uint8))
    common: dict[str, Any] = {
        "weights": "params",
        "state": "state",
        "independent": False,
        "sample": None,
        "mesh": mesh,
        "in_shardings": in_shardings,
        "compiler_options": compiler_options,
    }
    functions = {
        "prefill": Function(
            steps.prefill,
            *shared,
            *[number] * 3,
            *SETTINGS.values(),
            sizes=prefill_sizes,
            axes={"tokens": "chunk", "window": "length"},
            **common,
        ),
        "decode": Function(
            steps.decode,
            *shared,
            sizes=decode_sizes,
            axes={"positions": "slots", "window": "length"},
            **common,
        ),
    }
    return export_functions(
        functions, Path(path), target, extra={"language": description}, files={text.FILE: stored.file}
    )
