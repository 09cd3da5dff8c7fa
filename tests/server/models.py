"""Small models that show what the server did with a request, encoded without JAX."""

import json
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tests.support.encode import PINNED_HOST, Executable, copy, elementwise, kernel, thunk
from tests.support.protos import Buffer

BATCH_SIZES = (1, 2, 4, 8)


class Function:
    """One variant of a function. Its shapes may hold the names of sizes, such as "batch"."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self.sizes = sizes
        self.batch_size = sizes.get("batch", 0)
        self.program = Executable()
        self.entry: dict[str, Any] = {"inputs": [], "outputs": []}
        """The function's part of the manifest. Rows are independent unless its builder says otherwise."""
        if self.batch_size:
            self.entry["independent"] = ["batch"]

    def _declare(self, side: str, name: str, shape: str, **more: bool) -> str:
        element, _, rest = shape.partition("[")
        sizes = [
            size if size in self.sizes else int(size) for size in rest.partition("]")[0].split(",") if size
        ]
        self.entry[side].append({"name": name, "type": element, "shape": sizes, **more})
        for size, value in self.sizes.items():
            shape = shape.replace(size, str(value))
        return shape

    def mixes_rows(self, reason: str) -> None:
        del self.entry["independent"]
        self.entry["reasons"] = {"batch": reason}

    def input(self, name: str, shape: str, memory_space: int = 0) -> Buffer:
        return self.program.input(self._declare("inputs", name, shape), memory_space)

    def output(self, name: str, shape: str, memory_space: int = 0) -> Buffer:
        return self.program.output(self._declare("outputs", name, shape), memory_space)

    def donated(self, name: str, shape: str, **more: bool) -> Buffer:
        self._declare("outputs", name, shape, **more)
        return self.program.donated(self._declare("inputs", name, shape, **more))


Builder = Callable[[Function], None]


def write_folder(
    folder: Path, variants: Sequence[int | Mapping[str, int]] = BATCH_SIZES, **builders: Builder
) -> Path:
    """A variant is its sizes, or its batch size alone, of which 0 means none."""
    folder.mkdir(parents=True, exist_ok=True)
    functions: list[Any] = []
    for name, build in builders.items():
        listed = []
        for variant in variants:
            sizes = variant if isinstance(variant, Mapping) else {"batch": variant} if variant else {}
            build(function := Function(sizes))
            file = function.program.write(
                folder / ".".join(map(str, [len(functions), *sizes.values(), "xla"]))
            )
            parameters = [None] * len(function.program.inputs)
            listed.append({"executable": file.name, "parameters": parameters, "sizes": sizes})
        functions.append({"name": name, **function.entry, "variants": listed})
    manifest = {"format": "xrt-model", "version": 2, "weights": [], "functions": functions}
    (folder / "model.json").write_text(json.dumps(manifest))
    return folder


def write_model(
    path: Path, variants: Sequence[int | Mapping[str, int]] = BATCH_SIZES, **builders: Builder
) -> Path:
    """`path` is a link to a new folder, so that a model can be replaced in one step."""
    folder = write_folder(Path(tempfile.mkdtemp(dir=path.parent)), variants, **builders)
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
    """Every row gets the batch's last row. It claims independent rows, so that a request sees its padding."""
    x, y = f.input("x", "s32[batch]"), f.output("y", "s32[batch]")
    _at_each_row(f, f"ld.global.b32 %r2, [%p0+{4 * f.batch_size - 4}];", x, y)


def scale(f: Function) -> None:
    """y = x * factor, which has no batch axis."""
    x, factor, y = f.input("x", "s32[batch]"), f.input("factor", "s32[]"), f.output("y", "s32[batch]")
    code = "mad.wide.u32 %p0, %i, 4, %p0;\nld.global.b32 %r2, [%p0];\nld.global.b32 %r3, [%p1];\n"
    _at_each_row(f, code + "mul.lo.s32 %r2, %r2, %r3;", x, factor, y)


def mixing(f: Function) -> None:
    """As peek, but it admits to it."""
    peek(f)
    f.mixes_rows("gather at model.py:3 reads other rows")


def ragged(f: Function) -> None:
    """y = x, with a length that may be padded."""
    f.program.add(copy(f.input("x", "s32[batch,length]"), f.output("y", "s32[batch,length]")))
    f.entry["padding"] = {"length": "zero"}


def _loop_while_negative(f: Function, x: Buffer, count: int) -> None:
    is_negative, scratch = f.program.temporary("pred[]"), f.program.temporary(f"s32[{count}]")
    loads = (f"ld.global.b32 %r3, [%p0+{4 * row}];\nor.b32 %r2, %r2, %r3;\n" for row in range(count))
    code = f"mov.b32 %r2, 0;\n{''.join(loads)}shr.u32 %r2, %r2, 31;\nst.global.b8 [%p1], %r2;"
    condition = kernel(code, [x, is_negative], [is_negative])
    sequences: Any = {"condition_thunk_sequence": [condition], "body_thunk_sequence": [copy(x, scratch)]}
    f.program.add(thunk("while", condition_result_buffer_index=is_negative, **sequences))


def spin(f: Function) -> None:
    """y = x, after a loop that never ends if any row is negative."""
    x, y = f.input("x", "s32[batch]"), f.output("y", "s32[batch]")
    _loop_while_negative(f, x, f.batch_size)
    f.program.add(copy(x, y))


def running_total(factor: int = 1) -> Builder:
    """The state gains factor * x, and y is the state. With a negative x it never ends."""

    def build(f: Function) -> None:
        total, x, y = (
            f.donated("total", "s32[1]", state=True),
            f.input("x", "s32[1]"),
            f.output("y", "s32[1]"),
        )
        f.program.add(elementwise(f"mad.lo.s32 %y, %b, {factor}, %a;", total, total, x), copy(total, y))
        _loop_while_negative(f, x, 1)

    return build


def trap(f: Function) -> None:
    """y = x, but a negative row faults."""
    x, y = f.input("x", "s32[batch]"), f.output("y", "s32[batch]")
    f.program.add(elementwise("setp.lt.s32 %t0, %a, 0;\n@%t0 trap;\nmov.b32 %y, %a;", y, x))


def _request(datatype: str, tensors: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "inputs": [
            {"name": name, "datatype": datatype, "shape": np.shape(data), "data": np.ravel(data).tolist()}
            for name, data in tensors.items()
        ]
    }


def integers(**tensors: Any) -> dict[str, Any]:
    """A JSON request of INT32 tensors."""
    return _request("INT32", tensors)


def floats(**tensors: Any) -> dict[str, Any]:
    return _request("FP32", tensors)
