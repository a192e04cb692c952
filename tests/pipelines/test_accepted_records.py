import json
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import pytest
from job_helpers import BY_ID, by_file, names, save, stored, streamed, write, write_table
from pydantic import AfterValidator, BaseModel

from unmask.pipelines.rows import Columns
from unmask.schemas.errors import UsageError


@pytest.fixture(autouse=True)
def here(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def accept(*labels):
    Path("labels.jsonl").write_text("".join(json.dumps(label) + "\n" for label in labels))


def reviewed(row, record, **more):
    """A label as the review page saves it."""
    identity = {key: row.get(f"_{key}") for key in ("source", "row", "id", "hash")}
    content = {"file": row["_source"]} if identity["row"] is None else {"text": "not looked at"}
    return {"version": 1, "record": record, **content, **identity, **more}


def run(source, output="out/", schema="name", labels=("labels.jsonl",), **options):
    warnings = []
    job = save(source, output, schema, labels=labels, warn=warnings.append, **options)
    return job.report.documents, job.stream.seen, warnings


@pytest.mark.parametrize("output", ["out/", "out.parquet"])
def test_a_label_through_its_life(tmp_path, output):
    table = write_table(tmp_path / "t.csv", [(1, "name: Ann, or Anna"), (2, "name: Bo")])
    save(table, output, columns=BY_ID)
    first = stored(output)[0]

    def again(**options):
        return run(table, output, columns=BY_ID, **options)

    accept(reviewed(first, {"name": "Anna"}, spans={"name": [14, 18]}))
    assert again() == (1, [], [])
    row, other = stored(output)
    assert (row["name"], row["_status"], other["_model"]) == ("Anna", "ok", "scripted@1")
    assert row["_model"].startswith("labels@")
    assert [(each["text"], each["start"], each["confidence"]) for each in row["_evidence"]] == [
        ("Anna", 14, 1)
    ]
    assert again() == again(labels=()) == (0, [], [])

    accept(reviewed(first, {"name": None}))
    assert (again(), names(output)) == ((1, [], []), [None, "Bo"])
    accept(reviewed(first, {"name": "Ann"}))
    assert (again(overwrite=True), names(output)) == ((2, ["name: Bo"], []), ["Ann", "Bo"])

    write_table(table, [(2, "name: Bo"), (1, "name: Ann, or Anna")])
    assert (again(labels=()), sorted(names(output))) == ((2, [], []), ["Ann", "Bo"])

    accept()
    count, seen, [warning] = again()
    assert (count, seen, sorted(names(output))) == (1, ["name: Ann, or Anna"], ["Ann, or Anna", "Bo"])
    assert "no longer in the labels" in warning


def test_a_label_follows_its_content_and_is_reported_when_that_changes(inbox):
    write(inbox, a="name: Ann", b="name: Bo")
    save(inbox, "out/")
    accept(*(reviewed(row, {"name": row["name"].upper()}) for row in stored("out")))
    (inbox / "a.txt").rename(inbox / "moved.txt")
    write(inbox, b="name: Cy")
    for documents in (2, 0):
        count, _, [warning] = run(inbox, prune=True)
        assert (count, by_file("out")) == (documents, [("b.txt", "Cy"), ("moved.txt", "ANN")])
        assert "b.txt has changed" in warning
    [warning] = run(inbox, labels=(), overwrite=True)[2]
    assert "--labels" in warning


def test_a_row_without_an_id_keeps_its_label_when_it_moves(tmp_path):
    table, columns = write_table(tmp_path / "t.csv", [(1, "name: Ann"), (2, "")]), Columns(text="body")
    save(table, "out.parquet", columns=columns)
    accept(*(reviewed(row, {"name": f"Row {row['_row']}"}) for row in stored("out.parquet")))
    write_table(table, [(0, "name: New"), (2, ""), (1, "name: Ann"), (3, "")])
    assert run(table, "out.parquet", columns=columns)[2] == []
    assert names("out.parquet") == ["New", "Row 1", "Row 0", None]


def test_hand_written_labels_are_for_their_own_file_and_fields(inbox):
    text = "name: Ann\ntotal: 12\ntags: x\ntags: y\nlevel: 99999999999999999999"
    write(inbox, a=text, twin=text)
    (inbox / "scan.pdf").write_bytes(b"%PDF-1.4 cut short")
    labels = inbox / "labels.jsonl"
    labels.write_text(
        '{"file": "a.txt", "record": {"total": "1,234.50", "totl": 1}}\n'
        '{"file": "scan.pdf", "record": {"name": "Typed"}}\n'
        '{"file": "gone.txt", "record": {"name": "Gone"}}\n'
    )
    schema = "name, total: number, tags: [string], level: integer"
    _, _, [warning] = run(inbox, "out.parquet", schema, labels=[labels])
    assert "totl" in warning
    labelled, scan, twin = stored("out.parquet")
    assert (labelled["total"], twin["total"], scan["name"], scan["_status"]) == (1234.5, 12, "Typed", "ok")
    assert labelled["_model"].endswith("+scripted@1")
    for column in ("name", "tags", "level", "_status", "_error", "_error_code"):
        assert labelled[column] == twin[column]
    assert [each for each in labelled["_evidence"] if each not in twin["_evidence"]] == [
        labelled["_evidence"][1]
    ]
    assert run(inbox, "out.parquet", schema, labels=[labels])[0] == 0


class Item(BaseModel):
    amount: Decimal


class Invoice(BaseModel):
    name: Annotated[str, AfterValidator(lambda name: f"Dear {name}")]
    due: date
    sent: datetime
    paid: bool
    items: list[Item]


RECORD = {
    "name": "Dear Ann",
    "due": "2025-03-01",
    "sent": "2025-02-01T10:00:00+01:00",
    "paid": False,
    "items": [{"amount": "12345678901234567.89"}, {"amount": 0.1}],
}


def test_values_get_their_types_and_no_second_pass_of_the_validators(tmp_path):
    table = write_table(tmp_path / "t.csv", [(1, "short")])
    accept({"text": "short", "record": RECORD, "spans": {"items[1].amount": [0, 2], "due": [3, 99]}})
    [row] = streamed(table, schema=Invoice, columns=BY_ID, labels=["labels.jsonl"]).to_pylist()
    assert [row[name] for name in (*RECORD, "_status")] == [
        "Dear Ann",
        date(2025, 3, 1),
        datetime(2025, 2, 1, 9, tzinfo=UTC),
        False,
        [{"amount": Decimal("12345678901234567.89")}, {"amount": Decimal("0.1")}],
        "ok",
    ]
    assert {each["field"] for each in row["_evidence"] if each["start"] is not None} == {"items[1].amount"}


@pytest.mark.parametrize("wrong", [{"due": "soon"}, {"paid": "perhaps"}, {"items": [7]}], ids=str)
def test_a_value_that_breaks_the_schema_stops_the_job_before_any_work(tmp_path, wrong):
    accept({"text": "short", "record": RECORD | wrong})
    with pytest.raises(UsageError, match=rf"labels.jsonl.*line 1.*{next(iter(wrong))}"):
        run(write_table(tmp_path / "t.csv", [(1, "short")]), schema=Invoice, columns=BY_ID)
    assert not Path("out").exists()
