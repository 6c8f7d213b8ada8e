"""Writing a table, part by part, in the format that its suffix names."""

import csv
import io
import math
import sys
import tempfile
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from fmltool.common.files import PathLike, replacing
from fmltool.common.text import UniqueNames, printable
from fmltool.errors import TableError
from fmltool.tables.table import MOST_COLUMNS, as_text

MOST_SHEET_ROWS = 1_048_575
LONGEST_SHEET_TEXT = 32_767
_UNWRITABLE = {".xls", ".xlsm", ".xlsb", ".ods", ".json", ".fml", ".xml", ".gz", ".zip"}
_WHOLE = r"^(0|-?[1-9]\d{0,14})$"

Frames = Iterable[pl.DataFrame]


def write(frame: pl.DataFrame, path: PathLike | None) -> None:
    """Write a frame as CSV, TSV, xlsx or Parquet; without a path, as CSV to standard output."""
    write_parts(frame.columns, [frame], path)


def write_parts(header: Sequence[str], frames: Frames, path: PathLike | None) -> None:
    """Write frames, whose columns are those of `header` by place, one below the other."""
    if path is None or path == "-":
        _write_standard_output(header, frames)
        return
    check_table_path(path)
    suffix = Path(path).suffix.lower()
    with replacing(path) as stream:
        if suffix == ".xlsx":
            _write_workbook(header, frames, stream, path)
        elif suffix == ".parquet":
            try:
                _write_parquet(header, frames, stream)
            except pl.exceptions.PolarsError as error:
                raise OSError(str(error).partition("\n")[0]) from None
        else:
            _write_text(header, frames, stream, "\t" if suffix == ".tsv" else ",")


def check_table_path(path: PathLike) -> None:
    if (suffix := Path(path).suffix.lower()) in _UNWRITABLE:
        hint = "end the name with .csv, .tsv, .xlsx or .parquet"
        raise TableError(f"a table cannot be written as {suffix}", file=path, hint=hint)


def keeps_types(path: PathLike | None) -> bool:
    """Whether a format tells a number from its text."""
    return path is not None and Path(path).suffix.lower() in (".xlsx", ".parquet")


def unique_names(header: Sequence[str]) -> list[str]:
    """A header in which a repeated name is followed by _2, _3, …"""
    unique, names = UniqueNames(header), dict[str, None]()
    for name in header:
        names[unique.claim(name) if name in names else name] = None
    return list(names)


def _write_standard_output(header: Sequence[str], frames: Frames) -> None:
    try:
        sys.stdout.flush()
        if sys.stdout.isatty():
            header, frames = list(map(printable, header)), map(_printable_cells, frames)
        _write_text(header, frames, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise  # the reader has seen enough, which is no fault
    except OSError as error:
        raise TableError(f"cannot be written: {error.strerror}", file="standard output") from None


def _printable_cells(frame: pl.DataFrame) -> pl.DataFrame:
    texts = pl.col(pl.String).map_elements(printable, return_dtype=pl.String)
    return _flattened(frame).with_columns(texts)


def _write_text(header: Sequence[str], frames: Frames, stream: BinaryIO, separator: str) -> None:
    frames = iter(frames)
    first = next(frames, pl.DataFrame())  # a fault in it then leaves no lone header behind
    line = io.StringIO()
    csv.writer(line, delimiter=separator, lineterminator="\n").writerow(header)
    stream.write(line.getvalue().encode())
    for frame in chain([first], frames):
        if frame.height:
            # Through a buffer, so that a full disk or a closed pipe is Python's own error.
            text = io.BytesIO()
            _flattened(frame).write_csv(text, include_header=False, separator=separator)
            stream.write(text.getbuffer())


def _flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """With text in place of what a cell of a sheet cannot hold."""
    plain = (pl.String, pl.Boolean, pl.Date, pl.Datetime, pl.Time)
    return frame.with_columns(
        as_text(cells) for cells in frame if not (cells.dtype.is_numeric() or cells.dtype in plain)
    )


def _spelled_numbers(cells: pl.Series) -> pl.Series:
    """The values of the text cells that a number spells exactly: 7 and 2.5, not 007 or 1.10."""
    values = cells.cast(pl.Float64, strict=False)
    exact = (values.cast(pl.String) == cells) & values.is_finite() & (values.abs() < 1e15)
    return values.set(~(exact | cells.str.contains(_WHOLE)).fill_null(False), None)


def _write_parquet(header: Sequence[str], frames: Frames, stream: BinaryIO) -> None:
    """A column has one type, which is only known at the end; till then the parts wait on disk."""
    names = unique_names(header)
    types: dict[str, set[type[pl.DataType]]] = {name: set() for name in names}
    with tempfile.TemporaryDirectory() as folder:
        scans = [pl.LazyFrame(schema=dict.fromkeys(names, pl.Null))]
        for frame in frames:
            frame = frame.rename(dict(zip(frame.columns, names, strict=True)))
            for cells in frame:
                if cells.dtype == pl.String and cells.count():
                    types[cells.name].add(_narrowest_type(cells))
            frame.write_parquet(file := Path(folder, str(len(scans))), compression="lz4")
            scans.append(pl.scan_parquet(file, glob=False))
        numeric = {
            name: pl.Int64 if seen == {pl.Int64} else pl.Float64
            for name, seen in types.items()
            if seen and pl.String not in seen
        }
        parts = [
            scan.with_columns(
                pl.col(name).cast(numeric[name])
                for name, dtype in scan.collect_schema().items()
                if name in numeric and dtype == pl.String
            )
            for scan in scans
        ]
        pl.concat(parts, how="vertical_relaxed").sink_parquet(stream)


def _narrowest_type(cells: pl.Series) -> type[pl.DataType]:
    if cells.str.contains(_WHOLE).all():
        return pl.Int64
    return pl.Float64 if _spelled_numbers(cells).count() == cells.count() else pl.String


def _write_workbook(
    header: Sequence[str], frames: Frames, stream: BinaryIO, path: PathLike
) -> None:
    from xlsxwriter import Workbook

    with tempfile.TemporaryDirectory() as folder:
        packed = io.BytesIO()
        book = Workbook(
            packed, {"constant_memory": True, "tmpdir": folder, "remove_timezone": True}
        )
        book.set_properties({"created": datetime(2000, 1, 1)})  # the same table, the same bytes
        sheet = book.add_worksheet()
        # Text stays text: never a formula or a link.
        sheet.add_write_handler(str, type(sheet).write_string)
        moments = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}
        formats = {kind: book.add_format({"num_format": form}) for kind, form in moments.items()}
        try:
            sheet.write_row(0, 0, header)
            row = 0
            for frame in map(_flattened, frames):
                _check_fits_sheet(frame, row, path)
                styles = [formats.get(dtype.base_type()) for dtype in frame.dtypes]
                for values in zip(*map(_sheet_values, frame), strict=True):
                    row += 1
                    for column, (value, style) in enumerate(zip(values, styles, strict=True)):
                        if value is not None:
                            sheet.write(row, column, value, style)
        finally:
            _close(book)
        stream.write(packed.getbuffer())


def _close(book: Any) -> None:
    from xlsxwriter.exceptions import FileCreateError

    try:
        book.close()
    except FileCreateError as error:
        raise OSError(str(error)) from None


def _sheet_values(cells: pl.Series) -> list[object]:
    if cells.dtype == pl.String:
        pairs = zip(cells, _spelled_numbers(cells), strict=True)
        return [text if number is None else number for text, number in pairs]
    if cells.dtype.is_integer():  # a sheet keeps 15 digits, and a longer id must stay whole
        return [n if n is None or abs(n) < 10**15 else str(n) for n in cells]
    if cells.dtype.is_float():
        return [str(x) if x is not None and abs(x) == math.inf else x for x in cells.fill_nan(None)]
    return cells.to_list()


def _check_fits_sheet(frame: pl.DataFrame, rows_before: int, path: PathLike) -> None:
    texts = (cells for cells in frame if cells.dtype == pl.String)
    limits = {
        f"{MOST_SHEET_ROWS:,} rows": rows_before + frame.height > MOST_SHEET_ROWS,
        f"{MOST_COLUMNS:,} columns": frame.width > MOST_COLUMNS,
        f"{LONGEST_SHEET_TEXT:,} characters in a cell": any(
            (cells.str.len_chars() > LONGEST_SHEET_TEXT).any() for cells in texts
        ),
    }
    for limit, passed in limits.items():
        if passed:
            hint = "write CSV or Parquet"
            raise TableError(f"a sheet holds at most {limit}", file=path, hint=hint)
