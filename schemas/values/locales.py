"""What a locale says about numbers, dates and money, from Babel's CLDR data."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from unmask.schemas.errors import UsageError

if TYPE_CHECKING:
    from babel import Locale


class Conventions(NamedTuple):
    language: str
    decimal_mark: str
    day_first: bool
    year_first_mark: str | None  # the separator of short dates, if they begin with the year
    currency: str | None


@lru_cache(maxsize=256)
def load_locale(name: str) -> Locale:
    from babel import Locale, UnknownLocaleError

    try:
        return Locale.parse(name.strip().replace("-", "_"))
    except (ValueError, UnknownLocaleError):
        raise UsageError(
            f"--locale {name!r} is not a known locale; give a language and region, such as en_GB or de_DE"
        ) from None


@lru_cache(maxsize=256)
def conventions_of(name: str) -> Conventions:
    from babel.core import get_global

    locale = load_locale(name)
    short, long = (re.sub("'.*?'", "", locale.date_formats[size].pattern) for size in ("short", "long"))
    year_first = re.match(r"[G ]*y+(.)", short)
    # A locale that puts the year first shows its order of day and month in spelled dates.
    order = long if year_first else short
    likely = get_global("likely_subtags").get(locale.language, "")
    territory = locale.territory or likely.rpartition("_")[2]
    in_use = [
        code
        for code, _, until, tender in get_global("territory_currencies").get(territory, ())
        if tender and until is None
    ]
    return Conventions(
        language=locale.language,
        decimal_mark=locale.number_symbols["latn"]["decimal"],
        day_first=order.find("d") < order.find("M"),
        year_first_mark=year_first[1] if year_first else None,
        currency=in_use[0] if in_use else None,
    )


@lru_cache(maxsize=1)
def currency_codes() -> dict[str, bool]:
    """Every ISO 4217 code, and whether it is legal tender anywhere."""
    from babel.core import get_global

    codes = dict.fromkeys(get_global("all_currencies"), False)
    for currencies in get_global("territory_currencies").values():
        codes.update({code: True for code, _, until, tender in currencies if tender and until is None})
    return codes
