"""The list of documents: its order, its filters and its entries."""

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unmask.pipelines.formats import to_text
from unmask.review.measures import STATUSES, Measures
from unmask.review.stored import Results
from unmask.schemas.errors import UsageError
from unmask.schemas.record import Status

_PREVIEW_CHARACTERS = 80


@dataclass(frozen=True)
class Filters:
    """An empty one lets everything through."""

    status: str = ""
    field: str = ""
    value: str = ""  # of the field: filled, empty or rejected
    search: str = ""
    review: str = ""  # open or accepted


class Worklist:
    def __init__(self, results: Results, measures: Measures) -> None:
        self._table, self._measures = results.table, measures
        sources = self._table["_source"].fill_null("-")
        first, last = (end.as_py() or "" for end in pc.min_max(sources).values())
        shared = "".join(
            a for a, _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, last, strict=False))
        )
        self._names = pc.utf8_slice_codeunits(sources, max(shared.rfind("/"), shared.rfind(os.sep)) + 1)
        self._ranked = lru_cache(maxsize=8)(self._rank)
        self._found = lru_cache(maxsize=8)(self._search)

    def order(self, filters: Filters, accepted: np.ndarray) -> np.ndarray:
        """The documents that pass, least confident first."""
        measures, field = self._measures, self._field(filters)
        passes = np.ones(measures.count, bool)
        if filters.status:
            passes &= measures.has_status(_one_of(filters.status, STATUSES))
        if field is not None and filters.value:
            match _one_of(filters.value, ["filled", "empty", "rejected"]):
                case "filled":
                    passes &= measures.filled[field]
                case "empty":
                    passes &= measures.empty(field)
                case "rejected":
                    passes &= measures.rejected(field)
        if filters.search:
            passes &= self._found(filters.search)
        if filters.review:
            passes &= accepted == (_one_of(filters.review, ["open", "accepted"]) == "accepted")
        ranked = self._ranked(field)
        return ranked[passes[ranked]]

    def entry(self, index: int, filters: Filters) -> dict[str, Any]:
        """With the least sure value, of the chosen field or of all."""
        values = [
            (0 if item["problem"] else item["confidence"] or 0, item["field"], item["text"] or "")
            for item in self._values(index, self._field(filters))
        ]
        confidence, path, text = min(values) if values else (None, None, "")
        return {
            "index": index,
            "name": self.name(index),
            "status": STATUSES[self._measures.status[index]],
            "confidence": confidence,
            "field": path,
            "text": text[:_PREVIEW_CHARACTERS],
        }

    def name(self, index: int) -> str:
        name, columns = self._names[index].as_py(), self._table.column_names
        if "_id" in columns and (key := self._table["_id"][index]).is_valid:
            return f"{to_text(key.as_py())} · {name}"
        if "_row" in columns and (row := self._table["_row"][index]).is_valid:
            return f"Row {row.as_py()} · {name}"
        folder, file = os.path.split(name)
        return f"{file} · {folder}" if folder else file  # a narrow list cuts off the end

    def _values(self, index: int, field: int | None) -> list[dict[str, Any]]:
        values = self._table["_evidence"][index].as_py() or []
        first = np.searchsorted(self._measures.evidence.document, index)
        fields = self._measures.evidence.field[first : first + len(values)]
        return [item for item, own in zip(values, fields, strict=True) if field is None or own == field]

    def _field(self, filters: Filters) -> int | None:
        fields = self._measures.fields
        return fields.index(_one_of(filters.field, fields)) if filters.field else None

    def _rank(self, field: int | None) -> np.ndarray:
        measures = self._measures
        least = measures.least_confidence(field)
        if field is None:
            # A value that is missing or rejected is more doubtful than any that was given.
            least = np.nan_to_num(least) - measures.has_status(Status.INVALID, Status.INCOMPLETE)
        # Without text there is nothing to correct, so those come last.
        return np.lexsort((least, ~measures.has_text))

    def _search(self, words: str) -> np.ndarray:
        def holding(texts: pa.ChunkedArray) -> np.ndarray:
            return pc.match_substring(texts, words, ignore_case=True).fill_null(False).to_numpy()

        found = holding(self._names) | self._measures.with_evidence(holding(self._measures.evidence.text))
        if "_id" in self._table.column_names:
            with suppress(pa.ArrowException):  # not every type has a text form
                found |= holding(self._table["_id"].cast(pa.string()))
        return found


def _one_of(given: str, known: list[str]) -> str:
    if given not in known:
        raise UsageError(f"{given!r} is not one of {', '.join(known)}")
    return given
