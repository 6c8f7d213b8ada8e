"""When no rule fires for an output: the rule that came nearest, and what stopped it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from fmltool.engine import memberships
from fmltool.model import AxisVariable, Clause, Connector, FuzzySystem, Rule
from fmltool.views.curves import sample_axis, visible_range


@dataclass(frozen=True)
class Obstacle:
    """A condition, its degree, and the nearest value at which it would begin to hold."""

    clause: Clause
    degree: float
    holds_at: float | None = None
    distance: float = 0.0
    """How far that value is, as a share of the variable's range."""


@dataclass(frozen=True)
class NearMiss:
    """A rule that did not fire, with the conditions that block it, the worst first."""

    index: int
    rule: Rule
    obstacles: tuple[Obstacle, ...]


def nearest_rule(
    system: FuzzySystem, output: str, values: Mapping[str, float], degrees: Mapping[Clause, float]
) -> NearMiss | None:
    """The rule for this output that the least change of the inputs would fire."""

    @cache
    def obstacle(clause: Clause) -> Obstacle:
        degree = degrees.get(clause, 1.0)
        return Obstacle(clause, degree) if degree > 0 else _measure(system, clause, values)

    def obstacles(rule: Rule) -> tuple[Obstacle, ...]:
        ranked = sorted(map(obstacle, rule.conditions), key=lambda o: (o.degree, -o.distance))
        if rule.connector == Connector.OR:
            return tuple(ranked[-1:])
        # Some t-norms give 0 although every condition holds a little: blame the weakest.
        return tuple([each for each in ranked if each.degree == 0] or ranked[:1])

    misses = (
        NearMiss(index, rule, obstacles(rule))
        for index, rule in enumerate(system.rules)
        if rule.weight > 0 and any(clause.variable == output for clause in rule.conclusions)
    )
    return min(misses, key=_remoteness, default=None)


def _remoteness(miss: NearMiss) -> tuple[float, float]:
    distance = math.hypot(*(obstacle.distance for obstacle in miss.obstacles))
    return distance, -sum(obstacle.degree for obstacle in miss.obstacles)


def _measure(system: FuzzySystem, clause: Clause, values: Mapping[str, float]) -> Obstacle:
    variable = system.by_name[clause.variable]
    if not isinstance(variable, AxisVariable) or variable.name not in values:
        return Obstacle(clause, 0.0, distance=1.0)
    xs = sample_axis(variable)
    holding = xs[memberships(variable, xs, clause.modifier)[variable.term_index[clause.term]] > 0]
    if not len(holding):
        return Obstacle(clause, 0.0, distance=math.inf)
    gaps = np.abs(holding - values[variable.name])
    left, right = visible_range(variable)
    # The samples lie a hair beside the corners; rounding gives back the corner itself.
    nearest = round(float(holding[gaps.argmin()]), 9 - math.floor(math.log10(right - left)))
    return Obstacle(clause, 0.0, nearest, float(gaps.min()) / (right - left))
