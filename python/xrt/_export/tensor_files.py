"""Safetensors files with checksums, read and written a piece at a time.

The safetensors package holds a whole file in memory to write it, and a whole array to read it.
"""

import json
import os
import struct
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import xxhash
from numpy.typing import NDArray

from xrt._export.deferred import Deferred
from xrt._signature import dtype_named

_CHECKSUM = "xrt.xxh3."
_METADATA = "__metadata__"
_UNKNOWN = "0" * 16
_PIECE_BYTES = 16 << 20
_ALIGNMENT = 64

_DTYPES = {
    stored: dtype_named(name)
    for stored, name in {
        "BOOL": "pred",
        "BF16": "bf16",
        "C64": "c64",
        "F8_E5M2": "f8e5m2",
        "F8_E4M3": "f8e4m3fn",
        "F8_E5M2FNUZ": "f8e5m2fnuz",
        "F8_E4M3FNUZ": "f8e4m3fnuz",
        "F8_E8M0": "f8e8m0fnu",
        **{f"F{bits}": f"f{bits}" for bits in (16, 32, 64)},
        **{f"I{bits}": f"s{bits}" for bits in (8, 16, 32, 64)},
        **{f"U{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
    }.items()
}
_STORED_TYPES = {dtype: stored for stored, dtype in _DTYPES.items()}


def is_stored_as_bytes(dtype: Any) -> bool:
    return dtype not in _STORED_TYPES


class Writer:
    """Writes the arrays first, and the header once their checksums and the model's id are known."""

    def __init__(self, path: Path, arrays: Mapping[str, Deferred]) -> None:
        if _METADATA in arrays:
            raise ValueError(f"safetensors reserves the name {_METADATA}; rename that argument")
        self._path = path
        # Wide types go first, so that each array is aligned to its type with no gaps, which the format bars.
        self._arrays = dict(sorted(arrays.items(), key=lambda item: (-item[1].dtype.itemsize, item[0])))
        self._metadata: dict[str, str] = {}
        self.checksums = dict.fromkeys(self._arrays, _UNKNOWN)

    def _header(self, model_id: str) -> bytes:
        checksums = {_CHECKSUM + name: checksum for name, checksum in self.checksums.items()}
        header: dict[str, Any] = {_METADATA: {"xrt.id": model_id, **self._metadata, **checksums}}
        start = 0
        for name, array in self._arrays.items():
            header[name] = {
                "dtype": _STORED_TYPES.get(array.dtype, "U8"),
                "shape": [array.nbytes] if is_stored_as_bytes(array.dtype) else array.shape,
                "data_offsets": [start, start + array.nbytes],
            }
            start += array.nbytes
        text = json.dumps(header, separators=(",", ":")).encode()
        text += b" " * (-(8 + len(text)) % _ALIGNMENT)
        return struct.pack("<Q", len(text)) + text

    def write_arrays(self, holes: Container[str], show: Callable[[int, int], None]) -> None:
        """The arrays in `holes` take no room on disk. Their checksums do not match, so they never run."""
        if any(name in holes for name in self._arrays):
            self._metadata["xrt.shapes_only"] = "true"
        done, total = 0, sum(array.nbytes for array in self._arrays.values())
        with self._path.open("xb") as file:
            file.seek(len(self._header(_UNKNOWN)))
            for name, array in self._arrays.items():
                if name in holes:
                    file.truncate(file.seek(array.nbytes, os.SEEK_CUR))
                    continue
                checksum = xxhash.xxh3_64()
                for piece in array.pieces():
                    data = piece.view(np.uint8).data
                    checksum.update(data)
                    done += file.write(data)
                    show(done, total)
                self.checksums[name] = checksum.hexdigest()

    def write_header(self, model_id: str) -> None:
        with self._path.open("r+b") as file:
            file.write(self._header(model_id))


def model_id(writers: Iterable[Writer]) -> str:
    return str(xxhash.xxh3_64_hexdigest(json.dumps([writer.checksums for writer in writers]).encode()))


def _version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns


def read(path: Path) -> dict[str, Deferred]:
    with path.open("rb") as file:
        version = _version(os.fstat(file.fileno()))
        try:
            # The library checks the header against the file, but does not tell where an array lies.
            with safetensors.safe_open(path, "numpy"):
                pass
        except safetensors.SafetensorError as error:
            raise ValueError(f"{path} is not a whole safetensors file: {error}") from None
        header = json.loads(file.read(struct.unpack("<Q", file.read(8))[0]))
        data_start = file.tell()
    metadata = header.pop(_METADATA, None) or {}

    def pieces(name: str) -> Iterator[NDArray[Any]]:
        start, end = header[name]["data_offsets"]
        checksum = xxhash.xxh3_64()
        with path.open("rb") as file:
            file.seek(data_start + start)
            for offset in range(start, end, _PIECE_BYTES):
                data = file.read(min(_PIECE_BYTES, end - offset))
                if _version(os.fstat(file.fileno())) != version:
                    raise ValueError(f"{path} has changed since it was opened")
                checksum.update(data)
                yield np.frombuffer(data, _DTYPES[header[name]["dtype"]])
        if metadata.get(_CHECKSUM + name, checksum.hexdigest()) != checksum.hexdigest():
            raise ValueError(f"{name} in {path} does not match its checksum; the file is damaged")

    def deferred(name: str) -> Deferred:
        if (stored := header[name]["dtype"]) not in _DTYPES:
            raise ValueError(f"{name} in {path} has the type {stored}, which xrt does not read")
        return Deferred(header[name]["shape"], _DTYPES[stored], lambda: pieces(name))

    return {name: deferred(name) for name in header}
