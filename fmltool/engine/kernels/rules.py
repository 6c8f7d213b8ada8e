"""The steps that turn degrees into rule strengths, and pool these by consequent."""

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.compiling import formula, kernel
from fmltool.engine.kernels.elementary import clamp, exp, log
from fmltool.engine.kernels.shapes import gaussian_reach, invert, log_gaussian
from fmltool.engine.program import Firing, Links, Pair, Record


@kernel
def fill(out: Floats, value: float, count: int) -> None:
    for row in range(count):
        out[row] = value


@formula
def _conjoin(kind: int, p: float, q: float) -> float:
    return p * q if kind & Firing.MULTIPLY else min(p, q)


@formula
def _pool(kind: int, height: float, strength: float) -> float:
    return height + strength if kind & Firing.ADD else max(height, strength)


@kernel
def fire(step: Record, numbers: Floats, slots: Floats, count: int) -> None:
    """Fold in a rule's last condition, weigh it, and pool it into its consequent's height."""
    weight, kind = numbers[step["address"]], step["kind"]
    if weight == 0:
        return
    p, q = slots[step["first"]], slots[step["second"]]
    height = slots[step["target"] + np.uint32(numbers[step["choice"]])]
    for row in range(count):
        height[row] = _pool(kind, height[row], weight * _conjoin(kind, p[row], q[row]))


@kernel
def fold_chosen(
    step: Record, links: Links, numbers: Floats, slots: Floats, chosen: Links, count: int
) -> None:
    """Fold conditions whose terms are numbers, four at a time. A negative number leaves one out.

    A condition is linked as the link to its variable's degree slots, and its choice. The step's
    own `choice` is a slot that changes nothing, and the slot after the target is spare.
    """
    if numbers[step["address"]] == 0:
        fill(slots[step["target"]], 0.0, count)
        return
    size, kind = 0, step["kind"]
    for condition in range(step["second"]):
        term = int(numbers[links[step["first"] + 2 * condition + 1]])
        chosen[size] = links[links[step["first"] + 2 * condition] + max(term, 0)]
        size += term >= 0
    for padding in range(4):
        chosen[size + padding] = step["choice"]
    passes = max(1, (size + 1) // 3)
    for done in range(passes):
        target = step["target"] + (passes - 1 - done) % 2
        out, at = slots[target], 3 * done
        p, q = slots[chosen[at]], slots[chosen[at + 1]]
        r, s = slots[chosen[at + 2]], slots[chosen[at + 3]]
        if kind == Pair.MIN:
            for row in range(count):
                out[row] = min(min(p[row], q[row]), min(r[row], s[row]))
        elif kind == Pair.PROD:
            for row in range(count):
                out[row] = p[row] * q[row] * r[row] * s[row]
        else:
            for row in range(count):
                out[row] = p[row] + q[row] + r[row] + s[row]
        chosen[at + 3] = target


@kernel
def walk(
    step: Record,
    links: Links,
    numbers: Floats,
    slots: Floats,
    nodes: Links,
    strengths: Floats,
    count: int,
) -> None:
    """Fire only the rules whose conditions all hold, by going down a tree one variable a level.

    The links hold the root and the number of levels; for each level, the number of its conditions
    and their slots; for each node, its child under each condition, or 0; and for each leaf, the
    number of its firings and each one's first height, weight and choice.
    """
    kind, header, one = step["kind"], step["first"], np.uint32(1)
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
                        strengths[grown] = _conjoin(kind, strengths[parent], degree)
                        grown += np.uint64(child != 0)
            start, end = end, grown
            level += links[level] + one
        for leaf in range(start, end):
            at = nodes[leaf] + one
            for _ in range(links[nodes[leaf]]):
                height = links[at] + np.uint32(numbers[links[at + one + one]])
                strength = numbers[links[at + one]] * strengths[leaf]
                slots[height, row] = _pool(kind, slots[height, row], strength)
                at += np.uint32(3)


@kernel
def write_density(step: Record, numbers: Floats, slots: Floats, count: int) -> None:
    """1 / (1 + the mean distance to a cloud's samples)"""
    x, out, size = slots[step["first"]], slots[step["target"]], step["second"]
    fill(out, 0.0, count)
    for index in range(size):
        datum = numbers[step["address"] + index]
        for row in range(count):
            out[row] += abs(x[row] - datum)
    for row in range(count):
        out[row] = 1 / (1 + out[row] / size)


@kernel
def write_inverse(step: Record, links: Links, numbers: Floats, slots: Floats, count: int) -> None:
    """A Tsukamoto firing's proposal. Each term is linked as kind, address, points, complement."""
    term = links[step["second"] + 4 * int(numbers[step["choice"]]) :]
    strengths, shortfall, out = slots[step["first"]], slots[step["kind"]], slots[step["target"]]
    kind, n, points, complement = term[0], numbers[term[1] :], int(term[2]), term[3] != 0
    left, right = numbers[step["address"]], numbers[step["address"] + 1]
    for row in range(count):
        z = 0.0
        if strengths[row] > 0:
            z = invert(kind, n, points, complement, strengths[row], shortfall[row])
        out[row] = clamp(z, left, right) if abs(z) == np.inf else z


@kernel
def write_log_gaussians(
    step: Record, links: Links, numbers: Floats, slots: Floats, count: int
) -> None:
    """The log of a product of Gaussians, each linked as its kind, input slot and address."""
    out = slots[step["target"]]
    fill(out, 0.0, count)
    for factor in range(step["second"]):
        at = step["first"] + 3 * factor
        kind, slot, address = links[at], links[at + 1], links[at + 2]
        x, center, inverse_sigma = slots[slot], numbers[address], 1 / numbers[address + 1]
        low, high = gaussian_reach(kind)
        for row in range(count):
            out[row] += log_gaussian(clamp(x[row] - center, low, high), inverse_sigma)


@kernel
def lift(step: Record, links: Links, numbers: Floats, slots: Floats, count: int) -> None:
    """Weigh log-strengths and exponentiate them, raised alike so that the best reaches a floor.

    The slot `choice` gets the logarithm by which the true strengths fall short of the raised ones.
    """
    shortfall, floor = slots[step["choice"]], numbers[step["address"]]
    fill(shortfall, -1e308, count)
    for firing in range(step["second"]):
        logs = slots[step["target"] + firing]
        log_weight = log(numbers[links[step["first"] + firing]])
        for row in range(count):
            logs[row] += log_weight
            shortfall[row] = max(shortfall[row], logs[row])
    for firing in range(step["second"]):
        logs = slots[step["target"] + firing]
        for row in range(count):
            best = shortfall[row]
            logs[row] = exp(logs[row] - best + floor if best < floor else logs[row])
    for row in range(count):
        shortfall[row] = min(0.0, shortfall[row] - floor)
