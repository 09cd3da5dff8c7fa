"""Arrays that are read only when export writes them, so that a large model is never in memory whole."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Deferred:
    """A weight with a shape and a type, whose values `read` returns when they are needed.

    `read` gives the array, or an iterator over consecutive pieces of its elements in row-major order.
    """

    def __init__(self, shape: Iterable[int], dtype: Any, read: Callable[[], Any]) -> None:
        self.shape = tuple(map(int, shape))
        self.dtype: np.dtype[Any] = np.dtype(dtype)
        self._read = read

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __repr__(self) -> str:
        return f"Deferred({self.dtype}{list(self.shape)})"

    def pieces(self) -> Iterator[NDArray[Any]]:
        """Flat, contiguous arrays that together hold the elements."""
        found = self._read()
        if not isinstance(found, Iterator):
            if np.shape(found) != self.shape:
                raise ValueError(f"{self} was read with the shape {np.shape(found)}")
            found = [found]
        count = 0
        for piece in found:
            flat = np.asarray(piece, self.dtype, order="C").reshape(-1)
            count += flat.size
            if count > self.size:
                break
            yield flat
        if count != self.size:
            raise ValueError(f"{self} was read with {count} elements")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        whole, start = np.empty(self.size, dtype or self.dtype), 0
        for piece in self.pieces():
            whole[start : start + piece.size] = piece
            start += piece.size
        return whole.reshape(self.shape)

    def astype(self, dtype: Any) -> "Deferred":
        return self if self.dtype == dtype else Deferred(self.shape, dtype, self.pieces)

    def reshape(self, *shape: Any) -> "Deferred":
        return Deferred(np.broadcast_to(0, self.size).reshape(*shape).shape, self.dtype, self.pieces)

    def map(
        self, function: Callable[[NDArray[Any]], Any], shape: Iterable[int] | None = None, dtype: Any = None
    ) -> "Deferred":
        """Applies a function to the whole array. The shape and type are those of its result."""
        return Deferred(
            self.shape if shape is None else shape,
            self.dtype if dtype is None else dtype,
            lambda: function(np.asarray(self)),
        )

    def transpose(self, *axes: Any) -> "Deferred":
        shape = np.broadcast_to(0, self.shape).transpose(*axes).shape
        return self.map(lambda array: array.transpose(*axes), shape)

    @property
    def T(self) -> "Deferred":
        return self.transpose()

    @staticmethod
    def stack(arrays: Iterable["Deferred"]) -> "Deferred":
        """Joins arrays along a new first axis, as `lax.scan` takes layers. They are read one at a time."""
        parts: Sequence[Deferred] = list(arrays)
        if len({(part.shape, part.dtype) for part in parts}) != 1:
            raise ValueError(f"only arrays of one shape and type can be stacked, not {parts}")
        return Deferred(
            (len(parts), *parts[0].shape),
            parts[0].dtype,
            lambda: (piece for part in parts for piece in part.pieces()),
        )
