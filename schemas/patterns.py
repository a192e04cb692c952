"""A schema's `pattern`, matched under a time limit so that no expression can stall a job."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from time import thread_time
from typing import Any

MAX_PATTERN_LENGTH = 10_000
MAX_PATTERN_REPEATS = 100_000
MATCH_SECONDS = 0.1

TOO_SLOW = "could not be checked, as `pattern` takes too long; remove its nested repeats"

_CACHE_BYTES = 128 * 2**20
_FREE_SECONDS = 0.0002  # far more than an ordinary match takes

_TOKEN = re.compile(
    r"(?P<flags>\(\?[aimsu-]*\))|\\[pPNx]\{[\w =:&^.+-]*\}|\\.|(?P<set>\[\^?\]?(?:\\.|[^\]\\])*+\]?)"
    r"|(?P<repeat>\+|\{(?P<least>[0-9]+)(?:,[0-9]*)?\})|.",
    re.DOTALL,
)
# What the `regex` package adds to JSON Schema's dialect, where it would hide repeats from `_unrolled_size`.
_EXTENSION = re.compile(
    r"\(\?#|\(\?[\w-]*?(?![aimsu])[a-zLV][\w-]*+[:)]|\[:\^?[\w =:&./-]*:\]|\{[0-9<=]*[deis][<=,+:}]"
)


@dataclass
class Allowance:
    """The processor time that the patterns of one untrusted schema may take, all together."""

    seconds: float
    too_slow: str | None = None  # the first pattern that ran out of time


class Metered(str):
    """A pattern that is charged to an allowance, on whichever thread compiles or matches it."""

    allowance: Allowance

    @classmethod
    def of(cls, pattern: str, allowance: Allowance) -> Metered:
        metered = cls(pattern)
        metered.allowance = allowance
        return metered


class _Compiled(dict[str, Any]):
    """A cache bounded by bytes, since a short pattern can compile to megabytes."""

    size = 0

    def __missing__(self, pattern: str) -> Any:
        import regex  # only schemas with a pattern need it

        compiled = regex.compile(str(pattern), cache_pattern=False)
        if self.size > _CACHE_BYTES:
            self.clear()
            self.size = 0
        self.size += sys.getsizeof(compiled) + sys.getsizeof(pattern)
        self[str(pattern)] = compiled
        return compiled


_compiled = _Compiled()


def pattern_fault(pattern: str) -> str | None:
    """Why the pattern cannot be used, if it cannot."""
    if len(pattern) > MAX_PATTERN_LENGTH:
        return f"is longer than {MAX_PATTERN_LENGTH:,} characters, which is the limit"
    try:
        with _charged(pattern):
            if isinstance(pattern, Metered) and (extension := _EXTENSION.search(pattern)):
                return f"uses {extension[0]!r:.40}, which JSON Schema's dialect does not have; remove it"
            if _unrolled_size(pattern) > MAX_PATTERN_REPEATS:
                return f"asks for more than {MAX_PATTERN_REPEATS:,} repeats, which is the limit"
            _compiled[pattern]
    except ImportError:
        raise
    except TimeoutError:
        return "is one too many: the schema's patterns take too long together; use fewer, or simpler ones"
    except Exception as error:  # the compiler raises several types
        return f"{pattern!r:.80} is not a regular expression ({error})"
    return None


def _unrolled_size(pattern: str) -> int:
    """Compiling writes out the repeats that must match, and one more, and has no time limit of its own."""
    groups, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token["repeat"]:
            least = int((token["least"] or "1").lstrip("0")[:12] or 0)
            groups[-1] += last * least
            last *= least + 1
        elif token[0] == "(":
            groups.append(0)
        elif not token["flags"]:
            own = 1 + len(token["set"] or "") // 16
            last = groups.pop() + 1 if token[0] == ")" and len(groups) > 1 else own
            groups[-1] += last
    return sum(groups)


def unmatched_pattern(rules: Mapping[str, Any], text: str) -> str | None:
    """The first of a field's patterns that the text does not match. Raises TimeoutError."""
    with _charged(rules["pattern"]):
        deadline = thread_time() + MATCH_SECONDS
        for holder in (rules, *rules.get("allOf", ())):
            if not _is_found(holder["pattern"], text, deadline):
                return str(holder["pattern"])
    return None


def _is_found(pattern: str, text: str, deadline: float) -> bool:
    # The package's clock counts every thread of the process, so a busy model can end a sound match early.
    compiled, timeout = _compiled[pattern], MATCH_SECONDS
    while thread_time() < deadline - MATCH_SECONDS / 2:
        try:
            return compiled.search(text, timeout=timeout) is not None
        except TimeoutError:
            timeout *= 2
        except MemoryError:  # endless recursion
            break
    raise TimeoutError


@contextmanager
def _charged(pattern: str) -> Iterator[None]:
    if not isinstance(pattern, Metered):
        yield
        return
    allowance, began = pattern.allowance, thread_time()
    try:
        if allowance.seconds <= 0:
            raise TimeoutError
        yield
    except TimeoutError:
        allowance.too_slow = allowance.too_slow or str(pattern)
        raise
    finally:
        allowance.seconds -= max(thread_time() - began - _FREE_SECONDS, 0)
