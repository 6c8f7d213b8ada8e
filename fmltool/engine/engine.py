"""A system, ready to be evaluated, and the one warning about unusual rows."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fmltool.common.arrays import Bools, Bytes, Floats
from fmltool.common.text import counted, quoted, shortened
from fmltool.engine.builder import Numbers
from fmltool.engine.compiler import Analysis, Compiler, Purpose
from fmltool.engine.degrees import memberships
from fmltool.engine.inspection import Inspector, OutputSet, Trace
from fmltool.engine.program import Flag, Program
from fmltool.engine.rows import Rows, column_labels, encoded_rows, refuse_unknown, rows_of
from fmltool.engine.runner import Evaluation, RowCaller, row_caller, run_program
from fmltool.errors import InputError, did_you_mean, warn
from fmltool.model import FuzzySystem, FuzzyVariable, Outside, Singleton, classes_of
from fmltool.model.encoding import encode_cell, spelled
from fmltool.model.system import checked_outside

_MOST_NAMED_INPUTS = 12


class Engine:
    """Evaluates one system. It keeps no state between calls, so threads can share it.

    A `table` holds the user's cells, under `system.input_names`. `rows` are encoded numbers, with a
    column for each of `inputs`. `outside` overrides the system's own choice. A `lazy` engine
    compiles, and so refuses a system, only when it is used: single calls need only their own
    program.
    """

    def __init__(
        self, system: FuzzySystem, *, outside: Outside | None = None, lazy: bool = False
    ) -> None:
        self.system, self.outside = system, checked_outside(outside) or system.outside or "hold"
        expected = self.outside in ("clip", "extend") or self.outside == system.outside == "hold"
        self.reported = Flag.BLANK | Flag.NO_RULE_FIRES | (0 if expected else Flag.OUTSIDE)
        self._analysis = Analysis(system.with_outside(outside) if outside else system)
        self._hold = self.outside != "extend"
        self.inputs, self.outputs = system.encoded_names, system.output_names
        self.needed = self._analysis.needed
        self.needed_columns = tuple(dict.fromkeys(map(system.column_of, self.needed)))
        self._inspector = Inspector(self._analysis, self._hold)
        if not lazy:
            _ = self.program

    @cached_property
    def program(self) -> Program:
        return self.compiled(single_row=False)[0]

    def compiled(self, *, single_row: bool) -> tuple[Program, Numbers]:
        """A program for the outputs, and what stands where in its numbers."""
        compiler = Compiler(self._analysis, Purpose(hold=self._hold, single_row=single_row))
        return compiler.finish(), compiler.builder.numbers

    def encode(self, table: Any) -> Rows:
        """The user's cells as numbers, without any warning."""
        return encoded_rows(table, self.system, self.needed)

    def rows_of(self, numbers: Any) -> Floats:
        """Rows from an array or mapping of numbers that are already encoded."""
        return rows_of(numbers, self.inputs, self.needed)

    def evaluate(self, rows: Floats, threads: int | None = None) -> Evaluation:
        """The outputs for rows × inputs, with classes as numbers, and without any warning."""
        return run_program(self.program, self.rows_of(rows), threads)

    def named(self, evaluation: Evaluation) -> dict[str, NDArray[Any]]:
        """The outputs by name, with classes as labels."""
        results: dict[str, NDArray[Any]] = dict(zip(self.outputs, evaluation.values, strict=True))
        for name, labels in self._labels.items():
            positions = np.array(sorted(labels))
            found = positions.searchsorted(results[name]).clip(max=len(positions) - 1)
            choices = np.array([*(labels[position] for position in positions), None], dtype=object)
            results[name] = choices[np.where(positions[found] == results[name], found, -1)]
        return results

    def tally(self) -> "RowTally":
        """A fresh count of unusual rows, for a table that is evaluated in parts."""
        return RowTally(self)

    def predict(self, table: Any, threads: int | None = None) -> dict[str, NDArray[Any]]:
        return self._predict(self.encode(table), threads)

    def _predict(self, rows: Rows, threads: int | None = None) -> dict[str, NDArray[Any]]:
        evaluation = run_program(self.program, rows.numbers, threads)
        self._report(rows, evaluation.flags)
        return {name: y.reshape(rows.shape) for name, y in self.named(evaluation).items()}

    def predict_row(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The outputs for one value of each input. An unknown name is an error."""
        refuse_unknown(values, self.system.input_names)
        rows = self.encode(values)
        if len(rows.numbers) != 1:
            raise InputError("a call takes one number for each input", hint="use predict for many")
        return {name: column.item() for name, column in self._predict(rows).items()}

    def row_caller(self) -> RowCaller:
        """A function that does what `predict_row` does, in the least time."""
        program = self.compiled(single_row=True)[0]
        system, names = self.system, (self.inputs, self.needed, self.outputs, self._labels)
        if not system.encodings:
            describe = self.tally().unfired_line
            return row_caller(program, *names, self.predict_row, self.reported, describe)
        on_numbers = row_caller(program, *names, lambda _: {}, self.reported)
        sources = [(x, system.column_of(x), system.encodings.get(x)) for x in self.needed]
        known = frozenset(system.input_names)

        def call(values: Mapping[str, Any]) -> dict[str, Any]:
            numbers = {}
            with suppress(KeyError, ValueError, OverflowError):  # predict_row has the messages
                for name, column, encoding in sources if known.issuperset(values) else ():
                    number = encode_cell(values[column], encoding) if encoding else values[column]
                    numbers[name] = encoding.fill if encoding and number is None else number
            return on_numbers(numbers) or self.predict_row(values)

        return call

    def predict_scores(self, table: Any) -> dict[str, dict[str, Floats]]:
        """`class_scores` for the user's cells."""
        rows = self._report(self.encode(table))
        return {
            name: {label: x.reshape(rows.shape) for label, x in scores.items()}
            for name, scores in self.class_scores(rows.numbers).items()
        }

    def degrees(self, table: Any) -> dict[str, dict[str, Floats]]:
        """The degree of each term of each input. One that no rule needs may be left out."""
        system, given = self.system, column_labels(table)
        names = [
            name
            for name in self.inputs
            if given is None or name in self.needed or system.column_of(name) in given
        ]
        rows = self._report(encoded_rows(table, system, names))
        values = {name: rows.numbers[:, self.inputs.index(name)] for name in names}
        if system.projection:
            values = self.trace(rows.numbers).values
        degrees, clipped = {}, self._analysis.system.clipped_names
        for name, xs in values.items():
            if isinstance(variable := system.by_name[name], FuzzyVariable):
                if name in clipped and variable.domain and not system.projection:
                    xs = np.clip(xs, *variable.domain)
                by_term = memberships(variable, xs, hold=self._hold).reshape(
                    len(variable.terms), *rows.shape
                )
                degrees[name] = dict(zip(variable.term_index, by_term, strict=True))
        return degrees

    def strengths(self, table: Any) -> Floats:
        """Rows × rules, without the rules' weights."""
        rows = self._report(self.encode(table))
        return self._inspector.strengths(rows.numbers).T.reshape(
            *rows.shape, len(self.system.rules)
        )

    def _report(self, rows: Rows, flags: Bytes | None = None) -> Rows:
        """Warn of unseen labels and flagged rows. Without flags, only refuse what is outside."""
        if flags is None:
            flags = np.zeros(len(rows.numbers), np.uint8)
            if self.outside == "refuse":
                flags = self.evaluate(rows.numbers).flags & np.uint8(Flag.OUTSIDE)
        tally = self.tally()
        tally.add(rows, flags)
        tally.warn()
        return rows

    def class_scores(self, rows: Any) -> dict[str, dict[str, Floats]]:
        """For each output of singletons, each class's score as `Classes` defines it."""
        return self._inspector.class_scores(self.rows_of(rows))

    def trace(self, rows: Floats) -> Trace:
        """All that lies between the inputs and the outputs."""
        return self._inspector.trace(self.rows_of(rows))

    def output_set(self, row: ArrayLike, name: str, ys: ArrayLike) -> OutputSet:
        """The set that a Mamdani output defuzzifies for one row, at the positions ys."""
        return self._inspector.output_set(self.rows_of(np.reshape(row, (1, -1))), name, ys)

    def rule_outputs(self, rows: Floats, name: str) -> dict[tuple[int, int], Floats]:
        """The z of each (rule, consequent) of a TSK or Tsukamoto output."""
        return self._inspector.rule_outputs(self.rows_of(rows), name)

    def unfired(self, rows: Floats) -> dict[str, Bools]:
        """For each output, the rows in which no rule fires."""
        return self._inspector.unfired(self.rows_of(rows))

    @cached_property
    def _labels(self) -> dict[str, dict[float, str]]:
        """For each class output, the label at each singleton's position."""
        return {
            output.name: {
                term.shape.position: label
                for term, label in zip(output.terms, output.classes.labels, strict=True)
                if isinstance(term.shape, Singleton)
            }
            for output in self.system.outputs
            if isinstance(output, FuzzyVariable) and output.classes
        }


class RowTally:
    """Counts the unusual rows of one or more batches."""

    def __init__(self, engine: Engine) -> None:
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
        given = engine.named(engine.evaluate(row[None]))[output].item()
        return self.unfired_line(output, row, given, where)

    def unfired_line(self, output: str, row: Floats, given: Any, where: str = "") -> str:
        engine, values = self._engine, self._values(row)
        encodings = engine.system.encodings
        inputs = [f"{name} = {spelled(x, encodings.get(name))}" for name, x in values.items()]
        if (more := len(inputs) - _MOST_NAMED_INPUTS) > 1:
            inputs[-more:] = [f"and {more} more"]
        where += f" ({', '.join(inputs)})" if inputs else ""
        if classes_of(engine.system.by_name[output]):
            result = "it has no label" if given is None else f"it is given the default {given!r}"
            return f"no class is recognised for {output!r}{where}, so {result}"
        result = "it has no value" if math.isnan(given) else f"it is given the default {given:.15g}"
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
