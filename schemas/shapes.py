"""Resolves `$ref`, `allOf`, `anyOf` and `oneOf`, so that each field is described in one place."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple
from urllib.parse import unquote

from unmask.schemas.errors import SchemaError
from unmask.schemas.keywords import LOWER_BOUNDS, RULES, UPPER_BOUNDS, check_keywords, refusal

MAX_EXPANSIONS = 50_000
MAX_INDIRECTIONS = 64


class Part(NamedTuple):
    """A subschema, with the targets of the references that were followed to reach it."""

    schema: Any
    trail: tuple[int, ...] = ()


@dataclass
class Shape:
    """Everything that a schema says about one value. `None` is "anything"."""

    types: set[str] | None = None
    options: list[Any] | None = None
    constant: bool = False
    title: str = ""
    description: str = ""
    rules: dict[str, Any] = field(default_factory=dict)
    properties: dict[str, list[Part]] = field(default_factory=dict)
    required: set[str] = field(default_factory=set)
    # The names that one subschema knows, and what it demands of all the others.
    others: list[tuple[frozenset[str], Part]] = field(default_factory=list)
    items: list[Part] = field(default_factory=list)

    @property
    def allows_null(self) -> bool:
        return (self.types is None or "null" in self.types) and (self.options is None or None in self.options)

    @property
    def only_null(self) -> bool:
        return self.types == {"null"} or self.options == [None]


def option_key(option: Any) -> tuple[bool, Any]:
    """JSON's equality: 1 is 1.0, but is not true."""
    return isinstance(option, bool), option


def has_type(value: Any, types: set[str] | None) -> bool:
    if types is None:
        return True
    if value is None or isinstance(value, bool | str):
        return ("null" if value is None else "boolean" if isinstance(value, bool) else "string") in types
    return "number" in types or ("integer" in types and value == int(value))


class Resolver:
    def __init__(self, document: dict[str, Any]) -> None:
        self.document = document
        self.expansions = 0
        self.warnings: list[str] = []

    def resolve(self, parts: list[Part], path: str, hops: int = 0) -> Shape:
        """The shape of a value that obeys all the parts."""
        shape = Shape()
        for part in parts:
            _merge(shape, self._resolve_one(part, path, hops), path)
        return shape

    def _resolve_one(self, part: Part, path: str, hops: int) -> Shape:
        schema, trail = part
        self.expansions += 1
        if self.expansions > MAX_EXPANSIONS:
            raise refusal(
                path, f"the schema expands to more than {MAX_EXPANSIONS:,} parts, which is the limit"
            )
        if hops > MAX_INDIRECTIONS:
            raise refusal(path, f"more than {MAX_INDIRECTIONS} levels of `$ref`, `allOf` and `anyOf`")
        if schema is True:
            return Shape()
        self.warnings += check_keywords(schema, path)
        if schema is not self.document and _rebases_references(schema):
            raise refusal(path, "an inner `$id` changes what the `$ref`s under it point at; remove it")
        shape = _own_shape(schema, trail)
        self.expansions += (
            len(schema) + len(shape.options or ()) + len(shape.properties) + len(shape.required)
        ) // 25
        if "const" in schema:
            _merge(shape, Shape(options=[schema["const"]], constant=True), path)
        if "$ref" in schema:
            target = self._follow(schema["$ref"], path)
            if isinstance(target, dict) and (id(target) in trail or target is self.document):
                raise refusal(
                    path,
                    f"{schema['$ref']} is recursive, and columns have a fixed depth; spell out the levels",
                )
            _merge(shape, self._resolve_one(Part(target, (*trail, id(target))), path, hops + 1), path)
        for child in schema.get("allOf", ()):
            _merge(shape, self._resolve_one(Part(child, trail), path, hops + 1), path)
        for keyword in ("anyOf", "oneOf"):
            if keyword in schema:
                branches = [
                    self._resolve_one(Part(child, trail), path, hops + 1) for child in schema[keyword]
                ]
                _merge(shape, _unite(branches, keyword, path), path)
        if "unevaluatedProperties" in schema:
            shape.others.append((frozenset(shape.properties), Part(schema["unevaluatedProperties"], trail)))
        return shape

    def _follow(self, reference: str, path: str) -> Any:
        base, _, pointer = reference.partition("#")
        if base and base != self.document.get("$id"):
            raise refusal(path, f"`$ref` {reference} points outside the schema; copy it under `$defs`")
        if pointer and not pointer.startswith("/"):
            raise refusal(path, f"`$ref` {reference} names an anchor; use a pointer such as #/$defs/Name")
        target: Any = self.document
        for step in unquote(pointer).split("/")[1:]:
            step = step.replace("~1", "/").replace("~0", "~")
            try:
                target = target[int(step)] if isinstance(target, list) else target[step]
            except (LookupError, TypeError, ValueError):
                raise refusal(path, f"`$ref` {reference} points at nothing; there is no {step!r}") from None
        return target


def _rebases_references(schema: dict[str, Any]) -> bool:
    return not str(schema.get("$id", "#")).startswith("#") and ("$defs" in schema or "definitions" in schema)


def _own_shape(schema: dict[str, Any], trail: tuple[int, ...]) -> Shape:
    shape = Shape(
        options=schema.get("enum"),
        title=(schema.get("title") or "").strip(),
        description=(schema.get("description") or "").strip(),
        rules={key: value for key, value in schema.items() if key in RULES},
        properties={name: [Part(child, trail)] for name, child in schema.get("properties", {}).items()},
        required=set(schema.get("required", ())),
    )
    if "type" in schema:
        shape.types = set(schema["type"]) if isinstance(schema["type"], list) else {schema["type"]}
        if "number" in shape.types:
            shape.types.add("integer")
    if "items" in schema:
        shape.items.append(Part(schema["items"], trail))
    if "additionalProperties" in schema:
        shape.others.append((frozenset(shape.properties), Part(schema["additionalProperties"], trail)))
    return shape


def _merge(shape: Shape, other: Shape, path: str) -> None:
    """Narrow `shape` to the values that `other` allows too."""
    if other.types is not None:
        shape.types = other.types if shape.types is None else shape.types & other.types
    if other.options is not None:
        allowed = set(map(option_key, other.options))
        mine = other.options if shape.options is None else shape.options
        shape.options = [option for option in mine if option_key(option) in allowed]
    shape.constant |= other.constant
    shape.title = shape.title or other.title
    shape.description = shape.description or other.description
    for name, parts in other.properties.items():
        shape.properties.setdefault(name, []).extend(parts)
    shape.required |= other.required
    shape.others += other.others
    shape.items += other.items
    for keyword, value in other.rules.items():
        _merge_rule(shape.rules, keyword, value, path)


def _merge_rule(rules: dict[str, Any], keyword: str, value: Any, path: str) -> None:
    known = rules.setdefault(keyword, value)
    if known == value:
        return
    if keyword in LOWER_BOUNDS or keyword == "uniqueItems":
        rules[keyword] = max(known, value)
    elif keyword in UPPER_BOUNDS:
        rules[keyword] = min(known, value)
    elif keyword == "multipleOf":
        a, b = Fraction(str(known)), Fraction(str(value))
        step = Fraction(math.lcm(a.numerator, b.numerator), math.gcd(a.denominator, b.denominator))
        rules[keyword] = int(step) if step.denominator == 1 else float(step)
    elif keyword == "pattern":
        _merge_rule(rules, "allOf", [{"pattern": value}], path)
    elif keyword == "allOf":
        rules[keyword] = known + value
    else:
        raise refusal(path, f"`{keyword}` is both {known!r} and {value!r}; keep one")


def _unite(branches: list[Shape], keyword: str, path: str) -> Shape:
    """A union fits one column if it is one type or a list of options, with or without null."""
    exclusive = keyword == "oneOf"
    nulls = sum(branch.allows_null for branch in branches)
    nullable = nulls == 1 if exclusive else nulls > 0
    rest = [branch for branch in branches if not branch.only_null]
    if not rest:
        return Shape(types={"null"})
    if len(rest) == 1:
        shape = rest[0]
    elif all(branch.options is not None and not branch.rules for branch in rest):
        shape = _unite_options(rest, exclusive)
    elif not exclusive and (wider := _unite_numbers(rest)):
        shape = wider
    else:
        raise union_refusal(path, f"`{keyword}` offers several kinds of value")
    if shape.types is None and not nullable:
        shape.types = {"string", "number", "integer", "boolean"} if shape.options else {implied_type(shape)}
    if shape.types is not None:
        shape.types = shape.types | {"null"} if nullable else shape.types - {"null"}
    if shape.options is not None and nullable:
        shape.options = [*shape.options, None]
    return shape


def _unite_options(branches: list[Shape], exclusive: bool) -> Shape:
    counts: dict[tuple[bool, Any], int] = {}
    for branch in branches:
        for key in dict.fromkeys(option_key(o) for o in branch.options or () if has_type(o, branch.types)):
            counts[key] = counts.get(key, 0) + 1
    return Shape(options=[option for (_, option), count in counts.items() if count == 1 or not exclusive])


def _unite_numbers(branches: list[Shape]) -> Shape | None:
    if len(branches) != 2 or any(branch.options is not None for branch in branches):
        return None
    first, second = ((branch.types or set()) - {"null"} for branch in branches)
    number = {"number", "integer"}
    if first == number and second == {"string"} and set(branches[1].rules) <= {"pattern"}:
        branches[0].rules["format"] = "decimal"  # how Pydantic writes a Decimal
        return branches[0]
    if first and second and first | second == number and branches[0].rules == branches[1].rules:
        return branches[0] if first == number else branches[1]
    return None


def implied_type(shape: Shape) -> str:
    """The type of a schema that names none, going by its other keywords."""
    if shape.properties or shape.required or shape.others:
        return "object"
    if shape.items or shape.rules.keys() & {"minItems", "maxItems", "uniqueItems"}:
        return "array"
    if shape.rules.keys() & {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}:
        return "number"
    return "string"


def union_refusal(path: str, cause: str) -> SchemaError:
    return refusal(
        path, f"{cause}, but a column has one type; keep one (with or without null), or use two fields"
    )
