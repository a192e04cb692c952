"""JSON Schema -> Plan. Every other form of schema goes through here."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

from unmask.schemas.advice import advise
from unmask.schemas.dialects import standardise
from unmask.schemas.errors import SchemaError
from unmask.schemas.formats import FORMATS, UNSUPPORTED_FORMATS
from unmask.schemas.keywords import LIST_RULES, NUMBER_RULES, STRING_RULES, about, refusal
from unmask.schemas.plan import Array, Kind, Node, Plan, Slot, Struct
from unmask.schemas.rules import DECIMAL_DIGITS, INT64, Rejected, check_number, check_string, exact
from unmask.schemas.shapes import Part, Resolver, Shape, has_type, implied_type, option_key, union_refusal

MAX_DEPTH = 16
MAX_FIELDS = 2_000
MAX_OPTIONS = 10_000
# Scales (1 to 5, 0 to 10) are judged. A wider range bounds a quantity, which is printed and better copied.
MAX_JUDGED_RANGE = 11

_KIND_OF_FORMAT = {
    "date": Kind.DATE,
    "date-time": Kind.DATETIME,
    "time": Kind.TIME,
    "decimal": Kind.DECIMAL,
    "currency": Kind.CURRENCY,
}


def compile_json_schema(schema: Mapping[str, Any]) -> Plan:
    """Raises SchemaError, naming the field, for anything that cannot be filled or enforced."""
    if not isinstance(schema, Mapping):
        raise SchemaError(f"a JSON Schema is an object with `properties`, not {schema!r:.60}")
    document = standardise(schema)
    compiler = _Compiler(document)
    root = compiler.root()
    warnings = dict.fromkeys([*compiler.warnings, *advise(root)])
    return Plan(root=root, json_schema=document, warnings=tuple(warnings))


class _Compiler:
    def __init__(self, document: dict[str, Any]) -> None:
        self.resolver = Resolver(document)
        self.warnings = self.resolver.warnings
        self.fields = 0

    def root(self) -> Struct:
        shape = self.resolver.resolve([Part(self.resolver.document)], "")
        if not shape.properties or shape.options is not None or _single_type(shape, "") != "object":
            raise SchemaError(
                "the schema must be an object with a field for each column, such as "
                '{"type": "object", "properties": {"total": {"type": "number"}}}; a list goes inside a field'
            )
        return Struct(name=shape.title, description=shape.description, fields=self._fields(shape, "", 0))

    def _fields(self, shape: Shape, path: str, depth: int) -> tuple[Node, ...]:
        if not shape.properties:
            raise refusal(
                path,
                "a free-form object has no columns; name its fields under `properties`, "
                "or use a list of objects with a key and a value",
            )
        prefix = f"{path}." if path else ""
        for name in sorted(shape.required - shape.properties.keys()):
            raise refusal(
                prefix + name, "it is in `required` but not in `properties`; add it, or fix the name"
            )
        nodes = []
        for name, parts in shape.properties.items():
            self.fields += 1
            if self.fields > MAX_FIELDS:
                raise refusal(
                    prefix + name, f"the schema has more than {MAX_FIELDS:,} fields, which is the limit"
                )
            if name.startswith("_"):
                raise refusal(
                    prefix + name, "names starting with `_` are kept for unmask's columns; rename it"
                )
            if not name.strip() or "\0" in name:
                raise refusal(prefix + name, "a field needs a printable name")
            parts = parts + [part for known, part in shape.others if name not in known]
            nodes.append(self._node(name, parts, prefix + name, depth + 1, required=name in shape.required))
        return tuple(nodes)

    def _node(
        self, name: str, parts: list[Part], path: str, depth: int, *, required: bool, listed: bool = False
    ) -> Node:
        if depth > MAX_DEPTH:
            raise refusal(path, f"objects and lists nest more than {MAX_DEPTH} deep, which is the limit")
        shape = self.resolver.resolve(parts, path)
        common: dict[str, Any] = {
            "name": name,
            "description": shape.description or _telling_title(shape.title, name),
            "nullable": shape.allows_null,
            "required": required,
        }
        if shape.options is not None:
            options = _options(shape, path)
            given = len(options) == 1 and (shape.constant or required) and not (shape.allows_null or listed)
            return Slot(**common, kind=Kind.CONST if given else Kind.CHOICE, options=options)
        type_name = _single_type(shape, path)
        if shape.types is None and type_name in ("object", "array"):
            common["nullable"] = False
        if type_name == "object":
            return Struct(**common, fields=self._fields(shape, path, depth))
        if type_name == "boolean":
            return Slot(**common, kind=Kind.CHOICE, options=(True, False))
        if type_name != "array":
            return self._copied(type_name, shape, path, common)
        item = self._node(name, shape.items, f"{path}[]", depth + 1, required=True, listed=True)
        if isinstance(item, Array):
            raise refusal(path, "a list of lists is not supported; make the inner list a field of an object")
        return Array(**common, item=item, rules=self._rules(shape, LIST_RULES, path))

    def _copied(self, type_name: str, shape: Shape, path: str, common: dict[str, Any]) -> Slot:
        form = shape.rules.get("format")
        if form == "decimal" and type_name != "integer":
            quoted = type_name == "string"
            rules = self._rules(shape, NUMBER_RULES | STRING_RULES if quoted else NUMBER_RULES, path)
            return Slot(**common, kind=Kind.DECIMAL, rules=rules, quoted=quoted, scale=_scale(rules, path))
        if type_name == "string":
            if form in UNSUPPORTED_FORMATS:
                raise refusal(path, f"`format: {form}` is not supported; use a `pattern`")
            if form and form not in FORMATS and form not in _KIND_OF_FORMAT:
                known = "date, date-time, time, decimal, currency, email, uri, uuid"
                self.warnings.append(
                    about(
                        path, f"`format: {form}` is unknown and unchecked; use a `pattern` or one of {known}"
                    )
                )
            kind = _KIND_OF_FORMAT.get(form or "", Kind.STRING)
            return Slot(**common, kind=kind, rules=self._rules(shape, STRING_RULES, path))
        rules = self._rules(shape, NUMBER_RULES, path)
        if type_name == "number":
            return Slot(**common, kind=Kind.NUMBER, rules=rules)
        if form == "int32":
            rules["minimum"] = max(rules.get("minimum", -math.inf), -(2**31))
            rules["maximum"] = min(rules.get("maximum", math.inf), 2**31 - 1)
        options = _small_range(rules, path)
        return Slot(**common, kind=Kind.CHOICE if options else Kind.INTEGER, options=options, rules=rules)

    def _rules(self, shape: Shape, keywords: frozenset[str], path: str) -> dict[str, Any]:
        for keyword in sorted(shape.rules.keys() - keywords - {"format", "allOf"}):
            self.warnings.append(
                about(path, f"`{keyword}` does nothing on this type; change the type, or move or remove it")
            )
        rules = {keyword: value for keyword, value in shape.rules.items() if keyword in keywords}
        for low, high in _RANGES:
            if low in rules and high in rules:
                open_ended = "exclusive" in low + high
                if rules[low] > rules[high] or (open_ended and rules[low] == rules[high]):
                    raise refusal(path, f"no value has `{low}` {rules[low]} and `{high}` {rules[high]}")
        return rules


_RANGES = [
    ("minLength", "maxLength"),
    ("minItems", "maxItems"),
    *((low, high) for low in ("minimum", "exclusiveMinimum") for high in ("maximum", "exclusiveMaximum")),
]


def _single_type(shape: Shape, path: str) -> str:
    if shape.types is None:
        return implied_type(shape)
    types = shape.types - {"null"} - ({"integer"} if "number" in shape.types else set())
    if not types:
        raise refusal(path, "its types leave no value to extract; give it one type, such as string")
    if len(types) > 1:
        raise union_refusal(path, f"it may be {' or '.join(sorted(types))}")
    return types.pop()


def _telling_title(title: str, name: str) -> str:
    """A title stands in for a description, unless it only repeats the name, as Pydantic's do."""
    return "" if re.sub(r"[\W_]", "", title.lower()) == re.sub(r"[\W_]", "", name.lower()) else title


def _obeys(rules: Mapping[str, Any], option: Any) -> bool:
    try:
        if isinstance(option, str):
            check_string(rules, option)
        elif not isinstance(option, bool):
            check_number(rules, option)
    except Rejected:
        return False
    return True


def _options(shape: Shape, path: str) -> tuple[Any, ...]:
    distinct = dict.fromkeys(map(option_key, shape.options or ()))
    options = [option for _, option in distinct if option is not None]
    if len(options) > MAX_OPTIONS:
        raise refusal(path, f"it has more than {MAX_OPTIONS:,} options, which is the limit")
    for option in options:
        if not has_type(option, shape.types):
            raise refusal(
                path, f"the option {option!r} is not of the field's type; check its quotes, or the type"
            )
    options = [option for option in options if _obeys(shape.rules, option)]
    if not options:
        raise refusal(path, "no option is left that obeys its rules, so there is no value to extract")
    types = {type(option) for option in options}
    if types in ({str}, {bool}):
        return tuple(options)
    if not types <= {int, float}:
        raise union_refusal(path, "its options are of several types")
    declared = (shape.types or set()) & {"integer", "number", "string"}
    whole = declared == {"integer"} or (types == {int} and declared != {"integer", "number"})
    for option in options:
        if not (int(option) in INT64 if whole else isinstance(option, float) or abs(option) <= 2**53):
            raise refusal(path, f"the option {option} does not fit a 64-bit column; make the options strings")
    return tuple(map(int if whole else float, options))


def _small_range(rules: Mapping[str, Any], path: str) -> tuple[int, ...]:
    """The integers that the rules allow, if they are few enough to choose among."""
    lows = [math.ceil(rules[key]) for key in ("minimum",) if key in rules]
    lows += [math.floor(rules[key]) + 1 for key in ("exclusiveMinimum",) if key in rules]
    highs = [math.floor(rules[key]) for key in ("maximum",) if key in rules]
    highs += [math.ceil(rules[key]) - 1 for key in ("exclusiveMaximum",) if key in rules]
    if not lows or not highs:
        return ()
    step = exact(rules.get("multipleOf", 1)).as_integer_ratio()[0]
    first, last = -(-max(lows) // step) * step, min(highs)
    if first > last:
        raise refusal(path, "no integer lies within its bounds")
    if (last - first) // step >= MAX_JUDGED_RANGE or first not in INT64 or last not in INT64:
        return ()
    return tuple(range(first, last + 1, step))


def _scale(rules: Mapping[str, Any], path: str) -> int:
    if "multipleOf" not in rules:
        return Slot.scale
    places = len(format(exact(rules["multipleOf"]), "f").partition(".")[2].rstrip("0"))
    if places > DECIMAL_DIGITS:
        raise refusal(path, f"a decimal column holds at most {DECIMAL_DIGITS} places; raise `multipleOf`")
    return places
