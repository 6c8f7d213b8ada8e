"""The stretch of a Mamdani output's domain over which its set is defuzzified."""

import math
from collections.abc import Iterable

from fmltool.errors import ModelError
from fmltool.model import FuzzyVariable, Gaussian, Modifier, Plain, Term

NARROWEST, WIDEST = 1e-100, 1e140
"""Between these widths, the moments of a set stay within the range of a float."""

_FAR_WIDER = 100
_GAUSSIAN_REACH = 40  # standard deviations, past which its degree is 0 as a float
_LIFTING_ZERO = (Modifier.NOT, Modifier.ANY, Modifier.ABOVE, Modifier.BELOW)


def axis_of(variable: FuzzyVariable, curves: Iterable[tuple[Term, str]]) -> tuple[float, float]:
    """The domain or, where that is far wider than these modified terms, the part around them.

    Tolerances and rounding go by the axis, so terms would be lost on a domain such as 0 to 3.4e38.
    """
    left, right = variable.span
    ends = [end for term, modifier in curves for end in _reach(term, modifier)]
    first, last = max(left, min(ends)), min(right, max(ends))
    if 0 < _FAR_WIDER * (width := last - first) < right - left:
        left, right = max(left, first - width), min(right, last + width)  # room for tuning
    if not NARROWEST <= right - left <= WIDEST:
        message = f"the output {variable.name!r} is not from {NARROWEST:g} to {WIDEST:g} wide"
        raise ModelError(message, line=variable.line, hint="give it in another unit")
    return left, right


def _reach(term: Term, modifier: str) -> tuple[float, float]:
    """An interval outside which the modified term is 0."""
    shape = term.shape
    if term.complement or modifier in _LIFTING_ZERO or not isinstance(shape, Plain):
        return -math.inf, math.inf
    if isinstance(shape, Gaussian):
        reach = _GAUSSIAN_REACH * abs(shape.sigma)
        return shape.center - reach, shape.center + reach
    return shape.support
