"""What the model thinks of each open position. Only the best few tokens leave the device, unless asked."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

BEST_FEW = 16
PROJECTED_AT_ONCE = 32_000_000  # logits: 128 MB

Floats = NDArray[np.float32]
Project = Callable[[Tensor], Tensor]


class Noise(NamedTuple):
    """Gumbel noise, which turns taking the best into sampling. It depends on nothing but its seed."""

    temperature: float
    seed: int

    def like(self, scores: Tensor) -> Tensor:
        generator = torch.Generator(scores.device).manual_seed(self.seed)
        uniform = torch.rand(scores.shape, generator=generator, device=scores.device).clamp_(min=1e-20)
        return -self.temperature * (-uniform.log()).log()


@dataclass(eq=False)
class Odds:
    """Scores are log-probabilities, with any noise added; chances are the model's own probabilities."""

    tokens: list[int]
    scores: list[float]
    chances: list[float]
    hidden: Tensor
    project: Project
    noise: Noise | None

    @cached_property
    def _whole(self) -> tuple[Floats, Floats]:
        logs, scores = _score(self.project, self.hidden[None], [self.noise])
        return logs[0].cpu().numpy(), scores[0].cpu().numpy()

    def all_scores(self) -> Floats:
        return self._whole[1]

    def chance(self, token: int) -> float:
        if token in self.tokens:
            return self.chances[self.tokens.index(token)]
        return float(np.exp(self._whole[0][token]))

    def share(self, token: int, among: NDArray[np.int32]) -> float:
        logs = self._whole[0]
        rivals = logs[among]
        return float(np.exp(logs[token] - rivals.max()) / np.exp(rivals - rivals.max()).sum())


def rank(project: Project, hidden: Tensor, noises: Sequence[Noise | None], size: int) -> list[Odds]:
    """`hidden` has a row for each open position, and `size` is the vocabulary's."""
    odds = []
    rows = max(1, PROJECTED_AT_ONCE // size)
    for first in range(0, len(noises), rows):
        states, noise = hidden[first : first + rows], noises[first : first + rows]
        logs, scores = _score(project, states, noise)
        best, tokens = scores.topk(min(BEST_FEW, size))
        columns = tokens.tolist(), best.tolist(), logs.gather(1, tokens).exp().tolist()
        odds += [
            Odds(own_tokens, own_scores, chances, state, project, own_noise)
            for own_tokens, own_scores, chances, state, own_noise in zip(*columns, states, noise, strict=True)
        ]
    return odds


def _score(project: Project, hidden: Tensor, noises: Sequence[Noise | None]) -> tuple[Tensor, Tensor]:
    logs = project(hidden).log_softmax(1)
    scores = logs.clone() if any(noises) else logs
    for row, noise in enumerate(noises):
        if noise:
            scores[row] += noise.like(scores[row])
    return logs, scores
