"""Random input rows, for comparing two systems and for finding where no rule fires."""

from functools import reduce
from typing import Any

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.model.operators import Connector, TNorm
from fmltool.model.shapes import Gaussian, Plain
from fmltool.model.system import FuzzySystem
from fmltool.model.variables import AxisVariable, FuzzyVariable, Output


def sample_inputs(
    system: FuzzySystem,
    count: int,
    random: np.random.Generator,
    *,
    aimed: bool = True,
    on_corners: float = 0.0,
) -> Floats:
    """Rows of `system.encoded_names`, drawn uniformly within the inputs' domains.

    With `aimed`, every other row lies within the terms of one rule, until each rule has had a
    row: with many inputs, uniform rows may fire none. `on_corners` is the probability that a
    value is moved to a corner of a term, where a jump or a gap may be a single point.
    """
    spans = np.array([variable.span for variable in system.inputs]).reshape(-1, 2)
    bounds = np.tile(spans, (count, 1, 1))
    places = {variable.name: place for place, variable in enumerate(system.inputs)}
    rule_order = random.permutation(len(system.rules) if aimed else 0)
    for row, number in zip(bounds[::2], rule_order, strict=False):
        for clause in system.rules[number].conditions:
            variable = system.by_name[clause.variable]
            if clause.variable in places and isinstance(variable, FuzzyVariable):
                shape = variable.term(clause.term).shape
                if isinstance(shape, Plain):
                    left, right = variable.span
                    row[places[variable.name]] = [min(max(x, left), right) for x in shape.extent]
    rows = random.uniform(bounds[..., 0], bounds[..., 1])
    for column, variable in zip(rows.T, system.inputs, strict=True):
        if on_corners and isinstance(variable, AxisVariable):
            moved = random.random(count) < on_corners
            column[moved] = random.choice(variable.knots, moved.sum())
    if system.projection is None:
        return rows
    parts = sorted(system.projection.components, key=lambda part: places[part.variable])
    weights = np.array([part.weights for part in parts])
    return (rows - [part.offset for part in parts]) @ np.linalg.pinv(weights).T


def underflowing_outputs(system: FuzzySystem, most_exponent: float) -> list[Output]:
    """Those whose Gaussian rules are all below exp(−most_exponent) at a seeded point or corner."""
    exponents, random = {}, np.random.default_rng(0)
    for variable in system.fuzzy_inputs:
        left, right = variable.span
        x = left + (right - left) * np.append(random.random(100), random.integers(2, size=100))
        for term in variable.terms:
            if isinstance(term.shape, Gaussian) and term.shape.sigma and not term.complement:
                with np.errstate(all="ignore"):
                    z = (x - term.shape.center) / term.shape.sigma
                    exponents[variable.name, term.name] = z * z / 2
    strongest: dict[str, Any] = {}
    for base in system.rule_bases if exponents else ():
        for rule in base.rules:
            parts = [exponents.get((c.variable, c.term), 0.0) for c in rule.conditions]
            fold = np.add if base.method_of(rule) == TNorm.PROD else np.maximum
            exponent = reduce(fold if rule.connector == Connector.AND else np.minimum, parts or [0])
            for name in (clause.variable for clause in rule.conclusions):
                strongest[name] = np.minimum(strongest.get(name, np.inf), exponent)
    return [v for v in system.outputs if np.max(strongest.get(v.name, 0)) > most_exponent]
