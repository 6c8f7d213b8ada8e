"""A TSK model as one vector of parameters, and the gradient of its squared error.

The terms are Gaussians or generalised bells, 1 / (1 + |u|^2b) with u = (x − center) / width.
A bell's logarithm is not linear in the powers of a row, so each term is evaluated by itself.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fmltool.common.arrays import Bools, Floats, Ints
from fmltool.common.gaussian_layer import moments, softmax
from fmltool.formats.trained.gaussian_tsk import GaussianTsk, terms_of
from fmltool.model import Bell, FuzzySystem, FuzzyVariable, Gaussian, Shape, Term

_LOG_EXPONENTS = np.log([0.1, 20])  # the tails of a steeper bell would underflow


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
    by_logs, by_coefficients = _backpropagate(model, logs, powers, targets)
    first, second = moments(by_logs, model.centers, powers)
    return GaussianTsk(first / variances, second / (variances * model.sigmas), by_coefficients)


def gradient_with_kept_memberships(
    model: GaussianTsk, powers: Floats, targets: Floats, kept: Bools
) -> GaussianTsk:
    """The gradient when memberships that are not `kept` (rules × inputs × rows) count as 1."""
    columns = powers[:, 1 : model.input_count + 1].T
    distances = (columns - model.centers[..., None]) / model.sigmas[..., None] * kept
    squares = distances**2
    by_logs, by_coefficients = _backpropagate(model, squares.sum(axis=1) / -2, powers, targets)
    return GaussianTsk(
        np.einsum("rn,rin->ri", by_logs, distances) / model.sigmas,
        np.einsum("rn,rin->ri", by_logs, squares) / model.sigmas,
        by_coefficients,
    )


def _rule_outputs(model: GaussianTsk, powers: Floats) -> Floats:
    coefficients = model.coefficients.astype(powers.dtype, copy=False)
    return coefficients @ powers[:, : model.input_count + 1].T


def _backpropagate(
    model: GaussianTsk, logs: Floats, powers: Floats, targets: Floats
) -> tuple[Floats, Floats]:
    """The gradient by the log-strengths (rules × rows), and by the coefficients."""
    shares, rule_outputs = softmax(logs), _rule_outputs(model, powers)
    outputs = np.einsum("rn,orn->on", shares, rule_outputs)
    by_rule = shares * (outputs - targets.T)[:, None]
    rule_outputs -= outputs[:, None]
    by_coefficients = by_rule @ powers[:, : model.input_count + 1]
    return np.einsum("orn,orn->rn", by_rule, rule_outputs), by_coefficients


@dataclass(frozen=True)
class BellTsk(GaussianTsk):
    """Where a term's exponent b is not 0, it is a bell, and its sigma is the width."""

    exponents: Floats  # rules × inputs

    def shape(self, rule: int, place: int) -> Shape:
        parts = self.centers, self.sigmas, self.exponents
        center, width, exponent = (float(part[rule, place]) for part in parts)
        return Bell(center, width, exponent) if exponent else Gaussian(center, width)

    def log_strengths(self, powers: Floats) -> Floats:
        logs = np.zeros((self.rule_count, len(powers)))
        for place, column in enumerate(powers[:, 1 : self.input_count + 1].T):
            distances = (column - self.centers[:, [place]]) / self.sigmas[:, [place]]
            logs += _log_degrees(distances, self.exponents[:, [place]])
        return logs


@dataclass(frozen=True)
class BellPacking(Packing):
    """The vector ends in the log of each bell's exponent."""

    is_bell: Bools  # for each term

    def pack(self, model: GaussianTsk) -> Floats:
        assert isinstance(model, BellTsk)
        logs = np.log(self._by_term(model.exponents)[self.is_bell, 0])
        return np.concatenate([super().pack(model), logs])

    def unpack(self, parameters: Floats) -> BellTsk:
        others, logs = np.split(parameters, [-self.is_bell.sum()])
        exponents = np.zeros(self.term_count)
        exponents[self.is_bell] = np.exp(logs.clip(*_LOG_EXPONENTS))
        return BellTsk(**vars(super().unpack(others)), exponents=exponents[self.terms])

    def gradient(self, parameters: Floats, powers: Floats, targets: Floats) -> Floats:
        model = self.unpack(parameters)
        centers, widths, exponents = map(
            self._by_term, (model.centers, model.sigmas, model.exponents)
        )
        places = self._by_term(np.indices(self.terms.shape)[1])[:, 0]
        distances = (powers.T[1 + places] - centers) / widths  # terms × rows
        distances[distances == 0] = 1e-12
        logs = _log_degrees(distances, exponents)
        rule_logs = sum(logs[terms] for terms in self.terms.T)
        by_rule_logs, by_coefficients = _backpropagate(
            model, np.asarray(rule_logs), powers, targets
        )
        users = np.argsort(self.terms.ravel())
        starts = np.searchsorted(self.terms.ravel()[users], np.arange(self.term_count))
        by_logs = np.add.reduceat(by_rule_logs[users // model.input_count], starts)
        # −∂ ln μ / ∂ ln |u| is 2b (1 − μ) for a bell, and u² for a Gaussian.
        by_log_width = by_logs * np.where(exponents, -2 * exponents * np.expm1(logs), distances**2)
        by_centers = (by_log_width / distances).sum(axis=1) / widths[:, 0]
        by_widths = by_log_width.sum(axis=1) / widths[:, 0]
        by_exponents = -(by_log_width * np.log(np.abs(distances))).sum(axis=1)[self.is_bell]
        return np.concatenate([by_centers, by_widths, by_coefficients.ravel(), by_exponents])

    def _by_term(self, of_conditions: NDArray[Any]) -> NDArray[Any]:
        """Rules × inputs as terms × 1."""
        values = np.empty((self.term_count, 1), of_conditions.dtype)
        values[self.terms, 0] = of_conditions
        return values


def with_gaussians(system: FuzzySystem) -> FuzzySystem:
    """The system with a Gaussian of the same centre and width in place of each bell."""

    def replaced(term: Term) -> Term:
        if not isinstance(term.shape, Bell):
            return term
        return replace(term, shape=Gaussian(term.shape.center, term.shape.width))

    inputs = (v for v in system.inputs if isinstance(v, FuzzyVariable))
    return system.with_variables(*(replace(v, terms=tuple(map(replaced, v.terms))) for v in inputs))


def with_exponents(
    system: FuzzySystem, model: GaussianTsk, packing: Packing
) -> tuple[GaussianTsk, Packing]:
    """The model and packing of `with_gaussians(system)`, with the system's bells put back."""
    inputs = [v for v in system.inputs if isinstance(v, FuzzyVariable)]
    chosen = map(terms_of, system.rules)
    shapes = ([v.term(terms[v.name]).shape for v in inputs] for terms in chosen)
    exponents = np.array([[s.slope if isinstance(s, Bell) else 0.0 for s in row] for row in shapes])
    if not exponents.any():
        return model, packing
    is_bell = np.bincount(packing.terms.ravel(), exponents.ravel()) > 0
    bells = BellTsk(**vars(model), exponents=exponents)
    return bells, BellPacking(packing.terms, packing.output_count, is_bell)


def _log_degrees(distances: Floats, exponents: Floats) -> Floats:
    squares = distances**2
    bells = -np.logaddexp(0, exponents * np.log(squares + 1e-300))
    return np.where(exponents, bells, squares / -2)
