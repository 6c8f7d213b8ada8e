"""The first rules: from clusters of each class, or from the published grid."""

import math
from dataclasses import replace

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.learning.clustering import k_means
from fmltool.learning.nefclass.gaussian.network import Network
from fmltool.learning.nefclass.gaussian.rows import Rows, powers_of
from fmltool.learning.nefclass.layout import RuleTable
from fmltool.learning.nefclass.options import Selection
from fmltool.learning.nefclass.selection import PROPOSERS, inner_peaks, select_rules

_SHRINKAGE = 0.7
"""A cluster leans towards the mean of its class as if it had this many more rows there."""


def from_clusters(rows: Rows, count: int, random: np.random.Generator) -> Network:
    """A rule for each cluster of each class. Each has terms of its own, to be shared later."""
    metric = np.sqrt(rows.precisions)
    centers, sizes = [], []
    quotas = _quotas(rows.sizes, count)
    for members, mean, quota in zip(rows.by_class, rows.class_means, quotas, strict=True):
        middles, clusters = k_means((members - mean) * metric, int(quota), random)
        sizes.append(np.bincount(clusters))
        centers.append(mean + middles / metric * (sizes[-1] / (sizes[-1] + _SHRINKAGE))[:, None])
    classes = np.repeat(np.arange(len(sizes)), [len(part) for part in sizes])
    rules = RuleTable(np.indices((len(classes), len(metric)))[0], classes)
    log_weights = np.log(np.concatenate(sizes) + 5.0)
    return Network.of(rules, np.vstack(centers), rows.precisions, log_weights)


def from_grid(
    rows: Rows, terms: int, selection: Selection, count: int, random: np.random.Generator
) -> Network:
    """Evenly spaced terms whose neighbours' peaks are at degree ½, and rules that rows propose."""
    lows, ranges = rows.inputs.min(axis=0), np.ptp(rows.inputs, axis=0)
    ranges[ranges == 0] = 1
    centers = lows + ranges * inner_peaks(terms)[:, None]
    precisions = 2 * math.log(2) * ((terms + 1) / ranges) ** 2
    proposers = rows.at_most(PROPOSERS, random)

    def network_of(rules: RuleTable) -> Network:
        return Network.of(rules, centers, precisions, np.zeros(len(rules)))

    def strengths(picks: Ints) -> Floats:
        candidates = network_of(RuleTable(picks, np.zeros(len(picks), np.int64)))
        logs = candidates.log_strengths(powers_of(proposers.inputs))
        return np.exp(logs / _temperature(logs))

    nearest = np.rint((proposers.inputs - lows) / ranges * (terms + 1) - 1).clip(0, terms - 1)
    return network_of(
        select_rules(proposers, nearest.astype(np.int64), strengths, selection, count)
    )


def audible(network: Network, rows: Rows) -> Network:
    """Unweighted rules, widened alike until they fire: a squared error has no slope at 0."""
    equal = np.zeros(len(network.rules))
    network = replace(network, log_weights=equal, first_log_weights=equal)
    temperature = _temperature(network.log_strengths(rows.powers))
    return replace(network, first_sharpness=network.first_sharpness - math.log(temperature))


def _temperature(log_strengths: Floats) -> float:
    """What to divide the logs by, so that on a typical row the best rule fires to 1/e or more."""
    return max(-float(np.median(log_strengths.max(axis=0))), 1.0)


def _quotas(sizes: Ints, count: int) -> Ints:
    """Deal the rules out to the classes in turn, largest first, and no more than one a row."""
    turns, classes = np.nonzero(np.arange(min(count, sizes.max()))[:, None] < sizes)
    return np.bincount(classes[np.lexsort((-sizes[classes], turns))[:count]])
