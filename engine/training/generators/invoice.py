"""Invoices, quotes, orders, credit notes, delivery notes and utility bills in six languages."""

from __future__ import annotations

from random import Random
from typing import Any

from unmask.engine.training.generators.invoice_lines import write_items, write_totals
from unmask.engine.training.generators.lexicon import load
from unmask.engine.training.generators.page import Page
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
    table, subtotal = write_items(region, kind, count, rate)
    lines = [*top, ""]
    if page.chance(0.25):
        lines.append(region.word("intro"))
    lines += [*table, page.pick("", "", " ").strip()]
    if kind != "delivery":
        lines += write_totals(region, kind, subtotal, rate)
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
