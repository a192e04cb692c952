"""`unmask eval`."""

from __future__ import annotations

from itertools import islice
from pathlib import Path

import click

from unmask import exits
from unmask.engine.settings import Settings
from unmask.label_options import label_options
from unmask.options import model_options
from unmask.schemas.errors import UsageError
from unmask.terminal import say


@click.command("eval")
@label_options
@click.option(
    "--predictions",
    type=click.Path(exists=True, path_type=Path),
    metavar="OUT",
    help="Score this finished output, and run no model.",
)
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Score only the first N rows.")
@click.option(
    "--errors", type=click.IntRange(min=0), default=10, metavar="N", help="Show the N most confident errors."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@model_options
def eval_command(
    labels: Path,
    schema: str | None,
    text_column: str | None,
    predictions: Path | None,
    limit: int | None,
    errors: int,
    as_json: bool,
    settings: Settings,
) -> None:
    """Extract the documents in LABELS and score the result.

    LABELS is JSON Lines, CSV or Parquet: a row for each document, with its `file` or `text` and the right
    values.
    """
    from rich.console import Console
    from rich.progress import Progress

    from unmask.eval_display import print_summary
    from unmask.evaluation import evaluate
    from unmask.output_scores import Predictions
    from unmask.pipelines.formats import to_json
    from unmask.pipelines.labels import read_labels
    from unmask.schemas.loading import load_plan

    if predictions and settings != Settings(locale=settings.locale, timezone=settings.timezone):
        raise UsageError("--predictions scores an output as it is; leave out the options that steer a model")
    output = Predictions(predictions) if predictions else None
    found = read_labels(
        labels,
        load_plan(schema) if schema else output.plan if output else None,
        settings=settings,
        text_column=text_column,
        missing_ok=output is not None,
        note=lambda message: say(f"Warning: {message}"),
    )
    if not (rows := list(islice(found, limit))):
        raise UsageError(f"{labels} has no labelled rows")
    if output:
        evaluation = output.evaluate(rows, settings)
    else:
        console = Console(stderr=True)
        with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
            bar = progress.add_task("Scoring", total=len(rows))
            evaluation = evaluate(rows, settings, lambda: progress.advance(bar))
    summary = evaluation.summary(errors)
    if as_json:
        click.echo(to_json(summary))
    else:
        print_summary(summary)
    if summary["failures"]:
        raise click.exceptions.Exit(exits.DOCUMENT_ERRORS)
