"""What `unmask tune` shows: doubtful labels, progress, and the scores before and after."""

from __future__ import annotations

import shlex
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rich import progress

from unmask.eval_display import score_line
from unmask.pipelines.formats import to_json
from unmask.terminal import plural, say
from unmask.terminal_tables import cell, console, print_table
from unmask.tuning_folder import TuningRecord

_LISTED = 20
_LOG_SECONDS = 30
_VALUE_CHARACTERS = 90
_HEADLINES = {
    "missing": "{} not found in the document, and left out; label values as they are printed",
    "near": "{} found with a few letters changed, and taught as printed",
    "ambiguous": "{} printed ambiguously; give --locale or --timezone, here and to extract, or get null",
    "too_long": "{} too long for the model to copy, and left out",
    "not_an_option": "{} not among the field's options, and left out",
    "long_document": "{} left out: an enum or a boolean is only taught on a document that fits one window",
}


class TuningDisplay:
    """A bar on a terminal; in a log, a line every half minute."""

    def __init__(self, title: str, unit: str, total: int, done: int = 0) -> None:
        self._title, self._unit, self._total, self._done = title, unit, total, done
        out = console(stderr=True)
        self._bar = progress.Progress(
            progress.TextColumn(title),
            progress.BarColumn(),
            progress.TextColumn(f"{{task.completed:,.0f}} of {{task.total:,.0f}} {unit}"),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            console=out,
            transient=True,
            disable=not out.is_terminal,
            refresh_per_second=2,
            speed_estimate_period=300,
        )
        self._task = self._bar.add_task("", total=total, completed=done)
        self._logged = time.monotonic(), done

    def __enter__(self) -> TuningDisplay:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def advance(self) -> None:
        self.update(self._done + 1, self._total)

    def update(self, done: int, total: int) -> None:
        self._done, self._total = done, max(total, done)
        self._bar.update(self._task, completed=done, total=self._total)
        then, done_then = self._logged
        if self._bar.disable and done > done_then and (waited := time.monotonic() - then) > _LOG_SECONDS:
            minutes = (self._total - done) * waited / (done - done_then) / 60
            say(f"{self._title}: {done:,} of {self._total:,} {self._unit}, about {minutes:.0f} min left")
            self._logged = then + waited, done


def tell_remarks(remarks: Sequence[Mapping[str, Any]], failures: Sequence[Mapping[str, str]]) -> None:
    if failures:
        headline = f"{plural(len(failures), 'document')} left out, being unreadable"
        _tell(headline, [(item["document"], item["error"]) for item in failures])
    for code, count in Counter(remark["code"] for remark in remarks).items():
        rows = [
            (
                remark["document"],
                remark["field"],
                cell(to_json(remark["value"]), limit=_VALUE_CHARACTERS),
                cell(
                    f"printed {to_json(remark['printed'])}" if remark["printed"] else "",
                    limit=_VALUE_CHARACTERS,
                ),
            )
            for remark in remarks
            if remark["code"] == code
        ]
        _tell(_HEADLINES[code].format(plural(count, "label")), rows)


def _tell(headline: str, rows: Sequence[Sequence[Any]]) -> None:
    say(f"Warning: {headline}:")
    print_table(console(stderr=True), [""] * (len(rows[0]) + 1), [("", *row) for row in rows[:_LISTED]])
    if len(rows) > _LISTED:
        say(f"  ... and {len(rows) - _LISTED:,} more; --json lists them all")


def print_scores(record: TuningRecord, folder: Path) -> None:
    assert record.after is not None
    out, before, after = console(), record.before["fields"], record.after["fields"]
    rows = [(name, f"{before.get(name, 0):.1f}", f"{f1:.1f}") for name, f1 in after.items()]
    print_table(out, ("field", "F1 before", "F1 after"), rows, right=(1, 2))
    scored = (
        plural(record.held_out_documents, "held-out document")
        if record.held_out_documents
        else "the training documents"
    )
    lines = [
        f"\nOn {scored}, after {record.tokens:,} tokens of training:",
        f"  before: {score_line(record.before)}",
        f"  after:  {score_line(record.after)}",
    ]
    out.print("\n".join(lines), soft_wrap=True)
    out.print(cell(f"Use it with --model {shlex.quote(str(folder))}"), soft_wrap=True)


def tell_verdict(record: TuningRecord, budget: int) -> None:
    assert record.after is not None
    before, after = record.before["f1"], record.after["f1"]
    if not record.held_out_documents:
        say("Warning: no document was held out, so these scores say nothing about new documents.")
    if after <= before:
        advice = (
            "Label documents that the model gets wrong."
            if before == 100
            else "Check the labels and the fields' descriptions, label more documents, or train for longer."
        )
        say(f"Warning: tuning did not help: F1 went from {before:.1f} to {after:.1f}. {advice}")
    if budget > max(record.budget_spent, record.tokens):
        say(f"Note: time ran out at {record.tokens:,} of {budget:,} tokens; the same command trains further.")
