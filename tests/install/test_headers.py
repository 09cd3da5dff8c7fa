"""The public headers stand alone, in C and in C++, with no CUDA header."""

import subprocess

import pytest

from tests.support.command import PROJECT

INCLUDE = PROJECT / "runtime" / "include"


@pytest.mark.parametrize("header", sorted(path.name for path in INCLUDE.glob("*.h")))
@pytest.mark.parametrize(("language", "standard"), [("c", "c99"), ("c++", "c++11")])
def test_a_header_compiles(header, language, standard):
    flags = ["-x", language, f"-std={standard}", "-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    result = subprocess.run(
        ["cc", *flags, "-I", INCLUDE, "-"], input=f"#include <{header}>\n", capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")
