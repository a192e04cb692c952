"""The strings in which a regular expression finds a match.

What an automaton cannot express (lookaround, word boundaries, back references) is read as "anything", so
the language may be too large, never too small. Validation has the last word.
"""

from __future__ import annotations

import re
import sys
from bisect import bisect_right
from collections import defaultdict
from functools import cache, lru_cache
from typing import Any

import numpy as np
import regex

from unmask.engine.writing.languages import Charset

MAX_NODES = 20_000

_ANYTHING: Charset = (0,)
_FLAGS = re.compile(r"\(\?([aisu]+)\)")
_REPEAT = re.compile(r"(?:([*+?])|\{(\d+)\}|\{(\d*),(\d*)\})[?+]?")
_GROUP = re.compile(r"\((?:\?(?:[:>]|P?<\w+>|(?P<look><?[=!]))|(?![?*]))")
_ATOM = re.compile(
    r"\\[pPN]\{[^}]*\}|\\[pP]\w|\\x\w\w|\\u\w{4}|\\U\w{8}|\\0[0-7]{0,2}|\\[1-9]\d*|\\."
    r"|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]|.",
    re.DOTALL,
)
_ANCHORS = {"^": "start", r"\A": "start", "$": "end", r"\Z": "end", r"\z": "end"}
_SYMBOLS = {"*": (0, None), "+": (1, None), "?": (0, 1)}

Tree = tuple[Any, ...]
_NOTHING: Tree = ("all", [])
_ANY_TEXT: Tree = ("repeat", ("char", _ANYTHING), 0, None)


class TooComplex(Exception):
    """The rule cannot become an automaton of a reasonable size."""


@cache
def _every_character() -> str:
    return np.arange(sys.maxunicode + 1, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")


@lru_cache(maxsize=1024)
def _charset(atom: str, flags: str) -> Charset:
    """Asks the library that validates patterns, so that the two cannot disagree about a class."""
    if len(atom) == 1 and atom != "." and "i" not in flags:
        return ord(atom), ord(atom) + 1
    runs = regex.finditer(f"(?{flags}:{atom})+", _every_character())
    return tuple(edge for run in runs for edge in run.span())


class _Parser:
    def __init__(self, pattern: str) -> None:
        flags = _FLAGS.match(pattern)
        self._pattern = pattern
        self._flags, self._at = (flags[1], flags.end()) if flags else ("", 0)

    def _take(self, expression: re.Pattern[str]) -> re.Match[str] | None:
        if found := expression.match(self._pattern, self._at):
            self._at = found.end()
        return found

    def alternatives(self) -> Tree:
        """Reads up to and including the closing bracket, or to the end."""
        branches: list[list[Tree]] = [[]]
        while (char := self._pattern[self._at : self._at + 1]) not in ("", ")"):
            if char == "|":
                self._at += 1
                branches.append([])
            else:
                branches[-1].append(self._repeated(self._atom()))
        self._at += 1
        return "any", [("all", branch) for branch in branches]

    def _repeated(self, tree: Tree) -> Tree:
        if not (found := self._take(_REPEAT)):
            return tree
        symbol, count, least, most = found.groups()
        if symbol:
            return "repeat", tree, *_SYMBOLS[symbol]
        return "repeat", tree, int(count or least or 0), int(count or most) if count or most else None

    def _atom(self) -> Tree:
        if group := self._take(_GROUP):
            inner = self.alternatives()
            return _NOTHING if group["look"] else inner
        found = self._take(_ATOM)
        if found is None or found[0] in ("(", "{") or re.fullmatch(r"\\[GKLRXgkmM]", found[0]):
            raise TooComplex
        atom = found[0]
        if atom in _ANCHORS:
            return (_ANCHORS[atom],)
        if atom in (r"\b", r"\B"):
            return _NOTHING
        return _ANY_TEXT if re.match(r"\\[1-9]", atom) else ("char", _charset(atom, self._flags))


class Matching:
    """A state is the set of nodes that could read the next character, and whether the text may end here."""

    def __init__(self, pattern: str) -> None:
        self._reads: dict[int, Charset] = {}  # reading leads from a node to the next
        self._jumps: dict[int, list[tuple[int, str]]] = defaultdict(list)  # each with its anchor, if any
        self._count = 1
        try:
            tree = _Parser(pattern).alternatives()
            self._last = self._build(("all", [_ANY_TEXT, tree, _ANY_TEXT]), 0)
        except (RecursionError, regex.error):
            raise TooComplex from None
        self._steps: dict[tuple[Any, str], Any] = {}
        self.start: Any = self._state({0}, ("", "start"))
        self.charsets = set(self._reads.values())

    def _node(self, *sources: int, anchor: str = "") -> int:
        if self._count > MAX_NODES:
            raise TooComplex
        for source in sources:
            self._jumps[source].append((self._count, anchor))
        self._count += 1
        return self._count - 1

    def _build(self, tree: Tree, node: int) -> int:
        """Adds the tree after a node, and returns the node at its end."""
        match tree:
            case ("char", charset):
                self._reads[self._node(node)] = charset
                return self._node()
            case ("all", parts):
                for part in parts:
                    node = self._build(part, node)
                return node
            case ("any", branches):
                return self._node(*(self._build(branch, node) for branch in branches))
            case ("repeat", part, least, most):
                for _ in range(least):
                    node = self._build(part, node)
                if most is None:
                    loop = self._node(node)
                    self._jumps[self._build(part, loop)].append((loop, ""))
                    return self._node(loop)
                exits = [node]
                for _ in range(most - least):
                    exits.append(self._build(part, exits[-1]))
                return self._node(*exits)
        return self._node(node, anchor=tree[0])

    def _reach(self, nodes: set[int], anchors: tuple[str, ...]) -> set[int]:
        seen, waiting = set(nodes), list(nodes)
        while waiting:
            for target, anchor in self._jumps.get(waiting.pop(), ()):
                if anchor in anchors and target not in seen:
                    seen.add(target)
                    waiting.append(target)
        return seen

    def _state(self, nodes: set[int], anchors: tuple[str, ...]) -> tuple[frozenset[int], bool]:
        readers = frozenset(self._reach(nodes, anchors) & self._reads.keys())
        return readers, self._last in self._reach(nodes, (*anchors, "end"))

    def step(self, state: tuple[frozenset[int], bool], char: str) -> Any:
        if (state, char) not in self._steps:
            nodes = {node + 1 for node in state[0] if bisect_right(self._reads[node], ord(char)) % 2}
            self._steps[state, char] = self._state(nodes, ("",)) if nodes else None
        return self._steps[state, char]

    def accepts(self, state: tuple[frozenset[int], bool]) -> bool:
        return state[1]
