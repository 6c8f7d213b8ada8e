"""Local refinement: damped Gauss-Newton steps on a candidate's numbers, within the limits.

Evolution is good at choosing rules but slow at moving many numbers together. The slopes come
from evaluating one nudged copy for each gene, so this works for any system.
"""

from contextlib import suppress

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.learning.genetic.objectives import TableObjective
from fmltool.learning.genetic.operators import settle_all
from fmltool.learning.genetic.rule_genes import LIGHTEST

_NUDGE = 0.02  # of a step; wide enough to see past the kinks of min and max
_STRIDES = np.array([2, 1, 0.5, 0.2, 0.05])
MOST_GENES = 320  # at a time
_MOST_SLOPES = 20_000_000
_ACTIVE_SET_ROUNDS = 3


class Refiner:
    """Proposes better versions of a candidate, and learns from them how bold to be."""

    def __init__(self, objective: TableObjective, random: np.random.Generator) -> None:
        self._objective, self._genome, self._random = objective, objective.genome, random
        rules, charges = self._genome.rules, objective.setting.charges
        self._steps = self._genome.terms.steps.copy()
        self._steps[rules.weights] = rules.full_weights * rules.may_weigh
        self._stiffnesses = np.zeros(len(self._steps))
        self._stiffnesses[charges.genes] = charges.stiffnesses
        self._lightest = np.zeros(len(self._steps))
        self._lightest[rules.weights] = LIGHTEST * rules.full_weights
        self._damping = 30.0

    def improve(self, genes: Floats) -> Floats:
        """The candidate after one step, or as it is if no step helps."""
        moving, weights = self._moving_genes(genes)
        if len(moving):
            with suppress(np.linalg.LinAlgError):
                return self._best_along(genes, moving, weights, self._direction(genes, moving))
        return genes

    def _moving_genes(self, genes: Floats) -> tuple[Ints, Ints]:
        weights = self._genome.rules.weights
        can_move = self._steps > 0
        can_move[weights] &= genes[weights] > 0
        moving = np.flatnonzero(can_move)
        most = int(np.clip(_MOST_SLOPES // self._objective.wanted.size, 8, MOST_GENES))
        if len(moving) > most:
            moving = np.sort(self._random.choice(moving, most, replace=False))
        return moving, moving[self._lightest[moving] > 0]

    def _direction(self, genes: Floats, moving: Ints) -> Floats:
        """The move that minimises the linearised cost; it is worked out in units of steps."""
        steps = self._steps[moving]
        normals, slacks = self._limits_on(genes, moving)
        slopes, residuals = self._slopes(genes, moving, _free_nudges(normals, slacks))
        objective = self._objective
        squares = float(residuals @ residuals) + objective.floor * len(residuals)
        stiffnesses = self._stiffnesses[moving] * steps**2
        moved = (genes[moving] - self._genome.start[moving]) / steps
        curvature = (slopes @ slopes.T) * (objective.evidence / squares)
        curvature[np.diag_indices(len(moving))] += stiffnesses + self._damping
        descent = -(slopes @ residuals) * (objective.evidence / squares) - stiffnesses * moved
        return _solve_within(curvature, descent, normals, slacks) * steps

    def _limits_on(self, genes: Floats, moving: Ints) -> tuple[Floats, Floats]:
        """A move m keeps the limits where `normals @ m + slacks ≥ 0`."""
        limits = self._genome.terms.limits
        columns = np.full(len(genes), -1)
        columns[moving] = np.arange(len(moving))
        is_moving = (columns[limits.addresses] >= 0) & (limits.weights != 0)
        rows = np.flatnonzero(is_moving.any(axis=1) & np.isfinite(limits.rooms))
        addresses, weights = limits.addresses[rows], limits.weights[rows]
        slacks = (
            (weights * genes[addresses]).sum(axis=1) + limits.offsets[rows] - limits.rooms[rows]
        )
        normals = np.zeros((len(rows), len(moving)))
        row, k = np.nonzero(is_moving[rows])
        normals[row, columns[addresses[row, k]]] = (weights * self._steps[addresses])[row, k]
        weighing = moving[self._lightest[moving] > 0]
        sides = (moving == weighing[:, np.newaxis]) * self._steps[moving]
        normals = np.concatenate([normals, sides, -sides])
        slacks = np.concatenate([slacks, (genes - self._lightest)[weighing], 1 - genes[weighing]])
        lengths = np.abs(normals).max(axis=1, initial=0)
        return normals / lengths[:, np.newaxis], slacks / lengths

    def _slopes(self, genes: Floats, moving: Ints, nudges: Floats) -> tuple[Floats, Floats]:
        """Genes × residuals, and the residuals themselves."""
        nudged = np.tile(genes, (len(moving) + 1, 1))
        nudged[np.arange(len(moving)), moving] += nudges * self._steps[moving]
        table = np.concatenate(list(self._objective.residuals(nudged)))
        slopes = table[:-1]
        slopes -= table[-1]
        slopes *= np.divide(1, nudges, out=np.zeros(len(nudges)), where=nudges != 0)[:, np.newaxis]
        return slopes, table[-1]

    def _best_along(self, genes: Floats, moving: Ints, weights: Ints, direction: Floats) -> Floats:
        terms = self._genome.terms
        trials = np.tile(genes, (len(_STRIDES) + 1, 1))
        trials[:-1, moving] += _STRIDES[:, np.newaxis] * np.nan_to_num(direction)
        trials[:-1, weights] = trials[:-1, weights].clip(self._lightest[weights], 1)
        settle_all(trials, genes, terms.table, terms.limits, np.empty(len(terms.limits.rooms)))
        best = int(np.argmin(np.nan_to_num(self._objective.score(trials).costs, nan=np.inf)))
        stride = _STRIDES[best] if best < len(_STRIDES) else _STRIDES[-1]
        self._damping = float(np.clip(self._damping / (2 * stride), 1e-3, 1e4))
        return np.asarray(trials[best])


def _free_nudges(normals: Floats, slacks: Floats) -> Floats:
    """For each gene, a nudge in a direction that no limit blocks, or 0."""
    is_tight = slacks < _NUDGE
    room_after = slacks[is_tight, np.newaxis] + _NUDGE * np.multiply.outer(
        [1, -1], normals[is_tight]
    )
    up, down = np.asarray((room_after >= -1e-12).all(axis=1))
    return np.where(up, _NUDGE, np.where(down, -_NUDGE, 0.0))


def _solve_within(curvature: Floats, descent: Floats, normals: Floats, slacks: Floats) -> Floats:
    """Solve, then hold each limit that the solution breaks with a stiff spring, and repeat."""
    spring = 100 * curvature.diagonal().max()
    held = np.zeros(len(slacks), np.bool_)
    for _ in range(_ACTIVE_SET_ROUNDS):
        move = np.linalg.solve(curvature, descent)
        broken = (normals @ move + slacks < 0) & ~held
        if not broken.any():
            break
        held |= broken
        curvature += spring * normals[broken].T @ normals[broken]
        descent -= spring * normals[broken].T @ slacks[broken]
    return np.asarray(move)
