"""Defuzzifying any set at all, one row at a time, by adaptive quadrature.

The axis starts as the cells between the knots. A panel is cut where a norm changes its formula,
since the set has a corner or a jump there, and is halved while it is rough. What remains is smooth,
so eight Lobatto nodes describe each panel. Within a panel, places run from −1 to 1. Many panels are
sampled at once, to keep the loops long.
"""

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.jit import inline, kernel
from fmltool.engine.kernels.defuzzifiers import (
    AREA_TOLERANCE,
    HEIGHT_TOLERANCE,
    MASS_TOLERANCE,
    curve_of,
    find_maxima,
    just_inside,
    sample_curves,
)
from fmltool.engine.kernels.degrees import apply_binary
from fmltool.engine.kernels.elementary import polynomial
from fmltool.engine.kernels.rules import fill
from fmltool.engine.program import (
    BSUM,
    COA,
    COG,
    NORM_CODES,
    SUM,
    Code,
    Links,
    Method,
    Record,
    Workspace,
)

NODE_COUNT = 8
_INNER = (0.20929921790247888, 0.5917001814331423, 0.8717401485096066)  # where P₇′ = 0
NODES = (-1.0, *(-node for node in reversed(_INNER)), *_INNER, 1.0)
_TO_POWERS = np.linalg.inv(np.vander(NODES))
_SEVENTH, _SIXTH = tuple(_TO_POWERS[0] / 64), tuple(_TO_POWERS[1] / 32)
_MEAN = tuple(np.array([0, 1 / 7, 0, 1 / 5, 0, 1 / 3, 0, 1]) @ _TO_POWERS)
_TILT = tuple(np.multiply(_MEAN, NODES))

BATCH = 16
"""The panels that are sampled at once."""

# The rows of the scratch memory. Up to VALUES they describe the panels, which form a linked list.
LEFT, RIGHT, NEXT, AREA, VALUES = 0, 1, 2, 3, 4
PEAK_LEFT, PEAK_RIGHT, PEAK_HEIGHT, POWERS, OPERANDS = 5, 6, 7, 8, 9
SCRATCH_ROWS = 10

_SLIVER = 2e-8  # this much of a panel is left out around a jump, to keep both sides smooth

# The norms that change their formula where p = q (switch 0), and where p + q = 1 (switch 1).
_COMPARING = tuple(NORM_CODES[name] for name in ("MIN", "MAX", "NILMIN", "NILMAX"))
_SATURATING = tuple(NORM_CODES[name] for name in ("BDIF", "BSUM", "NILMIN", "NILMAX"))


@kernel
def _switches(norm: int) -> tuple[int, int]:
    return 0 if norm in _COMPARING else 1, 2 if norm in _SATURATING else 1


@kernel
def plan_panels(knots: Floats, splits: int, plan: Floats) -> int:
    """List the ends of the first panels: so many for each cell between the knots."""
    size = (len(knots) - 1) * splits + 1
    for end in range(size):
        cell, part = divmod(end, splits)
        plan[end, 0] = knots[cell]
        if part:
            plan[end, 0] += (knots[cell + 1] - knots[cell]) * part / splits
    return size


@kernel
def defuzzify_by_quadrature(
    step: Record,
    output: Record,
    plan: Floats,
    code: Code,
    numbers: Floats,
    work: Workspace,
    count: int,
    general: bool | None,
) -> None:
    if general is None or output["method"] != Method.QUADRATURE:
        return
    scratch, waiting, samples, defuzzifier = (
        work.scratch,
        work.indexes,
        work.samples,
        output["defuzzifier"],
    )
    span, marks = plan[-1, 0] - plan[0, 0], samples[output["scratch_samples"]]
    # Unless a norm can jump or saturate, a corner that matters makes its panel rough.
    first, last = _switches(output["accumulation"])
    can_hide = output["jumps"] or first < last or defuzzifier > COA
    for row in range(count):
        heights = work.slots[step["first"] :, row]
        size = queued = _start_panels(output["spiky"], plan, scratch, waiting)
        most, done, area, top = output["most_cells"], 0, 0.0, 0.0
        while done < queued:
            batch = min(queued - done, BATCH)
            lanes = batch * NODE_COUNT
            _place_nodes(scratch, waiting[done : done + batch], samples[0])
            sample_curves(output, code.curve_steps, numbers, samples, lanes)
            total = samples[_accumulate(output, code.links, numbers, heights, work, lanes)]
            for lane in range(lanes if defuzzifier > COA else 0):
                top = max(top, total[lane])
            for index in range(batch):
                panel, lane = waiting[done + index], index * NODE_COUNT
                width, values = scratch[RIGHT, panel] - scratch[LEFT, panel], total[lane:]
                cut, sliver = np.nan, _SLIVER * output["jumps"]
                if width > 1e-11 * span and queued < most:
                    rough, gap = _is_rough(defuzzifier, values, width, area, top), lane
                    for node in range(1, NODE_COUNT - 1):
                        gap = lane + node if marks[lane + node] < marks[gap] else gap
                    if marks[gap] < np.inf and (rough or can_hide):
                        cut = _locate(int(marks[gap]), lane, gap - lane, samples, scratch)
                        cut = cut if _parts_panel(scratch, panel, cut) or sliver else np.nan
                    if rough and np.isnan(cut):
                        cut, sliver = 0.0, 0.0
                if np.isnan(cut):
                    scratch[AREA, panel] = width * _mean_and_tilt(values)[0]
                    area += scratch[AREA, panel]
                    for node in range(NODE_COUNT):
                        scratch[VALUES, panel * NODE_COUNT + node] = values[node]
                else:
                    _cut(scratch, panel, size, cut, sliver)
                    waiting[queued], waiting[queued + 1] = panel, size
                    size, queued = size + 1, queued + 2
            done += batch
        value, mass = _defuzzify(defuzzifier, scratch, area, top, span)
        work.slots[step["target"], row], work.slots[step["mass"], row] = value, mass


@kernel
def _start_panels(spiky: int, plan: Floats, scratch: Floats, waiting: Links) -> int:
    """One panel for each cell and, if there can be spikes, one without width for each knot."""
    size = 2 * len(plan) - 1 if spiky else len(plan) - 1
    for panel in range(size):
        left, right = (panel // 2, (panel + 1) // 2) if spiky else (panel, panel + 1)
        scratch[LEFT, panel], scratch[RIGHT, panel] = plan[left, 0], plan[right, 0]
        scratch[NEXT, panel] = panel + 1 if panel + 1 < size else -1
        waiting[panel] = panel
    return size


@inline
def _position(scratch: Floats, panel: int, place: float) -> float:
    left: float = scratch[LEFT, panel]
    right: float = scratch[RIGHT, panel]
    return left + (right - left) * (place + 1) / 2


@inline
def _parts_panel(scratch: Floats, panel: int, place: float) -> bool:
    """False for a corner that only rounding sets apart from an end. It would be found for ever."""
    left, right, cut = scratch[LEFT, panel], scratch[RIGHT, panel], _position(scratch, panel, place)
    return bool(min(cut - left, right - cut) > 1e-14 * max(abs(left), abs(right)))


@kernel
def _place_nodes(scratch: Floats, batch: Links, positions: Floats) -> None:
    for index in range(len(batch)):
        panel, lane = batch[index], index * NODE_COUNT
        for node in range(NODE_COUNT):
            positions[lane + node] = _position(scratch, panel, NODES[node])
        inside = just_inside(scratch[LEFT, panel], scratch[RIGHT, panel])
        positions[lane], positions[lane + NODE_COUNT - 1] = inside


@kernel
def _accumulate(
    output: Record, links: Links, numbers: Floats, heights: Floats, work: Workspace, lanes: int
) -> int:
    """The slot that holds the set at the sampled positions.

    The scratch sample slots get the marks, an empty set, and for each layer that fires its height,
    its activated set and the set so far. A mark is the earliest switch between a lane and the next.
    """
    samples, operands, empty = work.samples, work.scratch[OPERANDS], output["scratch_samples"] + 1
    marks, so_far, bounded = samples[empty - 1], empty, output["accumulation"] == BSUM
    accumulation = SUM if bounded else output["accumulation"]  # one bound, and not a cut for each
    fill(marks, np.inf, lanes)
    fill(samples[empty], 0.0, lanes)
    for layer in range(output["layer_count"]):
        if heights[layer] > 0:
            at = output["curves"] + 2 * curve_of(output, links, numbers, layer)
            activation = int(np.int64(links[output["layers"] + 3 * layer + 2]))
            curve = int(np.int64(links[at]))
            fill(samples[so_far + 1], heights[layer], lanes)
            _apply(activation, (so_far + 1, curve, so_far + 2), marks, samples, operands, lanes)
            _apply(accumulation, (so_far, so_far + 2, so_far + 3), marks, samples, operands, lanes)
            so_far += 3
    if bounded:
        _apply(BSUM, (so_far, empty, so_far + 1), marks, samples, operands, lanes)
    return int(so_far + bounded)


@kernel
def _apply(
    norm: int,
    slots: tuple[int, int, int],
    marks: Floats,
    samples: Floats,
    operands: Floats,
    lanes: int,
) -> None:
    """Put a norm of two sample slots into a third, and mark its switches."""
    p, q, out = slots
    apply_binary(np.uint32(norm), marks, samples[p], samples[q], samples[out], lanes)
    operands[2 * out], operands[2 * out + 1] = p, q
    first, last = _switches(norm)
    for switch in range(first, last):
        _mark(2 * out + switch, switch > first, samples[p], samples[q], marks, lanes)


@inline
def _excess(mark: int, p: float, q: float) -> float:
    """Positive on one side of a norm's switch. The slack keeps rounding from flipping it."""
    return p + q - (1 + 1e-13) if mark % 2 else p * (1 - 1e-13) - q


@inline
def _mark(mark: int, jumps: bool, p: Floats, q: Floats, marks: Floats, lanes: int) -> None:
    nearness = 0.0 if jumps else 1e-7  # a corner this near to a node is one that has been cut
    next_p, next_q = p[1:], q[1:]
    for lane in range(lanes):
        here, there = _excess(mark, p[lane], q[lane]), _excess(mark, next_p[lane], next_q[lane])
        clear = min(abs(here), abs(there)) >= nearness * abs(here - there)
        marks[lane] = min(marks[lane], mark if ((here > 0) != (there > 0)) & clear else np.inf)


@kernel
def _locate(mark: int, lane: int, node: int, samples: Floats, scratch: Floats) -> float:
    """The place of a marked switch in the panel at this lane, just after this node.

    All that comes before the earliest switch is smooth on the panel, so a polynomial finds it.
    """
    powers, excess, operands = scratch[POWERS], scratch[POWERS, NODE_COUNT:], mark - mark % 2
    p, q = samples[int(scratch[OPERANDS, operands])], samples[int(scratch[OPERANDS, operands + 1])]
    for index in range(NODE_COUNT):
        excess[index] = _excess(mark, p[lane + index], q[lane + index])
    low, high, step = NODES[node], NODES[node + 1], excess[node + 1] - excess[node]
    if _roughness(excess) > 1e-2 * abs(step):
        return (low + high) / 2  # deep in a tail, the polynomial is no guide
    _fit(excess, powers)
    return _solve(powers[:NODE_COUNT], 0.0, low, high)


@kernel
def _is_rough(defuzzifier: int, values: Floats, width: float, area: float, top: float) -> bool:
    error, greatest = _roughness(values), _highest(values)[0]
    if defuzzifier > COA:
        return error > HEIGHT_TOLERANCE / 20 * top and greatest + 100 * error > 0.99 * top
    return error > 1e-6 * greatest and error * width > 1e-7 * area


@kernel
def _cut(scratch: Floats, panel: int, new: int, place: float, sliver: float) -> None:
    left, right = scratch[LEFT, panel], scratch[RIGHT, panel]
    before, after = (
        _position(scratch, panel, place - sliver),
        _position(scratch, panel, place + sliver),
    )
    # A part that would be empty shrinks to the other part's nearer end.
    scratch[LEFT, panel], scratch[RIGHT, panel] = (
        (left, before) if before > left else (after, after)
    )
    scratch[LEFT, new], scratch[RIGHT, new] = (after, right) if after < right else (before, before)
    scratch[NEXT, new], scratch[NEXT, panel] = scratch[NEXT, panel], new


@kernel
def _defuzzify(
    defuzzifier: int, scratch: Floats, area: float, top: float, span: float
) -> tuple[float, float]:
    if defuzzifier == COG and area > 0:
        return _centroid(scratch, area), area
    if defuzzifier == COA and area > 0:
        return _bisector(scratch, area), area
    lefts, rights, heights = scratch[PEAK_LEFT], scratch[PEAK_RIGHT], scratch[PEAK_HEIGHT]
    panel, size = 0, 0
    while panel >= 0:
        values = scratch[VALUES, panel * NODE_COUNT :]
        height = _highest(values)[0]
        if height > (0.9 * top if defuzzifier > COA else 0.0):
            lefts[size], rights[size] = scratch[LEFT, panel], scratch[RIGHT, panel]
            if _is_level(values):
                height = values[1]
            elif rights[size] - lefts[size] > 1e-10 * span:  # or rounding has moved the nodes
                place, height = _peak(values, scratch[POWERS])
                lefts[size] = rights[size] = _position(scratch, panel, place)
            heights[size] = height
            size += 1
        panel = int(scratch[NEXT, panel])
    if defuzzifier > COA:
        return find_maxima(defuzzifier, lefts, rights, heights, size, 1e-6 * span)
    return _defuzzify_spikes(defuzzifier, lefts, heights, size)


@kernel
def _defuzzify_spikes(
    defuzzifier: int, positions: Floats, heights: Floats, count: int
) -> tuple[float, float]:
    """COG or COA of a set without area, and its mass."""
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
        first = positions[index] if below < total * (0.5 - MASS_TOLERANCE) else first
        last = positions[index] if below <= total * (0.5 + MASS_TOLERANCE) else last
        below += heights[index]
    return (first + last) / 2, total


@kernel
def _centroid(scratch: Floats, area: float) -> float:
    origin: float = scratch[LEFT, 0]
    panel, moment = 0, 0.0
    while panel >= 0:
        width = scratch[RIGHT, panel] - scratch[LEFT, panel]
        _, tilt = _mean_and_tilt(scratch[VALUES, panel * NODE_COUNT :])
        moment += scratch[AREA, panel] * (_position(scratch, panel, 0.0) - origin)
        moment += tilt * width * width / 2
        panel = int(scratch[NEXT, panel])
    return origin + moment / area


@kernel
def _bisector(scratch: Floats, area: float) -> float:
    """The position that halves the area, or the middle of the panels' ends that all do."""
    panel, rest, first, last, within = 0, area / 2, np.inf, -np.inf, 0.0
    while panel >= 0:
        if 0 < rest <= scratch[AREA, panel]:
            mean = rest / (scratch[RIGHT, panel] - scratch[LEFT, panel])
            place = _place_of_area(scratch[VALUES, panel * NODE_COUNT :], mean, scratch[POWERS])
            within = _position(scratch, panel, place)
        rest -= scratch[AREA, panel]
        if abs(rest) <= AREA_TOLERANCE * area:
            first, last = min(first, scratch[RIGHT, panel]), scratch[RIGHT, panel]
        panel = int(scratch[NEXT, panel])
    return (first + last) / 2 if first <= last else within


@inline
def _dot(weights: tuple[float, ...], values: Floats) -> float:
    total = 0.0
    for node in range(NODE_COUNT):
        total += weights[node] * values[node]
    return total


@kernel
def _mean_and_tilt(values: Floats) -> tuple[float, float]:
    """The means of f(u) and of u f(u)."""
    return _dot(_MEAN, values), _dot(_TILT, values)


@kernel
def _roughness(values: Floats) -> float:
    """The size of the last two Chebyshev terms, which bounds the error of a smooth function."""
    return abs(_dot(_SEVENTH, values)) + abs(_dot(_SIXTH, values))


@kernel
def _highest(values: Floats) -> tuple[float, int]:
    """The greatest value, and its node."""
    greatest, best = values[0], 0
    for node in range(1, NODE_COUNT):
        greatest, best = (values[node], node) if values[node] > greatest else (greatest, best)
    return greatest, best


@kernel
def _fit(values: Floats, powers: Floats) -> None:
    """The polynomial through the values, with its highest power first."""
    for power in range(NODE_COUNT):
        total = 0.0
        for node in range(NODE_COUNT):
            total += _TO_POWERS[power, node] * values[node]
        powers[power] = total


@kernel
def _solve(powers: Floats, level: float, low: float, high: float) -> float:
    """Where a polynomial passes a level between two places (the Illinois method)."""
    at_low, at_high = polynomial(powers, low) - level, polynomial(powers, high) - level
    if (at_low > 0) == (at_high > 0):
        return low if abs(at_low) < abs(at_high) else high
    for _ in range(40):
        guess = high - at_high / (at_high - at_low) * (high - low)
        at_guess = polynomial(powers, guess) - level
        if abs(at_guess) <= 1e-11 * abs(at_high - at_low) or abs(guess - high) < 1e-11:
            return guess
        if (at_guess > 0) == (at_high > 0):
            at_low /= 2
        else:
            low, at_low = high, at_high
        high, at_high = guess, at_guess
    return high


@kernel
def _peak(values: Floats, powers: Floats) -> tuple[float, float]:
    """The place and height of the highest point. `powers` is space for two polynomials."""
    height, best = _highest(values)
    _fit(values, powers)
    slope = powers[NODE_COUNT : 2 * NODE_COUNT - 1]
    for power in range(NODE_COUNT - 1):
        slope[power] = powers[power] * (NODE_COUNT - 1 - power)
    place = _solve(slope, 0.0, NODES[max(best - 1, 0)], NODES[min(best + 1, NODE_COUNT - 1)])
    peak = polynomial(powers[:NODE_COUNT], place)
    return (place, peak) if peak > height * (1 + 1e-12) else (NODES[best], height)


@kernel
def _place_of_area(values: Floats, mean: float, powers: Floats) -> float:
    """The place up to which the function has the area that this mean gives the whole panel."""
    _fit(values, powers)
    for power in range(NODE_COUNT):
        powers[power] /= NODE_COUNT - power
    powers[NODE_COUNT] = 0.0
    integral = powers[: NODE_COUNT + 1]
    return _solve(integral, polynomial(integral, -1.0) + 2 * mean, -1.0, 1.0)


@kernel
def _is_level(values: Floats) -> bool:
    """The ends do not count, as a cut is only so exact."""
    level = True
    for node in range(2, NODE_COUNT - 1):
        level &= abs(values[node] - values[1]) <= 1e-12 * values[1]
    return level
