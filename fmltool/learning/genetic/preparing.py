"""The system that evolution begins from: the user's or one from the data, made sound."""

from dataclasses import dataclass, replace

import numpy as np

from fmltool.errors import LearningError
from fmltool.learning.classes import output_named
from fmltool.learning.genetic.genome import Genome
from fmltool.learning.genetic.objectives import Objective
from fmltool.learning.genetic.options import GeneticOptions
from fmltool.learning.genetic.repair import close_gaps
from fmltool.learning.genetic.scope import Scope, choose_scope
from fmltool.learning.genetic.start import variables_for, with_rules
from fmltool.learning.rounding import shorten
from fmltool.learning.task import Dataset
from fmltool.model import FuzzySystem, Output
from fmltool.model.diagnostics import raise_errors
from fmltool.model.faults import find_faults
from fmltool.model.variables import classes_of

_READABLE_RULES = 60
_FIRST_RULES = 27
_MOST_ROWS = 50_000  # that the start is made from


@dataclass(frozen=True)
class Start:
    system: FuzzySystem
    scope: Scope
    most_rules: int
    notes: list[str]


def prepare(given: FuzzySystem | None, data: Dataset | None, options: GeneticOptions) -> Start:
    if given:
        _check(given, data, options)
        system = given
    elif data:
        system = variables_for(data, options.terms)
    else:
        raise LearningError("a loss function needs a system to tune", hint="give system=")
    inputs = data.input_names if data else system.input_names
    targets = data.target_names if data else system.output_names
    built = not system.rules
    scope = choose_scope(system, options, inputs, targets, built)
    system, notes = close_gaps(system, scope)
    if data and built:
        most_rules = options.rules or _READABLE_RULES
        evolves_rules = "rules" in scope.parts and options.generations != 0
        first_rules = min(most_rules, _FIRST_RULES) if evolves_rules else most_rules
        sample = data.take(slice(None, None, -(-len(data) // _MOST_ROWS)))
        system = with_rules(system, sample, first_rules)
    else:
        most_rules = options.rules or max(2 * len(system.rules), len(system.rules) + 16)
    return Start(system, scope, most_rules, notes)


def _check(system: FuzzySystem, data: Dataset | None, options: GeneticOptions) -> None:
    raise_errors(find_faults(system), system.file)
    if options.terms is not None:
        raise LearningError(
            "terms is for a system that is built from the table, and this one has its own",
            file=system.file,
            hint="leave out either the option or the system",
        )
    if data is None and not system.rules:
        raise LearningError(
            "has no rules, and a loss function gives no rows to make them from",
            file=system.file,
            hint="write some rules, or learn from a table first",
        )


def sensible_defaults(system: FuzzySystem, data: Dataset, options: GeneticOptions) -> list[Output]:
    """The outputs whose answer where no rule fires was never set, now with their target's mean.

    A default of 0 is left alone where 0 is an ordinary value of the target.
    """
    outputs = []
    for name, values in zip(data.target_names, data.targets.T, strict=True):
        output = output_named(system, name)
        low, high = np.quantile(values, [0.1, 0.9])
        is_unset = np.isnan(output.default) or (output.default == 0 and not low <= 0 <= high)
        if is_unset and not classes_of(output) and name not in options.freeze:
            outputs.append(replace(output, default=shorten(values.mean(), np.ptp(values))))
    return outputs


def drop_surplus_rules(genome: Genome, objective: Objective) -> list[str]:
    """Bring the start down to the most rules allowed, by dropping those that are missed least."""
    genes, rules = genome.start, genome.rules
    before = len(genome.live_rules(genes))
    while (surplus := len(live := genome.live_rules(genes)) - rules.most_live) > 0:
        weights = rules.weights[live[rules.may_drop[live]]]
        if len(weights) < surplus:
            raise LearningError(
                f"cannot come down to {rules.most_live} rules: "
                f"{len(live) - len(weights)} may not be dropped",
                hint="allow more rules, freeze fewer, or let rules be tuned",
            )
        errors = []
        for batch in np.array_split(weights, -(-len(weights) // 64)):
            trials = np.tile(genes, (len(batch), 1))
            trials[np.arange(len(batch)), batch] = 0
            errors += objective.score(trials).errors.tolist()
        genes[weights[np.argsort(errors, kind="stable")[: -(-surplus // 4)]]] = 0
    if before <= rules.most_live:
        return []
    return [f"dropped {before - rules.most_live} of the {before} rules to keep within the limit"]
