"""Short descriptions and messages, composed of facts that are put in other words, negated or left out."""

from __future__ import annotations

from random import Random
from typing import Any

from unmask.engine.training.generators.facts import Fact, as_asked, read_facts, vary, write_value
from unmask.engine.training.generators.lexicon import load
from unmask.engine.training.generators.page import Page, plain
from unmask.engine.training.generators.questions import Labeller
from unmask.engine.training.generators.region import Region, pick_region


def statement(rng: Random) -> dict[str, Any]:
    page = Page(rng)
    region = pick_region(page, "english")
    domains = load("statements")
    domain = domains[page.pick(*(name for name in domains if not name.startswith("shared")))]
    for name in domain.get("use", []):
        domain = domains[f"shared {name}"] | domain
    facts = read_facts(page, domain, "fact ")
    stated = page.pick(0.55, 0.7, 0.8, 0.9)
    clauses = [clause for fact in page.shuffled(facts) for clause in _clauses(region, fact, stated)]
    if "aside" in domain:
        for aside in rng.sample(domain["aside"], page.pick(0, 0, 1, 2)):
            clauses.insert(rng.randint(0, len(clauses)), vary(page, aside))
    opening = vary(page, page.pick(*domain["open"]))
    for fact in facts:
        if f"<{fact.key}>" in opening:
            opening = opening.replace(f"<{fact.key}>", write_value(region, fact.values, fact.key))
    asked = [as_asked(page, fact) for fact in facts]
    return Labeller(page, _compose(page, opening, clauses), absent_share=0.27).row(asked)


def _clauses(region: Region, fact: Fact, stated: float) -> list[str]:
    page, asked = region.page, fact.question
    clauses = []
    said = not asked.nullable or page.chance(stated)
    if asked.options:
        if said:
            page.judged[fact.key] = option = page.pick(*asked.options)
            clauses.append(vary(page, page.pick(*fact.wordings[option])))
        elif "near" in fact.wordings and page.chance(0.5):
            clauses.append(vary(page, page.pick(*fact.wordings["near"])))
        return clauses
    if asked.many:
        other, *members = page.rng.sample(fact.values.split(" / "), page.rng.randint(2, 5))
        marked = [page.mark(fact.key, member) for member in members]
        value = page.pick(" and ", " and ", ", ").join(filter(None, [", ".join(marked[:-1]), marked[-1]]))
    else:
        value, other = (write_value(region, fact.values, key) for key in (fact.key, "other"))
    if said and "say" in fact.wordings:
        clauses.append(vary(page, page.pick(*fact.wordings["say"])).replace("{}", value))
    if "near" in fact.wordings and page.chance(0.3 if said else 0.55) and plain(other) != plain(value):
        clauses.append(vary(page, page.pick(*fact.wordings["near"])).replace("{}", other))
    return clauses


def _compose(page: Page, opening: str, clauses: list[str]) -> list[str]:
    style = page.rng.choices(["prose", "chat", "bullets"], [80, 10, 10])[0]
    if style == "bullets":
        bullet = page.pick("- ", "• ", "* ", "")
        return [_capital(opening), *(bullet + _capital(clause) for clause in clauses)]
    text = _capital(opening)
    joined = page.chance(0.5)
    for clause in clauses:
        if text.endswith("?"):
            text, joined = f"{text} {_capital(clause)}", False
        elif not joined and page.chance(0.45) and not clause.endswith("?"):
            text, joined = text + page.pick(" and ", ", and ", ", ", "; ", " - ") + clause, True
        else:
            clause = page.pick(*[""] * 14, "also, ") + clause
            gap = page.pick(*[". "] * 9, ".\n", ".\n\n")
            text, joined = text + gap + (clause if style == "chat" else _capital(clause)), False
    return [text + ("" if style == "chat" or text.endswith("?") else ".")]


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]
