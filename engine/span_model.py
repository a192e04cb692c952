"""The built-in kind of model: ModernBERT, a low-rank adapter, and heads that point at spans."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from unmask.engine.adapter import CARD_FILE, WEIGHTS_FILE, AdapterCard
from unmask.engine.canvas import Line, Scribe
from unmask.engine.devices import float_precision, threads_within_quota
from unmask.engine.fusion import Fuser
from unmask.engine.hub import base_folder
from unmask.engine.link_head import LinkHead
from unmask.engine.modernbert import ModernBert
from unmask.engine.packing import Cache, Segment
from unmask.engine.score_table import Scores, ScoreTable
from unmask.engine.sheets import Sheet, Stack, WindowKeys, similar
from unmask.engine.span_head import SpanHead
from unmask.engine.tokens import Tokenizer, Tokens
from unmask.engine.transfers import to_device, to_host
from unmask.engine.word_match import word_vectors
from unmask.schemas.errors import UsageError

__all__ = ["Request", "Scores", "SpanModel", "Window"]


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
        self.precision = torch.float32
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
        """Only the large matrices take `precision`; norms, residuals and heads stay in float32.

        `merge` folds the adapter into them, after which the model is faster and cannot be trained.
        """
        self.precision = precision
        floats = float_precision(device) if precision is torch.int8 else precision
        for projection in self.encoder.projections():
            if merge:
                projection.merge_lora()
            if merge and precision is torch.int8:
                projection.quantise(floats)
            projection.weight.data = projection.weight.data.to(floats)
        self.encoder.vocabulary.data = self.encoder.vocabulary.data.to(floats)
        # One tensor left in the checkpoint's memory map would keep all of its pages resident.
        for parameter in self.encoder.parameters():
            if parameter.dtype is not floats:
                parameter.data = parameter.data.clone()
        self.to(device)
        if merge:
            self.link.cpu()  # rows are linked beside the parser, a few spans at a time
            self.encoder.fuser = Fuser() if device.type == "cuda" else None
        return self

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

    def score(self, requests: Sequence[Request]) -> list[dict[Line, Scores]]:
        """One packed pass, for training. For each request, the scores of its masked lines, on the device."""
        return _by_request(requests, list(self._tables(requests)))

    def forward(self, requests: Sequence[Request]) -> list[dict[Line, Scores]]:
        """The same with each copied hole's best spans, brought to the host in one copy."""
        with threads_within_quota():
            tables = [table.searched() for table in self._tables(requests)]
        linked = [
            request.window.keys
            for request in requests
            if request.window.keys and any(line.hole.column for canvas in request.canvases for line in canvas)
        ]
        tensors = [
            *(tensor for table in tables for tensor in table.tensors),
            *(keys.link_keys for keys in linked if not keys.link_keys.is_cpu),
        ]
        copies = iter(to_host(tensors))
        for table in tables:
            table.tensors = [next(copies) for _ in table.tensors]
        for keys in linked:
            keys.link_keys = keys.link_keys if keys.link_keys.is_cpu else next(copies)
        return _by_request(requests, tables)

    def _tables(self, requests: Sequence[Request]) -> Iterator[ScoreTable]:
        unread = [request.window for request in requests if request.window.keys is None]
        segments = [segment for request in requests for segment in self.segments(request)]
        segments.sort(key=lambda segment: segment.is_canvas)
        tapped, final = self.encoder(segments, self.card.tap)
        ids = np.concatenate([segment.ids for segment in segments])
        on_device = to_device(ids, self.device)
        words = word_vectors(self.encoder.vocabulary[on_device].float(), on_device, self.mean_embedding)
        states = torch.cat([tapped, final], dim=1)

        read = sum(len(segment.ids) for segment in segments[: len(unread)])
        if unread:
            text = np.flatnonzero((ids[:read] != self.tokenizer.cls) & (ids[:read] != self.tokenizer.sep))
            rows = to_device(text, self.device)
            found = self.head.read(
                [window.tokens for window in unread], states.index_select(0, rows), words[rows]
            )
            for window, keys in zip(unread, found, strict=True):
                window.keys = keys

        masks = to_device(np.flatnonzero(ids == self.tokenizer.mask), self.device)
        priors = self.encoder.token_logits(final[masks]).log_softmax(1)
        states = self.head.normalise(states[read:], is_canvas=True)
        sheets = list(_sheets(requests, segments[len(unread) :]))
        for group in similar(sheets, self.device):
            stack = Stack(group, states, words[read:], priors)
            copied = [[place for place in sheet if not place.line.answers] for sheet in stack.places]
            judged = [[place for place in sheet if place.line.answers] for sheet in stack.places]
            if any(copied):
                yield ScoreTable(group, copied, list(vars(self.head.copy(stack, copied)).values()))
            if any(judged):
                yield ScoreTable(group, judged, [self.head.judge(stack, judged)])


def _sheets(requests: Sequence[Request], segments: Sequence[Segment]) -> Iterator[Sheet]:
    canvases = ((request.window.keys, canvas) for request in requests for canvas in request.canvases)
    tokens = masks = 0
    for (keys, canvas), segment in zip(canvases, segments, strict=True):
        assert keys is not None
        if count := sum(len(line.masks) for line in canvas):
            yield Sheet(keys, canvas, segment.ids, tokens, masks)
        tokens, masks = tokens + len(segment.ids), masks + count


def _by_request(requests: Sequence[Request], tables: Sequence[ScoreTable]) -> list[dict[Line, Scores]]:
    found = {(keys, line): scores for table in tables for keys, line, scores in table.holes()}
    return [
        {line: found[keys, line] for canvas in request.canvases for line in canvas if line.masks}
        for request in requests
        if (keys := request.window.keys)
    ]
