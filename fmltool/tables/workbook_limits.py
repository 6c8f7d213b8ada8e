"""Refusing a small workbook that would fill the memory, before it is loaded."""

import io
import re
import zipfile
from collections.abc import Iterator
from functools import reduce

import numpy as np
import polars as pl

from fmltool.common.arrays import Ints
from fmltool.errors import TableError

MOST_UNPACKED_BYTES = 500_000_000
MOST_CELLS = 12_000_000

_TAG = r"<(?:\w+:)?"
_PLACE = r"""\br\s*=\s*["']([A-Za-z]*)(\d+)["']"""
_FILLED_CELL = rf"{_TAG}c\s[^>]*?{_PLACE}(?:[^>]*[^>/])?>"
_PLACELESS_CELL = rf"{_TAG}c(?:\s[^r>]*)?/?>"
_SHARED_TEXT_CELL = rf"""\bt\s*=\s*["']s["'][^>]*>\s*{_TAG}v>\s*\d+"""


def check_size(data: bytes, source: str) -> None:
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
