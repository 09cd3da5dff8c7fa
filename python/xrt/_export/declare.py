"""The author's word on a stored model, which needs neither compiling nor JAX."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from xrt._export import folder
from xrt._export.function import Padding, declarations

DECLARED_TO_INTERACT = "the model's author says that its rows interact"


def _size_names(entry: dict[str, Any]) -> list[str]:
    shapes = [tensor["shape"] for tensor in entry["inputs"]]
    return list(dict.fromkeys(size for shape in shapes for size in shape if isinstance(size, str)))


def check_single_axis(entry: Mapping[str, Any], size: str) -> None:
    for tensor in (*entry["inputs"], *entry["outputs"]):
        if tensor["shape"].count(size) > 1:
            raise ValueError(f"{size} cannot be independent, as {tensor['name']} has it on several axes")


def _apply(entry: dict[str, Any], size_names: list[str], independent: Any, padding: Padding | None) -> None:
    declared, padded = declarations(independent, padding, size_names)
    sizes, reasons = dict.fromkeys(entry.pop("independent", ())), entry.pop("reasons", {})
    for size, is_independent in declared.items():
        if is_independent:
            check_single_axis(entry, size)
            sizes[size] = None
            reasons.pop(size, None)
        else:
            sizes.pop(size, None)
            reasons[size] = DECLARED_TO_INTERACT
    kept = entry.pop("padding", {})
    keys = {"independent": list(sizes), "padding": padded if independent is False else kept | padded}
    entry |= {key: value for key, value in (keys | {"reasons": reasons}).items() if value}


def declare(
    path: str | os.PathLike[str],
    *,
    independent: bool | str | Iterable[str] | None = None,
    padding: Padding | None = None,
    function: str | None = None,
) -> None:
    """Declares, for a stored model of any version, what `xrt.Function` takes under the same keywords.

    Nothing checks a declaration. If rows do interact, merged requests get each other's data.

    Args:
        independent: Sizes along which each output row depends only on its own input row. True means "batch",
            and False takes back all that was proved or declared.
        padding: Sizes that are harmless to pad, each with "copy" or "zero".
        function: The function's name, if the model has several.
    """
    if independent is None and not padding:
        raise TypeError('say what to declare, as in independent="batch"')
    with folder.editing(Path(path)) as manifest:
        try:
            entries = {entry["name"]: (entry, _size_names(entry)) for entry in manifest["functions"]}
        except (LookupError, TypeError):
            raise ValueError(f"the {folder.MANIFEST} in {path} is damaged; export the model again") from None
        if function not in entries and (function is not None or len(entries) != 1):
            raise ValueError(f"function must be one of {', '.join(entries)}, not {function!r}")
        entry, size_names = entries[function or next(iter(entries))]
        _apply(entry, size_names, independent, padding)
