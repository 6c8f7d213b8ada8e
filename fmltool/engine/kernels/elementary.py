"""Elementary functions and integrals without library calls, so that loops over them vectorise.

The engine runs `model.formulas` with this `exp` and `log`, and inlines all functions of both.
"""

import math

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.model.formulas import (
    clamp,
    clipped_gaussian_area,
    clipped_gaussian_moment,
    clipped_line_area,
    clipped_line_moment,
)

Layer = tuple[float, float, float, float]
"""A height, then a line's start, degree there and slope, or a Gaussian's centre, reach and sigma.

The reach is the number of sigmas at which the curve has fallen to the height.
"""

_HALF_GAUSSIAN = (np.pi / 2) ** 0.5
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves a biased whole number in the lowest bits
_TWO_TO_52 = 0x4330000000000000
_ROOT_HALF = 0x3FE6A09E667F3BCD
_ONE = 0x3FF0000000000000

_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_LOG_SERIES = tuple(2 / power for power in range(19, 0, -2))
# (r + 4) × Mills ratio, in powers of (r − 4) / (r + 4): the Chebyshev fit for r up to 40.
_MILLS_SERIES = (
    -1.0413241870810376e-07,
    -2.7063113487015845e-07,
    5.641452602191603e-07,
    2.4023792431163813e-06,
    -1.5089077515287467e-06,
    -1.4725454558753819e-05,
    1.771896715222089e-06,
    8.804616115875015e-05,
    -4.777858359310586e-06,
    -0.0005792568072466999,
    0.0003342437734112028,
    0.004087853865868282,
    -0.008722295167881195,
    -0.018900450724170428,
    0.1513917623030753,
    -0.4675409630027294,
    0.9704095548679479,
    -1.5237709108199489,
    1.893219063308484,
)
_MILLS_HIGH, _MILLS_LOW = _MILLS_SERIES[:10], _MILLS_SERIES[10:]


def polynomial(coefficients: Floats | tuple[float, ...], x: float) -> float:
    """The highest power comes first. For a short tuple, the loop is unrolled."""
    value: float = coefficients[0]
    for index in range(1, len(coefficients)):
        value = value * x + coefficients[index]
    return value


def exp(x: float) -> float:
    """eˣ = 2ᵏ eʳ with |r| ≤ ln 2 / 2. Results too small for a normal float are 0."""
    bounded = clamp(x, -708.0, 709.0)
    rounded = bounded * 1.4426950408889634 + _ROUNDER
    k = rounded - _ROUNDER
    rest = bounded - k * _LN2_HIGH - k * _LN2_LOW
    power = np.int64(np.float64(rounded).view(np.int64) << 52).view(np.float64)
    value = polynomial(_EXP_SERIES, rest) * power
    return value if x >= -708.0 else 0.0


def log(x: float) -> float:
    """ln x = k ln 2 + 2 artanh((m − 1) / (m + 1)) with m between √½ and √2."""
    bits = np.float64(x).view(np.int64) + (_ONE - _ROOT_HALF)
    k = np.int64(bits >> 52 | _TWO_TO_52).view(np.float64) - (2.0**52 + 1023)
    mantissa = np.int64((bits & (2**52 - 1)) + _ROOT_HALF).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    value = k * _LN2_HIGH + (ratio * polynomial(_LOG_SERIES, ratio * ratio) + k * _LN2_LOW)
    return value if x > 0 else -np.inf


def whole_bell(x: float, center: float, width: float, slope: float) -> float:
    """A bell whose slope is 1, 2, 3 or 4."""
    square = ((x - center) * (1 / width)) ** 2
    power = (square * square if slope > 2 else 1.0) * (square if slope in (2, 4) else 1.0) * square
    return 1 / (1 + min(power, 1e307))


def mills_ratio(r: float) -> float:
    """The area under exp(−z² / 2) beyond r, divided by the height at r."""
    scale = 1 / (min(r, 40.0) + 4)
    x = 1 - 8 * scale  # Horner's rule in two parts, as LLVM does not unroll all 19 terms
    return polynomial((polynomial(_MILLS_HIGH, x), *_MILLS_LOW), x) * scale


def degree_at(gaussian: bool, layer: Layer, y: float) -> float:
    """The degree of a layer's term."""
    if gaussian:
        z = (y - layer[1]) * (1 / layer[3])
        return exp(-0.5 * z * z)
    return max(0.0, layer[2] + layer[3] * (y - layer[1]))


def plateau(gaussian: bool, scaled: bool, layer: Layer) -> tuple[float, float]:
    """The ends of the part on which a layer is highest. For a line, one or both are far away."""
    height, anchor, level, slope = layer
    if gaussian:
        half = 0.0 if scaled else level * slope
        return anchor - half, anchor + half
    corner = anchor + (np.inf if scaled else height - level) * (1 / slope)
    return corner if slope > 0 else -np.inf, corner if slope < 0 else np.inf


def measure(
    gaussian: bool, scaled: bool, layer: Layer, left: float, right: float
) -> tuple[float, float]:
    """The area and moment of a piece."""
    height, anchor, reach, slope = layer
    clip, scale = (1.0, height) if scaled else (height, 1.0)
    first, last = degree_at(gaussian, layer, left), degree_at(gaussian, layer, right)
    if not gaussian:
        line = max(first, last), min(min(first, last), clip), right - left
        run = min(1 / abs(slope), 1e300)
        area, moment = clipped_line_area(clip, *line, run), clipped_line_moment(clip, *line, run)
        top, way = (left, 1 / 3) if slope < 0 else (right, -1 / 3)
        return scale * 0.5 * area, scale * 0.5 * (top * area + way * moment)
    sigma, reach = slope, 0.0 if scaled else reach
    u, v = (left - anchor) * (1 / sigma), (right - anchor) * (1 / sigma)
    u_tail, v_tail = first * mills_ratio(abs(u)), last * mills_ratio(abs(v))
    corner = clip, reach, clip * mills_ratio(reach)
    after = _side(corner, (u, first, u_tail), (v, last, v_tail))
    before = _side(corner, (-v, last, v_tail), (-u, first, u_tail))
    area, moment = after[0] + before[0], after[1] - before[1]
    return scale * sigma * area, scale * sigma * (anchor * area + sigma * moment)


def _side(
    corner: tuple[float, float, float],
    start: tuple[float, float, float],
    end: tuple[float, float, float],
) -> tuple[float, float]:
    """Area and moment of a clipped exp(−z² / 2) over z > 0. An end is its z, degree and tail."""
    height, reach, tail = corner
    near, near_degree, near_tail = start if start[0] > 0 else (0.0, 1.0, _HALF_GAUSSIAN)
    far, far_degree, far_tail = end if end[0] > 0 else (0.0, 1.0, _HALF_GAUSSIAN)
    z, tail = clamp(reach, near, far), near_tail if reach <= near else max(tail, far_tail)
    area = clipped_gaussian_area(height, near, z, tail, far_tail)
    return area, clipped_gaussian_moment(height, near, z, near_degree, far_degree)
