"""Random input rows, for comparing two systems and for finding where no rule fires."""

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.model.shapes import Plain
from fmltool.model.system import FuzzySystem
from fmltool.model.variables import AxisVariable, DataCloud, FuzzyVariable, Input, Interval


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
    spans = np.array([span_of(variable) for variable in system.inputs]).reshape(-1, 2)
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
            column[moved] = random.choice(_corners(variable), moved.sum())
    if system.projection is None:
        return rows
    parts = sorted(system.projection.components, key=lambda part: places[part.variable])
    weights = np.array([part.weights for part in parts])
    return (rows - [part.offset for part in parts]) @ np.linalg.pinv(weights).T


def span_of(variable: Input) -> Interval:
    """The range of an input. A data cloud has no domain, so its samples get a margin of 1."""
    if isinstance(variable, DataCloud):
        return min(variable.data) - 1, max(variable.data) + 1
    return variable.span


def _corners(variable: AxisVariable) -> list[float]:
    left, right = variable.span
    corners = {x for shape in variable.plain_shapes for x in (*shape.positions, *shape.extent)}
    return [left, *sorted(x for x in corners if left < x < right), right]
