"""The parts of a system, in words."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fmltool.common.text import UNRECOGNISED, abridged, number
from fmltool.model import (
    AggregatedTerm,
    AxisVariable,
    Circular,
    Clause,
    Defuzzifier,
    FuzzySystem,
    FuzzyVariable,
    Interval,
    Junction,
    Output,
    Parametric,
    PointSet,
    Rule,
    Shape,
    Term,
    TermName,
    TskTerm,
    Variable,
    classes_of,
)
from fmltool.model.operators import Combination
from fmltool.model.rules import RulePrinter

MOST_CLAUSES = 8
_PLACEHOLDER_UNITS = {"null", "none", "undefined"}  # what some tools write for no unit
_METHODS: dict[str, str] = {
    Defuzzifier.COG: "centroid",
    Defuzzifier.COGS: "centroid",
    Defuzzifier.COA: "bisector",
    Defuzzifier.LM: "leftmost maximum",
    Defuzzifier.RM: "rightmost maximum",
    Defuzzifier.MOM: "mean of maxima",
    Combination.WA: "weighted average",
    Combination.WTSUM: "weighted sum",
}


def title_of(system: FuzzySystem) -> str:
    return system.name or (Path(system.file).name if system.file else "system")


def unit_of(variable: Variable | AxisVariable | None) -> str:
    unit = getattr(variable, "scale", "").strip()
    return "" if unit.casefold() in _PLACEHOLDER_UNITS else unit


def with_unit(system: FuzzySystem, name: str) -> str:
    """A name as the label of an axis."""
    unit = unit_of(system.by_name.get(name))
    return f"{name} ({unit})" if unit else name


def method_of(output: Output) -> str:
    """How the firings become one value."""
    if classes_of(output):
        return "strongest class"
    keyword = output.defuzzifier if isinstance(output, FuzzyVariable) else output.combination
    return _METHODS.get(keyword, keyword)


def value_text(value: float | str | None) -> str:
    """An output's value: a number, a class, or None for an unrecognised row."""
    if value is None:
        return UNRECOGNISED
    return value if isinstance(value, str) else number(value)


def interval_text(interval: Interval) -> str:
    return f"{number(interval[0])} to {number(interval[1])}"


def rule_label(rule: Rule, index: int) -> str:
    return rule.name or f"#{index + 1}"


def sentence(rule: Rule, most: int | None = MOST_CLAUSES) -> str:
    """The rule as IF … THEN …, with at most so many clauses in each part."""
    return rule.text(RulePrinter(str.upper, _clause_text, number, " AND ", most))


def _clause_text(clause: Clause) -> str:
    return str(clause) if clause.term else f"{clause} is near its cloud"


def definition(
    term: Term | TskTerm | AggregatedTerm, system: FuzzySystem, most: int | None = MOST_CLAUSES
) -> str:
    """What a term stands for."""
    if isinstance(term, TskTerm):
        return _linear_function(term.coefficients, [v.name for v in system.inputs], most)
    if isinstance(term, AggregatedTerm):
        return _tree(term.tree)
    text = _shape(term.shape, most)
    return f"complement of {text}" if term.complement else text


def _shape(shape: Shape, most: int | None) -> str:
    if isinstance(shape, Circular):
        return _tree(shape.tree)
    if isinstance(shape, PointSet):
        points = [f"({number(x)}, {number(y)})" for x, y in shape.sorted_points]
        return f"{shape.interpolation} through {abridged(points, most, ' ')}"
    if isinstance(shape, Parametric):
        kind = re.sub(r"(?<!^)(?=[A-Z])", " ", type(shape).__name__).lower()
        return f"{kind}({', '.join(map(number, shape.parameters))})"
    return f"{shape.name}({', '.join(shape.parameters)})"


def _tree(part: Junction[Any] | Clause | TermName) -> str:
    if isinstance(part, Junction):
        operands = (
            f"({_tree(operand)})" if isinstance(operand, Junction) else _tree(operand)
            for operand in part.operands
        )
        return f" {part.connector.upper()}[{part.method}] ".join(operands)
    if isinstance(part, TermName):
        return f"not {part.name}" if part.complement else part.name
    return str(part)


def _linear_function(coefficients: Sequence[float], names: Sequence[str], most: int | None) -> str:
    constant, *slopes = coefficients or (0.0,)
    products = [
        f"{'-' if slope < 0 else '+'} {number(abs(slope))}·{name}"
        for slope, name in zip(slopes, names, strict=False)
        if slope
    ]
    return f"{number(constant)} {abridged(products, most, ' ')}".rstrip()
