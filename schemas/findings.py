"""What checking one draft turns up: its evidence, its rejected values and its missing ones."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from unmask.schemas.plan import Array, Node
from unmask.schemas.record import Evidence, Record, Status
from unmask.schemas.rules import Rejected

_MOST_LISTED = 5


def child_path(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def is_within(path: str, outer: str) -> bool:
    return not outer or (path.startswith(outer) and path[len(outer) : len(outer) + 1] in ("", ".", "["))


def may_be_absent(node: Node) -> bool:
    return node.nullable or not node.required


class Findings:
    def __init__(self) -> None:
        self.evidence: list[Evidence] = []
        self.rejected: list[tuple[str, str, str]] = []  # path, code, message
        self.missing: list[str] = []

    def reject(self, path: str, code: str, message: str) -> None:
        """Reject a value, or a whole list or object, that already has its evidence."""
        self.rejected.append((path, code, message))
        for index, item in enumerate(self.evidence):
            if item.problem is None and is_within(item.field, path):
                self.evidence[index] = replace(item, problem=message)

    def has_fault(self, path: str) -> bool:
        """Whether this value, or one inside it, is known to be rejected or missing."""
        return any(is_within(known, path) for known, _, _ in self.rejected) or any(
            is_within(known, path) for known in self.missing
        )

    def forget(self, path: str) -> None:
        """Drop the evidence of a value that is no longer output."""
        self.evidence = [item for item in self.evidence if not is_within(item.field, path)]

    def check_count(self, node: Array, items: list[Any], path: str) -> list[Any] | None:
        """The list as it is output, given its bounds."""
        least, most = node.rules.get("minItems", 0), node.rules.get("maxItems", len(items))
        if least <= len(items) <= most:
            return items
        if not items:
            if may_be_absent(node):
                return None  # an empty list would break the bound, and null does not
            self.missing.append(path)
            return items
        keyword, bound = ("maxItems", most) if len(items) > most else ("minItems", least)
        message = f"{len(items)} found, but `{keyword}` is {bound}; check the document, or relax `{keyword}`"
        self.reject(path, "wrong_count", message)
        return None

    def record(self, values: dict[str, Any], model_input: dict[str, Any] | None = None) -> Record:
        if not self.rejected and not self.missing:
            return Record(values, Status.OK, None, None, self.evidence, model_input)
        causes = [f"{path}: {message.rstrip('.')}." for path, _, message in self.rejected[:_MOST_LISTED]]
        if len(self.rejected) > _MOST_LISTED:
            causes.append(f"{len(self.rejected) - _MOST_LISTED} more are in _evidence.")
        if self.missing:
            more = len(self.missing) - _MOST_LISTED
            names = ", ".join(self.missing[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")
            causes.append(
                f"Not found: {names}. If documents may lack a field, let it be null; "
                "otherwise say in its description what to look for."
            )
        if self.rejected:
            return Record(values, Status.INVALID, " ".join(causes), self.rejected[0][1], self.evidence)
        return Record(values, Status.INCOMPLETE, " ".join(causes), "missing_field", self.evidence)


def explain(shown: Any, rejection: Rejected) -> str:
    text = str(shown)
    return f"{text if len(text) <= 60 else text[:57] + '...'!r} {rejection.message}"


def identity(value: Any) -> Any:
    """A hashable stand-in that is equal for equal values."""
    if isinstance(value, dict):
        return tuple(map(identity, value.values()))
    return tuple(map(identity, value)) if isinstance(value, list) else value
