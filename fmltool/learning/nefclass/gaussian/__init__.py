"""NEFClass-M: Gaussian terms, product and weighted sum, tuned by conjugate gradients."""

from collections.abc import Callable

import numpy as np

from fmltool.learning.blas import one_blas_thread
from fmltool.learning.nefclass.gaussian.descent import GOALS, descend
from fmltool.learning.nefclass.gaussian.network import Network
from fmltool.learning.nefclass.gaussian.pruning import pruned
from fmltool.learning.nefclass.gaussian.rows import Rows
from fmltool.learning.nefclass.gaussian.sharing import shared
from fmltool.learning.nefclass.gaussian.sizing import enough_rules
from fmltool.learning.nefclass.gaussian.start import audible, from_clusters, from_grid
from fmltool.learning.nefclass.gaussian.variables import in_words
from fmltool.learning.nefclass.layout import classifier
from fmltool.learning.nefclass.options import NefclassMOptions as Options
from fmltool.learning.nefclass.samples import affordable_rows, labelled_rows, remarks
from fmltool.learning.nefclass.selection import usual_count
from fmltool.learning.task import Fit, Progress, Task

__all__ = ["Options", "fit"]

_GRID_TERMS = 5
_PRUNING_ROUNDS = 2


def fit(task: Task, options: Options) -> Fit:
    data, everything = labelled_rows(task, options.rules)
    random = np.random.default_rng(task.seed)
    width = max(options.rules or len(everything.sizes), len(data.input_names))
    samples = everything.at_most(affordable_rows(width), random)
    rows = Rows.of(samples)
    with one_blas_thread():
        network = _first_network(rows, options, random, task.progress)
        network = _trained(network, rows, options, task.progress)
    inputs, rules = in_words(network, rows, data, options.terms)
    weights = np.exp((network.log_weights - network.log_weights.max()).clip(min=-200))
    system = classifier(data, inputs, rules, weights=weights, threshold=options.threshold)
    return Fit(system, notes=remarks(data, everything, samples, rules))


def _first_network(
    rows: Rows, options: Options, random: np.random.Generator, progress: Progress
) -> Network:
    if options.selection == "clusters":
        network = from_clusters(rows, options.rules or enough_rules(rows, random, progress), random)
    else:
        count = options.rules or usual_count(rows)
        network = from_grid(rows, options.terms or _GRID_TERMS, options.selection, count, random)
    if options.objective == "squared-error":
        return audible(network, rows)
    return network.with_precisions(rows.precisions)


def _trained(network: Network, rows: Rows, options: Options, progress: Progress) -> Network:
    """Change the structure stage by stage, and tune after each: the first tuning takes longest."""
    stages: list[Callable[[Network], Network]] = []
    if options.prune and options.objective == "cross-entropy":
        stages += [lambda network: pruned(network, rows)] * _PRUNING_ROUNDS
    if options.selection == "clusters":
        stages.append(lambda network: shared(network, options.terms))
    later_steps = options.generations // (len(stages) + 2)

    def go_on(cost: float) -> bool:
        progress.record(cost, of=options.generations)
        return not progress.stopped

    def tuned(network: Network, steps: int) -> Network:
        steps = 0 if progress.stopped else steps
        return descend(network, rows, GOALS[options.objective], steps, go_on)

    network = tuned(network, options.generations - later_steps * len(stages))
    for stage in stages:
        network = tuned(stage(network), later_steps)
    return network
