"""From the user's tables to the rows that a learner is given and judged on."""

from collections import Counter
from collections.abc import Mapping, Sequence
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
from fmltool.learning.columns import TableSet, read_numbers
from fmltool.learning.metrics import least_squares
from fmltool.learning.roles import Roles, choose_roles, name_columns
from fmltool.learning.scores import ClassScore, NumericScore, Score
from fmltool.learning.scoring import Scorer, respelled
from fmltool.learning.task import Dataset
from fmltool.model import FuzzySystem, classes_of
from fmltool.model.dependencies import used_inputs
from fmltool.tables import Table, open_tables
from fmltool.tables.names import split_names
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
    truth: Mapping[str, Floats | pl.Series]
    left_out: int = 0

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def labels(self) -> dict[str, pl.Series]:
        return {name: right for name, right in self.truth.items() if isinstance(right, pl.Series)}

    def score(self, system: FuzzySystem, threads: int | None) -> dict[str, Score]:
        engine = Engine(marked_as_classes(system, self.labels))
        columns = dict(zip(self.input_names, self.inputs.T, strict=True))
        rows = engine.rows_of({name: columns[name] for name in engine.inputs if name in columns})
        scorer = Scorer(engine)
        scorer.add(engine.evaluate(rows, threads=threads), self.truth)
        return scorer.scores

    def baseline(self, train: "Examples") -> dict[str, Score]:
        """The scores of least squares, or of the commonest class, fitted to `train`."""
        scores: dict[str, Score] = {}
        for name, right in self.truth.items():
            known = train.truth[name]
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
class Material:
    """What was read for learning, and what the user should know about it."""

    roles: Roles
    train: Examples
    test: Examples | None = None
    notes: list[str] = field(default_factory=list)


def gather(
    table: Any,
    test: Any,
    *,
    system: FuzzySystem | None,
    target: Names,
    inputs: Names,
    classifies: bool | None,
    encoding: str | None,
    decimal: str | None,
) -> Material:
    """Choose the columns and read the rows. `classifies` is None while no method is chosen."""
    needed = split_names(inputs, ())
    if system and not needed:
        needed = list(used_inputs(system) or system.input_names)
    targets = split_names(target, ()) or (system.output_names if system else ())
    notes: list[str] = []
    opened = open_tables(
        table, needed or targets, targets=targets, encoding=encoding, decimal=decimal
    )
    tables = TableSet(_without_tests(opened, test, notes))
    target, inputs = (split_names(names, tables.first.header) for names in (target, inputs))
    name_columns(tables, system, target, inputs)
    _check_row_count(sum(map(len, tables.chunks)), 0, tables.first.source)
    roles = choose_roles(tables, system, target, inputs, classifies, notes)
    known = {name: labels_of(output_named(system, name)) for name in roles.labelled if system}
    material = Material(roles, _examples(tables, roles, known, notes), notes=notes)
    _check(material, tables.first.source)
    if test is not None:
        tests = TableSet(
            open_tables(
                test,
                list(roles.inputs.values()),
                targets=list(roles.targets.values()),
                encoding=encoding,
                decimal=decimal,
            )
        )
        for each in tests.members:
            same_width = len(each.header) == len(tables.first.header)
            each.name_by_place(tables.first.header if same_width else roles.columns)
        seen = {name: labels.unique().to_list() for name, labels in material.train.labels.items()}
        material.test = _examples(tests, roles, {**seen, **known}, notes)
        if not len(material.test):
            raise LearningError("has no row without blanks", file=tests.first.source)
    return material


def _without_tests(tables: list[Table], test: Any, notes: list[str]) -> list[Table]:
    """The test file may lie in the training folder. To test on all the tables is no slip."""
    held_out = files_among(test)
    tested = {t.source for t in tables if not t.in_memory and Path(t.source).resolve() in held_out}
    others = [table for table in tables if table.source not in tested]
    if tested and others:
        notes.append(f"only tested on, not learned from: {listed(sorted(tested), 3)}")
    return others or tables


def _examples(
    tables: TableSet, roles: Roles, known: Mapping[str, Sequence[str]], notes: list[str]
) -> Examples:
    columns = {column.name: column for column in tables.columns(roles.columns)}
    labelled = {roles.targets[variable] for variable in roles.labelled}
    numbers = read_numbers([column for name, column in columns.items() if name not in labelled])
    values: dict[str, Any] = {}
    for variable, name in (*roles.inputs.items(), *roles.targets.items()):
        column = columns.pop(name)
        if variable not in roles.labelled:
            values[variable] = numbers[name]
        elif variable in known:
            values[variable] = respelled(column.labels(known[variable]), known[variable])
        else:
            labels = column.labels()
            values[variable] = labels if tables.first.in_memory else _merged(labels, notes)
    blanks = {
        name: cells.is_null().to_numpy() if isinstance(cells, pl.Series) else np.isnan(cells)
        for name, cells in values.items()
    }
    whole = ~np.logical_or.reduce(list(blanks.values()))
    if left_out := int(np.count_nonzero(~whole)):
        worst = max(blanks, key=lambda name: np.count_nonzero(blanks[name]))
        notes.append(
            f"{left_out:,} of {len(whole):,} rows have blanks and are left out "
            f"(most in {worst!r}; the first is {tables.place(int(whole.argmin()))})"
        )
    inputs = np.column_stack([values.pop(name)[whole] for name in roles.inputs])
    truth = {
        name: cells.filter(pl.Series(whole)) if isinstance(cells, pl.Series) else cells[whole]
        for name, cells in values.items()
    }
    return Examples(tuple(roles.inputs), inputs, truth, left_out)


def _merged(labels: pl.Series, notes: list[str]) -> pl.Series:
    """Typed labels that look alike take their commonest spelling. Case shows, so it is kept."""
    counts = Counter(labels.drop_nulls())
    usual: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        usual.setdefault(normalize("NFC", label).strip(), label)
    merged = {label: usual[normalize("NFC", label).strip()] for label in counts}
    if slips := [label for label in merged if merged[label] != label]:
        notes.append(f"the label {slips[0]!r} is taken as {merged[slips[0]]!r}")
    first: dict[str, str] = {}
    if twins := [
        label for label in usual.values() if first.setdefault(folded(label), label) != label
    ]:
        notes.append(f"{first[folded(twins[0])]!r} and {twins[0]!r} are taken as different classes")
    return labels.replace(merged)


def _check_row_count(rows: int, left_out: int, source: str) -> None:
    if rows < FEWEST_ROWS:
        blanks = f", and {left_out:,} with blanks" if left_out else ""
        message = f"has too few rows to learn from: {rows}{blanks}"
        raise LearningError(message, file=source, hint=f"at least {FEWEST_ROWS} are needed")


def _check(material: Material, source: str) -> None:
    train = material.train
    _check_row_count(len(train), train.left_out, source)
    numeric = dict(zip(train.input_names, train.inputs.T, strict=True))
    for name, right in train.truth.items():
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
            if name in train.truth:
                raise LearningError(
                    f"the target {message}", file=source, hint="name another with --target"
                )
            material.notes.append(f"the input {message}")


def as_dataset(examples: Examples, start: FuzzySystem | None) -> Dataset:
    """The rows as a learner takes them. The outputs of `start` that can be classes are marked."""
    targets, labels = [], None
    for name, right in examples.truth.items():
        if not isinstance(right, pl.Series):
            targets.append(right)
            continue
        output = output_named(start, name) if start else None
        known = labels_of(output) if output else _ordered(right.unique())
        if stranger := next(iter(right.filter(~right.is_in(known))), None):
            hint = did_you_mean(stranger, known) or f"its classes are {', '.join(known)}"
            raise LearningError(f"{name!r} has no class {stranger!r}", hint=hint)
        indexes = right.replace_strict(known, range(len(known))).to_numpy()
        if output and not classes_of(output):
            targets.append(term_centres(output)[indexes])
        else:
            targets.append(indexes.astype(np.float64))
            labels = known
    if labels and len(targets) > 1:
        hint = "name one with --target"
        raise LearningError("a class cannot be learned together with other targets", hint=hint)
    names = tuple(examples.truth)
    return Dataset(examples.input_names, names, examples.inputs, np.column_stack(targets), labels)


def _ordered(labels: pl.Series) -> tuple[str, ...]:
    """Numbers by their value, then words."""
    keys = pl.DataFrame({"value": labels.cast(pl.Float64, strict=False), "label": labels})
    return tuple(keys.sort("value", "label", nulls_last=True)["label"])
