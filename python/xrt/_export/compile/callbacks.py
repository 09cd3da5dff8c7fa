"""Python callbacks. An executable knows them by number, and the manifest says what each number is."""

import collections
import functools
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
from jax._src import callback as jax_callbacks
from jax._src import debugging

from xrt._export.compile import locations, prints
from xrt._run import callbacks as running

Entry = dict[str, Any]

_RULES = {
    jax_callbacks.pure_callback_p: jax_callbacks.pure_callback_lowering,
    jax_callbacks.io_callback_p: jax_callbacks.io_callback_lowering,
    debugging.debug_callback_p: debugging.debug_callback_lowering,
    debugging.debug_print_p: debugging.debug_print_lowering_rule,
}


def _innermost(function: Any) -> Any:
    while isinstance(function, functools.partial):
        function = function.func
    return function


class Names:
    """Gives the functions of one model different names, each the same in all variants."""

    def __init__(self) -> None:
        self._names: dict[Any, str] = {}

    def of(self, function: Any, namesakes: list[Any]) -> str:
        """`namesakes` collects the variant's functions. Each trace makes new closures from the same code."""
        inner = _innermost(function)
        code = getattr(inner, "__code__", getattr(inner, "__name__", type(inner)))
        if not any(
            each is function or (inspect.ismethod(each) and each == function) for _, each in namesakes
        ):
            namesakes.append((code, function))
        siblings = [each for known, each in namesakes if known == code]
        key = code, next(i for i, each in enumerate(siblings) if each is function or each == function)
        if key not in self._names:
            name = getattr(inner, "__name__", type(inner).__name__)
            stem = name if re.fullmatch(r"[^\W\d]\w{0,79}", name) else "callback"
            choices = (f"{stem}_{count}" if count > 1 else stem for count in range(1, len(self._names) + 2))
            self._names[key] = next(each for each in choices if each not in self._names.values())
        return self._names[key]


class _Array:
    def __init__(self, number: int) -> None:
        self.number = number


def _template(node: Any) -> Any:
    """A pytree of arguments, as `xrt._run.callbacks` builds it again. Custom nodes become tuples."""
    if isinstance(node, _Array):
        return {"argument": node.number}
    if node is None or isinstance(node, str):
        return {"value": node}
    if isinstance(node, Mapping) and all(isinstance(key, str | int) for key in node):
        return {"dict": [[key, _template(each)] for key, each in node.items()]}
    if hasattr(node, "_fields"):
        return {"record": [[key, _template(each)] for key, each in zip(node._fields, node, strict=True)]}
    if jax.tree_util.all_leaves([node]):
        return {"value": type(node).__name__}
    children = jax.tree.leaves(node, is_leaf=lambda each: each is not node)
    return {"list" if isinstance(node, list) else "tuple": list(map(_template, children))}


def _error_messages(function: Any) -> list[str] | None:
    """Equinox's `error_if` calls back only to raise one of its messages."""
    if getattr(function, "__module__", None) != "equinox._errors":
        return None
    messages = inspect.getclosurevars(function).nonlocals.get("msgs")
    is_raised = function.__name__ in ("raises", "tpu_msg") and messages is not None
    return [str(each).replace("\0", "\\0") for each in messages or ()] if is_raised else None


def _key(parameters: Mapping[str, Any]) -> int:
    return id(parameters["callback"] if "callback" in parameters else parameters["fmt"])


class Recorder:
    """Notes the callbacks of one variant while it is lowered."""

    def __init__(self, jaxpr: Any, names: Names) -> None:
        self._jaxpr, self._names = jaxpr, names
        self._namesakes: list[Any] = []
        self._entries: dict[int, Entry] = {}

    @property
    def entries(self) -> list[Entry]:
        return [self._entries[index] for index in range(len(self._entries))]

    @functools.cached_property
    def _lines(self) -> dict[int, str]:
        found = locations.find_all(self._jaxpr, lambda equation: equation.primitive in _RULES)
        return collections.defaultdict(
            lambda: locations.UNKNOWN, {_key(each.params): at for each, at in found}
        )

    def lowering_rules(self) -> tuple[tuple[Any, Callable[..., Any]], ...]:
        return tuple((primitive, functools.partial(self._lower, rule)) for primitive, rule in _RULES.items())

    def _lower(self, rule: Callable[..., Any], context: Any, *operands: Any, **parameters: Any) -> Any:
        emitted = context.module_context.host_callbacks
        index = len(emitted)
        results = rule(context, *operands, **parameters)
        # A rule may also lower another callback in its place, which has been noted by now.
        if len(emitted) > index and index not in self._entries:
            entry = self._describe(parameters, context.avals_in, emitted[index])
            self._entries[index] = entry | {"source": self._lines[_key(parameters)]}
        return results

    def _describe(self, parameters: Mapping[str, Any], avals: Sequence[Any], emitted: Any) -> Entry:
        if "fmt" in parameters:
            return {"print": prints.of_print(parameters, avals)}
        flat = parameters["callback"]
        static: Any
        if hasattr(flat, "callback_func"):
            function, in_tree, static = flat.callback_func, flat.in_tree, {}
        else:
            closure = inspect.getclosurevars(flat).nonlocals if inspect.isfunction(flat) else {}
            function, in_tree, static = (closure.get(key) for key in ("callback", "in_tree", "static_args"))
        if messages := _error_messages(function):
            return {"error": messages}
        is_ordered = parameters.get("ordered") or parameters.get("effect") is debugging.ordered_debug_effect
        entry = self._function(flat if in_tree is None else function, emitted, bool(is_ordered))
        if in_tree is not None:
            arguments = prints.merged(in_tree, dict(static), list(map(_Array, range(len(avals)))))
            entry["arguments"] = _template(arguments)
        # JAX may drop a debug callback, so one that is not bound need not stop the model.
        return entry | (
            {"print": prints.of_arguments(f"{entry['name']}:", avals)} if "effect" in parameters else {}
        )

    def _function(self, function: Any, emitted: Any, has_token: bool) -> Entry:
        name = self._names.of(function, self._namesakes)
        if ufunc := running.ufunc_name(function):
            return {"name": name, "ufunc": ufunc}
        call = (lambda *arrays: emitted(None, *arrays)[1:]) if has_token else emitted
        return {"name": name, "key": running.remember(call)}

    def add_the_rest(self, emitted: Sequence[Any]) -> None:
        """Callbacks that the lowering rules of other primitives made."""
        for index, function in enumerate(emitted):
            if index not in self._entries:
                self._entries[index] = self._function(function, function, False) | {
                    "source": locations.UNKNOWN
                }
