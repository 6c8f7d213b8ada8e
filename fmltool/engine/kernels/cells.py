"""Cutting an output's axis into cells, at the places where any of its curves bends."""

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.compiling import kernel
from fmltool.engine.program import Links, Record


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
