"""Encodes the folders in tests/fixtures/runner, whose programs show what the runner gave them.

They call themselves independent though they are not, so that a test can see the padding.
"""

import json

import numpy as np

from tests.multi.programs import SUM, collective, manual
from tests.support import encode
from tests.support.cases import FIXTURES
from tests.support.tensors import write_tensors

ADD = "add.s32 %y, %a, %b;"


def tensor(name, *shape, type="s32", **more):
    return {"name": name, "type": type, "shape": list(shape), **more}


def variant(folder, name, program, **more):
    program.write(folder / f"{name}.xla")
    return {"executable": f"{name}.xla", "parameters": [None] * len(program.inputs), **more}


def function(folder, name, program, inputs, outputs):
    return {"name": name, "inputs": inputs, "outputs": outputs, "variants": [variant(folder, name, program)]}


def echo(folder, name, layout, sizes, **claims):
    """Gives x back, and as `seen` the first 32 elements of its buffer."""
    variants = []
    for batch, length in sizes:
        program = encode.Executable()
        shape = f"s32[{batch},{length}]{layout}"
        x, y, seen = program.input(shape), program.output(shape), program.output("s32[32]")
        program.add(encode.copy(x, y), encode.thunk("memzero", dest_buffer=seen))
        program.add(encode.copy(x, seen.view(shape)))
        variants.append(
            variant(folder, f"{name}.{batch}x{length}", program, sizes={"batch": batch, "length": length})
        )
    outputs = [tensor("y", "batch", "length"), tensor("seen", 32)]
    return {
        "name": name,
        "inputs": [tensor("x", "batch", "length")],
        "outputs": outputs,
        "variants": variants,
        **claims,
    }


def sizes(folder):
    padded = {"independent": ["batch"], "padding": {"length": "zero"}}
    program = encode.Executable()
    program.add(encode.copy(program.input("s4[4]"), program.output("s4[4]")))
    return [
        echo(folder, "padded", "", [(4, 8), (2, 3), (4, 3)], **padded),
        echo(folder, "transposed", "{0,1}", [(4, 8)], **padded),
        echo(folder, "mixing", "", [(2, 3), (4, 3)], reasons={"batch": "it takes a mean"}),
        function(folder, "narrow", program, [tensor("x", 4, type="s4")], [tensor("y", 4, type="s4")]),
    ]


def state(folder):
    total, x, result = tensor("total", 4, state=True), tensor("x", 4), tensor("result", 4)
    count = tensor("count", 2, 3, state=True)

    add = encode.Executable()
    held, given, out = add.donated("s32[4]"), add.input("s32[4]"), add.output("s32[4]")
    add.add(encode.elementwise(ADD, held, held, given), encode.copy(held, out))

    # Its new value is in another buffer, as when XLA declines a donation.
    double = encode.Executable()
    held = double.input("s32[4]")
    double.add(encode.elementwise(ADD, double.output("s32[4]"), held, held))

    replace = encode.Executable()
    replace.add(encode.copy(replace.input("s32[4]"), replace.output("s32[4]")))

    peek = encode.Executable()
    peek.add(encode.copy(peek.input("s32[2,3]{0,1}"), peek.output("s32[2,3]{0,1}")))

    spin = encode.Executable()
    held, goes_on, flag = spin.donated("s32[4]"), spin.input("pred[]"), spin.temporary("pred[]")
    loop = encode.thunk(
        "while",
        condition_result_buffer_index=flag,
        condition_thunk_sequence={"thunks": [encode.copy(goes_on, flag)]},
        body_thunk_sequence={"thunks": [encode.elementwise("add.s32 %y, %a, 1;", held, held)]},
    )
    spin.add(loop)

    write_tensors(folder / "state.safetensors", {"total": np.arange(1, 5, dtype=np.int32)})
    return [
        function(folder, "add", add, [total, x], [total, result]),
        function(folder, "double", double, [total], [total]),
        function(folder, "replace", replace, [x], [total]),
        function(folder, "peek", peek, [count], [tensor("result", 2, 3)]),
        function(folder, "spin", spin, [total, tensor("goes_on", type="pred")], [total]),
    ]


def fed(folder):
    """Changes its state, and then takes an item from the infeed."""
    program = encode.Executable()
    held = program.donated("s32[4]")
    program.add(encode.elementwise("add.s32 %y, %a, 1;", held, held))
    program.add(encode.thunk("infeed", dest_slices=[program.output("s32[4]")]))
    total = tensor("total", 4, state=True)
    return [function(folder, "take", program, [total], [total, tensor("item", 4)])]


def sharded(folder):
    """Each of two ranks adds the sum of both rows of x to its row of the state."""
    program = manual(partitions=2)
    held, given, out = program.donated("s32[4]"), program.input("s32[4]"), program.output("s32[4]")
    program.add(collective("all_reduce", (given, out), reduction_kind=SUM))
    program.add(encode.elementwise(ADD, held, held, out), encode.copy(held, out))
    write_tensors(folder / "state.safetensors", {"total": np.arange(8, dtype=np.int32).reshape(2, 4)})
    total = tensor("total", 2, 4, state=True)
    return [function(folder, "add", program, [total, tensor("x", 2, 4)], [total, tensor("result", 2, 4)])]


def main():
    for make in (sizes, state, fed, sharded):
        folder = FIXTURES / "runner" / make.__name__
        folder.mkdir(parents=True, exist_ok=True)
        manifest = {"format": "xrt-model", "version": 2, "weights": [], "functions": make(folder)}
        if (folder / "state.safetensors").exists():
            manifest["state"] = {"file": "state.safetensors"}
        (folder / "model.json").write_text(json.dumps(manifest) + "\n")


if __name__ == "__main__":
    main()
