"""Opening outputs, listing their documents, and finding their sources again."""

import shutil
import sys

import polars
import pytest
from click.testing import CliRunner
from review_helpers import ORDER, SCHEMA, labels_in

from unmask.cli import main
from unmask.schemas.loading import load_plan

TEXTS = {
    "sure": ORDER,
    "unsure": "name: Bo\ntotal: 3\nsure 0.4",
    "rejected": "name: =Cy\ntotal: -3",
    "nameless": "due: 1 May 2026",
    "blank": " ",
}


def ids(names):
    return [name.split(" · ")[0] for name in names]


def whole(client):
    return [client.document(name) for name in TEXTS], client.get("overview"), client.names()


@pytest.mark.parametrize("kind", ["out/", "out.jsonl", "out.csv"])
def test_every_kind_of_output_gives_the_same_review(kind, from_rows, review):
    assert whole(review(from_rows(TEXTS, kind))) == whole(review(from_rows(TEXTS)))


@pytest.mark.parametrize("suffix", [".parquet", ".jsonl", ".csv"])
def test_a_copy_without_its_record_opens_with_a_schema(suffix, from_rows, review, tmp_path):
    output, copy = from_rows(TEXTS, f"out{suffix}"), tmp_path / f"copy{suffix}"
    if suffix == ".parquet":
        polars.read_parquet(output).write_parquet(copy)
    else:
        shutil.copy(output, copy)
    refusal = CliRunner().invoke(main, ["review", str(copy), "--port", "0"])
    assert refusal.exit_code == 2 and "--schema" in refusal.stderr
    assert whole(review(copy, plan=load_plan(SCHEMA), text_column="body")) == whole(review(output))


def test_an_edited_text_output_is_read_as_it_now_is(from_rows, review, tmp_path):
    from_rows(TEXTS, "out.jsonl")
    output = tmp_path / "out.jsonl"
    output.write_text(output.read_text().splitlines()[1])
    assert ids(review(output).names()) == ["unsure"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("a.parquet", None, "does not exist"), ("a.parquet", "text", "damaged"), ("a.txt", "", "must end in")],
)
def test_a_wrong_output_is_named(name, content, cause, tmp_path):
    if content is not None:
        (tmp_path / name).write_text(content)
    result = CliRunner().invoke(main, ["review", str(tmp_path / name), "--port", "0"])
    assert result.exit_code == 2 and name in result.stderr and cause in result.stderr


def test_an_output_without_rows_opens(from_files, review):
    client = review(from_files({}))
    assert client.get("documents") == {"total": 0, "entries": []}
    assert {field["filled"] for field in client.get("overview")["fields"]} == {0}


def test_the_list_is_least_confident_first_and_filters(from_rows, review):
    client = review(from_rows(TEXTS))
    assert ids(client.names()) == ["rejected", "nameless", "unsure", "sure", "blank"]
    assert ids(client.names(offset=2, limit=2)) == ["unsure", "sure"]
    assert ids(client.names(status="ok")) == ["unsure", "sure"]
    assert ids(client.names(field="name", value="filled")) == ["unsure", "sure", "rejected"]
    assert ids(client.names(field="total", value="rejected")) == ["rejected"]
    assert ids(client.names(field="due", value="empty")) == ["unsure", "rejected"]
    assert ids(client.names(field="total", value="empty")) == ["nameless"]
    assert ids(client.names(field="rows[].count", value="filled")) == ["sure"]
    assert ids(client.names(search="ANN l")) == ["sure"]
    assert ids(client.names(search="namel")) == ["nameless"]
    client.accept(client.document("unsure"))
    assert ids(client.names(review="accepted")) == ["unsure"]
    assert client.get("seek", start=2)["position"] == 3
    assert client.get("seek", start=4)["position"] == 0  # round again, past the one without text


def test_the_overview_counts_documents_and_values(from_rows, review):
    overview = review(from_rows(TEXTS)).get("overview")
    fields = {field.pop("field"): field for field in overview["fields"]}
    assert overview["read"] == 4
    histogram = [0, 0, 0, 0, 1, 0, 0, 0, 0, 1]
    assert fields["total"] == {"filled": 2, "empty": 1, "rejected": 1, "median": 0.65, "histogram": histogram}
    assert (fields["rows[].item"]["filled"], sum(fields["rows[].item"]["histogram"])) == (1, 2)


def test_a_moved_or_changed_file_is_reported_and_never_shown(from_files, review, tmp_path, labels):
    files = {"same.txt": ORDER, "moved.txt": ORDER, "changed.txt": ORDER, "broken.pdf": b"%PDF-1.4 cut"}
    client = review(from_files(files))
    opened = client.document("changed")
    (tmp_path / "in/moved.txt").rename(tmp_path / "elsewhere.txt")
    (tmp_path / "in/changed.txt").write_text(f"A new first line\n{ORDER}")
    assert client.document("same")["extracted"]["name"]["span"] == [6, 13]
    for name in ("moved", "changed"):
        document = client.document(name)
        assert f"has {'been ' * (name == 'moved')}{name}" in document["notices"][0]
        assert document["text"] is None and document["extracted"]["name"]["span"] is None
        assert document["extracted"]["name"]["value"] == "Ann Lee"
    status, content = client.call(f"documents/{opened['index']}/accept", {"form": opened["extracted"]})
    assert status == 400 and b"has changed" in content and not labels.exists()
    assert "damaged" in client.document("broken")["error"]


def test_a_table_that_changed_is_followed_by_content(from_rows, review, tmp_path):
    client = review(from_rows({"a": "name: Ann", "b": "name: Bo"}))
    assert client.document("a")["notices"] == []
    (tmp_path / "t.csv").write_text("id,body\nb,name: Bob\na,name: Ann\n")
    moved, changed = client.document("a"), client.document("b")
    assert moved["text"] == "name: Ann" and "is now row 1" in moved["notices"][0]
    assert changed["text"] is None and "has changed" in changed["notices"][0]


def test_kept_text_stands_in_for_a_source_that_has_gone(from_rows, review, tmp_path, labels):
    client = review(from_rows({"a": ORDER}, keep_text=True))
    (tmp_path / "t.csv").unlink()
    document = client.document("a")
    assert document["text"] == ORDER and "moved or deleted" in document["notices"][0]
    assert client.accept(document)["saved"] and labels_in(labels)[0]["text"] == ORDER


def test_offsets_that_no_longer_fit_are_not_highlighted(from_rows, review, tmp_path):
    from_rows({"a": ORDER}, "out.jsonl")
    output = tmp_path / "out.jsonl"
    output.write_text(output.read_text().replace('"start": 6,', '"start": 5,'))
    document = review(output).document("a")
    assert document["extracted"]["name"]["span"] is None and document["extracted"]["total"]["span"]
    assert "not highlighted" in document["notices"][0]


def test_a_list_that_was_rejected_whole_still_shows_its_rows(from_rows, review):
    rows = review(from_rows({"a": ORDER * 2})).document("a")["extracted"]["rows"]
    assert [row["item"]["printed"] for row in rows] == ["tea", "jam"] * 2
    assert "maxItems" in rows[0]["item"]["problem"]


def test_a_page_loaded_before_another_run_cannot_save(from_rows, review):
    client = review(from_rows({"a": ORDER}))
    document, earlier = client.document("a"), client.run
    from_rows({"b": "name: Bo", "a": ORDER})
    client.reload()
    assert client.about["documents"] == 2
    assert client.call("documents/0/accept", {"form": document["extracted"]}, run=earlier)[0] == 409


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_whose_name_is_not_utf8_is_found_and_saved_as_text(from_files, review, labels):
    client = review(from_files({"caf\udce9.txt": ORDER}))
    assert client.accept(client.document("caf"))["saved"] and labels_in(labels)[0]["text"] == ORDER
