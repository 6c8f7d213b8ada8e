"""From the user's tables to the rows that a learner is given and judged on."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import polars as pl

from fmltool.common.arrays import Bools, Floats
from fmltool.common.scaling import Scaling
from fmltool.common.text import counted, folded, listed, quoted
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
    observe,
    respelled,
    used_columns,
)
from fmltool.learning.encodings import choose_encodings, recoded
from fmltool.learning.scores import ClassScore, NumericScore, Score
from fmltool.learning.scoring import Scorer, Targets
from fmltool.learning.task import Dataset
from fmltool.model import Encoding, FuzzySystem, Part, classes_of
from fmltool.model.encoding import DATE_PARTS, encode
from fmltool.tables import Table
from fmltool.tables.header import split_names
from fmltool.tables.numbers import Numbers
from fmltool.tables.reading import files_among

FEWEST_ROWS = 4
LARGEST_VALUE = 1e150
"""The square of anything larger is past the range of a float."""

_BLOCK_ROWS = 100_000
_MOST_BASELINE_CELLS = 10_000_000

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Examples:
    """Encoded rows. `left_out` counts those with a blank that no encoding fills."""

    input_names: tuple[str, ...]
    inputs: Floats
    targets: Targets
    left_out: int = 0
    encodings: Mapping[str, Encoding] = field(default_factory=dict)
    weights: Floats | None = None

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: Bools | slice) -> "Examples":
        """Some of the rows, to be scored."""
        targets = {
            name: right.filter(rows)
            if isinstance(right, pl.Series) and not isinstance(rows, slice)
            else right[rows]
            for name, right in self.targets.items()
        }
        return replace(self, inputs=self.inputs[rows], targets=targets, weights=None)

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
        names, targets = (self.input_names, tuple(self.targets)), np.column_stack(arrays)
        return Dataset(*names, self.inputs, targets, labels, self.encodings, self.weights)

    def score(self, system: FuzzySystem, threads: int | None) -> dict[str, Score]:
        engine = Engine(marked_as_classes(system, self.labels))
        scorer = Scorer(engine)
        for start in range(0, len(self), _BLOCK_ROWS):
            block = self.take(slice(start, start + _BLOCK_ROWS))
            rows = block._rows_for(system)
            scorer.add(engine.evaluate(rows, threads=threads), block.targets, rows)
        return scorer.scores

    def _rows_for(self, system: FuzzySystem) -> Floats:
        """A learner may have put a category's labels in another order."""
        columns = dict(zip(self.input_names, self.inputs.T, strict=True))
        for name, encoding in system.encodings.items():
            if encoding.labels and name in self.encodings:
                columns[name] = recoded(columns[name], self.encodings[name], encoding)
        unused = np.zeros(len(self))
        return np.array([columns.get(name, unused) for name in system.encoded_names]).T

    @property
    def _label_counts(self) -> list[int]:
        return [len(self.encodings.get(name, Encoding()).labels) for name in self.input_names]

    @property
    def slopes(self) -> int:
        """How many numbers least squares fits."""
        return 1 + sum(max(count - 1, 1) for count in self._label_counts)

    def _one_hot(self) -> Floats:
        return np.column_stack(
            [
                np.equal.outer(values, np.arange(1, count + 1)) if count else values
                for values, count in zip(self.inputs.T, self._label_counts, strict=True)
            ]
        ).astype(np.float64, copy=False)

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
                shares = dict(known.alias("").value_counts(normalize=True).sort("").rows())
                places = right.replace_strict(list(shares), range(len(shares)), default=-1)
                priors = {x: np.broadcast_to(share, len(right)) for x, share in shares.items()}
                score.add_scores(priors, places.to_numpy())
            else:
                most = max(_MOST_BASELINE_CELLS // self.slopes, 2 * self.slopes)
                drawn = np.random.default_rng(0).permutation(len(train)) < most
                line = _least_squares(train.take(drawn)._one_hot(), np.asarray(known)[drawn])
                errors = scores[name] = NumericScore()
                for start in range(0, len(self), most):
                    block = self.take(slice(start, start + most))
                    errors.add(line(block._one_hot()), np.asarray(block.targets[name]))
        return scores


def _least_squares(inputs: Floats, target: Floats) -> Callable[[Floats], Floats]:
    scaling = Scaling.standard(inputs)
    slopes = np.linalg.lstsq(scaling.apply(inputs), target - target.mean(), rcond=1e-10)[0]
    return lambda rows: scaling.apply(rows) @ slopes + target.mean()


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
    weights: Any,
    classifies: bool | None,
) -> TrainingData:
    """Choose the columns and read the rows. `classifies` is None if the target decides the task.

    `weights` are a column's name or an array.
    """
    needed = split_names(inputs, ())
    if system and not needed:
        needed = list(used_columns(system) or system.input_names)
    outputs = split_names(target, ()) or (system.output_names if system else ())
    notes: list[str] = []
    tables = TableSet(_without_tests(opener(table, needed or outputs, outputs), test, notes))
    target, inputs = (split_names(names, tables.first.header) for names in (target, inputs))
    name_columns(tables, system, target, inputs)
    _check_row_count(sum(map(len, tables.chunks)), 0, tables.first.source)
    weight_column = weights if isinstance(weights, str) else None
    roles = choose_roles(tables, system, target, inputs, weight_column, classifies, notes)
    known = {name: labels_of(output_named(system, name)) for name in roles.labelled if system}
    columns = _Columns(tables, roles, system.encodings if system else None)
    targets = columns.targets(known, notes)
    weights = None if weights is None else columns.weights(weights)
    if system:
        encodings = system.encodings
        sources = {x: c for x in system.encoded_names if (c := system.column_of(x)) in roles.inputs}
    else:
        rows = ~np.logical_or.reduce([_blanks(cells) for cells in targets.values()])
        rows &= True if weights is None else weights > 0
        encodings = choose_encodings(columns.inputs(), rows, tables.first.header, notes)
        sources = {name: encoding.column or name for name, encoding in encodings.items()}
        if not sources:
            raise LearningError(
                "has no column to learn from", file=tables.first.source, hint=notes[-1]
            )
        roles = replace(roles, inputs={name: name for name in sources.values()})
    data = TrainingData(
        roles, columns.examples(sources, encodings, targets, weights, notes), notes=notes
    )
    _check(data, tables.first.source)
    if test is not None:
        roles = replace(roles, weights=None)
        tests = TableSet(opener(test, list(roles.inputs.values()), list(roles.targets.values())))
        for each in tests.members:
            same_width = len(each.header) == len(tables.first.header)
            each.name_by_place(tables.first.header if same_width else roles.columns)
        seen = {name: labels.unique().to_list() for name, labels in data.train.labels.items()}
        columns = _Columns(tests, roles, encodings)
        targets = columns.targets({**seen, **known}, notes)
        data.test = columns.examples(sources, encodings, targets, None, notes)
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


class _Columns:
    """Reads the columns of the roles. Without `encodings`, their cells tell which hold text."""

    def __init__(
        self, tables: TableSet, roles: Roles, encodings: Mapping[str, Encoding] | None
    ) -> None:
        self._tables, self._roles = tables, roles
        names = [*roles.inputs, *roles.targets, *filter(None, [roles.weights])]
        self._columns = dict(zip(names, tables.columns(roles.columns), strict=True))
        if encodings is None:
            self._texts = {name for name in roles.inputs if self._columns[name].is_text}
        else:
            self._texts = {
                encoding.column or name
                for name, encoding in encodings.items()
                if encoding.part in DATE_PARTS or (encoding.labels and not encoding.part)
            }
        observe([c for n, c in self._columns.items() if n not in self._texts | roles.labelled])

    def inputs(self) -> list[Column]:
        return [self._columns[name] for name in self._roles.inputs]

    def targets(self, known: Mapping[str, Sequence[str]], notes: list[str]) -> Targets:
        return {
            name: _labels(self._columns[name], known.get(name), notes)
            if name in self._roles.labelled
            else self._columns[name].numbers()
            for name in self._roles.targets
        }

    def weights(self, given: Any) -> Floats:
        rows, column = sum(map(len, self._tables.chunks)), self._roles.weights
        weights = self._columns[column].numbers() if column else np.asarray(given)
        if weights.shape != (rows,) or weights.dtype.kind not in "biuf":
            raise LearningError(f"weights must name a column, or be {rows:,} numbers, one a row")
        if (bad := ~((weights >= 0) & (weights <= LARGEST_VALUE))).any():
            row = int(bad.argmax())
            weight = "blank" if np.isnan(weights[row]) else f"{weights[row]:g}"
            message = f"{self._tables.place(row)}: the weight is {weight}"
            raise LearningError(message, hint="give a number above 0, or 0 to leave the row out")
        if not weights.any():
            raise LearningError("all weights are zero")
        return weights.astype(np.float64)

    def examples(
        self,
        sources: Mapping[str, str],
        encodings: Mapping[str, Encoding],
        targets: Targets,
        weights: Floats | None,
        notes: list[str],
    ) -> Examples:
        """Encode each input from its source column, and drop the rows that still have a blank."""
        inputs = np.empty((sum(map(len, self._tables.chunks)), len(sources)))
        for values, (name, source) in zip(inputs.T, sources.items(), strict=True):
            values[:] = self._encoded(source, encodings.get(name), notes)
        columns = {**dict(zip(sources, inputs.T, strict=True)), **targets}
        blanks = {name: _blanks(cells) for name, cells in columns.items()}
        kept = ~np.logical_or.reduce(list(blanks.values()))
        if left_out := int(np.count_nonzero(~kept)):
            worst = max(blanks, key=lambda name: np.count_nonzero(blanks[name]))
            notes.append(
                f"{left_out:,} of {len(kept):,} rows have blanks and are left out "
                f"(most in {worst!r}; the first is {self._tables.place(int(kept.argmin()))})"
            )
        if weights is not None:
            kept &= weights > 0
            weights = weights[kept]
        used = {name: encodings[name] for name in sources if name in encodings}
        examples = Examples(tuple(sources), inputs, targets, left_out, used)
        return replace(examples if kept.all() else examples.take(kept), weights=weights)

    def _encoded(self, source: str, encoding: Encoding | None, notes: list[str]) -> Floats:
        column = self._columns[source]
        if not encoding:
            return column.numbers()
        cells = column.labels(encoding.labels) if source in self._texts else column.numbers()
        if encoding.part == Part.ENTRY and source not in self._texts:
            cells = cells * 0  # only the blanks matter, and few different cells are quick
        values, _, unseen = encode(cells, encoding, f"the column {column.name!r}")
        if unseen:
            rows, labels = counted(unseen.total(), "row"), quoted(unseen, 3)
            notes.append(f"{column.name!r} counts as blank in {rows} with the label {labels}")
        return values


def _blanks(cells: Floats | pl.Series) -> Bools:
    return cells.is_null().to_numpy() if isinstance(cells, pl.Series) else np.isnan(cells)


def _labels(column: Column, known: Sequence[str] | None, notes: list[str]) -> pl.Series:
    """Labels in their known spelling or, among a file's that look alike, in the commonest."""
    if known is not None:
        return respelled(column.labels(known), known)
    labels = column.labels()
    if column.parts[0][0].table.in_memory:
        return labels
    counts = Counter(labels.drop_nulls())
    # In a column of two numbers, 1 and 1.0 are one class.
    by_value = len(column.distinct) == 2 and not column.has_numbers_and_words
    values = dict(zip(counts, Numbers.of(pl.Series(list(counts))).values, strict=True))
    keys = {x: str(values[x]) if by_value else normalize("NFC", x).strip() for x in counts}
    usual: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        usual.setdefault(keys[label], label)
    merged = {label: usual[keys[label]] for label in counts}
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
