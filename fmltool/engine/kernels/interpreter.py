"""The engine's one entry: run a program's steps over rows, block by block."""

import numpy as np

from fmltool.common.arrays import Bytes, Floats
from fmltool.engine.jit import compiled, inline, kernel
from fmltool.engine.kernels.centroid import clipped_centroid, plan_edges, plan_straight
from fmltool.engine.kernels.defuzzifiers import (
    defuzzify_pieces,
    defuzzify_singletons,
    just_inside,
    plan_gaussians,
    plan_lines,
    plan_singletons,
    sample_curves,
    sort_knots,
)
from fmltool.engine.kernels.degrees import run_degree_step, write_inverse
from fmltool.engine.kernels.envelope import defuzzify_envelope
from fmltool.engine.kernels.parabolas import plan_tables
from fmltool.engine.kernels.quadrature import defuzzify_by_quadrature, plan_panels
from fmltool.engine.kernels.rules import (
    exponentiate,
    fill,
    fire,
    fold_chosen,
    sum_tsk_terms,
    walk,
    write_density,
    write_linear,
    write_log_gaussians,
)
from fmltool.engine.kernels.sums import summed_centroid
from fmltool.engine.program import (
    STRAIGHT,
    UNDERFLOW,
    Code,
    Flag,
    Generality,
    Method,
    Op,
    Record,
    Workspace,
)

_OUTSIDE, _BLANK, _UNFIRED = int(Flag.OUTSIDE), int(Flag.BLANK), int(Flag.NO_RULE_FIRES)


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
    general: Generality,
) -> None:
    """Fill results[version, :, offset + row] and flags[version, offset + row].

    `planned` says that the workspace still holds the plans for the one version.
    """
    steps, links, slots = code.steps, code.links, work.slots
    for version in range(len(versions)):
        numbers = versions[version]
        for index in range(0 if planned else len(code.outputs)):
            _plan(code.outputs[index], code, numbers, work, general)
        for start in range(0, len(rows), block):
            count = min(block, len(rows) - start)
            row_flags = flags[version, offset + start :]
            for row in range(count):
                row_flags[row] = 0
            at = 0
            while at < len(steps):
                step = steps[at]
                op = step["op"]
                at += 1
                if op == Op.FIRE:
                    fire(step, numbers, slots, count)
                elif op <= Op.POINT_SET:
                    run_degree_step(step, numbers, slots, count)
                elif op == Op.FOLD_CHOSEN:
                    fold_chosen(step, links, numbers, slots, work.indexes, count)
                elif op == Op.FILL:
                    for slot in range(step["size"]):
                        fill(slots[step["target"] + slot], numbers[step["address"]], count)
                elif op == Op.LOAD:
                    _load(step, numbers, rows[start:], slots[step["target"]], row_flags, count)
                elif op == Op.STORE:
                    out = results[version, step["column"], offset + start :]
                    _store(slots[step["first"]], row_flags, out, count)
                elif op == Op.DEFAULT:
                    _set_default(step, numbers[step["address"]], slots, row_flags, count)
                elif op == Op.TSK_SUM:
                    sum_tsk_terms(step, numbers, slots, count)
                elif op == Op.LINEAR:
                    write_linear(step, numbers, slots, count)
                elif op == Op.WALK:
                    walk(step, links, numbers, work, count)
                elif op == Op.DEFUZZIFY:
                    output = code.outputs[step["output"]]
                    method = output["method"]
                    plan = work.plans[output["plan"] + 1 :][: int(work.plans[output["plan"], 0])]
                    if method == Method.CLIPPED_CENTROID:
                        clipped_centroid(step, output, plan, links, numbers, work, count)
                    elif method == Method.SINGLETONS:
                        defuzzify_singletons(step, output, plan, numbers, work, count)
                    elif general is None:
                        continue
                    elif method == Method.PIECES:
                        defuzzify_pieces(step, output, plan, numbers, work, count)
                    elif method == Method.SUMMED_CENTROID:
                        summed_centroid(step, output, plan, links, numbers, work, count)
                    else:
                        job = step, output, plan, code, numbers, work, count
                        defuzzify_envelope(*job, general[0])
                        defuzzify_by_quadrature(*job, general[0])
                elif op == Op.INVERT:
                    write_inverse(step, links, numbers, slots, count)
                elif op == Op.DENSITY:
                    write_density(step, numbers, slots, count)
                elif op == Op.LOG_GAUSSIANS:
                    write_log_gaussians(step, links, numbers, slots, count)
                elif op == Op.EXPONENTIATE:
                    exponentiate(step, links, numbers, slots, count)
                elif op == Op.REPLACE:
                    _replace_underflow(step, slots, count)
                elif not _any_underflows(slots[step["mass"]], count):
                    at += int(step["size"])


# The entry for each value of its last argument.
_GENERALITIES: tuple[Generality, ...] = (None, (None,), (True,))
RUN = {general: compiled(_run, any_layout=("rows",)) for general in _GENERALITIES}


@kernel
def _plan(
    output: Record, code: Code, numbers: Floats, work: Workspace, general: Generality
) -> None:
    """Work out what depends on an output's terms alone. The first row holds the plan's length."""
    method, plan, links = output["method"], work.plans[output["plan"] + 1 :], code.links
    is_straight = Method.SINGLETONS < method < Method.ENVELOPE and output["profile"] == STRAIGHT
    knots, ends, size = work.scratch[0], work.samples[0], 0
    if is_straight or method >= Method.ENVELOPE:
        knots = knots[: sort_knots(output, links, numbers, knots)]
    if is_straight:
        for cell in range(len(knots) - 1):
            ends[2 * cell], ends[2 * cell + 1] = just_inside(knots[cell], knots[cell + 1])
        sample_curves(output, code.curve_steps, numbers, work.samples, 2 * len(knots) - 2)
    if method == Method.SINGLETONS:
        size = plan_singletons(output, links, numbers, plan)
    elif method == Method.CLIPPED_CENTROID and is_straight:
        size = plan_straight(output, links, knots, work.samples, plan)
    elif method == Method.CLIPPED_CENTROID:
        size = plan_edges(output, links, numbers, plan)
    elif general is None:
        pass
    elif is_straight:
        size = plan_lines(output, links, knots, work.samples, plan)
    elif method < Method.ENVELOPE:
        size = plan_gaussians(output, links, numbers, plan)
    elif method == Method.QUADRATURE:
        size = plan_panels(knots, output["splits"], plan)
    else:
        size = plan_tables(output, code, numbers, knots, work.samples, plan, general[0])
    work.plans[output["plan"], 0] = size


@inline
def _load(
    step: Record, numbers: Floats, rows: Floats, x: Floats, row_flags: Bytes, count: int
) -> None:
    column, left, right = step["column"], numbers[step["address"]], numbers[step["address"] + 1]
    usual = True
    for row in range(count):
        x[row] = rows[row, column]
    for row in range(count):
        usual &= (x[row] >= left) & (x[row] <= right)
    for row in range(0 if usual else count):
        outside = (x[row] < left) | (x[row] > right)
        row_flags[row] |= _BLANK * np.isnan(x[row]) + _OUTSIDE * outside


@inline
def _store(values: Floats, row_flags: Bytes, out: Floats, count: int) -> None:
    for row in range(count):
        value, blank = values[row], row_flags[row] & _BLANK
        out[row] = np.nan if blank else value
        row_flags[row] = _BLANK if blank else row_flags[row]


@inline
def _set_default(step: Record, default: float, slots: Floats, row_flags: Bytes, count: int) -> None:
    values, masses = slots[step["target"]], slots[step["mass"]]
    for row in range(count):
        value, fired = values[row], masses[row] > 0
        values[row] = value if fired else default
        row_flags[row] |= 0 if fired else _UNFIRED


@inline
def _any_underflows(masses: Floats, count: int) -> bool:
    found = False
    for row in range(count):
        found |= masses[row] < UNDERFLOW
    return found


@kernel
def _replace_underflow(step: Record, slots: Floats, count: int) -> None:
    values, exact, masses = slots[step["target"]], slots[step["first"]], slots[step["mass"]]
    for row in range(count):
        values[row] = exact[row] if masses[row] < UNDERFLOW else values[row]
