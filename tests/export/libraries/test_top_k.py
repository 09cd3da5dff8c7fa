"""The forms of top-k that XLA does not compile into kernels of the executable."""

import jax
import jax.numpy as jnp
import pytest
from jax import lax

from tests.export.support import assert_same, exported, normal


@pytest.mark.skipif(jax.__version_info__ < (0, 11), reason="an older JAX has no is_stable")
def test_approximate_and_unstable(tmp_path):
    def everything(vocabulary, rows):
        halves = vocabulary[:, :9000].astype(jnp.bfloat16)
        return (
            lax.approx_max_k(vocabulary, 5),
            lax.approx_max_k(halves, 3)[0],
            lax.approx_min_k(rows, 2),
            lax.top_k(rows, 4, is_stable=False),
            lax.top_k(vocabulary, 50, is_stable=False),
        )

    arguments = normal(1, 32000), normal(8, 1024)
    assert_same(exported(tmp_path, everything, *arguments)(*arguments), jax.jit(everything)(*arguments), 0)
