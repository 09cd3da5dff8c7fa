"""Gives each weight of a model's functions its name in the weights file.

Whoever replaces the file sets each name by itself, so arrays are not merged for being equal at export.
"""

import collections
import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
import xxhash

from xrt._export import checkpoint, pytrees
from xrt._export.arguments import Leaf, is_key
from xrt._export.calling import Call
from xrt._export.closures import closure_names, identity
from xrt._export.deferred import Deferred
from xrt._export.tracing import physical


def stored(value: Any, aval: Any) -> Deferred:
    """The array as a file holds it. It is fetched from its device only when it is written."""
    aval = physical(jax.ShapeDtypeStruct(aval.shape, aval.dtype))
    if isinstance(value, Deferred):
        return value.astype(aval.dtype)

    def read() -> Any:
        array = value[...] if pytrees.is_ref(value) else value
        return jax.random.key_data(array) if is_key(array) else array

    return Deferred(aval.shape, aval.dtype, read)


def _are_one_path(first: Leaf, second: Leaf) -> bool:
    """As "params.encoder.w" is with "p.encoder.w" and with "encoder.w", whatever the arguments are called."""
    shorter, longer = sorted((f".{first.path}", f".{second.path}"), key=len)
    return longer.endswith(shorter)


class Weights:
    def __init__(self, source: Mapping[str, Any] | None, is_shapes_only: bool) -> None:
        self.arrays: dict[str, Deferred] = {}
        self.without_values: set[str] = set()
        self._source, self._is_shapes_only = source, is_shapes_only
        # Holds each value, so that its identity stays its own.
        self._values: list[Any] = []
        # For each array, its names in the file, each with the leaf that first had it.
        self._named: dict[Hashable, dict[str, Leaf]] = collections.defaultdict(dict)
        self._closed_over: dict[Hashable, str] = {}
        self._by_content: dict[Hashable, list[str]] = collections.defaultdict(list)

    def _store(self, array: Deferred, name: str, function: str) -> str:
        if name in self.arrays:
            name = f"{function}.{name}"
        while name in self.arrays:
            name += "_"
        self.arrays[name] = array
        return name

    def _values_of(self, leaf: Leaf) -> tuple[Hashable, Deferred]:
        """Also tells where they come from, which is the same for one array in several functions."""
        aval = leaf.abstract({})
        if leaf.has_values:
            return identity(leaf.value), stored(leaf.value, aval)
        if self._is_shapes_only:
            return leaf.path, stored(leaf.value, aval)
        if self._source is None:
            raise ValueError(
                f"{leaf.name} is a weight, so it needs values, not a ShapeDtypeStruct; or name a checkpoint"
            )
        key, aval = checkpoint.find(self._source, leaf.name, leaf.path), physical(aval)
        return key, checkpoint.convert(self._source, key, leaf.name, aval.shape, aval.dtype)

    def add_named(self, function: str, leaves: Sequence[Leaf]) -> list[str | None]:
        """The name in the file of each leaf that is a weight. Functions share an array that all name."""
        chosen: list[str | None] = []
        taken: set[str] = set()
        for leaf in leaves:
            if not leaf.is_weight:
                chosen.append(None)
                continue
            source, array = self._values_of(leaf)
            self._values.append(leaf.value)
            known = self._named[source, array.shape, array.dtype]
            free = {name: given for name, given in known.items() if name not in taken}
            same = [name for name, given in free.items() if given.name == leaf.name]
            same = same or [name for name, given in free.items() if _are_one_path(given, leaf)]
            name = same[0] if len(same) == 1 else self._store(array, leaf.name, function)
            known.setdefault(name, leaf)
            if self._is_shapes_only and not leaf.has_values:
                self.without_values.add(name)
            taken.add(name)
            chosen.append(name)
        return chosen

    def _copies(self, array: Deferred, function: str) -> list[str]:
        """The function's closed-over arrays with these values. One that it computes is new in each trace.

        Another function's are not among them, since a target network starts as a copy of the trained one.
        """
        [elements] = array.pieces()
        checksum = xxhash.xxh3_128_digest(elements.view(np.uint8).data)
        return self._by_content[function, array.shape, array.dtype, checksum]

    def add_closed_over(
        self, function: str, call: Call, constants: Sequence[tuple[Any, Any]], named: Sequence[str | None]
    ) -> list[str]:
        """The names for one trace's closed-over arrays. `named` has those of the function's other weights."""
        arrays = [stored(value, aval) for value, aval in constants]
        keys = [
            (identity(value), each.shape, each.dtype)
            for (value, _), each in zip(constants, arrays, strict=True)
        ]
        self._values += [value for value, _ in constants]
        taken = {*named, *(self._closed_over.get(key) for key in keys)}
        visible = functools.cache(lambda: closure_names(call))
        chosen: dict[Hashable, str] = {}
        for key, array in zip(keys, arrays, strict=True):
            others = list(self._named.get(key, ()))
            if len(others) == 1 and others[0] not in named:
                chosen[key] = others[0]
                continue
            if key not in self._closed_over:
                own_name = visible().get(key[0])
                copies = [] if own_name else self._copies(array, function)
                if (name := next((each for each in copies if each not in taken), None)) is None:
                    name = self._store(array, own_name or f"closed_over.{len(self.arrays)}", function)
                    copies.append(name)
                self._closed_over[key] = name
                taken.add(name)
            chosen[key] = self._closed_over[key]
        return [chosen[key] for key in keys]
