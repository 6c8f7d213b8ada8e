"""How long to search when the user does not say.

The answer depends on the system and the rows, and never on the clock, so that a seed gives the
same result on every machine.
"""

from dataclasses import dataclass

import numpy as np

from fmltool.learning.genetic.objectives import TableObjective
from fmltool.learning.genetic.options import GeneticOptions
from fmltool.learning.genetic.refinement import MOST_GENES
from fmltool.model import Defuzzifier, FuzzySystem, FuzzyVariable, Output, Singleton, SNorm, TNorm

_NANOSECONDS = 4.5e9  # for breeding on up to 1,000 rows
_POPULATIONS = (24, 96)
_GENERATIONS = (10, 1000)
_WANTED_GENERATIONS = 200  # a smaller population is better than fewer generations than this
_POLISHING_SHARE = 0.25
_POLISHING_STEPS = (1, 15)


@dataclass(frozen=True)
class Effort:
    population: int
    generations: int


def effort_for_loss(options: GeneticOptions) -> Effort:
    """A simulation is far slower than a table, and nothing tells how much."""
    generations = 60 if options.generations is None else options.generations
    return Effort(options.population or 32, generations)


def effort_for_table(options: GeneticOptions, objective: TableObjective) -> Effort:
    candidates = _affordable_candidates(objective)
    population = int(np.clip(candidates // _WANTED_GENERATIONS, *_POPULATIONS))
    generations = int(np.clip(candidates // population, *_GENERATIONS))
    return Effort(
        options.population or population,
        generations if options.generations is None else options.generations,
    )


def polishing_steps(objective: TableObjective) -> int:
    """How many steps of refinement the winner gets on all rows."""
    genome = objective.genome
    genes = int(np.count_nonzero(genome.terms.steps) + np.count_nonzero(genome.rules.may_weigh))
    steps = _POLISHING_SHARE * _affordable_candidates(objective) / min(genes + 1, MOST_GENES)
    return int(np.clip(steps, *_POLISHING_STEPS))


def _affordable_candidates(objective: TableObjective) -> float:
    genome = objective.genome
    a_row = _nanoseconds_a_row(genome.system) + 0.3 * np.count_nonzero(genome.rules.is_open)
    a_candidate = 8000 + 3 * len(genome.start) + len(objective.data) * a_row
    return float(_NANOSECONDS * max(objective.given / 1000, 1) ** 0.5 / a_candidate)


def _nanoseconds_a_row(system: FuzzySystem) -> float:
    """A rough guess at what one row costs the engine."""
    conditions = sum(len(rule.conditions) for rule in system.rules)
    terms = sum(len(variable.terms) for variable in system.inputs)
    return 4 + 0.06 * conditions + 0.4 * terms + sum(_of_output(o, system) for o in system.outputs)


def _of_output(output: Output, system: FuzzySystem) -> float:
    if not isinstance(output, FuzzyVariable):
        return len(output.terms) * (1 + 0.1 * len(system.inputs))
    shapes = [term.shape for term in output.terms]
    if all(isinstance(shape, Singleton) for shape in shapes):
        return 2 * len(shapes)
    activations = {base.activation for base in system.rule_bases}
    adds_up = output.accumulation in (SNorm.SUM, SNorm.BSUM) and activations == {TNorm.PROD}
    if output.accumulation != SNorm.MAX and not adds_up:
        return 200 * len(system.rules)  # each firing is a curve of its own
    is_classic = output.defuzzifier == Defuzzifier.COG and activations == {TNorm.MIN}
    is_straight = all(term.straight for term in output.terms)
    return len(shapes) * (3 if is_classic and is_straight else 60)
