"""Writing a table, part by part, in the format that its suffix names."""

import csv
import io
import math
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from fmltool.common.decoding import ENCODING_HINT
from fmltool.common.files import PathLike, replacing
from fmltool.common.text import UniqueNames, printable
from fmltool.engine.threads import mapped_ahead
from fmltool.errors import TableError
from fmltool.tables.table import MOST_COLUMNS, Table, TextEncoding, as_text

MOST_SHEET_ROWS = 1_048_575
LONGEST_SHEET_TEXT = 32_767
_UNWRITABLE = {".xls", ".xlsm", ".xlsb", ".ods", ".json", ".fml", ".xml", ".gz", ".zip"}
_WHOLE = r"^(0|-?[1-9]\d{0,14})$"


@dataclass(frozen=True)
class Block:
    """Rows to write. Where the format has types, text that spells a number is stored as one,
    except in the `text_columns`."""

    frame: pl.DataFrame
    text_columns: Collection[int] = ()
    hidden_rows: Collection[int] = ()
    hidden_columns: Collection[int] = ()


Blocks = Iterable[Block]


def write(frame: pl.DataFrame, path: PathLike | None) -> None:
    """Write a frame as CSV, TSV, xlsx or Parquet; without a path, as CSV to standard output."""
    write_blocks(frame.columns, [Block(frame)], path)


def write_blocks(
    header: Sequence[str], blocks: Blocks, path: PathLike | None, sources: Sequence[Table] = ()
) -> None:
    """Write blocks one below the other, in the code page and with the metadata of `sources`."""
    suffix = Path(path or "").suffix.lower()
    for table in sources:
        if suffix != ".xlsx" and (table.hidden_lines or table.hidden_columns):
            message = "has hidden rows or columns, which this output would show"
            hint = "write an .xlsx file with -o, or unhide or delete them"
            raise TableError(message, file=table.source, hint=hint)
    if path is None or path == "-":
        _write_standard_output(header, blocks, sources)
        return
    check_table_path(path)
    with replacing(path) as stream:
        if suffix == ".xlsx":
            _write_workbook(header, blocks, stream, path)
        elif suffix == ".parquet":
            metadata = dict(sources[0].metadata) if len(sources) == 1 else {}
            try:
                _write_parquet(header, blocks, stream, metadata)
            except pl.exceptions.PolarsError as error:
                raise OSError(str(error).partition("\n")[0]) from None
        else:
            texts = _delimited(header, blocks, "\t" if suffix == ".tsv" else ",")
            stream.writelines(_encoded(texts, sources))


@contextmanager
def fitting_code_page(encoding: TextEncoding, source: str) -> Iterator[None]:
    """Around code that writes text back in the encoding of its source."""
    try:
        if not encoding.reversible:
            message = f"cannot be written back byte for byte as {encoding.codec}, which is a guess"
            raise TableError(message, file=source, hint=ENCODING_HINT)
        yield
    except UnicodeEncodeError as error:
        message = f"is in {encoding.codec}, which cannot hold {error.object[error.start]!r}"
        hint = f"for UTF-8, write another file with --encoding {encoding.codec}, if that is right"
        raise TableError(message, file=source, hint=hint) from None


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


def _write_standard_output(header: Sequence[str], blocks: Blocks, sources: Sequence[Table]) -> None:
    try:
        sys.stdout.flush()
        if sys.stdout.isatty():  # a terminal is for reading, and shows Unicode
            header, blocks, sources = list(map(printable, header)), map(_printable, blocks), ()
        sys.stdout.buffer.writelines(_encoded(_delimited(header, blocks, ","), sources))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise  # the reader has seen enough, which is no fault
    except OSError as error:
        raise TableError(f"cannot be written: {error.strerror}", file="standard output") from None


def _printable(block: Block) -> Block:
    texts = pl.col(pl.String).map_elements(printable, return_dtype=pl.String)
    return Block(_flattened(block.frame).with_columns(texts))


def _delimited(header: Sequence[str], blocks: Blocks, separator: str) -> Iterator[bytes]:
    """The text in UTF-8. Python writes it, so that a full disk or a closed pipe is an OSError."""

    def text_of(block: Block) -> bytes:
        text = io.BytesIO()
        if block.frame.height:
            _flattened(block.frame).write_csv(
                text, include_header=False, separator=separator, time_format="%H:%M:%S%.f"
            )
        return text.getvalue()

    texts = mapped_ahead(text_of, blocks)
    first = next(texts, b"")  # a fault in it then leaves no lone header behind
    line = io.StringIO()
    csv.writer(line, delimiter=separator, lineterminator="\n").writerow(header)
    yield from chain([line.getvalue().encode(), first], texts)


def _encoded(texts: Iterable[bytes], sources: Sequence[Table]) -> Iterator[bytes]:
    """UTF-8 text in the code page that was guessed for a source, if any.

    The guess may be wrong, and text that is passed through then still keeps its bytes.
    """
    codecs: set[str | None] = set()
    for text in texts:
        guessed = next((table for table in sources if table.encoding.guess), None)
        if not guessed:
            codecs |= set() if codecs or text.isascii() else {"utf-8"}
            yield text
            continue
        codecs |= {table.encoding.codec for table in sources} - {None}
        if len(codecs) > 1:
            message = f"the output would mix the encodings {' and '.join(sorted(map(str, codecs)))}"
            raise TableError(message, file=guessed.source, hint=ENCODING_HINT)
        with fitting_code_page(guessed.encoding, guessed.source):
            yield text.decode().encode(str(guessed.encoding.codec))


def _flattened(frame: pl.DataFrame, *kept: type[pl.DataType]) -> pl.DataFrame:
    """With text in place of nested, binary and other types that CSV does not have."""
    plain = (pl.String, pl.Boolean, pl.Date, pl.Datetime, pl.Time, *kept)
    others = [cells for cells in frame if not (cells.dtype.is_numeric() or cells.dtype in plain)]
    return frame.with_columns(map(as_text, others)) if others else frame


def _spelled_numbers(cells: pl.Series) -> pl.Series:
    """The values of the text cells that a number spells exactly: 7 and 2.5, not 007 or 1.10."""
    values = cells.cast(pl.Float64, strict=False)
    exact = (values.cast(pl.String) == cells) & values.is_finite() & (values.abs() < 1e15)
    return values.set(~(exact | cells.str.contains(_WHOLE)).fill_null(False), None)


def _write_parquet(
    header: Sequence[str], blocks: Blocks, stream: BinaryIO, metadata: dict[str, str]
) -> None:
    """A column has one type, which is only known at the end; till then the parts wait on disk."""
    names = unique_names(header)
    empty = pl.LazyFrame(schema=dict.fromkeys(names, pl.Null))
    # For each column: the type in which each part that has values would best be stored.
    types: list[dict[int, pl.DataType]] = [{} for _ in names]
    with tempfile.TemporaryDirectory() as folder:
        scans: list[pl.LazyFrame] = []
        for number, block in enumerate(blocks):
            frame = block.frame.rename(dict(zip(block.frame.columns, names, strict=True)))
            for place, cells in enumerate(frame):
                if cells.count():
                    untyped = cells.dtype == pl.String and place not in block.text_columns
                    types[place][number] = _narrowest_type(cells) if untyped else cells.dtype
            frame.write_parquet(file := Path(folder, str(number)), compression="lz4")
            scans.append(pl.scan_parquet(file, glob=False))
        common = {
            name: _common_type(name, own, scans)
            for name, own in zip(names, types, strict=True)
            if own
        }
        parts = [
            scan.with_columns(
                (pl.col(name) if number in own else pl.lit(None).alias(name)).cast(common[name])
                for name, own in zip(names, types, strict=True)
                if own
            )
            for number, scan in enumerate(scans)
        ]
        pl.concat([empty, *parts], how="vertical_relaxed").sink_parquet(stream, metadata=metadata)


def _common_type(
    name: str, types: dict[int, pl.DataType], scans: Sequence[pl.LazyFrame]
) -> pl.DataType:
    """The type that holds every value of a column's parts exactly; failing that, text."""
    kinds = list(dict.fromkeys(types.values()))
    if len(kinds) == 1:
        return kinds[0]
    if all(k.is_numeric() for k in kinds) or all(k in (pl.Date, pl.Datetime) for k in kinds):
        with suppress(pl.exceptions.PolarsError):
            samples = (pl.DataFrame(schema={name: kind}) for kind in kinds)
            common = pl.concat(samples, how="vertical_relaxed").dtypes[0]
            parts = (scans[n].select(name).collect()[name].cast(own) for n, own in types.items())
            if all(cells.cast(common).cast(cells.dtype).equals(cells) for cells in parts):
                return common
    return pl.String()


def _narrowest_type(cells: pl.Series) -> pl.DataType:
    if cells.str.contains(_WHOLE).all():
        return pl.Int64()
    return pl.Float64() if _spelled_numbers(cells).count() == cells.count() else pl.String()


class _AllDigits(float):
    """XlsxWriter formats a number with 16 digits, and a float can need 17."""

    def __format__(self, _form: str) -> str:
        return repr(self).removesuffix(".0").upper()


def _write_workbook(
    header: Sequence[str], blocks: Blocks, stream: BinaryIO, path: PathLike
) -> None:
    from xlsxwriter import Workbook

    with tempfile.TemporaryDirectory() as folder:
        blocks, packed = _fitting_sheet(blocks, folder, path), io.BytesIO()
        book = Workbook(packed, {"constant_memory": True, "tmpdir": folder})
        book.set_properties({"created": datetime(2000, 1, 1)})  # the same table, the same bytes
        sheet = book.add_worksheet()
        # Text stays text: never a formula or a link.
        sheet.add_write_handler(str, type(sheet).write_string)
        sheet.add_write_handler(
            float,
            lambda _, row, column, x, style: sheet.write_number(row, column, _AllDigits(x), style),
        )
        temporal = {
            pl.Date: "yyyy-mm-dd",
            pl.Datetime: "yyyy-mm-dd hh:mm:ss",
            pl.Time: "hh:mm:ss",
            pl.Duration: "[h]:mm:ss",
        }
        formats = {kind: book.add_format({"num_format": form}) for kind, form in temporal.items()}
        try:
            sheet.write_row(0, 0, header)
            row = 0
            for block in blocks:
                frame = block.frame
                for column in block.hidden_columns:
                    sheet.set_column(column, column, None, None, {"hidden": True})
                for hidden in block.hidden_rows:
                    sheet.set_row(row + 1 + hidden, None, None, {"hidden": True})
                styles = [formats.get(dtype.base_type()) for dtype in frame.dtypes]
                columns = (_sheet_values(x, n in block.text_columns) for n, x in enumerate(frame))
                for values in zip(*columns, strict=True):
                    row += 1
                    for column, (value, style) in enumerate(zip(values, styles, strict=True)):
                        if value is not None:
                            sheet.write(row, column, value, style)
            _close(book)
        finally:
            sheet.row_data_fh.close()
        stream.write(packed.getbuffer())


def _close(book: Any) -> None:
    from xlsxwriter.exceptions import FileCreateError

    try:
        book.close()
    except FileCreateError as error:
        raise OSError(str(error)) from None


def _sheet_values(cells: pl.Series, is_text: bool) -> list[object]:
    """The values for a sheet's cells. What a sheet would change is given as text."""
    if cells.dtype == pl.String and not is_text:
        pairs = zip(cells, _spelled_numbers(cells), strict=True)
        return [text if number is None else number for text, number in pairs]
    if cells.dtype.is_float():
        if cells.dtype != pl.Float64:
            cells = cells.cast(pl.String).cast(pl.Float64)  # 0.1, not 0.10000000149
        return [str(x) if x is not None and abs(x) == math.inf else x for x in cells.fill_nan(None)]
    if cells.dtype.is_numeric():  # a sheet keeps 15 digits
        digits = cells.cast(pl.String).str.replace(r"(\.\d*?)0*$", "$1").str.replace_all(r"\D", "")
        fits = digits.str.strip_chars_start("0").str.len_chars() <= 15
    elif cells.dtype == pl.Duration:
        return (cells.dt.total_microseconds() / 86_400e6).to_list()  # in days
    elif cells.dtype.is_temporal():  # and local times from March 1900 on, to the millisecond
        fits = pl.repeat(not getattr(cells.dtype, "time_zone", None), len(cells), eager=True)
        if cells.dtype != pl.Time:
            fits &= cells.dt.date().is_between(date(1900, 3, 1), date.max)
        if cells.dtype != pl.Date:
            fits &= cells.dt.nanosecond() % 1_000_000 == 0
    else:
        return cells.to_list()
    texts = cells.dt.to_string() if cells.dtype.is_temporal() else cells.cast(pl.String)
    values = pl.select(pl.when(fits).then(cells)).to_series()
    return [text if value is None else value for value, text in zip(values, texts, strict=True)]


def _fitting_sheet(blocks: Blocks, folder: str, path: PathLike) -> Blocks:
    """Writing a sheet is slow, so the blocks wait on disk until all are known to fit."""
    waiting, rows = [], 0
    for number, block in enumerate(blocks):
        frame = _flattened(block.frame, pl.Duration)
        _check_fits_sheet(frame, rows, path)
        rows += frame.height
        frame.write_ipc(file := Path(folder, str(number)), compression="lz4")
        waiting.append((replace(block, frame=pl.DataFrame()), file))
    return (replace(block, frame=pl.read_ipc(file.read_bytes())) for block, file in waiting)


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
