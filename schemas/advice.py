"""Advice on fields that will work badly: `advise` warns on every run, and `review` when asked."""

from __future__ import annotations

import re
from collections import defaultdict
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
_VAGUE_NAME = re.compile(
    r"field|value|val|data|info|item|attr|attribute|column|col|var|key|thing|text|string|result|output|answer"
    r"|other|misc|extra|flag|type|kind|code|num|no|number|ref|tmp|temp|foo|bar"
)
_ACRONYM = re.compile(r"id|html|pdf|gst|hst|pst|ssn|bsb|sms|dns|b?cc|urls?|isbn")
# Abbreviations drop their vowels, as `amt` and `nm` do.
_ABBREVIATION = re.compile(r"[^aeiouy]+|[a-z]|amt|acct|attn")
_NUMBER_NAME = re.compile(r"total|subtotal|amount|price|cost|quantity|qty|balance|salary")
_IDENTIFIER_NAME = re.compile(r"id|phone|telephone|fax|zip|zipcode|postcode|iban|isbn|sku")
_COMPUTED_PHRASES = re.compile(r"^(?:calculate|compute|count the|add up|convert|the sum of|sum of)\b")
_MANY_OPTIONS = 100
_LONG_DESCRIPTION_WORDS = 70


def advise(root: Struct) -> Iterator[str]:
    for path, slot, description in _slots(root, "", ""):
        if advice := _advice(slot, description.lower()):
            yield about(path, advice)


def review(root: Struct) -> Iterator[str]:
    """What is likely to help, but is too often a matter of taste for a warning."""
    twins: dict[tuple[str, str], list[str]] = defaultdict(list)
    for path, slot, description in _slots(root, "", ""):
        if slot.kind is not Kind.CONST:
            yield from (about(path, hint) for hint in _hints(slot, description.lower(), "." in path))
            if slot.description:
                twins[path.removesuffix("[]").removesuffix(slot.name), slot.description].append(path)
    for first, *others in twins.values():
        for path in others:
            yield about(path, f"it has the same description as {first}; say how they differ")


def _hints(slot: Slot, description: str, is_nested: bool) -> Iterator[str]:
    head, is_copied_as_printed = _head_word(slot.name), _COPY_PHRASES.search(description)
    if not description and _is_unclear(slot, is_nested):
        yield (
            "the name is unclear and there is no description, so the model has little to go by. "
            f"Spell the name out, or describe it (`description`, or `{slot.name} (what to look for)`)"
        )
    is_plain_string = slot.kind is Kind.STRING and not slot.rules and not is_copied_as_printed
    if is_plain_string and _NUMBER_NAME.fullmatch(head):
        yield "a string stays as printed, with its separators; make it a `decimal` or a `number`"
    if is_plain_string and head == "date":
        yield "a string stays as printed; make it a `date` to get a column that sorts"
    if slot.kind in (Kind.INTEGER, Kind.NUMBER) and _IDENTIFIER_NAME.fullmatch(head):
        yield "a number loses leading zeros and cannot hold letters or dashes; make it a string"
    if not slot.options and not is_copied_as_printed and _COMPUTED_PHRASES.search(description):
        yield "the built-in model copies values and cannot compute. Extract the parts, and compute afterwards"
    if len(slot.options) > _MANY_OPTIONS:
        yield "every option is read for every document; if the value is printed, a string is faster"
    if len(description.split()) > _LONG_DESCRIPTION_WORDS:
        yield f"the built-in model reads only about {_LONG_DESCRIPTION_WORDS} words of a description"


def _is_unclear(slot: Slot, is_nested: bool) -> bool:
    """Named options say what a field is for, and an outer name says what a vague one is of."""
    if any(isinstance(option, str) and len(option) > 2 for option in slot.options) or not slot.name.isascii():
        return False
    words = [word for word in _words(slot.name) if not _ACRONYM.fullmatch(word)]
    if not words:
        return not _words(slot.name)
    if not is_nested and all(map(_VAGUE_NAME.fullmatch, words)):
        return True
    return 2 * sum(1 for word in words if _ABBREVIATION.fullmatch(word)) >= len(words)


def _slots(node: Node, path: str, list_description: str) -> Iterator[tuple[str, Slot, str]]:
    if isinstance(node, Struct):
        for child in node.fields:
            yield from _slots(child, f"{path}.{child.name}" if path else child.name, "")
    elif isinstance(node, Array):
        yield from _slots(node.item, f"{path}[]", node.description)
    else:
        yield path, node, node.description or list_description


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _head_word(name: str) -> str:
    """What a name is a kind of: `summary` in `callSummary`, but `date` in `summary_date`."""
    words = _words(name)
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
