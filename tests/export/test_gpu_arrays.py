"""Exporting for a GPU that JAX sees, and passing it JAX's arrays, as far as the emulator can stand in."""

import subprocess
import sys

import jax

from tests.bench.environment import on_the_emulator
from tests.support.command import PROJECT


def test_jaxs_arrays_are_used_where_they_lie(tmp_path):
    keep_ptx = (
        "ptx_compiler_extra_flags=-lineinfo" if jax.__version_info__ >= (0, 12) else "generate_line_info"
    )
    environment = on_the_emulator() | {
        "PYTHONPATH": str(PROJECT / "python"),
        "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "XLA_FLAGS": f"--xla_gpu_{keep_ptx}",
    }
    command = [sys.executable, "-m", "tests.export.jax_on_emulator", tmp_path]
    subprocess.run(command, cwd=PROJECT, env=environment, check=True, timeout=300)
