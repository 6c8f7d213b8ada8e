"""CSV and TSV, read block by block so that memory stays flat."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import polars as pl

from fmltool.errors import TableError
from fmltool.tables.layout import HEAD_ROWS, Layout, find_layout, marks_in
from fmltool.tables.numbers import COMMA
from fmltool.tables.table import Part, Table

_SEPARATORS = ("\t", ";", ",")  # commas last, since they may be decimal marks
_MOST_LEFT_OUT = 2**23
"""How many cells the short lines of one block may leave out: each still takes memory."""
_HEAD_CHARACTERS = 2**18


@dataclass(frozen=True)
class _Head:
    """The first rows under one separator. `ends` has the last line of each."""

    separator: str
    padded: bool
    rows: list[list[str]]
    ends: list[int]
    layout: Layout

    @property
    def data(self) -> list[list[str]]:
        return self.rows[self.layout.start :]

    @property
    def merit(self) -> tuple[int, bool, float]:
        even = [len(row) == self.layout.width for row in self.data if row]
        return self.layout.names_found, self.layout.width > 1, sum(even) / max(len(even), 1)


def read_delimited(blocks: Iterator[str], source: str, names: Sequence[str]) -> Table:
    first = next(blocks, "")
    if len(first) < _HEAD_CHARACTERS:
        first += "".join(islice(blocks, 2))  # a small file is thus read to its end, and closed
    lines = _lines(first[: first.find("\n", _HEAD_CHARACTERS) + 1 or None])[: 10 * HEAD_ROWS]
    if lines and re.fullmatch(r'"?sep=.?"?\n', lines[0]):  # a hint for Excel
        lines[0] = "\n"
    heads = [head for mark in _candidates(lines) if (head := _head(lines, mark, names))]
    if not heads or not first.strip("".join(_SEPARATORS) + " \n"):
        raise TableError("is empty", file=source)
    head = max(heads, key=lambda head: head.merit)
    layout = head.layout
    header = tuple(layout.header or head.data[0])
    skipped = head.ends[layout.start - 1] if layout.start else 0
    parser = _Parser(source, head.separator, len(header), head.padded, line=skipped + 1)
    parts = parser.parts(chain([first.split("\n", skipped)[-1]], blocks))
    marks = marks_in(head.data)
    if not marks and head.separator == ";" and any(COMMA in "".join(row) for row in head.data):
        marks = {COMMA}  # semicolons separate cells where the comma is the decimal mark
    return Table(source, header, parts, named=layout.header is not None, marks=marks)


def _lines(text: str) -> list[str]:
    return io.StringIO(text, newline="\n").readlines()


def _candidates(lines: list[str]) -> list[str]:
    """The separators that occur. If a line lacks them all, the table may have one column."""
    present = [mark for mark in _SEPARATORS if any(mark in line for line in lines)]
    lone = not all(any(mark in line for mark in present) for line in lines if line.strip())
    return [mark for mark in _SEPARATORS if mark in present or (lone and mark == ";")]


def _head(lines: list[str], separator: str, names: Sequence[str]) -> _Head | None:
    text = "".join(lines)
    padded = text.count(f"{separator} ") > 0.9 * text.count(separator)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded)
    rows, ends = [], []
    with suppress(csv.Error):  # the parser will say what is wrong, if this is the separator
        for row in islice(reader, HEAD_ROWS):
            rows.append(row)
            ends.append(reader.line_num)
    layout = find_layout(rows, names)
    return _Head(separator, padded, rows, ends, layout) if layout else None


@dataclass
class _Parser:
    """`padded` says that a blank follows each separator. `line` is the next line's number."""

    source: str
    separator: str
    width: int
    padded: bool
    line: int

    def parts(self, blocks: Iterable[str]) -> Iterator[Part]:
        unfinished = ""
        for block in blocks:
            block = unfinished + block.removesuffix("```\n")  # pasted with its code fence
            count = block.count("\n")
            if count * self.width > len(block) + _MOST_LEFT_OUT:
                message = f"most lines from here on have far fewer than {self.width} cells"
                raise self._fault(message, self.line, "delete the empty lines")
            if part := self._parse_regular(block, count):
                unfinished = ""
            else:
                part, unfinished = self._parse_irregular(block)
            self.line += count - unfinished.count("\n")
            yield part
        if unfinished:
            raise self._bad_quote(self.line)

    def _parse_regular(self, block: str, count: int) -> Part | None:
        """Polars is quick, but only sure where each line is one row and quotes are in pairs."""
        if '"' in block and (self.padded or block.count('"') % 2):
            return None
        header = self.separator.join(map(str, range(self.width)))
        try:
            data = f"{header}\n{block}".encode()
            frame = pl.read_csv(data, separator=self.separator, infer_schema=False)
        except pl.exceptions.PolarsError:
            return None
        if self.padded:
            frame = frame.select(pl.all().str.strip_chars_start(" "))
        return (frame, np.arange(count) + self.line) if frame.height == count else None

    def _parse_irregular(self, block: str) -> tuple[Part, str]:
        """The rows of a block, and the start of a last row whose quote is still open."""
        lines = _lines(block)
        reader = csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self.padded, strict=True
        )
        rows, starts, done = [], [], 0
        try:
            for row in reader:
                rows.append(self._fitted(row, self.line + done))
                starts.append(self.line + done)
                done = reader.line_num
        except csv.Error as error:
            if "end of data" not in str(error):
                raise self._bad_quote(self.line + done) from None
        schema = dict.fromkeys(map(str, range(self.width)), pl.String)
        frame = pl.DataFrame(rows, schema=schema, orient="row")
        return (frame, np.array(starts, dtype=np.int64)), "".join(lines[done:])

    def _fitted(self, row: list[str], line: int) -> list[str | None]:
        if any(cell.strip() for cell in row[self.width :]):
            hint = "name every column, and put quotes around cells that hold the separator"
            if self.separator == COMMA:
                hint += ", such as numbers with a decimal comma"
            message = f"this row has {len(row)} cells, but the table has {self.width} columns"
            raise self._fault(message, line, hint)
        return [cell or None for cell in row[: self.width]] + [None] * (self.width - len(row))

    def _bad_quote(self, line: int) -> TableError:
        message = "a quoted cell is not closed, or text follows its closing quote"
        return self._fault(message, line, 'write a quote inside a quoted cell as ""')

    def _fault(self, message: str, line: int, hint: str) -> TableError:
        return TableError(message, file=self.source, line=line, hint=hint)
