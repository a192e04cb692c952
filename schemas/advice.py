"""Warnings about fields that ask for something that is not printed, and so cannot be copied."""

from __future__ import annotations

import re
from collections.abc import Iterator

from unmask.schemas.keywords import about
from unmask.schemas.plan import Array, Kind, Node, Slot, Struct

_WRITTEN_NAMES = frozenset(
    {"summary", "summaries", "tldr", "gist", "paraphrase", "translation", "reasoning", "rationale"}
)
_WRITTEN_PHRASES = re.compile(
    r"^(?:please )?(?:summari[sz]e|paraphrase|rewrite|translate|explain|write|generate|compose|draft an?) "
    r"|\bin your own words\b"
    r"|^(?:an? )?(?:short|brief|concise|one[- ](?:line|sentence|paragraph)) summary\b"
)
_JUDGED_NAMES = frozenset({"sentiment", "urgency", "tone", "mood", "emotion", "intent"})
# Documents often print these, so only a description that asks for a judgement draws a warning.
_SCALE_PHRASES = re.compile(r"\bon a scale\b|^how (?:urgent|severe|important|likely|satisfied|angry)\b")
_SCALE_NAMES = frozenset({"urgency", "sentiment"})
_SUFFIXES = frozenset({"level", "score", "rating", "label", "text"})
_COPY_PHRASES = re.compile(
    r"\bas (?:printed|written|stated|shown|given)\b|\b(?:verbatim|quote[ds]?|exact words|words|heading)\b"
)


def advise(root: Struct) -> Iterator[str]:
    for path, slot, description in _slots(root, "", ""):
        if advice := _advice(slot, description.lower()):
            yield about(path, advice)


def _slots(node: Node, path: str, list_description: str) -> Iterator[tuple[str, Slot, str]]:
    if isinstance(node, Struct):
        for child in node.fields:
            yield from _slots(child, f"{path}.{child.name}" if path else child.name, "")
    elif isinstance(node, Array):
        yield from _slots(node.item, f"{path}[]", node.description)
    else:
        yield path, node, node.description or list_description


def _head_word(name: str) -> str:
    """What a name is a kind of: `summary` in `callSummary`, but `date` in `summary_date`."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    while words and words[-1] in _SUFFIXES:
        words.pop()
    return words[-1] if words else ""


def _advice(slot: Slot, description: str) -> str | None:
    if slot.kind in (Kind.CHOICE, Kind.CONST) or _COPY_PHRASES.search(description.replace("own words", "")):
        return None
    head = _head_word(slot.name)
    if slot.kind in (Kind.INTEGER, Kind.NUMBER):
        if head in _SCALE_NAMES or _SCALE_PHRASES.search(description):
            return (
                "a number is only found if it is printed. To have it judged, make it an integer with a range "
                f"of at most 11 values (`minimum` and `maximum`, or `{slot.name}: 1..5`)"
            )
    elif slot.kind is Kind.STRING and not slot.rules.keys() & {"pattern", "format"}:
        if head in _WRITTEN_NAMES or _WRITTEN_PHRASES.search(description):
            return (
                "the built-in model copies a passage and cannot write new text. Describe the passage to copy "
                '(say "as printed" in the description), or use an enum'
            )
        if head in _JUDGED_NAMES or _SCALE_PHRASES.search(description):
            return (
                "a string is only found if it is printed. To have it judged, list its options "
                f"(`enum`, a Literal, or `{slot.name}: a|b|c`)"
            )
    return None
