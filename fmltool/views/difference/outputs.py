"""The search for the inputs at which two systems' outputs lie furthest apart."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fmltool.common.arrays import Floats
from fmltool.engine import Engine
from fmltool.errors import ModelError
from fmltool.formats.verify import sample_points
from fmltool.model import AxisVariable, Interval, Output
from fmltool.views.curves import ENDLESS, corners, input_ranges, visible_range
from fmltool.views.difference.matching import Matching
from fmltool.views.difference.report import OutputGap

_EVEN_POINTS, _AIMED_POINTS, _CORNER_POINTS = 3000, 500, 1000
_NEARBY_POINTS = 200
_NEARBY_RADII = (0.1, 0.03, 0.01, 0.003)  # as shares of each input's range
_NEGLIGIBLE = 1e-5  # of the range: what the defuzzifiers may be off by


@dataclass(frozen=True)
class _Side:
    """One system, whose variables are called by their names in the first."""

    engine: Engine
    names: Mapping[str, str]

    def answers(self, columns: Mapping[str, Floats]) -> dict[str, NDArray[Any]]:
        rows = np.column_stack([columns[self.names.get(n, n)] for n in self.engine.inputs])
        named = self.engine.named(self.engine.evaluate(rows))
        return {self.names.get(name, name): values for name, values in named.items()}


def output_gaps(matching: Matching) -> tuple[OutputGap, ...]:
    """A gap for each common output that differs. The search is seeded, and is not a proof."""
    sides = _Side(Engine(matching.a), {}), _Side(Engine(matching.b), matching.variable_names)
    ranges = {matching.name_in_a(name): ends for name, ends in input_ranges(matching.b).items()}
    ranges = input_ranges(matching.a) | {
        n: r for n, r in ranges.items() if n not in matching.a.input_names
    }
    common = set(map(matching.name_in_a, matching.b.output_names))
    outputs = [output for output in matching.a.outputs if output.name in common]
    if not outputs:
        raise ModelError("the systems have no output in common")
    search = _Search(sides, ranges)
    return tuple(gap for output in outputs if (gap := search.gap_of(output)))


class _Search:
    """Tries points all over the inputs' ranges, then ever closer around the worst."""

    def __init__(self, sides: tuple[_Side, _Side], ranges: Mapping[str, Interval]) -> None:
        self._sides, self._names = sides, list(ranges)
        self._lows, self._highs = np.array(list(ranges.values())).T
        self._random = np.random.default_rng(0)
        even = self._random.uniform(self._lows, self._highs, (_EVEN_POINTS, len(ranges)))
        self._points = np.vstack(
            [even, *(self._aimed(side, even) for side in sides), self._at_corners(even)]
        )
        self._first_answers = self._answers(self._points)

    def gap_of(self, output: Output) -> OutputGap | None:
        before, after = (answers[output.name] for answers in self._first_answers)
        gaps = _gaps(before, after)
        classes = object in (before.dtype, after.dtype)
        scale = 1.0 if classes else _range_of(output, before)
        if gaps.max() <= _NEGLIGIBLE * scale:
            return None
        worst = self._points[gaps.argmax()]
        for radius in _NEARBY_RADII:
            worst = self._worst_near(worst, radius, output.name)
        before, after = (answers[output.name] for answers in self._answers(worst[np.newaxis]))
        largest = float(_gaps(before, after)[0])
        at = dict(zip(self._names, worst.tolist(), strict=True))
        share = None if classes else largest / scale
        values = before.tolist()[0], after.tolist()[0]
        return OutputGap(
            output.name, at, *values, largest, float(gaps[:_EVEN_POINTS].mean()), share
        )

    def _aimed(self, side: _Side, even: Floats) -> Floats:
        """Points at which one system's rules fire: among many inputs, even points miss them."""
        count = max(_AIMED_POINTS, 2 * len(side.engine.system.rules))  # every other one is aimed
        points = np.resize(even, (count, even.shape[1]))
        columns = [self._names.index(side.names.get(name, name)) for name in side.engine.inputs]
        points[:, columns] = sample_points(side.engine.system, count, self._random)
        return np.clip(points, self._lows, self._highs)

    def _at_corners(self, even: Floats) -> Floats:
        """Points on the ends and corners of terms: a gap may lie there and nowhere else."""
        points = even[:_CORNER_POINTS].copy()
        variables = self._sides[0].engine.system.by_name
        for column, name in zip(points.T, self._names, strict=True):
            if isinstance(variable := variables.get(name), AxisVariable):
                column[:] = self._random.choice([*variable.span, *corners(variable)], len(column))
        return np.clip(points, self._lows, self._highs)

    def _worst_near(self, centre: Floats, radius: float, output: str) -> Floats:
        steps = self._random.uniform(-radius, radius, (_NEARBY_POINTS, len(centre)))
        nearby = np.clip(centre + steps * (self._highs - self._lows), self._lows, self._highs)
        points = np.vstack([centre, nearby])
        before, after = (answers[output] for answers in self._answers(points))
        worst: Floats = points[_gaps(before, after).argmax()]
        return worst

    def _answers(self, points: Floats) -> list[dict[str, NDArray[Any]]]:
        return [side.answers(dict(zip(self._names, points.T, strict=True))) for side in self._sides]


def _gaps(before: NDArray[Any], after: NDArray[Any]) -> Floats:
    if object in (before.dtype, after.dtype):
        return np.asarray(before != after, dtype=float)
    # Where only one system has an answer, that counts as a gap of the answer's size, at least 1.
    lone = np.isnan(before) != np.isnan(after)
    ours, theirs = (np.nan_to_num(values).clip(-ENDLESS, ENDLESS) for values in (before, after))
    gaps: Floats = np.maximum(np.abs(ours - theirs), lone)
    return gaps


def _range_of(output: Output, values: Floats) -> float:
    if isinstance(output, AxisVariable):
        return float(np.ptp(visible_range(output)))
    return float(np.ptp(np.nan_to_num(values).clip(-ENDLESS, ENDLESS))) or 1.0
