"""The public data sets that the benchmarks share, in the folder that FMLTOOL_REFERENCE names."""

import os
import sys
from pathlib import Path

import polars as pl

GO_2020_TARGET = "EBWR(t)"
GO_2020_INPUTS = ("DBSN(t)", "DWSN(t)", "DBWR(t)", "DWWR(t)", "DBTMR(t)", "DWTMR(t)")


def data_folder() -> Path:
    if "FMLTOOL_REFERENCE" not in os.environ:
        sys.exit("Set FMLTOOL_REFERENCE to the folder that holds data/.")
    return Path(os.environ["FMLTOOL_REFERENCE"]) / "data"


def load(name: str) -> pl.DataFrame:
    """A whole data set. Its last column is the target."""
    return pl.read_csv(data_folder() / f"{name}.csv", infer_schema_length=None)


def fixed_split(name: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The training and the test rows: rows 2, 5 and 8 of each ten, or the set's own test file."""
    if name == "go-2020":
        train, test = (load(f"go-2020/C2020_{part}Data") for part in ("Train", "Test"))
        columns = (*GO_2020_INPUTS, GO_2020_TARGET)
        return train.select(columns), test.select(columns)
    table = load(name)
    is_test = (pl.int_range(pl.len()) % 10).is_in([2, 5, 8])
    return table.filter(~is_test), table.filter(is_test)
