"""Computations that `compute_on` places on the host. Those that xrt's evaluator lacks stay on the GPU."""

import re
from typing import Any

from jax._src.lib.mlir import ir

from xrt._export.compile.inspection import unhandled_calls
from xrt._library import Error

_ATTRIBUTES, _PLACE = "mhlo.frontend_attributes", "_xla_compute_type"


def placed_operations(module: Any) -> list[Any]:
    found = []

    def visit(operation: Any) -> Any:
        if _ATTRIBUTES in operation.attributes:
            attributes = ir.DictAttr(operation.attributes[_ATTRIBUTES])
            if _PLACE in attributes and ir.StringAttr(attributes[_PLACE]).value == "host":
                found.append(operation)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    return found


def move_to_device(module: Any) -> None:
    with module.context:
        for operation in placed_operations(module):
            kept = {each.name: each.attr for each in operation.attributes[_ATTRIBUTES] if each.name != _PLACE}
            operation.attributes[_ATTRIBUTES] = ir.DictAttr.get(kept)


def find_obstacle(executable: bytes) -> str | None:
    """Such as "the HLO operation sort"."""
    try:
        unhandled_calls(executable)
    except Error as error:
        found = re.search(r"\): ([^:;]+); run it in a handler", str(error))
        return found[1] if found else None
    return None
