"""A language as a table, walked by one token or by a whole vocabulary at once."""

from __future__ import annotations

import math
import threading
from collections import OrderedDict, defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from unmask.engine.writing.alphabet import PENDING, Ints, alphabet_of
from unmask.engine.writing.languages import Language
from unmask.engine.writing.regular import TooComplex

DEAD = 0
REMEMBERED_MOVES = 16_000_000  # tokens, over all states: 64 MB


class Moves(NamedTuple):
    """The legal tokens of one state, grouped by the state that they lead to."""

    tokens: Ints
    starts: Ints  # of each group
    states: Ints


class Automaton:
    """Reads bytes. Every state but DEAD can still reach the end of a string of the language."""

    def __init__(self, language: Language, most_states: float = math.inf) -> None:
        self._alphabet = alphabet_of(frozenset(language.charsets))
        rows, accepting = _explore(language, self._alphabet.examples, most_states)
        alive = _can_reach(rows, accepting)
        table = np.array(rows, np.int32)
        self._table = np.where(alive[table], table, DEAD).astype(np.int32)  # [character state, class]
        self._width = len(self._alphabet.emits)  # a state is a character state times this, plus a phase
        self._accepting = {state * self._width for state in accepting}
        self.start = self._width if alive[1] else DEAD

    def accepts(self, state: int) -> bool:
        return state in self._accepting

    def walk(self, state: int, piece: bytes) -> int:
        own, phase = divmod(state, self._width)
        emits, phases = self._alphabet.emits, self._alphabet.phases
        for byte in piece:
            own, phase = self._table.item(own, emits.item(phase, byte)), phases.item(phase, byte)
            if own == DEAD:
                return DEAD
        return own * self._width + phase if not phase or self._can_finish(own, phase) else DEAD

    def _can_finish(self, own: Any, phase: Any) -> Any:
        return (self._alphabet.ahead[phase] & (self._table[own] != DEAD)).any(-1)

    def walk_all(self, state: int, vocabulary: Vocabulary) -> Ints:
        """`walk` for every token, a byte at a time; most die at their first."""
        after = np.zeros(len(vocabulary.pieces), np.int32)
        tokens = np.flatnonzero(vocabulary.lengths)
        own, phase = (np.full(len(tokens), part, np.int32) for part in divmod(state, self._width))
        depth = 0
        while len(tokens):
            byte = vocabulary.data[vocabulary.offsets[tokens] + depth]
            own, phase = (
                self._table[own, self._alphabet.emits[phase, byte]],
                self._alphabet.phases[phase, byte],
            )
            depth += 1
            over = vocabulary.lengths[tokens] == depth
            inside = np.flatnonzero(over & (phase != 0))
            own[inside] *= self._can_finish(own[inside], phase[inside])
            alive = own != DEAD
            after[tokens[over & alive]] = (own * self._width + phase)[over & alive]
            going = alive & ~over
            tokens, own, phase = tokens[going], own[going], phase[going]
        return after


def _explore(language: Language, examples: list[str], most: float) -> tuple[list[list[int]], list[int]]:
    states = [None, language.start]
    numbers = {None: DEAD, language.start: 1}
    rows = [[DEAD] * (PENDING + 1 + len(examples))]
    while len(rows) < len(states):
        if len(states) > most:
            raise TooComplex
        state, row = states[len(rows)], [DEAD, len(rows)]
        for char in examples:
            after = language.step(state, char)
            row.append(numbers.setdefault(after, len(states)))
            if row[-1] == len(states):
                states.append(after)
        rows.append(row)
    return rows, [number for number, state in enumerate(states) if number and language.accepts(state)]


def _can_reach(rows: list[list[int]], goals: list[int]) -> Any:
    sources = defaultdict(list)
    for source, row in enumerate(rows):
        for target in set(row):
            sources[target].append(source)
    alive, waiting = np.zeros(len(rows), bool), list(goals)
    while waiting:
        if not alive[state := waiting.pop()]:
            alive[state] = True
            waiting += sources[state]
    return alive


class Vocabulary:
    """Each token's bytes. A special token has none, and no automaton allows it."""

    def __init__(self, pieces: Sequence[bytes]) -> None:
        self.pieces = pieces
        self.lengths = np.array([len(piece) for piece in pieces], np.int32)
        self.offsets = np.cumsum(self.lengths) - self.lengths
        self.data = np.frombuffer(b"".join(pieces), np.uint8)
        self._moves: OrderedDict[tuple[Automaton, int], Moves] = OrderedDict()
        self._remembered = 0
        self._lock = threading.Lock()

    def spell(self, tokens: Sequence[int]) -> bytes:
        return b"".join(self.pieces[token] for token in tokens)

    def moves(self, automaton: Automaton, state: int) -> Moves:
        with self._lock:
            moves = self._moves.pop((automaton, state), None)
            if moves is None:
                moves = _grouped(automaton.walk_all(state, self))
                self._remembered += len(moves.tokens) + 1000
                while self._moves and self._remembered > REMEMBERED_MOVES:
                    self._remembered -= len(self._moves.popitem(last=False)[1].tokens) + 1000
            self._moves[automaton, state] = moves
            return moves


def _grouped(after: Ints) -> Moves:
    tokens = np.flatnonzero(after).astype(np.int32)
    tokens = tokens[np.argsort(after[tokens], kind="stable")]
    states, starts = np.unique(after[tokens], return_index=True)
    return Moves(tokens, starts.astype(np.int32), states)


class Rule(Protocol):
    """Which rows of tokens a hole may hold. Whatever follows the token that ends a row is dropped."""

    start: int

    def step(self, state: int, token: int) -> int: ...

    def moves(self, state: int) -> Moves: ...

    def has_ended(self, state: int) -> bool: ...


class Spelling:
    """The rows that spell a string of an automaton."""

    def __init__(self, automaton: Automaton, vocabulary: Vocabulary) -> None:
        self._automaton, self._vocabulary = automaton, vocabulary
        self.start = automaton.start

    def step(self, state: int, token: int) -> int:
        piece = self._vocabulary.pieces[token]
        return self._automaton.walk(state, piece) if piece else DEAD

    def moves(self, state: int) -> Moves:
        return self._vocabulary.moves(self._automaton, state)

    def has_ended(self, state: int) -> bool:
        return self._automaton.accepts(state)


class UntilStop:
    """Any tokens but the banned ones, up to one that ends the turn."""

    start = 1
    _ENDED = 2

    def __init__(self, size: int, stops: Collection[int], banned: Collection[int]) -> None:
        self._after = np.full(size, self.start, np.int32)
        self._after[list(stops)], self._after[list(banned)] = self._ENDED, DEAD
        self._moves = _grouped(self._after)

    def step(self, state: int, token: int) -> int:
        return int(self._after[token])

    def moves(self, state: int) -> Moves:
        return self._moves

    def has_ended(self, state: int) -> bool:
        return state == self._ENDED
