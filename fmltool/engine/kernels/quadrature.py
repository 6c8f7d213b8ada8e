"""Defuzzifying any set at all, one row at a time, by adaptive quadrature.

The axis starts as the cells between the knots. A panel is cut where a norm changes its formula,
since the set has a corner or a jump there, and is halved while it is rough. What remains is smooth,
so eight nodes describe each panel. Many panels are sampled at once, to keep the loops long.
"""

import numpy as np

from fmltool.arrays import Floats
from fmltool.engine.compiling import formula, kernel
from fmltool.engine.kernels.cells import just_inside
from fmltool.engine.kernels.degrees import curve_of, sample_curves
from fmltool.engine.kernels.operators import switches_of, write_pair
from fmltool.engine.kernels.panels import (
    NODE_COUNT,
    NODES,
    extremes,
    fit,
    is_level,
    mean_and_tilt,
    reach,
    roughness,
    solve,
    summit,
)
from fmltool.engine.kernels.readings import HALF_TIE, TIE, read_points, read_summits
from fmltool.engine.kernels.rules import fill
from fmltool.engine.program import Code, Reading, Record, Workspace

BATCH = 16
"""The panels that are sampled at once."""

# The rows of the spare memory. Up to VALUES they describe the panels, which form a linked list.
LEFT, RIGHT, NEXT, AREA, VALUES = 0, 1, 2, 3, 4
SUMMIT_LEFT, SUMMIT_RIGHT, SUMMIT_HEIGHT, POWERS = 5, 6, 7, 8
SPARE_ROWS = 9

_SLIVER = 2e-8  # this much of a panel is left out around a jump, to keep both sides smooth


@kernel
def most_panels(layers: int) -> int:
    """How many may be sampled beyond the first ones. Only rounding noise gets that far."""
    return 8192 + 256 * layers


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
    spare, waiting = work.spare, work.indexes
    span = plan[-1, 0] - plan[0, 0]
    # Unless a norm can jump or saturate, a corner that matters makes its panel rough.
    first, last = switches_of(output["accumulation"])
    can_hide = output["jumps"] or first < last or output["reading"] > Reading.COA
    for row in range(count):
        size = queued = _start_panels(output, plan, work)
        most, done, area, top = size + most_panels(output["layer_count"]), 0, 0.0, 0.0
        while done < queued:
            batch = min(queued - done, BATCH)
            _place_nodes(work, done, batch)
            lanes = batch * NODE_COUNT
            sample_curves(output, code.curve_steps, numbers, work.samples, lanes)
            total = work.samples[_accumulate(step, output, code, numbers, work, row, lanes)]
            for lane in range(lanes):
                top = max(top, total[lane])
            for index in range(batch):
                panel, lane = waiting[done + index], index * NODE_COUNT
                width, values = spare[RIGHT, panel] - spare[LEFT, panel], total[lane:]
                cut, sliver = np.nan, _SLIVER * output["jumps"]
                if width > 1e-11 * span and queued < most:
                    rough = _is_rough(output["reading"], values, width, area, top)
                    if rough or can_hide:
                        cut = _first_switch(step, output, code, numbers, work, row, lane)
                    if rough and np.isnan(cut):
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
        value, mass = _read(output["reading"], spare, area, top, span)
        work.slots[step["target"], row], work.slots[step["second"], row] = value, mass


@kernel
def _start_panels(output: Record, plan: Floats, work: Workspace) -> int:
    """One panel for each cell and, if there can be spikes, one without width for each knot."""
    spare, spiky = work.spare, output["spiky"]
    size = 2 * len(plan) - 1 if spiky else len(plan) - 1
    for panel in range(size):
        left, right = (panel // 2, (panel + 1) // 2) if spiky else (panel, panel + 1)
        spare[LEFT, panel], spare[RIGHT, panel] = plan[left, 0], plan[right, 0]
        spare[NEXT, panel] = panel + 1 if panel + 1 < size else -1
        work.indexes[panel] = panel
    return size


@kernel
def _position(spare: Floats, panel: int, place: float) -> float:
    left: float = spare[LEFT, panel]
    right: float = spare[RIGHT, panel]
    return left + (right - left) * (place + 1) / 2


@kernel
def _place_nodes(work: Workspace, first: int, batch: int) -> None:
    for index in range(batch):
        panel, positions = work.indexes[first + index], work.samples[0, index * NODE_COUNT :]
        for node in range(NODE_COUNT):
            positions[node] = _position(work.spare, panel, NODES[node])
        inside = just_inside(work.spare[LEFT, panel], work.spare[RIGHT, panel])
        positions[0], positions[NODE_COUNT - 1] = inside


@kernel
def _layer(output: Record, code: Code, numbers: Floats, layer: int) -> tuple[int, int]:
    """The sample slot of a layer's curve, and its activation."""
    curve = curve_of(output, code.links, numbers, layer)
    return code.links[output["curves"] + 2 * curve], code.links[output["layers"] + 3 * layer + 2]


@kernel
def _accumulate(
    step: Record,
    output: Record,
    code: Code,
    numbers: Floats,
    work: Workspace,
    row: int,
    lanes: int,
) -> int:
    """The slot that holds the set at the sampled positions.

    The spare sample slots get a mark that changes wherever a norm switches, the height, and the
    set so far: at first 0, then each layer that fires, activated and accumulated.
    """
    sets = work.samples[output["spare_samples"] :]
    marks, level, at = sets[0], sets[1], 2
    fill(marks, 0.0, lanes)
    fill(sets[at], 0.0, lanes)
    for layer in range(output["layer_count"]):
        height = work.slots[step["first"] + layer, row]
        if height > 0:
            slot, activation = _layer(output, code, numbers, layer)
            fill(level, height, lanes)
            write_pair(activation, level, work.samples[slot], sets[at + 1], lanes)
            _mark(activation, level, work.samples[slot], at + 0.3, marks, lanes)
            write_pair(output["accumulation"], sets[at], sets[at + 1], sets[at + 2], lanes)
            _mark(output["accumulation"], sets[at], sets[at + 1], at + 1.3, marks, lanes)
            at += 2
    return int(output["spare_samples"] + at)


@formula
def _excess(switch: int, p: float, q: float) -> float:
    """Positive on one side of a norm's switch. The slack keeps rounding from flipping it."""
    return p + q - (1 + 1e-13) if switch else p * (1 - 1e-13) - q


@kernel
def _mark(norm: int, p: Floats, q: Floats, mark: float, marks: Floats, lanes: int) -> None:
    first, last = switches_of(norm)
    for switch in range(first, last):
        weight = np.sqrt(mark + switch / np.pi)  # so that no two marks cancel
        for lane in range(lanes):
            marks[lane] += weight if _excess(switch, p[lane], q[lane]) > 0 else 0.0


@kernel
def _first_switch(
    step: Record,
    output: Record,
    code: Code,
    numbers: Floats,
    work: Workspace,
    row: int,
    lane: int,
) -> float:
    """The place in a panel where the earliest norm to do so switches, or NaN.

    All that comes before that norm is smooth on the panel, so a polynomial finds the place.
    """
    sets = work.samples[output["spare_samples"] :]
    differs = False
    for node in range(1, NODE_COUNT):
        differs |= sets[0, lane + node] != sets[0, lane]
    at, place, level = 2, np.nan, sets[1, lane:]
    for layer in range(output["layer_count"] if differs else 0):
        height = work.slots[step["first"] + layer, row]
        if height > 0 and np.isnan(place):
            slot, activation = _layer(output, code, numbers, layer)
            fill(level, height, NODE_COUNT)
            place = _switch(activation, level, work.samples[slot, lane:], work.spare[POWERS])
            if np.isnan(place):
                so_far, added = sets[at, lane:], sets[at + 1, lane:]
                place = _switch(output["accumulation"], so_far, added, work.spare[POWERS])
            at += 2
    return place


@kernel
def _switch(norm: int, p: Floats, q: Floats, powers: Floats) -> float:
    (first, last), excess = switches_of(norm), powers[NODE_COUNT:]
    for switch in range(first, last):
        jumps = switch == 1 and first == 0
        for node in range(NODE_COUNT):
            excess[node] = _excess(switch, p[node], q[node])
        for node in range(1, NODE_COUNT):
            if (excess[node] > 0) != (excess[node - 1] > 0):
                step, low, high = abs(excess[node] - excess[node - 1]), NODES[node - 1], NODES[node]
                at_end = abs(excess[0]) if node == 1 else abs(excess[node]) if high == 1 else step
                if at_end < 1e-7 * step and not jumps:
                    continue  # the panel was cut here
                if roughness(excess) > 1e-2 * step:
                    return (low + high) / 2  # deep in a tail, the polynomial is no guide
                fit(excess, powers)
                return solve(powers[:NODE_COUNT], 0.0, low, high)
    return np.nan


@kernel
def _is_rough(reading: int, values: Floats, width: float, area: float, top: float) -> bool:
    error, (_, greatest, _) = roughness(values), extremes(values)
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
        first = _bisector(spare, area * (0.5 - HALF_TIE))
        return (first + _bisector(spare, area * (0.5 + HALF_TIE))) / 2, area
    lefts, rights, heights = spare[SUMMIT_LEFT], spare[SUMMIT_RIGHT], spare[SUMMIT_HEIGHT]
    panel, size = 0, 0
    while panel >= 0:
        values = spare[VALUES, panel * NODE_COUNT :]
        height = extremes(values)[1]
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
    """The position that has this much area to its left."""
    panel = 0
    while spare[AREA, panel] < area and spare[NEXT, panel] >= 0:
        area -= spare[AREA, panel]
        panel = int(spare[NEXT, panel])
    mean = area / (spare[RIGHT, panel] - spare[LEFT, panel])
    place = reach(spare[VALUES, panel * NODE_COUNT :], mean, spare[POWERS])
    return _position(spare, panel, place)
