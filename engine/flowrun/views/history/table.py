"""Rows and columns that fit a given width."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from flowrun.core.text import printable
from flowrun.views.terminal import Line, Output, Span, cells, fit, line

_NARROWEST = 8


@dataclass(frozen=True)
class Column:
    title: str
    right: bool = False
    gives_way: Literal["", "end", "start", "whole"] = ""
    """What it loses if the table is too wide."""


def table_width(out: Output) -> int:
    return out.width if out.is_terminal else 80


def table(columns: Sequence[Column], rows: Sequence[Sequence[str | Span]], width: int) -> list[Line]:
    """The titles, and then one line for each row."""
    titles: list[str | Span] = [(column.title, "dim") for column in columns]
    grid = [[_cell(cell) for cell in row] for row in (titles, *rows)]
    widths = {index: max(cells(row[index][0]) for row in grid) for index in range(len(columns))}

    def excess(gap: int) -> int:
        return sum(widths.values()) + gap * (len(widths) - 1) - width

    for index, column in enumerate(columns):
        if column.gives_way == "whole" and excess(2) > 0:
            del widths[index]
    gap = 2 if excess(2) <= 0 else 1
    if cut := [index for index in widths if columns[index].gives_way]:
        while excess(gap) > 0 and widths[widest := max(cut, key=widths.__getitem__)] > _NARROWEST:
            widths[widest] -= 1
    return [
        line(
            *(
                (" " * gap * (index > 0) + _fitted(row[index][0], columns[index], size), row[index][1])
                for index, size in widths.items()
            )
        )
        for row in grid
    ]


def _cell(cell: str | Span) -> Span:
    [(text, style)] = line(cell).spans
    return printable(text[:1000]).replace("\n", " ").replace("\t", " "), style


def _fitted(text: str, column: Column, width: int) -> str:
    if cells(text) > width:
        if column.gives_way != "start":
            return fit(text, width)
        while cells(text) > width:
            text = "…" + text[2:]
    padding = " " * (width - cells(text))
    return padding + text if column.right else text + padding
