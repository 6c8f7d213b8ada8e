"""What a candidate pays for being complex or far from its start.

The charges are in the units of a log-likelihood and are shared among the rows. So a few noisy
rows support only a few rules and small moves, while many rows or exact ones support more.
"""

from typing import NamedTuple

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.engine import Engine
from fmltool.engine.compiling import compiled
from fmltool.learning.genetic.genome import Genome
from fmltool.learning.genetic.rule_genes import RuleTable
from fmltool.learning.genetic.rule_operators import count_conditions, is_live

_MOST_TRACED = 2_000_000
_IDLE_RULE = 0.01


class Tariff(NamedTuple):
    rule: float
    condition: float
    conclusion: float  # for changing an author's
    drop: float  # for dropping an author's rule
    usual_move: float  # the share of a gene's freedom that costs 1


# A system from the data is kept from overfitting by `smoothing`, and has no author to respect.
_BUILT = Tariff(rule=1.5, condition=0.5, conclusion=0.0, drop=0.0, usual_move=1.0)
_AUTHORED = Tariff(rule=5.0, condition=1.5, conclusion=2.0, drop=5.0, usual_move=0.7)


class Charges(NamedTuple):
    tariff: Tariff
    start: Floats
    genes: Ints  # those that are held near their start
    stiffnesses: Floats  # for each of them, the charge for a move of 1, which grows as its square
    rules: Floats  # the charge for each rule while it is live


def charges_for(genome: Genome) -> Charges:
    tariff = _BUILT if genome.scope.built else _AUTHORED
    freedoms, rules = genome.terms.freedoms * (genome.terms.steps > 0), genome.rules
    authored_weights = rules.may_weigh & ~rules.is_open
    freedoms[rules.weights[authored_weights]] = rules.full_weights[authored_weights]
    held = np.flatnonzero(freedoms)
    stiffnesses = (tariff.usual_move * freedoms[held]) ** -2.0
    for_rules = np.where(rules.is_open, tariff.rule, -tariff.drop)
    return Charges(tariff, genome.start, held, stiffnesses, for_rules)


def for_pruning(charges: Charges, genome: Genome, rows: Floats) -> Charges:
    """Charges under which an author's rule must earn its place, if the rows can judge it."""
    if genome.scope.built:
        return charges
    system = genome.system
    strengths = Engine(system).trace(rows[: max(_MOST_TRACED // len(system.rules), 1)]).strengths
    well_suited = (strengths > 0) & (strengths >= 0.7 * strengths.max(axis=0))
    is_tested = well_suited.sum(axis=1) >= 2
    must_earn = [origin is not None and is_tested[origin] for origin in genome.pool.origins]
    return charges._replace(rules=np.where(must_earn, _IDLE_RULE, charges.rules))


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
                total += charges.tariff.condition * count_conditions(genes, rules, rule)
            else:
                for gene in rules.choices[rule]:
                    if gene >= 0 and genes[gene] != charges.start[gene]:
                        total += charges.tariff.conclusion
        totals[candidate] = total


add_up = compiled(_add_up)
