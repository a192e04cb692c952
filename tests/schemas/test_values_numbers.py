from decimal import Decimal

import pytest
from babel.numbers import format_currency, format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st

from unmask.schemas.plan import Kind
from unmask.schemas.values import ValueReader

LOCALES = """
    en_US en_IN de_DE de_CH de_AT fr_FR fr_CH es_ES es_MX it_IT pt_BR pt_PT nl_NL sv_SE fi_FI pl_PL ru_RU
    tr_TR id_ID ja_JP he_IL ar_EG
"""


def read(marked, kind=Kind.NUMBER, **options):
    """Reads the span between « and », or the whole text."""
    text = marked.replace("«", "").replace("»", "")
    start, end = (marked.index("«"), marked.index("»") - 1) if "«" in marked else (0, len(text))
    return ValueReader(text, **options).read(kind, start, end)


def table(listing):
    return [
        tuple(case.strip().rsplit(" => ", 1)) for case in listing.strip().replace(" ;; ", "\n").split("\n")
    ]


@pytest.mark.parametrize(("marked", "expected"), table("""
    $12.50 => 12.5 ;; 12 kg => 12 ;; Net 30 days => 30 ;; x2 => 2 ;; 2x => 2 ;; 12% => 12 ;; 96 m3 => 96
    EUR 1.234,56 => 1234.56 ;; Rp.39.000 => 39000 ;; $.50 => 0.5 ;; 0,125 => 0.125 ;; 1234.567 => 1234.567
    12,34,567.50 => 1234567.5 ;; 2'858.75 => 2858.75 ;; 340’000 => 340000 ;; 5 454,45 => 5454.45
    ١٬٢٣٤٫٥ => 1234.5 ;; １，２３４．５ => 1234.5 ;; ४५ => 45
    费用«86.50»元 => 86.5 ;; 3億5000万円 => 350000000
    1.5e-3 => 0.0015 ;; 2.5 × 10^6 => 2500000
    48213.90625 => 48213.90625 ;; 12,- € => 12 ;; Rs. 500/- => 500
    1/2 cup => 0.5 ;; 1 1/2 cups => 1.5 ;; 2¾ => 2.75
    «4»/5 stars => 4 ;; Page «1»/2 => 1 ;; 3rd floor => 3
    1.2 million => 1200000 ;; 6,5 Mio. € => 6500000
    £3bn => 3000000000 ;; $4.5M => 4500000 ;; 90k => 90000
    €22m => 22000000 ;; 5 m => 5 ;; 1.3m => 1.3 ;; CABLE «5M» => 5 ;; 92.5 Lakh => 9250000 ;; 5 km => 5
    ₹2.5 Cr => 25000000 ;; 250 TEUR => 250000 ;; 3 M€ => 3000000 ;; 3000K => 3000 ;; «$4.99» T => 4.99
    2 mil millones => 2000000000 ;; 2 dozen => 24 ;; 1.5M users => 1500000 ;; 5 mm => 5
    -5.00 => -5 ;; −5 => -5 ;; 5.00- => -5
    -$5.00 => -5 ;; $-5.00 => -5 ;; 45.00 CR => -45 ;; 45.00 DR => 45
    (1,234.50) => -1234.5 ;; a loss of $(«500») in May => -500
    Tax  «(500)»  (320) => -500 ;; minus 5 => -5
    the fee («$500») is due => 500 ;; thirty («30») days => 30
    VAT («20%») 4.00 => 20 ;; («555») 123-4567 => 555
    Five Hundred Dollars («$500.00») => 500 ;; Total €100.00 («$108.00») => 108 ;; - «5» apples => 5
    10-«15» => 15 ;; «10»-15 => 10 ;; A-«12» => 12 ;; 10%-«15%» => 15 ;; 5€-«10€» => 10 ;; RM-«204» => 204
    «$90,000»-$110,000 => 90000 ;; $90,000-«$110,000» => 110000 ;; «90»-110k => 90000 ;; 90-«110k» => 110000
    «$1.2» to $1.5m => 1200000 ;; «500» to 2 million => 500 ;; between «5» and 10 million => 5000000
    «2» 100.00 200.00 => 2 ;; 2 «100.00» 200.00 => 100 ;; Bolt,«3»,4.50,13.50 => 3 ;; 3 May «2019» => 2019
    Total: 5 454,45 vis 4 «210,00» 10 % 840,00 => 210 ;; Total: 5 454,45 reste 1 «200,00» => 1200
    2025-04-22,«125.50» => 125.5 ;; item,qty,price Bolt,«3»,12 => 3 ;; «5» hundred thousand => 500000
    $1.25 M => 1250000 ;; (5) => 5 ;; 12 (4) «(7)» => -7 ;; «one hundred» and first => 101
    twenty-five => 25 ;; a hundred and five => 105 ;; two million three hundred thousand and six => 2300006
    two and a half million => 2500000 ;; half a million => 500000 ;; a dozen => 12 ;; one point five => 1.5
    three quarters of => 0.75 ;; three quarters => 3
    twenty-first => 21 ;; fifteen hundred => 1500 ;; zero => 0
    thirty (30) days => 30
    One hundred and 50/100 dollars => 100.5 ;; five dollars and twenty cents => 5.2
    between «one hundred» and two hundred => 100 ;; first 30 days => 30 ;; nineteen eighty-four => 1984
    zwölf => 12 ;; dreihundertvierundzwanzig => 324 ;; quatre-vingt-dix-sept => 97 ;; treinta y dos => 32
    ventotto => 28 ;; tweeëntwintig => 22 ;; Amount due 12 => 12 ;; Il y a «deux» colis dans le hall => 2
"""))  # fmt: skip
def test_printed_forms(marked, expected):
    assert read(marked).value == Decimal(expected)


@pytest.mark.parametrize(("marked", "printed"), table("""
    «12».50 => 12.50 ;; $1,«250» => 1,250 ;; «1.2» million => 1.2 million ;; 1.2 «million» => 1.2 million
    -«5.00» => -5.00 ;; «5.00»- => 5.00-
    Total: («45.00») => (45.00) ;; $«4.5»M => 4.5M ;; «1» 1/2 => 1 1/2
    «twenty»-five => twenty-five ;; «12» 000 => 12 000
    1 «000» 000 => 1 000 000 ;; 1 000 «000» => 1 000 000
    «1 234» 567 => 1 234 567 ;; 5\u00a0«454,45» => 5\u00a0454,45 ;; «about $12.50 each» => 12.50
"""))  # fmt: skip
def test_a_cut_widens_to_the_printed_number(marked, printed):
    reading, text = read(marked), marked.replace("«", "").replace("»", "")
    assert text[reading.start : reading.end] == printed
    assert reading.value == read(printed, locale="en_US").value


@pytest.mark.parametrize("marked", [
    "no digits", "10-15", "2 100.00 200.00", "4/5", "1.2.3", "192.168.1.1", "«07»/02/2025", "«3» May 2019",
    "10:«30»", "«10»:30", "two 12 kg bags", "one or two", "The amount is «due» today", "9" * 200,
    "this is a long sentence with 1 number",
])  # fmt: skip
def test_not_one_number(marked):
    assert read(marked) is None


@pytest.mark.parametrize(("marked", "expected"), [
    ("Menge: «23.000» Ziegel zu 0,45", "23000"),
    ("«1.234» and 2.50", "1.234"),
    ("«1,234» and 2,50", "1.234"),
    ("The crowd was «1,250» strong", "1250"),
    ("Wir liefern «1.250» Stück bis zum 19.08. um 10.30 Uhr, siehe Version 2.10", "1250"),
    ("Der Betrag in CHF ist für «1.250» kg", "1.25"),
    ("TEA «12.000» CAKE 27.500 TOTAL 39.500", "12000"),
    ("«1.250» €", "1250"),
    ("Tea «12.000» cake 27.500 total 39.500, thank you for coming", "12000"),
    ("The parts weigh «1.500» kg, 2.500 kg and 3.000 kg, a total of 7.000 kg", "1.5"),
    ("Nasi «48,000» tunai, terima kasih", "48000"),
])  # fmt: skip
def test_the_document_settles_the_decimal_mark(marked, expected):
    assert read(marked).value == Decimal(expected)


def test_the_locale_comes_after_the_document():
    assert read("1.234", locale="de-DE").value == 1234
    assert read("1.234", locale="en_US.UTF-8").value == Decimal("1.234")
    assert read("«1.234» 2.50", locale="de_DE").value == Decimal("1.234")


@pytest.mark.parametrize(
    "marked", ["1.234", "1,234", "1.250 million", "«1.234» 2.50 3,50", "«1.234» on 17.02.2025"]
)
def test_an_open_decimal_mark_names_the_option(marked):
    reading = read(marked)
    assert (reading.value, reading.problem_code) == (None, "ambiguous_number")
    assert "--locale" in reading.problem


def test_integers():
    for printed, expected in [("3.0", 3), ("3,00", 3), ("1.2 million", 1200000), ("1,250", 1250)]:
        value = read(printed, Kind.INTEGER).value
        assert (value, type(value)) == (expected, int)
    assert read("2.5", Kind.INTEGER).problem_code == "not_integer"


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(-(10**60), 10**60))
def test_no_digit_is_lost(number):
    assert read(str(number), Kind.INTEGER).value == number
    assert read(f"{number}.5 million", Kind.INTEGER).value == int(f"{number}500000")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(LOCALES.split()), st.integers(-(10**12), 10**12), st.integers(0, 4))
def test_every_locale_round_trips_from_every_cut(locale, digits, places):
    number = Decimal(digits).scaleb(-places)
    text = format_decimal(number, locale=locale, decimal_quantization=False, numbering_system="default")
    reader = ValueReader(text, locale=locale)
    assert reader.read(Kind.DECIMAL, 0, len(text)).value == number
    cuts = (reader.read(Kind.DECIMAL, at, at + 1) for at, char in enumerate(text) if char.isdigit())
    assert {cut.value for cut in cuts} == {number}


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(LOCALES.split()), st.integers(-(10**9), 10**9), st.sampled_from(["EUR", "USD", "CHF"]))
def test_money_needs_no_locale(locale, cents, currency):
    amount = Decimal(cents).scaleb(-2)
    assert read(format_currency(amount, currency, locale=locale)).value == amount
