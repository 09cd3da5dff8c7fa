"""What the built programs and libraries ask of the dynamic loader."""

import re
import subprocess
import sys

import pytest

from tests.support.command import BUILD, built_with, is_sanitized

LIBRARY = BUILD / "lib/libxrt.so"

with_static_cxx = pytest.mark.skipif(
    is_sanitized() or not built_with("XRT_STATIC_CXX:BOOL=ON"),
    reason="the build has shared C++ libraries, or a sanitizer that brings them",
)

# Prints how many bytes the heap grows by with each load and unload.
RELOAD = """
import _ctypes, ctypes, sys
libc = ctypes.CDLL(None)
class Heap(ctypes.Structure):
    _fields_ = [("before", ctypes.c_size_t * 7), ("in_use", ctypes.c_size_t), ("after", ctypes.c_size_t * 2)]
libc.mallinfo2.restype = Heap
def reload(times):
    for _ in range(times):
        _ctypes.dlclose(_ctypes.dlopen(sys.argv[1]))
    return libc.mallinfo2().in_use
before = reload(10)
print((reload(100) - before) // 100)
"""


def dynamic_entries(path, tag):
    table = subprocess.run(["readelf", "--dynamic", path], capture_output=True, text=True, check=True).stdout
    return re.findall(rf"\({tag}\).*\[(.*)\]", table)


def test_nothing_looks_for_libraries_in_the_current_folder():
    searched = {
        (path.name, folder)
        for path in [*BUILD.glob("bin/*"), *BUILD.glob("lib/*.so")]
        for entry in dynamic_entries(path, "R(?:UN)?PATH")
        for folder in entry.split(":")
    }
    assert ("xrt", "$ORIGIN/../lib") in searched
    assert not {(name, folder) for name, folder in searched if not folder.startswith(("/", "$ORIGIN"))}


@with_static_cxx
def test_the_library_needs_only_c_libraries():
    needed = {name.split(".so")[0] for name in dynamic_entries(LIBRARY, "NEEDED") if name.startswith("lib")}
    assert needed == {"libc", "libm", "libbrotlidec", "libjansson", "libz", "libzstd"}


@with_static_cxx
def test_unloading_the_library_leaves_no_memory_behind():
    growth = subprocess.run([sys.executable, "-c", RELOAD, LIBRARY], capture_output=True, check=True).stdout
    assert int(growth) < 100
