"""A Gaussian TSK model as one vector of numbers, and the gradient of its squared error.

A log-strength, −Σ (x − c)² / 2σ², is linear in the powers (1, x, x²) of a row. So the strengths
of all rules come from one matrix product, and the gradients of all Gaussians from another.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fmltool.common.arrays import Bools, Floats, Ints
from fmltool.formats.trained.gaussian import GaussianTsk, softmax


def powers_of(rows: Floats) -> Floats:
    """1, x and x² for each row. Their type, float32 or float64, is that of the heavy sums."""
    return np.hstack([np.ones_like(rows[:, :1]), rows, rows**2])


@dataclass(frozen=True)
class Layout:
    """The vector holds each Gaussian's centre, then each one's sigma, then the coefficients."""

    gaussians: Ints  # rules × inputs: the number of the Gaussian, which rules may share
    output_count: int

    @classmethod
    def of(cls, term_numbers: Ints, output_count: int) -> Self:
        """From numbers that start at 0 for each input."""
        counts = term_numbers.max(axis=0) + 1
        return cls(term_numbers + counts.cumsum() - counts, output_count)

    @cached_property
    def gaussian_count(self) -> int:
        return int(self.gaussians.max()) + 1

    @cached_property
    def sigmas(self) -> slice:
        return slice(self.gaussian_count, 2 * self.gaussian_count)

    def pack(self, model: GaussianTsk) -> Floats:
        centers, sigmas = np.empty((2, self.gaussian_count))
        centers[self.gaussians], sigmas[self.gaussians] = model.centers, model.sigmas
        return np.concatenate([centers, sigmas, model.coefficients.ravel()])

    def unpack(self, numbers: Floats) -> GaussianTsk:
        coefficients = numbers[self.sigmas.stop :]
        return GaussianTsk(
            numbers.take(self.gaussians),
            numbers[self.sigmas].take(self.gaussians),
            coefficients.reshape(self.output_count, len(self.gaussians), -1),
        )

    def pooled(self, slopes: GaussianTsk) -> Floats:
        """A gradient as a vector. A shared Gaussian collects the parts of all its rules."""
        users = self.gaussians.ravel()
        parts = [np.bincount(users, part.ravel()) for part in (slopes.centers, slopes.sigmas)]
        return np.concatenate([*parts, slopes.coefficients.ravel()])


def predictions(model: GaussianTsk, powers: Floats) -> Floats:
    """What `model.predict` gives, but faster. It is accurate for standardised rows only."""
    shares = softmax(_log_strengths(model, powers))
    outputs: Floats = np.einsum("rn,orn->no", shares, _proposals(model, powers))
    return outputs


def gradient(
    model: GaussianTsk, powers: Floats, targets: Floats, kept_rules: Bools | None = None
) -> GaussianTsk:
    """The slopes of ½ Σ error². `kept_rules` (rules × rows) keeps at least one for each row."""
    logs = _log_strengths(model, powers)
    if kept_rules is not None:
        logs[~kept_rules] = -np.inf
    pulls, by_coefficients = _back_to_strengths(model, logs, powers, targets)
    sums = pulls @ powers
    linear = model.input_count + 1
    # Σ pull (x − c) and Σ pull (x − c)², from the sums of pull × (1, x, x²).
    first = sums[:, 1:linear] - model.centers * sums[:, :1]
    second = sums[:, linear:] - model.centers * (sums[:, 1:linear] + first)
    variances = model.sigmas**2
    return GaussianTsk(first / variances, second / (variances * model.sigmas), by_coefficients)


def gradient_with_kept_memberships(
    model: GaussianTsk, powers: Floats, targets: Floats, kept: Bools
) -> GaussianTsk:
    """The slopes when memberships that are not `kept` (rules × inputs × rows) count as 1."""
    columns = powers[:, 1 : model.input_count + 1].T
    distances = (columns - model.centers[..., None]) / model.sigmas[..., None] * kept
    squares = distances**2
    pulls, by_coefficients = _back_to_strengths(model, squares.sum(axis=1) / -2, powers, targets)
    return GaussianTsk(
        np.einsum("rn,rin->ri", pulls, distances) / model.sigmas,
        np.einsum("rn,rin->ri", pulls, squares) / model.sigmas,
        by_coefficients,
    )


def _log_strengths(model: GaussianTsk, powers: Floats) -> Floats:
    precisions = 1 / model.sigmas**2
    linear = model.centers * precisions
    constant = (model.centers * linear).sum(axis=1, keepdims=True)
    factors = np.concatenate([constant / -2, linear, precisions / -2], axis=1, dtype=powers.dtype)
    return factors @ powers.T


def _proposals(model: GaussianTsk, powers: Floats) -> Floats:
    coefficients = model.coefficients.astype(powers.dtype, copy=False)
    return coefficients @ powers[:, : model.input_count + 1].T


def _back_to_strengths(
    model: GaussianTsk, logs: Floats, powers: Floats, targets: Floats
) -> tuple[Floats, Floats]:
    """The slopes by the log-strengths (rules × rows), and by the coefficients."""
    shares, proposals = softmax(logs), _proposals(model, powers)
    outputs = np.einsum("rn,orn->on", shares, proposals)
    blame = shares * (outputs - targets.T)[:, None]
    proposals -= outputs[:, None]
    return np.einsum("orn,orn->rn", blame, proposals), blame @ powers[:, : model.input_count + 1]
