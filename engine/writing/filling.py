"""Fills a schema's canvas for one part of a document, then masks doubtful values again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from unmask.engine.task import HoleState, HoleView, Task
from unmask.engine.writing.canvas import Blank, Canvas
from unmask.engine.writing.hole import Hole
from unmask.engine.writing.locating import Locator
from unmask.engine.writing.unmasking import Unmasking
from unmask.engine.writing.writer import Writer
from unmask.schemas.findings import is_within
from unmask.schemas.record import Draft
from unmask.schemas.validation import finish

REMASKED_AT_ONCE = 4


class Filling(Unmasking):
    def __init__(
        self,
        writer: Writer,
        task: Task,
        prompt: list[int],
        shared: int,
        canvas: Canvas,
        locator: Locator,
        watcher: Callable[[Filling], None] | None,
    ) -> None:
        super().__init__(writer, task, prompt, shared)
        self.canvas, self._locator, self._watcher = canvas, locator, watcher
        # An autoregressive model would see just what it saw the first time.
        self._rounds_left = 0 if writer.profile.autoregressive else self.effort.remasks
        self._before: dict[Blank, Blank] = {}  # those masked again in this round, with what they held
        self._tried: set[Blank] = set()
        self._were_rejected: set[Blank] = set()

    def lay_out(self, ids: list[int]) -> tuple[list[tuple[Hole, int]], bool]:
        return self.canvas.lay_out(ids), not self.canvas.is_whole

    def advance(self) -> bool:
        goes_on = super().advance()
        if self._before and self.truncated:  # second thoughts that do not fit are dropped
            self._restore(list(self._before))
            self._before, self.truncated = {}, False
            return super().advance()
        return goes_on

    def stepped(self) -> None:
        self.canvas.settle()
        if (self._rounds_left or self._before) and all(blank.hole.done for blank in self.canvas.blanks):
            self._keep_the_better()
            self._remask()
        if self._watcher:
            self._watcher(self)

    def draft(self) -> Draft:
        return dict(self._locator.place(self.task.plan.root, self.canvas.draft()))

    def views(self) -> list[HoleView]:
        views = []
        for blank in self.canvas.blanks:
            if blank.slot is None:
                continue
            hole = blank.hole
            state: HoleState = "committed" if hole.done else "remasked" if blank in self._before else "masked"
            text = ", ".join(found.text for found in blank.found)
            if not hole.done and hole.proposal:
                proposed = self.writer.vocabulary.spell([pick.token for pick in hole.proposal])
                text = proposed.decode(errors="replace").strip(' \r\n\t,"[]{}')
                text = "" if text == "null" else text
            views.append(HoleView(blank.path, text or None, hole.confidence, state))
        return views

    def _rejected(self) -> set[Blank]:
        paths = [item.field for item in finish(self.task.plan, self.draft()).evidence if item.problem]
        return {
            blank
            for blank in self.canvas.blanks
            if blank.slot and any(is_within(path, blank.path) for path in paths)
        }

    def _remask(self) -> None:
        if not self._rounds_left:
            return
        self._rounds_left -= 1
        rejected = self._were_rejected = self._rejected()
        doubtful = [
            blank
            for blank in self.canvas.blanks
            if blank.slot and blank.hole.ended and blank not in self._tried
            if blank in rejected or blank.hole.confidence < self.effort.sure
        ]
        doubtful.sort(key=lambda blank: (blank not in rejected, blank.hole.confidence))
        for blank in doubtful[:REMASKED_AT_ONCE]:
            self._before[blank] = replace(blank)
            self._tried.add(blank)
            self.canvas.reopen(blank)

    def _keep_the_better(self) -> None:
        """A value that passes beats one that does not, and then the surer wins. A null cures nothing."""
        rejected = self._rejected() if self._before else set()
        worse = []
        for blank, before in self._before.items():
            was_rejected = blank in self._were_rejected
            fails = blank in rejected or (was_rejected and not blank.found)
            if fails or (not was_rejected and blank.hole.confidence <= before.hole.confidence):
                worse.append(blank)
        self._restore(worse)
        self._before = {}

    def _restore(self, blanks: list[Blank]) -> None:
        for blank in blanks:
            vars(blank).update(vars(self._before[blank]))
