"""Writing a table in the format that its suffix names."""

from pathlib import Path

import polars as pl

from fmltool.files import PathLike, replacing


def write(frame: pl.DataFrame, path: PathLike) -> None:
    suffix = Path(path).suffix.lower()
    with replacing(path) as stream:
        if suffix == ".parquet":
            frame.write_parquet(stream)
        else:
            frame.write_csv(stream, separator="\t" if suffix == ".tsv" else ",")
