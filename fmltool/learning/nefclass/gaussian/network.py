"""Rules of Gaussian terms as arrays, in standard units and in the log domain."""

from dataclasses import dataclass, replace

import numpy as np

from fmltool.common.arrays import Bools, Floats, Ints
from fmltool.learning.nefclass.layout import NO_TERM, RuleTable


@dataclass(frozen=True)
class Network:
    """The log of a term's precision (1 / sigma²) is the sum of `first_sharpness`, and of what
    tuning has added for the term, for its input and for all inputs.
    """

    rules: RuleTable
    anchors: Floats  # rules × inputs: where the rules began
    first_log_weights: Floats
    first_sharpness: Floats  # for each input
    centers: Floats  # terms × inputs
    term_sharpness: Floats  # terms × inputs
    input_sharpness: Floats
    common_sharpness: Floats  # one number
    log_weights: Floats

    @classmethod
    def of(
        cls, rules: RuleTable, centers: Floats, precisions: Floats, log_weights: Floats
    ) -> "Network":
        return cls(
            rules,
            anchors=np.take_along_axis(centers, rules.picks, axis=0),
            first_log_weights=log_weights,
            first_sharpness=np.log(precisions),
            centers=centers,
            term_sharpness=np.zeros_like(centers),
            input_sharpness=np.zeros_like(precisions),
            common_sharpness=np.zeros(1),
            log_weights=log_weights,
        )

    @property
    def used(self) -> Bools:
        """Rules × inputs: whether there is a condition."""
        return np.not_equal(self.rules.picks, NO_TERM)

    @property
    def precisions(self) -> Floats:
        tuned = self.term_sharpness + self.input_sharpness + self.common_sharpness
        logs: Floats = self.first_sharpness + tuned.clip(-30, 30)  # a line search can go far
        return np.exp(logs)

    def by_condition(self, of_terms: Floats) -> Floats:
        """Terms × inputs as rules × inputs, with 0 where a rule has no condition."""
        return np.take_along_axis(of_terms, self.rules.picks, axis=0) * self.used

    def by_term(self, of_conditions: Floats) -> Floats:
        """The sum over the conditions that use each term."""
        terms, inputs = self.centers.shape
        places = self.rules.picks % terms * inputs + np.arange(inputs)
        sums = np.bincount(places.ravel(), (of_conditions * self.used).ravel(), terms * inputs)
        return sums.reshape(terms, inputs).astype(np.float64, copy=False)

    def log_strengths(self, powers: Floats) -> Floats:
        """Rules × rows: the log of weight × Π exp(−precision (x − center)² / 2)."""
        centers, precisions = self.by_condition(self.centers), self.by_condition(self.precisions)
        slopes = precisions * centers
        constants = self.log_weights - (slopes * centers).sum(axis=1) / 2
        return np.column_stack([-precisions / 2, slopes, constants]) @ powers

    def class_scores(self, strengths: Floats, classes: int) -> Floats:
        """Classes × rows, from rules × rows."""
        scores: Floats = np.equal.outer(np.arange(classes), self.rules.classes) @ strengths
        return scores

    def with_precisions(self, precisions: Floats) -> "Network":
        return replace(self, first_sharpness=np.log(precisions))

    def with_picks(self, picks: Ints) -> "Network":
        return replace(self, rules=RuleTable(picks, self.rules.classes))


def relative(log_strengths: Floats) -> Floats:
    """The strengths as shares of each row's strongest, which cannot underflow. Works in place."""
    log_strengths -= log_strengths.max(axis=0)
    # Denormal numbers would slow every later step down many times over.
    return np.exp(np.maximum(log_strengths, -60, out=log_strengths), out=log_strengths)
