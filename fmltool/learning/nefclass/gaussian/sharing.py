"""From terms that each belong to one rule to a few that the rules share."""

from bisect import bisect_left
from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from fmltool.common.arrays import Floats, Ints
from fmltool.learning.nefclass.gaussian.network import Network

_RULES_FOR_MORE_TERMS = (20, 50, 100)
"""Up to the first of these, an input gets at most 5 terms; then 7, 9 and 11."""
_ALIKE = 0.25
"""Terms that are nearer than this, in standard units, become one even if there is room for both."""
_WIDTH_WEIGHT = 0.4


def shared(network: Network, terms: int | None) -> Network:
    """Merge each input's nearest terms until at most so many are left."""
    terms = terms or 5 + 2 * bisect_left(_RULES_FOR_MORE_TERMS, len(network.rules))
    picks = network.rules.picks.copy()
    own_centers = network.by_condition(network.centers)
    own_sharpness = network.by_condition(network.term_sharpness)
    centers, sharpness = np.zeros((2, terms, picks.shape[1]))
    for column in np.flatnonzero(network.used.any(axis=0)):
        users = network.used[:, column]
        places, widths = own_centers[users, column], own_sharpness[users, column]
        picks[users, column] = groups = _groups(np.c_[places, _WIDTH_WEIGHT * widths], terms)
        sizes = np.bincount(groups)
        centers[: len(sizes), column] = np.bincount(groups, places) / sizes
        sharpness[: len(sizes), column] = np.bincount(groups, widths) / sizes
    return replace(network.with_picks(picks), centers=centers, term_sharpness=sharpness)


def _groups(points: Floats, most: int) -> Ints:
    """Each point's group, by Ward's method."""
    if len(points) == 1:
        return np.zeros(1, np.int64)
    merges = linkage(points, "ward")
    distance = max(_ALIKE, merges[-most, 2] if len(merges) >= most else 0)
    return np.asarray(fcluster(merges, distance, "distance"), np.int64) - 1
