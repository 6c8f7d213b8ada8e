"""The rows in standard units, with what is known of each input before any tuning."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.learning.nefclass.samples import Samples

_EFFECTIVE_INPUTS = 20
"""However many inputs there are, together they count as at most this many independent ones."""


@dataclass(frozen=True)
class Rows(Samples):
    """Each input is (the user's value − `means`) / `deviations`."""

    means: Floats
    deviations: Floats

    @classmethod
    def of(cls, samples: Samples) -> "Rows":
        values = samples.inputs.clip(*samples.fences())
        lows, ranges = values.min(axis=0), np.ptp(values, axis=0)
        ranges[ranges == 0] = 1
        values = (values - lows) / ranges  # whose squares cannot overflow
        means, deviations = values.mean(axis=0), values.std(axis=0)
        deviations[deviations == 0] = 1
        standard = (values - means) / deviations
        return cls(standard, samples.classes, lows + ranges * means, ranges * deviations)

    def standard(self, values: Floats) -> Floats:
        return (values - self.means) / self.deviations

    @cached_property
    def powers(self) -> Floats:
        return powers_of(self.inputs)

    @cached_property
    def class_means(self) -> Floats:
        return np.array([members.mean(axis=0) for members in self.by_class])

    @cached_property
    def precisions(self) -> Floats:
        """A first 1 / sigma² for each input: the better it tells classes apart, the narrower."""
        within = np.maximum(
            ((self.inputs - self.class_means[self.classes]) ** 2).mean(axis=0), 0.02
        )
        fisher = np.maximum(self.inputs.var(axis=0) / within - 1, 0)
        fisher = np.where(self.inputs.any(axis=0), fisher + 0.01, 1e-9)
        # The fewer rows there are for each input, the less tuning can add to this first guess.
        relevance = fisher ** (0.5 + 0.5 * min(len(within) / len(self), 1))
        precisions: Floats = relevance / relevance.sum() / within
        return precisions * min(len(within), _EFFECTIVE_INPUTS)


def powers_of(inputs: Floats) -> Floats:
    """x², x and 1, as (2 inputs + 1) × rows. The log of a rule's strength is linear in them."""
    return np.vstack([inputs.T**2, inputs.T, np.ones(len(inputs))])
