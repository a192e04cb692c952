import base64
import json
import shutil
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from job_helpers import BY_ID, job, names, save, stored, streamed, write, write_table

from unmask.engine.settings import Settings
from unmask.pipelines import dataset
from unmask.pipelines.report import Observer
from unmask.pipelines.rows import Columns
from unmask.schemas.errors import UnfinishedError, UsageError

OUTPUTS = ["out/", "out.parquet", "out.jsonl", "out.csv"]
HIVES = "hive: integer, marked: date, honey: number, price: decimal, pests: [string]"
FULL_HIVE = (
    "hive: 9007199254740993\nmarked: 2025-05-21\nhoney: 11.5\nprice: 12345678901234567.25\npests: moth"
)


@pytest.fixture
def table(tmp_path):
    return write_table(tmp_path / "t.csv", [("1", "name: Ann\ntown: Oslo"), ("2", "name: Bo")])


def test_polars_pandas_and_duckdb_agree_though_the_first_part_is_all_null(tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "PART_ROWS", 1)
    table = write_table(tmp_path / "t.csv", [("01", "not opened today"), ("02", FULL_HIVE)])
    save(table, f"{tmp_path}/out/", HIVES, columns=BY_ID)
    parts = sorted((tmp_path / "out").glob("*.parquet"))
    assert len(parts) == 2
    assert pq.read_schema(parts[0]) == pq.read_schema(parts[1])
    expected = (9007199254740993, date(2025, 5, 21), 11.5, Decimal("12345678901234567.25"), ["moth"], "02")
    wanted = ["hive", "marked", "honey", "price", "pests", "_id"]

    frame = pl.read_parquet(f"{tmp_path}/out/*.parquet").sort("_row")
    assert frame.select(wanted).rows() == [(None, None, None, None, [], "01"), expected]
    assert frame.schema["_extracted_at"] == pl.Datetime("us", "UTC")

    frame = pd.read_parquet(tmp_path / "out", dtype_backend="pyarrow").sort_values("_row")
    assert tuple(frame[name].iloc[1] for name in wanted) == expected

    rows = duckdb.sql(
        f"SELECT {', '.join(wanted)} FROM '{tmp_path}/out/*.parquet' WHERE _evidence[1].start = 6"
    )
    assert rows.fetchall() == [expected]
    assert [str(type_).split("(")[0] for type_ in rows.types] == [
        *("BIGINT", "DATE", "DOUBLE", "DECIMAL", "VARCHAR[]", "VARCHAR")
    ]


def test_columns_come_in_the_documented_order(table):
    found = streamed(table, columns=Columns(text="body", id="id", keep=("id",), keep_text=True))
    assert found.column_names == [
        *("name", "_source", "_row", "_id", "_status", "_error", "_error_code", "_evidence"),
        *("_hash", "_model", "_extracted_at", "id", "_text"),
    ]
    row = found.to_pylist()[0]
    [evidence] = row["_evidence"]
    assert list(evidence) == ["field", "text", "start", "end", "page", "confidence", "problem"]
    assert row["_text"][evidence["start"] : evidence["end"]] == "Ann"
    assert row["_extracted_at"] <= datetime.now(UTC)


def test_empty_files_get_rows_and_leave_the_others_their_own(inbox):
    write(inbox, a="plot: 17", b="", c=" \n\t\n", d="plot: 32")
    found = streamed(inbox, schema="plot: integer")
    assert found["plot"].to_pylist() == [17, None, None, 32]
    assert found["_status"].to_pylist() == ["ok", "empty", "empty", "ok"]
    assert "_row" not in found.column_names


def test_text_formats_keep_every_digit(tmp_path):
    table = write_table(tmp_path / "t.csv", [("01", FULL_HIVE)])
    for output in ("out.jsonl", "out.csv"):
        save(table, tmp_path / output, HIVES, columns=BY_ID)
    row = json.loads((tmp_path / "out.jsonl").read_text(), parse_float=Decimal)
    assert (row["hive"], row["price"], row["_id"]) == (
        9007199254740993,
        Decimal("12345678901234567.25"),
        "01",
    )
    [row] = stored(tmp_path / "out.csv")
    assert (row["price"], row["marked"], row["pests"]) == ("12345678901234567.25", "2025-05-21", '["moth"]')


def test_kept_columns_of_any_type_survive_reruns_and_json(tmp_path):
    kept = {
        "at": pa.array([1_700_000_000_123_456_789], pa.timestamp("ns")),
        "day": pa.array([1_700_000_000], pa.timestamp("s")),
        "kind": pa.array(["x"]).dictionary_encode(),
        "raw": pa.array([b"\xff"]),
        "score": pa.array([float("nan")]),
        "tags": pa.array([[{"a": 1}]]),
    }
    pq.write_table(pa.table({"body": ["name: A"], **kept}), tmp_path / "t.parquet")
    columns = Columns(text="body", keep=tuple(kept))
    for documents in (1, 0):
        assert (
            save(tmp_path / "t.parquet", tmp_path / "o.jsonl", columns=columns).report.documents == documents
        )
    [row] = stored(tmp_path / "o.jsonl")
    assert row["at"] == "2023-11-14 22:13:20.123456789"
    assert (row["kind"], base64.b64decode(row["raw"]), row["score"], row["tags"]) == (
        "x",
        b"\xff",
        None,
        [{"a": 1}],
    )


def test_csv_cells_cannot_run_as_formulas(tmp_path):
    notes = ["=1+1", "+1", "-2+3", "@SUM(A1)", " =1", "\t=1", "-5.5", "a=b"]
    rows = [(note, "name: =cmd()\ntotal: -3") for note in notes]
    table = write_table(tmp_path / "t.csv", rows, ("=note", "body"))
    save(table, tmp_path / "out.csv", "name, total: number", columns=Columns(text="body", keep=("=note",)))
    found = stored(tmp_path / "out.csv")
    assert [row["'=note"] for row in found] == [*("'" + note for note in notes[:-2]), "-5.5", "a=b"]
    assert (found[0]["name"], found[0]["total"]) == ("'=cmd()", "-3.0")


@pytest.mark.parametrize("output", OUTPUTS)
def test_a_rerun_with_nothing_to_do_leaves_the_output_alone(table, tmp_path, output):
    def files():
        return {
            file: file.stat().st_mtime_ns for file in [*tmp_path.glob("out.*"), *tmp_path.glob("out/*.*")]
        }

    save(table, f"{tmp_path}/{output}", columns=BY_ID)
    before = files()
    assert save(table, f"{tmp_path}/{output}", columns=BY_ID).stream.seen == []
    assert files() == before


@pytest.mark.parametrize("output", OUTPUTS)
def test_another_schema_needs_overwrite_which_says_what_it_loses(table, tmp_path, output):
    output = f"{tmp_path}/{output}"
    save(table, output, columns=BY_ID)
    write_table(table, [("1", "name: Ann\ntown: Oslo")])
    with pytest.raises(UsageError, match=r"another schema.*--overwrite"):
        save(table, output, "name, town", columns=BY_ID)
    assert sorted(names(output)) == ["Ann", "Bo"]

    class Listener(Observer):
        def overwriting(self, _, rows, lost):
            heard.append((rows, lost, len(stored(output))))

    heard = []
    save(table, output, "name, town", columns=BY_ID, overwrite=True, observer=Listener())
    assert heard == [(2, 1, 2)]
    assert [(row["name"], row["town"]) for row in stored(output)] == [("Ann", "Oslo")]
    assert save(table, output, "name, town", columns=BY_ID).report.unchanged == 1


def test_what_changes_values_stops_a_rerun_and_nothing_else_does(table, tmp_path):
    def schema(**name):
        return {"type": "object", "properties": {"name": {"type": "string", **name}}}

    out = f"{tmp_path}/out/"
    save(table, out, schema(), columns=BY_ID)
    for message, change in {
        "another schema": {"schema": schema(description="The buyer")},
        r"--effort medium \(now high\)": {"settings": Settings(effort="high")},
        "--locale unset": {"settings": Settings(locale="de")},
        "--model unset": {"settings": Settings(model=str(tmp_path))},
        "--id-column id": {"columns": Columns(text="body")},
    }.items():
        with pytest.raises(UsageError, match=message):
            save(table, out, **{"schema": schema(), "columns": BY_ID, **change})
    upgraded = job({"$comment": "spelled anew", **schema()}, columns=BY_ID, settings=Settings(device="cpu"))
    upgraded.stream.model_name = "scripted@2"
    assert upgraded.save_to([table], out).unchanged == 2


def test_a_model_is_known_by_its_content(table, tmp_path):
    (tmp_path / "tuned").mkdir()
    (tmp_path / "tuned/adapter.json").write_text("1")
    save(table, f"{tmp_path}/out/", columns=BY_ID, settings=Settings(model=f"{tmp_path}/tuned"))
    (tmp_path / "tuned").rename(tmp_path / "moved")
    moved = Settings(model=f"{tmp_path}/moved")
    assert save(table, f"{tmp_path}/out/", columns=BY_ID, settings=moved).report.unchanged == 2
    (tmp_path / "moved/adapter.json").write_text("2")
    with pytest.raises(UsageError, match="--model"):
        save(table, f"{tmp_path}/out/", columns=BY_ID, settings=moved)


def test_overwrite_does_not_trade_good_rows_for_passing_failures(tmp_path):
    table = write_table(tmp_path / "t.csv", [("1", "name: A"), ("2", f"name: B\nfail until {tmp_path}/up")])
    out = f"{tmp_path}/out/"
    (tmp_path / "up").touch()
    save(table, out, columns=BY_ID)
    (tmp_path / "up").unlink()
    with pytest.raises(UnfinishedError, match="left as it was"):
        save(table, out, "name, town", columns=BY_ID, overwrite=True)
    assert names(out) == ["A", "B"]
    (tmp_path / "up").touch()
    assert save(table, out, "name, town", columns=BY_ID, overwrite=True).report.documents == 1
    assert [(row["name"], row["town"]) for row in stored(out)] == [("A", None), ("B", None)]


@pytest.mark.parametrize("output", OUTPUTS[1:])
def test_a_file_that_is_not_ours_or_was_edited_is_replaced_only_when_asked(table, tmp_path, output):
    output = tmp_path / output
    for _ in ("a stranger's", "edited"):
        if output.suffix == ".parquet":
            pq.write_table(pq.read_table(output) if output.exists() else pa.table({"a": [1]}), output)
        else:
            with output.open("a") as file:
                file.write("mine\n")
        before = output.read_bytes(), sorted(tmp_path.iterdir())
        with pytest.raises(UsageError, match="--overwrite"):
            save(table, output, columns=BY_ID)
        assert (output.read_bytes(), sorted(tmp_path.iterdir())) == before
        save(table, output, columns=BY_ID, overwrite=True)
        assert names(output) == ["Ann", "Bo"]
    output.unlink()
    assert save(table, output, "town", columns=BY_ID).report.documents == 2


def test_a_parquet_file_stands_alone_wherever_it_is_moved(table, tmp_path):
    save(table, tmp_path / "out.parquet", columns=BY_ID)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["out.parquet", "t.csv"]
    (tmp_path / "out.parquet").rename(tmp_path / "moved.parquet")
    assert save(table, tmp_path / "moved.parquet", columns=BY_ID).report.unchanged == 2


def test_a_source_is_never_the_output(table):
    with pytest.raises(UsageError, match="both a source and the output"):
        save(table, table, columns=BY_ID, overwrite=True)


def test_other_peoples_parquet_files_are_neither_joined_nor_touched(table, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    pq.write_table(pa.table({"a": [1]}), out / "part-0.parquet")
    with pytest.raises(UsageError, match="choose another folder"):
        save(table, out, columns=BY_ID, overwrite=True)
    (out / "part-0.parquet").rename(tmp_path / "aside")
    save(table, out, columns=BY_ID)
    (tmp_path / "aside").rename(out / "part-0.parquet")
    save(table, out, "town", columns=BY_ID, overwrite=True)
    assert pq.read_table(out / "part-0.parquet").to_pydict() == {"a": [1]}


def test_the_parts_alone_are_enough_and_a_newer_format_is_refused(table, tmp_path):
    out = tmp_path / "out"
    save(table, out, columns=BY_ID)
    shutil.rmtree(out / "_unmask")
    assert save(table, out, columns=BY_ID).report.unchanged == 2
    record = out / "_unmask/job.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format": 2}))
    with pytest.raises(UsageError, match="newer unmask"):
        save(table, out, columns=BY_ID, overwrite=True)


def test_a_dataset_written_to_the_documented_format_1_opens(table, tmp_path):
    """Spelled out by hand, so that a change to what is stored cannot pass unnoticed."""
    schema = {"type": "object", "properties": {"name": {"type": "string"}}}
    settings = {"effort": "medium", "text_column": "body", "id_column": "id"}
    record = json.dumps({"format": 1, "created_by": "0.1.0", "settings": settings, "schema": schema})
    text, number = pa.string(), pa.int64()
    evidence = [("field", text), ("text", text), ("start", number), ("end", number), ("page", pa.int32())]
    part = pa.table(
        {
            "name": ["Stored"],
            "_source": [str(table)],
            "_row": [1],
            "_id": ["2"],
            "_status": ["ok"],
            "_error": pa.nulls(1, text),
            "_error_code": pa.nulls(1, text),
            "_evidence": pa.array(
                [[]], pa.list_(pa.struct([*evidence, ("confidence", "f8"), ("problem", text)]))
            ),
            "_hash": ["a62a05a0e222f8effe4e6f7aa396bbcf11ef507d40f0867ef41ace9f880a0592"],
            "_model": ["old@0"],
            "_extracted_at": pa.array([0], pa.timestamp("us", "UTC")),
        }
    )
    (tmp_path / "out").mkdir()
    pq.write_table(part.replace_schema_metadata({"unmask": record}), tmp_path / "out/part-worker3.parquet")
    assert save(table, tmp_path / "out", schema, columns=BY_ID).report.unchanged == 1
    assert names(tmp_path / "out") == ["Stored", "Ann"]


def test_an_empty_folder_gives_a_readable_output_that_binds_nothing(inbox, tmp_path):
    for output in OUTPUTS:
        assert save(inbox, f"{tmp_path}/{output}").report.documents == 0
        assert stored(f"{tmp_path}/{output}") == []
    assert pl.read_parquet(f"{tmp_path}/out/*.parquet").columns[0] == "name"
    save(inbox, f"{tmp_path}/out/", "town")
    assert pl.read_parquet(f"{tmp_path}/out/*.parquet").columns[0] == "town"


def test_many_small_runs_do_not_make_many_parts(tmp_path):
    for count in range(1, 4):
        table = write_table(tmp_path / "t.csv", [(row, f"name: N{row}") for row in range(count)])
        save(table, f"{tmp_path}/out/", columns=BY_ID)
    assert len(list(Path(tmp_path, "out").glob("*.parquet"))) == 1


def test_an_output_needs_a_known_ending(table):
    with pytest.raises(UsageError, match=r"\.parquet, \.jsonl or \.csv"):
        save(table, "out.xlsx", columns=BY_ID)
