"""Field tables: what a protobuf schema puts on the wire, in a form that people and `diff` can read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto

RELEASES = Path(__file__).parent / "releases"

ROOTS = (
    "xla.gpu.GpuExecutableProto",
    "xla.ExecutableAndOptionsProto",
    "xla.SplitProtoManifest",
    "xla.ifrt.SerializedXlaExecutableMetadata",
)
# Large, ever-changing, and of no consequence to a runtime.
_NOT_FOLLOWED = ("xla.DebugOptions", "xla.BufferAssignmentProto", "xla.cpu.CompilationResultProto")


@dataclass(frozen=True)
class Field:
    """A field of a message, or a value of an enum (which has no type)."""

    name: str
    type: str = ""
    repeated: bool = False

    def __str__(self) -> str:
        return f"{self.name} {self.type}{'[]' * self.repeated}".strip()


@dataclass(frozen=True)
class Definition:
    kind: str
    """Either "message" or "enum"."""
    fields: dict[int, Field]


Table = dict[str, Definition]


def _field(field: Any) -> Field:
    scalar = FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
    return Field(field.name, field.type_name[1:] or scalar, field.label == field.LABEL_REPEATED)


def _definitions(scope: str, messages: Any, enums: Any) -> Iterator[tuple[str, Definition]]:
    for enum in enums:
        yield (
            f"{scope}.{enum.name}",
            Definition("enum", {value.number: Field(value.name) for value in enum.value}),
        )
    for message in messages:
        name = f"{scope}.{message.name}"
        yield name, Definition("message", {field.number: _field(field) for field in message.field})
        yield from _definitions(name, message.nested_type, message.enum_type)


def from_descriptors(files: Iterable[Any]) -> Table:
    """Every definition in some `FileDescriptorProto`s."""
    return dict(
        entry for file in files for entry in _definitions(file.package, file.message_type, file.enum_type)
    )


def reachable(table: Table, roots: Iterable[str] = ROOTS) -> Table:
    found: Table = {}
    pending = list(roots)
    while pending:
        name = pending.pop()
        if name in table and name not in found and name not in _NOT_FOLLOWED:
            found[name] = table[name]
            pending += [field.type for field in table[name].fields.values()]
    return found


def paired(left: Table, right: Table, roots: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """The definitions that the same field numbers lead to in two tables, whatever their names."""
    found: set[tuple[str, str]] = set()
    pending = list(roots)
    while pending:
        ours, theirs = pair = pending.pop()
        if pair in found or ours not in left or theirs not in right or left[ours].kind != right[theirs].kind:
            continue
        found.add(pair)
        for number in left[ours].fields.keys() & right[theirs].fields.keys():
            pending.append((left[ours].fields[number].type, right[theirs].fields[number].type))
    return sorted(found)


def wire_form(table: Table, field: Field) -> str:
    """A field's type without the name of its message or enum."""
    kind = table[field.type].kind if field.type in table else "message" if "." in field.type else field.type
    return kind + "[]" * field.repeated


def releases() -> list[str]:
    """The JAX releases that have a stored table, oldest first."""
    return sorted(
        (path.stem for path in RELEASES.glob("*.txt")), key=lambda name: list(map(int, name.split(".")))
    )


def save(release: str, table: Table) -> None:
    lines = []
    for name, definition in sorted(table.items()):
        lines.append(f"{definition.kind} {name}")
        lines += [f" {number} {field}" for number, field in sorted(definition.fields.items())]
    (RELEASES / f"{release}.txt").write_text("\n".join(lines) + "\n")


def load(release: str) -> Table:
    table: Table = {}
    for line in (RELEASES / f"{release}.txt").read_text().splitlines():
        first, name, *rest = line.split()
        if not line.startswith(" "):
            definition = table[name] = Definition(first, {})
            continue
        spelled = "".join(rest)
        definition.fields[int(first)] = Field(name, spelled.removesuffix("[]"), spelled.endswith("[]"))
    return table
