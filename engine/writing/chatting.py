"""Plain chat: one hole, which takes any tokens up to the end of the turn."""

from __future__ import annotations

import codecs

from unmask.engine.task import HoleView, Step, Task
from unmask.engine.writing.hole import Hole, Pick
from unmask.engine.writing.unmasking import Unmasking
from unmask.engine.writing.writer import Writer
from unmask.schemas.record import Draft, Found

_WIDTH = 32


class Chatting(Unmasking):
    def __init__(self, writer: Writer, task: Task, prompt: list[int], shared: int) -> None:
        super().__init__(writer, task, prompt, shared)
        self.hole = Hole(writer.any_reply, _WIDTH, self.room)

    def lay_out(self, ids: list[int]) -> tuple[list[tuple[Hole, int]], bool]:
        hole, start = self.hole, len(ids)
        ids += self.writer.show(hole)[: -1 if hole.ended else None]  # without the token that ended it
        self.truncated = hole.stuck
        return [] if hole.done else [(hole, start)], True

    def stepped(self) -> None:
        if self.task.on_step:
            hole = self.hole
            text = self._spell(hole.proposal).decode(errors="replace")
            view = HoleView("text", text, hole.confidence, "committed" if hole.done else "masked")
            self.task.on_step(Step(self.steps, [view], self.draft()))

    def draft(self) -> Draft:
        """Leaves out half a character at the end, which the next token would change."""
        text, _ = codecs.utf_8_decode(self._spell(self.hole.settled), "replace", self.hole.ended)
        return {"text": Found(text, text, None, None, self.hole.confidence)}

    def _spell(self, picks: list[Pick]) -> bytes:
        return self.writer.vocabulary.spell([pick.token for pick in picks])
