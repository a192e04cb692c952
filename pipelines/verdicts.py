"""A document's result, from the model, from its label, or from the error that reading it gave."""

from dataclasses import dataclass

from unmask.pipelines.documents import Document
from unmask.pipelines.rows import Layout, Result
from unmask.schemas.plan import Plan
from unmask.schemas.record import Record, Status
from unmask.schemas.validation import blank


@dataclass(frozen=True)
class Verdicts:
    plan: Plan
    layout: Layout

    def without_model(self, document: Document, model: str) -> Result | None:
        """None if the model has to see the document."""
        correction, error = document.correction, document.error
        if correction is not None and (correction.is_whole or error is not None):
            record = correction.record(self.plan, document.text)
        elif error is not None:
            record = blank(self.plan, Status.ERROR, str(error), error.code)
        else:
            return None
        return self.layout.result(record, document, model)

    def with_model(self, document: Document, model: str, record: Record) -> Result:
        if document.correction is not None and record.status is not Status.ERROR:
            record = document.correction.record(self.plan, document.text, record, model)
        return self.layout.result(record, document, model)
