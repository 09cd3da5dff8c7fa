"""From a flat function to a jaxpr that compiles for the target, and the arrays that it closes over."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
from jax._src.interpreters import pxla
from jax.extend import core
from jax.sharding import AbstractMesh, NamedSharding

from xrt._export import jaxprs
from xrt._export.compile import sources
from xrt._export.compile.environment import on_target, taking_jit_options, under_mesh
from xrt._export.compile.trace import Argument, Trace, placed
from xrt._export.target import Target

__all__ = ["Argument", "Trace", "is_ref", "physical", "read_ref", "trace_flat"]


def physical(aval: Any) -> Any:
    """Typed random keys cross the signature as their words."""
    is_key = jax.dtypes.issubdtype(aval.dtype, jax.dtypes.prng_key)
    return jax.eval_shape(jax.random.key_data, aval) if is_key else aval


def is_ref(value: Any) -> bool:
    return isinstance(value, jax.Ref)


def read_ref(ref: Any) -> Any:
    return ref[...]


def _auto_mesh(sizes: Mapping[str, int]) -> Any:
    return AbstractMesh(tuple(sizes.values()), tuple(sizes), (jax.sharding.AxisType.Auto,) * len(sizes))


def _meshes_of(shardings: Sequence[Any]) -> list[Any]:
    return [each.mesh for each in shardings if isinstance(each, NamedSharding) and not each.mesh.empty]


def _given_mesh(mesh: Any, shardings: Sequence[Any]) -> Any:
    if isinstance(mesh, Mapping):
        return _auto_mesh(mesh)
    meshes = [mesh, *_meshes_of(shardings), jax.sharding.get_abstract_mesh()]
    return next((each.abstract_mesh for each in meshes if each is not None and not each.empty), None)


def _is_written(jaxpr: Any, variable: Any) -> bool:
    # An effect names its ref by position in older releases.
    inner = jaxprs.opened(jaxpr)
    names = (variable, [*inner.constvars, *inner.invars].index(variable))
    changes = (effect for effect in inner.effects if type(effect).__name__ in ("WriteEffect", "AccumEffect"))
    return any(getattr(effect, "input", getattr(effect, "input_index", None)) in names for effect in changes)


def _without_refs(jaxpr: Any, avals: Sequence[Any]) -> tuple[Any, list[Any]]:
    """Turns closed-over refs into arrays. Also returns the written ones, whose new values become results."""
    refs = [(variable, value) for variable, value in jaxprs.constants(jaxpr) if is_ref(value)]
    written = [value for variable, value in refs if _is_written(jaxpr, variable)]
    if not refs:
        return jaxpr, written

    def pure(*arrays: Any) -> list[Any]:
        copies = {id(ref): jax.new_ref(array) for (_, ref), array in zip(refs, arrays, strict=False)}
        results = jaxprs.Interpreter(copies).call(jaxpr, *arrays[len(refs) :])
        return [*results, *(copies[id(ref)][...] for ref in written)]

    shapes = [jax.ShapeDtypeStruct(ref.shape, ref.dtype) for _, ref in refs]
    closed = pxla._discharge_internal_refs(jax.make_jaxpr(pure)(*shapes, *avals))
    inner = jaxprs.opened(closed)
    reclosed = core.Jaxpr(
        [*inner.constvars, *inner.invars[: len(refs)]],
        inner.invars[len(refs) :],
        inner.outvars,
        inner.eqns,
        inner.effects,
        debug_info=inner.debug_info.with_unknown_names(),
    )
    return core.ClosedJaxpr(reclosed, [*closed.consts, *(ref for _, ref in refs)]), written


def _with_stored_weights_lifted(jaxpr: Any, avals: Sequence[Any]) -> Any:
    interpreter = jaxprs.Interpreter({}, sources.find_rewrite)
    if not interpreter.has_changes(jaxpr):
        return jaxpr
    return jax.make_jaxpr(lambda *arrays: interpreter.call(jaxpr, *arrays))(*avals)


def _unplaced(argument: Argument) -> Any:
    if not jaxprs.host_memory_kind(argument.sharding):
        return argument.aval
    return argument.aval.update(sharding=argument.sharding)


def trace_flat(
    flat: Callable[..., Any],
    arguments: Sequence[Argument],
    target: Target,
    mesh: Any = None,
    out_shardings: Any = None,
) -> Trace:
    """Traces `flat(*arrays)`, which returns a pytree of arrays, as JAX would on the target."""
    shardings = [*(each.sharding for each in arguments), *jax.tree.leaves(out_shardings)]
    given = _given_mesh(mesh, shardings)
    if given is None and any(isinstance(each, jax.sharding.PartitionSpec) for each in shardings):
        raise ValueError('shardings need a mesh, as in mesh={"x": 2}')
    abstract = None if given is None else target.mesh(given).abstract_mesh
    avals = [
        placed(each.aval, abstract, each.sharding) if abstract else _unplaced(each) for each in arguments
    ]
    with on_target(target, abstract.size if abstract else 1), under_mesh(abstract):
        with taking_jit_options() as options:
            jaxpr, result = jax.make_jaxpr(flat, return_shape=True)(*avals)
        jaxpr, meshes = jaxprs.without_devices(jaxpr)
        own = jaxprs.jit_settings(jaxpr)
        jaxpr, written = _without_refs(jaxpr, avals)
        jaxpr = _with_stored_weights_lifted(jaxpr, avals)
    closed_over = {id(value): (value, aval) for value, aval in jaxprs.closed_over(jaxpr)}
    meshes += _meshes_of([getattr(value, "sharding", None) for value, _ in closed_over.values()])
    return Trace(
        arguments=[each.with_jit_settings(*own.get(i, (False, None))) for i, each in enumerate(arguments)],
        mesh=target.mesh(abstract or (meshes[0] if meshes else _auto_mesh({"device": 1}))),
        jaxpr=jaxpr,
        result=result,
        out_shardings=out_shardings,
        closed_over=list(closed_over.values()),
        mutated=[list(closed_over).index(id(ref)) for ref in written],
        options=options,
    )
