"""Extracts labelled documents and scores the result."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from unmask.engine.settings import Settings
from unmask.pipelines.extraction import RecordStream
from unmask.pipelines.labels import Label
from unmask.pipelines.readers import ReadError
from unmask.schemas.record import Evidence, Record, Status
from unmask.schemas.score import Counts, Outcome, Tally, absent_fields, score_record
from unmask.schemas.validation import blank

THRESHOLDS = (0.0, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
RESAMPLES = 2000
CONTEXT_CHARACTERS = 40


class Scored(NamedTuple):
    label: Label
    outcome: Outcome
    evidence: Evidence | None

    @property
    def confidence(self) -> float:
        return self.evidence.confidence if self.evidence else 0.0


@dataclass
class Evaluation:
    model: str = ""
    seconds: float = 0.0
    counts: list[Counts] = field(default_factory=list)  # of each document
    values: list[Scored] = field(default_factory=list)
    absent: list[tuple[str, bool]] = field(default_factory=list)  # column, and whether it came back null
    failures: list[tuple[str, str]] = field(default_factory=list)  # document, cause

    @property
    def documents(self) -> int:
        return len(self.counts)

    def add(self, label: Label, record: Record) -> None:
        evidence = {item.field: item for item in record.evidence}
        tally = score_record(label.plan, record.values, label.record)
        self.values += [Scored(label, outcome, evidence.get(outcome.field)) for outcome in tally.outcomes]
        self.counts.append(tally.counts)
        if record.status is Status.ERROR:
            self.failures.append((label.name, record.error or ""))
        else:
            self.absent += absent_fields(label.plan, record.values, label.record)

    def summary(self, errors: int) -> dict[str, Any]:
        tally = Tally([value.outcome for value in self.values])
        mistakes = [value for value in self.values if value.outcome.verdict != "matched"]
        # Documents finish in any order, so ties are broken by name.
        mistakes.sort(key=lambda value: (-value.confidence, value.label.name))
        return {
            **_scores(tally.counts),
            "f1_interval": f1_interval(self.counts),
            "documents": self.documents,
            "seconds": round(self.seconds, 3),
            "model": self.model,
            "fields": self._by_field(tally),
            "absent": _nulls([is_null for _, is_null in self.absent]),
            "confidence": list(self._by_confidence(tally.counts.expected)),
            "errors": [_error(value) for value in mistakes[:errors]],
            "failures": [{"document": name, "error": cause} for name, cause in self.failures],
        }

    def _by_field(self, tally: Tally) -> dict[str, dict[str, Any]]:
        absent: dict[str, list[bool]] = defaultdict(list)
        for column, is_null in self.absent:
            absent[column].append(is_null)
        fields = tally.fields
        return {
            name: {**_scores(counts), "expected": counts.expected, "absent": _nulls(absent[name])}
            for name, counts in (fields | {name: Counts() for name in absent if name not in fields}).items()
        }

    def _by_confidence(self, expected: int) -> Iterator[dict[str, float]]:
        given = [value for value in self.values if value.outcome.verdict != "missed"]
        for threshold in THRESHOLDS:
            if kept := [value.outcome for value in given if value.confidence >= threshold]:
                counts = Counts(Tally(kept).counts.matched, len(kept), expected)
                yield {
                    "threshold": threshold,
                    "precision": round(counts.precision, 2),
                    "coverage": round(100 * len(kept) / len(given), 2),
                    "recall": round(counts.recall, 2),
                }


def f1_interval(documents: Sequence[Counts]) -> list[float] | None:
    """The middle 95% of F1 over resampled documents: one document's values are not independent."""
    if len(documents) < 2:
        return None
    pairs = np.array(sorted((counts.matched, counts.predicted + counts.expected) for counts in documents))
    rng = np.random.default_rng(0)
    sums = np.array([pairs[rng.integers(len(pairs), size=len(pairs))].sum(0) for _ in range(RESAMPLES)])
    sums = sums[sums[:, 1] > 0]
    if not len(sums):
        return None
    return [round(float(end), 2) for end in np.percentile(200 * sums[:, 0] / sums[:, 1], [2.5, 97.5])]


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
                text = label.text()
                yield replace(label, source=text), text  # errors are shown in their text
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


def _scores(counts: Counts) -> dict[str, float]:
    return {name: round(getattr(counts, name), 2) for name in ("f1", "precision", "recall")}


def _nulls(verdicts: list[bool]) -> dict[str, Any]:
    share = round(100 * sum(verdicts) / len(verdicts), 2) if verdicts else None
    return {"count": len(verdicts), "null": share}


def _error(value: Scored) -> dict[str, Any]:
    evidence = value.evidence
    return {
        "document": value.label.name,
        "field": value.outcome.field,
        "predicted": value.outcome.predicted,
        "expected": value.outcome.expected,
        "text": evidence and evidence.text,
        "context": evidence and _context(value.label, evidence),
        "confidence": evidence and round(evidence.confidence, 3),
        "problem": evidence and evidence.problem,
    }


def _context(label: Label, evidence: Evidence) -> dict[str, str] | None:
    """The words on either side of a value, if the document still has it there."""
    start, end = evidence.start, evidence.end
    try:
        text = label.text()
    except ReadError:
        return None
    if start is None or end is None or text[start:end] != evidence.text:
        return None
    return {
        "before": text[max(start - CONTEXT_CHARACTERS, 0) : start],
        "after": text[end : end + CONTEXT_CHARACTERS],
    }
