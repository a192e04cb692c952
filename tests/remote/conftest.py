import sys
from pathlib import Path

import pytest

from unmask.engine.remote import transport

sys.path.insert(0, str(Path(__file__).parent))


@pytest.fixture
def server(monkeypatch):
    from scripted_server import ScriptedServer

    monkeypatch.setattr(transport, "FIRST_BACKOFF_SECONDS", 0.001)
    for variable in ("UNMASK_API_KEY", "INCEPTION_API_KEY"):
        monkeypatch.delenv(variable, raising=False)
    with ScriptedServer() as scripted:
        yield scripted
        scripted.shutdown()
