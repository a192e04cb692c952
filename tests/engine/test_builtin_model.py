"""End to end on the real weights."""

import datetime
import json
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

import unmask
from unmask.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(*arguments):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments])
    assert result.exit_code == 0, result.output
    return result.stdout


def test_the_example_invoices_come_out_right_and_typed(tmp_path):
    output = tmp_path / "invoices.parquet"
    run("extract", EXAMPLES / "invoices", "--schema", EXAMPLES / "invoice.json", "-o", output)
    rows = pl.read_parquet(output).to_dicts()
    labels = map(json.loads, (EXAMPLES / "invoices.labels.jsonl").read_text(encoding="utf-8").splitlines())
    for row, label in zip(rows, labels, strict=True):
        expected = label["record"]
        expected["issued"] = datetime.date.fromisoformat(expected["issued"])
        expected["total"] = Decimal(str(expected["total"]))
        assert {name: row[name] for name in expected} == expected
        assert row["_status"] == "ok"
        text = run("text", row["_source"])
        assert all(text[item["start"] : item["end"]] == item["text"] for item in row["_evidence"])


def test_the_example_tickets_come_out_right():
    labels, schema = EXAMPLES / "tickets.labels.jsonl", f"{EXAMPLES / 'ticket.py'}:Ticket"
    summary = json.loads(run("eval", labels, "--schema", schema, "--json"))
    assert (summary["f1"], summary["documents"], summary["errors"]) == (100, 3, [])


def test_a_text_gives_the_same_row_alone_and_in_a_batch():
    texts = [
        "Title: [MASK] shows at login\nAssignee: Ines Calloway",
        "",
        "Assignee: Rolf Ek\nTitle: Slow search",
    ]
    together = unmask.extract(texts=texts, schema="title, assignee")
    alone = unmask.extract(texts=texts[2:], schema="title, assignee")
    confidences = [[item["confidence"] for item in frame["_evidence"][-1]] for frame in (together, alone)]
    assert confidences[0] == pytest.approx(confidences[1], abs=0.02)
    assert together["assignee"].to_list() == ["Ines Calloway", None, "Rolf Ek"]
    assert unmask.Extractor("title, assignee").one(texts[2]) == {
        "title": "Slow search",
        "assignee": "Rolf Ek",
    }
