import threading
from itertools import count

import pytest
from scripted_model import ScriptedStream

from unmask.pipelines import runner, threads
from unmask.pipelines.documents import Document, content_hash
from unmask.pipelines.report import Observer, Report, Tally
from unmask.pipelines.results import Results
from unmask.pipelines.rows import Columns, Layout
from unmask.pipelines.scratch import Scratch
from unmask.schemas.loading import load_plan

PLAN = load_plan("name")


def run(chunks, write):
    layout, scratch = Layout(PLAN, Columns(), numbered=False), Scratch()
    work = runner.Runner(
        PLAN, ScriptedStream(PLAN), layout, Results(scratch, layout), Tally(Report(), Observer())
    )
    try:
        work.run(chunks, write, 0.01)
    finally:
        scratch.close()


def document(position, text):
    return Document("a", position, hash=content_hash(text.encode()), text=text)


def test_the_model_finishes_what_it_holds_when_input_stalls(monkeypatch):
    monkeypatch.setattr(runner, "_STALL_SECONDS", 0.01)
    written = threading.Event()

    def chunks():
        yield [document(0, "name: A")]
        assert written.wait(60)

    run(chunks(), lambda rows: written.set())


@pytest.mark.parametrize("text", ["name: {}", "name: always the same"])
def test_endless_input_is_read_only_a_little_ahead_of_the_writer(monkeypatch, text):
    monkeypatch.setattr(threads, "_ROWS_PER_WRITE", 20)
    monkeypatch.setattr(runner, "_OVERTAKERS", 50)
    positions, written = count(), []

    def write(rows):
        written.extend(rows)
        if len(written) > 500:
            raise OSError("the disk is full")

    with pytest.raises(OSError, match="disk is full"):
        run(([document(position, text.format(position))] for position in positions), write)
    assert next(positions) - len(written) < 150
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("unmask-")]


def test_rows_finished_before_reading_fails_are_written():
    def chunks():
        yield [document(0, "name: A")]
        raise OSError("the network is down")

    written = []
    with pytest.raises(OSError, match="network"):
        run(chunks(), written.extend)
    assert [row.result["name"] for row in written] == ["A"]
