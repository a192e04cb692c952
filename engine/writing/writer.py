"""A decoder checkpoint as the scheduler sees it: requests in, the odds of their open positions out."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

import torch

from unmask.engine.decoder import Cache, Checkpoint, Segment
from unmask.engine.devices import token_budget
from unmask.engine.writing.automaton import UntilStop, Vocabulary
from unmask.engine.writing.hole import Hole
from unmask.engine.writing.odds import Noise, Odds, rank

SHARED_TOKENS = 4096  # of the prompt openings that stay cached; the latest always does


@dataclass(frozen=True)
class Limits:
    value_tokens: int = 1024
    list_tokens: int = 4096  # of a list of single values
    rows: int = 500

    def for_text(self, tokens: int) -> Limits:
        """A short text holds no long list, so a model that repeats itself is stopped sooner."""
        return replace(
            self, list_tokens=min(self.list_tokens, 128 + 4 * tokens), rows=min(self.rows, 8 + tokens // 2)
        )


@dataclass(frozen=True)
class Request:
    """`segment` follows `shared`, if that is given: the tokens that its empty cache is to start with."""

    segment: Segment
    noises: Sequence[Noise | None]  # one for each position to predict
    shared: tuple[int, ...]
    size: int
    is_least: bool


class Writer:
    def __init__(self, checkpoint: Checkpoint, limits: Limits | None = None) -> None:
        self.model, self.profile, self.tokenizer = checkpoint.model, checkpoint.profile, checkpoint.tokenizer
        self.limits = limits or Limits()
        self.vocabulary = Vocabulary([piece or b"" for piece in self.tokenizer.token_bytes])
        # An autoregressive model has no mask, and is never shown a position that holds one.
        self.mask = -1 if self.profile.mask_id is None else self.profile.mask_id
        banned = [] if self.profile.autoregressive else [self.mask]
        self.any_reply = UntilStop(self.tokenizer.size, self.profile.stop_ids, banned)
        self._shared: OrderedDict[tuple[int, ...], Cache] = OrderedDict()
        self._lock = threading.Lock()

    @property
    def device(self) -> torch.device:
        return self.model.device

    def token_budget(self) -> int:
        budget = token_budget(self.device)
        if self.device.type == "cuda":  # caches hold a few budgets of tokens, and theirs are large
            free, _ = torch.cuda.mem_get_info(self.device)
            budget = max(1024, min(budget, free // (8 * self.model.cache_bytes_per_token)))
        return budget

    def show(self, hole: Hole) -> list[int]:
        return [pick.token if pick else self.mask for pick in hole.picks]

    def has_read(self, shared: tuple[int, ...]) -> bool:
        return shared in self._shared

    def __call__(self, requests: Sequence[Request]) -> list[tuple[Cache | None, list[Odds]]]:
        """For each request, its cache after the pass, and its odds. A pass that fails changes no cache."""
        with self._lock:
            segments = [replace(request.segment, cache=self._cache(request)) for request in requests]
            hidden = self.model(segments)
        noises = [noise for request in requests for noise in request.noises]
        odds = iter(rank(self.model.project, hidden, noises, self.tokenizer.size))
        return [(segment.cache, list(islice(odds, len(segment.predict)))) for segment in segments]

    def _cache(self, request: Request) -> Cache | None:
        if not (shared := request.shared):
            return None if request.segment.cache is None else request.segment.cache.fork()
        if shared not in self._shared:
            cache = Cache()
            self.model([Segment(shared, cache=cache, keep=len(shared))])
            while self._shared and len(shared) + sum(map(len, self._shared)) > SHARED_TOKENS:
                self._shared.popitem(last=False)
            self._shared[shared] = cache
        self._shared.move_to_end(shared)
        return self._shared[shared].fork()
