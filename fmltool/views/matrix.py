"""The rules on two inputs as a matrix, in the layout that `rule_table` reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from fmltool.common.text import number
from fmltool.model import Clause, Connector, FuzzySystem, RuleBase

Cell = tuple[str, str]
"""A term of the input that runs down, and one of the input that runs across."""

_EMPTY = "-"
_MOST_COLUMNS = 15


@dataclass(frozen=True)
class RuleMatrix:
    """For one output: the place in `system.rules` of each cell's rule, and what it concludes."""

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
    base: RuleBase,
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
    methods = (base.method_of(rule) for rule in base.rules if rule.connector == Connector.AND)
    usual = next(methods, None)
    for place, rule in enumerate(base.rules, first):
        terms = {c.variable: c.term for c in map(rename, rule.conditions) if not c.modifier}
        conclusions = {c.variable: c for c in map(rename, rule.conclusions)}
        cell = terms.get(down, ""), terms.get(across, "")
        plain = rule.connector == Connector.AND and base.method_of(rule) == usual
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
