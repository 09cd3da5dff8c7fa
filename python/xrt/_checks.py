"""The error that a function under `jax.experimental.checkify` returns, without JAX."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np


class CheckError(ValueError):
    """A check in a checkified function failed."""


def _to_host(array: Any) -> Any:
    if hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] != 1:
        return np.from_dlpack(array, device="cpu")
    return np.asarray(array)


class CheckResult:
    """Has the methods of checkify's own error: `get` and `throw`.

    Each of `checks` has the places in `arrays` of a flag and a code, and a message for each code. A message
    is a list of texts and of references to `arrays`.
    """

    def __init__(self, checks: Sequence[Mapping[str, Any]], arrays: Sequence[Any]) -> None:
        self._checks, self._arrays = checks, arrays

    def _message(self, arrays: Sequence[Any], place: tuple[int, ...]) -> str | None:
        failed = [check for check in self._checks if arrays[check["failed"]][place]]
        if not failed:
            return None
        # The lowest code is that of the check that came first.
        first = min(failed, key=lambda check: int(arrays[check["code"]][place]))
        parts = first["messages"].get(str(arrays[first["code"]][place]), ["a check failed"])
        return "".join(
            part
            if isinstance(part, str)
            else format(arrays[part["array"]][(*place, *part["index"])], part["format"])
            for part in parts
        )

    def get(self) -> str | None:
        """The message of the first check that failed, or None."""
        if not self._checks:
            return None
        arrays = list(map(_to_host, self._arrays))
        shape = arrays[self._checks[0]["failed"]].shape
        if not shape:
            return self._message(arrays, ())
        lines = [
            f"at mapped index {', '.join(map(str, place))}: {message}"
            for place in np.ndindex(shape)
            if (message := self._message(arrays, place)) is not None
        ]
        return "\n".join(lines) or None

    def throw(self) -> None:
        """Raises a `ValueError` with that message, if there is one."""
        if (message := self.get()) is not None:
            raise CheckError(message)

    def __repr__(self) -> str:
        return f"Error({self.get()})"
