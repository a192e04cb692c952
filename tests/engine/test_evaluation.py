import gzip
import json

import pytest
from click.testing import CliRunner
from engine_models import ScriptedModel

from unmask.cli import main
from unmask.engine.engine import Engine
from unmask.evaluation import f1_interval
from unmask.schemas.score import Counts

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


def test_an_error_is_shown_in_its_text_which_stays_text(tmp_path):
    row = {"text": "[red]\x1b[2J Plot 2 needs a new tap", "schema": SCHEMA, "record": {"need": "new tap"}}
    output = evaluate(tmp_path / "labels.jsonl", [row]).stdout
    assert "[red]\\x1b[2J Plot 2 needs a «new» tap" in output
    assert "\x1b" not in output


def test_absent_fields_are_counted(tmp_path):
    rows = [{**row, "record": {"plot": index + 1, "need": None}} for index, row in enumerate(ROWS)]
    summary = json.loads(evaluate(tmp_path / "labels.jsonl", rows, "--json").stdout)
    assert summary["absent"] == summary["fields"]["need"]["absent"] == {"count": 3, "null": 33.33}
    assert summary["fields"]["plot"]["absent"] == {"count": 0, "null": None}


def test_the_interval_is_that_of_a_proportion_and_ignores_order():
    documents = [Counts(1, 1, 1)] * 320 + [Counts(0, 1, 1)] * 80
    margin = 196 * (0.8 * 0.2 / 400) ** 0.5
    assert f1_interval(documents) == pytest.approx([80 - margin, 80 + margin], abs=0.5)
    assert f1_interval(documents[::-1]) == f1_interval(documents)
    assert f1_interval(documents[:1]) is None


def extract(*arguments):
    result = CliRunner().invoke(main, ["extract", *map(str, arguments), "--schema", json.dumps(SCHEMA)])
    assert result.exit_code == 0, result.output


@pytest.mark.parametrize("name", ["out.parquet", "out.csv", "out.jsonl", "out/"])
def test_a_finished_output_scores_as_its_run_would_and_serves_as_labels(tmp_path, monkeypatch, name):
    labels, output = tmp_path / "labels.jsonl", f"{tmp_path}/{name}"
    direct = json.loads(evaluate(labels, ROWS, "--json").stdout)
    extract(labels, "--text-column", "text", "-o", output)
    against_itself = json.loads(CliRunner().invoke(main, ["eval", output, "--json"]).stdout)
    assert (against_itself["f1"], against_itself["documents"]) == (100, 3)
    monkeypatch.setattr(Engine, "load", None)
    stored = json.loads(evaluate(labels, ROWS, "--predictions", output, "--json").stdout)
    assert stored == direct | {"seconds": 0}


def test_an_output_is_matched_by_content_and_a_missing_row_is_reported(tmp_path):
    (tmp_path / "inbox").mkdir()
    for number in (1, 2):
        (tmp_path / f"inbox/{number}.txt").write_text(f"Plot {number}")
    extract(tmp_path / "inbox", "-o", tmp_path / "out.parquet")
    (tmp_path / "inbox/1.txt").rename(tmp_path / "moved.txt")
    (tmp_path / "inbox/2.txt").write_text("Plot 2, since edited")
    rows = [{"file": "moved.txt", "record": {"plot": 1}}, {"file": "inbox/2.txt", "record": {"plot": 2}}]
    result = evaluate(
        tmp_path / "labels.jsonl", rows, "--predictions", str(tmp_path / "out.parquet"), "--json"
    )
    summary = json.loads(result.stdout)
    assert (result.exit_code, summary["recall"], summary["failures"][0]["document"]) == (1, 50, "inbox/2.txt")
