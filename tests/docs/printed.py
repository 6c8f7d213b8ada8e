"""Whether what an example printed is what its page shows.

Blanks may differ in number. A line of only `…` stands for any lines, and `…` or `...` within a line
for any text. A duration matches any other. A decimal may be the real number rounded and, if it has
three digits or more, be off by one in the last of them.
"""

import math
import re
from decimal import Decimal
from functools import cache

NUMBER = r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
DURATION = rf"{NUMBER} ?(?:µs|ms|s|seconds?|min)\b"
TOKEN = re.compile(rf"({DURATION}|{NUMBER}\.\.\.|{NUMBER}|…|\.\.\.)")


def matches(shown, printed):
    wanted, found = (
        [" ".join(line.split()) for line in text.strip().splitlines()] for text in (shown, printed)
    )

    @cache
    def rest_matches(i, j):
        if i == len(wanted):
            return j == len(found)
        if wanted[i] == "…":
            return any(rest_matches(i + 1, k) for k in range(j, len(found) + 1))
        return j < len(found) and line_matches(wanted[i], found[j]) and rest_matches(i + 1, j + 1)

    return rest_matches(0, 0)


def line_matches(shown, printed):
    pattern, numbers = "", []
    for token in TOKEN.split(shown):
        if token in ("…", "..."):
            pattern += ".*"
        elif re.fullmatch(DURATION, token):
            pattern += DURATION
        elif re.fullmatch(NUMBER, token):
            pattern += f"({NUMBER})"
            numbers.append(token)
        else:
            pattern += re.escape(token).replace(re.escape("..."), r"\d*")
    match = re.fullmatch(pattern, printed)
    return bool(match) and all(map(number_matches, numbers, match.groups()))


def number_matches(shown, printed):
    _, digits, exponent = Decimal(shown).as_tuple()
    leeway = 10.0**exponent * (1.001 if len(digits) >= 3 else 0.5) if "." in shown else 1e-12
    return math.isclose(float(shown), float(printed), rel_tol=1e-9, abs_tol=leeway)
