import json
import random
import signal

import pytest
from click.testing import CliRunner
from engine_models import tiny_model

from unmask.cli import main
from unmask.engine.adapter import AdapterCard
from unmask.engine.canvas import CANVAS_VERSION
from unmask.engine.span_model import SpanModel
from unmask.engine.training import tuning
from unmask.tuning_display import TuningDisplay
from unmask.tuning_job import hold_out

SCHEMA = "plot: integer, sown: date"


@pytest.fixture(autouse=True)
def allotment(tmp_path, monkeypatch):
    """A tiny adapter to start from, and labels with typed values."""

    def untrained(card):
        model = tiny_model()
        model.card = card
        return model

    monkeypatch.setattr(SpanModel, "untrained", untrained)
    monkeypatch.setattr(tuning, "PACE", 3)  # the heads start from nothing
    monkeypatch.chdir(tmp_path)
    start = tiny_model()
    start.save(tmp_path / "start", start.adapter())
    rng, lines = random.Random(0), ["file,plot,sown"]
    for number in range(30):
        plot, day = rng.randint(100, 200), rng.randint(1, 28)
        (tmp_path / f"{number}.txt").write_text(
            f"Rent {rng.randint(30, 99)}\nPlot {plot}\nSown {day} May 2026"
        )
        lines.append(f"{number}.txt,{plot},2026-05-{day:02}")
    (tmp_path / "labels.csv").write_text("\n".join(lines) + "\n")


def tune(*options, output="tuned", tokens=1000):
    arguments = ["labels.csv", "-s", SCHEMA, "--model", "start", "-o", output, "--tokens", str(tokens)]
    return CliRunner().invoke(main, ["tune", *arguments, "--device", "cpu", *options])


def test_tuning_helps_on_held_out_documents_and_leaves_only_an_adapter(tmp_path):
    result = tune("--json", tokens=12_000)
    report = json.loads(result.stdout)
    assert (result.exit_code, report["trained_documents"], len(report["held_out"])) == (0, 26, 4)
    assert report["before"]["f1"] < 60 < report["after"]["f1"]
    assert 10_000 < report["tokens"] <= 12_000
    assert "Warning" not in result.stderr
    names = sorted(path.name for path in (tmp_path / "tuned").iterdir())
    assert names == ["adapter.json", "adapter.safetensors", "tuning.json"]
    assert json.loads((tmp_path / "tuned/adapter.json").read_text())["canvas"] == CANVAS_VERSION
    (tmp_path / "tuned").rename(tmp_path / "moved")
    scored = CliRunner().invoke(main, ["eval", "labels.csv", "-s", SCHEMA, "--model", "moved", "--json"])
    assert json.loads(scored.stdout)["f1"] > 60


def test_an_interrupted_run_resumes_to_the_same_adapter(tmp_path, monkeypatch):
    tune(output="whole", tokens=2500)
    update = TuningDisplay.update

    def interrupt(display, done, total):
        update(display, done, total)
        if done > 500 and not sent:
            sent.append(signal.raise_signal(signal.SIGTERM))

    sent = []
    monkeypatch.setattr(TuningDisplay, "update", interrupt)
    assert tune(tokens=2500).exit_code == 143
    assert not (tmp_path / "tuned/adapter.json").exists()
    assert "going on from" in tune(tokens=2500).stderr
    assert AdapterCard.read(tmp_path / "tuned") == AdapterCard.read(tmp_path / "whole")


def test_a_run_that_is_out_of_time_gives_an_adapter_and_can_go_on(tmp_path):
    assert "time ran out" in tune("--minutes", "0.00001", tokens=2500).stderr
    early = AdapterCard.read(tmp_path / "tuned").digest
    assert "going on from" in tune(tokens=2500).stderr
    later = AdapterCard.read(tmp_path / "tuned").digest
    again = tune(tokens=2500)
    assert "already tuned" in again.stderr
    assert "before: F1" in again.stdout
    assert early != later == AdapterCard.read(tmp_path / "tuned").digest


def test_new_labels_start_afresh_and_their_faults_are_reported(tmp_path):
    tune()
    with (tmp_path / "labels.csv").open("a") as file:
        file.write("0.txt,999,\ngone.txt,1,\n")
    result = tune("--json")
    report = json.loads(result.stdout)
    assert result.exit_code == 1
    assert [(item["document"], item["field"], item["value"]) for item in report["remarks"]] == [
        ("0.txt", "plot", 999)
    ]
    assert [item["document"] for item in report["failures"]] == ["gone.txt"]
    for told in ("1 label not found", "999", "gone.txt", "starting afresh"):
        assert told in result.stderr


def test_it_warns_when_it_did_not_help(tmp_path):
    held_out = json.loads(tune("--json", output="probe", tokens=1000).stdout)["held_out"]
    lines = (tmp_path / "labels.csv").read_text().splitlines()
    spoilt = [
        f"{name},999,1999-01-01" if (name := line.split(",")[0]) in held_out else line for line in lines
    ]
    (tmp_path / "labels.csv").write_text("\n".join(spoilt))
    assert "tuning did not help" in tune(tokens=1000).stderr


def test_with_nothing_to_teach_no_folder_is_left(tmp_path):
    (tmp_path / "labels.csv").write_text("file,plot\n0.txt,999\n")
    result = tune()
    assert (result.exit_code, (tmp_path / "tuned").exists()) == (2, False)
    assert "nothing to teach" in result.stderr


@pytest.mark.parametrize("output", ["start", "labels.csv", "."])
def test_other_files_are_never_overwritten(output):
    assert tune(output=output).exit_code == 2


def test_the_held_out_documents_do_not_depend_on_order_or_copies():
    texts = [f"Plot {number}" for number in range(40)]
    assert len(hold_out(texts, 0.15)) == 6
    assert hold_out(texts[::-1] + texts[:9], 0.15) == hold_out(texts, 0.15)
    assert hold_out(texts[:4], 0.15) == hold_out(texts, 0) == set()
