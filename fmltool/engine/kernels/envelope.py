"""Defuzzifying terms that are clipped or scaled and then merged by max, whatever their shapes.

The set is the upper envelope of its layers. On a stretch of the plan, a layer that is highest at
both ends is highest throughout. So the envelope is found with a few searches in the tables, as a
short list of pieces that are each level or a multiple of one curve.
"""

import numpy as np

from fmltool.arrays import Floats
from fmltool.engine.compiling import formula, kernel
from fmltool.engine.kernels.degrees import curve_of
from fmltool.engine.kernels.elementary import clamp
from fmltool.engine.kernels.readings import HALF_TIE, TIE, read_summits
from fmltool.engine.kernels.tables import (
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
from fmltool.engine.program import Links, Pair, Reading, Record

# The rows of the spare memory. A piece is `scale` × a curve, or level at `scale` if that is −1.
_HEIGHTS, _START, _START_CELL, _END, _END_CELL, _CURVE, _SCALE, _AREA = range(8)
SPARE_ROWS = 8

Place = tuple[float, int]
"""A position on the axis, and its cell."""


@kernel
def defuzzify_envelope(
    step: Record,
    output: Record,
    plan: Floats,
    links: Links,
    numbers: Floats,
    slots: Floats,
    spare: Floats,
    count: int,
) -> None:
    curves, scaled, reading = output["curve_count"], output["scaled"] != 0, output["reading"]
    heights, stretches = spare[_HEIGHTS], int(plan[-1, 0])
    for row in range(count):
        size = 0
        if output["accumulation"] == Pair.SUM:  # the centroid of a sum needs only its parts
            for layer in range(output["layer_count"]):
                curve = curve_of(output, links, numbers, layer)
                heights[curve] = slots[step["first"] + layer, row]
                for at in range(stretches, len(plan) - 1 if heights[curve] > 0 else 0):
                    if plan[at, CURVE] == curve:
                        size = _trace(plan, at, 1, curves, scaled, spare, size)
        else:
            for curve in range(curves):
                heights[curve] = slots[step["first"] + curve, row]
            if reading > Reading.COA:
                _keep_highest(plan, stretches, scaled, heights, curves)
            at = stretches
            while at < len(plan) - 1:
                here = int(plan[at, CURVES_HERE])
                size = _trace(plan, at, here, curves, scaled, spare, size)
                at += here
        if reading > Reading.COA:
            value, mass = _read_maxima(
                reading, plan, curves, spare, size, plan[stretches - 1, RIGHT]
            )
        else:
            value, mass = _read_area(reading, plan, curves, spare, size)
        slots[step["target"], row], slots[step["second"], row] = value, mass


@formula
def _activate(scaled: bool, height: float, degree: float) -> float:
    return height * degree if scaled else min(height, degree)


@kernel
def _keep_highest(plan: Floats, stretches: int, scaled: bool, heights: Floats, curves: int) -> None:
    """Drop the layers that are too low to matter to a maximum."""
    top = 0.0
    for at in range(stretches, len(plan) - 1):
        degree = max(plan[at, AT_LEFT], plan[at, AT_RIGHT])
        top = max(top, _activate(scaled, heights[int(plan[at, CURVE])], min(degree, 1.0)))
    for curve in range(curves):
        heights[curve] = heights[curve] if heights[curve] >= top * (1 - 2 * TIE) else 0.0


@formula
def _trace(
    plan: Floats, at: int, here: int, curves: int, scaled: bool, spare: Floats, size: int
) -> int:
    """Add the pieces of the stretch that has `here` rows from `at` on."""
    heights, winner, final_winner, top, final_top = spare[_HEIGHTS], -1, -1, 0.0, 0.0
    for entry in range(at, at + here):
        curve = int(plan[entry, CURVE])
        left = _activate(scaled, heights[curve], plan[entry, AT_LEFT])
        right = _activate(scaled, heights[curve], plan[entry, AT_RIGHT])
        winner, top = (curve, left) if left > top else (winner, top)
        final_winner, final_top = (curve, right) if right > final_top else (final_winner, final_top)
    if not top + final_top > 0:
        return size
    winner = final_winner if winner < 0 else winner
    final_winner = winner if final_winner < 0 else final_winner
    start, end = (
        (plan[at, LEFT], int(plan[at, FIRST_CELL])),
        (plan[at, RIGHT], int(plan[at, LAST_CELL])),
    )
    for changes_left in range(2 * here - 2, -1, -1):
        until, heir = end, final_winner if changes_left else winner
        # Find the first layer to overtake: try one, and see whether another is higher by then.
        for _ in range(here):
            if heir == winner:
                break
            until = _overtaking(plan, curves, scaled, heights, winner, heir, start, until)
            rival, best = heir, 0.0
            for entry in range(at, at + here if here > 2 else at):
                curve = int(plan[entry, CURVE])
                degree = value_at(plan[until[1] * curves + curve], until[0])
                level = _activate(scaled, heights[curve], degree)
                level *= 1 + 1e-12 * ((curve == winner) | (curve == heir))
                rival, best = (curve, level) if level > best else (rival, best)
            if (rival == winner) | (rival == heir):
                break
            heir = rival
        size = _add_layer(plan, curves, scaled, winner, start, until, spare, size)
        if heir == winner:
            break
        start, winner = until, heir
    return size


@formula
def _overtaking(
    plan: Floats,
    curves: int,
    scaled: bool,
    heights: Floats,
    one: int,
    other: int,
    start: Place,
    end: Place,
) -> Place:
    """Where the other layer gets above the one."""
    if scaled:
        return _solve(
            plan, curves, (other, heights[other], one, -heights[one]), 0.0, True, start, end
        )
    # Curves do not cross here, so the one with the greater height meets the other's level.
    rising = heights[other] > heights[one]
    curve, level = (other, heights[one]) if rising else (one, heights[other])
    return _solve(plan, curves, (curve, 1.0, curve, 0.0), level, rising, start, end)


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


@formula
def _add_layer(
    plan: Floats,
    curves: int,
    scaled: bool,
    curve: int,
    start: Place,
    end: Place,
    spare: Floats,
    size: int,
) -> int:
    """Add one piece, or two if the layer is clipped on a part of the way."""
    height = spare[_HEIGHTS, curve]
    if scaled:
        return _add(spare, size, curve, height, start, end)
    clipped = value_at(plan[start[1] * curves + curve], start[0]) >= height
    finally_clipped = value_at(plan[end[1] * curves + curve], end[0]) >= height
    if clipped != finally_clipped:
        corner = _solve(plan, curves, (curve, 1.0, curve, 0.0), height, finally_clipped, start, end)
        if value_at(plan[corner[1] * curves + curve], corner[0]) > 2 * height:
            return _add(spare, size, -1, height, start, end)  # too low for floats to show a slope
        size = _add(
            spare, size, -1 if clipped else curve, height if clipped else 1.0, start, corner
        )
        start = corner
    return _add(
        spare,
        size,
        -1 if finally_clipped else curve,
        height if finally_clipped else 1.0,
        start,
        end,
    )


@formula
def _add(spare: Floats, size: int, curve: int, scale: float, start: Place, end: Place) -> int:
    spare[_START, size], spare[_START_CELL, size] = start
    spare[_END, size], spare[_END_CELL, size] = end
    spare[_CURVE, size], spare[_SCALE, size] = curve, scale
    return size + (end[0] > start[0])


@formula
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


@formula
def _piece(spare: Floats, piece: int) -> tuple[int, float, Place, Place]:
    start = spare[_START, piece], int(spare[_START_CELL, piece])
    end = spare[_END, piece], int(spare[_END_CELL, piece])
    return int(spare[_CURVE, piece]), spare[_SCALE, piece], start, end


@kernel
def _read_area(
    reading: int, plan: Floats, curves: int, spare: Floats, size: int
) -> tuple[float, float]:
    origin, areas, moments = plan[0, LEFT], 0.0, 0.0
    for piece in range(size):
        curve, scale, start, end = _piece(spare, piece)
        area = end[0] - start[0]
        moment = area * ((start[0] + end[0]) / 2 - origin)
        if curve >= 0:
            area, moment = _integral(plan, curves, curve, start, end)
        spare[_AREA, piece] = scale * area
        areas, moments = areas + scale * area, moments + scale * moment
    if reading == Reading.COG or not areas > 0:
        return origin + moments / areas, areas
    piece, rest = 0, areas / 2
    while piece < size - 1 and spare[_AREA, piece] < rest - areas * HALF_TIE:
        piece, rest = piece + 1, rest - spare[_AREA, piece]
    if piece < size - 1 and spare[_AREA, piece] <= rest + areas * HALF_TIE:
        following, excess = piece + 1, spare[_AREA, piece] - rest
        while following < size - 1 and excess + spare[_AREA, following] <= areas * HALF_TIE:
            following, excess = following + 1, excess + spare[_AREA, following]
        return (spare[_END, piece] + spare[_START, following]) / 2, areas  # the middle of a gap
    curve, scale, start, end = _piece(spare, piece)
    if curve < 0:
        return start[0] + rest / scale, areas
    return _reach(plan, curves, curve, rest / scale, start, end), areas


@kernel
def _reach(plan: Floats, curves: int, curve: int, area: float, start: Place, end: Place) -> float:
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
def _read_maxima(
    reading: int, plan: Floats, curves: int, spare: Floats, size: int, axis_end: float
) -> tuple[float, float]:
    """Shrink each sloping piece to its higher end, and read the summits."""
    for piece in range(size):
        curve, scale, start, end = _piece(spare, piece)
        if curve >= 0:
            first = value_at(plan[start[1] * curves + curve], start[0])
            last = value_at(plan[end[1] * curves + curve], end[0])
            spare[_SCALE, piece] = min(scale * max(first, last), spare[_HEIGHTS, curve])
            if abs(first - last) > 1e-12 * first:
                spare[_START, piece] = spare[_END, piece] = start[0] if first > last else end[0]
    nearby = 1e-6 * (axis_end - plan[0, LEFT])
    return read_summits(reading, spare[_START], spare[_END], spare[_SCALE], size, nearby)
