"""Opening whatever the user calls a table: files, folders, DataFrames, mappings and arrays."""

import io
import os
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import numpy as np
import polars as pl

from fmltool.common.decoding import find_encoding
from fmltool.common.text import listed, natural_order
from fmltool.errors import TableError
from fmltool.model.encoding import label_of
from fmltool.tables.delimited import read_delimited
from fmltool.tables.numbers import MARK_NAMES
from fmltool.tables.table import (
    CHUNK_CELLS,
    TEXT_TYPES,
    Part,
    Table,
    TextEncoding,
    refuse_after_fork,
    reporting_faults,
    sliced,
)

STANDARD_INPUT = "-"
SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
_WORKBOOK, _PARQUET = b"PK\x03\x04", b"PAR1"
_NOT_TABLES = {
    b"\xd0\xcf\x11\xe0": "is an old or password-protected Excel file; save it as plain xlsx or CSV",
    b"\x1f\x8b": "is compressed; unpack it first",
    b"<?xml": "is an XML document, where a table is expected",
}
MOST_TEXT_BYTES = 500_000_000
"""In one part. A text is stored once however many cells show it, so a small file can be vast."""

_STANDARD_ERROR = 2
_stderr_lock = threading.Lock()


def open_tables(
    tables: Any,
    needed: Sequence[str] = (),
    targets: Sequence[str] = (),
    encoding: str | None = None,
    decimal: str | None = None,
) -> list[Table]:
    """Open a path (a file, a folder or `-`), several, or a DataFrame, mapping or array.

    The `needed` names tell the header from titles above it. Among the sheets that have them, one
    with any of the `targets` is preferred. A file without a header takes that of another file with
    as many columns.
    """
    if decimal is not None and decimal not in MARK_NAMES:
        raise TableError(f"decimal must be 'point' or 'comma', not {decimal!r}")
    find_encoding(b"", encoding)  # an unknown name is an error even if all text is ASCII
    sources = _sources(tables)
    if sum(isinstance(source, str) and source == STANDARD_INPUT for source in sources) > 1:
        raise TableError("standard input can be read only once")
    opened: list[Table] = []
    for source in sources:
        if isinstance(source, str | os.PathLike):
            opened += [
                _open(file, needed, targets, TextEncoding(encoding))
                for file in _files(os.fspath(source))
            ]
        else:
            opened.append(_read_memory(source))
    headers = {table.header for table in opened if table.named}
    for table in opened:
        table.marks.given = MARK_NAMES.get(decimal or "")
        fitting = [header for header in headers if len(header) == len(table.header)]
        if len(fitting) == 1:
            table.name_by_place(fitting[0])
    return opened


def files_among(tables: Any) -> set[Path]:
    """The files that `open_tables` would open."""
    paths = (os.fspath(each) for each in _sources(tables) if isinstance(each, str | os.PathLike))
    return {Path(file).resolve() for path in paths for file in _files(path)}


def _sources(tables: Any) -> Sequence[Any]:
    several = isinstance(tables, list | tuple) and tables and all(map(_is_one_table, tables))
    return tables if several else [tables]


def _is_one_table(item: Any) -> bool:
    """A list is several tables, unless its items are the rows of one."""
    return isinstance(item, str | os.PathLike) or hasattr(item, "columns")


def _files(path: str) -> list[str]:
    """A folder's tables, with game2 before game10, but not the hidden and lock files."""
    with reporting_faults(path):
        if path == STANDARD_INPUT or not Path(path).is_dir():
            return [path]
        found = [
            str(file)
            for file in Path(path).iterdir()
            if file.suffix.lower() in SUFFIXES and not file.name.startswith((".", "~$"))
        ]
    if not found:
        raise TableError(f"holds no {listed(SUFFIXES, last='or')} file", file=path)
    return sorted(found, key=natural_order)


def _open(
    path: str, needed: Sequence[str], targets: Sequence[str], encoding: TextEncoding
) -> Table:
    """The first bytes tell the format, so that pipes and files with wrong suffixes work too."""
    refuse_after_fork()
    source = "standard input" if path == STANDARD_INPUT else path
    with reporting_faults(source):
        stream = _stream(path)
        start = stream.peek(8)
        if not start.startswith((_WORKBOOK, _PARQUET, *_NOT_TABLES)):
            return read_delimited(stream, source, needed, encoding)
        with stream:
            if start.startswith(_WORKBOOK):
                from fmltool.tables.workbooks import read_workbook

                return read_workbook(stream.read(), source, needed, targets)
            if start.startswith(_PARQUET):
                on_disk = path != STANDARD_INPUT and Path(path).is_file()
                return _read_parquet(Path(path).resolve() if on_disk else stream.read(), source)
    cause = next(cause for magic, cause in _NOT_TABLES.items() if start.startswith(magic))
    raise TableError(cause, file=source)


def _stream(path: str) -> io.BufferedReader:
    if path != STANDARD_INPUT:
        return Path(path).open("rb")
    if sys.stdin is None:
        raise TableError("standard input is closed")
    return io.BufferedReader(cast(io.RawIOBase, sys.stdin.buffer))


def _read_parquet(file: Path | bytes, source: str) -> Table:
    with _stderr_silenced():
        scan = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        header = tuple(scan.collect_schema())
        rows = scan.select(pl.len()).collect().item()
        metadata = pl.read_parquet_metadata(file)
        metadata.pop("ARROW:schema", None)  # it describes the columns, and is written anew

    def parts() -> Iterator[Part]:
        step = max(1, CHUNK_CELLS // max(1, len(header)))
        for start in range(0, rows, step):
            with reporting_faults(source), _stderr_silenced():
                frame = scan.slice(start, step).collect()
                if frame.height < min(step, rows - start):
                    raise pl.exceptions.ComputeError(f"it lacks some of its {rows:,} rows")
            _check_text(frame, source)
            yield frame, np.arange(frame.height) + start + 1

    return Table(source, header, parts(), "parquet", metadata=metadata)


def _check_text(frame: pl.DataFrame, source: str) -> None:
    texts = (cells for cells in frame if cells.dtype in TEXT_TYPES)
    sizes = (cells.cast(pl.String).str.len_bytes().cast(pl.Int64).sum() for cells in texts)
    if sum(sizes) > MOST_TEXT_BYTES:
        cause = f"has over {MOST_TEXT_BYTES // 10**6} MB of text in {frame.height:,} rows"
        raise TableError(cause, file=source, hint="leave out the columns of long text")


@contextmanager
def _stderr_silenced() -> Iterator[None]:
    """On damage, Rust prints a panic straight to standard error before polars raises it."""
    with _stderr_lock, ExitStack() as undo, Path(os.devnull).open("wb") as nowhere:
        with suppress(OSError):  # standard error may be closed
            saved = os.dup(_STANDARD_ERROR)
            undo.callback(os.close, saved)
            undo.callback(os.dup2, saved, _STANDARD_ERROR)
            os.dup2(nowhere.fileno(), _STANDARD_ERROR)
        yield


def _read_memory(data: Any) -> Table:
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    elif hasattr(data, "column_names") or getattr(getattr(data, "dtype", None), "names", None):
        data = pl.DataFrame(data)  # an Arrow table, or an array of records
    named = isinstance(data, pl.DataFrame) or hasattr(data, "items")
    columns = _named_columns(data) if named else _array_columns(data)
    series = [_series(name, values) for name, values in columns]
    if len({len(cells) for cells in series}) > 1:
        lengths = ", ".join(f"{cells.name!r} has {len(cells)}" for cells in series)
        raise TableError(f"the columns differ in length: {lengths}")
    if not all(cells.dtype.is_numeric() for cells in series):
        refuse_after_fork()
    frame = pl.DataFrame({str(place): cells for place, cells in enumerate(series)})
    header = tuple(cells.name for cells in series)
    return Table("the table", header, sliced(frame, first_line=0), "memory", named)


def _named_columns(data: Any) -> Iterable[tuple[str, Any]]:
    pairs = data.to_dict() if isinstance(data, pl.DataFrame) else data
    return ((str(name), values) for name, values in pairs.items())


def _array_columns(data: Any) -> Iterable[tuple[str, Any]]:
    array = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
    if array.ndim != 2:
        raise TableError(
            f"a table must be a path, a DataFrame, a mapping or a 2-D array, "
            f"but this {type(data).__name__} has {array.ndim} dimensions"
        )
    return (("", column) for column in array.T)


def _series(name: str, values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(name)
    if str(getattr(values, "dtype", "")) == "category":  # of pandas; even numbers are labels
        coded = getattr(values, "array", values)
        labels = [each if isinstance(each, str) else label_of(each) for each in coded.categories]
        in_order = pl.Enum(list(dict.fromkeys(x for x in labels if x is not None)))
        return pl.Series(name, [*labels, None], in_order).gather(coded.codes)  # a blank is -1
    if np.ma.isMaskedArray(values):
        values = values.tolist()
    array = np.asarray(values) if hasattr(values, "dtype") else np.array(values, dtype=object)
    if array.ndim != 1:
        raise TableError(f"column {name!r} must have one dimension, but has {array.ndim}")
    if array.dtype.kind in "iuf":
        return pl.Series(name, array.astype(np.float64) if array.dtype.kind == "f" else array)
    if array.dtype.kind in "mM":  # as Python objects, the finest of these would be numbers
        return pl.Series(name, array.astype(str)).replace("NaT", None)
    blank = np.asarray(values.isna()) if hasattr(values, "isna") else (array != array)
    cells = [None if gone else cell for cell, gone in zip(array.tolist(), blank, strict=True)]
    kinds = {type(cell) for cell in cells if cell is not None}
    if kinds == {bool} or all(issubclass(kind, float | np.floating) for kind in kinds):
        return pl.Series(name, cells, dtype=pl.Boolean if kinds == {bool} else pl.Float64)
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)
