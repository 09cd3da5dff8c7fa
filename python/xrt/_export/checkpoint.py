"""Safetensors checkpoints, whole or sharded, as the source of weights that are given as shapes."""

import difflib
import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from xrt._export import tensor_files
from xrt._export.deferred import Deferred

Checkpoint = str | os.PathLike[str] | Mapping[str, Any]


def _shards(index: Path) -> list[Path]:
    try:
        names = set(json.loads(index.read_bytes())["weight_map"].values())
        if all(Path(name).name == name for name in names):
            return [index.parent / name for name in sorted(names)]
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise ValueError(f'{index} must be JSON whose "weight_map" names files in the same folder')


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return _shards(path) if path.suffix == ".json" else [path]
    indexes = sorted(path.glob("*.safetensors.index.json"))
    if len(indexes) > 1:
        raise ValueError(f"{path} has several checkpoints; name one of {[each.name for each in indexes]}")
    if files := _shards(indexes[0]) if indexes else sorted(path.glob("*.safetensors")):
        return files
    raise FileNotFoundError(f"{path} has no safetensors file")


def read_checkpoint(path: str | os.PathLike[str]) -> dict[str, Deferred]:
    """The arrays of a safetensors file, an index of shards, or a folder with either. None is read yet."""
    arrays: dict[str, Deferred] = {}
    for file in _files(Path(path).absolute()):
        found = tensor_files.read(file)
        if repeated := sorted(found.keys() & arrays.keys()):
            raise ValueError(
                f"{repeated[0]} is in {file} and in another file; name the checkpoint's own file"
            )
        arrays |= found
    return arrays


def _is_float(dtype: Any) -> bool:
    return "float" in dtype.name


def find(arrays: Mapping[str, Any], name: str, path: str) -> str:
    """A weight's key in the checkpoint: its name or its path in the argument, with dots or slashes."""
    for key in (name, name.replace(".", "/"), path, path.replace(".", "/")):
        if key in arrays:
            return key
    close = difflib.get_close_matches(path, list(arrays), 3, 0.3)
    hint = f"; the nearest names are {', '.join(close)}" if close else ""
    raise ValueError(f"the checkpoint has no array for the weight {name}{hint}")


def convert(arrays: Mapping[str, Any], key: str, name: str, shape: tuple[int, ...], dtype: Any) -> Deferred:
    """The array under a key, as the weight of that name, shape and type."""
    value = arrays[key]
    found = value if isinstance(value, Deferred) else Deferred(value.shape, value.dtype, lambda: value)
    as_bytes = np.dtype(np.uint8), (math.prod(shape) * dtype.itemsize,)
    if tensor_files.is_stored_as_bytes(dtype) and (found.dtype, found.shape) == as_bytes:
        return Deferred(shape, dtype, lambda: (piece.view(dtype) for piece in found.pieces()))
    if found.shape != shape or not (found.dtype == dtype or (_is_float(found.dtype) and _is_float(dtype))):
        raise ValueError(
            f"the weight {name} is {dtype}{list(shape)}, but {key} in the checkpoint is "
            f"{found.dtype}{list(found.shape)}; convert it with xrt.read_checkpoint"
        )
    return found.astype(dtype)
