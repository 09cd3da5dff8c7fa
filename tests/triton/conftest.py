import pytest

from tests.triton.harness import Triton
from tests.triton.programs import SERVER


@pytest.fixture(scope="session", autouse=True)
def _programs():
    if not SERVER.exists():
        pytest.fail(f"{SERVER} is missing: run `make setup-triton`")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """With no GPU. Each test loads models under names of its own."""
    with Triton(tmp_path_factory.mktemp("repository")) as running:
        yield running


@pytest.fixture(params=["http", "grpc"])
def client(server, request):
    connected = server.connect(request.param)
    yield connected
    connected.raw.close()
