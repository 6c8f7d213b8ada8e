"""The faults that one keyword or one shape can have by itself."""

import math
from collections.abc import Iterator
from enum import StrEnum
from functools import cache
from itertools import pairwise

from fmltool.errors import Diagnostic, did_you_mean, error, warning
from fmltool.model.operators import CUSTOM_PREFIX, Inference, SNorm, TNorm
from fmltool.model.shapes import (
    CustomShape,
    Gaussian,
    Interpolation,
    Parametric,
    PointSet,
    Role,
    Shape,
)
from fmltool.model.variables import AxisVariable, Term, TsukamotoVariable

MOST_LAGRANGE_POINTS = 100
"""A polynomial through more points is only noise, and takes long to compute."""

_KEYWORD_TITLES = {TNorm: "t-norm", SNorm: "s-norm", Inference: "kind of rule base"}


@cache
def _words(known: type[StrEnum]) -> frozenset[str]:
    return frozenset(known)


def keyword_faults(
    word: str, known: type[StrEnum], line: int | None, *, custom: bool = True
) -> list[Diagnostic]:
    """A word must be one of `known` or, where `custom` allows it, another tool's label."""
    if word in _words(known):
        return []
    what = _KEYWORD_TITLES.get(known, known.__name__.lower())
    if custom and _is_custom_label(word):
        return [_custom_label(f"the {what} {word}", line)]
    standard = [str(each) for each in known if not each.startswith(CUSTOM_PREFIX)]
    hint = did_you_mean(str(word)[:80], standard) or f"use one of {', '.join(standard)}"
    return [error("unknown-keyword", f"{str(word)!r} is no {what}", line, hint)]


def _is_custom_label(word: str) -> bool:
    return str(word).startswith(CUSTOM_PREFIX) and word.isprintable() and " " not in word


def _custom_label(what: str, line: int | None) -> Diagnostic:
    message = f"{what} belongs to another tool: it can be kept, but not evaluated"
    return warning("custom-label", message, line, "use one that fmltool knows")


def term_faults(term: Term, variable: AxisVariable) -> Iterator[Diagnostic]:
    shape, line = term.shape, term.line
    monotonic = isinstance(variable, TsukamotoVariable)
    if not monotonic and _is_sound_gaussian(shape):
        return  # trained systems have tens of thousands of these
    title = f"term {term.name!r} of {variable.name!r}"
    if isinstance(shape, CustomShape):
        if _is_custom_label(shape.name):
            yield _custom_label(f"the shape {shape.name} of {title}", line)
        else:
            message = f"{shape.name!r} is no name for a custom shape"
            yield error("unknown-keyword", message, line, f"begin it with {CUSTOM_PREFIX}")
    elif isinstance(shape, PointSet):
        yield from _point_set_faults(shape, title, line, monotonic=monotonic)
    elif monotonic and not (isinstance(shape, Parametric) and shape.inverse):
        message = f"{title} has a shape that a Tsukamoto output cannot invert"
        hint = "use a left, right, s or z shape, or a monotonic point set"
        yield error("not-monotonic", message, line, hint)
    elif isinstance(shape, Parametric):
        yield from _parameter_faults(shape, title, line)


def _is_sound_gaussian(shape: Shape) -> bool:
    return (
        isinstance(shape, Gaussian) and 0 < shape.sigma < math.inf and math.isfinite(shape.center)
    )


def _parameter_faults(shape: Parametric, title: str, line: int | None) -> Iterator[Diagnostic]:
    values = shape.parameters
    widths = [value for value, role in zip(values, shape.roles, strict=True) if role == Role.WIDTH]
    if not all(map(math.isfinite, values)):
        yield error("bad-parameter", shape.described(title), line, "give finite numbers")
    elif 0 in widths:
        yield error("bad-parameter", f"{title} has a width of 0", line, "give it a positive width")
    elif fault := shape.fault(title, line):
        yield fault
    elif any(width < 0 for width in widths):
        message = f"{title} has the negative width {widths[0]:g}; its magnitude is used"
        yield warning("negative-width", message, line, "remove the sign")


def _point_set_faults(
    shape: PointSet, title: str, line: int | None, *, monotonic: bool
) -> Iterator[Diagnostic]:
    def fault(cause: str, hint: str) -> Diagnostic:
        return error("bad-point-set", f"{title} {cause}", line, hint)

    if not shape.points or not all(math.isfinite(v) for point in shape.points for v in point):
        yield fault("needs points, all of them finite", "give each <point> an x and a y")
        return
    method, count = shape.interpolation, len(shape.points)
    curved = [Interpolation.CUBIC] if monotonic else [Interpolation.LAGRANGE, Interpolation.SPLINE]
    if method not in _words(Interpolation):
        yield from keyword_faults(method, Interpolation, line, custom=False)
    elif method not in (Interpolation.LINEAR, *curved):
        yield fault(f"cannot have {method} interpolation", f"use linear or {' or '.join(curved)}")
    elif not shape.linear and len(set(shape.positions)) < count:
        yield fault(f"repeats an x, which {method} interpolation cannot pass", "use linear")
    elif not shape.linear and method == Interpolation.SPLINE and shape.degree != 3:
        yield fault(f"is a spline of degree {shape.degree}", "use degree 1 or 3")
    elif method == Interpolation.LAGRANGE and count > MOST_LAGRANGE_POINTS:
        yield fault(f"is a polynomial through over {MOST_LAGRANGE_POINTS} points", "use a spline")
    degrees = [y for _, y in shape.sorted_points]
    if monotonic and len({a < b for a, b in pairwise(degrees) if a != b}) != 1:
        message = f"{title} must only rise or only fall"
        yield error("not-monotonic", message, line, "correct its points; the two ends must differ")
