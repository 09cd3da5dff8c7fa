"""Runs stored cases with XLA's own runtime on the emulator, which checks the emulator without xrt."""

import argparse
import os
import sys
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax._src import hardware_utils
from jax._src.lib import xla_client

from tests.bench.environment import on_the_emulator
from tests.support.cases import Case, find_cases
from tests.support.tensors import difference, numbered


def _run(case: Case, device: Any) -> str | None:
    executable = device.client.deserialize_executable(
        case.model.read_bytes(), xla_client.DeviceList((device,))
    )
    stored = case.inputs
    inputs = [jax.device_put(stored[f"arg{index}"], device) for index in range(len(stored))]
    outputs = executable.execute_sharded(inputs).disassemble_into_single_device_arrays()
    return difference(
        numbered("out", (np.asarray(shard) for (shard,) in outputs)), case.expected, case.tolerance
    )


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.driver.xla_reference", description=__doc__)
    parser.add_argument("cases", type=Path, nargs="+", help="folders of cases compiled by this JAX")
    arguments = parser.parse_args()

    # The loader reads its search path only when a process starts.
    environment = on_the_emulator() | {
        "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
    if environment != os.environ:
        os.execve(sys.executable, sys.orig_argv, environment)

    hardware_utils.has_visible_nvidia_gpu = lambda: True  # JAX looks for /dev/nvidia0
    jax.config.update("jax_enable_x64", True)
    (device,) = jax.devices("cuda")
    cases = [case for folder in arguments.cases for case in find_cases(folder) if case.devices == 1]
    passed = 0
    for case in cases:
        try:
            fault = _run(case, device)
        except jax.errors.JaxRuntimeError as error:
            fault = str(error)
        passed += not fault
        print(f"{case}: {fault or 'ok'}", flush=True)
    print(f"{passed} of {len(cases)} cases give the expected outputs")
    return int(passed < len(cases))


if __name__ == "__main__":
    sys.exit(main())
