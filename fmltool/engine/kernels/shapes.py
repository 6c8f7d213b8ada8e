"""The membership functions, and the inverses that Tsukamoto systems need."""

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.compiling import formula, kernel
from fmltool.engine.kernels.elementary import clamp, exp, log
from fmltool.engine.program import Curve


@formula
def intensify(u: float) -> float:
    return 2 * u * u if u <= 0.5 else 1 - 2 * (1 - u) * (1 - u)


@formula
def relax(u: float) -> float:
    """The inverse of `intensify`."""
    root: float = np.sqrt(min(u, 1 - u) / 2)
    return root if u <= 0.5 else 1 - root


@formula
def ramp(x: float, start: float, end: float) -> float:
    return clamp((x - start) / max(end - start, 0.0), 0.0, 1.0) if x > start else 0.0


@formula
def trapezoid(x: float, a: float, b: float, c: float, d: float) -> float:
    rising = x < b
    edge = (x - a if rising else d - x) / (b - a if rising else d - c)
    return 1.0 if (x >= b) & (x <= c) else max(0.0, edge)


@kernel
def gaussian_reach(kind: int) -> tuple[float, float]:
    """The distances from the centre between which the curve is not held at 1."""
    return (
        0.0 if kind == Curve.FALLING_GAUSSIAN else -np.inf,
        0.0 if kind == Curve.RISING_GAUSSIAN else np.inf,
    )


@formula
def log_gaussian(distance: float, inverse_sigma: float) -> float:
    z = distance * inverse_sigma
    return -0.5 * z * z


@kernel
def write_shape(kind: int, n: Floats, points: int, x: Floats, out: Floats, count: int) -> None:
    """The degrees at x of the shape with the parameters n."""
    a = n[0]
    b = a if kind == Curve.SINGLETON else n[1]
    if kind <= Curve.SINGLETON:
        if kind == Curve.TRAPEZOID:
            c, d = n[2], n[3]
        elif kind == Curve.TRIANGLE:
            c, d = b, n[2]
        else:
            b, c, d = a, b, b
        for row in range(count):
            out[row] = trapezoid(x[row], a, b, c, d)
    elif kind <= Curve.Z:
        curved, falling = kind >= Curve.S, kind == Curve.FALLING_RAMP or kind == Curve.Z
        for row in range(count):
            rise = ramp(x[row], a, b)
            rise = intensify(rise) if curved else rise
            out[row] = 1 - rise if falling else rise
    elif kind == Curve.PI:
        for row in range(count):
            out[row] = intensify(trapezoid(x[row], a, b, b, 2 * b - a))
    elif kind <= Curve.FALLING_GAUSSIAN:
        low, high = gaussian_reach(kind)
        for row in range(count):
            out[row] = exp(log_gaussian(clamp(x[row] - a, low, high), 1 / b))
    elif kind == Curve.BELL:
        power = 2 * n[2]
        for row in range(count):
            out[row] = 1 / (1 + exp(power * log(abs((x[row] - a) / b))))
    elif kind == Curve.SIGMOID:
        for row in range(count):
            out[row] = 1 / (1 + exp(b * (a - x[row])))
    else:
        for row in range(count):
            out[row] = clamp(interpolate(kind, n, points, x[row]), 0.0, 1.0)


@kernel
def interpolate(kind: int, n: Floats, points: int, x: float) -> float:
    """n holds the points' xs, their ys, and then tangents or barycentric weights."""
    xs, ys, extra = n, n[points:], n[2 * points :]
    after, size = 0, points  # becomes the first point at or beyond x
    while size > 1:
        after += size // 2 if xs[after + size // 2] < x else 0
        size -= size // 2
    after += xs[after] < x
    value: float = ys[min(after, points - 1)]
    if after < points and xs[after] == x:
        while after < points and xs[after] == x:  # a vertical edge takes its highest degree
            value = max(value, ys[after])
            after += 1
    elif 0 < after < points and kind == Curve.LAGRANGE:
        weighted, total, nearest = 0.0, 0.0, min(x - xs[after - 1], xs[after] - x)
        for point in range(points):
            weight = extra[point] * (nearest / (x - xs[point]))
            weighted += weight * ys[point]
            total += weight
        value = weighted / total
    elif 0 < after < points:
        width, rise = xs[after] - xs[after - 1], ys[after] - ys[after - 1]
        u = (x - xs[after - 1]) / width
        value = ys[after - 1] + u * rise
        if kind == Curve.HERMITE:
            leaving, arriving = extra[after - 1] * width - rise, extra[after] * width - rise
            value += u * (1 - u) * ((1 - u) * leaving - u * arriving)
    return value


@kernel
def invert(
    kind: int, n: Floats, points: int, complement: bool, strength: float, shortfall: float
) -> float:
    """Where a monotonic term has the degree strength × exp(shortfall). It can be infinite."""
    if kind >= Curve.LINES:
        return _invert_points(kind, n, points, complement, strength)
    degree = 1 - strength if complement else strength
    a: float = n[0]
    b: float = n[1]
    if kind >= Curve.GAUSSIAN:
        distance: float = abs(b) * np.sqrt(-2 * (log(degree) + (0.0 if complement else shortfall)))
        return a - distance if kind == Curve.RISING_GAUSSIAN else a + distance
    if a >= b:
        return a
    travelled = (relax(degree) if kind >= Curve.S else degree) * (b - a)
    return a + travelled if kind == Curve.RISING_RAMP or kind == Curve.S else b - travelled


@kernel
def _invert_points(kind: int, n: Floats, points: int, complement: bool, strength: float) -> float:
    """The edge of the stretch between the end points on which the term reaches the strength."""
    xs, ys = n, n[points:]
    sign = -1.0 if complement else 1.0
    rising = sign * ys[points - 1] > sign * ys[0]
    at, step = (0, 1) if rising else (points - 1, -1)
    level = min(sign * (1 - strength if complement else strength), sign * ys[points - 1 - at])
    if sign * ys[at] >= level:
        return float(xs[at])
    while sign * ys[at + step] < level:
        at += step
    short: float = xs[at]
    reached: float = xs[at + step]
    if kind == Curve.LINES or sign * ys[at + step] == level:
        share: float = (sign * level - ys[at]) / (ys[at + step] - ys[at])
        return short + share * (reached - short)
    for _ in range(50):
        middle = (short + reached) / 2
        if sign * interpolate(kind, n, points, middle) < level:
            short = middle
        else:
            reached = middle
    return reached
