"""Makes the messages of proto/ from plain Python values, with the descriptors that the build wrote."""

import dataclasses
import functools
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import Message

from tests.support.command import BUILD


@dataclass(frozen=True)
class Shape:
    type: str
    dimensions: tuple[int, ...]
    minor_to_major: tuple[int, ...]
    memory_space: int = 0

    @staticmethod
    def parse(text: str, memory_space: int = 0) -> "Shape":
        """XLA's notation: "f32[]", "bf16[2,3]", or with a layout "f32[2,3]{0,1}"."""
        match = re.fullmatch(r"(\w+)\[([-\d, ]*)\](?:\{([\d, ]*)\})?", text)
        if not match:
            raise ValueError(f'"{text}" is not a shape such as "f32[2,3]"')
        dimensions, order = (tuple(map(int, re.findall(r"-?\d+", part or ""))) for part in match.group(2, 3))
        return Shape(match[1], dimensions, order or tuple(reversed(range(len(dimensions)))), memory_space)

    @property
    def bits(self) -> int:
        digits = re.search(r"\d+", self.type)
        return int(digits[0]) if digits else {"pred": 8, "token": 0}[self.type]

    @property
    def size(self) -> int:
        return (math.prod(self.dimensions) * self.bits + 7) // 8


@dataclass(frozen=True)
class Buffer:
    """A shaped slice of an allocation."""

    allocation: int
    shape: Shape
    offset: int = 0

    @property
    def size(self) -> int:
        return self.shape.size

    def view(self, shape: str, offset: int = 0) -> "Buffer":
        """The bytes from `offset` on, as another shape. Nothing checks that they exist."""
        return dataclasses.replace(self, shape=Shape.parse(shape), offset=self.offset + offset)


@functools.cache
def descriptors() -> list[Any]:
    return list(descriptor_pb2.FileDescriptorSet.FromString((BUILD / "proto" / "xla.desc").read_bytes()).file)


@functools.cache
def pool() -> Any:
    made = descriptor_pool.DescriptorPool()
    for file in descriptors():
        made.Add(file)
    return made


def _shape_fields(value: Any) -> Mapping[str, Any]:
    if isinstance(value, list | tuple):
        return {"element_type": "tuple", "tuple_shapes": value}
    shape = Shape.parse(value) if isinstance(value, str) else getattr(value, "shape", value)
    layout = {
        "minor_to_major": shape.minor_to_major,
        "element_size_in_bits": shape.bits if shape.bits < 8 else 0,
        "memory_space": shape.memory_space,
    }
    return {"element_type": shape.type, "dimensions": shape.dimensions, "layout": layout}


def _fields_of(descriptor: Any, value: Any) -> Mapping[Any, Any]:
    """The fields that a short form stands for."""
    if descriptor.name == "ShapeProto":
        return _shape_fields(value)
    if descriptor.name == "BufferAllocationSliceProto":
        return {
            "buffer_allocation_index": value.allocation,
            "offset": value.offset,
            "size": value.size,
            "element_type": value.shape.type,
        }
    if descriptor.name == "ShapedSliceProto":
        return {"slice": value, "shape": value}
    if descriptor.name == "Dim3DProto":
        return dict(zip("xyz", [*([value] if isinstance(value, int) else value), 1, 1], strict=False))
    if len(descriptor.fields) == 1:
        return {descriptor.fields[0].name: value}
    if isinstance(value, tuple):
        return {field.name: part for field, part in zip(descriptor.fields, value, strict=True)}
    raise TypeError(f"a {descriptor.name} cannot be made from {value!r}")


def _scalar(field: Any, value: Any) -> Any:
    if field.enum_type and isinstance(value, str):
        names = field.enum_type.values_by_name
        return names[value if value in names else value.upper()].number
    return value.SerializeToString() if isinstance(value, Message) else value


def _varint(value: int) -> bytes:
    return bytes([value & 0x7F | 0x80]) + _varint(value >> 7) if value > 0x7F else bytes([value])


def raw_field(number: int, value: int | bytes) -> bytes:
    """One field on the wire: a varint, or length-delimited bytes."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value % 2**64)
    return _varint(number << 3 | 2) + _varint(len(value)) + value


def _fill(target: Any, value: Any) -> None:
    target.SetInParent()
    if value is None:
        return
    if isinstance(value, bytes) or getattr(value, "DESCRIPTOR", None) is target.DESCRIPTOR:
        target.MergeFromString(value if isinstance(value, bytes) else value.SerializeToString())
        return
    fields = value if isinstance(value, Mapping) else _fields_of(target.DESCRIPTOR, value)
    for name, content in fields.items():
        if isinstance(name, int):
            target.MergeFromString(raw_field(name, content))
        elif content is not None:
            _set(target, target.DESCRIPTOR.fields_by_name[name], content)


def _set(target: Any, field: Any, content: Any) -> None:
    place = getattr(target, field.name)
    if field.is_repeated and field.message_type:
        for item in content.items() if isinstance(content, Mapping) else content:
            _fill(place.add(), item)
    elif field.is_repeated:
        place.extend(_scalar(field, item) for item in content)
    elif field.message_type:
        _fill(place, content)
    else:
        setattr(target, field.name, _scalar(field, content))


def message(name: str, value: Any = None, /, **fields: Any) -> Any:
    """The message `xla.NAME`, from `value` and then `fields`. Wherever a message is wanted, give:

    - a dict of its fields, in which a number as key adds a field that proto/ lacks; a message; its bytes;
    - a `Buffer` for a slice, a shaped slice or a shape; "f32[2,3]" for a shape; a list for a tuple shape;
    - a number or a tuple for launch dimensions;
    - for a message of one field, that field's value, so a list of thunks is a sequence;
    - a tuple of all its fields in order, so a dict serves for a list of key and value entries.

    None leaves a field out, or in a list makes an empty message. Enums go by name, and a `bytes` field
    also takes a message.
    """
    made = message_factory.GetMessageClass(pool().FindMessageTypeByName(f"xla.{name}"))()
    _fill(made, value)
    _fill(made, fields)
    return made
