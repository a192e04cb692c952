"""ModernBERT's forward pass over packed sequences."""

from __future__ import annotations

import json
import operator
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch import Tensor, nn

from unmask.engine.fusion import Fuser
from unmask.engine.packing import Pack, Segment
from unmask.engine.projections import Projection


@dataclass(frozen=True)
class Shape:
    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    global_attn_every_n_layers: int = 3
    local_attention: int = 128
    global_rope_theta: float = 160_000.0
    local_rope_theta: float = 10_000.0
    norm_eps: float = 1e-5

    @classmethod
    def read(cls, path: Path) -> Shape:
        config = json.loads(path.read_text(encoding="utf-8"))
        return cls(**{item.name: config[item.name] for item in fields(cls) if item.name in config})


def _norm(shape: Shape) -> nn.LayerNorm:
    return nn.LayerNorm(shape.hidden_size, eps=shape.norm_eps, bias=False)


class Layer(nn.Module):
    def __init__(self, shape: Shape, index: int) -> None:
        super().__init__()
        size = shape.hidden_size
        self.heads = shape.num_attention_heads
        self.is_global = index % shape.global_attn_every_n_layers == 0
        self.attn_norm = _norm(shape) if index else nn.Identity()
        self.attn = nn.ModuleDict({"Wqkv": Projection(size, 3 * size), "Wo": Projection(size, size)})
        self.mlp_norm = _norm(shape)
        self.mlp = nn.ModuleDict(
            {
                "Wi": Projection(size, 2 * shape.intermediate_size),
                "Wo": Projection(shape.intermediate_size, size),
            }
        )

    def project(self, x: Tensor, rotation: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        query, key, value = self.attn["Wqkv"](self.attn_norm(x)).unflatten(1, (3, self.heads, -1)).unbind(1)
        return _rotate(query, rotation), _rotate(key, rotation), value

    def absorb(self, x: Tensor, mixed: Tensor) -> Tensor:
        x = x + self.attn["Wo"](mixed.flatten(1))
        inner, gate = self.mlp["Wi"](self.mlp_norm(x)).chunk(2, dim=-1)
        return x + self.mlp["Wo"](F.gelu(inner) * gate)


def _rotation(
    positions: Tensor, head_size: int, theta: float, precision: torch.dtype
) -> tuple[Tensor, Tensor]:
    rates = theta ** -(torch.arange(0, head_size, 2, device=positions.device) / head_size)
    angles = (positions[:, None] * rates)[:, None]
    cos, sin = angles.cos().to(precision), angles.sin().to(precision)
    return torch.cat([cos, cos], -1), torch.cat([-sin, sin], -1)


def _rotate(x: Tensor, rotation: tuple[Tensor, Tensor]) -> Tensor:
    cos, sin = rotation
    return torch.addcmul(x * cos, x.roll(x.shape[-1] // 2, -1), sin)


class ModernBert(nn.Module):
    """Parameters are named as in the published checkpoint, less its `model.` prefix."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.fuser: Fuser | None = None
        size = shape.hidden_size
        self.vocabulary = nn.Parameter(torch.empty(shape.vocab_size, size))
        self.vocabulary_bias = nn.Parameter(torch.empty(shape.vocab_size))
        self.embeddings = nn.ModuleDict({"norm": _norm(shape)})
        self.layers = nn.ModuleList(Layer(shape, index) for index in range(shape.num_hidden_layers))
        self.final_norm = _norm(shape)
        self.head = nn.ModuleDict({"dense": Projection(size, size), "norm": _norm(shape)})

    @classmethod
    def load(cls, folder: Path) -> ModernBert:
        renamed = {"embeddings.tok_embeddings.weight": "vocabulary", "decoder.bias": "vocabulary_bias"}
        model = cls(Shape.read(folder / "config.json"))
        weights = {}
        with safe_open(folder / "model.safetensors", framework="pt") as file:
            for stored in file.keys():  # noqa: SIM118
                name = stored.removeprefix("model.")
                if name != "decoder.weight":  # tied to the embeddings
                    weights[renamed.get(name, name)] = file.get_tensor(stored).float()
        model.load_state_dict(weights, assign=True)
        return model.requires_grad_(False)

    def projections(self, first_layer: int = 0) -> list[Projection]:
        return [part for part in self.layers[first_layer:].modules() if isinstance(part, Projection)]

    def forward(self, segments: Sequence[Segment], tap: int) -> tuple[Tensor, Tensor]:
        """The normalised input of layer `tap` and the final states, for all segments' tokens in order."""
        precision = self.vocabulary.dtype
        pack = Pack(segments, self.shape.local_attention // 2, self.vocabulary.device, precision)
        head_size = self.shape.hidden_size // self.shape.num_attention_heads
        everywhere = _rotation(pack.positions, head_size, self.shape.global_rope_theta, precision)
        nearby = _rotation(pack.positions, head_size, self.shape.local_rope_theta, precision)
        x = tapped = self.embeddings["norm"](self.vocabulary[pack.ids].float())
        run = self.fuser if self.fuser and pack.size >= self.fuser.least_tokens else operator.call
        for index, layer in enumerate(self.layers):
            assert isinstance(layer, Layer)
            if index == tap:
                tapped = layer.attn_norm(x)
            attend, rotation = (pack.everywhere, everywhere) if layer.is_global else (pack.nearby, nearby)
            x = run(Layer.absorb, layer, x, attend(*run(Layer.project, layer, x, rotation)))
        pack.fill_caches()
        return tapped[: pack.size], self.final_norm(x[: pack.size])

    def token_logits(self, states: Tensor) -> Tensor:
        hidden = self.head["norm"](F.gelu(self.head["dense"](states).float()))
        return F.linear(hidden.to(self.vocabulary.dtype), self.vocabulary).float() + self.vocabulary_bias
