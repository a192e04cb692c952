"""The page's API. A document is named by its row's number, so no request can name a file."""

import re
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from unmask.review.session import NotFound, Review
from unmask.review.worklist import Filters
from unmask.schemas.errors import UnmaskError, UsageError

_MOST_ENTRIES = 500
_NUMBER = re.compile("[0-9]{1,12}")


class OutOfDate(UnmaskError):
    """The page was loaded for other rows than the server now has."""


def answer(review: Review, method: str, path: list[str], query: Mapping[str, str], body: Any) -> Any:
    """JSON, or the bytes of a JPEG picture."""
    if (method, path) == ("GET", ["run"]):
        return review.renewed().about()
    session = review.session
    if query.get("run") != session.identity:
        raise OutOfDate("The output has changed since this page was loaded. Reload the page.")
    filters = Filters(**{item.name: query.get(item.name, "") for item in fields(Filters)})
    match method, *path:
        case "GET", "overview":
            return session.overview()
        case "GET", "documents":
            limit = min(_number(query.get("limit", "100")), _MOST_ENTRIES)
            return session.listing(filters, _number(query.get("offset", "0")), limit)
        case "GET", "seek":
            wanted = _number(query["index"]) if "index" in query else None
            return session.seek(filters, _number(query.get("start", "0")), wanted)
        case "GET", "documents", index:
            return session.document(_number(index))
        case "GET", "documents", index, "pages", page:
            return session.picture(_number(index), _number(page))
        case "GET", "documents", index, "pages", page, "boxes":
            return session.boxes(_number(index), _number(page))
        case "POST", "documents", index, "read":
            return session.read(_number(index), body)
        case "POST", "documents", index, "accept":
            return session.accept(_number(index), body)
        case "POST", "documents", index, "withdraw":
            return session.withdraw(_number(index))
    raise NotFound("there is no such address")


def _number(text: str) -> int:
    if not _NUMBER.fullmatch(text):
        raise UsageError(f"{text!r:.40} is not a number from 0 up")
    return int(text)
