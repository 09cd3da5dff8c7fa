"""The public header stands alone, and the README starts with the example that the tests run."""

import subprocess

import pytest

from tests.support.command import PROJECT


@pytest.mark.parametrize(("language", "standard"), [("c", "c99"), ("c++", "c++11")])
def test_the_header_compiles_with_no_cuda_header(language, standard):
    flags = ["-x", language, f"-std={standard}", "-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    command = ["cc", *flags, PROJECT / "runtime/include/xrt.h"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_first_code_of_the_readme_is_the_minimal_example():
    shown = (PROJECT / "README.md").read_text().split("```")[1].removeprefix("c\n")
    assert (PROJECT / "examples/minimal/minimal.c").read_text().endswith(shown)
    assert "xrt_runner_run" in shown
