"""Makes JAX, and the libraries built on it, trace and lower as they would on a machine with the target."""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import jax
import jax.extend.backend
from jax._src import core
from jax._src.interpreters import mlir, partial_eval
from jax._src.mesh import empty_concrete_mesh
from jax._src.sharding_impls import _internal_use_concrete_mesh
from jax.extend.core import primitives
from jax.sharding import AbstractMesh, NamedSharding

from xrt._export import jaxprs, libraries
from xrt._export.target import Target

# It is part of the key of JAX's caches, so traces for this machine and for a target are never mixed up.
_absent_target = jax.make_user_context(None)
_GPU_BACKENDS = (None, "gpu", "cuda")


def _answering(owner: Any, name: str, answer: Callable[..., Any]) -> Any:
    """Replaces a function for this thread. Other threads, and whoever keeps it, get the original."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def either(*args: Any, **kwargs: Any) -> Any:
        is_absent = _absent_target.value is not None
        return answer(original, *args, **kwargs) if is_absent else original(*args, **kwargs)

    return mock.patch.object(owner, name, either)


def _stand_ins(target: Target, device_count: int) -> Iterator[Any]:
    (gpu,) = target.devices(device_count)[:1]

    def devices(original: Any, backend: Any = None) -> Any:
        # Code that builds a mesh from them finds as many as it would have found.
        is_gpu = backend in _GPU_BACKENDS
        return list(target.devices(max(device_count, len(original())))) if is_gpu else original(backend)

    def local_devices(original: Any, process_index: Any = None, backend: Any = None) -> Any:
        return jax.devices() if backend in _GPU_BACKENDS else original(process_index, backend)

    yield _answering(jax, "devices", devices)
    yield _answering(jax, "local_devices", local_devices)
    yield _answering(jax, "default_backend", lambda _: "gpu")
    yield _answering(jax.extend.backend, "get_default_device", lambda _: gpu)
    yield _answering(mlir.ModuleContext, "get_backend", lambda _, context, optional=False: context.backend)
    # Pallas asks this module, where a release has it, what the GPU can do.
    with contextlib.suppress(ModuleNotFoundError):
        __import__("jax._src.gpu_info")
    if gpu_info := sys.modules.get("jax._src.gpu_info"):
        yield _answering(gpu_info, "get_device_kind", lambda _: gpu.device_kind)
        yield _answering(gpu_info, "get_device_platform", lambda _: "gpu")
        yield _answering(gpu_info, "_get_device_arch_name", lambda _, kind: gpu.compute_capability)


@contextlib.contextmanager
def on_target(target: Target, device_count: int) -> Iterator[None]:
    """Work that JAX does at once, rather than tracing it, still runs on this machine."""
    with contextlib.ExitStack() as stack:
        is_local = target.is_local(device_count)
        stack.enter_context(libraries.for_gpu(None if is_local else target.description))
        if not is_local:
            for patch in _stand_ins(target, device_count):
                stack.enter_context(patch)
            stack.enter_context(_absent_target(target.description))
        yield


def _without_mesh(original: Any, trace: Any, primitive: Any, args: Any, params: Any) -> Any:
    def local(value: Any) -> Any:
        return None if isinstance(value, NamedSharding) and isinstance(value.mesh, AbstractMesh) else value

    if primitive.name == "jit" and not jax.sharding.get_abstract_mesh().empty:
        # It was traced under the mesh, so its operations are run one by one.
        with core.set_current_trace(trace):
            return jaxprs.Interpreter({}).call(params["jaxpr"], *args)
    with jax.sharding.use_abstract_mesh(AbstractMesh((), ())):
        return original(trace, primitive, args, {key: local(value) for key, value in params.items()})


@contextlib.contextmanager
def under_mesh(mesh: Any) -> Iterator[None]:
    """Sets an abstract mesh, if there is one. A mesh of absent GPUs would be given the eager operations."""
    with contextlib.ExitStack() as stack:
        if mesh is not None:
            stack.enter_context(_internal_use_concrete_mesh(empty_concrete_mesh))
            # JAX lets a mesh replace only an empty one, or one of its size.
            stack.enter_context(jax.sharding.use_abstract_mesh(AbstractMesh((), ())))
            stack.enter_context(jax.sharding.use_abstract_mesh(mesh))
            if mesh.explicit_axes:
                stack.enter_context(_answering(core.EvalTrace, "process_primitive", _without_mesh))
        yield


@contextlib.contextmanager
def taking_jit_options() -> Iterator[dict[str, Any]]:
    """Collects the `compiler_options` of the user's `jax.jit`, which JAX refuses in a nested one."""
    options: dict[str, Any] = {}
    original, thread = partial_eval.custom_staging_rules[primitives.jit_p], threading.current_thread()

    def stage(*args: Any, **params: Any) -> Any:
        if threading.current_thread() is thread:
            options.update(params["compiler_options_kvs"])
            params["compiler_options_kvs"] = ()
        return original(*args, **params)

    with mock.patch.dict(partial_eval.custom_staging_rules, {primitives.jit_p: stage}):
        yield options
