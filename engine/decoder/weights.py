"""Where each family's files keep the decoder's weights, and reading them into place."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from unmask.engine.decoder.feed_forward import Dense, Mixture
from unmask.engine.decoder.model import Decoder, Layer


@dataclass(frozen=True, kw_only=True)
class Names:
    embedding: str = "model.embed_tokens"
    norm: str = "model.norm"
    head: str = "lm_head"
    layers: str = "model.layers"
    # Within a layer:
    attention_norm: str = "input_layernorm"
    qkv: tuple[str, ...] = ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj")  # or one, fused
    query_norm: str = "self_attn.q_norm"
    key_norm: str = "self_attn.k_norm"
    out: str = "self_attn.o_proj"
    feed_norm: str = "post_attention_layernorm"
    feed: str = "mlp."
    gate_up_down: tuple[str, str, str] = ("gate_proj", "up_proj", "down_proj")


QWEN = Names()
LLADA = Names(
    embedding="model.transformer.wte",
    norm="model.transformer.ln_f",
    head="model.transformer.ff_out",
    layers="model.transformer.blocks",
    attention_norm="attn_norm",
    qkv=("q_proj", "k_proj", "v_proj"),
    out="attn_out",
    feed_norm="ff_norm",
    feed="",
    gate_up_down=("ff_proj", "up_proj", "ff_out"),
)
LLADA2 = Names(
    embedding="model.word_embeddings",
    qkv=("attention.query_key_value",),
    query_norm="attention.query_layernorm",
    key_norm="attention.key_layernorm",
    out="attention.dense",
)

_Places = Iterator[tuple[str, Tensor]]
_STORED_TYPES = (torch.float32, torch.bfloat16, torch.float16, torch.float64)


def places(model: Decoder, names: Names) -> dict[str, Tensor]:
    """Each tensor's name in the family's files, and the part of a parameter that it fills."""
    found: dict[str, Tensor] = {
        f"{names.embedding}.weight": model.embedding,
        f"{names.norm}.weight": model.norm.weight,
    }
    if model.head is not None:
        found[f"{names.head}.weight"] = model.head
    for index, layer in enumerate(model.layers):
        assert isinstance(layer, Layer)
        found |= {f"{names.layers}.{index}.{name}": place for name, place in _in_layer(layer, names)}
    return {name: place.detach() for name, place in found.items()}


def load_weights(model: Decoder, names: Names, files: Sequence[Path]) -> None:
    """One tensor at a time, from the mapped file to its place on the device."""
    waiting = places(model, names)
    for file in files:
        try:
            with safe_open(file, framework="pt") as shard:
                for name in shard.keys():  # noqa: SIM118 (not a dict)
                    if name in waiting:
                        _fill(waiting.pop(name), shard.get_tensor(name), f"{name} in {file.name}")
                    elif name != f"{names.head}.weight" and not name.endswith(".inv_freq"):
                        raise ValueError(f"{file.name} holds {name}, which config.json has no place for")
        except (SafetensorError, OSError) as error:
            raise ValueError(f"{file.name} is damaged or incomplete ({error}); download it again") from error
    if waiting:
        raise ValueError(f"its files lack {len(waiting)} of the weights, such as {next(iter(waiting))}")


def _fill(place: Tensor, stored: Tensor, label: str) -> None:
    if stored.dtype not in _STORED_TYPES:
        raise ValueError(f"{label} is quantised ({stored.dtype}); use the unquantised checkpoint")
    if stored.shape != place.shape:
        raise ValueError(
            f"{label} has the shape {list(stored.shape)}, but config.json gives {list(place.shape)}"
        )
    place.copy_(stored)


def _in_layer(layer: Layer, names: Names) -> _Places:
    for part in ("attention_norm", "query_norm", "key_norm", "out", "feed_norm"):
        for kind, parameter in getattr(layer, part).named_parameters():
            yield f"{getattr(names, part)}.{kind}", parameter
    heads = [layer.heads, layer.kv_heads, layer.kv_heads]
    for kind, fused in layer.qkv.named_parameters():
        rows = [len(fused) // sum(heads) * count for count in heads] if len(names.qkv) > 1 else [len(fused)]
        yield from zip((f"{name}.{kind}" for name in names.qkv), fused.split(rows), strict=True)
    yield from _in_feed(layer.feed, names.feed, names)


def _in_feed(feed: nn.Module | None, prefix: str, names: Names) -> _Places:
    if isinstance(feed, Dense):
        yield from _in_gated(feed.gate_up.weight, feed.down.weight, prefix, names)
    elif isinstance(feed, Mixture):
        yield f"{prefix}gate.weight", feed.router
        yield f"{prefix}gate.expert_bias", feed.router_bias
        for index, (gate_up, down) in enumerate(zip(feed.gate_up, feed.down, strict=True)):
            yield from _in_gated(gate_up, down, f"{prefix}experts.{index}.", names)
        yield from _in_feed(feed.shared, f"{prefix}shared_experts.", names)


def _in_gated(gate_up: Tensor, down: Tensor, prefix: str, names: Names) -> _Places:
    for name, place in zip(names.gate_up_down, (*gate_up.chunk(2), down), strict=True):
        yield f"{prefix}{name}.weight", place
