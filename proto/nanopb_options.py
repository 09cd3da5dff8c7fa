"""Write the nanopb options that turn every field of unbounded size into a view of the file.

usage: nanopb_options.py DESCRIPTOR_SET OUT
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field

# Messages that stay encoded until a decoder asks for them: they nest, or their type differs by release.
DEFERRED = {
    ".xla.BufferAllocationSliceProto",
    ".xla.ShapedSliceProto",
    ".xla.ShapeProto",
    ".xla.LiteralProto",
    ".xla.HloModuleProto",
    ".xla.HloModuleProtoWithConfig",
    ".xla.ThunkProto",
    ".xla.ThunkSequenceProto",
    ".xla.AttributesMapProto",
    ".tensorflow.CondContextDef",
    ".tensorflow.WhileContextDef",
}
VIEW = "type:FT_CALLBACK type_override:TYPE_BYTES callback_datatype:"


def field_options(field: Field) -> str | None:
    has_length = field.type in (Field.TYPE_STRING, Field.TYPE_BYTES, Field.TYPE_MESSAGE)
    if field.label == Field.LABEL_REPEATED:
        return VIEW + '"xrt_pb_list"' if has_length else 'type:FT_CALLBACK callback_datatype:"xrt_pb_numbers"'
    if has_length and (field.type != Field.TYPE_MESSAGE or field.type_name in DEFERRED):
        return VIEW + '"xrt_bytes"'
    return None


def message_options(scope: str, message: DescriptorProto) -> Iterator[str]:
    name = f"{scope}.{message.name}"
    for field in message.field:
        if options := field_options(field):
            yield f"{name}.{field.name} {options}"
    for nested in message.nested_type:
        yield from message_options(name, nested)


def main(descriptor_set: str, out: str) -> None:
    lines = [
        '* include:"runtime/formats/field.h" callback_function:"xrt_pb_collect"',
        "xla.ThunkProto skip_message:true",  # Its case picks a row of the thunk table.
    ]
    for file in FileDescriptorSet.FromString(Path(descriptor_set).read_bytes()).file:
        for message in file.message_type:
            lines += message_options(file.package, message)
    Path(out).write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
