"""The network of NEFClass-M, in standard units: its cost, gradient, tuning and pruning."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.optimize import OptimizeResult, minimize

from fmltool.common.arrays import Bools, Floats, Ints
from fmltool.common.gaussian_layer import log_degrees, log_strengths, moments, powers_of, softmax
from fmltool.common.scaling import Scaling, varies
from fmltool.learning.methods import Objective
from fmltool.learning.nefclass.classifier import NO_TERM, LabelledRows, RuleArray

_LABEL_NOISE = 1e-3  # added to the share of a row's own class, so that its loss is bounded
_RIDGES = {"centers": 4, "term_logs": 2, "input_logs": 2, "common_log": 30, "log_weights": 0.3}
"""With cross-entropy, the L2 penalty on each parameter's distance from its start."""
_LASSO = 0.5  # the L1 penalty on precisions, which flattens the terms of useless inputs
_GRADIENT_TOLERANCE = 0.05
_CONDITION_PENALTY, _HIGHEST_CONDITION_PENALTY = 0.3, 1.0
_FEWEST_ROWS_A_RULE = 3  # with fewer, the rows cannot tell which conditions a single rule needs
_RULES_FOR_MORE_TERMS = (20, 50, 100)  # up to the first, an input gets 5 terms; then 7, 9 and 11
_MERGE_DISTANCE = 0.25  # nearer terms become one even if there is room for both
_WIDTH_WEIGHT = 0.4
_EFFECTIVE_INPUTS = 20
"""However many inputs there are, together they count as at most this many independent ones."""


@dataclass(frozen=True)
class StandardisedRows(LabelledRows):
    """Rows in standard units, with outliers clipped. `scaling` leads there from the user's."""

    scaling: Scaling

    @classmethod
    def of(cls, samples: LabelledRows) -> Self:
        values = samples.without_outliers()
        scaling = Scaling.standard(values)
        return cls(scaling.apply(values) * varies(values), samples.classes, scaling)

    @cached_property
    def powers(self) -> Floats:
        return powers_of(self.inputs)

    @cached_property
    def class_means(self) -> Floats:
        return np.array([members.mean(axis=0) for members in self.by_class])

    @cached_property
    def precisions(self) -> Floats:
        """A first 1 / sigma² for each input: the better it tells classes apart, the narrower."""
        within = np.maximum(
            ((self.inputs - self.class_means[self.classes]) ** 2).mean(axis=0), 0.02
        )
        fisher = np.maximum(self.inputs.var(axis=0) / within - 1, 0)
        fisher = np.where(self.inputs.any(axis=0), fisher + 0.01, 1e-9)
        # The fewer rows there are for each input, the less tuning can add to this first guess.
        relevance = fisher ** (0.5 + 0.5 * min(len(within) / len(self), 1))
        precisions: Floats = relevance / relevance.sum() / within
        return precisions * min(len(within), _EFFECTIVE_INPUTS)


@dataclass(frozen=True)
class GaussianNetwork:
    """A term's precision (1 / σ²) is `first_precisions` times exp of three tuned logs: one for the
    term, one for its input, and one common to all.
    """

    rules: RuleArray
    first_centers: Floats  # rules × inputs
    first_precisions: Floats  # for each input
    first_log_weights: Floats
    centers: Floats  # terms × inputs
    term_logs: Floats  # terms × inputs
    input_logs: Floats
    common_log: Floats
    log_weights: Floats

    @classmethod
    def of(cls, rules: RuleArray, centers: Floats, precisions: Floats, log_weights: Floats) -> Self:
        first = np.take_along_axis(centers, rules.antecedents, axis=0), precisions, log_weights
        logs = np.zeros_like(centers), np.zeros_like(precisions), np.zeros(1)
        return cls(rules, *first, centers, *logs, log_weights)

    @property
    def used(self) -> Bools:
        """Rules × inputs: whether there is a condition."""
        return np.not_equal(self.rules.antecedents, NO_TERM)

    @property
    def precisions(self) -> Floats:
        logs = self.term_logs + self.input_logs + self.common_log
        factors: Floats = np.exp(logs.clip(-30, 30))  # a line search can go far
        return self.first_precisions * factors

    def by_condition(self, of_terms: Floats) -> Floats:
        """Terms × inputs as rules × inputs, with 0 where a rule has no condition."""
        return np.take_along_axis(of_terms, self.rules.antecedents, axis=0) * self.used

    def by_term(self, of_conditions: Floats) -> Floats:
        """The sum over the conditions that use each term."""
        terms, inputs = self.centers.shape
        places = self.rules.antecedents % terms * inputs + np.arange(inputs)
        sums = np.bincount(places.ravel(), (of_conditions * self.used).ravel(), terms * inputs)
        return sums.reshape(terms, inputs).astype(np.float64, copy=False)

    def weighted_logs(self, powers: Floats) -> Floats:
        """Rules × rows: the log of weight × strength."""
        centers, precisions = self.by_condition(self.centers), self.by_condition(self.precisions)
        logs = log_strengths(centers, precisions, powers)
        logs += self.log_weights[:, None]
        return logs

    def class_scores(self, strengths: Floats, classes: int) -> Floats:
        """Classes × rows, from rules × rows."""
        scores: Floats = np.equal.outer(np.arange(classes), self.rules.classes) @ strengths
        return scores


def cost_and_gradient(
    network: GaussianNetwork, rows: StandardisedRows, objective: Objective
) -> tuple[float, dict[str, Floats]]:
    """The loss plus the penalties, and its gradient by each tuned field of the network."""
    is_penalised = objective == "cross-entropy"
    loss = _cross_entropy if is_penalised else _squared_error
    cost, by_logs = loss(network, rows)
    centers, precisions = map(network.by_condition, (network.centers, network.precisions))
    first, second = moments(by_logs, centers, rows.powers)
    lasso = is_penalised * _LASSO / len(centers) * precisions
    by_precision_logs = lasso - precisions * second / 2
    parts = {  # the gradient of the cost so far, and the distance from the start
        "centers": (precisions * first, (centers - network.first_centers) * network.used),
        "term_logs": (by_precision_logs, network.by_condition(network.term_logs)),
        "input_logs": (by_precision_logs.sum(axis=0), network.input_logs),
        "common_log": (by_precision_logs.sum(), network.common_log),
        "log_weights": (by_logs.sum(axis=1), network.log_weights - network.first_log_weights),
    }
    gradient = {}
    for name, (part, distance) in parts.items():
        ridge = is_penalised * _RIDGES[name]
        cost += ridge * float(np.vdot(distance, distance)) / 2
        total = part + ridge * distance
        gradient[name] = network.by_term(total) if total.ndim == 2 else total
    return cost + float(lasso.sum()), gradient


def _negative_log_likelihood(own_shares: Floats) -> Floats:
    """From each row's share of the score for its own class, summed along the last axis."""
    losses: Floats = -np.log((own_shares + _LABEL_NOISE) / (1 + _LABEL_NOISE)).sum(axis=-1)
    return losses


def _cross_entropy(network: GaussianNetwork, rows: StandardisedRows) -> tuple[float, Floats]:
    """The loss on the classes' shares of the score, and its gradient by the log-strengths."""
    shares = softmax(network.weighted_logs(rows.powers))
    right = shares * rows.one_hot[network.rules.classes]
    own = right.sum(axis=0)
    shares *= own
    shares -= right
    shares /= own + _LABEL_NOISE
    return float(_negative_log_likelihood(own)), shares


def _squared_error(network: GaussianNetwork, rows: StandardisedRows) -> tuple[float, Floats]:
    """The published loss, ½ Σ (score − target)², and its gradient by the log-strengths."""
    strengths = np.exp(network.weighted_logs(rows.powers))
    errors = network.class_scores(strengths, len(rows.sizes)) - rows.one_hot
    return float(np.vdot(errors, errors)) / 2, errors[network.rules.classes] * strengths


def tuned(
    network: GaussianNetwork,
    rows: StandardisedRows,
    objective: Objective,
    steps: int,
    keep_going: Callable[[float], bool],
) -> GaussianNetwork:
    """Conjugate gradients. After each step, `keep_going` is given the mean cost of a row."""
    # A parameter that bears on more rules takes smaller steps.
    of_terms = 1 / np.sqrt(np.maximum(network.by_term(np.ones_like(network.first_centers)), 1))
    scales = {
        "centers": of_terms,
        "term_logs": of_terms,
        "input_logs": np.full_like(network.input_logs, 0.5),
        "common_log": np.full_like(network.common_log, 0.2),
        "log_weights": np.full_like(network.log_weights, objective == "cross-entropy"),
    }
    ends = np.cumsum([scale.size for scale in scales.values()])

    def moved(vector: Floats) -> GaussianNetwork:
        parts = zip(scales.items(), np.split(vector, ends[:-1]), strict=True)
        changed = {
            name: getattr(network, name) + scale * part.reshape(scale.shape)
            for (name, scale), part in parts
        }
        return replace(network, **changed)

    def evaluate(vector: Floats) -> tuple[float, Floats]:
        cost, gradient = cost_and_gradient(moved(vector), rows, objective)
        return cost, np.concatenate([(gradient[name] * scales[name]).ravel() for name in scales])

    def after_step(intermediate_result: OptimizeResult) -> None:
        if not keep_going(intermediate_result.fun / len(rows)):
            raise StopIteration

    if not steps:
        return network
    settings = {"maxiter": steps, "gtol": _GRADIENT_TOLERANCE}
    start = np.zeros(ends[-1])
    found = minimize(evaluate, start, jac=True, method="CG", callback=after_step, options=settings)
    return moved(found.x)


def pruned(network: GaussianNetwork, rows: StandardisedRows) -> GaussianNetwork:
    """Drop the inputs, then the conditions, that save less cross-entropy than their penalty."""
    pruner = _Pruner(network, rows)
    for column in np.argsort(network.by_condition(network.precisions).sum(axis=0), kind="stable"):
        pruner.try_without_input(int(column))
    if len(rows) >= _FEWEST_ROWS_A_RULE * len(network.rules):
        pruner.rescale()
        for rule in range(len(network.rules)):
            pruner.shorten(rule)
    rules = RuleArray(pruner.antecedents, network.rules.classes)
    return replace(network, rules=rules, log_weights=pruner.log_weights)


class _Pruner:
    """A rule that loses a condition fires more, so its weight is multiplied by that condition's
    geometric mean degree on the rows that the rule is responsible for. Each rule keeps a condition.
    """

    def __init__(self, network: GaussianNetwork, rows: StandardisedRows) -> None:
        self.columns = rows.inputs.T.copy()
        self.antecedents = network.rules.antecedents.copy()
        self.log_weights = network.log_weights.copy()
        self.centers = network.by_condition(network.centers)
        self.sigmas = np.where(network.used, network.by_condition(network.precisions**-0.5), np.inf)
        self.right = rows.one_hot[network.rules.classes]
        self.logs = network.weighted_logs(rows.powers)
        self.rescale()
        self.loss = float(_negative_log_likelihood(self.own / self.total))
        self.penalty = min(
            _CONDITION_PENALTY * self.loss / network.used.sum(), _HIGHEST_CONDITION_PENALTY
        )
        shares = self.strengths / self.total
        self.responsibilities = shares / shares.sum(axis=1, keepdims=True)

    def rescale(self) -> None:
        self.logs -= self.logs.max(axis=0)
        self.strengths = np.exp(self.logs.clip(min=-60))  # denormal numbers would be slow
        self.own, self.total = (self.strengths * self.right).sum(axis=0), self.strengths.sum(axis=0)

    def try_without_input(self, column: int) -> None:
        used = self.antecedents != NO_TERM
        users = used[:, column]
        if not users.any() or (used[users].sum(axis=1) == 1).any():
            return
        gains = -log_degrees(self.columns[column], self.centers[:, column], self.sigmas[:, column])
        mean_gains = np.einsum("rn,rn->r", gains, self.responsibilities)
        logs = self.logs + gains - mean_gains[:, None]
        loss = float(_negative_log_likelihood((softmax(logs.copy()) * self.right).sum(axis=0)))
        if loss - self.loss <= self.penalty * users.sum():
            self.antecedents[:, column] = NO_TERM
            self.log_weights -= mean_gains
            self.logs, self.loss = logs, loss

    def shorten(self, rule: int) -> None:
        """Rank the conditions by what each saves alone, and cut the list where it gains most."""
        columns: Ints = np.flatnonzero(self.antecedents[rule] != NO_TERM)
        gains = -log_degrees(
            self.columns[columns], self.centers[rule, columns], self.sigmas[rule, columns]
        )
        mean_gains = gains @ self.responsibilities[rule]
        gains -= mean_gains[:, None]
        order = np.argsort(self._losses(rule, gains), kind="stable")[:-1]
        cuts = np.vstack([np.zeros(gains.shape[1]), gains[order]]).cumsum(axis=0)
        cut = int(np.argmin(self._losses(rule, cuts) - self.penalty * np.arange(len(cuts))))
        self.antecedents[rule, columns[order[:cut]]] = NO_TERM
        self.log_weights[rule] -= mean_gains[order[:cut]].sum()
        self.own, self.total = self._sums_with(rule, cuts[cut])

    def _losses(self, rule: int, changes: Floats) -> Floats:
        return _negative_log_likelihood(np.divide(*self._sums_with(rule, changes)))

    def _sums_with(self, rule: int, changes: Floats) -> tuple[Floats, Floats]:
        """Each row's own and total score, if this rule's logs changed so."""
        added = np.exp((self.logs[rule] + changes).clip(-20, 20)) - self.strengths[rule]
        # Taking a strength away again can leave rounding errors below 0.
        total = np.maximum(self.total + added, 1e-12)
        return (self.own + added * self.right[rule]).clip(0, total), total


def with_shared_terms(network: GaussianNetwork, terms: int | None) -> GaussianNetwork:
    """Merge each input's nearest terms until at most so many are left."""
    terms = terms or 5 + 2 * bisect_left(_RULES_FOR_MORE_TERMS, len(network.rules))
    antecedents = network.rules.antecedents.copy()
    own_centers = network.by_condition(network.centers)
    own_logs = network.by_condition(network.term_logs)
    centers, logs = np.zeros((2, terms, antecedents.shape[1]))
    for column in np.flatnonzero(network.used.any(axis=0)):
        users = network.used[:, column]
        places, widths = own_centers[users, column], own_logs[users, column]
        antecedents[users, column] = groups = _groups(np.c_[places, _WIDTH_WEIGHT * widths], terms)
        sizes = np.bincount(groups)
        centers[: len(sizes), column] = np.bincount(groups, places) / sizes
        logs[: len(sizes), column] = np.bincount(groups, widths) / sizes
    rules = RuleArray(antecedents, network.rules.classes)
    return replace(network, rules=rules, centers=centers, term_logs=logs)


def _groups(points: Floats, most: int) -> Ints:
    """Each point's group, by Ward's method."""
    if len(points) == 1:
        return np.zeros(1, np.int64)
    merges = linkage(points, "ward")
    distance = max(_MERGE_DISTANCE, merges[-most, 2] if len(merges) >= most else 0)
    return np.asarray(fcluster(merges, distance, "distance"), np.int64) - 1
