"""Small tables for a person to read. Every cell stays text."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from unmask.terminal import printable

_PIPE_WIDTH = 1000


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with 1, which means that the command had finished."""
        raise BrokenPipeError


def console(*, stderr: bool = False) -> Console:
    """A pipe has no edge to fold lines at."""
    made = _Console(stderr=stderr, highlight=False, markup=False, emoji=False)
    if not made.is_terminal:
        made.width = _PIPE_WIDTH
    return made


def cell(value: object, style: str = "", limit: int | None = None) -> Text:
    """On one line, and shortened in the middle past `limit` characters."""
    text = printable(str(value).replace("\n", " ").replace("\t", " "))
    if limit and len(text) > limit:
        text = f"{text[: limit * 2 // 3]}…{text[-(limit // 3) :]}"
    return Text(text, style)


def print_table(
    out: Console, headers: Sequence[str], rows: Iterable[Sequence[Text | str]], right: Collection[int] = ()
) -> None:
    """`right` has the indexes of the columns of numbers."""
    columns = [
        Column(name, justify="right" if index in right else "left", overflow="fold")
        for index, name in enumerate(headers)
    ]
    table = Table(*columns, box=None, pad_edge=False, header_style="dim", show_header=any(headers))
    for row in rows:
        table.add_row(*(item if isinstance(item, Text) else cell(item) for item in row))
    for segments in out.render_lines(table, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        out.print(line, soft_wrap=True)
