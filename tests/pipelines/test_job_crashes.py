import os
import random
import shutil
import signal
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from job_helpers import BY_ID, ended, names, run_command, run_job, save, stored, write, write_table
from scripted_model import scripted_reader, wait_for

from unmask.pipelines import dataset
from unmask.schemas.errors import UnfinishedError


def test_kill_9_at_random_moments_neither_loses_nor_doubles_a_row(tmp_path, start):
    chance, out, table = random.Random(3), tmp_path / "out", tmp_path / "t.csv"
    out.mkdir()
    cut_short = 0

    def parts():
        return {part.name: part.inode() for part in os.scandir(out) if part.name.endswith(".parquet")}

    def start_and_see_a_commit():
        before, process = parts(), start(run_job, table, out, {"columns": BY_ID})
        wait_for(lambda: not process.is_alive() or parts() != before)
        return process

    for version, count in enumerate((60, 90)):
        write_table(table, [(id, f"name: {version}-{id}\nthink for 0.004") for id in range(count)])
        wanted = sorted(f"{version}-{id}" for id in range(count))
        for _ in range(4):
            before = {row["_id"]: row["name"] for row in stored(out)}
            process = start_and_see_a_commit()
            time.sleep(chance.uniform(0, 0.05))
            process.kill()
            assert ended(process) in (0, -signal.SIGKILL)
            rows = stored(out)
            after = {row["_id"]: row["name"] for row in rows}
            assert len(after) == len(rows)
            assert all(after[id] >= name for id, name in before.items())
            cut_short += sorted(after.values()) != wanted
        done = set(names(out)) & set(wanted)
        assert len(save(table, out, columns=BY_ID).stream.seen) == count - len(done)
        assert sorted(names(out)) == wanted
    assert cut_short
    assert not list(out.rglob("*.tmp"))


@pytest.mark.parametrize("output", ["out/", "out.parquet", "out.csv"])
@pytest.mark.parametrize("change", [{"prune": True}, {"overwrite": True, "schema": "name, town"}], ids=str)
def test_a_job_can_die_between_any_two_steps(tmp_path, monkeypatch, output, change):
    """The folder is copied before every rename and removal, which is what a kill there would leave."""
    monkeypatch.setattr(dataset, "PART_ROWS", 2)
    table = write_table(tmp_path / "t.csv", [(id, f"name: old {id}") for id in "abcd"])
    live = tmp_path / "live"
    save(table, f"{live}/{output}", columns=BY_ID)
    write_table(table, [("e", "name: new e"), ("c", "name: new c"), ("a", "name: old a")])
    old, new = ["old a", "old b", "old c", "old d"], ["new e", "new c", "old a"]
    copies = {}

    def copy_first(function):
        def call(*arguments, **keywords):
            files = (file for file in live.rglob("*") if file.is_file() and file.suffix != ".tmp")
            state = frozenset((file, file.read_bytes()) for file in files)
            if state not in copies:
                copies[state] = shutil.copytree(live, tmp_path / f"copy{len(copies)}")
            return function(*arguments, **keywords)

        return call

    with monkeypatch.context() as patch:
        for name in ("replace", "remove", "unlink"):
            patch.setattr(os, name, copy_first(getattr(os, name)))
        save(table, f"{live}/{output}", columns=BY_ID, **change)
    assert len(copies) > 3
    for copy in copies.values():
        seen = f"{copy}/{output}"
        if output.endswith("/"):
            rows = Counter(row["_id"] for row in stored(seen))
            assert rows["a"] == rows["c"] == max(rows.values()) == 1
            assert len({"town" in row for row in stored(seen)}) == 1
        else:
            assert names(seen) in (old, new)
        save(table, seen, columns=BY_ID, **change)
        assert sorted(names(seen)) == sorted(new)
        assert {"town" in row for row in stored(seen)} == {"overwrite" in change}
        assert not list(copy.glob("*.unmask-swap"))


@pytest.mark.parametrize("shared", [False, True])
def test_an_overwritten_dataset_keeps_its_own_folder_and_what_else_is_in_it(tmp_path, shared):
    table, out = write_table(tmp_path / "t.csv", [(1, "name: Ann\ntown: Oslo")]), tmp_path / "out"
    save(table, f"{out}/", columns=BY_ID)
    if shared:
        (out / "notes.txt").write_text("mine")
    inode = out.stat().st_ino
    save(table, out, "town", columns=BY_ID, overwrite=True)
    assert [row["town"] for row in stored(out)] == ["Oslo"]
    assert (out.stat().st_ino, (out / "notes.txt").exists()) == (inode, shared)
    assert sorted(os.listdir(tmp_path)) == ["out", "t.csv"]


def test_rows_are_committed_while_the_model_is_busy_and_the_lock_dies_with_the_job(tmp_path, start):
    rows = [(id, f"name: N{id}") for id in range(3)] + [(3, f"name: N3\nthink until {tmp_path}/go")]
    table, out = write_table(tmp_path / "t.csv", rows), tmp_path / "out"
    process = start(run_job, table, out, {"columns": BY_ID})
    wait_for(lambda: len(stored(out)) == 3)
    with pytest.raises(UnfinishedError, match="another job"):
        save(table, out, columns=BY_ID)
    process.kill()
    ended(process)
    (tmp_path / "go").touch()
    assert save(table, out, columns=BY_ID).report.documents == 1


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_saves_the_finished_rows_and_no_half_file(tmp_path, start, stop, status):
    order = f"name: N3\nsay {tmp_path}/busy\nthink until {tmp_path}/go"
    table = write_table(tmp_path / "t.csv", [(0, "name: N0"), (1, "name: N1"), (2, "name: N2"), (3, order)])
    out = tmp_path / "out.parquet"
    process = start(run_command, [table, "-o", out, "--report", tmp_path / "run.json"])
    wait_for((tmp_path / "busy").exists)
    os.kill(process.pid, stop)
    assert ended(process) == status
    assert f'"exit_status": {status}' in (tmp_path / "run.json").read_text()
    assert not out.exists()
    (tmp_path / "go").touch()
    assert save(table, out, columns=BY_ID).report.documents == 1
    assert names(out) == ["N0", "N1", "N2", "N3"]


@pytest.mark.parametrize("output", ["out/", "out.jsonl"])
def test_a_full_disk_leaves_the_output_whole_and_the_job_resumable(tmp_path, start, output):
    chance, output = random.Random(5), f"{tmp_path}/{output}"
    rows = [(id, f"name: {chance.randbytes(40).hex()}") for id in range(300)]
    table = write_table(tmp_path / "t.csv", rows[:10])
    save(table, output, columns=BY_ID)
    write_table(table, rows)
    for largest_file in (chance.randrange(1, 9000), chance.randrange(9000, 30_000)):
        assert ended(start(run_command, [table, "-o", output], largest_file)) == 3
        assert len(stored(output)) == 10
    assert ended(start(run_command, [table, "-o", output])) == 0
    assert sorted(int(row["_id"]) for row in stored(output)) == list(range(300))


def test_a_reader_that_crashes_raises_or_hangs_costs_one_row(inbox, tmp_path):
    write(inbox, a="crash", b="name: Bo", c="raise", d=f"needs {tmp_path}/extra\nname: Di")
    out = tmp_path / "out.parquet"
    save(inbox, out, reader=scripted_reader)
    assert [row["_error_code"] for row in stored(out)] == [
        "reader_crashed",
        None,
        "reader_crashed",
        "needs_extra",
    ]
    assert "a.txt" in stored(out)[0]["_error"]
    (tmp_path / "extra").touch()
    assert save(inbox, out, reader=scripted_reader).report.documents == 1
    assert names(out) == [None, "Bo", None, "Di"]

    write(tmp_path, slow="hang")
    [error] = save(tmp_path / "slow.txt", out, reader=scripted_reader, read_timeout=0.1).report.errors
    assert error["code"] == "reader_timeout"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_hung_reader_holds_up_no_other_row_and_dies_with_its_job(inbox, tmp_path, start):
    write(inbox, a="hang", b="name: Bo")
    process = start(run_job, inbox, tmp_path / "out", {"reader": scripted_reader, "workers": 2})
    wait_for(lambda: names(tmp_path / "out") == ["Bo"])
    pid = wait_for(lambda: (inbox / "a.txt.pid").exists() and (inbox / "a.txt.pid").read_text())

    def is_running():
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
        except OSError:
            return False

    assert is_running()
    process.kill()
    wait_for(lambda: not is_running())
