"""The defuzzifiers, on a set that has been reduced to a list of points or of summits."""

from fmltool.common.arrays import Floats
from fmltool.engine.compiling import kernel
from fmltool.engine.program import Reading

TIE = 1e-9
"""Heights that agree within this share are equal on paper, and only rounding parts them."""
AREA_TIE = 2e-7
"""The same for the two halves of an area, which is known less exactly."""
_HALF_TIE = 1e-12  # and for those of the singletons' mass


@kernel
def read_summits(
    reading: int, lefts: Floats, rights: Floats, heights: Floats, count: int, nearby: float
) -> tuple[float, float]:
    """LM, RM or MOM of level stretches and peaks, in their order on the axis; and the top height.

    Peaks less than `nearby` apart are one, and plateaus that short are peaks. It is 0 for
    singletons, which are all summits.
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
        if height >= top * (1 - TIE) and not on_a_slope:
            first = first if peaks else left
            if peaks == 0 or left - last > nearby:
                peaks += 1
                peak_sum += (left + right) / 2
            last = right
            length += right - left
            moment += (right - left) * (left + right) / 2
    if reading != Reading.MOM:
        return first if reading == Reading.LM else last, top
    return moment / length if length > nearby else peak_sum / max(peaks, 1), top


@kernel
def read_points(
    reading: int, positions: Floats, heights: Floats, count: int
) -> tuple[float, float]:
    """Defuzzify singletons, given in their order on the axis. The second result is their mass."""
    if reading > Reading.COA:
        return read_summits(reading, positions, positions, heights, count, 0.0)
    total = moment = 0.0
    for index in range(count):
        total += heights[index]
        moment += heights[index] * positions[index]
    if not total > 0:
        return 0.0, 0.0
    if reading == Reading.COG:
        return moment / total, total
    below = first = last = 0.0
    for index in range(count):
        first = positions[index] if below < total * (0.5 - _HALF_TIE) else first
        last = positions[index] if below <= total * (0.5 + _HALF_TIE) else last
        below += heights[index]
    return (first + last) / 2, total
