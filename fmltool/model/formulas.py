"""Every shape, hedge, norm and closed form, as a pure function on floats.

The engine compiles these into its loops, and other languages can be printed from their syntax
trees. So they keep to a subset of Python: assignments, arithmetic, comparisons, conditional
expressions, `min`, `max`, `abs`, `exp`, `log`, `sqrt`, and calls of each other. For valid
parameters, none divides by 0 or overflows. They are written so that tiny degrees survive rounding.
"""

from collections.abc import Callable
from math import exp, log, sqrt

from fmltool.model.operators import Modifier, SNorm, TNorm

Formula = Callable[..., float]

LARGEST_EXPONENT = 709.0
SLIGHTLY_PEAK = 0.5807904594866827  # the greatest value of min(m^1.25, 1 − m²)


def clamp(x: float, low: float, high: float) -> float:
    return min(max(x, low), high)


def difference(a: float, b: float) -> float:
    return a - b


# Shapes: the degree at x.


def trapezoid(x: float, left: float, top_left: float, top_right: float, right: float) -> float:
    from_foot = max(0.0, x - left if x < top_left else right - x)
    run = top_left - left if x < top_left else right - top_right
    edge = from_foot / (run if run > 0 else 1.0)
    return 1.0 if top_left <= x <= top_right else edge


def triangle(x: float, left: float, peak: float, right: float) -> float:
    return trapezoid(x, left, peak, peak, right)


def rectangle(x: float, start: float, end: float) -> float:
    return 1.0 if start <= x <= end else 0.0


def singleton(x: float, position: float) -> float:
    return 1.0 if x == position else 0.0


def rising_ramp(x: float, start: float, end: float) -> float:
    return 0.0 if x <= start else 1.0 if x >= end else (x - start) / (end - start)


def falling_ramp(x: float, start: float, end: float) -> float:
    return 1 - rising_ramp(x, start, end)


def s_curve(x: float, start: float, end: float) -> float:
    return intensify(rising_ramp(x, start, end))


def z_curve(x: float, start: float, end: float) -> float:
    return 1 - s_curve(x, start, end)


def pi_curve(x: float, foot: float, peak: float) -> float:
    return intensify(triangle(x, foot, peak, 2 * peak - foot))


def log_gaussian(distance: float, sigma: float) -> float:
    z = distance * (1 / sigma)  # so that a loop divides only once
    return -0.5 * z * z


def gaussian(x: float, center: float, sigma: float) -> float:
    return exp(log_gaussian(x - center, sigma))


def rising_gaussian(x: float, center: float, sigma: float) -> float:
    return gaussian(min(x, center), center, sigma)


def falling_gaussian(x: float, center: float, sigma: float) -> float:
    return gaussian(max(x, center), center, sigma)


def bell(x: float, center: float, width: float, slope: float) -> float:
    z = abs((x - center) / width)
    return 1 / (1 + exp(min(2 * slope * log(z), LARGEST_EXPONENT))) if z > 0 else 1.0


def sigmoid(x: float, center: float, slope: float) -> float:
    return 1 / (1 + exp(min(slope * (center - x), LARGEST_EXPONENT)))


def line(x: float, left: float, first: float, right: float, last: float) -> float:
    """Between two points of a point set. A vertical edge takes the higher degree."""
    share = rising_ramp(x, left, right)
    return first * (1 - share) + last * share if left < right else max(first, last)


def hermite_bulge(share: float, rise: float, leaving: float, arriving: float) -> float:
    """What a cubic adds to that line. Its two tangents are per unit of the share of the way."""
    return share * (1 - share) * ((1 - share) * (leaving - rise) - share * (arriving - rise))


def log_logistic(t: float) -> float:
    """log(1 / (1 + exp(−t))), which stays exact where that degree underflows."""
    return min(t, 0.0) - log(1 + exp(-abs(t)))


def log_bell(x: float, center: float, width: float, slope: float) -> float:
    z = abs((x - center) / width)
    return log_logistic(-2 * slope * log(z)) if z > 0 else 0.0


def log_sigmoid(x: float, center: float, slope: float) -> float:
    return log_logistic(slope * (x - center))


# Inverses of the monotonic shapes, for Tsukamoto outputs: the x that has this degree.


def rising_ramp_inverse(degree: float, start: float, end: float) -> float:
    return start + degree * (end - start) if start < end else start


def falling_ramp_inverse(degree: float, start: float, end: float) -> float:
    return end - degree * (end - start) if start < end else start


def s_curve_inverse(degree: float, start: float, end: float) -> float:
    return rising_ramp_inverse(seldom(degree), start, end)


def z_curve_inverse(degree: float, start: float, end: float) -> float:
    return falling_ramp_inverse(seldom(degree), start, end)


def rising_gaussian_inverse(log_degree: float, center: float, sigma: float) -> float:
    return center - abs(sigma) * sqrt(-2 * log_degree)


def falling_gaussian_inverse(log_degree: float, center: float, sigma: float) -> float:
    return center + abs(sigma) * sqrt(-2 * log_degree)


# Hedges of a degree m. Three also take x, or the height or position of their term's peak.


def complement(m: float) -> float:
    return 1 - m


def anything(_m: float) -> float:
    return 1.0


def very(m: float) -> float:
    return m * m


def extremely(m: float) -> float:
    return m * m * m


def plus(m: float) -> float:
    return m * sqrt(sqrt(m))


def somewhat(m: float) -> float:
    return sqrt(m)


def more_or_less(m: float) -> float:
    return exp(log(m) / 3) if m > 0 else 0.0


def intensify(m: float) -> float:
    return 2 * m * m if m <= 0.5 else 1 - 2 * (1 - m) * (1 - m)


def seldom(m: float) -> float:
    """The inverse of `intensify`."""
    root = sqrt(min(m, 1 - m) / 2)
    return root if m <= 0.5 else 1 - root


def slightly(m: float) -> float:
    return intensify(min(plus(m), 1 - very(m)) / SLIGHTLY_PEAK)


def normalized(m: float, height: float) -> float:
    return min(1.0, m / height) if height > 0 else 0.0


def above(m: float, x: float, peak: float) -> float:
    return 1 - m if x > peak else 0.0


def below(m: float, x: float, peak: float) -> float:
    return 1 - m if x < peak else 0.0


HEDGES: dict[str, Formula] = {
    Modifier.NOT: complement,
    Modifier.ANY: anything,
    Modifier.VERY: very,
    Modifier.EXTREMELY: extremely,
    Modifier.PLUS: plus,
    Modifier.SOMEWHAT: somewhat,
    Modifier.MORE_OR_LESS: more_or_less,
    Modifier.INTENSIFY: intensify,
    Modifier.SELDOM: seldom,
    Modifier.SLIGHTLY: slightly,
    Modifier.NORM: normalized,
    Modifier.ABOVE: above,
    Modifier.BELOW: below,
}


# T-norms and s-norms of the degrees p and q.


def minimum(p: float, q: float) -> float:
    return min(p, q)


def product(p: float, q: float) -> float:
    return p * q


def bounded_difference(p: float, q: float) -> float:
    return max(0.0, min(p, q) - (1 - max(p, q)))


def drastic_product(p: float, q: float) -> float:
    return min(p, q) if max(p, q) == 1 else 0.0


def einstein_product(p: float, q: float) -> float:
    return p * q / (2 - probabilistic_sum(p, q))


def hamacher_product(p: float, q: float) -> float:
    either = probabilistic_sum(p, q)
    return min(p, q) * (max(p, q) / either) if either > 0 else 0.0


def nilpotent_minimum(p: float, q: float) -> float:
    return min(p, q) if p + q > 1 or max(p, q) == 1 else 0.0


def maximum(p: float, q: float) -> float:
    return max(p, q)


def probabilistic_sum(p: float, q: float) -> float:
    """p + q − pq, which is exactly 1 if either is."""
    return max(p, q) + min(p, q) * (1 - max(p, q))


def bounded_sum(p: float, q: float) -> float:
    return min(1.0, p + q)


def drastic_sum(p: float, q: float) -> float:
    return max(p, q) if min(p, q) == 0 else 1.0


def einstein_sum(p: float, q: float) -> float:
    return min(1.0, (p + q) / (1 + p * q))


def hamacher_sum(p: float, q: float) -> float:
    """(p + q − 2pq) / (1 − pq), without cancelling near 1."""
    one = p * (1 - q) + q * (1 - p)
    neither = (1 - p) * (1 - q)
    return one / (one + neither) if neither > 0 else 1.0


def nilpotent_maximum(p: float, q: float) -> float:
    return max(p, q) if p + q < 1 else 1.0


def unbounded_sum(p: float, q: float) -> float:
    return p + q


NORMS: dict[str, Formula] = {
    TNorm.MIN: minimum,
    TNorm.PROD: product,
    TNorm.BDIF: bounded_difference,
    TNorm.DRP: drastic_product,
    TNorm.EPROD: einstein_product,
    TNorm.HPROD: hamacher_product,
    TNorm.NILMIN: nilpotent_minimum,
    SNorm.MAX: maximum,
    SNorm.PROBOR: probabilistic_sum,
    SNorm.BSUM: bounded_sum,
    SNorm.DRS: drastic_sum,
    SNorm.ESUM: einstein_sum,
    SNorm.HSUM: hamacher_sum,
    SNorm.NILMAX: nilpotent_maximum,
    SNorm.SUM: unbounded_sum,
    SNorm.NSUM: bounded_sum,
}


# Closed forms for defuzzifying.


def weighted_average(weighted_sum: float, weight: float) -> float:
    return weighted_sum / weight if weight > 0 else 0.0


def clipped_line_area(height: float, high: float, low: float, length: float, run: float) -> float:
    """Twice the area under a line that falls from high to low, clipped at a height.

    `run` is length / (high − low), or any huge number for a level line.
    """
    flat = clamp((high - height) * run, 0.0, length)
    return 2 * height * flat + (clamp(height, low, high) + low) * (length - flat)


def clipped_line_moment(height: float, high: float, low: float, length: float, run: float) -> float:
    """Six times the moment of that area about the line's high end."""
    flat = clamp((high - height) * run, 0.0, length)
    sloped = clamp(height, low, high) * (2 * flat + length) + low * (flat + 2 * length)
    return 3 * height * flat * flat + (length - flat) * sloped


def clipped_gaussian_area(
    height: float, near: float, corner: float, corner_tail: float, far_tail: float
) -> float:
    """The area under exp(−z² / 2) from near to far, clipped at a height up to z = corner.

    A tail is the area under the whole curve beyond that z.
    """
    return height * (corner - near) + (corner_tail - far_tail)


def clipped_gaussian_moment(
    height: float, near: float, corner: float, near_degree: float, far_degree: float
) -> float:
    """The moment of that area about z = 0."""
    flat = height * (corner - near)
    return 0.5 * flat * (corner + near) + (clamp(height, far_degree, near_degree) - far_degree)


def parabola_area(first: float, middle: float, last: float, width: float) -> float:
    """Simpson's rule. It is exact for a scaled piece of a straight, S, Z or pi term."""
    return (first + 4 * middle + last) * width / 6


def parabola_moment(first: float, last: float, width: float) -> float:
    """The moment of that area about its middle."""
    return (last - first) * width * width / 12
