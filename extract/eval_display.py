"""What `unmask eval` prints for a person."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rich.console import Console
from rich.text import Text

from unmask.pipelines.formats import to_json
from unmask.terminal import plural
from unmask.terminal_tables import cell, console, print_table

_VALUE_CHARACTERS = 200
_FAILURES_SHOWN = 10


def print_summary(summary: Mapping[str, Any]) -> None:
    out = console()
    if fields := summary["fields"]:
        rows = [_field_row(name, scores) for name, scores in fields.items()]
        headers = "field", "precision", "recall", "F1", "labelled", "absent", "came back null"
        print_table(out, headers, rows, right=range(1, 7))
    if len(levels := summary["confidence"]) > 1:
        _heading(out, "Values at or above a confidence")
        names = "precision", "coverage", "recall"
        rows = [[f"{level['threshold']:.2f}", *(f"{level[name]:.1f}" for name in names)] for level in levels]
        print_table(out, ("confidence", *names), rows, right=range(4))
    if summary["errors"]:
        _heading(out, "Worst errors, the most confident first")
        for error in summary["errors"]:
            _print_error(out, error)
    if failures := summary["failures"]:
        _heading(out, f"{plural(len(failures), 'document')} failed, and nothing counts as found there")
        print_table(out, ("", ""), [(item["document"], item["error"]) for item in failures[:_FAILURES_SHOWN]])
    out.print()
    if (absent := summary["absent"])["count"]:
        out.print(
            f"Absent fields came back null {absent['null']:.1f}% of the time ({absent['count']:,} in all)"
        )
    took = f" in {summary['seconds']:.1f} s" if summary["seconds"] else ""
    rest = f" on {plural(summary['documents'], 'document')}{took} ({summary['model']})"
    out.print(Text.assemble((score_line(summary), "bold"), cell(rest)), soft_wrap=True)


def score_line(scores: Mapping[str, Any]) -> str:
    interval = " (95%: {:.1f} to {:.1f})".format(*scores["f1_interval"]) if scores["f1_interval"] else ""
    return (
        f"F1 {scores['f1']:.1f}{interval}, precision {scores['precision']:.1f}, recall {scores['recall']:.1f}"
    )


def _heading(out: Console, title: str) -> None:
    out.print(Text(f"\n{title}", "bold"))


def _field_row(name: str, scores: Mapping[str, Any]) -> list[str]:
    absent = scores["absent"]
    figures = [f"{scores[key]:.1f}" if scores["expected"] else "-" for key in ("precision", "recall", "f1")]
    nulls = f"{absent['null']:.1f}" if absent["count"] else "-"
    return [name, *figures, f"{scores['expected']:,}", f"{absent['count']:,}", nulls]


def _print_error(out: Console, error: Mapping[str, Any]) -> None:
    sure = "" if error["confidence"] is None else f"  confidence {error['confidence']:.2f}"
    out.print(Text.assemble(cell(error["document"]), "  ", cell(error["field"], "bold"), (sure, "dim")))
    rows = [
        (cell(f"  {name}", "dim"), cell(to_json(error[name]), style, _VALUE_CHARACTERS))
        for name, style in (("predicted", "red"), ("expected", "green"))
    ]
    if context := error["context"]:
        printed = cell(f"«{error['text']}»", "bold", _VALUE_CHARACTERS)
        around = Text.assemble(cell(context["before"], "dim"), printed, cell(context["after"], "dim"))
        rows.append((cell("  text", "dim"), around))
    if error["problem"]:
        rows.append((cell("  rejected", "dim"), cell(error["problem"])))
    print_table(out, ("", ""), rows)
