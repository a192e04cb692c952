import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent.parent / "pipelines"))


@pytest.fixture
def scripted(monkeypatch, tmp_path):
    """The scripted model in the real one's place, in a folder that holds `t.csv`."""
    from scripted_model import ScriptedStream

    from unmask.pipelines import extraction

    monkeypatch.setattr(extraction, "RecordStream", ScriptedStream)
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text('id,body,state\n007,"name: Ann\ntotal: 12.50",open\n8,name: Bo,shut\n')
