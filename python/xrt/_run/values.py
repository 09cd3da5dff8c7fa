"""The arrays of one call, as `xrt_value`s."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from xrt._library import Value
from xrt._run import arrays, dlpack
from xrt._run.runner import Runner
from xrt._signature import Tensor


class Values:
    """It keeps their memory alive."""

    def __init__(self, runner: Runner, leaves: Sequence[Any], tensors: Sequence[Tensor]) -> None:
        self._runner = runner
        self._on_gpu: dict[int, Any] = {}
        self._input_memory: list[Any] = []
        self._output_memory: list[Any] = []
        self.inputs = (Value * len(tensors))()
        for index, (leaf, tensor, value) in enumerate(zip(leaves, tensors, self.inputs, strict=True)):
            gpu = dlpack.gpu_of(leaf)
            if gpu is None:
                memory: Any = arrays.host_array(leaf, tensor)
                value.data, value.size = memory.ctypes.data, memory.nbytes
            elif gpu == runner.ordinal:
                memory = self._borrow(leaf, tensor, value)
                self._on_gpu[index] = leaf
            else:
                raise ValueError(
                    f"{tensor.name} is on GPU {gpu}, and the model on GPU {runner.ordinal}; move one"
                )
            value.rank = len(memory.shape)
            value.dimensions = (ctypes.c_int64 * value.rank)(*memory.shape)
            self._input_memory.append(memory)

    @property
    def stream(self) -> Any:
        return self._runner.stream.value if self._on_gpu else None

    def _borrow(self, array: Any, tensor: Tensor, value: Any) -> dlpack.Borrowed:
        borrowed = dlpack.Borrowed(array, self._runner.stream.value.value)
        arrays.check(tensor, borrowed.type, borrowed.shape)
        if not borrowed.is_row_major:
            raise ValueError(f"{tensor.name} is not contiguous in row-major order; pass a contiguous copy")
        value.data, value.size, value.is_on_device = borrowed.address, borrowed.size, True
        return borrowed

    def make_outputs(
        self, tensors: Sequence[Tensor], shapes: Sequence[tuple[int, ...]], donors: Mapping[int, int]
    ) -> tuple[Any, list[Any]]:
        """The values and their arrays. `donors` has, by output, the input that it can replace."""
        values = (Value * len(tensors))()
        example = next(filter(dlpack.can_allocate_like, self._on_gpu.values()), None)
        if example is None:
            results = [np.empty(shape, tensor.dtype) for tensor, shape in zip(tensors, shapes, strict=True)]
            for value, result in zip(values, results, strict=True):
                value.data, value.size = result.ctypes.data, result.nbytes
            self._output_memory = results
            return values, results
        in_place = {
            output: donor
            for output, donor in donors.items()
            if donor in self._on_gpu
            and (self._input_memory[donor].type, self._input_memory[donor].shape)
            == (tensors[output].dtype.name, shapes[output])
        }
        made: dict[int, Any] = {
            index: dlpack.empty_like(example, shapes[index], tensor.dtype)
            for index, tensor in enumerate(tensors)
            if index not in in_place
        }
        # Donating comes last, as it cannot be undone.
        for output, donor in in_place.items():
            self._input_memory[donor] = None  # JAX would copy an array that is still lent.
            made[output] = dlpack.take_over(self._on_gpu[donor])
        for index, (tensor, value) in enumerate(zip(tensors, values, strict=True)):
            self._output_memory.append(self._borrow(made[index], tensor, value))
            if index in in_place:
                self.inputs[in_place[index]].data = value.data
        return values, [made[index] for index in range(len(tensors))]
