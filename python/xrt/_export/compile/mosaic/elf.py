"""The parts of 64-bit ELF files that Mosaic's host objects and cubins need."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

_SYMBOL_TABLE, _RELOCATIONS, _NO_BITS = 2, 4, 8
_ALLOCATED, _EXECUTABLE = 2, 4


class Section(NamedTuple):
    name_offset: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int

    @property
    def is_allocated(self) -> bool:
        return bool(self.flags & _ALLOCATED)

    @property
    def is_code(self) -> bool:
        return bool(self.flags & _EXECUTABLE)


class Symbol(NamedTuple):
    name: str
    section: int
    """0 for an import."""
    offset: int


class Relocation(NamedTuple):
    section: int
    offset: int
    type: int
    symbol: int
    addend: int


class Elf:
    def __init__(self, data: bytes) -> None:
        if not data.startswith(b"\x7fELF\x02\x01"):
            raise ValueError("Mosaic's code is not a 64-bit ELF file")
        self._data = data
        self.machine, table, self._flags, size, count, self._names = struct.unpack_from(
            "<H20xQI6xHHH", data, 18
        )
        self.sections = [
            Section(*struct.unpack_from("<IIQQQQIIQQ", data, table + i * size)) for i in range(count)
        ]

    def contents(self, section: Section) -> bytes:
        return (
            bytes(section.size) if section.type == _NO_BITS else self._data[section.offset :][: section.size]
        )

    def _text(self, table: int, offset: int) -> str:
        start = self.sections[table].offset + offset
        return self._data[start : self._data.index(0, start)].decode()

    def symbols(self) -> list[Symbol]:
        table = next(each for each in self.sections if each.type == _SYMBOL_TABLE)
        entries = struct.iter_unpack("<I2xHQ8x", self.contents(table))
        return [Symbol(self._text(table.link, name), section, offset) for name, section, offset in entries]

    def relocations(self) -> Iterator[Relocation]:
        for table in self.sections:
            if table.type == _RELOCATIONS:
                for entry in struct.iter_unpack("<QIIq", self.contents(table)):
                    yield Relocation(table.info, *entry)

    def cuda_architecture(self) -> int:
        """Such as 90. It moved to the flags' second byte in version 8 of CUDA's ABI."""
        return int(self._flags >> 8 if self._data[8] >= 8 else self._flags) & 0xFF

    def cuda_parameter_sizes(self, kernel: str) -> list[int]:
        """From the kernel's records: a format, an attribute, and two bytes of value or of length."""
        has_length, parameter_info = 4, 0x17
        named = (
            each
            for each in self.sections
            if self._text(self._names, each.name_offset) == f".nv.info.{kernel}"
        )
        records, at, sizes = self.contents(next(named)), 0, {}
        while at < len(records):
            form, attribute, length = struct.unpack_from("<BBH", records, at)
            if attribute == parameter_info:
                ordinal, details = struct.unpack_from("<4xH2xI", records, at + 4)
                sizes[ordinal] = details >> 18
            at += 4 + (length if form == has_length else 0)
        return [sizes[ordinal] for ordinal in sorted(sizes)]
