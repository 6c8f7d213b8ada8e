"""Finding the rules that would lower the loss most, by a beam search on the Newton gain.

A new rule of strengths φ gains (Σ φ descent)² / 2 Σ φ² curvature. For all conditions that could
extend one antecedent, these sums are a few matrix products.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.learning.short_rules import settings
from fmltool.learning.short_rules.conditions import (
    Antecedent,
    Condition,
    Degrees,
    Edge,
    InputColumn,
    Labels,
    Side,
    TrainingRows,
    edges_of,
)
from fmltool.learning.short_rules.rule_set import Problem, RuleSet, ShortRule

_QUANTILES = (0, 0.03, 0.12, 0.3, 0.5, 0.7, 0.88, 0.97, 1)
_WIDE_EDGES = ((1, 7), (1, 4), (4, 7), (2, 6))  # as places among the quantiles


class _Find(NamedTuple):
    gain: float  # less the penalty
    antecedent: Antecedent
    consequent: int


class _Options(NamedTuple):
    """Conditions in an array of any shape, with the consequents as its last axis."""

    sums: Degrees  # (descent, evidence, support, curvature) × that shape
    penalties: Floats
    condition_at: Callable[..., Condition]


class Stock:
    """The degrees of some usual edges, and of all labels."""

    def __init__(self, problem: Problem) -> None:
        rows = problem.rows
        self.edges = [e for n, column in enumerate(rows.columns) for e in _usual_edges(n, column)]
        self.penalties = [problem.edge_penalty(edge) for edge in self.edges]
        self.rises = _rises(rows, self.edges)
        self.squares = self.rises * self.rises
        self.categories = [n for n, column in enumerate(rows.columns) if len(column.codes) > 1]
        columns = [rows.columns[n] for n in self.categories]
        labels = [column.values == code for column in columns for code in column.codes]
        self.labels = np.array(labels, np.float32).reshape(-1, len(rows.counts))
        counts = [len(column.codes) for column in columns]
        self.is_label = np.arange(max(counts, default=1)) < np.array(counts)[:, np.newaxis]
        sizes = range(1, min(settings.MOST_LABELS + 1, self.is_label.shape[1]))
        sets = [[math.comb(n, size) if size < n else math.inf for size in sizes] for n in counts]
        self.set_penalties = settings.LABEL_PENALTY * np.log(sets)


class Miner:
    """Finds rules to add to one rule set."""

    def __init__(self, problem: Problem, stock: Stock, candidate: RuleSet) -> None:
        self._problem, self._stock, self._candidate = problem, stock, candidate
        self._slopes, rows = problem.slopes(candidate), problem.rows
        self._used = edges_of(candidate.antecedents)
        self._rises, self._edges = _rises(rows, self._used), [*stock.edges, *self._used]
        self._bounds = columns, lows, highs = np.array(self._edges, np.int64).reshape(-1, 3).T
        self._edge_penalties = np.append(stock.penalties, np.zeros(len(self._used)))
        for column, edges in candidate.partitions.items():
            overlaps = np.any([(highs > edge.low) & (lows < edge.high) for edge in edges], axis=0)
            is_full = len(edges) + 1 >= problem.limits.terms
            self._edge_penalties[(columns == column) & (overlaps | is_full)] = np.inf
        self._edge_penalties[len(stock.edges) :] = 0

    def new_rules(
        self, stems: Sequence[Antecedent], beam: int, only: int | None
    ) -> list[ShortRule]:
        """True rules that extend the stems, the most promising first; `only` is a consequent."""
        finds, seen = dict[tuple[Antecedent, int], _Find](), set(stems)
        while stems:
            fresh = [find for stem in stems for find in self._extensions(stem, only)]
            fresh.sort(key=lambda pair: -pair[0].gain)
            finds.update((find[1:], find) for find, is_true in fresh if is_true)
            most = self._problem.limits.conditions
            short = (find.antecedent for find, _ in fresh if len(find.antecedent) < most)
            stems = list(islice(dict.fromkeys(each for each in short if each not in seen), beam))
            seen.update(stems)
        taken = set(self._candidate.antecedents)
        new = (find for find in finds.values() if find.antecedent not in taken)
        shortlist = sorted(new, key=lambda find: -find.gain)[: settings.SHORTLIST]
        return self._ranked(shortlist) if shortlist else []

    def _ranked(self, finds: list[_Find]) -> list[ShortRule]:
        """By the gain once the present weights adapt too, which the Schur complement gives."""
        inference, slopes = self._problem.inference, self._slopes
        strengths = np.array([self._problem.rows.strengths(find.antecedent) for find in finds])
        consequents = np.array([find.consequent for find in finds])
        descents = np.vecdot(strengths, slopes.descent[consequents]).astype(float)
        own = np.vecdot(strengths * strengths, slopes.curvature[consequents]).astype(float)
        couplings = inference.couplings(slopes, strengths, consequents)
        shared = np.vecdot(couplings.T, np.linalg.solve(slopes.hessian, couplings).T)
        gains = descents**2 / (np.maximum(own - shared, 0.02 * own) + inference.ridge) / 2
        gains -= [inference.exaggeration(self._problem.rows, *find[1:]) for find in finds]
        order = np.argsort([self._penalty(f.antecedent) for f in finds] - gains, kind="stable")
        weights = np.maximum(descents / (own + inference.ridge), settings.LEAST_VOTE)
        return [ShortRule(finds[n].antecedent, finds[n].consequent, weights[n]) for n in order]

    def _penalty(self, antecedent: Antecedent) -> float:
        problem, new_edges = self._problem, set(edges_of([antecedent])).difference(self._used)
        return math.fsum(
            [*map(problem.penalty_of, antecedent), *map(problem.edge_penalty, new_edges)]
        )

    def _extensions(self, stem: Antecedent, only: int | None) -> Iterator[tuple[_Find, bool]]:
        """The best rules with one more condition, and the best true ones, which are marked."""
        problem, rows, slopes = self._problem, self._problem.rows, self._slopes
        strengths = rows.strengths(stem)
        parts = slopes.descent, rows.evidence, rows.counts[np.newaxis], slopes.curvature * strengths
        summands = np.concatenate(parts) * strengths
        allowed = (np.arange(len(slopes.descent)) == only) | (only is None)
        for condition in stem:
            allowed &= rows.keeps_direction(condition)
        penalty = np.where(allowed, self._penalty(stem) + problem.condition_penalty, np.inf)
        makers = [self._sides] * bool(self._edges) + [self._sets] * bool(self._stock.categories)
        for sums, penalties, condition_at in (make(stem, summands) for make in makers):
            descent, evidence, support, curvature = sums
            gains = descent**2 / (np.maximum(curvature, 0) + problem.inference.ridge) / 2
            gains = gains - problem.inference.exaggerations(evidence, support)
            is_useful = (descent > 0) & (support >= settings.LEAST_SUPPORT)
            gains = np.where(is_useful, gains - penalties - penalty, -np.inf)
            true_gains = np.where(rows.are_true(support, evidence), gains, -np.inf)
            for ranked, most in ((gains, settings.BEAM_WIDTH), (true_gains, settings.FINDS_A_STEM)):
                consequents, best = ranked.argmax(axis=-1), ranked.max(axis=-1)
                places = np.argsort(-best, axis=None, kind="stable")[:most]
                indexes = np.transpose(np.unravel_index(places, best.shape)).tolist()
                for index in map(tuple, indexes):
                    if best[index] > -np.inf:
                        antecedent = stem | {condition_at(*index, consequents[index])}
                        find = _Find(best[index], antecedent, int(consequents[index]))
                        yield find, ranked is true_gains

    def _split(self, sums: Degrees) -> Degrees:
        """From the summands' order along the last axis to that of `_Options.sums`."""
        count = len(self._slopes.descent)
        return np.array(np.broadcast_arrays(*np.split(sums, [count, 2 * count, -count], axis=-1)))

    def _sides(self, stem: Antecedent, summands: Degrees) -> _Options:
        """(Above, below) × edges. Below an edge that rises as r, (1 − r)² = 1 − 2r + r²."""
        stock, last = self._stock, slice(-len(self._slopes.descent), None)
        above = np.concatenate([each @ summands.T for each in (stock.rises, self._rises)])
        squares = np.concatenate(
            [each @ summands[last].T for each in (stock.squares, self._rises**2)]
        )
        below = summands.sum(axis=1) - above
        below[:, last] += squares - above[:, last]
        above[:, last] = squares
        columns, lows, highs = self._bounds
        penalties = np.tile(self._edge_penalties, (2, 1))
        for edge, is_above in (each for each in stem if isinstance(each, Side)):
            # Of the same input, only an opposite side further on may join it.
            is_further = lows >= edge.high if is_above else highs <= edge.low
            penalties[int(not is_above), columns == edge.column] = np.inf
            penalties[int(is_above), (columns == edge.column) & ~is_further] = np.inf
        allowed = self._problem.rows.directions[:, columns]
        return _Options(
            self._split(np.array([above, below])),
            np.where(allowed, penalties[..., np.newaxis], np.inf),
            lambda side, edge, _: Side(self._edges[edge], side == 0),
        )

    def _sets(self, stem: Antecedent, summands: Degrees) -> _Options:
        """(The best labels, all but the worst) × categories × how many."""
        stock, columns = self._stock, self._problem.rows.columns
        by_label = np.zeros((*stock.is_label.shape, len(summands)), np.float32)
        by_label[stock.is_label] = stock.labels @ summands.T
        parts = self._split(by_label)
        merits = parts[0] / np.sqrt(parts[3] + self._problem.inference.ridge)
        keys = np.where(stock.is_label[..., np.newaxis], [-merits, merits], np.inf)
        orders = np.argsort(keys, axis=2, kind="stable")[:, :, : stock.set_penalties.shape[1]]
        best, worst = (np.take_along_axis(parts, o[np.newaxis], 2).cumsum(axis=2) for o in orders)
        penalties = stock.set_penalties.copy()
        penalties[np.isin(stock.categories, [condition.column for condition in stem])] = np.inf

        def condition_at(negated: int, category: int, size: int, consequent: int) -> Labels:
            """Of the two ways to name a set, always the shorter, so that it has one name."""
            number = stock.categories[category]
            codes = columns[number].codes
            chosen = {codes[place] for place in orders[negated, category, : size + 1, consequent]}
            if (len(codes) - len(chosen), not negated) < (len(chosen), negated):
                chosen, negated = set(codes) - chosen, not negated
            return Labels(number, tuple(sorted(chosen)), bool(negated))

        sums = np.stack([best, parts.sum(axis=2, keepdims=True) - worst], axis=1)
        return _Options(sums, penalties[..., np.newaxis], condition_at)


def _rises(rows: TrainingRows, edges: Sequence[Edge]) -> Degrees:
    degrees = [rows.degrees(Side(edge, True)) for edge in edges]
    return np.array(degrees, np.float32).reshape(-1, len(rows.counts))


def _usual_edges(number: int, column: InputColumn) -> list[Edge]:
    """Edges between neighbouring quantiles, and some wider ones for steady trends."""
    if (count := len(column.corners)) < 2:
        return []
    quantiles = np.quantile(column.values, _QUANTILES)
    places = np.abs(column.corners - quantiles[:, np.newaxis]).argmin(axis=1).tolist()
    pairs = [*pairwise(places), *((places[low], places[high]) for low, high in _WIDE_EDGES)]
    # A value that fills many rows, such as 0, may differ in kind from those next to it.
    pairs += [(a + step, a + step + 1) for a, b in pairwise(places) if a == b for step in (-1, 0)]
    return [Edge(number, a, b) for a, b in sorted(set(pairs)) if 0 <= a < b < count]
