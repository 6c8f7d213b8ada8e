"""NEFClass-M: Gaussian terms, product and weighted sum, tuned by conjugate gradients."""

import math
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.special import logsumexp

from fmltool.common.arrays import Floats, Ints
from fmltool.common.gaussian_layer import log_strengths, powers_of, softmax
from fmltool.learning.methods import NefclassMOptions, Selection
from fmltool.learning.nefclass.classifier import (
    CANDIDATE_ROWS,
    LabelledRows,
    RuleArray,
    affordable_rows,
    affordable_rules,
    classifier,
    default_rule_count,
    inner_peaks,
    labelled_rows,
    notes_on,
    select_rules,
)
from fmltool.learning.nefclass.network import (
    GaussianNetwork,
    StandardisedRows,
    pruned,
    tuned,
    with_shared_terms,
)
from fmltool.learning.numerics import k_means
from fmltool.learning.task import Dataset, Fit, Progress, Task, one_blas_thread
from fmltool.learning.variables import domain_of, shorten
from fmltool.model import FuzzyVariable, Gaussian, Interval, Term

_GRID_TERMS = 5
_PRUNING_ROUNDS = 2
_SHRINKAGE = 0.7  # a cluster moves towards its class's mean as if it had so many rows there
_RULES_A_CLASS = (1, 2, 3, 5, 8, 12)
_MOST_RULES = 320
_MOST_ROWS = 6000
_VALIDATION_ROWS = 1500
_FOLDS = 4
_STEPS = 30
_PATIENCE = 3
_RELATIVE_GAIN, _ABSOLUTE_GAIN = 0.02, 0.001
"""By how much each step up in size must lower the error."""
_MARGIN = 0.25


def fit(task: Task, options: NefclassMOptions) -> Fit:
    data, everything = labelled_rows(task, options.rules)
    random = np.random.default_rng(task.seed)
    width = max(options.rules or len(everything.sizes), len(data.input_names))
    samples = everything.at_most(affordable_rows(width), random)
    rows = StandardisedRows.of(samples)
    with one_blas_thread():
        network = _first_network(rows, options, random, task.progress)
        network = _trained(network, rows, options, task.progress)
    inputs, rules = _numbered_inputs(network, rows, data, options.terms)
    logs = np.append(network.log_weights, _base_log_weights(network, rows))
    weights = np.exp((logs - logs.max()).clip(min=-600))
    system = classifier(data, inputs, rules, weights=weights, threshold=options.threshold)
    return Fit(system, notes=notes_on(data, everything, samples, rules.classes))


def _first_network(
    rows: StandardisedRows, options: NefclassMOptions, random: Generator, progress: Progress
) -> GaussianNetwork:
    if options.selection == "clusters":
        count = options.rules or _cross_validated_rule_count(rows, random, progress)
        network = from_clusters(rows, count, random)
    else:
        count = options.rules or default_rule_count(rows)
        network = _from_grid(rows, options.terms or _GRID_TERMS, options.selection, count, random)
    if options.objective == "cross-entropy":
        return replace(network, first_precisions=rows.precisions)
    # The squared error has no gradient where nothing fires, so all terms are widened alike.
    network = replace(network, log_weights=np.zeros(len(network.rules)))
    temperature = _temperature(network.weighted_logs(rows.powers))
    return replace(network, first_precisions=network.first_precisions / temperature)


def _trained(
    network: GaussianNetwork, rows: StandardisedRows, options: NefclassMOptions, progress: Progress
) -> GaussianNetwork:
    """Change the structure stage by stage, and tune after each: the first tuning takes longest."""
    prunings = _PRUNING_ROUNDS * (options.prune and options.objective == "cross-entropy")
    shares_terms = options.selection == "clusters"
    later_steps = options.generations // (prunings + shares_terms + 2)

    def keep_going(cost: float) -> bool:
        progress.record(cost, of=options.generations)
        return not progress.stopped

    def tune(network: GaussianNetwork, steps: int) -> GaussianNetwork:
        steps = 0 if progress.stopped else steps
        return tuned(network, rows, options.objective, steps, keep_going)

    network = tune(network, options.generations - later_steps * (prunings + shares_terms))
    for _ in range(prunings):
        network = tune(pruned(network, rows), later_steps)
    return tune(with_shared_terms(network, options.terms), later_steps) if shares_terms else network


def from_clusters(rows: StandardisedRows, count: int, random: Generator) -> GaussianNetwork:
    """A rule for each cluster of each class. Each has terms of its own, to be shared later."""
    metric = np.sqrt(rows.precisions)
    centers, sizes = [], []
    quotas = _quotas(rows.sizes, count)
    for members, mean, quota in zip(rows.by_class, rows.class_means, quotas, strict=True):
        middles, clusters = k_means((members - mean) * metric, int(quota), random)
        sizes.append(np.bincount(clusters))
        centers.append(mean + middles / metric * (sizes[-1] / (sizes[-1] + _SHRINKAGE))[:, None])
    classes = np.repeat(np.arange(len(sizes)), [len(part) for part in sizes])
    rules = RuleArray(np.indices((len(classes), len(metric)))[0], classes)
    log_weights = np.log(np.concatenate(sizes) + 5.0)
    return GaussianNetwork.of(rules, np.vstack(centers), rows.precisions, log_weights)


def _from_grid(
    rows: StandardisedRows, terms: int, selection: Selection, count: int, random: Generator
) -> GaussianNetwork:
    """Evenly spaced terms whose neighbours' peaks are at degree ½, and rules that rows propose."""
    lows, ranges = rows.inputs.min(axis=0), np.ptp(rows.inputs, axis=0)
    ranges[ranges == 0] = 1
    centers = lows + ranges * inner_peaks(terms)[:, None]
    precisions = 2 * math.log(2) * ((terms + 1) / ranges) ** 2
    proposers = rows.at_most(CANDIDATE_ROWS, random)

    def strengths(antecedents: Ints) -> Floats:
        candidates = np.take_along_axis(centers, antecedents, axis=0)
        each = np.broadcast_to(precisions, candidates.shape)
        logs = log_strengths(candidates, each, powers_of(proposers.inputs))
        return np.exp(logs / _temperature(logs))

    nearest = np.rint((proposers.inputs - lows) / ranges * (terms + 1) - 1).clip(0, terms - 1)
    rules = select_rules(proposers, nearest.astype(np.int64), strengths, selection, count)
    return GaussianNetwork.of(rules, centers, precisions, np.zeros(len(rules)))


def _temperature(logs: Floats) -> float:
    """What to divide the logs by, so that on a typical row the best rule fires to 1/e or more."""
    return max(-float(np.median(logs.max(axis=0))), 1.0)


def _quotas(sizes: Ints, count: int) -> Ints:
    """Deal the rules out to the classes in turn, largest first, and no more than one a row."""
    turns, classes = np.nonzero(np.arange(min(count, sizes.max()))[:, None] < sizes)
    return np.bincount(classes[np.lexsort((-sizes[classes], turns))[:count]])


def _cross_validated_rule_count(
    rows: StandardisedRows, random: Generator, progress: Progress
) -> int:
    """The smallest number of rules that more rules do not clearly beat on unseen rows."""
    classes = len(rows.sizes)
    most = min(_MOST_RULES, len(rows), affordable_rules(rows))
    counts = [each * classes for each in _RULES_A_CLASS if each * classes <= most]
    if len(counts) < 2:
        return classes
    splits = _splits(rows.at_most(_MOST_ROWS, random), random)
    penalised: list[float] = []
    for step, count in enumerate(counts):
        error = sum(_brier_score(train, validation, count, random) for train, validation in splits)
        error /= sum(len(validation) for _, validation in splits)
        penalised.append(error * (1 + _RELATIVE_GAIN * step) + _ABSOLUTE_GAIN * step)
        if progress.stopped or step - np.argmin(penalised) >= _PATIENCE:
            break
    return counts[np.argmin(penalised)]


def _splits(
    samples: LabelledRows, random: Generator
) -> list[tuple[StandardisedRows, LabelledRows]]:
    """Rows to train on and rows to validate on. The only row of a class is never held out."""
    folds = np.where(samples.sizes[samples.classes] > 1, samples.random_ranks(random) % _FOLDS, -1)
    wanted = min(_FOLDS, math.ceil(_VALIDATION_ROWS * _FOLDS / len(samples)))
    held_out = [folds == fold for fold in range(wanted)]
    return [
        (StandardisedRows.of(samples.take(~held)), samples.take(held))
        for held in held_out
        if held.any()
    ]


def _brier_score(
    train: StandardisedRows, validation: LabelledRows, count: int, random: Generator
) -> float:
    """Summed over the rows: on few rows it is steadier than a count of mistakes."""
    network = from_clusters(train, count, random)
    network = tuned(network, train, "cross-entropy", _STEPS, lambda _: True)
    logs = network.weighted_logs(powers_of(train.scaling.apply(validation.inputs)))
    shares = network.class_scores(softmax(logs), len(train.sizes))
    shares[validation.classes, np.arange(len(validation))] -= 1
    return float(np.vdot(shares, shares)) / 2


def _numbered_inputs(
    network: GaussianNetwork, rows: StandardisedRows, data: Dataset, terms: int | None
) -> tuple[list[FuzzyVariable], RuleArray]:
    """The inputs, with their terms numbered by rising centre, and the rules by those numbers.

    A word such as `high` would be untrue, since a Gaussian falls again beyond its centre.
    """
    centers = rows.scaling.undo(network.centers)
    sigmas = rows.scaling.scale / np.sqrt(network.precisions)
    variables, antecedents = [], network.rules.antecedents.copy()
    for column, (name, users) in enumerate(zip(data.input_names, network.used.T, strict=True)):
        used, places = np.unique(antecedents[users, column], return_inverse=True)
        values, deviation = data.inputs[:, column], rows.scaling.scale[column]
        shapes = [_short(centers[n, column], sigmas[n, column], deviation) for n in used]
        # Where `terms` asks for more than the rules use, the others are spread over the range.
        spare = np.interp(
            inner_peaks((terms or len(used) or 1) - len(used)), (0, 1), domain_of(values)
        )
        shapes += [_short(center, deviation, deviation) for center in spare]
        order = np.argsort([shape.center for shape in shapes], kind="stable")
        numbered = tuple(Term(f"level_{rank}", shapes[n]) for rank, n in enumerate(order, 1))
        domain = _roomy_domain(np.append(values, [shape.center for shape in shapes]))
        variables.append(FuzzyVariable(name, numbered, domain))
        antecedents[users, column] = np.argsort(order)[places]
    return variables, RuleArray(antecedents, network.rules.classes)


def _base_log_weights(network: GaussianNetwork, rows: StandardisedRows) -> Floats:
    """For a rule of each class that always fires, so that far rows get the classes' priors.

    Together they score less than the other rules do on nearly all training rows, and far less than
    on the median row of any class. The log of a score spreads with the root of the conditions.
    """
    totals = logsumexp(network.weighted_logs(rows.powers), axis=0)
    median = min(np.median(totals[members]) for members in rows.one_hot)
    spread = math.sqrt(network.used.sum(axis=1).mean())
    level = min(np.quantile(totals, 0.01) - 2, median - 4 - spread)
    logs: Floats = level + np.log(rows.sizes / len(rows))
    return logs


def _roomy_domain(values: Floats) -> Interval:
    """Gaussians go on past the domain, so it only decides which rows are warned of as far out."""
    left, right = domain_of(values, _MARGIN)
    return max(left, 0.0) if values.min() >= 0 else left, right


def _short(center: float, sigma: float, deviation: float) -> Gaussian:
    return Gaussian(shorten(center, min(sigma, deviation)), shorten(sigma, sigma))
