"""Local search on one candidate: Gauss-Newton steps, pruning, and rounding.

Evolution is good at choosing rules but slow at moving many numbers together. The Jacobian comes
from finite differences, one shifted copy for each gene, so this works for any system.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.errors import LearningError
from fmltool.learning.genetic.constraints import still_holds
from fmltool.learning.genetic.fitness import Objective, TableObjective
from fmltool.learning.genetic.genome import Genome, project_all
from fmltool.learning.genetic.rule_genes import differs, is_valid_rule
from fmltool.learning.genetic.settings import LIGHTEST, MOST_REFINED_GENES
from fmltool.learning.variables import shorten

_DIFFERENCE = 0.02  # of a step; wide enough to see past the kinks of min and max
_STEP_LENGTHS = np.array([2, 1, 0.5, 0.2, 0.05])
_MOST_SLOPES = 20_000_000
_ACTIVE_SET_ROUNDS = 3
_DIGITS = range(3, 13)
_MOST_EDITS = 400


class Refiner:
    """Damped Gauss-Newton steps within the constraints. The damping adapts from step to step."""

    def __init__(self, objective: TableObjective, random: np.random.Generator) -> None:
        self._objective, self._genome, self._random = objective, objective.genome, random
        rules = self._genome.rules
        self._steps = self._genome.terms.steps.copy()
        self._steps[rules.weights] = rules.full_weights * rules.may_weigh
        self._lightest = np.zeros(len(self._steps))
        self._lightest[rules.weights] = LIGHTEST * rules.full_weights
        self._damping = 30.0
        self.work = min(int(np.count_nonzero(self._steps)) + 1, MOST_REFINED_GENES)
        """About how many candidates one step scores."""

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
        most = int(np.clip(_MOST_SLOPES // self._objective.wanted.size, 8, MOST_REFINED_GENES))
        if len(moving) > most:
            moving = np.sort(self._random.choice(moving, most, replace=False))
        return moving, moving[self._lightest[moving] > 0]

    def _direction(self, genes: Floats, moving: Ints) -> Floats:
        """The move that minimises the linearised cost; it is worked out in units of steps."""
        steps = self._steps[moving]
        normals, slacks = self._constraints_on(genes, moving)
        slopes, residuals = self._jacobian(genes, moving, _free_differences(normals, slacks))
        objective = self._objective
        squares = float(residuals @ residuals) + objective.floor * len(residuals)
        stiffnesses = objective.criteria.penalty.stiffnesses[moving] * steps**2
        moved = (genes[moving] - self._genome.start[moving]) / steps
        curvature = (slopes @ slopes.T) * (objective.sample_size / squares)
        curvature[np.diag_indices(len(moving))] += stiffnesses + self._damping
        descent = -(slopes @ residuals) * (objective.sample_size / squares) - stiffnesses * moved
        return _solve_within(curvature, descent, normals, slacks) * steps

    def _constraints_on(self, genes: Floats, moving: Ints) -> tuple[Floats, Floats]:
        """A move m keeps the constraints where `normals @ m + slacks ≥ 0`."""
        constraints = self._genome.terms.constraints
        columns = np.full(len(genes), -1)
        columns[moving] = np.arange(len(moving))
        is_moving = (columns[constraints.addresses] >= 0) & (constraints.weights != 0)
        rows = np.flatnonzero(is_moving.any(axis=1) & np.isfinite(constraints.margins))
        addresses, weights = constraints.addresses[rows], constraints.weights[rows]
        slacks = (
            (weights * genes[addresses]).sum(axis=1)
            + constraints.offsets[rows]
            - constraints.margins[rows]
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

    def _jacobian(self, genes: Floats, moving: Ints, differences: Floats) -> tuple[Floats, Floats]:
        """Genes × residuals, and the residuals themselves."""
        shifted = np.tile(genes, (len(moving) + 1, 1))
        shifted[np.arange(len(moving)), moving] += differences * self._steps[moving]
        table = self._objective.residuals(shifted)
        slopes = table[:-1]
        slopes -= table[-1]
        slopes *= np.divide(1, differences, out=np.zeros(len(differences)), where=differences != 0)[
            :, np.newaxis
        ]
        return slopes, table[-1]

    def _best_along(self, genes: Floats, moving: Ints, weights: Ints, direction: Floats) -> Floats:
        terms = self._genome.terms
        trials = np.tile(genes, (len(_STEP_LENGTHS) + 1, 1))
        trials[:-1, moving] += _STEP_LENGTHS[:, np.newaxis] * np.nan_to_num(direction)
        trials[:-1, weights] = trials[:-1, weights].clip(self._lightest[weights], 1)
        parents = np.tile(genes, (len(trials), 1))
        project_all(trials, parents, terms.table, terms.constraints)
        trials = self._genome.conformed(trials, parents)
        best = int(np.argmin(np.nan_to_num(self._objective.score(trials).costs, nan=np.inf)))
        length = _STEP_LENGTHS[best] if best < len(_STEP_LENGTHS) else _STEP_LENGTHS[-1]
        self._damping = float(np.clip(self._damping / (2 * length), 1e-3, 1e4))
        return np.asarray(trials[best])


def _free_differences(normals: Floats, slacks: Floats) -> Floats:
    """For each gene, a difference in a direction that no constraint blocks, or 0."""
    is_tight = slacks < _DIFFERENCE
    room_after = slacks[is_tight, np.newaxis] + _DIFFERENCE * np.multiply.outer(
        [1, -1], normals[is_tight]
    )
    up, down = np.asarray((room_after >= -1e-12).all(axis=1))
    return np.where(up, _DIFFERENCE, np.where(down, -_DIFFERENCE, 0.0))


def _solve_within(curvature: Floats, descent: Floats, normals: Floats, slacks: Floats) -> Floats:
    """Solve, then hold each broken constraint by a quadratic penalty, and repeat."""
    stiffness = 100 * curvature.diagonal().max()
    held = np.zeros(len(slacks), np.bool_)
    for _ in range(_ACTIVE_SET_ROUNDS):
        move = np.linalg.solve(curvature, descent)
        broken = (normals @ move + slacks < 0) & ~held
        if not broken.any():
            break
        held |= broken
        curvature += stiffness * normals[broken].T @ normals[broken]
        descent -= stiffness * normals[broken].T @ slacks[broken]
    return np.asarray(move)


def keep_needed_rules(genome: Genome, objective: Objective) -> None:
    """Forbid dropping the rules that keep the start's coverage; of equivalent ones, the best."""
    rules, origins = genome.rules, genome.pool.origins
    if genome.scope.from_data:
        return
    authored = {n: rule for n, rule in enumerate(origins) if rule is not None and rules.may_drop[n]}
    redundant = [n for n, rule in authored.items() if genome.coverage.is_redundant(rule)]
    rules.may_drop[list(authored)] = False
    for number in _least_missed_first(genome, objective, genome.start, redundant):
        rules.may_drop[number] = genome.coverage.release(authored[number])


def drop_surplus_rules(genome: Genome, objective: Objective) -> tuple[Floats, int]:
    """The start without the rules that are missed least, and how many of them coverage needed."""
    genes, rules, needed = genome.start.copy(), genome.rules, 0
    while (surplus := len(live := genome.live_rules(genes)) - rules.most_live) > 0:
        droppable = live[rules.may_drop[live]].tolist()
        if len(droppable) < surplus:
            raise LearningError(
                f"cannot come down to {rules.most_live} rules: "
                f"{len(live) - len(droppable)} may not be dropped",
                hint="allow more rules, freeze fewer, or let rules be tuned",
            )
        order, count = _least_missed_first(genome, objective, genes, droppable), -(-surplus // 4)
        released = (n for n in order if genome.coverage.release(genome.pool.origins[n] or 0))
        if not (dropped := list(islice(released, count))):
            dropped = order[:count]
            needed += count
            for number in dropped:
                genome.coverage.forget(genome.pool.origins[number] or 0)
        genes[rules.weights[dropped]] = 0
    return genes, needed


def _least_missed_first(
    genome: Genome, objective: Objective, genes: Floats, rules: list[int]
) -> list[int]:
    errors = []
    for first in range(0, len(rules), 64):
        weights = genome.rules.weights[rules[first : first + 64]]
        trials = np.tile(genes, (len(weights), 1))
        trials[np.arange(len(weights)), weights] = 0
        errors += objective.score(trials).errors.tolist()
    return [rules[place] for place in np.argsort(errors, kind="stable")]


class _Edit(NamedTuple):
    """New values for the genes of one term, of `variable`, or of one `rule`."""

    genes: Ints
    values: Floats
    variable: int | None = None
    rule: int | None = None


def undo_idle_changes(genome: Genome, objective: Objective, genes: Floats) -> Floats:
    """Put back each term and rule whose change does not lower the cost."""
    return _edited_if_harmless(genome, objective, genes, _undoings(genome, genes))


def drop_idle_rules(genome: Genome, objective: Objective, genes: Floats) -> Floats:
    rules = genome.rules
    live = (rule for rule in genome.live_rules(genes).tolist() if rules.may_drop[rule])
    drops = (_Edit(rules.weights[[rule]], np.zeros(1), rule=rule) for rule in live)
    return _edited_if_harmless(genome, objective, genes, drops)


def _undoings(genome: Genome, genes: Floats) -> Iterator[_Edit]:
    rules, terms, start = genome.rules, genome.terms.table, genome.start
    for rule, weight in enumerate(rules.weights):
        if differs(genes, start, rules, rule) or genes[weight] != start[weight]:
            own = genome.genes_of_rule(rule)
            yield _Edit(own, start[own], rule=rule)
    for (first, stop), variable in zip(terms.genes, terms.variables, strict=True):
        if (genes[first:stop] != start[first:stop]).any():
            yield _Edit(np.arange(first, stop), start[first:stop], variable=variable)


def _edited_if_harmless(
    genome: Genome, objective: Objective, genes: Floats, offers: Iterator[_Edit]
) -> Floats:
    """Try all edits at once, each on its own, and then make those that passed one by one."""
    edits = list(islice(offers, _MOST_EDITS))
    trials = [_edited(genome, genes, edit) for edit in edits]
    cost, *costs = objective.score(np.array([genes, *trials])).costs
    for edit in compress(edits, np.array(costs) <= cost):
        trial = _edited(genome, genes, edit)
        (cost_now,) = objective.score(trial[np.newaxis]).costs
        if cost_now <= cost:
            genes, cost = trial, cost_now
    return genes


def _edited(genome: Genome, genes: Floats, edit: _Edit) -> Floats:
    """The candidate as it is, if the edit would break a constraint."""
    trial = genes.copy()
    trial[edit.genes] = edit.values
    trial = genome.conformed(trial[np.newaxis], genes, push=False)[0]
    if edit.variable is not None and not still_holds(
        trial, genome.terms.constraints, edit.variable
    ):
        return genes
    return trial if edit.rule is None or is_valid_rule(trial, genome.rules, edit.rule) else genes


def with_short_numbers(genome: Genome, objective: Objective, genes: Floats) -> Floats:
    """Round the changed numbers to as few digits as leave the error about as it is."""
    start_error, error = objective.score(np.array([genome.start, genes])).errors
    gain = max(start_error - error, 0) if np.isfinite(start_error) else abs(error)
    tolerance = 0.002 * min(abs(error), 10 * gain) + 1e-4 * gain
    for digits in _DIGITS:
        rounded = _rounded(genome, genes, digits)
        if objective.score(rounded[np.newaxis]).errors[0] <= error + tolerance:
            return rounded
    return genes


def _rounded(genome: Genome, genes: Floats, digits: int) -> Floats:
    """A variable whose constraints would break at these digits gets more."""
    rounded, changed = genes.copy(), genes != genome.start
    for variable in range(len(genome.terms.variables)):
        own = genome.genes_of_variable(variable)
        own = own[changed[own]]
        for enough in range(digits, _DIGITS.stop):
            rounded[own] = [_short_gene(genome, genes, gene, enough) for gene in own]
            if still_holds(rounded, genome.terms.constraints, variable):
                break
        else:
            rounded[own] = genes[own]
    for gene, full in zip(genome.rules.weights, genome.rules.full_weights, strict=True):
        if changed[gene]:
            rounded[gene] = shorten(genes[gene], 0.99 * full, digits - 1)
    return np.asarray(genome.conformed(rounded[np.newaxis], genes, push=False)[0])


def _short_gene(genome: Genome, genes: Floats, gene: int, digits: int) -> float:
    if gene in genome.terms.rates:
        return 1 / shorten(1 / genes[gene], abs(1 / genes[gene]), digits)
    return shorten(genes[gene], genome.terms.precisions[gene], digits)
