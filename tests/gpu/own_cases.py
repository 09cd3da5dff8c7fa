"""Cases for what no compiled fixture reaches on one GPU: xrt's scan kernel, and NCCL's real path."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tests.ffi.calls import shape_of
from tests.multi.programs import collective
from tests.support.cases import Case
from tests.support.encode import Executable, copy, thunk
from tests.support.tensors import Tensor, numbered, write_tensors

# Several tiles of 4,096 and a part of one, so that the scan takes its path of several passes.
_LENGTH = 2 * 4096 + 100

_Made = tuple[Executable, Sequence[Tensor], Sequence[Tensor]]


def _distinct(*shape: int) -> Tensor:
    return np.random.default_rng(1).permutation(np.prod(shape)).reshape(shape).astype(np.float32) - 1000


def _scan() -> _Made:
    program, array = Executable(), _distinct(_LENGTH).astype(np.int32)
    buffers = {
        "input_slice": program.input(shape_of(array)),
        "output_slice": program.output(shape_of(array)),
        "scratch_slice": program.temporary("u8[64]"),
    }
    program.add(thunk("cub_scan", type="s32", num_elements=_LENGTH, **buffers))
    return program, [array], [np.cumsum(array, dtype=np.int32)]


def _permute_to_self() -> _Made:
    """With one rank NCCL turns its collectives into copies, but not a send and its receive."""
    program, array = Executable(), _distinct(1024)
    sent, received = program.temporary("f32[1024]"), program.temporary("f32[1024]")
    program.add(
        copy(program.input("f32[1024]"), sent),
        collective("collective_permute", (sent, received), source_target_pairs=[(0, 0)]),
        copy(received, program.output("f32[1024]")),
    )
    return program, [array], [array]


_CASES = {"own/scan": _scan, "nccl/permute_to_self": _permute_to_self}


def write_cases(fixtures: Path) -> None:
    for name, make in _CASES.items():
        case = Case(fixtures / name)
        case.folder.mkdir(parents=True)
        program, inputs, expected = make()
        program.write(case.model)
        write_tensors(case.inputs_file, numbered("arg", inputs))
        write_tensors(case.folder / "expected.safetensors", numbered("out", expected))
        (case.folder / "case.json").write_text(json.dumps({"devices": 1, "tolerance": 0}) + "\n")
