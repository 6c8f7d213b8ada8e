"""Reading a sheet of an xlsx workbook."""

import io
import logging
import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import fastexcel
import polars as pl

from fmltool.errors import TableError, warn
from fmltool.tables.layout import HEAD_ROWS, Layout, find_layout, marks_in
from fmltool.tables.table import Table, sliced
from fmltool.tables.workbook_limits import check_size

_PLAIN_DECIMAL = r"^-?(0|[1-9]\d*)(\.\d{0,8}[1-9])?$"
_ERROR_CELL = re.compile(rb'(<(?:\w+:)?c\s[^<>]*?\bt=)"e"')

# It reports each empty column.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class _Sheet:
    number: int
    layout: Layout

    @property
    def merit(self) -> tuple[int, bool]:
        return self.layout.names_found, self.layout.width > 1


def read_workbook(data: bytes, source: str, names: Sequence[str]) -> Table:
    """The first visible sheet that has the most of the wanted names and, after that, a table."""
    try:
        check_size(data, source)
        book = fastexcel.read_excel(_with_errors_as_text(data))
        sheets = [s for n in range(len(book.sheet_names)) if (s := _sheet(book, n, names))]
        if not sheets:
            raise TableError("is empty", file=source)
        sheet = max(sheets, key=lambda sheet: sheet.merit)
        frame = _cells(book, sheet)
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
    ) as error:
        cause = "cannot be read as a workbook: " + str(error).partition("\n")[0]
        raise TableError(cause, file=source, hint="save it again as xlsx or CSV") from None
    if sum(other.merit == sheet.merit for other in sheets) > 1:
        message = f"{source}: only the sheet {book.sheet_names[sheet.number]!r} is read"
        warn(f"{message}; save another as a file of its own")
    start, header = sheet.layout.start, sheet.layout.header
    return Table(
        source,
        header or ("",) * frame.width,
        sliced(frame, first_line=start + 1),
        named=header is not None,
        marks=marks_in(frame.head(HEAD_ROWS).select(pl.col(pl.String)).fill_null("").rows()),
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
    layout = find_layout(head, names) if sheet.visible == "visible" else None
    return _Sheet(number, layout) if layout else None


def _cells(book: fastexcel.ExcelReader, sheet: _Sheet) -> pl.DataFrame:
    def load(dtypes: "fastexcel.DType | None") -> pl.DataFrame:
        return book.load_sheet(
            sheet.number,
            header_row=None,
            skip_rows=sheet.layout.start,
            schema_sample_rows=None,
            dtypes=dtypes,
        ).to_polars()

    frame = load(None)
    if gapped := [cells for cells in frame if cells.dtype != pl.String and cells.has_nulls()]:
        texts = load("string")  # among numbers, fastexcel takes words such as n/a for blanks
        worded = (texts[c.name] for c in gapped if texts[c.name].count() > c.count())
        frame = frame.with_columns(worded)
    mixed = [
        cells
        for cells in frame
        if cells.dtype == pl.String and cells.str.contains(_PLAIN_DECIMAL).any()
    ]
    if mixed:
        exact = load("float")
        frame = frame.with_columns(_with_all_digits(cells, exact[cells.name]) for cells in mixed)
    return pl.DataFrame([_as_shown(cells) for cells in frame])


def _with_all_digits(cells: pl.Series, exact: pl.Series) -> pl.Series:
    """In a column that also holds text, fastexcel rounds numbers to nine decimals."""
    rounded = (cells.cast(pl.Float64, strict=False) != exact).fill_null(False)
    return exact.cast(pl.String).zip_with(rounded, cells)


def _as_shown(cells: pl.Series) -> pl.Series:
    """Excel stores 7 as 7.0, and a date as its midnight."""
    if cells.dtype == pl.Float64 and ((cells == cells.round()) & (cells.abs() < 2**53)).all():
        return cells.cast(pl.Int64)
    if cells.dtype == pl.Datetime and (cells == cells.dt.truncate("1d")).all():
        return cells.dt.date()
    return cells
