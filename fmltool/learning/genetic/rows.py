"""Rows for the engine: those of the table, and made-up ones that probe where no rule fires."""

from dataclasses import replace

import numpy as np

from fmltool.arrays import Bytes, Floats, Ints
from fmltool.engine import Engine, Flag
from fmltool.learning.task import Dataset
from fmltool.model import FuzzySystem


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
        if span := getattr(system.by_name.get(name), "span", None):
            anywhere[:, column] = random.uniform(span[0], span[1], size=len(anywhere))
    return rows


def answered(system: FuzzySystem, rows: Floats) -> Floats:
    """Those rows on which a rule fires for every output."""
    return np.asarray(rows[Engine(system).evaluate(rows, 1).flags & Flag.SILENT.value == 0])


def count_silent(flags: Bytes) -> Ints:
    """For each candidate, the rows on which no rule fires. Most candidates have none."""
    counts = np.zeros(len(flags), np.int64)
    suspects = flags.max(axis=1) >= Flag.SILENT.value
    counts[suspects] = np.count_nonzero(flags[suspects] & Flag.SILENT.value, axis=1)
    return counts
