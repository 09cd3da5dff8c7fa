"""Builds the two functions that serving/language/steps.c calls, from a model's forward function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp

from xrt._export.language.batch import Batch
from xrt._export.language.sampling import SETTINGS, sample

Forward = Callable[[Any, Any, Batch], tuple[Any, Any]]


@dataclass(frozen=True)
class Steps:
    """Each slot's last token and settings stay on the device, so a step can be queued early.

    The values of `window` are not used. Its size tells the variants apart.
    """

    forward: Forward
    context: int
    vocabulary_size: int

    @staticmethod
    def state(cache: Any, slots: int) -> dict[str, Any]:
        settings = {
            name: jax.ShapeDtypeStruct((slots, *each.shape), each.dtype) for name, each in SETTINGS.items()
        }
        return {"cache": cache, "tokens": jax.ShapeDtypeStruct((slots,), jnp.int32), "settings": settings}

    def _next(self, params: Any, cache: Any, batch: Batch, settings: dict[str, Any]) -> tuple[Any, Any]:
        cache, logits = self.forward(params, cache, batch)
        if logits.ndim != 2 or len(logits) != len(batch.tokens):
            raise ValueError(
                f"the logits must be [{len(batch.tokens)}, vocabulary], but are {list(logits.shape)}"
            )
        # Many models have more logits than tokens, for a rounder size.
        logits = logits[:, : self.vocabulary_size]
        return cache, sample(logits, settings, batch.last(batch.positions), batch.counts > 0)

    def prefill(
        self,
        params: Any,
        state: Any,
        tokens: Any,
        window: Any,
        slot: Any,
        start: Any,
        count: Any,
        temperature: Any,
        top_k: Any,
        top_p: Any,
        seed: Any,
    ) -> tuple[Any, Any]:
        """Reads `count` tokens of a prompt into a slot, from the position `start` on."""
        settings = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "seed": seed}
        offsets = jnp.arange(len(tokens), dtype=jnp.int32)
        positions = jnp.where(offsets < count, start + offsets, self.context)
        batch = Batch(tokens[None], positions[None], count[None], slot, len(window))
        cache, chosen = self._next(
            params, state["cache"], batch, jax.tree.map(lambda each: each[None], settings)
        )
        stored = {name: each.at[slot].set(settings[name]) for name, each in state["settings"].items()}
        return {"cache": cache, "tokens": state["tokens"].at[slot].set(chosen[0]), "settings": stored}, chosen

    def decode(self, params: Any, state: Any, positions: Any, window: Any) -> tuple[Any, Any]:
        """Reads the last token of each of the first slots, unless its position is -1."""
        rows, is_active = len(positions), positions >= 0
        last = state["tokens"][:rows]
        positions = jnp.where(is_active, positions, self.context)
        batch = Batch(last[:, None], positions[:, None], is_active.astype(jnp.int32), 0, len(window))
        settings = jax.tree.map(lambda each: each[:rows], state["settings"])
        cache, chosen = self._next(params, state["cache"], batch, settings)
        chosen = jnp.where(is_active, chosen, last)
        return state | {"cache": cache, "tokens": state["tokens"].at[:rows].set(chosen)}, chosen
