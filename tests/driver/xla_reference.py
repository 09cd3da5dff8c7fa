"""Runs stored cases with XLA's own runtime on the emulator, which checks the emulator without xrt."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax._src import hardware_utils
from jax._src.lib import xla_client
from jax._src.sharding_impls import GSPMDSharding
from jax.experimental.layout import Layout

from tests.bench.environment import on_the_emulator
from tests.support.cases import Case, find_cases
from tests.support.tensors import Tensor, difference, numbered

# What XLA cannot run here, and why.
_BEYOND_XLA = {
    "0.9.2/select_k": "it cannot read the thunk",
    "0.9.2/send_recv": "it loses the buffer's size when it reads the thunk",
    "0.10.2/ragged_all_to_all": "it sometimes crashes in LaunchMultiGpuBarrier",
    "0.10.2/constants_int4": "it copies 2048 bytes into a constant of 1024",
    **dict.fromkeys(("*/conv_forward", "*/conv_backward", "*/resnet_block"), "no cuDNN engine was chosen"),
    **dict.fromkeys(
        ("0.12.*/peer_all_reduce*", "0.12.*/ragged_all_to_all"), "NCCL's windows are not emulated"
    ),
}


def _shardings(described: Sequence[Any] | None, count: int, devices: Sequence[Any]) -> list[Any]:
    whole = [xla_client.HloSharding.replicate()] * count
    return [GSPMDSharding(devices, sharding) for sharding in described or whole]


def _laid_out(array: Tensor, layout: Any) -> Tensor:
    """The same shape, with the bytes in the layout's order. JAX would compile a kernel to do that."""
    return array.transpose(Layout.from_pjrt_layout(layout).major_to_minor).reshape(array.shape)


def _run(case: Case) -> str | None:
    devices = jax.devices("cuda")[: case.devices]
    executable = devices[0].client.deserialize_executable(
        case.model.read_bytes(), xla_client.DeviceList(tuple(devices))
    )
    stored, expected = case.inputs, case.expected
    splits = _shardings(executable.get_parameter_shardings(), len(stored), devices)
    inputs = [
        jax.device_put(_laid_out(stored[f"arg{index}"], layout), split)
        for index, (layout, split) in enumerate(zip(executable.get_parameter_layouts(), splits, strict=True))
    ]
    shards = executable.execute_sharded(inputs).disassemble_into_single_device_arrays()
    joins = _shardings(executable.get_output_shardings(), len(shards), devices)
    outputs = [
        np.asarray(jax.make_array_from_single_device_arrays(expected[f"out{index}"].shape, join, parts))
        for index, (join, parts) in enumerate(zip(joins, shards, strict=True))
    ]
    return difference(numbered("out", outputs), expected, case.tolerance)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.driver.xla_reference", description=__doc__)
    parser.add_argument("cases", type=Path, nargs="+", help="folders of cases compiled by this JAX")
    arguments = parser.parse_args()

    # The loader reads its search path only when a process starts.
    environment = on_the_emulator(DEVICES="8") | {
        "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
    if environment != os.environ:
        os.execve(sys.executable, sys.orig_argv, environment)

    hardware_utils.has_visible_nvidia_gpu = lambda: True  # JAX looks for /dev/nvidia0
    jax.config.update("jax_enable_x64", True)
    cases = [case for folder in arguments.cases for case in find_cases(folder)]
    passed = tried = 0
    for case in cases:
        if reasons := [why for pattern, why in _BEYOND_XLA.items() if case.folder.match(pattern)]:
            print(f"{case}: left out, because XLA cannot run it here: {reasons[0]}")
            continue
        tried += 1
        try:
            fault = _run(case)
        except jax.errors.JaxRuntimeError as error:
            fault = str(error)
        passed += not fault
        print(f"{case}: {fault or 'ok'}", flush=True)
    print(f"{passed} of {tried} cases give the expected outputs")
    return int(passed < tried or not tried)


if __name__ == "__main__":
    sys.exit(main())
