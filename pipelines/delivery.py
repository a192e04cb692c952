"""Where a run's results arrive: each is remembered, counted, and passed on as a row."""

from collections.abc import Sequence
from dataclasses import dataclass

from unmask.pipelines.documents import Document
from unmask.pipelines.report import Tally
from unmask.pipelines.results import Results, content_of
from unmask.pipelines.rows import Result, Row
from unmask.pipelines.threads import Writer
from unmask.schemas.record import Status

_LASTING_FAILURES = ("text_too_long",)


@dataclass(frozen=True)
class Delivery:
    results: Results
    tally: Tally
    writer: Writer

    def reuse(self, document: Document) -> bool:
        """Give the document the result of an identical one, if there is any."""
        result = None if document.error else self.results.get(content_of(document))
        if result is not None:
            self._emit(document, result, duplicate=True)
        return result is not None

    def deliver(self, documents: Sequence[Document], result: Result) -> None:
        """`result` is the first document's; the others are identical to it."""
        first = documents[0]
        failed = result["_status"] == Status.ERROR
        if not failed and first.error is None:
            self.results.put(content_of(first), result)
        for document in documents:
            if failed and first.error is None and result["_error_code"] not in _LASTING_FAILURES:
                document.hash = None  # the model's failure is no verdict on the document
            self._emit(document, result, duplicate=document is not first)

    def _emit(self, document: Document, result: Result, duplicate: bool) -> None:
        document.text = ""
        self.writer.put(Row(document, result))
        self.tally.count(document, result["_status"], result["_error"], result["_error_code"], duplicate)
