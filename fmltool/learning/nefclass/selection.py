"""NEFClass's ways to choose rules among those that the rows propose."""

from collections.abc import Callable

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.learning.nefclass.layout import RuleTable
from fmltool.learning.nefclass.options import Selection
from fmltool.learning.nefclass.samples import Samples, affordable_rules

_RULES_A_CLASS = 3
PROPOSERS = 2000
"""The rows that propose and score rules, since the work grows with their square."""


def usual_count(samples: Samples) -> int:
    """How many rules to select, unless the user says."""
    return min(_RULES_A_CLASS * len(samples.sizes), affordable_rules(samples))


def inner_peaks(count: int) -> Floats:
    """The published starting partition of the interval from 0 to 1."""
    return np.arange(1, count + 1) / (count + 1)


def select_rules(
    samples: Samples,
    proposals: Ints,
    strengths: Callable[[Ints], Floats],
    selection: Selection,
    count: int,
) -> RuleTable:
    """Up to `count` of the `proposals`, which are each row's best-matching terms.

    `strengths` says how strongly some antecedents (rules × inputs) fire on the samples.
    """
    proposers = np.sort(np.unique(proposals, axis=0, return_index=True)[1])
    candidates = proposals[proposers]
    if selection == "simple":
        return RuleTable(candidates[:count], samples.classes[proposers[:count]])
    fired = strengths(candidates)
    sums = np.array([fired[:, members].sum(axis=1) for members in samples.one_hot])
    merits = 2 * sums.max(axis=0) - sums.sum(axis=0)  # for the rule's class, less all others
    ranked = RuleTable(candidates, sums.argmax(axis=0)).take(np.argsort(-merits, kind="stable"))
    if selection == "best-per-class":
        beyond_quota = _places_in_class(ranked.classes) >= count // len(samples.sizes)
        ranked = ranked.take(np.argsort(beyond_quota, kind="stable"))
    return RuleTable(ranked.picks[:count], ranked.classes[:count])


def _places_in_class(classes: Ints) -> Ints:
    places = np.empty_like(classes)
    for number in np.unique(classes):
        members = classes == number
        places[members] = np.arange(members.sum())
    return places
