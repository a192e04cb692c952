"""`unmask eval`."""

from __future__ import annotations

import json
from itertools import islice
from pathlib import Path
from typing import Any

import click

from unmask.engine.settings import Settings
from unmask.options import model_options
from unmask.schemas.errors import UsageError

_CELL_CHARACTERS = 60


@click.command("eval")
@click.argument("labels", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--schema", help="The schema for every row, in place of the rows' own.")
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Score only the first N rows.")
@click.option(
    "--errors", type=click.IntRange(min=0), default=10, metavar="N", help="Show the N most confident errors."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@model_options
def eval_command(
    labels: Path, schema: str | None, limit: int | None, errors: int, as_json: bool, settings: Settings
) -> None:
    """Extract the documents in LABELS and score the result."""
    from rich.console import Console
    from rich.progress import Progress

    from unmask.evaluation import evaluate
    from unmask.pipelines.labels import read_labels
    from unmask.schemas.loading import load_plan

    rows = list(islice(read_labels(labels, None if schema is None else load_plan(schema)), limit))
    if not rows:
        raise UsageError(f"{labels} has no labelled rows")
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Scoring", total=len(rows))
        summary = evaluate(rows, settings, lambda: progress.advance(bar)).summary(errors)
    if as_json:
        click.echo(json.dumps(summary, default=str))
    else:
        _print(summary)
    if summary["failures"]:
        raise click.exceptions.Exit(1)


def _print(summary: dict[str, Any]) -> None:
    _table([{"field": name, **scores} for name, scores in summary["fields"].items()], "By field")
    _table(summary["confidence"], "Values at or above a confidence")
    _table(summary["errors"], "Most confident errors")
    _table(summary["failures"], "Documents that failed")
    click.echo(
        "F1 {f1:.1f}, precision {precision:.1f}, recall {recall:.1f} "
        "on {documents} documents in {seconds:.1f} s ({model})".format(**summary)
    )


def _table(rows: list[dict[str, Any]], title: str) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    if rows:
        columns = (Column(name, overflow="fold", max_width=_CELL_CHARACTERS) for name in rows[0])
        table = Table(*columns, title=title, title_justify="left", box=None)
        for row in rows:
            table.add_row(*(Text(_printable(value)) for value in row.values()))
        Console().print(table, "")


def _printable(value: Any) -> str:
    """Documents' text must not steer the terminal."""
    return "".join(c if c.isprintable() else " " for c in ("" if value is None else str(value)))
