"""Reading a sheet of an xlsx workbook."""

import io
import logging
import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import fastexcel
import numpy as np
import polars as pl

from fmltool.common.text import counted, quoted
from fmltool.errors import TableError, warn
from fmltool.tables.layout import HEAD_ROWS, Layout, find_layout, report_titles
from fmltool.tables.names import match_names
from fmltool.tables.numbers import DecimalMarks
from fmltool.tables.sheet_markup import SheetMarkup
from fmltool.tables.table import Table, sliced
from fmltool.tables.workbook_limits import check_size

_PLAIN_DECIMAL = r"^-?(0|[1-9]\d*)(\.\d{0,8}[1-9])?$"
_ERROR_CELL = re.compile(rb'(<(?:\w+:)?c\s[^<>]*?\bt=)"e"')

# It reports each empty column.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


@dataclass(frozen=True)
class _Sheet:
    number: int
    head: list[list[str]]
    layout: Layout
    visible: bool


def read_workbook(data: bytes, source: str, needed: Sequence[str], targets: Sequence[str]) -> Table:
    """The first visible sheet with the needed names, preferably one with a target and a table."""

    def merit(sheet: _Sheet) -> tuple[int, bool, bool]:
        has_target = bool(match_names(targets, sheet.layout.header or ()))
        return sheet.layout.names_found, has_target, not needed and sheet.layout.width > 1

    try:
        check_size(data, source)
        book = fastexcel.read_excel(_with_errors_as_text(data))
        sheets = [s for n in range(len(book.sheet_names)) if (s := _sheet(book, n, needed))]
        sheet = max((sheet for sheet in sheets if sheet.visible), key=merit, default=None)
        if not sheet:
            raise TableError("has only hidden sheets" if sheets else "is empty", file=source)
        markup = SheetMarkup.of(data, book.sheet_names[sheet.number])
        if cell := markup.uncalculated_cell():
            message = f"the formula in cell {cell} has no saved value"
            hint = "open the workbook in a spreadsheet program, recalculate it and save it"
            raise TableError(message, file=source, hint=hint)
        frame, first_column = _cells(book, sheet)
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
        message = (
            f"only the sheet {book.sheet_names[sheet.number]!r} is read, not {quoted(others, 20)}"
        )
        warn(f"{source}: {message}; save another as a file of its own")
    start, header = sheet.layout.start, sheet.layout.header
    report_titles(sheet.head, sheet.layout, source, start)
    texts = {first_column + n: x for n, x in enumerate(frame) if x.dtype == pl.String}
    mixed = [n for n, cells in texts.items() if cells.cast(pl.Float64, strict=False).count()]
    filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    hidden_lines = np.intersect1d(markup.hidden_rows(), np.flatnonzero(filled) + start + 1).tolist()
    hidden_columns = [
        n for n, x in enumerate(frame) if x.count() and markup.hides_column(first_column + n)
    ]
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
        stored_numbers={n - first_column: x for n, x in markup.number_rows(mixed, start).items()},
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


def _cells(book: fastexcel.ExcelReader, sheet: _Sheet) -> tuple[pl.DataFrame, int]:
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
    return pl.DataFrame([_as_shown(cells) for cells in frame]), first_column


def _with_all_digits(cells: pl.Series, exact: pl.Series) -> pl.Series:
    """In a column that also holds text, fastexcel rounds numbers to nine decimals."""
    rounded = (cells.cast(pl.Float64, strict=False) != exact).fill_null(False)
    return exact.cast(pl.String).zip_with(rounded, cells)


def _as_shown(cells: pl.Series) -> pl.Series:
    """Excel stores 7 as 7.0, a date as its midnight, and a time as a moment of day zero."""
    if cells.dtype == pl.Float64 and ((cells == cells.round()) & (cells.abs() < 2**53)).all():
        return cells.cast(pl.Int64)
    if cells.dtype == pl.Datetime and (timeless := cells.dt.year() < 1900).any():
        if timeless.all():
            return cells.dt.time()
        cells = cells.dt.to_string("%Y-%m-%d %H:%M:%S%.f")
    if cells.dtype == pl.String:
        return cells.str.replace(r"^1899-12-3[01] (\d\d:\d\d:[\d.]+)$", "$1")
    if cells.dtype == pl.Datetime and (cells == cells.dt.truncate("1d")).all():
        return cells.dt.date()
    return cells
