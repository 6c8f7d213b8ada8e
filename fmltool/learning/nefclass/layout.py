"""A classifier as a Mamdani system whose output has a singleton for each class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.learning.rounding import decimals_for
from fmltool.learning.task import Dataset
from fmltool.model import (
    Classes,
    Clause,
    Defuzzifier,
    FuzzySystem,
    FuzzyVariable,
    Rule,
    RuleBase,
    Singleton,
    SNorm,
    Term,
    TNorm,
)

NO_TERM = -1
"""In place of a term's number: the rule does not look at this input."""


@dataclass(frozen=True)
class RuleTable:
    """The term that each rule picks on each input, and the class that it concludes."""

    picks: Ints  # rules × inputs
    classes: Ints

    def __len__(self) -> int:
        return len(self.classes)

    def take(self, rules: Ints) -> "RuleTable":
        return RuleTable(self.picks[rules], self.classes[rules])

    def distinct(self) -> tuple["RuleTable", Ints]:
        """The different rules, class by class, and where each of these rules went."""
        rows = np.column_stack([self.classes, self.picks])
        rows, places = np.unique(rows, axis=0, return_inverse=True)
        return RuleTable(rows[:, 1:], rows[:, 0]), places.ravel()


def classifier(
    data: Dataset,
    inputs: Sequence[FuzzyVariable],
    table: RuleTable,
    *,
    weights: Floats | None = None,
    threshold: float = 0.0,
) -> FuzzySystem:
    """Minimum and maximum or, with `weights`, product and weighted sum."""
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
    shares = np.ones(len(table))
    if weights is not None:  # rules that are alike become one, with the sum of their weights
        shares = _below_bound(np.bincount(places, weights).astype(np.float64), table.classes)
    clauses = [[Clause(variable.name, term.name) for term in variable.terms] for variable in inputs]
    rules = tuple(
        Rule(
            tuple(own[pick] for own, pick in zip(clauses, picks, strict=True) if pick != NO_TERM),
            (Clause(output.name, labels[table.classes[number]]),),
            name=f"rule{number + 1}",
            weight=float(shares[number]),
        )
        for number, picks in enumerate(table.picks.tolist())
    )
    base = RuleBase(rules, name="rules", and_method=conjunction, activation=conjunction)
    return FuzzySystem((*inputs, output), (base,), name="classifier")


def _below_bound(weights: Floats, classes: Ints) -> Floats:
    """Short weights, scaled alike so that the bounded sum of a class never reaches its bound."""
    room = 0.99  # for rounding up
    scaled = room * weights / np.bincount(classes, weights).max()
    return np.array([round(weight, decimals_for(weight)) for weight in scaled.tolist()])
