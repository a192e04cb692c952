"""The reading order of a page."""

from unmask.pipelines.readers.lines import Word, gather_lines, line_text


def page_text(words: list[Word]) -> str:
    return "\n".join(map(line_text, gather_lines(words)))
