"""These tests need JAX with its CUDA plugin, and no GPU."""

import os

import jax

from tests.support.command import BUILD

os.environ["XRT_LIBRARY"] = str(BUILD / "lib" / "libxrt.so")
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 4)
