"""A traced function, and what the exporter asks to have compiled."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import jax
from jax.sharding import NamedSharding, PartitionSpec

from xrt._export.jaxprs import host_memory_kind


def on_mesh(mesh: Any, sharding: Any) -> Any:
    """A PartitionSpec, a sharding or None, moved to the mesh."""
    spec = sharding if isinstance(sharding, PartitionSpec) else getattr(sharding, "spec", PartitionSpec())
    if kind := host_memory_kind(sharding):
        # Absent GPUs have no memories, so a sharding over them would drop the kind.
        return NamedSharding(mesh.abstract_mesh, spec, memory_kind=kind)
    return NamedSharding(mesh, spec)


def placed(aval: Any, mesh: Any, sharding: Any) -> Any:
    where = on_mesh(mesh, sharding)
    return jax.ShapeDtypeStruct(aval.shape, aval.dtype, sharding=where, weak_type=aval.weak_type)


@dataclasses.dataclass(frozen=True)
class Argument:
    aval: Any
    sharding: Any = None
    """A PartitionSpec, a sharding or None."""
    is_donated: bool = False
    is_weight: bool = False

    def with_jit_settings(self, is_donated: bool, sharding: Any) -> "Argument":
        """Adds what the user's own `jax.jit` says about it."""
        return dataclasses.replace(
            self,
            is_donated=self.is_donated or (is_donated and not self.is_weight),
            sharding=sharding if self.sharding is None else self.sharding,
        )


@dataclasses.dataclass(frozen=True)
class Trace:
    """The executable's parameters are `closed_over` and then `arguments`."""

    arguments: Sequence[Argument]
    mesh: Any
    jaxpr: Any
    result: Any
    """The pytree of the results' shapes."""
    out_shardings: Any
    """A prefix of that pytree."""
    closed_over: Sequence[tuple[Any, Any]]
    """Arrays and refs, with their abstract values."""
    mutated: Sequence[int]
    """The closed-over refs that the function writes. Their new values follow the result's leaves."""
    options: Mapping[str, Any]
    """The compiler options of the user's own `jax.jit`."""

    @property
    def parameters(self) -> list[Argument]:
        closed_over = [
            Argument(aval, value.sharding if isinstance(value, jax.Array) else None, is_weight=True)
            for value, aval in self.closed_over
        ]
        return [*closed_over, *self.arguments]


@dataclasses.dataclass(frozen=True)
class Job:
    """One variant of a function."""

    trace: Trace
    name: str
    label: str
    stored: Sequence[str | None]
    """For each parameter: a key for its weight or array of state, or None for an input."""
    state: Mapping[int, int] = dataclasses.field(default_factory=dict)
    """From an output to the parameter that it updates in place."""
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
