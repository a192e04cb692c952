"""The names of months, weekdays and days of the month."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from unmask.schemas.values.folding import WORD, fold
from unmask.schemas.values.locales import load_locale
from unmask.schemas.values.number_lexicon import ENGLISH_ORDINALS

_LOCALES = "en de de_AT fr es it pt nl ca sv da nb fi pl cs sk hr sl hu ro el tr ru uk bg lt lv et id"
# Spellings in common use that CLDR lacks.
_MORE_MONTHS = {
    "en": {"sept": 9, "febr": 2},
    "de": {"mrz": 3, "maerz": 3, "jaenner": 1, "feber": 2},
    "fr": {"fev": 2, "aou": 8, "jul": 7},
    "es": {"setiembre": 9, "set": 9},
    "id": {"agt": 8, "nop": 11},
}
_ROMAN_MONTHS = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii")

ROMAN_MONTHS = {name: month for month, name in enumerate(_ROMAN_MONTHS, 1)}
DAY_WORDS = {name: day for name, day in ENGLISH_ORDINALS.items() if day <= 30} | {
    f"{tens}{gap}{name}": base + day
    for tens, base in (("twenty", 20), ("thirty", 30))
    for gap in "- "
    for name, day in ENGLISH_ORDINALS.items()
    if day < 10 and base + day <= 31
}
DAY_WORDS |= dict.fromkeys(("premier", "primero", "primo", "primeiro", "ersten"), 1)


class CalendarNames(NamedTuple):
    """Folded name, then language, then the month from 1 or the weekday from Monday as 0."""

    months: dict[str, dict[str, int]]
    weekdays: dict[str, dict[str, int]]


@lru_cache(maxsize=16)
def calendar_names(extra_locale: str | None) -> CalendarNames:
    names = CalendarNames({}, {})
    for locale in map(load_locale, [*_LOCALES.split(), *filter(None, [extra_locale])]):
        for table, source in ((names.months, locale.months), (names.weekdays, locale.days)):
            for context in ("format", "stand-alone"):
                for width in ("wide", "abbreviated"):
                    for number, printed in source[context][width].items():
                        # Catalan months come with their preposition, Portuguese weekdays with "-feira".
                        name = fold(printed).removeprefix("de ").removeprefix("d'").removesuffix("-feira")
                        name = name.rstrip(".")
                        if WORD.fullmatch(name) and len(name) >= (3 if table is names.months else 2):
                            table.setdefault(name, {})[locale.language] = number
    for language, months in _MORE_MONTHS.items():
        for name, month in months.items():
            names.months.setdefault(name, {})[language] = month
    for name, weekday in (("tues", 1), ("weds", 2), ("thur", 3), ("thurs", 3)):
        names.weekdays.setdefault(name, {})["en"] = weekday
    return names


def meanings(by_language: dict[str, int], languages: tuple[str, ...]) -> set[int]:
    """What a name can stand for: "listopada" is November in Polish and October in Croatian."""
    for language in (*languages, "en"):
        if language in by_language:
            return {by_language[language]}
    return set(by_language.values())
