"""Opening whatever the user calls a table."""

import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import polars as pl

from fmltool.common.decoding import find_encoding
from fmltool.common.text import listed, natural_order
from fmltool.errors import TableError
from fmltool.tables.decoding import text_blocks
from fmltool.tables.delimited import read_delimited
from fmltool.tables.memory import read_memory
from fmltool.tables.numbers import MARK_NAMES
from fmltool.tables.parquet import scan_parquet
from fmltool.tables.table import Encoding, Part, Table, refuse_after_fork

STANDARD_INPUT = "-"
SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
_WORKBOOK, _PARQUET = b"PK\x03\x04", b"PAR1"
_NOT_TABLES = {
    b"\xd0\xcf\x11\xe0": "is an old or password-protected Excel file; save it as plain xlsx or CSV",
    b"\x1f\x8b": "is compressed; unpack it first",
    b"<?xml": "is an XML document, where a table is expected",
}


def open_tables(
    tables: Any,
    needed: Sequence[str] = (),
    *,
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
            opened += [_open(file, needed, targets, encoding) for file in _files(os.fspath(source))]
        else:
            opened.append(read_memory(source))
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
    with _reading(path):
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


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TableError(f"cannot be read: {error.strerror or error}", file=source) from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise TableError(f"is damaged: {cause}", file=source, hint="save it again") from None


def _open(path: str, needed: Sequence[str], targets: Sequence[str], given: str | None) -> Table:
    """The first bytes tell the format, so a pipe or a wrong suffix is no trouble."""
    refuse_after_fork()
    piped = path == STANDARD_INPUT
    source = "standard input" if piped else path
    with _reading(source):
        stream = _stream(path)
        start = stream.peek(8)
        if not start.startswith((_WORKBOOK, _PARQUET, *_NOT_TABLES)):
            encoding = Encoding(given)
            return read_delimited(_blocks(stream, source, encoding), source, needed, encoding)
        with stream:
            if start.startswith(_WORKBOOK):
                from fmltool.tables.workbooks import read_workbook

                return read_workbook(stream.read(), source, needed, targets)
            if start.startswith(_PARQUET):
                on_disk = not piped and Path(path).is_file()
                return _read_parquet(Path(path).resolve() if on_disk else stream.read(), source)
    cause = next(cause for magic, cause in _NOT_TABLES.items() if start.startswith(magic))
    raise TableError(cause, file=source)


def _stream(path: str) -> io.BufferedReader:
    if path != STANDARD_INPUT:
        return Path(path).open("rb")
    if sys.stdin is None:
        raise TableError("standard input is closed")
    return io.BufferedReader(cast(io.RawIOBase, sys.stdin.buffer))


def _blocks(stream: io.BufferedReader, source: str, encoding: Encoding) -> Iterator[str]:
    with _reading(source), stream:
        yield from text_blocks(stream, source, encoding)


def _read_parquet(file: Path | bytes, source: str) -> Table:
    def checked(parts: Iterator[Part]) -> Iterator[Part]:
        with _reading(source):
            yield from parts

    table = scan_parquet(file, source)
    table.parts = checked(table.parts)
    return table
