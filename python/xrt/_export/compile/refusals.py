"""Loads what was exported, so that what cannot run is refused now, with the line that asked for it."""

import re
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

from xrt._export.compile import locations
from xrt._export.compile.compiler import Compiled
from xrt._export.compile.inspection import unhandled_calls
from xrt._library import Error

_PYTHON_CALLBACK = re.compile(r"xla_ffi(_partitioned)?_python_gpu_callback")
# Their handlers are inside JAX, XLA or jax-triton, so an application has none to register.
_INTERNAL_TARGET = re.compile(
    r"__|xla[_.]|cu(_|blas_|dnn_|hybrid_|solver_|sparse_)|lapack_|magma_|mosaic_gpu|triton_kernel_call"
)
_REMEDIES = {
    "xla_buffer_python": "use jax.pure_callback in place of buffer_callback",
    "triton_kernel_call": "write the kernel with Pallas",
    "": "compute it with other operations, or in a jax.pure_callback",
}


def _line(compiled: Sequence[Compiled], name: str) -> str:
    lines = (locations.of_instruction(each.jaxpr, each.hlo(), name) for each in compiled)
    return next((line for line in lines if line != locations.UNKNOWN), locations.UNKNOWN)


def _explain(error: Error, folder: Path, compiled: Sequence[Compiled]) -> Error:
    message = str(error).replace(f"{folder}/", "").removeprefix("model.json: ")
    suspects = [each for each in compiled if f"{each.name}." in message] or compiled
    names = dict.fromkeys(re.findall(r"thunk \d+ \((?:\w+,? )?([\w.$-]+)\)", message))
    lines = [line for name in names if (line := _line(suspects, name)) != locations.UNKNOWN]
    where = f"what {', '.join(dict.fromkeys(lines))} compiles to" if lines else "the compiled function"
    return Error(f"xrt cannot run {where}: {message}", error.status)


def check_model(folder: Path, compiled: Sequence[Compiled], handlers: Iterable[str] = ()) -> None:
    """`handlers` names the custom calls for which the application has handlers."""
    declared = {handlers} if isinstance(handlers, str) else set(handlers)
    try:
        calls = unhandled_calls(folder)
    except Error as error:
        raise _explain(error, folder, compiled) from None
    targets = dict.fromkeys(each.target for each in calls)
    undeclared = [each for each in targets if each not in declared and not _PYTHON_CALLBACK.fullmatch(each)]
    for target in filter(_INTERNAL_TARGET.match, undeclared):
        remedy = next(text for prefix, text in _REMEDIES.items() if target.startswith(prefix))
        raise Error(
            f"xrt cannot run what {_line(compiled, target)} compiles to, the custom call {target}: {remedy}. "
            f'If the application will register a handler for it, say so with handlers=["{target}"]',
            "XRT_UNSUPPORTED",
        )
    for target in undeclared:
        warnings.warn(
            f"{_line(compiled, target)} makes the custom call {target}, whose handler must be registered "
            f'wherever the model is loaded; handlers=["{target}"] says that it will be',
            stacklevel=4,
        )
