"""Tables that Python code hands over: DataFrames, mappings and arrays."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from fmltool.errors import TableError
from fmltool.tables.table import Table, refuse_after_fork, sliced

_SOURCE = "the table"


def read_memory(data: Any) -> Table:
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    elif hasattr(data, "column_names") or getattr(getattr(data, "dtype", None), "names", None):
        data = pl.DataFrame(data)  # an Arrow table, or an array of records
    named = isinstance(data, pl.DataFrame) or hasattr(data, "items")
    columns = list(_named_columns(data) if named else _array_columns(data))
    series = [_series(name, values) for name, values in columns]
    if len({len(cells) for cells in series}) > 1:
        lengths = ", ".join(f"{cells.name!r} has {len(cells)}" for cells in series)
        raise TableError(f"the columns differ in length: {lengths}")
    if not all(cells.dtype.is_numeric() for cells in series):
        refuse_after_fork()
    frame = pl.DataFrame({str(place): cells for place, cells in enumerate(series)})
    header = tuple(cells.name for cells in series)
    return Table(_SOURCE, header, sliced(frame, first_line=0), "memory", named)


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
