"""Mini-batch gradient descent with regularisation, DropRule and AdaBound.

D. Wu, Y. Yuan, J. Huang and Y. Tan, IEEE Transactions on Fuzzy Systems 28(5), 2020.
"""

import math
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from fmltool.common.arrays import Floats, Ints
from fmltool.common.gaussian_layer import powers_of
from fmltool.errors import LearningError
from fmltool.formats.trained.gaussian_tsk import GaussianTsk, grid_numbers
from fmltool.learning.methods import MbgdRdaOptions
from fmltool.learning.numerics import Adam, squared_distances
from fmltool.learning.task import Fit, Task, one_blas_thread
from fmltool.learning.tsk.gradients import (
    Packing,
    gradient,
    gradient_with_kept_memberships,
    predictions,
)
from fmltool.learning.tsk.problem import MOST_TRAINED_RULES, TskProblem

_GRID_TERMS = 2
_GRID_COMPONENTS = 5
_CLUSTERED_ROWS = 10_000
# The method's steps are in the target's unit. The paper's targets have standard deviations from
# 0.7 to 17; far below, it hardly moves its Gaussians, and far above, it never reaches the target.
_PUBLISHED_SPREADS = (0.5, 20)


def fit(task: Task, options: MbgdRdaOptions) -> Fit:
    """Train a grid of shared Gaussians, independent rules, or the task's own system."""
    if task.start and (options.terms or options.rules or options.components):
        raise LearningError(
            "a given system keeps its terms, rules and inputs",
            hint="leave out --terms, --rules and --components, or the system",
        )
    components = options.components or (None if options.rules else _GRID_COMPONENTS)
    random = np.random.default_rng(task.seed)
    with one_blas_thread():
        problem = TskProblem(task, components=components, unscaled_spreads=_PUBLISHED_SPREADS)
        if (problem.target_scaling.scale != 1).any():
            problem.notes.append(
                "The target was standardised for training, as its spread is far from those for "
                "which the method's steps were made. The system is in the original units."
            )
        if start := problem.start():
            first, packing = start
        elif options.rules:
            first = _clusters(problem, problem.possible_rules(options.rules), random)
            packing = Packing.unshared(first)
        else:
            first, packing = _grid(problem, options.terms or _GRID_TERMS)
        narrowest = first.sigmas.min() * (0.1 if start or options.rules else 1)
        return problem.result(_train(problem, first, packing, narrowest, options, random), first)


def _grid(problem: TskProblem, terms: int) -> tuple[GaussianTsk, Packing]:
    rows, inputs, outputs = problem.rows, problem.rows.shape[1], problem.targets.shape[1]
    if not problem.has_room_for(terms**inputs):
        raise LearningError(
            f"a grid of {terms} terms on each of {inputs} inputs has {terms}^{inputs} rules, "
            f"which is too many (the limit is {MOST_TRAINED_RULES:,})",
            hint="use fewer --terms or --components, or independent rules with --rules 32",
        )
    centers = np.linspace(rows.min(axis=0), rows.max(axis=0), terms, axis=1)
    sigmas = np.tile(rows.std(axis=0)[:, None], terms)
    model = GaussianTsk.from_grid(centers, sigmas, np.zeros((outputs, terms**inputs, 1 + inputs)))
    return model, Packing.of(grid_numbers(inputs, terms), outputs)


def _clusters(problem: TskProblem, rules: int, random: Generator) -> GaussianTsk:
    """A rule for each fuzzy cluster, with its spread and its mean target."""
    chosen = random.permutation(len(problem.rows))[: max(_CLUSTERED_ROWS, rules)]
    rows, targets = problem.rows[chosen], problem.targets[chosen]
    centers, degrees = fuzzy_c_means(rows, rules, random)
    weights = (degrees / degrees.sum(axis=0)).T
    sigmas = np.sqrt(np.abs(weights @ rows**2 - (weights @ rows) ** 2))
    has_spread = sigmas > 1e-3  # a cluster of one row has none
    sigmas[~has_spread] = sigmas[has_spread].mean() if has_spread.any() else 1
    coefficients = np.zeros((targets.shape[1], rules, 1 + rows.shape[1]))
    coefficients[..., 0] = (weights @ targets).T
    return GaussianTsk(centers, sigmas, coefficients)


@np.errstate(all="ignore")  # a run that diverges is reported as such
def _train(
    problem: TskProblem,
    first: GaussianTsk,
    packing: Packing,
    narrowest: float,
    options: MbgdRdaOptions,
    random: Generator,
) -> GaussianTsk:
    """The last iterate or, if training is stopped, the best one."""
    optimizers = {"adabound": AdaBound, "adam": Adam, "descent": Descent}
    optimizer = optimizers[options.optimizer](options.learning_rate)
    usable, parameters = _without_far_rows(problem), packing.pack(first)
    powers = powers_of(problem.rows)
    model, best, least_error = first, first, problem.error(first)
    problem.progress.record(least_error, of=options.generations + 1)
    for _ in range(options.generations):
        if problem.progress.stopped:
            return best
        batch = random.choice(usable, min(options.batch_size, len(usable)), replace=False)
        rows, targets = powers[batch], problem.targets[batch]
        if isinstance(optimizer, Descent):
            optimizer.note_loss(float(((predictions(model, rows) - targets) ** 2).sum()))
        derivatives = _dropped_gradient(model, packing, rows, targets, options, random)
        derivatives.coefficients[..., 1:] += options.penalty * model.coefficients[..., 1:]
        parameters = parameters - optimizer.step(packing.pack_gradient(derivatives))
        parameters[packing.sigmas] = parameters[packing.sigmas].clip(min=narrowest)
        model = packing.unpack(parameters)
        error = problem.error(model)
        if not math.isfinite(error):
            raise _diverged(options)
        if error < least_error:
            best, least_error = model, error
        problem.progress.record(error, of=options.generations + 1)
    if problem.error(model) > 10 * problem.error(first) + 10 * problem.target_scaling.scale.max():
        raise _diverged(options)
    return model


def _without_far_rows(problem: TskProblem) -> Ints:
    """The rows to train on. At the rate 0.01, one with |x|² > 200 makes a step overshoot."""
    squares = (problem.rows**2).sum(axis=1)
    far = squares > max(200, 10 * squares.mean())
    if far.any():
        problem.notes.append(
            f"Training passed over {far.sum():,} of the rows, whose inputs lie so far from the "
            "others that the method's steps would be unstable."
        )
    return np.flatnonzero(~far)


def _dropped_gradient(
    model: GaussianTsk,
    packing: Packing,
    powers: Floats,
    targets: Floats,
    options: MbgdRdaOptions,
    random: Generator,
) -> GaussianTsk:
    """The gradient of a batch, with a fresh draw for each row of what is left out."""
    if options.drop == "none":
        return gradient(model, powers, targets)
    if options.drop == "rule":
        kept = random.random((model.rule_count, len(powers))) < options.keep
        return gradient(model, powers, targets, kept | ~kept.any(axis=0))
    if options.drop == "mf":
        draws = random.random((packing.term_count, len(powers)))[packing.terms]
    else:
        draws = random.random((*packing.terms.shape, len(powers)))
    return gradient_with_kept_memberships(model, powers, targets, draws < options.keep)


def _diverged(options: MbgdRdaOptions) -> LearningError:
    return LearningError(
        "training diverged: the error grew instead of falling",
        hint=f"use a --learning-rate below {options.learning_rate:g}, or --method tsk",
    )


def fuzzy_c_means(
    points: Floats, count: int, random: np.random.Generator, *, rounds: int = 100
) -> tuple[Floats, Floats]:
    """The centres, and each point's degrees (points × clusters), with the exponent 2."""
    degrees = random.dirichlet(np.ones(count), size=len(points))
    last_cost = np.inf
    for _ in range(rounds):
        weights = degrees**2
        centers = weights.T @ points / weights.sum(axis=0)[:, None]
        distances = np.maximum(squared_distances(points, centers), 1e-12)
        degrees = 1 / distances
        degrees /= degrees.sum(axis=1, keepdims=True)
        cost = float(np.vdot(weights, distances))
        if abs(last_cost - cost) < 1e-3:
            break
        last_cost = cost
    return centers, degrees


class AdaBound(Adam):
    """Luo, Xiong, Liu and Sun (2019): Adam between bounds that close on the rate itself."""

    def _limited(self, rates: Floats) -> Floats:
        time = (1 - self.memory) * self.steps
        return rates.clip(self.rate * (1 - 1 / (time + 1)), self.rate * (1 + 1 / time))


class Descent:
    """Plain descent with Jang's rule for the rate, which follows the last five losses."""

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self._losses: list[float] = []

    def step(self, gradient: Floats) -> Floats:
        return self.rate * gradient

    def note_loss(self, loss: float) -> None:
        self._losses = [*self._losses[-4:], loss]
        falls = [after < before for before, after in pairwise(self._losses)]
        if falls == [True] * 4:
            self.rate *= 1.1
        elif falls == [False, True] * 2:
            self.rate *= 0.9
