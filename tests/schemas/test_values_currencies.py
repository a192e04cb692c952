import pytest

from unmask.schemas.plan import Kind
from unmask.schemas.values import ValueReader


def read(marked, kind=Kind.CURRENCY, **options):
    """Reads the span between « and », or the whole text."""
    text = marked.replace("«", "").replace("»", "")
    start, end = (marked.index("«"), marked.index("»") - 1) if "«" in marked else (0, len(text))
    return ValueReader(text, **options).read(kind, start, end)


@pytest.mark.parametrize(("marked", "code"), [
    ("€", "EUR"), ("€12.50", "EUR"), ("12 euros", "EUR"), ("usd", "USD"), ("CHF 12.–", "CHF"), ("$", "USD"),
    ("£5", "GBP"), ("80p", "GBP"), ("A«$»5", "AUD"),
    ("R$ 5,00", "BRL"), ("US$5", "USD"), ("Rp.39.000", "IDR"),
    ("Canadian «dollars»", "CAD"), ("Schweizer Franken", "CHF"),
    ("pounds sterling", "GBP"), ("12 zł", "PLN"),
    ("86.50元", "CNY"), ("Rs. 500", "INR"), ("500 ALL", "ALL"), ("R 120.00", "ZAR"), ("$5 CAD", "CAD"),
    ("«$»5 NZD or 4 USD", "NZD"), ("«$»5. All prices in AUD.", "AUD"), ("«$»5, Ottawa K1A 0B1", "CAD"),
    ("«$»5 for the CAD drawing", "USD"), ("Tack för att du betalar 50 «kr»", "SEK"),
    ("50 «kr» (NOK)", "NOK"),
    ("合计金额为«¥»50", "CNY"), ("¥500", "JPY"),
])  # fmt: skip
def test_signs_codes_and_names(marked, code):
    assert read(marked).value == code


def test_offsets_are_those_of_the_sign():
    assert read("only €12.50")[:3] == ("EUR", 5, 6)


def test_the_locale_comes_after_the_document():
    assert read("$5", locale="en_AU").value == "AUD"
    assert read("$5", locale="de_DE").value == "USD"
    assert read("50 kr", locale="da").value == "DKK"
    assert read("«$»5, all in CAD", locale="en_AU").value == "CAD"


@pytest.mark.parametrize("marked", ["50 kr", "200 pesos"])
def test_an_open_currency_names_the_option(marked):
    reading = read(marked)
    assert (reading.value, reading.problem_code) == (None, "ambiguous_currency")
    assert "--locale" in reading.problem


@pytest.mark.parametrize("marked", ["12.50", "XYZ", "try", "ALL ITEMS", "we won it", "€5 or £4", "Europe"])
def test_not_one_currency(marked):
    assert read(marked) is None
