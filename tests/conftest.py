"""Fixtures for every pytest suite. XRT_BUILD_DIR names the build under test (default: build/)."""

import pytest

from tests.support.command import MODES, Xrt


@pytest.fixture(scope="session")
def xrt() -> Xrt:
    """The built command, on the emulator."""
    command = Xrt()
    if not command.program.exists():
        pytest.fail(f"{command.program} is missing: run `make build`, or set XRT_BUILD_DIR")
    return command


@pytest.fixture(params=MODES)
def mode(request: pytest.FixtureRequest) -> str:
    """Runs a test once in each execution mode."""
    return str(request.param)
