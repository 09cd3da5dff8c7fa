"""The layouts of weights and state, which XLA chooses once for all the executables that share them.

They are set as attributes of the module's entry function, as is the aliasing of state.
"""

from collections.abc import Mapping
from typing import Any

import jax
from jax._src.lib.mlir import ir

from xrt._export.compile.trace import Argument, Job
from xrt._export.jaxprs import host_memory_kind

Layout = tuple[int, ...]
"""Dimensions from minor to major."""

_ALIAS = "tf.aliasing_output"
_LAYOUT = "mhlo.layout_mode"


def _has_choice(parameter: Argument) -> bool:
    dtype = parameter.aval.dtype
    if jax.dtypes.issubdtype(dtype, jax.dtypes.extended) or host_memory_kind(parameter.sharding):
        return False
    return sum(size > 1 for size in parameter.aval.shape) > 1 and jax.dtypes.itemsize_bits(dtype) >= 8


def _read(attributes: Any, key: str, count: int) -> list[dict[str, Any]]:
    dictionaries = [ir.DictAttr(each) for each in attributes[key]] if key in attributes else [()] * count
    return [{entry.name: entry.attr for entry in each} for each in dictionaries]


def _write(dictionaries: list[dict[str, Any]]) -> Any:
    return ir.ArrayAttr.get([ir.DictAttr.get(each) for each in dictionaries])


class Layouts:
    def __init__(self) -> None:
        self._chosen: dict[str, Layout] = {}

    @staticmethod
    def _free(job: Job) -> dict[int, str]:
        pairs = enumerate(zip(job.stored, job.trace.parameters, strict=True))
        return {index: key for index, (key, parameter) in pairs if key is not None and _has_choice(parameter)}

    def annotate(self, module: Any, job: Job) -> set[int]:
        """Returns the parameters that the function reads, other than to return them."""
        main = ir.SymbolTable(module.operation)["main"]
        with module.context:
            attributes = main.attributes
            inputs = _read(attributes, "arg_attrs", len(main.arguments))
            outputs = _read(attributes, "res_attrs", len(main.type.results))
            for index, key in self._free(job).items():
                layout = self._chosen.get(key)
                mode = "auto" if layout is None else "{" + ",".join(map(str, layout)) + "}"
                inputs[index][_LAYOUT] = ir.StringAttr.get(mode)
            _alias_state(job.state, inputs, outputs)
            attributes["arg_attrs"], attributes["res_attrs"] = _write(inputs), _write(outputs)
        return {
            index
            for index, argument in enumerate(main.arguments)
            if any(use.owner.name != "func.return" for use in argument.uses)
        }

    def adopt(self, executable: Any, job: Job, indices: set[int]) -> None:
        """Keeps XLA's choices for these parameters, unless it has chosen before."""
        layouts = _layouts(executable.get_parameter_layouts())
        for index, key in self._free(job).items():
            if index in indices:
                self._chosen.setdefault(key, layouts[index])

    def are_followed(self, executable: Any, job: Job) -> bool:
        inputs = _layouts(executable.get_parameter_layouts())
        outputs = _layouts(executable.get_output_layouts())
        is_in_place = all(outputs[output] == inputs[index] for output, index in job.state.items())
        return is_in_place and all(inputs[i] == self._chosen[key] for i, key in self._free(job).items())


def _layouts(layouts: Any) -> list[Layout]:
    return [tuple(each._xla_layout().minor_to_major()) for each in layouts]


def _alias_state(
    state: Mapping[int, int], inputs: list[dict[str, Any]], outputs: list[dict[str, Any]]
) -> None:
    for attributes in inputs:
        # JAX may have matched a donated input to an output that is the state's. XLA then finds it another.
        if _ALIAS in attributes and ir.IntegerAttr(attributes[_ALIAS]).value in state:
            del attributes[_ALIAS]
            attributes["jax.buffer_donor"] = ir.BoolAttr.get(True)
    for output, index in state.items():
        inputs[index][_ALIAS] = ir.IntegerAttr.get(ir.IntegerType.get_signless(32), output)
        if _LAYOUT in inputs[index]:
            outputs[output][_LAYOUT] = inputs[index][_LAYOUT]
