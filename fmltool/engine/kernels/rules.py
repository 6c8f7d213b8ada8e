"""The loops that turn degrees into rule strengths, accumulate these, and sum TSK terms."""

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.jit import inline, kernel
from fmltool.engine.kernels.elementary import exp, log
from fmltool.engine.program import ASSIGN, MIN, PROD, SUM, Links, Record, Workspace
from fmltool.model.formulas import clamp, log_gaussian, maximum, minimum, product, unbounded_sum

TERMS_AT_ONCE = 4

Triple = tuple[float, float, float]


@kernel
def fill(out: Floats, value: float, count: int) -> None:
    for row in range(count):
        out[row] = value


@inline
def _conjoin(norm: int, p: float, q: float) -> float:
    return product(p, q) if norm == PROD else minimum(p, q)


@inline
def _accumulate(norm: int, height: float, strength: float) -> float:
    return unbounded_sum(height, strength) if norm == SUM else maximum(height, strength)


@inline
def fire(step: Record, numbers: Floats, slots: Floats, count: int) -> None:
    """Fold in a rule's last condition, weigh it, and accumulate it into its consequent's height."""
    weight, norm, accumulation = numbers[step["weight"]], step["formula"], step["accumulation"]
    p, q = slots[step["first"]], slots[step["second"]]
    height = slots[step["target"] + np.uint32(numbers[step["choice"]])]
    if accumulation == ASSIGN:
        for row in range(count):
            height[row] = weight * _conjoin(norm, p[row], q[row])
    elif weight != 0:
        for row in range(count):
            strength = weight * _conjoin(norm, p[row], q[row])
            height[row] = _accumulate(accumulation, height[row], strength)


@kernel
def fold_chosen(
    step: Record, links: Links, numbers: Floats, slots: Floats, chosen: Links, count: int
) -> None:
    """Fold conditions whose terms are numbers, four at a time. A negative number leaves one out.

    A condition is linked as the link to its variable's degree slots, and its choice. The slot
    `first` holds the norm's neutral element, and the slot after the target is scratch.
    """
    if numbers[step["weight"]] == 0:
        fill(slots[step["target"]], 0.0, count)
        return
    size, norm = 0, step["formula"]
    for condition in range(step["size"]):
        term = int(numbers[links[step["link"] + 2 * condition + 1]])
        chosen[size] = links[links[step["link"] + 2 * condition] + max(term, 0)]
        size += term >= 0
    for padding in range(4):
        chosen[size + padding] = step["first"]
    passes = max(1, (size + 1) // 3)
    for done in range(passes):
        target = step["target"] + (passes - 1 - done) % 2
        out, at = slots[target], 3 * done
        p, q = slots[chosen[at]], slots[chosen[at + 1]]
        r, s = slots[chosen[at + 2]], slots[chosen[at + 3]]
        if norm == MIN:
            for row in range(count):
                out[row] = min(min(p[row], q[row]), min(r[row], s[row]))
        elif norm == PROD:
            for row in range(count):
                out[row] = p[row] * q[row] * r[row] * s[row]
        else:
            for row in range(count):
                out[row] = p[row] + q[row] + r[row] + s[row]
        chosen[at + 3] = target


@inline
def walk(step: Record, links: Links, numbers: Floats, work: Workspace, count: int) -> None:
    """Fire only the rules whose conditions all hold, by going down a tree one variable a level.

    The links hold the root and the number of levels; for each level, the number of its conditions
    and their slots; for each node, its child under each condition, or 0; and for each leaf, the
    number of its firings and each one's first height, weight and choice.
    """
    slots, nodes, strengths, one = work.slots, work.indexes, work.scratch[0], np.uint32(1)
    norm, accumulation, header = step["formula"], step["accumulation"], step["link"]
    for row in range(count):
        nodes[0], strengths[0] = links[header], 1.0
        start, end = np.uint64(0), np.uint64(1)
        level = header + one + one
        for _ in range(links[header + one]):
            grown = end
            for condition in range(np.uint64(links[level])):
                degree = slots[links[level + one + condition], row]
                if degree > 0:
                    for parent in range(start, end):
                        nodes[grown] = child = links[nodes[parent] + condition]
                        strengths[grown] = _conjoin(norm, strengths[parent], degree)
                        grown += np.uint64(child != 0)
            start, end = end, grown
            level += links[level] + one
        for leaf in range(start, end):
            at = nodes[leaf] + one
            for _ in range(links[nodes[leaf]]):
                height = links[at] + np.uint32(numbers[links[at + one + one]])
                strength = numbers[links[at + one]] * strengths[leaf]
                slots[height, row] = _accumulate(accumulation, slots[height, row], strength)
                at += np.uint32(3)


@kernel
def write_density(step: Record, numbers: Floats, slots: Floats, count: int) -> None:
    """1 / (1 + the mean distance to a cloud's samples)"""
    x, out, size = slots[step["first"]], slots[step["target"]], step["size"]
    fill(out, 0.0, count)
    for index in range(size):
        datum = numbers[step["address"] + index]
        for row in range(count):
            out[row] += abs(x[row] - datum)
    for row in range(count):
        out[row] = 1 / (1 + out[row] / size)


@kernel
def write_log_gaussians(
    step: Record, links: Links, numbers: Floats, slots: Floats, count: int
) -> None:
    """Each Gaussian is linked as its input's slot, its address, and which sides stay at 1."""
    out = slots[step["target"]]
    fill(out, 0.0, count)
    for factor in range(step["size"]):
        at = step["link"] + 4 * factor
        x, center, sigma = slots[links[at]], numbers[links[at + 1]], numbers[links[at + 1] + 1]
        low, high = 0.0 if links[at + 2] else -np.inf, 0.0 if links[at + 3] else np.inf
        for row in range(count):
            out[row] += log_gaussian(clamp(x[row] - center, low, high), sigma)


@kernel
def exponentiate(step: Record, links: Links, numbers: Floats, slots: Floats, count: int) -> None:
    """Weigh log-strengths and exponentiate them, scaled alike so that the best reaches a floor."""
    log_scale, floor = slots[step["log_scale"]], numbers[step["address"]]
    fill(log_scale, -1e308, count)
    for firing in range(step["size"]):
        logs = slots[step["target"] + firing]
        log_weight = log(numbers[links[step["link"] + firing]])
        for row in range(count):
            logs[row] += log_weight
            log_scale[row] = max(log_scale[row], logs[row])
    for firing in range(step["size"]):
        logs = slots[step["target"] + firing]
        for row in range(count):
            best = log_scale[row]
            logs[row] = exp(logs[row] - best + floor if best < floor else logs[row])
    for row in range(count):
        log_scale[row] = min(0.0, log_scale[row] - floor)


@kernel
def write_linear(step: Record, numbers: Floats, slots: Floats, count: int) -> None:
    out = slots[step["target"]]
    fill(out, 0.0, count)
    for index in range(step["size"]):
        x, weight = slots[step["first"] + index], numbers[step["address"] + index]
        for row in range(count):
            out[row] += weight * x[row]


@inline
def _add_term(total: float, height: float, coefficients: Triple, x: Triple) -> float:
    a, b, c = coefficients
    return total + height * (a * x[0] + b * x[1] + c * x[2])


@inline
def _three(numbers: Floats, at: int, left: int) -> Triple:
    """The next three coefficients of a term that has this many left."""
    return numbers[at], numbers[at + 1] if left > 1 else 0.0, numbers[at + 2] if left > 2 else 0.0


@inline
def sum_tsk_terms(step: Record, numbers: Floats, slots: Floats, count: int) -> None:
    """Σ height × term and Σ height, for the inputs from the slot `second` on.

    A pass takes four terms and three inputs, so that it computes more than it loads.
    """
    total, mass, width = slots[step["target"]], slots[step["mass"]], step["width"]
    heights, inputs = slots[step["first"] :], slots[step["second"] :]
    fill(total, 0.0, count)
    fill(mass, 0.0, count)
    for term in range(0, step["size"], TERMS_AT_ONCE):
        p, q, r, s = heights[term], heights[term + 1], heights[term + 2], heights[term + 3]
        for row in range(count):
            mass[row] += (p[row] + q[row]) + (r[row] + s[row])
        for column in range(0, width, 3):
            at, left = step["address"] + term * width + column, width - column
            a, b = _three(numbers, at, left), _three(numbers, at + width, left)
            c, d = _three(numbers, at + 2 * width, left), _three(numbers, at + 3 * width, left)
            u, v, w = inputs[column], inputs[column + (left > 1)], inputs[column + 2 * (left > 2)]
            for row in range(count):
                x = u[row], v[row], w[row]
                half = _add_term(_add_term(total[row], p[row], a, x), q[row], b, x)
                total[row] = _add_term(_add_term(half, r[row], c, x), s[row], d, x)
