"""The gated feed-forward layer, dense or as a mixture of experts."""

import torch
from torch import Tensor, nn
from torch.nn.functional import grouped_mm, linear, silu

from unmask.engine.attention import has_flash
from unmask.engine.decoder.shape import Experts


def _gated(both: Tensor) -> Tensor:
    gate, up = both.chunk(2, dim=-1)
    return silu(gate) * up


class Dense(nn.Module):
    def __init__(self, hidden: int, width: int):
        super().__init__()
        self.gate_up = nn.Linear(hidden, 2 * width, bias=False)
        self.down = nn.Linear(width, hidden, bias=False)

    def forward(self, states: Tensor) -> Tensor:
        return self.down(_gated(self.gate_up(states)))


class Mixture(nn.Module):
    """Each token picks the best groups of experts, then the best experts in those groups."""

    def __init__(self, hidden: int, experts: Experts):
        super().__init__()
        self.experts = experts
        self.router = nn.Parameter(torch.empty(experts.count, hidden))
        self.router_bias = nn.Parameter(torch.empty(experts.count))  # sways the choice, not the weights
        self.gate_up = nn.Parameter(torch.empty(experts.count, 2 * experts.width, hidden))
        self.down = nn.Parameter(torch.empty(experts.count, hidden, experts.width))
        self.shared = Dense(hidden, experts.width * experts.shared) if experts.shared else None

    def forward(self, states: Tensor) -> Tensor:
        chosen, weights = self._route(states)
        by_expert, order = chosen.flatten().sort(stable=True)
        run = self.run_grouped if has_flash(states.device, states.dtype) else self.run_in_turn
        outputs = run(states[order // self.experts.active], by_expert)[order.argsort()]
        mixed = (outputs.unflatten(0, chosen.shape) * weights[..., None]).sum(1).to(states.dtype)
        return mixed if self.shared is None else mixed + self.shared(states)

    def _route(self, states: Tensor) -> tuple[Tensor, Tensor]:
        experts = self.experts
        scores = linear(states.float(), self.router.float()).sigmoid()
        grouped = (scores + self.router_bias).unflatten(1, (experts.groups, -1))
        best_groups = grouped.topk(2).values.sum(-1).topk(experts.active_groups).indices
        closed = torch.ones_like(grouped[..., 0], dtype=torch.bool).scatter(1, best_groups, False)
        chosen = grouped.masked_fill(closed[..., None], -torch.inf).flatten(1).topk(experts.active).indices
        weights = scores.gather(1, chosen)
        if experts.active > 1:
            weights = weights / (weights.sum(-1, keepdim=True) + 1e-20)
        return chosen, weights * experts.scale

    def run_grouped(self, rows: Tensor, by_expert: Tensor) -> Tensor:
        """All experts in two kernels. The rows are sorted by the expert that they go to."""
        every = torch.arange(self.experts.count, device=rows.device)
        ends = torch.searchsorted(by_expert, every, right=True, out_int32=True)
        return grouped_mm(_gated(grouped_mm(rows, self.gate_up.mT, offs=ends)), self.down.mT, offs=ends)

    def run_in_turn(self, rows: Tensor, by_expert: Tensor) -> Tensor:
        used, counts = by_expert.unique_consecutive(return_counts=True)
        shares = zip(used.tolist(), rows.split(counts.tolist()), strict=True)
        return torch.cat(
            [linear(_gated(linear(share, self.gate_up[e])), self.down[e]) for e, share in shares]
        )
