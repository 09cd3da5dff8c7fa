"""The corpus, one module for each topic. A new module here needs no registration."""

import importlib
import inspect
import pkgutil

from tests.corpus.program import Recipe


def recipes() -> dict[str, Recipe]:
    """Every public function that a module of this package defines, by name."""
    found: dict[str, Recipe] = {}
    for entry in pkgutil.iter_modules(__path__, f"{__name__}."):
        for name, function in inspect.getmembers(importlib.import_module(entry.name), inspect.isfunction):
            if function.__module__ != entry.name or name.startswith("_"):
                continue
            if name in found:
                raise ValueError(f"{entry.name} and {found[name].__module__} both define the case {name}")
            found[name] = function
    return found
