"""Finds the protobuf descriptors that are compiled into jaxlib and JAX's CUDA plugin."""

import importlib.metadata
import mmap
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto

_LIBRARIES = ("libjax_common.so", "xla_cuda_plugin.so")
# A FileDescriptorProto starts with its name (field 1), then the tag of its package (field 2).
_START = re.compile(rb"\n([\x08-\x7f])((?:xla|tsl|google|third_party)/[\w/]+\.proto)\x12")
# Its other tags. Fields come in the order of their numbers, and nothing marks the end.
_SIZED_TAGS = b"\x12\x1a\x22\x2a\x32\x3a\x42"


def installed_libraries() -> tuple[str, list[Path]]:
    """This Python's JAX release, and its libraries: jaxlib writes the IFRT header, the plugin the rest."""
    for plugin in importlib.metadata.distributions():
        if re.fullmatch(r"jax[-_]cuda\d+[-_]pjrt", plugin.name):
            files = [*(importlib.metadata.files("jaxlib") or []), *(plugin.files or [])]
            return plugin.version, [Path(file.locate()) for file in files if file.name in _LIBRARIES]
    raise SystemExit("This Python has no CUDA plugin for JAX. Install jax-cuda13-pjrt.")


def _varint(data: mmap.mmap, position: int) -> tuple[int, int]:
    value = shift = 0
    while data[position] & 0x80:
        value |= (data[position] & 0x7F) << shift
        position, shift = position + 1, shift + 7
    return value | data[position] << shift, position + 1


def descriptors(library: Path) -> Iterator[Any]:
    """Each `FileDescriptorProto`, as far as its definitions and options."""
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for match in list(_START.finditer(data)):
            if match[1][0] != len(match[2]):
                continue
            end, previous_tag = match.end() - 1, 0
            while data[end] in _SIZED_TAGS and data[end] >= previous_tag:
                previous_tag = data[end]
                size, end = _varint(data, end + 1)
                end += size
            yield FileDescriptorProto.FromString(data[match.start() : end])
