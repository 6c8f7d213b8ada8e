"""Defuzzifying terms that are clipped or scaled and then merged by max, whatever their shapes.

The set is the upper envelope of its layers. On a stretch of the plan, a layer that is highest at
both ends is highest throughout. So the envelope is found with a few searches in the tables, as a
short list of pieces that are each level or a multiple of one curve.
"""

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.jit import inline, kernel
from fmltool.engine.kernels.defuzzifiers import (
    AREA_TOLERANCE,
    HEIGHT_TOLERANCE,
    curve_of,
    find_maxima,
)
from fmltool.engine.kernels.parabolas import (
    AREA,
    AT_LEFT,
    AT_RIGHT,
    BEND,
    CURVE,
    CURVES_HERE,
    FIRST_CELL,
    LAST_CELL,
    LEFT,
    MOMENT,
    RIGHT,
    SLOPE,
    VALUE,
    integrate,
    parabola_root,
    value_at,
)
from fmltool.engine.program import COA, COG, SUM, Code, Method, Record, Workspace
from fmltool.model.formulas import clamp

# The rows of the scratch memory. A piece is `scale` × a curve, or level at `scale` if that is −1.
_HEIGHTS, _RECORDS, _START, _START_CELL, _END, _END_CELL, _CURVE, _SCALE, _AREA = range(9)
SCRATCH_ROWS = 9

Place = tuple[float, int]
"""A position on the axis, and its cell."""


@kernel
def defuzzify_envelope(
    step: Record,
    output: Record,
    plan: Floats,
    code: Code,
    numbers: Floats,
    work: Workspace,
    count: int,
    general: bool | None,
) -> None:
    if general is None or output["method"] != Method.ENVELOPE:
        return
    links, slots, scratch = code.links, work.slots, work.scratch
    curves, scaled, defuzzifier = (
        output["curve_count"],
        output["scaled"] != 0,
        output["defuzzifier"],
    )
    heights, stretches = scratch[_HEIGHTS], int(plan[-1, 0])
    for row in range(count):
        size = 0
        if output["accumulation"] == SUM:  # the centroid of a sum needs only its parts
            for layer in range(output["layer_count"]):
                curve = curve_of(output, links, numbers, layer)
                heights[curve] = slots[step["first"] + layer, row]
                for at in range(stretches, len(plan) - 1 if heights[curve] > 0 else 0):
                    if plan[at, CURVE] == curve:
                        size = _trace(plan, at, 1, curves, scaled, scratch, size)
        else:
            for curve in range(curves):
                heights[curve] = slots[step["first"] + curve, row]
            if defuzzifier > COA:
                _keep_highest(plan, stretches, scaled, heights, curves)
            at = stretches
            while at < len(plan) - 1:
                here = int(plan[at, CURVES_HERE])
                size = _trace(plan, at, here, curves, scaled, scratch, size)
                at += here
        if defuzzifier > COA:
            value, mass = _maxima(
                defuzzifier, plan, curves, scratch, size, plan[stretches - 1, RIGHT]
            )
        else:
            value, mass = _centroid_or_bisector(defuzzifier, plan, curves, scratch, size)
        slots[step["target"], row], slots[step["mass"], row] = value, mass


@kernel
def _keep_highest(plan: Floats, stretches: int, scaled: bool, heights: Floats, curves: int) -> None:
    """Drop the layers that are too low to matter to a maximum."""
    top = 0.0
    for at in range(stretches, len(plan) - 1):
        degree = max(plan[at, AT_LEFT], plan[at, AT_RIGHT])
        height = heights[int(plan[at, CURVE])]
        top = max(top, min(height, height * degree if scaled else degree))
    for curve in range(curves):
        heights[curve] = (
            heights[curve] if heights[curve] >= top * (1 - 2 * HEIGHT_TOLERANCE) else 0.0
        )


@inline
def _trace(
    plan: Floats, at: int, here: int, curves: int, scaled: bool, scratch: Floats, size: int
) -> int:
    """Add the pieces of the stretch that has `here` rows from `at` on."""
    if scaled:
        return _trace_scaled(plan, at, at + here, curves, scratch, size)
    return _trace_clipped(plan, at, at + here, curves, scratch, size)


@inline
def _ends(stretch: Floats) -> tuple[Place, Place]:
    return (stretch[LEFT], int(stretch[FIRST_CELL])), (stretch[RIGHT], int(stretch[LAST_CELL]))


@inline
def _trace_clipped(
    plan: Floats, first: int, last: int, curves: int, scratch: Floats, size: int
) -> int:
    """From the highest curve down, only a layer with a record height shows at all.

    It takes over from the previous such layer just where its curve is above that one's height.
    """
    start, end = _ends(plan[first])
    heights, records = scratch[_HEIGHTS], scratch[_RECORDS]
    count, cover, winner, final_winner = 0, 0.0, 0, 0
    for entry in range(first, last):
        if heights[int(plan[entry, CURVE])] > cover:
            winner = count if plan[entry, AT_LEFT] > cover else winner
            final_winner = count if plan[entry, AT_RIGHT] > cover else final_winner
            records[count], cover = plan[entry, CURVE], heights[int(plan[entry, CURVE])]
            count += 1
    rising = final_winner > winner
    for _ in range(abs(final_winner - winner) + 1 if count else 0):
        until = end
        if winner != final_winner:
            lower, level = int(records[winner + rising]), heights[int(records[winner + rising - 1])]
            until = _solve(plan, curves, (lower, 1.0, lower, 0.0), level, rising, start, end)
        size = _add_clipped(plan, curves, int(records[winner]), start, until, scratch, size)
        start, winner = until, winner + (1 if rising else -1)
    return size


@inline
def _trace_scaled(
    plan: Floats, first: int, last: int, curves: int, scratch: Floats, size: int
) -> int:
    """The ratio of two curves goes one way, so each layer that is overtaken stays behind."""
    start, end = _ends(plan[first])
    heights, winner, top = scratch[_HEIGHTS], -1, 0.0
    for entry in range(first, last):
        opening = plan[entry, AT_LEFT] + 1e-12 * plan[entry, AT_RIGHT]  # if equal, the rising one
        level = heights[int(plan[entry, CURVE])] * opening
        winner, top = (entry, level) if level > top else (winner, top)
    while winner >= 0:
        curve = int(plan[winner, CURVE])
        successor, until, closing = -1, end, heights[curve] * plan[winner, AT_RIGHT]
        for entry in range(first, last):
            other = int(plan[entry, CURVE])
            if heights[other] * plan[entry, AT_RIGHT] > max(closing, 0.0):
                lead = (other, heights[other], curve, -heights[curve])
                crossing = _solve(plan, curves, lead, 0.0, True, start, end)
                successor, until = (
                    (entry, crossing) if crossing[0] <= until[0] else (successor, until)
                )
        size = _add(scratch, size, curve, heights[curve], start, until)
        start, winner = until, successor
    return size


@kernel
def _solve(
    plan: Floats,
    curves: int,
    mix: tuple[int, float, int, float],
    level: float,
    rising: bool,
    start: Place,
    end: Place,
) -> Place:
    """Where a weighted sum of two curves passes a level."""
    one, a, other, b = mix
    cell, size = start[1], end[1] - start[1] + 1
    while size > 1:
        row = (cell + size // 2) * curves
        below = a * plan[row + one, VALUE] + b * plan[row + other, VALUE] < level
        cell, size = cell + (size // 2) * (below == rising), size - size // 2
    p, q = plan[cell * curves + one], plan[cell * curves + other]
    slope, bend = a * p[SLOPE] + b * q[SLOPE], a * p[BEND] + b * q[BEND]
    root = p[LEFT] + parabola_root(a * p[VALUE] + b * q[VALUE] - level, slope, bend, rising)
    return min(min(end[0], p[RIGHT]), max(max(start[0], p[LEFT]), root)), cell


@inline
def _add_clipped(
    plan: Floats, curves: int, curve: int, start: Place, end: Place, scratch: Floats, size: int
) -> int:
    """Add one piece, or two if the layer is clipped on a part of the way."""
    height = scratch[_HEIGHTS, curve]
    clipped = value_at(plan[start[1] * curves + curve], start[0]) >= height
    finally_clipped = value_at(plan[end[1] * curves + curve], end[0]) >= height
    if clipped != finally_clipped:
        corner = _solve(plan, curves, (curve, 1.0, curve, 0.0), height, finally_clipped, start, end)
        if value_at(plan[corner[1] * curves + curve], corner[0]) > 2 * height:
            return _add(scratch, size, -1, height, start, end)  # too low for floats to show a slope
        piece, scale = (-1, height) if clipped else (curve, 1.0)
        size, start = _add(scratch, size, piece, scale, start, corner), corner
    piece, scale = (-1, height) if finally_clipped else (curve, 1.0)
    return _add(scratch, size, piece, scale, start, end)


@inline
def _add(scratch: Floats, size: int, curve: int, scale: float, start: Place, end: Place) -> int:
    scratch[_START, size], scratch[_START_CELL, size] = start
    scratch[_END, size], scratch[_END_CELL, size] = end
    scratch[_CURVE, size], scratch[_SCALE, size] = curve, scale
    return size + (end[0] > start[0])


@inline
def _integral(
    plan: Floats, curves: int, curve: int, start: Place, end: Place
) -> tuple[float, float]:
    """The area and moment under a curve, between two places of one stretch."""
    origin, first = plan[0, LEFT], plan[start[1] * curves + curve]
    area, moment = integrate(first, start[0], min(end[0], first[RIGHT]), origin)
    if end[1] > start[1]:
        second, last = plan[(start[1] + 1) * curves + curve], plan[end[1] * curves + curve]
        last_area, last_moment = integrate(last, last[LEFT], end[0], origin)
        area += last_area + (last[AREA] - second[AREA])
        moment += last_moment + (last[MOMENT] - second[MOMENT])
    return area, moment


@inline
def _piece(scratch: Floats, piece: int) -> tuple[int, float, Place, Place]:
    start = scratch[_START, piece], int(scratch[_START_CELL, piece])
    end = scratch[_END, piece], int(scratch[_END_CELL, piece])
    return int(scratch[_CURVE, piece]), scratch[_SCALE, piece], start, end


@kernel
def _centroid_or_bisector(
    defuzzifier: int, plan: Floats, curves: int, scratch: Floats, size: int
) -> tuple[float, float]:
    origin, areas, moments = plan[0, LEFT], 0.0, 0.0
    for piece in range(size):
        curve, scale, start, end = _piece(scratch, piece)
        area = end[0] - start[0]
        moment = area * ((start[0] + end[0]) / 2 - origin)
        if curve >= 0:
            area, moment = _integral(plan, curves, curve, start, end)
        scratch[_AREA, piece] = scale * area
        areas, moments = areas + scale * area, moments + scale * moment
    if not areas > 0:
        return 0.0, areas
    if defuzzifier == COG:
        return origin + moments / areas, areas
    piece, rest = 0, areas / 2
    while piece < size - 1 and scratch[_AREA, piece] < rest - areas * AREA_TOLERANCE:
        piece, rest = piece + 1, rest - scratch[_AREA, piece]
    if piece < size - 1 and scratch[_AREA, piece] <= rest + areas * AREA_TOLERANCE:
        following, excess = piece + 1, scratch[_AREA, piece] - rest
        while following < size - 1 and excess + scratch[_AREA, following] <= areas * AREA_TOLERANCE:
            following, excess = following + 1, excess + scratch[_AREA, following]
        return (scratch[_END, piece] + scratch[_START, following]) / 2, areas  # the middle of a gap
    curve, scale, start, end = _piece(scratch, piece)
    if curve < 0:
        return start[0] + rest / scale, areas
    return _position_of_area(plan, curves, curve, rest / scale, start, end), areas


@kernel
def _position_of_area(
    plan: Floats, curves: int, curve: int, area: float, start: Place, end: Place
) -> float:
    """The position up to which a curve has this area."""
    cell, left = plan[start[1] * curves + curve], start[0]
    head = integrate(cell, left, cell[RIGHT], 0.0)[0]
    if end[1] > start[1] and head < area:
        index, size = start[1] + 1, end[1] - start[1]
        goal = plan[index * curves + curve, AREA] + (area - head)
        while size > 1:
            short = plan[(index + size // 2) * curves + curve, AREA] < goal
            index, size = index + (size // 2) * short, size - size // 2
        cell = plan[index * curves + curve]
        left, area = cell[LEFT], goal - cell[AREA]
    # Each round solves with the tangent in place of the parabola, which triples the digits.
    y, right = left, min(end[0], cell[RIGHT])
    for _ in range(8):
        missing = area - integrate(cell, left, y, 0.0)[0]
        slope = cell[SLOPE] + 2 * cell[BEND] * (y - cell[LEFT])
        change = parabola_root(-missing, value_at(cell, y), slope / 2, True)
        y = clamp(y + change, left, right) if abs(change) < np.inf else (left + right) / 2
        if abs(change) < 1e-5 * (right - left):
            break
    return float(y)


@kernel
def _maxima(
    defuzzifier: int, plan: Floats, curves: int, scratch: Floats, size: int, axis_end: float
) -> tuple[float, float]:
    """Shrink each sloping piece to its higher end, and find the maxima."""
    for piece in range(size):
        curve, scale, start, end = _piece(scratch, piece)
        if curve >= 0:
            first = value_at(plan[start[1] * curves + curve], start[0])
            last = value_at(plan[end[1] * curves + curve], end[0])
            scratch[_SCALE, piece] = min(scale * max(first, last), scratch[_HEIGHTS, curve])
            if abs(first - last) > 1e-12 * first:
                scratch[_START, piece] = scratch[_END, piece] = start[0] if first > last else end[0]
    nearby = 1e-6 * (axis_end - plan[0, LEFT])
    return find_maxima(defuzzifier, scratch[_START], scratch[_END], scratch[_SCALE], size, nearby)
