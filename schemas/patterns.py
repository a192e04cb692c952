"""A schema's `pattern`, matched under a time limit so that no expression can stall a job."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

MAX_PATTERN_LENGTH = 10_000
MAX_PATTERN_REPEATS = 100_000
MATCH_SECONDS = 0.1

TOO_SLOW = "could not be checked, as `pattern` takes too long; remove its nested repeats"

_TOKEN = re.compile(r"\\[pPNx]\{[^}]*\}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{(\d+)(?:,\d*)?\}|.", re.DOTALL)


@lru_cache(maxsize=1024)
def _compiled(pattern: str) -> Any:
    import regex  # only schemas with a pattern need it

    return regex.compile(pattern)


def pattern_fault(pattern: str) -> str | None:
    """Why the pattern cannot be used, if it cannot."""
    if len(pattern) > MAX_PATTERN_LENGTH:
        return f"is longer than {MAX_PATTERN_LENGTH:,} characters, which is the limit"
    if _unrolled_size(pattern) > MAX_PATTERN_REPEATS:
        return f"asks for more than {MAX_PATTERN_REPEATS:,} repeats, which is the limit"
    try:
        _compiled(pattern)
    except ImportError:
        raise
    except Exception as error:  # the compiler raises several types
        return f"{pattern!r:.80} is not a regular expression ({error})"
    return None


def _unrolled_size(pattern: str) -> int:
    """Compiling writes counted repeats out in full, and has no time limit of its own."""
    groups, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token[1]:
            count = max(int(token[1].lstrip("0")[:12] or 0), 1)
            groups[-1] += last * (count - 1)
            last *= count
        elif token[0] == "(":
            groups.append(0)
        else:
            last = groups.pop() if token[0] == ")" and len(groups) > 1 else 1
            groups[-1] += last
    return sum(groups)


def unmatched_pattern(rules: Mapping[str, Any], text: str) -> str | None:
    """The first of a field's patterns that the text does not match. Raises TimeoutError."""
    for holder in (rules, *rules.get("allOf", ())):
        if not _compiled(holder["pattern"]).search(text, timeout=MATCH_SECONDS):
            return str(holder["pattern"])
    return None
