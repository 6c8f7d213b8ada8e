"""Tuning on a table: which rows serve which stage, and the checks on the result."""

from dataclasses import replace

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.learning.classes import output_named
from fmltool.learning.genetic.charges import charges_for, for_pruning
from fmltool.learning.genetic.effort import effort_for_table, polishing_steps
from fmltool.learning.genetic.evidence import independence_of, stride_for
from fmltool.learning.genetic.finishing import (
    NO_GAIN,
    drop_idle_rules,
    undo_idle_changes,
    with_short_numbers,
)
from fmltool.learning.genetic.genome import Genome
from fmltool.learning.genetic.objectives import (
    Guesses,
    Setting,
    TableObjective,
    errors_of,
    objective_for,
)
from fmltool.learning.genetic.options import GeneticOptions
from fmltool.learning.genetic.preparing import Start, drop_surplus_rules, sensible_defaults
from fmltool.learning.genetic.refinement import Refiner
from fmltool.learning.genetic.rows import answered, engine_rows, made_up_rows
from fmltool.learning.genetic.search import Search
from fmltool.learning.genetic.start import renumbered
from fmltool.learning.splits import validation_split
from fmltool.learning.task import Dataset, Fit, Progress
from fmltool.model import FuzzySystem

# Beyond these counts, more rows hardly change a system that is small enough to read.
_SEARCH_ROWS = 4_000
_POLISH_ROWS = 20_000
_MOST_ROWS_TO_SMOOTH = 2_000
_FEWEST_VALIDATION_ROWS = 20

_SEARCH_PROBES = 48
_TIDYING_PROBES = 1_024
_FINAL_PROBES = 4_096


class TableRun:
    """Breeds on most of a sample, finishes on all of it, and checks the result on every row."""

    def __init__(
        self,
        start: Start,
        data: Dataset,
        options: GeneticOptions,
        random: np.random.Generator,
        threads: int | None,
    ) -> None:
        self._start, self._data, self._options = start, data, options
        self._random, self._threads = random, threads
        sample = self._at_most(_POLISH_ROWS, data)
        independence = independence_of(sample)
        stride = stride_for(len(sample), independence)
        guesses = self._guesses(sample, stride)
        if guesses:  # they carry what the rows in between have to say
            sample, independence = sample.take(slice(None, None, stride)), 1.0
        self._sample = sample
        system = start.system.with_variables(
            *sensible_defaults(start.system, self._sample, options)
        )
        self._genome = genome = Genome(system, start.scope, self._sample, start.most_rules)
        probes = self._probes(system, _SEARCH_PROBES)
        self._setting = Setting(
            genome, charges_for(genome), self._importances(), probes, threads, guesses, independence
        )
        self._on_sample = objective_for(self._setting, self._sample)

    def fit(self, progress: Progress) -> Fit:
        genome, given = self._genome, self._start.system
        notes = [*self._start.notes, *drop_surplus_rules(genome, self._on_sample)]
        genes = self._evolve(progress)
        if self._options.generations != 0:
            genes = self._finish(genes, progress)
        repaired = _with_defaults_of(given, genome.system_of(genome.start))
        tuned = genome.system_of(genes)
        if self._always_answers(tuned):
            tuned = _with_defaults_of(given, tuned)
        if not _is_no_worse(tuned, repaired, self._data, self._threads):
            return Fit(repaired, repaired, (*notes, NO_GAIN))
        notes += _notes_on_defaults(repaired, tuned)
        return Fit(renumbered(tuned) if self._start.scope.built else tuned, repaired, tuple(notes))

    def _evolve(self, progress: Progress) -> Floats:
        options, random = self._options, self._random
        training, held_back = validation_split(self._sample, options.validation, random)
        validates = len(held_back) >= _FEWEST_VALIDATION_ROWS
        training = self._at_most(_SEARCH_ROWS, training if validates else self._sample)
        objective, referee = objective_for(self._setting, training), None
        if validates:
            without_guesses = replace(self._setting, guesses=None)
            referee = objective_for(without_guesses, held_back, objective.evidence)
        refiner = Refiner(objective, random) if options.refine else None
        search = Search(self._genome, objective, options, random, refiner, referee)
        return search.run(effort_for_table(options, objective), progress)

    def _finish(self, genes: Floats, progress: Progress) -> Floats:
        """Prune the winner, refine it on the validation rows too, and make it fit to read."""
        genome, setting = self._genome, self._setting
        charges = for_pruning(setting.charges, genome, engine_rows(genome.system, self._sample))
        tidying = replace(setting, charges=charges)
        genes = drop_idle_rules(genome, self._watching(tidying, genes), genes)
        refiner = Refiner(self._on_sample, self._random)
        for _ in range(polishing_steps(self._on_sample) * self._options.refine):
            if not progress.stopped:
                genes = refiner.improve(genes)
        genes = undo_idle_changes(genome, self._watching(tidying, genes), genes)
        return with_short_numbers(genome, self._on_sample, genes)

    def _at_most(self, count: int, data: Dataset) -> Dataset:
        if len(data) <= count:
            return data
        return data.take(np.sort(self._random.choice(len(data), count, replace=False)))

    def _probes(self, system: FuzzySystem, count: int) -> Floats:
        """Rows that put this system to the test, and that the start answers."""
        return answered(
            self._genome.system, made_up_rows(system, self._sample, count, self._random)
        )

    def _watching(self, setting: Setting, genes: Floats) -> TableObjective:
        """An objective that notices where an edit of this candidate would leave no rule firing."""
        probes = self._probes(self._genome.system_of(genes), _TIDYING_PROBES)
        return objective_for(replace(setting, probes=probes), self._sample)

    def _importances(self) -> Floats:
        """Each of several targets counts by how far the start is from it, whatever its unit."""
        if len(self._sample.target_names) == 1:
            return np.ones(1)
        variances = self._sample.targets.var(axis=0) + 1e-300
        errors = errors_of(self._genome.system, self._sample, self._threads)
        errors = errors.clip(1e-4 * variances, 1e4 * variances)
        return np.asarray(np.sqrt(errors.mean() / errors))

    def _guesses(self, data: Dataset, stride: int) -> Guesses | None:
        if not self._start.scope.built or data.labels or len(data) > stride * _MOST_ROWS_TO_SMOOTH:
            return None
        from fmltool.learning.genetic.smoothing import guess_between  # SciPy is slow to import

        return guess_between(data, stride, self._random)

    def _always_answers(self, system: FuzzySystem) -> bool:
        made_up = made_up_rows(system, self._sample, _FINAL_PROBES, self._random)
        rows = np.concatenate([engine_rows(system, self._sample), made_up])
        return len(answered(system, rows)) == len(rows)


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
