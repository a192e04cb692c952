import json
import os
import pty
import subprocess
import sys
import unicodedata
from contextlib import suppress
from pathlib import Path

import pytest
import scripted_model
from click.testing import CliRunner

from unmask.cli import main

pytestmark = pytest.mark.usefixtures("scripted")
TABLE = ("t.csv", "--text-column", "body", "-s", "name, total: number")


def unmask(*arguments, stdin=None):
    return CliRunner().invoke(main, arguments, input=stdin, catch_exceptions=False)


def rows(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--watch-steps", "-o", "out/"], "leave out --output"),
        (["--watch-steps", "--max-errors", "0"], "leave out --max-errors"),
        (["--watch-steps", "--ray"], "leave out --ray"),
        (["--ray"], "--ray applies to a stored output"),
        (["-o", "out/", "--ray", "inbox/"], "put it before --ray"),
        (["-o", "out/", "--ray", "ray://127.0.0.1:10001"], "ray job submit"),
        (["-o", "out/", "--ray", "--device", "cuda:1"], "a GPU of its own"),
        (["-", "-o", "out/", "--ray"], "standard input"),
        (["--labels", "none.jsonl"], "none.jsonl"),
    ],
)
def test_options_that_do_not_go_together_stop_before_any_work(options, message):
    result = unmask("extract", *TABLE, *options)
    assert (result.exit_code, result.stdout, os.listdir()) == (2, "", ["t.csv"])
    assert message in result.stderr


def test_a_label_for_a_changed_document_is_reported_even_when_quiet():
    label = {"record": {"name": "X"}, "text": "old", "source": os.path.realpath("t.csv"), "row": 1}
    Path("labels.jsonl").write_text(json.dumps(label))
    result = unmask("extract", *TABLE, "--labels", "labels.jsonl", "--quiet", "--report", "run.json")
    assert [row["name"] for row in rows(result)] == ["Ann", "Bo"]
    [warning] = json.loads(Path("run.json").read_text())["warnings"]
    assert "t.csv, row 1 has changed" in warning
    assert (result.exit_code, result.stderr) == (0, f"Warning: {warning}\n")


def test_rows_go_to_the_pipe_and_the_summary_to_standard_error():
    result = unmask("extract", *TABLE, "--id-column", "id", "--keep", "state")
    assert result.exit_code == 0
    found = [(row["_id"], row["name"], row["total"], row["state"]) for row in rows(result)]
    assert found == [("007", "Ann", 12.5, "open"), ("8", "Bo", None, "shut")]
    summary, speed = result.stderr.splitlines()
    assert summary.startswith("2 documents in ")
    assert summary.endswith(": 2 ok")
    assert "documents/s" in speed
    assert "tokens/s" in speed


def test_standard_input_is_a_document_or_a_table():
    [row] = rows(unmask("extract", "-", "-s", "name", stdin="name: Ann"))
    assert (row["name"], row["_source"]) == ("Ann", "-")
    result = unmask("extract", "-", *TABLE[1:], "-o", "-", stdin=Path("t.csv").read_bytes())
    assert [row["name"] for row in rows(result)] == ["Ann", "Bo"]


def test_errors_set_the_exit_status_only_in_the_run_that_tried_them():
    Path("t.csv").write_text("id,body\n1,name: Ann\n2,one, too many\n")
    command = ("extract", *TABLE, "-o", "out/", "--quiet", "--report", "logs/run.json")
    failed = unmask(*command)
    assert (failed.exit_code, failed.stdout) == (1, "")
    assert "t.csv: line 3" in failed.stderr
    report = json.loads(Path("logs/run.json").read_text())
    assert (report["exit_status"], report["documents"], report["statuses"]["error"]) == (1, 2, 1)
    assert (report["errors"][0]["row"], report["errors"][0]["code"]) == (1, "bad_row")
    assert report["seconds"] > 0

    for options, status in {
        (): 0,
        ("--retry-errors",): 1,
        ("--retry-errors", "--max-errors", "1"): 0,
    }.items():
        result = unmask(*command, *options)
        assert (result.exit_code, bool(result.output)) == (status, bool(status))

    assert unmask(*command, "--effort", "high").exit_code == 2
    report = json.loads(Path("logs/run.json").read_text())
    assert (report["exit_status"], "--overwrite" in report["failure"]) == (2, True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("missing/", "-s", "name"), "no such file"),
        (("t.csv", "-s", "_name"), "_name"),
        (("t.csv", "-s", "name", "--text-column", "text"), "'id', 'body', 'state'"),
        (("t.csv", "-s", "name", "--id-column", "id"), "--text-column"),
        ((*TABLE, "--prune"), "-o"),
        ((*TABLE, "-o", "out.xlsx"), ".parquet"),
        ((*TABLE, "-o", "t.csv/out.parquet"), "cannot write"),
        ((*TABLE, "--report", "t.csv"), "not a report"),
        ((*TABLE, "--keep", "nope", "-o", "out.csv"), "no column 'nope'"),
    ],
)
def test_a_wrong_call_exits_with_2_and_leaves_nothing(arguments, message):
    result = unmask("extract", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert os.listdir() == ["t.csv"]


def test_a_crash_is_unfinished_not_finished_with_errors(monkeypatch):
    monkeypatch.setattr(scripted_model.ScriptedStream, "record", lambda *_: 1 / 0)
    result = unmask("extract", *TABLE, "-o", "out.parquet")
    assert (result.exit_code, Path("out.parquet").exists()) == (3, False)
    assert "ZeroDivisionError" in result.stderr


def test_schema_warnings_and_an_empty_folder_are_told_on_standard_error():
    os.mkdir("empty")
    result = unmask("extract", "empty", "-s", "summary")
    assert (result.exit_code, result.stdout) == (0, "")
    assert "Warning: " in result.stderr
    assert "no documents in" in result.stderr


def test_offsets_count_in_what_the_text_command_prints():
    Path("a.txt").write_bytes(unicodedata.normalize("NFD", "📦 Café\r\n\r\nname: Zoë\r\n").encode("utf-16"))
    [found] = rows(unmask("extract", "a.txt", "-s", "name"))[0]["_evidence"]
    assert unmask("text", "a.txt").stdout_bytes.decode()[found["start"] : found["end"]] == "Zoë"


def test_text_refuses_what_it_cannot_read():
    result = unmask("text", "-", stdin=bytes(range(256)) * 4)
    assert (result.exit_code, result.stdout) == (1, "")
    assert unmask("text", ".").exit_code == unmask("text", "missing").exit_code == 2


def test_a_terminal_gets_a_bar_and_a_table_that_text_cannot_steer():
    Path("t.csv").write_text("body,note\nname: [bold]Ann,\x1b]0;title\x07\n")
    screen, terminal = pty.openpty()
    command = [sys.executable, scripted_model.__file__, "extract", *TABLE, "--keep", "note"]
    shown = b""
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(command, stdout=terminal, stderr=terminal, env=environment) as process:
        os.close(terminal)
        with suppress(OSError):
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    assert process.returncode == 0
    for expected in (b"Extracting", b"[bold]Ann", rb"\x1b]0;title\x07", b"1 ok"):
        assert expected in shown
    assert b"\x1b]0" not in shown


def test_a_closed_pipe_ends_the_job_quietly():
    command = [sys.executable, scripted_model.__file__, "extract", *TABLE]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_help_and_schema_errors_need_no_heavy_import():
    script = """
import sys, unmask
assert not {"pyarrow", "polars", "pydantic", "click"} & set(sys.modules)
from unmask.cli import main
for arguments, status in ((["--help"], 0), (["extract", "-h"], 0), (["extract", ".", "-s", "a: nope"], 2)):
    assert main(arguments, standalone_mode=False) == status
assert not {"torch", "pyarrow", "polars"} & set(sys.modules)
unmask.extract, unmask.Extractor
assert "torch" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert all(command in result.stdout for command in ("extract", "text", "eval", "--keep-replaced"))
