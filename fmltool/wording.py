"""Numbers and lists as they stand in messages and reports."""

import math
import re
from collections.abc import Iterable, Sequence

UNRECOGNISED = "unrecognised"
"""In place of a label, for a row in which a classifier finds no class."""

# What a terminal would obey, and what reorders the text around it.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def listed(items: Iterable[str], most: int | None = None, *, last: str = "") -> str:
    """`a, b, c`, or `a, b and 5 more`. The word `last` gives `a, b or c` and `a, b or 5 more`."""
    parts = list(items)
    if most is not None and len(parts) > most:
        parts[most:], last = [f"{len(parts) - most:,} more"], last or "and"
    if last and len(parts) > 1:
        return f"{', '.join(parts[:-1])} {last} {parts[-1]}"
    return ", ".join(parts)


def quoted(names: Iterable[str], most: int | None = None, *, last: str = "") -> str:
    """Like `listed`, with each name in quotes."""
    return listed(map(repr, names), most, last=last)


def abridged(items: Sequence[str], most: int | None, joint: str = ", ") -> str:
    """A list outside a sentence: `a AND b AND … 5 more`."""
    if most is None or len(items) <= most:
        return joint.join(items)
    return joint.join([*items[:most], f"… {len(items) - most:,} more"])


def exactly(value: float) -> str:
    """The shortest text that reads back as the same number."""
    return repr(float(value) + 0.0).removesuffix(".0")


def number(value: float, digits: int = 6) -> str:
    """A number for people: few digits, and no exponent for everyday sizes."""
    if 10**digits <= abs(value) < 1e12:
        return f"{value:.0f}"
    return f"{value + 0.0:.{digits}g}"  # adding 0 turns −0 into 0


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def finite_or_none(value: object) -> object:
    """JSON has no NaN and no infinity."""
    return None if isinstance(value, float) and not math.isfinite(value) else value


def printable(text: str) -> str:
    """The text, with control characters spelled out."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)
