"""Rules as the compiler sees them, and the steps that fold their conditions."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce

from fmltool.engine.degrees import Condition, Degrees
from fmltool.engine.logarithms import LogDegrees
from fmltool.engine.program import Hedge, Op, Pair
from fmltool.engine.tape import Numbers, pair_of
from fmltool.model import AxisVariable, Clause, Connector, DataCloud, FuzzySystem, Inference


@dataclass(slots=True)
class Premise:
    """A rule's if-part. `weight` is an address, and so are `choices`, where terms can be chosen."""

    number: int
    norm: Pair
    conditions: tuple[Condition, ...]
    weight: int
    clouds: tuple[str, ...] = ()  # of all rules in its AnYa rule base
    choices: tuple[int, ...] = ()


@dataclass(slots=True)
class Conclusion:
    """One consequent of a rule; `place` is its index in `Rule.all_conclusions`."""

    premise: Premise
    place: int
    clause: Clause
    activation: Pair
    otherwise: bool


def read_rules(
    system: FuzzySystem, numbers: Numbers, choose_conditions: Container[int]
) -> tuple[list[Premise], dict[str, list[Conclusion]]]:
    """The premises by rule number, and each output's conclusions.

    The conclusions are sorted, so that neighbours share their first conditions and so that the
    order of the rules does not even change how sums are rounded.
    """
    premises: list[Premise] = []
    conclusions: dict[str, list[Conclusion]] = defaultdict(list)
    for base in system.rule_bases:
        anya, activation = base.kind == Inference.ANYA, pair_of(base.activation, True, base.line)
        clouds = tuple(sorted(rule.conditions[0].variable for rule in base.rules)) if anya else ()
        norms: dict[str, Pair] = {}
        for rule in base.rules:
            method, number = base.method_of(rule), len(premises)
            if method not in norms:
                norms[method] = pair_of(method, rule.connector == Connector.AND, rule.line)
            conditions = tuple([(c.variable, c.term, c.modifier or "") for c in rule.conditions])
            numbers.weights[number] = numbers.add(rule.weight)
            premise = Premise(number, norms[method], conditions, numbers.weights[number], clouds)
            if number in choose_conditions and premise.norm <= Pair.PROD and not anya:
                premise.choices = _choices(system, numbers, premise)
            premises.append(premise)
            for place, clause in enumerate(rule.all_conclusions):
                otherwise = place >= len(rule.conclusions)
                conclusions[clause.variable].append(
                    Conclusion(premise, place, clause, activation, otherwise)
                )
    for listed in conclusions.values():
        listed.sort(key=lambda c: (c.premise.norm, c.premise.conditions, c.clause.term))
    return premises, conclusions


def _choices(system: FuzzySystem, numbers: Numbers, premise: Premise) -> tuple[int, ...]:
    variables = [system.by_name[name] for name, _, modifier in premise.conditions if not modifier]
    worded = [variable for variable in variables if isinstance(variable, AxisVariable)]
    if len(worded) < len(premise.conditions):
        return ()
    for place, (variable, (_, term, _)) in enumerate(zip(worded, premise.conditions, strict=True)):
        numbers.conditions[premise.number, place] = numbers.add(variable.term_index[term])
    return tuple(numbers.conditions[premise.number, place] for place in range(len(worded)))


class Premises:
    """Writes the steps for premises. A result is good until the next premise is asked for."""

    def __init__(self, degrees: Degrees) -> None:
        self.degrees, self.tape = degrees, degrees.tape
        self._trail: list[tuple[Pair, int, int, int]] = []  # the last fold: norm, operands, result
        self._results: list[int] = []  # a slot for each depth of the trail
        self._densities: dict[str, int] = {}
        self._density_sums: dict[int, int] = {}
        self._tables: dict[tuple[bool, str], int] = {}

    @cached_property
    def logs(self) -> LogDegrees:
        return LogDegrees(self.degrees)

    @cached_property
    def one(self) -> int:
        return self.tape.filled(Numbers.ONE)

    @cached_property
    def zero(self) -> int:
        return self.tape.filled(Numbers.ZERO)

    @cached_property
    def _spare(self) -> int:
        return self.tape.slots(2)

    def operands(self, premise: Premise) -> tuple[Pair, int, int]:
        """Min or product, and two slots to which it has yet to be applied."""
        if premise.clouds:
            degree = self._relative_density(premise)
        elif premise.choices:
            degree = self._fold_chosen(premise, logarithmic=False)
        else:
            slots = [self.degrees.of(condition) for condition in premise.conditions]
            if premise.norm <= Pair.PROD and len(slots) > 1:
                return premise.norm, self._fold(premise.norm, slots[:-1]), slots[-1]
            degree = self._fold(premise.norm, slots)
        return Pair.MIN, degree, degree

    def strength(self, premise: Premise) -> int:
        """The weighted strength, in a slot of its own."""
        norm, first, second = self.operands(premise)
        degree = self.tape.pair(norm, first, second, self._spare + 1)
        return self.tape.hedge(Hedge.SCALE, degree, premise.weight)

    def remainder(self, premise: Premise) -> int:
        """The strength of the else-part."""
        return self.tape.hedge(Hedge.NOT, self.strength(premise))

    def logarithm(self, premise: Premise, target: int) -> None:
        """Write the log of the unweighted strength."""
        if premise.clouds:
            self.tape.hedge(Hedge.LOG, self._relative_density(premise), target=target)
            return
        if premise.choices:
            degree = self._fold_chosen(premise, logarithmic=True)
        elif (
            premise.norm == Pair.PROD and self.logs.product(premise.conditions, target) is not None
        ):
            return
        else:
            slots = [self.logs.of(condition) for condition in premise.conditions]
            degree = self._fold(premise.norm, slots, self.logs)
        self.tape.hedge(Hedge.SCALE, degree, Numbers.ONE, target)

    def _fold(self, norm: Pair, slots: Sequence[int], by: LogDegrees | None = None) -> int:
        """Fold from the left, keeping as much of the previous fold as is the same."""
        trail, degree = self._trail, slots[0]
        for depth, operand in enumerate(slots[1:]):
            if depth == len(self._results):
                self._results.append(self.tape.slots())
            link = (norm, degree, operand, self._results[depth])
            if depth >= len(trail) or trail[depth] != link:
                trail[depth:] = [link]
                (by or self.degrees).pair(*link)
            degree = link[3]
        return degree

    def _fold_chosen(self, premise: Premise, logarithmic: bool) -> int:
        tables = [self._table(name, logarithmic) for name, _, _ in premise.conditions]
        pairs = zip(tables, premise.choices, strict=True)
        return self.tape.add(
            Op.FOLD_CHOSEN,
            self._spare,
            kind=Pair.SUM if logarithmic and premise.norm == Pair.PROD else premise.norm,
            first=self.tape.link(link for pair in pairs for link in pair),
            second=len(tables),
            address=premise.weight,
            choice=self.zero if logarithmic else self.one,
        )

    def _table(self, name: str, logarithmic: bool) -> int:
        """The link to the slots of all of a variable's terms."""
        if (logarithmic, name) not in self._tables:
            variable, degrees = (
                self.degrees.variables[name],
                self.logs if logarithmic else self.degrees,
            )
            assert isinstance(variable, AxisVariable)
            slots = [degrees.of((name, term.name, "")) for term in variable.terms]
            self._tables[logarithmic, name] = self.tape.link(slots)
        return self._tables[logarithmic, name]

    def _relative_density(self, premise: Premise) -> int:
        base = id(premise.clouds)
        if base not in self._density_sums:
            densities = map(self._density, premise.clouds)
            self._density_sums[base] = reduce(partial(self.tape.pair, Pair.SUM), densities)
        density = self._density(premise.conditions[0][0])
        return self.tape.pair(Pair.QUOTIENT, density, self._density_sums[base], self._spare)

    def _density(self, name: str) -> int:
        if name not in self._densities:
            cloud, x = self.degrees.variables[name], self.degrees.values[name]
            assert isinstance(cloud, DataCloud)
            data = self.tape.numbers.add(*cloud.data)
            self._densities[name] = self.tape.add(
                Op.DENSITY, first=x, second=len(cloud.data), address=data
            )
        return self._densities[name]
