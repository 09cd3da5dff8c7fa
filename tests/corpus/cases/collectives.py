"""Collectives over four devices."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.sharding import PartitionSpec

from tests.corpus.program import Draw, Function, Program

_SHIFT = [(0, 1), (1, 2), (2, 3)]


def _on_each_device(
    draw: Draw, body: Function, reference: Function | None = None, mesh: tuple[int, ...] = (4,)
) -> Program:
    split = PartitionSpec(*"xy"[: len(mesh)])

    def spread(function: Function) -> Any:
        return jax.shard_map(function, in_specs=split, out_specs=split, check_vma=False)

    return Program(
        spread(body),
        [draw.normal(16, 24)],
        reference=spread(reference or body),
        mesh=mesh,
        partitions=[split],
    )


def all_reduce(draw: Draw) -> Program:
    """Sum and max over four devices."""
    return _on_each_device(draw, lambda x: (lax.psum(x, "x"), lax.pmax(x, "x")))


def all_gather(draw: Draw) -> Program:
    """All-gather, and each device's own index."""
    return _on_each_device(draw, lambda x: lax.all_gather(x, "x", tiled=True) + lax.axis_index("x"))


def reduce_scatter(draw: Draw) -> Program:
    """Reduce-scatter."""
    return _on_each_device(draw, lambda x: lax.psum_scatter(x, "x", tiled=True))


def all_to_all(draw: Draw) -> Program:
    """All-to-all."""
    return _on_each_device(draw, lambda x: lax.all_to_all(x, "x", 1, 0, tiled=True))


def collective_permute(draw: Draw) -> Program:
    """A ring, and a shift that leaves one device with zeros."""
    return _on_each_device(
        draw, lambda x: (lax.ppermute(x, "x", [*_SHIFT, (3, 0)]), lax.ppermute(x, "x", _SHIFT))
    )


def collective_broadcast(draw: Draw) -> Program:
    """A broadcast from device 2."""
    return _on_each_device(draw, lambda x: lax.pbroadcast(x, "x", 2), lambda x: lax.all_gather(x, "x")[2])


def send_recv(draw: Draw) -> Program:
    """A shift made of separate sends and receives."""

    def body(x: Array) -> Any:
        shape = jax.ShapeDtypeStruct(x.shape, x.dtype)
        return lax.precv(lax.psend(x, "x", _SHIFT), out_shape=shape, axis_name="x", perm=_SHIFT)

    return _on_each_device(draw, body, lambda x: lax.ppermute(x, "x", _SHIFT))


def ragged_all_to_all(draw: Draw) -> Program:
    """Each device sends one row to every device."""

    def body(x: Array) -> Any:
        ones = jnp.ones(4, jnp.int32)
        targets = ones * lax.axis_index("x")
        return lax.ragged_all_to_all(x, jnp.zeros_like(x), jnp.arange(4), ones, targets, ones, axis_name="x")

    return _on_each_device(draw, body, lambda x: lax.all_to_all(x, "x", 0, 0, tiled=True))


def mesh_2x2(draw: Draw) -> Program:
    """Replica groups along both axes of a 2x2 mesh."""
    return _on_each_device(draw, lambda x: lax.psum(x, "x") * lax.all_gather(x, "y").max(0), mesh=(2, 2))


def peer_all_reduce(draw: Draw) -> Program:
    """Sum and max over four linked devices."""
    return dataclasses.replace(all_reduce(draw), nvlink=True)


def peer_all_reduce_large(draw: Draw) -> Program:
    """A sum of 384 KiB over four linked devices, which XLA does in two steps."""

    def body(x: Array) -> Any:
        wide = jnp.sin(x[None] * jnp.arange(1024.0)[:, None, None] / 256)
        return jnp.square(lax.psum(wide, "x")).mean(0)

    return dataclasses.replace(_on_each_device(draw, body), nvlink=True)


def peer_all_reduce_loop(draw: Draw) -> Program:
    """A sum along one axis of a linked 2x2 mesh, in each of five turns of a loop."""

    def body(x: Array) -> Any:
        return lax.fori_loop(0, 5, lambda _, state: jnp.tanh(lax.psum(state, "y")) + x, x)

    return dataclasses.replace(_on_each_device(draw, body, mesh=(2, 2)), nvlink=True)


def peer_all_gather(draw: Draw) -> Program:
    """An all-gather as a kernel, whose input JAX 0.11 leaves the runtime to copy into peer memory."""
    program = _on_each_device(draw, lambda x: lax.all_gather(x[:, :16], "x", tiled=True))
    options = {"xla_gpu_experimental_use_collective_kernels": "COLLECTIVE_KERNEL_ALL_GATHER"}
    return dataclasses.replace(program, nvlink=True, options=options)


def collectives_in_while(draw: Draw) -> Program:
    """A loop whose condition is a sum over the devices, and whose shift is a send and a receive."""

    def body(x: Array) -> Any:
        return lax.while_loop(
            lambda state: lax.psum(jnp.abs(state).sum(), "x") < 5000,
            lambda state: 2 * state + lax.ppermute(state, "x", _SHIFT),
            x,
        )

    options = {"xla_gpu_collective_permute_decomposer_threshold": 0, "xla_gpu_enable_pipelined_p2p": True}
    return dataclasses.replace(_on_each_device(draw, body), options=options)
