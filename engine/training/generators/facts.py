"""The facts of a domain, as `words/tables.txt`, `forms.txt` and `statements.txt` state them.

A copied fact is `key = values; name; name; > description`, where values are `a / b / c` or a maker such as
`@int 1 9 kg`. `+key` is a list of them. `?key` is judged and may be unstated, `!key` is always stated. These
have no values, but entries `option/synonym: wording | wording`. `say:` words a copied fact, and `near:` a
near miss.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from unmask.engine.training.generators.lexicon import Section, load
from unmask.engine.training.generators.page import Page
from unmask.engine.training.generators.questions import Question, question
from unmask.engine.training.generators.region import Region

_MAKERS: dict[str, Callable[[Region], str]] = {
    "person": Region.person,
    "first": lambda region: region.fake.first_name().strip(),
    "company": lambda region: region.company(legal=0.5),
    "eatery": lambda region: region.company("eatery", legal=0),
    "brand": Region.brand,
    "city": lambda region: region.fake.city().strip(),
    "country": lambda region: region.fake.country(),
    "street": lambda region: " ".join(region.fake.street_address().split()),
    "address": lambda region: region.address("other", one_line=True),
    "job": lambda region: region.fake.job().split(",")[0],
    "email": lambda region: region.fake.free_email(),
    "phone": lambda region: region.code("phone"),
    "time": lambda region: re.sub(r"(:\d\d):\d\d", r"\1", region.time()),
    "ware": lambda region: region.page.pick(*load("goods")["en"]["wares"]),
    "dish": lambda region: region.page.pick(*load("goods")["en"]["dishes"]),
}


@dataclass(frozen=True)
class Fact:
    question: Question
    values: str
    # Wordings by option, or under "say" and "near".
    wordings: dict[Any, list[str]]

    @property
    def key(self) -> str:
        return self.question.key


def read_facts(page: Page, section: Section, prefix: str) -> list[Fact]:
    """The facts whose keys start with `prefix`, each with one spelling of its options."""
    return [
        _read_fact(page, key.removeprefix(prefix), entries)
        for key, entries in section.items()
        if key.startswith(prefix)
    ]


def _read_fact(page: Page, key: str, entries: list[str]) -> Fact:
    judged = key[0] in "?!"
    values, entries = ("", entries) if judged else (entries[0], entries[1:])
    names: list[str] = []
    wordings: dict[Any, list[str]] = {}
    spelling = page.rng.randrange(6)
    for entry in entries:
        if entry[0] == ">" or ": " not in entry:
            names.append(entry)
            continue
        head, body = entry.split(": ", 1)
        synonyms = head.split("/")
        head = synonyms[spelling % len(synonyms)]
        option = int(head) if head.isdigit() else {"yes": True, "no": False}.get(head, head)
        wordings[option] = body.split(" | ")
    options = [option for option in wordings if option not in ("say", "near")]
    if options and isinstance(options[0], str) and page.chance(0.5):
        options = page.shuffled(options)
    asked = question(key.lstrip("?!+"), names, options=options, nullable=key[0] != "!", many=key[0] == "+")
    return Fact(asked, values, wordings)


def as_asked(page: Page, fact: Fact) -> Question:
    """A number is copied without its unit, so its field's name often carries the unit."""
    maker, *arguments = fact.values.split() or [""]
    if maker in ("@int", "@dec") and len(arguments) == 3 and arguments[2].isalpha() and page.chance(0.6):
        unit = arguments[2].lower()
        return replace(
            fact.question, names=[n if unit in n.lower() else f"{n} {unit}" for n in fact.question.names]
        )
    return fact.question


def write_value(region: Region, values: str, key: str, *, bare: bool = False) -> str:
    """A value marked as `key`, with its unit or currency sign unless `bare`."""
    page = region.page
    if not values.startswith("@"):
        return page.mark(key, page.pick(*values.split(" / ")))
    maker, _, rest = values[1:].partition(" ")
    if maker == "code":
        return page.mark(key, page.code(*rest.split(" / ")))
    if maker in _MAKERS:
        text = _MAKERS[maker](region)
        return page.mark(key, page.pick(*rest.split(" / ")).replace("_", text) if rest else text)
    first, last, *unit = rest.split()
    low, high = float(first), float(last)
    if maker == "date":
        return page.mark(key, region.date(page.rng.randint(int(low), int(high))))
    if maker == "money":
        return region.money(key, region.price(low, high), signed=not bare)
    if maker == "price":
        sign = page.mark("currency", region.sign)
        return sign + region.sign_gap + page.mark(key, region.number(max(region.price(low, high), 1), 0))
    if maker == "int":
        number = page.rng.randint(int(low), int(high))
        text = region.number(number, 0) if number > 9999 else str(number)
    else:
        text = region.number(page.rng.uniform(low, high), 1)
    suffix = "" if bare or not unit else unit[0] if unit[0] == "%" else f" {unit[0]}"
    return page.mark(key, text) + suffix


def vary(page: Page, wording: str) -> str:
    """Chooses among each `[this/that]`."""
    chosen = re.sub(r"\[([^\]]*/[^\]]*)\]", lambda match: page.pick(*match[1].split("/")), wording)
    return " ".join(chosen.split())
