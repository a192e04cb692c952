import csv
import gzip
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from job_helpers import BY_ID, streamed, write_table

from unmask.pipelines import lines
from unmask.pipelines.delimited import DelimitedFile
from unmask.pipelines.jsonl import read_json_lines
from unmask.pipelines.rows import Columns
from unmask.schemas.errors import UsageError

CSV = 'id,body\n007,"name: Zoë, ""Jr"""\n8,name: Müller für Köln\n'
JSONL = '{"id": "007", "body": "name: Zoë, \\"Jr\\""}\n{"id": "8", "body": "name: Müller für Köln"}\n'
ROWS = [("007", 'Zoë, "Jr"'), ("8", "Müller für Köln")]
SAVED = {
    "semicolons": CSV.replace("id,", "id;").replace("7,", "7;").replace("8,", "8;"),
    "tabs": CSV.replace("id,", "id\t").replace("7,", "7\t").replace("8,", "8\t"),
    "excel hint": "sep=|\n" + CSV.replace("id,", "id|").replace("7,", "7|").replace("8,", "8|"),
    "title": "Tickets, exported today\n\n" + CSV,
    "header case": CSV.replace("id,body", " ID ,Body"),
    "spaces after commas": CSV.replace("id,", "id, ").replace("7,", "7, ").replace("8,", "8, "),
    "empty rows and columns": CSV.replace("\n", ",,\n\n") + ",,,\n",
    "joined with cat": CSV.replace("\n8", "\nid,body\n8"),
    "fenced": f"```csv\n{CSV}```\n",
    "comments": f"```json\n// tickets\n{JSONL}# end\n```\n",
    "header cell on two lines": CSV.replace("id,", 'id,"two\nlines",')
    .replace("7,", "7,,")
    .replace("8,", "8,,"),
    "array": json.dumps([json.loads(line) for line in JSONL.splitlines()], indent=2),
    "array on one line": json.dumps([json.loads(line) for line in JSONL.splitlines()]),
}
ENCODED = {
    "plain": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "old mac line ends": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
}


@pytest.fixture
def read(tmp_path):
    def rows_of(data, *wanted, columns=BY_ID):
        (tmp_path / "table").write_bytes(data.encode() if isinstance(data, str) else data)
        found = streamed(tmp_path / "table", columns=columns).select(wanted or ["_id", "name"])
        return [tuple(row.values()) for row in found.to_pylist()]

    return rows_of


@pytest.mark.parametrize("saved", SAVED)
def test_tables_as_people_lay_them_out(read, saved):
    assert read(SAVED[saved]) == ROWS


@pytest.mark.parametrize("encoded", ENCODED)
def test_tables_as_people_encode_them(read, encoded):
    assert read(ENCODED[encoded](CSV)) == read(ENCODED[encoded](JSONL)) == ROWS


def test_the_encoding_is_told_by_the_whole_file(read, monkeypatch):
    monkeypatch.setattr(lines, "_BLOCK", 64)
    text = "id,body\n" + "1,name: A\n" * 500 + "2,name: Müller für Köln\n"
    assert read(text.encode("cp1252"))[-1] == ("2", "Müller für Köln")


@pytest.mark.parametrize(
    ("codec", "name"),
    [("cp1251", "Добрый день, нужен возврат денег"), ("cp932", "請求書の金額を確認してください")],
)
def test_older_code_pages(read, codec, name):
    assert read(f'id,body\n1,"name: {name}"\n'.encode(codec)) == [("1", name)]


def test_one_column_may_hold_commas(read):
    assert read("body\nname: A, B; C\n", "name", columns=Columns(text="body")) == [("A, B; C",)]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'2,"name: never closed', "quote"),
        (b"2,name: a, b", "3 cells"),
        (b"2", "no 'body'"),
        (b"2,name: \xff", "UTF-8"),
    ],
)
def test_a_bad_csv_row_costs_only_itself(read, bad, cause):
    data = 'id,body\n1,name: Zoë Müller\n%s\n3,name: C\n4,"name: D"\n'.encode() % bad
    found = read(data, "_id", "name", "_error")
    assert [row[:2] for row in found] == [("1", "Zoë Müller"), ("2", None), ("3", "C"), ("4", "D")]
    assert "line 3" in found[1][2]
    assert cause in found[1][2]


@pytest.mark.parametrize("bad", ['{"body": "cut', "[1]", '{"body": {"a": 1}}', '{"a":' + "[" * 5000])
def test_a_bad_json_line_costs_only_itself(read, bad):
    data = f'{{"id": 1, "body": "name: A"}}\n{bad}\n{{"id": 3, "body": "name: \\ud800C"}}\n{{"id": 4}}\n'
    found = read(data, "_id", "name", "_status", "_error")
    assert [row[:3] for row in found] == [
        (1, "A", "ok"),
        (None, None, "error"),
        (3, "\ufffdC", "ok"),
        (4, None, "empty"),
    ]
    assert "line 2" in found[1][3]


def test_a_table_that_is_cut_short_gives_its_rows_and_says_so(read):
    text = "id,body\n" + "".join(f"{row},name: N{row * 7919}\n" for row in range(1500))
    found = read(gzip.compress(text.encode())[:-300], "_row", "_error_code")
    assert found[:1000] == [(row, None) for row in range(1000)]
    assert found[-1] == (None, "damaged")


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ([1, None, 2**63 - 1], [1, None, 2**63 - 1]),
        ([1, "01", True], ["1", "01", "true"]),
        ([1, 2.5], [1.0, 2.5]),
        ([2**53 + 1, 2.5], ["9007199254740993", "2.5"]),
        ([2**70], [str(2**70)]),
    ],
)
def test_json_ids_keep_their_type_or_else_their_text(read, ids, expected):
    found = read("".join(json.dumps({"id": id, "body": "x"}) + "\n" for id in ids), "_id")
    assert [repr(id) for (id,) in found] == list(map(repr, expected))


def test_parquet_ids_keep_their_type(inbox):
    pq.write_table(pa.table({"id": pa.array([5], pa.uint8()), "body": ["name: A"]}), inbox / "a.parquet")
    assert streamed(inbox, columns=BY_ID)["_id"].type == pa.uint8()
    body = pa.array(["name: B"], pa.large_string()).dictionary_encode()
    pq.write_table(pa.table({"body": body, "id": [-1]}), inbox / "b.parquet")
    (inbox / "_SUCCESS").touch()
    assert streamed(inbox, columns=BY_ID).select(["_id", "name"]).to_pydict() == {
        "_id": [5, -1],
        "name": ["A", "B"],
    }


def test_offsets_count_in_the_cell_as_given(read):
    cell = "📦 e\u0301\r\n\r\nname: Zoe\u0308"
    [([found],)] = read(json.dumps({"id": 1, "body": cell}), "_evidence")
    assert cell[found["start"] : found["end"]] == "Zoe\u0308"


@pytest.mark.parametrize("data", [CSV, JSONL, SAVED["semicolons"]])
@pytest.mark.parametrize("columns", [Columns(text="text"), Columns(text="body", keep=("text",))])
def test_a_wrong_column_lists_those_there_are(read, data, columns):
    with pytest.raises(UsageError, match=r"no column 'text'; the columns are 'id', 'body'"):
        read(data, columns=columns)


def test_a_cell_that_holds_the_wrong_name_is_not_taken_for_the_header(read):
    with pytest.raises(UsageError, match="'id', 'type', 'body'"):
        read("id,type,body\n1,image,a\n2,text,b\n3,text,c\n", columns=Columns(text="text"))


def test_ambiguous_columns_are_refused(read):
    with pytest.raises(UsageError, match="2 columns are called 'body'"):
        read("id,body,body\n1,a,b\n")
    with pytest.raises(UsageError, match="already has such a column"):
        read("Name,body\n1,a\n", columns=Columns(text="body", keep=("Name",)))


def test_among_several_tables_one_without_the_column_costs_one_row(inbox):
    write_table(inbox / "a.csv", [("1", "name: A")])
    write_table(inbox / "b.csv", [("1", "x"), ("2", "y")], ("id", "other"))
    (inbox / "c.jsonl").write_text('{"body": "name: C"}\n')
    (inbox / "d.pdf").write_bytes(b"%PDF-1.7")
    found = streamed(inbox, columns=BY_ID)
    assert found["_error_code"].to_pylist() == [None, "missing_column", None, "not_a_table"]
    assert found["name"].to_pylist() == ["A", None, "C", None]


cells = st.text(st.sampled_from('ab ,;\t|"\n\r'), max_size=8)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(cells), st.sampled_from(",;\t|"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]))
def test_whatever_a_csv_writer_wrote_is_read_back(texts, delimiter, quoting):
    rows, file = [[str(row), text] for row, text in enumerate(texts)], io.StringIO(newline="")
    csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([["id", "body"], *rows])
    file.seek(0)
    assert [(cells.values, cells.problem) for cells in DelimitedFile(file, "body")] == [
        (row, None) for row in rows
    ]


def test_strict_json_lines_name_the_file_and_the_line(tmp_path):
    path = tmp_path / "labels.jsonl.gz"
    path.write_bytes(gzip.compress('{"a": "é"}\r\n\r\n{"a": \r\n'.encode("utf-16")))
    found = read_json_lines(path)
    assert next(found) == (1, {"a": "é"})
    with pytest.raises(UsageError, match=r"labels\.jsonl\.gz, line 3: it is not valid JSON"):
        next(found)
