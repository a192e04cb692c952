import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent))


@pytest.fixture
def start():
    """Starts a server on the scripted model, which stops with the test."""
    from server_helpers import scripted_server

    with ExitStack() as servers:
        yield lambda *script, **options: servers.enter_context(scripted_server(*script, **options))


@pytest.fixture(scope="session")
def shared_server():
    from server_helpers import scripted_server

    with scripted_server() as running:
        yield running


@pytest.fixture
def server(shared_server):
    shared_server.model.passes.clear()
    return shared_server
