"""How the three formats spell things: lines, numbers, formulas and the names of operators."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, NoReturn, TypeVar

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.common.decoding import Decoded, decode
from fmltool.common.text import shortened
from fmltool.errors import FormatError, did_you_mean
from fmltool.model import Combination, Defuzzifier, Interval, Modifier, SNorm, TNorm

MOST_BYTES = 16_000_000
MOST_RULES = 100_000

Meaning = TypeVar("Meaning")


def read_text(data: bytes, encoding: str | None) -> Decoded:
    """The file's text, with a line feed at the end of each line."""
    if len(data) > MOST_BYTES:
        raise FormatError(f"the file is larger than the limit of {MOST_BYTES:,} bytes", line=1)
    decoded = decode(data, encoding)
    return decoded._replace(text=decoded.text.replace("\r\n", "\n").replace("\r", "\n"))


class Entry(NamedTuple):
    """Some text of a file, such as the value of a setting, with its line for messages."""

    text: str
    line: int

    def fail(self, message: str, hint: str | None = None) -> NoReturn:
        raise FormatError(message, line=self.line, hint=hint) from None

    def number(self) -> float:
        try:
            return float(self.text)
        except ValueError:
            hint = "write decimals with a point" if "," in self.text else None
            self.fail(f"expected a number, but found {excerpt(self.text)}", hint)

    def numbers(self, separators: str = "") -> tuple[float, ...]:
        """Blanks part them, and so does whatever this pattern matches."""
        words = (re.sub(separators, " ", self.text) if separators else self.text).split()
        return tuple([Entry(word, self.line).number() for word in words])

    def range(self, separators: str = "") -> Interval:
        ends = self.numbers(separators)
        if len(ends) != 2 or not ends[0] <= ends[1]:  # Sugeno outputs come with [0 0]
            self.fail(f"a range is two numbers, the lower one first, not {excerpt(self.text)}")
        return ends[0], ends[1]

    def keyword(self, meanings: Mapping[str, Meaning], what: str) -> Meaning:
        """What a keyword means, in whatever case it is written."""
        word = self.text
        if word in meanings:
            return meanings[word]
        for known, meaning in meanings.items():
            if known.lower() == word.lower():
                return meaning
        if ":" in word:
            self.fail(f"a ';' is missing in the {what} {excerpt(word)}")
        choices = f"use one of {', '.join(filter(None, meanings))}"
        hint = did_you_mean(word[:60], meanings) or choices
        return self.fail(f"the {what} {excerpt(word)} is not supported", hint)

    def line_if(self, truth: bool, what: str) -> int | None:
        """Its line, if it has this truth value."""
        truths = {"true": True, "false": False, "1": True, "0": False}
        return self.line if self.keyword(truths, what) == truth else None


def numbered_lines(text: str) -> Iterator[Entry]:
    """The lines that are not empty, without the blanks around them."""
    entries = (Entry(line.strip(), number) for number, line in enumerate(text.split("\n"), 1))
    return (entry for entry in entries if entry.text)


def check_rule_count(count: int, line: int | None) -> None:
    if count > MOST_RULES:
        raise FormatError(f"the file has more than the limit of {MOST_RULES:,} rules", line=line)


def excerpt(text: str) -> str:
    """Some of the user's text, for a message."""
    return repr(shortened(text, 60))


def write_number(number: float) -> str:
    """The shortest text that gives the same number back, and that IEC 61131 allows."""
    digits, e, exponent = repr(float(number)).partition("e")
    if e and "." not in digits:
        return f"{digits}.0e{exponent}"
    return f"{digits}e{exponent}" if e else digits.removesuffix(".0")


def write_numbers(numbers: Iterable[float]) -> str:
    return " ".join(map(write_number, numbers))


_OPERAND = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|\w+")


def linear_coefficients(formula: str, inputs: Sequence[str]) -> tuple[float, ...] | None:
    """A slope for each input, then the constant; or None if the formula is not linear in them.

    FML has no formulas, but a linear one is a first-order TSK term.
    """
    places = {name: place for place, name in enumerate(inputs)}
    words = _OPERAND.findall(formula)

    def value(node: ast.expr) -> Floats:
        match node:
            case ast.Constant(int(index)):
                word, result = words[index], np.zeros(len(inputs) + 1)
                result[places.get(word, -1)] = 1 if word in places else float(word)
                return result
            case ast.UnaryOp(ast.UAdd() | ast.USub() as sign, operand):
                return value(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left, operator, right):
                return _combined(value(left), operator, value(right))
        raise ValueError(formula)

    # Python's parser sees each operand as its index, since a name may be one of its keywords.
    indexes = iter(range(len(words)))
    text = _OPERAND.sub(lambda _: f" {next(indexes)} ", formula)
    try:
        with np.errstate(all="ignore"):
            found = value(ast.parse(" ".join(text.split()), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return tuple((found + 0.0).tolist()) if np.isfinite(found).all() else None


def _combined(a: Floats, operator: ast.operator, b: Floats) -> Floats:
    match operator, bool(a[:-1].any()), bool(b[:-1].any()):
        case ast.Add(), _, _:
            return a + b
        case ast.Sub(), _, _:
            return a - b
        case ast.Mult(), _, False:
            return a * float(b[-1])
        case ast.Mult(), False, _:
            return b * float(a[-1])
        case ast.Div(), _, False:
            return a / float(b[-1])
    raise ValueError(operator)


class Spellings(NamedTuple):
    """An operator's name in each format, if any. Further names after a blank are only read."""

    fll: str
    iec: str = ""
    fuzzylite: str = ""
    jfuzzylogic: str = ""
    matlab: str = ""
    octave: str = ""
    other_fis: str = ""


T_NORMS: Mapping[str, Spellings] = {
    TNorm.MIN: Spellings("Minimum", "MIN", "MIN", "MIN", "min", "min"),
    TNorm.PROD: Spellings(
        "AlgebraicProduct", "PROD", "PROD", "PROD", "prod", "prod algebraic_product"
    ),
    TNorm.BDIF: Spellings("BoundedDifference", "BDIF", "BDIF", "BDIF", "", "bounded_difference"),
    TNorm.DRP: Spellings("DrasticProduct", "", "DPROD", "DMIN", "", "", "drastic_product"),
    TNorm.EPROD: Spellings("EinsteinProduct", "", "EPROD", "", "", "einstein_product"),
    TNorm.HPROD: Spellings("HamacherProduct", "", "HPROD", "HAMACHER", "", "hamacher_product"),
    TNorm.NILMIN: Spellings("NilpotentMinimum", "", "NMIN", "NIPMIN", "", "", "nilpotent_minimum"),
}
S_NORMS: Mapping[str, Spellings] = {
    SNorm.MAX: Spellings("Maximum", "MAX", "MAX", "MAX", "max", "max"),
    SNorm.PROBOR: Spellings(
        "AlgebraicSum", "ASUM", "ASUM", "ASUM PROBOR", "probor", "algebraic_sum"
    ),
    SNorm.BSUM: Spellings(
        "BoundedSum NormalizedSum", "BSUM", "BSUM", "BSUM", "", "bounded_sum", "normalized_sum"
    ),
    SNorm.DRS: Spellings("DrasticSum", "", "DSUM", "DMAX", "", "", "drastic_sum"),
    SNorm.ESUM: Spellings("EinsteinSum", "", "ESUM", "EINSTEIN", "", "einstein_sum"),
    SNorm.HSUM: Spellings("HamacherSum", "", "HSUM", "", "", "hamacher_sum"),
    SNorm.NILMAX: Spellings("NilpotentMaximum", "", "NMAX", "NIPMAX", "", "", "nilpotent_maximum"),
    # The standard's NSUM rescales the whole summed set, which no defuzzifier notices.
    SNorm.SUM: Spellings("UnboundedSum", "NSUM", "UnboundedSum", "SUM", "sum", "sum"),
}
DEFUZZIFIERS: Mapping[str, Spellings] = {
    Defuzzifier.COG: Spellings(
        "Centroid", "COG", "COG", "COG", "centroid", "centroid centroid_integral"
    ),
    Defuzzifier.COA: Spellings("Bisector", "COA", "COA", "COA", "bisector", "bisector"),
    Defuzzifier.LM: Spellings("SmallestOfMaximum", "LM", "LM", "LM", "som", "som"),
    Defuzzifier.RM: Spellings("LargestOfMaximum", "RM", "RM", "RM", "lom", "lom"),
    Defuzzifier.MOM: Spellings("MeanOfMaximum", "", "MM MOM", "MM", "mom", "mom"),
    Combination.WA: Spellings("WeightedAverage", "COGS", "COGS", "COGS COGF", "wtaver", "wtaver"),
    Combination.WTSUM: Spellings("WeightedSum", "", "COGSS", "", "wtsum", "wtsum"),
}

WEIGHTED = frozenset(Combination)

_PAIRS = dict(zip(T_NORMS, S_NORMS, strict=False))
DUALS: Mapping[str, str] = _PAIRS | {s_norm: t_norm for t_norm, s_norm in _PAIRS.items()}
"""The partners in De Morgan's laws, which stand in the same order above."""

FUZZYLITE_HEDGES: Mapping[str, str] = {
    "not": Modifier.NOT,
    "very": Modifier.VERY,
    "somewhat": Modifier.SOMEWHAT,
    "seldom": Modifier.SELDOM,
    "extremely": Modifier.INTENSIFY,
    "any": Modifier.ANY,
}


def meanings(*columns: str) -> list[dict[str, str | None]]:
    """FML's keyword for each name in these columns: of the t-norms, s-norms and defuzzifiers."""
    return [
        {name: keyword for keyword, row in table.items() for name in _names(row, columns)}
        | {"none": None, "": None}
        for table in (T_NORMS, S_NORMS, DEFUZZIFIERS)
    ]


def spellings(*columns: str) -> dict[str, str]:
    """For each of FML's keywords, its first name in these columns, if it has any."""
    rows = {**T_NORMS, **S_NORMS, **DEFUZZIFIERS}
    return {keyword: names[0] for keyword, row in rows.items() if (names := _names(row, columns))}


def _names(row: Spellings, columns: Iterable[str]) -> list[str]:
    return [name for column in columns for name in getattr(row, column).split()]
