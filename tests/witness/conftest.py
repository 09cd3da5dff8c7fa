"""Copies of the command in which NVIDIA's own cuDNN or cuBLASLt checks what the runtime asks for."""

import dataclasses
import json
import shutil
from pathlib import Path

import pytest

from tests.support.cases import FIXTURES, find_cases
from tests.support.command import BUILD, Xrt, is_sanitized

BUILT = BUILD / "tests" / "witness"


@dataclasses.dataclass(frozen=True)
class Witness:
    xrt: Xrt
    log: Path

    def observe(self, action, **environment):
        """The log's records after `action` has used the command."""
        self.log.write_text("")
        action(dataclasses.replace(self.xrt, environment={**self.xrt.environment, **environment}))
        return [json.loads(line) for line in self.log.read_text().splitlines()]


def install(folder, part, **environment):
    if is_sanitized():
        pytest.skip("NVIDIA's libraries are not built for the sanitizers")
    (folder / "bin").mkdir()
    (folder / "lib").mkdir()
    shutil.copy(BUILD / "bin" / "xrt", folder / "bin")
    shutil.copy(BUILD / "lib" / "libxrt.so.0", folder / "lib")
    shutil.copy(BUILT / f"libwitness_{part}.so", folder / "lib" / f"libxrt_emulator_{part}.so")
    for library in (BUILD / "lib").glob("libxrt_emulator*.so"):
        if not (folder / "lib" / library.name).exists():
            (folder / "lib" / library.name).symlink_to(library)
    environment["LD_LIBRARY_PATH"] = (BUILT / "library_path.txt").read_text().strip()
    environment["XRT_WITNESS_LOG"] = str(folder / "log")
    return Witness(Xrt(program=folder / "bin" / "xrt", environment=environment), folder / "log")


@pytest.fixture(scope="session")
def cudnn(tmp_path_factory):
    return install(tmp_path_factory.mktemp("cudnn"), "dnn", XRT_EMULATOR_COMPUTE="0")


@pytest.fixture(scope="session")
def cublas_lt(tmp_path_factory):
    return install(tmp_path_factory.mktemp("cublas_lt"), "blas")


@pytest.fixture(scope="session")
def cases_by_library(xrt):
    """The stored cases for one GPU, under the name of each library that they need."""
    found = {}
    for case in find_cases(FIXTURES):
        for library in (
            json.loads(xrt.output("inspect", case.model, "--json"))["libraries"] if case.devices == 1 else ()
        ):
            found.setdefault(library, []).append(case)
    return found
