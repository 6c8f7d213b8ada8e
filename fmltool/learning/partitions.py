"""Initial fuzzy partitions of a domain, with parameters that are short enough to read."""

import math
from collections.abc import Sequence

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.model import Interval, Term, Trapezoid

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


def even_peaks(domain: Interval, count: int) -> list[float]:
    """Short, evenly spaced positions from one end of the domain to the other."""
    return _shortened(np.linspace(*domain, count), domain)


def peaks_among(values: Floats, domain: Interval, count: int) -> list[float]:
    """Positions from end to end that lie closer together where the values are dense."""
    quantiles = np.quantile(values, np.linspace(0, 1, count))
    # The even share keeps the peaks apart where many values are equal.
    return _shortened(0.7 * quantiles + 0.3 * np.linspace(*domain, count), domain)


def partition(peaks: Sequence[float]) -> tuple[Term, ...]:
    """Named terms whose degrees add up to 1 from the first peak to the last.

    They are trapezoids that begin as triangles, with a top that tuning can widen.
    """
    feet = zip((peaks[0], *peaks[:-1]), peaks, (*peaks[1:], peaks[-1]), strict=True)
    shapes = (Trapezoid(left, peak, peak, right) for left, peak, right in feet)
    return tuple(map(Term, term_names(len(peaks)), shapes))


def _shortened(peaks: Floats, domain: Interval) -> list[float]:
    left, right = domain
    spacing = (right - left) / len(peaks)
    return [left, *(shorten(peak, spacing) for peak in peaks[1:-1]), right]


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
