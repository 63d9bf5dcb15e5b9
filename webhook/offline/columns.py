"""Lays out styled text in columns. On a thousand rows, rich's own Table would take a quarter of all of `check`."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import zip_longest
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment
from rich.style import Style
from rich.text import Text


class Cell(NamedTuple):
    text: str
    style: str = ""


def lay_out(console: Console, rows: Sequence[Sequence[Cell]]) -> Iterator[Segment]:
    """A cell that is too wide for its column continues on the next line."""

    @cache
    def wrap(cell: Cell, width: int) -> list[Segment]:
        lines = [cell.text]
        if cell_len(cell.text) > width:
            lines = [line.plain for line in Text(cell.text).wrap(console, width, overflow="fold")]
        style = Style.parse(cell.style) if cell.style else None
        return [Segment(line + " " * (width - cell_len(line)), style) for line in lines]

    widths = _fit([max(cell_len(cell.text) for cell in column) for column in zip(*rows, strict=True)], console.width)
    for row in rows:
        for line in zip_longest(*map(wrap, row, widths)):
            for index, (part, width) in enumerate(zip(line, widths, strict=True)):
                yield part or Segment(" " * width)
                yield Segment("  " if index < len(widths) - 1 else "\n")


def _fit(widths: list[int], room: int) -> list[int]:
    """Narrow the widest columns until all fit. Each has a space beside it towards each neighbour."""
    margins = [1, *[2] * (len(widths) - 2), 1]
    widths = [width + margin for width, margin in zip(widths, margins, strict=True)]
    while (excess := sum(widths) - room) > 0:
        most = max(widths)
        widest = [index for index, width in enumerate(widths) if width == most]
        lead = most - max((width for width in widths if width < most), default=0)
        for done, index in enumerate(widest):
            cut = min(lead, round(excess / (len(widest) - done)))
            widths[index] -= cut
            excess -= cut
    return [max(width - margin, 1) for width, margin in zip(widths, margins, strict=True)]
