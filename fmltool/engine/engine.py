"""A system, ready to be evaluated."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fmltool.common.arrays import Bools, Floats
from fmltool.engine.compiler import Analysis, Compiler, Purpose
from fmltool.engine.inspection import Inspector, OutputSet, Trace
from fmltool.engine.rows import Outside, RowTally, refuse_unknown, rows_of
from fmltool.engine.runner import Evaluation, RowCaller, row_caller, run_program
from fmltool.errors import InputError
from fmltool.model import FuzzySystem, FuzzyVariable, Singleton


class Engine:
    """Evaluates one system. It keeps no state between calls, so threads can share it."""

    def __init__(self, system: FuzzySystem, *, outside: Outside = "hold") -> None:
        if outside not in get_args(Outside):
            raise InputError(f"outside must be one of {get_args(Outside)}, not {outside!r}")
        self.system, self.outside = system, outside
        self._analysis = Analysis(system)
        self._hold = outside != "extend"
        self.inputs, self.outputs = system.input_names, system.output_names
        self.needed = self._analysis.needed
        self.program = Compiler(self._analysis, Purpose(hold=self._hold)).finish()
        self._inspector = Inspector(self._analysis, self._hold)

    def rows_of(self, table: Any) -> Floats:
        return rows_of(table, self.inputs, self.needed)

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

    def tally(self) -> RowTally:
        """A fresh count of unusual rows, for a table that is evaluated in parts."""
        return RowTally(self)

    def predict(self, table: Any, threads: int | None = None) -> dict[str, NDArray[Any]]:
        rows = self.rows_of(table)
        evaluation = run_program(self.program, rows, threads)
        tally = self.tally()
        tally.add(rows, evaluation.flags)
        tally.warn()
        return self.named(evaluation)

    def predict_row(self, values: Mapping[str, float]) -> dict[str, Any]:
        """The outputs for one value of each input. An unknown name is an error."""
        refuse_unknown(values, self.inputs)
        rows = self.rows_of(values)
        if len(rows) != 1:
            raise InputError("a call takes one number for each input", hint="use predict for many")
        return {name: column.item() for name, column in self.predict(rows).items()}

    def row_caller(self) -> RowCaller:
        """A function that does what `predict_row` does, in the least time."""
        program = Compiler(self._analysis, Purpose(hold=self._hold, single_row=True)).finish()
        return row_caller(
            program, self.inputs, self.needed, self.outputs, self._labels, self.predict_row
        )

    def class_scores(self, table: Any) -> dict[str, dict[str, Floats]]:
        """For each output of singletons, each class's share of the scores; 0 if nothing fires."""
        return self._inspector.class_scores(self.rows_of(table))

    def trace(self, rows: Floats) -> Trace:
        """All that lies between the inputs and the outputs."""
        return self._inspector.trace(self.rows_of(rows))

    def output_set(self, row: ArrayLike, name: str, ys: ArrayLike) -> OutputSet:
        """The set that a Mamdani output defuzzifies for one row, at the positions ys."""
        return self._inspector.output_set(self.rows_of(np.reshape(row, (1, -1))), name, ys)

    def rule_outputs(self, rows: Floats, name: str) -> dict[tuple[int, int], Floats]:
        """The z of each (rule, consequent) of a TSK or Tsukamoto output."""
        return self._inspector.rule_outputs(self.rows_of(rows), name)

    proposals = rule_outputs  # moved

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
