"""Encoded programs with an HLO module and weights, which the passes need in order to act."""

import dataclasses
import json

import numpy as np

from tests.support.command import BUILD
from tests.support.encode import Executable, elementwise, kernel, thunk
from tests.support.protos import Shape
from tests.support.tensors import numbered, write_tensors
from tests.thunks.hlo import Module

CODE = {
    "negate": "neg.s32 %y, %a;",
    "scramble": "mad.lo.s32 %y, %a, 1664525, 12345;",
    "increment": "add.s32 %y, %a, 1;",
    "add": "add.s32 %y, %a, %b;",
    "mix": "mad.lo.s32 %y, %a, 3, %b;",
    "is-small": "setp.lt.s32 %y, %a, 2;",
    "seven": "mov.b32 %y, 7;",
    "widen": "cvt.s32.s8 %y, %a;",
}


def text_of(buffer):
    return f"{buffer.shape.type}[{','.join(map(str, buffer.shape.dimensions))}]"


def loop(trips, *body):
    return thunk("while", body_thunk_sequence=body, trip_count=trips)


def sliced(source, destination, read, write, shape, work):
    """`work(from, to)` on windows of a shape. `read` and `write` are an offset and a stride, or None."""
    inner = Executable()
    windows = inner.temporary(shape), inner.temporary(shape)
    read, write = (
        each and {"loop_index": 0, "byte_offset": each[0], "byte_stride": each[1]} for each in (read, write)
    )
    return thunk(
        "dynamic_slice_fusion",
        parameters=[{"slice_config": read}],
        results=[{"update_config": write}],
        parameter_buffers=[source],
        result_buffers=[destination],
        slice_allocations=inner.allocations,
        embedded_thunks=[work(*windows)],
    )


class Program(Executable):
    def __init__(self):
        super().__init__()
        self.weights = {}
        self.names = {}
        self.module = Module()
        self.fusions = []

    def weight(self, name, array):
        kind = {"int32": "s32", "int8": "s8"}[array.dtype.name]
        self.weights[name] = array
        self.names[len(self.inputs)] = name
        return self.input(f"{kind}[{','.join(map(str, array.shape))}]")

    def fusion(self, operation, result, *operands, body=None):
        """A kernel from `CODE`, or else from `body`, with an HLO instruction like those of XLA."""
        self.module(operation, text_of(result), *self.module.parameters(*map(text_of, operands)))
        if body:
            return kernel(body, [*operands, result], [result], name=self.end_fusion(result, operands))
        return self._elementwise(CODE[operation], result, operands)

    def addition(self, result, operand, constant):
        self.module("add", "s32[]", *self.module.parameters("s32[]"), self.module.scalar(constant))
        return self._elementwise(f"add.s32 %y, %a, {constant};", result, [operand])

    def end_fusion(self, result, operands):
        name = f"fusion_{len(self.fusions)}"
        self.fusions.append((name, self.module.end(), text_of(result), list(map(text_of, operands))))
        return name

    def _elementwise(self, code, result, operands):
        made = elementwise(code, result, *operands)
        made.thunk_info.profile_annotation = self.end_fusion(result, operands)
        return made

    def function(self, folder, name):
        for fusion, computation, shape, operands in self.fusions:
            parameters = self.module.parameters(*operands)
            self.module("fusion", shape, *parameters, name=fusion, called_computation_ids=[computation])
        self.module.scalar(0)
        module = self.proto.hlo_module_with_config.hlo_module
        module.CopyFrom(self.module.finished())
        for computation in module.computations[:-1]:
            computation.is_fusion_computation = True

        def leaves(prefix, buffers):
            shapes = [Shape.parse(text_of(each)) for each in buffers]
            return [
                {"name": f"{prefix}{i}", "type": each.type, "shape": each.dimensions}
                for i, each in enumerate(shapes)
            ]

        parameters = [self.names.get(i) for i in range(len(self.inputs))]
        return {
            "name": name,
            "inputs": leaves(
                "arg", [each for each, weight in zip(self.inputs, parameters, strict=True) if not weight]
            ),
            "outputs": leaves("out", self.outputs),
            "variants": [{"executable": self.write(folder / f"{name}.xla").name, "parameters": parameters}],
        }


def write_model(folder, **programs):
    weights = {name: array for program in programs.values() for name, array in program.weights.items()}
    write_tensors(folder / "weights.safetensors", weights)
    functions = [program.function(folder, name) for name, program in programs.items()]
    manifest = {
        "format": "xrt-model",
        "version": 1,
        "weights": ["weights.safetensors"],
        "functions": functions,
    }
    (folder / "model.json").write_text(json.dumps(manifest))
    return folder


def described(xrt, model, *options):
    """What `xrt inspect` says, with the passes by name."""
    report = json.loads(xrt.output("inspect", model, "--json", *options))
    return report | {"passes": {each["name"]: each for each in report["passes"]}}


def assert_same_bits(xrt, model, inputs, *options):
    """Graphs give what stream mode does, which is returned."""
    inputs = inputs if isinstance(inputs, dict) else numbered("arg", inputs)
    expected = xrt.run(model, inputs, "--mode", "stream")
    got = xrt.run(model, inputs, "--mode", "graph", *options)
    assert got.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(
            np.frombuffer(got[name].tobytes(), "u1"), np.frombuffer(array.tobytes(), "u1"), name
        )
    return [expected[name] for name in sorted(expected)]


def traced(xrt, folder, *words, **settings):
    """The emulator's record of each operation of a command, and its count of each CUDA call."""
    trace, counts = folder / "trace.jsonl", folder / "counts.json"
    trace.write_text("")
    counts.write_text("")
    environment = {
        f"XRT_EMULATOR_{name}": str(value)
        for name, value in {"TRACE": trace, "COUNTS": counts, **settings}.items()
    }
    dataclasses.replace(xrt, environment=environment).output(*words, "--device", "emulator")
    return list(map(json.loads, trace.read_text().splitlines())), json.loads(counts.read_text())


def graph_work(xrt, folder, model, inputs, **settings):
    """The kernels, copies, fills and library calls in one request's graphs."""
    write_tensors(
        folder / "inputs.safetensors", inputs if isinstance(inputs, dict) else numbered("arg", inputs)
    )
    records, counts = traced(
        xrt, folder, "run", model, "--inputs", folder / "inputs.safetensors", "--mode", "graph", **settings
    )
    work = [
        each
        for each in records
        if "node" in each and each["op"] not in ("empty", "conditional", "child_graph")
    ]
    return work, counts


def calls_of_loading(xrt, folder, model, *prefixes, **settings):
    """How many CUDA calls with each prefix it takes to load every variant of a model."""
    counts = folder / "counts.json"
    counts.write_text("")
    environment = {
        f"XRT_EMULATOR_{name}": str(value) for name, value in {"COUNTS": counts, **settings}.items()
    }
    dataclasses.replace(xrt, program=BUILD / "tests/bin/load_all", environment=environment).output(model)
    calls = json.loads(counts.read_text())
    return [sum(count for name, count in calls.items() if name.startswith(each)) for each in prefixes]
