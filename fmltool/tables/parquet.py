"""Reading a Parquet file, part by part."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import polars as pl

from fmltool.errors import TableError
from fmltool.tables.table import CHUNK_CELLS, Part, Table

MOST_TEXT_BYTES = 500_000_000
"""In one part. A text is stored once however many cells show it, so a small file can be vast."""

_STANDARD_ERROR = 2
_hushing = threading.Lock()


def scan_parquet(file: Path | bytes, source: str) -> Table:
    """Damage raises polars' own errors."""
    with _hushed():
        scan = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        header = tuple(scan.collect_schema())
        rows = scan.select(pl.len()).collect().item()
        metadata = pl.read_parquet_metadata(file)
        metadata.pop("ARROW:schema", None)  # it describes the columns, and is written anew

    def parts() -> Iterator[Part]:
        step = max(1, CHUNK_CELLS // max(1, len(header)))
        for start in range(0, rows, step):
            with _hushed():
                frame = scan.slice(start, step).collect()
            if frame.height < min(step, rows - start):
                raise pl.exceptions.ComputeError(f"it has fewer than the {rows:,} rows it claims")
            _check_text(frame, source)
            yield frame, np.arange(frame.height) + start + 1

    return Table(source, header, parts(), "parquet", metadata=metadata)


def _check_text(frame: pl.DataFrame, source: str) -> None:
    texts = (cells for cells in frame if cells.dtype in (pl.String, pl.Categorical, pl.Enum))
    sizes = (cells.cast(pl.String).str.len_bytes().cast(pl.Int64).sum() for cells in texts)
    if sum(sizes) > MOST_TEXT_BYTES:
        cause = f"has over {MOST_TEXT_BYTES // 10**6} MB of text in {frame.height:,} rows"
        raise TableError(cause, file=source, hint="leave out the columns of long text")


@contextmanager
def _hushed() -> Iterator[None]:
    """On damage, Rust prints a panic straight to standard error before polars raises it."""
    with _hushing, ExitStack() as undo, Path(os.devnull).open("wb") as nowhere:
        with suppress(OSError):  # standard error may be closed
            saved = os.dup(_STANDARD_ERROR)
            undo.callback(os.close, saved)
            undo.callback(os.dup2, saved, _STANDARD_ERROR)
            os.dup2(nowhere.fileno(), _STANDARD_ERROR)
        yield
