"""Scores every span of a window, and every option, for each hole of a canvas."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unmask.engine import layout
from unmask.engine.answer_head import WIDTH as MEANING_WIDTH
from unmask.engine.answer_head import AnswerHead
from unmask.engine.sheets import Place, Stack, WindowKeys
from unmask.engine.span_search import IMPOSSIBLE, SpanScores
from unmask.engine.tokens import Tokens
from unmask.engine.transfers import split_apart, to_device
from unmask.engine.word_match import MATCH_FEATURES

WIDTH = 128
_LENGTHS = torch.tensor([1, 2, 3, 4, 6, 8, 12, 16, 24, 40, 64])


def _zeroed(layer: nn.Linear) -> nn.Linear:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class SpanHead(nn.Module):
    center: Tensor
    spread: Tensor
    length_buckets: Tensor

    def __init__(self, hidden_size: int, longest_span: int) -> None:
        super().__init__()
        size = 2 * hidden_size
        buckets = torch.bucketize(torch.arange(longest_span), _LENGTHS, right=True)
        self.register_buffer("length_buckets", buckets, persistent=False)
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
        self.joint_terms = _zeroed(nn.Linear(3 * WIDTH, layout.JOINTS, bias=False))
        # Two numbers side by side are seldom one value, and training meets too few of them to find that out.
        joints = torch.zeros(2, layout.JOINTS)
        joints[:, layout.joints_between_numbers()] = -0.7
        self.tables = nn.ParameterDict(
            {
                "layout": torch.zeros(layout.FEATURES * layout.BUCKETS, 3 * WIDTH),
                "query": torch.randn(2, 3 * WIDTH) * 0.5,
                "name_share": torch.full((size,), 0.3),
                # Below, row 0 is for one value and row 1 for a list.
                "length": torch.linspace(0, -5, len(_LENGTHS) + 1).repeat(2, 1),
                "joints": joints,
                "offset": torch.tensor([2.0, 0.0]),
                "prior": torch.tensor([[0.3, 0.2, 0.0], [0.3, 0.2, 0.0]]),
                "match": torch.zeros(2, 2 * MATCH_FEATURES, 3),
            }
        )

    def normalise(self, states: Tensor, *, is_canvas: bool) -> Tensor:
        return (states - self.center[int(is_canvas)]) / self.spread[int(is_canvas)]

    def read(self, windows: Sequence[Tokens], states: Tensor, words: Tensor) -> list[WindowKeys]:
        """`states` and `words` cover the windows' tokens, end to end."""
        states = self.normalise(states, is_canvas=False)
        lengths = [len(tokens) for tokens in windows]
        categories = (
            np.concatenate([tokens.layout for tokens in windows])
            + np.arange(layout.FEATURES) * layout.BUCKETS
        )
        keys = F.linear(states, self.to_key)
        keys = keys + F.embedding_bag(to_device(categories, keys.device), self.tables["layout"], mode="sum")
        follows = to_device(np.concatenate([np.arange(length) > 0 for length in lengths]), keys.device)[
            :, None
        ]
        around = [keys.roll(1, 0) * follows, keys, (keys * follows).roll(-1, 0)]
        keys = keys + self.neighbours(torch.cat(around, dim=1))
        parts = split_apart(torch.cat([keys, self.answers.read(states), words], dim=1), lengths)
        return [
            WindowKeys(tokens, part, part[:, : 3 * WIDTH])
            for tokens, part in zip(windows, parts, strict=True)
        ]

    def judge(self, stack: Stack, places: list[list[Place]]) -> Tensor:
        return self.answers(stack, stack.features[..., 3 * WIDTH : 3 * WIDTH + MEANING_WIDTH], places)

    def copy(self, stack: Stack, places: list[list[Place]]) -> SpanScores:
        """Each tensor is [sheet, hole, ...]."""
        holes = [[(p.mask, p.prior, p.first_part, p.line.hole.is_list) for p in sheet] for sheet in places]
        mask, prior_row, name_part, kind = stack.padded(holes).unbind(2)
        name = stack.pick(stack.part_states, name_part) * self.tables["name_share"]
        first, second = (stack.pick(stack.states, mask + at) + name for at in range(2))
        sources = torch.stack([first, second, (first + second) / 2], dim=2)
        queries = torch.einsum("shpd,pwd->shpw", sources, self.to_query.view(3, WIDTH, -1)).flatten(2)
        queries = queries + self.tables["query"][kind]
        keys = stack.features[..., : 3 * WIDTH].unflatten(2, (3, WIDTH))
        scores = torch.einsum("shpw,stpw->shpt", queries.unflatten(2, (3, WIDTH)), keys) * 0.5 * WIDTH**-0.5
        matched = stack.pick(stack.part_matches, torch.stack([name_part, name_part + 1], dim=2)).flatten(2, 3)
        scores = scores + 3 * torch.einsum("shft,shfp->shpt", matched, self.tables["match"][kind])
        rows = torch.cat([prior_row, prior_row + 1], dim=1)
        first, second = stack.priors(rows, [tokens.ids for tokens in stack.windows]).chunk(2, dim=1)
        pretrained = torch.stack([first, second, (first + second) / 2 + 10], dim=2)
        start, end, inside = (scores + self.tables["prior"][kind][..., None] * pretrained).unbind(2)
        inside = inside * 0.3
        joints = stack.padded([tokens.joints for tokens in stack.windows])[:, None].expand_as(inside)
        crossing = (4 * self.tables["joints"][kind] + self.joint_terms(queries)).gather(2, joints)
        running = (inside + crossing * (joints > 0)).cumsum(2)
        terms = self.line_terms(queries)
        offset = self.tables["offset"][kind] + terms[..., -1]
        opens = stack.padded([tokens.opens for tokens in stack.windows])[:, None]
        closes = stack.padded([tokens.closes for tokens in stack.windows])[:, None]
        return SpanScores(
            (start - running + inside + offset[..., None]).masked_fill(~opens, IMPOSSIBLE),
            (end + running).masked_fill(~closes, IMPOSSIBLE),
            (self.tables["length"][kind] + terms[..., :-1])[..., self.length_buckets],
            queries,
        )
