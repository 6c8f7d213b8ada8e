"""A candidate: some rules with fitted weights, and what it costs."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.learning.short_rules import settings
from fmltool.learning.short_rules.conditions import (
    Antecedent,
    Condition,
    Edge,
    Labels,
    Partitions,
    TrainingRows,
    count_conditions,
    partitions_of,
)
from fmltool.learning.short_rules.inference import Inference, Slopes, Votes


class ShortRule(NamedTuple):
    """A base rule has an empty antecedent."""

    antecedent: Antecedent
    consequent: int
    weight: float


@dataclass(frozen=True)
class Limits:
    rules: int
    conditions: int
    terms: int

    @property
    def leniency(self) -> float:
        """Whoever allows more rules than usual values accuracy more, and readability less."""
        return min(max(self.rules / settings.MOST_RULES, 1), 2) ** 2


@dataclass(frozen=True, eq=False)
class RuleSet:
    """Rules, the base rules first. `cost` is the loss plus the prior and the penalties.

    `others` are the antecedents of the targets that were learned before, whose edges stay.
    """

    rules: tuple[ShortRule, ...]
    positions: Floats
    others: tuple[Antecedent, ...] = ()
    loss: float = math.inf
    cost: float = math.inf
    error: float = math.inf
    """The log loss or the RMSE."""

    @cached_property
    def partitions(self) -> Partitions:
        return partitions_of(self.antecedents)

    @property
    def antecedents(self) -> list[Antecedent]:
        return [*self.others, *(rule.antecedent for rule in self.rules if rule.antecedent)]

    @cached_property
    def size(self) -> int:
        """The number of rules that have conditions."""
        return sum(bool(rule.antecedent) for rule in self.rules)

    def having(self, rules: Iterable[ShortRule]) -> "RuleSet":
        """A rule set with these rules instead, which has yet to be fitted."""
        return RuleSet(tuple(rules), self.positions, self.others)

    def without(self, rule: ShortRule) -> "RuleSet":
        return self.having(other for other in self.rules if other is not rule)

    def true_of(self, rows: TrainingRows) -> "RuleSet":
        """Without the rules that these rows do not bear out."""
        return self.having(
            r
            for r in self.rules
            if not r.antecedent or rows.consequents(r.antecedent)[r.consequent]
        )


class Problem:
    """The rows, the inference and the limits: all that is needed to judge a rule set."""

    def __init__(self, rows: TrainingRows, inference: Inference, limits: Limits) -> None:
        self.rows, self.inference, self.limits = rows, inference, limits
        self._label_counts = [len(column.codes) for column in rows.columns]
        self.condition_penalty = settings.CHOICE_PENALTY * math.log(len(rows.columns) + 1)

    def base_rules(self, others: tuple[Antecedent, ...]) -> RuleSet:
        weights, positions = self.inference.first_parameters()
        rules = map(ShortRule, [frozenset()] * len(weights), self.inference.bases, weights)
        return self.fitted(RuleSet(tuple(rules), positions, others))

    def is_valid(self, candidate: RuleSet) -> bool:
        """Whether its terms form partitions, and its rules are few, short, distinct and true."""
        partitions, antecedents, limits = candidate.partitions, candidate.antecedents, self.limits
        rules = [rule for rule in candidate.rules if rule.antecedent]
        return (
            len(rules) <= limits.rules
            and len(set(antecedents)) == len(antecedents)
            and all(len(edges) < limits.terms for edges in partitions.values())
            and all(a.high <= b.low for edges in partitions.values() for a, b in pairwise(edges))
            and all(count_conditions(each, partitions) <= limits.conditions for each in antecedents)
            and all(self.rows.consequents(rule.antecedent)[rule.consequent] for rule in rules)
        )

    def penalty(self, candidate: RuleSet) -> float:
        counts = [len(edges) for edges in candidate.partitions.values()]
        unusual = sum(max(count + 1 - settings.USUAL_TERMS, 0) for count in counts)
        conditions = (each for rule in candidate.rules for each in rule.antecedent)
        return (
            settings.RULE_PENALTY * candidate.size
            + sum(self.edge_penalty(e) for edges in candidate.partitions.values() for e in edges)
            + settings.EXTRA_TERM_PENALTY * unusual / self.limits.leniency
            + math.fsum(self.inference.exaggeration(self.rows, *r[:2]) for r in candidate.rules)
            + math.fsum(map(self.penalty_of, conditions))
            + settings.MISSING_CLASS_PENALTY * len(self.classes_without_rule(candidate))
        )

    def edge_penalty(self, edge: Edge) -> float:
        """There are more places for a steep edge than for a gentle one, so it must explain more."""
        places = (len(self.rows.columns[edge.column].corners) - 1) / (edge.high - edge.low)
        return settings.STEEPNESS_PENALTY * math.log(places)

    def classes_without_rule(self, candidate: RuleSet) -> list[int]:
        concluded = {rule.consequent for rule in candidate.rules if rule.antecedent}
        return [each for each in self.inference.classes if each not in concluded]

    def penalty_of(self, condition: Condition) -> float:
        """The more conditions there are to choose from, the more one must explain."""
        if not isinstance(condition, Labels):
            return self.condition_penalty
        sets = math.comb(self._label_counts[condition.column], len(condition.codes))
        return self.condition_penalty + settings.LABEL_PENALTY * math.log(sets)

    def votes(self, candidate: RuleSet) -> Votes:
        antecedents, consequents, weights = zip(*candidate.rules, strict=True)
        strengths = np.array([*map(self.rows.strengths, antecedents)])
        return Votes(strengths, np.array(consequents), np.array(weights), candidate.positions)

    def slopes(self, candidate: RuleSet) -> Slopes:
        return self.inference.slopes(self.votes(candidate))

    def fitted(self, candidate: RuleSet, rival: float = math.inf, steps: int = 4) -> RuleSet:
        """With weights from damped Newton steps, which end if the `rival` cost is out of reach."""
        inference, votes, penalty = self.inference, self.votes(candidate), self.penalty(candidate)
        loss, cost = self.measure(votes)
        for _ in range(steps):
            slopes = inference.slopes(votes)
            step = np.asarray(np.linalg.solve(slopes.hessian, -slopes.gradient), float)
            if (held := inference.held(votes, step)).any():
                step = np.linalg.solve(slopes.hessian + np.diag(1e12 * held), -slopes.gradient)
            promised = -step @ slopes.gradient / 2
            if promised < 0.02 or cost + penalty - 2 * promised > rival:
                break
            for length in (1, 0.4, 0.1):
                trial = inference.moved(votes, length * step)
                if (measures := self.measure(trial))[1] < cost:
                    votes, (loss, cost) = trial, measures
                    break
            else:
                break
        pairs = zip(candidate.rules, votes.weights.tolist(), strict=True)
        rules = tuple(ShortRule(rule.antecedent, rule.consequent, w) for rule, w in pairs)
        return RuleSet(
            rules, votes.positions, candidate.others, loss, cost + penalty, inference.error(loss)
        )

    def best_of(
        self, trials: Iterable[RuleSet], most: int, rival: float = math.inf
    ) -> RuleSet | None:
        """The cheapest of the first so many valid trials, once they are fitted."""
        best = None
        for trial in islice(filter(self.is_valid, trials), most):
            fitted = self.fitted(trial, min(rival, best.cost) if best else rival)
            best = fitted if not best or fitted.cost < best.cost else best
        return best

    def measure(self, votes: Votes) -> tuple[float, float]:
        """The loss, without and with the prior."""
        loss = float(self.inference.losses(self.inference.channels(votes) @ votes.strengths))
        return loss, loss + self.inference.prior(votes.weights)
