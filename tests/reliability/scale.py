"""Shows how the cost of loading grows with the number of thunks, and loads over 2 GiB of constants.

usage: python -m tests.reliability.scale [SHAPE...] [large]
"""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tests.support.command import BUILD, Xrt
from tests.support.encode import Executable, copy, elementwise, thunk
from tests.support.protos import Buffer, raw_field

SIZES = (10_000, 100_000)
# Ten times the thunks would cost a hundred times as much in quadratic code. Caches account for some growth.
LARGEST_GROWTH = 25


class Cost(NamedTuple):
    seconds: float
    kib: int


def measure(path: Path, memory_cap: int | None = None) -> tuple[list[Cost], str]:
    """The costs so far after loading and after binding, or up to a refusal; and the refusal."""
    result = subprocess.run(
        [BUILD / "tests/bin/measure_load", path],
        env={**os.environ, "XRT_EMULATOR_COMPUTE": "0"},
        preexec_fn=(lambda: resource.setrlimit(resource.RLIMIT_AS, (memory_cap, memory_cap)))
        if memory_cap
        else None,
        capture_output=True,
        text=True,
        check=False,
    )
    costs = [Cost(float(seconds), int(kib)) for seconds, kib in map(str.split, result.stdout.splitlines())]
    return costs, f"exit {result.returncode}: {result.stderr}" if result.returncode else ""


def _zero(buffer: Buffer) -> Any:
    return thunk("memzero", dest_buffer=buffer)


def _loop(*body: Any) -> Any:
    return thunk("while", body_thunk_sequence=body, trip_count=2)


def _extend(repeated: Any, count: int) -> Iterator[tuple[int, Any]]:
    """Copies of the last message, numbered from 1, to make `count` in all. Encoding each is slow."""
    repeated.extend([repeated[-1]] * (count - 1))
    return enumerate(repeated[len(repeated) - count + 1 :], 1)


def _extend_allocations(proto: Any, count: int) -> Iterator[tuple[int, Any]]:
    for number, added in _extend(proto.buffer_allocations.values, count):
        added.index += number
        yield number, added


def _sources(proto: Any, count: int) -> Any:
    """Repeats the one copy, to read from each of the last allocations."""
    for number, added in _extend(proto.thunks, count):
        added.device_to_device_copy_thunk.copy_thunk.source_buffer.slice.buffer_allocation_index += number
    return proto


def _moving_copy(program: Executable) -> Any:
    inner = Executable()
    source, destination = inner.temporary("s32[4]"), inner.temporary("s32[4]")
    return thunk(
        "dynamic_slice_fusion",
        parameters=[{"slice_config": {"byte_stride": 16, "loop_index": 0}}],
        results=[{}],
        parameter_buffers=[program.input("s32[2,4]")],
        result_buffers=[program.output("s32[4]")],
        slice_allocations=inner.allocations,
        embedded_thunks=[copy(source, destination)],
    )


def _finished(program: Executable, *thunks: Any) -> Any:
    program.add(*thunks)
    return program.finished()


def chain(program: Executable, count: int) -> Any:
    """Kernels that each need the one before."""
    y = program.output("s32[]")
    return _finished(program, *[elementwise("add.s32 %y, %a, 1;", y, y)] * count)


def independent(program: Executable, count: int) -> Any:
    """Fills of different parts of one output."""
    proto = _finished(program, _zero(program.output(f"s32[{count}]").view("s32[]", 0)))
    for number, added in _extend(proto.thunks, count):
        added.memzero_thunk.dest_buffer.slice.offset = 4 * number
    return proto


def inputs(program: Executable, count: int) -> Any:
    """A copy from each of many inputs."""
    y = program.output("s32[]")
    proto = _finished(program, copy(program.input("s32[]"), y))
    _extend(proto.program_shape.parameters, count)
    for number, added in _extend_allocations(proto, count):
        added.parameter_number = number
    return _sources(proto, count)


def constants(program: Executable, count: int) -> Any:
    """A copy from each of many constants."""
    y = program.output("s32[]")
    proto = _finished(program, copy(program.constant("s32[]", np.ones((), np.int32)), y))
    for (number, added), _ in zip(
        _extend(proto.constants, count), _extend_allocations(proto, count), strict=True
    ):
        added.allocation_index += number
        added.symbol_name += f"_{number}"
    return _sources(proto, count)


def loops(program: Executable, count: int) -> Any:
    """Loops of one thunk."""
    return _finished(program, *[_loop(_zero(program.output("s32[]")))] * (count // 2))


def branches(program: Executable, count: int) -> Any:
    """One switch with many branches."""
    arms = [[_zero(program.output("s32[]"))]]
    switch = thunk("conditional", branch_index_buffer=program.input("s32[]"), branch_thunks=arms)
    _extend(switch.conditional_thunk.branch_thunks, count)
    return _finished(program, switch)


def slices(program: Executable, count: int) -> Any:
    """A loop of many thunks with a moving window each."""
    loop = _loop(_moving_copy(program))
    _extend(loop.while_thunk.body_thunk_sequence.thunks, count // 2)
    return _finished(program, loop)


def windows(program: Executable, count: int) -> Any:
    """One thunk with many moving windows, and a copy from each to the next."""
    made = _moving_copy(program)
    fusion = made.dynamic_slice_fusion_thunk
    _extend(fusion.parameters, count)
    _extend(fusion.parameter_buffers, count)
    for number, added in _extend(fusion.slice_allocations, count):
        added.index += number
    for number, added in _extend(fusion.embedded_thunks.thunks, count):
        ends = added.device_to_device_copy_thunk.copy_thunk
        ends.source_buffer.slice.buffer_allocation_index += number
        ends.destination_buffer.slice.buffer_allocation_index += number
    return _finished(program, _loop(made))


Shape = Callable[[Executable, int], Any]
SHAPES: list[Shape] = [chain, independent, inputs, constants, loops, branches, slices, windows]


def measure_shape(shape: Shape, count: int, folder: Path) -> list[Cost]:
    path = folder / "model.xla"
    path.write_bytes(shape(Executable(), count).SerializeToString())
    costs, refusal = measure(path)
    assert not refusal, refusal
    return costs


def check_growth(shape: Shape, folder: Path) -> bool:
    small, large = (measure_shape(shape, count, folder) for count in SIZES)
    cells = [
        f"{cost.seconds * 1000:.0f} ms, {cost.kib / 1024:.0f} MiB"
        for pair in zip(small, large, strict=True)
        for cost in pair
    ]
    print(f"| {shape.__name__} | {' | '.join(cells)} |", flush=True)
    return all(after <= LARGEST_GROWTH * before for before, after in zip(small[0], large[0], strict=True))


def _field_header(number: int, size: int) -> bytes:
    """The start of a length-delimited field: a varint field, but for its wire type."""
    varint = raw_field(number, size)
    return bytes([varint[0] | 2]) + varint[1:]


def check_large_constants(folder: Path) -> bool:
    """Reads back the last word of each. They are holes in the file, and protobuf would not write it."""
    size, count = 768 << 20, 3
    program = Executable()
    y = program.output(f"s32[{count}]")
    for index in range(count):
        whole = program.constant(f"u8[{size}]", np.zeros(0))
        program.add(copy(whole.view("s32[]", size - 4), y.view("s32[]", 4 * index)))
    entries = [entry.SerializeToString() for entry in program.proto.constants]
    program.proto.ClearField("constants")
    fields = program.proto.DESCRIPTOR.fields_by_name["constants"]
    content = fields.message_type.fields_by_name["content"]
    data = _field_header(content.message_type.fields_by_name["data"].number, size)
    data = _field_header(content.number, len(data) + size) + data
    path = folder / "large.xla"
    with path.open("wb") as file:
        file.write(program.finished().SerializeToString())
        for index, entry in enumerate(entries):
            file.write(_field_header(fields.number, len(entry) + len(data) + size) + entry + data)
            file.seek(size - 4, os.SEEK_CUR)
            file.write(np.int32(index + 1).tobytes())
    words = Xrt().run(path, {})["out0"].tolist()
    print(f"{count * size / 2**30} GiB of constants: their last words are {words}")
    return bool(words == [1, 2, 3])


def main() -> int:
    names = sys.argv[1:] or [*(shape.__name__ for shape in SHAPES), "large"]
    with tempfile.TemporaryDirectory() as folder:
        results = [check_growth(shape, Path(folder)) for shape in SHAPES if shape.__name__ in names]
        if "large" in names:
            results.append(check_large_constants(Path(folder)))
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
