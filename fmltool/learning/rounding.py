"""Numbers that are short enough to read."""

import math

from fmltool.model import Interval


def decimals_for(scale: float, digits: int = 3) -> int:
    """The decimal places at which a quantity of this size shows so many significant digits."""
    return digits - 1 - math.floor(math.log10(scale)) if 0 < scale < math.inf else digits


def shorten(value: float, scale: float, digits: int = 3) -> float:
    """Round a value to the precision at which `scale` has so many significant digits."""
    return round(float(value), decimals_for(scale, digits)) + 0.0  # adding 0 turns -0 into 0


def round_outwards(low: float, high: float, digits: int = 3) -> Interval:
    """A slightly wider interval with short ends. A single point gets some room on both sides."""
    if low == high:
        room = abs(low) / 2 or 1.0
        low, high = low - room, high + room
    width = high - low
    step = 10.0 ** -decimals_for(width, digits)
    left, right = shorten(low, width, digits), shorten(high, width, digits)
    return (
        left if left <= low else shorten(left - step, width, digits),
        right if right >= high else shorten(right + step, width, digits),
    )
