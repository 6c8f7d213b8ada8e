"""The self-check of every conversion: evaluate both sides on the same seeded points."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fmltool.common.arrays import Bools, Floats
from fmltool.engine import Engine, Evaluation, Flag
from fmltool.errors import ConversionError
from fmltool.model import AxisVariable, FuzzySystem, FuzzyVariable, Output
from fmltool.model.operators import MAXIMA
from fmltool.model.sampling import sample_inputs

POINTS = 200
_CENTROID_ACCURACY, _MAXIMUM_ACCURACY = 2e-6, 2e-5
"""Two forms of one Mamdani output can differ by the engine's own error on each."""


@dataclass(frozen=True)
class Difference:
    """The largest difference between two systems, relative to the range of its output."""

    share: float
    absolute: float
    output: str
    points: int
    rounding: float
    """The share that the engine's own error can account for."""

    def __str__(self) -> str:
        found = f"{self.absolute:.3g}"
        if self.absolute:
            found += f" in {self.output!r}, or {self.share:.2g} of its range"
        return f"largest difference on {self.points} test points: {found}"

    def exceeds(self, tolerance: float) -> bool:
        return self.share > tolerance + self.rounding


def largest_difference(
    a: FuzzySystem,
    b: FuzzySystem,
    *,
    renamed: Mapping[str, str] | None = None,
    points: int = POINTS,
) -> Difference:
    """Compare `b` with `a`, inside the domains of `a` and wherever the rules of either fire.

    `renamed` gives the names that variables of `a` have in `b`. Classes compare as numbers.
    """
    first, second = Engine(a), Engine(b)
    in_b = {name: (renamed or {}).get(name, name) for name in (*first.inputs, *first.outputs)}
    places = {in_b[name]: place for place, name in enumerate(first.inputs)}
    lost = [name for name in first.outputs if in_b[name] not in second.outputs]
    if unmatched := lost + [name for name in second.needed if name not in places]:
        raise ConversionError(f"only one of the two systems has the variable {unmatched[0]!r}")
    rows = sample_inputs(a, points, np.random.default_rng(0))
    expected = first.evaluate(rows, threads=1)
    columns = [places.get(name, 0) for name in second.inputs]
    found = second.evaluate(np.ascontiguousarray(rows[:, columns]), threads=1)
    differences = []
    for place, output in enumerate(a.outputs):
        other = second.outputs.index(in_b[output.name])
        # A format that cannot hold a default value says so itself.
        fired = _fired(a, expected, place) | _fired(b, found, other)
        wanted, got = expected.values[place][fired], found.values[other][fired]
        differences.append(output_difference(output, wanted, got))
    return max(differences, key=lambda each: (each.exceeds(0), each.share))


def _fired(system: FuzzySystem, result: Evaluation, place: int) -> Bools:
    values = result.values[place]
    at_default: Bools = np.isnan(values) | (values == system.outputs[place].default)
    return ~(result.flagged(Flag.NO_RULE_FIRES) & at_default)


def output_difference(output: Output, wanted: Floats, got: Floats) -> Difference:
    agree = (wanted == got) | (np.isnan(wanted) & np.isnan(got))
    gaps = np.abs(wanted[~agree] - got[~agree])
    absolute = float(np.nan_to_num(gaps, nan=np.inf, posinf=np.inf).max(initial=0))
    if isinstance(output, AxisVariable):
        extent = output.span[1] - output.span[0]
    else:
        finite = wanted[np.isfinite(wanted)]
        # Far from 0, even a constant output has rounding errors of its own size.
        extent = max(1.0, float(np.ptp(finite)), 1e-3 * abs(finite).max()) if len(finite) else 1.0
    rounding = 0.0
    if isinstance(output, FuzzyVariable):
        rounding = _MAXIMUM_ACCURACY if output.defuzzifier in MAXIMA else _CENTROID_ACCURACY
    return Difference(absolute / extent, absolute, output.name, len(wanted), rounding)
