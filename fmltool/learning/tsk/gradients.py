"""A Gaussian TSK model as one vector of parameters, and the gradient of its squared error."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fmltool.common.arrays import Bools, Floats, Ints
from fmltool.common.gaussian_layer import moments, softmax
from fmltool.formats.trained.gaussian_tsk import GaussianTsk


@dataclass(frozen=True)
class Packing:
    """The vector holds each term's centre, then each one's sigma, then the coefficients."""

    terms: Ints  # rules × inputs: the number of the term, which rules may share
    output_count: int

    @classmethod
    def of(cls, term_numbers: Ints, output_count: int) -> Self:
        """From term numbers that start at 0 for each input."""
        counts = term_numbers.max(axis=0) + 1
        return cls(term_numbers + counts.cumsum() - counts, output_count)

    @classmethod
    def unshared(cls, model: GaussianTsk) -> Self:
        """For rules that each have Gaussians of their own."""
        return cls.of(np.indices(model.centers.shape)[0], model.output_count)

    @cached_property
    def term_count(self) -> int:
        return int(self.terms.max()) + 1

    @cached_property
    def sigmas(self) -> slice:
        return slice(self.term_count, 2 * self.term_count)

    def pack(self, model: GaussianTsk) -> Floats:
        centers, sigmas = np.empty((2, self.term_count))
        centers[self.terms], sigmas[self.terms] = model.centers, model.sigmas
        return np.concatenate([centers, sigmas, model.coefficients.ravel()])

    def unpack(self, parameters: Floats) -> GaussianTsk:
        coefficients = parameters[self.sigmas.stop :]
        return GaussianTsk(
            parameters.take(self.terms),
            parameters[self.sigmas].take(self.terms),
            coefficients.reshape(self.output_count, len(self.terms), -1),
        )

    def gradient(self, parameters: Floats, powers: Floats, targets: Floats) -> Floats:
        return self.pack_gradient(gradient(self.unpack(parameters), powers, targets))

    def pack_gradient(self, gradient: GaussianTsk) -> Floats:
        """A gradient as a vector. A shared Gaussian collects the parts of all its rules."""
        users = self.terms.ravel()
        parts = [np.bincount(users, part.ravel()) for part in (gradient.centers, gradient.sigmas)]
        return np.concatenate([*parts, gradient.coefficients.ravel()])


def predictions(model: GaussianTsk, powers: Floats) -> Floats:
    """What `model.predict` gives, but faster. It is accurate for standardised rows only."""
    shares = softmax(model.log_strengths(powers))
    outputs: Floats = np.einsum("rn,orn->no", shares, _rule_outputs(model, powers))
    return outputs


def gradient(
    model: GaussianTsk, powers: Floats, targets: Floats, kept_rules: Bools | None = None
) -> GaussianTsk:
    """That of ½ Σ error². `kept_rules` (rules × rows) keeps at least one rule for each row."""
    variances = model.sigmas**2
    logs = model.log_strengths(powers)
    if kept_rules is not None:
        logs[~kept_rules] = -np.inf
    by_logs, by_coefficients = backpropagate(model, logs, powers, targets)
    first, second = moments(by_logs, model.centers, powers)
    return GaussianTsk(first / variances, second / (variances * model.sigmas), by_coefficients)


def gradient_with_kept_memberships(
    model: GaussianTsk, powers: Floats, targets: Floats, kept: Bools
) -> GaussianTsk:
    """The gradient when memberships that are not `kept` (rules × inputs × rows) count as 1."""
    columns = powers[:, 1 : model.input_count + 1].T
    distances = (columns - model.centers[..., None]) / model.sigmas[..., None] * kept
    squares = distances**2
    by_logs, by_coefficients = backpropagate(model, squares.sum(axis=1) / -2, powers, targets)
    return GaussianTsk(
        np.einsum("rn,rin->ri", by_logs, distances) / model.sigmas,
        np.einsum("rn,rin->ri", by_logs, squares) / model.sigmas,
        by_coefficients,
    )


def _rule_outputs(model: GaussianTsk, powers: Floats) -> Floats:
    coefficients = model.coefficients.astype(powers.dtype, copy=False)
    return coefficients @ powers[:, : model.input_count + 1].T


def backpropagate(
    model: GaussianTsk, logs: Floats, powers: Floats, targets: Floats
) -> tuple[Floats, Floats]:
    """The gradient by the log-strengths (rules × rows), and by the coefficients."""
    shares, rule_outputs = softmax(logs), _rule_outputs(model, powers)
    outputs = np.einsum("rn,orn->on", shares, rule_outputs)
    by_rule = shares * (outputs - targets.T)[:, None]
    rule_outputs -= outputs[:, None]
    by_coefficients = by_rule @ powers[:, : model.input_count + 1]
    return np.einsum("orn,orn->rn", by_rule, rule_outputs), by_coefficients
