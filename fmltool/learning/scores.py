"""Measures of error. A score adds up over any number of chunks."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.common.scaling import Scaling
from fmltool.common.text import finite_or_none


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


@dataclass
class ClassScore:
    """`counts` has the rows of each (right label, given label). None is unrecognised."""

    labels: tuple[str, ...]
    counts: Counter[tuple[str, str | None]] = field(default_factory=Counter)

    @property
    def rows(self) -> int:
        return self.counts.total()

    @property
    def right(self) -> int:
        return sum(count for (true, given), count in self.counts.items() if true == given)

    @property
    def unrecognised(self) -> int:
        return sum(count for (_, given), count in self.counts.items() if given is None)

    @property
    def wrong(self) -> int:
        return self.rows - self.right - self.unrecognised

    @property
    def accuracy(self) -> float:
        return self.right / self.rows

    @property
    def class_sizes(self) -> Counter[str]:
        """The rows of each right label: the system's labels first, then those it does not know."""
        sizes = Counter(dict.fromkeys(self.labels, 0))
        for (true, _), count in self.counts.items():
            sizes[true] += count
        return sizes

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
        return {name: getattr(self, name) for name in names}


Score = NumericScore | ClassScore


def rmse(predicted: Floats, right: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(predicted - right))))


def least_squares(inputs: Floats, target: Floats, at: Floats) -> Floats:
    """The linear regression on these rows, evaluated at others: the baseline for a model."""
    scaling = Scaling.standard(inputs)
    slopes = np.linalg.lstsq(scaling.apply(inputs), target - target.mean())[0]
    predicted: Floats = scaling.apply(at) @ slopes + target.mean()
    return predicted
