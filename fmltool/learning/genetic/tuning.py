"""One run of the genetic algorithm, on a table or on a loss function."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from deap import tools

from fmltool.common.arrays import Floats, Ints
from fmltool.engine import Engine, compiled_only
from fmltool.errors import LearningError
from fmltool.learning.gaussian_process import synthetic_dataset
from fmltool.learning.genetic import settings
from fmltool.learning.genetic.crossover import cross
from fmltool.learning.genetic.equalities import ReducedGenome, genome_for
from fmltool.learning.genetic.evolution import Cost, Individual, evolve, new_toolbox, report_to
from fmltool.learning.genetic.fitness import (
    Criteria,
    Objective,
    Penalty,
    RowErrors,
    TableObjective,
    add_penalties,
    answered,
    engine_rows,
    errors_of,
    penalty_for,
)
from fmltool.learning.genetic.genome import Genome, project_all
from fmltool.learning.genetic.mutation import mutate, mutation_wheel
from fmltool.learning.genetic.refinement import (
    Refiner,
    drop_idle_rules,
    drop_surplus_rules,
    keep_needed_rules,
    undo_idle_changes,
    with_short_numbers,
)
from fmltool.learning.genetic.rule_genes import is_valid_rule
from fmltool.learning.genetic.selection import Population, random_stream
from fmltool.learning.genetic.simulation import Gains, LossSearch, Spacings
from fmltool.learning.genetic.start import Start, prepare, renumbered
from fmltool.learning.methods import GeneticOptions
from fmltool.learning.task import Dataset, Fit, Progress, Task, one_blas_thread, validation_split
from fmltool.learning.variables import output_named, shorten
from fmltool.model import Defuzzifier, FuzzySystem, FuzzyVariable, Gaussian, Output, SNorm, TNorm
from fmltool.model.sampling import sample_inputs
from fmltool.model.variables import classes_of

_NO_GAIN = "found nothing better than the start"


@compiled_only()  # or a seed would not always give the same system
def fit(task: Task, options: GeneticOptions) -> Fit:
    """The tuned system, which is never worse than the repaired start."""
    assert task.start
    start, data, progress = prepare(task.start, task.data, options), task.data, task.progress
    random = np.random.default_rng(task.seed)
    report_to(options.callback, progress)
    if "gains" in start.scope.parts:
        return _fit_gains(start, task, options, random)
    if not mutate.function:
        _prepare_kernels(Genome(start, data))
    if data is None:
        return _fit_to_loss(start, options, random, progress)
    with one_blas_thread(), np.errstate(all="ignore"):
        return _TableRun(start, data, options, random, task.threads).fit(progress)


def _prepare_kernels(genome: Genome) -> None:
    """On first use, let these compile beside each other and the engine. Only the types count."""
    terms, rules, constraints = genome.terms.table, genome.rules, genome.terms.constraints
    genes, many, couples = genome.start, np.zeros((0, 0)), np.zeros((0, 2), np.int64)
    guides = terms, rules, constraints, RowErrors(many, many, genes), couples
    mutate.prepare(many, many, 0.0, genes, *guides)
    cross.prepare(many, many, couples, 0.0, *guides)
    project_all.prepare(many, many, terms, constraints)
    add_penalties.prepare(many, penalty_for(genome), rules, genes)
    is_valid_rule.prepare(genes, rules, 0)


class Breeder:
    """The operators on gene vectors, with the tables and the random numbers of one run."""

    def __init__(
        self,
        genome: Genome,
        objective: Objective,
        options: GeneticOptions,
        random: np.random.Generator,
        refiner: Refiner | None = None,
        validation: Objective | None = None,
    ) -> None:
        self._genome, self._objective, self._options = genome, objective, options
        self._random, self._refiner, self._validation = random, refiner, validation
        self._tables = genome.terms.table, genome.rules, genome.terms.constraints
        self._streams, self._wheel = random_stream(random, (1, 1)), mutation_wheel(genome)
        self._errors = objective.row_errors(genome.start)
        if not self._wheel[-1]:
            hint = "freeze less, or let more parts be tuned"
            raise LearningError("there is nothing to tune", hint=hint)

    def run(self, size: int, generations: int, progress: Progress) -> Floats:
        """The genes of the hall of fame, the best first."""
        toolbox = new_toolbox(size, self._random)
        for operator in (self.breed, self.refine, self.nominate):
            toolbox.register(operator.__name__, operator)
        first = np.tile(self._genome.start, (size if generations else 1, 1))
        for _ in range(settings.FIRST_MUTATIONS):
            self.mutate(first[1:], rate=0.5)
        hall_of_fame = tools.HallOfFame(settings.HALL_OF_FAME, similar=_same_genes)
        evolve(toolbox, self._objective.score(first), generations, hall_of_fame, progress)
        return np.array([member.candidate for member in hall_of_fame])

    def breed(self, parents: Population, couples: Ints) -> Population:
        """Scored children. Each has its own random stream, so any thread can make it."""
        objective = self._objective
        # Equations are met by a whole generation at once.
        if isinstance(self._genome, ReducedGenome) or not isinstance(objective, TableObjective):
            return objective.score(self.mutate(self.mate(parents, couples)))
        children = np.empty((len(couples), parents.candidates.shape[1]))
        streams = random_stream(self._random, (len(couples), 1))
        rates = float(self._options.crossover_rate), float(self._options.mutation_rate)

        def make(some: slice) -> None:
            own, guides = children[some], (*self._tables, self._errors, streams[some])
            parents.candidates.take(couples[some, 0], axis=0, out=own, mode="clip")
            cross(own, parents.candidates, couples[some], rates[0], *guides)
            mutate(own, own.copy(), rates[1], self._wheel, *guides)

        return objective.score(children, make)

    def mate(self, parents: Population, couples: Ints) -> Floats:
        children, rate = parents.candidates[couples[:, 0]], float(self._options.crossover_rate)
        cross(
            children, parents.candidates, couples, rate, *self._tables, self._errors, self._streams
        )
        return self._genome.conformed(children, parents.candidates[couples[:, 0]])

    def mutate(self, children: Floats, rate: float | None = None) -> Floats:
        rate = float(self._options.mutation_rate if rate is None else rate)
        guides, parents = (self._errors, self._streams), children.copy()
        mutate(children, children.copy(), rate, self._wheel, *self._tables, *guides)
        return self._genome.conformed(children, parents)

    def refine(self, population: Population) -> Population:
        """Improve the best candidate, and aim the operators at the rows that it gets wrong."""
        best = population.candidates[0]
        if self._refiner:
            best = self._refiner.improve(best)
        self._errors = self._objective.row_errors(best)
        return self._objective.score(best[np.newaxis])

    def nominate(self, population: Population) -> list[Individual]:
        """The best candidate, with a fitness in which the validation rows count for half."""
        cost = population.costs[0]
        if self._validation:
            cost = (cost + self._validation.score(population.candidates[:1]).costs[0]) / 2
        return [Individual(population.candidates[0], Cost((cost,)))]


def _same_genes(one: Individual, other: Individual) -> bool:
    return np.array_equal(one.candidate, other.candidate)


def _fit_to_loss(
    start: Start, options: GeneticOptions, random: np.random.Generator, progress: Progress
) -> Fit:
    """A few parameters that move many genes come first, and then breeding changes single genes."""
    budget = options.budget

    def search_for_rule_limit(genome: Genome) -> LossSearch:
        nonlocal budget
        allowance = budget // 4 if budget < np.inf else np.inf
        budget -= allowance if budget < np.inf else 0
        return LossSearch(genome, options, allowance, _probes(genome, random))

    start = _within_rule_limit(start, None, search_for_rule_limit)
    start, genome = genome_for(start, None, options)
    assert isinstance(genome, ReducedGenome)
    search = LossSearch(genome, options, budget, _probes(genome, random), progress)
    breeder, spacings = Breeder(genome, search, options, random), Spacings(genome)
    search.advance(genome.start[np.newaxis])
    keep_needed_rules(genome, search)
    share = min(settings.SPACING_SHARE, settings.SPACING_EVALUATIONS / budget or 1)
    search.adapt(spacings.decode, spacings.count, share, random)

    def children_of(parents: Population, couples: Ints) -> Floats:
        children = breeder.mutate(breeder.mate(parents, couples))
        return genome.shortened(children, parents.candidates[couples[:, 0]])

    # Only a symmetric controller is known to rest at the middle, with its gains there tuned now.
    search.breed(children_of, genome.symmetric and spacings.count > 0, random)
    genes = search.population.candidates[0]
    if not progress.stopped:
        genes = undo_idle_changes(genome, search, genes)
    return _fit_if_better(search, start, genome, genes)


def _fit_gains(
    start: Start, task: Task, options: GeneticOptions, random: np.random.Generator
) -> Fit:
    if data := task.data:
        sample = data.take(slice(None, None, -(-len(data) // settings.REFINING_ROWS)))
        power = 1 if data.labels else 0.5
        options = replace(
            options, loss=lambda system: errors_of(system, sample, task.threads).mean() ** power
        )
    if options.symmetric or options.sum_to_one:  # gains keep both, if the start has them
        start = genome_for(start, task.data, options)[0]
    gains = Gains(Genome(start, task.data))
    search = LossSearch(gains, options, options.budget, progress=task.progress)
    search.advance(gains.start[np.newaxis])
    search.adapt(gains.decode, len(gains.start), 1, random)
    factors = search.population.candidates[0]
    pairs = zip(gains.variables, factors, strict=True)
    note = "stretched " + ", ".join(f"{variable.name} by {factor:g}" for variable, factor in pairs)
    return _fit_if_better(search, start, gains, factors, note)


def _fit_if_better(
    search: LossSearch, start: Start, space: Genome | Gains, genes: Floats, *notes: str
) -> Fit:
    before, after = search.score(np.array([space.start, genes])).errors
    if after == np.inf:
        raise LearningError("the loss was NaN or infinite for the start and for every candidate")
    if after < before:
        return Fit(space.system_of(genes), start.system, (*start.notes, *notes))
    return Fit(start.system, start.system, (*start.notes, _NO_GAIN))


def _within_rule_limit(
    start: Start, data: Dataset | None, objective_for: Callable[[Genome], Objective]
) -> Start:
    before = sum(rule.weight > 0 for rule in start.system.rules)
    if before <= start.most_rules:
        return start
    genome = Genome(start, data)
    genes, needed = drop_surplus_rules(genome, objective_for(genome))
    note = f"dropped {before - start.most_rules} of the {before} rules to keep within the limit"
    if needed:
        note += f"; no rule may fire where {needed:,} of them did, as nothing else covers that"
    return replace(start, system=genome.system_of(genes), notes=(*start.notes, note))


def _probes(genome: Genome, random: np.random.Generator) -> Floats:
    """Inputs that the start answers, for the systems whose coverage the constraints cannot keep.

    In a chain, what a later rule reads changes with the earlier outputs.
    """
    system = genome.system
    read = {clause.variable for rule in system.rules for clause in rule.conditions}
    if genome.scope.from_data:
        return answered(system, _sampled(system, settings.DATA_PROBES, random))
    is_chain = not read.isdisjoint(system.output_names)
    return answered(system, _sampled(system, settings.CHAIN_PROBES * is_chain, random))


def _sampled(system: FuzzySystem, count: int, random: np.random.Generator) -> Floats:
    return sample_inputs(system, count, random, aimed=False, on_corners=0.3)


@dataclass
class _TableRun:
    """Breeds on most of a sample, finishes on all of it, and checks the result on every row."""

    start: Start
    data: Dataset
    options: GeneticOptions
    random: np.random.Generator
    threads: int | None

    def fit(self, progress: Progress) -> Fit:
        sample = self._at_most(settings.REFINING_ROWS, self.data)
        start = _within_rule_limit(
            self.start, sample, lambda g: self._criteria(g, sample).on(sample)
        )
        means = () if self.options.symmetric else self._with_mean_defaults(sample)
        with_means = replace(start, system=start.system.with_variables(*means))
        adjusted, genome = genome_for(with_means, sample, self.options)
        start = replace(adjusted, system=_with_defaults_of(start.system, adjusted.system))
        criteria = self._criteria(genome, sample)
        objective = criteria.on(sample)
        keep_needed_rules(genome, objective)
        finalists = objective.score(self._evolve(criteria, sample, progress))
        genes = finalists.candidates[np.argmin(finalists.costs)]
        if self.options.generations != 0:
            genes = self._finish(genes, objective, sample, progress)
        tuned = genome.system_of(genes)
        rows = np.concatenate([engine_rows(tuned, sample), _sampled(tuned, 4096, self.random)])
        if len(answered(tuned, rows)) == len(rows):
            tuned = _with_defaults_of(start.system, tuned)
        if not _is_no_worse(tuned, start.system, self.data, self.threads):
            return Fit(start.system, start.system, (*start.notes, _NO_GAIN))
        notes = (*start.notes, *_notes_on_defaults(start.system, tuned))
        return Fit(renumbered(tuned) if start.scope.from_data else tuned, start.system, notes)

    def _criteria(self, genome: Genome, sample: Dataset) -> Criteria:
        importances = np.ones(1)
        if len(sample.target_names) > 1:  # each counts by how far the start is from it
            variances = sample.targets.var(axis=0) + 1e-300
            errors = errors_of(genome.system, sample, self.threads)
            errors = errors.clip(1e-4 * variances, 1e4 * variances)
            importances = np.sqrt(errors.mean() / errors)
        synthetic, is_small = None, len(sample) <= settings.MOST_ROWS_FOR_SYNTHESIS
        if genome.scope.from_data and is_small and not sample.labels and sample.weights is None:
            synthetic = synthetic_dataset(sample, settings.SYNTHETIC_ROWS, self.random)
        probes = _probes(genome, self.random)
        return Criteria(genome, penalty_for(genome), importances, probes, self.threads, synthetic)

    def _evolve(self, criteria: Criteria, sample: Dataset, progress: Progress) -> Floats:
        options, random = self.options, self.random
        share = settings.VALIDATION if options.validation is None else options.validation
        training, held_back = validation_split(sample, share, random)
        validates = len(held_back) >= settings.FEWEST_VALIDATION_ROWS
        training = self._at_most(settings.BREEDING_ROWS, training if validates else sample)
        objective, validation = criteria.on(training), None
        if validates:
            validation = replace(criteria, synthetic=None).on(held_back, objective.sample_size)
        refiner = Refiner(objective, random) if options.refine else None
        candidates = _affordable_candidates(objective)
        size = int(np.clip(candidates // settings.WANTED_GENERATIONS, *settings.POPULATIONS))
        generations = int(np.clip(candidates // size, *settings.GENERATIONS))
        return Breeder(criteria.genome, objective, options, random, refiner, validation).run(
            options.population or size,
            generations if options.generations is None else options.generations,
            progress,
        )

    def _finish(
        self, genes: Floats, objective: TableObjective, sample: Dataset, progress: Progress
    ) -> Floats:
        """Prune the winner, refine it on the validation rows too, and make it fit to read."""
        criteria, genome = objective.criteria, objective.genome
        pruning = replace(criteria, penalty=_for_pruning(criteria.penalty, genome, sample)).on(
            sample
        )
        genes = drop_idle_rules(genome, pruning, genes)
        refiner = Refiner(objective, self.random)
        steps = settings.FINAL_REFINING_SHARE * _affordable_candidates(objective) / refiner.work
        for _ in range(int(np.clip(steps, *settings.FINAL_STEPS)) * self.options.refine):
            if not progress.stopped:
                genes = refiner.improve(genes)
        return with_short_numbers(genome, objective, undo_idle_changes(genome, pruning, genes))

    def _at_most(self, count: int, data: Dataset) -> Dataset:
        if len(data) <= count:
            return data
        return data.take(np.sort(self.random.choice(len(data), count, replace=False)))

    def _with_mean_defaults(self, data: Dataset) -> Iterator[Output]:
        """The outputs whose answer where no rule fires was never set, now with their target's mean.

        A default of 0 is left alone where 0 is an ordinary value of the target.
        """
        for name, values in zip(data.target_names, data.targets.T, strict=True):
            output = output_named(self.start.system, name)
            low, high = np.quantile(values, [0.1, 0.9])
            is_unset = np.isnan(output.default) or (output.default == 0 and not low <= 0 <= high)
            if is_unset and not classes_of(output) and name not in self.options.freeze:
                yield replace(
                    output,
                    default=shorten(np.average(values, weights=data.weights), np.ptp(values)),
                )


def _for_pruning(penalty: Penalty, genome: Genome, data: Dataset) -> Penalty:
    """A penalty under which an author's rule must earn its place, if the rows can judge it."""
    if genome.scope.from_data:
        return penalty
    system = genome.system
    rows = engine_rows(system, data)[: max(2_000_000 // len(system.rules), 1)]
    strengths = Engine(system).trace(rows).strengths
    well_suited = (strengths > 0) & (strengths >= 0.7 * strengths.max(axis=0))
    is_tested = well_suited.sum(axis=1) >= 2
    must_earn = [origin is not None and is_tested[origin] for origin in genome.pool.origins]
    return penalty._replace(rules=np.where(must_earn, settings.IDLE_RULE_PENALTY, penalty.rules))


def _with_defaults_of(original: FuzzySystem, system: FuzzySystem) -> FuzzySystem:
    outputs = zip(original.outputs, system.outputs, strict=True)
    return system.with_variables(*(replace(new, default=old.default) for old, new in outputs))


def _notes_on_defaults(before: FuzzySystem, after: FuzzySystem) -> list[str]:
    return [
        f"where no rule fires, {new.name} is now {new.default:g}, the mean of the data"
        for old, new in zip(before.outputs, after.outputs, strict=True)
        if not np.isnan(new.default) and new.default != old.default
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


def _affordable_candidates(objective: TableObjective) -> float:
    """How many candidates a run can score, from a rough guess at their cost in nanoseconds."""
    genome, system = objective.genome, objective.genome.system
    a_row = (
        4
        + 0.06 * sum(len(rule.conditions) for rule in system.rules)
        + 0.3 * np.count_nonzero(genome.rules.is_open)
        + 0.4 * sum(len(variable.terms) for variable in system.inputs)
        + sum(_nanoseconds_for(output, system) for output in system.outputs)
    )
    a_candidate = 8000 + 3 * len(genome.start) + len(objective.data) * a_row
    return float(settings.NANOSECONDS * max(objective.real_rows / 1000, 1) ** 0.5 / a_candidate)


def _nanoseconds_for(output: Output, system: FuzzySystem) -> float:
    count = len(output.terms)
    if not isinstance(output, FuzzyVariable):
        return count * (1 + 0.1 * len(system.inputs))
    if all(term.is_singleton for term in output.terms):
        return 2 * count
    activations = {base.activation for base in system.rule_bases}
    adds_up = output.accumulation in (SNorm.SUM, SNorm.BSUM) and activations == {TNorm.PROD}
    merges, is_centroid = output.accumulation == SNorm.MAX, output.defuzzifier == Defuzzifier.COG
    layers = count if merges or adds_up else len(system.rules)
    straight = all(term.straight for term in output.terms)
    gaussian = all(isinstance(term.shape, Gaussian) for term in output.terms)
    if (straight or gaussian) and activations in ({TNorm.MIN}, {TNorm.PROD}):
        if merges:
            return count * (3 if straight else 8 + 0.3 * count) * (1 if is_centroid else 2)
        if is_centroid and output.accumulation == SNorm.SUM:
            return 2 * layers
        if is_centroid and output.accumulation in (SNorm.BSUM, SNorm.PROBOR):
            return 100 + 4 * layers if straight else 500 + 27 * layers
    return layers * (60 if merges or adds_up else 200)
