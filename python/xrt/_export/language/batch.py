"""What a language model's forward function is given."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp


@dataclass(frozen=True)
class Batch:
    """The new tokens of one step. Each row belongs to a slot of the cache, and must affect no other."""

    tokens: Any
    """int32[rows, count]. A row's real tokens come first, and padding follows them."""
    positions: Any
    """int32[rows, count]. Padding has the position `context`, so a write with mode="drop" ignores it."""
    counts: Any
    """int32[rows]: how many tokens are real. A row with none must leave its slot as it is."""
    first_slot: Any
    """The slot of row 0. The other rows have the slots that follow it."""
    length: int
    """Every real position is below this, so no more of the cache needs to be read."""

    @property
    def slots(self) -> Any:
        """int32[rows]."""
        return self.first_slot + jnp.arange(len(self.tokens))

    def last(self, x: Any) -> Any:
        """Takes each row's last real token from an array of the shape [rows, count, ...]."""
        if x.shape[1] == 1:
            return x[:, 0]
        return x[jnp.arange(len(x)), jnp.maximum(self.counts - 1, 0)]
