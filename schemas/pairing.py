"""The best one-to-one pairing of two lists, by the Hungarian method."""

from __future__ import annotations

import math
from collections.abc import Sequence


def best_pairs(gains: Sequence[Sequence[int]]) -> dict[int, int]:
    """Row -> column, for as many rows as there can be pairs, with the highest total gain."""
    if not gains or not gains[0]:
        return {}
    height, width = len(gains), len(gains[0])
    if height > width:
        return {row: column for column, row in best_pairs(list(zip(*gains, strict=True))).items()}

    row_price, column_price = [0.0] * height, [0.0] * width
    owner: list[int | None] = [None] * width
    for new_row in range(height):
        # Dijkstra from the new row to the nearest free column, over costs that the prices keep non-negative.
        distance = [math.inf] * width
        came_from: list[int | None] = [None] * width
        unvisited, visited = list(range(width)), []
        row: int | None = new_row
        column, reached = None, 0.0
        while row is not None:
            for other in unvisited:
                through = reached - gains[row][other] - row_price[row] - column_price[other]
                if through < distance[other]:
                    distance[other], came_from[other] = through, column
            column = min(unvisited, key=lambda other: (distance[other], owner[other] is not None))
            unvisited.remove(column)
            visited.append(column)
            reached, row = distance[column], owner[column]

        row_price[new_row] += reached
        for other in visited:
            column_price[other] -= reached - distance[other]
            if (row := owner[other]) is not None:
                row_price[row] += reached - distance[other]
        while column is not None:
            previous = came_from[column]
            owner[column] = new_row if previous is None else owner[previous]
            column = previous
    return {row: column for column, row in enumerate(owner) if row is not None}
