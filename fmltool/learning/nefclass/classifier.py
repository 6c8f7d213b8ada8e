"""What both classifiers share: labelled rows, the selection of rules, and the Mamdani system."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.random import Generator

from fmltool.common.arrays import Bools, Floats, Ints
from fmltool.common.text import quoted
from fmltool.errors import LearningError
from fmltool.learning.methods import Selection
from fmltool.learning.task import Dataset, Task
from fmltool.learning.variables import class_output, shorten
from fmltool.model import (
    Classes,
    Clause,
    FuzzySystem,
    FuzzyVariable,
    Modifier,
    Rule,
    RuleBase,
    SNorm,
    TNorm,
)

_MOST_CLASSES = 500
_MOST_CONDITIONS = 500_000
_MOST_TINY_CLASSES = 200  # more labels, with under two rows each, are identifiers or quantities
_MOST_ROWS = 20_000
_MOST_CELLS = 8_000_000
_RARE_CLASS_ROWS = 50  # sampling leaves each class this many rows, if it has them
NO_TERM = -1
"""In place of a term's number: the rule does not look at this input."""
_RULES_A_CLASS = 3
CANDIDATE_ROWS = 2000
"""The rows that propose and score rules, since the work grows with their square."""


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
class RuleArray:
    """The term that each rule has on each input, and the class that it concludes."""

    antecedents: Ints  # rules × inputs
    classes: Ints

    def __len__(self) -> int:
        return len(self.classes)

    def take(self, rules: Ints | slice) -> "RuleArray":
        return RuleArray(self.antecedents[rules], self.classes[rules])

    def distinct(self) -> tuple["RuleArray", Ints]:
        """The different rules, class by class, and where each of these rules went."""
        rows = np.column_stack([self.classes, self.antecedents])
        rows, places = np.unique(rows, axis=0, return_inverse=True)
        return RuleArray(rows[:, 1:], rows[:, 0]), places.ravel()


def classifier(
    data: Dataset,
    inputs: Sequence[FuzzyVariable],
    table: RuleArray,
    *,
    weights: Floats | None = None,
    threshold: float = 0.0,
) -> FuzzySystem:
    """Minimum and maximum or, with `weights`, product and weighted sum.

    Weighted rules are followed by a base rule for each class, which always fires. Their weights are
    the last of `weights`.
    """
    labels = data.labels or ()
    conjunction, accumulation = (
        (TNorm.MIN, SNorm.MAX) if weights is None else (TNorm.PROD, SNorm.BSUM)
    )
    output = class_output(data.target_names[0], Classes(labels, float(threshold)), accumulation)
    table, places = table.distinct()
    shares, base_shares = [1.0] * len(table), list[float]()
    if weights is not None:  # rules that are alike become one, with the sum of their weights
        merged = np.bincount(places, weights[: len(places)]).astype(np.float64)
        shares, base_shares = _below_bound(merged, table.classes, weights[len(places) :])
    clauses = [[Clause(variable.name, term.name) for term in variable.terms] for variable in inputs]
    rules = tuple(
        Rule(
            tuple(own[term] for own, term in zip(clauses, terms, strict=True) if term != NO_TERM),
            (Clause(output.name, labels[table.classes[number]]),),
            name=f"rule{number + 1}",
            weight=shares[number],
        )
        for number, terms in enumerate(table.antecedents.tolist())
    )
    always = (replace(rules[0].conditions[0], modifier=Modifier.ANY),)
    rules += tuple(
        Rule(always, (Clause(output.name, labels[number]),), name=f"base{number + 1}", weight=share)
        for number, share in enumerate(base_shares)
    )
    base = RuleBase(rules, name="rules", and_method=conjunction, activation=conjunction)
    return FuzzySystem((*inputs, output), (base,), name="classifier")


def _below_bound(weights: Floats, classes: Ints, base: Floats) -> tuple[list[float], list[float]]:
    """Short weights, scaled alike so that the bounded sum of a class never reaches its bound."""
    room = 0.99  # for rounding up
    scale = room / (np.bincount(classes, weights, len(base)) + base).max()
    # No two base weights are equal, or a tool with 32-bit floats would see ties where we see none.
    base = base * (1 - 2e-4 * np.argsort(np.argsort(-base, kind="stable")))
    return [shorten(w, w) for w in scale * weights], [shorten(w, w, 5) for w in scale * base]


def default_rule_count(samples: LabelledRows) -> int:
    """How many rules to select, unless the user says."""
    return min(_RULES_A_CLASS * len(samples.sizes), affordable_rules(samples))


def inner_peaks(count: int) -> Floats:
    """The published starting partition of the interval from 0 to 1."""
    return np.arange(1, count + 1) / (count + 1)


def select_rules(
    samples: LabelledRows,
    proposals: Ints,
    strengths: Callable[[Ints], Floats],
    selection: Selection,
    count: int,
) -> RuleArray:
    """Up to `count` of the `proposals`, which are each row's best-matching terms.

    `strengths` says how strongly some antecedents (rules × inputs) fire on the samples.
    """
    proposers = np.sort(np.unique(proposals, axis=0, return_index=True)[1])
    candidates = proposals[proposers]
    if selection == "simple":
        return RuleArray(candidates[:count], samples.classes[proposers[:count]])
    fired = strengths(candidates)
    sums = np.array([fired[:, members].sum(axis=1) for members in samples.one_hot])
    performance = 2 * sums.max(axis=0) - sums.sum(axis=0)  # for the rule's class, less all others
    ranked = RuleArray(candidates, sums.argmax(axis=0)).take(
        np.argsort(-performance, kind="stable")
    )
    if selection == "best-per-class":
        counts = np.equal.outer(ranked.classes, np.arange(len(samples.sizes))).cumsum(axis=0)
        beyond_quota = counts[np.arange(len(ranked)), ranked.classes] > count // len(samples.sizes)
        ranked = ranked.take(np.argsort(beyond_quota, kind="stable"))
    return ranked.take(slice(count))
