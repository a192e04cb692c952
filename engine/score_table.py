"""What a head gives for a stack of sheets, and each hole's part of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from torch import Tensor

from unmask.engine.canvas import Line
from unmask.engine.sheets import Place, Sheet, WindowKeys
from unmask.engine.span_search import Shortlist, SpanScores, shortlist_size

Scores = SpanScores | Tensor


@dataclass(eq=False)
class ScoreTable:
    """Each tensor is [sheet, hole, ...]: answers' logits alone, or the fields of SpanScores or Shortlist."""

    sheets: Sequence[Sheet]
    places: list[list[Place]]
    tensors: list[Tensor]

    def searched(self) -> ScoreTable:
        if len(self.tensors) == 1:
            return self
        has_list = any(place.line.hole.is_list for sheet in self.places for place in sheet)
        return replace(self, tensors=list(vars(SpanScores(*self.tensors).search(has_list)).values()))

    def holes(self) -> Iterator[tuple[WindowKeys, Line, Scores]]:
        for sheet, places, *tensors in zip(self.sheets, self.places, *self.tensors, strict=True):
            for place, *own in zip(places, *tensors, strict=False):
                yield sheet.window, place.line, _unpadded(place.line, len(sheet.window.tokens), own)


def _unpadded(line: Line, tokens: int, tensors: Sequence[Tensor]) -> Scores:
    if line.answers:
        return tensors[0][: len(line.answers)]
    start, end, length, query, *found = tensors
    if not found:
        return SpanScores(start[:tokens], end[:tokens], length, query)
    logits, first, last = (tensor[: shortlist_size(tokens, line.hole.is_list)] for tensor in found[:3])
    return Shortlist(start[:tokens], end[:tokens], length, query, logits, first, last, found[3][:tokens])
