"""Causal attention over a cache of keys and values, for models that want nothing else."""

import functools
import math
import operator
import warnings
from typing import Any, Literal

import jax
import jax.numpy as jnp

from xrt._export.language.batch import Batch

Implementation = Literal["auto", "cudnn", "xla"]

BLOCK = 256
"""Positions are summed in blocks of this size."""


def attention_cache(layers: int, slots: int, context: int, heads: int, width: int, dtype: Any) -> Any:
    """The shapes of the cache that `attend` uses. `heads` counts those of the keys."""
    # With an axis for the heads, XLA would transpose the whole cache before and after each step.
    shape = jax.ShapeDtypeStruct((layers, slots, context, heads * width), dtype)
    return {"keys": shape, "values": shape}


def _in_blocks(queries: Any, keys: Any, values: Any, positions: Any, scale: float) -> Any:
    """Other rows decide the length. Adding up whole blocks, in order, keeps it out of the rounding."""
    rows, length, heads, width = keys.shape
    block = math.gcd(length, BLOCK)
    keys, values = (each.reshape(rows, -1, block, heads, width) for each in (keys, values))
    grouped = queries.reshape(*queries.shape[:2], heads, -1, width)
    grouped = jnp.broadcast_to(grouped[:, None], (rows, length // block, *grouped.shape[1:]))
    precision = "highest" if keys.dtype == jnp.float32 else None
    product = functools.partial(jnp.einsum, precision=precision, preferred_element_type=jnp.float32)
    scores = product("rbqhgd,rbthd->rbhqgt", grouped, keys) * scale
    is_visible = jnp.arange(length).reshape(-1, 1, 1, 1, block) <= positions[:, None, None, :, None, None]
    scores = jnp.where(is_visible, scores, -jnp.inf)
    shares = jnp.exp(scores - scores.max((1, -1), keepdims=True))
    mixed = product("rbhqgt,rbthd->rbhqgd", shares.astype(values.dtype), values)
    total, weight = (
        functools.reduce(operator.add, jnp.unstack(each, axis=1)) for each in (mixed, shares.sum(-1))
    )
    return (total / weight[..., None]).swapaxes(1, 2).reshape(queries.shape).astype(queries.dtype)


def _read(batch: Batch, cache: Any, layer: Any, length: int, width: int) -> tuple[Any, Any]:
    rows = len(batch.tokens)
    start, sizes = (layer, batch.first_slot, 0, 0), (1, rows, length, cache["keys"].shape[-1])
    keys, values = (jax.lax.dynamic_slice(cache[name], start, sizes) for name in ("keys", "values"))
    return keys.reshape(rows, length, -1, width), values.reshape(rows, length, -1, width)


def _with_cudnn(batch: Batch, cache: Any, layer: Any, queries: Any, scale: float) -> Any:
    if queries.shape[1] == 1:
        # Told each row's length, cuDNN reads no further. Whole slots are contiguous, so they need no copy.
        stored = _read(batch, cache, layer, cache["keys"].shape[2], queries.shape[-1])
        lengths = jnp.where(batch.counts > 0, batch.positions[:, 0] + 1, 1)
        limits = {"query_seq_lengths": jnp.ones_like(lengths), "key_value_seq_lengths": lengths}
    else:
        stored = _read(batch, cache, layer, batch.length, queries.shape[-1])
        limits = {"mask": jnp.arange(batch.length) <= batch.positions[:, None, :, None]}
    return jax.nn.dot_product_attention(queries, *stored, scale=scale, implementation="cudnn", **limits)


def attend(
    batch: Batch,
    cache: Any,
    layer: Any,
    queries: Any,
    keys: Any,
    values: Any,
    *,
    scale: float | None = None,
    implementation: Implementation = "auto",
) -> tuple[Any, Any]:
    """Stores a layer's new keys and values, and attends to all that each row's slot holds.

    Args:
        cache: As `attention_cache` describes it.
        layer: Its number. A traced one should be a loop's counter, so that xrt need not copy the layer.
        queries, keys, values: [rows, count, heads, width]. Several heads of queries may share one of keys.
        scale: Multiplies the scores. By default, one over the root of the width.
        implementation: "cudnn" is flash attention, which needs a 16-bit cache, cuDNN on this machine, and an
            Ampere GPU or later. "auto" takes it if it can, and otherwise warns and takes "xla".

    Returns:
        The cache, and an array like `queries`.
    """
    if implementation not in ("auto", "cudnn", "xla"):
        raise ValueError(f'implementation must be "auto", "cudnn" or "xla", not {implementation!r}')
    # Masking multiplies by zero, which would let an infinity from one request spoil the slot's next one.
    place = layer, batch.slots[:, None], batch.positions
    dtype = cache["keys"].dtype
    new = {"keys": keys, "values": values}
    new = {
        name: jnp.nan_to_num(each.astype(dtype)).reshape(*batch.tokens.shape, -1)
        for name, each in new.items()
    }
    cache = {name: cache[name].at[place].set(each, mode="drop") for name, each in new.items()}
    queries = queries.astype(dtype)
    scale = queries.shape[-1] ** -0.5 if scale is None else scale
    if implementation == "cudnn" or (implementation == "auto" and dtype.itemsize == 2):
        try:
            return cache, _with_cudnn(batch, cache, layer, queries, scale)
        except (NotImplementedError, RuntimeError, ValueError) as error:
            if implementation == "cudnn":
                raise
            warnings.warn(
                f"attention will be slower than with cuDNN, which JAX refuses: {error}", stacklevel=2
            )
    stored = _read(batch, cache, layer, batch.length, queries.shape[-1])
    return cache, _in_blocks(queries, *stored, batch.positions, scale)
