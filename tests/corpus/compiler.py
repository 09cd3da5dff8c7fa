"""Compiles a program with XLA, for an H100 that need not exist, and runs it with JAX on the CPU."""

import dataclasses
import json
import math
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.experimental import layout, topologies
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from tests.corpus.program import Layout, Program
from tests.support.tensors import Tensor, numbered, write_tensors

# With line information, ptxas keeps each kernel's PTX in its cubin, where the emulator finds it.
# XLA's own switch for that breaks the compilation of reductions and sorts in JAX 0.12.
_KEEP_PTX: dict[str, Any] = (
    {"xla_gpu_ptx_compiler_extra_flags": "-lineinfo"}
    if jax.__version_info__ >= (0, 12)
    else {"xla_gpu_generate_line_info": True}
)
_RUNNABLE_ANYWHERE = {"xla_gpu_experimental_aot_compiled_thunks": True, **_KEEP_PTX}

# JAX 0.12 would turn closed-over arrays into extra parameters, which a case's inputs lack.
if "jax_embedded_constants_max_bytes" in jax.config.values:
    jax.config.update("jax_embedded_constants_max_bytes", 2**40)


def use_only_the_cpu() -> None:
    """Keeps JAX from looking for a GPU. Call it before anything is computed."""
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 8)


def absent_h100s(count: int, nvlink: bool = False, major: int = 9) -> Sequence[Any]:
    """`major` passes them off as another architecture."""
    target = (Path(__file__).parent / "h100.txtpb").read_text().replace("major: 9 f", f"major: {major} f")
    if nvlink:
        target = target.replace("{", "{ device_interconnect_info { active_links: 18 }", 1)
    topology = topologies.get_topology_desc(platform="cuda", target_config=target, topology=f"1x1x{count}")
    return list(topology.devices)


def _mesh(program: Program, devices: Sequence[Any]) -> Mesh:
    grid = np.array(devices[: math.prod(program.mesh)]).reshape(program.mesh)
    return Mesh(grid, ("x", "y")[: grid.ndim])


def _shardings(program: Program, devices: Sequence[Any]) -> list[NamedSharding]:
    partitions = program.partitions or [PartitionSpec()] * len(program.arguments)
    return [NamedSharding(_mesh(program, devices), partition) for partition in partitions]


def _formats(layouts: Sequence[Layout], sharding: NamedSharding) -> list[Any]:
    return [layout.Format(layout.Layout(order), sharding) if order else sharding for order in layouts]


def _lower(program: Program, devices: Sequence[Any]) -> Any:
    jax.config.update("jax_enable_x64", program.x64)
    # Keeps this machine's folders out of the executable.
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    mesh = _mesh(program, devices)
    whole = NamedSharding(mesh, PartitionSpec())
    placements = _formats(program.input_layouts, whole) or _shardings(program, devices)
    shapes = [
        jax.ShapeDtypeStruct(argument.shape, argument.dtype, sharding=placement)
        for argument, placement in zip(program.arguments, placements, strict=True)
    ]
    settings: dict[str, Any] = {"donate_argnums": program.donated, "keep_unused": True}
    # With no argument to place it, JAX would compile for its default device.
    if program.output_layouts or not shapes:
        settings["out_shardings"] = _formats(program.output_layouts, whole) or whole
    with jax.sharding.use_abstract_mesh(mesh.abstract_mesh):
        return jax.jit(program.function, **settings).lower(*shapes)


def compile_for(program: Program, devices: Sequence[Any], options: Mapping[str, Any] = {}) -> Any:
    """The `jax.stages.Compiled` for these GPUs, without the options that this release has dropped."""
    lowered = _lower(program, devices)
    wanted = {**_RUNNABLE_ANYWHERE, **program.options, **options}
    while True:
        try:
            return lowered.compile(compiler_options=wanted)
        except jax.errors.JaxRuntimeError as error:
            unknown = re.search(r"No such compile option: '(\w+)'", str(error))
            if not unknown:
                raise
            del wanted[unknown[1]]


def serialize(compiled: Any) -> bytes:
    return bytes(compiled._executable._unloaded_executable.xla_executable.serialize())


def compile_for_cpu(program: Program) -> Any:
    function = program.reference or program.function
    plain = dataclasses.replace(program, function=function, donated=(), input_layouts=(), output_layouts=())
    return _lower(plain, jax.devices("cpu")).compile()


def run_on_cpu(program: Program) -> list[Tensor]:
    inputs = jax.device_put(list(program.arguments), _shardings(program, jax.devices("cpu")))
    return [np.asarray(leaf) for leaf in jax.tree.leaves(compile_for_cpu(program)(*inputs))]


def write_case(folder: Path, about: str, program: Program, model: bytes, expected: Sequence[Tensor]) -> None:
    """Writes the files that `tests.support.cases.Case` reads."""
    shardings = _shardings(program, jax.devices("cpu"))
    description = {
        "about": about,
        "devices": math.prod(program.mesh),
        "tolerance": program.tolerance,
        "options": dict(program.options),
        "donated": program.donated,
        "parameters": [
            {"dtype": argument.dtype.name, "shape": sharding.shard_shape(argument.shape)}
            for argument, sharding in zip(program.arguments, shardings, strict=True)
        ],
    }
    # A stored case's files may be links that other releases share.
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "model.xla").write_bytes(model)
    write_tensors(folder / "inputs.safetensors", numbered("arg", program.arguments))
    write_tensors(folder / "expected.safetensors", numbered("out", expected))
    (folder / "case.json").write_text(json.dumps(description) + "\n")


def build_case(folder: Path, about: str, program: Program) -> None:
    """Compiles for an H100 and records what JAX computes on the CPU."""
    model = serialize(compile_for(program, absent_h100s(math.prod(program.mesh), program.nvlink)))
    write_case(folder, about, program, model, run_on_cpu(program))
