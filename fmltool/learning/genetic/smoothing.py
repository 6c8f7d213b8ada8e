"""Made-up rows between those of a small table, which keep a system from fitting its noise.

A few hundred rows leave much of the input space empty, and there a tuned rule base can say
anything. So a Gaussian process is fitted to the table, and its answers near the rows are learned
along with them. Each counts for less where the process is unsure compared with the table's noise,
so exact data is left to speak for itself.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.optimize import minimize

from fmltool.common.arrays import Floats
from fmltool.learning.blas import one_blas_thread
from fmltool.learning.genetic.objectives import Guesses
from fmltool.learning.task import Dataset

_COUNT = 600
_SPREAD = 0.25  # of a made-up row around a real one, in standard deviations
_MOST_PROCESSES = 6
_ROWS_FOR_SCALES = 400
_SCALE_STEPS = 25
_LOG_BOUNDS = (-12.0, 5.0)


def guess_between(data: Dataset, stride: int, random: np.random.Generator) -> Guesses:
    """With a stride, several processes each see a thinned table, and their answers are pooled."""
    # The next run of a log lies further from this one than a new row does from its neighbours.
    nearby = _rows_near(data.inputs, _SPREAD if stride == 1 else 2 * _SPREAD, random)
    firsts = range(0, stride, -(-stride // _MOST_PROCESSES))
    # SciPy brings a linear algebra library of its own, which an earlier limit may not know of.
    with one_blas_thread():
        each = [_answer(data.take(slice(first, None, stride)), nearby, random) for first in firsts]
    answers, trust = (np.mean(part, axis=0) for part in zip(*each, strict=True))
    return Guesses(replace(data, inputs=nearby, targets=answers), trust * np.sqrt(len(each)))


def _answer(data: Dataset, nearby: Floats, random: np.random.Generator) -> tuple[Floats, Floats]:
    """One process's answers, and how far each can be trusted."""
    known, asked = _evened(data.inputs, data.inputs), _evened(nearby, data.inputs)
    trend, trend_nearby = _trend(data, nearby)
    spread = (data.targets - trend).std(axis=0) + 1e-300
    targets = (data.targets - trend) / spread
    loudness = _loudness(trend, targets)
    some = random.permutation(len(data))[:_ROWS_FOR_SCALES]
    *rates, signal, noise = np.exp(_likeliest_scales(known[some], targets[some], loudness[some]))
    known, asked = known * rates, asked * rates

    factor = np.linalg.cholesky(signal * _matern(known, known)[0] + np.diag(noise * loudness))
    links = solve_triangular(factor, signal * _matern(known, asked)[0], lower=True)
    answers = trend_nearby + spread * (links.T @ solve_triangular(factor, targets, lower=True))
    doubt = np.maximum(signal - np.square(links).sum(axis=0), 0)
    answers = answers.clip(data.targets.min(axis=0), data.targets.max(axis=0))
    return answers, np.sqrt(noise / (noise + doubt))


def _rows_near(rows: Floats, spread: float, random: np.random.Generator) -> Floats:
    """Differences between rows keep the columns' correlations; each value is one that occurs."""
    centre, one, other = rows[random.integers(len(rows), size=(3, _COUNT))]
    apart = random.normal(size=centre.shape) * rows.std(axis=0)
    moved = centre + spread * (0.6 * (one - other) + 0.5 * apart)
    for column, values in zip(moved.T, map(np.unique, rows.T), strict=True):
        column[:] = values[np.searchsorted((values[:-1] + values[1:]) / 2, column)]
    return np.asarray(moved)


def _trend(data: Dataset, others: Floats) -> tuple[Floats, Floats]:
    """A ridge regression's answers on the table and on other rows; the process adds the bends."""
    centre, spread = data.inputs.mean(axis=0), data.inputs.std(axis=0)
    known, asked = ((rows - centre) / np.where(spread, spread, 1) for rows in (data.inputs, others))
    mean, ridge = (
        data.targets.mean(axis=0),
        len(centre) * np.eye(len(centre)),
    )
    slopes = np.linalg.solve(known.T @ known + ridge, known.T @ (data.targets - mean))
    return mean + known @ slopes, mean + asked @ slopes


def _loudness(trend: Floats, misses: Floats) -> Floats:
    """Each row's share of the noise, which often grows with the target."""
    level = trend[:, :1] - trend[:, :1].mean()
    sizes = np.abs(misses).mean(axis=1)
    rise = level @ np.linalg.lstsq(level, sizes)[0] / (sizes.mean() + 1e-300)
    loudness = np.maximum(1 + rise, 0.4) ** 2
    return np.asarray(loudness / loudness.mean())


def _evened(rows: Floats, known: Floats) -> Floats:
    """Halfway between values and their ranks, from 0 to 1, which evens out a skewed column."""
    evened = np.empty(rows.shape)
    for column, values in enumerate(np.sort(known, axis=0).T):
        ranks = np.searchsorted(np.unique(values), rows[:, column]) / len(np.unique(values))
        evened[:, column] = (ranks + (rows[:, column] - values[0]) / (np.ptp(values) or 1)) / 2
    return evened


def _matern(rows: Floats, others: Floats) -> tuple[Floats, Floats]:
    """The Matérn 5/2 covariance, and its derivative by the squared distance."""
    squares = np.square(rows).sum(axis=1)[:, None] + np.square(others).sum(axis=1)
    distances = np.sqrt(np.maximum(squares - 2 * rows @ others.T, 0))
    decay = np.exp(-distances)
    return (1 + distances + distances**2 / 3) * decay, (1 + distances) * decay / -6


def _likeliest_scales(rows: Floats, targets: Floats, loudness: Floats) -> Floats:
    """The logs of each input's rate of change, of the signal's variance and of the noise's."""
    count, width = targets.shape
    usual = np.append(np.full(rows.shape[1], np.log(4 / np.sqrt(rows.shape[1]))), [0, -2])
    pull = np.append(np.full(rows.shape[1], 0.5), [0.25, 0.1])

    def surprise(logs: Floats) -> tuple[float, Floats]:
        scaled, (signal, noise) = rows * np.exp(logs[:-2]), np.exp(logs[-2:])
        covariance, slopes = _matern(scaled, scaled)
        factor = cho_factor(signal * covariance + np.diag(noise * loudness))
        inverse = cho_solve(factor, np.eye(count))
        solved = inverse @ targets
        value = (targets * solved).sum() / 2 + width * np.log(factor[0].diagonal()).sum()
        by_entry = (width * inverse - solved @ solved.T) / 2
        by_square = by_entry * slopes * signal
        by_rate = 4 * (
            by_square.sum(axis=1) @ scaled**2 - (scaled * (by_square @ scaled)).sum(axis=0)
        )
        gradient = [
            *by_rate,
            signal * (by_entry * covariance).sum(),
            noise * by_entry.diagonal() @ loudness,
        ]
        # A weak pull towards the usual scales settles those that the rows leave open.
        return value + pull @ np.square(logs - usual) / 2, gradient + pull * (logs - usual)

    bounds, options = [_LOG_BOUNDS] * len(usual), {"maxfun": _SCALE_STEPS}
    return np.asarray(minimize(surprise, usual, jac=True, bounds=bounds, options=options).x)
