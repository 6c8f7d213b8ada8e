"""Users' tables in memory, read as rows of numbers."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fmltool.common.arrays import Bools, Floats
from fmltool.common.text import quoted
from fmltool.errors import InputError, did_you_mean
from fmltool.model import FuzzySystem
from fmltool.model.encoding import Encoded, encode, input_unit, unit_fault


@dataclass(frozen=True)
class Rows:
    """A user's table as the engine takes it: `numbers` is rows × `system.encoded_names`.

    By encoded name, `blanks` has the rows that count as the fill, and `unseen` the unknown labels
    among them. `shape` is how the rows were arranged, as in a grid.
    """

    numbers: Floats
    shape: tuple[int, ...]
    blanks: Mapping[str, Bools] = field(default_factory=dict)
    unseen: Mapping[str, Counter[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, columns: Mapping[str, Floats | Encoded], inputs: Sequence[str]) -> "Rows":
        """Broadcast columns by encoded name. An input without one is 0."""
        encoded = {name: x for name, x in columns.items() if isinstance(x, Encoded)}
        arrays = {name: x.values if isinstance(x, Encoded) else x for name, x in columns.items()}
        shape = _common_shape(arrays)
        numbers = np.empty((len(inputs), *shape))
        for row, name in zip(numbers, inputs, strict=True):
            row[:] = arrays.get(name, 0.0)
        blanks = {name: np.broadcast_to(x.blank, shape).ravel() for name, x in encoded.items()}
        unseen = {name: x.unseen for name, x in encoded.items() if x.unseen}
        return cls(numbers.reshape(len(inputs), math.prod(shape)).T, shape, blanks, unseen)


def rows_of(table: Any, inputs: Sequence[str], needed: Sequence[str]) -> Floats:
    """Rows × inputs from a table of numbers that need no encoding."""
    return _numeric_rows(table, inputs, needed).numbers


def encoded_rows(table: Any, system: FuzzySystem, needed: Sequence[str]) -> Rows:
    """Read a DataFrame or mapping by name, or an array with the inputs along its last axis."""
    if not system.encodings:
        return _numeric_rows(table, system.input_names, needed)
    if column_labels(table) is None:
        array = table if isinstance(table, np.ndarray) else np.array(table, dtype=object)
        _check_shape(array, system.input_names)
        table = {name: array[..., place] for place, name in enumerate(system.input_names)}
    cells = _by_name(table, system.input_names, list(dict.fromkeys(map(system.column_of, needed))))
    columns: dict[str, Floats | Encoded] = {}
    for name in needed:
        column, encoding = system.column_of(name), system.encodings.get(name)
        what = repr(column)
        columns[name] = (
            encode(cells[column], encoding, what) if encoding else _numbers(cells[column], what)
        )
        for symbol in getattr(columns[name], "symbols", ()):
            if fault := unit_fault(symbol, *input_unit(system, name)):
                raise InputError(f"{what} {fault}", hint="convert it")
    return Rows.of(columns, system.encoded_names)


def column_labels(table: Any) -> dict[str, Any] | None:
    """The keys of a table's columns, by their text; None for a plain array."""
    if isinstance(table, str | PathLike):
        hint = "read it into a DataFrame first, or use `fmltool infer`"
        raise InputError(f"expected rows of numbers, not the path {str(table)!r}", hint=hint)
    if isinstance(table, Mapping):
        return {str(label): label for label in table}
    named = getattr(table, "column_names", getattr(table, "columns", None))
    if named is None:
        named = getattr(getattr(table, "dtype", None), "names", None)
    return None if named is None else {str(label): label for label in named}


def _numeric_rows(table: Any, inputs: Sequence[str], needed: Sequence[str]) -> Rows:
    if column_labels(table) is not None:
        cells = _by_name(table, inputs, needed)
        return Rows.of({name: _numbers(cells[name], repr(name)) for name in needed}, inputs)
    array = _numbers(table, "the array")
    _check_shape(array, inputs)
    rows = array.reshape(math.prod(array.shape[:-1]), len(inputs))
    return Rows(np.require(rows, requirements="A"), array.shape[:-1])


def _check_shape(array: NDArray[Any], inputs: Sequence[str]) -> None:
    if array.ndim < 2 or array.shape[-1] != len(inputs):
        raise InputError(
            f"expected a 2-D array with {len(inputs)} columns, not one of shape {array.shape}",
            hint=f"give a column for each of {quoted(inputs, 8)}, or a mapping by name",
        )


def _common_shape(columns: Mapping[str, Floats]) -> tuple[int, ...]:
    shapes = {column.shape for column in columns.values()} - {()}
    is_ambiguous = any(shape[1:] == (1,) and shape[:1] in shapes - {(1,)} for shape in shapes)
    with suppress(ValueError):  # flat columns are never stretched
        if not is_ambiguous and (len(shapes) < 2 or max(map(len, shapes)) > 1):
            return np.broadcast_shapes(*shapes) or (1,)
    found = ", ".join(f"{name} has {column.shape}" for name, column in columns.items())
    hint = "flatten the n × 1 array or, for an n × n grid, make the flat one 1 × n"
    message = f"the columns must be equally long, or broadcast to one grid, but {found}"
    raise InputError(message, hint=hint if is_ambiguous else None)


def refuse_unknown(names: Collection[str], inputs: Sequence[str]) -> None:
    for name in names:
        if name not in inputs:
            hint = did_you_mean(str(name), inputs) or f"the inputs are {quoted(inputs, 8)}"
            raise InputError(f"the system has no input {name!r}", hint=hint)


def _by_name(table: Any, inputs: Sequence[str], needed: Sequence[str]) -> dict[str, Any]:
    labels = column_labels(table) or {}
    if missing := [name for name in needed if name not in labels]:
        near = did_you_mean(missing[0], labels.keys() - set(inputs))
        raise InputError(f"no value is given for {quoted(missing, 8)}", hint=near)
    return {name: table[labels[name]] for name in needed}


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
