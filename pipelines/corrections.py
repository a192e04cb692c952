"""A record that a person accepted, in place of the model's."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from unmask.schemas.errors import UsageError
from unmask.schemas.findings import child_path, is_within
from unmask.schemas.plan import Array, Kind, Node, Plan, Struct
from unmask.schemas.record import Draft, Evidence, Found, Record, Status
from unmask.schemas.validation import finish

_MARK = "labels@"
_JSON_FORMS: dict[Kind, Any] = {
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
    def of(plan: Plan, record: Mapping[str, Any], spans: Spans) -> "Correction":
        """`record` is in JSON form. Raises `UsageError` if a value does not obey the schema."""
        draft = _draft(plan.root, record, "", spans)
        if (checked := _finish(plan, draft)).status is Status.INVALID:
            raise UsageError(checked.error)
        content = json.dumps([record, spans], sort_keys=True, default=str)
        name = _MARK + hashlib.sha256(content.encode()).hexdigest()[:12]
        return Correction(name, draft, _is_whole(plan.root, draft))

    def record(self, plan: Plan, text: str, found: Record | None = None, model: str = "") -> Record:
        """`found` is the record that `model` gave, for the fields that the label leaves out."""
        draft, name = _quoting(self.draft, text), self.name
        if found is not None:
            draft = _completed(plan.root, draft, _redraft(plan.root, found.values, "", found))
            name += f"+{found.model or model}"
        return replace(_finish(plan, draft), model=name)


def _finish(plan: Plan, draft: Draft) -> Record:
    # These values have been through the Pydantic validators once, and a second pass could change them.
    return finish(replace(plan, model=None), draft)


def _draft(node: Node, value: Any, path: str, spans: Spans) -> Any:
    if value is None:
        return None
    if isinstance(node, Array):
        return [_draft(node.item, item, f"{path}[{index}]", spans) for index, item in enumerate(value)]
    if isinstance(node, Struct):
        return {
            child.name: _draft(child, value[child.name], child_path(path, child.name), spans)
            for child in node.fields
            if child.name in value
        }
    start, end = spans.get(path, (None, None))
    typed = value  # what cannot be read is left for validation to refuse
    if isinstance(value, str) and node.kind in _JSON_FORMS:
        with suppress(ValueError, ArithmeticError):
            typed = _JSON_FORMS[node.kind](value)
    return Found(typed, _printed(value), start, end, 1.0)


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


def _redraft(node: Node, value: Any, path: str, record: Record) -> Any:
    """The draft that gives this part of the record again, rejected values included."""
    if isinstance(node, Struct):
        return {
            child.name: _redraft(child, (value or {}).get(child.name), child_path(path, child.name), record)
            for child in node.fields
        }
    if isinstance(node, Array):
        items, drafts = value or [], list[Any]()
        while (index := len(drafts)) < len(items) or _mentions(record, f"{path}[{index}]"):
            item = items[index] if index < len(items) else None
            drafts.append(_redraft(node.item, item, f"{path}[{index}]", record))
        return drafts
    computed = Evidence(path, _printed(value), None, None, 1.0)  # by a validator
    seen = next((each for each in record.evidence if each.field == path), computed)
    code = seen.problem and record.error_code
    return Found(value, seen.text, seen.start, seen.end, seen.confidence, seen.problem, code)


def _mentions(record: Record, path: str) -> bool:
    return any(is_within(each.field, path) for each in record.evidence)
