"""Choosing the number of rules by cross-validation."""

import math

import numpy as np

from fmltool.learning.nefclass.gaussian.descent import GOALS, descend
from fmltool.learning.nefclass.gaussian.network import relative
from fmltool.learning.nefclass.gaussian.rows import Rows, powers_of
from fmltool.learning.nefclass.gaussian.start import from_clusters
from fmltool.learning.nefclass.samples import Samples, affordable_rules
from fmltool.learning.task import Progress

_RULES_A_CLASS = (1, 2, 3, 5, 8, 12)
_MOST_RULES = 320
_MOST_ROWS = 6000
_ROWS_TO_JUDGE_ON = 1500
_FOLDS = 4
_STEPS = 30
_PATIENCE = 3
_RELATIVE_GAIN, _ABSOLUTE_GAIN = 0.02, 0.001
"""By how much each step up in size must lower the error."""


def enough_rules(rows: Rows, random: np.random.Generator, progress: Progress) -> int:
    """The smallest number of rules that more rules do not clearly beat on unseen rows."""
    classes = len(rows.sizes)
    most = min(_MOST_RULES, len(rows), affordable_rules(rows))
    counts = [each * classes for each in _RULES_A_CLASS if each * classes <= most]
    if len(counts) < 2:
        return classes
    splits = _splits(rows.at_most(_MOST_ROWS, random), random)
    merits: list[float] = []
    for step, count in enumerate(counts):
        error = sum(_error(train, judged, count, random) for train, judged in splits)
        error /= sum(len(judged) for _, judged in splits)
        merits.append(error * (1 + _RELATIVE_GAIN * step) + _ABSOLUTE_GAIN * step)
        if progress.stopped or step - np.argmin(merits) >= _PATIENCE:
            break
    return counts[np.argmin(merits)]


def _splits(samples: Samples, random: np.random.Generator) -> list[tuple[Rows, Samples]]:
    """Rows to train on and rows to judge on. The only row of a class is never held out."""
    folds = np.where(samples.sizes[samples.classes] > 1, samples.places(random) % _FOLDS, -1)
    wanted = min(_FOLDS, math.ceil(_ROWS_TO_JUDGE_ON * _FOLDS / len(samples)))
    held_out = [folds == fold for fold in range(wanted)]
    return [(Rows.of(samples.take(~held)), samples.take(held)) for held in held_out if held.any()]


def _error(train: Rows, judged: Samples, count: int, random: np.random.Generator) -> float:
    """The Brier score, summed: on few rows it is steadier than a count of mistakes."""
    network = from_clusters(train, count, random)
    network = descend(network, train, GOALS["cross-entropy"], _STEPS, lambda _: True)
    strengths = relative(network.log_strengths(powers_of(train.standard(judged.inputs))))
    shares = network.class_scores(strengths, len(train.sizes)) / strengths.sum(axis=0)
    shares[judged.classes, np.arange(len(judged))] -= 1
    return float(np.vdot(shares, shares)) / 2
