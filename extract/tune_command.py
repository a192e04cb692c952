"""`unmask tune`."""

from __future__ import annotations

import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from unmask import exits
from unmask.engine.settings import EFFORTS, Settings
from unmask.label_options import label_options
from unmask.schemas.errors import UsageError
from unmask.terminal import say


@click.command("tune")
@label_options
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The adapter's folder.",
)
@click.option(
    "--tokens",
    type=click.IntRange(min=1000),
    metavar="N",
    help="Train on at most N tokens.  [default: 30,000 to 150,000, by the size of the labels]",
)
@click.option(
    "--minutes",
    type=click.FloatRange(min=0, min_open=True),
    metavar="M",
    help="Finish within about M minutes.",
)
@click.option(
    "--holdout",
    type=click.FloatRange(0, 0.5),
    default=0.15,
    show_default=True,
    metavar="SHARE",
    help="The share of documents that are scored and not trained on.",
)
@click.option("--model", metavar="DIR", help="Start from this adapter, in place of the built-in one.")
@click.option("--effort", type=click.Choice(EFFORTS), default=Settings.effort, help="The effort to score at.")
@click.option(
    "--device", metavar="DEVICE", default=Settings.device, show_default=True, help="cpu, cuda, cuda:N or mps."
)
@click.option("--locale", metavar="LOCALE", help="Settles ambiguous dates and numbers, such as en_GB.")
@click.option("--timezone", metavar="ZONE", help="For times printed without one, such as Europe/Oslo.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def tune_command(
    labels: Path,
    schema: str | None,
    text_column: str | None,
    output: Path,
    tokens: int | None,
    minutes: float | None,
    holdout: float,
    as_json: bool,
    **chosen: Any,
) -> None:
    """Train an adapter on the documents in LABELS, for use with --model DIR.

    LABELS is what `unmask review` saves, or JSON Lines, CSV or Parquet with a row for each document: its
    `file` or `text`, and the right values. A stopped run goes on when the same command is given again.
    """
    deadline = minutes and time.monotonic() + 60 * minutes
    from unmask.engine import catalog
    from unmask.pipelines.formats import to_json
    from unmask.pipelines.labels import read_labels
    from unmask.schemas.loading import load_plan
    from unmask.schemas.values import check_locale
    from unmask.tuning_display import print_scores, tell_verdict
    from unmask.tuning_folder import TuningFolder

    settings, folder = Settings(**chosen), TuningFolder(output.expanduser())
    check_locale(settings.locale, settings.timezone)
    if catalog.describe(settings.model).can_write:
        raise UsageError(f"{settings.model} is not an adapter; only the built-in kind of model can be tuned")
    found = read_labels(
        labels,
        load_plan(schema) if schema else None,
        settings=settings,
        text_column=text_column,
        missing_ok=True,
        note=lambda message: say(f"Warning: {message}"),
    )
    if not (rows := list(found)):
        raise UsageError(f"{labels} has no labelled rows")
    with folder.locked():
        from unmask.tuning_job import TuningJob

        job = TuningJob(folder=folder, settings=settings, tokens=tokens, deadline=deadline, holdout=holdout)
        record = job.run(rows)
    if as_json:
        details = {"held_out": job.held_out, "remarks": job.remarks, "failures": job.failures}
        click.echo(to_json(asdict(record) | details))
    else:
        print_scores(record, output)
    tell_verdict(record, job.budget)
    if job.failures:
        raise click.exceptions.Exit(exits.DOCUMENT_ERRORS)
