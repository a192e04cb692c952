"""What a lesson's scores cost."""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from unmask.engine.canvas import Line
from unmask.engine.span_model import Scores, SpanModel
from unmask.engine.span_search import IMPOSSIBLE, SpanScores
from unmask.engine.training.alignment import Span
from unmask.engine.training.lessons import Lesson, TableLesson

MOST_ANCHORS = 2


def lesson_losses(
    model: SpanModel, lesson: Lesson, scores: Mapping[Line, Scores], rng: random.Random
) -> Iterator[tuple[str, Tensor]]:
    """Each hole's loss, with the kind of hole."""
    for line, score in scores.items():
        if not isinstance(score, SpanScores):
            yield "judged", _judged(score, lesson.answers[line], line.hole.many)
        elif line.hole.is_list:
            yield "column" if line.hole.column else "list", _list(score.table(), lesson.spans[line])
        else:
            yield "value", _single(score.table(), lesson.spans[line])
    for table in lesson.tables:
        for anchor in rng.sample(table.anchors, min(len(table.anchors), MOST_ANCHORS)):
            for loss in _links(model, lesson, table, anchor, scores):
                yield "link", loss / MOST_ANCHORS


def _at(table: Tensor, spans: list[Span]) -> Tensor:
    return table[[first for first, _ in spans], [last - first for first, last in spans]]


def _single(table: Tensor, values: list[list[Span]]) -> Tensor:
    against_null = F.softplus(table.logsumexp((0, 1)))
    return against_null - _at(table, values[0]).logsumexp(0) if values else against_null


def _list(table: Tensor, values: list[list[Span]]) -> Tensor:
    right = torch.zeros_like(table, dtype=torch.bool)
    missed = table.new_zeros(())
    for spans in values:
        missed = missed + F.softplus(-_at(table, spans).logsumexp(0))
        for first, last in spans:
            right[first, last - first] = True
    wrong = F.softplus(table.masked_fill(right, IMPOSSIBLE)).sum()
    # Linear up to a few wrong spans, so that scores stay probabilities; then damped, so that one bad
    # hole does not drown the step.
    room = 4 * max(len(values), 1)
    return (missed + room * torch.log1p(wrong / room)) / max(len(values), 1) ** 0.5


def _judged(logits: Tensor, right: list[int], many: bool) -> Tensor:
    target = torch.zeros_like(logits)
    target[right] = 1
    each = F.binary_cross_entropy_with_logits(logits, target, reduction="sum")
    # The second term anchors the logits, so that options on different lines can be compared.
    return 1.3 * each if many else 2 * (logits.logsumexp(0) - logits[right].logsumexp(0)) + 0.1 * each


def _links(
    model: SpanModel, lesson: Lesson, table: TableLesson, anchor: int, scores: Mapping[Line, Scores]
) -> Iterator[Tensor]:
    rows = sorted(table.cells, key=lambda cells: cells[anchor] or (0, 0))
    anchors = [span for cells in rows if (span := cells[anchor])]
    columns = [score for line in table.columns if isinstance(score := scores[line], SpanScores)]
    assert lesson.request.window.keys is not None
    for index, column in enumerate(columns):
        if index == anchor:
            continue
        link = model.link(lesson.request.window.keys, columns[anchor], anchors, column)
        spans = column.table()
        loss = F.softplus((link + spans.logsumexp(1)).logsumexp(1)).sum()
        if filled := [(row, cell) for row, cells in enumerate(rows) if (cell := cells[index])]:
            linked = link[[row for row, _ in filled], [cell[0] for _, cell in filled]]
            loss = loss - (linked + _at(spans, [cell for _, cell in filled])).sum()
        yield loss / len(rows) ** 0.5
