"""Runs PTX on the interpreter alone."""

import enum
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.support.command import BUILD
from tests.support.tensors import Tensor

Shape = int | tuple[int, int, int]


class Status(enum.IntEnum):
    OK = 0
    INVALID_PTX = 1
    ILLEGAL_ADDRESS = 3
    MISALIGNED_ADDRESS = 4
    ILLEGAL_INSTRUCTION = 5
    ASSERT = 6
    LAUNCH_FAILED = 7
    LAUNCH_TIMEOUT = 8


@dataclass
class Outcome:
    status: Status
    message: str
    buffers: list[Tensor]
    reports: list[str]


def module(body: str, pointers: int, prelude: str = "") -> str:
    """Kernel k finds its pointers in %a0, %a1, ..., its thread's index in %i, and shared memory at %s."""
    parameters = ", ".join(f".param .u64 a{index}" for index in range(pointers))
    loads = "".join(f"ld.param.u64 %a{index}, [a{index}];\n" for index in range(pointers))
    return f""".version 8.7
.target sm_90a
.address_size 64
.extern .shared .align 1024 .b8 dynamic[];
{prelude}
.visible .entry k({parameters}) {{
.reg .pred %p<8>; .reg .b16 %h<8>; .reg .b32 %i, %s, %r<64>; .reg .b64 %a<8>, %d<32>;
{loads}mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %i, %tid.x; mad.lo.u32 %i, %r0, %r1, %i;
mov.u32 %s, dynamic;
{body}
}}
"""


def launch(
    text: str,
    *buffers: Tensor,
    grid: Shape = 1,
    block: Shape = 32,
    cluster: Shape = (0, 0, 0),
    shared: int = 0,
) -> Outcome:
    shapes = [
        ",".join(map(str, (shape, 1, 1) if isinstance(shape, int) else shape))
        for shape in (grid, block, cluster)
    ]
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "k.ptx"
        source.write_text(text)
        files = [Path(folder) / str(index) for index in range(len(buffers))]
        for file, buffer in zip(files, buffers, strict=True):
            file.write_bytes(buffer.tobytes())
        command: list[str | Path] = [
            BUILD / "tests" / "bin" / "ptx_run",
            source,
            *shapes,
            str(shared),
            *files,
        ]
        lines = subprocess.run(
            command, check=True, stdout=subprocess.PIPE, errors="replace", timeout=60
        ).stdout.splitlines()
        after = [
            np.fromfile(file, buffer.dtype).reshape(buffer.shape)
            for file, buffer in zip(files, buffers, strict=True)
        ]
    if lines and lines[-1].startswith("failed"):
        _, status, message = lines[-1].split(" ", 2)
        return Outcome(Status(int(status)), message, after, lines[:-1])
    return Outcome(Status.OK, "", after, lines)


def attempt(body: str, *buffers: Tensor, prelude: str = "", **shape: int) -> Outcome:
    return launch(module(body, len(buffers), prelude), *buffers, **shape)


def run(body: str, *buffers: Tensor, prelude: str = "", **shape: int) -> Tensor:
    """The last buffer after a launch that must succeed."""
    outcome = attempt(body, *buffers, prelude=prelude, **shape)
    assert outcome.status == Status.OK, outcome.message
    return outcome.buffers[-1]


def per_thread(body: str, threads: int = 32, prelude: str = "", **shape: int) -> list[int]:
    """What each thread leaves in %r0."""
    store = "\nmad.wide.u32 %d0, %i, 4, %a0; st.global.b32 [%d0], %r0;"
    shape = {"block": threads // shape.get("grid", 1), **shape}
    return [int(value) for value in run(body + store, np.zeros(threads, np.uint32), prelude=prelude, **shape)]


def apply(code: str, result: str | type, *operands: Tensor) -> Tensor:
    """Runs `code`, which sets %y from %u, %v, %w and %x, on each element. Bytes have 16-bit registers."""
    output = np.zeros(len(operands[0]), result)
    arrays: Sequence[Tensor] = [*operands, output]
    lines = [f"setp.ge.u32 %p0, %i, {len(output)}; @%p0 ret;"]
    for index, (array, name) in enumerate(zip(arrays, "uvwx"[: len(operands)] + "y", strict=True)):
        size = array.dtype.itemsize
        lines += [f".reg .b{max(8 * size, 16)} %{name}; mad.wide.u32 %a{index}, %i, {size}, %a{index};"]
        access = (
            f"{code}; st.b{8 * size} [%a{index}], %y;"
            if name == "y"
            else f"ld.b{8 * size} %{name}, [%a{index}];"
        )
        lines.append(access)
    return run("\n".join(lines), *arrays, grid=-(-len(output) // 96), block=96)
