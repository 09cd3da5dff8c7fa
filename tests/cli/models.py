"""Encoded models for the tests of the command and of Python."""

import json
from pathlib import Path

import numpy as np
import safetensors.numpy

from tests.ffi.calls import call
from tests.support.command import BUILD
from tests.support.encode import Executable, copy, elementwise, thunk

FAULTY = BUILD / "tests" / "lib" / "libfaulty_handlers.so"
START = np.array([1, 2, 3, 4], np.float32)


def _double_until_1000(program, value):
    goes_on = program.temporary("pred[]")
    program.add(
        thunk(
            "while",
            condition_result_buffer_index=goes_on,
            condition_thunk_sequence=[elementwise("setp.lt.s32 %y, %a, 1000;", goes_on, value)],
            body_thunk_sequence=[elementwise("add.s32 %y, %a, %a;", value, value)],
        )
    )


def doubler(starts_at_zero=False):
    """Doubles its input until that reaches 1,000, which 0 never does."""
    program = Executable()
    x, y = program.input("s32[]"), program.output("s32[]")
    program.add(thunk("memzero", dest_buffer=y) if starts_at_zero else copy(x, y))
    _double_until_1000(program, y)
    return program


def custom_call():
    """A fill, a call to "target", and a copy of what that wrote."""
    program = Executable()
    word = program.temporary("s32[]")
    program.add(
        thunk("memzero", dest_buffer=program.output("s32[]")),
        call("target", [], [word], version=1),
        copy(word, program.output("s32[]")),
    )
    return program


def _array(name, shape, kind="f32", **more):
    return {"name": name, "type": kind, "shape": shape, **more}


def _variant(program, path, **more):
    return {"executable": program.write(path).name, "parameters": [None] * len(program.inputs), **more}


def write_folder(folder, functions, **more):
    manifest = {"format": "xrt-model", "version": 2, "weights": [], "functions": functions, **more}
    (folder / "model.json").write_text(json.dumps(manifest))
    return folder


def squares(folder: Path, sample=None, **keys) -> Path:
    """y = x * x, for batches of 2 and 4 with lengths of 3 and 8. `keys` go into the function's entry."""
    folder.mkdir(exist_ok=True)
    variants = []
    for batch, length in [(2, 3), (4, 3), (4, 8)]:
        program, shape = Executable(), f"f32[{batch},{length}]"
        x = program.input(shape)
        program.add(elementwise("mul.f32 %y, %a, %a;", program.output(shape), x))
        variants.append(
            _variant(program, folder / f"{batch}.{length}.xla", sizes={"batch": batch, "length": length})
        )
    function = {
        "name": "square",
        "inputs": [_array("x", ["batch", "length"])],
        "outputs": [_array("y", ["batch", "length"])],
        "variants": variants,
        **keys,
    }
    if sample is None:
        return write_folder(folder, [function])
    safetensors.numpy.save_file(sample, folder / "sample.safetensors")
    return write_folder(folder, [function], sample="sample.safetensors")


def memory(folder: Path) -> Path:
    """The state is {"memory": {"total": START, "count": 0}}, and three functions share it.

    add(x) adds to the total and returns it, look() returns it, and grow(n) sets the count as `doubler` would.
    """
    folder.mkdir(exist_ok=True)
    total, count = _array("memory.total", [4], state=True), _array("memory.count", [], "s32", state=True)
    add, look, grow = Executable(), Executable(), Executable()
    held = add.donated("f32[4]")
    add.add(
        elementwise("add.f32 %y, %a, %b;", held, held, add.input("f32[4]")), copy(held, add.output("f32[4]"))
    )
    look.add(copy(look.input("f32[4]"), look.output("f32[4]")))
    held = grow.donated("s32[]")
    grow.add(copy(grow.input("s32[]"), held))
    _double_until_1000(grow, held)
    signatures = {
        "add": (add, [total, _array("x", [4])], [total, _array("y", [4])]),
        "look": (look, [total], [_array("y", [4])]),
        "grow": (grow, [count, _array("n", [], "s32")], [count]),
    }
    functions = [
        {
            "name": name,
            "inputs": inputs,
            "outputs": outputs,
            "variants": [_variant(program, folder / f"{name}.xla")],
        }
        for name, (program, inputs, outputs) in signatures.items()
    ]
    safetensors.numpy.save_file({"memory.total": START}, folder / "state.safetensors")
    inner = {"kind": "dict", "keys": ["count", "total"], "children": ["leaf", "leaf"]}
    tree = {"kind": "dict", "keys": ["memory"], "children": [inner]}
    return write_folder(folder, functions, state={"file": "state.safetensors", "tree": tree})
