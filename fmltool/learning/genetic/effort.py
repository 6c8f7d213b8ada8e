"""How long to search when the user does not say.

The answer depends on the system and the rows, and never on the clock, so that a seed gives the
same result on every machine.
"""

from dataclasses import dataclass

from fmltool.learning.genetic.options import GeneticOptions
from fmltool.model import Defuzzifier, FuzzySystem, FuzzyVariable, Output, Singleton, SNorm, TNorm

import os

_NANOSECONDS = float(os.environ.get("NS", 5e9))  # for 1,000 rows
_POPULATION = int(os.environ.get("POP", 48))
_MOST_GENERATIONS = 3000


@dataclass(frozen=True)
class Effort:
    population: int
    generations: int


def effort_for_loss(options: GeneticOptions) -> Effort:
    """A simulation is far slower than a table, and nothing tells how much."""
    return Effort(
        options.population or 32, 60 if options.generations is None else options.generations
    )


def effort_for_table(options: GeneticOptions, system: FuzzySystem, rows: int, genes: int) -> Effort:
    population = options.population or _POPULATION
    if options.generations is not None:
        return Effort(population, options.generations)
    budget = _NANOSECONDS * max(rows / 1000, 1) ** 0.5
    a_candidate = 8000 + 3 * genes + rows * nanoseconds_a_row(system)
    return Effort(
        population, min(max(int(budget / a_candidate / _POPULATION), 10), _MOST_GENERATIONS)
    )


def nanoseconds_a_row(system: FuzzySystem) -> float:
    """A rough guess at what one row costs the engine."""
    conditions = sum(len(rule.conditions) for rule in system.rules)
    terms = sum(len(getattr(variable, "terms", ())) for variable in system.inputs)
    return 4 + 0.06 * conditions + 0.4 * terms + sum(_of_output(o, system) for o in system.outputs)


def _of_output(output: Output, system: FuzzySystem) -> float:
    if not isinstance(output, FuzzyVariable):
        return len(output.terms) * (1 + 0.1 * len(system.inputs))
    shapes = [term.shape for term in output.terms]
    if all(isinstance(shape, Singleton) for shape in shapes):
        return 2 * len(shapes)
    is_classic = (
        output.accumulation == SNorm.MAX
        and output.defuzzifier == Defuzzifier.COG
        and all(base.activation == TNorm.MIN for base in system.rule_bases)
    )
    is_straight = all(getattr(shape, "straight", False) for shape in shapes)
    return len(shapes) * (3 if is_classic and is_straight else 100)
