"""What a job did."""

import threading
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

from unmask.pipelines.documents import Document
from unmask.schemas.record import Status

REPORT_FORMAT = 1
ERRORS_LISTED = 1000


@dataclass(kw_only=True)
class Report:
    """Counts and timings of one run. Rows that it left as they were count only in `unchanged`."""

    output: str | None = None
    started_at: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    documents: int = 0  # tried in this run
    statuses: dict[str, int] = field(default_factory=lambda: {status.value: 0 for status in reversed(Status)})
    duplicates: int = 0  # of `documents`, those that took the result of an identical one
    unchanged: int = 0
    removed: int = 0
    tokens: int = 0
    usage: dict[str, int] = field(default_factory=dict)  # of a remote or second model
    seconds: float = 0.0
    load_seconds: float = 0.0  # of `seconds`, loading the model
    errors: list[dict[str, Any]] = field(default_factory=list)  # the first ERRORS_LISTED

    @property
    def documents_per_second(self) -> float:
        return self._per_second(self.documents)

    @property
    def tokens_per_second(self) -> float:
        return self._per_second(self.tokens)

    @property
    def escalated(self) -> int:
        return self.usage.get("escalated", 0)

    @property
    def escalated_share(self) -> float:
        """From 0 to 1, of the distinct documents tried in this run."""
        return self.escalated / max(self.documents - self.duplicates, 1)

    def to_dict(self) -> dict[str, Any]:
        derived = {
            "documents_per_second": self.documents_per_second,
            "tokens_per_second": self.tokens_per_second,
            "escalated": self.escalated,
            "escalated_share": self.escalated_share,
        }
        return {"format": REPORT_FORMAT, **asdict(self), **derived}

    def _per_second(self, amount: int) -> float:
        working = self.seconds - self.load_seconds
        return amount / working if working > 0 else 0.0


class Observer:
    """Hears how a job is going, on any of its threads. This one keeps silent."""

    def note(self, message: str) -> None:
        """Something that the user should know before the work starts."""

    def overwriting(self, output: str, rows: int, lost: int) -> None:
        """The output has `rows`, of which `lost` have no document among the sources."""

    def begin(self, total: int) -> None:
        """The sources hold this many documents."""

    def advance(self) -> None:
        """One of them is done, or needs nothing done."""


class Tally:
    """Fills a report from several threads."""

    def __init__(self, report: Report, observer: Observer) -> None:
        self.report = report
        self.passing_errors = 0
        self._observer = observer
        self._lock = threading.Lock()

    def skip(self) -> None:
        with self._lock:
            self.report.unchanged += 1
            self._observer.advance()

    def spend(self, usage: dict[str, int]) -> None:
        with self._lock:
            for name, count in usage.items():
                self.report.usage[name] = self.report.usage.get(name, 0) + count

    def count(
        self, document: Document, status: str, error: str | None, code: str | None, duplicate: bool = False
    ) -> None:
        with self._lock:
            self.report.documents += 1
            self.report.statuses[status] += 1
            self.report.duplicates += duplicate
            if status == Status.ERROR:
                self.passing_errors += document.hash is None
                if len(self.report.errors) < ERRORS_LISTED:
                    entry = {"source": document.source, "row": document.row, "code": code, "error": error}
                    self.report.errors.append(entry)
            self._observer.advance()
