"""Canvases with windows of similar length, stacked so that the heads score all of their holes at once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from unmask.engine.canvas import Line
from unmask.engine.tokens import Tokens
from unmask.engine.transfers import to_device
from unmask.engine.word_match import match_words

# Canvas tokens times window tokens in one stack, which bounds the heads' memory.
_MOST_PAIRS = {"cuda": 1 << 23}
_MOST_PAIRS_ELSEWHERE = 1 << 18


@dataclass(eq=False)
class WindowKeys:
    tokens: Tokens
    features: Tensor  # [tokens, keys for spans + meanings for judged holes + unit input embedding]
    link_keys: Tensor  # the keys for spans, wherever the link head is


@dataclass(frozen=True, eq=False)
class Sheet:
    """A canvas with its window."""

    window: WindowKeys
    lines: Sequence[Line]
    ids: Sequence[int]
    first_token: int  # among the canvas tokens of the pass
    first_mask: int  # among its masks


@dataclass(frozen=True)
class Place:
    """Where a masked line is. Its parts are its name, its description, then each answer."""

    line: Line
    mask: int  # its first, among the sheet's tokens
    prior: int  # the same mask, among the masks of the pass
    first_part: int


def similar(sheets: Sequence[Sheet], device: torch.device) -> Iterator[list[Sheet]]:
    most = _MOST_PAIRS.get(device.type, _MOST_PAIRS_ELSEWHERE)
    group: list[Sheet] = []
    widest = 0
    for sheet in sorted(sheets, key=lambda sheet: len(sheet.window.tokens)):
        length, widest = len(sheet.window.tokens), max(widest, len(sheet.ids))
        if group and (
            length > 1.5 * len(group[0].window.tokens) + 32 or (len(group) + 1) * length * widest > most
        ):
            yield group
            group, widest = [], len(sheet.ids)
        group.append(sheet)
    if group:
        yield group


class Stack:
    """Every tensor's first dimension is the sheet, and shorter sheets are padded.

    `states` and `words` cover the canvas tokens of the pass. `priors` holds the pretrained head's
    log-probabilities at each of its masks.
    """

    def __init__(self, sheets: Sequence[Sheet], states: Tensor, words: Tensor, priors: Tensor) -> None:
        self.sheets, self.device, self._priors = sheets, states.device, priors
        self.windows = [sheet.window.tokens for sheet in sheets]
        self.inside = self.padded([np.ones(len(tokens), dtype=bool) for tokens in self.windows])
        starts = accumulate((len(tokens) for tokens in self.windows), initial=0)
        rows = self.padded(
            [np.arange(len(tokens)) + at for tokens, at in zip(self.windows, starts, strict=False)]
        )
        self.features = _rows(torch.cat([sheet.window.features for sheet in sheets]), rows)

        rows = self.padded([np.arange(len(sheet.ids)) + sheet.first_token for sheet in sheets])
        self.states, words = _rows(states, rows), _rows(words, rows)
        self.places, parts = zip(*map(_places, sheets), strict=True)
        first, stop = self.padded(parts)[..., None].unbind(2)
        index = torch.arange(rows.shape[1], device=self.device)
        member = ((first <= index) & (index < stop)).float()
        self.mean, by_rarity = _shares(member), _shares(member * words.norm(dim=2)[:, None])

        lines = self.padded([tokens.lines - tokens.lines[0] for tokens in self.windows])
        document = self.features[..., -words.shape[2] :].detach() * self.inside[..., None]
        matches, present = match_words(lines, document, words)
        self.part_states = self.mean @ self.states
        self.part_matches = (by_rarity @ matches.flatten(2)).unflatten(2, matches.shape[2:])
        self.part_present = (by_rarity @ present[..., None])[..., 0]

    def padded(self, rows: Sequence[ArrayLike]) -> Tensor:
        """One array for each sheet, of any shapes with as many dimensions, filled up with zeros."""
        arrays = [np.asarray(row) for row in rows]
        filled = [array for array in arrays if array.size]
        shape = np.max([array.shape for array in filled], axis=0)
        stacked = np.zeros((len(arrays), *shape), dtype=filled[0].dtype)
        for target, array in zip(stacked, arrays, strict=True):
            if array.size:
                target[tuple(map(slice, array.shape))] = array
        return to_device(stacked, self.device)

    def pick(self, tensor: Tensor, index: Tensor) -> Tensor:
        """`tensor[sheet, index[sheet, ...]]`"""
        offsets = torch.arange(len(index), device=self.device) * tensor.shape[1]
        return _rows(tensor.flatten(0, 1), index + offsets.view(-1, *[1] * (index.dim() - 1)))

    def priors(self, masks: Tensor, ids: Sequence[ArrayLike]) -> Tensor:
        """[sheet, mask, token]: how likely the pretrained head finds each of a sheet's `ids` at each mask."""
        return self._priors[masks[..., None], self.padded(ids)[:, None]]


def _rows(tensor: Tensor, index: Tensor) -> Tensor:
    """`tensor[index]`, with a much faster gradient on a CPU."""
    return tensor.index_select(0, index.flatten()).unflatten(0, index.shape)


def _shares(weights: Tensor) -> Tensor:
    return weights / weights.sum(2, keepdim=True).clamp(min=0.3)


def _places(sheet: Sheet) -> tuple[list[Place], list[tuple[int, int]]]:
    places: list[Place] = []
    parts: list[tuple[int, int]] = []
    origin, prior = 0, sheet.first_mask
    for line in sheet.lines:
        if line.masks:
            places.append(Place(line, origin + line.masks.start, prior, len(parts)))
            ranges = (line.name, line.description, *line.answer_ranges)
            parts += [(origin + part.start, origin + part.stop) for part in ranges]
        origin, prior = origin + len(line.ids), prior + len(line.masks)
    return places, parts
