"""The weights of all functions, each stored once."""

import hashlib
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from xrt._export.arguments import is_key
from xrt._library import lib
from xrt._signature import type_name


def _as_bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    return array.reshape(-1).view(np.uint8)


def _has_own_type(array: NDArray[Any]) -> bool:
    name = type_name(array.dtype).encode()
    return any(lib.type_name(number) == name and lib.safetensors_type_name(number) for number in range(64))


class Weights:
    def __init__(self) -> None:
        self.arrays: dict[str, NDArray[Any]] = {}
        self._seen: dict[
            tuple[int, Any], tuple[Any, str]
        ] = {}  # Holds each value, so that its id stays its own.
        self._names: dict[tuple[Any, ...], list[str]] = {}  # By content.

    def add(self, value: Any, dtype: Any, name: str | None) -> str:
        """Returns the name in the file. A closed-over array has none, and takes that of any equal weight.

        Two named weights stay apart even if they are equal, as they may be replaced by trained ones.
        """
        if (id(value), dtype) not in self._seen:
            array = np.asarray(jax.random.key_data(value) if is_key(value) else value, dtype, order="C")
            content = (array.dtype, array.shape, hashlib.sha256(_as_bytes(array).data).digest())
            equals = self._names.setdefault(content, [])
            chosen = equals[0] if equals and name is None else name or f"closed_over.{len(self.arrays)}"
            while chosen in self.arrays and chosen not in equals:
                chosen += "_"
            equals.append(chosen)
            self.arrays.setdefault(chosen, array)
            self._seen[id(value), dtype] = value, chosen
        return self._seen[id(value), dtype][1]

    def save(self, path: Path) -> None:
        stored = {
            name: each if _has_own_type(each) else _as_bytes(each) for name, each in self.arrays.items()
        }
        path.touch()
        mode = path.stat().st_mode
        safetensors.numpy.save_file(stored, path)
        # safetensors makes its file private, whatever the umask says.
        path.chmod(mode)
