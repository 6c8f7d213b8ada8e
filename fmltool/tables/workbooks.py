"""Reading a sheet of an xlsx workbook. What fastexcel does not report is found in the XML."""

import io
import logging
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from xml.etree import ElementTree

import fastexcel
import numpy as np
import polars as pl

from fmltool.common.arrays import Ints
from fmltool.common.text import counted, quoted
from fmltool.errors import TableError, warn
from fmltool.tables.header import HEAD_ROWS, TableLayout, find_layout, match_names, report_titles
from fmltool.tables.numbers import DecimalMarks
from fmltool.tables.table import Table, sliced

MOST_UNPACKED_BYTES = 500_000_000
MOST_CELLS = 12_000_000

_PLAIN_DECIMAL = r"^-?(0|[1-9]\d*)(\.\d{0,8}[1-9])?$"
_ERROR_CELL = re.compile(rb'(<(?:\w+:)?c\s[^<>]*?\bt=)"e"')
_TAG = r"<(?:\w+:)?"
_PLACE = r"""\br\s*=\s*["']([A-Za-z]*)(\d+)["']"""
_FILLED_CELL = rf"{_TAG}c\s[^>]*?{_PLACE}(?:[^>]*[^>/])?>"
_PLACELESS_CELL = rf"{_TAG}c(?:\s[^r>]*)?/?>"
_SHARED_TEXT_CELL = rf"""\bt\s*=\s*["']s["'][^>]*>\s*{_TAG}v>\s*\d+"""
_HIDDEN = re.compile(r"""\s(?:hidden=["'](?:1|true)|(?:ht|width)=["']0(?:\.0*)?["'])""")
_FORMULA_CELL = rf"{_TAG}c\s[^>]*>\s*{_TAG}f(?:[^>]*/>|[^>]*>[^<]*</[^>]*>)\s*(?:{_TAG}v>[^<]*)?"

# fastexcel logs each empty column.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class _Sheet:
    number: int
    head: list[list[str]]
    layout: TableLayout
    visible: bool


def read_workbook(data: bytes, source: str, needed: Sequence[str], targets: Sequence[str]) -> Table:
    """The first visible sheet with the needed names, preferably one with a target and a table."""

    def rank(sheet: _Sheet) -> tuple[int, bool, bool]:
        has_target = bool(match_names(targets, sheet.layout.names or ()))
        return sheet.layout.names_found, has_target, not needed and sheet.layout.width > 1

    try:
        _check_size(data, source)
        book = fastexcel.read_excel(_with_errors_as_text(data))
        sheets = [s for n in range(len(book.sheet_names)) if (s := _sheet(book, n, needed))]
        sheet = max((sheet for sheet in sheets if sheet.visible), key=rank, default=None)
        if not sheet:
            raise TableError("has only hidden sheets" if sheets else "is empty", file=source)
        xml = _SheetXml.of(data, book.sheet_names[sheet.number])
        if cell := xml.uncalculated_cell():
            message = f"the formula in cell {cell} has no saved value"
            hint = "open the workbook in a spreadsheet program, recalculate it and save it"
            raise TableError(message, file=source, hint=hint)
        frame, first_column = _cells(book, sheet, xml.day_zero)
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        KeyError,
        SyntaxError,
    ) as error:
        cause = "cannot be read as a workbook: " + str(error).partition("\n")[0]
        raise TableError(cause, file=source, hint="save it again as xlsx or CSV") from None
    if others := [book.sheet_names[other.number] for other in sheets if other is not sheet]:
        names = f"{book.sheet_names[sheet.number]!r} is read, not {quoted(others, 20)}"
        warn(f"{source}: only the sheet {names}; save another as a file of its own")
    return _as_table(source, sheet, xml, frame, first_column)


def _as_table(
    source: str, sheet: _Sheet, xml: "_SheetXml", frame: pl.DataFrame, first_column: int
) -> Table:
    start, header = sheet.layout.start, sheet.layout.names
    report_titles(sheet.head, sheet.layout, source, start)
    texts = {first_column + n: x for n, x in enumerate(frame) if x.dtype == pl.String}
    mixed = [n for n, cells in texts.items() if cells.cast(pl.Float64, strict=False).count()]
    filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    hidden_lines = np.intersect1d(xml.hidden_rows(), np.flatnonzero(filled) + start + 1).tolist()
    used = (first_column + n for n, cells in enumerate(frame) if cells.count())
    hidden_columns = [n - first_column for n in xml.hidden_columns(used)]
    if hidden_lines or hidden_columns:
        counts = f"{counted(len(hidden_lines), 'row')} and {counted(len(hidden_columns), 'column')}"
        warn(f"{source}: hidden cells are read too: {counts}")
    return Table(
        source,
        header or ("",) * frame.width,
        sliced(frame, first_line=start + 1),
        "xlsx",
        named=header is not None,
        marks=DecimalMarks(point_usual=False),
        stored_numbers={n - first_column: x for n, x in xml.number_rows(mixed, start).items()},
        hidden_lines=hidden_lines,
        hidden_columns=hidden_columns,
    )


def _with_errors_as_text(data: bytes) -> bytes:
    """fastexcel takes #DIV/0! and #N/A for blanks, unless their cells are marked as text."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if not any(b't="e"' in archive.read(member) for member in archive.infolist()):
            return data
        with zipfile.ZipFile(marked := io.BytesIO(), "w") as copy:
            for member in archive.infolist():
                copy.writestr(member.filename, _ERROR_CELL.sub(rb'\1"str"', archive.read(member)))
    return marked.getvalue()


def _sheet(book: fastexcel.ExcelReader, number: int, names: Sequence[str]) -> _Sheet | None:
    sheet = book.load_sheet(number, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string")
    head = [list(row) for row in sheet.to_polars().fill_null("").rows()]
    layout = find_layout(head, names)
    return _Sheet(number, head, layout, sheet.visible == "visible") if layout else None


def _cells(book: fastexcel.ExcelReader, sheet: _Sheet, day_zero: str) -> tuple[pl.DataFrame, int]:
    """The data rows, and the sheet's column at which they begin, counted from 0."""

    def load(dtypes: "fastexcel.DType | None") -> fastexcel.ExcelSheet:
        return book.load_sheet(
            sheet.number,
            header_row=None,
            skip_rows=sheet.layout.start,
            schema_sample_rows=None,
            dtypes=dtypes,
        )

    loaded = load(None)
    frame = loaded.to_polars()
    if gapped := [cells for cells in frame if cells.dtype != pl.String and cells.has_nulls()]:
        # Among numbers, fastexcel takes words such as n/a for blanks.
        texts = load("string").to_polars()
        worded = (texts[c.name] for c in gapped if texts[c.name].count() > c.count())
        frame = frame.with_columns(worded)
    mixed = [
        cells
        for cells in frame
        if cells.dtype == pl.String and cells.str.contains(_PLAIN_DECIMAL).any()
    ]
    if mixed:
        exact = load("float").to_polars()
        frame = frame.with_columns(_with_all_digits(cells, exact[cells.name]) for cells in mixed)
    first_column = min((column.absolute_index for column in loaded.selected_columns), default=0)
    return pl.DataFrame([_as_shown(cells, day_zero) for cells in frame]), first_column


def _with_all_digits(cells: pl.Series, exact: pl.Series) -> pl.Series:
    """In a column that also holds text, fastexcel rounds numbers to nine decimals."""
    rounded = (cells.cast(pl.Float64, strict=False) != exact).fill_null(False)
    return exact.cast(pl.String).zip_with(rounded, cells)


def _as_shown(cells: pl.Series, day_zero: str) -> pl.Series:
    """Excel stores 7 as 7.0, a date as its midnight, and a time as a moment of day zero."""
    if cells.dtype == pl.Float64 and ((cells == cells.round()) & (cells.abs() < 2**53)).all():
        return cells.cast(pl.Int64)
    if cells.dtype == pl.Datetime and (timeless := cells.dt.to_string("%F") == day_zero).any():
        if timeless.all():
            return cells.dt.time()
        cells = cells.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    if cells.dtype == pl.String:
        return cells.str.replace(rf"^{day_zero} (\d\d:\d\d:[\d.]+)$", "$1")
    if cells.dtype == pl.Datetime and (cells == cells.dt.truncate("1d")).all():
        return cells.dt.date()
    return cells


@dataclass(frozen=True)
class _SheetXml:
    """`stale` says that the workbook asks to be recalculated when it is opened."""

    xml: str
    stale: bool
    day_zero: str

    @classmethod
    def of(cls, data: bytes, name: str) -> "_SheetXml":
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = {m.filename.lower().replace("\\", "/"): m for m in archive.infolist()}
            book = archive.read(members["xl/workbook.xml"])
            links = ElementTree.fromstring(archive.read(members["xl/_rels/workbook.xml.rels"]))
            sheets = {x.get("name"): x for x in ElementTree.fromstring(book).iterfind("*/{*}sheet")}
            keys = {key.rpartition("}")[2]: value for key, value in sheets[name].items()}
            target = {link.get("Id"): link.attrib["Target"] for link in links}[keys["id"]]
            xml = archive.read(members[posixpath.join("xl", target).lstrip("/").lower()])
        day_zero = "1904-01-01" if re.search(rb'date1904="(1|true)"', book) else "1899-12-31"
        return cls(xml.decode("utf-8", "replace"), b'fullCalcOnLoad="1"' in book, day_zero)

    def uncalculated_cell(self) -> str | None:
        """A formula without a value. Some libraries write 0 for all, and mark the book as stale."""
        cells = self._all(_FORMULA_CELL)
        values = cells.str.extract(rf"{_TAG}v>([^<]+)$")
        lacking = values.is_null() & ~cells.str.contains(r"""^[^>]*\st=["'](str|inlineStr)""")
        found = (
            cells if self.stale and (values.fill_null("") == "0").all() else cells.filter(lacking)
        )
        return "".join(found.str.extract_groups(_PLACE)[0].values()) if len(found) else None

    def hidden_rows(self) -> list[int]:
        rows = self._all(rf"{_TAG}row\s[^>]*>")
        hidden = rows.filter(rows.str.contains(_HIDDEN.pattern))
        return hidden.str.extract(_PLACE, 2).cast(pl.Int64, strict=False).drop_nulls().to_list()

    def hidden_columns(self, among: Iterable[int]) -> list[int]:
        hidden = filter(_HIDDEN.search, self._all(rf"{_TAG}col\s[^>]*>"))
        spans = [[int(n) for n in re.findall(r"""\s(?:min|max)=["'](\d+)""", x)] for x in hidden]
        return [n for n in among if any(x and min(x) <= n + 1 <= max(x) for x in spans)]

    def number_rows(self, columns: Sequence[int], below: int) -> dict[int, Ints]:
        """For those of these columns that have any, the rows in which a number is stored."""
        if not columns:
            return {}
        cells = self._all(rf"{_TAG}c\s[^>]*[^/]>")
        cells = cells.filter(~cells.str.contains(r"""\st=["'][^n]"""))
        places = cells.str.extract_groups(_PLACE).struct.unnest().cast({"2": pl.Int64})
        groups = places.filter(pl.col("2") > below).partition_by("1")
        rows = {_column_number(group["1"][0]) - 1: group["2"].to_numpy() for group in groups}
        return {column: rows[column] for column in columns if column in rows}

    def _all(self, pattern: str) -> pl.Series:
        return _found(pl.Series([self.xml]), pattern)


def _check_size(data: bytes, source: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if cause := _excess(archive):
            hint = "delete stray cells, or save it as CSV, which may have any size"
            raise TableError(cause, file=source, hint=hint)


def _excess(archive: zipfile.ZipFile) -> str | None:
    """A sheet is loaded as one rectangle, and a shared text once for each cell that shows it."""
    too_large = f"unpacks to more than {MOST_UNPACKED_BYTES // 10**6} MB"
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > MOST_UNPACKED_BYTES:
        return too_large
    text_sizes = _shared_text_sizes(archive)
    for member in archive.infolist():
        rows = columns = 0
        for elements in _elements(archive, member, "row"):
            last_row, last_column = _extent(elements)
            rows, columns = max(rows + len(elements), last_row), max(columns, last_column)
            shown = _found(elements, _SHARED_TEXT_CELL).str.extract(r"(\d{1,9})$").cast(pl.Int64)
            unpacked += int(text_sizes.take(shown.to_numpy(), mode="clip").sum())
            if unpacked > 2 * MOST_UNPACKED_BYTES:
                return too_large
            if rows * columns > MOST_CELLS:
                spans = f"a sheet spans {rows:,} rows and {columns:,} columns"
                return f"{spans}; the limit is {MOST_CELLS:,} cells"
    return None


def _elements(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> Iterator[pl.Series]:
    """A member's XML, cut after each element of this name."""
    with archive.open(member) as stream:
        rest = ""
        while block := stream.read(max(2**22, len(rest))):
            *whole, rest = re.split(rf"</(?:\w+:)?{name}>", rest + block.decode("latin-1"))
            yield pl.Series(whole, dtype=pl.String)


def _found(elements: pl.Series, pattern: str) -> pl.Series:
    found: pl.Series = elements.str.join().str.extract_all(pattern).item()
    return found


def _shared_text_sizes(archive: zipfile.ZipFile) -> Ints:
    members = [m for m in archive.infolist() if m.filename.lower().endswith("sharedstrings.xml")]
    parts = (texts for member in members for texts in _elements(archive, member, "si"))
    return np.concatenate([*(texts.str.len_bytes().to_numpy() for texts in parts), [0]])


def _extent(rows: pl.Series) -> tuple[int, int]:
    """The last row and column that hold a value. A cell without a place follows its neighbour."""
    places = _found(rows, _FILLED_CELL).str.extract_groups(_PLACE).struct.unnest()
    last_row = places["2"].str.head(12).cast(pl.Int64).top_k(1).sum()
    last_column = max(map(_column_number, places["1"].unique()), default=0)
    return int(last_row), last_column + int(rows.str.count_matches(_PLACELESS_CELL).top_k(1).sum())


def _column_number(letters: str) -> int:
    return reduce(lambda number, letter: 26 * number + int(letter, 36) - 9, letters[:7], 0)
