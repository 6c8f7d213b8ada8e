"""The parts of a system as text, and text in aligned columns."""

import math
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fmltool.common.text import UNRECOGNISED, abridged, finite_or_none, number, percent, printable
from fmltool.model import (
    AggregatedTerm,
    Circular,
    Clause,
    CustomShape,
    Encoding,
    FuzzySystem,
    FuzzyVariable,
    Input,
    Junction,
    Output,
    PointSet,
    Rule,
    Singleton,
    Term,
    TermName,
    TskTerm,
    classes_of,
)
from fmltool.model.operators import METHOD_TITLES
from fmltool.model.rules import RulePrinter
from fmltool.model.system import dependency_graph, reachable

MOST_CLAUSES = 8
_PLACEHOLDER_UNITS = {"null", "none", "undefined"}  # what some tools write for no unit
_WIDEST_PADDED = 40


def title_of(system: FuzzySystem) -> str:
    return system.name or (Path(system.file).name if system.file else "system")


def unit_of(variable: object) -> str:
    unit = getattr(variable, "scale", "").strip()
    return "" if unit.casefold() in _PLACEHOLDER_UNITS else unit


def method_of(output: Output) -> str:
    """How the firings become one value."""
    if classes := classes_of(output):
        return "most probable class" if classes.gain else "strongest class"
    keyword = output.defuzzifier if isinstance(output, FuzzyVariable) else output.combination
    return METHOD_TITLES.get(keyword, keyword)


def value_text(value: float | str | None) -> str:
    """An output's value: a number, a class, or None for an unrecognised row."""
    if value is None:
        return UNRECOGNISED
    return value if isinstance(value, str) else number(value)


def rule_label(rule: Rule, index: int) -> str:
    return rule.name or f"#{index + 1}"


def rule_data(rule: Rule, index: int) -> dict[str, Any]:
    """What identifies a rule in JSON."""
    return {"rule": rule_label(rule, index), "index": index, "text": rule_text(rule, None)}


def json_safe(data: Any) -> Any:
    """The same dictionaries and lists, with None for each number that is not finite."""
    if isinstance(data, dict):
        return {key: json_safe(value) for key, value in data.items()}
    return [json_safe(each) for each in data] if isinstance(data, list) else finite_or_none(data)


def rule_text(rule: Rule, most: int | None = MOST_CLAUSES) -> str:
    """The rule as IF … THEN …, with at most so many clauses in each part."""
    return rule.text(RulePrinter(str.upper, _clause_text, number, " AND ", most))


def sentence(system: FuzzySystem, rule: Rule, most: int | None = MOST_CLAUSES) -> str:
    """As `rule_text`. Beside base rules, weights are left out and singletons get their values."""
    if not has_base_rules(system):
        return rule_text(rule, most)

    def clause_text(clause: Clause) -> str:
        output = system.by_name[clause.variable]
        if isinstance(output, FuzzyVariable) and output.is_output and not output.classes:
            shape = output.term(clause.term).shape
            if isinstance(shape, Singleton):
                return f"{clause} ({number(shape.position)})"
        return _clause_text(clause)

    printer = RulePrinter(str.upper, clause_text, number, " AND ", most)
    return replace(rule, weight=1).text(printer)


def has_base_rules(system: FuzzySystem) -> bool:
    """Whether it was learned as rules that add their votes to those of base rules."""
    plain_classes = any(c and not c.gain for c in map(classes_of, system.outputs))
    learned = bool(system.encodings) and not plain_classes
    return learned and any(rule.always_fires for rule in system.rules)


def odds_texts(output: Output, gain: float, votes: Sequence[tuple[Rule, float]]) -> list[str]:
    """For rules with their strengths, the factor by which each multiplies the odds of its class.

    A base rule gets the probability at which its class starts.
    """
    factors = [math.exp(min(gain * strength, 600)) for _, strength in votes]
    starts = [x for (rule, _), x in zip(votes, factors, strict=True) if rule.always_fires]
    total = sum(starts) + len(output.terms) - len(starts)
    return [
        percent(factor / total) if rule.always_fires else f"×{number(factor, 3)}"
        for (rule, _), factor in zip(votes, factors, strict=True)
    ]


def used_variables(system: FuzzySystem) -> list[Input]:
    """The inputs on whose terms the outputs depend. A base rule depends on none."""
    bases = [
        replace(base, rules=tuple(rule for rule in base.rules if not rule.always_fires))
        for base in system.rule_bases
    ]
    graph = dependency_graph(FuzzySystem(system.variables, tuple(bases)))
    used = {name for name, _ in reachable(graph, [(name, "") for name in system.output_names])}
    return [variable for variable in system.inputs if variable.name in used]


def unused_names(system: FuzzySystem) -> list[str]:
    """The columns of a table that learned rules do not ask about. Views leave them out."""
    used = used_variables(system) if has_base_rules(system) else system.inputs
    names = {variable.name for variable in used}
    return [variable.name for variable in system.inputs if variable.name not in names]


def encoding_of(variable: object) -> Encoding | None:
    return variable.encoding if isinstance(variable, FuzzyVariable) else None


def categories_of(variable: object) -> tuple[str, ...]:
    """The labels of an input, which count from 1. A numeric input has none."""
    return encoding.labels if (encoding := encoding_of(variable)) else ()


def input_text(variable: object, value: float, digits: int = 6) -> str:
    """An input's number as the user knows it."""
    labels = dict(enumerate(categories_of(variable), 1))
    if value in labels:
        return labels[int(value)]
    return "blank" if labels and value == 0 else number(value, digits)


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
    match term.shape:
        case Circular(tree):
            text = _tree(tree)
        case PointSet() as shape:
            points = [f"({number(x)}, {number(y)})" for x, y in shape.sorted_points]
            text = f"{shape.interpolation} through {abridged(points, most, ' ')}"
        case CustomShape(name, parameters):
            text = f"{name}({', '.join(parameters)})"
        case shape:
            text = str(shape)
    return f"complement of {text}" if term.complement else text


def _tree(part: Junction[Any] | Clause | TermName, nested: bool = False) -> str:
    if isinstance(part, Junction):
        operands = (_tree(operand, nested=True) for operand in part.operands)
        text = f" {part.connector.upper()}[{part.method}] ".join(operands)
        return f"({text})" if nested else text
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


def display_width(text: str) -> int:
    """The columns that a terminal gives to the text."""
    if text.isascii():
        return len(text)
    visible = (char for char in text if not unicodedata.combining(char))
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in visible)


def aligned(
    rows: Iterable[Sequence[str]], right: Collection[int] = (), indent: str = ""
) -> list[str]:
    """Lines with the cells in columns. A very long cell does not widen its column."""
    cells = [[printable(cell) for cell in row] for row in rows]
    columns = (map(display_width, column) for column in zip(*cells, strict=True))
    widths = [max((w for w in column if w <= _WIDEST_PADDED), default=0) for column in columns]

    def padded(index: int, cell: str) -> str:
        padding = " " * (widths[index] - display_width(cell))
        return padding + cell if index in right else cell + padding

    return [(indent + "  ".join(map(padded, range(len(row)), row))).rstrip() for row in cells]
