"""Encodes custom calls, and names the handlers that this folder builds."""

from collections.abc import Mapping, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from tests.support.command import BUILD
from tests.support.encode import thunk
from tests.support.protos import Buffer
from tests.support.tensors import Tensor

TYPED = BUILD / "tests" / "lib" / "libtest_handlers.so"
PLAIN = BUILD / "tests" / "lib" / "libtest_plain_handlers.so"


def shape_of(array: Tensor) -> str:
    """XLA's notation for a row-major array."""
    kind = "bf" if array.dtype == ml_dtypes.bfloat16 else array.dtype.kind.replace("i", "s")
    element = "pred" if kind == "b" else f"{kind}{8 * array.itemsize}"
    return f"{element}[{','.join(map(str, array.shape))}]"


def _attribute(value: Any) -> Mapping[str, Any]:
    if isinstance(value, Mapping):
        return {"dict": _attributes(value)}
    if isinstance(value, str):
        return {"str": value.encode()}
    array = np.asarray(value)
    field = "b" if array.dtype == bool else f"{array.dtype.kind}{8 * array.itemsize}"
    return {"array" if array.ndim else "scalar": {field: array.tolist()}}


def _attributes(values: Mapping[str, Any]) -> Mapping[str, Any]:
    return {"attrs": {name: _attribute(value) for name, value in values.items()}}


def call(
    target: str,
    operands: Sequence[Buffer | None],
    results: Sequence[Buffer | None],
    /,
    *,
    version: int = 4,
    opaque: bytes = b"",
    **attributes: Any,
) -> Any:
    """A custom call. None is a token, and a number has the type that NumPy gives it."""
    fields: Any = {"operands": operands, "results": results, "attributes": _attributes(attributes)}
    return thunk("custom_call", target_name=target, api_version=version, opaque=opaque, **fields)
