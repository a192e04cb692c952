"""The one-line form, such as `customer, total: decimal (amount due), urgency: 1..3` -> JSON Schema."""

from __future__ import annotations

import re
from typing import Any

from unmask.schemas.errors import SchemaError
from unmask.schemas.json_schema import MAX_DEPTH
from unmask.schemas.keywords import refusal

_BASIC = {
    **dict.fromkeys(("string", "str", "text"), "string"),
    **dict.fromkeys(("integer", "int"), "integer"),
    **dict.fromkeys(("number", "float"), "number"),
    **dict.fromkeys(("boolean", "bool"), "boolean"),
}
_FORMATS = {
    **{name: name for name in ("decimal", "currency", "date", "time", "date-time", "email", "uri", "uuid")},
    "datetime": "date-time",
    "url": "uri",
}
TYPE_NAMES = frozenset({*_BASIC, *_FORMATS})

_NAME = re.compile(r'[^,:|?()\[\]{}"\n;=]*')
_OPTION = re.compile(r'[^,|?()\[\]{}"\n;]*')
_QUOTED = re.compile(r""""([^"]*)"|'([^']*)'""")
_NUMBER = r"-?[0-9]{1,30}(?:\.[0-9]{1,30})?"
_RANGE = re.compile(rf"({_NUMBER})\s*\.\.\s*({_NUMBER})")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_SPACE = re.compile(r"[^\S\n]*")


def parse_one_line(text: str) -> dict[str, Any]:
    return _Parser(text).fields("", "", 0)


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0

    def _peek(self) -> str:
        self._match(_SPACE)
        return self.text[self.at : self.at + 1]

    def _take(self, symbols: str) -> bool:
        found = self._peek() != "" and self._peek() in symbols
        self.at += found
        return found

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self.text, self.at)
        self.at = match.end() if match else self.at
        return match

    def _word(self, unquoted: re.Pattern[str]) -> tuple[str, bool]:
        """A name or an option, and whether it was in quotes."""
        self._peek()
        if quoted := self._match(_QUOTED):
            return quoted[1] or quoted[2] or "", True
        match = self._match(unquoted)
        return match[0].strip() if match else "", False

    def _expected(self, wanted: str, path: str) -> SchemaError:
        rest = self.text[self.at : self.at + 20]
        return refusal(path, f"expected {wanted} {f'at {rest!r}' if rest else 'at the end'}")

    def fields(self, path: str, closer: str, depth: int) -> dict[str, Any]:
        properties: dict[str, Any] = {}
        while True:
            while self._take(",\n"):
                pass
            if properties and self._peek() == closer:
                break
            name, _ = self._word(_NAME)
            if not name:
                wanted = f"a field's name or {closer}" if properties and closer else "a field's name"
                raise self._expected(wanted, path)
            where = f"{path}.{name}" if path else name
            if name in properties:
                raise refusal(where, "it is named twice")
            properties[name] = self._field(where, depth)
            if self._peek() not in (",", "\n", closer):
                raise self._expected(f"a comma or {closer}" if closer else "a comma", where)
        self.at += len(closer)
        return {
            "type": "object",
            "properties": properties,
            "required": [*properties],
            "additionalProperties": False,
        }

    def _field(self, path: str, depth: int) -> dict[str, Any]:
        marked = self._take("?")
        description = self._description(path)
        schema, nullable = self._type(path, depth + 1) if self._take(":") else _untyped()
        marked |= self._take("?")
        description = description or self._description(path)
        if self._take("?") or marked or nullable:
            schema["type"] = [schema["type"], "null"]
            if "enum" in schema:
                schema["enum"].append(None)
        return {**schema, "description": description} if description else schema

    def _description(self, path: str) -> str:
        if self._peek() == '"':
            return self._word(_NAME)[0]
        if not self._take("("):
            return ""
        start, level = self.at, 1
        for self.at in range(start, len(self.text)):  # noqa: B020
            level += {"(": 1, ")": -1}.get(self.text[self.at], 0)
            if not level:
                self.at += 1
                return " ".join(self.text[start : self.at - 1].split())
        raise refusal(path, "its description has no closing )")

    def _type(self, path: str, depth: int) -> tuple[dict[str, Any], bool]:
        """A type's schema, and whether it may be null without being marked."""
        if depth > MAX_DEPTH:
            raise refusal(path, f"objects and lists nest more than {MAX_DEPTH} deep, which is the limit")
        if self._take("{"):
            return self.fields(path, "}", depth), False
        if self._take("["):
            self._take("\n")
            item = {"type": "string"} if self._peek() == "]" else self._type(f"{path}[]", depth + 1)[0]
            self._take("\n")
            if not self._take("]"):
                raise self._expected("] (a list of objects is written [{name, price: number}])", path)
            return {"type": "array", "items": item}, False
        words = [self._word(_OPTION)]
        while self._take("|"):
            words.append(self._word(_OPTION))
        if not all(word for word, _ in words):
            raise self._expected("a type or an option", path)
        rest = [word for word in dict.fromkeys(words) if word != ("null", False)]
        if len(rest) == 2 and rest[1] == ("None", False) and rest[0][0] in TYPE_NAMES:
            rest.pop()
        has_null = len(rest) < len(set(words))
        if len(rest) == 1 and not rest[0][1] and (named := _named_type(rest[0][0])):
            return named[0], named[1] or has_null
        if len(words) == 1:
            raise refusal(
                path,
                f"{words[0][0]!r} is not a type. Use string, integer, number, decimal, boolean, date, time, "
                "datetime, currency, email, uri, uuid, options a|b, a range 1..5, a list [T] "
                "or an object {a, b}",
            )
        return _enum(rest, path), has_null


def _untyped() -> tuple[dict[str, Any], bool]:
    return {"type": "string"}, True


def _named_type(word: str) -> tuple[dict[str, Any], bool] | None:
    if bounds := _RANGE.fullmatch(word):
        whole = "." not in bounds[1] + bounds[2]
        low, high = map(int if whole else float, bounds.groups())
        return {"type": "integer" if whole else "number", "minimum": low, "maximum": high}, False
    word = word.lower()
    if word in _BASIC:
        return {"type": _BASIC[word]}, _BASIC[word] != "boolean"
    return ({"type": "string", "format": _FORMATS[word]}, True) if word in _FORMATS else None


def _enum(words: list[tuple[str, bool]], path: str) -> dict[str, Any]:
    options = [word for word, _ in words]
    if words and not any(quoted for _, quoted in words):
        if sorted(options) == ["false", "true"]:
            return {"type": "boolean"}
        if all(map(_INTEGER.fullmatch, options)):
            return {"type": "integer", "enum": list(map(int, options))}
        if all(option in _BASIC for option in options):
            raise refusal(
                path, "a column has one type; keep one, or put the words in quotes if they are options"
            )
    return {"type": "string", "enum": options}
