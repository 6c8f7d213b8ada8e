"""Users' rows: reading them as numbers, and the one warning about those that are unusual."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fmltool.common.arrays import Bools, Bytes, Floats
from fmltool.common.text import counted, quoted, shortened
from fmltool.engine.program import Flag
from fmltool.errors import InputError, did_you_mean, warn
from fmltool.model import FuzzySystem, classes_of
from fmltool.model.encoding import Encoded, encode, spelled

if TYPE_CHECKING:
    from fmltool.engine.engine import Engine

_MOST_NAMED_INPUTS = 12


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
    with suppress(ValueError):
        if len(shapes) < 2 or max(map(len, shapes)) > 1:  # flat columns are never stretched
            return np.broadcast_shapes(*shapes) or (1,)
    found = ", ".join(f"{name} has {column.shape}" for name, column in columns.items())
    raise InputError(f"the columns must be equally long, or broadcast to one grid, but {found}")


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


class RowTally:
    """Counts the unusual rows of one or more batches."""

    def __init__(self, engine: "Engine") -> None:
        self._engine, self._rows = engine, 0
        self._counts: Counter[tuple[Flag, str]] = Counter()  # by flag and, for the last, output
        self._firsts: dict[tuple[Flag, str], tuple[str, Floats]] = {}  # its place, and the row
        self._unseen: dict[str, Counter[str]] = defaultdict(Counter)

    def add(self, batch: Rows, flags: Bytes, name_row: Callable[[int], str] | None = None) -> None:
        """`name_row` says how to refer to a row of this batch."""
        rows = batch.numbers
        for name, labels in batch.unseen.items():
            self._unseen[name] += labels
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
        warn(*map(self._unseen_line, self._unseen), *(self._line(*key) for key in self._firsts))

    def _unseen_line(self, name: str) -> str:
        unseen, known = self._unseen[name], self._engine.system.encodings[name].labels
        labels = [shortened(label, 40) for label, _ in unseen.most_common()]
        where = f" in {counted(unseen.total(), 'row')}" if self._rows > 1 else ""
        hint = did_you_mean(labels[0], known) or f"its labels are {quoted(known, 8)}"
        return f"{name!r} does not know {quoted(labels, 5)}, taken as a blank{where} ({hint})"

    def _unusual(self, rows: Floats, flags: Bytes) -> dict[tuple[Flag, str], Bools]:
        engine = self._engine
        kinds = [flag for flag in (Flag.OUTSIDE, Flag.BLANK) if flag & engine.reported]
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
        encodings = engine.system.encodings
        inputs = [f"{name} = {spelled(x, encodings.get(name))}" for name, x in values.items()]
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
            encoding = self._engine.system.encodings.get(name)
            if (
                domain
                and not (encoding and encoding.labels)
                and not domain[0] <= value <= domain[1]
            ):
                return f"{name} = {value:.15g}, not in {domain[0]:.15g} to {domain[1]:.15g}"
        raise AssertionError("the row was flagged")
