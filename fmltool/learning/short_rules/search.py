"""Growing a first rule set, and the operators that evolve it. Every child is valid and fitted."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
from deap import base, tools

from fmltool.common.arrays import Ints
from fmltool.learning.genetic.evolution import Individual, evolve, new_toolbox
from fmltool.learning.genetic.selection import Population
from fmltool.learning.methods import GeneticOptions
from fmltool.learning.short_rules import settings
from fmltool.learning.short_rules.conditions import (
    Antecedent,
    Condition,
    Edge,
    Side,
    edges_of,
    sort_key,
)
from fmltool.learning.short_rules.mining import Miner, Stock
from fmltool.learning.short_rules.rule_set import Problem, RuleSet, ShortRule
from fmltool.learning.task import Progress

_EMPTY: Antecedent = frozenset()
_MOVES = [  # of an edge's two ends, in corners
    (size * low, size * high)
    for size in (1, 3)
    for low, high in ((1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1), (-1, 1))
]


class SizeAndCost(base.Fitness):  # type: ignore[misc]
    weights = (-1.0, -1.0)


class Search:
    """The search for one target's rules."""

    def __init__(
        self, problem: Problem, options: GeneticOptions, random: np.random.Generator
    ) -> None:
        self._problem, self._options, self._random = problem, options, random
        self._stock = Stock(problem)
        self._hopeless: set[int] = set()  # classes of which no rule is true
        self._changes_rules = options.tune is None or "rules" in options.tune

    def run(self, others: tuple[Antecedent, ...], progress: Progress) -> list[RuleSet]:
        """The rule sets that no other beats in both size and error, the smallest first."""
        path = list(self._grown(self._problem.base_rules(others), progress))
        front = tools.ParetoFront(similar=lambda one, other: True)
        front.update(list(map(_individual, path)))
        size = self._options.population or settings.POPULATION
        toolbox = new_toolbox(size, self._random)
        for operator in (self.evaluate, self.mate, self.mutate, self.refine):
            toolbox.register(operator.__name__, operator)
        toolbox.register("nominate", lambda population: [*map(_individual, population.candidates)])
        evolve(toolbox, self.evaluate(path), self._generations(), front, progress)
        smaller = min((member.candidate for member in front), key=lambda each: each.cost)
        while smaller.size and not progress.stopped:
            smaller = self._drop(smaller, rank=0)
            front.update([_individual(smaller)])
        return sorted((member.candidate for member in front), key=lambda each: each.size)

    def evaluate(self, candidates: Sequence[RuleSet]) -> Population:
        errors, costs = np.array([(each.error, each.cost) for each in candidates]).T
        return Population(np.array(candidates, object), errors, costs)

    def mate(self, parents: Population, couples: Ints) -> list[RuleSet]:
        rate = self._options.crossover_rate * self._changes_rules
        return [
            self._cross(one, other) if self._random.random() < rate else one
            for one, other in parents.candidates[couples]
        ]

    def mutate(self, children: Sequence[RuleSet]) -> list[RuleSet]:
        rate = self._options.mutation_rate
        return [self._mutated(each) if self._random.random() < rate else each for each in children]

    def refine(self, population: Population) -> Population:
        return self.evaluate([self._refined(population.candidates[0])])

    def _generations(self) -> int:
        if self._options.generations is not None:
            return self._options.generations
        rows, stock = self._problem.rows, self._stock
        width = len(stock.edges) + len(stock.labels) + 10 * settings.MOST_RULES
        work = (len(rows.counts) + 1000) * width * (len(rows.evidence) + 6)
        usual = np.clip(settings.WORK // work, *settings.GENERATIONS)
        return int(usual * self._problem.limits.leniency)

    def _grown(self, current: RuleSet, progress: Progress) -> Iterator[RuleSet]:
        """Add the best rule again and again, until several in a row do not pay."""
        limit, lowest, misses = self._problem.limits.rules, math.inf, 0
        for _ in range(3 * limit):
            yield current
            misses, lowest = 0 if current.cost < lowest else misses + 1, min(lowest, current.cost)
            if misses > settings.PATIENCE or current.size >= limit or progress.stopped:
                return
            stems, missing = [_EMPTY, *self._stems(current)], self._missing_class(current)
            if larger := self._with_mined(current, stems, settings.BEAM_WIDTH, tries=3):
                current = self._edges_moved(larger, edges_of(larger.antecedents[-1:]))
                current = current if current.size % 3 else self._refined(current)
            elif missing is None:
                return
            else:
                self._hopeless.add(missing)
                misses -= 1

    def _refined(self, candidate: RuleSet) -> RuleSet:
        """Move every edge, and drop the rules that no longer pay."""
        if not self._options.refine:
            return candidate
        return self._pruned(self._edges_moved(candidate, edges_of(candidate.antecedents)))

    def _pruned(self, candidate: RuleSet) -> RuleSet:
        while candidate.size:
            smaller = self._drop(candidate, rank=0)
            if smaller.cost >= candidate.cost and candidate.size <= self._problem.limits.rules:
                break
            candidate = smaller
        return candidate

    def _cross(self, one: RuleSet, other: RuleSet) -> RuleSet:
        """The partner's rules and edges for one input, and the first parent's for the others."""
        differing = {rule[:2] for rule in one.rules} ^ {rule[:2] for rule in other.rules}
        if not (columns := sorted({c.column for antecedent, _ in differing for c in antecedent})):
            return one
        column, moves = self._random.choice(columns), dict[Edge, Edge]()
        for number, edges in other.partitions.items():
            if number != column and len(own := one.partitions.get(number, [])) == len(edges):
                moves.update(zip(edges, own, strict=True))
        kept = [rule for rule in one.rules if all(c.column != column for c in rule.antecedent)]
        taken = [rule for rule in other.rules if any(c.column == column for c in rule.antecedent)]
        child = self._problem.best_of([one.having(kept + _with_edges(taken, moves))], 1, one.cost)
        return child if child and child.cost < one.cost + settings.PROMISING else one

    def _mutated(self, parent: RuleSet) -> RuleSet:
        names, odds = zip(*settings.MUTATION_ODDS.items(), strict=True)
        name = self._random.choice(names, p=np.divide(odds, sum(odds))) if parent.size else "add"
        child: RuleSet | None = getattr(self, f"_{name if self._changes_rules else 'move'}")(parent)
        return child if child and self._problem.is_valid(child) else parent

    def _add(self, parent: RuleSet) -> RuleSet | None:
        if parent.size >= self._problem.limits.rules:
            return self._replace(parent)
        return self._with_tuned(parent, parent, self._stems(parent) or [_EMPTY], beam=1)

    def _replace(self, parent: RuleSet) -> RuleSet | None:
        smaller = self._drop(parent)
        return self._with_tuned(parent, smaller, self._stems(smaller) or [_EMPTY], beam=1)

    def _change_condition(self, parent: RuleSet) -> RuleSet | None:
        """Put the best other condition in place of one of a rule's, or beside them."""
        rule = self._any_rule(parent)
        smaller = self._problem.fitted(parent.without(rule), steps=1)
        stems = _shortened(rule.antecedent)
        stems += [rule.antecedent] * (len(rule.antecedent) <= self._problem.limits.conditions)
        return self._with_tuned(parent, smaller, stems, beam=0)

    def _drop_condition(self, parent: RuleSet) -> RuleSet | None:
        rule = self._any_rule(parent)
        shorter = (rule._replace(antecedent=each) for each in _shortened(rule.antecedent) if each)
        trials = (parent.having([*parent.without(rule).rules, each]) for each in shorter)
        return self._problem.best_of(trials, len(rule.antecedent), parent.cost)

    def _change_consequent(self, parent: RuleSet) -> RuleSet | None:
        """Conclude the next higher or lower number; for a class, another condition is tried."""
        if self._problem.inference.classes:
            return self._change_condition(parent)
        rule = parent.rules[self._random.integers(len(parent.rules))]
        middle = len(parent.positions) // 2  # the base rule stays beside it, to be true alone
        trials = (
            parent.having(r._replace(consequent=term) if r is rule else r for r in parent.rules)
            for term in (rule.consequent - 1, rule.consequent + 1)
            if abs(term - middle) <= (middle if rule.antecedent else 1)
        )
        return self._problem.best_of(trials, 2, parent.cost)

    def _drop(self, parent: RuleSet, rank: int | None = None) -> RuleSet:
        """Drop the rule that is `rank` places from the least useful, by the Wald statistic."""
        problem, count = self._problem, len(parent.rules)
        rank = int(self._random.geometric(0.3)) - 1 if rank is None else rank
        slopes, first = problem.slopes(parent), count - parent.size
        squares = problem.inference.distances_from_zero(slopes.votes) ** 2
        worth = squares / np.linalg.inv(slopes.hessian).diagonal()[:count] / 2
        worth -= [math.fsum(map(problem.penalty_of, rule.antecedent)) for rule in parent.rules]
        concluded = slopes.votes.consequents
        is_last = np.bincount(concluded)[concluded] == 2  # the other is the class's base rule
        worth += settings.MISSING_CLASS_PENALTY * is_last * bool(problem.inference.classes)
        number = first + np.argsort(worth[first:], kind="stable")[rank % parent.size]
        return problem.fitted(parent.without(parent.rules[number]))

    def _move(self, parent: RuleSet) -> RuleSet:
        edges = edges_of(parent.antecedents)
        some = self._random.permutation(len(edges))[: settings.MOVED_EDGES]
        return self._edges_moved(parent, [edges[number] for number in some])

    def _split(self, parent: RuleSet) -> RuleSet | None:
        """Put a new term in the middle of a wide edge, with a rule for each half."""
        wide = [e for e in self._free(parent, edges_of(parent.antecedents)) if e.high - e.low > 1]
        if not wide:
            return None
        edge = wide[self._random.integers(len(wide))]
        if len(parent.partitions[edge.column]) + 1 >= self._problem.limits.terms:
            return None
        middle = int(self._random.integers(edge.low + 1, edge.high))
        using = [rule for rule in parent.rules if edge in edges_of([rule.antecedent])]
        rules = [rule for rule in parent.rules if rule not in using]
        for half in (edge._replace(high=middle), edge._replace(low=middle)):
            rules += [r._replace(weight=r.weight / 2) for r in _with_edges(using, {edge: half})]
        return self._repartitioned(parent.having(rules), edge.column)

    def _merge(self, parent: RuleSet) -> RuleSet | None:
        """Take out the term between two edges, which become one."""
        free = self._free(parent, edges_of(parent.antecedents))
        if not (pairs := [(a, b) for a, b in pairwise(free) if a.column == b.column]):
            return None
        one, other = pairs[self._random.integers(len(pairs))]
        edge, rules = one._replace(high=other.high), dict[Antecedent, ShortRule]()
        sides = {Side(edge, True), Side(edge, False)}
        bases = [rule for rule in parent.rules if not rule.antecedent]
        for rule in _with_edges(parent.rules[len(bases) :], {one: edge, other: edge}):
            if not sides <= rule.antecedent:
                twin = rules.get(rule.antecedent, rule._replace(weight=0))
                rules[rule.antecedent] = twin._replace(weight=twin.weight + rule.weight)
        return self._repartitioned(parent.having([*bases, *rules.values()]), edge.column)

    def _repartitioned(self, child: RuleSet, column: int) -> RuleSet:
        """After an input's terms changed, keep the rules that are true and pay, and fit them."""
        child = self._pruned(self._problem.fitted(child.true_of(self._problem.rows)))
        return self._edges_moved(child, child.partitions.get(column, []))

    def _any_rule(self, candidate: RuleSet) -> ShortRule:
        return candidate.rules[-1 - int(self._random.integers(candidate.size))]

    def _stems(self, candidate: RuleSet) -> list[Antecedent]:
        """Parts of the present antecedents, drawn at random."""
        stems = []
        for _ in range(settings.STEMS if candidate.size else 0):
            conditions = sorted(self._any_rule(candidate).antecedent, key=sort_key)
            size = self._random.integers(min(self._problem.limits.conditions, len(conditions) + 1))
            some = self._random.permutation(len(conditions))[:size]
            stems.append(frozenset(conditions[number] for number in some))
        return list(dict.fromkeys(stems))

    def _missing_class(self, candidate: RuleSet) -> int | None:
        missing = self._problem.classes_without_rule(candidate)
        return next((each for each in missing if each not in self._hopeless), None)

    def _with_mined(
        self,
        candidate: RuleSet,
        stems: list[Antecedent],
        beam: int,
        tries: int,
        known: RuleSet | None = None,
    ) -> RuleSet | None:
        """With one more rule, which is not one of the `known`."""
        miner = Miner(self._problem, self._stock, candidate)
        old = {rule[:2] for rule in known.rules} if known else set()
        rules = miner.new_rules(stems, beam, self._missing_class(candidate))
        trials = (candidate.having([*candidate.rules, r]) for r in rules if r[:2] not in old)
        return self._problem.best_of(trials, tries)

    def _with_tuned(
        self, parent: RuleSet, smaller: RuleSet, stems: list[Antecedent], beam: int
    ) -> RuleSet | None:
        """With a rule that the parent lacks; if that is promising, its edges are moved too."""
        child = self._with_mined(smaller, stems, beam, 1, parent)
        if child and child.cost < parent.cost + settings.PROMISING:
            return self._edges_moved(child, edges_of(child.antecedents[-1:]))
        return child

    def _free(self, candidate: RuleSet, edges: Iterable[Edge]) -> list[Edge]:
        fixed, columns = edges_of(candidate.others), self._problem.rows.columns
        return [edge for edge in edges if columns[edge.column].is_tuned and edge not in fixed]

    def _edges_moved(self, candidate: RuleSet, edges: Iterable[Edge]) -> RuleSet:
        """Move each edge in turn to the best place nearby, and then fit the weights again."""
        problem, rows = self._problem, self._problem.rows
        votes = problem.votes(candidate)
        channels = problem.inference.channels(votes)
        current, sums, loss = candidate, channels @ votes.strengths, candidate.loss
        for edge in self._free(candidate, edges):
            if not (trials := self._nearby(edge, current.partitions[edge.column])):
                continue
            slope = np.zeros_like(sums)  # the sums are linear in the edge's degrees
            for side, sign in ((Side(edge, True), 1), (Side(edge, False), -1)):
                for number, rule in enumerate(current.rules):
                    if side in rule.antecedent:
                        rest = rows.strengths(rule.antecedent - {side})
                        slope += sign * channels[:, number, np.newaxis] * rest
            rises = np.array([rows.degrees(Side(each, True)) for each in (edge, *trials)])
            trial_sums = sums + (rises[1:] - rises[0])[:, np.newaxis] * slope
            losses = problem.inference.losses(trial_sums)
            gains = (
                loss - losses + problem.edge_penalty(edge) - [*map(problem.edge_penalty, trials)]
            )
            for n in (n for n in np.argsort(-gains)[:3] if gains[n] > settings.MOVE_GAIN):
                moved = current.having(_with_edges(current.rules, {edge: trials[n]}))
                if problem.is_valid(moved):
                    current, sums, loss = moved, trial_sums[n], losses[n]
                    break
        return candidate if current is candidate else problem.fitted(current, steps=2)

    def _nearby(self, edge: Edge, edges: list[Edge]) -> list[Edge]:
        place, last = edges.index(edge), len(self._problem.rows.columns[edge.column].corners) - 1
        least = edges[place - 1].high if place else 0
        most = edges[place + 1].low if edge != edges[-1] else last
        ends = ((max(edge.low + a, least), min(edge.high + b, most)) for a, b in _MOVES)
        moved = dict.fromkeys(Edge(edge.column, low, high) for low, high in ends if low < high)
        return [each for each in moved if each != edge]


def _individual(candidate: RuleSet) -> Individual:
    """The cost is without the rules' own penalty, so the cheapest candidate is on the front."""
    cost = candidate.cost - settings.RULE_PENALTY * candidate.size
    return Individual(candidate, SizeAndCost((candidate.size, cost)))


def _shortened(antecedent: Antecedent) -> list[Antecedent]:
    return [antecedent - {condition} for condition in sorted(antecedent, key=sort_key)]


def _with_edges(rules: Iterable[ShortRule], moves: Mapping[Edge, Edge]) -> list[ShortRule]:
    sides: dict[Condition, Condition] = {
        Side(old, above): Side(new, above) for old, new in moves.items() for above in (True, False)
    }
    return [
        rule._replace(antecedent=frozenset(sides.get(each, each) for each in rule.antecedent))
        for rule in rules
    ]
