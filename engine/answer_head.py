"""Scores a judged hole's answers, from the mask's state and from the places that speak about the field."""

from __future__ import annotations

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unmask.engine.canvas import Line
from unmask.engine.word_match import MATCH_FEATURES

WIDTH = 128
_OPTION, _YES, _NO, _NOT_STATED = range(4)


@dataclass(eq=False)
class Question:
    """A judged line. Rows of `states` and `matches` are its name, its description, then each answer."""

    line: Line
    mask: Tensor
    states: Tensor
    matches: Tensor  # [part, feature, document token]
    present: Tensor  # [part]: how much of its wording is anywhere in the document
    prior: Tensor  # [answer]: the pretrained head's log-probability at the mask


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

    def forward(self, meanings: Tensor, question: Question) -> Tensor:
        parts = F.linear(question.states, self.to_answer)
        topic, keys = parts[:2].sum(0), parts[2:]
        query = F.linear(question.mask, self.to_judgement)
        about = meanings @ topic * WIDTH**-0.5
        named = torch.einsum("pft,pf->t", question.matches[:2], self.tables["focus"])
        focus = (0.5 * about + 3 * named).log_softmax(0)
        evidence = focus.exp() @ meanings
        # One phrase often decides, and a mean over the document would drown it.
        support = (2 * keys @ meanings.T * WIDTH**-0.5 + 0.5 * focus).logsumexp(1) - (0.5 * focus).logsumexp(
            0
        )
        signs = [
            question.prior - question.prior.mean(),
            question.present[2:],
            keys @ evidence * WIDTH**-0.5,
            support,
            3 * question.matches[2:, -2] @ focus.exp(),  # the answer's words on the line in focus
            torch.ones_like(support),
        ]
        kinds = [_kind(answer) for answer in question.line.answers]
        mention = torch.cat([question.present[:2], about.amax()[None] / 2, about.new_ones(1)])
        return (
            keys @ (query + meanings.mean(0)) * WIDTH**-0.5
            + self.terms(torch.cat([keys, query.expand_as(keys)], dim=1))[:, 0]
            + self.tables["weights"][int(question.line.hole.many)] @ torch.stack(signs)
            + self.tables["mention"][kinds] @ mention
            + self.tables["stance"][kinds] @ (evidence + query) * WIDTH**-0.5
        )


def _kind(answer: object) -> int:
    return _NOT_STATED if answer is None else _YES if answer is True else _NO if answer is False else _OPTION
