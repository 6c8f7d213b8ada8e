"""The centroid of clipped terms merged by max, in closed form and without a branch for each row.

Cut each term T wherever it bends or crosses another. On such a segment the same terms lie above it
throughout; let C be the greatest of their heights, and h the term's own. The segments do not depend
on the row, so they are planned once, and integrated over the degree instead of along the axis.

For straight terms, the set is  Σ min(h, T) − Σ min(h, C, T).  Between two degrees, the area and the
moment under such a line are polynomials in the clipping height, and those of one band add up.

Gaussians have the sides x = centre ± width × r(α) at the degree α, all with the same r, and so do
S, Z and pi curves. A segment is an edge of the set at the degrees from C to h, so the area is the
sum of ∫ x dα over the falling edges minus that over the rising ones, and the moment that of
∫ x²/2 dα. That takes only the integrals of 1, r and r². They rise with α, so they pass through min
and max, and are computed once for each height.
"""

from typing import Any

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.jit import inline, kernel
from fmltool.engine.kernels.defuzzifiers import (
    AREA,
    MOMENT,
    add_area,
    span_of,
    write_reaches,
    write_results,
)
from fmltool.engine.kernels.elementary import mills_ratio
from fmltool.engine.kernels.rules import Triple, fill
from fmltool.engine.program import GAUSSIAN, PARABOLIC, STRAIGHT, Links, Record, Workspace
from fmltool.model.formulas import clamp, gaussian, intensify

MOST_TERMS = 52  # so that a bit set is exact as a float
GAUSSIAN_REACH = 40.0  # standard deviations, past which a degree is 0 as a float

# A row of the plan has a term and the bit set of those above it. A band goes on with its two
# degrees, and the coefficients of its area and moment. An edge goes on with the three
# integrals at its two degrees, its centre, and its width, which is negative if it rises.
_TERM, _ABOVE, _LOW, _HIGH, _POWERS = range(5)
_LOWS, _HIGHS, _CENTER, _WIDTH = 2, 5, 8, 9

_ROUNDING = 1e-13  # degrees that differ by this share are the same
_RECENT_BANDS = 12  # those that can be added to come from the same or a neighbouring term

Segment = tuple[int, float, float, float, float]
"""The terms above it, its two ends, and its degrees there."""

_NONE: Any = np.int64(0)  # for a literal 0, Numba would compile each callee once more


@kernel
def plan_straight(
    output: Record, links: Links, knots: Floats, samples: Floats, plan: Floats
) -> int:
    """List the bands. `samples` has each term's degrees at both ends of each cell."""
    curves, size = links[output["curves"] :], _NONE
    for term in range(output["curve_count"]):
        own = samples[curves[2 * term]]
        for rivals in (0, output["curve_count"]):  # the whole term, then its hidden parts
            line = _NONE, 0.0, 0.0, 0.0, 0.0
            for cell in range(len(knots) - 1):
                left, right = knots[cell] - knots[0], knots[cell + 1] - knots[0]
                first, last = own[2 * cell], own[2 * cell + 1]
                start = 0.0 if first > 0 or last > 0 else 1.0
                while start < 1:
                    above, end = _lines_above(term, curves[: 2 * rivals], samples, cell, start)
                    ends = _between(left, right, start), _between(left, right, end)
                    new = above, *ends, _between(first, last, start), _between(first, last, end)
                    if _continues(line, new):
                        line = above, line[1], new[2], line[3], new[4]
                    elif above or not rivals:
                        size, line = _add_segment(plan, size, term, line), new
                    start = end
            size = _add_segment(plan, size, term, line)
    return int(size)


@kernel
def _lines_above(
    term: int, curves: Links, samples: Floats, cell: int, start: float
) -> tuple[int, float]:
    """The bit set of the terms above this one from a share of a cell on, and up to which share."""
    above, end = 0, 1.0
    for other in range(len(curves) // 2):
        own, its = samples[curves[2 * term], 2 * cell :], samples[curves[2 * other], 2 * cell :]
        lead, final_lead = its[0] - own[0], its[1] - own[1]
        if lead > 0 > final_lead or lead < 0 < final_lead:
            crossing = lead / (lead - final_lead)
            end = min(end, crossing) if crossing > start else end
            higher = (lead > 0) == (crossing > start)
        else:
            higher = lead + final_lead > 0 or (lead == final_lead == 0 and other < term)
        above |= int(higher) << other
    return above, end


@inline
def _between(first: float, last: float, share: float) -> float:
    return last if share == 1 else first + share * (last - first)


@inline
def _close(one: float, other: float) -> bool:
    return abs(one - other) <= _ROUNDING * one


@inline
def _continues(previous: Segment, segment: Segment) -> bool:
    above, start, end, first, last = previous
    if above != segment[0] or end != segment[1] or start == end:
        return False
    joint = _between(first, segment[4], (end - start) / (segment[2] - start))
    return _close(joint, last) and _close(joint, segment[3])


@kernel
def _add_segment(plan: Floats, size: int, term: int, segment: Segment) -> int:
    """Add a rectangle up to the lower end, and a triangle on it. Hidden parts count negative."""
    above, start, end, first, last = segment
    low, high = min(first, last), max(first, last)
    low = 0.0 if low < _ROUNDING * high else high if _close(high, low) else low
    width = start - end if above else end - start
    for bottom, top, narrowing in ((0.0, low, 0.0), (low, high, 1.0)):
        if top <= bottom or start == end:
            continue
        at = size
        for other in range(max(0, size - _RECENT_BANDS), size):
            band = plan[other]
            same = band[_TERM] == term and band[_ABOVE] == above
            mutual = 1 << int(band[_TERM]) == above and band[_ABOVE] == 1 << term
            if (same or mutual) and _close(band[_LOW], bottom) and _close(band[_HIGH], top):
                at = other
        band = plan[at]
        if at == size:
            fill(band, 0.0, len(band))
            band[_TERM], band[_ABOVE], band[_LOW], band[_HIGH] = term, above, bottom, top
            size += 1
        # At the share t of its height, the band reaches from `side` to side + run × (1 − t).
        side, run = (start, end - start) if first >= last else (end, start - end)
        area, powers = width * (top - bottom), band[_POWERS:]
        powers[0] += area
        powers[1] -= area * narrowing / 2
        powers[2] += area * (side + run / 2)
        powers[3] -= area * narrowing * (side + run) / 2
        powers[4] += area * narrowing * run / 6
    return size


@kernel
def _greatest(slots: Floats, first: int, above: int, known: int, scratch: int, count: int) -> int:
    """The slot with the greatest of a bit set of slots: one of these, or the scratch one.

    `known` is the bit set of the last call, which the scratch slot may still hold.
    """
    greatest, out = -1, slots[scratch]
    if known & (known - 1) and above & known == known:
        greatest, above = scratch, above ^ known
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
def clipped_centroid(
    step: Record,
    output: Record,
    plan: Floats,
    links: Links,
    numbers: Floats,
    work: Workspace,
    count: int,
) -> None:
    state, first = work.scratch[0], int(np.int64(step["first"]))
    fill(state[AREA:], 0.0, count)
    fill(state[MOMENT:], 0.0, count)
    if output["profile"] != STRAIGHT:
        _integrate_heights(output, links, numbers, work.slots[first:], work, count)
        _add_edges(output, plan, work.slots[output["scratch_slots"] :], state, count)
    else:
        _add_bands(plan, work.slots, first, output["scratch_slots"], state, count)
    write_results(step, output["defuzzifier"], numbers[output["address"]], 0.0, work, count)


@inline
def _add_bands(
    plan: Floats, slots: Floats, first: int, scratch: int, state: Floats, count: int
) -> None:
    known = _NONE
    for index in range(len(plan)):
        band = plan[index]
        term, above = first + int(band[_TERM]), int(band[_ABOVE])
        own = slots[term]
        cover = slots[_greatest(slots, first, above, known, scratch, count) if above else term]
        low, scale = band[_LOW], min(1 / (band[_HIGH] - band[_LOW]), 1e308)
        powers = band[_POWERS:]
        a, b, c, d, e = powers[0], powers[1], powers[2], powers[3], powers[4]
        for row in range(count):
            t = clamp((min(own[row], cover[row]) - low) * scale, 0.0, 1.0)
            add_area(state, row, t * (a + t * b), t * (c + t * (d + t * e)))
        known = above


@kernel
def plan_edges(output: Record, links: Links, numbers: Floats, plan: Floats) -> int:
    """List the edges of each side from its top down, in the order of their reach r."""
    span, size, profile = span_of(output, numbers), 0, output["profile"]
    for term in range(output["curve_count"]):
        center, width, open_left, open_right = _sides(output, links, numbers, term)
        for signed, is_open in ((-width, open_left), (width, open_right)):
            one, other = -center / signed, (span - center) / signed
            start = max(0.0, min(one, other))
            last = min(max(one, other), GAUSSIAN_REACH if profile == GAUSSIAN else 1.0)
            while start < last and not is_open:
                above, end = _sides_above(output, links, numbers, term, signed, start)
                edge = plan[size]
                edge[_TERM], edge[_ABOVE], edge[_CENTER], edge[_WIDTH] = term, above, center, signed
                for at, reach in ((_HIGHS, start), (_LOWS, min(end, last))):
                    integrals = _integrals(profile, _degree(profile, reach), reach)
                    edge[at], edge[at + 1], edge[at + 2] = integrals
                size, start = size + 1, end
    return size


@inline
def _sides(
    output: Record, links: Links, numbers: Floats, term: int
) -> tuple[float, float, bool, bool]:
    """A term's centre and width, and whether it stays at 1 to the left and to the right."""
    own = links[output["sides"] + 5 * term :]
    width = max(abs(numbers[own[1]] - numbers[own[2]]), 1e-150)  # a vertical side keeps its sign
    return numbers[own[0]] - numbers[output["address"]], width, own[3] != 0, own[4] != 0


@inline
def _sides_above(
    output: Record, links: Links, numbers: Floats, term: int, signed: float, start: float
) -> tuple[int, float]:
    """As `_lines_above`. A term is above at r where |gap + signed × r| < its width × r."""
    center, above, end = _sides(output, links, numbers, term)[0], 0, np.inf
    for other in range(output["curve_count"]):
        its_center, its_width, open_left, open_right = _sides(output, links, numbers, other)
        gap, opens, closes = center - its_center, 0.0, np.inf
        for sign, is_open in ((1.0, open_right), (-1.0, open_left)):
            rate, least = its_width - sign * signed, -np.inf if is_open else sign * gap
            if rate > 0:
                opens = max(opens, least / rate)
            elif rate < 0:
                closes = min(closes, least / rate)
            elif least > 0 or (least == 0 and other >= term):
                closes = 0.0
        if max(start, opens) < closes:
            above |= int(opens <= start) << other
            end = min(end, closes if opens <= start else opens)
    return above, end


@inline
def _degree(profile: int, reach: float) -> float:
    return gaussian(reach, 0.0, 1.0) if profile == GAUSSIAN else intensify(max(1 - reach, 0.0))


@inline
def _integrals(profile: int, degree: float, reach: float) -> Triple:
    """Those of 1, r and r² from 0 to a degree. Only a Gaussian needs the `reach` there."""
    if profile == GAUSSIAN:
        return degree, degree * (reach + mills_ratio(reach)), degree * (reach * reach + 2)
    rest = min(degree, 1 - degree)
    root: float = np.sqrt(rest / 2)  # r is 1 − root on the lower half, and root on the upper
    first, second = rest * root * (2 / 3), rest * rest / 4
    lower = degree, degree - first, degree - 2 * first + second
    return lower if degree <= 0.5 else (degree, 1 / 2 - first, 7 / 24 - second)


@inline
def _integrate_heights(
    output: Record, links: Links, numbers: Floats, heights: Floats, work: Workspace, count: int
) -> None:
    """Fill three groups of slots, and add the edge that the right end of the axis cuts.

    A group has a slot for each term, one of zeros, and one for `_greatest`.
    """
    slots, state = work.slots[output["scratch_slots"] :], work.scratch[0]
    terms, span, profile = output["curve_count"], span_of(output, numbers), output["profile"]
    group = terms + 2
    for term in range(terms):
        own, p, q, r = heights[term], slots[term], slots[term + group], slots[term + 2 * group]
        if profile == GAUSSIAN:
            write_reaches(own, r, count)
            for row in range(count):
                p[row], q[row], r[row] = _integrals(GAUSSIAN, min(own[row], 1.0), r[row])
        else:
            for row in range(count):
                p[row], q[row], r[row] = _integrals(PARABOLIC, min(own[row], 1.0), 0.0)
        center, width, open_left, open_right = _sides(output, links, numbers, term)
        is_top = open_right if span > center else open_left
        at_the_end = 1.0 if is_top else _degree(profile, abs(span - center) / width)
        for row in range(count):
            state[AREA + row] = max(state[AREA + row], min(own[row], at_the_end) * span)
    for row in range(count):
        state[MOMENT + row] = state[AREA + row] * (span / 2)
    for zeros in range(terms, 3 * group, group):
        fill(slots[zeros], 0.0, count)


@inline
def _add_edges(output: Record, plan: Floats, slots: Floats, state: Floats, count: int) -> None:
    group, known, cover = output["curve_count"] + 2, _NONE, _NONE
    for index in range(len(plan)):
        edge = plan[index]
        term, above = int(edge[_TERM]), int(edge[_ABOVE]) or 1 << output["curve_count"]
        for first in range(2 * group, -1, -group):
            cover = _greatest(slots, first, above, known, first + group - 1, count)
        p, q, r = slots[term], slots[term + group], slots[term + 2 * group]
        u, v, w = slots[cover], slots[cover + group], slots[cover + 2 * group]
        lows = edge[_LOWS], edge[_LOWS + 1], edge[_LOWS + 2]
        highs = edge[_HIGHS], edge[_HIGHS + 1], edge[_HIGHS + 2]
        center, width, known = edge[_CENTER], abs(edge[_WIDTH]), above
        side = 1.0 if edge[_WIDTH] > 0 else -1.0
        for row in range(count):
            ones = max(0.0, min(p[row], highs[0]) - max(u[row], lows[0]))
            reaches = max(0.0, min(q[row], highs[1]) - max(v[row], lows[1]))
            squares = max(0.0, min(r[row], highs[2]) - max(w[row], lows[2]))
            area = side * center * ones + width * reaches
            moment = side * center**2 / 2 * ones + side * width**2 / 2 * squares
            add_area(state, row, area, moment + center * width * reaches)
