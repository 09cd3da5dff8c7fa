"""What the user says about a function to be exported."""

import inspect
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

Selector = str | int
"""An argument's position or name, or the dotted name of a part of it, such as "cache.keys"."""

_Value = TypeVar("_Value")


def _selection(selectors: Selector | Iterable[Selector]) -> dict[Selector, bool]:
    return dict.fromkeys([selectors] if isinstance(selectors, str | int) else selectors, True)


def _argument_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:
        parameters = []
    names = [
        each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
    ]
    return [names[index] if index < len(names) else f"arg{index}" for index in range(count)]


class Function:
    """A JAX function with example arguments, for `xrt.export`.

    Args:
        weights: The arguments whose values are stored in the folder. Callers pass only the others.
        donate: The arguments that the function may update in place.
        batch_sizes: Compiles for each of these sizes of the batch axis.
        batch_axes: Which axis that is: one number, or by argument, with None for one that has none.
        mesh: The sizes of named axes of devices, or a JAX mesh. By default, that of the examples' shardings.
        in_shardings: `PartitionSpec`s by argument. The rest keep the example's, or are replicated.
        out_shardings: `PartitionSpec`s, as a prefix of the result's pytree. By default XLA chooses.
        compiler_options: XLA's flags, which override those that xrt sets.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        /,
        *example_args: Any,
        weights: Selector | Iterable[Selector] = (),
        donate: Selector | Iterable[Selector] = (),
        batch_sizes: Iterable[int] = (),
        batch_axes: int | Mapping[Any, int | None] = 0,
        mesh: Any = None,
        in_shardings: Mapping[Any, Any] | None = None,
        out_shardings: Any = None,
        compiler_options: Mapping[str, Any] | None = None,
    ) -> None:
        self.function = function
        self.example_args = example_args
        self.argument_names = _argument_names(function, len(example_args))
        self.weights = _selection(weights)
        self.donate = _selection(donate)
        self.batch_sizes = sorted(set(map(operator.index, batch_sizes)))
        self.batch_axes = batch_axes
        self.mesh = mesh
        self.in_shardings = dict(in_shardings or {})
        self.out_shardings = out_shardings
        self.compiler_options = dict(compiler_options or {})
        if self.batch_sizes and self.batch_sizes[0] < 1:
            raise ValueError(f"batch_sizes must be positive, but has {self.batch_sizes[0]}")

    @property
    def name(self) -> str:
        name = getattr(getattr(self.function, "func", self.function), "__name__", "")
        return name if name.isidentifier() else "main"

    def select(
        self, setting: str, values: Mapping[Selector, _Value], leaves: Sequence[str]
    ) -> dict[str, _Value]:
        """Gives each leaf that a selector covers the value of the longest one."""
        by_position = dict(enumerate(self.argument_names))
        prefixes = {
            str(by_position.get(key, key) if isinstance(key, int) else key): values[key] for key in values
        }
        selected: dict[str, _Value] = {}
        for prefix in sorted(prefixes, key=len):
            covered = [leaf for leaf in leaves if f"{leaf}.".startswith(f"{prefix}.")]
            if not covered and prefix not in self.argument_names:
                arguments = ", ".join(self.argument_names) or "none"
                raise ValueError(
                    f"{setting} names {prefix}, which is no argument or part of one; they are {arguments}"
                )
            selected |= dict.fromkeys(covered, prefixes[prefix])
        return selected
