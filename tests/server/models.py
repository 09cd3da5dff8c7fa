"""Small models that show what the server did with a request, encoded without JAX."""

import json
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tests.support.encode import PINNED_HOST, Executable, copy, elementwise, kernel, thunk
from tests.support.protos import Buffer

BATCH_SIZES = (1, 2, 4, 8)


class Function:
    """One variant of a function, whose shapes have "batch" for the batch size."""

    def __init__(self, batch_size: int) -> None:
        self.batch_size = batch_size
        self.program = Executable()
        self.leaves: dict[str, list[Any]] = {"inputs": [], "outputs": []}

    def _declare(self, side: str, name: str, shape: str) -> str:
        element, _, rest = shape.partition("[")
        sizes = [size if size == "batch" else int(size) for size in rest.partition("]")[0].split(",") if size]
        self.leaves[side].append({"name": name, "type": element, "shape": sizes})
        return shape.replace("batch", str(self.batch_size))

    def input(self, name: str, shape: str, memory_space: int = 0) -> Buffer:
        return self.program.input(self._declare("inputs", name, shape), memory_space)

    def output(self, name: str, shape: str, memory_space: int = 0) -> Buffer:
        return self.program.output(self._declare("outputs", name, shape), memory_space)

    def donated(self, name: str, shape: str) -> Buffer:
        self._declare("outputs", name, shape)
        return self.program.donated(self._declare("inputs", name, shape))


Builder = Callable[[Function], None]


def write_model(path: Path, batch_sizes: Sequence[int] = BATCH_SIZES, **builders: Builder) -> Path:
    """`path` is a link to a new folder, so that a model can be replaced in one step."""
    folder = Path(tempfile.mkdtemp(dir=path.parent))
    functions: list[Any] = []
    for name, build in builders.items():
        variants = []
        for size in batch_sizes:
            build(function := Function(size))
            file = function.program.write(folder / f"{len(functions)}.{size}.xla")
            variant = {"executable": file.name, "parameters": [None] * len(function.program.inputs)}
            variants.append(variant | ({"batch_size": size} if size else {}))
        functions.append({"name": name, **function.leaves, "variants": variants})
    manifest = {"format": "xrt-model", "version": 1, "weights": [], "functions": functions}
    (folder / "model.json").write_text(json.dumps(manifest))
    (folder / "link").symlink_to(folder)
    return (folder / "link").replace(path)


def add(amount: int) -> Builder:
    """y = x + amount"""

    def build(f: Function) -> None:
        x, y = f.input("x", "s32[batch,2]"), f.output("y", "s32[batch,2]")
        f.program.add(elementwise(f"add.s32 %y, %a, {amount};", y, x))

    return build


def echo(*shapes: str) -> Builder:
    """y0 = x0, y1 = x1, ..."""

    def build(f: Function) -> None:
        for index, shape in enumerate(shapes):
            f.program.add(copy(f.input(f"x{index}", shape), f.output(f"y{index}", shape)))

    return build


def zeros(size: int) -> Builder:
    return lambda f: f.program.add(thunk("memzero", dest_buffer=f.output("y", f"u8[{size}]")))


def layouts(f: Function) -> None:
    """Each output is its input, by way of every kind of buffer. `state` gains 1."""
    for name, shape in {"middle": "s32[2,batch,3]", "columns": "s32[batch,3]{0,1}"}.items():
        f.program.add(copy(f.input(name, shape), f.output(name, shape)))
    state = f.donated("state", "s32[batch]")
    f.program.add(elementwise("add.s32 %y, %a, 1;", state, state))
    pinned = f.input("pinned", "s32[batch]", PINNED_HOST), f.output("pinned", "s32[batch]", PINNED_HOST)
    f.program.add(elementwise("mov.b32 %y, %a;", pinned[1], pinned[0]))


def _at_each_row(f: Function, code: str, *buffers: Buffer) -> None:
    """`code` sets %r2, the row of the last buffer."""
    last = f"%p{len(buffers) - 1}"
    store = f"mad.wide.u32 {last}, %i, 4, {last};\nst.global.b32 [{last}], %r2;"
    f.program.add(kernel(f"{code}\n{store}", buffers, buffers[-1:], block=f.batch_size))


def peek(f: Function) -> None:
    """Every row gets the batch's last row, so a request sees its padding."""
    x, y = f.input("x", "s32[batch]"), f.output("y", "s32[batch]")
    _at_each_row(f, f"ld.global.b32 %r2, [%p0+{4 * f.batch_size - 4}];", x, y)


def scale(f: Function) -> None:
    """y = x * factor, which has no batch axis."""
    x, factor, y = f.input("x", "s32[batch]"), f.input("factor", "s32[]"), f.output("y", "s32[batch]")
    code = "mad.wide.u32 %p0, %i, 4, %p0;\nld.global.b32 %r2, [%p0];\nld.global.b32 %r3, [%p1];\n"
    _at_each_row(f, code + "mul.lo.s32 %r2, %r2, %r3;", x, factor, y)


def first(f: Function) -> None:
    """The batch's first row, as an output with no batch axis."""
    x, y = f.input("x", "s32[batch]"), f.output("y", "s32[]")
    f.program.add(elementwise("mov.b32 %y, %a;", y, x))


def spin(f: Function) -> None:
    """y = x, after a loop that never ends if any row is negative."""
    x, y, is_negative = f.input("x", "s32[batch]"), f.output("y", "s32[batch]"), f.program.temporary("pred[]")
    loads = (f"ld.global.b32 %r3, [%p0+{4 * row}];\nor.b32 %r2, %r2, %r3;\n" for row in range(f.batch_size))
    code = f"mov.b32 %r2, 0;\n{''.join(loads)}shr.u32 %r2, %r2, 31;\nst.global.b8 [%p1], %r2;"
    condition = kernel(code, [x, is_negative], [is_negative])
    sequences: Any = {"condition_thunk_sequence": [condition], "body_thunk_sequence": [copy(x, y)]}
    f.program.add(thunk("while", condition_result_buffer_index=is_negative, **sequences), copy(x, y))


def trap(f: Function) -> None:
    """y = x, but a negative row faults."""
    x, y = f.input("x", "s32[batch]"), f.output("y", "s32[batch]")
    f.program.add(elementwise("setp.lt.s32 %t0, %a, 0;\n@%t0 trap;\nmov.b32 %y, %a;", y, x))


def integers(**tensors: Any) -> dict[str, Any]:
    """A JSON request of INT32 tensors."""
    return {
        "inputs": [
            {"name": name, "datatype": "INT32", "shape": np.shape(data), "data": np.ravel(data).tolist()}
            for name, data in tensors.items()
        ]
    }
