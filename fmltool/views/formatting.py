"""The parts of a system as text, its rules as a matrix, and text in aligned columns."""

import math
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fmltool import model
from fmltool.common.text import UNRECOGNISED, abridged, finite_or_none, number, percent, printable
from fmltool.model import Clause, FuzzySystem, Rule
from fmltool.model.operators import METHOD_TITLES
from fmltool.model.rules import RulePrinter
from fmltool.model.system import dependency_graph, reachable

MOST_CLAUSES = 8
_PLACEHOLDER_UNITS = {"null", "none", "undefined"}  # what some tools write for no unit
_WIDEST_PADDED = 40
_EMPTY = "-"
_MOST_COLUMNS = 15

Cell = tuple[str, str]
"""A term of the input that runs down, and one of the input that runs across."""


def title_of(system: FuzzySystem) -> str:
    return system.name or (Path(system.file).name if system.file else "system")


def unit_of(variable: object) -> str:
    unit = getattr(variable, "scale", "").strip()
    return "" if unit.casefold() in _PLACEHOLDER_UNITS else unit


def method_of(output: model.Output) -> str:
    """How the firings become one value."""
    if classes := model.classes_of(output):
        return "most probable class" if classes.gain else "strongest class"
    keyword = output.defuzzifier if isinstance(output, model.FuzzyVariable) else output.combination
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
        if isinstance(output, model.FuzzyVariable) and output.is_output and not output.classes:
            shape = output.term(clause.term).shape
            if isinstance(shape, model.Singleton):
                return f"{clause} ({number(shape.position)})"
        return _clause_text(clause)

    printer = RulePrinter(str.upper, clause_text, number, " AND ", most)
    return replace(rule, weight=1).text(printer)


def has_base_rules(system: FuzzySystem) -> bool:
    """Whether it was learned as rules that add their votes to those of base rules."""
    plain_classes = any(c and not c.gain for c in map(model.classes_of, system.outputs))
    learned = bool(system.encodings) and not plain_classes
    return learned and any(rule.always_fires for rule in system.rules)


def odds_texts(output: model.Output, gain: float, votes: Sequence[tuple[Rule, float]]) -> list[str]:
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


def used_variables(system: FuzzySystem) -> list[model.Input]:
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


def encoding_of(variable: object) -> model.Encoding | None:
    return variable.encoding if isinstance(variable, model.FuzzyVariable) else None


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
    term: model.Term | model.TskTerm | model.AggregatedTerm,
    system: FuzzySystem,
    most: int | None = MOST_CLAUSES,
) -> str:
    """What a term stands for."""
    if isinstance(term, model.TskTerm):
        return _linear_function(term.coefficients, [v.name for v in system.inputs], most)
    if isinstance(term, model.AggregatedTerm):
        return str(term.tree)
    text = term.shape.text(most) if isinstance(term.shape, model.PointSet) else str(term.shape)
    return f"complement of {text}" if term.complement else text


def _linear_function(coefficients: Sequence[float], names: Sequence[str], most: int | None) -> str:
    constant, *slopes = coefficients or (0.0,)
    products = [
        f"{'-' if slope < 0 else '+'} {number(abs(slope))}·{name}"
        for slope, name in zip(slopes, names, strict=False)
        if slope
    ]
    return f"{number(constant)} {abridged(products, most, ' ')}".rstrip()


@dataclass(frozen=True)
class RuleMatrix:
    """The rules on two inputs, in the layout that `rule_table` reads.

    For one output: the place in `system.rules` of each cell's rule, and what it concludes.
    """

    output: str
    down: str
    across: str
    places: Mapping[Cell, int]
    entries: Mapping[Cell, str]

    @property
    def title(self) -> str:
        return f"{self.down} down, {self.across} across"

    def rows(self, system: FuzzySystem) -> list[list[str]]:
        """The header, then a row for each term, which ends in the numbers of its rules."""
        columns = list(system.by_name[self.across].term_index)
        rows = [["", *columns, "rules"]]
        for term in system.by_name[self.down].term_index:
            cells = [(term, column) for column in columns]
            numbers = _numbers([self.places.get(cell, -1) + 1 for cell in cells])
            rows.append([term, *(self.entries.get(cell, _EMPTY) for cell in cells), numbers])
        return rows

    def changed_to(self, after: "RuleMatrix") -> "RuleMatrix":
        """The other matrix, with `[old → new]` in each cell that differs."""
        cells = {*self.entries, *after.entries}
        pairs = {c: (self.entries.get(c, _EMPTY), after.entries.get(c, _EMPTY)) for c in cells}
        entries = {c: new if old == new else f"[{old} → {new}]" for c, (old, new) in pairs.items()}
        return RuleMatrix(after.output, after.down, after.across, after.places, entries)


def _numbers(numbers: list[int]) -> str:
    """0 stands for an empty cell."""
    if numbers[0] and numbers == list(range(numbers[0], numbers[0] + len(numbers))):
        return f"#{numbers[0]} to #{numbers[-1]}"
    return " ".join(f"#{each}" if each else _EMPTY for each in numbers)


def rule_matrices(
    system: FuzzySystem,
    base: model.RuleBase,
    first: int = 0,
    rename: Callable[[Clause], Clause] = lambda clause: clause,
) -> list[RuleMatrix]:
    """A matrix for each output, of the rules that fit one. `first` is the place of the first rule.

    There is none unless the rules read two variables, and fill more than a diagonal would.
    """
    read = {clause.variable for rule in base.rules for clause in rule.conditions}
    axes = [variable for variable in system.variables if variable.name in read]
    if len(axes) != 2 or not 1 < len(axes[1].terms) <= _MOST_COLUMNS:
        return []
    down, across = (rename(Clause(variable.name)).variable for variable in axes)
    places: dict[str, dict[Cell, int]] = {}
    entries: dict[str, dict[Cell, str]] = {}
    methods = (base.method_of(rule) for rule in base.rules if rule.connector == model.Connector.AND)
    usual = next(methods, None)
    for place, rule in enumerate(base.rules, first):
        terms = {c.variable: c.term for c in map(rename, rule.conditions) if not c.modifier}
        conclusions = {c.variable: c for c in map(rename, rule.conclusions)}
        cell = terms.get(down, ""), terms.get(across, "")
        plain = rule.connector == model.Connector.AND and base.method_of(rule) == usual
        whole = len(rule.conditions) == 2 and len(conclusions) == len(rule.all_conclusions)
        free = all(cell) and all(cell not in places.get(name, ()) for name in conclusions)
        if plain and whole and free:
            weight = "" if rule.weight == 1 else f"({number(rule.weight)})"
            for name, clause in conclusions.items():
                places.setdefault(name, {})[cell] = place
                words = filter(None, (clause.modifier, clause.term, weight))
                entries.setdefault(name, {})[cell] = " ".join(words)
    if max(map(len, places.values()), default=0) <= max(len(axis.terms) for axis in axes):
        return []
    return [RuleMatrix(name, down, across, places[name], entries[name]) for name in places]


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
