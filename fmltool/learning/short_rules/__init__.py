"""The method `ga` without a system: short rules that are true, learned from a table.

A rule's `conditions` are edges between terms, and sets of labels. A `rule_set` lets its rules vote,
and `inference` turns the votes into probabilities or a number. `mining` finds new rules, and
`search` grows a first rule set and evolves it. `vocabulary` names the terms and makes the system.
"""

from dataclasses import replace

import numpy as np

from fmltool.common.arrays import Bools, Floats, Ints
from fmltool.common.scaling import Scaling
from fmltool.errors import LearningError, near_or_listed
from fmltool.learning.gaussian_process import synthetic_dataset
from fmltool.learning.genetic.evolution import report_to
from fmltool.learning.methods import GeneticOptions
from fmltool.learning.short_rules import settings
from fmltool.learning.short_rules.conditions import (
    Antecedent,
    Degrees,
    InputColumn,
    TrainingRows,
    corners_for,
)
from fmltool.learning.short_rules.inference import Centroid, Inference, Softmax
from fmltool.learning.short_rules.rule_set import Limits, Problem, RuleSet
from fmltool.learning.short_rules.search import Search
from fmltool.learning.short_rules.vocabulary import Vocabulary
from fmltool.learning.task import Dataset, Fit, Task, one_blas_thread, validation_rows


def fit(task: Task, options: GeneticOptions) -> Fit:
    """Several targets are learned in turn, and share the rules and the inputs' terms."""
    data, random = task.data, np.random.default_rng(task.seed)
    assert data
    if options.symmetric or "gains" in (options.tune or ()):
        raise LearningError("symmetry and gains need a system to tune", hint="give a system")
    report_to(options.callback, task.progress)
    columns = _columns(data, options)
    count = len(data.target_names)
    if (rules := (options.rules or settings.MOST_RULES) // count) == 0:
        raise LearningError(f"{count} targets need at least {count} rules", hint="allow more")
    conditions = options.max_conditions or settings.MOST_CONDITIONS
    limits = Limits(rules, conditions, options.terms or settings.MOST_TERMS)
    winners: list[RuleSet] = []
    with one_blas_thread(), np.errstate(all="ignore"):
        for number, name in enumerate(data.target_names):
            own = replace(data, target_names=(name,), targets=data.targets[:, [number]])
            others = tuple(r.antecedent for w in winners for r in w.rules if r.antecedent)
            learner = _Learner(own, columns, limits, random)
            winner, *rivals = learner.run(options, others, task)
            winners.append(winner)
    vocabulary = Vocabulary(data, columns, options.terms)
    systems = [vocabulary.system([each]) for each in rivals] if count == 1 else []
    return Fit(vocabulary.system(winners), rivals=tuple(systems))


def _columns(data: Dataset, options: GeneticOptions) -> list[InputColumn]:
    categories = {name: each.labels for name, each in data.encodings.items() if each.labels}
    directions = dict.fromkeys(options.rising, 1) | dict.fromkeys(options.falling, -1)
    if directions and len(data.labels or ()) > 2:
        message = "rising and falling need a number or two classes, as classes have no order"
        raise LearningError(message, hint="leave them out")
    for name in sorted(set(options.freeze).difference(data.input_names)):
        message = f"cannot freeze {name!r}: without a system, only the table's inputs can be named"
        raise LearningError(message, hint=near_or_listed(name, data.input_names))
    is_tuned = options.tune is None or "terms" in options.tune
    columns = []
    for name, values in zip(data.input_names, data.inputs.T, strict=True):
        if name in categories:
            counts = np.bincount(values.astype(np.int64), minlength=len(categories[name]) + 1)
            columns.append(InputColumn(values, np.zeros(0), counts / len(data)))
        else:
            direction, is_free = directions.get(name, 0), is_tuned and name not in options.freeze
            columns.append(
                InputColumn(values, corners_for(values), np.zeros(0), direction, is_free)
            )
    return columns


class _Learner:
    """For one target: searches on a sample of the rows, and checks the results on all of them."""

    def __init__(
        self, data: Dataset, columns: list[InputColumn], limits: Limits, random: np.random.Generator
    ) -> None:
        self._data, self._columns, self._limits, self._random = data, columns, limits, random
        # Balancing changes what is fitted, but not what is true of the table.
        self._weights, self._truth = data.row_weights(), replace(data, balanced=False).row_weights()
        self._target, self._mean, self._spread = data.targets[:, 0], 0.0, 1.0
        if not data.labels:
            self._mean = float(np.average(self._target, weights=self._truth))
            self._spread = float(Scaling.standard(data.targets).scale[0])
            self._target = (self._target - self._mean) / self._spread

    def run(
        self, options: GeneticOptions, others: tuple[Antecedent, ...], task: Task
    ) -> list[RuleSet]:
        """The winner and, if the task asks for it, the rest of the front of error against size."""
        data, random = self._data, self._random
        sample, factors = self._sample(settings.SEARCH_ROWS)
        held_back = validation_rows(data.take(sample), options.validation or 0, random)
        problem = self._problem(sample, factors, ~held_back, distils=True)
        front = Search(problem, options, random).run(others, task.progress)
        costs = [candidate.cost for candidate in front]
        if held_back.any():
            judge = self._problem(sample, factors, held_back)
            costs = [judge.measure(judge.votes(candidate))[0] for candidate in front]
        winner = front.pop(int(np.argmin(costs)))
        front = [winner, *front] if task.wants_front else [winner]
        if held_back.any() or len(sample) < len(data):
            evidence = self._evidence(self._target, self._truth)
            rows = TrainingRows(self._columns, evidence, np.ones(len(data)))
            front = [candidate.true_of(rows) for candidate in front]
            sample, factors = self._sample(settings.FINAL_ROWS)
            problem = self._problem(sample, factors, np.ones(len(sample), np.bool_))
            front = [problem.fitted(candidate) for candidate in front]
        return [replace(f, positions=self._mean + self._spread * f.positions) for f in front]

    def _sample(self, count: int) -> tuple[Ints, Floats]:
        """Rows with enough of each rare class, and how many rows of the table each stands for."""
        data = self._data
        groups = self._target.astype(np.int64) if data.labels else np.zeros(len(data), np.int64)
        sizes = np.bincount(groups)
        wanted = np.maximum(sizes * (count / len(data)), count / 10 / len(sizes))
        chances = np.minimum(wanted / np.maximum(sizes, 1), 1)[groups]
        rows = np.flatnonzero(self._random.random(len(data)) < chances)
        return rows, 1 / chances[rows]

    def _problem(
        self, sample: Ints, factors: Floats, is_fitted: Bools, distils: bool = False
    ) -> Problem:
        data, inputs, target = self._data, self._data.inputs[sample], self._target[sample]
        weights, leniency = self._weights[sample] * factors * is_fitted, self._limits.leniency
        size = weights.sum() ** 2 / (weights @ weights)  # Kish's effective sample size
        weights *= min(size, settings.MOST_SAMPLE_SIZE * leniency) / weights.sum()
        truth, counts = self._truth[sample] * factors, np.ones(len(sample))
        is_small = np.all(np.array(inputs.shape) <= settings.MOST_TO_DISTIL)
        if distils and is_small and not data.labels and data.weights is None:
            rows, answers, trust = self._synthetic(inputs[is_fitted], target[is_fitted])
            inputs, target = np.vstack([inputs, rows]), np.append(target, answers)
            weights = np.append(weights, trust**2 * np.sqrt(leniency))
            weights *= min(settings.SYNTHETIC_GAIN * leniency * size / weights.sum(), 1)
            truth, counts = np.append(truth, 0 * trust), np.append(counts, 0 * trust)
        columns = [
            c._replace(values=x) for c, x in zip(self._columns, inputs.T.copy(), strict=True)
        ]
        inference: Inference
        if data.labels:
            inference = Softmax(target.astype(np.int64), len(data.labels), weights)
        else:
            positions = _first_positions(self._target)
            inference = Centroid(target, weights, positions, self._spread, leniency)
        return Problem(
            TrainingRows(columns, self._evidence(target, truth), counts), inference, self._limits
        )

    def _evidence(self, target: Floats, weights: Floats) -> Degrees:
        """A class must be as common as in the table, and a number on its side of the mean."""
        if self._data.labels:
            classes, count = self._target.astype(np.int64), len(self._data.labels)
            priors = np.bincount(classes, self._truth, count) / self._truth.sum()
            parts = [((target == k) - prior) * weights for k, prior in enumerate(priors)]
        else:
            half = settings.OUTPUT_TERMS // 2
            parts = [-target * weights] * half + [weights] + [target * weights] * half
        return np.array(parts, np.float32)

    def _synthetic(self, inputs: Floats, target: Floats) -> tuple[Floats, Floats, Floats]:
        """Rows that a Gaussian process labels, which keep the rules from fitting the noise."""
        inputs, orders = inputs.copy(), {}
        for number, column in enumerate(self._columns):
            if column.codes:  # to the process, labels are ranks in the order of their means
                codes = inputs[:, number].astype(np.int64)
                orders[number] = np.argsort(np.bincount(codes, target) / (np.bincount(codes) + 3))
                inputs[:, number] = np.argsort(orders[number])[codes]
        known = Dataset((), (), inputs, target[:, np.newaxis])
        extra, trust = synthetic_dataset(known, settings.SYNTHETIC_ROWS, self._random)
        for number, order in orders.items():
            extra.inputs[:, number] = order[extra.inputs[:, number].astype(np.int64)]
        return extra.inputs, extra.targets[:, 0], trust


def _first_positions(target: Floats) -> Floats:
    """The mean, and on each side of it terms that lie halfway between quantiles and even steps."""
    shares = np.linspace(0, 1, settings.OUTPUT_TERMS // 2 + 1)[1:]
    below, above = (
        (np.quantile(side, shares) + side.max() * shares) / 2 if len(side) else 0 * shares
        for side in (-target[target < 0], target[target > 0])
    )
    return np.concatenate([-below[::-1], [0], above])
