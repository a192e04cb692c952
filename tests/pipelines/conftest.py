import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent))


@pytest.fixture
def inbox(tmp_path):
    folder = tmp_path / "inbox"
    folder.mkdir()
    return folder


@pytest.fixture
def start():
    """Runs a function in a process of its own, which ends with the test."""
    from job_helpers import processes

    def begin(target, *arguments):
        started.append(processes.Process(target=target, args=arguments))
        started[-1].start()
        return started[-1]

    started = []
    yield begin
    for process in started:
        process.kill()
        process.join()
