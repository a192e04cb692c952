import re
from itertools import count, islice

import polars as pl
import pytest
from scripted_server import error

import unmask
from unmask.display import JobDisplay
from unmask.engine import catalog
from unmask.engine.engine import Engine
from unmask.pipelines.escalation import BATCH_TEXTS
from unmask.schemas.errors import UsageError
from unmask.schemas.record import Found
from unmask.schemas.validation import finish

SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
TEXTS = ["Ann 0.95", "Bo 0.4", "Cy none", "Di 0.8", " "]


class StatedEngine:
    """Finds a text's first word, as surely as the text says."""

    tokens = 0

    def __init__(self, settings):
        self.is_large = settings.model == "local-large"

    def extract(self, plan, texts):
        for key, text in texts:
            name, stated = (*text.split(), "", "")[:2]
            sure = 0.3 if self.is_large else float(stated) if re.match(r"\d", stated) else None
            yield key, finish(plan, {"name": sure and Found(name, name, 0, len(name), sure)})


@pytest.fixture
def loaded(monkeypatch):
    models = []
    monkeypatch.setattr(
        Engine, "load", lambda settings: models.append(settings.model) or StatedEngine(settings)
    )
    monkeypatch.setattr(catalog, "describe", lambda model: catalog.ModelInfo(model or "fast", bool(model)))
    return models


def run(folder, texts=TEXTS, schema=SCHEMA, **options):
    pl.DataFrame({"text": texts}).write_parquet(folder / "in.parquet")
    report = unmask.run(folder / "in.parquet", schema, f"{folder}/out/", text_column="text", **options)
    return report, pl.read_parquet(folder / "out/*.parquet").sort("_row")


def test_only_doubtful_and_incomplete_documents_leave_the_machine(server, loaded, tmp_path, capsys):
    report, rows = run(tmp_path, TEXTS[:4], escalate="large", base_url=server.url)
    assert sorted(seen.text for seen in server.seen) == ["Bo 0.4", "Cy none"]
    assert rows["_model"].to_list() == ["fast", "large", "large", "fast"]
    assert rows["name"].to_list() == ["Ann", "Bo", "Cy", "Di"]
    assert (report.to_dict()["escalated_share"], report.usage["prompt_tokens"]) == (0.5, 20)
    JobDisplay(quiet=False).summarise(report, failed=False)
    assert "Escalated: 2 documents (50.0%)" in capsys.readouterr().err


@pytest.mark.parametrize(("below", "escalated"), [(0, 1), (0.8, 2), (0.9, 3), (1, 4)])
def test_a_local_model_takes_what_is_below_the_threshold(loaded, tmp_path, below, escalated):
    report, rows = run(tmp_path, [TEXTS[-1], *TEXTS[:4]], escalate="local-large", below=below)
    assert report.escalated == rows["_model"].to_list().count("local-large") == escalated
    assert rows["_status"].to_list() == ["empty", "ok", "ok", "ok", "ok"]


def test_a_document_in_which_nothing_was_found_is_doubtful(loaded, tmp_path):
    assert run(tmp_path, ["Cy none"], "name", escalate="local-large")[0].escalated == 1


def test_the_large_model_is_not_loaded_until_it_is_needed(loaded, tmp_path, capsys):
    report, _ = run(tmp_path, ["Ann 0.95"], escalate="local-large")
    JobDisplay(quiet=False).summarise(report, failed=False)
    assert loaded == [None] and "Escalated: 0 documents" in capsys.readouterr().err


def test_the_first_row_stands_if_the_large_model_gives_none(server, loaded, tmp_path):
    server.respond = lambda _: error(500, "overloaded")
    report, rows = run(tmp_path, TEXTS[1:3], escalate="large", base_url=server.url)
    assert rows.select("name", "_status", "_model").rows() == [
        ("Bo", "ok", "fast"),
        (None, "incomplete", "fast"),
    ]
    assert report.usage["escalations_failed"] == 2 and "overloaded" in rows["_error"][1]


def test_a_job_stopped_by_a_bad_key_escalates_the_rest_when_run_again(server, loaded, tmp_path):
    server.script = [error(401)]
    with pytest.raises(UsageError, match="key"):
        run(tmp_path, TEXTS[:2], escalate="large", base_url=server.url)
    report, rows = run(tmp_path, TEXTS[:2], escalate="large", base_url=server.url)
    assert rows["_model"].to_list() == ["fast", "large"] and report.escalated == 1


def test_rows_made_with_another_threshold_are_not_mixed_in(loaded, tmp_path):
    run(tmp_path, TEXTS[:2], escalate="local-large")
    with pytest.raises(UsageError, match=r"--below 0.8 \(now 0.5\)"):
        run(tmp_path, TEXTS[:2], escalate="local-large", below=0.5)


@pytest.mark.parametrize("remote", [False, True])
def test_an_endless_input_is_held_only_a_little_at_a_time(server, loaded, remote):
    numbers = count()
    options = {"escalate": "large"} if remote else {"escalate": "local-large", "base_url": None}
    records = server.stream(model=None, **options)((number, "Bo 0.1") for number in numbers)
    assert len(dict(islice(records, 70))) == 70
    assert next(numbers) <= 70 + (8 if remote else BATCH_TEXTS)
    records.close()
