"""The steps that fold each rule's antecedent, and accumulate the strengths into heights."""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import NamedTuple

from fmltool.engine.builder import Numbers, ProgramBuilder, norm_of
from fmltool.engine.degrees import Condition, Degrees, LogDegrees
from fmltool.engine.kernels.elementary import log
from fmltool.engine.program import ASSIGN, BINARY, UNDERFLOW, Op
from fmltool.model import (
    AxisVariable,
    Clause,
    Connector,
    DataCloud,
    FuzzySystem,
    Inference,
    Plain,
    SNorm,
    TNorm,
    formulas,
)
from fmltool.model.formulas import Formula, minimum, product

_FUSED = (minimum, product)  # the norms that FIRE, WALK and FOLD_CHOSEN apply themselves

# What the two ways to fire cost for one row, in nanoseconds.
_STEP_IN_A_BLOCK, _STEP_ALONE, _WALKED_LEVEL, _WALKED_NODE = 0.1, 7.0, 14.0, 1.5


@dataclass(slots=True)
class Antecedent:
    """A rule's if-part. `weight` is an address, and so are `choices`, where terms can be chosen."""

    number: int
    norm: Formula
    conditions: tuple[Condition, ...]
    weight: int
    clouds: tuple[str, ...] = ()  # of all rules in its AnYa rule base
    choices: tuple[int, ...] = ()


@dataclass(slots=True)
class Consequent:
    """One clause of a rule's then-part or else-part; `place` is its index among both."""

    antecedent: Antecedent
    place: int
    clause: Clause
    activation: Formula
    otherwise: bool


class Destination(NamedTuple):
    """A consequent's strength goes to the height numbered `base` plus the number at `choice`."""

    consequent: Consequent
    base: int
    choice: int


@dataclass(frozen=True)
class Heights:
    """Where an output's strengths go, and how those that meet there accumulate.

    Strengths from logarithms are scaled alike, so that the greatest is at least `floor`. The slot
    after the heights holds the step operand `log_scale`.
    """

    destinations: list[Destination]
    count: int
    accumulation: int
    floor: float = UNDERFLOW

    @classmethod
    def separate(cls, consequents: Iterable[Consequent], floor: float = UNDERFLOW) -> "Heights":
        """A height for each consequent."""
        own = [Destination(each, at, Numbers.ZERO) for at, each in enumerate(consequents)]
        return cls(own, len(own), ASSIGN, floor)


def read_rules(
    system: FuzzySystem, numbers: Numbers, choose_conditions: Container[int]
) -> tuple[list[Antecedent], dict[str, list[Consequent]]]:
    """The antecedents by rule number, and each output's consequents.

    The consequents are sorted, so that neighbours share their first conditions and so that the
    order of the rules does not even change how sums are rounded.
    """
    antecedents: list[Antecedent] = []
    consequents: dict[str, list[Consequent]] = defaultdict(list)
    for base in system.rule_bases:
        anya, activation = base.kind == Inference.ANYA, norm_of(TNorm, base.activation, base.line)
        clouds = tuple(sorted(rule.conditions[0].variable for rule in base.rules)) if anya else ()
        for number, rule in enumerate(base.rules, len(antecedents)):
            kind = TNorm if rule.connector == Connector.AND else SNorm
            norm = norm_of(kind, base.method_of(rule), rule.line)
            conditions = tuple([(c.variable, c.term, c.modifier or "") for c in rule.conditions])
            numbers.weights[number] = numbers.add(rule.weight)
            antecedent = Antecedent(number, norm, conditions, numbers.weights[number], clouds)
            if number in choose_conditions and norm in _FUSED and not anya:
                antecedent.choices = _choices(system, numbers, antecedent)
            antecedents.append(antecedent)
            for place, clause in enumerate(rule.all_conclusions):
                otherwise = place >= len(rule.conclusions)
                consequent = Consequent(antecedent, place, clause, activation, otherwise)
                consequents[clause.variable].append(consequent)
    for listed in consequents.values():
        listed.sort(
            key=lambda c: (BINARY.index(c.antecedent.norm), c.antecedent.conditions, c.clause.term)
        )
    return antecedents, consequents


def _choices(system: FuzzySystem, numbers: Numbers, rule: Antecedent) -> tuple[int, ...]:
    variables = [system.by_name[name] for name, _, modifier in rule.conditions if not modifier]
    plain = [variable for variable in variables if isinstance(variable, AxisVariable)]
    if len(plain) < len(rule.conditions):
        return ()
    for place, (variable, (_, term, _)) in enumerate(zip(plain, rule.conditions, strict=True)):
        numbers.conditions[rule.number, place] = numbers.add(variable.term_index[term])
    return tuple(numbers.conditions[rule.number, place] for place in range(len(plain)))


class Strengths:
    """Writes the steps for antecedents. A result is good until the next one is asked for."""

    def __init__(self, degrees: Degrees) -> None:
        self.degrees, self.builder, self._logs = degrees, degrees.builder, LogDegrees(degrees)
        self._last_fold: list[tuple[Formula, int, int, int]] = []  # norm, operands, result
        self._results: list[int] = []  # a slot for each depth of a fold
        self._densities: dict[str, int] = {}
        self._density_sums: dict[int, int] = {}
        self._tables: dict[tuple[Degrees, str], int] = {}

    @cached_property
    def one(self) -> int:
        return self.builder.filled(Numbers.ONE)

    @cached_property
    def _zero(self) -> int:
        return self.builder.filled(Numbers.ZERO)

    @cached_property
    def _scratch(self) -> int:
        return self.builder.slots(2)

    def operands(self, rule: Antecedent) -> tuple[Formula, int, int]:
        """Min or product, and two slots to which it has yet to be applied."""
        if rule.clouds:
            degree = self._relative_density(rule)
        elif rule.choices:
            degree = self._fold_chosen(rule, self.degrees, rule.norm, self.one)
        else:
            slots = [self.degrees.of(condition) for condition in rule.conditions]
            if rule.norm in _FUSED and len(slots) > 1:
                return rule.norm, self._fold(rule.norm, slots[:-1], self.degrees), slots[-1]
            degree = self._fold(rule.norm, slots, self.degrees)
        return minimum, degree, degree

    def weighted(self, rule: Antecedent) -> int:
        """The weighted strength, in a slot of its own."""
        degree = self.builder.binary(*self.operands(rule), self._scratch + 1)
        return self.builder.unary(product, degree, rule.weight)

    def remainder(self, rule: Antecedent) -> int:
        """The strength of the else-part."""
        return self.builder.unary(formulas.complement, self.weighted(rule))

    def logarithm(self, rule: Antecedent, target: int) -> int:
        """Write the log of the unweighted strength."""
        logs, multiplying = self._logs, rule.norm is product
        if rule.clouds:
            return self.builder.unary(log, self._relative_density(rule), target=target)
        if rule.choices:
            norm = formulas.unbounded_sum if multiplying else minimum
            degree = self._fold_chosen(rule, logs, norm, self._zero)
        elif multiplying and logs.gaussians(rule.conditions, target) is not None:
            return target
        else:
            degree = self._fold(rule.norm, [logs.of(each) for each in rule.conditions], logs)
        return self.builder.unary(product, degree, Numbers.ONE, target)

    def _fold(self, norm: Formula, slots: Sequence[int], degrees: Degrees) -> int:
        """Fold from the left, keeping as much of the previous fold as is the same."""
        last, degree = self._last_fold, slots[0]
        for depth, operand in enumerate(slots[1:]):
            if depth == len(self._results):
                self._results.append(self.builder.slots())
            step = (norm, degree, operand, self._results[depth])
            if depth >= len(last) or last[depth] != step:
                last[depth:] = [step]
                degrees.combine(*step)
            degree = self._results[depth]
        return degree

    def _fold_chosen(self, rule: Antecedent, degrees: Degrees, norm: Formula, neutral: int) -> int:
        tables = [self._table(degrees, name) for name, _, _ in rule.conditions]
        return self.builder.add(
            Op.FOLD_CHOSEN,
            self._scratch,
            formula=BINARY.index(norm),
            first=neutral,
            link=self.builder.link(
                x for pair in zip(tables, rule.choices, strict=True) for x in pair
            ),
            size=len(tables),
            weight=rule.weight,
        )

    def _table(self, degrees: Degrees, name: str) -> int:
        """The link to the slots of all of a variable's terms."""
        if (degrees, name) not in self._tables:
            variable = degrees.variables[name]
            assert isinstance(variable, AxisVariable)
            slots = [degrees.of((name, term.name, "")) for term in variable.terms]
            self._tables[degrees, name] = self.builder.link(slots)
        return self._tables[degrees, name]

    def _relative_density(self, rule: Antecedent) -> int:
        """A cloud's share of the densities of all clouds in its rule base."""
        binary, base = self.builder.binary, id(rule.clouds)
        if base not in self._density_sums:
            densities = map(self._density, rule.clouds)
            self._density_sums[base] = reduce(partial(binary, formulas.unbounded_sum), densities)
        density = self._density(rule.conditions[0][0])
        return binary(formulas.weighted_average, density, self._density_sums[base], self._scratch)

    def _density(self, name: str) -> int:
        if name not in self._densities:
            cloud, x = self.degrees.variables[name], self.degrees.values[name]
            assert isinstance(cloud, DataCloud)
            size, data = len(cloud.data), self.builder.numbers.add(*cloud.data)
            self._densities[name] = self.builder.add(Op.DENSITY, first=x, size=size, address=data)
        return self._densities[name]


def fire(
    builder: ProgramBuilder,
    target: int,
    operands: tuple[Formula, int, int],
    accumulation: int,
    weight: int = Numbers.ONE,
    choice: int = Numbers.ZERO,
) -> None:
    """Accumulate weight × norm(p, q) into a slot."""
    norm, p, q = operands
    codes = {"formula": BINARY.index(norm), "accumulation": accumulation}
    builder.add(Op.FIRE, target, first=p, second=q, weight=weight, choice=choice, **codes)


def fire_plainly(heights: Heights, strengths: Strengths, single_row: bool) -> int:
    """Write the steps that fill the heights, and return the first of their slots."""
    builder = strengths.builder
    groups: dict[Formula | None, list[Destination]] = defaultdict(list)
    for destination in heights.destinations:
        groups[_walkable_norm(destination.consequent)].append(destination)
    trees = {norm: _RuleTree(group, strengths) for norm, group in groups.items() if norm}
    step = _STEP_ALONE if single_row else _STEP_IN_A_BLOCK
    walked = [norm for norm, tree in trees.items() if tree.cost() < step * len(groups[norm])]
    assigned = len(heights.destinations) if heights.accumulation == ASSIGN and not walked else 0
    first = builder.slots(assigned)
    builder.filled(Numbers.ZERO, heights.count + 1 - assigned)
    for norm in walked:
        codes = {"formula": BINARY.index(norm), "accumulation": heights.accumulation}
        builder.add(Op.WALK, 0, link=trees[norm].link(first), **codes)
        del groups[norm]
    for group in groups.values():
        for consequent, base, choice in group:
            rule = consequent.antecedent
            if consequent.otherwise:
                rest = strengths.remainder(rule)
                fire(
                    builder,
                    first + base,
                    (minimum, rest, rest),
                    heights.accumulation,
                    choice=choice,
                )
            else:
                operands = strengths.operands(rule)
                fire(builder, first + base, operands, heights.accumulation, rule.weight, choice)
    return first


def fire_from_logarithms(heights: Heights, strengths: Strengths) -> int:
    """The same, but with all strengths scaled alike in rows where they would underflow."""
    builder, consequents = strengths.builder, [each.consequent for each in heights.destinations]
    logs = builder.slots(len(consequents))
    for slot, consequent in enumerate(consequents, logs):
        if consequent.otherwise:
            builder.unary(log, strengths.remainder(consequent.antecedent), target=slot)
        else:
            strengths.logarithm(consequent.antecedent, slot)
    first = builder.filled(Numbers.ZERO, heights.count + 1)
    builder.add(
        Op.EXPONENTIATE,
        logs,
        size=len(consequents),
        link=builder.link(Numbers.ONE if c.otherwise else c.antecedent.weight for c in consequents),
        address=builder.numbers.add(math.log(heights.floor)),
        log_scale=first + heights.count,
    )
    for slot, (_, base, choice) in enumerate(heights.destinations, logs):
        fire(builder, first + base, (minimum, slot, slot), heights.accumulation, choice=choice)
    return first


def _walkable_norm(consequent: Consequent) -> Formula | None:
    rule = consequent.antecedent
    plain = rule.norm in _FUSED and not (consequent.otherwise or rule.clouds or rule.choices)
    distinct = len({name for name, _, _ in rule.conditions}) == len(rule.conditions)
    return rule.norm if plain and distinct else None


class _RuleTree:
    """Rules as paths with one level for each variable. None stands for no condition on it."""

    def __init__(self, destinations: list[Destination], strengths: Strengths) -> None:
        self._destinations, self._strengths = destinations, strengths
        self._conditions = [each.consequent.antecedent.conditions for each in destinations]
        self._levels: dict[str, dict[Condition | None, int]] = defaultdict(dict)
        for condition in dict.fromkeys(each for listed in self._conditions for each in listed):
            level = self._levels[condition[0]]
            level[condition] = len(level)

    def cost(self) -> float:
        """The expected time to walk, for inputs spread evenly over their domains."""
        branching, nodes, total = 1.0, 0.0, len(self._destinations)
        for level in self._levels.values():
            holding = sum(self._probability(*condition) for condition in level if condition)
            holding += len(self._conditions[0]) < len(self._levels)
            branching = min(branching * holding, total)
            nodes += branching + len(level) / 2
        return _WALKED_LEVEL * len(self._levels) + _WALKED_NODE * (nodes + 2 * branching)

    def _probability(self, name: str, term_name: str, modifier: str) -> float:
        """How likely a condition's degree is to be above 0."""
        variable = self._strengths.degrees.variables[name]
        if modifier or not isinstance(variable, AxisVariable):
            return 1.0
        term, (left, right) = variable.term(term_name), variable.span
        if term.complement or not isinstance(term.shape, Plain):
            return 1.0
        start, end = term.shape.support
        return max(0.0, min(end, right) - max(start, left)) / (right - left)

    def link(self, first_height: int) -> int:
        """Write the tree in the form that the `walk` kernel reads."""
        builder, levels = self._strengths.builder, self._levels
        paths = [self._path(conditions) for conditions in self._conditions]
        header = [link for level in levels.values() for link in (len(level), *self._slots(level))]
        start = builder.link([0, len(levels), *header])
        leaves: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for path, (consequent, base, choice) in zip(paths, self._destinations, strict=True):
            leaves[path] += first_height + base, consequent.antecedent.weight, choice
        nodes = {path: builder.link([len(each) // 3, *each]) for path, each in leaves.items()}
        size = len(nodes) + 1
        for level in reversed(levels.values()):
            parents: dict[tuple[int, ...], list[int]] = {}
            for path, node in nodes.items():
                parents.setdefault(path[:-1], [0] * len(level))[path[-1]] = node
            nodes = {path: builder.link(children) for path, children in parents.items()}
            size += len(nodes)
        builder.links[start] = nodes[()]
        builder.size.reserve_scratch(size)
        return start

    def _path(self, conditions: Iterable[Condition]) -> tuple[int, ...]:
        by_name = {condition[0]: condition for condition in conditions}
        levels = self._levels.items()
        return tuple([level.setdefault(by_name.get(name), len(level)) for name, level in levels])

    def _slots(self, level: Iterable[Condition | None]) -> list[int]:
        return [self._strengths.degrees.of(each) if each else self._strengths.one for each in level]
