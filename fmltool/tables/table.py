"""A table as a header and a stream of chunks, whatever file it came from."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import Literal

import numpy as np
import polars as pl

from fmltool import model
from fmltool.common.arrays import Bools, Floats, Ints
from fmltool.common.text import counted, folded, quoted, shortened
from fmltool.errors import TableError, did_you_mean, naming, warn
from fmltool.model.encoding import BLANKS, COMMA, POINT, SYMBOL, Encoded, encode
from fmltool.tables.header import match_names
from fmltool.tables.numbers import DecimalMarks, ParsedNumbers, looks_numeric

CHUNK_CELLS = 2**20
MOST_COLUMNS = 16_384
SECOND_HEADER_HINT = "delete the repeated header, or give each table as a file of its own"
TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)
_MOST_FOOTNOTES = 50
_TOTAL = (
    r"(?i)\b((sub|grand)?(totals?|totale|totaal|totalt)|sum|suma|somme|som|\w*summe|gesamt\w*|"
    r"razem|celkem|toplam|итого|всего|σ)\b|[合總总小][計计]|합계"
)

_first_reader: dict[str, int] = {}
"""The process that first read a table. A forked child inherits the entry."""

Part = tuple[pl.DataFrame, Ints]
"""Cells, and the line or row of the file on which each row of them stands."""


@dataclass
class TextEncoding:
    """What is known of a text file's encoding so far. `codec` is None while all is ASCII.

    `guess` describes a guessed code page; `reversible` says that it gives the same bytes back.
    """

    given: str | None = None
    codec: str | None = None
    guess: str | None = None
    reversible: bool = True


@dataclass(eq=False)
class Table:
    """Columns are known by their place, since a header may repeat a name or leave one out.

    A table without a header has `named` false and is given names by `name_by_place`.
    `stored_numbers` has the lines on which a text column of a sheet holds true numbers.
    """

    source: str
    header: tuple[str, ...]
    parts: Iterator[Part]
    format: Literal["text", "xlsx", "parquet", "memory"]
    named: bool = True
    marks: DecimalMarks = field(default_factory=DecimalMarks)
    encoding: TextEncoding = field(default_factory=TextEncoding)
    stored_numbers: Mapping[int, Ints] = field(default_factory=dict)
    hidden_lines: Sequence[int] = ()
    hidden_columns: Sequence[int] = ()
    metadata: Mapping[str, str] = field(default_factory=dict)
    rows_left_out: int = 0

    def __post_init__(self) -> None:
        if len(self.header) > MOST_COLUMNS:
            message = f"has {len(self.header):,} columns; the limit is {MOST_COLUMNS:,}"
            raise TableError(message, file=self.source)
        _first_reader.setdefault("process", os.getpid())

    @property
    def in_memory(self) -> bool:
        return self.format == "memory"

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
            warn(f"{self.source}: has no header; its columns are taken as {_listed(names)}")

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
        if self.encoding.guess:
            hint += f" (the file was {self.encoding.guess})"
        return TableError(f"has no column {name!r}", file=self.source, hint=hint)

    def peek(self) -> "Chunk | None":
        """The first rows, which stay in the table."""
        first = list(islice(self.parts, 1))
        self.parts = chain(first, self.parts)
        return Chunk(self, *first[0]) if first else None

    def chunks(self) -> Iterator["Chunk"]:
        """The data rows, which can be read once. A file's empty rows and totals are left out."""
        totals = _Totals()
        empty_rows = inner_empty_rows = 0
        for frame, lines in self.parts:
            chunk = Chunk(self, frame, lines)
            if self.format in ("text", "xlsx"):
                empty = _empty_rows(frame)
                if not empty.all():
                    inner_empty_rows = empty_rows + int(
                        empty[: -empty[::-1].argmin() or None].sum()
                    )
                empty_rows += int(empty.sum())
                chunk = chunk.without(empty)
            if len(chunk) and not self.in_memory:
                chunk = chunk.without(totals.find(chunk))
            self.rows_left_out += len(lines) - len(chunk)
            if len(chunk):
                yield chunk
        gaps = f"{self.source}: {counted(inner_empty_rows, 'empty row')} among the data, left out"
        warn(*totals.notes(), *[gaps] * bool(inner_empty_rows))


@dataclass(frozen=True)
class Chunk:
    """Some rows of a table. Cells from a text file are text, exactly as they were written."""

    table: Table
    frame: pl.DataFrame
    lines: Ints
    _parsed: dict[int, ParsedNumbers] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    def without(self, rows: Bools) -> "Chunk":
        if not rows.any():
            return self
        return Chunk(self.table, self.frame.filter(pl.Series(~rows)), self.lines[~rows])

    def place(self, row: int) -> str:
        """Where a row stands, for a message."""
        joint = ", row " if self.table.in_memory else ":"
        return f"{self.table.source}{joint}{self.lines[row]}"

    def parsed(self, column: int) -> ParsedNumbers:
        if column not in self._parsed:
            cells = self.frame.to_series(column)
            numeric = cells.dtype.is_numeric() or cells.dtype == pl.Boolean
            numbers = ParsedNumbers.of(cells if numeric else as_text(cells))
            if column in self.table.stored_numbers:  # these have no decimal mark to interpret
                stored = pl.Series(np.isin(self.lines, self.table.stored_numbers[column]))
                numbers = replace(numbers, text=numbers.text.set(stored, None))
            self._parsed[column] = numbers
        return self._parsed[column]

    def observe(self, columns: Collection[int]) -> None:
        """Name the columns that are read as numbers: together they decide the decimal mark."""
        for column in columns:
            self.table.marks.observe(column, self.parsed(column))

    def numbers(self, column: int, *, lenient: bool = False) -> Floats:
        """A column's values, with NaN for blanks: if `lenient`, also for N/A and the like."""
        self.observe([column])
        numbers = self.parsed(column)
        if len(faulty := numbers.words() if lenient else numbers.faulty):
            raise self._not_a_number(int(faulty[0]), column)
        values, undecided = self.table.marks.resolve(column, numbers)
        if undecided:
            cause = "could have a decimal mark or a thousands separator"
            hint = "name the decimal mark with --decimal point or --decimal comma"
            raise self._fault(min(undecided), column, cause, hint)
        return values

    def _not_a_number(self, row: int, column: int) -> TableError:
        cells = pl.concat(as_text(cells) for cells in self.frame[row]).fill_null("")
        cause, hint = "is not a number", "correct the cell or leave it empty"
        if looks_numeric(cells)[column]:
            has_unit = re.search(SYMBOL, cells[column])
            cause = "is in another unit than the others" if has_unit else "is not a finite number"
        elif match_names([cells[column]], self.table.header):
            hint = SECOND_HEADER_HINT
        elif not looks_numeric(cells).any():
            hint = "if this row holds units or a remark, delete it"
        return self._fault(row, column, cause, hint)

    def _fault(self, row: int, column: int, cause: str, hint: str) -> TableError:
        text = shortened(as_text(self.frame[row].to_series(column))[0].strip(), 40)
        message = f"column {self.table.header[column].strip()!r} holds {text!r}, which {cause}"
        if self.table.in_memory:
            return TableError(f"{self.place(row)}: {message}", hint=hint)
        return TableError(message, file=self.table.source, line=int(self.lines[row]), hint=hint)

    def encoded(self, column: int, encoding: model.Encoding) -> Encoded:
        """A column as the numbers of an input."""
        if encoding.is_numeric:
            return encode(self.numbers(column, lenient=True), encoding)
        refuse_after_fork()
        cells = self.frame.to_series(column)
        with naming(self.table.source):
            return encode(cells, encoding, f"column {self.table.header[column].strip()!r}")

    def labels(self, column: int, known: Collection[str] = ()) -> pl.Series:
        """A column as text, with null for blanks. In a file, NA is one unless it is `known`."""
        refuse_after_fork()
        cells = self.frame.to_series(column)
        if cells.dtype.is_float():
            return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
        cells = as_text(cells)
        blanks = [""] if self.table.in_memory else list(BLANKS.difference(known))
        return cells.set(cells.str.strip_chars().is_in(blanks).fill_null(False), None)


@dataclass
class _Totals:
    """Finds the rows that call themselves totals and hold the sums of the rows above them.

    `sums` and `counts` run since the start and since the last total, under either decimal mark,
    for each numeric column.
    """

    columns: list[int] | None = None
    sums: Floats = field(default_factory=lambda: np.zeros((2, 2, 1)))
    counts: Floats = field(default_factory=lambda: np.zeros((2, 2, 1)))
    found: list[str] = field(default_factory=list)
    footnotes: list[str] = field(default_factory=list)

    def find(self, chunk: Chunk) -> Bools:
        """The totals of the next chunk, and the footnotes below a last one."""
        if self.columns is None:
            head = Chunk(chunk.table, chunk.frame.head(1000), chunk.lines[:1000])
            tried = {column: head.parsed(column) for column in _outer_columns(chunk)}
            self.columns = [
                n for n, x in tried.items() if len(x.faulty) <= np.isfinite(x.values).sum()
            ]
        left_out = np.zeros(len(chunk), dtype=np.bool_)
        if not self.columns:
            return left_out
        values = self._values(chunk)
        start = 0
        for row in self._labelled_rows(chunk):
            self._add(values[..., start:row])
            start, below = row, slice(row + 1, None)
            is_last = row >= len(chunk) - _MOST_FOOTNOTES and np.isnan(values[..., below]).all()
            if self._holds_sums(values[..., row], bool(is_last)):
                start, left_out[row] = row + 1, True
                self.sums[1] = self.counts[1] = 0
                self.found.append(chunk.place(row))
                if is_last and start < len(chunk):
                    left_out[below] = True
                    self.footnotes.append(chunk.place(start))
                    break
        self._add(values[..., start:])
        return left_out

    def notes(self) -> Iterator[str]:
        if self.found:
            more = f", as are {len(self.found) - 1:,} more" if self.found[1:] else ""
            yield f"{self.found[0]}: this row of totals is left out{more}"
        for place in self.footnotes:
            yield f"{place}: the footnotes below the totals are left out"

    def _values(self, chunk: Chunk) -> Floats:
        """Marks × columns × rows. Where the marks agree, one stands for both."""
        usual = chunk.table.marks.point_usual  # then a column without commas has one reading
        columns = [chunk.parsed(column) for column in self.columns or ()]
        if usual and not any(COMMA in x.signs for x in columns):
            return np.array([[x.values for x in columns]])
        return np.array(
            [
                [x.values if usual and COMMA not in x.signs else x.with_mark(mark) for x in columns]
                for mark in (POINT, COMMA)
            ]
        )

    def _labelled_rows(self, chunk: Chunk) -> list[int]:
        clean = {column for column in self.columns or () if not len(chunk.parsed(column).faulty)}
        others = (chunk.frame.to_series(n) for n in _outer_columns(chunk) if n not in clean)
        texts = (cells.cast(pl.String) for cells in others if cells.dtype in TEXT_TYPES)
        return sorted({row for cells in texts for row in cells.str.contains(_TOTAL).arg_true()})

    def _add(self, values: Floats) -> None:
        with np.errstate(invalid="ignore"):
            sums, counts = values.sum(axis=-1), values.shape[-1]
        if not np.isfinite(sums).all():
            finite = np.isfinite(values)
            sums, counts = values.sum(axis=-1, where=finite), finite.sum(axis=-1)
        self.sums, self.counts = self.sums + sums, self.counts + counts

    def _holds_sums(self, row: Floats, is_last: bool) -> bool:
        """One sum is enough in the last row. Elsewhere it could be chance, so most must fit."""
        sums, counts = self.sums, self.counts
        slack = 0.005 * np.abs(row)  # the rows may have been rounded after they were added up
        is_sum = (np.abs(sums - row) < slack) & (counts > 1)
        is_mean = np.abs(sums / np.maximum(counts, 1) - row) < slack
        most = 2 * (is_sum | is_mean).sum(axis=-1) > (slack > 0).sum(axis=-1)
        return bool((is_sum.any(axis=-1) & (most | is_last)).any())


def _outer_columns(chunk: Chunk) -> list[int]:
    """The first and last 24 columns are enough to tell a total, and keep a wide table quick."""
    columns = range(chunk.frame.width)
    return sorted({*columns[:24], *columns[-24:]})


@contextmanager
def reporting_faults(source: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TableError(f"cannot be read: {error.strerror or error}", file=source) from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise TableError(f"is damaged: {cause}", file=source, hint="save it again") from None


def refuse_after_fork() -> None:
    """A fork inherits polars' thread pool without its threads, and would wait for ever."""
    if _first_reader.get("process", os.getpid()) != os.getpid():
        raise TableError(
            "files, text and labels cannot be read in a process that was forked after its parent "
            "had read a table",
            hint='start the workers with multiprocessing.get_context("spawn")',
        )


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


def _empty_rows(frame: pl.DataFrame) -> Bools:
    empty = np.ones(frame.height, np.bool_)
    for cells in frame:
        is_full = cells.dtype == pl.String and not cells.has_nulls()
        if is_full and str(cells.min()) >= "!" and str(cells.max()) <= "~":  # none starts blank
            return np.zeros(frame.height, np.bool_)
        blank = cells.str.strip_chars() == "" if cells.dtype == pl.String else cells.is_null()
        empty &= blank.fill_null(True).to_numpy()
        if not empty.any():
            break
    return empty


def _listed(names: Sequence[str]) -> str:
    return quoted((name.strip()[:60] for name in names), 20)
