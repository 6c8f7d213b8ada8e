"""Making a tuned candidate fit to read: no change that does not matter, and short numbers."""

from collections.abc import Iterator
from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.engine.compiling import compiled
from fmltool.learning.genetic.constraints import still_holds
from fmltool.learning.genetic.genome import Genome
from fmltool.learning.genetic.objectives import Objective
from fmltool.learning.genetic.rule_operators import differs, is_sound
from fmltool.learning.rounding import shorten

NO_GAIN = "found nothing better than the start"

_is_sound = compiled(is_sound)

_DIGITS = range(3, 13)
_MOST_EDITS = 400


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
    if edit.variable is not None and not still_holds(trial, genome.terms.limits, edit.variable):
        return genes
    return trial if edit.rule is None or _is_sound(trial, genome.rules, edit.rule) else genes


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
