"""The conditions that a rule can ask, and the training rows on which they are judged.

The terms of a numeric input are the stretches between its edges. An edge is a straight rise from
one round number to another, and edges never overlap, so the terms are trapezoids that add up to 1.
"""

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache, reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fmltool.common.arrays import Bools, Floats
from fmltool.learning.short_rules import settings

Degrees = NDArray[np.float32]


class Edge(NamedTuple):
    """The border between two terms. `low` and `high` are places among the input's corners."""

    column: int
    low: int
    high: int


class Side(NamedTuple):
    """The input lies above an edge, or below it."""

    edge: Edge
    above: bool

    @property
    def column(self) -> int:
        return self.edge.column


class Labels(NamedTuple):
    """The input is one of these labels or, if `negated`, none of them."""

    column: int
    codes: tuple[int, ...]
    negated: bool


Condition = Side | Labels
Antecedent = frozenset[Condition]
Partitions = Mapping[int, list[Edge]]
"""For each numeric input in use, its edges from left to right."""


class InputColumn(NamedTuple):
    """One input: its `corners` if it is numeric, or else the `shares` of the codes from 0 up."""

    values: Floats
    corners: Floats
    shares: Floats
    direction: int = 0
    """1 or -1 if the output must rise or fall with it."""
    is_tuned: bool = True

    @property
    def codes(self) -> list[int]:
        """Those of the labels that occur."""
        return [code for code in np.flatnonzero(self.shares).tolist() if code > 0]

    def degrees_of(self, labels: Labels) -> Floats:
        """For each code. An unknown label, at 0, has the share of the rows that the set holds."""
        degrees = np.full(len(self.shares), float(labels.negated))
        degrees[list(labels.codes)] = not labels.negated
        degrees[0] = round(degrees[1:] @ self.shares[1:] / (self.shares[1:].sum() or 1), 2)
        return degrees


class TrainingRows:
    """The training rows. `evidence` tells for each consequent whether a row bears it out.

    A rule is true if the evidence of its rows, weighted by its strength, is not negative.
    """

    def __init__(self, columns: list[InputColumn], evidence: Degrees, counts: Floats) -> None:
        self.columns, self.counts = columns, counts.astype(np.float32)
        self.evidence = evidence
        # A vote for the highest consequent can only raise the output, and so for the lowest.
        self.directions = np.ones((2, len(columns), len(evidence)), np.bool_)
        """(Above, below) × inputs × consequents: which rules keep the output monotone."""
        for number, column in enumerate(columns):
            if column.direction:
                ends = np.eye(len(evidence), dtype=np.bool_)[[-1, 0]]
                self.directions[:, number] = ends[:: column.direction]
        cached = max(settings.CACHED_DEGREES // len(counts), 8)
        self.degrees = lru_cache(cached)(self._degrees)
        self.strengths = lru_cache(cached)(self._strengths)
        self.consequents = lru_cache(None)(self._consequents)
        self.mean = lru_cache(None)(self._mean)

    def _degrees(self, condition: Condition) -> Degrees:
        column = self.columns[condition.column]
        if isinstance(condition, Labels):
            return column.degrees_of(condition).astype(np.float32)[column.values.astype(np.int64)]
        low, high = column.corners[condition.edge.low], column.corners[condition.edge.high]
        rise = ((column.values - low) / (high - low)).clip(0, 1)
        return np.asarray(rise if condition.above else 1 - rise, np.float32)

    def _strengths(self, antecedent: Antecedent) -> Degrees:
        factors = map(self.degrees, sorted(antecedent, key=sort_key))
        return np.asarray(reduce(np.multiply, factors, np.ones_like(self.counts)))

    def _consequents(self, antecedent: Antecedent) -> Bools:
        """What a rule with this antecedent may conclude."""
        strengths = self.strengths(antecedent)
        allowed = self.are_true(strengths @ self.counts, self.evidence @ strengths)
        for condition in antecedent:
            allowed &= self.keeps_direction(condition)
        return allowed

    def _mean(self, antecedent: Antecedent) -> float:
        """Of a standardised number, which is the evidence for the highest term."""
        strengths = self.strengths(antecedent)
        half = len(self.evidence) // 2
        return float(self.evidence[-1] @ strengths / (self.evidence[half] @ strengths + 1e-9))

    def are_true(self, support: Degrees, evidence: Degrees) -> Bools:
        # The margins cover the rounding of single precision.
        return (support >= 1.001 * settings.LEAST_SUPPORT) & (evidence >= 1e-4 * support)

    def keeps_direction(self, condition: Condition) -> Bools:
        is_below = isinstance(condition, Side) and not condition.above
        return np.asarray(self.directions[int(is_below), condition.column])


def sort_key(condition: Condition) -> tuple[int, ...]:
    """By input, and from left to right within it."""
    if isinstance(condition, Labels):
        return condition.column, condition.negated, *condition.codes
    return *condition.edge, condition.above


def edges_of(antecedents: Iterable[Antecedent]) -> list[Edge]:
    return sorted({c.edge for each in antecedents for c in each if isinstance(c, Side)})


def partitions_of(antecedents: Iterable[Antecedent]) -> Partitions:
    partitions: dict[int, list[Edge]] = {}
    for edge in edges_of(antecedents):
        partitions.setdefault(edge.column, []).append(edge)
    return partitions


def count_conditions(antecedent: Antecedent, partitions: Partitions) -> float:
    """As they are read: the two sides of one term are one condition. Infinite for a repetition."""
    count = len(antecedent)
    if len({condition.column for condition in antecedent}) == count:
        return count
    for one, other in pairwise(sorted(antecedent, key=sort_key)):
        if one.column == other.column:
            if not (isinstance(one, Side) and isinstance(other, Side)) or one.edge == other.edge:
                return math.inf
            if not one.above or other.above:
                return math.inf
            edges = partitions[one.column]
            count -= edges.index(other.edge) == edges.index(one.edge) + 1
    return count


def corners_for(values: Floats) -> Floats:
    """Round numbers within the values' range, which lie close together where the values do."""
    distinct = np.unique(values)
    if len(distinct) <= 2:
        return distinct
    wanted = distinct
    if len(distinct) > settings.CORNERS:
        tails = np.array([0.002, 0.005, 0.01, 0.02])
        shares = [*np.linspace(0, 1, settings.CORNERS - 12), *tails, *(1 - tails)]
        spread = np.quantile(distinct, np.linspace(0, 1, 9), method="nearest")
        wanted = np.unique([*np.quantile(values, shares, method="nearest"), *spread])
    bounds = [wanted[0], *(wanted[1:] / 2 + wanted[:-1] / 2), wanted[-1]]
    if len(distinct) <= settings.CORNERS:  # each value is one that occurs, if it is short
        return np.unique([*map(_short, wanted, bounds, bounds[1:])])
    # The outer ones may move inwards to be round, so the outer terms are 1 at the column's ends.
    return np.unique([*map(roundest, bounds, bounds[1:])])


def _short(value: float, low: float, high: float) -> float:
    is_short = float(f"{value:.3g}") == value or (value.is_integer() and high - low <= 2)
    return value if is_short else roundest(low, high, value)


def roundest(low: float, high: float, near: float | None = None) -> float:
    """The number from `low` to `high` with the fewest digits; of several, that nearest `near`."""
    near = low / 2 + high / 2 if near is None else near
    if low <= 0 <= high or low == high:
        return 0.0 if low < high else float(low)
    for exponent in range(math.ceil(math.log10(max(-low, high))), -330, -1):
        for step in (f"5e{exponent}", f"1e{exponent}"):
            multiples = np.array([math.floor(near / float(step)), math.ceil(near / float(step))])
            numbers = [float(f"{int(n) * int(step[0])}{step[1:]}") for n in multiples]
            if inside := [number for number in numbers if low <= number <= high]:
                return min(inside, key=lambda number: abs(number - near))
    return float(near)
