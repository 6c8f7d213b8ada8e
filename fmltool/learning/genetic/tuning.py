"""Tuning a system with the genetic algorithm, on a table or on a loss function."""

import numpy as np

from fmltool.errors import LearningError
from fmltool.learning.blas import one_blas_thread
from fmltool.learning.genetic.effort import effort_for_loss
from fmltool.learning.genetic.finishing import NO_GAIN, undo_idle_changes, with_short_numbers
from fmltool.learning.genetic.genome import Genome
from fmltool.learning.genetic.loss import LossObjective
from fmltool.learning.genetic.options import GeneticOptions
from fmltool.learning.genetic.preparing import Start, drop_surplus_rules, prepare
from fmltool.learning.genetic.rows import answered, made_up_rows
from fmltool.learning.genetic.search import Search
from fmltool.learning.genetic.table_run import TableRun
from fmltool.learning.task import Fit, Progress, Task

Options = GeneticOptions

_PROBES = 256


def fit(task: Task, options: GeneticOptions) -> Fit:
    """The tuned system, which is never worse than the repaired start."""
    start = prepare(task.start, task.data, options)
    random = np.random.default_rng(task.seed)
    if options.loss or not task.data:
        return _fit_to_loss(start, options, random, task.progress)
    with one_blas_thread(), np.errstate(all="ignore"):
        return TableRun(start, task.data, options, random, task.threads).fit(task.progress)


def _fit_to_loss(
    start: Start, options: GeneticOptions, random: np.random.Generator, progress: Progress
) -> Fit:
    assert options.loss
    genome = Genome(start.system, start.scope, None, start.most_rules)
    probes = answered(start.system, made_up_rows(start.system, None, _PROBES, random))
    objective = LossObjective(genome, options.loss, options.executor, probes)
    notes = [*start.notes, *drop_surplus_rules(genome, objective)]
    genes = Search(genome, objective, options, random).run(effort_for_loss(options), progress)
    if not progress.stopped:
        genes = undo_idle_changes(genome, objective, genes)
    genes = with_short_numbers(genome, objective, genes)
    before, after = objective.score(np.array([genome.start, genes])).errors
    if after == np.inf:
        raise LearningError("the loss was NaN or infinite for the start and for every candidate")
    repaired = genome.system_of(genome.start)
    if after < before:
        return Fit(genome.system_of(genes), repaired, tuple(notes))
    return Fit(repaired, repaired, (*notes, NO_GAIN))
