"""Groups characters that a language treats alike into classes, and reads UTF-8 as those classes."""

from __future__ import annotations

import sys
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from unmask.engine.writing.languages import Charset

Ints = NDArray[np.int32]

ILLEGAL = 0  # the class of bytes that are not UTF-8
PENDING = 1  # the class of a byte that does not finish its character

_SURROGATES: Charset = (0xD800, 0xE000)
# By length in bytes: the first lead byte, how many there are, and the lowest code point.
_LEADS = ((2, 0xC0, 32, 0x80), (3, 0xE0, 16, 0x800), (4, 0xF0, 5, 0x10000))


class Alphabet:
    """A token may end inside a character, so reading has a state of its own, its phase: 0 between them."""

    def __init__(self, charsets: frozenset[Charset]) -> None:
        self.examples: list[str] = []  # one character of each class after PENDING
        classes = self._classify(charsets)
        self._rows: dict[tuple[bool, bytes], int] = {}
        self._emits, self._phases = [np.zeros(256, np.int32)], [np.zeros(256, np.int32)]
        self._emits[0][:128] = classes[:128]
        for length, lead, count, lowest in _LEADS:
            level = classes[: count * 64 ** (length - 1)].copy()
            level[:lowest] = ILLEGAL
            for depth in range(length - 1):
                level = np.array([self._phase(row, depth == 0) for row in level.reshape(-1, 64)], np.int32)
            self._emits[0][lead : lead + count] = np.where(level, PENDING, ILLEGAL)
            self._phases[0][lead : lead + count] = level
        self.emits, self.phases = np.stack(self._emits), np.stack(self._phases)  # [phase, byte]
        self.ahead = np.zeros((len(self.emits), len(self.examples) + 2), bool)  # [phase, class it may give]
        for phase in range(1, len(self.emits)):  # a phase only leads to earlier ones
            self.ahead[phase] = self.ahead[self.phases[phase]].any(0)
            self.ahead[phase, self.emits[phase][self.emits[phase] > PENDING]] = True

    def _classify(self, charsets: frozenset[Charset]) -> Ints:
        end = sys.maxunicode + 1
        edges = np.unique([0, end, *_SURROGATES, *(edge for charset in charsets for edge in charset)])
        starts = edges[:-1]
        members = np.array([np.searchsorted(each, starts, "right") % 2 for each in (_SURROGATES, *charsets)])
        numbers: dict[bytes, int] = {}
        runs = []
        for start, signature in zip(starts.tolist(), members.T.astype(bool), strict=True):
            if not signature[0] and signature.tobytes() not in numbers:
                numbers[signature.tobytes()] = len(numbers) + 2
                self.examples.append(chr(start))
            runs.append(numbers.get(signature.tobytes(), ILLEGAL))
        classes = np.zeros(_LEADS[-1][2] * 64**3, np.int32)
        classes[:end] = np.repeat(runs, np.diff(edges))
        return classes

    def _phase(self, row: Ints, is_last: bool) -> int:
        """The phase whose 64 continuation bytes give these classes, or these phases; 0 if they give none."""
        key = is_last, row.tobytes()
        if key not in self._rows:
            self._rows[key] = len(self._emits) if row.any() else 0
            if row.any():
                emits, phases = np.zeros((2, 256), np.int32)
                emits[128:192] = row if is_last else np.where(row, PENDING, ILLEGAL)
                phases[128:192] = 0 if is_last else row
                self._emits.append(emits)
                self._phases.append(phases)
        return self._rows[key]


@lru_cache(maxsize=256)
def alphabet_of(charsets: frozenset[Charset]) -> Alphabet:
    return Alphabet(charsets)
