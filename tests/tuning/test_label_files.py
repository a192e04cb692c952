import csv
import json
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from unmask.engine.settings import Settings
from unmask.pipelines.documents import content_hash
from unmask.pipelines.labels import read_labels
from unmask.pipelines.readers import ReadError
from unmask.schemas.errors import UsageError
from unmask.schemas.loading import load_plan

PLAN = load_plan("plot, due: date, rent: number, paid: boolean, soil: clay|sandy_loam?, crops: [string]")
RECORDS = [
    {
        "plot": "007",
        "due": "2026-02-19",
        "rent": 1200.5,
        "paid": True,
        "soil": "sandy_loam",
        "crops": ["kale", "leek"],
    },
    {"plot": "8", "due": "2026-02-07", "rent": 1234, "paid": False, "soil": None, "crops": []},
]


@pytest.fixture
def read(tmp_path):
    for name in ("a.txt", "b.txt"):
        (tmp_path / name).write_text(f"The text of {name}")

    def read(content, plan=PLAN, name="labels.csv", encoding="utf-8", **options):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return list(read_labels(tmp_path / name, plan, **options))

    return read


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [
        "file,plot,due,rent,paid,soil,crops\n"
        'a.txt,007,2026-02-19,1200.5,true,sandy_loam,"[""kale"", ""leek""]"\n'
        "b.txt,8,2026-02-07,1234,false,,\n",
        "Rents, spring\r\n\r\nFile Name;Plot;Due;Rent;Paid;Soil;Crops\r\n"
        "a.txt;'007;19.02.2026;1.200,50 €;WAHR;Sandy loam;kale|leek\r\n"
        "b.txt;8;07.02.2026;1.234;FALSCH\r\n;;;;;;\r\n",
        "\tfile\tplot\tdue\trent\tpaid\tsoil\tcrops\n"
        "0\ta.txt\t007\t2/19/2026\t$1,200.50\tYes\tSANDY_LOAM\t['kale', 'leek']\n"
        "1\t b.txt \t8\t2/7/2026\t1,234\tno\tN/A\t[]\n",
    ],
    ids=["clean", "german spreadsheet", "american, through pandas"],
)
def test_tables_as_people_save_them_give_the_same_labels(read, content, encoding):
    labels = read(content, encoding=encoding)
    assert [label.record for label in labels] == RECORDS
    assert [label.text() for label in labels] == ["The text of a.txt", "The text of b.txt"]


def test_parquet_with_types_that_pandas_chose(tmp_path):
    columns = {"text": ["one", "two"], "plot": [8.0, float("nan")], "due": [datetime(2026, 2, 7), None]}
    pq.write_table(pa.table(columns | {"rent": [Decimal("9.50"), None]}), tmp_path / "labels.parquet")
    assert [label.record for label in read_labels(tmp_path / "labels.parquet", PLAN)] == [
        {"plot": "8", "due": date(2026, 2, 7).isoformat(), "rent": 9.5},
        {"plot": None, "due": None, "rent": None},
    ]


@pytest.mark.parametrize(
    "content",
    [
        "file,to.town,items.crop,items.kg\na.txt,Ely,kale,2\n,,leek,3\nb.txt,,,\n",
        "file,to.town,items[].crop,items[].kg\na.txt,Ely,kale,2\nb.txt,,,\na.txt,Ely,leek,3\n",
        "file,to.town,items[1].crop,items[1].kg,items.0.crop,items.0.kg\na.txt,Ely,leek,3,kale,2\nb.txt,,,,,\n",
    ],
)
def test_nested_values_may_have_columns_or_lines_of_their_own(read, content):
    labels = read(content, load_plan("to: {town}, items: [{crop, kg: integer}]"))
    assert [label.record for label in labels] == [
        {"to": {"town": "Ely"}, "items": [{"crop": "kale", "kg": 2}, {"crop": "leek", "kg": 3}]},
        {"to": {"town": None}, "items": []},
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("file,due\na.txt,07/02/2026\n", r"line 2: `due`.*--locale"),
        ("file;rent\na.txt;1.234\n", r"line 2: `rent`.*--locale"),
        ('file,crops\na.txt,"kale, leek"\n', "line 2: `crops` may be one item or several"),
        ("file,crops\na.txt,[kale\n", "line 2: `crops` is not valid JSON"),
        ("file,plot\na.txt,1\nb.txt,2,3\n", "line 3: it has 3 cells"),
        ("file,plot,plot\na.txt,1,2\n", "2 columns are called 'plot'"),
        ("file,plot,Plot\na.txt,1,2\n", "is both '1' and '2'"),
        ("page,plot\n1,2\n", "needs a `file` or a `text` column"),
        ("file,lot\na.txt,2\n", "columns for the schema's fields"),
        ('{"version": 2, "text": "x", "record": {}}', "newer unmask"),
        ("PK\x03\x04", "save it as CSV"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused_with_its_place(read, content, cause):
    with pytest.raises(UsageError, match=rf"labels\.csv.*{cause}"):
        read(content)


def test_the_locale_settles_an_ambiguous_cell(read):
    (label,) = read("file,due\na.txt,07/02/2026\n", settings=Settings(locale="en_GB"))
    assert label.record == {"due": "2026-02-07"}


def test_an_accountants_negative_is_read_and_a_spreadsheets_error_is_not(read):
    labels = read("file,rent\na.txt,(20.75)\nb.txt,#DIV/0!\n")
    assert [label.record["rent"] for label in labels] == [-20.75, "#DIV/0!"]


def test_unknown_columns_and_misfits_are_told(read):
    notes = []
    (label,) = read("body,plto,due\nPlot 1,1,soon\n", text_column="body", note=notes.append)
    assert (label.text(), label.record) == ("Plot 1", {"due": "soon"})
    assert "left out: plto" in notes[0]
    assert "line 2: `due` is 'soon'" in notes[1]


def test_a_long_decimal_keeps_its_digits(read):
    (label,) = read('{"text": "x", "record": {"sum": 12345678901234567.89}}', load_plan("sum: decimal"))
    assert label.record == {"sum": "12345678901234567.89"}


def test_a_correction_names_its_row_and_notices_a_changed_file(read, tmp_path):
    row = {
        "version": 1,
        "file": "a.txt",
        "source": "/inbox/a.txt",
        "hash": content_hash(b"The text of a.txt"),
    }
    rows = [row | {"record": {"plot": plot}, "spans": {"plot": [4, 8]}} for plot in ("first", "text")]
    (label,) = read("\n".join(map(json.dumps, rows)), name="labels.jsonl")
    assert (label.record, label.origin, label.spans) == ({"plot": "text"}, "/inbox/a.txt", {"plot": (4, 8)})
    assert label.text() == "The text of a.txt"
    (tmp_path / "a.txt").write_text("Another text")
    with pytest.raises(ReadError, match="has changed since it was labelled"):
        label.text()


def test_text_with_quotes_and_line_breaks_survives_a_table(tmp_path):
    text = ' "Plot";\t1,\n\nnull '
    with (tmp_path / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["text", "plot"], [text, "1"]])
    assert [label.text() for label in read_labels(tmp_path / "labels.csv", PLAN)] == [text]
