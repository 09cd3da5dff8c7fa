"""Builds small HLO modules."""

import numpy as np

from tests.support.protos import message


class Module:
    def __init__(self, name="on_host"):
        self.name = name
        self.computations = []
        self.instructions = []
        self.shapes = {}

    def __call__(self, opcode, shape, *operands, **fields):
        """Adds an instruction and returns its id."""
        identity = len(self.shapes)
        self.shapes[identity] = shape
        self.instructions.append(
            {
                "name": f"{opcode}.{identity}",
                "opcode": opcode,
                "shape": shape,
                "id": identity,
                "operand_ids": operands,
                **fields,
            }
        )
        return identity

    def parameters(self, *shapes):
        return [self("parameter", shape, parameter_number=index) for index, shape in enumerate(shapes)]

    def scalar(self, value):
        if isinstance(value, float):
            return self("constant", "f32[]", literal={"shape": "f32[]", "f32s": np.float32(value).tobytes()})
        assert 0 <= value < 128, "one byte of varint"
        return self("constant", "s32[]", literal={"shape": "s32[]", "s32s": bytes([value])})

    def end(self):
        """Ends a computation, whose root is its last instruction, and returns its id."""
        identity = len(self.computations)
        root = self.instructions[-1]["id"]
        self.computations.append({"id": identity, "instructions": self.instructions, "root_id": root})
        self.instructions = []
        return identity

    def finished(self):
        entry = self.end()
        return message(
            "HloModuleProto", name=self.name, computations=self.computations, entry_computation_id=entry
        )
