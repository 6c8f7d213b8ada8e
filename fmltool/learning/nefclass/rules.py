"""A classifier's rules: how NEFClass selects them, and the Mamdani system that holds them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.learning.methods import Selection
from fmltool.learning.nefclass.samples import LabelledRows, affordable_rules
from fmltool.learning.partitions import shorten
from fmltool.learning.task import Dataset
from fmltool.model import (
    Classes,
    Clause,
    Defuzzifier,
    FuzzySystem,
    FuzzyVariable,
    Modifier,
    Rule,
    RuleBase,
    Singleton,
    SNorm,
    Term,
    TNorm,
)

NO_TERM = -1
"""In place of a term's number: the rule does not look at this input."""
_RULES_A_CLASS = 3
CANDIDATE_ROWS = 2000
"""The rows that propose and score rules, since the work grows with their square."""


@dataclass(frozen=True)
class RuleArray:
    """The term that each rule has on each input, and the class that it concludes."""

    antecedents: Ints  # rules × inputs
    classes: Ints

    def __len__(self) -> int:
        return len(self.classes)

    def take(self, rules: Ints | slice) -> "RuleArray":
        return RuleArray(self.antecedents[rules], self.classes[rules])

    def distinct(self) -> tuple["RuleArray", Ints]:
        """The different rules, class by class, and where each of these rules went."""
        rows = np.column_stack([self.classes, self.antecedents])
        rows, places = np.unique(rows, axis=0, return_inverse=True)
        return RuleArray(rows[:, 1:], rows[:, 0]), places.ravel()


def classifier(
    data: Dataset,
    inputs: Sequence[FuzzyVariable],
    table: RuleArray,
    *,
    weights: Floats | None = None,
    threshold: float = 0.0,
) -> FuzzySystem:
    """Minimum and maximum or, with `weights`, product and weighted sum.

    Weighted rules are followed by a base rule for each class, which always fires. Their weights are
    the last of `weights`.
    """
    labels = data.labels or ()
    conjunction = TNorm.MIN if weights is None else TNorm.PROD
    output = FuzzyVariable(
        data.target_names[0],
        tuple(Term(label, Singleton(float(place))) for place, label in enumerate(labels, 1)),
        domain=(0.0, len(labels) + 1.0),
        is_output=True,
        accumulation=SNorm.MAX if weights is None else SNorm.BSUM,
        defuzzifier=Defuzzifier.LM,
        classes=Classes(labels, float(threshold)),
    )
    table, places = table.distinct()
    shares, base_shares = [1.0] * len(table), list[float]()
    if weights is not None:  # rules that are alike become one, with the sum of their weights
        merged = np.bincount(places, weights[: len(places)]).astype(np.float64)
        shares, base_shares = _below_bound(merged, table.classes, weights[len(places) :])
    clauses = [[Clause(variable.name, term.name) for term in variable.terms] for variable in inputs]
    rules = tuple(
        Rule(
            tuple(own[term] for own, term in zip(clauses, terms, strict=True) if term != NO_TERM),
            (Clause(output.name, labels[table.classes[number]]),),
            name=f"rule{number + 1}",
            weight=shares[number],
        )
        for number, terms in enumerate(table.antecedents.tolist())
    )
    always = (replace(rules[0].conditions[0], modifier=Modifier.ANY),)
    rules += tuple(
        Rule(always, (Clause(output.name, labels[number]),), name=f"base{number + 1}", weight=share)
        for number, share in enumerate(base_shares)
    )
    base = RuleBase(rules, name="rules", and_method=conjunction, activation=conjunction)
    return FuzzySystem((*inputs, output), (base,), name="classifier")


def _below_bound(weights: Floats, classes: Ints, base: Floats) -> tuple[list[float], list[float]]:
    """Short weights, scaled alike so that the bounded sum of a class never reaches its bound."""
    room = 0.99  # for rounding up
    scale = room / (np.bincount(classes, weights, len(base)) + base).max()
    # No two base weights are equal, or a tool with 32-bit floats would see ties where we see none.
    base = base * (1 - 2e-4 * np.argsort(np.argsort(-base, kind="stable")))
    return [shorten(w, w) for w in scale * weights], [shorten(w, w, 5) for w in scale * base]


def default_rule_count(samples: LabelledRows) -> int:
    """How many rules to select, unless the user says."""
    return min(_RULES_A_CLASS * len(samples.sizes), affordable_rules(samples))


def inner_peaks(count: int) -> Floats:
    """The published starting partition of the interval from 0 to 1."""
    return np.arange(1, count + 1) / (count + 1)


def select_rules(
    samples: LabelledRows,
    proposals: Ints,
    strengths: Callable[[Ints], Floats],
    selection: Selection,
    count: int,
) -> RuleArray:
    """Up to `count` of the `proposals`, which are each row's best-matching terms.

    `strengths` says how strongly some antecedents (rules × inputs) fire on the samples.
    """
    proposers = np.sort(np.unique(proposals, axis=0, return_index=True)[1])
    candidates = proposals[proposers]
    if selection == "simple":
        return RuleArray(candidates[:count], samples.classes[proposers[:count]])
    fired = strengths(candidates)
    sums = np.array([fired[:, members].sum(axis=1) for members in samples.one_hot])
    performance = 2 * sums.max(axis=0) - sums.sum(axis=0)  # for the rule's class, less all others
    ranked = RuleArray(candidates, sums.argmax(axis=0)).take(
        np.argsort(-performance, kind="stable")
    )
    if selection == "best-per-class":
        counts = np.equal.outer(ranked.classes, np.arange(len(samples.sizes))).cumsum(axis=0)
        beyond_quota = counts[np.arange(len(ranked)), ranked.classes] > count // len(samples.sizes)
        ranked = ranked.take(np.argsort(beyond_quota, kind="stable"))
    return ranked.take(slice(count))
