"""The training sources, mixed by their shares of the tokens."""

from __future__ import annotations

import gzip
import json
import random
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from unmask.engine.training import recipe
from unmask.engine.training.generators import GENERATORS
from unmask.schemas.errors import UsageError

Row = dict[str, Any]
OWN_SETS = Path(__file__).with_name("data")
TYPICAL_TOKENS = 150  # of an example, until a source has been measured
VALIDATION_SHARE = 25  # one text in this many


def read_source(folder: Path, name: str) -> tuple[list[Row], list[Row]]:
    """Training rows and validation rows, split by text, without the rows of a public test split."""
    test_rows = json.loads((OWN_SETS / "test_rows.json").read_text()).get(name, [])
    excluded = {f"{name}-{number}" for number in test_rows}
    with gzip.open(folder / f"{name}.jsonl.gz", "rt", encoding="utf-8") as file:
        rows = [row for row in map(json.loads, file) if row.get("id") not in excluded]
    unanswered = {field for row in rows for field, value in row["record"].items() if value is None}
    if name in recipe.ALWAYS_ANSWER:
        unanswered.clear()
    parts: tuple[list[Row], list[Row]] = [], []
    for row in rows:
        held_out = zlib.crc32(row["text"].encode()) % VALIDATION_SHARE == 0
        if not held_out:
            row["needs_descriptions"] = name in recipe.NEED_DESCRIPTIONS
            row["unanswered"] = _nullable(row["schema"]) if name in recipe.SAY_NULLABLE else unanswered
        parts[held_out].append(row)
    return parts


class Corpus:
    """`seen` counts each source's examples and tokens so far, so that a later run goes on with new rows."""

    def __init__(self, folder: Path, seen: dict[str, dict[str, int]]) -> None:
        homes = {
            name: home
            for home in (OWN_SETS, folder)
            for name in recipe.FILE_SHARES
            if (home / f"{name}.jsonl.gz").is_file()
        }
        if folder not in homes.values():
            raise UsageError(f"{folder} holds none of the training sets, such as written.jsonl.gz")
        self._files = {name: read_source(home, name) for name, home in homes.items()}
        self._generators: dict[str, Callable[[random.Random], Row]] = {
            f"generated_{name}": make for name, make in GENERATORS.items()
        }
        self._shares = {name: recipe.FILE_SHARES[name] for name in homes}
        self._shares |= {f"generated_{name}": recipe.GENERATOR_SHARES[name] for name in GENERATORS}
        self._filler = [row["text"] for name in recipe.FILLER for row in self._files.get(name, [[]])[0]]
        self._seen = seen
        self._strangers = [
            (field, row["schema"]["properties"][field])
            for name in recipe.STRANGERS
            for row in self._files.get(name, [[]])[0]
            for field, value in row["record"].items()
            if value is None and _is_judged(row["schema"]["properties"][field])
        ]

    def draw(self) -> tuple[str, Row, random.Random]:
        """A source, its next row, and the seed for that row's noise. All follow from `seen` alone."""
        totals = {name: self._seen.get(name, {"examples": 0, "tokens": 0}) for name in self._shares}
        weights = [
            share * (totals[name]["examples"] + 1) / (totals[name]["tokens"] + TYPICAL_TOKENS)
            for name, share in self._shares.items()
        ]
        drawn = sum(counts["examples"] for counts in totals.values())
        (name,) = random.Random(drawn).choices(list(self._shares), weights)
        counts = self._seen.setdefault(name, totals[name])
        rng = random.Random(f"{name} {counts['examples']}")
        if name in self._generators:
            row = self._generators[name](rng)
            row["unanswered"] = _nullable(row["schema"])
        else:
            rows = self._files[name][0]
            row = rows[counts["examples"] % len(rows)]
        counts["examples"] += 1
        if self._strangers and name in recipe.MEET_STRANGERS and rng.random() < 0.2:
            row = _with_unanswered(row, *rng.choice(self._strangers))
        return name, self._vary(row, rng), rng

    def spend(self, name: str, tokens: int) -> None:
        self._seen[name]["tokens"] += tokens

    def validation(self, rows: int) -> Iterator[Row]:
        """Rows that are never trained on, about `rows` in all, in the proportions of the mix."""
        for name, share in self._shares.items():
            for index in range(max(1, share * rows // sum(self._shares.values()))):
                if name in self._generators:
                    row = self._generators[name](random.Random(f"validation {name} {index}"))
                    yield {"id": f"{name}-{index}", **{key: row[key] for key in ("text", "schema", "record")}}
                elif index < len(held_out := self._files[name][1]):
                    yield {**held_out[index], "id": f"{name}-{index}"}

    def _vary(self, row: Row, rng: random.Random) -> Row:
        text, luck = row["text"], rng.random()
        recased = text.upper() if luck < 0.06 else text.lower() if luck < 0.09 else text
        text = recased if len(recased) == len(text) else text
        if self._filler and "spans" not in row and len(text) > 300 and rng.random() < 0.02:
            before, after = (rng.sample(self._filler, rng.randint(0, 3)) for _ in range(2))
            text = "\n\n".join([*before, text, *after])
        elif "spans" not in row and rng.random() < 0.08:  # lines wrapped as on a page
            text = re.sub(rf"(.{{{rng.randint(60, 100)},}}?) ", "\\1\n", text)
        return {**row, "text": text}


def _is_judged(field: Row) -> bool:
    return "enum" in field or "boolean" in field.get("type", ())


def _with_unanswered(row: Row, name: str, field: Row) -> Row:
    """Adds a question from an unrelated document, which this one does not answer."""
    schema = {**row["schema"], "properties": {name: field, **row["schema"]["properties"]}}
    own = name in row["schema"]["properties"]
    return row if own else {**row, "schema": schema, "record": {name: None, **row["record"]}}


def _nullable(schema: Row) -> set[str]:
    return {name for name, field in schema["properties"].items() if "null" in field.get("type", ())}
