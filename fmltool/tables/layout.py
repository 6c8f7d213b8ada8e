"""Finding the header among the first rows of a sheet or a text file."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from statistics import mode

import polars as pl

from fmltool.tables.names import match_names
from fmltool.tables.numbers import COMMA, POINT, decimal_marks, looks_numeric, tidied

HEAD_ROWS = 100
Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Layout:
    """`header` is None where there is none. The data begins at row `start`, counted from 0."""

    header: tuple[str, ...] | None
    start: int
    width: int
    names_found: int = 0


def find_layout(rows: Rows, names: Sequence[str]) -> Layout | None:
    """The row with most of the wanted names or, failing that, the one above the numbers."""
    filled = [number for number, row in enumerate(rows) if _variety(row)]
    if not filled:
        return None
    found = {number: len(match_names(names, rows[number])) for number in filled}
    header: int | None = max(found, key=lambda n: (found[n], bool(found[n]) and _variety(rows[n])))
    if not any(found.values()):
        first_data = _first_data_row(rows, filled)
        header = _header_above(rows, first_data) if first_data is not None else filled[0]
        if header is None:
            return Layout(None, filled[0], len(rows[filled[0]]))
    assert header is not None
    return Layout(tuple(rows[header]), header + 1, len(rows[header]), found[header])


def marks_in(rows: Rows) -> set[str]:
    """The decimal marks that these rows show."""
    marked = [cell for row in rows for cell in row if POINT in cell or COMMA in cell]
    return decimal_marks(tidied(pl.Series(marked, dtype=pl.String)))


def _variety(row: Sequence[str]) -> int:
    return len({cell.strip() for cell in row} - {""})


def _first_data_row(rows: Rows, filled: list[int]) -> int | None:
    """The first row that has numbers, and no text, where the last rows have numbers."""
    cells = pl.Series([cell for number in filled for cell in rows[number]], dtype=pl.String)
    verdicts = iter(looks_numeric(cells).to_list())
    kinds = {number: list(islice(verdicts, len(rows[number]))) for number in filled}
    later = zip_longest(*(kinds[number] for number in filled[len(filled) // 2 :]))
    numeric = [place for place, seen in enumerate(later) if seen.count(True) > seen.count(False)]
    for number, kind in kinds.items():
        seen = [kind[place] for place in numeric if place < len(kind)]
        is_data = False not in seen and 2 * seen.count(True) > len(numeric)
        if is_data and not (number == filled[0] and _counts_columns(rows[number])):
            return number
    return None


def _counts_columns(row: Sequence[str]) -> bool:
    """Whether a row is the 0, 1, 2, … with which pandas heads nameless columns."""
    numbers = [cell for cell in row if cell.replace(".", "").lstrip("-").isdigit()]
    return len(numbers) > 2 and numbers == [str(place) for place in range(len(numbers))]


def _header_above(rows: Rows, first_data: int) -> int | None:
    """Of the rows that stand together above the data, the first as wide with the most words."""
    together: list[int] = []
    for number in reversed(range(first_data)):
        if _variety(rows[number]):
            together.insert(0, number)
        elif together:
            break
    width = mode(len(row) for row in rows[first_data:] if _variety(row))

    def merit(number: int) -> tuple[bool, int]:
        words = [cell for cell in rows[number] if any(map(str.isalpha, cell))]
        return len(rows[number]) == width and bool(words), _variety(words)

    return max(together, key=merit, default=None)
