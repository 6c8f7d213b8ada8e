"""Planning for the envelope: an output's curves as tables of parabolas.

The axis is cut into cells so short that a parabola is each curve to within the tolerance. Straight,
S, Z and pi terms are exact on the cells between their knots. Neighbouring cells form a stretch
while no curve turns, jumps or crosses another.
"""

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.jit import inline, kernel
from fmltool.engine.kernels.defuzzifiers import insert_sorted, just_inside, sample_curves
from fmltool.engine.program import Code, Record
from fmltool.model.formulas import parabola_area, parabola_moment

MOST_CELLS = 4096
"""Beyond those between knots. If more are needed, the tolerance is relaxed."""

# The plan has a row for each cell and curve, in that order: the parabola in the distance from the
# cell's left end, the cell's ends, and running integrals whose differences span whole cells.
VALUE, SLOPE, BEND, LEFT, RIGHT, AREA, MOMENT = range(7)
# Then a row for each stretch and each curve that is not 0 on it, from the highest curve down.
CURVE, AT_LEFT, AT_RIGHT, FIRST_CELL, LAST_CELL, CURVES_HERE, _WHOLE_AREA = 0, 1, 2, 5, 6, 7, 8

_SIDEWAYS = 2e-7  # how far off a curve may be along the axis, as a share of the domain
_UPWARDS = 1e-5  # and in its degree, as a share of that; the error of its area is far smaller


@inline
def value_at(cell: Floats, y: float) -> float:
    distance = y - cell[LEFT]
    value: float = cell[VALUE] + distance * (cell[SLOPE] + distance * cell[BEND])
    return value


@inline
def integrate(cell: Floats, left: float, right: float, origin: float) -> tuple[float, float]:
    """The area under a cell's parabola, and its moment."""
    first, last = max(0.0, value_at(cell, left)), max(0.0, value_at(cell, right))
    middle, width = (left + right) / 2, right - left
    area = parabola_area(first, max(0.0, value_at(cell, middle)), last, width)
    return area, area * (middle - origin) + parabola_moment(first, last, width)


@inline
def parabola_root(value: float, slope: float, bend: float, rising: bool) -> float:
    """Where value + slope d + bend d² passes 0 upwards, or downwards."""
    scale = 1 / (abs(value) + abs(slope) + abs(bend) + 1e-300)  # or tiny squares underflow
    value, slope, bend = value * scale, slope * scale, bend * scale
    root: float = np.sqrt(max(0.0, slope * slope - 4 * value * bend))
    root = root if rising else -root
    return -2 * value / (slope + root) if slope * root > 0 else (root - slope) / (2 * bend)


@kernel
def plan_tables(
    output: Record,
    code: Code,
    numbers: Floats,
    knots: Floats,
    samples: Floats,
    plan: Floats,
    general: bool | None,
) -> int:
    """Write the cells and the stretches. The last row holds the first stretch's row."""
    if general is None:
        return 0
    curves, slots = output["curve_count"], code.links[output["curves"] :]
    span, most = knots[-1] - knots[0], output["most_cells"] * curves
    rows, knot, left, width, slack = 0, 1, knots[0], span, 1.0
    while knot < len(knots):
        right = left + width if left + 1.5 * width < knots[knot] else knots[knot]
        for point in range(5):
            samples[0, point] = left + (right - left) * point / 4
        samples[0, 0], samples[0, 4] = just_inside(left, right)
        sample_curves(output, code.curve_steps, numbers, samples, 5)
        misfit = 0.0
        for curve in range(curves):
            misfit = max(
                misfit, _fit(samples[slots[2 * curve]], left, right, span, plan[rows + curve])
            )
        if misfit > slack and right - left > 1e-9 * span + 1e-14 * abs(left):
            width = (right - left) / 2
            continue
        rows = _cut_at_events(plan, rows, curves, most, output["scaled"] != 0)
        left, width = right, (right - left) * (2.0 if misfit < slack / 10 else 1.0)
        if right == knots[knot]:
            knot, width = knot + 1, span
        if rows + 2 * curves > most and knot < len(knots):
            rows, knot, left, width, slack = 0, 1, knots[0], span, slack * 8
    size = _write_stretches(plan, rows, curves, output["scaled"] != 0)
    plan[size, 0] = rows
    return size + 1


@kernel
def _fit(values: Floats, left: float, right: float, span: float, cell: Floats) -> float:
    """Put a parabola through the ends and the middle; return its error over the tolerance."""
    first, middle, last, width = values[0], values[2], values[4], right - left
    bend = 2 * ((first - middle) + (last - middle))
    error = abs(values[1] - (3 * first + 6 * middle - last) / 8)
    error = max(error, abs(values[3] - (3 * last + 6 * middle - first) / 8))
    overshoot = abs(bend) - abs(last - first)
    if overshoot > 0 and overshoot * overshoot < 32 * error * abs(bend):
        # A turn no higher than the error is the parabola's and not the curve's.
        bend, error = bend - np.sign(bend) * overshoot, error + overshoot / 4
    cell[VALUE], cell[SLOPE], cell[BEND] = first, (last - first - bend) / width, bend / width**2
    cell[LEFT], cell[RIGHT] = left, right
    change, greatest = abs(first - middle) + abs(last - middle), max(first, max(middle, last))
    allowed = min(_SIDEWAYS * span * change / width, _UPWARDS * max(greatest, 1e-3))
    return float(error / (allowed + 1e-14 * greatest + 1e-90))


@kernel
def _cut_at_events(plan: Floats, row: int, curves: int, most: int, scaled: bool) -> int:
    """Cut the last cell where a curve turns or two change. Return the row after its last part."""
    while True:
        left, right = plan[row, LEFT], plan[row, RIGHT]
        width, margin = right - left, 1e-10 * (right - left) + 1e-15 * abs(left)
        cut = width
        for one in range(row, row + curves):
            cell = plan[one]
            noise = 1e-12 * max(cell[VALUE], value_at(cell, right))
            turn = -cell[SLOPE] / (2 * cell[BEND])
            if 0 < turn < cut and abs(cell[BEND]) * min(turn, width - turn) ** 2 > noise + 1e-90:
                cut = turn
            for other in range(row, one):
                cut = min(cut, _first_change(cell, plan[other], scaled, noise))
        if not margin < cut < width - margin or row + 3 * curves > most:
            return row + curves
        for one in range(row, row + curves):
            cell, rest = plan[one], plan[one + curves]
            rest[VALUE] = value_at(cell, left + cut)
            rest[SLOPE] = cell[SLOPE] + 2 * cut * cell[BEND]
            rest[BEND], rest[LEFT], rest[RIGHT] = cell[BEND], left + cut, right
            cell[RIGHT] = left + cut
        row += curves


@kernel
def _first_change(one: Floats, other: Floats, scaled: bool, noise: float) -> float:
    """How far into a cell two curves cross or, where they get scaled, their ratio turns."""
    lead, width = one[VALUE] - other[VALUE], one[RIGHT] - one[LEFT]
    slope, bend = one[SLOPE] - other[SLOPE], one[BEND] - other[BEND]
    if scaled:  # the numerator of the ratio's derivative is a parabola too
        lead = width * (one[SLOPE] * other[VALUE] - one[VALUE] * other[SLOPE])
        slope = 2 * width * (one[BEND] * other[VALUE] - one[VALUE] * other[BEND])
        bend = width * one[BEND] * other[SLOPE] - width * one[SLOPE] * other[BEND]
        noise *= max(other[VALUE], value_at(other, other[RIGHT]))
    steepness = np.sqrt(max(0.0, slope * slope - 4 * lead * bend))
    first: float = width
    for side in range(2):
        crossing = parabola_root(lead, slope, bend, side == 1)
        inside = min(crossing, width - crossing)
        if inside > 1e-10 * width + 1e-15 * abs(one[LEFT]) and steepness * inside > noise + 1e-90:
            first = min(first, crossing)
    return first


@kernel
def _write_stretches(plan: Floats, rows: int, curves: int, scaled: bool) -> int:
    size, first = rows, 0
    inset = 1e-5 * scaled  # curves that meet at 0 have a ratio only a little way in
    for after in range(curves, rows + 1, curves):
        if after < rows and _same_stretch(plan, after - curves, after, curves, scaled):
            continue
        last, start = after - curves, size
        left, right = plan[first, LEFT], plan[last, RIGHT]
        for curve in range(curves):
            opening, closing, entry = plan[first + curve], plan[last + curve], plan[size]
            entry[AT_LEFT] = value_at(opening, left + inset * (opening[RIGHT] - left))
            entry[AT_RIGHT] = value_at(closing, right - inset * (right - closing[LEFT]))
            entry[CURVE], entry[LEFT], entry[RIGHT] = curve, left, right
            entry[FIRST_CELL], entry[LAST_CELL] = first // curves, last // curves
            # Summing from the low end keeps the integrals over a tail exact.
            rising = entry[AT_LEFT] < entry[AT_RIGHT]
            areas = moments = 0.0
            for step in range(0, after - first, curves):
                cell = plan[curve + (first + step if rising else last - step)]
                area, moment = integrate(cell, cell[LEFT], cell[RIGHT], plan[0, LEFT])
                cell[AREA] = areas if rising else -areas - area
                cell[MOMENT] = moments if rising else -moments - moment
                areas, moments = areas + area, moments + moment
            entry[_WHOLE_AREA] = areas
            if areas > 0:
                insert_sorted(plan, start, size, _WHOLE_AREA, -1.0)
                size += 1
        plan[start, CURVES_HERE], first = size - start, after
    return size


@kernel
def _same_stretch(plan: Floats, before: int, after: int, curves: int, scaled: bool) -> bool:
    """Whether two neighbouring cells belong to one stretch."""
    for one in range(curves):
        ending, starting = plan[before + one], plan[after + one]
        if abs(value_at(ending, ending[RIGHT]) - starting[VALUE]) > 1e-9:
            return False
        if _order(_middle(ending), ending[VALUE]) != _order(_middle(starting), starting[VALUE]):
            return False
        for other in range(one):
            relation = _relation(ending, plan[before + other], scaled)
            if relation != _relation(starting, plan[after + other], scaled):
                return False
    return True


@kernel
def _relation(one: Floats, other: Floats, scaled: bool) -> int:
    """Which curve is higher or, where they get scaled, which way their ratio goes."""
    if scaled:
        return _order(_middle(one) * other[VALUE], _middle(other) * one[VALUE])
    return _order(_middle(one), _middle(other))


@kernel
def _middle(cell: Floats) -> float:
    return value_at(cell, (cell[LEFT] + cell[RIGHT]) / 2)


@kernel
def _order(one: float, other: float) -> int:
    noise = 1e-13 * max(one, other) + 1e-180
    return 1 if one > other + noise else -1 if other > one + noise else 0
