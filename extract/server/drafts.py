"""A step of the engine, as the text of a reply so far."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from unmask.engine.task import HoleView, Step, Task
from unmask.pipelines import formats
from unmask.schemas import validation
from unmask.schemas.findings import is_within
from unmask.schemas.plan import Array, Kind, Node, Plan, Slot, Struct
from unmask.schemas.record import Record, Status


@dataclass(frozen=True)
class Draft:
    settled: str  # a start of the final reply
    whole: str  # any part of it may still change


def json_text(plan: Plan, record: Record) -> str:
    return formats.to_json(validation.to_json(plan, record.values))


def json_draft(task: Task, step: Step, can_write: bool) -> Draft:
    values = validation.to_json(task.plan, task.finish(step.draft).values)
    masked = [hole for hole in step.holes if hole.state == "masked"]
    settled = {
        name: values[name] for name in _settled_fields(task, step, masked, can_write) if name in values
    }
    return Draft(
        formats.to_json(settled).removesuffix("}") if settled else "",
        formats.to_json(_with_proposals(task.plan.root, values, masked)),
    )


def _settled_fields(task: Task, step: Step, masked: Sequence[HoleView], can_write: bool) -> Iterator[str]:
    """Only those before the first open one, so that a streamed reply keeps the schema's order."""
    if step.windows > 1 or task.settings.effort == "high":
        return  # another window may find a better value, and this effort takes values back
    if not masked:
        return  # the record is likely to come next, and an error should have its HTTP status if it can
    for node in task.plan.root.fields:
        if any(is_within(hole.field, node.name) for hole in masked) or not _is_sound(task, node, step):
            return
        # Rows are written one by one, and nothing after them is on the canvas until the last is.
        if can_write and _has_rows(node) and not _is_followed(task.plan.root, node, step.holes[-1]):
            return
        yield node.name


def _has_rows(node: Node) -> bool:
    if isinstance(node, Struct):
        return any(map(_has_rows, node.fields))
    return isinstance(node, Array) and isinstance(node.item, Struct)


def _is_followed(root: Struct, node: Node, last: HoleView) -> bool:
    return any(is_within(last.field, later.name) for later in root.fields[root.fields.index(node) + 1 :])


def _is_sound(task: Task, node: Node, step: Step) -> bool:
    alone = Task(Plan(root=Struct(name="", fields=(node,)), json_schema={}), task.text, task.settings)
    return alone.finish(step.draft).status is Status.OK


def _with_proposals(struct: Struct, values: dict[str, Any], masked: Sequence[HoleView]) -> dict[str, Any]:
    """An open string shows its best proposal. Other open values stay null, so that each keeps its type."""
    proposals = {hole.field: hole.text for hole in masked if hole.text is not None}
    shown = {}
    for node in struct.fields:
        if isinstance(node, Slot) and node.kind is Kind.STRING and node.name in proposals:
            shown[node.name] = proposals[node.name]
        elif node.name in values:
            shown[node.name] = values[node.name]
    return shown


def chat_draft(step: Step, stops: Sequence[str]) -> tuple[Draft, bool]:
    """The draft, and whether a stop sequence has ended the reply."""
    found = step.draft.get("text")
    text = (found.value if found else None) or ""
    whole = (step.holes[0].text if step.holes else None) or text
    stopped, unsure = before_stop(text, stops), _start_of_open_stop(text, stops)
    if len(stopped) < len(text) and len(stopped) <= unsure:
        return Draft(stopped, stopped), True
    return Draft(stopped[:unsure], before_stop(whole, stops)), False


def before_stop(text: str, stops: Sequence[str]) -> str:
    return text[: min((at for stop in stops if (at := text.find(stop)) >= 0), default=len(text))]


def _start_of_open_stop(text: str, stops: Sequence[str]) -> int:
    """Where the text ends in what may yet become a stop sequence."""
    starts = (
        at
        for stop in stops
        for at in range(max(len(text) - len(stop) + 1, 0), len(text))
        if stop.startswith(text[at:])
    )
    return min(starts, default=len(text))
