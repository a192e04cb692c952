"""`unmask tune` from end to end: read the labels, hold some out, score, train, and score again."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from unmask.engine.adapter import AdapterCard, adapter_folder
from unmask.engine.devices import pick_device
from unmask.engine.settings import Settings
from unmask.engine.span_model import SpanModel
from unmask.engine.training.examples import Example, ExampleWriter
from unmask.engine.training.trainer import STATE_FILE
from unmask.engine.training.tuning import Tuning, default_budget
from unmask.evaluation import evaluate
from unmask.interruptions import interruptions_deferred
from unmask.pipelines.labels import Label
from unmask.pipelines.readers import ReadError
from unmask.schemas.errors import UsageError
from unmask.terminal import plural, say
from unmask.tuning_display import TuningDisplay, tell_remarks
from unmask.tuning_folder import TuningFolder, TuningRecord

ADAPTER_NAME = "unmask-tuned"
FEWEST_TO_SPLIT = 5
MOST_SCORED = 100
_KEPT_SCORES = ("f1", "f1_interval", "precision", "recall", "seconds")


class Taught(NamedTuple):
    label: Label  # with its text in place of its file
    example: Example


def hold_out(texts: Iterable[str], share: float) -> set[str]:
    """Chosen by content, so that a copy is never on the other side, and the order of rows does not matter."""
    distinct = sorted(set(texts), key=lambda text: hashlib.sha256(text.encode()).digest())
    if not share or len(distinct) < FEWEST_TO_SPLIT:
        return set()
    return set(distinct[: min(max(round(share * len(distinct)), 1), MOST_SCORED)])


@dataclass(kw_only=True)
class TuningJob:
    folder: TuningFolder
    settings: Settings
    tokens: int | None
    deadline: float | None  # by `time.monotonic`
    holdout: float
    remarks: list[dict[str, Any]] = field(default_factory=list)
    failures: list[dict[str, str]] = field(default_factory=list)
    held_out: list[str] = field(default_factory=list)
    budget: int = 0

    def run(self, labels: Sequence[Label]) -> TuningRecord:
        pick_device(self.settings.device)
        model = SpanModel.load(adapter_folder(self.settings.model))
        taught = self._read(labels, model)
        unseen = hold_out((item.label.text() for item in taught), self.holdout)
        held_out = [item.label for item in taught if item.label.text() in unseen]
        training = [item for item in taught if item.label.text() not in unseen]
        examples = [item.example for item in training]
        if not any(example.values for example in examples):
            raise UsageError(
                "no labelled value was found in a document to train on, so there is nothing to teach"
            )
        self.held_out = [label.name for label in held_out]
        self.budget = self.tokens or default_budget(examples, model)
        scored = held_out or [item.label for item in training[:MOST_SCORED]]

        fingerprint = self._fingerprint(model.card, taught)
        finished, unfinished = TuningRecord.read(self.folder.path), TuningRecord.read(self.folder.work)
        if unfinished and unfinished.fingerprint == fingerprint and self._has_state():
            record = unfinished
        elif finished and finished.fingerprint == fingerprint:
            if self.budget <= max(finished.budget_spent, finished.tokens):
                say(f"{self.folder.path} is already tuned on these labels; raise --tokens to go on.")
                return finished
            record, model = finished, SpanModel.load(self.folder.path)
            self.folder.begin(record)
        else:
            if finished or self._has_state():
                say(f"Note: {self.folder.path} was tuned with other labels or settings; starting afresh.")
            record = TuningRecord(
                fingerprint=fingerprint,
                started_from=model.card.label,
                trained_documents=len(training),
                held_out_documents=len(held_out),
                before=self._score(scored, self.settings.model, "Scoring before"),
            )
            self.folder.begin(record)
        self._train(model, examples, record)
        del model  # the tuned one is about to be loaded
        record.after = self._score(scored, str(self.folder.work), "Scoring after")
        self.folder.publish(record)
        return record

    def _has_state(self) -> bool:
        return (self.folder.work / STATE_FILE).is_file()

    def _read(self, labels: Sequence[Label], model: SpanModel) -> list[Taught]:
        """A document that cannot be read is left out, and the rest go on."""
        taught = []
        with TuningDisplay("Reading", "documents", len(labels)) as display:
            for label in labels:
                try:
                    if not (text := label.text()).strip():
                        raise ReadError("empty", "it has no text")
                    writer = ExampleWriter(text, model.tokenizer, model.card.sizes, self.settings)
                    taught.append(
                        Taught(
                            replace(label, source=text), writer.write(label.plan, label.record, label.spans)
                        )
                    )
                except ReadError as error:
                    self.failures.append({"document": label.name, "error": str(error)})
                display.advance()
        self.remarks = [
            {"document": label.name, **remark._asdict()}
            for label, example in taught
            for remark in example.remarks
        ]
        tell_remarks(self.remarks, self.failures)
        return taught

    def _fingerprint(self, start: AdapterCard, taught: Sequence[Taught]) -> str:
        settings = self.settings
        digest = hashlib.sha256(
            repr((start.digest, self.holdout, settings.effort, settings.locale, settings.timezone)).encode()
        )
        for label, _ in taught:
            content = label.source, dict(label.plan.json_schema), label.record, label.spans
            digest.update(json.dumps(content, default=str).encode())
        return digest.hexdigest()

    def _score(self, labels: Sequence[Label], model: str | None, title: str) -> dict[str, Any]:
        with TuningDisplay(title, "documents", len(labels)) as display:
            summary = evaluate(labels, replace(self.settings, model=model), display.advance).summary(0)
        fields = {name: scores["f1"] for name, scores in summary["fields"].items() if scores["expected"]}
        return {**{key: summary[key] for key in _KEPT_SCORES}, "fields": fields}

    def _train(self, model: SpanModel, examples: list[Example], record: TuningRecord) -> None:
        model.card.name = ADAPTER_NAME
        tuning = Tuning(model, self.settings.device, self.folder.work, f"labels-{record.fingerprint[:12]}")
        resumed = f", going on from {tuning.tokens:,}" if tuning.tokens else ""
        say(
            f"Training on {plural(len(examples), 'document')} ({record.held_out_documents} held out) "
            f"for up to {self.budget:,} tokens on {model.device}{resumed}."
        )
        # The scoring that follows will take about as long as the first did.
        seconds = self.deadline and self.deadline - time.monotonic() - record.before["seconds"]
        try:
            with (
                interruptions_deferred() as is_interrupted,
                TuningDisplay("Training", "tokens", self.budget, tuning.tokens) as display,
            ):

                def on_step(planned: int) -> bool:
                    display.update(tuning.tokens, planned)
                    return is_interrupted()

                if tuning.run(examples, self.budget, seconds, on_step):
                    record.budget_spent = self.budget
        except KeyboardInterrupt:
            say("The run is saved; give the same command to go on.")
            raise
        record.tokens = tuning.tokens
