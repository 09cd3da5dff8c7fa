"""Encodes and computes convolutions of arrays whose dimensions are batch, channels, space."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from tests.support.encode import thunk
from tests.support.protos import Buffer
from tests.support.tensors import Tensor
from tests.thunks.arrays import Arrays, draw, wide

CHANNELS_LAST = (0, 2, 3, 1)


@dataclass
class Window:
    stride: int = 1
    padding: int = 0
    dilation: int = 1
    is_reversed: bool = False

    def apply(self, x: Tensor, w: Tensor) -> Tensor:
        rank = x.ndim - 2
        padded = np.pad(wide(x), [(0, 0)] * 2 + [(self.padding,) * 2] * rank)
        taps = np.flip(wide(w), tuple(range(2, w.ndim))) if self.is_reversed else wide(w)
        groups = x.shape[1] // w.shape[1]
        whole: list[Any] = [slice(None)] * 2
        y = np.zeros(())
        for tap in itertools.product(*map(range, w.shape[2:])):
            spans = [
                slice(at * self.dilation, size - (length - 1 - at) * self.dilation, self.stride)
                for at, size, length in zip(tap, padded.shape[2:], w.shape[2:], strict=True)
            ]
            part = padded[(*whole, *spans)]
            part = part.reshape(len(x), groups, -1, *part.shape[2:])
            y = y + np.einsum(
                "ngi...,goi->ngo...", part, taps[(*whole, *tap)].reshape(groups, -1, w.shape[1])
            )
        return y.reshape(len(x), len(w), *y.shape[3:])

    def thunk(
        self,
        kind: str,
        operands: list[Buffer],
        results: list[Buffer],
        rank: int = 2,
        scratch: Buffer | None = None,
        **config: Any,
    ) -> Any:
        spatial = range(2, 2 + rank)
        numbers: dict[str, Any] = {
            f"{part}_spatial_dimensions": spatial for part in ("input", "kernel", "output")
        }
        numbers |= {f"{part}_feature_dimension": 1 for part in ("input", "kernel_input", "output")}
        dimension = (0, self.stride, self.padding, self.padding, self.dilation, 1, self.is_reversed)
        descriptor = {
            "kind": kind,
            "backend_config": {"conv_result_scale": 1, "algorithm": {"algo_id": -1}, **config},
            "operand0_shape": operands[0],
            "operand1_shape": operands[1],
            "result_shape": results[0],
            "window": [dimension] * rank,
            "dnums": numbers,
        }
        buffers: dict[str, Any] = {
            "operand_buffers": operands,
            "result_buffers": results,
            "scratch_buffer": scratch,
        }
        return thunk("convolution", conv_descriptor=descriptor, name="conv", **buffers)


def with_precision(precision: int) -> Arrays:
    """An executable whose HLO module has a custom call named "conv"."""
    program = Arrays()
    call = program.proto.hlo_module_with_config.hlo_module.computations.add().instructions.add()
    call.name, call.opcode = "conv", "custom-call"
    call.precision_config.operand_precision.extend([0, precision])
    return program


def add_forward(program: Arrays, **fields: Any) -> None:
    x, w = draw("f32", 2, 8, 6, 6), draw("f32", 4, 8, 3, 3)
    y = program.expect("f32", Window().apply(x, w))
    program.add(Window().thunk("forward", [program.given(x), program.given(w)], [y], **fields))
