"""Turning a curve into a list of points, with the error measured."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.model import AxisVariable, FuzzySystem, Parametric, Plain, PointSet, Term
from fmltool.model.operators import CUSTOM_PREFIX

FINE = 1e-4
"""The error allowed in a degree near 1. Low degrees get less, since outputs are ratios of them."""
OUTPUT_ERROR = 50
"""How many times that error an output may move, as a share of its range."""

_LOW_DEGREE = 0.01
_PROBES = np.array([0.25, 0.5, 0.75])
_HALVINGS = 36  # after which what is left is a jump


class Sample(NamedTuple):
    shape: PointSet
    error: float

    def describe(self, term: str, variable: str) -> str:
        return (
            f"term {term!r} of {variable!r} is approximated by {len(self.shape.points)} points; "
            f"its degree is off by {self.error:.1e} at most"
        )


def sample(
    function: Callable[[Floats], Floats], knots: Sequence[float], allowed: float = FINE
) -> Sample:
    """Halve the intervals between the knots until straight lines follow the function.

    The first and the last knot are the ends of the domain.
    """
    domain = knots[0], knots[-1]
    xs = np.unique(np.clip([*np.linspace(*domain, 9), *knots], *domain))
    for halvings_left in range(_HALVINGS, -1, -1):
        ys = function(xs)
        probes = xs[:-1, None] + np.diff(xs)[:, None] * _PROBES
        truth = function(probes.ravel()).reshape(probes.shape)
        errors = np.abs(ys[:-1, None] + np.diff(ys)[:, None] * _PROBES - truth)
        rough = (errors > allowed * np.minimum(1, truth + _LOW_DEGREE)).any(axis=1)
        if not (rough.any() and halvings_left):
            break
        xs = np.union1d(xs, probes[rough, 1])
    level = np.diff(ys) == 0
    needed = np.r_[True, ~(level[:-1] & level[1:]), True]
    points = tuple(zip(xs[needed].tolist(), ys[needed].tolist(), strict=True))
    return Sample(PointSet(points), float(errors[~rough].max(initial=0.0)))


def sample_term(
    variable: AxisVariable, term: Term, modifier: str | None = None, allowed: float = FINE
) -> Sample:
    """The term over its variable's domain, with its complement and a hedge worked in."""
    from fmltool.engine import memberships

    standalone = isinstance(term.shape, Plain)
    terms = (term,) if standalone else variable.terms
    axis = replace(variable, terms=terms, domain=variable.span)
    row = axis.term_index[term.name]
    return sample(lambda xs: memberships(axis, xs, modifier)[row], axis.knots, allowed)


def without_custom_shapes(system: FuzzySystem) -> tuple[FuzzySystem, list[str]]:
    """The system with points for the shapes that the FML standard lacks, and notes on them."""
    notes = []

    def standard(variable: AxisVariable, term: Term) -> Term:
        if not (isinstance(term.shape, Parametric) and term.shape.fml.startswith(CUSTOM_PREFIX)):
            return term
        sampled = sample_term(variable, replace(term, complement=False))
        notes.append(sampled.describe(term.name, variable.name))
        return replace(term, shape=sampled.shape)

    changed = [
        replace(variable, terms=tuple(standard(variable, term) for term in variable.terms))
        for variable in system.axis_variables
    ]
    return system.with_variables(*changed), notes
