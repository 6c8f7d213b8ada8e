"""The defuzzifiers on points and plateaus, and the sampling of an output's axis between knots."""

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.jit import kernel
from fmltool.engine.kernels.degrees import apply_binary, run_degree_step
from fmltool.engine.program import BSUM, COA, COG, LM, MOM, Links, Record, Records, Workspace

HEIGHT_TOLERANCE = 1e-9
"""Heights that agree within this share count as equal: only rounding parts them."""
AREA_TOLERANCE = 2e-7
"""The same for the two halves of an area, which is known less exactly."""
_MASS_TOLERANCE = 1e-12  # and for those of the singletons' mass


@kernel
def find_maxima(
    defuzzifier: int, lefts: Floats, rights: Floats, heights: Floats, count: int, nearby: float
) -> tuple[float, float]:
    """LM, RM or MOM of level stretches and peaks, in their order on the axis; and the top height.

    Peaks less than `nearby` apart are one, and plateaus that short are peaks. It is 0 for
    singletons, which are all peaks.
    """
    top = 0.0
    for index in range(count):
        top = max(top, heights[index])
    first = last = length = moment = peak_sum = 0.0
    peaks = 0
    for index in range(count):
        left, right, height = lefts[index], rights[index], heights[index]
        beside = max(heights[max(index - 1, 0)], heights[min(index + 1, count - 1)])
        on_a_slope = nearby > 0 and left == right and beside > height * (1 + 1e-13)
        if height >= top * (1 - HEIGHT_TOLERANCE) and not on_a_slope:
            first = first if peaks else left
            if peaks == 0 or left - last > nearby:
                peaks += 1
                peak_sum += (left + right) / 2
            last = right
            length += right - left
            moment += (right - left) * (left + right) / 2
    if defuzzifier != MOM:
        return first if defuzzifier == LM else last, top
    return moment / length if length > nearby else peak_sum / max(peaks, 1), top


@kernel
def defuzzify_points(
    defuzzifier: int, positions: Floats, heights: Floats, count: int
) -> tuple[float, float]:
    """Defuzzify singletons, given in their order on the axis. The second result is their mass."""
    if defuzzifier > COA:
        return find_maxima(defuzzifier, positions, positions, heights, count, 0.0)
    total = moment = 0.0
    for index in range(count):
        total += heights[index]
        moment += heights[index] * positions[index]
    if not total > 0:
        return 0.0, 0.0
    if defuzzifier == COG:
        return moment / total, total
    below = first = last = 0.0
    for index in range(count):
        first = positions[index] if below < total * (0.5 - _MASS_TOLERANCE) else first
        last = positions[index] if below <= total * (0.5 + _MASS_TOLERANCE) else last
        below += heights[index]
    return (first + last) / 2, total


@kernel
def plan_singletons(output: Record, links: Links, numbers: Floats, plan: Floats) -> int:
    """List position and layer of the singletons in the domain, from left to right."""
    left, right = numbers[output["address"]], numbers[output["address"] + 1]
    size = 0
    for layer in range(output["layer_count"]):
        curve = curve_of(output, links, numbers, layer)
        position = numbers[links[output["curves"] + 2 * curve + 1]]
        if left <= position <= right:
            at = size
            while at > 0 and plan[at - 1, 0] > position:
                plan[at, 0], plan[at, 1] = plan[at - 1, 0], plan[at - 1, 1]
                at -= 1
            plan[at, 0], plan[at, 1] = position, layer
            size += 1
    return size


@kernel
def defuzzify_singletons(
    step: Record, output: Record, plan: Floats, numbers: Floats, work: Workspace, count: int
) -> None:
    slots, positions, heights = work.slots, work.scratch[0], work.scratch[1]
    threshold, accumulation = numbers[output["address"] + 2], np.uint32(output["accumulation"])
    scratch, sources, size = slots[output["scratch_slots"]], work.indexes, 0
    for point in range(len(plan)):
        source = step["first"] + int(plan[point, 1])
        if size and positions[size - 1] == plan[point, 0]:  # layers at one place accumulate
            so_far = slots[sources[size - 1]]
            apply_binary(accumulation, numbers, so_far, slots[source], scratch, count)
            for row in range(count):
                so_far[row] = scratch[row]
        else:
            positions[size], sources[size] = plan[point, 0], source
            size += 1
    ceiling = 1.0 if accumulation == BSUM else np.inf  # FIRE added without a bound
    for row in range(count):
        for point in range(size):
            heights[point] = min(slots[sources[point], row], ceiling)
        value, mass = defuzzify_points(output["defuzzifier"], positions, heights, size)
        if threshold > 0:
            total = 0.0
            for point in range(size):
                total += heights[point]
            mass = mass if mass >= threshold * total else 0.0
        slots[step["target"], row], slots[step["mass"], row] = value, mass


@kernel
def sort_knots(output: Record, links: Links, numbers: Floats, knots: Floats) -> int:
    """List the domain's ends and the distinct knots between them in order; return their number."""
    left, right = numbers[output["address"]], numbers[output["address"] + 1]
    knots[0], knots[1] = left, right
    size = 2
    for index in range(output["knot_count"]):
        knot = numbers[links[output["knots"] + index]]
        if left < knot < right:
            at = size - 1
            while knots[at - 1] > knot:
                at -= 1
            if knots[at - 1] < knot:
                for moved in range(size, at, -1):
                    knots[moved] = knots[moved - 1]
                knots[at] = knot
                size += 1
    return size


@kernel
def just_inside(left: float, right: float) -> tuple[float, float]:
    """The floats next to a cell's ends, where a vertical edge has the value that the cell sees."""
    if left == right:
        return left, right
    return np.nextafter(left, right), np.nextafter(right, left)


@kernel
def sample_curves(
    output: Record, curve_steps: Records, numbers: Floats, samples: Floats, count: int
) -> None:
    """Evaluate an output's curves at the positions in the first sample slot."""
    for index in range(output["first_step"], output["last_step"]):
        run_degree_step(curve_steps[index], numbers, samples, count)


@kernel
def curve_of(output: Record, links: Links, numbers: Floats, layer: int) -> int:
    at = output["layers"] + 3 * layer
    return int(links[at]) + int(numbers[links[at + 1]])
