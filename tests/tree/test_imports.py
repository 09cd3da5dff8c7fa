"""Includes run one way, as docs/architecture.md describes."""

import re

import pytest

from tests.support.command import PROJECT

FOLDERS = (
    "emulator/",
    "examples/",
    "frontends/",
    "kernels/",
    "proto/",
    "runtime/",
    "serving/",
    "tests/",
    "thunks/",
)
PUBLIC = "runtime/include/"
BASE = (PUBLIC, "runtime/base/")
FORMATS = (*BASE, "proto/", "runtime/formats/")
THUNK = (*FORMATS, "runtime/ir/", "runtime/device/", "runtime/thunk/")
ALLOWED = {
    "runtime/include": (PUBLIC,),
    "runtime/base": BASE,
    "runtime/formats": FORMATS,
    "runtime/device": (*BASE, "runtime/device/"),
    "runtime/registry": (*BASE, "runtime/registry/"),
    "runtime/thunk": THUNK,
    "runtime": ("kernels/", "proto/", "runtime/"),
    "thunks": (*THUNK, "kernels/", "runtime/registry/", "thunks/"),
    "kernels": ("kernels/",),
    "emulator": ("emulator/",),
    "frontends": (PUBLIC, "frontends/", "serving/"),
    "examples": (PUBLIC, "examples/"),
}


def includes(source):
    """The project's own headers that a file includes, as paths from the root."""
    for name in re.findall(r'^#\s*include [<"](.+?)[>"]', source.read_text(), re.MULTILINE):
        if name.startswith(FOLDERS):
            yield name
        elif (PROJECT / PUBLIC / name).exists():
            yield PUBLIC + name
        elif (source.parent / name).exists():
            yield str((source.parent / name).resolve().relative_to(PROJECT))


@pytest.mark.parametrize("folder", ALLOWED)
def test_a_folder_includes_only_what_it_may(folder):
    sources = [path for path in (PROJECT / folder).rglob("*") if path.suffix in (".c", ".h", ".cu", ".cuh")]
    assert sources
    wrong = [
        f"{source.relative_to(PROJECT)} includes {name}"
        for source in sources
        for name in includes(source)
        if not name.startswith(ALLOWED[folder])
    ]
    assert not wrong
