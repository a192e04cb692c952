"""Documents with rows (as a grid, as blocks or as prose), and forms with boxes to tick."""

from __future__ import annotations

import re
from dataclasses import replace
from random import Random
from typing import Any

from unmask.engine.training.generators.facts import Fact, as_asked, read_facts, vary, write_value
from unmask.engine.training.generators.lexicon import Section, load
from unmask.engine.training.generators.page import Page
from unmask.engine.training.generators.questions import Labeller, question
from unmask.engine.training.generators.region import Region, pick_region

_BOXES = [("[x]", "[ ]"), ("[X]", "[ ]"), ("☒", "☐"), ("☑", "☐"), ("(x)", "( )"), ("●", "○")]
_NO_MARK = "_"


def table(rng: Random) -> dict[str, Any]:
    page = Page(rng)
    region = pick_region(page, "english")
    is_form = page.chance(0.25)
    domain = page.pick(*load("forms" if is_form else "tables").values())
    facts = read_facts(page, domain, "top ")
    title = page.pick(*domain["title"])
    lines = [title.upper() if page.chance(0.3) else title]
    asked = [as_asked(page, fact) for fact in facts]
    if "issuer" in domain:
        issuer = write_value(region, domain["issuer"][0], "issuer")
        lines.insert(page.pick(0, 0, 1), issuer)
        asked.append(question("issuer", domain["issuer"][1:]))
    if is_form:
        lines += _form(region, facts)
    else:
        shown = [fact for fact in facts if page.chance(0.75)]
        cut = page.pick(len(shown), rng.randint(0, len(shown)))
        columns = read_facts(page, domain, "col ")
        count = rng.randint(10, 20) if page.chance(1 / 12) else rng.randint(3, 7)
        rows, count = _rows(region, domain, columns, count)
        gap = [""] * page.chance(0.6)
        lines += [*_labelled(region, shown[:cut]), *gap, *rows, *gap, *_labelled(region, shown[cut:])]
        wanted = [as_asked(page, column) for column in columns]
        asked.append(replace(question("rows", domain["rows"], columns=wanted, rows=count), weight=1000))
    if page.chance(0.5):
        lines.append(page.pick(*domain["note"], "Page 1 of 1"))
    return Labeller(page, lines, upper=page.chance(0.06), noise=page.pick(*[0.0] * 11, 0.015)).row(asked)


def _label(page: Page, fact: Fact) -> str:
    name = page.pick(*fact.question.names)
    return name[0].upper() + name[1:]


def _labelled(region: Region, facts: list[Fact]) -> list[str]:
    page = region.page
    pairs = [(_label(page, fact), write_value(region, fact.values, fact.key)) for fact in facts]
    return page.pairs(pairs, "inline", "inline", "wide", "wide", "two", "under", "stacked")


def _form(region: Region, facts: list[Fact]) -> list[str]:
    page = region.page
    on, off = page.pick(*_BOXES)
    blank, box_first = page.pick("________", "-", "N/A", "........"), page.chance(0.8)
    pairs, boxes = [], []

    def ticks(choices: list[tuple[str, bool]]) -> list[str]:
        return [
            " ".join([on if ticked else off, text][:: 1 if box_first else -1]) for text, ticked in choices
        ]

    for fact in page.shuffled(facts) if page.chance(0.3) else facts:
        asked, label = fact.question, _label(page, fact)
        if page.chance(0.15):
            continue
        if asked.many:
            offered = page.rng.sample(fact.values.split(" / "), 4)
            chosen = [page.chance(0.5) for _ in offered]
            marked = [(page.mark(fact.key, o) if c else o, c) for o, c in zip(offered, chosen, strict=True)]
            boxes.append(page.pick(" ", "  ", "\n").join([label + ":", *ticks(marked)]))
        elif not asked.options:
            pairs.append((label, blank if page.chance(0.1) else write_value(region, fact.values, fact.key)))
        else:
            page.judged[fact.key] = answer = page.pick(*asked.options)
            printed = {option: page.pick(*fact.wordings[option]) for option in asked.options}
            if isinstance(answer, bool) and page.chance(0.35):
                boxes += ticks([(label, answer)])
            elif page.chance(0.4):
                pairs.append((label, printed[answer]))
            else:
                if page.chance(0.12):
                    page.judged[fact.key] = answer = None
                choices = ticks([(text, option == answer) for option, text in printed.items()])
                boxes.append(page.cells(label + ":", *choices))
    return [*page.pairs(pairs, "inline", "inline", "wide", "wide", "two", "under", "stacked"), *boxes]


def _rows(region: Region, domain: Section, columns: list[Fact], count: int) -> tuple[list[str], int]:
    page = region.page
    layout = page.pick(*["grid"] * 5, "labelled", *["worded"] * (5 if "worded" in domain else 0))
    readings = page.shuffled(domain.get("readings", []))
    count = min(count if layout == "grid" else min(count, 5), len(readings) or count)
    if layout == "worded":
        wordings = domain["worded"] if page.chance(0.4) else [page.pick(*domain["worded"])]
        lines = []
        for index in range(count):
            wording = vary(page, page.pick(*wordings)).replace(" // ", "\n")
            cells = _cells(region, [c for c in columns if f"<{c.key}>" in wording], index, [], bare=False)
            lines.append(_fill(wording, cells))
        if any("\n" in line for line in lines):
            return [page.pick("\n", "\n\n").join(lines)], count
        return [page.pick(" ", "\n", "\n- ").join(["", *lines]).strip()], count
    # A judged column that may not be null needs its mark on the page.
    shown = [c for c in columns if c is columns[0] or c.question.options or page.chance(0.8)]
    if page.chance(0.35):
        moved = shown.pop(page.rng.randrange(len(shown)))
        shown.insert(page.rng.randint(0, len(shown)), moved)
    headings = [_label(page, column) for column in shown]
    bare, numbered, dash = page.chance(0.6), page.chance(0.2), page.pick("", "-", "–", "n/a")
    lines = [page.cells(*["#"] * numbered, *headings)] if layout == "grid" else []
    for index in range(count):
        reading = readings[index].split(", ") if readings else []
        cells = _cells(region, shown, index, reading, bare=bare)
        for column in shown[2:]:
            if column is not columns[0] and not column.question.options and not reading and page.chance(0.04):
                # An empty cell leaves no trace, so it would be unclear which of its neighbours is missing.
                cells[column.key] = dash if dash or column is shown[-1] else "-"
        if layout == "grid":
            lines.append(page.cells(*[str(index + 1)] * numbered, *cells.values()))
        else:
            pairs = [pair for pair in zip(headings, cells.values(), strict=True) if pair[1]]
            lines += [*page.pairs(pairs, "two" if numbered else "inline"), ""]
    return lines, count


def _fill(wording: str, cells: dict[str, str]) -> str:
    return re.sub(r"<(\w+)>", lambda match: cells[match[1]], wording)


def _cells(
    region: Region, columns: list[Fact], index: int, reading: list[str], *, bare: bool
) -> dict[str, str]:
    """One row. A reading is a name, a unit and the two ends of its normal range."""
    page, cells = region.page, {}
    side = page.pick(0, 0, 0, 1, 2)
    for column in columns:
        key, options = f"rows[{index}].{column.key}", column.question.options
        if options:
            # With a reading, the options are written in the order: within, above, below.
            page.judged[key] = option = list(column.wordings)[side] if reading else page.pick(*options)
            marks = column.wordings[option]
            mark = marks[page.mark_style % len(marks)]
            cells[column.key] = "" if mark == _NO_MARK else mark
        elif column.values.startswith("@reading"):
            cells[column.key] = page.mark(key, _reading(region, reading, side)[column.values.split()[1]])
        else:
            cells[column.key] = write_value(region, column.values, key, bare=bare)
    return cells


def _reading(region: Region, reading: list[str], side: int) -> dict[str, str]:
    name, unit, low, high = reading
    start, end = float(low), float(high)
    bounds = [(start, end), (end * 1.08, end * 1.5), (start * 0.5, start * 0.9)][side]
    value = region.number(region.page.rng.uniform(*bounds), len(low.partition(".")[2]))
    gap = (" - ", "-", "–")[region.page.mark_style % 3]
    return {"name": name, "unit": unit, "value": value, "range": f"{low}{gap}{high}"}
