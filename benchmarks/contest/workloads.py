"""The documents that the contenders get, and what a contender's run gives back."""

from __future__ import annotations

import resource
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from unmask.pipelines.jsonl import read_json_lines
from unmask.schemas.loading import load_plan
from unmask.schemas.score import Tally, score_record

PEER_CHARACTERS = 28_000  # about what the peer's context of 8,192 tokens holds beside prompt and answer


@dataclass(frozen=True)
class Workload:
    file: str
    documents: int
    peer_documents: int
    worked_example: bool  # for the peer; one would bias a judged field, and a contract leaves no room for it


WORKLOADS = {
    "receipts": Workload("sroie", 64, 16, worked_example=True),
    "messages": Workload("banking77", 32, 16, worked_example=False),
    "items": Workload("cord", 24, 8, worked_example=True),
    "contracts": Workload("kleister_nda", 2, 1, worked_example=False),
}


@dataclass(frozen=True)
class Sample:
    schema: dict[str, Any]
    texts: list[str]
    labels: list[dict[str, Any]]
    example: tuple[str, dict[str, Any]] | None = None  # a document that is never scored, and its label

    @classmethod
    def read(cls, folder: Path, workload: Workload, count: int) -> Sample:
        """The first documents that fit the peer. None repeats, since a job would skip a repeat."""
        rows = [row for _, row in read_json_lines(folder / f"{workload.file}.jsonl.gz")]
        labels = {row["text"]: row["record"] for row in rows if len(row["text"]) <= PEER_CHARACTERS}
        example = labels.popitem() if workload.worked_example else None
        return cls(rows[0]["schema"], list(labels)[:count], list(labels.values())[:count], example)

    def first(self, count: int) -> Sample:
        return Sample(self.schema, self.texts[:count], self.labels[:count], self.example)

    def f1(self, records: list[dict[str, Any]]) -> float:
        """On the documents that both have."""
        plan = load_plan(self.schema)
        pairs = zip(records, self.labels, strict=False)
        return sum((score_record(plan, record, label) for record, label in pairs), Tally()).f1


@dataclass(kw_only=True)
class Run:
    documents: int
    seconds: float
    gigabytes: float
    precision: str
    records: list[dict[str, Any]] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)  # printed with --json
    passes: list[list[int]] = field(default_factory=list)  # the token ids computed for each window

    @property
    def rate(self) -> float:
        return self.documents / self.seconds


def peak_gigabytes(who: int = resource.RUSAGE_SELF) -> float:
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
