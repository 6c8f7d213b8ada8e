"""Defuzzifying any set at all, one row at a time, by adaptive quadrature.

The axis starts as the cells between the knots. A panel is cut where a norm changes its formula,
since the set has a corner or a jump there, and is halved while it is rough. What remains is smooth,
so eight nodes describe each panel. Many panels are sampled at once, to keep the loops long.
"""

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.compiling import formula, kernel
from fmltool.engine.kernels.cells import just_inside
from fmltool.engine.kernels.degrees import curve_of, sample_curves
from fmltool.engine.kernels.operators import switches_of, write_pair
from fmltool.engine.kernels.panels import (
    NODE_COUNT,
    NODES,
    fit,
    highest,
    is_level,
    mean_and_tilt,
    reach,
    roughness,
    solve,
    summit,
)
from fmltool.engine.kernels.readings import AREA_TIE, TIE, read_points, read_summits
from fmltool.engine.kernels.rules import fill
from fmltool.engine.program import Code, Links, Reading, Record, Workspace

BATCH = 16
"""The panels that are sampled at once."""

# The rows of the spare memory. Up to VALUES they describe the panels, which form a linked list.
LEFT, RIGHT, NEXT, AREA, VALUES = 0, 1, 2, 3, 4
SUMMIT_LEFT, SUMMIT_RIGHT, SUMMIT_HEIGHT, POWERS, OPERANDS = 5, 6, 7, 8, 9
SPARE_ROWS = 10

_SLIVER = 2e-8  # this much of a panel is left out around a jump, to keep both sides smooth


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
) -> None:
    spare, waiting, samples, reading = work.spare, work.indexes, work.samples, output["reading"]
    span, marks = plan[-1, 0] - plan[0, 0], samples[output["spare_samples"]]
    # Unless a norm can jump or saturate, a corner that matters makes its panel rough.
    first, last = switches_of(output["accumulation"])
    can_hide = output["jumps"] or first < last or reading > Reading.COA
    for row in range(count):
        heights = work.slots[step["first"] :, row]
        size = queued = _start_panels(output["spiky"], plan, spare, waiting)
        most, done, area, top = output["most_cells"], 0, 0.0, 0.0
        while done < queued:
            batch = min(queued - done, BATCH)
            lanes = batch * NODE_COUNT
            _place_nodes(spare, waiting[done : done + batch], samples[0])
            sample_curves(output, code.curve_steps, numbers, samples, lanes)
            total = samples[
                _accumulate(output, code.links, numbers, heights, samples, spare, lanes)
            ]
            for lane in range(lanes if reading > Reading.COA else 0):
                top = max(top, total[lane])
            for index in range(batch):
                panel, lane = waiting[done + index], index * NODE_COUNT
                width, values = spare[RIGHT, panel] - spare[LEFT, panel], total[lane:]
                cut, sliver = np.nan, _SLIVER * output["jumps"]
                if width > 1e-11 * span and queued < most:
                    rough, gap = _is_rough(reading, values, width, area, top), lane
                    for node in range(1, NODE_COUNT - 1):
                        gap = lane + node if marks[lane + node] < marks[gap] else gap
                    if marks[gap] < np.inf and (rough or can_hide):
                        cut = _locate(int(marks[gap]), lane, gap - lane, samples, spare)
                    elif rough:
                        cut, sliver = 0.0, 0.0
                if np.isnan(cut):
                    spare[AREA, panel] = width * mean_and_tilt(values)[0]
                    area += spare[AREA, panel]
                    for node in range(NODE_COUNT):
                        spare[VALUES, panel * NODE_COUNT + node] = values[node]
                else:
                    _cut(spare, panel, size, cut, sliver)
                    waiting[queued], waiting[queued + 1] = panel, size
                    size, queued = size + 1, queued + 2
            done += batch
        value, mass = _read(reading, spare, area, top, span)
        work.slots[step["target"], row], work.slots[step["second"], row] = value, mass


@kernel
def _start_panels(spiky: int, plan: Floats, spare: Floats, waiting: Links) -> int:
    """One panel for each cell and, if there can be spikes, one without width for each knot."""
    size = 2 * len(plan) - 1 if spiky else len(plan) - 1
    for panel in range(size):
        left, right = (panel // 2, (panel + 1) // 2) if spiky else (panel, panel + 1)
        spare[LEFT, panel], spare[RIGHT, panel] = plan[left, 0], plan[right, 0]
        spare[NEXT, panel] = panel + 1 if panel + 1 < size else -1
        waiting[panel] = panel
    return size


@formula
def _position(spare: Floats, panel: int, place: float) -> float:
    left: float = spare[LEFT, panel]
    right: float = spare[RIGHT, panel]
    return left + (right - left) * (place + 1) / 2


@kernel
def _place_nodes(spare: Floats, batch: Links, positions: Floats) -> None:
    for index in range(len(batch)):
        panel, lane = batch[index], index * NODE_COUNT
        for node in range(NODE_COUNT):
            positions[lane + node] = _position(spare, panel, NODES[node])
        inside = just_inside(spare[LEFT, panel], spare[RIGHT, panel])
        positions[lane], positions[lane + NODE_COUNT - 1] = inside


@kernel
def _accumulate(
    output: Record,
    links: Links,
    numbers: Floats,
    heights: Floats,
    samples: Floats,
    spare: Floats,
    lanes: int,
) -> int:
    """The slot that holds the set at the sampled positions.

    The spare sample slots get the marks, an empty set, and for each layer that fires its height,
    its activated set and the set so far. A mark is the earliest switch between a lane and the next.
    """
    marks, so_far = samples[output["spare_samples"]], output["spare_samples"] + 1
    fill(marks, np.inf, lanes)
    fill(samples[so_far], 0.0, lanes)
    for layer in range(output["layer_count"]):
        if heights[layer] > 0:
            curve = int(
                np.int64(links[output["curves"] + 2 * curve_of(output, links, numbers, layer)])
            )
            fill(samples[so_far + 1], heights[layer], lanes)
            activation = (links[output["layers"] + 3 * layer + 2], so_far + 1, curve, so_far + 2)
            accumulation = (output["accumulation"], so_far, so_far + 2, so_far + 3)
            for norm, p, q, out in (activation, accumulation):
                write_pair(norm, samples[p], samples[q], samples[out], lanes)
                spare[OPERANDS, 2 * out], spare[OPERANDS, 2 * out + 1] = p, q
                first, last = switches_of(norm)
                for switch in range(first, last):
                    jumps = switch > first
                    _mark(2 * out + switch, jumps, samples[p], samples[q], marks, lanes)
            so_far += 3
    return int(so_far)


@formula
def _excess(mark: int, p: float, q: float) -> float:
    """Positive on one side of a norm's switch. The slack keeps rounding from flipping it."""
    return p + q - (1 + 1e-13) if mark % 2 else p * (1 - 1e-13) - q


@formula
def _mark(mark: int, jumps: bool, p: Floats, q: Floats, marks: Floats, lanes: int) -> None:
    nearness = 0.0 if jumps else 1e-7  # a corner this near to a node is one that has been cut
    next_p, next_q = p[1:], q[1:]
    for lane in range(lanes):
        here, there = _excess(mark, p[lane], q[lane]), _excess(mark, next_p[lane], next_q[lane])
        clear = min(abs(here), abs(there)) >= nearness * abs(here - there)
        marks[lane] = min(marks[lane], mark if ((here > 0) != (there > 0)) & clear else np.inf)


@kernel
def _locate(mark: int, lane: int, node: int, samples: Floats, spare: Floats) -> float:
    """The place of a marked switch in the panel at this lane, just after this node.

    All that comes before the earliest switch is smooth on the panel, so a polynomial finds it.
    """
    powers, excess, operands = spare[POWERS], spare[POWERS, NODE_COUNT:], mark - mark % 2
    p, q = samples[int(spare[OPERANDS, operands])], samples[int(spare[OPERANDS, operands + 1])]
    for index in range(NODE_COUNT):
        excess[index] = _excess(mark, p[lane + index], q[lane + index])
    low, high, step = NODES[node], NODES[node + 1], excess[node + 1] - excess[node]
    if roughness(excess) > 1e-2 * abs(step):
        return (low + high) / 2  # deep in a tail, the polynomial is no guide
    fit(excess, powers)
    return solve(powers[:NODE_COUNT], 0.0, low, high)


@kernel
def _is_rough(reading: int, values: Floats, width: float, area: float, top: float) -> bool:
    error, greatest = roughness(values), highest(values)[0]
    if reading > Reading.COA:
        return error > TIE / 20 * top and greatest + 100 * error > 0.99 * top
    return error > 1e-6 * greatest and error * width > 1e-7 * area


@kernel
def _cut(spare: Floats, panel: int, new: int, place: float, sliver: float) -> None:
    left, right = spare[LEFT, panel], spare[RIGHT, panel]
    before, after = _position(spare, panel, place - sliver), _position(spare, panel, place + sliver)
    # A part that would be empty shrinks to the other part's nearer end.
    spare[LEFT, panel], spare[RIGHT, panel] = (left, before) if before > left else (after, after)
    spare[LEFT, new], spare[RIGHT, new] = (after, right) if after < right else (before, before)
    spare[NEXT, new], spare[NEXT, panel] = spare[NEXT, panel], new


@kernel
def _read(reading: int, spare: Floats, area: float, top: float, span: float) -> tuple[float, float]:
    if reading == Reading.COG and area > 0:
        return _centroid(spare, area), area
    if reading == Reading.COA and area > 0:
        return _bisector(spare, area), area
    lefts, rights, heights = spare[SUMMIT_LEFT], spare[SUMMIT_RIGHT], spare[SUMMIT_HEIGHT]
    panel, size = 0, 0
    while panel >= 0:
        values = spare[VALUES, panel * NODE_COUNT :]
        height = highest(values)[0]
        if height > (0.9 * top if reading > Reading.COA else 0.0):
            lefts[size], rights[size] = spare[LEFT, panel], spare[RIGHT, panel]
            if is_level(values):
                height = values[1]
            elif rights[size] - lefts[size] > 1e-10 * span:  # or rounding has moved the nodes
                place, height = summit(values, spare[POWERS])
                lefts[size] = rights[size] = _position(spare, panel, place)
            heights[size] = height
            size += 1
        panel = int(spare[NEXT, panel])
    if reading > Reading.COA:
        return read_summits(reading, lefts, rights, heights, size, 1e-6 * span)
    return read_points(reading, lefts, heights, size)


@kernel
def _centroid(spare: Floats, area: float) -> float:
    origin: float = spare[LEFT, 0]
    panel, moment = 0, 0.0
    while panel >= 0:
        width = spare[RIGHT, panel] - spare[LEFT, panel]
        _, tilt = mean_and_tilt(spare[VALUES, panel * NODE_COUNT :])
        moment += spare[AREA, panel] * (_position(spare, panel, 0.0) - origin)
        moment += tilt * width * width / 2
        panel = int(spare[NEXT, panel])
    return origin + moment / area


@kernel
def _bisector(spare: Floats, area: float) -> float:
    """The position that halves the area, or the middle of the panels' ends that all do."""
    panel, rest, first, last, within = 0, area / 2, np.inf, -np.inf, 0.0
    while panel >= 0:
        if 0 < rest <= spare[AREA, panel]:
            mean = rest / (spare[RIGHT, panel] - spare[LEFT, panel])
            place = reach(spare[VALUES, panel * NODE_COUNT :], mean, spare[POWERS])
            within = _position(spare, panel, place)
        rest -= spare[AREA, panel]
        if abs(rest) <= AREA_TIE * area:
            first, last = min(first, spare[RIGHT, panel]), spare[RIGHT, panel]
        panel = int(spare[NEXT, panel])
    return (first + last) / 2 if first <= last else within
