"""Text: numbers and lists as they stand in messages, and comparing and choosing names."""

import math
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

UNRECOGNISED = "unrecognised"
"""In place of a label, for a row in which a classifier finds no class."""

# What a terminal would obey, and what reorders the text around it.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def is_watched() -> bool:
    """Whether someone sees progress on standard error: on a terminal, or in a notebook."""
    return bool(sys.stderr and (sys.stderr.isatty() or "ipykernel" in sys.modules))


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


def single_spaced(name: str) -> str:
    """A name as FML compares it: trimmed, with single blanks."""
    return " ".join(name.split())


def folded(name: str) -> str:
    """A name without its case, its stray blanks and the form in which its accents are stored."""
    return single_spaced(unicodedata.normalize("NFKC", name.replace("\ufeff", "")).casefold())


def natural_order(name: str) -> tuple[str, str]:
    """A key that sorts game2 before game10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name


class UniqueNames:
    """Hands out names that differ from all before. Names with the same `key` count as one."""

    def __init__(self, taken: Iterable[str] = (), key: Callable[[str], str] = str) -> None:
        self._key = key
        self._taken = set(map(key, taken))
        self._tries: Counter[str] = Counter()

    def claim(self, wanted: str) -> str:
        """The wanted name or, if that is taken, the first free one of `name_2`, `name_3`, …"""
        name = wanted
        while self._key(name) in self._taken:
            self._tries[wanted] += 1
            name = f"{wanted}_{self._tries[wanted] + 1}"
        self._taken.add(self._key(name))
        return name
