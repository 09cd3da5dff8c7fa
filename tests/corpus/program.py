"""How a case describes its program and draws its inputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jax.sharding import PartitionSpec
from numpy.typing import DTypeLike

from tests.support.tensors import Tensor

# Tolerances, as relative L2 error. An H100 multiplies float32 matrices in TF32 unless told otherwise.
TF32 = 5e-3
HALF = 3e-2

PREFER_CUBLASLT = {"xla_gpu_enable_triton_gemm": False}
PREFER_CUBLAS = PREFER_CUBLASLT | {"xla_gpu_enable_cublaslt": False}

Function = Callable[..., Any]
Layout = tuple[int, ...] | None
"""Dimensions from the slowest varying to the fastest; None for XLA's default."""


@dataclass(frozen=True)
class Program:
    function: Function
    arguments: Sequence[Tensor]
    tolerance: float = 1e-5
    options: Mapping[str, Any] = field(default_factory=dict)
    """Compiler options. Those that a JAX release does not know are left out."""
    reference: Function | None = None
    """The same computation for the CPU, where `function` compiles only for a GPU."""
    donated: tuple[int, ...] = ()
    x64: bool = False
    mesh: tuple[int, ...] = (1,)
    """Devices along the axes "x" and "y". The functions are traced with this mesh set."""
    nvlink: bool = False
    """The devices are linked, so from JAX 0.11 XLA turns small collectives into kernels on peer memory."""
    partitions: Sequence[PartitionSpec] | None = None
    """How each argument is split over the mesh. By default every device has all of it."""
    input_layouts: Sequence[Layout] = ()
    output_layouts: Sequence[Layout] = ()
    """For a function that returns a list, on one device."""


class Draw:
    """Seeded random inputs."""

    def __init__(self, seed: int) -> None:
        self.generator = np.random.default_rng(seed)

    def normal(self, *shape: int, dtype: DTypeLike = np.float32, scale: float = 1.0) -> Tensor:
        return np.asarray(self.generator.standard_normal(shape) * scale).astype(dtype)

    def complex(self, *shape: int) -> Tensor:
        return np.asarray(self.normal(*shape) + 1j * self.normal(*shape), np.complex64)

    def integers(self, high: int, *shape: int, low: int = 0, dtype: DTypeLike = np.int32) -> Tensor:
        return np.asarray(self.generator.integers(low, high, shape)).astype(dtype)


Recipe = Callable[[Draw], Program]
