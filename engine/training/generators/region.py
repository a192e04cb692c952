"""Names, addresses, dates and amounts as one country prints them, in one style for a whole page."""

from __future__ import annotations

from datetime import date, timedelta
from functools import cache

from babel.dates import format_date
from faker import Faker

from unmask.engine.training.generators.lexicon import load
from unmask.engine.training.generators.page import Page


@cache
def _faker(locale: str) -> Faker:
    fake = Faker(locale, use_weighting=False)
    # Some locales build these lists from sets, whose order changes from one process to the next.
    for provider in fake.get_providers():
        for name in ("cities", "first_names", "last_names"):
            if isinstance(values := getattr(provider, name, None), list | tuple):
                setattr(provider, name, sorted(values))
    return fake


class Region:
    def __init__(self, page: Page, locale: str) -> None:
        self.page = page
        self.locale = locale
        self.language = locale[:2]
        self.facts = load("regions")["any"] | load("regions")[locale]
        self.words = load("labels")["en"] | load("labels")[self.language]
        self.fake = _faker(self.fact("faker") if "faker" in self.facts else locale)
        self.fake.seed_instance(page.rng.getrandbits(32))
        self.today = date(2009, 1, 1) + timedelta(page.rng.randrange(6900))
        self.date_format = self.fact("dates")
        self.number_format = self.fact("numbers")
        self.scale = float(self.fact("scale"))
        self.decimals = int(self.fact("decimals"))
        self.sign = self.fact("currency")
        self.sign_after = self.language in ("de", "fr", "es", "it") and page.chance(0.8)
        self.sign_gap = " " if self.sign_after or self.sign[-1].isalpha() or page.chance(0.2) else ""
        self.tax_name = self.fact("tax")

    def fact(self, key: str) -> str:
        return self.page.pick(*self.facts[key])

    def word(self, key: str) -> str:
        return self.page.pick(*self.words[key]).replace("{tax}", self.tax_name)

    def code(self, key: str) -> str:
        return self.page.code(*self.facts[key])

    def person(self) -> str:
        return f"{self.fake.first_name()} {self.fake.last_name()}".strip()

    def brand(self) -> str:
        return "".join(self.page.pick(*load("goods")["names"][part]) for part in ("start", "end"))

    def company(self, trades: str = "trade", *, legal: float = 0.8) -> str:
        page, fake, trade = self.page, self.fake, self.word(trades)
        brand = self.brand()
        name = page.pick(
            f"{fake.last_name()} {trade}",
            f"{trade} {fake.last_name()}" if self.language != "en" else f"{fake.first_name()}'s {trade}",
            f"{fake.last_name()} & {fake.last_name()}",
            f"{brand} {trade}",
            f"{page.code('??', '???', '?&?', '?.?.')} {trade}",
            f"{page.pick(*load('goods')['names']['word'])} {page.pick(brand, fake.last_name(), trade)}",
            " ".join([*page.rng.sample(load("goods")["names"]["word"], 2), trade]),
            brand,
        )
        if not page.chance(legal):
            return name
        return f"{self.fact('legal')} {name}" if self.language == "id" else f"{name} {self.fact('legal')}"

    def address(self, owner: str, *, one_line: bool = False) -> str:
        page, fake = self.page, self.fake
        pattern = self.fact("address")
        if pattern == "whole":
            page.unclear.update((f"{owner}.city", f"{owner}.postcode"))
            parts = fake.address().replace("\n", ", ").split(", ")
            text = parts[0] + "".join(page.pick(", ", ", ", ",\n", "\n") + part for part in parts[1:])
        else:
            if "{city}" not in pattern:
                page.unclear.add(f"{owner}.city")
            text = pattern.replace("/", "\n").format(
                street=" ".join(fake.street_address().split()),
                city=page.mark(f"{owner}.city", fake.city().strip()),
                postcode=page.mark(f"{owner}.postcode", self.code("postcode")),
                state=self.fact("state"),
            )
        if page.chance(0.15):
            text = page.code(self.word("premises")) + page.pick(", ", "\n") + text
        if page.chance(0.15):
            text += page.pick(", ", "\n") + self.fact("country")
        if one_line:
            text = text.replace(",\n", "\n").replace("\n", page.pick(", ", ", ", ", ", " ", " - ", " · "))
        return page.mark(f"{owner}.address", text)

    def date(self, days: int = 0) -> str:
        return format_date(self.today + timedelta(days), self.date_format, locale=self.language)

    def time(self) -> str:
        page = self.page
        hour, rest = page.rng.randint(7, 22), f":{page.rng.randrange(60):02}"
        rest += f":{page.rng.randrange(60):02}" if page.chance(0.35) else ""
        if self.language == "en" and page.chance(0.4):
            return f"{hour % 12 or 12}{rest} {'AM' if hour < 12 else 'PM'}"
        return f"{hour:02}{rest}"

    def price(self, low: float, high: float) -> float:
        value = low * (high / low) ** self.page.rng.random() * self.scale
        if self.scale >= 1000:
            return max(round(value / 500), 1) * 500
        return round(value, min(self.decimals, self.page.pick(0, 1, 2, 2))) or 1

    def number(self, value: float, decimals: int | None = None) -> str:
        text = f"{value:,.{self.decimals if decimals is None else decimals}f}"
        group, point = self.number_format[1:-4], self.number_format[-1]
        return text.translate({ord(","): group, ord("."): point})

    def short_number(self, value: float) -> str:
        return f"{value:g}".replace(".", self.number_format[-1])

    def money(self, key: str, value: float, *, signed: bool = False) -> str:
        amount = self.page.mark(key, self.number(value))
        if not signed:
            return amount
        sign = self.page.mark("currency", self.sign)
        return f"{amount} {sign}" if self.sign_after else f"{sign}{self.sign_gap}{amount}"


def pick_region(page: Page, use: str) -> Region:
    return Region(page, page.pick(*load("regions")["mix"][use]))
