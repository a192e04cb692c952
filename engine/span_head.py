"""Scores every span of a window, and every option, for each hole of a canvas."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unmask.engine import layout
from unmask.engine.answer_head import AnswerHead, Question
from unmask.engine.canvas import Line
from unmask.engine.tokens import Tokens
from unmask.engine.word_match import MATCH_FEATURES, match_words

WIDTH = 128
IMPOSSIBLE = -1e9  # finite, so that gradients through it are zero and not undefined
_LENGTHS = torch.tensor([1, 2, 3, 4, 6, 8, 12, 16, 24, 40, 64])


@dataclass(eq=False)
class WindowKeys:
    tokens: Tokens
    keys: Tensor  # [tokens, 3 * WIDTH]: as a start, as an end, as an inside token
    meanings: Tensor  # for judged holes
    words: Tensor  # [tokens, hidden]: unit input embeddings


@dataclass(eq=False)
class SpanScores:
    """A copied hole's logits; null scores 0. A span's is start[first] + end[last] + length[last - first]."""

    start: Tensor
    end: Tensor
    length: Tensor
    query: Tensor

    def table(self) -> Tensor:
        """[first token, further tokens]"""
        width = min(len(self.length), len(self.start))
        ends = F.pad(self.end, (0, width - 1), value=IMPOSSIBLE).unfold(0, width, 1)
        return self.start[:, None] + ends + self.length[:width]


def _zeroed(layer: nn.Linear) -> nn.Linear:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class SpanHead(nn.Module):
    center: Tensor
    spread: Tensor

    def __init__(self, hidden_size: int, longest_span: int) -> None:
        super().__init__()
        size = 2 * hidden_size
        self.longest_span = longest_span
        # The encoder's states have a few huge dimensions. Row 0 is for documents, row 1 for canvases.
        self.register_buffer("center", torch.zeros(2, size))
        self.register_buffer("spread", torch.ones(2, size))
        # Equal at first, so that a mask starts out pointing at the tokens that it resembles.
        shared = torch.randn(3 * WIDTH, size) * size**-0.5
        self.to_key = nn.Parameter(shared.clone())
        self.to_query = nn.Parameter(shared.clone())
        self.answers = AnswerHead(size)
        self.neighbours = nn.Sequential(
            nn.Linear(9 * WIDTH, WIDTH), nn.GELU(), _zeroed(nn.Linear(WIDTH, 3 * WIDTH))
        )
        self.line_terms = _zeroed(nn.Linear(3 * WIDTH, len(_LENGTHS) + 2))
        self.tables = nn.ParameterDict(
            {
                "layout": torch.zeros(layout.FEATURES * layout.BUCKETS, 3 * WIDTH),
                "query": torch.randn(2, 3 * WIDTH) * 0.5,
                "name_share": torch.full((size,), 0.3),
                # Below, row 0 is for one value and row 1 for a list.
                "length": torch.linspace(0, -5, len(_LENGTHS) + 1).repeat(2, 1),
                "offset": torch.tensor([2.0, 0.0]),
                "prior": torch.tensor([[0.3, 0.2, 0.0], [0.3, 0.2, 0.0]]),
                "match": torch.zeros(2, 2 * MATCH_FEATURES, 3),
            }
        )

    def read(self, tokens: Tokens, states: Tensor, words: Tensor) -> WindowKeys:
        states = (states - self.center[0]) / self.spread[0]
        categories = torch.from_numpy(tokens.layout).long() + torch.arange(layout.FEATURES) * layout.BUCKETS
        keys = F.linear(states, self.to_key) + self.tables["layout"][categories.to(states.device)].sum(1)
        padded = F.pad(keys, (0, 0, 1, 1))
        keys = keys + self.neighbours(torch.cat([padded[:-2], keys, padded[2:]], dim=1))
        return WindowKeys(tokens, keys, self.answers.read(states), words)

    def score(
        self, window: WindowKeys, lines: Sequence[Line], states: Tensor, words: Tensor, priors: Tensor
    ) -> list[SpanScores | Tensor]:
        """For each masked line, its spans' scores or its answers' logits.

        `states` and `words` cover the whole canvas. `priors` has, for each mask in it, the pretrained
        head's log-probability of each token of the window and then of the canvas.
        """
        states = (states - self.center[1]) / self.spread[1]
        matches, present = match_words(window.tokens, window.words, words)
        origins = [0, *accumulate(len(line.ids) for line in lines)]
        first_masks = [0, *accumulate(len(line.masks) for line in lines)]
        masked = [index for index, line in enumerate(lines) if line.masks]
        weights = words.norm(dim=1)

        def pooling(places: Sequence[tuple[int, range]], weighted: bool = False) -> Tensor:
            matrix = torch.zeros(len(places), len(states))
            for row, (index, part) in enumerate(places):
                matrix[row, origins[index] + part.start : origins[index] + part.stop] = 1
            matrix = matrix.to(states.device) * (weights if weighted else 1)
            return matrix / matrix.sum(1, keepdim=True).clamp(min=0.3)

        scores: dict[int, SpanScores | Tensor] = {}
        length = len(window.tokens)
        if copied := [index for index in masked if not lines[index].answers]:
            names = [(index, lines[index].name) for index in copied]
            descriptions = [(index, lines[index].description) for index in copied]
            masks = torch.tensor([origins[index] + lines[index].masks.start for index in copied])
            rows = torch.tensor([first_masks[index] for index in copied])
            name = pooling(names) @ states * self.tables["name_share"]
            matched = [
                torch.einsum("hj,jft->hft", pooling(part, weighted=True), matches)
                for part in (names, descriptions)
            ]
            found = self._spans(
                window,
                [lines[index].hole.many or lines[index].hole.column for index in copied],
                (states[masks] + name, states[masks + 1] + name),
                (priors[rows, :length], priors[rows + 1, :length]),
                torch.cat(matched, dim=1),
            )
            scores.update(zip(copied, found, strict=True))
        for index in masked:
            if (line := lines[index]).answers:
                parts = [(index, part) for part in (line.name, line.description, *line.answer_ranges)]
                mean, by_rarity = pooling(parts), pooling(parts, weighted=True)
                question = Question(
                    line,
                    mask=states[origins[index] + line.masks.start],
                    states=mean @ states,
                    matches=torch.einsum("pj,jft->pft", by_rarity, matches),
                    present=by_rarity @ present,
                    prior=mean[2:] @ priors[first_masks[index], length:],
                )
                scores[index] = self.answers(window.meanings, question)
        return [scores[index] for index in masked]

    def _spans(
        self,
        window: WindowKeys,
        many: list[bool],
        masks: tuple[Tensor, Tensor],
        priors: tuple[Tensor, Tensor],
        matched: Tensor,
    ) -> list[SpanScores]:
        device = matched.device
        kind = torch.tensor(many, device=device).long()
        sources = torch.stack([*masks, (masks[0] + masks[1]) / 2])
        queries = (sources @ self.to_query.view(3, WIDTH, -1).transpose(1, 2)).transpose(0, 1).flatten(1)
        queries = queries + self.tables["query"][kind]
        scores = torch.einsum("hpw,tpw->hpt", queries.view(-1, 3, WIDTH), window.keys.view(-1, 3, WIDTH))
        scores = scores * 0.5 * WIDTH**-0.5 + 3 * torch.einsum(
            "hft,hfp->hpt", matched, self.tables["match"][kind]
        )
        pretrained = torch.stack([*priors, (priors[0] + priors[1]) / 2 + 10], dim=1)
        start, end, inside = (scores + self.tables["prior"][kind][..., None] * pretrained).unbind(1)
        inside = inside * 0.3
        running = inside.cumsum(1)
        terms = self.line_terms(queries)
        offset = self.tables["offset"][kind] + terms[:, -1]
        opens, closes = (torch.from_numpy(x).to(device) for x in (window.tokens.opens, window.tokens.closes))
        start = (start - running + inside + offset[:, None]).masked_fill(~opens, IMPOSSIBLE)
        end = (end + running).masked_fill(~closes, IMPOSSIBLE)
        buckets = torch.bucketize(torch.arange(self.longest_span), _LENGTHS, right=True).to(device)
        length = (self.tables["length"][kind] + terms[:, :-1])[:, buckets]
        return [SpanScores(*parts) for parts in zip(start, end, length, queries, strict=True)]
