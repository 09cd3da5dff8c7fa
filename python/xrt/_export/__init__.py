"""xrt.export. The modules that import JAX are loaded on first use."""

import importlib.util
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from xrt._export.checkpoint import Checkpoint, read_checkpoint
from xrt._export.declare import declare
from xrt._export.deferred import Deferred
from xrt._export.function import Function, Source

__all__ = ["Deferred", "Function", "declare", "export", "read_checkpoint"]


def export(
    function: Callable[..., Any] | Function | Mapping[str, Function] | Source,
    /,
    *example_args: Any,
    path: str | os.PathLike[str],
    target: str | os.PathLike[str] | None = None,
    checkpoint: Checkpoint | None = None,
    shapes_only: bool = False,
    tuning: str | os.PathLike[str] | None = None,
    handlers: Iterable[str] = (),
    **settings: Any,
) -> Path:
    """Compiles a JAX function, or several that share weights, and writes a model folder.

    Args:
        function: A function, a module, a `jax.export` artifact or StableHLO; or a mapping from names
            to `xrt.Function`s.
        example_args: Pytrees of arrays or `jax.ShapeDtypeStruct`s. Weights need values, or a checkpoint.
        path: The folder. A model that is already there is replaced in one step.
        target: A preset such as "h100", or a file from `xrt target`. None means this machine's GPU.
            XLA autotunes if the target is that GPU.
        checkpoint: A safetensors file, an index of shards, a folder with either, or arrays by name. It has
            the values of the weights that are given as shapes, and is copied a piece at a time.
        shapes_only: Stores no values for those weights. The model can then be inspected, but not run.
        tuning: A file that keeps XLA's autotuning: written on the GPU, and read by exports with none.
        handlers: The custom calls for which the application will register handlers.
        settings: The keyword arguments of `xrt.Function`.
    """
    if not isinstance(function, Function | Mapping) or callable(function):
        function = Function(function, *example_args, **settings)
    elif example_args or settings:
        raise TypeError("give example arguments and settings to each xrt.Function, not to xrt.export")
    functions = {function.name: function} if isinstance(function, Function) else function
    if not isinstance(functions, Mapping) or not functions:
        raise TypeError("xrt.export needs a function, or a mapping from names to xrt.Function")
    for name, each in functions.items():
        if not isinstance(name, str) or not name or not isinstance(each, Function):
            raise TypeError(f"{name!r} must be a name that maps to xrt.Function(function, *example_args)")
    if importlib.util.find_spec("jax") is None:
        raise ImportError('xrt.export needs JAX with its CUDA plugin: pip install "jax[cuda13]"')

    from xrt._export.exporter import export_functions

    return export_functions(
        functions,
        Path(path),
        target,
        checkpoint=checkpoint,
        shapes_only=shapes_only,
        tuning=tuning,
        handlers=handlers,
    )
