"""Programs with cuDNN's attention. Each has a reference in plain operations."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax._src.cudnn import fused_attention_stablehlo as cudnn

from tests.corpus.program import HALF, Draw, Program

Function = Callable[..., Any]


def _both_ways(function: Function, *arguments: Any) -> Program:
    """`function` takes an implementation of attention first."""
    fused, plain = (
        functools.partial(function, functools.partial(jax.nn.dot_product_attention, implementation=name))
        for name in ("cudnn", "xla")
    )
    return Program(fused, arguments, HALF, reference=plain)


def _with_gradients(function: Function, *arguments: Any) -> Any:
    result, pull_back = jax.vjp(function, *arguments)
    return result, *pull_back(result)


def _heads(draw: Draw, batch: int, length: int, count: int, dtype: Any = jnp.bfloat16) -> Any:
    return draw.normal(batch, length, count, 16, dtype=dtype)


def attention_causal(draw: Draw) -> Program:
    """Causal attention with grouped heads."""
    arguments = _heads(draw, 1, 16, 4), _heads(draw, 1, 16, 2), _heads(draw, 1, 16, 2)
    return _both_ways(lambda attend, *qkv: attend(*qkv, is_causal=True), *arguments)


def attention_decode(draw: Draw) -> Program:
    """One query for each sequence, over caches of several lengths, in each layer of a scan."""

    def decode(attend: Function, query: Any, keys: Any, values: Any, lengths: Any) -> Any:
        def layer(x: Any, cache: Any) -> Any:
            return attend(x, *cache, query_seq_lengths=jnp.ones(2, "i4"), key_value_seq_lengths=lengths), None

        return jax.lax.scan(layer, query, (keys, values))[0]

    caches = (np.stack([_heads(draw, 2, 16, 1) for _ in range(2)]) for _ in range(2))
    return _both_ways(decode, _heads(draw, 2, 1, 3), *caches, np.array([5, 16], "i4"))


def attention_backward(draw: Draw) -> Program:
    """Attention and its gradients, with a bias, lengths and grouped heads."""

    def step(attend: Function, lengths: Any, *arguments: Any) -> Any:
        padded = {"query_seq_lengths": lengths, "key_value_seq_lengths": lengths}
        return _with_gradients(functools.partial(attend, is_causal=True, **padded), *arguments)

    arguments = _heads(draw, 2, 16, 4), _heads(draw, 2, 16, 2), _heads(draw, 2, 16, 2)
    return _both_ways(
        step, np.array([11, 16], "i4"), *arguments, draw.normal(1, 4, 16, 16, dtype=jnp.bfloat16)
    )


def attention_masked(draw: Draw) -> Program:
    """A boolean mask in f16, with more keys than queries, beside a sliding window and a convolution."""

    def both(attend: Function, query: Any, key: Any, mask: Any) -> Any:
        windowed = attend(key, key, key, is_causal=True, local_window_size=(3, 0), scale=0.5)
        return attend(query, key, windowed, mask=mask), jax.lax.conv(key, query[..., :1, :3], (1, 1), "SAME")

    mask = draw.integers(4, 1, 1, 24, 24) > 0
    return _both_ways(both, _heads(draw, 2, 24, 2, np.float16), _heads(draw, 2, 24, 2, np.float16), mask)


def attention_paged(draw: Draw) -> Program:
    """Keys and values in the pages of a shared pool."""

    def fused(query: Any, keys: Any, values: Any, lengths: Any, table: Any) -> Any:
        entries = table[:, None, :, None]
        return cudnn.paged_attention(
            query,
            keys,
            values,
            jnp.ones(2, "i4"),
            lengths,
            entries,
            entries,
            mask_type=cudnn.MaskType.PADDING,
        )

    def plain(query: Any, keys: Any, values: Any, lengths: Any, table: Any) -> Any:
        whole = (pool[table].reshape(2, 16, 2, 16) for pool in (keys, values))
        return jax.nn.dot_product_attention(query, *whole, key_value_seq_lengths=lengths, scale=1.0)

    pools = _heads(draw, 4, 8, 2), _heads(draw, 4, 8, 2)
    arguments = [_heads(draw, 2, 1, 2), *pools, np.array([13, 6], "i4"), np.array([[3, 0], [1, 2]], "i4")]
    return Program(fused, arguments, HALF, reference=plain)


def attention_packed(draw: Draw) -> Program:
    """Several sequences in each row, with gradients."""
    lengths, offsets = np.array([[6, 10], [16, -1]], "i4"), np.array([[0, 6, -1], [0, -1, -1]], "i4")
    segments = np.array([[0] * 6 + [1] * 10, [0] * 16])
    packing = {"q_seqlen": lengths, "kv_seqlen": lengths, "q_offsets": offsets, "kv_offsets": offsets}
    fused = functools.partial(
        cudnn.dot_product_attention, scale=0.25, mask_type=cudnn.MaskType.PADDING, **packing
    )
    mask = segments[:, None, :, None] == segments[:, None, None, :]
    plain = functools.partial(jax.nn.dot_product_attention, mask=mask)
    return Program(
        functools.partial(_with_gradients, fused),
        [_heads(draw, 2, 16, 2) for _ in range(3)],
        HALF,
        reference=functools.partial(_with_gradients, plain),
    )


RECIPES = (
    attention_causal,
    attention_decode,
    attention_backward,
    attention_masked,
    attention_paged,
    attention_packed,
)
