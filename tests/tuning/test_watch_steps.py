import re

import pytest
from click.testing import CliRunner
from engine_models import ScriptedModel

from unmask.cli import main
from unmask.engine.engine import Engine

SCHEMA = "plot: integer, need, owner"


@pytest.fixture(autouse=True)
def scripted(monkeypatch, tmp_path):
    script = {"plot": {r"Plot (\d+)": 9}, "need": {r"needs a (\S+)": 1}, "owner": {r"says (\w+)": 0.5}}
    monkeypatch.setattr(Engine, "load", lambda settings: Engine(ScriptedModel(script), settings))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.txt").write_text("Plot 17 needs a gate , says Ann")


def watch(*arguments, **options):
    return CliRunner().invoke(main, ["extract", *arguments, "-s", SCHEMA, "--watch-steps"], **options)


def test_a_pipe_gets_every_step_in_plain_words():
    result = watch("a.txt", "--effort", "high")
    assert result.exit_code == 0
    assert result.stdout.isascii() and "\x1b" not in result.stdout
    expected = [
        r"Canvas\n +plot +\[MASK\]",
        r"Step 1  2 still masked\n +plot +committed +1.00 +\"17\"",
        r"need +masked +0.73 +\[MASK\] leaning to \"gate\"",
        r"Step 2.*\n +plot +kept.*\n +need +committed +0.73 +\"gate\"",
        r"owner +remasked +0.62 +\"Ann\" +\(unchanged\)",
        r"Record  ok.*\n +plot +1.00 +17\n",
    ]
    assert re.search(r"[\s\S]*".join(expected), result.stdout), result.stdout


def test_a_terminal_gets_bars_and_users_text_stays_text(tmp_path):
    (tmp_path / "\x1b[2J[red].csv").write_text("body\nPlot 3 needs a [bold]:smile:\x1b[9Z\n")
    result = watch(
        "*.csv", "--text-column", "body", env={"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "200"}
    )
    assert result.exit_code == 0
    assert "━━━━━━━━━━" in result.stdout
    assert "\\x1b[2J[red].csv, row 0" in result.stdout
    assert "[bold]:smile:\\x1b[9Z" in result.stdout
    assert "\x1b[2J" not in result.stdout and "\x1b[9Z" not in result.stdout


def test_an_unreadable_file_does_not_stop_the_rest(tmp_path):
    (tmp_path / "0.pdf").write_bytes(b"%PDF-1.7 cut short")
    result = watch(".")
    assert (result.exit_code, "0.pdf" in result.stderr, '"gate"' in result.stdout) == (1, True, True)
