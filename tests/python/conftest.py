"""Points the package in python/ at the build under test."""

import os

import pytest

from tests.support.command import BUILD

LIBRARY = BUILD / "lib" / "libxrt.so"
os.environ["XRT_LIBRARY"] = str(LIBRARY)


@pytest.fixture(scope="package", autouse=True)
def _loadable_library() -> None:
    image = LIBRARY.read_bytes()
    if b"__asan_init" in image or b"__tsan_init" in image:
        pytest.skip("Python cannot load a sanitized library; tests/model covers the same calls")
