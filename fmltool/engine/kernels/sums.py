"""The centroid of straight or Gaussian terms that are added by a sum, BSUM or PROBOR.

A plain sum has the areas and moments of its parts. The others are smooth between the corners of
their layers, so all rows go from corner to corner together.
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
from fmltool.engine.kernels.rules import Triple, fill
from fmltool.engine.program import BSUM, SUM, Links, Record, Workspace

_NODE = 0.6**0.5  # Gauss's rule on a panel from −1 to 1 has the nodes 0 and ± this
_LIMIT, _RATE, _DEGREES, _VALUES = (FIELD * index for index in (4, 5, 6, 9))  # after MOMENT
_MOST_SORTED = 32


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
    state, heights = work.scratch[0], work.slots[step["first"] :]
    fill(state[AREA:], 0.0, count)
    fill(state[MOMENT:], 0.0, count)
    if output["scaled"] and output["accumulation"] == SUM:
        _add_scaled_terms(output, plan, heights, work.scratch[1], state, count)
    elif output["scaled"] and output["accumulation"] == BSUM and not output["gaussian"]:
        _add_bounded_lines(plan, heights, state, count)
    else:
        _list_firings(output, links, numbers, heights, work.indexes, count)
        _integrate(output, plan, heights, work, count)
    write_results(step, output["defuzzifier"], numbers[output["address"]], 0.0, work, count)


@inline
def _add_scaled_terms(
    output: Record, plan: Floats, heights: Floats, totals: Floats, state: Floats, count: int
) -> None:
    """Each term adds its own area and moment, times its height."""
    fill(totals, 0.0, 2 * output["curve_count"])
    for index in range(len(plan)):
        part, at = plan[index], 2 * int(plan[index, TERM])
        layer = 1.0, part[ANCHOR], part[DEGREE], part[SLOPE]
        area, moment = measure(output["gaussian"] != 0, True, layer, part[START], part[END])
        totals[at] += area
        totals[at + 1] += moment
    for term in range(output["curve_count"]):
        height, area, moment = heights[term], totals[2 * term], totals[2 * term + 1]
        for row in range(count):
            add_area(state, row, height[row] * area, height[row] * moment)


@inline
def _add_bounded_lines(plan: Floats, heights: Floats, state: Floats, count: int) -> None:
    """On a cell, scaled lines add up to one line, which is then clipped at 1."""
    fill(state[_DEGREES:], 0.0, count)
    fill(state[_RATE:], 0.0, count)
    for index in range(len(plan)):
        line = plan[index]
        height, degree, slope = heights[int(line[TERM])], line[DEGREE], line[SLOPE]
        for row in range(count):
            state[_DEGREES + row] += height[row] * degree
            state[_RATE + row] += height[row] * slope
        start, end = line[START], line[END]
        for row in range(count if index + 1 == line[AFTER_CELL] else 0):
            total = 1.0, start, state[_DEGREES + row], state[_RATE + row]
            add_area(state, row, *measure(False, False, total, start, end))
            state[_DEGREES + row] = state[_RATE + row] = 0.0


@inline
def _integrate(output: Record, plan: Floats, heights: Floats, work: Workspace, count: int) -> None:
    state, firings, gaussian = work.scratch[0], work.indexes, output["gaussian"]
    reaches = work.slots[output["scratch_slots"] :]
    for at in range(firings[0], firings[output["curve_count"]] if gaussian else 0):
        write_reaches(heights[firings[at]], reaches[firings[at]], count)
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


@kernel
def _list_firings(
    output: Record, links: Links, numbers: Floats, heights: Floats, firings: Links, count: int
) -> None:
    """List each term's layers from `firings[term]` on.

    Each row's highest comes first. Heights with zeros are sorted, which leaves most layers empty.
    """
    size = output["curve_count"] + 1
    for term in range(output["curve_count"]):
        firings[term] = first = size
        for layer in range(output["layer_count"]):
            if curve_of(output, links, numbers, layer) == term:
                new, fires, has_zeros = heights[layer], False, False
                for row in range(count):
                    has_zeros |= new[row] == 0
                for at in range(first, min(size, first + (_MOST_SORTED if has_zeros else 1))):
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
    gaussian = output["gaussian"] != 0
    for index in range(len(cell)):
        term, ends = int(cell[index, TERM]), (cell[index, START], cell[index, END])
        anchor, degree, slope = cell[index, ANCHOR], cell[index, DEGREE], cell[index, SLOPE]
        for at in range(firings[term], firings[term + 1]):
            height, reach = heights[firings[at]], reaches[firings[at] * gaussian]
            if gaussian:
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
        layers = firings[firings[term] : firings[term + 1]]
        for at in range(0 if gaussian or slope == 0 else len(layers)):
            height = heights[layers[at]]
            for row in range(count):
                y = state[LEFT + row] + least
                start, stop = plateau(False, scaled, (height[row], anchor, degree, slope))
                _stop_at(state, row, y, start if slope > 0 else stop)
                steepness = abs(slope) * (height[row] if scaled else 1.0) * multiplies
                state[_RATE + row] += 0.0 if start <= y < stop else steepness
        if not gaussian or not len(layers):
            continue
        # The highest layer has both corners. Of the others, only that on the row's side counts.
        height, reach = heights[layers[0]], reaches[layers[0]]
        outside = max(0.0, max(-anchor, anchor - end)) / slope
        for row in range(count):
            y = state[LEFT + row] + least
            flat = 0.0 if scaled else reach[row]
            _stop_at(state, row, y, anchor + flat * slope)
            _stop_at(state, row, y, anchor - flat * slope)
            z, far = (y - anchor) * (1 / slope), np.sqrt(max(flat, outside) ** 2 + 40)
            # It is negligible beyond `far`. Its error is greatest next to its corner, and a tail
            # needs more panels if it is all there is.
            ahead = max(-far - z, 1 / (1.6 + flat / 4 + min(outside, 40.0) * 0.75))
            curved = (height[row] > 0) & (z < far) & (abs(z) >= flat)
            _stop_at(state, row, y, y + ahead * slope if curved else end)
        last = len(layers) - 1
        for at in range(1, 0 if scaled else len(layers), 3):
            p, q = reaches[layers[at]], reaches[layers[min(at + 1, last)]]
            r = reaches[layers[min(at + 2, last)]]
            for row in range(count):
                y = state[LEFT + row] + least
                for each in (p[row], q[row], r[row]):
                    _stop_at(state, row, y, anchor + (slope if y > anchor else -slope) * each)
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
    overlap = 0.0 if output["accumulation"] == BSUM else 1.0  # p + q − overlap × p q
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
        last = firings[term + 1] - 1
        for at in range(firings[term], last + 1, 3):  # three layers at a time save stores
            p, q = heights[firings[at]], heights[firings[min(at + 1, last)]]
            r, has_q, has_r = heights[firings[min(at + 2, last)]], at < last, at + 1 < last
            for row in range(count if scaled else 0):
                _accumulate(True, overlap, (p[row], q[row] * has_q, r[row] * has_r), state, row)
            for row in range(0 if scaled else count):
                _accumulate(False, overlap, (p[row], q[row] * has_q, r[row] * has_r), state, row)


@inline
def _accumulate(scaled: bool, overlap: float, heights: Triple, state: Floats, row: int) -> None:
    for at in (row, row + FIELD, row + 2 * FIELD):
        degree, value = state[_DEGREES + at], state[_VALUES + at]
        for height in heights:
            value += (height * degree if scaled else min(height, degree)) * (1 - overlap * value)
        state[_VALUES + at] = value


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
