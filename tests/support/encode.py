"""Builds executables that no compiler will produce on demand. `protos.message` lists the short forms.

program = Executable()
x, y = program.input("f32[4]"), program.output("f32[4]")
program.add(thunk("memzero", dest_buffer=y), elementwise("add.f32 %y, %a, %b;", y, x, y))
(result,) = program.run(xrt, [np.ones(4, np.float32)], "--mode", mode)
"""

import hashlib
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tests.support.command import BUILD, CommandError, Word, Xrt
from tests.support.protos import Buffer, Shape, message
from tests.support.tensors import Tensor, numbered

PINNED_HOST = 5
"""XLA's number for that memory space."""

ENCODED = BUILD / "encoded"
"""Keeps the small executables that tests write, for `make fuzz` and `make reliability` to start from."""

_LARGEST_KEPT = 32 << 10
_PTX_HEADER = ".version 8.0\n.target sm_90a\n.address_size 64\n"


def thunk(kind: str, value: Any = None, /, *, name: str = "", stream: int = 0, **fields: Any) -> Any:
    """A thunk whose field `KIND_thunk` is made from `value` and `fields`."""
    info = {"profile_annotation": name or kind, "execution_stream_id": stream}
    made = message("ThunkProto", thunk_info=info)
    body = getattr(made, f"{kind}_thunk")
    body.MergeFrom(message(body.DESCRIPTOR.name, value, **fields))
    body.SetInParent()
    return made


def copy(source: Buffer, destination: Buffer, **settings: Any) -> Any:
    """A device-to-device copy."""
    fields = {"source_buffer": source, "destination_buffer": destination, "mem_size": source.size}
    return thunk("device_to_device_copy", copy_thunk=fields, **settings)


def ptx_entry(name: str, pointers: int, body: str) -> str:
    """A kernel whose body finds its pointers in %p0, %p1, ... and its thread's index along x in %i.

    It may use %t0-7 (predicates), %r0-15 (32 bits) and %d0-15 (64 bits), or declare more.
    """
    parameters = ", ".join(f".param .u64 p{index}" for index in range(pointers))
    loads = "".join(
        f"ld.param.u64 %p{index}, [p{index}];\ncvta.to.global.u64 %p{index}, %p{index};\n"
        for index in range(pointers)
    )
    return (
        f".visible .entry {name}({parameters})\n{{\n"
        f".reg .pred %t<8>;\n.reg .b32 %i, %r<16>;\n.reg .b64 %p<{pointers + 1}>, %d<16>;\n{loads}"
        "mov.u32 %r0, %ctaid.x;\nmov.u32 %r1, %ntid.x;\nmov.u32 %i, %tid.x;\nmad.lo.u32 %i, %r0, %r1, %i;\n"
        f"{body}\nret;\n}}\n"
    )


def ptx_module(*definitions: str) -> str:
    return _PTX_HEADER + "".join(definitions)


def kernel(
    ptx: str,
    arguments: Sequence[Buffer],
    written: Sequence[Buffer],
    *,
    grid: Any = 1,
    block: Any = 1,
    cluster: Any = None,
    shared: int = 0,
    packing: Any = None,
    **fields: Any,
) -> Any:
    """A custom-kernel thunk. `ptx` is a module with one entry, or only a body for `ptx_entry`."""
    if ".entry" not in ptx:
        ptx = ptx_module(ptx_entry(fields.get("name", "test_kernel"), len(arguments), ptx))
    entry = re.findall(r"\.entry\s+([\w$]+)", ptx)[0]
    loader = {"ptx": ptx, "arity": len(arguments), "kernel_name": entry, "kernel_args_packing_spec": packing}
    launch = {"block_dims": grid, "thread_dims": block, "cluster_dim": cluster, "shared_memory_bytes": shared}
    return thunk(
        "custom_kernel",
        args=arguments,
        written=[argument in written for argument in arguments],
        custom_kernel={"name": entry, "kernel_spec": loader, **launch},
        **{"name": entry, **fields},
    )


def elementwise(code: str, result: Buffer, *operands: Buffer, **fields: Any) -> Any:
    """A kernel in which `code` sets each element %y from the operands' elements %a, %b, ....

    Registers have their elements' width, but 16 bits for bytes. A predicate result is the predicate %y.
    """
    buffers = [*operands, result]
    lines = []
    for index, (buffer, letter) in enumerate(zip(buffers, "abcdefgh"[: len(operands)] + "y", strict=True)):
        bits = buffer.shape.bits
        kind = "pred" if letter == "y" and buffer.shape.type == "pred" else f"b{max(bits, 16)}"
        lines += [f".reg .{kind} %{letter};", f"mad.wide.u32 %p{index}, %i, {bits // 8}, %p{index};"]
        if letter != "y":
            lines.append(f"ld.global.b{bits} %{letter}, [%p{index}];")
        elif kind == "pred":
            lines += [code, "selp.b32 %r0, 1, 0, %y;", f"st.global.b8 [%p{index}], %r0;"]
        else:
            lines += [code, f"st.global.b{bits} [%p{index}], %y;"]
    count = result.size * 8 // result.shape.bits
    block = next(size for size in range(min(count, 128), 0, -1) if count % size == 0)
    return kernel("\n".join(lines), buffers, [result], grid=count // block, block=block, **fields)


def allocation(index: int, size: int, **fields: Any) -> Any:
    return message("BufferAllocationProto", index=index, size=size, **fields)


class Executable:
    """A `GpuExecutableProto` for an H100 in the making. `fields` are more of its fields, such as asm_text."""

    def __init__(self, replicas: int = 1, partitions: int = 1, **fields: Any) -> None:
        self.allocations: list[Any] = []
        self.inputs: list[Buffer] = []
        self.outputs: list[Buffer] = []
        self.proto = message(
            "GpuExecutableProto",
            {
                "module_name": "encoded",
                "hlo_module_with_config": {
                    "hlo_module": {"name": "encoded"},
                    "config": {"replica_count": replicas, "num_partitions": partitions},
                },
                "gpu_compute_capability": {
                    "cuda_compute_capability": {"major": 9, "feature_extension": "ACCELERATED_FEATURES"}
                },
                **fields,
            },
        )

    def _allocate(self, shape: str, memory_space: int, **flags: Any) -> Buffer:
        buffer = Buffer(len(self.allocations), Shape.parse(shape, memory_space))
        self.allocations.append(allocation(buffer.allocation, buffer.size, color=memory_space, **flags))
        return buffer

    def input(self, shape: str, memory_space: int = 0) -> Buffer:
        flags = {"is_entry_computation_parameter": True, "parameter_number": len(self.inputs)}
        self.inputs.append(self._allocate(shape, memory_space, **flags))
        return self.inputs[-1]

    def output(self, shape: str, memory_space: int = 0) -> Buffer:
        self.outputs.append(self._allocate(shape, memory_space, maybe_live_out=True))
        return self.outputs[-1]

    def donated(self, shape: str) -> Buffer:
        """The next input and also the next output, updated in place."""
        self.outputs.append(self.input(shape))
        self.allocations[-1].maybe_live_out = True
        return self.outputs[-1]

    def temporary(self, shape: str, memory_space: int = 0) -> Buffer:
        return self._allocate(shape, memory_space)

    def constant(self, shape: str, content: Tensor) -> Buffer:
        buffer = self._allocate(shape, 0, is_constant=True)
        self.proto.constants.append(
            message(
                "ConstantInfoProto",
                symbol_name=f"buffer_for_constant_{buffer.allocation}",
                content={"data": content.tobytes()},
                allocation_index=buffer.allocation,
            )
        )
        return buffer

    def add(self, *thunks: Any) -> None:
        self.proto.thunks.extend(thunks)

    def _output_entry(self, index: int, buffer: Buffer) -> dict[str, Any]:
        place = self.allocations[buffer.allocation]
        alias = {"parameter_number": place.parameter_number} if place.is_entry_computation_parameter else None
        info = {"allocation_index": buffer.allocation, "alias_config": alias}
        return {"shape_index": [index], "output_info": info}

    def finished(self) -> Any:
        """The whole message, for a test that goes on to damage it."""
        return message(
            "GpuExecutableProto",
            self.proto,
            program_shape={"parameters": self.inputs, "result": self.outputs},
            buffer_allocations=self.allocations,
            output_info_map=[self._output_entry(*entry) for entry in enumerate(self.outputs)],
        )

    def write(self, path: Path) -> Path:
        content = self.finished().SerializeToString()
        path.write_bytes(content)
        if len(content) <= _LARGEST_KEPT:
            ENCODED.mkdir(exist_ok=True)
            (ENCODED / f"{hashlib.sha256(content).hexdigest()[:16]}.xla").write_bytes(content)
        return path

    def run(self, xrt: Xrt, inputs: Sequence[Tensor] = (), *options: Word) -> list[Tensor]:
        """The outputs of `xrt run`. A failure raises `CommandError` with the command's message."""
        with tempfile.TemporaryDirectory() as folder:
            outputs = xrt.run(self.write(Path(folder) / "model.xla"), numbered("arg", inputs), *options)
        return [outputs[f"out{index}"] for index in range(len(outputs))]

    def refusal(self, xrt: Xrt, inputs: Sequence[Tensor] = (), *options: Word) -> str:
        """The message of an `xrt run` that must fail, and not by crashing."""
        try:
            self.run(xrt, inputs, *options)
        except CommandError as error:
            if not str(error).startswith("exit 1: xrt"):
                raise
            return str(error)
        raise AssertionError("the executable ran, and should have been refused")
