"""How good a candidate is: its error on a table plus a penalty.

Penalties are in the units of a log-likelihood and are divided by the sample size. So a few noisy
rows support only a few rules and small moves, while many rows or exact ones support more.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from fmltool.common.arrays import Bytes, Floats, Ints
from fmltool.engine import Engine, Flag
from fmltool.engine.jit import compiled, kernel
from fmltool.engine.threads import even_slices, share, thread_count
from fmltool.errors import LearningError
from fmltool.learning.genetic.genome import Genome
from fmltool.learning.genetic.rule_genes import RuleTable, count_conditions, is_live
from fmltool.learning.genetic.selection import Population
from fmltool.learning.genetic.settings import (
    AUTHORED_RATES,
    DATA_RATES,
    MOST_SAMPLE_SIZE,
    UNANSWERED_PENALTY,
    PenaltyRates,
)
from fmltool.learning.task import Dataset
from fmltool.model import FuzzySystem, FuzzyVariable

_MOST_VALUES = 2_000_000  # evaluated in one call
_WORTH_A_THREAD = 12  # candidates


class RowErrors(NamedTuple):
    """The training rows and one candidate's errors on them, which guide the operators."""

    rows: Floats  # rows × (inputs, then targets)
    shortfalls: Floats  # rows × targets: the right value minus the answer
    wheel: Floats  # rows: the running total of their errors


@kernel
def shortfall(errors: RowErrors, row: int, column: int) -> float:
    """By how much the answer falls short of a target column; 0 for an input."""
    target = column - (errors.rows.shape[1] - errors.shortfalls.shape[1])
    return float(errors.shortfalls[row, target]) if target >= 0 else 0.0


class Objective(Protocol):
    def score(self, candidates: Floats) -> Population:
        """The candidates with the error that the user is shown, and the cost that is minimised."""

    def row_errors(self, genes: Floats) -> RowErrors: ...


class Penalty(NamedTuple):
    """What a candidate pays for being complex or far from its start."""

    rates: PenaltyRates
    start: Floats
    stiffnesses: Floats  # genes: the penalty for a move of 1, which grows as its square
    held: Ints  # the genes that have one
    rules: Floats  # the penalty for each rule while it is live


def penalty_for(genome: Genome) -> Penalty:
    rates, rules = DATA_RATES if genome.scope.from_data else AUTHORED_RATES, genome.rules
    ranges = genome.terms.usual_ranges * (genome.terms.steps > 0)
    authored_weights = rules.may_weigh & ~rules.is_open
    ranges[rules.weights[authored_weights]] = rules.full_weights[authored_weights]
    stiffnesses = (rates.usual_move * np.where(ranges, ranges, np.inf)) ** -2.0
    for_rules = np.where(rules.is_open, rates.rule, -rates.drop)
    return Penalty(rates, genome.start, stiffnesses, np.flatnonzero(ranges), for_rules)


@compiled
def add_penalties(candidates: Floats, penalty: Penalty, rules: RuleTable, totals: Floats) -> None:
    for candidate in range(len(candidates)):
        genes, total = candidates[candidate], 0.0
        for gene in penalty.held:
            total += penalty.stiffnesses[gene] * (genes[gene] - penalty.start[gene]) ** 2
        for rule in range(len(rules.weights)):
            if not is_live(genes, rules, rule):
                continue
            total += penalty.rules[rule]
            if rules.is_open[rule]:
                total += penalty.rates.condition * count_conditions(genes, rules, rule)
            else:
                for gene in rules.consequents[rule]:
                    if gene >= 0 and genes[gene] != penalty.start[gene]:
                        total += penalty.rates.consequent
        totals[candidate] = total


@dataclass(frozen=True)
class Criteria:
    """What all objectives of one run on a table share.

    `importances` weigh the targets' errors, and on the `probes` some rule should go on firing.
    `synthetic` rows, with a factor for each one's residual, count in the cost but not in the error.
    """

    genome: Genome
    penalty: Penalty
    importances: Floats
    probes: Floats
    threads: int | None
    synthetic: tuple[Dataset, Floats] | None = None

    def on(self, data: Dataset, sample_size: int | None = None) -> "TableObjective":
        kind = ClassObjective if data.labels else TableObjective
        return kind(self, data, sample_size or min(len(data), MOST_SAMPLE_SIZE))


class TableObjective:
    """The cost is the log of the mean squared residual, plus the penalty over the sample size."""

    def __init__(self, criteria: Criteria, data: Dataset, sample_size: int) -> None:
        self.criteria, self.genome = criteria, criteria.genome
        self.real_rows, self.sample_size = len(data), sample_size
        self._weights = data.row_weights()
        self._factors = np.sqrt(self._weights)  # for each row's residuals
        if criteria.synthetic:
            self._factors = np.append(self._factors, criteria.synthetic[1])
            inputs = np.concatenate([data.inputs, criteria.synthetic[0].inputs])
            targets = np.concatenate([data.targets, criteria.synthetic[0].targets])
            data = replace(data, inputs=inputs, targets=targets)
        self.data, self._has_factors = data, bool((self._factors != 1).any())
        self._rows = np.concatenate([engine_rows(self.genome.system, data), criteria.probes])
        self.wanted, positions, self.floor = self._targets()
        self._examples = np.ascontiguousarray(np.column_stack([data.inputs, positions]))

    def score(self, candidates: Floats, make: Callable[[slice], None] | None = None) -> Population:
        """`make` first completes some of the candidates, in the thread that scores them."""
        errors, squares, penalties = np.empty((3, len(candidates)))
        criteria, rules = self.criteria, self.genome.rules

        def judge(shares: Iterable[slice]) -> None:
            for some in shares:
                if make:
                    make(some)
                add_penalties(candidates[some], criteria.penalty, rules, penalties[some])
                for part, residuals, flags in self._evaluate(candidates[some], threads):
                    squares[some][part] = _mean_squares(residuals)
                    errors[some][part] = self._errors(residuals, squares[some][part])
                    penalties[some][part] += self._unanswered_penalties(flags)

        # With enough candidates, each thread takes its own from the genes to the costs.
        workers = min(thread_count(criteria.threads), len(candidates) // _WORTH_A_THREAD) or 1
        threads = criteria.threads if workers == 1 else 1
        lead = min(len(candidates), 2)  # this thread starts sooner, and should not have to be woken
        share(judge, even_slices(len(candidates), workers, lead), workers)
        costs = np.log(squares + self.floor) + penalties / self.sample_size
        return Population(candidates, np.where(costs < np.inf, errors, np.inf), costs)

    def residuals(self, candidates: Floats) -> Floats:
        """Candidates × residuals."""
        parts = self._evaluate(candidates, self.criteria.threads)
        return np.concatenate([residuals.reshape(len(residuals), -1) for _, residuals, _ in parts])

    def row_errors(self, genes: Floats) -> RowErrors:
        residuals = self.residuals(genes[np.newaxis]).reshape(self.wanted.shape)
        wheel = np.cumsum(np.square(residuals).sum(axis=0) ** 0.75 + 1e-300)
        return RowErrors(self._examples, np.ascontiguousarray(self._shortfalls(residuals)), wheel)

    def _evaluate(
        self, candidates: Floats, threads: int | None
    ) -> Iterator[tuple[slice, Floats, Bytes]]:
        numbers, count = self.genome.numbers_of(candidates), len(self.data)
        at_once = max(_MOST_VALUES // (len(self.wanted) * len(self._rows)), 1)
        for first in range(0, len(numbers), at_once):
            part = slice(first, first + at_once)
            answers = self.genome.variants.evaluate(numbers[part], self._rows, threads)
            residuals = self._residuals(answers.values[:, :, :count])
            if self._has_factors:
                residuals *= self._factors
            yield part, residuals, answers.flags

    def _unanswered_penalties(self, flags: Bytes) -> Floats:
        """An author's system may lose none of the probes."""
        penalties = UNANSWERED_PENALTY * count_unanswered(flags).astype(np.float64)
        if len(self.criteria.probes) and not self.genome.scope.from_data:
            penalties[count_unanswered(flags[:, len(self.data) :]) > 0] = np.inf
        return penalties

    def _targets(self) -> tuple[Floats, Floats, float]:
        """The right values, their places on the outputs' axes, and an error too small to matter."""
        variances = self.data.targets.var(axis=0) * self.criteria.importances**2
        floor = 1e-7 * float(variances.mean()) + 1e-300
        return np.ascontiguousarray(self.data.targets.T), self.data.targets, floor

    def _residuals(self, values: Floats) -> Floats:
        outputs, targets = self.genome.system.output_names, self.data.target_names
        if outputs != targets:
            values = values[:, [outputs.index(name) for name in targets]]
        values -= self.wanted
        if len(targets) > 1:
            values *= self.criteria.importances[:, np.newaxis]
        return values

    def _errors(self, residuals: Floats, squares: Floats) -> Floats:
        real = residuals[:, :, : self.real_rows]
        return np.sqrt(_mean_squares(real) if self.criteria.synthetic else squares)

    def _shortfalls(self, residuals: Floats) -> Floats:
        return -residuals.T / self.criteria.importances


class ClassObjective(TableObjective):
    """The residuals are those of each class's score, which unlike the count of
    wrong rows tell a near miss from a bad one.
    """

    def _targets(self) -> tuple[Floats, Floats, float]:
        system, labels = self.genome.system, self.data.targets.astype(np.int64)
        output = system.by_name[self.data.target_names[0]]
        if not isinstance(output, FuzzyVariable) or not output.classes or len(system.outputs) > 1:
            raise LearningError(
                f"the target {output.name!r} holds labels, so it must be the system's only output, "
                "and a class",
                file=system.file,
                hint="leave the system out to learn a classifier from the table",
            )
        self._classes, self._threshold = output.classes, max(output.classes.threshold, 1e-300)
        positions = np.array([getattr(term.shape, "position", 0.0) for term in output.terms])
        one_hot = np.eye(len(positions))[:, labels[:, 0]].copy()
        return one_hot, positions[labels], 0.02 / len(positions)

    def _residuals(self, values: Floats) -> Floats:
        return self._classes.scores(values.swapaxes(0, 1)).swapaxes(0, 1) - self.wanted

    def _errors(self, residuals: Floats, squares: Floats) -> Floats:
        shares = residuals / self._factors + self.wanted
        is_right = shares.argmax(axis=1) == self.data.targets[:, 0]
        is_right &= shares.max(axis=1) >= self._threshold
        return np.asarray((~is_right * self._weights).mean(axis=1))

    def _shortfalls(self, residuals: Floats) -> Floats:
        return np.zeros((len(self.data), 1))


def _mean_squares(residuals: Floats) -> Floats:
    """Summed row by row, so that a candidate's result does not depend on the others in a call."""
    return np.asarray(np.vecdot(residuals, residuals).sum(axis=1) / residuals[0].size)


def count_unanswered(flags: Bytes) -> Ints:
    """For each candidate, the rows on which no rule fires. Most generations have none."""
    if flags.max() < Flag.NO_RULE_FIRES.value:
        return np.zeros(len(flags), np.int64)
    return np.asarray(np.count_nonzero(flags & Flag.NO_RULE_FIRES.value, axis=1))


def answered(system: FuzzySystem, rows: Floats) -> Floats:
    """Those rows on which a rule fires for every output."""
    return np.asarray(rows[Engine(system).evaluate(rows, 1).flags & Flag.NO_RULE_FIRES.value == 0])


def engine_rows(system: FuzzySystem, data: Dataset) -> Floats:
    """The inputs in the system's order. One that the table lacks has no bearing on the outputs."""
    rows = np.zeros((len(data), len(system.encoded_names)))
    for name, values in zip(data.input_names, data.inputs.T, strict=True):
        if name in system.encoded_names:
            rows[:, system.encoded_names.index(name)] = values
    return rows


def errors_of(system: FuzzySystem, data: Dataset, threads: int | None) -> Floats:
    """For each target, the mean squared error or the share of wrong rows."""
    engine = Engine(system)
    answers = engine.named(engine.evaluate(engine_rows(system, data), threads))
    weights = data.row_weights()
    if data.labels:
        right = np.array(data.labels, dtype=object)[data.targets[:, 0].astype(np.int64)]
        return np.array([np.mean(weights * (answers[data.target_names[0]] != right))])
    pairs = zip(data.target_names, data.targets.T, strict=True)
    errors = [np.mean(weights * np.square(answers[name] - right)) for name, right in pairs]
    return np.nan_to_num(errors, nan=np.inf, posinf=np.inf)
