"""The table of items and the totals of an invoice."""

from __future__ import annotations

from unmask.engine.training.generators.lexicon import load
from unmask.engine.training.generators.page import plain
from unmask.engine.training.generators.region import Region


def write_items(region: Region, kind: str, count: int, rate: float) -> tuple[list[str], float]:
    page, goods = region.page, load("goods")
    priced = kind != "delivery"
    middle = page.some(quantity=0.88 if priced else 1, unit=0.35)
    middle = middle if "quantity" in middle else []
    price = ["unit_price"] if priced and middle and page.chance(0.92) else []
    named = page.some(code=0.35, name=1)[:: page.pick(1, 1, 1, -1)]
    order = page.pick(*[named + middle + price] * 3, middle + named + price, named + price + middle)
    order = page.some(position=0.35) + order
    if priced:
        order += [*page.some(discount=0.15 * bool(price), tax_rate=0.3 * bool(rate)), "amount"]
    if not price:
        page.unclear.add("items.unit_price")
    if "discount" in order:
        page.unclear.add("discount")
    category = "utilities" if kind == "utility" else page.pick("services", "wares") if priced else "wares"
    names = goods[region.language][category]
    signed, decimals, wrap = page.chance(0.4), page.pick(0, 0, 0, 2), page.pick(0, 0, 0.5)
    lines = [page.cells(*(region.word(f"h_{column}") for column in order))] if page.chance(0.95) else []
    chosen = (page.shuffled(names) * 3)[:count]
    subtotal = 0.0
    for index, base in enumerate(chosen):
        key = f"items[{index}]."
        quantity = (
            page.pick(1, 1, 2, 3, page.rng.randint(2, 40), page.rng.randint(1, 20) * 10) if middle else 1
        )
        unit_price = region.price(0.2, 12) if quantity > 40 else region.price(3, 900)
        percent = page.pick(0, 5, 10, 15) if "discount" in order else 0
        amount = round(quantity * unit_price * (1 - percent / 100), region.decimals)
        subtotal += amount
        name = base
        if page.chance(0.35):
            suffixes = (
                goods["sizes"]["wares"] if category == "wares" else [f"Q{page.code('%')}", region.date(-9)]
            )
            name += page.pick(" ", " ", ", ", " - ") + page.pick(*suffixes, region.fake.last_name())
        if page.chance(0.1) and order[0] == "name":
            name += "\n" + region.word("detail")
        cells = {
            "position": str(index + 1),
            "code": page.mark(key + "code", page.code("%####", "??-###", "???####", "%#.###.##", "?##-??")),
            "name": page.mark(key + "name", name),
            "quantity": page.mark(key + "quantity", region.number(quantity, decimals)),
            "unit": page.mark(key + "unit", region.word(f"unit_{category}")),
            "unit_price": region.money(key + "unit_price", unit_price, signed=signed),
            "discount": page.mark(key + "discount", percent) + "%" if percent else "",
            "tax_rate": page.mark(key + "tax_rate", region.short_number(rate)) + "%",
            "amount": region.money(key + "amount", amount, signed=signed),
        }
        if "tax_rate" in order:
            cells["tax_rate"] = page.mark("tax_rate", cells["tax_rate"][:-1]) + "%"
        lines.append(page.cells(*(cells[column] for column in order)))
        if page.chance(wrap) and "\n" not in plain(name):
            lines.append(region.word("detail"))
    return lines, subtotal


def write_totals(region: Region, kind: str, subtotal: float, rate: float) -> list[str]:
    page, word = region.page, region.word
    signed = page.pick(0, 1, 2, 2)
    pairs: list[tuple[str, str]] = []

    def add(key: str, value: float, label: str = "") -> float:
        value, label = round(value, region.decimals), label or word(key)
        if signed == 0 and key == "total" and page.chance(0.7):
            label += " " + page.pick("{}", "({})").format(page.mark("currency", region.sign))
        pairs.append(
            (label, region.money(key, value, signed=signed == 2 or (signed == 1 and key == "total")))
        )
        return value

    extras = page.some(discount=0.15, shipping=0.2 * (kind != "utility"))
    total = subtotal
    if rate or extras or page.chance(0.5):
        add("subtotal", subtotal, word("subtotal" if extras else page.pick("subtotal", "net_total")))
    else:
        page.unclear.add("subtotal")
    if "discount" in extras:
        total -= abs(add("discount", page.pick(-1, -1, 1) * subtotal * page.pick(0.02, 0.05, 0.1)))
    if "shipping" in extras:
        total += add("shipping", region.price(4, 60))
    if rate:
        shown, tax = page.mark("tax_rate", region.short_number(rate)) + page.pick("%", " %"), word("tax")
        label = page.pick(tax, f"{tax} {shown}", f"{tax} {shown}", f"{shown} {tax}", f"{tax} ({shown})")
        total += add("tax", total * rate / 100, label)
    add("total", total)
    if kind in ("invoice", "utility") and page.chance(0.2):
        paid = add("paid", total * page.pick(0.2, 0.3, 0.5, 1))
        add("balance", abs(total - paid))
    else:
        page.unclear.add("balance")
    lines = page.pairs(pairs, *["wide"] * 8, "inline", "under", "under", "stacked", "before")
    if kind == "utility" and page.chance(0.5):
        previous = region.money("previous", region.price(30, 400), signed=signed > 0)
        lines.append(page.pair(word("previous"), previous))
        page.unclear.add("paid")
    if kind == "invoice" and not {"due_date", "terms"} & set(page.keys) and page.chance(0.5):
        lines.append(word("pay_by").format(page.mark("due_date", region.date(page.pick(14, 30)))))
    return lines
