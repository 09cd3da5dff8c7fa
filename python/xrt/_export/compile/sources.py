"""Functions that are StableHLO already: `jax.export` artifacts, and modules from any other producer."""

import codecs
import dataclasses
import functools
import os
import re
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax._src.export import _export
from jax._src.interpreters import mlir
from jax._src.lib.mlir import ir
from jax.extend.mlir import deserialize_portable_artifact

from xrt._export import jaxprs
from xrt._export.compile import constants

_BYTECODE_MAGIC = b"ML\xefR"
# The same arrays must come back for each variant, or each would store its own.
_lifted: "weakref.WeakKeyDictionary[Any, tuple[Any, list[Any]] | None]" = weakref.WeakKeyDictionary()


def _deserialize(portable: bytes) -> Any:
    # JAX 0.9 gives text.
    module = deserialize_portable_artifact(portable)
    return ir.Module.parse(module) if isinstance(module, str) else module


def _with_module(exported: Any, module: Any, **changes: Any) -> Any:
    return dataclasses.replace(
        exported, mlir_module_serialized=_export._module_to_bytecode(module), **changes
    )


def _lift(exported: Any) -> tuple[Any, list[Any]] | None:
    """The artifact with its large constants as further arguments, and their values."""
    with mlir.make_ir_context(), ir.Location.unknown():
        module = _deserialize(exported.mlir_module_serialized)
        arrays = constants.lift(module)
        if not arrays:
            return None
        count, added = len(exported.in_avals), (None,) * len(arrays)
        avals = (*exported.in_avals, *(jax.core.ShapedArray(each.shape, each.dtype) for each in arrays))
        shardings = [name for name in ("_in_named_shardings", "in_shardings_hlo") if hasattr(exported, name)]
        lifted = _with_module(
            exported,
            module,
            in_tree=jax.tree.structure(((0,) * len(avals), {})),
            in_avals=avals,
            module_kept_var_idx=(*exported.module_kept_var_idx, *range(count, len(avals))),
            **{name: (*getattr(exported, name), *added) for name in shardings},
        )
    with jax.ensure_compile_time_eval():
        return lifted, list(map(jnp.asarray, arrays))


def _call_lifted(lifted: Any, arrays: list[Any], _: jaxprs.Interpreter, operands: Sequence[Any]) -> list[Any]:
    return list(_export.call_exported_p.bind(*operands, *arrays, exported=lifted))


def find_rewrite(equation: Any) -> jaxprs.Rewrite | None:
    """Makes an artifact's weights arrays that the function closes over."""
    if equation.primitive is not _export.call_exported_p:
        return None
    exported = equation.params["exported"]
    if exported not in _lifted:
        _lifted[exported] = _lift(exported)
    found = _lifted[exported]
    return functools.partial(_call_lifted, *found) if found else None


def _parse(data: bytes) -> Any:
    """Text, bytecode, or a portable artifact, whose header names its producer."""
    try:
        if data.startswith(_BYTECODE_MAGIC) and b"StableHLO_v" in data[:32]:
            return _deserialize(data)
        return ir.Module.parse(data.removeprefix(codecs.BOM_UTF8))
    except (ir.MLIRError, RuntimeError, ValueError) as error:
        raise ValueError(f"this is neither a jax.export artifact nor StableHLO: {str(error)[:400]}") from None


def _shape_of(tensor: Any) -> Any:
    if not isinstance(tensor, ir.RankedTensorType) or not tensor.has_static_shape:
        raise ValueError(
            f"the StableHLO takes or returns {tensor}; give it arrays of fixed shapes, or use a jax.export "
            "artifact, whose shapes may be symbolic"
        )
    return jax.ShapeDtypeStruct(tensor.shape, constants.dtype_of(tensor.element_type))


def _from_stablehlo(data: bytes) -> Any:
    with mlir.make_ir_context(), ir.Location.unknown():
        module = _parse(data)
        if "main" not in ir.SymbolTable(module.operation):
            raise ValueError("the StableHLO has no function @main; give its entry that name")
        signature = ir.SymbolTable(module.operation)["main"].type
        inputs, outputs = list(map(_shape_of, signature.inputs)), list(map(_shape_of, signature.results))
        if narrowed := [each for each in (*inputs, *outputs) if jnp.result_type(each.dtype) != each.dtype]:
            raise ValueError(f"the StableHLO takes or returns {narrowed[0].dtype}; set jax_enable_x64")

        def main(*_: Any) -> Any:
            results = [jnp.zeros(each.shape, each.dtype) for each in outputs]
            return results[0] if len(results) == 1 else tuple(results)

        # An artifact with the same signature supplies everything but the module.
        model = jax.export.export(jax.jit(main, keep_unused=True), platforms=["cuda"])(*inputs)
        return _with_module(model, module)


def _from_bytes(data: bytes) -> Any:
    # An artifact is a flatbuffer around a portable module, and starts with a small offset.
    is_artifact = re.match(rb"..\0\0", data, re.DOTALL) and _BYTECODE_MAGIC in data
    return jax.export.deserialize(bytearray(data)) if is_artifact else _from_stablehlo(data)


def as_callable(source: Any) -> Callable[..., Any]:
    """From a function, an `Exported`, its bytes, StableHLO as text or bytes, or the path of a file."""
    if callable(source):
        return source  # type: ignore[no-any-return]
    if isinstance(source, os.PathLike) or (isinstance(source, str) and "func.func" not in source):
        source = Path(source).read_bytes()
    if isinstance(source, str | bytes | bytearray):
        source = _from_bytes(source.encode() if isinstance(source, str) else bytes(source))
    if not isinstance(source, jax.export.Exported):
        raise TypeError(
            f"xrt.export needs a function, a jax.export artifact or StableHLO, not a {type(source)}"
        )
    if "cuda" not in source.platforms:
        raise ValueError(
            f"the artifact {source.fun_name} is for {', '.join(source.platforms)}; make it with "
            'jax.export.export(function, platforms=["cuda"])'
        )

    def call(*args: Any) -> Any:
        return source.call(*args)

    call.__name__ = source.fun_name
    return call
