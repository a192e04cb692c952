"""Extracts labelled documents and scores the result."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from unmask.engine.settings import Settings
from unmask.pipelines.extraction import RecordStream
from unmask.pipelines.labels import Label
from unmask.pipelines.readers import ReadError
from unmask.schemas.record import Evidence, Record, Status
from unmask.schemas.score import Outcome, Tally, score_record
from unmask.schemas.validation import blank

THRESHOLDS = (0.0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)


class Scored(NamedTuple):
    document: str
    outcome: Outcome
    evidence: Evidence | None

    @property
    def confidence(self) -> float:
        return self.evidence.confidence if self.evidence else 0.0


@dataclass
class Evaluation:
    model: str = ""
    documents: int = 0
    seconds: float = 0.0
    values: list[Scored] = field(default_factory=list)
    failures: list[tuple[str, str]] = field(default_factory=list)  # document, cause

    def add(self, label: Label, record: Record) -> None:
        evidence = {item.field: item for item in record.evidence}
        outcomes = score_record(label.plan, record.values, label.record).outcomes
        self.values += [Scored(label.name, outcome, evidence.get(outcome.field)) for outcome in outcomes]
        self.documents += 1
        if record.status is Status.ERROR:
            self.failures.append((label.name, record.error or ""))

    def summary(self, errors: int) -> dict[str, Any]:
        tally = Tally([value.outcome for value in self.values])
        mistakes = [value for value in self.values if value.outcome.verdict != "matched"]
        return {
            **_scores(tally),
            "documents": self.documents,
            "seconds": round(self.seconds, 3),
            "model": self.model,
            "fields": {
                name: {**_scores(counts), "expected": counts.expected}
                for name, counts in tally.fields.items()
            },
            "confidence": list(self._by_confidence()),
            "errors": [_error(value) for value in sorted(mistakes, key=lambda v: -v.confidence)[:errors]],
            "failures": [{"document": name, "error": cause} for name, cause in self.failures],
        }

    def _by_confidence(self) -> Iterator[dict[str, float]]:
        given = [value for value in self.values if value.outcome.verdict != "missed"]
        for threshold in THRESHOLDS:
            if kept := [value.outcome for value in given if value.confidence >= threshold]:
                precision, coverage = Tally(kept).precision, 100 * len(kept) / len(given)
                yield {
                    "threshold": threshold,
                    "precision": round(precision, 2),
                    "coverage": round(coverage, 2),
                }


def evaluate(labels: Sequence[Label], settings: Settings, on_document: Callable[[], None]) -> Evaluation:
    """A document that cannot be read counts as one in which nothing was found."""
    evaluation = Evaluation()
    by_schema: dict[int, list[Label]] = defaultdict(list)
    for label in labels:
        by_schema[id(label.plan)].append(label)

    def add(label: Label, record: Record) -> None:
        evaluation.add(label, record)
        on_document()

    def texts(group: list[Label]) -> Iterator[tuple[Label, str]]:
        for label in group:
            try:
                yield label, label.text()
            except ReadError as error:
                add(label, blank(label.plan, Status.ERROR, str(error), error.code))

    for group in by_schema.values():
        stream = RecordStream(group[0].plan, settings)
        began = time.perf_counter()
        for label, record in stream(texts(group)):
            add(label, record)
        evaluation.seconds += time.perf_counter() - began - stream.load_seconds
        evaluation.model = stream.model_name
    return evaluation


def _scores(counts: Any) -> dict[str, float]:
    return {name: round(getattr(counts, name), 2) for name in ("f1", "precision", "recall")}


def _error(value: Scored) -> dict[str, Any]:
    return {
        "document": value.document,
        "field": value.outcome.field,
        "predicted": value.outcome.predicted,
        "expected": value.outcome.expected,
        "text": value.evidence and value.evidence.text,
        "confidence": value.evidence and round(value.confidence, 3),
    }
