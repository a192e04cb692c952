"""Invoices, quotes, orders, credit notes, delivery notes and utility bills in six languages."""

from __future__ import annotations

from random import Random
from typing import Any

from unmask.engine.training.generators.lexicon import load
from unmask.engine.training.generators.page import Page, plain
from unmask.engine.training.generators.questions import Labeller, question, questions
from unmask.engine.training.generators.region import Region, pick_region

_KINDS = {"invoice": 66, "quote": 7, "order": 7, "credit": 6, "delivery": 5, "utility": 9}
_PAIR_STYLES = ("inline", "inline", "wide", "wide", "wide", "two", "under", "under", "stacked")


def invoice(rng: Random) -> dict[str, Any]:
    page = Page(rng)
    region = pick_region(page, "invoice")
    kind = rng.choices(list(_KINDS), list(_KINDS.values()))[0]
    long = page.chance(1 / 12)
    count = rng.randint(7, 14) if long else page.pick(1, 1, 2, 2, 3, 3, 4, 5)
    rate = float(region.fact("rates")) if page.chance(0.88) else 0.0
    seller = page.mark("seller.name", region.company("supplier" if kind == "utility" else "trade"))
    contacts = _contacts(region, kind)
    cut = rng.randint(0, min(3, len(contacts)))
    top, footer = _top(region, kind, seller, contacts[:cut])
    table, subtotal = _items(region, kind, count, rate)
    lines = [*top, ""]
    if page.chance(0.25):
        lines.append(region.word("intro"))
    lines += [*table, page.pick("", "", " ").strip()]
    if kind != "delivery":
        lines += _totals(region, kind, subtotal, rate)
    lines += [region.word("small_print") for _ in range(3 if long else page.pick(0, 0, 1))]
    rest = page.pairs(contacts[cut:], "inline")
    if page.chance(0.4) and len(rest) > 1:
        lines += ["", *page.beside(footer + rest[: len(rest) // 2], rest[len(rest) // 2 :])]
    else:
        lines += ["", page.pick("\n", "\n", " | ", " · ", " - ").join(footer + rest)]
    fields = load("fields")
    asked = questions(fields["invoice"] | fields.get(f"only {kind}", {}))
    if page.chance(0.12) and f"in {region.language}" in fields:
        native = {q.key: q for q in questions(fields[f"in {region.language}"])}
        asked = [native.get(q.key, q) if kind == "invoice" else q for q in asked]
    if count <= 10:
        columns = questions(fields["invoice item"])
        asked.append(question("items", fields["lists"]["invoice"], columns=columns, rows=count))
    kinds = {name: page.pick(*fields["judged"][name]) for name in _KINDS if name != "utility"}
    if kind != "utility":
        page.judged["kind"] = kinds[kind]
        options = page.shuffled(list(kinds.values()))
        asked.append(question("kind", fields["judged"]["kind"], options=options, nullable=False))
    labeller = Labeller(page, lines, upper=page.chance(0.05), noise=page.pick(*[0.0] * 9, 0.015))
    return labeller.row(asked, fields["groups"])


def _contacts(region: Region, kind: str) -> list[tuple[str, str]]:
    page = region.page
    domain = region.fake.domain_name()
    values = {
        "phone": region.code("phone"),
        "fax": region.code("phone"),
        "email": f"{page.pick('info', 'billing', 'office', 'contact', region.fake.user_name())}@{domain}",
        "website": f"www.{domain}",
        "tax_id": region.code("tax_id"),
        "registration": region.code("registration"),
        "director": region.person(),
        "bank": page.pick(region.fake.last_name(), region.fake.city()).strip() + " Bank",
        "iban": region.code("iban"),
        "bic": page.code("????????", "??????2?XXX", "??????##"),
    }
    keys = page.some(
        phone=0.6, fax=0.2, email=0.5, website=0.25, tax_id=0.65, registration=0.3, director=0.15
    )
    if kind in ("invoice", "utility", "credit") and page.chance(0.65):
        keys += page.some(bank=0.5, iban=1, bic=0.6)
    pairs = []
    for key in keys:
        name = "account" if key == "iban" and values[key][0].isdigit() else key
        bare = key in ("email", "website") and page.chance(0.5)
        pairs.append(("" if bare else region.word(name), page.mark(f"seller.{name}", values[key])))
        if name == "iban":
            page.unclear.add("seller.account")
    return pairs


def _buyer(region: Region, kind: str) -> list[str]:
    page = region.page
    private = page.chance(0.8 if kind == "utility" else 0.25)
    lines = [region.word("bill_to") + page.colon] if kind == "order" or page.chance(0.55) else []
    if kind == "order":
        lines = [region.word("buyer") + page.colon]
    lines.append(page.mark("buyer.name", region.person() if private else region.company()))
    if private:
        page.unclear.add("buyer.contact")
    elif page.chance(0.3):
        lines.append(f"{region.word('attention')} {page.mark('buyer.contact', region.person())}")
    if page.chance(0.93):
        lines.append(region.address("buyer", one_line=page.chance(0.15)))
    if not private and page.chance(0.2):
        lines.append(page.pair(region.word("tax_id"), page.mark("buyer.tax_id", region.code("tax_id"))))
    if page.chance(0.1):
        lines.append(page.mark("buyer.email", region.fake.free_email()))
    return lines


def _details(region: Region, kind: str) -> tuple[str, list[str]]:
    """The title, and the block of numbers and dates."""
    page, word, year = region.page, region.word, region.today.year
    prefix = page.pick(word(f"title_{kind}")[: page.pick(1, 2, 3)].upper(), "??")
    shapes = ("%###", "%#####", "000%##", "%########", f"{year}-####", f"{year}/###", f"%##/{year % 100}")
    number = page.mark(
        "number", page.code(*shapes, f"{prefix}-{year}-###", f"{prefix}######", f"{prefix}-####")
    )
    days = page.pick(7, 10, 14, 15, 21, 30, 30, 45, 60)
    values = {
        "date": region.date(),
        "due_date": region.date(days),
        "valid_until": region.date(days),
        "delivery_date": region.date(page.rng.randint(1, 20) * (1 if kind in ("order", "quote") else -1)),
        "order_date": region.date(-page.rng.randint(21, 40)),
        "order_number": page.code(*shapes, "PO-#####", "45########", "??-####-?"),
        "customer_number": page.code("%####", "?-#####", "%######", "??####", "%## ### ###"),
        "original": page.code(*shapes),
        "salesperson": region.person(),
        "terms": word("terms_value").format(days),
        "meter": page.code("%#######", "?##?#####"),
    }
    billed = kind in ("invoice", "utility")
    keys = page.some(
        date=0.96,
        due_date=0.55 * billed,
        valid_until=0.8 * (kind == "quote"),
        delivery_date=0.3 * (kind != "utility"),
        order_date=0.15 * (kind in ("invoice", "delivery")),
        order_number=0.4 * (kind in ("invoice", "delivery", "credit")),
        customer_number=0.9 if kind == "utility" else 0.45,
        original=0.8 * (kind == "credit"),
        salesperson=0.2 * (kind != "utility"),
        terms=0.3 * (kind in ("invoice", "order", "quote")),
        meter=0.7 * (kind == "utility"),
    )
    labels = {"date": word("invoice_date" if billed and page.chance(0.65) else "date")}
    pairs = [(labels.get(key) or word(key), page.mark(key, values[key])) for key in keys]
    title = word(f"title_{kind}")
    dated = "date" in keys
    if page.chance(0.35):
        title += f" {page.pick(word('no'), word('no'), '#', '')} {number}".replace("  ", " ")
        if dated and page.chance(0.35):
            title += f" {word('dated')} {pairs.pop(0)[1]}"
    else:
        if dated and page.chance(0.12):
            title = f"{region.fake.city()}, {pairs.pop(0)[1]}\n{title}"
        title = title.upper() if page.chance(0.4) else title
        if page.chance(0.96):
            pairs.insert(0, (word("invoice_number" if billed else "no"), number))
    if kind == "utility" or (billed and page.chance(0.12)):
        start, end = page.mark("period_start", region.date(-33)), page.mark("period_end", region.date(-3))
        pairs.append((word("period"), f"{start} {page.pick('-', '–', word('to'))} {end}"))
    if kind == "order":
        page.unclear.update(("order_number", "order_date"))
    if kind == "delivery" and "delivery_date" not in keys:
        page.unclear.add("delivery_date")
    return title, page.pairs(page.shuffled(pairs) if page.chance(0.4) else pairs, *_PAIR_STYLES)


def _top(
    region: Region, kind: str, seller: str, contacts: list[tuple[str, str]]
) -> tuple[list[str], list[str]]:
    """What stands above the items, and what of the seller is left for the footer."""
    page = region.page
    title, details = _details(region, kind)
    buyer = _buyer(region, kind)
    layout = "block" if kind == "order" else page.pick("block", "block", "block", "sender", "footer")
    address = region.address("seller", one_line=layout != "block" or page.chance(0.25))
    head, footer = [seller, address, *page.pairs(contacts, "inline")], []
    if layout == "sender":
        buyer.insert(0, page.pick(" · ", " - ", " | ", ", ", " • ").join(head[:2]))
        head = [seller, *head[2:]] if page.chance(0.6) or contacts else []
    elif layout == "footer":
        head, footer = [], head
    elif kind == "order" or page.chance(0.15):
        head.insert(0, region.word("vendor") + page.colon)
    elif page.chance(0.15):
        head.insert(1, region.word("slogan"))
    if page.chance(0.2) and kind != "utility":
        shipping = [
            region.word("ship_to") + page.colon,
            region.address("delivery", one_line=page.chance(0.4)),
        ]
        buyer = page.beside(buyer, shipping) if page.chance(0.4) else [*buyer, "", *shipping]
    elif kind in ("delivery", "utility"):
        page.unclear.add("delivery.address")
    arrangements = ["letter", "letter", "title first", "details first", "buyer beside"]
    arrangement = page.pick(*arrangements, *(["head beside", "parties beside"] if head else []))
    if arrangement == "buyer beside":
        blocks = [head, [title], page.beside(buyer, details)]
    elif arrangement == "head beside":
        blocks = [page.beside(head, [title, *details]), buyer]
    elif arrangement == "parties beside":
        blocks = [[title], details, page.beside(head, buyer)]
    elif arrangement == "title first":
        blocks = [[title], details, head, buyer]
    elif arrangement == "details first":
        blocks = [head, [title], details, buyer]
    else:
        blocks = [head, buyer, [title], details]
    gap = [""] * page.chance(0.5)
    return [line for block in blocks if block for line in (*block, *gap)], footer


def _items(region: Region, kind: str, count: int, rate: float) -> tuple[list[str], float]:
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


def _totals(region: Region, kind: str, subtotal: float, rate: float) -> list[str]:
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
