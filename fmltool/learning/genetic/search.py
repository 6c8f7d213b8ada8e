"""One run of the genetic algorithm: the toolbox, and what is done with its champion."""

from dataclasses import dataclass

import numpy as np
from deap import base

from fmltool.common.arrays import Floats
from fmltool.errors import LearningError
from fmltool.learning.genetic.effort import Effort
from fmltool.learning.genetic.evolution import (
    Breeder,
    Champion,
    Cost,
    Population,
    evolve,
    mutation_wheel,
    spin_roulette,
    survivors,
)
from fmltool.learning.genetic.genome import Genome
from fmltool.learning.genetic.objectives import Objective
from fmltool.learning.genetic.options import GeneticOptions
from fmltool.learning.genetic.refinement import Refiner
from fmltool.learning.task import Progress


@dataclass(frozen=True)
class Search:
    """Candidates breed by `objective`. A `referee` has rows of its own, and a say in who wins."""

    genome: Genome
    objective: Objective
    options: GeneticOptions
    random: np.random.Generator
    refiner: Refiner | None = None
    referee: Objective | None = None

    def run(self, effort: Effort, progress: Progress) -> Floats:
        """The genes of the winner."""
        if not mutation_wheel(self.genome)[-1]:
            raise LearningError(
                "there is nothing to tune", hint="freeze less, or let more parts be tuned"
            )
        breeder = Breeder(self.genome, self.objective, self.options, self.random)
        toolbox = base.Toolbox()
        toolbox.register("select", spin_roulette, couples=effort.population, random=self.random)
        toolbox.register("mate", breeder.mate)
        toolbox.register("mutate", breeder.mutate)
        toolbox.register("evaluate", Population.scored, self.objective)
        toolbox.register("survive", survivors, size=effort.population)
        toolbox.register("refine", self._refined, breeder)
        toolbox.register("judge", self._champion)

        size = effort.population if effort.generations else 1
        first = toolbox.evaluate(breeder.first_generation(self.genome.start, size))
        hall_of_fame = evolve(toolbox, toolbox.survive(first, first), effort.generations, progress)
        return np.asarray(hall_of_fame[0].genes)

    def _refined(self, breeder: Breeder, population: Population) -> Population:
        best = population.genes[0]
        if self.refiner:
            best = self.refiner.improve(best)
        breeder.learn_from(best)
        return Population.scored(self.objective, best[np.newaxis])

    def _champion(self, population: Population) -> Champion:
        cost = population.costs[0]
        if self.referee:
            cost = (cost + self.referee.score(population.genes[:1]).costs[0]) / 2
        return Champion(population.genes[0], Cost((cost,)))
