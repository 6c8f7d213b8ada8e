"""Measures of error, their spread over folds, and their comparison with the baseline.

A score adds up over any number of chunks.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

import numpy as np

from fmltool.common.arrays import Bools, Floats, Ints
from fmltool.common.text import finite_or_none

_RIGHT, _GIVEN = 0, 1
_MOST_LEVELS = 1_000_000  # of all classes together
_LEAST_SCORE = float(np.finfo(float).eps)  # as in scikit-learn, it keeps the log loss finite


@dataclass
class NumericScore:
    """`spread` is the sum of the squared distances of the right values from their mean."""

    rows: int = 0
    squared: float = 0.0
    absolute: float = 0.0
    mean: float = 0.0
    spread: float = 0.0

    def add(self, predicted: Floats, right: Floats) -> "NumericScore":
        if len(right):
            with np.errstate(over="ignore", invalid="ignore"):
                errors, mean = predicted - right, float(right.mean())
                self.squared += float(np.square(errors).sum())
                self.absolute += float(np.abs(errors).sum())
                # Merging two means, and not their sums of squares, keeps the digits.
                shift, share = mean - self.mean, len(right) / (self.rows + len(right))
                between = shift * (shift * share * self.rows)
                self.spread += float(np.square(right - mean).sum()) + between
            self.mean += shift * share
            self.rows += len(right)
        return self

    @property
    def mse(self) -> float:
        return self.squared / self.rows

    @property
    def rmse(self) -> float:
        return math.sqrt(self.mse)

    @property
    def mae(self) -> float:
        return self.absolute / self.rows

    @property
    def r2(self) -> float:
        return 1 - self.squared / self.spread if self.spread else math.nan

    @property
    def baseline_mse(self) -> float:
        """The error of always guessing the mean."""
        return self.spread / self.rows

    @property
    def baseline_rmse(self) -> float:
        return math.sqrt(self.baseline_mse)

    def as_dict(self) -> dict[str, Any]:
        names = ("rows", "rmse", "mse", "mae", "r2", "baseline_rmse", "baseline_mse")
        return {name: finite_or_none(getattr(self, name)) for name in names}


class Ranking:
    """For each level of a class's score, rising, the rows of other classes and of this one."""

    def __init__(self, most_levels: int) -> None:
        self._most_levels = most_levels
        self._levels: Floats = np.empty(0)
        self._counts: Floats = np.empty((2, 0))

    def add(self, scores: Floats, members: Bools) -> None:
        levels, places = np.unique(np.append(self._levels, scores), return_inverse=True)
        pairs = np.hstack([self._counts, [~members, members]])
        counts = np.array([np.bincount(places, each) for each in pairs], dtype=float)
        if len(levels) > self._most_levels:  # neighbours merge into groups of equally many rows
            below = counts.sum(axis=0).cumsum()
            groups = np.ceil(below / below[-1] * (self._most_levels // 2))
            starts = np.unique(groups, return_index=True)[1]
            levels, counts = levels[starts], np.add.reduceat(counts, starts, axis=1)
        self._levels, self._counts = levels, counts

    @property
    def auc(self) -> float:
        """The chance that a row of the class outscores one of another. A draw counts half."""
        others, members = self._counts
        pairs = others.sum() * members.sum()
        return float(members @ (others.cumsum() - others / 2) / pairs) if pairs else math.nan


@dataclass
class ClassScore:
    """`counts` has the rows of each (right label, given label). None is unrecognised."""

    labels: tuple[str, ...]
    counts: Counter[tuple[str, str | None]] = field(default_factory=Counter)
    rankings: dict[str, Ranking] = field(default_factory=dict, repr=False, compare=False)
    summed_log_loss: float = field(default=0.0, repr=False)

    def add_scores(self, scores: Mapping[str, Floats], right: Ints) -> None:
        """Take in the score of each class. `right` has places among them, or -1 for none."""
        of_right = np.zeros(len(right))
        for place, (label, values) in enumerate(scores.items()):
            ranking = self.rankings.setdefault(label, Ranking(_MOST_LEVELS // len(scores)))
            ranking.add(values, right == place)
            of_right = np.where(right == place, values, of_right)
        self.summed_log_loss -= float(np.log(of_right.clip(_LEAST_SCORE)).sum())

    @property
    def log_loss(self) -> float:
        return self.summed_log_loss / self.rows if self.rankings else math.nan

    @property
    def auc(self) -> float:
        """The mean over the classes, each against the rest."""
        return _mean([ranking.auc for ranking in self.rankings.values()])

    @property
    def recall(self) -> dict[str, float]:
        return self._right_among(self.class_sizes)

    @property
    def precision(self) -> dict[str, float]:
        return self._right_among(self._rows_by(_GIVEN))

    def _rows_by(self, side: int) -> Counter[Any]:
        """The rows of each right or given label: the system's labels first, then any others."""
        sizes: Counter[Any] = Counter(dict.fromkeys(self.labels, 0))
        for pair, count in self.counts.items():
            sizes[pair[side]] += count
        return sizes

    def _right_among(self, sizes: Counter[str]) -> dict[str, float]:
        return {c: self.counts[c, c] / (sizes[c] or math.nan) for c in self.class_sizes}

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that occur."""
        return _mean(list(self.recall.values()))

    @property
    def rows(self) -> int:
        return self.counts.total()

    @property
    def right(self) -> int:
        return sum(count for (true, given), count in self.counts.items() if true == given)

    @property
    def unrecognised(self) -> int:
        return self._rows_by(_GIVEN)[None]

    @property
    def wrong(self) -> int:
        return self.rows - self.right - self.unrecognised

    @property
    def accuracy(self) -> float:
        return self.right / self.rows

    @property
    def class_sizes(self) -> Counter[str]:
        return self._rows_by(_RIGHT)

    @property
    def baseline_accuracy(self) -> float:
        """That of always guessing the commonest class."""
        return max(self.class_sizes.values()) / self.rows

    def confusion(self) -> dict[str, list[int]]:
        """For each right label, the rows given each of `labels`, and then the unrecognised."""
        given = (*self.labels, None)
        return {true: [self.counts[true, label] for label in given] for true in self.class_sizes}

    def as_dict(self) -> dict[str, Any]:
        names = ("rows", "accuracy", "right", "wrong", "unrecognised", "baseline_accuracy")
        more = ("balanced_accuracy", "auc", "log_loss")
        return {name: finite_or_none(getattr(self, name)) for name in (*names, *more)}


def _mean(values: list[float]) -> float:
    """Of those that are defined."""
    defined = [value for value in values if not math.isnan(value)]
    return sum(defined) / len(defined) if defined else math.nan


Score = NumericScore | ClassScore
Stages = Mapping[str, Mapping[str, Score]]
"""Scores by system ("after", "baseline", …), then by target."""


def rmse(predicted: Floats, right: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(predicted - right))))


@dataclass(frozen=True)
class Spread:
    """The mean and the standard deviation of a measure over the folds."""

    mean: float
    deviation: float


def spreads(folds: Sequence[Stages]) -> dict[str, dict[str, dict[str, Spread]]]:
    """By system and target, each measure that has a value in all folds."""

    def of(scores: Sequence[Score]) -> dict[str, Spread]:
        reports = [score.as_dict() for score in scores]
        measures = {name: [report.get(name, math.nan) for report in reports] for name in reports[0]}
        return {
            name: Spread(fmean(values), stdev(values))
            for name, values in measures.items()
            if all(isinstance(value, int | float) and math.isfinite(value) for value in values)
        }

    return {
        stage: {name: of([fold[stage][name] for fold in folds]) for name in targets}
        for stage, targets in (folds[0].items() if folds else ())
    }


def baseline_notes(
    parts: Sequence[Stages], where: str, balanced: bool, parameters: int = 0, slopes: int = 0
) -> Iterator[str]:
    """Name the targets on which the system is no better than the baseline, over these parts.

    Rows that were learned from flatter a model, so each is charged for the numbers that it fitted
    to them: the system for its `parameters`, and least squares for its `slopes`.
    """
    for name in parts[0]["after"]:
        scores = [part["after"][name] for part in parts]
        rows = sum(score.rows for score in scores)
        ours = sum(_errors(score, balanced) for score in scores)
        theirs = sum(_errors(part["baseline"][name], balanced) for part in parts)
        free = min(parameters, rows / 4)  # every learner ties its numbers down
        if isinstance(scores[0], NumericScore):
            ours *= (rows + free) / (rows - free)  # Akaike's final prediction error
            spread = sum(score.spread for score in scores if isinstance(score, NumericScore))
            line = theirs * (rows + slopes) / (rows - slopes) if rows > slopes else math.inf
            theirs, baseline = min((line, "least squares"), (0.99 * spread, "the mean"))
        else:  # each free number can set about one row right
            ours, baseline = ours + free, "the commonest class"
        if ours >= theirs:
            yield f"for {name!r}, the system does no better than the baseline ({baseline}) {where}"


def _errors(score: Score, balanced: bool) -> float:
    if isinstance(score, NumericScore):
        return score.mse * score.rows
    return (1 - score.balanced_accuracy) * score.rows if balanced else score.rows - score.right
