"""The trainer that needs no options: distillation of a Gaussian process into rules.

The process is fitted to the table, and labels synthetic rows around the real ones. Those labels
have no noise to overfit. The more rows the table has for each parameter, the more the rules
learn from its real targets instead.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from fmltool.common.arrays import Floats
from fmltool.common.gaussian_layer import powers_of
from fmltool.errors import LearningError
from fmltool.formats.trained.gaussian_tsk import GaussianTsk
from fmltool.learning.gaussian_process import GaussianProcess, Ranks, synthetic_rows
from fmltool.learning.methods import TskOptions
from fmltool.learning.numerics import Adam, k_means
from fmltool.learning.task import Fit, Task, one_blas_thread
from fmltool.learning.tsk.gradients import Packing
from fmltool.learning.tsk.problem import TskProblem

_DEFAULT_RULES = 32
_SYNTHETIC_ROWS, _CLUSTERED_ROWS, _BATCH_ROWS = 8000, 3000, 256
_CENTER_RATE, _SIGMA_RATE, _COEFFICIENT_RATE = 0.03, 0.05, 0.05
_SIGMAS = (0.007, 1000)  # single precision cannot resolve a narrower Gaussian
_RECORDS = 50


def fit(task: Task, options: TskOptions) -> Fit:
    """Train independent rules, or the task's own system."""
    if task.start and options.rules:
        raise LearningError(
            "a given system keeps its rules", hint="leave out --rules, or the system"
        )
    random = np.random.default_rng(task.seed)
    with one_blas_thread():
        problem = TskProblem(task, takes_bells=True)
        start = problem.start()
        usual = problem.distinct_rows(enough=min(_DEFAULT_RULES, (len(problem.rows) + 1) // 2))
        rules = start[0].rule_count if start else problem.possible_rules(options.rules or usual)
        processes = []
        for target in problem.targets.T:
            processes.append(GaussianProcess(problem.rows, target, random))
            if problem.progress.stopped:
                break
        real_share = 1 if problem.progress.stopped else _real_share(problem, rules)
        rows, targets = _distillation_rows(problem, processes, real_share, random)
        first = start[0] if start else _clusters(rows, targets, rules, processes, random)
        packing = start[1] if start else Packing.unshared(first)
        steps = options.generations or _step_count(len(problem.rows), processes, real_share)
        trained = _train(problem, _batches(rows, targets, random), first, packing, steps)
        return problem.result(trained, first)


def _real_share(problem: TskProblem, rules: int) -> float:
    """How much the rules can learn from the table's real targets without fitting their noise."""
    inputs, outputs = problem.rows.shape[1], problem.targets.shape[1]
    per_parameter = problem.targets.size / (rules * (2 * inputs + outputs * (1 + inputs)))
    return 1 if per_parameter > 20 else float(np.interp(per_parameter, (3, 6), (0, 0.5)))


def _distillation_rows(
    problem: TskProblem, processes: list[GaussianProcess], real_share: float, random: Generator
) -> tuple[Floats, Floats]:
    """Rows and targets, of which `real_share` are the table's. The processes label the others."""
    if real_share == 1:
        return problem.rows, problem.targets
    rows = np.vstack([problem.rows, synthetic_rows(problem.rows, _SYNTHETIC_ROWS, random)])
    targets = np.column_stack([process.predict(rows) for process in processes])
    count = round(len(rows) * real_share / (1 - real_share))
    real = np.resize(random.permutation(len(problem.rows)), count)
    return np.vstack([rows, problem.rows[real]]), np.vstack([targets, problem.targets[real]])


def _batches(rows: Floats, targets: Floats, random: Generator) -> Iterator[tuple[Floats, Floats]]:
    """Powers and targets without end, in single precision, which is twice as fast."""
    # In any order but C's, `take` would copy the whole array for each batch.
    powers = powers_of(rows.astype(np.float32, order="C"))
    targets = targets.astype(powers.dtype, order="C")
    while True:
        order = random.permutation(len(powers))
        for batch in np.array_split(order, max(1, len(order) // _BATCH_ROWS)):
            yield powers.take(batch, axis=0), targets.take(batch, axis=0)


def _step_count(rows: int, processes: list[GaussianProcess], real_share: float) -> int:
    """The less noise, the more it pays to follow the process. More rows hold more detail."""
    noise = min(process.noise for process in processes)
    return int(max(np.clip(650 / np.sqrt(noise), 1500, 4000), min(3 * real_share * rows, 12_000)))


def _clusters(
    rows: Floats, targets: Floats, rules: int, processes: list[GaussianProcess], random: Generator
) -> GaussianTsk:
    """Rules that all start from the best straight line, narrow along the inputs that matter."""
    relevance = np.mean([process.relevance for process in processes], axis=0)
    stretches = np.sqrt(relevance / np.sqrt(np.mean(relevance**2)))
    chosen = random.permutation(len(rows))[: max(_CLUSTERED_ROWS, 2 * rules)]
    rows = rows[chosen]
    _, members = k_means(Ranks(rows)(rows) * stretches, rules, random, rounds=10)
    clusters = [rows[members == number] for number in range(members.max() + 1)]
    spreads = np.array([cluster.std(axis=0) for cluster in clusters])
    # Distances grow with the number of inputs, and the widths must too, or one rule takes all.
    sigmas = np.sqrt((spreads + 0.02) * np.linalg.norm(stretches)) / stretches
    linear = np.column_stack([np.ones(len(rows)), rows])
    ridge = 1e-3 * np.eye(linear.shape[1])
    lines = np.linalg.solve(linear.T @ linear + ridge, linear.T @ targets[chosen]).T
    return GaussianTsk(
        np.array([cluster.mean(axis=0) for cluster in clusters]),
        sigmas,
        np.repeat(lines[:, None], len(clusters), axis=1),
    )


def _train(
    problem: TskProblem,
    batches: Iterator[tuple[Floats, Floats]],
    first: GaussianTsk,
    packing: Packing,
    steps: int,
) -> GaussianTsk:
    """Adam on mini-batches. It moves a sigma by a share of itself, and a centre by one of sigma."""
    parameters, sigmas = packing.pack(first), packing.sigmas
    rates = np.full_like(parameters, _COEFFICIENT_RATE)
    rates[: sigmas.start], rates[sigmas] = _CENTER_RATE, _SIGMA_RATE
    optimizer = Adam(rates, memory=0.99)
    best, least_error = first, problem.error(first)
    records = np.linspace(0, steps, min(steps, _RECORDS) + 1).astype(int)
    problem.progress.record(least_error, of=len(records))
    for start, end in pairwise(records.tolist()):
        for step in range(start, end):
            if problem.progress.stopped:
                return best
            derivatives = packing.gradient(parameters, *next(batches))
            widths = parameters[sigmas]
            derivatives[sigmas] *= widths
            change = optimizer.step(derivatives) * cosine_schedule(step, steps)
            change[: sigmas.start] *= np.minimum(widths, 1)
            change[sigmas] *= widths
            parameters = parameters - change
            parameters[sigmas] = parameters[sigmas].clip(*_SIGMAS)
        model = packing.unpack(parameters)
        error = problem.error(model)
        problem.progress.record(error, of=len(records))
        if error < least_error:
            best, least_error = model, error
    return model if error < problem.error(first) else best


def cosine_schedule(step: int, steps: int) -> float:
    """A share of the rate that rises quickly from 0, then falls back to it along a cosine."""
    return min(1, 50 * (step + 1) / steps) * (1 + math.cos(math.pi * step / steps)) / 2
