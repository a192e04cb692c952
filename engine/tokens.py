"""Text to tokens that know their place in the text, and whether a span may open or close on them."""

from __future__ import annotations

import json
import re
import unicodedata
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

import numpy as np
import tokenizers
from numpy.typing import NDArray
from tokenizers import pre_tokenizers

from unmask.engine.layout import Gap, Shape, describe_layout

Ints = NDArray[np.int64]

_SPACES = "".join(c for c in map(chr, range(0x3001)) if c.isspace() or c < "\t") + "\u200b\ufeff"
_IRREGULAR_SPACE = re.compile(f"[{_SPACES}]{{2,}}|(?! )[{_SPACES}]")
_LINE_BREAK = re.compile(r"\r\n|[\n\r\f\v\x85\u2028\u2029]")
_SHOUTED_WORD = re.compile(r"(?<!\w)[A-ZÀ-ÖØ-Þ]{4,}(?!\w)")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
# Each punctuation mark and each character of an unspaced script gets tokens of its own, so that a
# span can stop there. Contractions keep their usual tokens.
_SOLITARY = (
    r" ?[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]"
    r"| ?(?!'(?:s|t|re|ve|m|ll|d)\b)([^\s\p{L}\p{N}\p{M}])\1*"
)
_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL")
_JOINER, _SOLO, _DIGIT = 0, 1, 2


@dataclass(frozen=True)
class Tokens:
    """Arrays with one entry for each token of a text. Offsets count code points."""

    ids: Ints
    starts: Ints
    ends: Ints
    opens: NDArray[np.bool_]
    closes: NDArray[np.bool_]
    lines: Ints
    clauses: Ints
    layout: NDArray[np.int16]
    joints: Ints

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, part: slice) -> Tokens:
        return Tokens(*(getattr(self, item.name)[part] for item in fields(self)))


class Tokenizer:
    def __init__(self, path: Path) -> None:
        spec = json.loads(path.read_text(encoding="utf-8"))
        special = {token["content"]: token["id"] for token in spec["added_tokens"]}
        self.cls, self.sep, self.mask = special["[CLS]"], special["[SEP]"], special["[MASK]"]
        # Without added tokens, "[MASK]" in a document or a description is ordinary text.
        spec.update(added_tokens=[], post_processor=None, padding=None, truncation=None)
        self._pieces = tokenizers.Tokenizer.from_str(json.dumps(spec))
        self._pieces.pre_tokenizer = pre_tokenizers.Sequence(
            [
                pre_tokenizers.Split(tokenizers.Regex(_SOLITARY), "isolated"),
                pre_tokenizers.ByteLevel(add_prefix_space=False),
            ]
        )

    def ids(self, text: str) -> list[int]:
        return self._pieces.encode(_calm(text)).ids

    def document(self, text: str) -> Tokens:
        view, origin = _regular_spacing(text)
        encoding = self._pieces.encode(_calm(view))
        first, last = np.array(encoding.offsets, dtype=np.int64).reshape(-1, 2).T
        points = np.frombuffer(view.encode("utf-32-le", "surrogatepass"), dtype=np.uint32)
        distinct, inverse = np.unique(points, return_inverse=True)
        script, shape = np.array([_classify(chr(point)) for point in distinct.tolist()])[inverse].T
        printed = (origin >= 0) & (points != ord(" "))

        first = np.minimum(first + (points[first] == ord(" ")), last - 1)
        # Composing an accent with its letter can leave the accent outside the token's offsets.
        unjoined = np.append(np.flatnonzero(script != _JOINER), len(view))
        reach = unjoined[np.searchsorted(unjoined, last)]
        blank = ~printed[first]
        script = script[np.maximum.accumulate(np.where(script != _JOINER, np.arange(len(view)), 0))]
        edge = np.ones(len(view) + 1, dtype=bool)
        edge[1:-1] = (script[1:] != script[:-1]) | (script[1:] == _SOLO)
        is_start = np.zeros(len(view) + 1, dtype=bool)
        is_start[unjoined] = True
        # Several byte tokens can share one character: the first opens it and the last closes it.
        continues = np.append(False, (first[1:] == first[:-1]) & ~blank[:-1])
        opens = ~blank & ~continues & edge[first] & is_start[first]
        closes = ~blank & edge[reach] & (np.append(first[1:], len(view)) >= reach)

        shapes = np.where(blank, Shape.BLANK, shape[first])
        shouted = (shapes == Shape.CAPITAL) & (shape[np.minimum(first + 1, len(view) - 1)] == Shape.CAPITAL)
        shapes[shouted] = Shape.UPPER
        gaps = np.select(
            [points[first] == ord("\n"), points[first] == ord("|"), ~printed[first - 1] & ~continues],
            [Gap.LINE, Gap.CELL, Gap.SPACE],
            Gap.NONE,
        )
        lines, layout, joints = describe_layout(shapes, gaps)
        stops = np.isin(points[first], [ord("."), ord(";")]) & ~np.append(printed, False)[reach]
        stops |= (gaps == Gap.LINE) & ((last - first > 1) | np.append(False, gaps[:-1] == Gap.LINE))
        place = np.maximum.accumulate(np.maximum(origin, 0))
        return Tokens(
            ids=np.array(encoding.ids, dtype=np.int64),
            starts=place[first],
            ends=place[reach - 1] + 1,
            opens=opens,
            closes=closes,
            lines=lines,
            clauses=np.cumsum(stops) - stops,
            layout=layout,
            joints=joints,
        )


def _calm(text: str) -> str:
    """Words in capitals take twice the tokens and the model knows them less well. Keeps the length."""
    return _SHOUTED_WORD.sub(lambda word: word[0].capitalize(), _SURROGATE.sub("\ufffd", text))


def _regular_spacing(text: str) -> tuple[str, Ints]:
    """The text with one spelling for each kind of gap, and each character's offset (-1 if inserted)."""
    pieces, origins = [" "], [np.full(1, -1)]
    done, stop = len(text) - len(text.lstrip(_SPACES)), len(text.rstrip(_SPACES))
    for gap in _IRREGULAR_SPACE.finditer(text, done, stop):
        breaks = len(_LINE_BREAK.findall(gap[0]))
        wide = "\t" in gap[0] or "  " in gap[0]
        spelling = "\n" * min(breaks, 2) + " " if breaks else " | " if wide else " "
        pieces += [text[done : gap.start()], spelling]
        origins += [np.arange(done, gap.start()), np.full(len(spelling), -1)]
        done = gap.end()
    pieces.append(text[done:stop])
    origins.append(np.arange(done, stop))
    return "".join(pieces), np.concatenate(origins)


@cache
def _classify(character: str) -> tuple[int, int]:
    """A number that changes at a word edge, and the character's shape."""
    category = unicodedata.category(character)
    if category[0] == "M" or character == "\u200d":
        return _JOINER, Shape.LOWER
    if category[0] == "N":
        return _DIGIT, Shape.DIGIT
    if category[0] != "L":
        return _SOLO, Shape.PUNCTUATION
    script = unicodedata.name(character, "CJK").split()[0]
    if script.startswith(_UNSPACED_SCRIPTS):
        return _SOLO, Shape.LOWER
    return int.from_bytes(script[:4].encode()), Shape.CAPITAL if character.isupper() else Shape.LOWER
