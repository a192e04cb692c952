"""Messages rated on integer scales. The qualities vary apart, so that a kind word does not raise them all."""

from __future__ import annotations

from random import Random
from typing import Any

from unmask.engine.training.generators.lexicon import load
from unmask.engine.training.generators.page import Page
from unmask.engine.training.generators.questions import Labeller, question
from unmask.engine.training.generators.region import pick_region

_STATED = {"urgency": 0.9, "satisfaction": 0.65, "severity": 0.3}
_SCALES = ((1, 3), (1, 3), (1, 5), (1, 5), (0, 2), (0, 4))


def scales(rng: Random) -> dict[str, Any]:
    page, words = Page(rng), load("scales")
    region = pick_region(page, "english")

    def say(section: str, key: str) -> str:
        return page.pick(*words[section][key][0].split(" | "))

    clauses, asked = [say("opening", "subject")], [question("writer", ["writer", "sender", "name", "from"])]
    for quality in page.some(**_STATED) or ["urgency"]:
        level, (low, high) = page.pick("low", "low", "middle", "high", "high"), page.pick(*_SCALES)
        inward = int(high - low > 2 and page.chance(0.3))
        page.judged[quality] = {"low": low + inward, "middle": (low + high) // 2, "high": high - inward}[
            level
        ]
        clauses.insert(rng.randint(1, len(clauses)), say(quality, level))
        names = [name.format(low=low, high=high) for name in words[quality]["names"]]
        asked.append(question(quality, names, options=range(low, high + 1), nullable=False))
    parts = [clause[0].upper() + clause[1:] + "." * (clause[-1] != "!") for clause in clauses]
    if page.chance(0.3):
        parts.insert(0, say("opening", "greeting"))
    if page.chance(0.4):
        parts += [say("opening", "closing"), page.mark("writer", region.person())]
    if page.chance(0.5):
        parts.append(f"(Ref. {page.code('%####', '??-%###')})")
    return Labeller(page, [" ".join(parts)]).row(asked)
