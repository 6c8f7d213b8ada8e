"""The trainer that needs no options.

A Gaussian process is fitted to the table, and labels made-up rows around the real ones. The rules
learn from those labels, which have no noise to overfit. The more rows the table has for each
parameter, the more the rules learn from its own targets instead.
"""

from itertools import pairwise

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.errors import LearningError
from fmltool.formats.trained.gaussian import GaussianTsk
from fmltool.learning.blas import one_blas_thread
from fmltool.learning.clustering import k_means
from fmltool.learning.gaussian_process import GaussianProcess, Ranks
from fmltool.learning.optimizers import Adam, fading
from fmltool.learning.task import Fit, Task
from fmltool.learning.tsk.gradients import Layout, gradient
from fmltool.learning.tsk.lessons import Lessons
from fmltool.learning.tsk.options import TskOptions as Options
from fmltool.learning.tsk.problem import Problem

__all__ = ["Options", "fit"]

_DEFAULT_RULES = 32
_CLUSTERED_ROWS = 3000
_CENTER_RATE, _SIGMA_RATE, _COEFFICIENT_RATE = 0.03, 0.05, 0.05
_SIGMAS = (0.007, 1000)  # single precision cannot resolve a narrower Gaussian
_RECORDS = 50


def fit(task: Task, options: Options) -> Fit:
    """Train independent rules, or the task's own system."""
    if task.start and options.rules:
        raise LearningError(
            "a given system keeps its rules", hint="leave out --rules, or the system"
        )
    random = np.random.default_rng(task.seed)
    with one_blas_thread():
        problem = Problem(task)
        start = problem.start
        rules = start[0].rule_count if start else _rule_count(problem, options.rules)
        processes = _processes(problem, random)
        own_share = 1 if problem.progress.stopped else _own_share(problem, rules)
        lessons = Lessons.mixed(
            Lessons(problem.rows, problem.targets), processes, own_share, random
        )
        first = start[0] if start else _clusters(lessons, rules, processes, random)
        layout = start[1] if start else problem.independent_layout(first.rule_count)
        steps = options.generations or _step_count(len(problem.rows), processes, own_share)
        return problem.result(_train(problem, lessons, first, layout, steps, random), first)


def _rule_count(problem: Problem, wanted: int | None) -> int:
    if wanted is None:
        wanted = problem.distinct_rows(enough=min(_DEFAULT_RULES, (len(problem.rows) + 1) // 2))
    return problem.possible_rules(wanted)


def _processes(problem: Problem, random: np.random.Generator) -> list[GaussianProcess]:
    processes = []
    for target in problem.targets.T:
        processes.append(GaussianProcess(problem.rows, target, random))
        if problem.progress.stopped:
            break
    return processes


def _own_share(problem: Problem, rules: int) -> float:
    """How much the rules can learn from the table's own targets without learning their noise."""
    rows_a_parameter = problem.targets.size / problem.parameter_count(rules)
    return 1 if rows_a_parameter > 20 else float(np.interp(rows_a_parameter, (3, 6), (0, 0.5)))


def _step_count(rows: int, processes: list[GaussianProcess], own_share: float) -> int:
    """The less noise, the more it pays to follow a process closely. More rows hold more detail."""
    noise = min(process.noise for process in processes)
    return int(max(np.clip(650 / np.sqrt(noise), 1500, 4000), min(3 * own_share * rows, 12_000)))


def _clusters(
    lessons: Lessons, rules: int, processes: list[GaussianProcess], random: np.random.Generator
) -> GaussianTsk:
    """Rules that all propose the best straight line, narrow along the inputs that matter."""
    relevance = np.mean([process.relevance for process in processes], axis=0)
    stretches = np.sqrt(relevance / np.sqrt(np.mean(relevance**2)))
    chosen = random.permutation(len(lessons.rows))[: max(_CLUSTERED_ROWS, 2 * rules)]
    rows = lessons.rows[chosen]
    _, members = k_means(Ranks(rows)(rows) * stretches, rules, random, rounds=10)
    clusters = [rows[members == number] for number in range(members.max() + 1)]
    spreads = np.array([cluster.std(axis=0) for cluster in clusters])
    # Distances grow with the number of inputs, and the widths must too, or one rule takes all.
    sigmas = np.sqrt((spreads + 0.02) * np.linalg.norm(stretches)) / stretches
    lines = _straight_lines(rows, lessons.targets[chosen])
    return GaussianTsk(
        np.array([cluster.mean(axis=0) for cluster in clusters]),
        sigmas,
        np.repeat(lines[:, None], len(clusters), axis=1),
    )


def _straight_lines(rows: Floats, targets: Floats) -> Floats:
    """The constant and the slopes of a light ridge regression, for each target."""
    terms = np.column_stack([np.ones(len(rows)), rows])
    return np.linalg.solve(terms.T @ terms + 1e-3 * np.eye(terms.shape[1]), terms.T @ targets).T


def _train(
    problem: Problem,
    lessons: Lessons,
    first: GaussianTsk,
    layout: Layout,
    steps: int,
    random: np.random.Generator,
) -> GaussianTsk:
    """Adam on mini-batches. It moves a sigma by a share of itself, and a centre by one of sigma."""
    numbers, sigmas = layout.pack(first), layout.sigmas
    rates = np.full_like(numbers, _COEFFICIENT_RATE)
    rates[: sigmas.start], rates[sigmas] = _CENTER_RATE, _SIGMA_RATE
    optimizer = Adam(rates, memory=0.99)
    best, least_error = first, problem.error(first)
    records = np.linspace(0, steps, min(steps, _RECORDS) + 1).astype(int)
    problem.progress.record(least_error, of=len(records))
    batches = lessons.batches(random)
    for start, end in pairwise(records.tolist()):
        for step in range(start, end):
            if problem.progress.stopped:
                return best
            slopes = layout.pooled(gradient(layout.unpack(numbers), *next(batches)))
            widths = numbers[sigmas]
            slopes[sigmas] *= widths
            change = optimizer.step(slopes) * fading(step, steps)
            change[: sigmas.start] *= np.minimum(widths, 1)
            change[sigmas] *= widths
            numbers = numbers - change
            numbers[sigmas] = numbers[sigmas].clip(*_SIGMAS)
        model = layout.unpack(numbers)
        error = problem.error(model)
        problem.progress.record(error, of=len(records))
        if error < least_error:
            best, least_error = model, error
    return model if error < problem.error(first) else best
