"""The labelled rows that both classifiers learn from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator

from fmltool.common.arrays import Bools, Floats, Ints
from fmltool.common.gaussian_layer import powers_of
from fmltool.common.scaling import Scaling, varies
from fmltool.common.text import quoted
from fmltool.errors import LearningError
from fmltool.learning.task import Dataset, Task

_MOST_CLASSES = 500
_MOST_CONDITIONS = 500_000
_MOST_TINY_CLASSES = 200  # more labels, with under two rows each, are identifiers or quantities
_MOST_ROWS = 20_000
_MOST_CELLS = 8_000_000
_RARE_CLASS_ROWS = 50  # sampling leaves each class this many rows, if it has them
_EFFECTIVE_INPUTS = 20
"""However many inputs there are, together they count as at most this many independent ones."""


@dataclass(frozen=True)
class LabelledRows:
    """Rows, each with the number of its class. Every class has a row."""

    inputs: Floats  # rows × inputs
    classes: Ints

    def __len__(self) -> int:
        return len(self.classes)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.classes)

    @cached_property
    def one_hot(self) -> Bools:
        """Classes × rows."""
        return np.equal.outer(np.arange(len(self.sizes)), self.classes)

    @cached_property
    def by_class(self) -> list[Floats]:
        return [self.inputs[members] for members in self.one_hot]

    def without_outliers(self) -> Floats:
        """The inputs, clipped where a value is far enough from its class to set the scale."""
        lows, highs = np.array([_trimmed_range(rows) for rows in self.by_class]).transpose(1, 0, 2)
        reach = highs.max(axis=0) - lows.min(axis=0)
        reach[reach == 0] = np.inf
        return self.inputs.clip((lows - reach)[self.classes], (highs + reach)[self.classes])

    def take(self, rows: Ints | Bools) -> "LabelledRows":
        return LabelledRows(self.inputs[rows], self.classes[rows])

    def random_ranks(self, random: Generator) -> Ints:
        """Each row's place in a random order of the rows of its class."""
        order = np.lexsort((random.random(len(self)), self.classes))
        return np.argsort(order) - (np.cumsum(self.sizes) - self.sizes)[self.classes]

    def at_most(self, count: int, random: Generator) -> "LabelledRows":
        """About so many rows, in their order: of each class alike, but sparing rare classes."""
        if len(self) <= count:
            return self
        spared = np.clip(count // len(self.sizes), 1, _RARE_CLASS_ROWS)
        quotas = np.maximum(self.sizes * count // len(self), spared)
        return self.take(self.random_ranks(random) < quotas[self.classes])


def labelled_rows(task: Task, rules: int | None) -> tuple[Dataset, LabelledRows]:
    """The task's data without the labels that no row has, if a classifier can be made of it."""
    data = task.data
    assert data
    assert data.labels
    present, classes = np.unique(data.targets[:, 0].astype(np.int64), return_inverse=True)
    labels = tuple(data.labels[number] for number in present)
    _check_size(data, len(labels), rules)
    data = replace(data, labels=labels, targets=classes[:, None].astype(np.float64))
    return data, LabelledRows(data.inputs, classes)


def affordable_rules(samples: LabelledRows) -> int:
    return _MOST_CONDITIONS // int(samples.inputs.shape[1])


def affordable_rows(width: int) -> int:
    """How many rows to learn from, if each takes so many numbers. More would gain little."""
    return min(_MOST_ROWS, _MOST_CELLS // width)


def notes_on(
    data: Dataset, everything: LabelledRows, used: LabelledRows, concluded: Ints
) -> tuple[str, ...]:
    """What the user should know about a classifier whose rules conclude these classes."""
    notes, labels = [], np.array(data.labels, dtype=object)
    lone = labels[everything.sizes == 1]
    if 2 * len(lone) > len(everything):
        target = data.target_names[0]
        notes.append(f"most rows have a label of their own: is {target!r} the right target?")
    elif len(lone):
        notes.append(f"a class of a single row will seldom be recognised: {quoted(lone, 3)}")
    if len(ruleless := np.delete(labels, concluded)):
        notes.append(f"no rule concludes {quoted(ruleless, 3)}")
    if len(used) < len(everything):
        notes.append(f"learned from a random {len(used):,} of the {len(everything):,} rows")
    return tuple(notes)


def _trimmed_range(values: Floats) -> Floats:
    """The least and greatest of each column, but for a few at either end."""
    few = 0 if len(values) < 10 else 1 + len(values) // 100
    return np.sort(values, axis=0)[[few, -1 - few]]


def _check_size(data: Dataset, classes: int, rules: int | None) -> None:
    target = data.target_names[0]
    if classes > _MOST_CLASSES or classes > max(len(data) / 2, _MOST_TINY_CLASSES):
        raise LearningError(
            f"the target {target!r} has too many labels for a classifier: "
            f"{classes:,} labels in {len(data):,} rows",
            hint="choose the column that holds the classes or, for a quantity, the method ga",
        )
    if rules is not None and rules < classes:
        raise LearningError(
            f"rules is {rules}, but each of the {classes} classes needs one",
            hint=f"it is the total, so give at least {classes}",
        )
    if (conditions := (rules or classes) * len(data.input_names)) > _MOST_CONDITIONS:
        raise LearningError(
            f"the rules would have {conditions:,} conditions; the limit is {_MOST_CONDITIONS:,}",
            hint="use fewer inputs or fewer rules",
        )


@dataclass(frozen=True)
class StandardisedRows(LabelledRows):
    """Rows in standard units, with outliers clipped. `scaling` leads there from the user's."""

    scaling: Scaling

    @classmethod
    def of(cls, samples: LabelledRows) -> Self:
        values = samples.without_outliers()
        scaling = Scaling.standard(values)
        return cls(scaling.apply(values) * varies(values), samples.classes, scaling)

    @cached_property
    def powers(self) -> Floats:
        return powers_of(self.inputs)

    @cached_property
    def class_means(self) -> Floats:
        return np.array([members.mean(axis=0) for members in self.by_class])

    @cached_property
    def precisions(self) -> Floats:
        """A first 1 / sigma² for each input: the better it tells classes apart, the narrower."""
        within = np.maximum(
            ((self.inputs - self.class_means[self.classes]) ** 2).mean(axis=0), 0.02
        )
        fisher = np.maximum(self.inputs.var(axis=0) / within - 1, 0)
        fisher = np.where(self.inputs.any(axis=0), fisher + 0.01, 1e-9)
        # The fewer rows there are for each input, the less tuning can add to this first guess.
        relevance = fisher ** (0.5 + 0.5 * min(len(within) / len(self), 1))
        precisions: Floats = relevance / relevance.sum() / within
        return precisions * min(len(within), _EFFECTIVE_INPUTS)
