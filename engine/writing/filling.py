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
        self._remasks = 0 if writer.profile.autoregressive else self.effort.remasks
        self._tried: list[Blank] = []
        self._before: Blank | None = None  # what the last of those held, while it is being filled again
        self._was_rejected = False

    def lay_out(self, ids: list[int]) -> tuple[list[tuple[Hole, int]], bool]:
        return self.canvas.lay_out(ids), not self.canvas.is_whole

    def advance(self) -> bool:
        goes_on = super().advance()
        if self._before and self.truncated:  # second thoughts that do not fit are dropped
            vars(self._tried[-1]).update(vars(self._before))
            self._before, self.truncated = None, False
            return super().advance()
        return goes_on

    def stepped(self) -> None:
        self.canvas.settle()
        if self._remasks and all(blank.hole.done for blank in self.canvas.blanks):
            if self._before:
                self._keep_the_better(self._tried[-1], self._before)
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
            state: HoleState = "committed" if hole.done else "remasked" if self._before else "masked"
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
        """One at a time, so that each is predicted with all the others in view."""
        self._before = None
        if len(self._tried) == self._remasks:
            return
        rejected = self._rejected()
        doubtful = [
            blank
            for blank in self.canvas.blanks
            if blank.slot and blank.hole.ended and blank not in self._tried
            if blank in rejected or blank.hole.confidence < self.effort.sure
        ]
        if doubtful and len(self.canvas.blanks) > 1:
            blank = min(doubtful, key=lambda blank: (blank not in rejected, blank.hole.confidence))
            self._before, self._was_rejected = replace(blank), blank in rejected
            self._tried.append(blank)
            self.canvas.reopen(blank)

    def _keep_the_better(self, blank: Blank, before: Blank) -> None:
        """A value that passes beats one that does not, and then the surer wins. A null cures nothing."""
        is_better = (
            bool(blank.found) if self._was_rejected else blank.hole.confidence > before.hole.confidence
        )
        if not is_better or blank in self._rejected():
            vars(blank).update(vars(before))
