"""Turning what users pass to a system into rows of numbers."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.common.text import quoted
from fmltool.errors import InputError, did_you_mean


def rows_of(table: Any, inputs: Sequence[str], needed: Sequence[str]) -> Floats:
    """Rows × inputs from a DataFrame or mapping, by name, or from a 2-D array, in order."""
    if isinstance(table, str | PathLike):
        hint = "read it into a DataFrame first, or use `fmltool infer`"
        raise InputError(f"expected rows of numbers, not the path {str(table)!r}", hint=hint)
    if isinstance(table, Mapping):
        return _by_name(table, table.keys(), inputs, needed)
    named = getattr(table, "column_names", getattr(table, "columns", None))
    if named is None:
        named = getattr(getattr(table, "dtype", None), "names", None)
    if named is not None:
        return _by_name(table, list(named), inputs, needed)
    rows = _numbers(table, "the array")
    if rows.ndim != 2 or rows.shape[1] != len(inputs):
        raise InputError(
            f"expected a 2-D array with {len(inputs)} columns, not one of shape {rows.shape}",
            hint=f"give a column for each of {quoted(inputs, 8)}, or a mapping by name",
        )
    return np.require(rows, requirements="A")


def refuse_unknown(names: Collection[str], inputs: Sequence[str]) -> None:
    for name in names:
        if name not in inputs:
            hint = did_you_mean(str(name), inputs) or f"the inputs are {quoted(inputs, 8)}"
            raise InputError(f"the system has no input {name!r}", hint=hint)


def _by_name(
    table: Any, labels: Collection[Any], inputs: Sequence[str], needed: Sequence[str]
) -> Floats:
    by_text = {str(label): label for label in labels}
    if missing := [name for name in needed if name not in by_text]:
        near = did_you_mean(missing[0], by_text.keys() - set(inputs))
        raise InputError(f"no value is given for {quoted(missing, 8)}", hint=near)
    columns = {name: _numbers(table[by_text[name]], repr(name)) for name in needed}
    shapes = {column.shape for column in columns.values()} - {()}
    if len(shapes) > 1 or any(len(shape) > 1 for shape in shapes):
        found = ", ".join(f"{name} has {column.shape}" for name, column in columns.items())
        raise InputError(f"the columns must be flat and equally long, but {found}")
    rows = np.empty((len(inputs), shapes.pop()[0] if shapes else 1))
    for row, name in zip(rows, inputs, strict=True):
        row[:] = columns.get(name, 0.0)
    return rows.T


def _numbers(values: Any, what: str) -> Floats:
    try:
        if hasattr(values, "mask") and np.ma.isMaskedArray(values):  # numpy.ma is slow to import
            values = np.ma.filled(values.astype(float), np.nan)
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"its type is {array.dtype}")
        return array.astype(float, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{what} must hold real numbers: {error}") from None
