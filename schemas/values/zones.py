"""Time zones, as options and as printed."""

from __future__ import annotations

import re
from datetime import UTC, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from unmask.schemas.errors import UsageError
from unmask.schemas.values.document import Document
from unmask.schemas.values.folding import any_of

# Hours from UTC, and the region whose clock the abbreviation belongs to.
_BY_REGION: dict[str | None, dict[str, float | None]] = {
    None: {"utc": 0, "gmt": 0, "z": 0, "zulu": 0, "msk": 3, "sast": 2, "wat": 1, "eat": 3, "pkt": 5},
    "Europe/London": {"bst": 1, "uk time": None, "london time": None},
    "Europe/Lisbon": {"wet": 0, "west": 1},
    "Europe/Berlin": {"cet": 1, "cest": 2, "mez": 1, "mesz": 2, "central european time": None},
    "Europe/Athens": {"eet": 2, "eest": 3},
    "America/St_Johns": {"nst": -3.5, "ndt": -2.5},
    "America/Halifax": {"adt": -3},
    "America/New_York": {"est": -5, "edt": -4, "et": None, "eastern": None},
    "America/Chicago": {"cst": -6, "cdt": -5, "ct": None, "central": None},
    "America/Denver": {"mst": -7, "mdt": -6, "mt": None, "mountain": None},
    "America/Los_Angeles": {"pst": -8, "pdt": -7, "pt": None, "pacific": None},
    "America/Anchorage": {"akst": -9, "akdt": -8},
    "Pacific/Honolulu": {"hst": -10},
    "America/Sao_Paulo": {"brt": -3},
    "Asia/Kolkata": {"ist": 5.5},
    "Asia/Kathmandu": {"npt": 5.75},
    "Asia/Bangkok": {"ict": 7},
    "Asia/Makassar": {"wita": 8},
    "Asia/Jerusalem": {"idt": 3},
    "Europe/Istanbul": {"trt": 3},
    "Africa/Maputo": {"cat": 2},
    "Asia/Dubai": {"gst": 4},
    "Asia/Riyadh": {"ast": 3},
    "Asia/Jakarta": {"wib": 7},
    "Asia/Singapore": {"sgt": 8, "myt": 8, "hkt": 8, "pht": 8, "awst": 8},
    "Asia/Tokyo": {"jst": 9, "kst": 9},
    "Australia/Adelaide": {"acst": 9.5, "acdt": 10.5},
    "Australia/Sydney": {"aest": 10, "aedt": 11, "aet": None},
    "Pacific/Auckland": {"nzst": 12, "nzdt": 13},
}
_ABBREVIATIONS = {
    name: (hours, region) for region, names in _BY_REGION.items() for name, hours in names.items()
}
_LOWER_CASE_TOO = frozenset(("utc", "gmt", "pst", "pdt", "edt", "cdt", "cest", "bst"))
_OFFSET = r"(?P<sign>[+-])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?(?![\d:])"
_NAMES = any_of(" ".join(name.replace(" ", "_") for name in _ABBREVIATIONS))
_AREAS = "africa|america|asia|atlantic|australia|europe|indian|pacific"
_NAMED = re.compile(
    rf",? ?(?P<open>[(\[])?(?:(?P<region>(?:{_AREAS})(?:/[a-z_-]{{2,30}}){{1,2}})|(?:utc|gmt) ?{_OFFSET}"
    rf"|(?P<name>{_NAMES})(?: (?P<season>standard|daylight))?(?: time)?(?![a-z]))(?(open)[)\]]?)"
)
_BARE_OFFSET = re.compile(rf"(?P<gap> ?){_OFFSET}")
_OPTION_OFFSET = re.compile(rf"(?:utc|gmt)?{_OFFSET}")
_DECLARATION = re.compile(r"\b(?:time ?zone|zeitzone|times?(?: (?:are|shown|given|listed|in)){0,3})[: ]")


class Zone(NamedTuple):
    end: int
    clock: tzinfo | None  # None if the abbreviation has several meanings
    region: tzinfo | None  # what it implies for the document's other times, which may be in another season
    name: str = ""


def _offset(found: re.Match[str]) -> tzinfo:
    size = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
    return timezone(-size if found["sign"] == "-" else size)


@lru_cache(maxsize=64)
def _region(name: str) -> tzinfo | None:
    try:
        return ZoneInfo(name)
    except (ValueError, KeyError, OSError):
        return None


def load_timezone(name: str) -> tzinfo:
    if name.strip().lower() in ("utc", "z"):
        return UTC
    if offset := _OPTION_OFFSET.fullmatch(name.strip().lower()):
        return _offset(offset)
    if zone := _region(name.strip()):
        return zone
    raise UsageError(
        f"--timezone {name!r} is not a known time zone; give a name such as Europe/Berlin or UTC, "
        "or an offset such as +02:00"
    )


def zone_at(document: Document, at: int, *, machine_made: bool = False) -> Zone | None:
    """The zone printed after a time. Unless that is a timestamp, "-11:00" ends a range instead."""
    if found := _BARE_OFFSET.match(document.folded, at):
        is_plus, is_packed = found["sign"] == "+", found["minutes"] and ":" not in found[0]
        is_plausible = int(found["hours"]) <= 14 and found["minutes"] in (None, "00", "30", "45")
        is_marked = machine_made or (found["minutes"] and (is_plus or (is_packed and found["gap"])))
        if len(found["hours"]) == 2 and is_plausible and is_marked:
            return Zone(found.end(), _offset(found), _offset(found))
    if not (found := _NAMED.match(document.folded, at)):
        return None
    if found["region"]:
        region = _region(document.text[found.start("region") : found.end("region")])
        return Zone(found.end(), region, region, found["region"])
    if found["sign"]:
        return Zone(found.end(), _offset(found), _offset(found))
    name, printed = found["name"], document.text[found.start("name") : found.end("name")]
    if len(name) <= 4 and not printed.isupper() and name not in _LOWER_CASE_TOO:
        return None
    is_place = len(name) > 4 and found.end() == found.end("name") and not name.endswith("time")
    if is_place and re.match(r" [A-Z]", document.text[found.end() : found.end() + 2]):
        return None  # "10:15 Central Station"
    if found["season"] and f"{name[0]}{found['season'][0]}t" in _ABBREVIATIONS:
        name = f"{name[0]}{found['season'][0]}t"
    if _has_other_meanings(document, name):
        return Zone(found.end(), None, None, name)
    hours, place = _ABBREVIATIONS[name]
    region = _region(place) if place else None
    clock = region if hours is None else timezone(timedelta(hours=hours))
    return Zone(found.end(), clock, region or clock, name)


def _has_other_meanings(document: Document, name: str) -> bool:
    if name == "ist":  # India, Ireland or Israel
        return "en_IN" not in document.places
    if name == "cst":
        return document.language == "zh" or bool({"china", "beijing", "shanghai"} & document.words)
    return name == "ast"  # Atlantic or Arabia


def declared_zones(document: Document) -> list[Zone]:
    """Zones in statements such as "All times are CET"."""
    found = (zone_at(document, statement.end()) for statement in _DECLARATION.finditer(document.folded))
    return [zone for zone in found if zone]
