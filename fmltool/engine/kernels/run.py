"""The engine's one entry: run a program over rows, block by block."""

import numpy as np

from fmltool.common.arrays import Bytes, Floats
from fmltool.engine.compiling import compiled, kernel
from fmltool.engine.kernels.cells import just_inside, sort_knots
from fmltool.engine.kernels.centroid import (
    gaussian_centroid,
    plan_gaussians,
    plan_straight,
    straight_centroid,
)
from fmltool.engine.kernels.degrees import run_degree_step, sample_curves
from fmltool.engine.kernels.envelope import defuzzify_envelope
from fmltool.engine.kernels.linear import propose, write_linear
from fmltool.engine.kernels.points import defuzzify_points, plan_points
from fmltool.engine.kernels.quadrature import defuzzify_by_quadrature, plan_panels
from fmltool.engine.kernels.rules import (
    fill,
    fire,
    fold_chosen,
    lift,
    walk,
    write_density,
    write_inverse,
    write_log_gaussians,
)
from fmltool.engine.kernels.tables import plan_tables
from fmltool.engine.program import FAINT, Code, Flag, Method, Op, Record, Workspace

_OUTSIDE, _BLANK, _SILENT = int(Flag.OUTSIDE), int(Flag.BLANK), int(Flag.SILENT)


def _run(
    code: Code,
    versions: Floats,
    rows: Floats,
    results: Floats,
    flags: Bytes,
    offset: int,
    work: Workspace,
    block: int,
    planned: bool,
    general: bool | None,
) -> None:
    """Fill results[version, :, offset + row] and flags[version, offset + row].

    `planned` says that the workspace still holds the plans for the one version. If `general` is
    None, Numba leaves out the envelope and the quadrature, which most systems never need.
    """
    steps, links, slots = code.steps, code.links, work.slots
    for version in range(len(versions)):
        numbers = versions[version]
        for index in range(0 if planned else len(code.outputs)):
            _plan(code.outputs[index], code, numbers, work, general)
        for start in range(0, len(rows), block):
            count = min(block, len(rows) - start)
            marks = flags[version, offset + start :]
            for row in range(count):
                marks[row] = 0
            at = 0
            while at < len(steps):
                step = steps[at]
                op = step["op"]
                at += 1
                if op == Op.FIRE:
                    fire(step, numbers, slots, count)
                elif op <= Op.HEDGE:
                    run_degree_step(step, numbers, slots, count)
                elif op == Op.FOLD_CHOSEN:
                    fold_chosen(step, links, numbers, slots, work.indexes, count)
                elif op == Op.FILL:
                    for slot in range(step["second"]):
                        fill(slots[step["target"] + slot], numbers[step["address"]], count)
                elif op == Op.LOAD:
                    _load(step, numbers, rows[start:], slots[step["target"]], marks, count)
                elif op == Op.STORE:
                    out = results[version, step["target"], offset + start :]
                    _store(slots[step["first"]], marks, out, count)
                elif op == Op.SETTLE:
                    _settle(step, numbers[step["address"]], slots, marks, count)
                elif op == Op.PROPOSE:
                    propose(step, numbers, slots, count)
                elif op == Op.LINEAR:
                    write_linear(step, numbers, slots, count)
                elif op == Op.WALK:
                    walk(step, links, numbers, slots, work.indexes, work.spare[0], count)
                elif op == Op.DEFUZZIFY:
                    output = code.outputs[step["address"]]
                    method = output["method"]
                    plan = work.plans[output["plan"] + 1 :][: int(work.plans[output["plan"], 0])]
                    if method == Method.STRAIGHT_CENTROID:
                        straight_centroid(step, output, plan, numbers, slots, count)
                    elif method == Method.GAUSSIAN_CENTROID:
                        gaussian_centroid(step, output, plan, numbers, slots, count)
                    elif method == Method.POINTS:
                        defuzzify_points(step, output, plan, numbers, work, count)
                    elif general is None:
                        continue
                    elif method == Method.ENVELOPE:
                        defuzzify_envelope(
                            step, output, plan, links, numbers, slots, work.spare, count
                        )
                    else:
                        defuzzify_by_quadrature(step, output, plan, code, numbers, work, count)
                elif op == Op.INVERT:
                    write_inverse(step, links, numbers, slots, count)
                elif op == Op.DENSITY:
                    write_density(step, numbers, slots, count)
                elif op == Op.LOG_GAUSSIANS:
                    write_log_gaussians(step, links, numbers, slots, count)
                elif op == Op.LIFT:
                    lift(step, links, numbers, slots, count)
                elif op == Op.REPLACE_FAINT:
                    _replace_faint(step, slots, count)
                elif not _any_faint(slots[step["first"]], count):
                    at = int(step["target"])


# The entry for each value of its last argument.
RUN = {general: compiled(_run, any_layout=("rows",)) for general in (None, True)}


@kernel
def _plan(
    output: Record, code: Code, numbers: Floats, work: Workspace, general: bool | None
) -> None:
    """Work out what depends on an output's terms alone. The first row holds the plan's length."""
    method, plan, knots = output["method"], work.plans[output["plan"] + 1 :], work.spare[0]
    if method == Method.POINTS:
        size = plan_points(output, code.links, numbers, plan)
    elif method == Method.GAUSSIAN_CENTROID:
        size = plan_gaussians(output, code.links, numbers, plan)
    else:
        size = sort_knots(output, code.links, numbers, knots)
        if method == Method.STRAIGHT_CENTROID:
            ends = work.samples[0]
            for cell in range(size - 1):
                ends[2 * cell], ends[2 * cell + 1] = just_inside(knots[cell], knots[cell + 1])
            sample_curves(output, code.curve_steps, numbers, work.samples, 2 * size - 2)
            size = plan_straight(output, code.links, knots[:size], work.samples, plan)
        elif method == Method.QUADRATURE:
            size = plan_panels(knots[:size], output["splits"], plan)
        elif general is not None:
            size = plan_tables(output, code, numbers, knots[:size], work.samples, plan)
    work.plans[output["plan"], 0] = size


@kernel
def _load(step: Record, numbers: Floats, rows: Floats, x: Floats, marks: Bytes, count: int) -> None:
    column, left, right = step["first"], numbers[step["address"]], numbers[step["address"] + 1]
    usual = True
    for row in range(count):
        x[row] = rows[row, column]
    for row in range(count):
        usual &= (x[row] >= left) & (x[row] <= right)
    for row in range(0 if usual else count):
        marks[row] |= _BLANK * np.isnan(x[row]) + _OUTSIDE * ((x[row] < left) | (x[row] > right))


@kernel
def _store(values: Floats, marks: Bytes, out: Floats, count: int) -> None:
    for row in range(count):
        value, blank = values[row], marks[row] & _BLANK
        out[row] = np.nan if blank else value
        marks[row] = _BLANK if blank else marks[row]


@kernel
def _settle(step: Record, default: float, slots: Floats, marks: Bytes, count: int) -> None:
    values, masses = slots[step["target"]], slots[step["first"]]
    for row in range(count):
        value, fired = values[row], masses[row] > 0
        values[row] = value if fired else default
        marks[row] |= 0 if fired else _SILENT


@kernel
def _any_faint(masses: Floats, count: int) -> bool:
    faint = False
    for row in range(count):
        faint |= masses[row] < FAINT
    return faint


@kernel
def _replace_faint(step: Record, slots: Floats, count: int) -> None:
    values, rescued, masses = slots[step["target"]], slots[step["first"]], slots[step["second"]]
    for row in range(count):
        values[row] = rescued[row] if masses[row] < FAINT else values[row]
