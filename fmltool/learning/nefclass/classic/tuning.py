"""NEFClass's heuristic: row by row, each firing rule moves the triangle that limits it."""

from collections.abc import Callable

import numpy as np

from fmltool.checks.coverage import find_covered, find_gaps
from fmltool.common.arrays import Floats
from fmltool.learning.nefclass.classic.network import Partitions, judged, variable_of
from fmltool.learning.nefclass.layout import RuleTable
from fmltool.learning.nefclass.samples import Samples
from fmltool.learning.rounding import shorten

LEARNING_RATE = 0.05
_ROWS_A_PASS = 200
_PATIENCE = 5


def tuned(
    partitions: Partitions,
    rules: RuleTable,
    samples: Samples,
    passes: int,
    random: np.random.Generator,
    go_on: Callable[[float], bool],
) -> Partitions:
    """The best partitions of all passes: the heuristic follows no gradient, and can do harm."""
    best, (least_cost, missed), last_gain = partitions, judged(partitions, rules, samples), 0
    for number in range(passes):
        moving = Partitions(partitions.corners.copy())
        for row in random.permutation(len(samples))[:_ROWS_A_PASS]:
            learn_row(moving, rules, samples.inputs[row], samples.classes[row])
        partitions = Partitions(np.array(list(map(_allowed, partitions.corners, moving.corners))))
        cost, now_missed = judged(partitions, rules, samples)
        if cost < least_cost:
            best, least_cost, missed, last_gain = partitions, cost, now_missed, number
        if not go_on(missed) or number - last_gain >= _PATIENCE:
            break
    return best


def learn_row(partitions: Partitions, rules: RuleTable, values: Floats, target: int) -> None:
    degrees = partitions.degrees(values[None])[np.arange(len(values)), rules.picks, 0]
    strengths = degrees.min(axis=1)
    scores = np.zeros(rules.classes.max() + 1)
    np.maximum.at(scores, rules.classes, strengths)
    errors = strengths * (1 - strengths) * ((rules.classes == target) - scores[rules.classes])
    for rule in np.flatnonzero(errors):
        column = degrees[rule].argmin()
        _move(partitions.corners[column], rules.picks[rule, column], values[column], errors[rule])


def _move(corners: Floats, term: int, value: float, error: float) -> None:
    """Widen a term and pull it towards the value or, for a negative error, do the opposite.

    The step is refused if a corner would pass its own neighbour, or its like in the next term.
    """
    left, peak, right = corners[term].tolist()
    start, end, last = corners[0, 0], corners[-1, 2], len(corners) - 1
    widening = LEARNING_RATE * error * (right - left)
    shift = widening if value > peak else -widening
    moved = (
        start if term == 0 else left + shift - widening,
        peak + shift,
        end if term == last else right + shift + widening,
    )
    corners[term] = moved
    if not _in_order(corners):
        corners[term] = left, peak, right


def _in_order(corners: Floats) -> bool:
    return bool((corners[:, 1:] > corners[:, :-1]).all() and (corners[1:] > corners[:-1]).all())


def _allowed(old: Floats, new: Floats) -> Floats:
    """One input's corners, with each term's move if that opens no gap and covers no term."""
    corners, moved = old, np.flatnonzero((old != new).any(axis=1))
    new = with_short_numbers(new) if len(moved) else new
    for term in moved:
        trial = corners.copy()
        trial[term] = new[term]
        variable = variable_of("", trial)
        if _in_order(trial) and not find_gaps(variable) and not find_covered(variable):
            corners = trial
    return corners


def with_short_numbers(corners: Floats) -> Floats:
    """One input's corners as numbers that are short enough to read."""
    span = corners[-1, 2] - corners[0, 0]
    return np.array([[shorten(x, span, digits=4) for x in term] for term in corners])
