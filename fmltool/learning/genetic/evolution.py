"""The genetic algorithm: draw parents, cross, mutate, and let the best survive."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from deap import base, tools

from fmltool.common.arrays import Floats, Ints
from fmltool.learning.genetic import operators
from fmltool.learning.genetic.chance import throw_dice
from fmltool.learning.genetic.genome import Genome
from fmltool.learning.genetic.objectives import Objective
from fmltool.learning.genetic.operators import Mutation
from fmltool.learning.genetic.options import GeneticOptions
from fmltool.learning.task import Progress

_REFINE_EVERY = 15
_FIRST_MUTATIONS = 3


class Cost(base.Fitness):  # type: ignore[misc]
    weights = (-1.0,)


@dataclass(eq=False)
class Champion:
    """The best candidate of a generation, as the hall of fame wants it."""

    genes: Floats
    fitness: Cost = field(default_factory=Cost)


@dataclass(frozen=True)
class Population:
    """Candidates as rows of genes. After `survivors` they are sorted from the lowest cost."""

    genes: Floats
    errors: Floats
    costs: Floats

    @classmethod
    def scored(cls, objective: Objective, genes: Floats) -> Self:
        errors, costs = objective.score(genes)
        return cls(genes, np.fmin(errors, np.inf), np.fmin(costs, np.inf))  # NaN is the worst


def evolve(
    toolbox: Any, population: Population, generations: int, progress: Progress
) -> tools.HallOfFame:
    """Breed for so many generations, or until told to stop."""
    hall_of_fame, logbook = tools.HallOfFame(1), tools.Logbook()
    for generation in range(generations + 1):
        if generation > 0:
            children = toolbox.mutate(toolbox.mate(population, toolbox.select(population)))
            population = toolbox.survive(population, toolbox.evaluate(children))
        is_last = generation == generations or progress.stopped
        if is_last or generation % _REFINE_EVERY == 0:
            if generation > 0 and not progress.stopped:
                population = toolbox.survive(population, toolbox.refine(population))
            hall_of_fame.update([toolbox.judge(population)])
        logbook.record(**_statistics(population.errors))
        progress.record(**logbook[-1], of=generations + 1)
        if is_last:
            break
    return hall_of_fame


def _statistics(errors: Floats) -> dict[str, float]:
    """Candidates whose loss is infinite would hide how the others do."""
    finite = [error for error in errors.tolist() if error < np.inf] or [np.inf]
    return {"best": min(finite), "mean": sum(finite) / len(finite), "worst": max(finite)}


def spin_roulette(population: Population, couples: int, random: np.random.Generator) -> Ints:
    """Draw parents. A slice's width follows the rank, so the scale of the costs does not matter."""
    wheel = np.cumsum(np.arange(len(population.costs), 0, -1))
    stops: Floats = random.random((couples, 2)) * wheel[-1]
    return np.searchsorted(wheel, stops, side="right")


def survivors(parents: Population, children: Population, size: int) -> Population:
    """The lowest costs of both, without twins. The lowest error stays too, so it never rises."""
    costs = np.concatenate([parents.costs, children.costs])
    errors = np.concatenate([parents.errors, children.errors])
    chosen = np.unique(costs, return_index=True)[1][:size]
    if errors[chosen].min() > errors.min():
        chosen = np.append(chosen[: size - 1], errors.argmin())
    genes, is_child = parents.genes.take(chosen, axis=0, mode="clip"), chosen >= len(parents.genes)
    genes[is_child] = children.genes[chosen[is_child] - len(parents.genes)]
    return Population(genes, errors[chosen], costs[chosen])


class Breeder:
    """The compiled operators, with the tables and the random numbers of one run."""

    def __init__(
        self,
        genome: Genome,
        objective: Objective,
        options: GeneticOptions,
        random: np.random.Generator,
    ) -> None:
        self._objective, self._options, self._random = objective, options, random
        self._tables = genome.terms.table, genome.rules, genome.terms.limits
        self._scratch = np.empty(len(genome.start) + len(genome.terms.limits.rooms))
        self._wheel = mutation_wheel(genome)
        self.learn_from(genome.start)

    def learn_from(self, genes: Floats) -> None:
        """Aim the operators at the rows that this candidate gets wrong."""
        self._mistakes = self._objective.mistakes(genes)

    def first_generation(self, start: Floats, size: int) -> Floats:
        """The start, and mutants of it."""
        genes = np.tile(start, (size, 1))
        for _ in range(_FIRST_MUTATIONS):
            self.mutate(genes[1:], rate=0.5)
        return genes

    def mate(self, parents: Population, couples: Ints) -> Floats:
        children = np.empty((len(couples), parents.genes.shape[1]))
        rate, dice = float(self._options.crossover_rate), throw_dice(self._random, len(children))
        operators.cross(
            children,
            parents.genes,
            couples,
            rate,
            *self._tables,
            self._mistakes,
            dice,
            self._scratch,
        )
        return children

    def mutate(self, children: Floats, rate: float | None = None) -> Floats:
        rate = float(self._options.mutation_rate if rate is None else rate)
        dice = throw_dice(self._random, len(children))
        operators.mutate(
            children, rate, self._wheel, *self._tables, self._mistakes, dice, self._scratch
        )
        return children


def mutation_wheel(genome: Genome) -> Floats:
    """The running total of the chances of the mutations that this genome allows."""
    rules = genome.rules
    slices = {
        Mutation.EDGE: (3.0, len(genome.terms.table.movable) > 0),
        Mutation.CONCLUSION: (1.5, rules.may_conclude.any()),
        Mutation.CREATION: (3.0, rules.may_drop.any()),
        Mutation.CONDITION: (2.5 if genome.scope.built else 0.5, rules.is_open.any()),
        Mutation.DROP: (0.5, rules.may_drop.any()),
        Mutation.WEIGHT: (1.0, rules.may_weigh.any()),
    }
    return np.cumsum(
        [width if allowed else 0.0 for width, allowed in map(slices.__getitem__, Mutation)]
    )
