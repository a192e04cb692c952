"""The decoder itself: pre-norm layers with rotary positions and grouped-query attention."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from unmask.engine.decoder.cache import Pool
from unmask.engine.decoder.feed_forward import Dense, Mixture
from unmask.engine.decoder.packing import Batch, Segment
from unmask.engine.decoder.profile import Profile
from unmask.engine.decoder.shape import Shape


class Decoder(nn.Module):
    """Loaded frozen. After `requires_grad_()`, passes that use no cache can be trained through."""

    def __init__(self, shape: Shape, profile: Profile):
        super().__init__()
        self.shape, self.profile = shape, profile
        self.embedding = nn.Parameter(torch.empty(shape.vocabulary, shape.hidden))
        self.layers = nn.ModuleList(Layer(shape, index) for index in range(shape.layers))
        self.norm = nn.RMSNorm(shape.hidden, shape.norm_eps)
        self.head = None if shape.tied else nn.Parameter(torch.empty(shape.vocabulary, shape.hidden))
        self.pool = Pool(shape.layers)
        self._frequencies = _frequencies(shape)

    @classmethod
    def empty(cls, shape: Shape, profile: Profile, device: torch.device, dtype: torch.dtype) -> "Decoder":
        """A frozen decoder whose weights are allocated on the device, and not yet set."""
        with torch.device("meta"):
            model = cls(shape, profile).to(dtype).requires_grad_(False)
        for module in model.modules():
            if isinstance(module, Mixture):  # rounding would change which experts are chosen
                module.router_bias.data = module.router_bias.data.float()
        return model.to_empty(device=device)

    @property
    def device(self) -> torch.device:
        return self.embedding.device

    @property
    def cache_bytes_per_token(self) -> int:
        shape = self.shape
        return 2 * shape.layers * shape.kv_heads * shape.head_size * self.embedding.element_size()

    def forward(self, segments: Sequence[Segment]) -> Tensor:
        """One row of hidden state for each index in each segment's `predict`, in order: see `project`."""
        group = self.shape.heads // self.shape.kv_heads
        with self.pool.lock:
            batch = Batch(segments, self.profile, self.pool, group, self.embedding)
            states = nn.functional.embedding(batch.ids, self.embedding)
            if len(states):
                rotation = self._rotation(batch.positions)
                for layer in self.layers:
                    states = layer(states, rotation, batch)
            return self.norm(batch.finish(states))

    def project(self, hidden: Tensor, tokens: Tensor | None = None) -> Tensor:
        """Logits in float32, over the vocabulary or only over `tokens`. Pass many rows in chunks."""
        head = self.embedding if self.head is None else self.head
        return linear(hidden, head if tokens is None else head[tokens]).float()

    def _rotation(self, positions: Tensor) -> tuple[Tensor, Tensor]:
        self._frequencies = self._frequencies.to(self.device)  # not a buffer, which a cast would round
        angles = positions[:, None, None] * self._frequencies
        cos, sin = angles.cos().to(self.embedding.dtype), angles.sin().to(self.embedding.dtype)
        return torch.cat([cos, cos], dim=-1), torch.cat([-sin, sin], dim=-1)


class Layer(nn.Module):
    def __init__(self, shape: Shape, index: int):
        super().__init__()
        self.index, self.heads, self.kv_heads = index, shape.heads, shape.kv_heads
        self.attention_norm = nn.RMSNorm(shape.hidden, shape.norm_eps)
        self.qkv = nn.Linear(
            shape.hidden, (shape.heads + 2 * shape.kv_heads) * shape.head_size, shape.qkv_bias
        )
        self.query_norm = nn.RMSNorm(shape.head_size, shape.norm_eps) if shape.qk_norm else nn.Identity()
        self.key_norm = nn.RMSNorm(shape.head_size, shape.norm_eps) if shape.qk_norm else nn.Identity()
        self.out = nn.Linear(shape.heads * shape.head_size, shape.hidden, shape.out_bias)
        self.feed_norm = nn.RMSNorm(shape.hidden, shape.norm_eps)
        self.feed: Dense | Mixture
        if shape.experts and index >= shape.experts.first_layer:
            self.feed = Mixture(shape.hidden, shape.experts)
        else:
            self.feed = Dense(shape.hidden, shape.width)

    def forward(self, states: Tensor, rotation: tuple[Tensor, Tensor], batch: Batch) -> Tensor:
        sizes = [self.heads, self.kv_heads, self.kv_heads]
        queries, keys, values = (
            self.qkv(self.attention_norm(states)).unflatten(1, (sum(sizes), -1)).split(sizes, 1)
        )
        queries, keys = _rotate(self.query_norm(queries), *rotation), _rotate(self.key_norm(keys), *rotation)
        mixed = batch.attend(self.index, queries, torch.stack([keys, values], dim=1))
        states = states + self.out(mixed.flatten(1))
        return states + self.feed(self.feed_norm(states))


def _rotate(heads: Tensor, cos: Tensor, signed_sin: Tensor) -> Tensor:
    size = cos.shape[-1]
    turning = heads[..., :size]
    turned = torch.addcmul(turning * cos, turning.roll(size // 2, dims=-1), signed_sin)
    return turned if size == heads.shape[-1] else torch.cat([turned, heads[..., size:]], dim=-1)


def _frequencies(shape: Shape) -> Tensor:
    size = int(shape.head_size * shape.rope_share)
    frequencies = 1 / shape.rope_theta ** (torch.arange(0, size, 2, device="cpu").float() / size)
    if not (scaling := shape.rope_scaling):
        return frequencies
    # Llama 3 slows the dimensions that turn few times over its first context, and blends those between.
    turns = frequencies * scaling["original_max_position_embeddings"] / (2 * math.pi)
    low, high = scaling["low_freq_factor"], scaling["high_freq_factor"]
    return torch.lerp(
        frequencies / scaling["factor"], frequencies, ((turns - low) / (high - low)).clamp(0, 1)
    )
