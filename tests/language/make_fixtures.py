"""Writes tests/fixtures/language. It needs JAX: `python -m tests.language.make_fixtures`."""

import sys

import jax
import jax.numpy as jnp

import xrt.language
from tests.language import reference
from tests.support.command import PROJECT

sys.path.insert(0, str(PROJECT / "examples" / "llama"))
from llama import Llama


def parrot(params, cache, batch):
    """Repeats its prompt for ever, so that a test can choose the answer."""
    tokens = cache["tokens"].at[batch.slots[:, None], batch.positions].set(batch.tokens, mode="drop")
    lengths, count = cache["lengths"], batch.last(batch.positions) + 1
    if batch.tokens.shape[1] > 1:
        lengths = lengths.at[batch.slots].set(count)
    repeated = tokens[batch.slots, count % jnp.maximum(lengths[batch.slots], 1)]
    logits = 1000 * jax.nn.one_hot(repeated, reference.tokenizer().get_vocab_size())
    return {"tokens": tokens, "lengths": lengths}, logits


def export_parrot(path, slots=2, context=reference.PARROT_CONTEXT, **settings):
    shapes = {"tokens": (slots, context), "lengths": (slots,)}
    cache = {name: jax.ShapeDtypeStruct(shape, jnp.int32) for name, shape in shapes.items()}
    settings = {"tokenizer": reference.CHECKPOINT, "chunks": [8], "lengths": [], **settings}
    return xrt.language.export(
        parrot, {}, cache, path=path, slots=slots, context=context, target="h100", **settings
    )


def export_llama(path, dtype="float32", context=reference.CONTEXT, **settings):
    model = Llama(Llama.read_config(reference.CHECKPOINT), dtype)
    return xrt.language.export(
        model.forward,
        model.params(xrt.read_checkpoint(reference.CHECKPOINT)),
        model.cache(reference.SLOTS, context),
        path=path,
        tokenizer=reference.CHECKPOINT,
        slots=reference.SLOTS,
        context=context,
        target="h100",
        **settings,
    )


if __name__ == "__main__":
    reference.write_checkpoint(reference.CHECKPOINT)
    export_llama(reference.LLAMA, chunks=[16], lengths=[32])
    export_parrot(reference.PARROT)
