"""The common form of all trained models: a Gaussian TSK system as three arrays."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.common.scaling import Scaling

# The logs of shares that change no sum, by the size of a float. Denormal products would be slow.
_NEGLIGIBLE = {4: -30.0, 8: -300.0}


@dataclass(frozen=True)
class GaussianTsk:
    """y = Σ f z / Σ f, where each rule has f = Π exp(−(x − center)² / 2 sigma²) and a line z."""

    centers: Floats  # rules × inputs
    sigmas: Floats  # rules × inputs
    coefficients: Floats  # outputs × rules × (1 + inputs), the constant first

    @property
    def rule_count(self) -> int:
        return len(self.centers)

    @property
    def input_count(self) -> int:
        return int(self.centers.shape[1])

    @property
    def output_count(self) -> int:
        return len(self.coefficients)

    def is_sound(self) -> bool:
        """Whether all numbers are finite, and all widths positive."""
        return (
            all(np.isfinite(part).all() for part in vars(self).values()) and self.sigmas.min() > 0
        )

    def shares(self, rows: Floats) -> Floats:
        """Each rule's share of the total strength: rules × rows."""
        logs = np.zeros((self.rule_count, len(rows)))
        for column, centers, sigmas in zip(rows.T, self.centers.T, self.sigmas.T, strict=True):
            logs -= ((column - centers[:, None]) / sigmas[:, None]) ** 2 / 2
        return softmax(logs)

    def predict(self, rows: Floats) -> Floats:
        """The outputs: rows × outputs."""
        proposals = self.coefficients[..., :1] + self.coefficients[..., 1:] @ rows.T
        outputs: Floats = np.einsum("rn,orn->no", self.shares(rows), proposals)
        return outputs

    def unscaled(self, inputs: Scaling, outputs: Scaling) -> Self:
        """The same model for the original units, if this one works on scaled columns."""
        slopes = self.coefficients[..., 1:] / inputs.scale
        constants = self.coefficients[..., 0] - slopes @ inputs.offset
        coefficients = np.dstack([constants, slopes]) * outputs.scale[:, None, None]
        coefficients[..., 0] += outputs.offset[:, None]
        sigmas = self.sigmas * np.abs(inputs.scale)
        return type(self)(inputs.undo(self.centers), sigmas, coefficients)

    def term_numbers(self) -> Ints:
        """Which of its input's distinct Gaussians each rule uses, by first use: rules × inputs."""
        numbers = []
        for centers, sigmas in zip(self.centers.T.tolist(), self.sigmas.T.tolist(), strict=True):
            seen: dict[tuple[float, float], int] = {}
            pairs = zip(centers, sigmas, strict=True)
            numbers.append([seen.setdefault(pair, len(seen)) for pair in pairs])
        return np.transpose(numbers)

    @classmethod
    def from_grid(cls, centers: Floats, sigmas: Floats, coefficients: Floats) -> Self:
        """A rule for each combination of terms, which are given as inputs × terms."""
        inputs, terms = centers.shape
        chosen = np.arange(inputs), grid_numbers(inputs, terms)
        return cls(centers[chosen], sigmas[chosen], coefficients)

    def as_grid(self) -> tuple[Floats, Floats, Floats] | None:
        """The arguments of `from_grid`, if the rules share terms as a full grid, in any order."""
        numbers = self.term_numbers()
        terms = int(numbers.max()) + 1
        if terms == self.rule_count or not is_grid_size(self.rule_count, self.input_count, terms):
            return None
        order = np.lexsort(numbers.T[::-1])
        if not np.array_equal(numbers[order], grid_numbers(self.input_count, terms)):
            return None
        centers, sigmas = np.empty((2, self.input_count, terms))
        chosen = np.arange(self.input_count), numbers
        centers[chosen], sigmas[chosen] = self.centers, self.sigmas
        return centers, sigmas, self.coefficients[:, order]


def is_grid_size(rules: int, inputs: int, terms: int) -> bool:
    """Whether there are terms ** inputs rules, without computing a power that may be enormous."""
    return bool(terms ** min(inputs, rules.bit_length()) == rules)


def grid_numbers(inputs: int, terms: int) -> Ints:
    """The terms of each rule of a full grid. The last input changes fastest."""
    return np.array(list(product(range(terms), repeat=inputs)))


def softmax(logs: Floats) -> Floats:
    """Turn logs of strengths (rules × rows) into shares of their total, in place."""
    logs -= logs.max(axis=0)
    np.maximum(logs, _NEGLIGIBLE[logs.itemsize], out=logs)
    np.exp(logs, out=logs)
    logs /= logs.sum(axis=0)
    return logs
