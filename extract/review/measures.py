"""How filled and how confident each document and field is, as arrays over the whole output."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unmask.review.fields import field_of, slots_of
from unmask.review.stored import Results
from unmask.schemas.plan import Array, Node, Struct
from unmask.schemas.record import Status

STATUSES = [status.value for status in Status]
_BINS = 10


@dataclass(frozen=True)
class Evidence:
    """One entry for each value of each document."""

    document: np.ndarray
    field: np.ndarray  # an index into `Measures.fields`, or -1
    confidence: np.ndarray
    rejected: np.ndarray
    text: pa.ChunkedArray


class Measures:
    def __init__(self, results: Results) -> None:
        table, root = results.table, results.plan.root
        self.count = len(table)
        self.fields = [name for name, _ in slots_of(root)]
        self.status = pc.index_in(table["_status"], pa.array(STATUSES)).fill_null(0).to_numpy()
        self.has_text = ~self.has_status(Status.ERROR, Status.EMPTY)
        everyone = np.arange(self.count)
        self.filled = [
            mask for node in root.fields for mask in self._filled(node, table[node.name], everyone)
        ]
        self.evidence = self._evidence(table["_evidence"])

    def has_status(self, *statuses: str) -> np.ndarray:
        return np.isin(self.status, [STATUSES.index(status) for status in statuses])

    def least_confidence(self, field: int | None) -> np.ndarray:
        """For each document, over one field's values or all. A rejected value counts as 0; none as NaN."""
        found = self.evidence
        chosen = slice(None) if field is None else found.field == field
        least = np.full(self.count, np.inf)
        np.minimum.at(least, found.document[chosen], np.where(found.rejected, 0, found.confidence)[chosen])
        return np.where(np.isinf(least), np.nan, least)

    def with_evidence(self, chosen: np.ndarray) -> np.ndarray:
        """Which documents have one of these entries."""
        return self._mask(self.evidence.document[chosen])

    def rejected(self, field: int) -> np.ndarray:
        return self.with_evidence(self.evidence.rejected & (self.evidence.field == field))

    def empty(self, field: int) -> np.ndarray:
        return self.has_text & ~self.filled[field] & ~self.rejected(field)

    def statuses(self) -> dict[str, int]:
        return {status: int(self.has_status(status).sum()) for status in reversed(STATUSES)}

    def overview(self) -> list[dict[str, Any]]:
        found, summaries = self.evidence, []
        for index, name in enumerate(self.fields):
            confidences = found.confidence[(found.field == index) & ~found.rejected]
            bins = np.clip(confidences * _BINS, 0, _BINS - 1).astype(int)
            summaries.append(
                {
                    "field": name,
                    "filled": int(self.filled[index].sum()),
                    "empty": int(self.empty(index).sum()),
                    "rejected": int(self.rejected(index).sum()),
                    "median": float(np.median(confidences)) if len(confidences) else None,
                    "histogram": np.bincount(bins, minlength=_BINS).tolist(),
                }
            )
        return summaries

    def _mask(self, documents: np.ndarray) -> np.ndarray:
        mask = np.zeros(self.count, bool)
        mask[documents] = True
        return mask

    def _filled(self, node: Node, values: pa.ChunkedArray, owners: np.ndarray) -> Iterator[np.ndarray]:
        if isinstance(node, Struct):
            for index, child in enumerate(node.fields):
                yield from self._filled(child, pc.struct_field(values, [index]), owners)
        elif isinstance(node, Array):
            yield from self._filled(node.item, *_items(values, owners))
        else:
            yield self._mask(owners[values.is_valid().to_numpy()])

    def _evidence(self, column: pa.ChunkedArray) -> Evidence:
        entries, owners = _items(column, np.arange(self.count))
        paths = pc.struct_field(entries, "field")
        distinct = paths.unique()
        numbers = {name: index for index, name in enumerate(self.fields)}
        fields = np.array([numbers.get(field_of(path or ""), -1) for path in distinct.to_pylist()], int)
        return Evidence(
            owners,
            fields[pc.index_in(paths, distinct).to_numpy()],
            np.nan_to_num(pc.struct_field(entries, "confidence").to_numpy()),
            pc.struct_field(entries, "problem").is_valid().to_numpy(),
            pc.struct_field(entries, "text"),
        )


def _items(lists: pa.ChunkedArray, owners: np.ndarray) -> tuple[pa.ChunkedArray, np.ndarray]:
    return pc.list_flatten(lists), np.repeat(owners, pc.list_value_length(lists).fill_null(0).to_numpy())
