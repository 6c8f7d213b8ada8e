"""Reading a sheet of an xlsx workbook."""

import io
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import fastexcel
import polars as pl

from fmltool.errors import TableError
from fmltool.tables.layout import HEAD_ROWS, Layout, find_layout, marks_in
from fmltool.tables.table import Table, sliced

MOST_UNPACKED_BYTES = 400_000_000
MOST_CELLS = 12_000_000
_FILLED_CELL = r"""<(?:\w+:)?c\s[^>]*?\br\s*=\s*["'][A-Za-z]+\d+["'](?:[^>]*[^>/])?>"""
_PLAIN_DECIMAL = r"^-?(0|[1-9]\d*)(\.\d{0,8}[1-9])?$"


@dataclass(frozen=True)
class _Sheet:
    number: int
    layout: Layout


def read_workbook(data: bytes, source: str, names: Sequence[str]) -> Table:
    """The first visible sheet that has the most of the wanted names and, after that, a table."""
    try:
        _check_size(data, source)
        book = fastexcel.read_excel(data)
        sheets = [s for n in range(len(book.sheet_names)) if (s := _sheet(book, n, names))]
        if not sheets:
            raise TableError("is empty", file=source)
        sheet = max(sheets, key=lambda sheet: (sheet.layout.names_found, sheet.layout.width > 1))
        frame = _cells(book, sheet)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        cause = f"cannot be read as a workbook ({str(error).splitlines()[0]})"
        raise TableError(cause, file=source, mend="save it again as xlsx or CSV") from None
    start, header = sheet.layout.start, sheet.layout.header
    return Table(
        source,
        header or ("",) * frame.width,
        sliced(frame, first_line=start + 1),
        named=header is not None,
        marks=marks_in(frame.head(HEAD_ROWS).select(pl.col(pl.String)).fill_null("").rows()),
    )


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


def _check_size(data: bytes, source: str) -> None:
    """A sheet is loaded as one rectangle, so two far cells cost as much as a full one."""
    mend = "save it as CSV, which may have any size"
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
            message = f"unpacks to more than {MOST_UNPACKED_BYTES // 10**6} MB"
            raise TableError(message, file=source, mend=mend)
        for member in archive.infolist():
            rows, columns = _extent(archive, member)
            if rows * columns > MOST_CELLS:
                message = f"a sheet spans {rows:,} rows and {columns:,} columns"
                raise TableError(
                    f"{message}; the limit is {MOST_CELLS:,} cells",
                    file=source,
                    mend=f"delete stray cells, or {mend}",
                )


def _extent(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> tuple[int, int]:
    rows = columns = 0
    with archive.open(member) as stream:
        carried = ""
        while block := stream.read(2**22):
            text = carried + block.decode("latin-1")
            carried = text[-500:]
            tags = pl.Series([text]).str.extract_all(_FILLED_CELL)[0]
            places = tags.str.extract_groups(r"""\br\s*=\s*["']([A-Za-z]+)(\d+)""").struct.unnest()
            columns = max([columns, *map(_column_number, places["1"].unique())])
            rows = max([rows, *places["2"].cast(pl.Float64).top_k(1).cast(pl.Int64, strict=False)])
    return rows, columns


def _column_number(letters: str) -> int:
    return reduce(lambda number, letter: 26 * number + int(letter, 36) - 9, letters[:7], 0)
