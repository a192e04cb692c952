from datetime import date

import pytest
from babel.dates import format_date
from hypothesis import given, settings
from hypothesis import strategies as st

from unmask.schemas.plan import Kind
from unmask.schemas.values import ValueReader

LOCALES = """
    en_US en_GB en_CA de_DE de_AT fr_FR es_ES it_IT pt_BR nl_NL ca_ES sv_SE da_DK nb_NO fi_FI pl_PL cs_CZ
    hr_HR hu_HU ro_RO el_GR tr_TR ru_RU uk_UA bg_BG lt_LT lv_LV id_ID ja_JP zh_CN ko_KR vi_VN
"""


def read(marked, kind=Kind.DATE, **options):
    """Reads the span between « and », or the whole text."""
    text = marked.replace("«", "").replace("»", "")
    start, end = (marked.index("«"), marked.index("»") - 1) if "«" in marked else (0, len(text))
    return ValueReader(text, **options).read(kind, start, end)


@pytest.mark.parametrize("marked", [
    "2019-05-03", "2019/5/3", "20190503", "03.05.2019",
    "3. 5. 2019", "3.V.2019", "3 May 2019", "May 3, 2019",
    "MAY 3RD 2019", "the 3rd day of May, 2019",
    "the third of May 2019", "03-May-19", "03MAY19", "3 May '19",
    "MAY 03/19", "03/may/2019 08:05", "2019-May-03", "3. Mai 2019", "3 de mayo de 2019", "3° maggio 2019",
    "3 maja 2019 r.", "2019年5月3日", "Friday, 3 May 2019 at 10:00", "2019-05-03T16:40:11Z", "3 May\n2019",
    "Fri May  3 10:00:00 UTC 2019", "Room 12 «May 3, 2019»",
    "٢٠١٩-٠٥-٠٣", "Fri 05/03/2019", "ven. 3 mai 2019",
    "«3 May» 2019", "May 3, «2019»", "«2019-05»-03",
])  # fmt: skip
def test_printed_forms(marked):
    assert read(marked).value == date(2019, 5, 3)


def test_offsets_are_those_of_the_date():
    assert read("Tuesday, 3 March 2026 at 10:00")[1:3] == (9, 21)
    assert read("on «3 May» 2019.")[1:3] == (3, 13)


@pytest.mark.parametrize(("marked", "expected"), [
    ("«3»-5 May 2026", "2026-05-03"), ("3-«5 May 2026»", "2026-05-05"), ("«3.»–5. Mai 2026", "2026-05-03"),
    ("«May 3»-5, 2026", "2026-05-03"), ("May 3-«5, 2026»", "2026-05-05"),
    ("du «3» au 5 mai 2026", "2026-05-03"),
    ("«March 3» to April 5, 2026", "2026-03-03"), ("«28 December» – 3 January 2026", "2025-12-28"),
    ("«3 May»-19 June 2026", "2026-05-03"), ("«01.03.»-15.04.2026", "2026-03-01"),
    ("30 December 2025 to «2 January»", "2026-01-02"), ("13/01/2026-«05/02/2026»", "2026-02-05"),
    ("13.01.2026-«05.02.2026»", "2026-02-05"), ("«2026-01-13»/2026-02-05", "2026-01-13"),
])  # fmt: skip
def test_ends_of_ranges(marked, expected):
    assert read(marked).value == date.fromisoformat(expected)


@pytest.mark.parametrize(("evidence", "month"), [
    ("returned 19/02/2025", 2), ("returned 07/19/2025", 7),
    ("(MM/DD/YYYY)", 7), ("that is, July 2, 2025", 7),
    ("Springfield, IL 62704", 7), ("call (319) 555-0111", 7), ("Leeds LS1 4AP", 2), ("fee £12", 2),
    ("fee 12 €", 2), ("Hobart TAS 7000", 2), ("merci pour votre visite", 2), ("signed 15 March 2025", 2),
    ("Springfield, IL 62704, returned 19/02/2025", 2),
])  # fmt: skip
def test_the_document_settles_the_order(evidence, month):
    assert read(f"Kayak hired «07/02/2025»; {evidence}").value == date(2025, month, 9 - month)


@pytest.mark.parametrize("evidence", [
    "", "and the fee was $12", "19/02/2025 or 07/19/2025", "Ottawa K1A 0B1, 613-555-0111", "ID 62704",
    "version 1.13.10", "Leeds LS1 4AP and Springfield, IL 62704",
])  # fmt: skip
def test_an_open_order_names_the_option(evidence):
    marked = f"Kayak hired «07/02/2025». {evidence}"
    reading = read(marked)
    assert (reading.value, reading.problem_code) == (None, "ambiguous_date")
    assert "--locale" in reading.problem
    assert read(marked, locale="en_GB").value == date(2025, 2, 7)
    assert read(marked, locale="en_US").value == date(2025, 7, 2)


def test_the_document_outranks_the_locale():
    assert read("«07/02/2025» to 19/02/2025", locale="en_US").value == date(2025, 2, 7)


def test_two_digit_years():
    assert read("31/12/49").value == date(2049, 12, 31)
    assert read("31/12/50").value == date(1950, 12, 31)
    assert read("25/02/19", locale="ja_JP").value == date(2025, 2, 19)


def test_a_month_name_with_two_meanings():
    assert read("3 listopada 2019").problem_code == "ambiguous_date"
    assert read("Faktura z dnia «3 listopada 2019» roku").value == date(2019, 11, 3)


@pytest.mark.parametrize("marked", [
    "3 May", "May 2019", "Jun 08", "19.08.", "3/10", "05/2019", "2019", "March", "next Friday", "tomorrow",
    "«3 May» 19 people came", "«Thu 6 Mar» 14:12", "5月3日",
])  # fmt: skip
def test_a_missing_part_is_never_filled(marked):
    assert (read(marked).value, read(marked).problem_code) == (None, "partial_date")


@pytest.mark.parametrize("marked", ["30 February 2019", "2019-02-30", "31/04/2019"])
def test_days_that_do_not_exist(marked):
    assert read(marked).problem_code == "invalid_date"


@pytest.mark.parametrize("marked", [
    "hello", "12.50", "03.10.12.44.12", "319-555-0111", "3-5 May 2026", "2019-05-03 to 2019-05-04", "1.2.3",
    "We sold it at «3 out 10» of the shops",
])  # fmt: skip
def test_not_one_date(marked):
    assert read(marked) is None


@settings(derandomize=True, max_examples=600, deadline=None)
@given(
    st.sampled_from(LOCALES.split()),
    st.dates(date(1950, 1, 1), date(2049, 12, 31)),
    st.sampled_from(["short", "medium", "long", "full"]),
)
def test_every_locale_round_trips(locale, day, size):
    assert read(format_date(day, size, locale=locale), locale=locale).value == day
