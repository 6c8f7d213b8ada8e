"""Judging what was learned: by cross-validation, against the baseline, and by size."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

import numpy as np

from fmltool.common.arrays import Ints
from fmltool.learning.scores import NumericScore, Score
from fmltool.learning.task import Dataset

Stages = Mapping[str, Mapping[str, Score]]
"""Scores by system ("after", "baseline", …), then by target."""


@dataclass(frozen=True)
class Spread:
    """The mean and the standard deviation of a measure over the folds."""

    mean: float
    deviation: float


@dataclass(frozen=True)
class FrontSystem:
    """A saved system of the front. Its size is without base rules; `scores` are by rows first."""

    system: Any = field(repr=False)
    file: str
    rules: int
    conditions: int
    scores: Stages = field(repr=False)


def fold_numbers(data: Dataset, folds: int, seed: int) -> Ints:
    """A fold for each row, with each class spread evenly. A class's only row gets -1."""
    order = np.random.default_rng(seed).permutation(len(data))
    if data.labels:
        classes = data.targets[:, 0].astype(np.int64)
        order = order[np.bincount(classes)[classes[order]] > 1]
        order = order[np.argsort(classes[order], kind="stable")]
    numbers = np.full(len(data), -1)
    numbers[order] = np.arange(len(order)) % folds
    return numbers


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
