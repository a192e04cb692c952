"""The denoising loop over one prompt and its answer, for any pattern of attention."""

from __future__ import annotations

import hashlib
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass

from unmask.engine.decoder import Cache, Segment
from unmask.engine.task import Task
from unmask.engine.writing.hole import Hole
from unmask.engine.writing.odds import Noise, Odds
from unmask.engine.writing.writer import Request, Writer

# Masks after an answer that may go on. A model that saw the sequence end would hurry to end as well.
ROOM_TO_GO_ON = 96


@dataclass(frozen=True)
class Effort:
    sure: float  # a token this likely is committed at once
    least: int  # tokens that each hole commits in a step; the canvas commits one in any case
    remasks: int = 0  # doubtful or rejected values that are masked again


EFFORTS = {
    "instant": Effort(0.0, sys.maxsize),
    "low": Effort(0.7, 2),
    "medium": Effort(0.9, 1),
    "high": Effort(0.95, 0, remasks=4),
}


class Unmasking(ABC):
    """The first `shared` tokens of the prompt are the same for other tasks."""

    def __init__(self, writer: Writer, task: Task, prompt: list[int], shared: int) -> None:
        self.writer, self.task, self.prompt = writer, task, prompt
        self.effort = EFFORTS[task.settings.effort]
        self._most = sys.maxsize if task.max_tokens is None else task.max_tokens
        self.room = min(writer.profile.context - len(prompt), self._most)
        self.steps = self.written = 0
        self.truncated = False
        self._shared = tuple(prompt[: writer.profile.cacheable(shared)])
        self._seed = hashlib.sha256(repr((task.settings.seed, prompt)).encode()).digest()
        self._ids: list[int] = []  # what the next step shows the model
        self._settled = 0  # how many of them come before the first mask
        self._view: list[tuple[Hole, int, int]] = []  # holes to predict: position, visible positions
        self._cache = self._prompt_cache = Cache()

    @abstractmethod
    def lay_out(self, ids: list[int]) -> tuple[list[tuple[Hole, int]], bool]:
        """Appends the answer to `ids`. Returns the open holes with their positions, and if it may go on."""

    @abstractmethod
    def stepped(self) -> None: ...

    @property
    def held(self) -> int:
        return max(len(self._ids), len(self.prompt)) - len(self._shared)

    @property
    def is_cached(self) -> bool:
        return len(self._cache) > 0

    def forget(self) -> None:
        self._cache = self._prompt_cache = Cache()

    def recover(self) -> None:
        return  # a failed pass leaves the cache as it was

    def advance(self) -> bool:
        profile, ids = self.writer.profile, list(self.prompt)
        holes, goes_on = self.lay_out(ids)
        settled = holes[0][1] + len(holes[0][0].settled) if holes else len(ids)
        limit = len(self.prompt) + self.room
        self.written = min(settled, limit) - len(self.prompt)
        if not holes or settled >= limit:
            self.truncated |= bool(holes) or settled - len(self.prompt) > self._most
            return False
        ids += [self.writer.mask] * ROOM_TO_GO_ON if goes_on else [profile.stop_ids[0]]
        end = len(ids)
        if profile.block:  # later blocks cannot change what is predicted in this one
            end = profile.cacheable(settled - profile.shifted) + profile.block
            ids += [self.writer.mask if goes_on else profile.fill_id] * (end - len(ids))
        ids = ids[: min(end, profile.context)]
        visible = min(len(ids) + profile.shifted, limit)
        self._view = [(hole, at, visible - at) for hole, at in holes if at + len(hole.settled) < visible]
        # A cache cannot be cut, so a change among its tokens goes back to the prompt's.
        if ids[: len(self._cache)] != self._ids[: len(self._cache)]:
            start = len(self._prompt_cache)
            if ids[:start] != self._ids[:start]:
                self.forget()
            self._cache = self._prompt_cache
        self._ids, self._settled = ids, settled
        return True

    def request(self, room: int) -> Request:
        """The next step; or, if that is more than `room`, the part of it that only fills the cache."""
        profile = self.writer.profile
        shared = () if self.is_cached else self._shared
        start = len(self._cache) or len(shared)
        unread = 0 if self.writer.has_read(shared) else len(shared)
        keep, size = profile.cacheable(self._settled) - start, len(self._ids) - start
        part = max(profile.cacheable(room - unread), profile.block or 0)
        if size + unread > room and part < keep:
            segment = Segment(self._ids[start : start + part], cache=self._cache, keep=part)
            return Request(segment, (), shared, part + unread, is_least=part == profile.block)
        predict = [at + mask - start for hole, at, visible in self._view for mask in hole.masks(visible)]
        noises = [self._noise(start + index) for index in predict]
        segment = Segment(self._ids[start:], predict, self._cache, keep)
        return Request(segment, noises, shared, max(size + unread, 1), is_least=keep <= (profile.block or 0))

    def _noise(self, position: int) -> Noise | None:
        if not (temperature := self.task.settings.temperature):
            return None
        digest = hashlib.sha256(self._seed + f"{self.steps} {position}".encode()).digest()
        return Noise(temperature, int.from_bytes(digest[:7]))

    def take(self, request: Request, result: tuple[Cache, list[Odds]]) -> None:
        self._cache, odds = result
        if not odds:
            return
        if not len(self._prompt_cache):
            self._prompt_cache = self._cache
        remaining = iter(odds)
        for hole, _, visible in self._view:
            hole.propose({mask: next(remaining) for mask in hole.masks(visible)}, visible)
        holes = [hole for hole, _, _ in self._view if not hole.stuck]
        if holes and not sum(hole.commit(self.effort.sure, self.effort.least) for hole in holes):
            max(holes, key=lambda hole: hole.surest).commit(self.effort.sure, 1)
        self.steps += 1
        self.stepped()
