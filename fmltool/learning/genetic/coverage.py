"""What tuning must leave in place so that a rule goes on firing wherever one fires at the start.

The constraints keep each input's terms covering their axis, so at every point at least one term
of each input holds. It is therefore enough to reason about cells, which are choices of one term
for each input:

- If some rule covers every cell, the terms may move freely.
- If not, the foot of a term that faces an uncovered cell may only move outwards.
- A rule may be dropped if others that stay cover its cells.

Where cells do not tell when rules fire, each rule keeps the region in which it fires now.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import accumulate, pairwise
from operator import and_

import numpy as np

from fmltool.checks.coverage import (
    exempt_variables,
    find_gaps,
    humps_of,
    in_order,
    is_linguistic,
    outlines_of,
    support_of,
    visible_top,
)
from fmltool.checks.supports import NOT_ZERO_KEEPING, POSITIVE_T_NORMS, as_bits
from fmltool.model import (
    AggregatedVariable,
    AxisVariable,
    Circular,
    Clause,
    Connector,
    FuzzySystem,
    Modifier,
    Rule,
    RuleBase,
)

TermKey = tuple[str, str]
"""The names of a variable and of one of its terms."""

_Box = dict[str, frozenset[str | None]]
"""For each input that it restricts, the allowed terms. None stands for a gap between them."""

_MOST_STEPS = 100_000  # of one search; past them, the safe answer is given


@dataclass
class Anchors:
    """The terms whose left or right foot may only move outwards, and those that must stay."""

    left: set[TermKey] = field(default_factory=set)
    right: set[TermKey] = field(default_factory=set)
    fixed: set[TermKey] = field(default_factory=set)


class Coverage:
    """The cells that a system's rules cover. Sets of boxes are the bits of a number."""

    def __init__(self, system: FuzzySystem) -> None:
        self._system = system
        exempt = exempt_variables(system)  # no constraint keeps their terms together
        held = [v for v in system.variables if isinstance(v, AxisVariable) and v.name not in exempt]
        axes = [_without_dont_cares(v) for v in held if len(v.plain_shapes) == len(v.terms) > 0]
        self._order = {v.name: names for v in axes if (names := _ordered_terms(v))}
        self._cells = {v.name: _cells_of(v) for v in axes}
        self._bits: list[int] = []  # for each rule, its boxes
        self._rules_of: dict[str, list[int]] = defaultdict(list)
        boxes: list[_Box] = []
        for base in system.rule_bases:
            for rule in base.rules:
                own = self._boxes_of(rule, base)
                for name in _outputs_of(rule):
                    self._rules_of[name].append(len(self._bits))
                self._bits.append((1 << len(own)) - 1 << len(boxes))
                boxes += own
        self._layers = {
            name: {
                cell: as_bits(np.array([cell in box.get(name, cells) for box in boxes]))
                for cell in cells
            }
            for name, cells in self._cells.items()
            if any(name in box for box in boxes)
        }
        self._kept = {name: self._union(rules) for name, rules in self._rules_of.items()}
        self._essential: set[int] = set()
        self.anchors = Anchors()
        for name, rules in self._rules_of.items():
            if self._escapes(-1, self._kept[name]):
                self._anchor(rules)

    def is_redundant(self, rule: int) -> bool:
        """Whether the rules that have not been released cover all that this one covers."""
        own = self._bits[rule]
        return rule not in self._essential and not any(
            self._escapes(own or -1, self._kept[name] & ~own)
            for name in _outputs_of(self._system.rules[rule])
        )

    def release(self, rule: int) -> bool:
        """Stop counting on a rule if it is redundant, and tell whether it was."""
        if is_redundant := self.is_redundant(rule):
            self.forget(rule)
        return is_redundant

    def forget(self, rule: int) -> None:
        self._kept = {name: bits & ~self._bits[rule] for name, bits in self._kept.items()}

    def _anchor(self, numbers: list[int]) -> None:
        """Anchor what keeps the uncovered region of one output's rules from growing."""
        rules = [self._system.rules[number] for number in numbers]
        clauses = {clause for rule in rules for clause in rule.conditions}
        if all(self._bits[number] for number in numbers) and all(map(self._is_plain, clauses)):
            boxes = self._union(numbers)
            for name in self._layers.keys() & self._order.keys():
                layer = self._layers[name]
                for lower, upper in pairwise(self._order[name]):
                    if self._escapes(boxes & layer[lower], boxes & layer[upper], name):
                        self.anchors.right.add((name, lower))
                    if self._escapes(boxes & layer[upper], boxes & layer[lower], name):
                        self.anchors.left.add((name, upper))
            return
        self._essential.update(numbers)
        bases = [base for base in self._system.rule_bases for _ in base.rules]
        for number, rule in zip(numbers, rules, strict=True):
            may_widen = not rule.otherwise and _fires_with_its_terms(rule, bases[number])
            for clause in rule.conditions:
                self._anchor_clause(clause, may_widen)

    def _anchor_clause(self, clause: Clause, may_widen: bool) -> None:
        variable, key = self._system.by_name[clause.variable], (clause.variable, clause.term)
        if self._always_holds(clause) and may_widen:
            return
        if isinstance(variable, AggregatedVariable):
            tree = variable.term(clause.term).tree
            may_widen &= clause.modifier not in NOT_ZERO_KEEPING and all(
                part.connector == Connector.OR or part.method in POSITIVE_T_NORMS
                for part in tree.junctions()
            )
            for leaf in tree.leaves():
                self._anchor_clause(leaf, may_widen)
        elif isinstance(variable, AxisVariable):
            if isinstance(variable.term(clause.term).shape, Circular):
                self.anchors.fixed.update((variable.name, term.name) for term in variable.terms)
            elif may_widen and clause.modifier not in NOT_ZERO_KEEPING:
                self.anchors.left.add(key)
                self.anchors.right.add(key)
            else:
                self.anchors.fixed.add(key)

    def _boxes_of(self, rule: Rule, base: RuleBase) -> list[_Box]:
        """Boxes in which the rule is sure to fire, however tuning moves the terms."""
        if rule.otherwise:
            then, otherwise = ({c.variable for c in p} for p in (rule.conclusions, rule.otherwise))
            return [{}] if then == otherwise and rule.weight else []
        boxes = [self._box_of(clause) for clause in rule.conditions]
        if not rule.weight or None in boxes or not _fires_with_its_terms(rule, base):
            return []
        if rule.connector == Connector.OR:
            return [box for box in boxes if box is not None]
        shared: _Box = {}
        for name, cells in (item for box in boxes if box for item in box.items()):
            if name in shared:  # two terms of one input hold together only where they overlap
                return []
            shared[name] = cells
        return [shared]

    def _box_of(self, clause: Clause) -> _Box | None:
        name = clause.variable
        if self._always_holds(clause):
            return {}
        if clause.term not in self._cells.get(name, ()):
            return None
        if clause.modifier not in NOT_ZERO_KEEPING:
            return {name: frozenset([clause.term])}
        if name in self._order and clause.modifier == Modifier.NOT:
            # The tops of ordered terms stay apart, so no other term is 1 where this one is.
            return {name: frozenset(self._cells[name]) - {clause.term}}
        return None

    def _always_holds(self, clause: Clause) -> bool:
        variable = self._system.by_name[clause.variable]
        if not clause.term or clause.modifier == Modifier.ANY:
            return True  # a data cloud's density is never 0
        if not isinstance(variable, AxisVariable) or clause.modifier in NOT_ZERO_KEEPING:
            return False
        term, cells = variable.term(clause.term), self._cells.get(variable.name)
        return (term.endless and not term.complement) or bool(cells and term.name not in cells)

    def _is_plain(self, clause: Clause) -> bool:
        """Whether the clause holds exactly between its term's feet, which stay in order."""
        variable = self._system.by_name[clause.variable]
        is_crisp = isinstance(variable, AxisVariable) and _is_crisp(variable)
        in_order = clause.variable in self._order or is_crisp
        return self._always_holds(clause) or (in_order and clause.modifier != Modifier.NOT)

    def _union(self, rules: Iterable[int]) -> int:
        return sum(self._bits[rule] for rule in rules)

    def _escapes(self, inner: int, outer: int, ignored: str = "") -> bool:
        """Whether a cell lies in an inner box and in no outer one. An inner of -1 is all cells."""
        layers = [set(layer.values()) for name, layer in self._layers.items() if name != ignored]
        # For each input, the boxes that restrict no later one.
        finished = [*accumulate((reduce(and_, each) for each in layers[:0:-1]), and_, initial=-1)]
        waiting = {(inner, outer)} if inner else set()
        steps = 0
        for layer, done in zip(layers, reversed(finished), strict=False):
            steps += len(waiting) * len(layer)
            if steps > _MOST_STEPS or any(not around for _, around in waiting):
                return True
            narrowed = (
                (inside if inside < 0 else inside & cell, around & cell)
                for inside, around in waiting
                for cell in layer
            )
            waiting = {(a, b) for a, b in narrowed if a & ~b and not b & done}
        return any(not around for _, around in waiting)


def _without_dont_cares(variable: AxisVariable) -> AxisVariable:
    outlines = outlines_of(variable)
    terms = (
        term
        for number, term in enumerate(variable.terms)
        if term.is_singleton or number not in outlines or is_linguistic(term, variable)
    )
    return replace(variable, terms=tuple(terms), domain=variable.span)


def _ordered_terms(variable: AxisVariable) -> list[str]:
    """The terms from left to right, if each is one hump, with tops apart and feet in order."""
    outlines, terms = outlines_of(variable), variable.terms
    order = in_order(outlines, variable.span)
    if len(order) < len(terms) or len({term.endless for term in terms}) != 1:
        return []
    tops = [visible_top(outlines[number], variable.span) for number in order]
    feet = np.array([support_of(outlines[number]) for number in order])
    is_ordered = (
        all(len([*humps_of(n, outlines[n])]) == 1 and not terms[n].is_singleton for n in order)
        and all(lower[1] < upper[0] for lower, upper in pairwise(tops))
        and (terms[0].endless or (feet[1:] >= feet[:-1]).all())
    )
    return [terms[number].name for number in order] if is_ordered else []


def _cells_of(variable: AxisVariable) -> list[str | None]:
    has_gaps = _is_crisp(variable) or bool(find_gaps(variable))
    return [*(term.name for term in variable.terms), *[None] * has_gaps]


def _is_crisp(variable: AxisVariable) -> bool:
    return all(term.is_singleton for term in variable.terms)


def _fires_with_its_terms(rule: Rule, base: RuleBase) -> bool:
    """Norms such as the bounded difference can be 0 although no operand is."""
    is_and = rule.connector == Connector.AND and len(rule.conditions) > 1
    return not is_and or base.method_of(rule) in POSITIVE_T_NORMS


def _outputs_of(rule: Rule) -> Iterator[str]:
    clauses = rule.all_conclusions if rule.weight else rule.otherwise
    return iter({clause.variable for clause in clauses})
