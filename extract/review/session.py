"""One output under review: all that the page can ask of it, without HTTP."""

import hashlib
import threading
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from unmask.pipelines.corrections import acceptance_in
from unmask.pipelines.readers.pages import MappedText
from unmask.review.accepted import Accepted
from unmask.review.fields import describe, field_of, shown, slots_of
from unmask.review.form import Check, as_span, label_form, model_form
from unmask.review.labels_file import LabelsFile
from unmask.review.measures import Measures
from unmask.review.reading import Misfit, Reader
from unmask.review.sources import Source, Sources
from unmask.review.stored import StoredOutput
from unmask.review.worklist import Filters, Worklist
from unmask.schemas.errors import UnmaskError, UsageError

MAX_SHOWN_CHARACTERS = 2_000_000
_SHIFTED = "Some values no longer stand where the run saw them, and are not highlighted."
_FROM_ELSEWHERE = "These values came from a label that the labels file does not hold, not from the model."
_OUTDATED = "You accepted an earlier version of this document. Accepting this one replaces that label."


class NotFound(UnmaskError):
    """There is no such document or page."""


class Session:
    def __init__(self, output: StoredOutput, labels: LabelsFile, lock: threading.Lock) -> None:
        """`lock` guards `labels`, which outlasts the session."""
        self.stamp = output.stamp()
        # A page that was loaded for other rows must not save to these.
        self.identity = hashlib.sha256(ascii(self.stamp).encode()).hexdigest()[:16]
        self._name, self._labels, self._lock = output.location.name, labels, lock
        self._results = results = output.read()
        self._slots = dict(slots_of(results.plan.root))
        self._measures = Measures(results)
        self._worklist = Worklist(results, self._measures)
        with lock:
            self._accepted = Accepted(results, labels)
        self._sources = Sources(results)
        self._reader = lru_cache(maxsize=4)(lambda text: Reader(text, results.settings))

    def close(self) -> None:
        self._sources.close()

    def about(self) -> dict[str, Any]:
        return {
            "run": self.identity,
            "name": self._name,
            "labels": str(self._labels.path),
            "documents": self._measures.count,
            "accepted": int(self._accepted_mask().sum()),
            "statuses": self._measures.statuses(),
            "schema": describe(self._results.plan.root),
            "fields": self._measures.fields,
        }

    def overview(self) -> dict[str, Any]:
        return {"read": int(self._measures.has_text.sum()), "fields": self._measures.overview()}

    def listing(self, filters: Filters, offset: int, limit: int) -> dict[str, Any]:
        accepted = self._accepted_mask()
        order = self._worklist.order(filters, accepted)
        entries = [
            self._worklist.entry(index, filters) | {"accepted": bool(accepted[index])}
            for index in order[offset : offset + limit].tolist()
        ]
        return {"total": len(order), "entries": entries}

    def seek(self, filters: Filters, start: int, wanted: int | None) -> dict[str, Any]:
        """The place in the list of the `wanted` document, or else of the next one that is left to review."""
        accepted = self._accepted_mask()
        order = self._worklist.order(filters, accepted)
        places = np.flatnonzero(
            (~accepted & self._measures.has_text)[order] if wanted is None else order == wanted
        )
        if not len(places):
            return {"position": None, "index": None}
        position = int(places[np.searchsorted(places, start) % len(places)])
        return {"position": position, "index": int(order[position])}

    def document(self, index: int) -> dict[str, Any]:
        row, root = self._row(index), self._results.plan.root
        source = self._sources.find(row)
        document = source.document or MappedText("")
        text = document.text if source.document else None
        form, has_shifted = model_form(root, row, text)
        with self._lock:
            self._accepted.refresh()
            label, is_outdated = self._accepted.label(index), self._accepted.is_outdated(index)
        is_cut = len(document.text) > MAX_SHOWN_CHARACTERS
        cut = f"Only the first {MAX_SHOWN_CHARACTERS:,} of its {len(document.text):,} characters are shown."
        notices = [source.notice, has_shifted and _SHIFTED, is_outdated and _OUTDATED, is_cut and cut]
        notices.append(not label and acceptance_in(row["_model"]) and _FROM_ELSEWHERE)
        return {
            "index": index,
            "name": self._worklist.name(index),
            **{name: row[f"_{name}"] for name in ("source", "status", "error")},
            "notices": [notice for notice in notices if notice],
            "text": text and text[:MAX_SHOWN_CHARACTERS],
            "pages": [
                {"start": start, "width": page.size[0], "height": page.size[1]}
                for start, page in zip(document.page_starts, document.pages, strict=False)
            ],
            "extracted": form,
            "accepted": label and form | label_form(root, label, self._reader(text) if text else None),
        }

    def boxes(self, index: int, page: int) -> list[int]:
        return self._mapped(index, page).pages[page].boxes.tolist()

    def picture(self, index: int, page: int) -> bytes:
        self._mapped(index, page)
        return self._sources.picture(self._row(index), page)

    def read(self, index: int, request: Mapping[str, Any]) -> dict[str, Any]:
        """The value for the field at `path`, from typed `text` or else from the selected `span`."""
        slot = self._slots.get(field_of(str(request.get("path"))))
        text, span, near = request.get("text"), as_span(request.get("span")), request.get("near")
        if slot is None or not (isinstance(text, str) or span):
            raise UsageError("a value needs a field's `path`, and `text` or `span`")
        _, reader = self._editable(index)
        remark = None
        try:
            if isinstance(text, str):
                value = reader.typed(slot, text)
                if not (span and reader.stands_at(slot, value, span)):
                    span = reader.place_of(slot, value, near if isinstance(near, int) else 0)
                if not span and (other := reader.other_reading(slot, value, text)) is not None:
                    remark = f"Read with a decimal point. In the document, this text is {shown(slot, other)}."
            else:
                assert span is not None
                value, span = reader.selected(slot, span)
        except Misfit as misfit:
            return {"problem": str(misfit), "span": misfit.span}
        return {"value": shown(slot, value), "span": span, "remark": remark}

    def accept(self, index: int, request: Mapping[str, Any]) -> dict[str, Any]:
        """A document may truly lack a required value, so `incomplete` lets that pass. No other fault does."""
        source, reader = self._editable(index)
        check = Check(reader)
        record = check.record(self._results.plan.root, request.get("form"))
        if check.problems or (check.missing and request.get("incomplete") is not True):
            return {"saved": False, "problems": check.problems, "missing": check.missing}
        with self._lock:
            self._accepted.save(index, source, record, check.spans)
            return {"saved": True, "accepted": int(self._accepted.mask.sum())}

    def withdraw(self, index: int) -> dict[str, Any]:
        self._row(index)
        with self._lock:
            self._accepted.withdraw(index)
            return {"accepted": int(self._accepted.mask.sum())}

    def _accepted_mask(self) -> np.ndarray:
        with self._lock:
            self._accepted.refresh()
            return self._accepted.mask.copy()

    def _row(self, index: int) -> dict[str, Any]:
        if index >= self._measures.count:
            raise NotFound("there is no such document")
        return self._results.row(index)

    def _mapped(self, index: int, page: int) -> MappedText:
        source = self._sources.find(self._row(index))
        if source.document is None or page >= len(source.document.pages):
            raise NotFound(source.notice or "there is no such page")
        return source.document

    def _editable(self, index: int) -> tuple[Source, Reader]:
        source = self._sources.find(self._row(index))
        if source.document is None or not source.document.text.strip():
            raise UsageError(source.notice or "This document has no text to label.")
        return source, self._reader(source.document.text)


class Review:
    """Follows the output: when the page is loaded after another run, it gets a new session."""

    def __init__(self, output: StoredOutput, labels: LabelsFile) -> None:
        self._output, self._labels = output, labels
        self._labels_lock, self._renewing = threading.Lock(), threading.Lock()
        self.session = Session(output, labels, self._labels_lock)

    def renewed(self) -> Session:
        with self._renewing:
            if self._output.stamp() != self.session.stamp:
                old, self.session = self.session, Session(self._output, self._labels, self._labels_lock)
                old.close()
            return self.session

    def close(self) -> None:
        with self._labels_lock:  # a save that has begun is finished first
            self.session.close()
