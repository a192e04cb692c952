"""A spreadsheet's cells as text."""

from unmask.pipelines.readers.cleaning import table_row
from unmask.pipelines.readers.limits import Budget


def sheet_text(name: str, rows: list[dict[int, str]], budget: Budget) -> str:
    """The sheet's name, then its rows (column: text), without the rows and columns that are empty."""
    rows = [
        filled for row in rows if (filled := {column: text for column, text in row.items() if text.strip()})
    ]
    places = {column: place for place, column in enumerate(sorted(set().union(*rows)))}
    lines = []
    for row in rows:
        cells = [""] * (places[max(row)] + 1)
        budget.write(len(cells) + sum(map(len, row.values())))
        for column, text in row.items():
            cells[places[column]] = text
        lines.append(table_row(cells))
    return "\n".join([name, *lines]) if lines else ""
