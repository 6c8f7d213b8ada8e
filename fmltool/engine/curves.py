"""Which formula computes a shape, and from which numbers."""

from typing import NamedTuple

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.program import Curve
from fmltool.engine.tape import Numbers
from fmltool.errors import ModelError
from fmltool.model import AxisVariable, CustomShape, Interpolation, PointSet, Role, Term, shapes

_CURVES: dict[type, Curve] = {
    shapes.Trapezoid: Curve.TRAPEZOID,
    shapes.Triangle: Curve.TRIANGLE,
    shapes.Rectangle: Curve.RECTANGLE,
    shapes.Singleton: Curve.SINGLETON,
    shapes.RisingRamp: Curve.RISING_RAMP,
    shapes.FallingRamp: Curve.FALLING_RAMP,
    shapes.SCurve: Curve.S,
    shapes.ZCurve: Curve.Z,
    shapes.PiCurve: Curve.PI,
    shapes.Gaussian: Curve.GAUSSIAN,
    shapes.RisingGaussian: Curve.RISING_GAUSSIAN,
    shapes.FallingGaussian: Curve.FALLING_GAUSSIAN,
    shapes.Bell: Curve.BELL,
    shapes.Sigmoid: Curve.SIGMOID,
}
GAUSSIANS = (shapes.Gaussian, shapes.RisingGaussian, shapes.FallingGaussian)


class Placed(NamedTuple):
    """A term's formula, and where its parameters are."""

    kind: Curve
    address: int
    points: int = 0


def place(numbers: Numbers, variable: AxisVariable, term: Term) -> Placed:
    """Put the parameters of a term that is not circular among the numbers, once."""
    shape, key = term.shape, (variable.name, term.name)
    if isinstance(shape, CustomShape | shapes.Circular):
        name = getattr(shape, "name", "circularDefinition")
        title = f"term {term.name!r} of {variable.name!r}"
        message = f"the shape {name!r} of {title} cannot be evaluated"
        raise ModelError(message, line=term.line, hint="use a standard shape or a point set")
    if key not in numbers.terms:
        values = _coordinates(shape).ravel() if isinstance(shape, PointSet) else shape.parameters
        start = numbers.add(*values)
        numbers.terms[key] = slice(start, start + len(values))
        if isinstance(shape, PointSet) and not shape.linear:
            numbers.add_derived(variable, lambda tuned: _interpolation_aids(tuned.term(key[1])))
    address = numbers.terms[key].start
    if not isinstance(shape, PointSet):
        return Placed(_CURVES[type(shape)], address)
    curved = Curve.LAGRANGE if shape.interpolation == Interpolation.LAGRANGE else Curve.HERMITE
    return Placed(Curve.LINES if shape.linear else curved, address, len(shape.points))


def knot_addresses(numbers: Numbers, variable: AxisVariable, term: Term) -> list[int]:
    """The addresses of the positions at which a term's formula changes, or it turns."""
    _, address, points = place(numbers, variable, term)
    roles = getattr(term.shape, "roles", (Role.POSITION,) * points)
    return [address + index for index, role in enumerate(roles) if role == Role.POSITION]


def _coordinates(shape: PointSet) -> Floats:
    return np.array(shape.sorted_points, dtype=float).T


def _interpolation_aids(term: Term) -> Floats:
    """Barycentric weights for a polynomial, or the tangents of a piecewise cubic."""
    shape = term.shape
    assert isinstance(shape, PointSet)
    xs, ys = _coordinates(shape)
    if shape.interpolation == Interpolation.LAGRANGE:
        distances = (xs[:, None] - xs) * 4 / np.ptp(xs)  # scaled so that the products stay in range
        weights: Floats = 1 / (distances + np.eye(len(xs))).prod(axis=1)
        return weights
    if shape.interpolation == Interpolation.CUBIC:
        return _monotonic_tangents(np.diff(ys) / np.diff(xs))
    if shape.degree != 3:
        message = f"the spline {term.name!r} has degree {shape.degree}, which is not supported"
        raise ModelError(message, line=term.line, hint="use degree 1 or 3")
    from scipy.interpolate import CubicSpline

    return np.asarray(CubicSpline(xs, ys, bc_type="natural")(xs, 1))


def _monotonic_tangents(slopes: Floats) -> Floats:
    before, after = abs(slopes[:-1]), abs(slopes[1:])
    inner = np.minimum((before + after) / 2, 3 * np.minimum(before, after))
    return np.concatenate([slopes[:1], np.sign(slopes.sum()) * inner, slopes[-1:]])
