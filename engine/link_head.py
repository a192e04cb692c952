"""Scores which row a column's span belongs to, given the spans of one column that anchor the rows."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from unmask.engine.sheets import WindowKeys
from unmask.engine.span_head import WIDTH
from unmask.engine.span_search import SpanScores

_STEPS = torch.tensor([-40, -20, -10, -5, -2, 0, 1, 3, 6, 11, 21, 41])
_LINES, _ROWS, _CLAUSES = 9, 5, 5
_SIZES = (_LINES * _ROWS, len(_STEPS) + 1, _CLAUSES, 2)
_HIDDEN = 64


class LinkHead(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.columns = nn.Linear(6 * WIDTH, _HIDDEN)
        self.to_bias = nn.Linear(_HIDDEN, sum(_SIZES) + 1 + WIDTH, bias=False)
        self.to_anchor = nn.Linear(3 * WIDTH, WIDTH, bias=False)
        self.to_cell = nn.Linear(3 * WIDTH, WIDTH, bias=False)
        nn.init.zeros_(self.to_bias.weight)
        lines, rows = torch.cartesian_prod(torch.arange(_LINES) - 4, torch.arange(_ROWS) - 2).T
        nearby = 3.0 - 2.5 * (lines != 0) - 0.5 * lines.abs() - 1.5 * (rows + 0.3).abs()
        bias = torch.cat([nearby, torch.zeros(sum(_SIZES[1:]) + 1 + WIDTH)])
        bias[_SIZES[0] + 6] = -6  # inside the anchor
        bias[sum(_SIZES) - 1] = -3  # on another row's line
        self.tables = nn.ParameterDict({"bias": bias, "side": torch.zeros(4, len(bias))})

    def forward(
        self, window: WindowKeys, anchor: SpanScores, rows: Sequence[tuple[int, int]], column: SpanScores
    ) -> Tensor:
        """[row, first token of a span]: added to the span's logit, against an empty cell's 0.

        `rows` holds each anchor's first and last token, in reading order.
        """
        keys = window.link_keys
        first, last = torch.tensor(rows).T.contiguous()
        places = _places(window, first, last).to(keys.device)
        # A column with a value before the first anchor precedes the anchor in every row.
        likely = column.table().detach().sigmoid().amax(1)
        ahead = likely[: int(first[0])].amax() if first[0] else likely.new_zeros(())
        behind = likely[int(last[-1]) :].amax()
        side = torch.stack([ahead, behind, ahead * (1 - behind), behind * (1 - ahead)])
        terms = self.to_bias(self.columns(torch.cat([anchor.query, column.query])).tanh())
        terms = terms + self.tables["bias"] + side @ self.tables["side"]
        bias, offset, gate = terms.split([sum(_SIZES), 1, WIDTH])
        anchors = self.to_anchor(keys[first] + keys[last]) * gate
        return bias[places].sum(0) + offset + anchors @ self.to_cell(keys).T * WIDTH**-0.5


def _places(window: WindowKeys, first: Tensor, last: Tensor) -> Tensor:
    """[feature, row, token]: indexes into the bias, for where the token stands from the row's anchor."""
    index = torch.arange(len(window.tokens))
    lines, clauses = torch.from_numpy(window.tokens.lines), torch.from_numpy(window.tokens.clauses)

    def distance(position: Tensor) -> Tensor:
        return (position - position[first, None]).clamp(max=0) + (position - position[last, None]).clamp(
            min=0
        )

    row = torch.bucketize(index, first, right=True) - 1 - torch.arange(len(first))[:, None]
    line = distance(lines)
    features = [
        (line.clamp(-4, 4) + 4) * _ROWS + row.clamp(-2, 2) + 2,
        torch.bucketize(distance(index), _STEPS, right=True),
        distance(clauses).clamp(-2, 2) + 2,
        ((line == 0).any(0) & (line != 0)).long(),
    ]
    return torch.stack(features) + torch.tensor([0, *_SIZES[:-1]]).cumsum(0)[:, None, None]
