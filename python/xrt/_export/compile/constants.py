"""Turns the large constants of a StableHLO module into arguments, so that they can be stored as weights."""

import functools
import re
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax._src.interpreters import mlir
from jax._src.lib.mlir import ir
from jax._src.lib.mlir.dialects import func
from numpy.typing import NDArray

from xrt._export import jaxprs

# A reducer or a comparator cannot read values from outside its region.
_CONTROL_FLOW = ("stablehlo.while", "stablehlo.case", "stablehlo.if")


def dtype_of(element_type: Any) -> Any:
    for dtype, make_type in mlir._dtype_to_ir_type.items():
        if dtype != jax.dtypes.float0 and make_type() == element_type:
            return np.dtype(dtype)
    raise ValueError(f"the StableHLO has arrays of {element_type}, which JAX lacks")


def _operations(parent: Any) -> Iterator[Any]:
    for region in parent.regions:
        for block in region.blocks:
            for operation in list(block.operations):
                yield operation
                if operation.operation.name in _CONTROL_FLOW:
                    yield from _operations(operation)


def _array(operation: Any) -> NDArray[Any] | None:
    """A constant's value, if it should be a weight."""
    if operation.operation.name != "stablehlo.constant":
        return None
    value, tensor = operation.attributes["value"], operation.results[0].type
    if not isinstance(value, ir.DenseElementsAttr) or value.is_splat:
        return None
    dtype = dtype_of(tensor.element_type)
    if not jaxprs.is_weight(jax.ShapeDtypeStruct(tensor.shape, dtype)) or dtype != jax.numpy.result_type(
        dtype
    ):
        return None
    if dtype.kind in "fiu" and dtype.isbuiltin == 1:
        return np.array(value, dtype).reshape(tensor.shape)
    # MLIR gives no buffer for the other types. It prints all but small arrays as their bytes.
    digits = re.match(r'dense<"0x(\w+)"', str(value))
    data = np.frombuffer(bytes.fromhex(digits[1]), dtype) if digits and dtype != np.bool_ else None
    return None if data is None else data.reshape(tensor.shape)


def _append_arguments(function: Any, types: list[Any]) -> list[Any]:
    if "arg_attrs" in function.attributes:
        attributes = [*function.attributes["arg_attrs"], *[ir.DictAttr.get({})] * len(types)]
        function.attributes["arg_attrs"] = ir.ArrayAttr.get(attributes)
    signature = ir.FunctionType.get([*function.type.inputs, *types], function.type.results)
    function.attributes["function_type"] = ir.TypeAttr.get(signature)
    return [function.entry_block.add_argument(each, ir.Location.unknown()) for each in types]


def _pass_along(call: Any, values: list[Any]) -> None:
    with ir.InsertionPoint(call), call.location:
        longer = func.CallOp([each.type for each in call.results], call.callee, [*call.operands, *values])
    for old, new in zip(call.results, longer.results, strict=True):
        old.replace_all_uses_with(new)
    call.erase()


def _pinned_functions(module: Any) -> set[str]:
    """Those that something other than a plain call refers to, whose arguments therefore cannot change."""
    names: set[str] = set()

    def visit(operation: Any) -> Any:
        if operation.name in ("func.call", "stablehlo.composite", "stablehlo.custom_call"):
            keys = [
                key
                for key in ("callee", "decomposition", "called_computations")
                if key in operation.attributes
            ]
            if operation.name != "func.call" or not _is_reachable(operation):
                names.update(
                    re.findall(r'@"?([^",\]]+)', " ".join(str(operation.attributes[key]) for key in keys))
                )
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    return names


def _is_reachable(operation: Any) -> bool:
    parent = operation.parent
    return parent.name == "func.func" or (parent.name in _CONTROL_FLOW and _is_reachable(parent))


def lift(module: Any) -> list[NDArray[Any]]:
    """Returns the values of the arguments that it appends to @main."""
    symbols, pinned = ir.SymbolTable(module.operation), _pinned_functions(module)
    arrays: list[NDArray[Any]] = []
    types: list[Any] = []
    numbers: dict[Any, int] = {}

    def number_of(operation: Any) -> int | None:
        value = operation.attributes["value"] if operation.operation.name == "stablehlo.constant" else None
        if value is not None and value not in numbers and (array := _array(operation)) is not None:
            numbers[value] = len(arrays)
            arrays.append(array)
            types.append(operation.results[0].type)
        return numbers.get(value)

    @functools.cache
    def lift_function(name: str) -> list[int]:
        """Returns the numbers of the arrays that the function now takes."""
        if name in pinned:
            return []
        function, needs = symbols[name], []
        for operation in _operations(function):
            if operation.operation.name == "func.call":
                needs.append((operation, lift_function(operation.callee.value)))
            elif (number := number_of(operation)) is not None:
                needs.append((operation, [number]))
        taken = sorted({number for _, needed in needs for number in needed})
        arguments = dict(zip(taken, _append_arguments(function, [types[i] for i in taken]), strict=True))
        for operation, needed in needs:
            if operation.operation.name == "stablehlo.constant":
                operation.results[0].replace_all_uses_with(arguments[needed[0]])
                operation.erase()
            elif needed:
                _pass_along(operation, [arguments[number] for number in needed])
        return taken

    return [arrays[number] for number in lift_function("main")]
