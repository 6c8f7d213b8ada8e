"""Text that lines up in columns."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence

from fmltool.common.text import printable

_WIDEST_PADDED = 40


def display_width(text: str) -> int:
    """The columns that a terminal gives to the text."""
    if text.isascii():
        return len(text)
    visible = (char for char in text if not unicodedata.combining(char))
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in visible)


def aligned(
    rows: Iterable[Sequence[str]], right: Collection[int] = (), indent: str = ""
) -> list[str]:
    """Lines with the cells in columns. A very long cell does not widen its column."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [
        max((width for width in map(display_width, column) if width <= _WIDEST_PADDED), default=0)
        for column in zip(*cells, strict=True)
    ]

    def padded(index: int, cell: str) -> str:
        padding = " " * (widths[index] - display_width(cell))
        return padding + cell if index in right else cell + padding

    return [
        (indent + "  ".join(padded(index, cell) for index, cell in enumerate(row))).rstrip()
        for row in cells
    ]
