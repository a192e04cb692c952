import os
from contextlib import ExitStack, closing

import pytest
from job_helpers import BY_ID, by_file, save, streamed, write, write_table

from unmask.pipelines import file_documents
from unmask.pipelines.scratch import Scratch
from unmask.pipelines.sources import Listing, locate
from unmask.schemas.errors import UsageError


@pytest.fixture
def listed(inbox, monkeypatch):
    monkeypatch.chdir(inbox)

    def files_of(*sources):
        with ExitStack() as cleanup:
            listing = Listing(cleanup.enter_context(closing(Scratch())), cleanup, lambda _: False)
            for source in locate(sources):
                listing.add(source)
            return [os.path.relpath(file.source) for file in listing]

    return files_of


def touch(folder, *paths):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).touch()


def test_folders_are_walked_by_name_without_hidden_and_lock_files(inbox, listed):
    touch(
        inbox,
        "b.txt",
        "a/z.txt",
        ".git/x",
        ".DS_Store",
        "~$b.docx",
        ".~lock.b.odt#",
        "Thumbs.db",
        "__MACOSX/a",
    )
    os.mkfifo(inbox / "pipe")
    assert listed(".") == ["a/z.txt", "b.txt"]
    assert listed(".DS_Store", "~$b.docx") == [".DS_Store"]


def test_a_file_is_listed_once_however_it_is_reached(inbox, listed):
    touch(inbox, "a/1.txt", "b/2.txt", "../beside.txt")
    for link, target in {
        "a/up": "../..",
        "a/b": "../b",
        "b/a": "../a",
        "self": "self",
        "dead": "nowhere",
    }.items():
        (inbox / link).symlink_to(target)
    assert listed("b/a/1.txt", ".", "a", f"file://{inbox}/b") == ["a/1.txt", "b/2.txt"]


def test_globs(inbox, listed):
    touch(inbox, "a.pdf", "a.txt", "2024/b.pdf", "2024/deep/c.pdf", ".h.pdf", "x [1]/d.pdf", "e[1].txt")
    assert listed("*.pdf") == ["a.pdf"]
    assert listed("**/*.pdf") == ["2024/b.pdf", "2024/deep/c.pdf", "a.pdf", "x [1]/d.pdf"]
    assert listed("20??") == ["2024/b.pdf", "2024/deep/c.pdf"]
    assert listed("x [1]/*.pdf", "e[1].txt") == ["x [1]/d.pdf", "e[1].txt"]
    assert listed("*.docx") == []


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("missing.pdf", "no such file"),
        ("missing/*.pdf", "no such file"),
        ("Dear Sir,\nplease find", "texts="),
        ("https://127.0.0.1/a.pdf", "download the file"),
    ],
)
def test_a_source_that_cannot_be_is_a_wrong_call(listed, source, message):
    with pytest.raises(UsageError, match=message):
        listed(source)


@pytest.mark.parametrize("output", ["", "out/", "out.csv", "out.parquet"])
def test_the_jobs_own_output_is_not_a_source(inbox, output):
    write_table(inbox / "t.csv", [("1", "name: Ann")])
    save(inbox, f"{inbox}/{output}", columns=BY_ID)
    report = save(inbox, f"{inbox}/{output}", columns=BY_ID).report
    assert (report.documents, report.unchanged) == (0, 1)


def test_odd_names_and_huge_files_get_rows(inbox, tmp_path, monkeypatch):
    monkeypatch.setattr(file_documents, "MAX_FILE_BYTES", 50)
    (inbox / os.fsdecode(b"caf\xe9.txt")).write_text("name: Ann")
    write(inbox, huge="x" * 51)
    save(inbox, tmp_path / "out")
    assert by_file(tmp_path / "out", "_error_code") == [("caf\\xe9.txt", None), ("huge.txt", "too_large")]
    assert save(inbox, tmp_path / "out", prune=True).report.unchanged == 2


def test_rows_come_in_input_order_from_several_readers(inbox):
    write(inbox, **{f"{number:02d}": f"name: N{number % 9}" for number in range(30)})
    assert streamed(inbox, workers=2)["name"].to_pylist() == [f"N{number % 9}" for number in range(30)]
