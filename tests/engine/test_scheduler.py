import subprocess
import sys

import pytest
import torch
from engine_models import SMALL_WINDOWS, ScriptedModel, extract

from unmask.engine import engine
from unmask.engine.devices import pick_device
from unmask.engine.settings import Settings
from unmask.engine.task import Task
from unmask.schemas.errors import UsageError
from unmask.schemas.loading import load_plan

SCHEMA = "plot: integer, need"
SCRIPT = {"plot": {r"Plot (\d+)": 9}, "need": {"a (gate)": 0.5}}
TEXTS = [f"Plot {number} needs a gate." + " Soon." * (number % 7) for number in range(40)]
EXPECTED = [{"plot": number, "need": "gate"} for number in range(40)]


def test_passes_are_packed_and_each_document_is_read_once():
    model = ScriptedModel(SCRIPT)
    assert [record.values for record in extract(model, SCHEMA, TEXTS, budget=200)] == EXPECTED
    sizes, newcomers, masked = zip(*model.passes, strict=True)
    assert sum(newcomers) == len(TEXTS)
    assert 150 < min(sizes[:-2]) <= max(sizes) <= 200
    # New documents join a pass in which others take their second step.
    assert any(fields.count("need") > count > 0 for count, fields in zip(newcomers, masked, strict=True))


def test_texts_are_pulled_only_as_there_is_room():
    source = iter(enumerate(TEXTS))
    next(engine.Engine(ScriptedModel(SCRIPT), Settings(), 100).extract(load_plan(SCHEMA), source))
    assert len(list(source)) > 25


class Cramped(ScriptedModel):
    limit = 90

    def __call__(self, requests):
        if sum(request.size for request in requests) > self.limit:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return super().__call__(requests)


def test_running_out_of_memory_halves_the_batch_and_goes_on():
    running = engine.Engine(Cramped(SCRIPT), Settings(), 640)
    found = dict(running.extract(load_plan(SCHEMA), enumerate(TEXTS)))
    assert [found[index].values for index in range(40)] == EXPECTED
    assert 45 <= running.budget <= 90


def test_a_document_that_never_fits_costs_only_its_own_row():
    records = extract(Cramped(SCRIPT, SMALL_WINDOWS), SCHEMA, [TEXTS[0], "word " * 400, TEXTS[1]])
    assert [record.error_code for record in records] == [None, "out_of_memory", None]
    assert records[2].values == EXPECTED[1]


def test_a_schema_larger_than_a_pass_is_spread_over_several():
    model = ScriptedModel({f"f{number}": SCRIPT["plot"] for number in range(100)})
    (record,) = extract(model, ", ".join(model.script), TEXTS[:1], budget=150)
    assert list(record.values.values()) == ["0"] * 100
    assert max(size for size, *_ in model.passes) <= 150


def test_empty_and_oversized_texts_keep_their_rows(monkeypatch):
    monkeypatch.setattr(engine, "MAX_CHARACTERS", 100)
    records = extract(ScriptedModel(SCRIPT), SCHEMA, ["", TEXTS[3], " \n\t", "x" * 101, "\u200b"])
    assert [record.status for record in records[:4]] == ["empty", "ok", "empty", "error"]
    assert records[1].values == EXPECTED[3]
    assert records[4].values == {"plot": None, "need": None}


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"), [(1, True, "cuda"), (0, True, "mps"), (0, False, "cpu")]
)
def test_the_best_device_is_picked(monkeypatch, cuda, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(cuda))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert pick_device().type == expected


@pytest.mark.parametrize("name", ["cuda:99", "abacus"])
def test_a_missing_device_is_a_usage_error(name):
    with pytest.raises(UsageError, match=name):
        pick_device(name)


def test_the_engine_imports_without_the_data_frame_libraries():
    code = "import sys, unmask.engine.engine; print({'pydantic', 'polars', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_tasks_with_different_schemas_share_a_pass_and_a_cancelled_one_leaves():
    model = ScriptedModel(SCRIPT)
    plots, needs = (Task(load_plan(schema), TEXTS[5], Settings()) for schema in ("plot: integer", "need"))
    dropped = Task(load_plan(SCHEMA), TEXTS[6], Settings())
    dropped.on_step = lambda step: setattr(dropped, "cancelled", True)
    found = dict(engine.Engine(model, Settings()).run([plots, needs, dropped, None]))
    assert (found[plots].values, found[needs].values) == ({"plot": 5}, {"need": "gate"})
    assert found[dropped].error_code == "cancelled"
    assert [newcomers for _, newcomers, _ in model.passes] == [3]


def test_each_step_can_be_watched():
    steps = []
    task = Task(load_plan(SCHEMA), TEXTS[5], Settings(), on_step=steps.append)
    list(engine.Engine(ScriptedModel(SCRIPT), Settings()).run([task]))
    assert [[hole.state for hole in step.holes] for step in steps] == [
        ["committed", "masked"],
        ["committed"] * 2,
    ]
    assert [step.draft["need"] and step.draft["need"].value for step in steps] == [None, "gate"]


def test_a_value_below_the_least_confidence_is_null_and_stays_in_the_evidence():
    task = Task(load_plan(SCHEMA), TEXTS[5], Settings(min_confidence=0.9, effort="high"))
    [(_, record)] = engine.Engine(ScriptedModel(SCRIPT), Settings()).run([task])
    assert (record.values, record.error_code) == ({"plot": 5, "need": None}, "low_confidence")
    assert [(item.text, bool(item.problem)) for item in record.evidence] == [("5", False), ("gate", True)]
