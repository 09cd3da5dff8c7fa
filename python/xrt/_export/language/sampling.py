"""Chooses each row's next token on the device, from that row's logits, settings and position alone."""

from typing import Any

import jax
import jax.numpy as jnp

SETTINGS = {
    "temperature": jax.ShapeDtypeStruct((), jnp.float32),
    "top_k": jax.ShapeDtypeStruct((), jnp.int32),
    "top_p": jax.ShapeDtypeStruct((), jnp.float32),
    "seed": jax.ShapeDtypeStruct((2,), jnp.uint32),
}

_DIGIT_BITS = 2


def _nearest(distances: Any, weights: Any, needed: Any, is_limited: Any) -> Any:
    """Marks the nearest tokens that together have the weight needed, and any that tie with the last of them.

    Floats that are not negative have the order of their bits, so the farthest distance to keep is found digit
    by digit. That takes a few passes over the vocabulary, and no sort.
    """
    keys = jax.lax.bitcast_convert_type(distances, jnp.uint32)
    digits = jnp.arange(1, 2**_DIGIT_BITS, dtype=jnp.uint32)

    def add_digit(index: Any, bound: Any) -> Any:
        shift = (32 - _DIGIT_BITS * (index + 1)).astype(jnp.uint32)
        candidates = bound[:, None] + (digits << shift)
        nearer = jnp.where(keys[:, None] < candidates[..., None], weights[:, None], 0).sum(-1)
        return bound + ((nearer < needed[:, None]).sum(-1, dtype=jnp.uint32) << shift)

    pass_count = jnp.where(is_limited.any(), 32 // _DIGIT_BITS, 0)
    bound = jax.lax.fori_loop(0, pass_count, add_digit, jnp.zeros(len(keys), jnp.uint32))
    return (keys <= bound[:, None]) | ~is_limited[:, None]


def sample(logits: Any, settings: dict[str, Any], positions: Any, is_active: Any) -> Any:
    """Applies the temperature, then top-k, then top-p, as transformers does. A temperature of 0 is greedy."""
    logits = logits.astype(jnp.float32)
    likeliest = logits.argmax(-1).astype(jnp.int32)
    is_random = is_active & (settings["temperature"] > 0)

    def noise(seed: Any, position: Any) -> Any:
        key = jax.random.fold_in(jax.random.wrap_key_data(seed, impl="threefry2x32"), position)
        return jax.random.gumbel(key, logits.shape[1:], jnp.float32)

    def draw() -> Any:
        temperature = jnp.where(is_random, settings["temperature"], 1)[:, None]
        top_k, top_p = settings["top_k"], settings["top_p"]
        distances = jnp.abs(logits.max(-1, keepdims=True) - logits)
        is_kept = _nearest(distances, jnp.ones_like(logits, jnp.int32), top_k, is_random & (top_k > 0))
        weights = jnp.where(is_kept, jnp.exp(-distances / temperature), 0)
        is_kept &= _nearest(distances, weights, top_p * weights.sum(-1), is_random & (top_p < 1))
        scores = jax.vmap(noise)(settings["seed"], positions) - distances / temperature
        return jnp.where(
            is_random, jnp.where(is_kept, scores, -jnp.inf).argmax(-1).astype(jnp.int32), likeliest
        )

    return jax.lax.cond(is_random.any(), draw, lambda: likeliest)
