"""Rows for the engine: those of the table, and made-up ones that probe where no rule fires."""

from dataclasses import replace

import numpy as np

from fmltool.checks.coverage import outlines_of
from fmltool.common.arrays import Bytes, Floats, Ints
from fmltool.engine import Engine, Flag
from fmltool.learning.task import Dataset
from fmltool.model import AxisVariable, FuzzySystem


def engine_rows(system: FuzzySystem, data: Dataset) -> Floats:
    """The inputs in the system's order. One that the table lacks has no bearing on the outputs."""
    rows = np.zeros((len(data), len(system.input_names)))
    for name, values in zip(data.input_names, data.inputs.T, strict=True):
        if name in system.input_names:
            rows[:, system.input_names.index(name)] = values
    return rows


def made_up_rows(
    system: FuzzySystem, data: Dataset | None, count: int, random: np.random.Generator
) -> Floats:
    """Rows from anywhere in the domains. With data, half are its columns shuffled apart."""
    rows = np.zeros((count, len(system.input_names)))
    if data:
        picks = random.integers(len(data), size=(count, len(data.input_names)))
        rows = engine_rows(system, replace(data, inputs=np.take_along_axis(data.inputs, picks, 0)))
    anywhere = rows[::2] if data else rows
    for column, name in enumerate(system.input_names):
        if isinstance(variable := system.by_name.get(name), AxisVariable):
            anywhere[:, column] = random.uniform(*variable.span, len(anywhere))
            anywhere[::2, column] = random.choice(_corners(variable), len(anywhere[::2]))
    return rows


def _corners(variable: AxisVariable) -> Floats:
    """A place where no rule fires ends at the feet of terms, and may be no more than that point."""
    knots = [outline.xs for outline in outlines_of(variable).values()]
    return np.unique(np.concatenate([variable.span, *knots]).clip(*variable.span))


def answered(system: FuzzySystem, rows: Floats) -> Floats:
    """Those rows on which a rule fires for every output."""
    return np.asarray(rows[Engine(system).evaluate(rows, 1).flags & Flag.SILENT.value == 0])


def count_silent(flags: Bytes) -> Ints:
    """For each candidate, the rows on which no rule fires. Most candidates have none."""
    counts = np.zeros(len(flags), np.int64)
    suspects = flags.max(axis=1) >= Flag.SILENT.value
    counts[suspects] = np.count_nonzero(flags[suspects] & Flag.SILENT.value, axis=1)
    return counts
