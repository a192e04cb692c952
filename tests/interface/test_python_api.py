import os
import pickle
import sqlite3
import subprocess
import sys
import threading
from datetime import date
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import psutil
import pyarrow as pa
import pytest
import scripted_model
from pydantic import BaseModel, field_validator

import unmask

pytestmark = pytest.mark.usefixtures("scripted")


class Invoice(BaseModel):
    name: str
    total: Decimal
    due: date | None = None

    @field_validator("name")
    @classmethod
    def greet(cls, name):
        return f"Dear {name}"


def test_texts_give_a_typed_frame_in_order_and_print_nothing(capfd):
    texts = ["name: Ann\ntotal: 12.50\ndue: 2025-03-01", None, "name: Bo", "", "name: Bo"]
    frame = unmask.extract(texts=iter(texts), schema=Invoice)
    assert frame["_status"].to_list() == ["ok", "empty", "incomplete", "empty", "incomplete"]
    assert frame.select("name", "total", "due", "_row").row(0) == (
        "Dear Ann",
        Decimal("12.5"),
        date(2025, 3, 1),
        0,
    )
    assert unmask.extract(texts=[], schema=Invoice).schema == frame.schema
    assert capfd.readouterr() == ("", "")


def test_paths_and_the_resumable_job():
    options = {"text_column": "body", "id_column": "id", "keep": "state"}
    frame = unmask.extract([Path("t.csv")], "name", **options)
    assert frame.select("_id", "name", "state").rows() == [("007", "Ann", "open"), ("8", "Bo", "shut")]
    assert unmask.run("t.csv", "name", output=Path("out/"), **options).statuses["ok"] == 2
    assert pl.read_parquet("out/*.parquet").drop("_extracted_at").equals(frame.drop("_extracted_at"))
    assert unmask.run("t.csv", "name", "out/", **options).unchanged == 2
    Path("t.csv").write_text("id,body,state\n1,name: Cy,open\n")
    with pytest.warns(UserWarning, match="1 of the 2 rows") as caught:
        unmask.run("t.csv", "name", "out/", overwrite=True, **options)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"source": "Invoice 17 from Ann"}, "no such file"),
        ({"texts": "name: Ann"}, r"texts=\[text\]"),
        ({"texts": [b"name: Ann"]}, "bytes"),
        ({"source": pl.DataFrame({"a": ["b"]})}, "no column .text.; the columns are .a."),
        ({"source": "t.csv", "texts": []}, "not both"),
        ({"texts": [], "effort": "most"}, "effort"),
        ({"texts": [], "efort": "low"}, "no option 'efort'"),
        ({"texts": pd.DataFrame({"a": ["b"]})}, "not a DataFrame"),
        ({"source": pl.Series(["a"])}, "texts="),
        ({"source": [{"text": "a"}]}, "not a dict"),
        ({"texts": ["a"], "labels": "t.csv"}, "labels apply to files"),
    ],
)
def test_wrong_calls_say_what_to_do(arguments, message):
    with pytest.raises(unmask.UsageError, match=message):
        unmask.extract(schema="name", **arguments)


def test_one_gives_an_instance_or_raises_with_the_partial_row():
    extractor = unmask.Extractor(Invoice)
    assert extractor.one("name: Ann\ntotal: 3") == Invoice(name="Ann", total=3)
    with pytest.raises(unmask.ExtractionError, match=r"incomplete.*total") as raised:
        extractor.one("name: Ann")
    row = pickle.loads(pickle.dumps(raised.value)).row
    assert (row["total"], row["_status"], row["_evidence"][0]["text"]) == (None, "incomplete", "Ann")
    with pytest.raises(unmask.ExtractionError, match="empty"):
        extractor.one(" ")


def test_an_extractor_survives_pickling_after_use():
    extractor = unmask.Extractor("name")
    assert extractor.one("name: Ann") == {"name": "Ann"}
    assert pickle.loads(pickle.dumps(extractor)).one("name: Bo") == {"name": "Bo"}


@pytest.mark.parametrize("kind", [pa.table, pa.record_batch, pl.DataFrame, pd.DataFrame])
def test_arrow_in_arrow_out_row_for_row(kind):
    names = [None if row % 50 == 7 else f"N{row % 400}" for row in range(600)]
    table = kind({"id": list(range(600)), "body": [name and f"name: {name}" for name in names]})
    found = unmask.Extractor("name")(table, text_column="body", id_column="id")
    assert found.select(["name", "_id"]).to_pydict() == {"name": names, "_id": list(range(600))}
    with pytest.raises(unmask.UsageError, match="'id', 'body'"):
        unmask.Extractor("name")(table)


BODIES = {"id": [7, 8, 9, 10], "body": ["name: Ann", None, "", "name: Bo"]}


@pytest.mark.parametrize(
    "make",
    [
        lambda: pl.DataFrame(BODIES).with_columns(other=pl.Series([object()] * 4)),
        lambda: pl.LazyFrame(BODIES).cast({"body": pl.Categorical}),
        lambda: pd.DataFrame(BODIES | {0: [1, "a", object(), None]}, index=[3, 2, 1, 0]),
        lambda: pa.table(BODIES),
        lambda: pa.record_batch(BODIES),
        lambda: pa.table(BODIES).to_reader(max_chunksize=3),
        lambda: duckdb.connect().from_arrow(pa.table(BODIES)),
    ],
)
def test_every_kind_of_table_keeps_its_null_and_empty_rows(make):
    frame = unmask.extract(make(), "name", text_column="body", id_column="id")
    assert frame.select("_row", "_id", "name", "_status").rows() == [
        (0, 7, "Ann", "ok"),
        (1, 8, None, "empty"),
        (2, 9, None, "empty"),
        (3, 10, "Bo", "ok"),
    ]


@pytest.mark.parametrize("kind", [pl.Series, pd.Series, pa.array, lambda cells: pd.array(cells, "string")])
def test_texts_may_be_a_column(kind):
    assert unmask.extract(texts=kind(BODIES["body"]), schema="name")["name"].to_list() == [
        "Ann",
        None,
        None,
        "Bo",
    ]


@pytest.mark.parametrize("size", [1, 7, 20, 1000])
def test_batches_are_the_same_rows_in_even_pieces(size):
    bodies = [f"name: N{row % 6}" if row % 5 else "" for row in range(20)]
    pl.DataFrame({"body": bodies}).write_parquet("t.parquet")
    for given in ({"texts": bodies}, {"source": "t.parquet", "text_column": "body"}):
        batches = list(unmask.extract_batches(schema="name", batch_size=size, **given))
        assert [len(batch) for batch in batches] == [min(size, 20 - start) for start in range(0, 20, size)]
        whole = unmask.extract(schema="name", **given)
        assert pl.concat(batches).drop("_extracted_at").equals(whole.drop("_extracted_at"))
    assert list(unmask.extract_batches(texts=[], schema="name")) == []


def test_batches_pull_an_endless_input_lazily_and_on_the_callers_thread():
    cursor = sqlite3.connect(":memory:").execute(
        "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n) SELECT 'name: N' || i FROM n"
    )
    batches = unmask.extract_batches(texts=(text for (text,) in cursor), schema="name", batch_size=2)
    assert [next(batches)["name"].to_list() for _ in range(2)] == [["N0", "N1"], ["N2", "N3"]]
    assert next(cursor) == ("name: N4",)


def test_leaving_batches_of_files_early_leaves_nothing_running():
    os.mkdir("inbox")
    for number in range(30):
        Path(f"inbox/{number:02}.txt").write_text(f"name: N{number}")
    before = set(threading.enumerate()), set(psutil.Process().children())
    for batch in unmask.extract_batches("inbox", "name", batch_size=3, workers=1):
        assert batch["name"].to_list() == ["N0", "N1", "N2"]
        break
    assert not [thread for thread in set(threading.enumerate()) - before[0] if "unmask" in thread.name]
    assert set(psutil.Process().children()) <= before[1]


def test_expr_is_a_struct_column_in_eager_and_lazy_frames():
    frame = pl.DataFrame({"body": ["name: Ann\ntotal: 3", None, "name: Bo"]})
    column = unmask.expr("body", Invoice)
    found = frame.with_columns(column)
    assert found.columns == ["body", "extracted"]
    assert found.unnest("extracted").select("total", "_status").rows() == [
        (3, "ok"),
        (None, "empty"),
        (None, "incomplete"),
    ]
    lazy = frame.lazy().with_columns(column)
    assert lazy.collect_schema() == found.schema
    assert lazy.collect(engine="streaming").equals(found)
    assert frame.clear().with_columns(column).schema == found.schema


@pytest.mark.parametrize(
    "call",
    [
        lambda schema: unmask.Extractor(schema),
        lambda schema: unmask.expr("body", schema),
        lambda schema: unmask.extract(texts=[], schema=schema),
    ],
)
def test_schema_advice_is_one_warning_at_the_callers_line(call):
    with pytest.warns(unmask.SchemaWarning, match="summary") as caught:
        call("summary")
    assert [warning.filename for warning in caught] == [__file__]


def test_a_script_without_a_main_guard_runs_once():
    Path("a.txt").write_text("name: Ann")
    Path("pickle.py").write_text("raise SystemExit('a module in the working folder was imported')")
    os.mkdir("scripts")
    Path("scripts/mine.py").write_text(
        f"import sys; sys.path.append({os.path.dirname(scripted_model.__file__)!r})\n"
        "import scripted_model, unmask, unmask.pipelines.extraction as model\n"
        "model.RecordStream = scripted_model.ScriptedStream\n"
        "print('started', unmask.run('a.txt', 'name', 'out/').statuses['ok'])\n"
    )
    result = subprocess.run([sys.executable, "scripts/mine.py"], capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("started 1\n", "")
