"""Includes run one way, as docs/architecture.md describes."""

import collections
import functools
import graphlib
import re
from pathlib import Path

import pytest

from tests.support.command import PROJECT

ROOTS = (
    "emulator",
    "examples",
    "frontends",
    "kernels",
    "proto",
    "runtime",
    "serving",
    "tests",
    "text",
    "thunks",
)
PUBLIC = "runtime/include"
# Each includes only those before it.
LAYERS = [
    f"runtime/{name}"
    for name in (
        *(
            "include",
            "base",
            "formats",
            "ir",
            "device",
            "registry",
            "thunk",
            "tuning",
            "import",
            "weights",
            "passes",
        ),
        *("plan", "observe", "execute", "describe", "model", "runner", "diagnose"),
    )
]
ALLOWED = {
    **{layer: (*LAYERS[: index + 1], "kernels", "proto") for index, layer in enumerate(LAYERS)},
    PUBLIC: (PUBLIC,),
    "thunks": (*LAYERS[: LAYERS.index("runtime/tuning") + 1], "kernels", "proto", "thunks"),
    "kernels": ("kernels",),
    "emulator": ("emulator",),
    "text": (PUBLIC, "text"),
    "serving": (PUBLIC, "text", "serving"),
    "frontends": (PUBLIC, "text", "serving", "frontends"),
    "examples": (PUBLIC, "examples"),
}


@functools.cache
def sources(folder):
    files = (PROJECT / folder).rglob("*")
    return [path.relative_to(PROJECT) for path in files if path.suffix in (".c", ".cc", ".h", ".cu", ".cuh")]


def includes(source):
    """The project's own headers that a file includes, as paths from the root."""
    for name in re.findall(r'^#\s*include [<"](.+?)[>"]', (PROJECT / source).read_text(), re.MULTILINE):
        if name.partition("/")[0] in ROOTS:
            yield Path(name)
        elif (PROJECT / source.parent / name).exists():
            yield (PROJECT / source.parent / name).resolve().relative_to(PROJECT)
        elif (PROJECT / PUBLIC / name).exists():
            yield Path(PUBLIC, name)


def test_every_folder_of_the_runtime_has_a_place():
    assert {"/".join(source.parts[:2]) for source in sources("runtime")} == set(LAYERS)


@pytest.mark.parametrize("folder", ALLOWED)
def test_a_folder_includes_only_what_it_may(folder):
    assert sources(folder)
    wrong = [
        f"{source} includes {header}"
        for source in sources(folder)
        for header in includes(source)
        if not any(header.is_relative_to(allowed) for allowed in ALLOWED[folder])
    ]
    assert not wrong


@pytest.mark.parametrize("root", ["frontends", "runtime", "serving", "thunks"])
def test_no_folders_include_each_other(root):
    """A program's main.c stands above its own folder."""
    included = collections.defaultdict(set)
    for source in sources(root):
        if source.name != "main.c":
            included[source.parent] |= {header.parent for header in includes(source)} - {source.parent}
    graphlib.TopologicalSorter(included).prepare()


def test_serving_knows_no_http_or_json():
    words = re.compile("http|json|jansson", re.IGNORECASE)
    assert not [source for source in sources("serving") if words.search((PROJECT / source).read_text())]
