"""Users' rows: reading them as numbers, and the one warning about those that are unusual."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fmltool.common.arrays import Bools, Bytes, Floats
from fmltool.common.text import counted, quoted
from fmltool.engine.program import Flag
from fmltool.errors import InputError, did_you_mean, warn
from fmltool.model import classes_of

if TYPE_CHECKING:
    from fmltool.engine.engine import Engine

Outside = Literal["hold", "extend", "refuse"]
"""What an input outside its domain does."""

_MOST_NAMED_INPUTS = 12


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


class RowTally:
    """Counts the unusual rows of one or more batches."""

    def __init__(self, engine: "Engine") -> None:
        self._engine, self._rows = engine, 0
        self._counts: Counter[tuple[Flag, str]] = Counter()  # by flag and, for the last, output
        self._firsts: dict[tuple[Flag, str], tuple[str, Floats]] = {}  # its place, and the row

    def add(self, rows: Floats, flags: Bytes, name_row: Callable[[int], str] | None = None) -> None:
        """`name_row` says how to refer to a row of this batch."""
        earlier, self._rows = self._rows, self._rows + len(flags)
        for key, flagged in self._unusual(rows, flags).items() if flags.any() else ():
            self._counts[key] += int(np.count_nonzero(flagged))
            if flagged.any() and key not in self._firsts:
                first = int(flagged.argmax())
                place = name_row(first) if name_row else f"index {earlier + first}"
                self._firsts[key] = place, rows[first].copy()
        if self._engine.outside == "refuse" and (Flag.OUTSIDE, "") in self._firsts:
            place, row = self._firsts[Flag.OUTSIDE, ""]
            raise InputError(f"an input is outside its domain in {place} ({self._outlier(row)})")

    def warn(self) -> None:
        warn(*(self._line(*key) for key in self._firsts))

    def _unusual(self, rows: Floats, flags: Bytes) -> dict[tuple[Flag, str], Bools]:
        engine = self._engine
        kinds = [Flag.BLANK] if engine.outside == "extend" else [Flag.OUTSIDE, Flag.BLANK]
        found = {(flag, ""): flags & flag.value > 0 for flag in kinds}
        unfired = flags & Flag.NO_RULE_FIRES.value > 0
        for name in engine.outputs:
            found[Flag.NO_RULE_FIRES, name] = unfired.copy()
        if len(engine.outputs) > 1 and unfired.any():  # the flag does not say which output it is
            for name, own in engine.unfired(rows[unfired]).items():
                found[Flag.NO_RULE_FIRES, name][unfired] = own
        return found

    def _line(self, flag: Flag, output: str) -> str:
        engine, (place, row) = self._engine, self._firsts[flag, output]
        rows = f"{self._counts[flag, output]:,} of {counted(self._rows, 'row')}"
        where = "" if self._rows == 1 and place == "index 0" else f" in {rows}, first at {place}"
        values = self._values(row)
        if flag == Flag.OUTSIDE:
            return f"an input is outside its domain{where} ({self._outlier(row)})"
        if flag == Flag.BLANK:
            blank = next(name for name, value in values.items() if np.isnan(value))
            return f"an input is blank, so there is no result{where and ','}{where} ({blank})"
        inputs = [f"{name} = {value:.15g}" for name, value in values.items()]
        if (more := len(inputs) - _MOST_NAMED_INPUTS) > 1:
            inputs[-more:] = [f"and {more} more"]
        where += f" ({', '.join(inputs)})" if inputs else ""
        given = engine.named(engine.evaluate(row[None]))[output].item()
        if classes_of(engine.system.by_name[output]):
            result = "it has no label" if given is None else f"it is given the default {given!r}"
            return f"no class is recognised for {output!r}{where}, so {result}"
        result = "it has no value" if np.isnan(given) else f"it is given the default {given:.15g}"
        return f"no rule fires for {output!r}{where}, so {result}"

    def _values(self, row: Floats) -> dict[str, float]:
        pairs = zip(self._engine.inputs, row.tolist(), strict=True)
        return {name: value for name, value in pairs if name in self._engine.needed}

    def _outlier(self, row: Floats) -> str:
        for name, value in self._values(row).items():
            domain = getattr(self._engine.system.by_name.get(name), "domain", None)
            if domain and not domain[0] <= value <= domain[1]:
                return f"{name} = {value:.15g}, not in {domain[0]:.15g} to {domain[1]:.15g}"
        raise AssertionError("the row was flagged")
