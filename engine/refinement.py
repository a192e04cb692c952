"""The denoising loop of one window: propose, commit the surest, and ask again about the rest."""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from unmask.engine.candidates import Candidates, Floats, Passage, Pick
from unmask.engine.canvas import Line, answer_text
from unmask.engine.holes import Form, Hole
from unmask.engine.judging import answer_chances, judge
from unmask.engine.rows import Row, as_list, find_rows, quote_row
from unmask.engine.span_model import Scores, SpanModel, Window
from unmask.engine.span_search import Shortlist
from unmask.engine.task import HoleState, HoleView

Canvas = list[Line]
# Yields the canvases of one step, and is sent their scores.
Steps = Generator[list[Canvas], Mapping[Line, Scores], None]


@dataclass(frozen=True)
class Effort:
    steps: int
    sure: float = 0.0  # a proposal this likely is committed at once
    remasks: int = 0  # rounds of masking doubtful or rejected values again


EFFORTS = {
    "instant": Effort(1),
    "low": Effort(2, 0.6),
    "medium": Effort(3, 0.8),
    "high": Effort(5, 0.9, remasks=2),
}
REMASKED_AT_ONCE = 4


@dataclass(frozen=True)
class Proposal:
    confidence: float
    shown: tuple[str, ...]  # how the canvas prints it once it is committed
    picks: list[Pick] = field(default_factory=list)
    chances: Floats | None = None  # of a judged hole's answers
    contested: bool = False  # a surer field wanted the same span


class Refinement:
    def __init__(
        self,
        model: SpanModel,
        form: Form,
        passage: Passage,
        effort: Effort,
        rejected: Mapping[Hole, Collection[Any]],
        watcher: Callable[[Refinement, int, list[HoleView]], None] | None = None,
    ) -> None:
        self._watcher, self._steps_shown = watcher, 0
        self._model, self._form, self._effort, self._rejected = model, form, effort, rejected
        self.passage = passage
        self.window = Window(passage.tokens)
        self.committed: dict[Hole, Proposal] = {}
        self.rows: dict[Form, list[Row]] = {}
        self._table_holes = {table: _opening_holes(table) for table in form.all_tables()}
        holes = [*form.holes, *(hole for holes in self._table_holes.values() for hole in holes)]
        self._lines = {hole: model.scribe.masked(hole) for hole in holes}
        self._groups = list(model.scribe.group([line for hole in holes for line in self._lines[hole]]))

    def steps(self) -> Steps:
        open_holes, tables = list(self._form.holes), list(self._table_holes)
        for steps_left in range(self._effort.steps, 0, -1):
            proposals = yield from self._step(open_holes, tables)
            tables = []  # rows are found together, from the first step
            ranked = sorted(open_holes, key=lambda hole: -proposals[hole].confidence)
            least = -(-len(ranked) // steps_left)
            for rank, hole in enumerate(ranked):
                is_sure = proposals[hole].confidence >= self._effort.sure and not proposals[hole].contested
                if rank < least or is_sure:
                    self.committed[hole] = proposals[hole]
            self._show(proposals)
            if not (open_holes := [hole for hole in open_holes if hole not in self.committed]):
                break
        for _ in range(self._effort.remasks):
            if not (yield from self._remask_doubtful()):
                break

    def retry(self, holes: Collection[Hole]) -> Steps:
        """Masks holes whose values were rejected, and fills them again given the others."""
        tables = [table for table in self._table_holes if any(hole in holes for hole in table.holes)]
        self.committed |= yield from self._step([hole for hole in self._form.holes if hole in holes], tables)
        self._show({}, holes)

    def _step(
        self, holes: Sequence[Hole], tables: Sequence[Form]
    ) -> Generator[list[Canvas], Mapping[Line, Scores], dict[Hole, Proposal]]:
        scores = yield self._canvases(
            {*holes, *(hole for table in tables for hole in self._table_holes[table])}
        )
        proposals = {hole: self._propose(hole, scores) for hole in holes}
        for hole in sorted(holes, key=lambda hole: -proposals[hole].confidence):
            proposals[hole] = self._give_way(hole, scores, self.committed | proposals)
        held = self.committed | proposals
        singles = [pick for hole in held if not hole.many for pick in held[hole].picks]
        for table in tables:
            self.rows[table] = self._find_rows(table, scores, singles)
        yield from self._judge_cells(tables)
        return proposals

    def _give_way(
        self, hole: Hole, scores: Mapping[Line, Scores], proposals: Mapping[Hole, Proposal]
    ) -> Proposal:
        """One printed value seldom answers two fields, so the less sure field thinks again."""
        own = proposals[hole]
        rivals = [
            pick
            for other, proposal in proposals.items()
            if other is not hole and other.many == hole.many
            for pick in proposal.picks
        ]
        claimed = [
            rival
            for rival in rivals
            for pick in own.picks
            if (rival.first, rival.last) == (pick.first, pick.last)
            and rival.found.confidence > pick.found.confidence
        ]
        return replace(self._propose(hole, scores, claimed), contested=True) if claimed else own

    def _remask_doubtful(self) -> Generator[list[Canvas], Mapping[Line, Scores], bool]:
        """Each doubtful value is predicted again with all the others in view. True if one changed."""
        ranked = sorted(self.committed, key=lambda hole: self.committed[hole].confidence)
        doubtful = [hole for hole in ranked if self.committed[hole].confidence < self._effort.sure]
        doubtful = doubtful[:REMASKED_AT_ONCE] if len(ranked) > 1 else []
        scores = yield [canvas for hole in doubtful for canvas in self._canvases({hole})]
        changed = False
        for hole in doubtful:
            proposal, before = self._propose(hole, scores), self.committed[hole]
            if proposal.confidence > before.confidence:
                self.committed[hole] = proposal
                changed |= proposal.shown != before.shown
        if doubtful:
            self._show({}, doubtful)
        return changed

    def _show(self, proposals: Mapping[Hole, Proposal], remasked: Collection[Hole] = ()) -> None:
        if self._watcher is None:
            return
        views = []
        for hole in self._form.holes:
            proposal = self.committed.get(hole) or proposals[hole]
            state: HoleState = "committed" if hole in self.committed else "masked"
            text = ", ".join(proposal.shown) or None
            views.append(
                HoleView(
                    ".".join(hole.path), text, proposal.confidence, "remasked" if hole in remasked else state
                )
            )
        for table, rows in self.rows.items():
            for index, row in enumerate(rows):
                for hole in table.holes:
                    if found := as_list(row.values.get(hole)):
                        path = f"{'.'.join(table.path)}[{index}].{'.'.join(hole.path)}"
                        text, confidence = ", ".join(x.text for x in found), min(x.confidence for x in found)
                        views.append(HoleView(path, text, confidence, "committed"))
        self._steps_shown += 1
        self._watcher(self, self._steps_shown, views)

    def _canvases(self, masked: Collection[Hole]) -> list[Canvas]:
        canvases = []
        for group in self._groups:
            if any(line.hole in masked for line in group):
                canvas = []
                for line in group:
                    if line.hole in masked:
                        canvas.append(line)
                    elif line.hole in self.committed and line is self._lines[line.hole][0]:
                        canvas.append(self._model.scribe.filled(line.hole, self.committed[line.hole].shown))
                canvases.append(canvas)
        return canvases

    def _propose(self, hole: Hole, scores: Mapping[Line, Scores], claimed: Sequence[Pick] = ()) -> Proposal:
        rejected = self._rejected.get(hole, ())
        if hole.judged:
            chances = _chances(hole, self._lines[hole], scores)
            shown = tuple(answer_text(found.value) for found in as_list(judge(hole, chances, rejected)))
            confidence = (abs(chances - 0.5) + 0.5).min() if hole.many else chances.max()
            return Proposal(float(confidence), shown, chances=chances)
        candidates = self._candidates(hole, scores)
        candidates.discount(claimed)
        if hole.many:
            picks = candidates.all()
            confidence = min((pick.found.confidence for pick in picks), default=1.0)
        else:
            pick, confidence = candidates.best(rejected)
            picks = [pick] if pick else []
        return Proposal(confidence, tuple(dict.fromkeys(pick.found.text for pick in picks)), picks)

    def _candidates(self, hole: Hole, scores: Mapping[Line, Scores]) -> Candidates:
        spans = scores[self._lines[hole][0]]
        assert isinstance(spans, Shortlist)
        return Candidates(hole, spans, self.passage)

    def _find_rows(self, table: Form, scores: Mapping[Line, Scores], claimed: Sequence[Pick]) -> list[Row]:
        if table.columns:
            columns = [self._candidates(hole, scores) for hole in table.columns]
            for column in columns:
                column.discount([pick for pick in claimed if pick.found.confidence > column.presence(pick)])
            return find_rows(columns, self._link, self._rejected)
        return [
            Row(None, values={table.holes[0]: [found] if table.holes[0].many else found})
            for hole in self._table_holes[table]
            for found in as_list(judge(hole, _chances(hole, self._lines[hole], scores)))
        ]

    def _link(self, anchor: Candidates, picks: Sequence[Pick], column: Candidates) -> Floats:
        spans = [(pick.first, pick.last) for pick in picks]
        link: Tensor = self._model.link(self.window.keys, anchor.scores, spans, column.scores)
        return link.double().numpy()

    def _judge_cells(self, tables: Sequence[Form]) -> Steps:
        """Judged cells cannot be linked by place, so each gets a line that quotes its row."""
        cells = [
            (row, hole, self._model.scribe.masked(hole, self._quote(row)))
            for table in tables
            for row in self.rows[table]
            for hole in table.holes
            if hole.judged and hole not in row.values
        ]
        scores = yield list(self._model.scribe.group([line for *_, lines in cells for line in lines]))
        for row, hole, lines in cells:
            row.values[hole] = judge(hole, _chances(hole, lines, scores), self._rejected.get(hole, ()))

    def _quote(self, row: Row) -> str:
        if row.anchor is None:
            return ", ".join(
                answer_text(found.value) for value in row.values.values() for found in as_list(value)
            )
        return quote_row(self.passage.text, self.passage.tokens, row.anchor.first, row.anchor.last)


def _opening_holes(table: Form) -> list[Hole]:
    """The holes that find a table's rows. With nothing to copy, each option that applies opens a row."""
    return table.columns or [replace(hole, many=True) for hole in table.holes[:1]]


def _chances(hole: Hole, lines: Iterable[Line], scores: Mapping[Line, Scores]) -> Floats:
    logits = torch.cat([score for line in lines if isinstance(score := scores[line], Tensor)])
    return answer_chances(hole, logits.double().numpy())
