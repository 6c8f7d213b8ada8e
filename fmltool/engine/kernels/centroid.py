"""The centroid of clipped terms merged by max, in closed form.

Cut each term T wherever it bends or crosses another. On such a segment the same terms lie above it
throughout. If C is the greatest of their heights and h is the term's own, then

    max over the terms of min(h, T)  =  sum over the terms of [min(max(h, C), T) − min(C, T)]

and each summand has an integral without branches. The segments do not depend on the row, so they
are planned once. A row of the plan starts with the term and the bit set of those above it.
"""

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.jit import inline, kernel
from fmltool.engine.kernels.elementary import exp, log, mills_ratio
from fmltool.engine.kernels.rules import fill
from fmltool.engine.program import Links, Record
from fmltool.model.formulas import (
    clamp,
    clipped_gaussian_area,
    clipped_gaussian_moment,
    clipped_line_area,
    clipped_line_moment,
)

MOST_TERMS = 52  # so that a bit set is exact as a float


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
    _divide(numbers[output["address"]], moments, areas, count)


@kernel
def _divide(origin: float, moments: Floats, areas: Floats, count: int) -> None:
    for row in range(count):
        moments[row] = origin + moments[row] / areas[row]


@kernel
def plan_gaussians(output: Record, links: Links, numbers: Floats, plan: Floats) -> int:
    """Segments as (term, above, centre, ±sigma), then at the near and far end: z, degree, tail."""
    left, right = numbers[output["address"]], numbers[output["address"] + 1]
    curves, size = links[output["curves"] :], 0
    for term in range(output["curve_count"]):
        center, sigma = _gaussian(curves, numbers, term)
        start = left
        while start < right:
            end = min(right, center) if center > start else right
            for other in range(output["curve_count"]):
                other_center, other_sigma = _gaussian(curves, numbers, other)
                for signed in (other_sigma, -other_sigma):
                    crossing = (center * signed + other_center * sigma) / (signed + sigma)
                    end = crossing if other != term and start < crossing < end else end
            middle, above = (start + end) / 2, 0
            for other in range(output["curve_count"]):
                other_center, other_sigma = _gaussian(curves, numbers, other)
                lead = abs(middle - center) / sigma - abs(middle - other_center) / other_sigma
                above |= int(lead > 0 or (lead == 0 and other < term)) << other
            segment = plan[size]
            segment[0], segment[1], segment[2] = term, above, center - left
            segment[3] = sigma if middle > center else -sigma
            segment[4] = min(abs(start - center), abs(end - center)) / sigma
            segment[5] = max(abs(start - center), abs(end - center)) / sigma
            for side in range(2):
                segment[6 + side] = exp(-0.5 * segment[4 + side] * segment[4 + side])
                segment[8 + side] = segment[6 + side] * mills_ratio(segment[4 + side])
            size += segment[6] > 0
            start = end
    return size


@kernel
def _gaussian(curves: Links, numbers: Floats, term: int) -> tuple[float, float]:
    return numbers[curves[2 * term + 1]], abs(numbers[curves[2 * term + 1] + 1])


@inline
def _clipped_gaussian(
    height: float, reach: float, tail: float, ends: tuple[float, float, float, float, float, float]
) -> tuple[float, float]:
    """Area and moment of exp(−z² / 2) under a height, which it meets at z = −reach."""
    near, far, near_degree, far_degree, near_tail, far_tail = ends
    corner = clamp(-reach, near, far)
    area = clipped_gaussian_area(height, near, corner, clamp(tail, far_tail, near_tail), far_tail)
    return area, clipped_gaussian_moment(height, near, corner, near_degree, far_degree)


@kernel
def gaussian_centroid(
    step: Record, output: Record, plan: Floats, numbers: Floats, slots: Floats, count: int
) -> None:
    first = int(np.int64(step["first"]))
    moments, areas = slots[step["target"]], slots[step["mass"]]
    scratch, terms = output["scratch_slots"], output["curve_count"]
    reaches, tails = scratch + 3, scratch + 3 + terms
    # Reach and tail grow with the height, so those of the greatest height are the greatest too.
    for term in range(terms):
        height, reach, tail = slots[first + term], slots[reaches + term], slots[tails + term]
        for row in range(count):
            reach[row] = -np.sqrt(-2 * log(min(height[row], 1.0)))
        for row in range(count):
            tail[row] = height[row] * mills_ratio(-reach[row])
    fill(moments, 0.0, count)
    fill(areas, 0.0, count)
    for index in range(len(plan)):
        segment = plan[index]
        term, above, center, sigma = int(segment[0]), int(segment[1]), segment[2], abs(segment[3])
        ends = segment[4], segment[5], segment[6], segment[7], segment[8], segment[9]
        height, reach, tail = slots[first + term], slots[reaches + term], slots[tails + term]
        way = segment[3]
        if above == 0:
            for row in range(count):
                area, moment = _clipped_gaussian(height[row], reach[row], tail[row], ends)
                areas[row] += sigma * area
                moments[row] += sigma * (center * area + way * moment)
            continue
        cover = slots[_greatest(slots, first, above, scratch, count)]
        cover_reach = slots[_greatest(slots, reaches, above, scratch + 1, count)]
        cover_tail = slots[_greatest(slots, tails, above, scratch + 2, count)]
        for row in range(count):
            area, moment = _clipped_gaussian(height[row], reach[row], tail[row], ends)
            hidden = _clipped_gaussian(cover[row], cover_reach[row], cover_tail[row], ends)
            scale = sigma if height[row] > cover[row] else 0.0
            areas[row] += scale * (area - hidden[0])
            moments[row] += scale * (center * (area - hidden[0]) + way * (moment - hidden[1]))
    _divide(numbers[output["address"]], moments, areas, count)
