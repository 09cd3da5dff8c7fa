"""Compiles all the variants of a model's functions, which must agree on the layouts of what they share."""

import dataclasses
import math
import os
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax

from xrt._export import libraries
from xrt._export.compile import callbacks, host, locations, mosaic
from xrt._export.compile.environment import on_target
from xrt._export.compile.layouts import Layouts
from xrt._export.compile.lowering import lower, uses_host_memory
from xrt._export.compile.trace import Job
from xrt._export.compile.tuning import tuned
from xrt._export.target import Target, compile_executable


@dataclasses.dataclass(frozen=True)
class Compiled:
    executable: bytes
    manifest: dict[str, Any]
    """Keys for the variant's entry."""
    name: str
    jaxpr: Any
    xla_executable: Any

    def hlo(self) -> str:
        return str(self.xla_executable.hlo_modules()[0].to_string())


def _input_elements(job: Job) -> int:
    pairs = zip(job.stored, job.trace.parameters, strict=True)
    return sum(math.prod(parameter.aval.shape) for key, parameter in pairs if key is None)


def _lower(job: Job, recorder: callbacks.Recorder, options: Mapping[str, Any]) -> Any:
    try:
        return lower(job, recorder, options.get("xla_gpu_enable_triton_gemm", True))
    except NotImplementedError as error:
        if not (lacking := re.search(r"rule for primitive '(\S+)' not found", str(error))):
            raise
        line = locations.find(job.trace.jaxpr, lambda equation: equation.primitive.name == lacking[1])
        raise NotImplementedError(
            f"JAX cannot compile {lacking[1]}, at {line}, for a GPU; compute it in a jax.pure_callback"
        ) from error


class _Compiler:
    def __init__(self, target: Target, tuning: str | os.PathLike[str] | None) -> None:
        self._target, self._tuning = target, tuning
        self._names = callbacks.Names()
        self.layouts = Layouts()

    def compile(self, job: Job, may_use_host: bool = True) -> Compiled:
        count, device = job.trace.mesh.size, job.trace.mesh.devices.flat[0]
        is_local = self._target.is_local(count)
        if jax.__version_info__ < (0, 10) and not is_local and uses_host_memory(job):
            raise ValueError(f"{job.name} has pinned_host arrays, which need a GPU or JAX 0.10; upgrade JAX")
        recorder = callbacks.Recorder(job.trace.jaxpr, self._names)
        with on_target(self._target, count), tuned(self._tuning, is_local) as tuning:
            options = {**self._target.options(count), **tuning, **job.trace.options, **job.options}
            lowered = _lower(job, recorder, options)
            module = lowered.compiler_ir()
            if not may_use_host:
                host.move_to_device(module)
            if has_mosaic := mosaic.is_used(module):
                mosaic.claim_architecture(job.trace.jaxpr, device)
            read = self.layouts.annotate(module, job)
            executable = compile_executable(lowered, libraries.compiler_options(lowered, is_local) | options)
        compiled = Compiled(bytes(executable.serialize()), {}, job.name, job.trace.jaxpr, executable)
        if host.placed_operations(module) and (obstacle := host.find_obstacle(compiled.executable)):
            warnings.warn(
                f"{job.name} computes on the GPU what it placed on the host, where xrt lacks {obstacle}",
                stacklevel=6,
            )
            return self.compile(job, may_use_host=False)
        self.layouts.adopt(executable, job, read)
        if recorder.entries:
            compiled.manifest["callbacks"] = recorder.entries
        if has_mosaic:
            compiled.manifest["mosaic"] = mosaic.launches(compiled, device)
        return compiled


def compile_model(
    jobs: Sequence[Job],
    target: Target,
    tuning: str | os.PathLike[str] | None = None,
    on_start: Callable[[Job], None] = lambda _: None,
) -> list[Compiled]:
    """Returns the executables in the order of the jobs."""
    # The variant with the least input chooses the layouts: it is the one whose time goes on reading weights.
    order = sorted(range(len(jobs)), key=lambda index: _input_elements(jobs[index]))
    compiled: dict[int, Compiled] = {}
    compiler = _Compiler(target, tuning)
    for index in order:
        on_start(jobs[index])
        compiled[index] = compiler.compile(jobs[index])
    # A variant has not chosen for arrays that it does not read, and a later one may have.
    for index in order:
        job, executable = jobs[index], compiled[index].xla_executable
        compiler.layouts.adopt(executable, job, set(range(len(job.stored))))
        if not compiler.layouts.are_followed(executable, job):
            compiled[index] = compiler.compile(job)
    return [compiled[index] for index in range(len(jobs))]
