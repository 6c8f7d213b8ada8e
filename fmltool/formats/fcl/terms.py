"""What follows `TERM name :=`: points, one number, or a dialect's named shape."""

import re

from fmltool.errors import FormatError
from fmltool.formats.exchange.curves import FUZZYLITE_NAMES, check_count, fuzzylite_curve
from fmltool.formats.exchange.draft import Curve, DraftTerm
from fmltool.formats.exchange.text import excerpt, read_keyword, read_number

_TERM = re.compile(r"([^\s:]+)\s*:=\s*(\S.*)", re.DOTALL)
_POINT = re.compile(r"\(([^(),]*),([^(),]*)\)")
_NAMED = re.compile(r"([A-Za-z]\w*)(.*)", re.DOTALL)
_SIGN_GAP = re.compile(r"(?<=[-+])\s+")

_JFUZZYLOGIC_SHAPES = {  # the kind, and where in the file each of its parameters stands
    "TRIAN": ("Triangle", (0, 1, 2)),
    "TRAPE": ("Trapezoid", (0, 1, 2, 3)),
    "GAUSS": ("Gaussian", (0, 1)),
    "GAUSS2": ("GaussianProduct", (0, 1, 2, 3)),
    "GBELL": ("Bell", (2, 0, 1)),
    "SIGM": ("Sigmoid", (1, 0)),
    "DSIGM": ("SigmoidDifference", (1, 0, 2, 3)),
}
_SHAPES = {name: name for name in _JFUZZYLOGIC_SHAPES} | FUZZYLITE_NAMES


def read_term(text: str, line: int) -> DraftTerm:
    parts = _TERM.fullmatch(text)
    if not parts:
        raise FormatError(f"expected TERM name := shape, but found {excerpt(text)}", line=line)
    name, definition = parts[1], _SIGN_GAP.sub("", parts[2])
    named = _NAMED.fullmatch(definition)
    if named and named[1].upper() == "FUNCTION":
        raise FormatError(f"term {name!r} is a FUNCTION, and FML has no formulas", line=line)
    if named:
        curve = _named_curve(named[1], named[2], line)
    elif definition.startswith("("):
        curve = _points(definition, line)
    else:
        curve = Curve("Singleton", (read_number(definition, line),))
    return DraftTerm(name, curve, line)


def _points(text: str, line: int) -> Curve:
    if rest := _POINT.sub("", text).replace(",", " ").strip():
        raise FormatError(f"expected a point such as (0, 1), but found {excerpt(rest)}", line=line)
    numbers = (read_number(word.strip(), line) for point in _POINT.findall(text) for word in point)
    return Curve("Discrete", tuple(numbers))


def _named_curve(name: str, parameters: str, line: int) -> Curve:
    if not parameters.strip():
        raise FormatError(f"the term is given by the variable {excerpt(name)}", line=line)
    shape = read_keyword(name, _SHAPES, "shape", line)
    numbers = tuple(read_number(word, line) for word in re.findall(r"[^\s(),]+", parameters))
    if shape not in _JFUZZYLOGIC_SHAPES:
        return fuzzylite_curve(shape, numbers, line)
    kind, places = _JFUZZYLOGIC_SHAPES[shape]
    check_count(shape, numbers, len(places), line)
    return Curve(kind, tuple(numbers[place] for place in places))
