"""Word lists. A file in `words/` has `[sections]` of `key = first; second` lines; indented lines continue."""

from __future__ import annotations

from functools import cache
from importlib.resources import files

Section = dict[str, list[str]]


@cache
def load(name: str) -> dict[str, Section]:
    text = (files("unmask.engine.training.generators") / "words" / f"{name}.txt").read_text("utf-8")
    sections: dict[str, Section] = {}
    section: Section = {}
    for line in text.replace("\n  ", " ").splitlines():
        if line.startswith("["):
            section = sections[line.strip("[]")] = {}
        elif line and not line.startswith("#"):
            key, entries = line.split(" = ", 1)
            section[key] = [entry.strip() for entry in entries.split(";")]
    return sections
