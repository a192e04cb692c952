from datetime import UTC, datetime, time, timedelta, timezone

import pytest
from babel.dates import format_time
from hypothesis import given, settings
from hypothesis import strategies as st

from unmask.schemas.errors import UsageError
from unmask.schemas.plan import Kind
from unmask.schemas.values import ValueReader, check_locale


def read(marked, kind=Kind.DATETIME, **options):
    """Reads the span between « and », or the whole text."""
    text = marked.replace("«", "").replace("»", "")
    start, end = (marked.index("«"), marked.index("»") - 1) if "«" in marked else (0, len(text))
    return ValueReader(text, **options).read(kind, start, end)


@pytest.mark.parametrize(("marked", "expected"), [
    ("06:10", "06:10"), ("2:31:09", "02:31:09"),
    ("7am", "07:00"), ("10.40pm", "22:40"), ("8:41 p.m.", "20:41"),
    ("12 AM", "00:00"), ("12:30pm", "12:30"), ("noon", "12:00"), ("07h05", "07:05"), ("19 h 30", "19:30"),
    ("14.30 Uhr", "14:30"), ("14 Uhr", "14:00"),
    ("kl. 9.15", "09:15"), ("1430 hrs", "14:30"), ("24:00", "00:00"),
    ("half past three in the afternoon", "15:30"), ("午後3時30分", "15:30"), ("«8:41» PM", "20:41"),
    ("«2»-4pm", "14:00"), ("«11:30»-1pm", "11:30"), ("10:00-«11:00»", "11:00"), ("14.30", "14:30"),
    ("2025-04-22T16:40:11.25+02:00", "16:40:11.250"), ("Tuesday, 3 March 2026 at 10:00 CET", "10:00"),
    ("9:00-«5:30»", "17:30"), ("ten past three pm", "15:10"), ("Wir sind um «12:30» am Bahnhof", "12:30"),
])  # fmt: skip
def test_times(marked, expected):
    assert read(marked, Kind.TIME).value == time.fromisoformat(expected)


@pytest.mark.parametrize("marked", ["25:00", "10:75", "7", "2019", "«17.02».2025", "10:00-11:00", "3 hours"])
def test_not_one_time(marked):
    assert read(marked, Kind.TIME) is None


@pytest.mark.parametrize(("marked", "zone", "expected"), [
    ("2025-04-22T16:40:11Z", None, "2025-04-22 16:40:11"),
    ("2025-04-22T16:40-05:00", "Asia/Tokyo", "2025-04-22 21:40"),
    ("22/Apr/2025:16:40:11 -0700", None, "2025-04-22 23:40:11"),
    ("«2025-04-22»,16:40:11Z", None, "2025-04-22 16:40:11"),
    ("20250422T164011Z", None, "2025-04-22 16:40:11"),
    ("Tue, 22 Apr 2025 16:40:11 +0200", None, "2025-04-22 14:40:11"),
    ("Tue Apr 22 16:40:11 UTC 2025", None, "2025-04-22 16:40:11"),
    ("«April 22, 2025» at 4:40 PM PDT", None, "2025-04-22 23:40"),
    ("4pm Eastern Time on Tuesday, 22 April 2025", None, "2025-04-22 20:00"),
    ("22 April 2025 16:40 (Europe/Paris)", None, "2025-04-22 14:40"),
    ("22 April 2025 16:40 GMT+5:30", None, "2025-04-22 11:10"),
    ("22.04.2025 um «16.40 Uhr»", "Europe/Berlin", "2025-04-22 14:40"),
    ("22.01.2025 16:40", "Europe/Berlin", "2025-01-22 15:40"),
    ("22/04/2025 à 24h00", "+01:00", "2025-04-22 23:00"),
    ("22 April 2025 16:40 IST", "Europe/Dublin", "2025-04-22 15:40"),
    ("«22 April 2025 22:00»-06:00", "UTC", "2025-04-22 22:00"),
    ("22 April 2025 22:00-«06:00»", "UTC", "2025-04-23 06:00"),
    ("All times are CET. Doors open «22 July 2025, 16:40».", None, "2025-07-22 14:40"),
    ("Began 09:00 UTC. Ended «2025-04-22 16:40».", None, "2025-04-22 16:40"),
])  # fmt: skip
def test_moments_are_given_in_utc(marked, zone, expected):
    value = read(marked, timezone=zone).value
    assert value == datetime.fromisoformat(expected).replace(tzinfo=UTC)
    assert value.tzinfo is UTC


@pytest.mark.parametrize(("marked", "zone", "code"), [
    ("2025-04-22 16:40", None, "missing_timezone"),
    ("09:00 UTC, 10:00 PST, «2025-04-22 16:40»", None, "missing_timezone"),
    ("2025-04-22 16:40 IST", None, "missing_timezone"),
    ("2025-10-26 02:30", "Europe/Berlin", "ambiguous_time"),
    ("2025-03-30 02:30", "Europe/Berlin", "ambiguous_time"),
    ("2025-04-22", "UTC", "partial_datetime"),
    ("16:40", "UTC", "partial_datetime"),
    ("Jul 23, 16:05 PDT", None, "partial_date"),
    ("07/02/2025 16:40", "UTC", "ambiguous_date"),
    ("9999-12-31 23:00", "-05:00", "invalid_date"),
])  # fmt: skip
def test_problems(marked, zone, code):
    reading = read(marked, timezone=zone)
    assert (reading.value, reading.problem_code) == (None, code)
    assert ("--timezone" in reading.problem) == (code in ("missing_timezone", "ambiguous_time"))


def test_options_are_checked():
    check_locale("pt-BR", "America/Sao_Paulo")
    for locale in ("klingon", "en_US_", "../en"):
        with pytest.raises(UsageError, match="--locale"):
            check_locale(locale, None)
    for zone in ("Mars/Olympus", "Europe", "../UTC"):
        with pytest.raises(UsageError, match="--timezone"):
            check_locale(None, zone)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)), st.integers(-24, 28), st.sampled_from("T "))
def test_iso_timestamps_round_trip(local, half_hours, separator):
    moment = local.replace(tzinfo=timezone(timedelta(minutes=30 * half_hours)))
    assert read(moment.isoformat(separator)).value == moment


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.times(), st.sampled_from(["en_US", "en_CA", "de", "fr", "fi", "da", "es_MX", "ja", "zh", "ko"]))
def test_local_times_round_trip(clock, locale):
    assert read(format_time(clock, locale=locale), Kind.TIME).value == clock.replace(microsecond=0)
