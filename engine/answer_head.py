"""Scores a judged hole's answers, from the mask's state and from the places that speak about the field."""

from __future__ import annotations

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unmask.engine.sheets import Place, Stack
from unmask.engine.span_search import IMPOSSIBLE
from unmask.engine.word_match import MATCH_FEATURES

WIDTH = 128
_OPTION, _YES, _NO, _NOT_STATED = range(4)


class AnswerHead(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        # Equal at first, so that an answer starts out favoured by the text that it resembles.
        shared = torch.randn(WIDTH, size) * size**-0.5
        self.to_answer = nn.Parameter(shared.clone())
        self.to_judgement = nn.Parameter(shared.clone())
        self.to_meaning = nn.Parameter(shared.clone())
        self.terms = nn.Linear(2 * WIDTH, 1)
        nn.init.zeros_(self.terms.weight)
        self.tables = nn.ParameterDict(
            {
                # Row 0 is for one answer and row 1 for a list.
                "weights": torch.tensor([[0.3, 2.0, 0.3, 0.7, 0.3, 0.0], [0.3, 2.0, 0.3, 0.7, 0.3, -1.0]]),
                "focus": torch.full((2, MATCH_FEATURES), 0.3),
                # Below, a row for each kind of answer: an option, yes, no, not stated.
                "mention": torch.tensor(
                    [[0.0] * 4, [0.7, 0.7, 0.2, -0.5], [0.0] * 4, [-1.0, -1.0, 0.0, 0.5]]
                ),
                "stance": torch.zeros(4, WIDTH),
            }
        )

    def read(self, states: Tensor) -> Tensor:
        return F.linear(states, self.to_meaning)

    def forward(self, stack: Stack, meanings: Tensor, places: list[list[Place]]) -> Tensor:
        """[sheet, line, answer]"""
        most = max(len(place.line.answers) for sheet in places for place in sheet)
        lines = stack.padded([[(p.mask, p.prior, p.first_part, p.line.hole.many) for p in s] for s in places])
        mask, prior_row, first_part, many = lines.unbind(2)
        answers = stack.padded([[_answers(place, most) for place in sheet] for sheet in places])
        answer_parts, kinds, offered = answers.unbind(3)
        topic_parts = torch.stack([first_part, first_part + 1], dim=2)
        inside = stack.inside[:, None]

        parts = F.linear(stack.part_states, self.to_answer)
        topic, keys = stack.pick(parts, topic_parts).sum(2), stack.pick(parts, answer_parts)
        query = F.linear(stack.pick(stack.states, mask), self.to_judgement)
        about = topic @ meanings.transpose(1, 2) * WIDTH**-0.5
        named = torch.einsum(
            "slpft,pf->slt", stack.pick(stack.part_matches, topic_parts), self.tables["focus"]
        )
        focus = (0.5 * about + 3 * named).masked_fill(~inside, IMPOSSIBLE).log_softmax(2)
        evidence = focus.exp() @ meanings
        # One phrase often decides, and a mean over the document would drown it.
        damped = 0.5 * focus[:, :, None]
        support = (torch.einsum("slaw,stw->slat", keys, meanings) * 2 * WIDTH**-0.5 + damped).logsumexp(3)
        priors = stack.priors(prior_row, [sheet.ids for sheet in stack.sheets])
        prior = _dot(stack.pick(stack.mean, answer_parts), priors)
        signs = [
            prior - (prior * offered).sum(2, keepdim=True) / offered.sum(2, keepdim=True).clamp(min=1),
            stack.pick(stack.part_present, answer_parts),
            _dot(keys, evidence) * WIDTH**-0.5,
            support - damped.logsumexp(3),
            # The answer's words on the line in focus.
            3 * _dot(stack.pick(stack.part_matches[:, :, -2], answer_parts), focus.exp()),
            torch.ones_like(support),
        ]
        strongest = about.masked_fill(~inside, IMPOSSIBLE).amax(2, keepdim=True) / 2
        mention = torch.cat(
            [stack.pick(stack.part_present, topic_parts), strongest, torch.ones_like(strongest)], 2
        )
        overall = inside.float() @ meanings / inside.sum(2, keepdim=True)
        return (
            _dot(keys, query + overall) * WIDTH**-0.5
            + self.terms(torch.cat([keys, query[:, :, None].expand_as(keys)], dim=3))[..., 0]
            + _dot(torch.stack(signs, dim=3), self.tables["weights"][many])
            + _dot(self.tables["mention"][kinds], mention)
            + _dot(self.tables["stance"][kinds], evidence + query) * WIDTH**-0.5
        )


def _dot(answers: Tensor, line: Tensor) -> Tensor:
    return (answers * line[:, :, None]).sum(3)


def _answers(place: Place, most: int) -> np.ndarray:
    """For each answer: its part, its kind, and 1 unless it is padding."""
    rows = [(place.first_part + 2 + at, _kind(answer), 1) for at, answer in enumerate(place.line.answers)]
    return np.array(rows + [(0, 0, 0)] * (most - len(rows)))


def _kind(answer: object) -> int:
    return _NOT_STATED if answer is None else _YES if answer is True else _NO if answer is False else _OPTION
