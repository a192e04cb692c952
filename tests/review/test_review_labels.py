"""Corrections, their checks, and the labels file."""

import gzip
import json
import os
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from review_helpers import ORDER, SCHEMA, labels_in

from unmask.pipelines.documents import content_hash
from unmask.pipelines.labels import read_labels
from unmask.review.fields import shown
from unmask.review.reading import Misfit, Reader
from unmask.schemas.errors import UsageError
from unmask.schemas.loading import load_plan

STRANGER = '{"text":"other",  "record": {"topic": 1.10}, "mine": true}'


def slot(kind):
    return load_plan(f"value: {kind}").root.fields[0]


@pytest.mark.parametrize(
    ("kind", "typed", "value"),
    [
        ("number", " 1.498 ", "1.498"),
        ("number", "1.498,50 €", "1498.5"),
        ("number", "USD 1,200.00", "1200"),
        ("integer", "9007199254740993", "9007199254740993"),
        ("date", "3 March 2026", "2026-03-03"),
        ("currency", "eur", "EUR"),
        ("currency", "€", "EUR"),
        ("boolean", "false", "false"),
    ],
)
def test_typed_values_are_read_as_printed_ones_are(kind, typed, value):
    assert shown(slot(kind), Reader("", {}).typed(slot(kind), typed)) == value


@pytest.mark.parametrize(
    ("kind", "typed"),
    [
        ("number", "12 apples and 3 pears"),
        ("number", "NaN"),
        ("number", "1e999"),
        ("integer", "1.5"),
        ("date", "2026-02-30"),
        ("date", "01/02/2026"),
        ("currency", "apples"),
        ("a|b", "c"),
    ],
)
def test_typed_values_are_never_guessed(kind, typed):
    with pytest.raises(Misfit):
        Reader("", {}).typed(slot(kind), typed)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.tuples(st.just("number"), st.floats(allow_nan=False, allow_infinity=False))
    | st.tuples(st.just("decimal"), st.decimals(-(10**18), 10**18, places=9))
    | st.tuples(st.just("date"), st.dates())
    | st.tuples(st.just("time"), st.times())
)
def test_a_value_that_is_left_alone_is_saved_as_it_was(case):
    field, value = slot(case[0]), case[1]
    assert Reader("", {}).typed(field, shown(field, value)) == value


def test_selected_and_typed_values_get_their_places(from_rows, review):
    text = "😀 name: Ann\nPaid 1.250,00 € on 01/02/2026, by Anna and by Ann"
    client = review(from_rows({"a": text}))

    def read(path, **given):
        answer = client.get("documents/0/read", {"path": path, **given})
        return answer.get("value") or answer["problem"], answer["span"] and text[slice(*answer["span"])]

    assert read("total", span=[text.index("250"), text.index("250") + 3]) == ("1250.00", "1.250,00")
    assert read("total", text="1250") == ("1250.00", "1.250,00")
    assert read("total", text="7") == ("7.00", None)
    assert read("total", text="-1") == ("“-1” is below the minimum of 0.", None)
    assert "is not a date" in read("due", span=[0, 6])[0]
    place = client.get("documents/0/read", {"path": "name", "text": "Ann", "near": text.index("Anna")})[
        "span"
    ]
    assert place == [len(text) - 3, len(text)]


def test_a_typed_number_that_the_document_means_otherwise_gets_a_remark(from_rows, review):
    client = review(from_rows({"a": "Miete 1.400 €, Porto 4,50 €, Summe 1.404,50 €"}))
    answer = client.get("documents/0/read", {"path": "total", "text": "1.400"})
    assert (answer["value"], answer["span"]) == ("1.40", None) and "is 1400.00" in answer["remark"]


def test_an_accepted_file_is_a_label_as_it_is(from_files, review, labels, tmp_path):
    client = review(from_files({"a b.txt": ORDER}))
    assert client.accept(client.document("a b"), total="12345678901234567890.12", due=None)["saved"]
    row = json.loads(labels.read_text(), parse_float=Decimal)
    assert row.pop("schema").keys() == SCHEMA.keys()
    spans = {path: ORDER[slice(*span)] for path, span in row.pop("spans").items()}
    assert spans == {
        "name": "Ann Lee",
        "rows[0].item": "tea",
        "rows[0].count": "2",
        "rows[1].item": "jam",
        "rows[1].count": "5",
    }
    rows = [{"item": "tea", "count": 2}, {"item": "jam", "count": 5}]
    total = Decimal("12345678901234567890.12")
    assert row == {
        "version": 1,
        "record": {"name": "Ann Lee", "total": total, "due": None, "mood": "calm", "rows": rows},
        "file": "in/a b.txt",
        "source": str(tmp_path / "in/a b.txt"),
        "row": None,
        "id": None,
        "hash": content_hash(ORDER.encode()),
    }
    assert [label.text() for label in read_labels(labels)] == [ORDER]
    again = review(tmp_path / "out.parquet").document("a b")["accepted"]
    assert (again["total"]["value"], again["name"]["span"]) == (str(total), [6, 13])


def test_a_record_that_breaks_the_schema_is_not_saved(from_rows, review, labels):
    client = review(from_rows({"a": ORDER}))
    document = client.document("a")
    assert client.accept(document, True, total="1.234", mood="odd")["problems"].keys() == {"total", "mood"}
    assert client.accept(document, name=None) == {"saved": False, "problems": {}, "missing": ["name"]}
    many = document["extracted"] | {"rows": document["extracted"]["rows"] * 2}
    assert "at most 3" in client.get("documents/0/accept", {"form": many})["problems"]["rows"]
    assert client.call("documents/0/accept", {"form": {"name": 3}})[0] == 400
    assert not labels.exists()
    assert client.accept(document, True, name=None)["saved"]
    assert labels_in(labels)[0]["record"]["name"] is None


@pytest.mark.parametrize(
    "encode", [str.encode, lambda text: text.encode("utf-16"), lambda text: gzip.compress(text.encode())]
)
def test_saving_keeps_every_other_line(encode, from_rows, review, labels):
    labels.write_bytes(encode(f"# mine\r\n\r\n{STRANGER}"))
    client = review(from_rows({"a": ORDER}))
    client.accept(client.document("a"))
    client.accept(client.document("a"), name="Bo")
    data = labels.read_bytes()
    before, _, saved = (
        (gzip.decompress(data) if data[0] == 0x1F else data).decode().partition(f"{STRANGER}\n")
    )
    assert before == "# mine\r\n\r\n" and json.loads(saved)["record"]["name"] == "Bo"


def test_reviews_that_share_a_file_lose_nothing(from_rows, review, labels):
    output = from_rows({f"d{number}": f"name: N{number}" for number in range(10)})
    clients = review(output), review(output)
    labels.write_text(STRANGER)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: clients[n % 2].accept(clients[n % 2].document(f"d{n}")), range(10)))
    assert sorted(row.get("id", "") for row in labels_in(labels)) == ["", *(f"d{n}" for n in range(10))]
    assert clients[0].get("documents/3/withdraw", {}) == {"accepted": 9}
    assert len(clients[1].names(review="accepted")) == 9 and len(labels_in(labels)) == 10


def test_a_failed_save_leaves_the_file_and_says_so(from_rows, review, labels, monkeypatch):
    labels.write_text(STRANGER)
    client = review(from_rows({"a": ORDER}))

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    status, content = client.call("documents/0/accept", {"form": client.document("a")["extracted"]})
    assert status == 500 and b"No space" in content
    assert labels.read_text() == STRANGER and client.names(review="accepted") == []


@pytest.mark.parametrize(
    "content", ["file,name\na.txt,Ann\n", '{"record": {"na', '{"version": 2, "record": {}}']
)
def test_a_file_that_is_not_labels_is_never_written_to(content, from_rows, review, labels):
    labels.write_text(content)
    with pytest.raises(UsageError, match="line 1"):
        review(from_rows({"a": ORDER}))


def test_a_label_written_elsewhere_is_shown_and_updated(from_files, review, labels):
    record = {"name": "Old", "total": 1, "due": None, "mood": None, "rows": []}
    labels.write_text(json.dumps({"file": "in\\a.txt", "record": record, "note": "checked"}))
    client = review(from_files({"a.txt": ORDER}))
    assert client.document("a")["accepted"]["name"]["value"] == "Old"
    client.accept(client.document("a"))
    [row] = labels_in(labels)
    assert (row["record"]["name"], row["note"]) == ("Ann Lee", "checked")


def test_fields_that_a_label_leaves_out_stay_the_models(from_rows, review, labels):
    labels.write_text(json.dumps({"text": ORDER, "record": {"name": "Old"}, "schema": SCHEMA}))
    accepted = review(from_rows({"a": ORDER})).document("a")["accepted"]
    assert (accepted["name"]["value"], accepted["total"]["value"]) == ("Old", "12.50")


def test_a_label_is_for_the_version_that_was_accepted(from_rows, review, labels):
    client = review(from_rows({"a": ORDER}))
    client.accept(client.document("a"))
    from_rows({"a": "name: Bo"})
    client.reload()
    document = client.document("a")
    assert document["accepted"] is None and "earlier version" in document["notices"][0]
    client.accept(document)
    assert [row["text"] for row in labels_in(labels)] == ["name: Bo"]


def test_a_row_without_an_id_keeps_its_label_when_it_moves(from_rows, review, labels):
    client = review(from_rows({"": "name: Ann"}, id=None))
    client.accept(client.document("Row 0"))
    from_rows({"new": "name: Bo", "": "name: Ann"}, id=None)
    client.reload()
    assert client.names(review="accepted") == ["Row 1 · t.csv"]
    client.accept(client.document("Row 0"))
    assert [row["text"] for row in labels_in(labels)] == ["name: Ann", "name: Bo"]
