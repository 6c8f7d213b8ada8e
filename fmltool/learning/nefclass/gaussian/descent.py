"""Tuning centres, widths and weights by conjugate gradients."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from fmltool.common.arrays import Floats
from fmltool.learning.nefclass.gaussian.network import Network, relative
from fmltool.learning.nefclass.gaussian.rows import Rows

DOUBT = 1e-3
"""Added to the share of a row's own class, so that a mislabelled row has a bounded say."""

_FLAT_ENOUGH = 0.05

Gradient = dict[str, Floats]
"""By the fields of `Network`."""


def surprise(own: Floats, total: Floats) -> Floats:
    """Each row's cross-entropy, from the score of its own class and the sum of all scores."""
    return -np.log((own / total + DOUBT) / (1 + DOUBT))


def cross_entropy(log_strengths: Floats, network: Network, rows: Rows) -> tuple[float, Floats]:
    """The loss on the classes' shares of the score, and its slope by each log strength."""
    strengths = relative(log_strengths)
    right = strengths * rows.one_hot[network.rules.classes]
    own, total = right.sum(axis=0), strengths.sum(axis=0)
    strengths *= own / total
    strengths -= right
    strengths /= own + DOUBT * total
    return float(surprise(own, total).sum()), strengths


def squared_error(log_strengths: Floats, network: Network, rows: Rows) -> tuple[float, Floats]:
    """The published loss, ½ Σ (score − target)², and its slope by each log strength."""
    strengths = np.exp(log_strengths)
    errors = network.class_scores(strengths, len(rows.sizes)) - rows.one_hot
    return float(np.vdot(errors, errors)) / 2, errors[network.rules.classes] * strengths


@dataclass(frozen=True)
class Goal:
    """A loss, and how hard each kind of number is pulled back to its start."""

    loss: Callable[[Floats, Network, Rows], tuple[float, Floats]]
    tunes_weights: bool = False
    center_pull: float = 0.0
    term_pull: float = 0.0
    input_pull: float = 0.0
    common_pull: float = 0.0
    weight_pull: float = 0.0
    precision_price: float = 0.0  # as in the lasso, it flattens the terms of useless inputs


GOALS = {
    "cross-entropy": Goal(
        cross_entropy,
        tunes_weights=True,
        center_pull=4.0,
        term_pull=2.0,
        input_pull=2.0,
        common_pull=30.0,
        weight_pull=0.3,
        precision_price=0.5,
    ),
    "squared-error": Goal(squared_error),
}


def cost_and_gradient(network: Network, rows: Rows, goal: Goal) -> tuple[float, Gradient]:
    """The loss plus the pulls."""
    centers = network.by_condition(network.centers)
    precisions = network.by_condition(network.precisions)
    loss, slopes = goal.loss(network.log_strengths(rows.powers), network, rows)
    # Sums of slope × (x − center)ⁿ over the rows follow from those of slope × xⁿ.
    squares, firsts, plain = np.split(slopes @ rows.powers.T, [centers.shape[1], -1], axis=1)
    offsets = firsts - centers * plain
    prices = goal.precision_price / len(centers) * precisions
    by_sharpness = prices - precisions * (squares - centers * (firsts + offsets)) / 2

    moves = (centers - network.anchors) * network.used
    term_changes = network.by_condition(network.term_sharpness)
    weight_changes = network.log_weights - network.first_log_weights
    pulls = (
        goal.center_pull * np.vdot(moves, moves)
        + goal.term_pull * np.vdot(term_changes, term_changes)
        + goal.input_pull * np.vdot(network.input_sharpness, network.input_sharpness)
        + goal.common_pull * np.vdot(network.common_sharpness, network.common_sharpness)
        + goal.weight_pull * np.vdot(weight_changes, weight_changes)
    )
    return float(loss + prices.sum() + pulls / 2), {
        "centers": network.by_term(precisions * offsets + goal.center_pull * moves),
        "term_sharpness": network.by_term(by_sharpness + goal.term_pull * term_changes),
        "input_sharpness": by_sharpness.sum(axis=0) + goal.input_pull * network.input_sharpness,
        "common_sharpness": by_sharpness.sum() + goal.common_pull * network.common_sharpness,
        "log_weights": plain[:, 0] + goal.weight_pull * weight_changes,
    }


def descend(
    network: Network, rows: Rows, goal: Goal, steps: int, go_on: Callable[[float], bool]
) -> Network:
    """Take up to so many steps. After each, `go_on` is told the cost a row."""
    strides = _strides(network, goal)
    ends = np.cumsum([stride.size for stride in strides.values()])

    def moved(vector: Floats) -> Network:
        parts = zip(strides.items(), np.split(vector, ends[:-1]), strict=True)
        changed = {
            name: getattr(network, name) + stride * part.reshape(stride.shape)
            for (name, stride), part in parts
        }
        return replace(network, **changed)

    def evaluate(vector: Floats) -> tuple[float, Floats]:
        cost, gradient = cost_and_gradient(moved(vector), rows, goal)
        return cost, np.concatenate([(gradient[name] * strides[name]).ravel() for name in strides])

    def after_step(intermediate_result: OptimizeResult) -> None:
        if not go_on(intermediate_result.fun / len(rows)):
            raise StopIteration

    if not steps:
        return network
    settings = {"maxiter": steps, "gtol": _FLAT_ENOUGH}
    start = np.zeros(ends[-1])
    found = minimize(evaluate, start, jac=True, method="CG", callback=after_step, options=settings)
    return moved(found.x)


def _strides(network: Network, goal: Goal) -> dict[str, Floats]:
    """How far each number moves in a unit step: the more rules it bears on, the less."""
    of_terms = 1 / np.sqrt(np.maximum(network.by_term(np.ones_like(network.anchors)), 1))
    return {
        "centers": of_terms,
        "term_sharpness": of_terms,
        "input_sharpness": np.full_like(network.input_sharpness, 0.5),
        "common_sharpness": np.full_like(network.common_sharpness, 0.2),
        "log_weights": np.full_like(network.log_weights, goal.tunes_weights),
    }
