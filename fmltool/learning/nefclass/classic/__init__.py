"""NEFClass (Nauck and Kruse, 1995): choose rules, prune them, move triangles."""

from functools import partial

import numpy as np

from fmltool.learning.nefclass.classic.network import (
    Partitions,
    proposals,
    strengths_of,
    variable_of,
)
from fmltool.learning.nefclass.classic.pruning import pruned, refilled, without_idle_rules
from fmltool.learning.nefclass.classic.tuning import tuned, with_short_numbers
from fmltool.learning.nefclass.layout import RuleTable, classifier
from fmltool.learning.nefclass.options import NefclassOptions as Options
from fmltool.learning.nefclass.samples import Samples, affordable_rows, labelled_rows, remarks
from fmltool.learning.nefclass.selection import PROPOSERS, select_rules, usual_count
from fmltool.learning.partitions import domain_of
from fmltool.learning.task import Fit, Task

__all__ = ["Options", "fit"]

_PRUNING_ROUNDS = 3


def fit(task: Task, options: Options) -> Fit:
    data, everything = labelled_rows(task, options.rules)
    random = np.random.default_rng(task.seed)
    count = options.rules or usual_count(everything)
    width = max(count, len(data.input_names) * options.terms)
    samples = everything.at_most(affordable_rows(width), random)
    even = Partitions.even(samples, options.terms)
    partitions = Partitions(np.array([with_short_numbers(corners) for corners in even.corners]))
    rules = _first_rules(partitions, samples.at_most(PROPOSERS, random), options, count)

    def go_on(missed: float) -> bool:
        task.progress.record(missed, of=options.generations)
        return not task.progress.stopped

    if not options.prune:
        partitions = tuned(partitions, rules, samples, options.generations, random, go_on)
    else:
        for passes in np.array_split(range(options.generations), _PRUNING_ROUNDS):
            if task.progress.stopped:
                break
            rules = refilled(
                partitions, _tidied(partitions, rules, samples), samples, count, random
            )
            partitions = tuned(partitions, rules, samples, len(passes), random, go_on)
        rules = _tidied(partitions, rules, samples)
    domains = map(domain_of, data.inputs.T)
    inputs = list(map(variable_of, data.input_names, partitions.corners, domains))
    system = classifier(data, inputs, rules, threshold=options.threshold)
    return Fit(system, notes=remarks(data, everything, samples, rules))


def _first_rules(
    partitions: Partitions, samples: Samples, options: Options, count: int
) -> RuleTable:
    degrees = partitions.degrees(samples.inputs)
    strengths = partial(strengths_of, degrees=degrees)
    return select_rules(samples, proposals(degrees), strengths, options.selection, count)


def _tidied(partitions: Partitions, rules: RuleTable, samples: Samples) -> RuleTable:
    return without_idle_rules(partitions, pruned(partitions, rules, samples), samples)
