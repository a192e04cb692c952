import gzip
import json

import pytest
from click.testing import CliRunner
from engine_models import ScriptedModel

from unmask.cli import main
from unmask.engine.engine import Engine

SCHEMA = {"type": "object", "properties": {"plot": {"type": "integer"}, "need": {"type": "string"}}}


@pytest.fixture(autouse=True)
def scripted(monkeypatch):
    model = ScriptedModel({"plot": {r"Plot (\d+)": 9}, "need": {r"needs a (\w+)": 1}})
    monkeypatch.setattr(Engine, "load", lambda settings: Engine(model, settings))


def evaluate(path, rows, *options):
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return CliRunner().invoke(main, ["eval", str(path), *options])


ROWS = [
    {"text": "Plot 1 needs a gate", "schema": SCHEMA, "record": {"plot": 1, "need": "Gate"}},
    {"text": "Plot 2 needs a new tap", "schema": SCHEMA, "record": {"plot": 2, "need": "new tap"}},
    {"text": "Plot 3 lacks a shed", "schema": SCHEMA, "record": {"plot": 3, "need": "shed"}},
]


def test_scores_errors_and_confidence(tmp_path):
    summary = json.loads(evaluate(tmp_path / "labels.jsonl.gz", ROWS, "--json").stdout)
    assert [summary[key] for key in ("precision", "recall", "f1", "documents")] == [80, 66.67, 72.73, 3]
    assert (
        summary["fields"]["need"].items()
        >= {"f1": 40, "precision": 50, "recall": 33.33, "expected": 3}.items()
    )
    assert [(item["predicted"], item["expected"]) for item in summary["errors"]] == [
        ("new", "new tap"),
        (None, "shed"),
    ]
    assert {"threshold": 0.9, "precision": 100, "coverage": 60, "recall": 50} in summary["confidence"]


def test_limit_takes_the_first_rows(tmp_path):
    assert "F1 100.0" in evaluate(tmp_path / "labels.jsonl", ROWS, "--limit", "1").stdout


def test_an_unreadable_file_counts_as_missed_and_is_reported(tmp_path):
    (tmp_path / "a.txt").write_text("Plot 1")
    (tmp_path / "b.pdf").write_bytes(b"%PDF-1.7 cut short")
    rows = [{"file": name, "record": {"plot": 1}} for name in ("a.txt", "b.pdf")]
    result = evaluate(tmp_path / "labels.jsonl", rows, "--schema", "plot: integer", "--json")
    summary = json.loads(result.stdout)
    assert (result.exit_code, summary["recall"], summary["failures"][0]["document"]) == (1, 50, "b.pdf")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"text": "x", "schema": SCHEMA}, "`record`"),
        ({"text": "x", "schema": SCHEMA, "record": {"lot": 1}}, "none of the schema's fields"),
        ({"text": "x", "schema": "models.py:Plot", "record": {}}, "--schema"),
        ({"file": "gone.txt", "schema": SCHEMA, "record": {}}, "gone.txt"),
    ],
)
def test_a_bad_row_is_named_by_file_and_line(tmp_path, row, cause):
    result = evaluate(tmp_path / "labels.jsonl", [ROWS[0], row])
    assert result.exit_code == 2
    assert "labels.jsonl, line 2" in result.stderr
    assert cause in result.stderr
