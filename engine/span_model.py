"""The built-in kind of model: ModernBERT, a low-rank adapter, and heads that point at spans."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from unmask.engine.adapter import CARD_FILE, WEIGHTS_FILE, AdapterCard
from unmask.engine.canvas import Line, Scribe
from unmask.engine.hub import base_folder
from unmask.engine.link_head import LinkHead
from unmask.engine.modernbert import ModernBert
from unmask.engine.packing import Cache, Segment
from unmask.engine.span_head import SpanHead, SpanScores, WindowKeys
from unmask.engine.tokens import Tokenizer, Tokens
from unmask.engine.word_match import word_vectors
from unmask.schemas.errors import UsageError

Scores = SpanScores | Tensor


@dataclass(eq=False)
class Window:
    """A stretch of a document. The first pass over it fills `cache` and `keys`; later ones reuse them."""

    tokens: Tokens
    cache: Cache | None = None
    keys: WindowKeys | None = None

    def forget(self) -> None:
        self.cache = self.keys = None


@dataclass(eq=False)
class Request:
    window: Window
    canvases: Sequence[Sequence[Line]]

    @property
    def size(self) -> int:
        """The tokens that a pass computes for this request."""
        unread = len(self.window.tokens) + 2 if self.window.keys is None else 0
        return unread + sum(len(line.ids) for canvas in self.canvases for line in canvas)


class SpanModel(nn.Module):
    mean_embedding: Tensor

    def __init__(self, card: AdapterCard, encoder: ModernBert, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.card, self.encoder, self.tokenizer = card, encoder, tokenizer
        self.scribe = Scribe(tokenizer, card.sizes)
        for projection in encoder.projections(card.first_layer):
            projection.add_lora(card.rank)
        self.head = SpanHead(encoder.shape.hidden_size, card.sizes.span)
        self.link = LinkHead()
        self.register_buffer("mean_embedding", encoder.vocabulary.mean(0), persistent=False)

    @classmethod
    def untrained(cls, card: AdapterCard) -> SpanModel:
        folder = base_folder(card.base, card.revision)
        return cls(card, ModernBert.load(folder), Tokenizer(folder / "tokenizer.json"))

    @classmethod
    def load(cls, folder: Path) -> SpanModel:
        card = AdapterCard.read(folder)
        path = folder / WEIGHTS_FILE
        stored = path.read_bytes() if path.is_file() else b""
        if hashlib.sha256(stored).hexdigest() != card.digest:
            raise UsageError(f"{path} is missing or damaged: it does not match the digest in {CARD_FILE}")
        with torch.random.fork_rng(devices=[]):  # the caller's random state is not ours to advance
            model = cls.untrained(card)
        model.set_adapter(safetensors.torch.load(stored))
        return model

    @property
    def device(self) -> torch.device:
        return self.mean_embedding.device

    def adapter(self) -> dict[str, Tensor]:
        return {
            name: tensor
            for name, tensor in self.state_dict().items()
            if not name.startswith("encoder.") or ".lora_" in name
        }

    def set_adapter(self, weights: Mapping[str, Tensor]) -> None:
        for name, tensor in self.adapter().items():
            tensor.copy_(weights[name])

    def save(self, folder: Path, weights: Mapping[str, Tensor]) -> None:
        stored = safetensors.torch.save({name: tensor.half().cpu() for name, tensor in weights.items()})
        self.card.digest = hashlib.sha256(stored).hexdigest()
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in ((WEIGHTS_FILE, stored), (CARD_FILE, self.card.to_json().encode())):
            (folder / f"{name}.part").write_bytes(content)
            os.replace(folder / f"{name}.part", folder / name)

    def place(self, device: torch.device, precision: torch.dtype, *, merge: bool) -> SpanModel:
        """Only the layers' matrices take `precision`; norms, residuals and heads stay in float32."""
        for projection in self.encoder.projections():
            if merge:
                projection.merge_lora()
            projection.weight.data = projection.weight.data.to(precision)
        self.encoder.vocabulary.data = self.encoder.vocabulary.data.to(precision)
        return self.to(device)

    def segments(self, request: Request) -> list[Segment]:
        window, segments = request.window, []
        if window.keys is None or window.cache is None:
            ids = [self.tokenizer.cls, *window.tokens.ids.tolist(), self.tokenizer.sep]
            window.cache = Cache(len(ids))
            segments.append(Segment(ids, window.cache))
        for canvas in request.canvases:
            ids = [token for line in canvas for token in line.ids]
            segments.append(Segment(ids, window.cache, [len(line.ids) for line in canvas]))
        return segments

    def forward(self, requests: Sequence[Request]) -> list[dict[Line, Scores]]:
        """One packed pass. For each request, the scores of its masked lines."""
        packed = [self.segments(request) for request in requests]
        segments = [segment for group in packed for segment in group]
        tapped, final = self.encoder(segments, self.card.tap)
        ids = torch.tensor([i for segment in segments for i in segment.ids]).to(final.device)
        lengths = [len(segment.ids) for segment in segments]
        states = iter(torch.cat([tapped, final], dim=1).split(lengths))
        words = iter(
            word_vectors(self.encoder.vocabulary[ids].float(), ids, self.mean_embedding).split(lengths)
        )
        masks = [segment.ids.count(self.tokenizer.mask) for segment in segments if segment.is_canvas]
        priors = iter(
            self.encoder.token_logits(final[ids == self.tokenizer.mask]).log_softmax(1).split(masks)
        )

        results = []
        for request, group in zip(requests, packed, strict=True):
            window = request.window
            if window.keys is None:
                window.keys = self.head.read(window.tokens, next(states)[1:-1], next(words)[1:-1].clone())
            scores: dict[Line, Scores] = {}
            for canvas, segment in zip(request.canvases, (s for s in group if s.is_canvas), strict=True):
                seen = torch.cat([torch.from_numpy(window.tokens.ids), torch.tensor(segment.ids)]).to(
                    final.device
                )
                found = self.head.score(window.keys, canvas, next(states), next(words), next(priors)[:, seen])
                scores.update(zip((line for line in canvas if line.masks), found, strict=True))
            results.append(scores)
        return results
