"""Names for the terms of a partition, and domains and numbers that are short enough to read."""

import math

from fmltool.common.arrays import Floats
from fmltool.model import Interval

_IRREGULAR = {1: ("any",), 4: ("low", "medium", "high", "very_high")}
_GRADES_OF_LOW = {
    1: ("low",),
    2: ("very_low", "low"),
    3: ("very_low", "low", "fairly_low"),
    4: ("extremely_low", "very_low", "low", "fairly_low"),
    5: ("extremely_low", "very_low", "low", "fairly_low", "slightly_low"),
}


def term_names(count: int) -> tuple[str, ...]:
    """Names for so many terms from left to right: low, medium, high and their grades."""
    if count in _IRREGULAR:
        return _IRREGULAR[count]
    if count // 2 not in _GRADES_OF_LOW:
        return tuple(f"level_{number + 1}" for number in range(count))
    lows = _GRADES_OF_LOW[count // 2]
    highs = (name.replace("low", "high") for name in reversed(lows))
    return (*lows, *["medium"] * (count % 2), *highs)


def domain_of(values: Floats, margin: float = 0.0) -> Interval:
    """An interval with short ends that holds the values and `margin` of their range each side."""
    low, high = float(values.min()), float(values.max())
    return round_outwards(low - margin * (high - low), high + margin * (high - low))


def decimals_for(scale: float, digits: int = 3) -> int:
    """The decimal places at which a quantity of this size shows so many significant digits."""
    return digits - 1 - math.floor(math.log10(scale)) if 0 < scale < math.inf else digits


def shorten(value: float, scale: float, digits: int = 3) -> float:
    """Round a value to the precision at which `scale` has so many significant digits."""
    return round(float(value), decimals_for(scale, digits)) + 0.0  # adding 0 turns -0 into 0


def round_outwards(low: float, high: float, digits: int = 3) -> Interval:
    """A slightly wider interval with short ends. A single point gets some margin on both sides."""
    if low == high:
        margin = abs(low) / 2 or 1.0
        low, high = low - margin, high + margin
    width = high - low
    step = 10.0 ** -decimals_for(width, digits)
    left, right = shorten(low, width, digits), shorten(high, width, digits)
    return (
        left if left <= low else shorten(left - step, width, digits),
        right if right >= high else shorten(right + step, width, digits),
    )
