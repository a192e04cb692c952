"""Rows of a list of objects: one column anchors them, and the other columns' spans are linked to them."""

from unmask.engine.tokens import Tokens

_QUOTE_REACH = 10


def quote_row(text: str, tokens: Tokens, first: int, last: int) -> str:
    """The anchor with its neighbours on the line: what a judged cell is asked about."""
    left, right = first, last
    while left and first - left < _QUOTE_REACH // 2 and tokens.lines[left - 1] == tokens.lines[first]:
        left -= 1
    while right + 1 < len(tokens) and right - last < 2 * _QUOTE_REACH:
        if tokens.lines[right + 1] != tokens.lines[last]:
            break
        right += 1
    while left < first and (not tokens.opens[left] or tokens.clauses[left] != tokens.clauses[first]):
        left += 1
    while right > last and (not tokens.closes[right] or tokens.clauses[right] != tokens.clauses[last]):
        right -= 1
    return text[tokens.starts[left] : tokens.ends[right]]
