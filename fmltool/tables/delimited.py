"""CSV and TSV files, read block by block so that memory stays flat, and extended in place."""

import codecs
import csv
import io
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice, tee
from pathlib import Path

import numpy as np
import polars as pl

from fmltool.common.decoding import ENCODING_HINT, find_encoding, guess_note
from fmltool.common.files import replacing
from fmltool.common.text import counted
from fmltool.engine.threads import mapped_ahead
from fmltool.errors import TableError, warn
from fmltool.model.encoding import COMMA, POINT
from fmltool.tables.header import HEAD_ROWS, TableLayout, find_layout, match_names, report_titles
from fmltool.tables.numbers import DecimalMarks
from fmltool.tables.table import SECOND_HEADER_HINT, Part, Table, TextEncoding, reporting_faults
from fmltool.tables.writing import fitting_code_page

_SEPARATORS = ("\t", ";", ",")  # commas last, since they may be decimal marks
_MOST_LEFT_OUT = 2**23
"""How many cells the short lines of one block may leave out: each still takes memory."""
_HEAD_CHARACTERS = 2**18
_SOME_NUMBER = r"(^|[\t;,]) *[-+]?\d"  # which a footnote lacks
BLOCK_BYTES = 2**22
LONGEST_LINE = 2**24


@dataclass(frozen=True)
class _Head:
    """The first rows under one separator. `ends` has the last line of each."""

    separator: str
    padded: bool
    rows: list[list[str]]
    ends: list[int]
    layout: TableLayout

    @property
    def data(self) -> list[list[str]]:
        return self.rows[self.layout.start :]

    @property
    def rank(self) -> tuple[int, bool, float]:
        even = [len(row) == self.layout.width for row in self.data if row]
        return self.layout.names_found, self.layout.width > 1, sum(even) / max(len(even), 1)


@dataclass(kw_only=True, eq=False)
class DelimitedTable(Table):
    """`header_end` is the last line of the header, or 0."""

    separator: str
    padded: bool
    header_end: int


def read_delimited(
    stream: io.BufferedReader, source: str, names: Sequence[str], encoding: TextEncoding
) -> Table:
    blocks = _text_blocks(stream, source, encoding)
    first = next(blocks, "")
    if len(first) < _HEAD_CHARACTERS:
        first += "".join(islice(blocks, 2))  # a small file is thus read to its end, and closed
    lines = _lines(first[: first.find("\n", _HEAD_CHARACTERS) + 1 or None])[: 10 * HEAD_ROWS]
    if lines and re.fullmatch(r'"?sep=.?"?\n', lines[0]):  # a hint for Excel
        lines[0] = "\n"
    heads = [head for mark in _candidates(lines) if (head := _head(lines, mark, names))]
    if not heads or not first.strip("".join(_SEPARATORS) + " \n"):
        raise TableError("is empty", file=source)
    head = max(heads, key=lambda head: head.rank)
    layout = head.layout
    header = tuple(layout.names or head.data[0])
    skipped = head.ends[layout.start - 1] if layout.start else 0
    report_titles(head.rows, layout, source, skipped)
    parser = _Parser(source, head.separator, header, head.padded, line=skipped + 1)
    return DelimitedTable(
        source,
        header,
        parser.parts(chain([first.split("\n", skipped)[-1]], blocks)),
        "text",
        named=layout.names is not None,
        marks=DecimalMarks(point_usual=_suggests_points(head)),
        encoding=encoding,
        separator=head.separator,
        padded=head.padded,
        header_end=skipped if layout.names else 0,
    )


def _suggests_points(head: _Head) -> bool:
    """Commas between cells do. So does a lone column, unless it has 8.500 beside 950."""
    if head.layout.width > 1:
        return head.separator == COMMA
    cells = [row[0].strip() for row in head.data if row and row[0].strip()]
    return all(POINT in x for x in cells) or not any(POINT in x and x[-1] == "0" for x in cells)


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
    header: Sequence[str]
    padded: bool
    line: int
    short_rows: int = 0
    first_short_row: tuple[int, int] = (0, 0)  # its line, and its number of cells

    @property
    def width(self) -> int:
        return len(self.header)

    def parts(self, blocks: Iterable[str]) -> Iterator[Part]:
        unfinished, first_line = "", self.line
        for block, count, frame in mapped_ahead(self._parse_regular, blocks):
            if unfinished:
                block, count, frame = self._parse_regular(unfinished + block)
            if self._is_mostly_empty(block, count):
                message = f"most lines from here on have far fewer than {self.width} cells"
                raise self._fault(message, self.line, "delete the empty lines")
            if frame is None:
                part, unfinished = self._parse_irregular(block)
            else:
                part, unfinished = (frame, np.arange(count) + self.line), ""
                if frame.to_series(-1).has_nulls():
                    self._find_short_rows(block, count)
            self.line += count - unfinished.count("\n")
            yield part
        if unfinished:
            raise self._bad_quote(self.line)
        if 0 < 2 * self.short_rows < self.line - first_line:  # else that is how the file is written
            warn(self._note_on_short_rows())

    def _is_mostly_empty(self, block: str, count: int) -> bool:
        return count * self.width > len(block) + _MOST_LEFT_OUT

    def _parse_regular(self, block: str) -> tuple[str, int, pl.DataFrame | None]:
        """A block, its number of lines, and its rows if polars can be sure of them.

        That is where each line is one row and quotes are in pairs.
        """
        block = block.removesuffix("```\n")  # pasted with its code fence
        header = self.separator.join(map(str, range(self.width)))
        data, frame = f"{header}\n{block}".encode(), None
        count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))) - 1  # off the GIL
        doubtful = '"' in block and (self.padded or block.count('"') % 2)
        if not doubtful and not self._is_mostly_empty(block, count):
            with suppress(pl.exceptions.PolarsError):
                frame = pl.read_csv(data, separator=self.separator, infer_schema=False)
        if frame is None or frame.height != count:
            return block, count, None
        if self.padded:
            frame = frame.select(pl.all().str.strip_chars_start(" "))
        return block, count, frame

    def _find_short_rows(self, block: str, count: int) -> None:
        if block.count(self.separator) == count * (self.width - 1):
            return
        lines = pl.Series(block.split("\n"))
        cells = lines.str.count_matches(self.separator, literal=True) + 1
        rows = ((cells < self.width) & lines.str.contains(_SOME_NUMBER)).arg_true()
        if len(rows):
            self._count_short_rows(len(rows), self.line + rows[0], cells[rows[0]])

    def _count_short_rows(self, count: int, line: int, cells: int) -> None:
        self.first_short_row = self.first_short_row if self.short_rows else (line, cells)
        self.short_rows += count

    def _note_on_short_rows(self) -> str:
        """A cell may be lost anywhere in such a row, and not only at its end."""
        line, cells = self.first_short_row
        fact = f"has {cells} of the {self.width} cells, and the others count as blank"
        if line == self.line - 1:
            return f"{self.source}:{line}: the last row {fact}; the file may be cut short"
        more = f"; so do cells of {counted(self.short_rows - 1, 'later row')}"
        return f"{self.source}:{line}: this row {fact}{more * (self.short_rows > 1)}"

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
            if match_names([name for name in self.header if name.strip()], row):
                raise self._fault("this row is a second header", line, SECOND_HEADER_HINT)
            hint = "name every column, and put quotes around cells that hold the separator"
            if self.separator == COMMA:
                hint += ", such as numbers with a decimal comma"
            message = f"this row has {len(row)} cells, but the table has {self.width} columns"
            raise self._fault(message, line, hint)
        if len(row) < self.width and re.search(_SOME_NUMBER, self.separator.join(row)):
            self._count_short_rows(1, line, len(row))
        return [cell or None for cell in row[: self.width]] + [None] * (self.width - len(row))

    def _bad_quote(self, line: int) -> TableError:
        message = "a quoted cell is not closed, or text follows its closing quote"
        return self._fault(message, line, 'write a quote inside a quoted cell as ""')

    def _fault(self, message: str, line: int, hint: str) -> TableError:
        return TableError(message, file=self.source, line=line, hint=hint)


def _text_blocks(stream: io.BufferedReader, source: str, encoding: TextEncoding) -> Iterator[str]:
    """The text, in blocks that each end with a line feed, whatever ended its lines."""
    line_ends = io.IncrementalNewlineDecoder(None, translate=True)
    unfinished = ""
    with reporting_faults(source), stream:
        for text in _decoded(stream, source, encoding):
            lines = unfinished + line_ends.decode(text)
            end = lines.rfind("\n") + 1
            unfinished = lines[end:]
            if len(unfinished) > LONGEST_LINE:
                raise TableError(
                    f"has a line of more than {LONGEST_LINE:,} characters", file=source
                )
            if end:
                yield lines[:end]  # mostly all of it, which needs no copy
    if unfinished := unfinished.rstrip("\x1a"):  # the end-of-file mark of DOS
        yield unfinished + "\n"


def _decoded(stream: io.BufferedReader, source: str, encoding: TextEncoding) -> Iterator[str]:
    """The first block that is not plain ASCII settles `encoding`."""
    decoder, size = None, BLOCK_BYTES
    while block := stream.read(size):
        size = BLOCK_BYTES // 2  # the first block decides much; smaller ones reuse their memory
        block += stream.readline(BLOCK_BYTES)  # so that no character of a code page is cut in two
        if not decoder and block.isascii() and b"\0" not in block and b"\x1b" not in block:
            yield block.decode("ascii")
            continue
        if not decoder:
            encoding.codec, guessed = find_encoding(block, encoding.given)
            decoder = codecs.getincrementaldecoder(encoding.codec)()
            if guessed:
                encoding.guess = guess_note(encoding.codec, block.decode(encoding.codec, "replace"))
                warn(f"{source}: {encoding.guess}")
        try:
            text = decoder.decode(block, final=not stream.peek(1))
        except UnicodeError:
            message = f"is not {encoding.codec} text throughout"
            raise TableError(message, file=source, hint=ENCODING_HINT) from None
        if encoding.guess and text.encode(str(encoding.codec), "replace") != block:
            encoding.reversible = False
        yield text.removeprefix("\ufeff")


def append_columns(table: DelimitedTable, names: Sequence[str], parts: Iterable[Part]) -> None:
    """Add cells to the lines of a table's own file, and leave every other character as it is."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as waiting:
        # The file's encoding and decimal mark are only known once all of it has been read.
        floats: set[int] = set()
        for frame, lines in parts:
            floats = {place for place, dtype in enumerate(frame.dtypes) if dtype.is_float()}
            waiting.write(frame.with_columns(line=lines).write_csv(include_header=False))
        waiting.seek(0)
        mark = COMMA if table.marks.in_use() == {COMMA} else POINT
        added = (
            (int(line), [x.replace(POINT, mark) if n in floats else x for n, x in enumerate(cells)])
            for *cells, line in csv.reader(waiting)
        )
        codec = table.encoding.codec or "utf-8"
        encoder = codecs.getincrementalencoder(codec)()
        with (
            replacing(table.source) as stream,
            Path(table.source).open(encoding=codec, newline="") as original,
            fitting_code_page(table.encoding, table.source),
        ):
            stream.writelines(map(encoder.encode, _extended(table, original, names, added)))


def _extended(
    table: DelimitedTable,
    lines: Iterable[str],
    names: Sequence[str],
    added: Iterator[tuple[int, list[str]]],
) -> Iterator[str]:
    """Each record's own text, with the cells that belong to its line after its last column."""
    separator = table.separator if len(table.header) > 1 or table.marks.in_use() == {COMMA} else ","
    joint = separator + " " * (table.padded and len(table.header) > 1)
    originals, copies = tee(lines)
    bare = (line.removeprefix("\ufeff") for line in copies)
    reader = csv.reader(bare, delimiter=table.separator, skipinitialspace=table.padded)
    done, (line, cells) = 0, next(added, (0, []))
    with suppress(csv.Error):
        for row in reader:
            record = "".join(islice(originals, reader.line_num - done))
            is_data, done = line == done + 1, reader.line_num
            if not is_data and done != table.header_end:
                yield record
                continue
            text, surplus = record.rstrip("\r\n\x1a"), len(row) - len(table.header)
            kept = text.rsplit(separator, surplus)[0] if surplus > 0 else text + joint * -surplus
            new = (_quoted(cell, separator) for cell in (cells if is_data else names))
            yield joint.join([kept, *new]) + record[len(text) :]
            if is_data:
                line, cells = next(added, (0, []))
    if line or done < reader.line_num:
        message = "this row cannot be extended in place"
        raise TableError(message, file=table.source, line=done + 1, hint="give -o another name")


def _quoted(cell: str, separator: str) -> str:
    special = any(sign in cell for sign in f'{separator}"\r\n')
    return '"' + cell.replace('"', '""') + '"' if special else cell
