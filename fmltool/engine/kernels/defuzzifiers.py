"""The defuzzifiers on points, and on straight or Gaussian terms that are merged by max.

For the latter, all rows of a block go along the axis together. In each round, a row takes the piece
of one term from its position up to where another overtakes it. The defuzzifiers need only running
totals over the pieces. Positions count from the left end of the axis.
"""

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.jit import inline, kernel
from fmltool.engine.kernels.degrees import apply_binary, run_degree_step
from fmltool.engine.kernels.elementary import Layer, degree_at, log, measure, plateau
from fmltool.engine.kernels.rules import fill
from fmltool.engine.program import (
    BSUM,
    COA,
    COG,
    LM,
    MAX,
    MOM,
    MOST_ROWS,
    Links,
    Record,
    Records,
    Workspace,
)
from fmltool.model.formulas import clamp

HEIGHT_TOLERANCE = 1e-9
"""Heights that agree within this share count as equal: only rounding parts them."""
AREA_TOLERANCE = 2e-7
"""The same for the two halves of an area, which is known less exactly."""
MASS_TOLERANCE = 1e-12  # and for those of the singletons' mass

# The plan has a row for each term on each cell. Gaussians have one cell, the whole axis.
TERM, START, END, ANCHOR, DEGREE, SLOPE, AFTER_CELL, _ORDER = range(8)
SIGMA = SLOPE

# A row's running values lie at fixed distances in one array, so that loops over them vectorise.
FIELD = MOST_ROWS + 8
LEFT, RIGHT, AREA, MOMENT, FIRST, LAST = (FIELD * index for index in range(6))
_TOP, _PEAKS, _PEAK_SUM, _RIVAL, _LAYER, _CHOSEN = (FIELD * at for at in (6, 7, 8, 9, 10, 14))
_BELOW, _CHOSEN_LEFT, _CHOSEN_RIGHT = _TOP, _PEAKS, _PEAK_SUM  # for COA
_TOTAL = _RIVAL  # for singletons
STATE_LENGTH = 18 * FIELD

SMALLEST_STEP = 1e-13  # as a share of the axis
_HANDICAP = 1e-12  # a rival must win by this share, or rounding would make equals take turns


@kernel
def find_maxima(
    defuzzifier: int, lefts: Floats, rights: Floats, heights: Floats, count: int, nearby: float
) -> tuple[float, float]:
    """LM, RM or MOM of level stretches and peaks, in their order on the axis; and the top height.

    Peaks less than `nearby` apart are one, and plateaus that short are peaks.
    """
    top = 0.0
    for index in range(count):
        top = max(top, heights[index])
    first = last = length = moment = peak_sum = 0.0
    peaks = 0
    for index in range(count):
        left, right, height = lefts[index], rights[index], heights[index]
        beside = max(heights[max(index - 1, 0)], heights[min(index + 1, count - 1)])
        on_a_slope = left == right and beside > height * (1 + 1e-13)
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
    slots, state, positions = work.slots, work.scratch[0], work.scratch[1]
    defuzzifier = output["defuzzifier"]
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
    _clear(state, count)
    for task in range(COG if defuzzifier == COA else defuzzifier, defuzzifier + 1):
        for point in range(size):
            heights, y = slots[sources[point]], positions[point]
            for row in range(count if task == COG else 0):
                height = min(heights[row], ceiling)
                add_area(state, row, height, height * y)
            for row in range(count if task == COA else 0):
                total, below = state[AREA + row], state[_BELOW + row]
                if below < total * (0.5 - MASS_TOLERANCE):
                    state[FIRST + row] = y
                if below <= total * (0.5 + MASS_TOLERANCE):
                    state[LAST + row] = (state[FIRST + row] + y) / 2
                state[_BELOW + row] = below + min(heights[row], ceiling)
            for row in range(count if task > COA else 0):
                _add_maximum(state, row, y, y, min(heights[row], ceiling), 0.0)
                state[_TOTAL + row] += min(heights[row], ceiling)
    for row in range(count if defuzzifier > COA else 0):
        state[_TOP + row] *= state[_TOP + row] >= threshold * state[_TOTAL + row]
    write_results(step, defuzzifier, 0.0, 0.0, work, count)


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


@inline
def span_of(output: Record, numbers: Floats) -> float:
    return float(numbers[output["address"] + 1] - numbers[output["address"]])


@kernel
def curve_of(output: Record, links: Links, numbers: Floats, layer: int) -> int:
    at = output["layers"] + 3 * layer
    return int(links[at]) + int(numbers[links[at + 1]])


@kernel
def plan_lines(output: Record, links: Links, knots: Floats, samples: Floats, plan: Floats) -> int:
    """List each cell's lines in an order in which a later one that overtakes stays ahead.

    Scaled lines go by their relative slopes. Clipped ones go from the lowest falling line to the
    highest, then from the highest rising line to the lowest; so a cell ends where those cross.
    """
    size, scaled = 0, output["scaled"]
    cutting = not scaled and output["accumulation"] == MAX
    for cell in range(len(knots) - 1):
        left, right = knots[cell] - knots[0], knots[cell + 1] - knots[0]
        start = left
        while start < right:
            first, end = size, right
            for term in range(output["curve_count"]):
                degrees, line = samples[links[output["curves"] + 2 * term], 2 * cell :], plan[size]
                line[TERM], line[START], line[ANCHOR] = term, start, start
                line[SLOPE] = (degrees[1] - degrees[0]) / (right - left)
                line[DEGREE] = degrees[0] + line[SLOPE] * (start - left)
                for other in range(first, size if cutting else 0):
                    lead = line[DEGREE] - plan[other, DEGREE]
                    crossing = start + lead / (plan[other, SLOPE] - line[SLOPE])
                    if line[SLOPE] * plan[other, SLOPE] >= 0 and abs(lead) > 1e-14:
                        end = crossing if start < crossing < end else end
                size += degrees[0] > 0 or degrees[1] > 0
            for at in range(first, size):
                line = plan[at]
                way = line[SLOPE] if scaled else -1.0 if line[SLOPE] < 0 else 1.0
                line[_ORDER] = way / (line[DEGREE] + line[SLOPE] * (end - start) / 2)
                line[END], line[AFTER_CELL] = end, size
                insert_sorted(plan, first, at, _ORDER, 1.0)
            start = end
    return size


@kernel
def insert_sorted(plan: Floats, first: int, row: int, key: int, sign: float) -> None:
    while row > first and sign * plan[row - 1, key] > sign * plan[row, key]:
        for column in range(key + 1):
            plan[row - 1, column], plan[row, column] = plan[row, column], plan[row - 1, column]
        row -= 1


@kernel
def plan_gaussians(output: Record, links: Links, numbers: Floats, plan: Floats) -> int:
    left, right = numbers[output["address"]], numbers[output["address"] + 1]
    for term in range(output["curve_count"]):
        own, address = plan[term], links[output["curves"] + 2 * term + 1]
        own[TERM], own[START], own[END] = term, 0.0, right - left
        own[ANCHOR], own[SIGMA] = numbers[address] - left, abs(numbers[address + 1])
        own[AFTER_CELL] = output["curve_count"]
    return int(output["curve_count"])


@kernel
def write_reaches(heights: Floats, reaches: Floats, count: int) -> None:
    for row in range(count):
        reaches[row] = min(np.sqrt(-2 * log(min(heights[row], 1.0))), 1e3)


@inline
def _stored(state: Floats, at: int) -> Layer:
    return state[at], state[at + FIELD], state[at + 2 * FIELD], state[at + 3 * FIELD]


@inline
def _store(state: Floats, at: int, layer: Layer) -> None:
    state[at], state[at + FIELD], state[at + 2 * FIELD], state[at + 3 * FIELD] = layer


@inline
def _take_piece(
    gaussian: bool,
    scaled: bool,
    task: int,
    heights: Floats,
    line: Floats,
    span: float,
    state: Floats,
    count: int,
) -> None:
    """Add each row's piece from LEFT to RIGHT to the totals, and go on to its end.

    The task COA finds the piece that holds the bisector, and needs the AREA from the task COG.
    """
    own = line[ANCHOR], line[DEGREE], line[SLOPE]
    for row in range(count if task == COG else 0):
        layer = _stored(state, _LAYER + row) if gaussian else (heights[row], *own)
        left, right = state[LEFT + row], max(state[LEFT + row], state[RIGHT + row])
        add_area(state, row, *measure(gaussian, scaled, layer, left, right))
        state[LEFT + row] = right
    for row in range(count if task == COA else 0):
        layer = _stored(state, _LAYER + row) if gaussian else (heights[row], *own)
        left, right = state[LEFT + row], max(state[LEFT + row], state[RIGHT + row])
        total, below = state[AREA + row], state[_BELOW + row]
        if below < total * (0.5 - AREA_TOLERANCE):
            state[FIRST + row] = right
        if below <= total * (0.5 + AREA_TOLERANCE):
            _store(state, _CHOSEN + row, layer)
            state[_CHOSEN_LEFT + row], state[_CHOSEN_RIGHT + row] = left, right
            state[MOMENT + row] = total / 2 - below
        state[_BELOW + row] = below + measure(gaussian, scaled, layer, left, right)[0]
        state[LEFT + row] = right
    for row in range(count if task > COA else 0):
        layer = _stored(state, _LAYER + row) if gaussian else (heights[row], *own)
        left, right = state[LEFT + row], max(state[LEFT + row], state[RIGHT + row])
        start, end = plateau(gaussian, scaled, layer)
        on_a_slope = gaussian & (((end < left) & (left > 0)) | ((right < start) & (right < span)))
        start, end = clamp(start, left, right), clamp(end, left, right)
        degree = degree_at(gaussian, layer, start)
        peak = layer[0] * degree if scaled else layer[0] if start < end else min(layer[0], degree)
        level = not gaussian and layer[3] == 0
        peak = min(peak, degree) if level else peak
        _add_maximum(
            state, row, start, end, 0.0 if on_a_slope | (left == right) else peak, 1e-6 * span
        )
        state[LEFT + row] = right


@inline
def _add_maximum(
    state: Floats, row: int, start: float, end: float, peak: float, nearby: float
) -> None:
    """As `find_maxima`, but for one plateau or peak at a time."""
    top = state[_TOP + row]
    record, ties = peak * (1 - HEIGHT_TOLERANCE) > top, peak > top * (1 - HEIGHT_TOLERANCE)
    kept, length = 0.0 if record else 1.0, end - start if ties else 0.0
    new = 1.0 if record | (ties & (start - state[LAST + row] > nearby)) else 0.0
    state[_TOP + row] = max(top, peak)
    state[FIRST + row] = start if record else state[FIRST + row]
    state[LAST + row] = end if ties else state[LAST + row]
    state[AREA + row] = kept * state[AREA + row] + length
    state[MOMENT + row] = kept * state[MOMENT + row] + length * (start + end) / 2
    state[_PEAKS + row] = kept * state[_PEAKS + row] + new
    state[_PEAK_SUM + row] = kept * state[_PEAK_SUM + row] + new * (start + end) / 2


@kernel
def _trace_lines(
    scaled: bool, task: int, plan: Floats, heights: Floats, span: float, state: Floats, count: int
) -> None:
    for index in range(len(plan)):
        line = plan[index]
        own, start, end = heights[int(line[TERM])], line[START], line[END]
        degree, slope = line[DEGREE], line[SLOPE]
        if index == 0 or plan[index - 1, END] < start:
            fill(state[LEFT:], start, count)
        fill(state[RIGHT:], end, count)
        for later in range(index + 1, int(line[AFTER_CELL])):
            rival = heights[int(plan[later, TERM])]
            its_degree, its_slope = plan[later, DEGREE], plan[later, SLOPE]
            for row in range(count if scaled else 0):
                lead = own[row] * degree - rival[row] * its_degree
                final = lead + (own[row] * slope - rival[row] * its_slope) * (end - start)
                share = lead / (lead - final) if lead > 0 > final else 1.0 * (lead + final >= 0)
                state[RIGHT + row] = min(state[RIGHT + row], end - (1 - share) * (end - start))
            meeting = (degree - its_degree) / (its_slope - slope)
            meeting = np.inf if slope >= 0 else -np.inf if its_slope < 0 else meeting
            run, its_run = min(1 / slope, 0.0), min(1 / abs(its_slope), 1e300)
            for row in range(0 if scaled else count):
                falls = max(meeting, (rival[row] - degree) * run)
                rises = min(meeting, (own[row] - its_degree) * its_run)
                crossing = falls if own[row] >= rival[row] else rises
                state[RIGHT + row] = min(state[RIGHT + row], start + crossing)
        _take_piece(False, scaled, task, own, line, span, state, count)


@inline
def _overtaking(scaled: bool, layer: Layer, rival: Layer, y: float) -> float:
    """How far beyond y a Gaussian layer is overtaken; if it is already, minus the rival's lead.

    Each z is a line in that distance. The higher layer has the smaller reach² + z² if they are
    scaled, and the smaller max(reach, |z|) if they are clipped.
    """
    reach, sigma = layer[2], layer[3]
    its_reach, its_sigma = rival[2] * (1 + _HANDICAP) + _HANDICAP, rival[3] * (1 - _HANDICAP)
    rate, its_rate = 1 / sigma, 1 / its_sigma
    z, its_z = (y - layer[1]) * rate, (y - rival[1]) * its_rate
    if scaled:
        lead = (its_reach - reach) * (its_reach + reach) + (its_z - z) * (its_z + z)
        slope, bend = its_z * its_rate - z * rate, (its_rate - rate) * (its_rate + rate)
        root: float = np.sqrt(slope * slope - lead * bend)
        above, below = (lead, root - slope) if slope < 0 else (slope + root, -bend)
        return lead if lead < 0 else above / below if below > 0 and root > 0 else np.inf
    lead = max(its_reach, abs(its_z)) - max(reach, abs(z))
    between, outside = -(z + its_z) / (rate + its_rate), (its_z - z) / (rate - its_rate)
    opens, closes = (outside, np.inf) if rate >= its_rate else (-np.inf, outside)
    falling = _opening(max((its_reach - z) * sigma, max(between, opens)), closes)
    opens, closes = (-np.inf, outside) if rate >= its_rate else (outside, np.inf)
    rising = _opening(opens, min((-its_reach - z) * sigma, min(between, closes)))
    level = _opening((-reach - its_z) * its_sigma, (reach - its_z) * its_sigma)
    return lead if lead < 0 else min(min(falling, rising), level if its_reach < reach else np.inf)


@inline
def _opening(start: float, end: float) -> float:
    return max(start, 0.0) if max(start, 0.0) < end else np.inf


@kernel
def _trace_gaussians(
    scaled: bool,
    task: int,
    plan: Floats,
    heights: Floats,
    reaches: Floats,
    state: Floats,
    count: int,
) -> None:
    span, going = plan[0, END], True
    fill(state[LEFT:], 0.0, count)
    for row in range(count):  # the first round looks for the highest layer
        _store(state, _LAYER + row, (0.0, 0.0, 2e3, span))
    while going:
        fill(state[RIGHT:], np.inf, count)
        for term in range(len(plan)):
            center, sigma, reach = plan[term, ANCHOR], plan[term, SIGMA], reaches[term]
            for row in range(count if scaled else 0):
                _challenge(True, term, (0.0, center, reach[row], sigma), span, state, row)
            for row in range(0 if scaled else count):
                _challenge(False, term, (0.0, center, reach[row], sigma), span, state, row)
        going, moving = False, False
        for row in range(count):
            left, distance = state[LEFT + row], state[RIGHT + row]
            right = left if distance < 0 else left + SMALLEST_STEP * span + distance
            state[RIGHT + row] = min(right, span)
            going, moving = going | (right < span), moving | (distance >= 0)
        _take_piece(True, scaled, task, state, plan[0], span, state, count if moving else 0)
        for row in range(count):
            term = int(np.uint32(state[_RIVAL + row]))
            layer = heights[term, row], plan[term, ANCHOR], reaches[term, row], plan[term, SIGMA]
            _store(state, _LAYER + row, layer)


@inline
def _challenge(scaled: bool, term: int, rival: Layer, span: float, state: Floats, row: int) -> None:
    y = state[LEFT + row] + SMALLEST_STEP * span
    distance = _overtaking(scaled, _stored(state, _LAYER + row), rival, y)
    state[_RIVAL + row] = term if distance < state[RIGHT + row] else state[_RIVAL + row]
    state[RIGHT + row] = min(state[RIGHT + row], distance)


@inline
def _bisect(gaussian: bool, scaled: bool, span: float, state: Floats, count: int) -> None:
    """Find where the chosen piece has the area in MOMENT, or the middle of the gap before it.

    From a piece's highest point, Newton's method approaches the answer from one side.
    """
    for row in range(count):
        highest = plateau(gaussian, scaled, _stored(state, _CHOSEN + row))[0]
        state[LAST + row] = clamp(highest, state[_CHOSEN_LEFT + row], state[_CHOSEN_RIGHT + row])
    for _ in range(60):
        going = False
        for row in range(count):
            layer, y = _stored(state, _CHOSEN + row), state[LAST + row]
            left, rest = state[_CHOSEN_LEFT + row], state[MOMENT + row]
            degree = degree_at(gaussian, layer, y)
            density = layer[0] * degree if scaled else min(layer[0], degree)
            change = (rest - measure(gaussian, scaled, layer, left, y)[0]) / density
            in_a_gap = rest <= AREA_TOLERANCE * state[AREA + row]
            found = clamp(y + change if density > 0 else y, left, state[_CHOSEN_RIGHT + row])
            state[LAST + row] = (state[FIRST + row] + left) / 2 if in_a_gap else found
            going |= abs(state[LAST + row] - y) > 1e-9 * span
        if not going:
            break


@kernel
def defuzzify_pieces(
    step: Record, output: Record, plan: Floats, numbers: Floats, work: Workspace, count: int
) -> None:
    state, defuzzifier, scaled = work.scratch[0], output["defuzzifier"], output["scaled"] != 0
    heights, reaches = work.slots[step["first"] :], work.slots[output["scratch_slots"] :]
    origin, gaussian = numbers[output["address"]], output["gaussian"]
    span = span_of(output, numbers)
    _clear(state, count)
    for term in range(len(plan) if gaussian else 0):
        write_reaches(heights[term], reaches[term], count)
    for task in range(COG if defuzzifier == COA else defuzzifier, defuzzifier + 1):
        if gaussian:
            _trace_gaussians(scaled, task, plan, heights, reaches, state, count)
        else:
            _trace_lines(scaled, task, plan, heights, span, state, count)
    if defuzzifier == COA and gaussian:
        _bisect(True, scaled, span, state, count)
    elif defuzzifier == COA:
        _bisect(False, scaled, span, state, count)
    write_results(step, defuzzifier, origin, 1e-6 * span, work, count)


@kernel
def _clear(state: Floats, count: int) -> None:
    for field in range(AREA, _LAYER, FIELD):
        fill(state[field:], 0.0, count)


@inline
def add_area(state: Floats, row: int, area: float, moment: float) -> None:
    state[AREA + row] += area
    state[MOMENT + row] += moment


@kernel
def write_results(
    step: Record, defuzzifier: int, origin: float, nearby: float, work: Workspace, count: int
) -> None:
    """The value and the mass, from the totals."""
    state, values, masses = work.scratch[0], work.slots[step["target"]], work.slots[step["mass"]]
    ends = state[FIRST if defuzzifier == LM else LAST :]
    totals = state[_TOP if defuzzifier > COA else AREA :]
    for row in range(count):
        area, moment = state[AREA + row], state[MOMENT + row]
        peaks = state[_PEAK_SUM + row], state[_PEAKS + row]
        moment, area = peaks if (defuzzifier == MOM) & (area <= nearby) else (moment, area)
        values[row] = origin + (moment / area if defuzzifier in (COG, MOM) else ends[row])
    for row in range(count):
        masses[row] = totals[row]
