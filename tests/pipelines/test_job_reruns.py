import errno
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from job_helpers import BY_ID, by_file, job, names, save, stored, write, write_table

from unmask.pipelines import dataset, sources
from unmask.pipelines.locations import Location
from unmask.pipelines.rows import Columns


@pytest.fixture
def out(tmp_path):
    return f"{tmp_path}/out/"


def test_a_rerun_from_anywhere_extracts_only_new_and_changed_files(inbox, out, monkeypatch):
    write(inbox, a="name: Ann", b="name: Bo", gone="name: Gil")
    monkeypatch.chdir(inbox.parent)
    save("inbox", "out/")
    write(inbox, b="name: Bea", c="name: Cy")
    (inbox / "gone.txt").unlink()
    monkeypatch.chdir(inbox)
    second = save(".", "../out/")
    assert sorted(second.stream.seen) == ["name: Bea", "name: Cy"]
    assert (second.report.documents, second.report.unchanged) == (2, 1)
    assert by_file(out) == [("a.txt", "Ann"), ("b.txt", "Bea"), ("c.txt", "Cy"), ("gone.txt", "Gil")]

    pruned = save(inbox, out, prune=True)
    assert (pruned.stream.seen, pruned.report.removed) == ([], 1)
    assert sorted(names(out)) == ["Ann", "Bea", "Cy"]


def test_prune_spares_files_that_exist_outside_this_runs_sources(inbox, out):
    write(inbox, a="name: Ann", b="name: Bo")
    save(inbox, out)
    save(inbox / "a.txt", out, prune=True)
    assert sorted(names(out)) == ["Ann", "Bo"]


def test_settled_files_are_not_read_again_but_a_change_with_the_old_time_is_seen(inbox, out, monkeypatch):
    monkeypatch.setattr(sources, "_SETTLING_NANOSECONDS", -(10**9))
    write(inbox, a="name: Ann", b="name: Bob")
    save(inbox, out)
    before = (inbox / "b.txt").stat()
    write(inbox, b="name: Bea")
    os.utime(inbox / "b.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    read, fetched = Location.read, []
    monkeypatch.setattr(Location, "read", lambda self: fetched.append(self.name) or read(self))
    save(inbox, out)
    assert [name for name in fetched if name.endswith(".txt")] == ["b.txt"]
    assert sorted(names(out)) == ["Ann", "Bea"]


def test_identical_documents_are_extracted_once_within_a_run_and_across_runs(inbox, out):
    write(inbox, a="name: Ann", b="name: Ann")
    assert save(inbox, out).stream.seen == ["name: Ann"]
    (inbox / "b.txt").rename(inbox / "c.txt")
    second = save(inbox, out)
    assert (second.stream.seen, second.report.duplicates) == ([], 1)
    assert by_file(out) == [("a.txt", "Ann"), ("b.txt", "Ann"), ("c.txt", "Ann")]


def test_keep_replaced_keeps_each_scan_but_not_a_half_written_one(inbox, out):
    for text in ("", "name: Ann", "name: Bo", "name: Bo"):
        write(inbox, scan=text)
        save(inbox, out, keep_replaced=True)
    assert names(out) == ["Ann", "Bo"]
    write(inbox, scan="name: Cy")
    save(inbox, out)
    assert names(out) == ["Ann", "Cy"]


def test_unreadable_files_are_retried_on_request_and_passing_failures_always(inbox, out, tmp_path):
    (inbox / "a.bin").write_bytes(bytes(range(256)) * 4)
    write(inbox, b=f"name: Bo\nfail until {tmp_path}/mended")
    assert save(inbox, out).report.statuses["error"] == 2
    (tmp_path / "mended").touch()
    report = save(inbox, out).report
    assert (report.documents, report.statuses["ok"], report.unchanged) == (1, 1, 1)
    report = save(inbox, out, retry_errors=True).report
    assert [Path(error["source"]).name for error in report.errors] == ["a.bin"]
    assert by_file(out, "_status") == [("a.bin", "error"), ("b.txt", "ok")]


def test_a_file_or_folder_that_cannot_be_opened_just_now_keeps_its_rows(inbox, out, monkeypatch):
    (inbox / "sub").mkdir()
    write(inbox, a="name: Ann")
    write(inbox / "sub", b="name: Bo")
    save(inbox, out)
    write(inbox, a="name: Ann")

    def failing(function, ending):
        def call(path):
            if str(path).endswith(ending):
                raise OSError(errno.EIO, "Input/output error")
            return function(path)

        return call

    with monkeypatch.context() as patch:
        patch.setattr(Location, "read", failing(Location.read, "a.txt"))
        patch.setattr(os, "listdir", failing(os.listdir, "sub"))
        report = save(inbox, out, prune=True).report
    assert [error["code"] for error in report.errors] == ["unreadable", "unreadable_folder"]
    assert by_file(out) == [("a.txt", "Ann"), ("b.txt", "Bo"), ("sub", None)]
    assert save(inbox, out).stream.seen == []
    assert by_file(out) == [("a.txt", "Ann"), ("b.txt", "Bo")]


def test_rows_with_ids_are_followed_as_they_move_and_stay_until_pruned(tmp_path, out):
    header, columns = ("id", "body", "state"), Columns(text="body", id="id", keep=("state",))
    table = tmp_path / "t.csv"
    write_table(table, [("1", "name: A", "open"), ("2", "name: B", "open"), ("3", "name: C", "open")], header)
    save(table, out, columns=columns)
    write_table(table, [("0", "name: Z", "open"), ("2", "name: B", "shut"), ("1", "name: A", "open")], header)
    assert save(table, out, columns=columns).stream.seen == ["name: Z"]
    found = sorted((row["_id"], row["_row"], row["name"], row["state"]) for row in stored(out))
    assert found == [
        ("0", 0, "Z", "open"),
        ("1", 2, "A", "open"),
        ("2", 1, "B", "shut"),
        ("3", 2, "C", "open"),
    ]
    assert save(table, out, columns=columns, prune=True).report.unchanged == 3
    assert sorted(names(out)) == ["A", "B", "Z"]


def test_a_mended_table_loses_its_error_row(tmp_path, out):
    table = tmp_path / "t.parquet"
    pq.write_table(pa.table({"id": [1], "body": ["name: A"]}), table)
    save(table, out, columns=BY_ID)
    whole = table.read_bytes()
    table.write_bytes(whole[:-20])
    assert save(table, out, columns=BY_ID, prune=True).report.errors[0]["code"] == "damaged"
    assert names(out) == ["A", None]
    assert save(table, out, columns=BY_ID).report.documents == 0
    table.write_bytes(whole)
    save(table, out, columns=BY_ID)
    assert names(out) == ["A"]


def test_a_new_id_that_the_stored_type_cannot_hold_costs_one_row(tmp_path, out):
    table = tmp_path / "t.jsonl"
    table.write_text('{"id": 7, "body": "name: A"}\n')
    save(table, out, columns=BY_ID)
    table.write_text('{"id": 7, "body": "name: A"}\n{"id": "007", "body": "name: B"}\n')
    [error] = save(table, out, columns=BY_ID).report.errors
    assert "--overwrite" in error["error"]
    assert [(row["_id"], row["_status"]) for row in stored(out)] == [(7, "ok"), (None, "error")]
    save(table, out, columns=BY_ID, overwrite=True)
    assert sorted(row["_id"] for row in stored(out)) == ["007", "7"]


tables = st.lists(st.tuples(st.sampled_from(["", "1", "2", "3", "4"]), st.sampled_from("ABCDEF")), max_size=7)


@settings(derandomize=True, max_examples=12, deadline=None)
@given(
    st.lists(tables, min_size=2, max_size=3),
    st.sampled_from(["out/", "out.parquet", "out.csv"]),
    st.booleans(),
)
def test_a_pruning_rerun_gives_what_a_first_run_would(tmp_path_factory, versions, output, with_ids):
    folder = tmp_path_factory.mktemp("edits")
    output, columns = f"{folder}/{output}", BY_ID if with_ids else Columns(text="body")
    known = set()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dataset, "PART_ROWS", 3)
        for rows in versions:
            table = write_table(folder / "t.csv", [(id, f"name: {name}") for id, name in rows])
            rerun = job(columns=columns, prune=with_ids, commit_seconds=0.001)
            rerun.save_to([table], output)
            found = [(int(row["_row"]), row["name"]) for row in stored(output)]
            expected = [(row, name) for row, (_, name) in enumerate(rows)]
            assert (sorted(found) if output.endswith("/") else found) == expected
            texts = {f"name: {name}" for _, name in rows}
            assert sorted(rerun.stream.seen) == sorted(texts - known)
            known = texts
