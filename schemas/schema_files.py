"""Reads a JSON or YAML schema file, however it was saved."""

from __future__ import annotations

import codecs
import json
import re
import unicodedata
from pathlib import Path
from typing import Any

import yaml

from unmask.schemas.errors import SchemaError

MAX_SCHEMA_BYTES = 4 * 2**20

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_MARKDOWN_FENCE = re.compile(r"```\w* *(\n.*)```", re.DOTALL)
_JSON_STRING = r'("(?:[^"\\\n]|\\.)*+"?)'
_JSON_COMMENT = re.compile(rf"{_JSON_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_JSON_LAST_COMMA = re.compile(rf"{_JSON_STRING}|,(?=\s*+[\]}}])")

_YAML_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_YAML_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
_YAML_NUMBER = re.compile(
    r"[-+]?(?:(?:0|[1-9][0-9]*)(?P<point>\.[0-9]+)?|(?P<bare>\.[0-9]+))(?P<power>[eE][-+]?[0-9]+)?"
)
_TEXT_KEYWORDS = frozenset({"title", "description", "pattern", "format", "required"})
_SWITCH_KEYWORDS = frozenset({"nullable", "uniqueItems", "additionalProperties", "unevaluatedProperties"})


def read_schema_file(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SCHEMA_BYTES + 1)
    except OSError as error:
        raise SchemaError(f"the schema file cannot be read: {error.strerror}") from None
    if len(data) > MAX_SCHEMA_BYTES:
        raise SchemaError(f"a schema file may have at most {MAX_SCHEMA_BYTES // 2**20} MiB")
    return parse_schema_text(_decode(data), is_yaml=path.suffix.lower() in (".yaml", ".yml"))


def parse_schema_text(text: str, *, is_yaml: bool = False) -> Any:
    # Documents are read as NFC, so names, options and patterns have to be too.
    text = unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", text.lstrip("\ufeff").rstrip("\x1a")))
    if fenced := _MARKDOWN_FENCE.fullmatch(text.strip()):  # pasted from a chat or a wiki
        text = fenced[1]
    if not text.strip():
        raise SchemaError("the schema is empty")
    try:
        if not text.lstrip().startswith(("{", "[", "//", "/*")):
            return _parse_yaml(text)
        try:
            return _parse_json(text)
        except json.JSONDecodeError as error:
            if is_yaml:
                return _parse_yaml(text)
            raise SchemaError(
                f"not valid JSON at line {error.lineno}, column {error.colno}: {error.msg}"
            ) from None
    except RecursionError:
        raise SchemaError("the schema contains itself, or nests too deeply") from None
    except SchemaError:
        raise
    except ValueError as error:  # a number with thousands of digits
        raise SchemaError(f"the schema cannot be read: {error}") from None


def _decode(data: bytes) -> str:
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8")
    if encoding == "utf-8" and b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        # Western European text has its accents one or two at a time. Other code pages would be a guess.
        if encoding == "utf-8" and not re.search(
            rb"[\x80-\xff]{3}|[\x81\x8d\x8f\x90\x9d\0]|\xc3[\x80-\xbf]", data
        ):
            return data.decode("cp1252")
        raise SchemaError("the file's encoding is not recognised; save it as UTF-8") from None


def _parse_json(text: str) -> Any:
    for extra in (_JSON_COMMENT, _JSON_LAST_COMMA):  # editors allow both; blanking keeps errors' positions
        text = extra.sub(lambda match: match[1] or re.sub(r"[^\n]", " ", match[0]), text)
    return json.loads(text, object_pairs_hook=_without_repeats)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = {}
    for key, value in pairs:
        if key in result:
            raise SchemaError(f"the key {key!r} appears twice in one object; remove or rename one")
        result[key] = value
    return result


def _parse_yaml(text: str) -> Any:
    try:
        documents = [node for node in yaml.compose_all(text, Loader=yaml.BaseLoader) if node.value != ""]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise SchemaError(f"not valid YAML{place}: {error.problem}") from None
    except yaml.YAMLError as error:
        raise SchemaError(f"not valid YAML: {str(error).splitlines()[0]}") from None
    if len(documents) != 1:
        raise SchemaError(f"expected one YAML document, found {len(documents)}")
    return _YamlBuilder().build(documents[0], "")


class _YamlBuilder:
    """Builds values by YAML 1.2's rules, since 1.1 turns `no`, `on`, `010` and `12:30` into other things."""

    def __init__(self) -> None:
        self.built: dict[tuple[int, str], Any] = {}  # an alias is built once, however often it is used

    def build(self, node: yaml.Node, role: str) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return _yaml_scalar(node, role)
        key = (id(node), role)
        if key not in self.built:
            if isinstance(node, yaml.MappingNode):
                self.built[key] = self._mapping(node)
            else:
                self.built[key] = [self.build(item, role) for item in node.value]
        return self.built[key]

    def _mapping(self, node: yaml.MappingNode) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: list[tuple[str, yaml.Node]] = []
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise SchemaError(f"the key at line {key.start_mark.line + 1} is not a name")
            if key.value != "<<":
                own.append((key.value, value))
                continue
            for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if not isinstance(source, yaml.MappingNode):
                    raise SchemaError(f"`<<` at line {key.start_mark.line + 1} must name a mapping")
                merged |= {k: v for k, v in self.build(source, "").items() if k not in merged}
        nodes = _without_repeats(own)
        declared = self.build(nodes["type"], "") if "type" in nodes else merged.get("type")
        is_string = "string" in (declared if isinstance(declared, list) else [declared])
        for name, value in own:
            is_text = name in _TEXT_KEYWORDS or (is_string and name in ("enum", "const"))
            merged[name] = self.build(
                value, "text" if is_text else "switch" if name in _SWITCH_KEYWORDS else ""
            )
        return merged


def _yaml_scalar(node: yaml.ScalarNode, role: str) -> Any:
    text = node.value
    word = text.lower()
    if node.style:  # quoted, or a block
        return text
    if word in _YAML_WORDS and (role != "text" or _YAML_WORDS[word] is None):
        return _YAML_WORDS[word]
    if role == "switch":
        return _YAML_SWITCHES.get(word, text)
    if role != "text" and (number := _YAML_NUMBER.fullmatch(text)):
        return float(text) if number.lastgroup else int(text)
    return text
