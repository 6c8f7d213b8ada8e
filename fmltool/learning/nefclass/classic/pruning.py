"""Dropping conditions and rules. One value outside one triangle silences a whole rule, so long
rules recognise little more than the rows that proposed them.
"""

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.learning.nefclass.classic.network import (
    Partitions,
    class_scores,
    cost_of,
    own_and_rival,
    proposals,
    strengths_of,
)
from fmltool.learning.nefclass.layout import NO_TERM, RuleTable
from fmltool.learning.nefclass.samples import Samples

_OFFERS = 16
"""How many missed rows propose a rule for each free place."""


def pruned(partitions: Partitions, rules: RuleTable, samples: Samples) -> RuleTable:
    """Try each rule without each of its conditions, and keep what does no worse."""
    degrees = partitions.degrees(samples.inputs)
    picks, strengths = rules.picks.copy(), strengths_of(rules.picks, degrees)
    scores = class_scores(strengths, rules.classes, len(samples.sizes))
    for rule, label in enumerate(rules.classes):
        strengths[rule] = 0
        scores[label] = strengths[rules.classes == label].max(axis=0)
        place = _Place(scores, label, samples)
        picks[rule], strengths[rule] = _shortened(picks[rule], degrees, place)
        scores[label] = np.maximum(scores[label], strengths[rule])
    return RuleTable(picks, rules.classes).distinct()[0]


def refilled(
    partitions: Partitions,
    rules: RuleTable,
    samples: Samples,
    count: int,
    random: np.random.Generator,
) -> RuleTable:
    """Fill the places that pruning has freed: rows that are still missed propose rules again."""
    degrees = partitions.degrees(samples.inputs)
    scores = class_scores(strengths_of(rules.picks, degrees), rules.classes, len(samples.sizes))
    quota = count // len(samples.sizes)
    for label in np.tile(np.arange(len(samples.sizes)), quota):
        if len(rules) >= count or np.sum(rules.classes == label) >= quota:
            continue
        if offer := _best_offer(degrees, _Place(scores, label, samples), random):
            picks, strength = offer
            rules = RuleTable(np.vstack([rules.picks, picks]), np.append(rules.classes, label))
            scores[label] = np.maximum(scores[label], strength)
    return rules


def without_idle_rules(partitions: Partitions, rules: RuleTable, samples: Samples) -> RuleTable:
    """Drop the rules without which the others do no worse. Each class keeps one."""
    strengths = strengths_of(rules.picks, partitions.degrees(samples.inputs))
    scores = class_scores(strengths, rules.classes, len(samples.sizes))
    kept = np.ones(len(rules), dtype=np.bool_)
    for rule in np.argsort(strengths.sum(axis=1), kind="stable"):
        label, kept[rule] = rules.classes[rule], False
        fellows = kept & (rules.classes == label)
        scores[label] = strengths[fellows].max(axis=0, initial=0)
        place = _Place(scores, label, samples)
        kept[rule] = not fellows.any() or place.cost(strengths[rule]) < place.cost(0.0)
        scores[label] = np.maximum(scores[label], strengths[rule] * kept[rule])
    return rules.take(np.flatnonzero(kept))


class _Place:
    """The place of one rule of a class, given the scores that all other rules make."""

    def __init__(self, scores: Floats, label: int, samples: Samples) -> None:
        self.own, self.rival = own_and_rival(scores, samples)
        self.members = samples.one_hot[label]

    def cost(self, strength: Floats | float) -> float:
        own = np.maximum(self.own, strength * self.members)
        return float(cost_of(own, np.maximum(self.rival, strength * ~self.members)))


def _best_offer(
    degrees: Floats, place: _Place, random: np.random.Generator
) -> tuple[Ints, Floats] | None:
    """The best of the shortened rules that missed rows propose, if it is worth more than a row."""
    missed = random.permutation(np.flatnonzero(place.members & (place.own <= place.rival)))
    offers = (
        _shortened(picks, degrees, place) for picks in proposals(degrees[..., missed[:_OFFERS]])
    )
    bar = place.cost(0.0) - 1 / degrees.shape[2]
    worthy = [offer for offer in offers if place.cost(offer[1]) < bar]
    return min(worthy, key=lambda offer: place.cost(offer[1]), default=None)


def _shortened(picks: Ints, degrees: Floats, place: _Place) -> tuple[Ints, Floats]:
    """One rule's picks and strengths. The conditions that suit its class least are tried first."""
    picks = picks.copy()
    columns = np.flatnonzero(picks != NO_TERM)
    conditions = degrees[columns, picks[columns]]
    merits = conditions[:, place.members].mean(axis=1) - conditions[:, ~place.members].mean(axis=1)
    order = np.argsort(merits, kind="stable")
    ones = np.ones(degrees.shape[2])
    untried = np.minimum.accumulate(np.vstack([ones, conditions[order[::-1]]]))[::-1]
    kept, cost = ones, place.cost(untried[0])
    for step, index in enumerate(order, 1):
        is_only = np.count_nonzero(picks != NO_TERM) == 1
        if not is_only and (trial := place.cost(np.minimum(kept, untried[step]))) <= cost:
            picks[columns[index]], cost = NO_TERM, trial
        else:
            kept = np.minimum(kept, conditions[index])
    return picks, kept
