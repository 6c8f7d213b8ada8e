"""From parsed rules to FML's rules, in which brackets and stacked hedges are aggregated terms."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from fmltool.common.text import UniqueNames
from fmltool.formats.rule_text import Condition, Group, Statement, TextRule
from fmltool.model import (
    AggregatedTerm,
    AggregatedVariable,
    Clause,
    Connector,
    DataCloud,
    FuzzySystem,
    Inference,
    Junction,
    Output,
    Rule,
    RuleBase,
    TNorm,
    Variable,
)

_LONGEST_NAME = 60

Block = tuple[RuleBase, Iterable[TextRule]]
"""An empty rule base, which gives the name and the methods, and the rules that go into it."""


def assemble(variables: Sequence[Variable], blocks: Iterable[Block], name: str) -> FuzzySystem:
    """The system of these variables and rules. A conclusion may have one hedge at most."""
    assembler = _Assembler(variables)
    bases = tuple(base for block in blocks for base in assembler.rule_bases(*block))
    return FuzzySystem((*variables, *assembler.new_variables()), bases, name)


class _Assembler:
    def __init__(self, variables: Sequence[Variable]) -> None:
        self.kinds = {
            v.name: v.inference if isinstance(v, Output) else Inference.MAMDANI for v in variables
        }
        self.clouds = {v.name for v in variables if isinstance(v, DataCloud)}
        self.holder = UniqueNames(self.kinds).claim("condition")
        self.aggregates: dict[Junction[Clause], AggregatedTerm] = {}
        self.aggregate_names = UniqueNames()

    def new_variables(self) -> list[AggregatedVariable]:
        terms = tuple(self.aggregates.values())
        return [AggregatedVariable(self.holder, terms)] if terms else []

    def rule_bases(self, base: RuleBase, rules: Iterable[TextRule]) -> list[RuleBase]:
        """One rule base for each kind of output that the rules conclude."""
        by_kind: dict[str, list[Rule]] = {}
        for text in rules:
            rule = self._rule(text, base)
            for kind, part in self._split(rule).items():
                on_cloud = rule.conditions[0].variable in self.clouds
                by_kind.setdefault(Inference.ANYA if on_cloud else kind, []).append(part)
        return [replace(base, rules=tuple(rules), kind=kind) for kind, rules in by_kind.items()]

    def _split(self, rule: Rule) -> dict[str, Rule]:
        kinds = dict.fromkeys(self.kinds[clause.variable] for clause in rule.conclusions)
        if len(kinds) == 1 or rule.otherwise:
            return {next(iter(kinds)): rule}
        return {
            kind: replace(
                rule,
                conclusions=tuple(c for c in rule.conclusions if self.kinds[c.variable] == kind),
            )
            for kind in kinds
        }

    def _rule(self, rule: TextRule, base: RuleBase) -> Rule:
        top = rule.condition
        if isinstance(top, Statement) or top.hedges or top.method:
            top = Group(Connector.AND, (top,))
        return Rule(
            tuple([self._clause(operand, base, rule.line) for operand in top.operands]),
            tuple([self._clause(each, base, rule.line) for each in rule.conclusions]),
            tuple([self._clause(each, base, rule.line) for each in rule.otherwise]),
            connector=top.connector,
            weight=rule.weight,
            line=rule.line,
        )

    def _clause(self, condition: Condition, base: RuleBase, line: int | None) -> Clause:
        if isinstance(condition, Statement):
            clause = Clause(condition.variable, condition.term, line=line)
        else:
            method = base.and_method if condition.connector == Connector.AND else base.or_method
            clauses = tuple(self._clause(each, base, line) for each in condition.operands)
            tree = Junction(condition.connector, condition.method or method, clauses, line=line)
            clause = self._aggregate(tree)
        for hedge in reversed(condition.hedges):
            if clause.modifier:
                # A clause takes one hedge and a tree two leaves: min(c, c) is c, ready for more.
                twice = Junction(Connector.AND, TNorm.MIN, (clause, clause), line=line)
                clause = self._aggregate(twice)
            clause = replace(clause, modifier=hedge)
        return clause

    def _aggregate(self, tree: Junction[Clause]) -> Clause:
        if tree not in self.aggregates:
            name = self.aggregate_names.claim(self._describe(tree))
            self.aggregates[tree] = AggregatedTerm(name, tree, line=tree.line)
        return Clause(self.holder, self.aggregates[tree].name, line=tree.line)

    def _describe(self, tree: Junction[Clause]) -> str:
        """A name such as `food_rancid_or_service_very_poor`, so that a rule still reads well."""
        leaves = (
            f"{'' if leaf.variable == self.holder else leaf.variable} "
            f"{leaf.modifier or ''} {leaf.term}"
            for leaf in dict.fromkeys(tree.leaves())
        )
        name = "_".join(f" {tree.connector} ".join(leaves).split())
        return name if len(name) <= _LONGEST_NAME else f"case_{len(self.aggregates) + 1}"
