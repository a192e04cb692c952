"""A record that a person accepted, in place of the model's."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from unmask.engine.settings import Settings
from unmask.schemas.errors import UsageError
from unmask.schemas.findings import child_path, is_within
from unmask.schemas.plan import Array, Kind, Node, Plan, Slot, Struct
from unmask.schemas.record import Draft, Evidence, Found, Record, Status
from unmask.schemas.validation import finish
from unmask.schemas.values import ValueReader

_MARK = "labels@"
_JSON_FORMS: dict[Kind, Any] = {
    Kind.INTEGER: Decimal,
    Kind.NUMBER: Decimal,
    Kind.DECIMAL: Decimal,
    Kind.DATE: date.fromisoformat,
    Kind.DATETIME: datetime.fromisoformat,
    Kind.TIME: time.fromisoformat,
}
Spans = Mapping[str, tuple[int, int]]


def acceptance_in(model: str | None) -> str:
    """The `Correction.name` in a row's `_model`; empty if the row is the model's own."""
    return model.partition("+")[0] if model and model.startswith(_MARK) else ""


@dataclass(frozen=True)
class Correction:
    name: str  # for `_model`; changes whenever the label does
    draft: Draft  # without the fields that the label leaves to the model
    is_whole: bool

    @staticmethod
    def of(plan: Plan, record: Mapping[str, Any], spans: Spans, settings: Settings) -> "Correction":
        """Raises `UsageError` if a value does not obey the schema."""
        draft = _Accepted(spans, settings).draft(plan.root, record, "")
        if (checked := _finish(plan, draft)).status is Status.INVALID:
            raise UsageError(checked.error)
        content = json.dumps([record, spans], sort_keys=True, default=str)
        name = _MARK + hashlib.sha256(content.encode()).hexdigest()[:12]
        return Correction(name, draft, _is_whole(plan.root, draft))

    def record(self, plan: Plan, text: str, found: Record | None = None, model: str = "") -> Record:
        """`found` is the record that `model` gave, for the fields that the label leaves out."""
        draft, name = _quoting(self.draft, text), self.name
        if found is not None:
            draft = _completed(plan.root, draft, _draft_of(plan.root, found.values, "", found))
            name += f"+{found.model or model}"
        return replace(_finish(plan, draft), model=name)


def _finish(plan: Plan, draft: Draft) -> Record:
    # These values have been through the Pydantic validators once, and a second pass could change them.
    return finish(replace(plan, model=None), draft)


@dataclass(frozen=True)
class _Accepted:
    spans: Spans
    settings: Settings

    def draft(self, node: Node, value: Any, path: str) -> Any:
        if value is None:
            return None
        if isinstance(node, Slot):
            return self._found(node, value, path)
        if not isinstance(value, list if isinstance(node, Array) else Mapping):
            raise UsageError(f"{path} must be {'a list' if isinstance(node, Array) else 'an object'}")
        if isinstance(node, Array):
            return [self.draft(node.item, item, f"{path}[{index}]") for index, item in enumerate(value)]
        return {
            child.name: self.draft(child, value[child.name], child_path(path, child.name))
            for child in node.fields
            if child.name in value
        }

    def _found(self, slot: Slot, value: Any, path: str) -> Found:
        start, end = self.spans.get(path, (None, None))
        return Found(self._typed(slot, value), _printed(value), start, end, 1.0)

    def _typed(self, slot: Slot, value: Any) -> Any:
        """A value that cannot be read stays as it is, for validation to refuse."""
        printed = _printed(value).strip()
        if slot.options and value not in slot.options:
            same = (option for option in slot.options if _printed(option).casefold() == printed.casefold())
            return next(same, value)
        if slot.kind is Kind.STRING and type(value) is int:
            return printed
        if not isinstance(value, str) or slot.kind not in _JSON_FORMS:
            return value
        with suppress(ValueError, ArithmeticError):
            typed = _JSON_FORMS[slot.kind](printed)
            if not isinstance(typed, datetime) or typed.tzinfo:
                return typed
        reader = ValueReader(printed, locale=self.settings.locale, timezone=self.settings.timezone)
        reading = reader.read(slot.kind, 0, len(printed))
        return value if reading is None or reading.problem else reading.value


def _printed(value: Any) -> str:
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _is_whole(struct: Struct, draft: Draft | None) -> bool:
    return draft is None or all(
        node.name in draft and (not isinstance(node, Struct) or _is_whole(node, draft[node.name]))
        for node in struct.fields
    )


def _quoting(draft: Any, text: str) -> Any:
    """With each value's text taken from the document, where the label says where it stands."""
    if isinstance(draft, dict):
        return {name: _quoting(value, text) for name, value in draft.items()}
    if isinstance(draft, list):
        return [_quoting(item, text) for item in draft]
    if draft is None or draft.start is None:
        return draft
    if 0 <= draft.start < draft.end <= len(text):
        return replace(draft, text=text[draft.start : draft.end])
    return replace(draft, start=None, end=None)


def _completed(struct: Struct, accepted: Draft, found: Draft) -> Draft:
    draft = found | accepted
    for node in struct.fields:
        if isinstance(node, Struct) and accepted.get(node.name) is not None:
            draft[node.name] = _completed(node, accepted[node.name], found[node.name])
    return draft


def _draft_of(node: Node, value: Any, path: str, record: Record) -> Any:
    """The draft that gives this part of the record again, rejected values included."""
    if isinstance(node, Struct):
        return {
            child.name: _draft_of(child, (value or {}).get(child.name), child_path(path, child.name), record)
            for child in node.fields
        }
    if isinstance(node, Array):
        items, drafts = value or [], list[Any]()
        while (index := len(drafts)) < len(items) or _mentions(record, f"{path}[{index}]"):
            item = items[index] if index < len(items) else None
            drafts.append(_draft_of(node.item, item, f"{path}[{index}]", record))
        return drafts
    computed = Evidence(path, _printed(value), None, None, 1.0)  # by a validator
    seen = next((each for each in record.evidence if each.field == path), computed)
    code = seen.problem and record.error_code
    return Found(value, seen.text, seen.start, seen.end, seen.confidence, seen.problem, code)


def _mentions(record: Record, path: str) -> bool:
    return any(is_within(each.field, path) for each in record.evidence)
