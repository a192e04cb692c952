"""Till receipts of shops and restaurants."""

from __future__ import annotations

import math
from random import Random
from typing import Any

from unmask.engine.training.generators.lexicon import load
from unmask.engine.training.generators.page import Page
from unmask.engine.training.generators.questions import Labeller, Question, question, questions
from unmask.engine.training.generators.region import Region, pick_region

# q quantity, n name, u unit price, a amount, c code, / a new line, ~ a space inside a cell.
_LINE_SHAPES = [
    "n a", "n a", "q n a", "q~n a", "q~n a", "q~x~n a", "qx~n a", "n q a", "n xq a", "q n u a", "n q u a",
    "n u q a", "n / q~x~u a", "n / q~@~u a", "n / u~x~q a", "n a / q~@~u", "n a / q~x~u", "q~x~u / n a",
    "c n a", "n c a", "c~n / q u a", "n / c q u a", "c q u a / n", "q~n @u a", "n / q a", "q n / a",
]  # fmt: skip
_COLUMNS = {"q": "quantity", "n": "name", "u": "unit_price", "a": "amount", "c": "code"}


def receipt(rng: Random) -> dict[str, Any]:
    page = Page(rng)
    region = pick_region(page, "receipt")
    dining, fragment = page.chance(0.5), page.chance(0.2)
    count = rng.randint(10, 22) if page.chance(1 / 12) else page.pick(1, 2, 2, 3, 3, 4, 4, 5, 6, 7)
    rule = [page.pick("-", "=", "*", "- ") * rng.randint(6, 16) + "-"] if page.chance(0.3) else []
    items, subtotal, units = _items(region, count, dining)
    lines = [*items, *rule, *_totals(region, subtotal, units, dining)]
    if not fragment:
        details = _details(region, dining)
        cut = page.pick(len(details), len(details), rng.randint(0, len(details)))
        lines = [*_header(region, dining), *rule, *details[:cut], *rule, *lines, *details[cut:]]
        lines += _footer(region)
    fields = load("fields")
    columns = questions(fields["receipt item"])
    asked = [*questions(fields["receipt"]), *_payment_question(page)]
    if count <= 12:
        asked.append(question("items", fields["lists"]["receipt"], columns=columns, rows=count))
    labeller = Labeller(page, lines, upper=page.chance(0.4), noise=page.pick(0, 0, 0, 0.01, 0.03))
    return labeller.row(asked, fields["groups"])


def _header(region: Region, dining: bool) -> list[str]:
    page, word = region.page, region.word
    name = page.mark("seller.name", region.company("eatery" if dining else "shop", legal=0.5))
    lines = [word("greeting")] if page.chance(0.2) else []
    if page.chance(0.08):
        lines.append(page.pick(region.person().lower(), page.code("#####", "?###")))
    registration = page.mark("seller.registration", region.code("registration"))
    if page.chance(0.12):
        lines.append(f"{name} ({registration})")
    else:
        lines.append(name)
        if page.chance(0.25):
            lines.append(page.pick(f"({registration})", page.pair(word("registration"), registration)))
    if page.chance(0.15):
        lines.append(word("slogan"))
    contacts = [
        (word(key), page.mark(f"seller.{key}", region.code("phone" if key == "fax" else key)))
        for key in page.some(phone=0.7, fax=0.2, tax_id=0.55)
    ]
    if contacts and contacts[-1][0] and page.chance(0.15):
        lines.append(page.pair(*contacts.pop()))
    if page.chance(0.9):
        lines.append(region.address("seller", one_line=page.chance(0.2)))
    lines += page.pairs(contacts, "inline", "inline", "two")
    if page.chance(0.15):
        lines.append(page.mark("seller.website", f"www.{region.fake.domain_name()}"))
    return lines + ([word("receipt_title")] if page.chance(0.4) else [])


def _details(region: Region, dining: bool) -> list[str]:
    page = region.page
    values = {
        "receipt_number": page.code("####", "%#####", "??########", "###-##-#####", "?-%####", "##/%####"),
        "cashier": page.pick(region.fake.first_name(), region.person()).strip(),
        "till": page.code("%", "0%", "00%", "T%"),
        "table": page.code("%", "%#", "?%"),
        "guests": page.code("%"),
        "member": page.code("%#######", "?######", "****####"),
        "customer": region.person(),
    }
    keys = page.some(receipt_number=0.8, cashier=0.55, till=0.35, member=0.12, customer=0.1)
    keys += page.some(table=0.6, guests=0.35) if dining else []
    pairs = [(region.word(key), page.mark(key, values[key])) for key in keys]
    day = page.mark("date", region.date()) if page.chance(0.93) else ""
    time = page.mark("time", region.time()) if page.chance(0.8) else ""
    if page.chance(0.35):
        pairs += [(region.word(key), value) for key, value in (("date", day), ("time", time)) if value]
        return page.pairs(page.shuffled(pairs), "inline", "wide", "two", "two", "under")
    if day:
        pairs.append((page.pick("", "", region.word("date")), f"{day} {time}".strip()))
    return page.pairs(page.shuffled(pairs), "inline", "wide", "two")


def _items(region: Region, count: int, dining: bool) -> tuple[list[str], float, int]:
    page, goods = region.page, load("goods")
    shape = page.pick(*_LINE_SHAPES)
    kind = "dishes" if dining else page.pick("groceries", "groceries", "wares")
    local = goods.get(region.locale, goods[region.language])
    names = local.get(kind, goods["en"][kind])
    names = names + goods["en"][kind] if len(names) < count or page.chance(0.15) else names
    signed, flags, terse = page.chance(0.15), page.chance(0.25) and not dining, page.chance(0.2)
    singles_bare = "/ q~" in shape.partition("a")[2] or (shape == "q~x~u / n a")
    quantity_decimals = page.pick(0, 0, 0, 0, 0, 0, 2) if "x" not in shape else 0
    lines = []
    if page.chance(0.4):
        lines.append(page.cells(*(region.word(f"h_{_COLUMNS[c]}") for c in shape if c in _COLUMNS)))
    subtotal, units = 0.0, 0
    for index, base in enumerate(page.rng.sample(names, count)):
        key = f"items[{index}]."
        quantity = page.pick(1, 1, 1, 1, 2, 2, 3, 4, page.rng.randint(1, 12))
        price = region.price(0.8, 60 if kind == "wares" else 22)
        name = " ".join(w[: page.rng.randint(4, 6)] for w in base.split()) if terse else base
        if page.chance(0.3):
            name += " " + page.pick(*goods["sizes"][kind])
        if kind != "dishes" and page.chance(0.25):
            name = f"{region.brand()} {name}"
        values = {
            "q": page.mark(key + "quantity", region.number(quantity, quantity_decimals)),
            "n": page.mark(key + "name", name),
            "u": region.money(key + "unit_price", price, signed=signed),
            "a": region.money(key + "amount", price * quantity, signed=signed),
            "c": page.mark(key + "code", page.code("%###", "%#####", "%############", "??####")),
            "~": " ",
        }
        values["a"] += " " + page.pick("A", "B", "T", "S", "Z", "*") if flags else ""
        for line in ("n a" if singles_bare and quantity == 1 else shape).split(" / "):
            lines.append(page.cells(*("".join(values.get(c, c) for c in cell) for cell in line.split())))
        if dining and page.chance(0.12):
            lines.append(page.pick("- ", "  ", "* ", "+ ") + page.mark(key + "note", region.word("modifier")))
        subtotal += price * quantity
        units += quantity
        if not dining and page.chance(0.06):
            saving = round(price * 0.2, region.decimals)
            lines.append(page.cells(region.word("discount"), region.money(key + "discount", -saving)))
            subtotal -= saving
            page.unclear.add("discount")
    if "u" not in shape or singles_bare:
        # With one of a thing, its only price is its unit price too.
        page.unclear.add("items.unit_price")
    return lines, subtotal, units


def _totals(region: Region, subtotal: float, units: int, dining: bool) -> list[str]:
    page, word = region.page, region.word
    signed = page.pick(0, 0, 0, 1, 2)
    pairs: list[tuple[str, str]] = []

    def add(key: str, value: float, label: str = "") -> float:
        value, label = round(value, region.decimals), label or word(key)
        if signed == 0 and key == "total" and page.chance(0.25):
            label += " " + page.pick("{}", "({})").format(page.mark("currency", region.sign))
        pairs.append(
            (label, region.money(key, value, signed=signed == 2 or (signed == 1 and key == "total")))
        )
        return value

    rate = float(region.fact("rates"))
    rate_text = page.mark("tax_rate", region.short_number(rate)) + page.pick("%", "%", " %")
    tax_label = word("tax") + page.pick("", f" {rate_text}", f" ({rate_text})", f" @ {rate_text}")
    taxing = page.pick(
        "added", "added" if region.language in ("en", "id") else "included", "included", "none"
    )
    extras = page.some(discount=0.22, service=0.35 * dining, rounding=0.2 * (region.decimals == 2))
    if (extras or taxing == "added" or page.chance(0.3)) and page.chance(0.92):
        add("subtotal", subtotal)
    total = subtotal
    if "discount" in extras:
        percent, sign = page.pick(5, 10, 15, 20, 25), page.pick(-1, 1)
        label = word("discount") + page.pick("", f" {percent}%")
        total -= abs(add("discount", sign * subtotal * percent / 100, label))
    if "service" in extras:
        percent = page.pick(5, 7, 10, 12)
        total += add("service", total * percent / 100, word("service") + page.pick("", f" {percent}%"))
    if taxing == "added":
        total += add("tax", total * rate / 100, tax_label)
    if "rounding" in extras:
        if page.chance(0.5):
            add("unrounded", total)
        total += add("rounding", round(round(total * 20) / 20 - total, 2) + 0.0)
    if dining and page.chance(0.12):
        total += add("tip", total * page.pick(0.1, 0.15, 0.18, 0.2))
    label = word("rounded_total" if "rounding" in extras and page.chance(0.6) else "till_total")
    sums_quantities = page.chance(0.12)
    add("total", total, f"{label} {page.mark('item_count', units)}" if sums_quantities else label)
    if not sums_quantities and page.chance(0.25):
        pairs.insert(page.pick(0, len(pairs)), (word("item_count"), page.mark("item_count", units)))
    method = page.pick("cash", "cash", "cash", "card", "card", "wallet", None)
    page.judged["method"] = method
    if method == "cash":
        step = page.pick(1, 5, 10, 20, 50) * 10 ** round(math.log10(region.scale))
        tendered = add("cash", math.ceil(total / step) * step, page.mark("payment", word("cash")))
        add("change", abs(tendered - total))
    elif method:
        add(method, total, page.mark("payment", word(method)))
        if method == "card" and page.chance(0.6):
            pairs.append(
                (
                    word("card_number"),
                    page.pick("**** ", "************") + page.mark("last4", page.code("####")),
                )
            )
            pairs.append((word("approval"), page.mark("approval", page.code("######", "##?##?"))))
        if page.chance(0.2):
            add("change", 0)
    if taxing == "included" and page.chance(0.4):
        add("tax", total * rate / (100 + rate), f"{word('included')} {tax_label}")
        taxing = "none"
    lines = page.pairs(pairs, *["wide"] * 10, "inline", "inline", "stacked", "before")
    if taxing == "included" or (taxing == "added" and page.chance(0.2)):
        if taxing == "included":
            tax = total * rate / (100 + rate)
            summary = [region.number(total - tax), region.money("tax", tax), region.number(total)]
            width = page.pick(2, 3)
            lines.append(page.cells(word("h_tax_rate"), *[word("net"), word("tax"), word("gross")][:width]))
            lines.append(page.cells(page.pick("", "A ", "S = ") + rate_text, *summary[:width]))
            if page.chance(0.4):
                lines.append(page.cells(word("till_total"), region.number(total - tax), region.number(tax)))
            page.unclear.add("subtotal")
        else:
            lines.append(page.pair(word("points"), str(page.rng.randint(2, 900))))
    return lines


def _footer(region: Region) -> list[str]:
    page = region.page
    lines = [region.word("thanks") for _ in range(page.pick(0, 1, 1, 2))]
    if page.chance(0.2):
        lines.append(
            f"{region.word('return_by')} {page.mark('return_by', region.date(page.pick(7, 14, 30)))}"
        )
    if page.chance(0.15):
        lines.append(f"{region.word('powered')} {region.company()}")
    if page.chance(0.2):
        lines.append(page.code("#" * 16, "#### #### #### ####", "*##########*"))
    return list(dict.fromkeys(lines))


def _payment_question(page: Page) -> list[Question]:
    wordings = load("fields")["judged"]
    options = {method: page.pick(*wordings[method]) for method in ("cash", "card", "wallet", "other")}
    page.judged["method"] = options.get(page.judged["method"])
    page.unclear.add(page.pick("method", "payment"))
    return [question("method", wordings["method"], options=page.shuffled(list(options.values())))]
