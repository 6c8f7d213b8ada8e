"""The search for the inputs at which two systems' outputs lie furthest apart."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fmltool.common.arrays import Floats
from fmltool.engine import Engine
from fmltool.errors import ModelError
from fmltool.model import AxisVariable, Output
from fmltool.model.encoding import spelled
from fmltool.model.sampling import sample_inputs
from fmltool.views.curves import HUGE, input_ranges, visible_range
from fmltool.views.difference.matching import Matching
from fmltool.views.formatting import has_base_rules, used_variables

_EVEN_POINTS, _AIMED_POINTS, _CORNER_POINTS = 3000, 500, 1000
_NEARBY_POINTS = 200
_NEARBY_RADII = (0.1, 0.03, 0.01, 0.003)  # as shares of each input's range
_TOLERANCE = 1e-5  # of the range: what the defuzzifiers may be off by


@dataclass(frozen=True)
class OutputGap:
    """The inputs at which an output was found to differ most."""

    output: str
    at: dict[str, float | str]
    before: float | str | None
    after: float | str | None
    largest: float
    mean: float
    """Over evenly spread inputs. Two different classes count as a gap of 1."""
    share: float | None
    """The largest gap as a share of the output's range; None for a class."""


def output_gaps(matching: Matching) -> tuple[OutputGap, ...]:
    """A gap for each common output that differs. The search is seeded, and is not a proof."""
    search = _GapSearch(matching)
    common = set(map(matching.name_in_a, matching.b.output_names))
    if not (outputs := [output for output in matching.a.outputs if output.name in common]):
        raise ModelError("the systems have no output in common")
    return tuple(gap for output in outputs if (gap := search.gap_of(output)))


class _GapSearch:
    """Tries points all over the inputs' ranges, then ever closer around the worst."""

    def __init__(self, matching: Matching) -> None:
        self._sides = (Engine(matching.a), str), (Engine(matching.b), matching.name_in_a)
        ranges = input_ranges(matching.a)
        for name, ends in input_ranges(matching.b).items():
            ranges.setdefault(matching.name_in_a(name), ends)
        self._encodings = matching.b.encodings | matching.a.encodings
        self._labelled = [
            name in self._encodings and bool(self._encodings[name].labels) for name in ranges
        ]
        used = {
            variable.name for side in (matching.a, matching.b) for variable in used_variables(side)
        }
        self._unused = (
            set(self._encodings) - used
            if has_base_rules(matching.a) and has_base_rules(matching.b)
            else set()
        )
        self._places = {name: place for place, name in enumerate(ranges)}
        self._lows, self._highs = np.array(list(ranges.values())).T
        self._random = random = np.random.default_rng(0)
        parts = [random.uniform(self._lows, self._highs, (_EVEN_POINTS, len(ranges)))]
        for engine, rename in self._sides:
            count = max(_AIMED_POINTS, 2 * len(engine.system.rules))  # every other one is aimed
            aimed = sample_inputs(engine.system, count, random)
            corners = sample_inputs(engine.system, _CORNER_POINTS, random, on_corners=1)
            parts.append(np.resize(parts[0], (count + _CORNER_POINTS, len(ranges))))
            parts[-1][:, [self._places[rename(n)] for n in engine.inputs]] = [*aimed, *corners]
        self._points = np.vstack(parts).clip(self._lows, self._highs)
        self._first_outputs = self._evaluate(self._points)

    def gap_of(self, output: Output) -> OutputGap | None:
        before, after = (values[output.name] for values in self._first_outputs)
        points, gaps = self._points, _gaps(before, after)
        mean = float(gaps[:_EVEN_POINTS].mean())
        classes = object in (before.dtype, after.dtype)
        scale = 1.0 if classes else _range_of(output, before)
        if gaps.max() <= _TOLERANCE * scale:
            return None
        for radius in _NEARBY_RADII:
            steps = self._random.uniform(-radius, radius, (_NEARBY_POINTS, len(self._lows)))
            steps[0] = 0  # the worst point so far stays in the running
            nearby = points[gaps.argmax()] + steps * (self._highs - self._lows)
            points = nearby.clip(self._lows, self._highs)
            gaps = _gaps(*(values[output.name] for values in self._evaluate(points)))
        worst = points[[gaps.argmax()]]
        before, after = (values[output.name] for values in self._evaluate(worst))
        largest = float(_gaps(before, after)[0])
        at: dict[str, float | str] = {
            name: spelled(round(x), self._encodings[name]) if labelled else x
            for name, x, labelled in zip(
                self._places, worst[0].tolist(), self._labelled, strict=True
            )
        }
        at = {name: x for name, x in at.items() if name not in self._unused}
        share = None if classes else largest / scale
        return OutputGap(output.name, at, before.item(), after.item(), largest, mean, share)

    def _evaluate(self, points: Floats) -> list[dict[str, NDArray[Any]]]:
        """Both systems' outputs, under their names in the first."""
        found, points = [], np.where(self._labelled, points.round(), points)
        for engine, rename in self._sides:
            rows = points.take([self._places[rename(name)] for name in engine.inputs], axis=1)
            for column, name in zip(rows.T, engine.inputs, strict=True):
                own, common = engine.system.encodings.get(name), self._encodings.get(rename(name))
                if own and common and own.labels and common.labels and own != common:
                    codes = [own.fill, *(own.numbers.get(x, own.fill) for x in common.labels)]
                    column[:] = np.take(codes, column.astype(int), mode="clip")
            found.append({rename(n): y for n, y in engine.named(engine.evaluate(rows)).items()})
        return found


def _gaps(before: NDArray[Any], after: NDArray[Any]) -> Floats:
    if object in (before.dtype, after.dtype):
        return np.asarray(before != after, dtype=float)
    # Where only one system has an answer, that counts as a gap of the answer's size, at least 1.
    lone = np.isnan(before) != np.isnan(after)
    ours, theirs = (np.nan_to_num(values).clip(-HUGE, HUGE) for values in (before, after))
    gaps: Floats = np.maximum(np.abs(ours - theirs), lone)
    return gaps


def _range_of(output: Output, values: Floats) -> float:
    if isinstance(output, AxisVariable):
        return float(np.ptp(visible_range(output)))
    return float(np.ptp(np.nan_to_num(values).clip(-HUGE, HUGE))) or 1.0
