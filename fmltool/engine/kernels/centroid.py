"""Centroids in closed form: of clipped straight terms merged by max, and of sums.

For max, cut each term T wherever it bends or crosses another. On such a segment the same terms lie
above it throughout. If C is the greatest of their heights and h is the term's own, then

    max over the terms of min(h, T)  =  sum over the terms of [min(max(h, C), T) − min(C, T)]

and each summand has an integral without branches. The segments do not depend on the row, so they
are planned once. A row of the plan starts with the term and the bit set of those above it.

A sum is smooth between the corners of its layers, so all rows go from corner to corner together.
"""

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.jit import inline, kernel
from fmltool.engine.kernels.defuzzifiers import (
    AFTER_CELL,
    ANCHOR,
    AREA,
    DEGREE,
    END,
    FIELD,
    LEFT,
    MOMENT,
    RIGHT,
    SLOPE,
    SMALLEST_STEP,
    START,
    TERM,
    add_area,
    curve_of,
    write_reaches,
    write_results,
)
from fmltool.engine.kernels.elementary import degree_at, measure, plateau
from fmltool.engine.kernels.rules import fill
from fmltool.engine.program import BSUM, SUM, Links, Record, Workspace
from fmltool.model.formulas import (
    clipped_line_area,
    clipped_line_moment,
    probabilistic_sum,
)

MOST_TERMS = 52  # so that a bit set is exact as a float

_NODE = 0.6**0.5  # Gauss's rule on a panel from −1 to 1 has the nodes 0 and ± this
_LIMIT, _RATE, _DEGREES, _VALUES = (FIELD * index for index in (4, 5, 6, 9))  # after MOMENT
_MOST_SORTED = 32


@kernel
def plan_straight(
    output: Record, links: Links, knots: Floats, samples: Floats, plan: Floats
) -> int:
    """Segments as (term, above, start, end, degree at start, degree at end).

    `samples` holds each term's degrees at both ends of each cell between the knots.
    """
    curves, size = links[output["curves"] :], 0
    for term in range(output["curve_count"]):
        own = samples[curves[2 * term]]
        for cell in range(len(knots) - 1):
            first, last = own[2 * cell], own[2 * cell + 1]
            start = 0.0 if first > 0 or last > 0 else 1.0
            while start < 1:
                end, above = 1.0, 0
                for other in range(output["curve_count"]):
                    degrees = samples[curves[2 * other]]
                    lead, final_lead = degrees[2 * cell] - first, degrees[2 * cell + 1] - last
                    if lead > 0 > final_lead or lead < 0 < final_lead:
                        crossing = lead / (lead - final_lead)
                        end = min(end, crossing) if crossing > start else end
                        higher = (lead > 0) == (crossing > start)
                    else:
                        higher = lead + final_lead > 0 or (lead == final_lead == 0 and other < term)
                    above |= int(higher) << other
                segment = plan[size]
                segment[0], segment[1] = term, above
                segment[2] = _between(knots[cell], knots[cell + 1], start) - knots[0]
                segment[3] = _between(knots[cell], knots[cell + 1], end) - knots[0]
                segment[4], segment[5] = _between(first, last, start), _between(first, last, end)
                if size and _continues(plan[size - 1], segment):
                    plan[size - 1, 3], plan[size - 1, 5] = segment[3], segment[5]
                elif segment[3] > segment[2]:
                    size += 1
                start = end
    return size


@kernel
def _between(first: float, last: float, share: float) -> float:
    return last if share == 1 else first + share * (last - first)


@kernel
def _continues(previous: Floats, segment: Floats) -> bool:
    if previous[0] != segment[0] or previous[1] != segment[1] or previous[3] != segment[2]:
        return False
    share = (segment[2] - previous[2]) / (segment[3] - previous[2])
    joint = _between(previous[4], segment[5], share)
    return bool(abs(joint - previous[5]) + abs(joint - segment[4]) < 1e-13 * joint)


@inline
def _clipped_line(height: float, line: tuple[float, float, float, float]) -> tuple[float, float]:
    return clipped_line_area(height, *line), clipped_line_moment(height, *line)


@kernel
def _greatest(slots: Floats, first: int, above: int, scratch: int, count: int) -> int:
    """The slot that holds the greatest of a bit set of slots: one of these, or the scratch one."""
    greatest, out = -1, slots[scratch]
    while above:
        if above & 1 and greatest == scratch:
            other = slots[first]
            for row in range(count):
                out[row] = max(out[row], other[row])
        elif above & 1 and greatest >= 0:
            one, other, greatest = slots[greatest], slots[first], scratch
            for row in range(count):
                out[row] = max(one[row], other[row])
        elif above & 1:
            greatest = first
        first, above = first + 1, above >> 1
    return greatest


@kernel
def straight_centroid(
    step: Record, output: Record, plan: Floats, numbers: Floats, slots: Floats, count: int
) -> None:
    first = int(np.int64(step["first"]))
    moments, areas = slots[step["target"]], slots[step["mass"]]
    fill(moments, 0.0, count)
    fill(areas, 0.0, count)
    for index in range(len(plan)):
        segment = plan[index]
        own, above = slots[first + int(segment[0])], int(segment[1])
        length = segment[3] - segment[2]
        high, low = max(segment[4], segment[5]), min(segment[4], segment[5])
        top, way = (segment[2], 1 / 3) if segment[4] >= segment[5] else (segment[3], -1 / 3)
        line = high, low, length, min(length / (high - low), 1e300)
        if above == 0:
            for row in range(count):
                area, moment = _clipped_line(own[row], line)
                areas[row] += area
                moments[row] += top * area + way * moment
            continue
        cover = slots[_greatest(slots, first, above, output["scratch_slots"], count)]
        for row in range(count):
            area, moment = _clipped_line(max(own[row], cover[row]), line)
            hidden_area, hidden_moment = _clipped_line(cover[row], line)
            areas[row] += area - hidden_area
            moments[row] += top * (area - hidden_area) + way * (moment - hidden_moment)
    origin = numbers[output["address"]]
    for row in range(count):
        moments[row] = origin + moments[row] / areas[row]


@kernel
def summed_centroid(
    step: Record,
    output: Record,
    plan: Floats,
    links: Links,
    numbers: Floats,
    work: Workspace,
    count: int,
) -> None:
    """The centroid of a plain sum is that of its parts. BSUM and PROBOR are integrated."""
    state, firings, gaussian = work.scratch[0], work.indexes, output["gaussian"]
    heights, reaches = work.slots[step["first"] :], work.slots[output["scratch_slots"] :]
    _list_firings(output, links, numbers, heights, firings, count)
    for at in range(firings[0], firings[output["curve_count"]] if gaussian else 0):
        write_reaches(heights[firings[at]], reaches[firings[at]], count)
    fill(state[AREA:], 0.0, count)
    fill(state[MOMENT:], 0.0, count)
    fill(state[_LIMIT:], np.inf, count)
    index = 0
    while index < len(plan):
        cell = plan[index : int(plan[index, AFTER_CELL])]
        index += len(cell)
        if output["accumulation"] == SUM:
            _add_layers(output, cell, firings, heights, reaches, state, count)
            continue
        fill(state[LEFT:], cell[0, START], count)
        going = True
        while going:
            _end_panel(output, cell, firings, heights, reaches, state, count)
            _sample_panel(output, cell, firings, heights, state, count)
            going = _add_panel(output["accumulation"] == BSUM, cell[0, END], state, count)
    write_results(step, output["defuzzifier"], numbers[output["address"]], 0.0, work, count)


@kernel
def _list_firings(
    output: Record, links: Links, numbers: Floats, heights: Floats, firings: Links, count: int
) -> None:
    """List each term's layers from `firings[term]` on.

    Their order does not matter, so each row's heights are sorted, which leaves most layers empty.
    """
    size = output["curve_count"] + 1
    for term in range(output["curve_count"]):
        firings[term] = first = size
        for layer in range(output["layer_count"]):
            if curve_of(output, links, numbers, layer) == term:
                new, fires = heights[layer], False
                for at in range(first, min(size, first + _MOST_SORTED)):
                    old = heights[firings[at]]
                    for row in range(count):
                        old[row], new[row] = max(old[row], new[row]), min(old[row], new[row])
                for row in range(count):
                    fires |= new[row] > 0
                firings[size] = layer
                size += fires
    firings[output["curve_count"]] = size


@kernel
def _add_layers(
    output: Record,
    cell: Floats,
    firings: Links,
    heights: Floats,
    reaches: Floats,
    state: Floats,
    count: int,
) -> None:
    gaussian, scaled = output["gaussian"] != 0, output["scaled"] != 0
    for index in range(len(cell)):
        term, ends = int(cell[index, TERM]), (cell[index, START], cell[index, END])
        anchor, degree, slope = cell[index, ANCHOR], cell[index, DEGREE], cell[index, SLOPE]
        for at in range(firings[term], firings[term + 1]):
            height, reach = heights[firings[at]], reaches[firings[at] * gaussian]
            if scaled:
                area, moment = measure(gaussian, scaled, (1.0, anchor, degree, slope), *ends)
                for row in range(count):
                    add_area(state, row, height[row] * area, height[row] * moment)
            elif gaussian:
                for row in range(count):
                    layer = height[row], anchor, reach[row], slope
                    add_area(state, row, *measure(True, False, layer, *ends))
            else:
                for row in range(count):
                    layer = height[row], anchor, degree, slope
                    add_area(state, row, *measure(False, False, layer, *ends))


@kernel
def _end_panel(
    output: Record,
    cell: Floats,
    firings: Links,
    heights: Floats,
    reaches: Floats,
    state: Floats,
    count: int,
) -> None:
    """End each row's panel at the next corner of a layer, or sooner if the set is too curved."""
    gaussian, scaled, end = output["gaussian"] != 0, output["scaled"] != 0, cell[0, END]
    multiplies, least = output["accumulation"] != BSUM, SMALLEST_STEP * end
    fill(state[RIGHT:], end, count)
    fill(state[_RATE:], 0.0, count)
    for index in range(len(cell)):
        term, anchor = int(cell[index, TERM]), cell[index, ANCHOR]
        degree, slope = cell[index, DEGREE], cell[index, SLOPE]
        for at in range(firings[term], firings[term + 1] if slope != 0 else 0):
            height, reach = heights[firings[at]], reaches[firings[at] * gaussian]
            for row in range(0 if gaussian else count):
                y = state[LEFT + row] + least
                start, stop = plateau(False, scaled, (height[row], anchor, degree, slope))
                _stop_at(state, row, y, start if slope > 0 else stop)
                steepness = abs(slope) * (height[row] if scaled else 1.0) * multiplies
                state[_RATE + row] += 0.0 if start <= y < stop else steepness
            for row in range(count if gaussian else 0):
                y = state[LEFT + row] + least
                start, stop = plateau(True, scaled, (1.0, anchor, reach[row], slope))
                _stop_at(state, row, y, start if start > y else stop)
            for row in range(count if gaussian and at == firings[term] else 0):
                y = state[LEFT + row] + least
                flat = 0.0 if scaled else reach[row]
                outside = max(0.0, max(-anchor, anchor - end)) / slope
                z, far = (y - anchor) * (1 / slope), np.sqrt(max(flat, outside) ** 2 + 40)
                # It is negligible beyond `far`. A tail needs more panels if it is all there is.
                ahead = max(-far - z, 1 / (1.6 + abs(z) / 4 + min(outside, 40.0) / 2))
                curved = (height[row] > 0) & (z < far) & (abs(z) >= flat)
                _stop_at(state, row, y, y + ahead * slope if curved else end)
    for row in range(count):
        width = max(min(1 / state[_RATE + row], state[_LIMIT + row]), least)
        state[RIGHT + row] = min(state[RIGHT + row], state[LEFT + row] + width)


@inline
def _stop_at(state: Floats, row: int, y: float, corner: float) -> None:
    state[RIGHT + row] = min(state[RIGHT + row], corner if corner > y else np.inf)


@kernel
def _sample_panel(
    output: Record, cell: Floats, firings: Links, heights: Floats, state: Floats, count: int
) -> None:
    """Accumulate the layers at the nodes. BSUM gets its bound later."""
    gaussian, scaled = output["gaussian"] != 0, output["scaled"] != 0
    adds = output["accumulation"] == BSUM
    for node in range(3):
        fill(state[_VALUES + node * FIELD :], 0.0, count)
    for index in range(len(cell)):
        term = int(cell[index, TERM])
        layer = 1.0, cell[index, ANCHOR], cell[index, DEGREE], cell[index, SLOPE]
        for node in range(3 if firings[term] < firings[term + 1] else 0):
            degrees, share = state[_DEGREES + node * FIELD :], (1 + (node - 1) * _NODE) / 2
            for row in range(count if gaussian else 0):
                y = state[LEFT + row] + (state[RIGHT + row] - state[LEFT + row]) * share
                degrees[row] = degree_at(True, layer, y)
            for row in range(0 if gaussian else count):
                y = state[LEFT + row] + (state[RIGHT + row] - state[LEFT + row]) * share
                degrees[row] = degree_at(False, layer, y)
        for at in range(firings[term], firings[term + 1]):
            layer_heights = heights[firings[at]]
            for row in range(count):
                height = layer_heights[row]
                _accumulate(scaled, adds, height, state, row)
                _accumulate(scaled, adds, height, state, row + FIELD)
                _accumulate(scaled, adds, height, state, row + 2 * FIELD)


@inline
def _accumulate(scaled: bool, adds: bool, height: float, state: Floats, at: int) -> None:
    degree, old = state[_DEGREES + at], state[_VALUES + at]
    new = height * degree if scaled else min(height, degree)
    state[_VALUES + at] = old + new if adds else probabilistic_sum(old, new)


@kernel
def _add_panel(bounded: bool, end: float, state: Floats, count: int) -> bool:
    """Add each row's panel, or limit the next try to where its sum passes 1. Is anything left?"""
    for row in range(count if bounded else 0):
        a, b, c = (
            state[_VALUES + row],
            state[_VALUES + FIELD + row],
            state[_VALUES + 2 * FIELD + row],
        )
        slope, bend = (c - a) * (0.5 / _NODE), (a + c - 2 * b) * (0.5 / _NODE**2)
        square = slope * slope - 4 * bend * (b - 1)
        half = -(slope + np.copysign(np.sqrt(square), slope)) / 2
        one, other = half / bend, (b - 1) / half
        place = min(one if abs(one) < 0.999 else np.inf, other if abs(other) < 0.999 else np.inf)
        grazes = (abs(square) < 0.3 * bend * bend) & (abs(slope) < 3 * abs(bend))
        place = 0.0 if grazes & (abs(bend) > 1e-3) else place  # the parabola could miss a turn
        width = state[RIGHT + row] - state[LEFT + row]
        matters = (abs(slope) + abs(bend) > 1e-7) & (width > 2 * SMALLEST_STEP * end)
        state[_LIMIT + row] = width * (place + 1) / 2 if matters & (place < 1) else np.inf
    going = False
    for row in range(count):
        a, b, c = (
            state[_VALUES + row],
            state[_VALUES + FIELD + row],
            state[_VALUES + 2 * FIELD + row],
        )
        a, b, c, left = min(a, 1.0), min(b, 1.0), min(c, 1.0), state[LEFT + row]
        right = state[RIGHT + row] if state[_LIMIT + row] == np.inf else left
        area, tilt = (5 * (a + c) + 8 * b) * (1 / 18) * (right - left), (c - a) * (_NODE * 5 / 36)
        add_area(state, row, area, area * (left + right) / 2 + tilt * (right - left) ** 2)
        state[LEFT + row] = right
        going |= right < end
    return going
