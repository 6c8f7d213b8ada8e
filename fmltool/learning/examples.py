"""From the user's tables to the rows that a learner is given and judged on."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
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
from fmltool.learning.columns import Column, TableSet, choose_encodings, observe, recoded
from fmltool.learning.roles import (
    Roles,
    name_columns,
    respelled,
    roles_in_system,
    roles_in_table,
    used_columns,
)
from fmltool.learning.scores import ClassScore, NumericScore, Score
from fmltool.learning.scoring import Targets, add_scores, blanks, places_among
from fmltool.learning.task import Dataset
from fmltool.learning.variables import labels_of, marked_as_classes, output_named, term_centres
from fmltool.model import Encoding, FuzzySystem, Part, classes_of
from fmltool.model.encoding import DATE_PARTS, encode, input_unit, unit_fault
from fmltool.tables import Table
from fmltool.tables.header import split_names
from fmltool.tables.numbers import ParsedNumbers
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
            indexes = places_among(known, right)
            if indexes.min() < 0:
                unknown = right[int(indexes.argmin())]
                hint = did_you_mean(unknown, known) or f"its classes are {', '.join(known)}"
                raise LearningError(f"{name!r} has no class {unknown!r}", hint=hint)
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
        scores: dict[str, Score] = {}
        for block in self._blocks(_BLOCK_ROWS):
            rows = block._rows_for(system)
            add_scores(scores, engine, rows, engine.evaluate(rows, threads=threads), block.targets)
        return scores

    def _blocks(self, size: int) -> Iterator["Examples"]:
        return (self.take(slice(start, start + size)) for start in range(0, len(self), size))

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
        return {
            name: _commonest_class(known, self.labels[name])
            if isinstance(known, pl.Series)
            else self._least_squares(train, name)
            for name, known in train.targets.items()
        }

    def _least_squares(self, train: "Examples", name: str) -> NumericScore:
        most = max(_MOST_BASELINE_CELLS // self.slopes, 2 * self.slopes)
        sample = train.take(np.random.default_rng(0).permutation(len(train)) < most)
        inputs, target = sample._one_hot(), np.asarray(sample.targets[name])
        scaling, mean, score = Scaling.standard(inputs), target.mean(), NumericScore()
        slopes = np.linalg.lstsq(scaling.apply(inputs), target - mean, rcond=1e-10)[0]
        for block in self._blocks(most):
            line = scaling.apply(block._one_hot()) @ slopes + mean
            score.add(line, np.asarray(block.targets[name]))
        return score


def _commonest_class(known: pl.Series, right: pl.Series) -> ClassScore:
    """The score of always giving the commonest known label, with their shares as probabilities."""
    shares = dict(known.alias("").value_counts(normalize=True).sort("").rows())
    guess = max(shares, key=shares.__getitem__)
    counts = Counter({(true, guess): n for true, n in right.alias("").value_counts().rows()})
    score = ClassScore((guess,), counts)
    priors = {label: np.broadcast_to(share, len(right)) for label, share in shares.items()}
    score.add_scores(priors, places_among(list(shares), right))
    return score


@dataclass
class TrainingData:
    """What was read for learning, and what the user should know about it."""

    roles: Roles
    train: Examples
    notes: list[str]
    units: Mapping[str, str]
    test: Examples | None = None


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
    needed = split_names(inputs, ()) or (system and (used_columns(system) or system.input_names))
    outputs = split_names(target, ()) or (system.output_names if system else ())
    tables = _without_tests(opener(table, needed or outputs, outputs), test)
    first, notes = tables.first, tables.notes
    target, inputs = (split_names(names, first.header) for names in (target, inputs))
    name_columns(tables, system, target, inputs)
    _check_row_count(sum(map(len, tables.chunks)), 0, first.source)
    weight_column = None
    if isinstance(weights, str):
        weight_column = first.header[first.find([weights], [weights])[weights]].strip()
    if system:
        roles = roles_in_system(tables, system, target, inputs)
    else:
        roles = roles_in_table(tables, target, inputs, weight_column, classifies)
    known = {name: labels_of(output_named(system, name)) for name in roles.labelled if system}
    encodings = system.encodings if system else None
    reader = _RowReader(tables, replace(roles, weights=weight_column), encodings, known, weights)
    if system:
        encodings = system.encodings
        sources = {x: c for x in system.encoded_names if (c := system.column_of(x)) in roles.inputs}
    else:
        columns = [reader.columns[name] for name in roles.inputs]
        encodings = choose_encodings(columns, reader.wanted, first.header, notes)
        sources = {name: encoding.column or name for name, encoding in encodings.items()}
        if not sources:
            raise LearningError("has no column to learn from", file=first.source, hint=notes[-1])
        roles = replace(roles, inputs={name: name for name in sources.values()})
    data = TrainingData(roles, reader.examples(sources, encodings), notes, reader.units)
    _check(data, first.source)
    reader.check_units(system, reader.units)
    if test is not None:
        opened = opener(test, list(roles.inputs.values()), list(roles.targets.values()))
        for each in opened:
            same_width = len(each.header) == len(first.header)
            each.name_by_place(first.header if same_width else roles.columns)
        seen = {name: labels.unique().to_list() for name, labels in data.train.labels.items()}
        reader = _RowReader(TableSet(opened, notes), roles, encodings, {**seen, **known})
        reader.check_units(system, data.units)
        data.test = reader.examples(sources, encodings)
        if not len(data.test):
            raise LearningError("has no row without blanks", file=opened[0].source)
    return data


def _without_tests(tables: list[Table], test: Any) -> TableSet:
    """The test file may lie in the training folder. If all tables are tests, that is meant."""
    held_out = files_among(test)
    tested = {t.source for t in tables if not t.in_memory and Path(t.source).resolve() in held_out}
    others = [table for table in tables if table.source not in tested]
    note = f"only tested on, not learned from: {listed(sorted(tested), 3)}"
    return TableSet(others, [note]) if tested and others else TableSet(tables)


class _RowReader:
    """Reads the columns of the roles. Without `encodings`, their cells tell which hold text.

    `known` has the spelling of each class. The `wanted` rows have all targets, and some weight.
    """

    def __init__(
        self,
        tables: TableSet,
        roles: Roles,
        encodings: Mapping[str, Encoding] | None,
        known: Mapping[str, Sequence[str]],
        weights: Any = None,
    ) -> None:
        self._tables = tables
        names = [*roles.inputs, *roles.targets, *filter(None, [roles.weights])]
        self.columns = dict(zip(names, tables.columns(roles.columns), strict=True))
        if encodings is None:
            self._texts = {name for name in roles.inputs if self.columns[name].is_text}
        else:
            self._texts = {
                encoding.column or name
                for name, encoding in encodings.items()
                if encoding.part in DATE_PARTS or (encoding.labels and not encoding.part)
            }
        numeric = {n: c for n, c in self.columns.items() if n not in self._texts | roles.labelled}
        observe(list(numeric.values()))
        self.units = {name: column.unit for name, column in numeric.items() if column.unit}
        self._targets: Targets = {
            name: _labels(self.columns[name], known.get(name), tables.notes)
            if name in roles.labelled
            else self.columns[name].numbers()
            for name in roles.targets
        }
        self.wanted = ~np.logical_or.reduce([blanks(cells) for cells in self._targets.values()])
        weights = self.columns[roles.weights].numbers() if roles.weights else weights
        self._weights = None if weights is None else self._checked(np.asarray(weights))
        self.wanted &= self._weights is None or self._weights > 0

    def check_units(self, system: FuzzySystem | None, units: Mapping[str, str]) -> None:
        """Compare the columns' symbols with a system's units or, without one, with these."""
        for name, symbol in self.units.items():
            expected = input_unit(system, name) if system else (units.get(name, ""), True)
            if fault := unit_fault(symbol, *expected):
                message = f"the column {self.columns[name].name!r} {fault}"
                raise LearningError(message, file=self._tables.first.source, hint="convert it")

    def _checked(self, weights: Floats) -> Floats:
        rows = len(self.wanted)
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

    def examples(self, sources: Mapping[str, str], encodings: Mapping[str, Encoding]) -> Examples:
        """Encode each input from its source column, and drop the rows that still have a blank."""
        inputs = np.empty((len(self.wanted), len(sources)))
        for values, (name, source) in zip(inputs.T, sources.items(), strict=True):
            values[:] = self._encoded(source, encodings.get(name))
        columns = {**dict(zip(sources, inputs.T, strict=True)), **self._targets}
        blank = {name: blanks(cells) for name, cells in columns.items()}
        kept = ~np.logical_or.reduce(list(blank.values()))
        if left_out := int(np.count_nonzero(~kept)):
            names = quoted([name for name in blank if blank[name].any()], 3, last="or")
            self._tables.notes.append(
                f"{left_out:,} of {len(kept):,} rows have blanks in {names} and are left out "
                f"(the first is {self._tables.place(int(kept.argmin()))})"
            )
        kept &= self.wanted
        used = {name: encodings[name] for name in sources if name in encodings}
        examples = Examples(tuple(sources), inputs, self._targets, left_out, used)
        weights = None if self._weights is None else self._weights[kept]
        return replace(examples if kept.all() else examples.take(kept), weights=weights)

    def _encoded(self, source: str, encoding: Encoding | None) -> Floats:
        column = self.columns[source]
        if not encoding:
            return column.numbers(lenient=False)
        if source in self._texts:  # a label that only dropped rows have needs no note
            cells: Any = column.labels(encoding.labels).set(pl.Series(~self.wanted), None)
        else:  # for an entry only the blanks matter, and few different cells are quick
            cells = column.numbers() * 0 if encoding.part == Part.ENTRY else column.numbers()
        values, _, unseen, _ = encode(cells, encoding, f"the column {column.name!r}")
        if unseen:
            rows, labels = counted(unseen.total(), "row"), quoted(unseen, 3)
            note = f"{column.name!r} counts as blank in {rows} with the label {labels}"
            self._tables.notes.append(note)
        return values


def _labels(column: Column, known: Sequence[str] | None, notes: list[str]) -> pl.Series:
    """Labels in their known spelling or, among a file's that look alike, in the commonest."""
    if known is not None:
        return respelled(column.labels(known), known)
    labels = column.labels() if column.is_text else respelled(column.labels(), ())
    if column.parts[0][0].table.in_memory:
        return labels
    counts = Counter(labels.drop_nulls())
    # In a column of two numbers, 1 and 1.0 are one class.
    by_value = len(column.distinct) == 2 and not column.has_numbers_and_words
    values = dict(zip(counts, ParsedNumbers.of(pl.Series(list(counts))).values, strict=True))
    keys = {x: str(values[x]) if by_value else normalize("NFC", x).strip() for x in counts}
    usual: dict[str, str] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        usual.setdefault(keys[label], label)
    merged = {label: usual[keys[label]] for label in counts}
    if variants := [label for label in merged if merged[label] != label]:
        notes.append(f"the label {variants[0]!r} is taken as {merged[variants[0]]!r}")
    first: dict[str, str] = {}
    if cased := [x for x in usual.values() if first.setdefault(folded(x), x) != x]:
        notes.append(f"{first[folded(cased[0])]!r} and {cased[0]!r} are taken as different classes")
    return labels.replace(merged)


def _check_row_count(rows: int, left_out: int, source: str) -> None:
    if rows < FEWEST_ROWS:
        blanks = f", and {left_out:,} with blanks" if left_out else ""
        message = f"has too few rows to learn from: {rows}{blanks}"
        raise LearningError(message, file=source, hint=f"at least {FEWEST_ROWS} are needed")


def _check(data: TrainingData, source: str) -> None:
    train = data.train
    _check_row_count(len(train), train.left_out, source)
    hint = "name another with --target"
    for name, labels in train.labels.items():
        if labels.n_unique() == 1:
            message = f"the target {name!r} has only one class, {labels[0]!r}"
            raise LearningError(message, file=source, hint=hint)
    numeric = dict(zip(train.input_names, train.inputs.T, strict=True))
    numeric |= {name: x for name, x in train.targets.items() if not isinstance(x, pl.Series)}
    for name, values in numeric.items():
        if np.abs(values).max() > LARGEST_VALUE:
            message = f"{name!r} has values beyond ±{LARGEST_VALUE:g}"
            raise LearningError(message, file=source, hint="give it in a larger unit")
        if values.min() == values.max():
            message = f"{name!r} is constant: {values[0]:g} in every row"
            if name in train.targets:
                raise LearningError(f"the target {message}", file=source, hint=hint)
            data.notes.append(f"the input {message}")


def _ordered(labels: pl.Series) -> tuple[str, ...]:
    """Numbers by their value, then words."""
    keys = pl.DataFrame({"value": labels.cast(pl.Float64, strict=False), "label": labels})
    return tuple(keys.sort("value", "label", nulls_last=True)["label"])
