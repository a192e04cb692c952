"""`python -m unmask.engine.training DATA -o FOLDER`: trains the built-in adapter, or a new one."""

from __future__ import annotations

import json
import signal
import threading
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import click
import torch

from unmask.engine.adapter import BUILTIN, CARD_FILE, AdapterCard
from unmask.engine.devices import pick_device, pick_precision
from unmask.engine.span_model import SpanModel
from unmask.engine.training.corpus import Corpus
from unmask.engine.training.lessons import Lesson, LessonWriter
from unmask.engine.training.trainer import STATE_FILE, Trainer
from unmask.schemas.errors import SchemaError, UnmaskError

VALIDATION_ROWS = 400


def lessons_from(corpus: Corpus, model: SpanModel) -> Iterator[Lesson]:
    while True:
        source, row, rng = corpus.draw()
        try:
            lesson = LessonWriter(row, model.tokenizer, model.scribe, rng).write()
        except SchemaError:
            lesson = None
        corpus.spend(source, lesson.request.size if lesson else 0)
        if lesson:
            yield lesson


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("-o", "--output", required=True, type=click.Path(file_okay=False, path_type=Path))
@click.option("--tokens", default=1_000_000, show_default=True, help="The length of the run.")
@click.option(
    "--start", type=click.Path(path_type=Path), help="Start from this adapter, not the built-in one."
)
@click.option("--from-scratch", is_flag=True, help="Start from the base model alone.")
@click.option("--device", default="auto", show_default=True)
def main(data: Path, output: Path, tokens: int, start: Path | None, from_scratch: bool, device: str) -> None:
    """Train an adapter on the sets in DATA. The same command resumes a stopped run."""
    torch.manual_seed(0)
    torch.set_flush_denormal(True)  # impossible spans give denormal gradients, which are very slow
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    try:
        if (output / STATE_FILE).is_file():
            model = SpanModel.untrained(AdapterCard.read(output))
        elif (output / CARD_FILE).is_file():
            raise click.UsageError(f"{output} holds an adapter but no run to resume; pass it as --start")
        else:
            model = SpanModel.untrained(AdapterCard()) if from_scratch else SpanModel.load(start or BUILTIN)
        place = pick_device(device)
        trainer = Trainer(model.place(place, pick_precision(place), merge=False), output)
        resumed = trainer.resume()
        corpus = Corpus(data, model.card.trained_on)
    except UnmaskError as error:
        raise click.ClickException(str(error)) from error
    if from_scratch and not resumed:
        trainer.measure_states(list(islice(lessons_from(Corpus(data, {}), model), 16)))
    output.mkdir(parents=True, exist_ok=True)
    rows = (json.dumps(row, ensure_ascii=False) + "\n" for row in corpus.validation(VALIDATION_ROWS))
    (output / "validation.jsonl").write_text("".join(rows), encoding="utf-8")
    trainer.run(lessons_from(corpus, model), tokens, lambda line: click.echo(line, err=True), stopping.is_set)
    click.echo(f"{trainer.tokens:,} of {tokens:,} tokens trained; the adapter is in {output}", err=True)


if __name__ == "__main__":
    main()
