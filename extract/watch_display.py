"""A canvas in the terminal. A pipe gets the same in words, without colour or bars."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from rich.text import Text

from unmask.engine.holes import compile_form
from unmask.engine.task import HoleView, Step
from unmask.pipelines.formats import to_json
from unmask.schemas.findings import child_path
from unmask.schemas.plan import Plan
from unmask.schemas.record import Record, Status
from unmask.terminal import plural
from unmask.terminal_tables import cell, console, print_table

WHOLE_CANVAS_LINES = 24  # a longer canvas only shows what a step touched
SURE, DOUBTFUL = 0.9, 0.6
_BAR_CELLS = 10
_VALUE_CHARACTERS = 120
_STATE_STYLES = {"masked": "dim", "committed": "green", "remasked": "magenta", "kept": "dim"}


class CanvasView:
    def __init__(self, name: str, plan: Plan) -> None:
        self._out = console()
        self._is_drawn = self._out.is_terminal and not self._out.options.ascii_only
        self._mask = "░░░░░░" if self._is_drawn else "[MASK]"
        self._earlier: dict[int, dict[str, HoleView]] = defaultdict(dict)  # by window
        self._steps = 0
        self._out.print(cell(name, "bold underline"), soft_wrap=True)
        form = compile_form(plan.root)
        names = [".".join(hole.path) for hole in form.holes] + [
            f"{'.'.join(table.path)}[]" for table in form.tables
        ]
        self._block("Canvas", [[cell(name), Text(self._mask, "dim")] for name in names])

    def show_step(self, step: Step) -> None:
        self._steps += 1
        earlier = self._earlier[step.window]
        kept = {hole.field for hole in step.holes if _is_kept(hole, earlier.get(hole.field))}
        is_long = len(step.holes) > WHOLE_CANVAS_LINES
        rows = [
            self._line(hole, earlier.get(hole.field), hole.field in kept)
            for hole in step.holes
            if not (is_long and hole.field in kept)
        ]
        window = f", window {step.window} of {step.windows}" if step.windows > 1 else ""
        masked = sum(hole.state == "masked" for hole in step.holes)
        self._block(f"Step {step.number}{window}", rows, f"{masked or 'none'} still masked")
        self._earlier[step.window] = {hole.field: hole for hole in step.holes}

    def show_record(self, record: Record) -> None:
        evidence = {item.field: item for item in record.evidence}
        rows = []
        for path, value in _leaves(record.values, "") if self._steps else ():
            found = evidence.get(path)
            shown = cell(to_json(value), "dim" if value is None else "bold", _VALUE_CHARACTERS)
            if found and found.problem:
                shown.append_text(cell(f"  rejected: {found.problem}", "not dim red"))
            rows.append([cell(path), self._confidence(found.confidence) if found else Text(), shown])
        self._block("Record", rows, f"{record.status.value} after {plural(self._steps, 'step')}")
        if record.error:
            style = "red" if record.status is Status.ERROR else "yellow"
            self._out.print(cell(f"  {record.error}", style), soft_wrap=True)
        self._out.print()

    def _block(self, title: str, rows: list[list[Text]], remark: str = "") -> None:
        self._out.print(Text.assemble("\n", (title, "bold"), (remark and f"  {remark}", "dim")))
        if rows:
            print_table(self._out, [""] * (len(rows[0]) + 1), [[Text(), *row] for row in rows])

    def _line(self, hole: HoleView, earlier: HoleView | None, is_kept: bool) -> list[Text]:
        value = _quoted(hole.text)
        if hole.state == "masked":
            shown = Text.assemble(
                (self._mask, "dim"), cell(f" leaning to {value}", "dim italic", _VALUE_CHARACTERS)
            )
        else:
            shown = cell(value, "" if is_kept else "bold", _VALUE_CHARACTERS)
        if hole.state == "remasked" and earlier:
            change = "unchanged" if earlier.text == hole.text else f"was {_quoted(earlier.text)}"
            shown.append_text(cell(f"  ({change})", "not bold magenta", _VALUE_CHARACTERS))
        state = "kept" if is_kept else hole.state
        return [
            cell(hole.field),
            Text(state.ljust(9), _STATE_STYLES[state]),
            self._confidence(hole.confidence),
            shown,
        ]

    def _confidence(self, confidence: float) -> Text:
        colour = "green" if confidence >= SURE else "yellow" if confidence >= DOUBTFUL else "red"
        if not self._is_drawn:
            return Text(f"{confidence:.2f}", colour)
        filled = round(_BAR_CELLS * confidence)
        return Text.assemble(
            ("━" * filled, colour), ("─" * (_BAR_CELLS - filled), "dim"), (f"\xa0{confidence:.2f}", colour)
        )


def _is_kept(hole: HoleView, earlier: HoleView | None) -> bool:
    return (
        hole.state == "committed"
        and earlier is not None
        and earlier.state != "masked"
        and earlier.text == hole.text
    )


def _quoted(text: str | None) -> str:
    return "null" if text is None else f'"{text}"'


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _leaves(item, child_path(path, name))
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _leaves(item, f"{path}[{index}]")
    else:
        yield path, value
