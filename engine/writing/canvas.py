"""The answer as the model sees it: indented JSON, written out, with a hole for each value."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from unmask.engine.writing import grammar
from unmask.engine.writing.automaton import Automaton, Spelling
from unmask.engine.writing.hole import Hole
from unmask.engine.writing.reading import read_hole
from unmask.engine.writing.writer import Limits, Writer
from unmask.schemas.findings import child_path
from unmask.schemas.plan import Array, Kind, Node, Slot, Struct
from unmask.schemas.record import Draft, Found

INDENT = "  "

# The masks that a hole starts with. Most tokenizers spend a token on each digit.
_WIDTH, _LIST_WIDTH, _GATE_WIDTH = 16, 32, 4
_WIDTHS = {Kind.DATETIME: 32, Kind.CURRENCY: 8}


@dataclass(eq=False)
class Blank:
    """A hole in its place. Without a `slot` it is a gate, which decides whether a list has another row."""

    path: str
    hole: Hole
    slot: Slot | None = None
    many: bool = False
    after: str = ""  # the scaffold up to the next blank
    written: bytes | None = None  # once the hole is done: what stands in its place
    found: list[Found] = field(default_factory=list)
    ids: list[int] | None = None  # of the scaffold; once the hole is done, of `written` too


class Canvas:
    """It is laid out only as far as its first undecided gate: what followed would give the answer away."""

    def __init__(self, root: Struct, writer: Writer, limits: Limits) -> None:
        self._writer, self._limits = writer, limits
        self._tree: Draft = {}
        self.blanks: list[Blank] = []
        self.overflow: str | None = None  # the complaint about a list that had more rows than the limit
        self.is_whole = False
        self._opening = ""
        self._pieces = self._object(root, self._tree, "", "")
        self._extend()
        self.opening = writer.tokenizer.encode(self._opening)

    def lay_out(self, ids: list[int]) -> list[tuple[Hole, int]]:
        """Appends the answer to `ids`, and returns each open hole with its position."""
        ids += self.opening
        holes = []
        for blank in self.blanks:
            if not blank.hole.done:
                holes.append((blank.hole, len(ids)))
                ids += self._writer.show(blank.hole)
            if blank.ids is None:
                blank.ids = self._encode(blank)
            ids += blank.ids
        return holes

    def settle(self) -> None:
        """Reads the holes that are newly done, and goes on past a gate that is."""
        for blank in self.blanks:
            if blank.hole.done and blank.written is None:
                blank.ids = None
                if blank.slot:
                    self._read(blank, blank.slot)
                else:
                    self._extend()

    def reopen(self, blank: Blank) -> None:
        assert blank.slot is not None
        blank.hole, blank.written, blank.ids = self._hole(blank.slot, blank.many), None, None

    def draft(self) -> Draft:
        return dict(_draft(self._tree))

    def _read(self, blank: Blank, slot: Slot) -> None:
        hole, vocabulary = blank.hole, self._writer.vocabulary
        if hole.ended:
            blank.written, blank.found = read_hole(slot, blank.many, hole.settled, vocabulary)
            return
        text = vocabulary.spell([pick.token for pick in hole.settled]).decode(errors="replace").lstrip(' "')
        problem = f"the model had not finished it after {len(hole.settled):,} tokens, the limit; ask for less"
        blank.written = b" null"
        blank.found = [Found(None, text, None, None, hole.confidence, problem, "value_too_long")]

    def _encode(self, blank: Blank) -> list[int]:
        encode = self._writer.tokenizer.encode
        if blank.written is None:
            return encode(blank.after.removeprefix(","))  # the hole's last token usually brings the comma
        # The model's own tokens stay, as they may be cached; its last may run into the scaffold.
        text = blank.written + blank.after.encode(errors="replace")
        kept = [pick.token for pick in blank.hole.settled[:-1]]
        start = self._writer.vocabulary.spell(kept)
        if text.startswith(start) and (rest := text[len(start) :])[:1].isascii():
            return kept + encode(rest.decode())
        return encode(text.decode())

    def _extend(self) -> None:
        for piece in self._pieces:
            if isinstance(piece, Blank):
                self.blanks.append(piece)
                if piece.slot is None:
                    return
            elif self.blanks:
                self.blanks[-1].after += piece
            else:
                self._opening += piece
        self.is_whole = True

    def _object(self, struct: Struct, tree: Draft, path: str, indent: str) -> Iterator[str | Blank]:
        yield from self._members(struct, tree, path, indent)
        yield f"\n{indent}}}"

    def _members(self, struct: Struct, tree: Draft, path: str, indent: str) -> Iterator[str | Blank]:
        yield "{"
        for index, node in enumerate(struct.fields):
            yield f"{',' if index else ''}\n{indent}{INDENT}{grammar.literal(node.name)}:"
            yield from self._value(node, tree, child_path(path, node.name), indent + INDENT)

    def _value(self, node: Node, tree: Draft, path: str, indent: str) -> Iterator[str | Blank]:
        inner = node.item if isinstance(node, Array) else node
        if isinstance(node, Slot) and node.kind is Kind.CONST:
            yield f" {grammar.literal(node.options[0])}"
        elif isinstance(inner, Slot):
            many = inner is not node
            tree[node.name] = Blank(path, self._hole(inner, many), inner, many)
            yield tree[node.name]
        elif inner is node:
            yield " "
            yield from self._object(inner, tree.setdefault(node.name, {}), path, indent)
        else:
            yield from self._rows(inner, tree.setdefault(node.name, []), path, indent)

    def _rows(self, row: Struct, rows: list[Draft], path: str, indent: str) -> Iterator[str | Blank]:
        yield (gate := self._gate(path, grammar.opening_automaton()))
        answer = self._answer(gate)
        goes_on = answer.startswith(b"[") and not answer.startswith(b"[]")
        gate.written = b" [" if goes_on else b" []"
        while goes_on:
            rows.append({})
            yield f"{',' if len(rows) > 1 else ''}\n{indent}{INDENT}"
            yield from self._members(row, rows[-1], f"{path}[{len(rows) - 1}]", indent + INDENT)
            yield f"\n{indent}{INDENT}"[:-1]
            yield (gate := self._gate(path, grammar.closing_automaton()))
            goes_on, gate.written = self._answer(gate).startswith(b"},"), b" }"
            if goes_on and len(rows) == self._limits.rows:
                goes_on = False
                self.overflow = (
                    f"{path}: the model went on after {len(rows):,} rows, the limit for this text; "
                    "unless it repeats itself, split the document"
                )
        if rows:
            yield f"\n{indent}]"

    def _gate(self, path: str, automaton: Automaton) -> Blank:
        rule = Spelling(automaton, self._writer.vocabulary)
        return Blank(path, Hole(rule, _GATE_WIDTH, _WIDTH, judged=True))

    def _answer(self, gate: Blank) -> bytes:
        return self._writer.vocabulary.spell([pick.token for pick in gate.hole.settled]).lstrip()

    def _hole(self, slot: Slot, many: bool) -> Hole:
        rule = Spelling(grammar.value_automaton(slot, many=many), self._writer.vocabulary)
        width = _LIST_WIDTH if many else _WIDTHS.get(slot.kind, _WIDTH)
        if slot.options and not many:
            width = min(width, 2 + max(len(grammar.literal(option)) for option in slot.options) // 2)
        limit = self._limits.list_tokens if many else self._limits.value_tokens
        return Hole(rule, width, limit, judged=bool(slot.options))


def _draft(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {name: _draft(child) for name, child in tree.items()}
    if isinstance(tree, list):
        return [_draft(row) for row in tree]
    return list(tree.found) if tree.many else next(iter(tree.found), None)
