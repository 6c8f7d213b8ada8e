"""The evolutionary loop: draw parents, cross, mutate, and let the best survive."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from deap import base, tools

from fmltool.learning.genetic.selection import Population, spin_roulette, survivors
from fmltool.learning.genetic.settings import REFINE_EVERY
from fmltool.learning.task import Generation, Progress


class Cost(base.Fitness):  # type: ignore[misc]
    weights = (-1.0,)


@dataclass(eq=False)
class Individual:
    """A candidate as DEAP's hall of fame keeps it."""

    candidate: Any
    fitness: base.Fitness


def new_toolbox(size: int, random: np.random.Generator) -> base.Toolbox:
    """A toolbox with the two selections. `evolve` needs these operators besides:

    - `mate(population, couples)` and `mutate(children)`, which give candidates,
      and `evaluate(candidates)`; or else `breed(population, couples)`, which does all three;
    - `refine(population)`, which gives a population;
    - `nominate(population)`, which gives individuals for the hall of fame.
    """
    toolbox = base.Toolbox()
    toolbox.register("select", spin_roulette, couples=size, random=random)
    toolbox.register("survive", survivors, size=size)
    toolbox.register("breed", lambda *pair: toolbox.evaluate(toolbox.mutate(toolbox.mate(*pair))))
    return toolbox


def report_to(callback: Callable[[Generation], Any] | None, progress: Progress) -> None:
    """Hand each generation to the user's callback too. A true result ends the run."""
    shown = progress.on_step

    def on_step(step: Generation, of: int) -> None:
        if shown:
            shown(step, of)
        if callback and callback(step):
            progress.stopped = True

    progress.on_step = on_step


def evolve(
    toolbox: base.Toolbox,
    first: Population,
    generations: int,
    hall_of_fame: tools.HallOfFame,
    progress: Progress,
) -> None:
    """Breed for so many generations, or until told to stop."""
    statistics = tools.Statistics()
    statistics.register("best", min)
    statistics.register("mean", lambda errors: sum(errors) / len(errors))
    statistics.register("worst", max)

    population = toolbox.survive(first, first)
    for generation in range(generations + 1):
        if generation > 0:
            children = toolbox.breed(population, toolbox.select(population))
            population = toolbox.survive(population, children)
        is_last = generation == generations or progress.stopped
        if is_last or generation % REFINE_EVERY == 0:
            if generation > 0 and not progress.stopped:
                population = toolbox.survive(population, toolbox.refine(population))
            hall_of_fame.update(toolbox.nominate(population))
        # Candidates whose loss is infinite would hide how the others do.
        finite = population.errors[population.errors < np.inf].tolist()
        progress.record(**statistics.compile(finite or [np.inf]), of=generations + 1)
        if is_last:
            break
