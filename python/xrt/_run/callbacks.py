"""Runs a model's prints and Python callbacks.

A folder holds no code, and cannot name a function to be imported. Its callbacks are those that the caller
gives, those that this process exported, and the ufuncs of NumPy and SciPy, which only compute.
"""

import collections
import ctypes
import functools
import importlib
import json
import secrets
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xrt._library import Error, Handle, lib, text
from xrt._signature import dtype_named

_EVERY_CALLBACK = -1
_UFUNC_MODULES = ("numpy", "scipy.special")
_exported: dict[str, Callable[..., Any]] = {}


class _Array(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_int),
        ("rank", c_size_t),
        ("dimensions", POINTER(c_int64)),
        ("data", c_void_p),
        ("size", c_size_t),
    )


class _Call(ctypes.Structure):
    _fields_ = (
        ("index", c_uint64),
        ("argument_count", c_size_t),
        ("result_count", c_size_t),
        ("arguments", POINTER(_Array)),
        ("results", POINTER(_Array)),
        ("result_data", POINTER(c_void_p)),
        ("description", c_char_p),
    )


class _Failure(ctypes.Structure):
    _fields_ = (("status", c_int), ("driver_code", c_int32), ("message", ctypes.c_char * 1016))


_Callback = ctypes.CFUNCTYPE(c_bool, c_void_p, POINTER(_Call), POINTER(_Failure))


def remember(function: Callable[..., Any]) -> str:
    """Keeps a function from arrays to a sequence of arrays for this process, and returns its key."""
    key = secrets.token_hex(8)
    _exported[key] = function
    return key


def ufunc_name(function: Any) -> str | None:
    name = function.__name__ if isinstance(function, np.ufunc) else ""
    modules = (
        each for each in _UFUNC_MODULES if name and getattr(sys.modules.get(each), name, None) is function
    )
    return next((f"{module}.{name}" for module in modules), None)


def _ufunc(name: Any) -> Any:
    module, _, attribute = str(name).rpartition(".")
    try:
        function = vars(importlib.import_module(module)).get(attribute) if module in _UFUNC_MODULES else None
    except ImportError:
        return None
    return function if isinstance(function, np.ufunc) else None


def _view(array: _Array) -> NDArray[Any]:
    memory = (ctypes.c_char * array.size).from_address(array.data) if array.size else bytearray()
    return np.frombuffer(memory, dtype_named(text(lib.type_name(array.type)))).reshape(
        array.dimensions[: array.rank]
    )


def _build(template: Mapping[str, Any], arrays: Sequence[Any]) -> Any:
    ((kind, content),) = template.items()
    if kind in ("argument", "value"):
        return arrays[content] if kind == "argument" else content
    if kind in ("list", "tuple"):
        items = [_build(each, arrays) for each in content]
        return items if kind == "list" else tuple(items)
    fields = {key: _build(each, arrays) for key, each in content}
    return fields if kind == "dict" else collections.namedtuple("Record", fields)(**fields)


def _leaves(node: Any) -> Iterator[Any]:
    """In JAX's order."""
    if isinstance(node, Mapping):
        node = [node[key] for key in (node if isinstance(node, collections.OrderedDict) else sorted(node))]
    if isinstance(node, list | tuple):
        for each in node:
            yield from _leaves(each)
    elif node is not None:
        yield node


def _call_with_tree(function: Callable[..., Any], template: Any, *arrays: Any) -> list[Any]:
    args, kwargs = (arrays, {}) if template is None else _build(template, arrays)
    return list(_leaves(function(*args, **kwargs)))


def _print(pieces: Sequence[Any], *arrays: Any) -> list[Any]:
    def show(piece: Any) -> str:
        if isinstance(piece, str):
            return piece
        value = arrays[piece["argument"]][tuple(piece.get("index", ()))]
        return format(value, piece["format"]) if piece.get("format") else str(value)

    sys.stdout.write("".join(map(show, pieces)) + "\n")
    return []


def _store(values: Sequence[Any], results: Sequence[NDArray[Any]]) -> None:
    if results and len(values) != len(results):
        raise ValueError(f"it returned {len(values)} arrays, where the model expects {len(results)}")
    for index, (value, result) in enumerate(zip(values, results, strict=False)):
        array = np.asarray(value)
        # JAX narrows 64-bit results, unless the model has them.
        is_narrowed = array.dtype.kind == result.dtype.kind and array.dtype.name.endswith(("64", "128"))
        if array.shape != result.shape or not (array.dtype == result.dtype or is_narrowed):
            found, expected = (f"{each.dtype}{list(each.shape)}" for each in (array, result))
            raise ValueError(f"result {index} is {found}, where the model expects {expected}")
        result[...] = array


class _Functions:
    """Finds and calls the function for each callback's description."""

    def __init__(self, given: Mapping[str, Callable[..., Any]]) -> None:
        self._given = dict(given)
        self._by_description: dict[bytes, tuple[str, Callable[..., Any] | None]] = {}

    def find(self, entry: Mapping[str, Any]) -> Callable[..., Any] | None:
        function = self._given.get(entry.get("name", "")) or _ufunc(entry.get("ufunc"))
        if function is not None:
            return functools.partial(_call_with_tree, function, entry.get("arguments"))
        if entry.get("key") in _exported:
            return _exported[entry["key"]]
        return functools.partial(_print, entry["print"]) if "print" in entry else None

    def _resolve(self, call: _Call) -> tuple[str, Callable[..., Any] | None]:
        # An executable with no folder has only numbers.
        description = call.description or json.dumps({"name": str(call.index)}).encode()
        if description not in self._by_description:
            entry = json.loads(description)
            label = f"{entry.get('name', 'the print')}" + (
                f" at {entry['source']}" if "source" in entry else ""
            )
            self._by_description[description] = label, self.find(entry)
        return self._by_description[description]

    def __call__(self, _: Any, call_pointer: Any, failure: Any) -> bool:
        call, label = call_pointer.contents, "it"
        try:
            label, function = self._resolve(call)
            if function is None:
                raise LookupError("xrt.load was given no such function in `callbacks`")
            # The function may keep its arguments, and the runtime reuses their memory.
            values = function(*(_view(each).copy() for each in call.arguments[: call.argument_count]))
            _store(values, [_view(each) for each in call.results[: call.result_count]])
        except BaseException as error:
            message = f"{label} raised {type(error).__name__}: {error}".replace("\0", " ")
            failure.contents.message = message.encode(errors="replace")[:880]
            return False
        return True


class Callbacks:
    """Binds every callback of the models that are loaded with a registry. It must outlive them."""

    def __init__(self, registry: Handle, functions: Mapping[str, Callable[..., Any]]) -> None:
        for name, function in functions.items():
            if not isinstance(name, str) or not callable(function):
                raise TypeError(f"callbacks must map names to functions, but has {name!r}: {function!r}")
        self._names, self._functions = set(functions), _Functions(functions)
        self._callback = _Callback(self._functions)
        lib.registry_add_callback(registry, _EVERY_CALLBACK, self._callback, None)

    def check(self, manifest: str | bytes | None) -> None:
        """Raises if the model calls a function that is not there, or has none of a name that was given."""
        if manifest is None:
            return
        variants = [each for function in json.loads(manifest)["functions"] for each in function["variants"]]
        entries = [entry for each in variants for entry in each.get("callbacks", ()) if "name" in entry]
        names = sorted({entry["name"] for entry in entries})
        if unknown := sorted(self._names.difference(names)):
            raise ValueError(f"the model has no callback {unknown[0]!r}; it has {', '.join(names) or 'none'}")
        for entry in entries:
            if self._functions.find(entry) is None:
                name = entry["name"]
                raise Error(
                    f"the model calls the Python function {name} at {entry.get('source')}, and a folder "
                    f'holds no code; pass it, as in xrt.load(path, callbacks={{"{name}": function}})',
                    "XRT_UNSUPPORTED",
                )
