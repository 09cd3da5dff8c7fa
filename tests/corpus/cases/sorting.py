"""Sorts and top-k."""

import jax.numpy as jnp
from jax import lax

from tests.corpus.program import Draw, Program


def sort_small(draw: Draw) -> Program:
    """Sort, argsort and top-k in generated kernels."""
    return Program(lambda x: (jnp.sort(x), jnp.argsort(x), *lax.top_k(x, 5)), [draw.normal(6, 100)])


def sort_large(draw: Draw) -> Program:
    """Sorts that take several kernels."""
    return Program(lambda x: (jnp.sort(x), jnp.argsort(x)), [draw.normal(20000)])


def top_k_vocabulary(draw: Draw) -> Program:
    """Top-k over a vocabulary, as a sampler does it."""
    return Program(lambda x: tuple(lax.top_k(x, 8)), [draw.normal(2, 8192)])


def select_k(draw: Draw) -> Program:
    """Top-k through the select_k thunk."""
    options = {"xla_gpu_experimental_use_raft_select_k": True}
    return Program(lambda x: tuple(lax.top_k(x, 40)), [draw.normal(8, 4096)], options=options)
