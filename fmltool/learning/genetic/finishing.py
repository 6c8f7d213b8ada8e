"""Making a tuned candidate fit to read: no change that does not matter, and short numbers."""

from collections.abc import Iterator

import numpy as np

from fmltool.arrays import Floats, Ints
from fmltool.learning.genetic.constraints import still_holds
from fmltool.learning.genetic.genome import Genome
from fmltool.learning.genetic.objectives import Objective
from fmltool.learning.genetic.rule_operators import differs, is_sound
from fmltool.learning.rounding import shorten

_DIGITS = range(3, 13)
_MOST_UNDONE = 400


def undo_idle_changes(genome: Genome, objective: Objective, genes: Floats) -> Floats:
    """Put back each term and rule whose change does not lower the cost."""
    changes = list(_changes(genome, genes))[:_MOST_UNDONE]
    trials = [_undone(genome, genes, *change) for change in changes]
    cost, *costs = objective.score(np.array([genes, *trials])).costs
    for change, cost_alone in zip(changes, costs, strict=True):
        if cost_alone <= cost:
            trial = _undone(genome, genes, *change)
            (cost_now,) = objective.score(trial[np.newaxis]).costs
            if cost_now <= cost:
                genes, cost = trial, cost_now
    return genes


def _changes(genome: Genome, genes: Floats) -> Iterator[tuple[Ints, int | None, int | None]]:
    """The genes of each changed part, with the variable or the rule that it belongs to."""
    rules, terms, start = genome.rules, genome.terms.table, genome.start
    for rule, weight in enumerate(rules.weights):
        if differs(genes, start, rules, rule) or genes[weight] != start[weight]:
            yield genome.genes_of_rule(rule), None, rule
    for (first, stop), variable in zip(terms.genes, terms.variables, strict=True):
        if (genes[first:stop] != start[first:stop]).any():
            yield np.arange(first, stop), variable, None


def _undone(
    genome: Genome, genes: Floats, part: Ints, variable: int | None, rule: int | None
) -> Floats:
    trial = genes.copy()
    trial[part] = genome.start[part]
    if variable is not None and not still_holds(trial, genome.terms.limits, variable):
        return genes
    return trial if rule is None or is_sound(trial, genome.rules, rule) else genes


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
            if still_holds(rounded, genome.terms.limits, variable):
                break
        else:
            rounded[own] = genes[own]
    for gene, full in zip(genome.rules.weights, genome.rules.full_weights, strict=True):
        if changed[gene]:
            rounded[gene] = shorten(genes[gene], 0.99 * full, digits - 1)
    return rounded


def _short_gene(genome: Genome, genes: Floats, gene: int, digits: int) -> float:
    if gene in genome.terms.rates:
        return 1 / shorten(1 / genes[gene], abs(1 / genes[gene]), digits)
    return shorten(genes[gene], genome.terms.grains[gene], digits)
