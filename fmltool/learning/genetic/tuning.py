"""Tuning a system with the genetic algorithm, from the request to the finished system."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from fmltool.arrays import Floats
from fmltool.errors import LearningError
from fmltool.learning.classes import output_named
from fmltool.learning.genetic.charges import charges_for
from fmltool.learning.genetic.effort import effort_for_loss, effort_for_table, polishing_steps
from fmltool.learning.genetic.finishing import undo_idle_changes, with_short_numbers
from fmltool.learning.genetic.genome import Genome
from fmltool.learning.genetic.loss import LossObjective
from fmltool.learning.genetic.objectives import (
    Objective,
    Setting,
    errors_of,
    objective_for,
)
from fmltool.learning.genetic.options import GeneticOptions
from fmltool.learning.genetic.preparing import (
    Start,
    prepare,
    sensible_defaults,
)
from fmltool.learning.genetic.refinement import Refiner
from fmltool.learning.genetic.rows import answered, engine_rows, made_up_rows
from fmltool.learning.genetic.search import Search
from fmltool.learning.genetic.smoothing import guess_between
from fmltool.learning.genetic.start import renumbered
from fmltool.learning.splits import validation_split
from fmltool.learning.task import Dataset, Fit, Progress, Task
from fmltool.model import FuzzySystem

Options = GeneticOptions

_SEARCH_ROWS = 4_000
_POLISH_ROWS = 20_000
_FEWEST_VALIDATION_ROWS = 20
_PROBES = 64
_MOST_ROWS_TO_SMOOTH = 2_000
_TRIAL_ROWS = 4_096
_NO_GAIN = "found nothing better than the start"


def fit(task: Task, options: GeneticOptions) -> Fit:
    """The tuned system, which is never worse than the repaired start."""
    start = prepare(task.start, task.data, options)
    random = np.random.default_rng(task.seed)
    if options.loss or not task.data:
        return _fit_to_loss(start, options, random, task.progress)
    # Linear algebra on several threads may add up in another order.
    with threadpool_limits(1, user_api="blas"), np.errstate(all="ignore"):
        return _fit_to_table(start, task.data, options, random, task)


def _fit_to_loss(
    start: Start, options: GeneticOptions, random: np.random.Generator, progress: Progress
) -> Fit:
    assert options.loss
    genome = Genome(start.system, start.scope, None, start.most_rules)
    probes = answered(start.system, made_up_rows(start.system, None, 4 * _PROBES, random))
    objective = LossObjective(genome, options.loss, options.executor, probes)
    notes = [*start.notes, *_drop_surplus_rules(genome, objective)]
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
    return Fit(repaired, repaired, (*notes, _NO_GAIN))


def _fit_to_table(
    start: Start, data: Dataset, options: GeneticOptions, random: np.random.Generator, task: Task
) -> Fit:
    sample = data if len(data) <= _POLISH_ROWS else _sample(data, _POLISH_ROWS, random)
    system = start.system.with_variables(*sensible_defaults(start.system, sample, options))
    genome = Genome(system, start.scope, sample, start.most_rules)
    setting = _setting(genome, sample, random, task.threads)
    on_all_rows = objective_for(setting, sample)
    notes = [*start.notes, *_drop_surplus_rules(genome, on_all_rows)]

    genes = _evolve_on(setting, sample, options, random, task.progress)
    if options.refine and options.generations != 0:
        refiner = Refiner(on_all_rows, random)
        for _ in range(polishing_steps(on_all_rows)):
            genes = genes if task.progress.stopped else refiner.improve(genes)
    genes = with_short_numbers(genome, on_all_rows, undo_idle_changes(genome, on_all_rows, genes))

    repaired = _with_defaults_of(start.system, genome.system_of(genome.start))
    tuned = genome.system_of(genes)
    trial_rows = np.concatenate(
        [engine_rows(tuned, sample), made_up_rows(tuned, sample, _TRIAL_ROWS, random)]
    )
    if len(answered(tuned, trial_rows)) == len(trial_rows):
        tuned = _with_defaults_of(start.system, tuned)
    if not _is_no_worse(tuned, repaired, data, task.threads):
        return Fit(repaired, repaired, (*notes, _NO_GAIN))
    notes += _notes_on_defaults(repaired, tuned)
    return Fit(renumbered(tuned) if start.scope.built else tuned, repaired, tuple(notes))


def _sample(data: Dataset, count: int, random: np.random.Generator) -> Dataset:
    return data.take(np.sort(random.choice(len(data), count, replace=False)))


def _setting(
    genome: Genome, data: Dataset, random: np.random.Generator, threads: int | None
) -> Setting:
    """Each target counts by how far the start is from it, whatever its unit."""
    system = genome.system
    importances = np.ones(len(data.target_names))
    if len(importances) > 1:
        variances = data.targets.var(axis=0)
        errors = np.clip(errors_of(system, data, threads), 1e-4 * variances, 1e4 * variances)
        importances = np.sqrt(errors.mean() / errors)
    probes = answered(system, made_up_rows(system, data, _PROBES, random))
    is_sparse = genome.scope.built and not data.labels and len(data) <= _MOST_ROWS_TO_SMOOTH
    guesses = guess_between(data, random) if is_sparse else None
    charges = charges_for(genome, engine_rows(system, data))
    return Setting(genome, charges, importances, probes, threads, guesses)


def _evolve_on(
    setting: Setting,
    data: Dataset,
    options: GeneticOptions,
    random: np.random.Generator,
    progress: Progress,
) -> Floats:
    training, held_back = validation_split(data, options.validation, random)
    if len(held_back) < _FEWEST_VALIDATION_ROWS:
        training, held_back = data, data.take(slice(0))
    if len(training) > _SEARCH_ROWS:
        training = _sample(training, _SEARCH_ROWS, random)
    genome, objective = setting.genome, objective_for(setting, training)
    refiner = Refiner(objective, random) if options.refine else None
    referee = (
        objective_for(replace(setting, guesses=None), held_back, objective.evidence)
        if len(held_back)
        else None
    )
    effort = effort_for_table(options, objective)
    return Search(genome, objective, options, random, refiner, referee).run(effort, progress)


def _drop_surplus_rules(genome: Genome, objective: Objective) -> list[str]:
    """Bring the start down to the most rules allowed, by dropping those that are missed least."""
    genes, rules = genome.start, genome.rules
    before = len(genome.live_rules(genes))
    while (surplus := len(live := genome.live_rules(genes)) - rules.most_live) > 0:
        weights = rules.weights[live[rules.may_drop[live]]]
        if len(weights) < surplus:
            raise LearningError(
                f"cannot come down to {rules.most_live} rules: "
                f"{len(live) - len(weights)} may not be dropped",
                mend="allow more rules, freeze fewer, or let rules be tuned",
            )
        errors = []
        for batch in np.array_split(weights, -(-len(weights) // 64)):
            trials = np.tile(genes, (len(batch), 1))
            trials[np.arange(len(batch)), batch] = 0
            errors += objective.score(trials).errors.tolist()
        genes[weights[np.argsort(errors, kind="stable")[: -(-surplus // 4)]]] = 0
    if before <= rules.most_live:
        return []
    return [f"dropped {before - rules.most_live} of the {before} rules to keep within the limit"]


def _with_defaults_of(original: FuzzySystem, system: FuzzySystem) -> FuzzySystem:
    outputs = zip(original.outputs, system.outputs, strict=True)
    return system.with_variables(*(replace(new, default=old.default) for old, new in outputs))


def _notes_on_defaults(before: FuzzySystem, after: FuzzySystem) -> list[str]:
    return [
        f"where no rule fires, {output.name} is now {output.default:g}, the mean of the data"
        for output in after.outputs
        if not np.isnan(output.default)
        and output.default != output_named(before, output.name).default
    ]


def _is_no_worse(
    tuned: FuzzySystem, start: FuzzySystem, data: Dataset, threads: int | None
) -> bool:
    """With several targets, this must hold both in their own units and on a common scale."""
    after, before = errors_of(tuned, data, threads), errors_of(start, data, threads)
    variances = data.targets.var(axis=0) + 1e-300
    return bool(
        after.sum() <= before.sum() and (after / variances).sum() <= (before / variances).sum()
    )
