"""What the user says about a function to be exported."""

import dataclasses
import inspect
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeVar

Selector = str | int
"""An argument's position or name, or the dotted name of a part of it, such as "cache.keys"."""
Sizes = Mapping[str, int]
"""The named sizes of one variant."""
Padding = Mapping[str, Literal["copy", "zero"]]
Source = Any
"""A `jax.export` artifact or StableHLO: the object, its bytes or text, or the path of a file."""

BATCH = "batch"
MAX_VARIANTS = 1024
_MAX_SIZES = 8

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


def _size_values(setting: str, values: Any) -> list[int]:
    try:
        listed = sorted(set(map(operator.index, values if isinstance(values, Iterable) else [values])))
    except TypeError:
        raise TypeError(f"{setting} must be whole numbers, not {values!r}") from None
    if not listed or listed[0] < 1:
        raise ValueError(f"{setting} must be positive, but has {listed[0] if listed else 'no number'}")
    return listed


def _combinations(choices: Mapping[str, Any]) -> list[Sizes]:
    values = [_size_values(f"the sizes of {name}", each) for name, each in choices.items()]
    if (count := math.prod(map(len, values))) > MAX_VARIANTS:
        raise ValueError(f"these sizes make {count} variants, and a model can have {MAX_VARIANTS}")
    return [dict(zip(choices, each, strict=True)) for each in itertools.product(*values)]


def _variants(sizes: Any, batch_sizes: Iterable[int]) -> list[Sizes]:
    groups = [sizes] if isinstance(sizes, Mapping) else list(sizes) or [{}]
    if not all(isinstance(group, Mapping) for group in groups):
        raise TypeError('sizes must be such as {"batch": [1, 8], "length": [128, 512]}, or a list of those')
    if listed := list(batch_sizes):
        if any(BATCH in group for group in groups):
            raise ValueError('give the batch sizes once: in batch_sizes, or as sizes["batch"]')
        groups = [{BATCH: _size_values("batch_sizes", listed), **group} for group in groups]
    names = list(groups[0])
    if any(set(group) != set(names) for group in groups):
        raise ValueError(f"each item of sizes must name the same sizes; the first has {names}")
    if len(names) > _MAX_SIZES or not all(isinstance(name, str) and name.isidentifier() for name in names):
        raise ValueError(f"a function can have {_MAX_SIZES} sizes, each named by an identifier, not {names}")
    found = {tuple(each[name] for name in names) for group in groups for each in _combinations(group)}
    ordered = sorted(found, key=lambda each: (math.prod(each), each))
    return [dict(zip(names, each, strict=True)) for each in ordered]


def describe(sizes: Sizes) -> str:
    return ", ".join(f"{name}={size}" for name, size in sizes.items())


def declarations(
    independent: bool | str | Iterable[str] | None, padding: Padding | None, size_names: Sequence[str]
) -> tuple[dict[str, bool], dict[str, str]]:
    """Checks what the author declares. Gives whether each declared size is independent, and its padding."""
    if isinstance(independent, bool):
        declared = {BATCH: True} if independent else dict.fromkeys(size_names, False)
    else:
        declared = dict.fromkeys([independent] if isinstance(independent, str) else independent or (), True)
    padding = padding or {}
    if not isinstance(padding, Mapping) or any(how not in ("copy", "zero") for how in padding.values()):
        raise ValueError(f'padding must map names of sizes to "copy" or "zero", but is {padding!r}')
    for name in (*declared, *padding):
        if name not in size_names:
            known = ", ".join(size_names) or "none"
            raise ValueError(
                f"{name!r} is declared, but is not one of the function's sizes, which are {known}"
            )
    return declared, dict(padding)


@dataclasses.dataclass(frozen=True)
class Fixed:
    """An example that the function's own `jax.jit` takes as static. It is one leaf, whatever it holds."""

    value: Any


def _fix_static(function: Any, examples: Sequence[Any]) -> tuple[Any, ...]:
    positions = getattr(getattr(function, "_jit_info", None), "static_argnums", ())
    static = {each + len(examples) if each < 0 else each for each in positions}
    return tuple(Fixed(each) if index in static else each for index, each in enumerate(examples))


class Function:
    """A JAX function with example arguments, for `xrt.export`.

    Args:
        weights: The arguments whose values are stored in the folder. Callers pass only the others.
        state: The arguments that stay on the device from call to call. The function returns
            `(new_state, result)`, where `new_state` is a tuple if several are named.
        donate: The arguments that the function may update in place.
        batch_sizes: Compiles for each of these sizes of the batch axis.
        batch_axes: Which axis that is: one number, or by argument, with None for one that has none.
        sizes: Compiles for each combination of these named sizes, or of those in each item of a list.
        axes: By argument, the name of the size along each leading axis, or None for a fixed axis.
        independent: Declares sizes along which each output row depends only on its own input row, where the
            proof cannot see that. True means "batch". False says that rows interact, and skips the proof.
        padding: Declares sizes that are harmless to pad, with "copy" of the last row or with "zero".
        sample: The inputs that `xrt check` uses: "seeded" random ones, the "examples", or None.
        mesh: The sizes of named axes of devices, or a JAX mesh. By default, that of the examples' shardings.
        in_shardings: `PartitionSpec`s by argument. The rest keep the example's, or are replicated.
        out_shardings: `PartitionSpec`s, as a prefix of the result's pytree. By default XLA chooses.
        compiler_options: XLA's flags, which override those that xrt sets.
    """

    def __init__(
        self,
        function: Callable[..., Any] | Source,
        /,
        *example_args: Any,
        weights: Selector | Iterable[Selector] = (),
        state: Selector | Iterable[Selector] = (),
        donate: Selector | Iterable[Selector] = (),
        batch_sizes: Iterable[int] = (),
        batch_axes: int | Mapping[Any, int | None] = 0,
        sizes: Mapping[str, Any] | Iterable[Mapping[str, Any]] = (),
        axes: Mapping[Any, str | Sequence[str | None] | None] | None = None,
        independent: bool | str | Iterable[str] | None = None,
        padding: Padding | None = None,
        sample: Literal["seeded", "examples"] | None = "seeded",
        mesh: Any = None,
        in_shardings: Mapping[Any, Any] | None = None,
        out_shardings: Any = None,
        compiler_options: Mapping[str, Any] | None = None,
    ) -> None:
        if not callable(function):
            # This imports JAX.
            from xrt._export.compile.sources import as_callable

            function = as_callable(function)
        self.function = function
        self.example_args = _fix_static(function, example_args)
        self.argument_names = _argument_names(function, len(example_args))
        self.weights = _selection(weights)
        self.state = _selection(state)
        self.donate = _selection(donate)
        self.variants = _variants(sizes, batch_sizes)
        self.size_names = list(self.variants[0])
        self.batch_axes = batch_axes
        self.axes = dict(axes or {})
        self.independent, self.padding = declarations(independent, padding, self.size_names)
        self.sample = sample
        self.mesh = mesh
        self.in_shardings = dict(in_shardings or {})
        self.out_shardings = out_shardings
        self.compiler_options = dict(compiler_options or {})
        if sample not in ("seeded", "examples", None):
            raise ValueError(f'sample must be "seeded", "examples" or None, not {sample!r}')

    @property
    def name(self) -> str:
        name = getattr(getattr(self.function, "func", self.function), "__name__", "")
        return name if name.isidentifier() else "main"

    def prefix(self, selector: Selector) -> str:
        """The dotted name that a selector stands for."""
        is_position = isinstance(selector, int) and 0 <= selector < len(self.argument_names)
        return self.argument_names[int(selector)] if is_position else str(selector)

    def select(
        self, setting: str, values: Mapping[Selector, _Value], leaves: Sequence[str]
    ) -> dict[str, _Value]:
        """Gives each leaf that a selector covers the value of the longest one."""
        prefixes = {self.prefix(key): value for key, value in values.items()}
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
