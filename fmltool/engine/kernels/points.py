"""Defuzzifying an output whose terms are all singletons, such as a classifier's."""

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.compiling import kernel
from fmltool.engine.kernels.degrees import curve_of
from fmltool.engine.kernels.operators import write_pair
from fmltool.engine.kernels.readings import read_points
from fmltool.engine.program import Links, Pair, Record, Workspace


@kernel
def plan_points(output: Record, links: Links, numbers: Floats, plan: Floats) -> int:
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
def defuzzify_points(
    step: Record, output: Record, plan: Floats, numbers: Floats, work: Workspace, count: int
) -> None:
    slots, positions, heights = work.slots, work.spare[0], work.spare[1]
    threshold, accumulation = numbers[output["address"] + 2], output["accumulation"]
    spare, sources, size = slots[output["spare_slots"]], work.indexes, 0
    for point in range(len(plan)):
        source = step["first"] + int(plan[point, 1])
        if size and positions[size - 1] == plan[point, 0]:  # layers at one place accumulate
            so_far = slots[sources[size - 1]]
            write_pair(accumulation, so_far, slots[source], spare, count)
            for row in range(count):
                so_far[row] = spare[row]
        else:
            positions[size], sources[size] = plan[point, 0], source
            size += 1
    ceiling = 1.0 if accumulation == Pair.BSUM else np.inf  # pooling added without a bound
    for row in range(count):
        for point in range(size):
            heights[point] = min(slots[sources[point], row], ceiling)
        value, mass = read_points(output["reading"], positions, heights, size)
        if threshold > 0:
            total = 0.0
            for point in range(size):
                total += heights[point]
            mass = mass if mass >= threshold * total else 0.0
        slots[step["target"], row], slots[step["second"], row] = value, mass
