"""From the user's tables to the rows that a learner is given and judged on."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl

from fmltool.common.arrays import Floats
from fmltool.common.text import folded, listed
from fmltool.engine import Engine
from fmltool.errors import LearningError, did_you_mean
from fmltool.learning.classes import (
    labels_of,
    marked_as_classes,
    output_named,
    term_centres,
)
from fmltool.learning.columns import (
    Column,
    Roles,
    TableSet,
    choose_roles,
    name_columns,
    read_numbers,
    respelled,
)
from fmltool.learning.scores import ClassScore, NumericScore, Score, least_squares
from fmltool.learning.scoring import Scorer, Targets
from fmltool.learning.task import Dataset
from fmltool.model import FuzzySystem, classes_of
from fmltool.model.dependencies import used_inputs
from fmltool.tables import Table
from fmltool.tables.header import split_names
from fmltool.tables.reading import files_among

FEWEST_ROWS = 4
LARGEST_VALUE = 1e150
"""The square of anything larger is past the range of a float."""

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Examples:
    """Rows without blanks. `left_out` counts those that had one."""

    input_names: tuple[str, ...]
    inputs: Floats
    targets: Targets
    left_out: int = 0

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def labels(self) -> dict[str, pl.Series]:
        return {name: right for name, right in self.targets.items() if isinstance(right, pl.Series)}

    def as_dataset(self, start: FuzzySystem | None) -> Dataset:
        """The rows as a learner takes them. `start` has its class outputs marked."""
        arrays, labels = [], None
        for name, right in self.targets.items():
            if not isinstance(right, pl.Series):
                arrays.append(right)
                continue
            output = output_named(start, name) if start else None
            known = labels_of(output) if output else _ordered(right.unique())
            if unknown := next(iter(right.filter(~right.is_in(known))), None):
                hint = did_you_mean(unknown, known) or f"its classes are {', '.join(known)}"
                raise LearningError(f"{name!r} has no class {unknown!r}", hint=hint)
            indexes = right.replace_strict(known, range(len(known))).to_numpy()
            if output and not classes_of(output):
                arrays.append(term_centres(output)[indexes])
            else:
                arrays.append(indexes.astype(np.float64))
                labels = known
        if labels and len(arrays) > 1:
            hint = "name one with --target"
            raise LearningError("a class cannot be learned together with other targets", hint=hint)
        names = tuple(self.targets)
        return Dataset(self.input_names, names, self.inputs, np.column_stack(arrays), labels)

    def score(self, system: FuzzySystem, threads: int | None) -> dict[str, Score]:
        engine = Engine(marked_as_classes(system, self.labels))
        columns = dict(zip(self.input_names, self.inputs.T, strict=True))
        rows = engine.rows_of({name: columns[name] for name in engine.inputs if name in columns})
        scorer = Scorer(engine)
        scorer.add(engine.evaluate(rows, threads=threads), self.targets)
        return scorer.scores

    def baseline(self, train: "Examples") -> dict[str, Score]:
        """The scores of least squares, or of the commonest class, fitted to `train`."""
        scores: dict[str, Score] = {}
        for name, right in self.targets.items():
            known = train.targets[name]
            if isinstance(right, pl.Series) and isinstance(known, pl.Series):
                guess = known.mode().sort()[0]
                score = scores[name] = ClassScore((guess,))
                score.counts.update(
                    {(true, guess): n for true, n in right.alias("").value_counts().rows()}
                )
            else:
                predicted = least_squares(train.inputs, np.asarray(known), self.inputs)
                scores[name] = NumericScore().add(predicted, np.asarray(right))
        return scores


@dataclass
class TrainingData:
    """What was read for learning, and what the user should know about it."""

    roles: Roles
    train: Examples
    test: Examples | None = None
    notes: list[str] = field(default_factory=list)


def read_training_data(
    opener: Callable[..., list[Table]],
    table: Any,
    test: Any,
    system: FuzzySystem | None,
    target: Names,
    inputs: Names,
    classifies: bool | None,
) -> TrainingData:
    """Choose the columns and read the rows. `classifies` is None while no method is chosen."""
    needed = split_names(inputs, ())
    if system and not needed:
        needed = list(used_inputs(system) or system.input_names)
    targets = split_names(target, ()) or (system.output_names if system else ())
    notes: list[str] = []
    tables = TableSet(_without_tests(opener(table, needed or targets, targets), test, notes))
    target, inputs = (split_names(names, tables.first.header) for names in (target, inputs))
    name_columns(tables, system, target, inputs)
    _check_row_count(sum(map(len, tables.chunks)), 0, tables.first.source)
    roles = choose_roles(tables, system, target, inputs, classifies, notes)
    known = {name: labels_of(output_named(system, name)) for name in roles.labelled if system}
    data = TrainingData(roles, _read_examples(tables, roles, known, notes), notes=notes)
    _check(data, tables.first.source)
    if test is not None:
        tests = TableSet(opener(test, list(roles.inputs.values()), list(roles.targets.values())))
        for each in tests.members:
            same_width = len(each.header) == len(tables.first.header)
            each.name_by_place(tables.first.header if same_width else roles.columns)
        seen = {name: labels.unique().to_list() for name, labels in data.train.labels.items()}
        data.test = _read_examples(tests, roles, {**seen, **known}, notes)
        if not len(data.test):
            raise LearningError("has no row without blanks", file=tests.first.source)
    return data


def _without_tests(tables: list[Table], test: Any, notes: list[str]) -> list[Table]:
    """The test file may lie in the training folder. If all tables are tests, that is meant."""
    held_out = files_among(test)
    tested = {t.source for t in tables if not t.in_memory and Path(t.source).resolve() in held_out}
    others = [table for table in tables if table.source not in tested]
    if tested and others:
        notes.append(f"only tested on, not learned from: {listed(sorted(tested), 3)}")
    return others or tables


def _read_examples(
    tables: TableSet, roles: Roles, known: Mapping[str, Sequence[str]], notes: list[str]
) -> Examples:
    """Read each variable's column as numbers or labels, and drop the rows that have a blank."""
    variables = [*roles.inputs, *roles.targets]
    columns = dict(zip(variables, tables.columns(roles.columns), strict=True))
    numbers = read_numbers([c for name, c in columns.items() if name not in roles.labelled])
    values: dict[str, Any] = {
        name: _labels(c, known.get(name), notes) if name in roles.labelled else numbers[c.name]
        for name, c in columns.items()
    }
    blanks = {
        name: cells.is_null().to_numpy() if isinstance(cells, pl.Series) else np.isnan(cells)
        for name, cells in values.items()
    }
    complete = ~np.logical_or.reduce(list(blanks.values()))
    if left_out := int(np.count_nonzero(~complete)):
        worst = max(blanks, key=lambda name: np.count_nonzero(blanks[name]))
        notes.append(
            f"{left_out:,} of {len(complete):,} rows have blanks and are left out "
            f"(most in {worst!r}; the first is {tables.place(int(complete.argmin()))})"
        )
    inputs = np.column_stack([values.pop(name)[complete] for name in roles.inputs])
    targets = {
        name: cells.filter(pl.Series(complete)) if isinstance(cells, pl.Series) else cells[complete]
        for name, cells in values.items()
    }
    return Examples(tuple(roles.inputs), inputs, targets, left_out)


def _labels(column: Column, known: Sequence[str] | None, notes: list[str]) -> pl.Series:
    """Labels in their known spelling or, among a file's that look alike, in the commonest."""
    if known is not None:
        return respelled(column.labels(known), known)
    labels = column.labels()
    if column.parts[0][0].table.in_memory:
        return labels
    counts = Counter(labels.drop_nulls())
    usual: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        usual.setdefault(normalize("NFC", label).strip(), label)
    merged = {label: usual[normalize("NFC", label).strip()] for label in counts}
    if variants := [label for label in merged if merged[label] != label]:
        notes.append(f"the label {variants[0]!r} is taken as {merged[variants[0]]!r}")
    first: dict[str, str] = {}
    if by_case := [
        label for label in usual.values() if first.setdefault(folded(label), label) != label
    ]:
        notes.append(
            f"{first[folded(by_case[0])]!r} and {by_case[0]!r} are taken as different classes"
        )
    return labels.replace(merged)


def _check_row_count(rows: int, left_out: int, source: str) -> None:
    if rows < FEWEST_ROWS:
        blanks = f", and {left_out:,} with blanks" if left_out else ""
        message = f"has too few rows to learn from: {rows}{blanks}"
        raise LearningError(message, file=source, hint=f"at least {FEWEST_ROWS} are needed")


def _check(data: TrainingData, source: str) -> None:
    train = data.train
    _check_row_count(len(train), train.left_out, source)
    numeric = dict(zip(train.input_names, train.inputs.T, strict=True))
    for name, right in train.targets.items():
        if isinstance(right, pl.Series) and right.n_unique() == 1:
            message = f"the target {name!r} has only one class, {right[0]!r}"
            raise LearningError(message, file=source, hint="name another with --target")
        if not isinstance(right, pl.Series):
            numeric[name] = right
    for name, values in numeric.items():
        if np.abs(values).max() > LARGEST_VALUE:
            message = f"{name!r} has values beyond ±{LARGEST_VALUE:g}"
            raise LearningError(message, file=source, hint="give it in a larger unit")
        if values.min() == values.max():
            message = f"{name!r} is constant: {values[0]:g} in every row"
            if name in train.targets:
                raise LearningError(
                    f"the target {message}", file=source, hint="name another with --target"
                )
            data.notes.append(f"the input {message}")


def _ordered(labels: pl.Series) -> tuple[str, ...]:
    """Numbers by their value, then words."""
    keys = pl.DataFrame({"value": labels.cast(pl.Float64, strict=False), "label": labels})
    return tuple(keys.sort("value", "label", nulls_last=True)["label"])
