"""What a candidate pays for being complex or far from its start.

The charges are in the units of a log-likelihood and are shared among the rows. So a few noisy
rows support only a few rules and small moves, while many rows or exact ones support more.
"""

from typing import NamedTuple

import numpy as np

from fmltool.arrays import Bools, Floats, Ints
from fmltool.engine import Engine
from fmltool.engine.compiling import compiled
from fmltool.learning.genetic.genome import Genome
from fmltool.learning.genetic.rule_genes import RuleTable
from fmltool.learning.genetic.rule_operators import count_conditions, is_live

import os

_RULE = float(os.environ.get("KR", 4.0))
_CONDITION = float(os.environ.get("KC", 1.5))
_CONCLUSION = 2.0  # for changing an author's
_USUAL_MOVE = float(os.environ.get("UM", 0.5))  # as a share of a gene's freedom
_MOST_TRACED = 2_000_000


class Charges(NamedTuple):
    start: Floats
    genes: Ints  # those that are held near their start
    stiffnesses: Floats  # for each of them, the charge for a move of 1, which grows as its square
    rules: Floats  # the charge for each rule while it is live
    condition: float = _CONDITION


def charges_for(genome: Genome, rows: Floats) -> Charges:
    freedoms, rules = genome.terms.freedoms * (genome.terms.steps > 0), genome.rules
    authored_weights = rules.may_weigh & ~rules.is_open
    freedoms[rules.weights[authored_weights]] = rules.full_weights[authored_weights]
    held = np.flatnonzero(freedoms)
    # Where the rows say nothing about an author's rule, that is no reason to drop it.
    for_authored = np.where(_is_tested(genome, rows), _RULE / 2, -_RULE)
    return Charges(
        genome.start,
        held,
        (_USUAL_MOVE * freedoms[held]) ** -2.0,
        np.where(rules.is_open, _RULE, for_authored),
    )


def _is_tested(genome: Genome, rows: Floats) -> Bools:
    """For each rule, whether some rows suit it about as well as they suit any rule."""
    system = genome.system
    if genome.scope.built:
        return np.ones(len(genome.pool.origins), np.bool_)
    strengths = Engine(system).trace(rows[: max(_MOST_TRACED // len(system.rules), 1)]).strengths
    well_suited = (strengths > 0) & (strengths >= 0.7 * strengths.max(axis=0))
    is_tested = well_suited.sum(axis=1) >= 2
    return np.array([origin is None or is_tested[origin] for origin in genome.pool.origins])


def _add_up(candidates: Floats, charges: Charges, rules: RuleTable, totals: Floats) -> None:
    for candidate in range(len(candidates)):
        genes, total = candidates[candidate], 0.0
        for k, gene in enumerate(charges.genes):
            total += charges.stiffnesses[k] * (genes[gene] - charges.start[gene]) ** 2
        for rule in range(len(rules.weights)):
            if not is_live(genes, rules, rule):
                continue
            total += charges.rules[rule]
            if rules.is_open[rule]:
                total += charges.condition * count_conditions(genes, rules, rule)
            else:
                for gene in rules.choices[rule]:
                    total += _CONCLUSION * (gene >= 0 and genes[gene] != charges.start[gene])
        totals[candidate] = total


add_up = compiled(_add_up)
