"""From a trace to a StableHLO module whose parameters are weights, state and inputs."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax._src.interpreters import mlir

from xrt._export import jaxprs
from xrt._export.compile import loops, ordering
from xrt._export.compile.callbacks import Recorder
from xrt._export.compile.conversions import Conversions
from xrt._export.compile.environment import under_mesh
from xrt._export.compile.trace import Job, on_mesh, placed


def _out_shardings(job: Job) -> list[Any]:
    trace = job.trace
    given = jax.tree.map(
        lambda sharding, part: [sharding] * len(jax.tree.leaves(part)),
        trace.out_shardings,
        trace.result,
        is_leaf=lambda node: node is None,
    )
    flat = [*jax.tree.leaves(given, is_leaf=lambda node: node is None), *[None] * len(trace.mutated)]
    parameters, on_host = trace.parameters, jaxprs.results_on_host(trace.jaxpr)
    # With nothing placed, JAX would compile for its default device.
    is_replicated = trace.mesh.size == 1 or not trace.arguments

    def choose(index: int, sharding: Any) -> Any:
        sharding = on_host.get(index) if sharding is None else sharding
        if index in job.state:
            return on_mesh(trace.mesh, parameters[job.state[index]].sharding)
        return on_mesh(trace.mesh, sharding) if sharding is not None or is_replicated else None

    return [choose(index, sharding) for index, sharding in enumerate(flat)]


def _flat_function(job: Job, has_triton_products: bool) -> Callable[..., Sequence[Any]]:
    trace = job.trace
    finders = [loops.find_rewrite]
    if has_triton_products:
        finders.append(Conversions(trace.jaxpr, [each.is_weight for each in trace.arguments]).find_rewrite)

    def find_rewrite(equation: Any) -> jaxprs.Rewrite | None:
        return next(filter(None, (find(equation) for find in finders)), None)

    def flat(*parameters: Any) -> list[Any]:
        replacements = {id(value): parameters[index] for index, (value, _) in enumerate(trace.closed_over)}
        interpreter = jaxprs.Interpreter(replacements, find_rewrite)
        return interpreter.call(trace.jaxpr, *parameters[len(trace.closed_over) :])

    function = ordering.with_own_tokens(flat) if ordering.needs_tokens(trace.jaxpr, trace.mesh.size) else flat
    function.__name__ = job.name
    return function


def uses_host_memory(job: Job) -> bool:
    shardings = [*(each.sharding for each in job.trace.parameters), *_out_shardings(job)]
    return any(map(jaxprs.host_memory_kind, shardings))


def lower(job: Job, callbacks: Recorder, has_triton_products: bool) -> Any:
    """State is not donated here, since JAX would match it to an output by its shape alone."""
    mesh, parameters = job.trace.mesh, job.trace.parameters
    state = set(job.state.values())
    jitted = jax.jit(
        _flat_function(job, has_triton_products),
        donate_argnums=[i for i, each in enumerate(parameters) if each.is_donated and i not in state],
        keep_unused=True,
        out_shardings=_out_shardings(job),
    )
    settings = mlir.LoweringParameters(override_lowering_rules=callbacks.lowering_rules())
    with under_mesh(mesh.abstract_mesh):
        traced = jitted.trace(*(placed(each.aval, mesh, each.sharding) for each in parameters))
        lowered = traced.lower(lowering_platforms=("cuda",), _private_parameters=settings)
    # XLA would bind the Python functions to an executable that it loads, and cannot without a GPU.
    arguments = lowered._lowering.compile_args
    callbacks.add_the_rest(arguments["host_callbacks"])
    arguments["host_callbacks"] = []
    return lowered
