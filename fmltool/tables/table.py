"""A table as a header and a stream of chunks, whatever file it came from."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from fmltool.common.arrays import Floats, Ints
from fmltool.common.text import folded, quoted, shortened
from fmltool.errors import TableError, did_you_mean, warn
from fmltool.tables import numbers
from fmltool.tables.names import match_names

CHUNK_CELLS = 2**20
MOST_COLUMNS = 16_384
_TOTAL = r"(?i)^\s*((grand )?totals?|sum|summe|合計|總計|合计|总计):?\s*$"

Part = tuple[pl.DataFrame, Ints]
"""Cells, and the line or row of the file on which each row of them stands."""


@dataclass
class Table:
    """Columns are known by their place, since a header may repeat a name or leave one out.

    A table without a header has `named` false and is given names by `name_by_place`.
    `marks` are the decimal marks that it has shown so far.
    """

    source: str
    header: tuple[str, ...]
    parts: Iterator[Part]
    named: bool = True
    marks: set[str] = field(default_factory=set)
    in_memory: bool = False

    def __post_init__(self) -> None:
        check_width(len(self.header), self.source)

    def name_by_place(self, names: Sequence[str]) -> None:
        """Give a table that has no header these names, if it has just as many columns."""
        if self.named:
            return
        if len(names) != len(self.header):
            raise TableError(
                f"has no header, and its {len(self.header)} columns cannot be taken for "
                f"the {len(names)} that are needed ({_listed(names)})",
                file=self.source,
                hint="use a mapping or a DataFrame"
                if self.in_memory
                else "add a first line that names the columns",
            )
        self.header, self.named = tuple(names), True
        if not self.in_memory:
            message = f"{self.source}: has no header; its columns are taken as {_listed(names)}"
            warn(message)

    def find(self, names: Sequence[str], required: Sequence[str] = ()) -> dict[str, int]:
        """The places of those of `names` that the table has. The required ones must be there."""
        places = match_names(names, self.header)
        taken = {place for found in places.values() for place in found}
        for name in required:
            if name not in places:
                raise self.missing(name, taken)
            if len(places[name]) > 1:
                which = " and ".join(str(place + 1) for place in places[name])
                message = f"columns {which} are each called {name!r}"
                raise TableError(message, file=self.source, hint="rename or delete all but one")
        return {name: places[name][0] for name in names if name in places}

    def missing(self, name: str, taken: set[int]) -> TableError:
        others = [text.strip() for place, text in enumerate(self.header) if place not in taken]
        hint = did_you_mean(name, others) or f"its columns are {_listed(self.header)}"
        if len(self.header) == 1 and folded(name) in re.split(r"[ |:]+", folded(self.header[0])):
            hint = "its cells must be separated by commas, semicolons or tabs"
        return TableError(f"has no column {name!r}", file=self.source, hint=hint)

    def chunks(self) -> Iterator["Chunk"]:
        """The data rows, which can be read once. Wholly empty rows of a file are passed over."""
        for number, (frame, lines) in enumerate(self.parts):
            chunk = Chunk(self, frame, lines)
            if not self.in_memory:
                chunk = chunk.without(_empty_rows(frame))
                if number == 0 and _ends_with_totals(chunk):
                    message = f"{chunk.place(-1)}: this row of totals is left out"
                    warn(message)
                    chunk = Chunk(self, chunk.frame[:-1], chunk.lines[:-1])
            if len(chunk):
                yield chunk


@dataclass(frozen=True)
class Chunk:
    """Some rows of a table. Cells from a text file are text, exactly as they were written."""

    table: Table
    frame: pl.DataFrame
    lines: Ints

    def __len__(self) -> int:
        return len(self.lines)

    def without(self, rows: pl.Series) -> "Chunk":
        if not rows.any():
            return self
        return Chunk(self.table, self.frame.filter(~rows), self.lines[~rows.to_numpy()])

    def place(self, row: int) -> str:
        """Where a row stands, for a message."""
        joint = ", row " if self.table.in_memory else ":"
        return f"{self.table.source}{joint}{self.lines[row]}"

    def numbers(self, column: int) -> Floats:
        """A column's values, with NaN for blanks. Any other cell that is no number is an error."""
        values, faulty = self.attempt_numbers(column)
        if len(faulty):
            raise self.not_a_number(int(faulty[0]), column)
        return values

    def attempt_numbers(self, column: int) -> tuple[Floats, Ints]:
        """A column's values, and the rows in which it holds neither a finite number nor a blank."""
        cells = self.frame.to_series(column)
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            values, blank = cells.cast(pl.Float64), cells.is_null()
        else:
            values, blank = numbers.read(as_text(cells), self.table.marks)
        floats = values.to_numpy()
        faulty = np.isinf(floats)
        if values.has_nulls():
            faulty |= (values.is_null() & ~blank).to_numpy()
        return floats, np.flatnonzero(faulty)

    def not_a_number(self, row: int, column: int) -> TableError:
        cell = as_text(self.frame.to_series(column)[row : row + 1])
        name, text = self.table.header[column].strip(), cell[0].strip()
        cause, hint = "is not a number", "correct the cell or leave it empty"
        if numbers.ambiguous(numbers.tidied(cell))[0]:
            cause = "could have a decimal mark or a thousands separator"
            hint = "save the table with decimal points and without thousands separators"
        elif numbers.looks_numeric(cell)[0]:
            cause = "is not a finite number"
        elif text == name:
            hint = "delete the repeated header, or give each table as a file of its own"
        elif not any(numbers.looks_numeric(_row_as_text(self.frame, row))):
            hint = "if this row holds units or a remark, delete it"
        shown = shortened(text, 40)
        return self.fault(row, f"column {name!r} holds {shown!r}, which {cause}", hint)

    def fault(self, row: int, message: str, hint: str) -> TableError:
        if self.table.in_memory:
            return TableError(f"{self.place(row)}: {message}", hint=hint)
        return TableError(message, file=self.table.source, line=int(self.lines[row]), hint=hint)

    def labels(self, column: int) -> pl.Series:
        """A column as text, with null for blanks. A whole number has no decimals."""
        cells = self.frame.to_series(column)
        if cells.dtype.is_float():
            return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        cells = as_text(cells)
        return cells.set((cells.str.strip_chars() == "").fill_null(False), None)


def check_width(columns: int, source: str) -> None:
    if columns > MOST_COLUMNS:
        raise TableError(f"has {columns:,} columns; the limit is {MOST_COLUMNS:,}", file=source)


def as_text(cells: pl.Series) -> pl.Series:
    """Cells of any type as text."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration, pl.Object):
        texts = [None if cell is None else str(cell) for cell in cells.to_list()]
        return pl.Series(cells.name, texts, dtype=pl.String)
    return cells.cast(pl.String)


def sliced(frame: pl.DataFrame, first_line: int) -> Iterator[Part]:
    """A frame in parts of bounded size."""
    step = max(1, CHUNK_CELLS // max(1, frame.width))
    for start in range(0, frame.height, step):
        part = frame.slice(start, step)
        yield part, np.arange(part.height) + first_line + start


def _row_as_text(frame: pl.DataFrame, row: int) -> pl.Series:
    return pl.Series([str(cell) for cell in frame.row(row) if cell is not None], dtype=pl.String)


def _empty_rows(frame: pl.DataFrame) -> pl.Series:
    empty = pl.repeat(True, frame.height, eager=True)
    for cells in frame:
        blank = cells.str.strip_chars() == "" if cells.dtype == pl.String else cells.is_null()
        empty &= blank.fill_null(True)
        if not empty.any():
            break
    return empty


def _ends_with_totals(chunk: Chunk) -> bool:
    """Whether the last row calls itself a total, and holds the sum of some column above it."""
    if len(chunk) < 3 or not _row_as_text(chunk.frame, len(chunk) - 1).str.contains(_TOTAL).any():
        return False
    columns = (chunk.attempt_numbers(column)[0] for column in range(chunk.frame.width))
    return any(abs(x[-1] - np.nansum(x[:-1])) < 1e-6 * abs(x[-1]) for x in columns)


def _listed(names: Sequence[str]) -> str:
    return quoted((name.strip()[:60] for name in names), 20)
