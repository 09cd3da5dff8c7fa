"""Side streams, host memory and host computation."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.compute_on import compute_on

from tests.corpus.program import PREFER_CUBLASLT, TF32, Draw, Function, Program


def _on(place: str, function: Function, x: Array) -> Any:
    if jax.__version_info__ >= (0, 11):
        return compute_on(function, compute_type=place, out_memory_spaces=jax.memory.Space.Device)(x)
    with compute_on(place):
        return jax.jit(function)(x)


def two_streams(draw: Draw) -> Program:
    """Products annotated to run on side streams."""

    def function(a: Array, b: Array) -> Any:
        first = _on("gpu_stream:1", lambda x: jnp.tanh(x @ x), a)
        return first + _on("gpu_stream:2", lambda x: jnp.sin(x @ x), b)

    return Program(
        function,
        [draw.normal(48, 48, scale=0.3), draw.normal(48, 48, scale=0.3)],
        TF32,
        PREFER_CUBLASLT | {"xla_gpu_experimental_stream_annotation": True},
        reference=lambda a, b: jnp.tanh(a @ a) + jnp.sin(b @ b),
    )


def host_offload(draw: Draw) -> Program:
    """A value parked in pinned host memory and brought back."""

    def function(x: Array) -> Any:
        parked = jax.device_put(jnp.sin(x), jax.memory.Space.Host)
        kept, parked = lax.optimization_barrier((jnp.cos(x), parked))
        return kept + jax.device_put(parked, jax.memory.Space.Device)

    return Program(function, [draw.normal(64, 64)], reference=lambda x: jnp.cos(x) + jnp.sin(x))


def host_compute(draw: Draw) -> Program:
    """A computation offloaded to the host."""
    return Program(
        lambda x: jnp.cos(_on("device_host", lambda v: v * 2 + 1, jnp.sin(x))),
        [draw.normal(8, 16)],
        reference=lambda x: jnp.cos(jnp.sin(x) * 2 + 1),
    )
