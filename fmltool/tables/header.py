"""Finding the header among the first rows of a file, and matching names with its columns."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from statistics import mode

import polars as pl

from fmltool.common.text import counted, folded, shortened
from fmltool.errors import TableError, warn
from fmltool.tables.numbers import looks_numeric

HEAD_ROWS = 100
Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class TableLayout:
    """`names` is None without a header. The data begins at row `start`, counted from 0."""

    names: tuple[str, ...] | None
    start: int
    width: int
    names_found: int = 0


def find_layout(rows: Rows, names: Sequence[str]) -> TableLayout | None:
    """The first row with the needed names (or most of them) or else the one above the numbers."""
    filled = [number for number, row in enumerate(rows) if _distinct_cells(row)]
    if not filled:
        return None
    found = {number: len(match_names(names, rows[number])) for number in filled}
    header: int | None = max(found, key=found.__getitem__)
    if not any(found.values()):
        first_data = _first_data_row(rows, filled)
        header = _header_above(rows, first_data) if first_data is not None else filled[0]
        if header is None:
            return TableLayout(None, filled[0], len(rows[filled[0]]))
    assert header is not None
    return TableLayout(tuple(rows[header]), header + 1, len(rows[header]), found[header])


def report_titles(rows: Rows, layout: TableLayout, source: str, header_line: int) -> None:
    """Say what stands above the header. Rows of numbers there are data, which must not be lost."""
    above = rows[: layout.start - 1] if layout.names else []
    titles = [cells for row in above if (cells := [cell.strip() for cell in row if cell.strip()])]
    counts = ((looks_numeric(pl.Series(cells)).sum(), len(cells)) for cells in titles)
    if sum(numbers > 1 and 2 * numbers >= cells for numbers, cells in counts) > 1:
        hint = "delete them, or give each table as a file of its own"
        message = "rows of numbers stand above this header"
        raise TableError(message, file=source, line=header_line, hint=hint)
    if titles:
        count, first = counted(len(titles), "row"), shortened(titles[0][0], 40)
        warn(f"{source}:{header_line}: left out: {count} above this header, from {first!r}")


def _distinct_cells(row: Sequence[str]) -> int:
    return len({cell.strip() for cell in row} - {""})


def _first_data_row(rows: Rows, filled: list[int]) -> int | None:
    """The first row that has numbers, and no text, where the last rows have numbers."""
    cells = pl.Series([cell for number in filled for cell in rows[number]], dtype=pl.String)
    verdicts = iter(looks_numeric(cells).to_list())
    kinds = {number: list(islice(verdicts, len(rows[number]))) for number in filled}
    later = zip_longest(*(kinds[number] for number in filled[len(filled) // 2 :]))
    counts = {p: x.count(True) for p, x in enumerate(later) if x.count(True) > x.count(False)}
    most = max(counts.values(), default=0)
    numeric = [place for place, count in counts.items() if 2 * count > most]  # no side notes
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
        if _distinct_cells(rows[number]):
            together.insert(0, number)
        elif together:
            break
    width = mode(len(row) for row in rows[first_data:] if _distinct_cells(row))

    def rank(number: int) -> tuple[bool, int]:
        words = [cell for cell in rows[number] if any(map(str.isalpha, cell))]
        return len(rows[number]) == width and bool(words), _distinct_cells(words)

    return max(together, key=rank, default=None)


def match_names(wanted: Sequence[str], offered: Sequence[str]) -> dict[str, list[int]]:
    """The places in `offered` that each wanted name could mean. The closest spelling wins.

    A place that spells one name exactly is never lent to another, so `x` and `X` stay apart.
    """
    places: dict[str, list[int]] = {}
    for spell in (str, str.strip, folded):
        taken = {place for found in places.values() for place in found}
        free: dict[str, list[int]] = {}
        for place, name in enumerate(offered):
            if place not in taken:
                free.setdefault(spell(name), []).append(place)
        for name in wanted:
            if name not in places and spell(name) in free:
                places[name] = free.pop(spell(name))
    return places


def split_names(names: str | Sequence[str] | None, header: Sequence[str]) -> list[str]:
    """Names given one by one or as "A,B". A column may have a comma in its own name."""
    if isinstance(names, str) and not match_names([names], header):
        return [name.strip() for name in next(csv.reader(names.splitlines()), []) if name.strip()]
    if names is None:
        return []
    return [str(names)] if isinstance(names, str | int) else list(map(str, names))
