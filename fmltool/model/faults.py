"""What makes a system meaningless (errors), or probably not what was meant (warnings)."""

from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from fmltool.common.text import quoted
from fmltool.errors import did_you_mean
from fmltool.model.dependencies import Node, dependency_graph
from fmltool.model.diagnostics import Diagnostic, Severity, error, warning
from fmltool.model.operators import (
    AXIS_MODIFIERS,
    Connector,
    Inference,
    Modifier,
    SNorm,
    TNorm,
)
from fmltool.model.rules import Clause, Junction, Rule, RuleBase
from fmltool.model.shape_faults import keyword_faults
from fmltool.model.shapes import Circular
from fmltool.model.system import FuzzySystem
from fmltool.model.variable_faults import Faults, name_faults, projection_faults, variable_faults
from fmltool.model.variables import (
    AggregatedVariable,
    AxisVariable,
    DataCloud,
    FuzzyVariable,
    TskVariable,
    Variable,
)

MOST_DEPTH = 100
"""Levels of `and` and `or` in a term, those of the terms that it names included."""
MOST_LEAVES = 10_000
"""The leaves of a term's tree, with each term that it names written out in full."""
MOST_FAULTS = 1000
_MOST_CYCLES = 10
_MOST_COMPARISONS = 200_000
"""How many names are compared, in all, to suggest what a mistyped one stands for."""


def find_faults(system: FuzzySystem) -> Faults:
    """Every fault of meaning, up to `MOST_FAULTS` errors and as many warnings."""
    errors = others = 0
    for fault in _Checker(system).faults():
        if fault.severity != Severity.ERROR:
            others += 1
            if others <= MOST_FAULTS or fault.code == "custom-label":
                yield fault
        elif (errors := errors + 1) <= MOST_FAULTS:
            yield fault
        else:
            message = f"the search stopped here, after {MOST_FAULTS} errors"
            yield error("too-many-faults", message, fault.line, "correct those first")
            return


class _Checker:
    def __init__(self, system: FuzzySystem) -> None:
        self.system = system
        self.trees = dict(_trees(system))
        self.comparisons = 0
        # A large system repeats few clauses many times, so sound ones are checked once.
        self.sound: dict[str | None, set[tuple[str, str, str | None]]] = {}

    def faults(self) -> Faults:
        system = self.system
        yield from name_faults(system.variables, "variable", "")
        if system.rules and not system.outputs:
            hint = 'mark a variable with type="output"'
            yield error("no-output", "the system has rules but no output", system.line, hint)
        for variable in system.variables:
            yield from variable_faults(variable, len(system.inputs))
        if system.projection:
            yield from projection_faults(system.projection, system)
        # Whatever walks a tree recurses, so depth comes first.
        too_deep = [node for node, tree in self.trees.items() if _height(tree) > MOST_DEPTH]
        if too_deep:
            yield from map(self._too_deep, too_deep)
            return
        for (owner, _), tree in self.trees.items():
            yield from self._tree_faults(system.by_name[owner], tree)
        for base in system.rule_bases:
            yield from self._rule_base_faults(base)
        yield from self._dependency_faults()

    def _suggest(self, name: str, known: Iterable[str], otherwise: str) -> str:
        names = list(known) if self.comparisons < _MOST_COMPARISONS else []
        self.comparisons += len(names) * (1 + len(name) ** 2 // 100)  # long names cost more
        return did_you_mean(name[:200], names) or otherwise

    def _tree_faults(self, owner: Variable, tree: Junction[Any]) -> Faults:
        for junction in tree.junctions():
            yield from keyword_faults(junction.connector, Connector, junction.line, custom=False)
            norms = TNorm if junction.connector == Connector.AND else SNorm
            yield from keyword_faults(junction.method, norms, junction.line)
            if not junction.operands:
                message = f"a term of {owner.name!r} combines nothing"
                yield error("empty-tree", message, junction.line, "give its and/or two operands")
        for leaf in tree.leaves():
            if isinstance(leaf, Clause):
                yield from self._clause_faults(leaf, None, tree.line)
            else:
                yield from self._term_reference_faults(owner, leaf.name, leaf.line or tree.line)

    def _rule_base_faults(self, base: RuleBase) -> Faults:
        yield from keyword_faults(base.kind, Inference, base.line, custom=False)
        yield from keyword_faults(base.and_method, TNorm, base.line)
        yield from keyword_faults(base.or_method, SNorm, base.line)
        yield from keyword_faults(base.activation, TNorm, base.line)
        for rule in base.rules:
            yield from _rule_faults(rule)
            if base.kind == Inference.ANYA:
                yield from self._anya_faults(rule)
            else:
                yield from self._clauses_faults(rule.conditions, None, rule.line)
            yield from self._clauses_faults(rule.all_conclusions, base.kind, rule.line)

    def _anya_faults(self, rule: Rule) -> Faults:
        by_name = self.system.by_name
        for clause in rule.conditions:
            if clause.variable not in by_name:
                yield self._undefined_variable(clause, clause.line or rule.line)
            elif (
                not isinstance(by_name[clause.variable], DataCloud)
                or clause != Clause(clause.variable)
                or len(rule.conditions) > 1
            ):
                message = f"the condition of an AnYa rule is one data cloud, not {str(clause)!r}"
                yield _wrong_kind(message, clause.line or rule.line, "name a single cloud")
        if (
            len({isinstance(by_name.get(c.variable), TskVariable) for c in rule.all_conclusions})
            > 1
        ):
            message = f"{_title(rule)} concludes on a TSK output and on another kind"
            yield _wrong_kind(message, rule.line, "split the rule")

    def _clauses_faults(
        self, clauses: tuple[Clause, ...], concluding: str | None, line: int | None
    ) -> list[Diagnostic]:
        """`concluding` is the kind of the rule base for consequents, and None for conditions."""
        sound = self.sound.setdefault(concluding, set())
        faults: list[Diagnostic] = []
        for clause in clauses:
            key = (clause.variable, clause.term, clause.modifier)
            if key not in sound:
                found = list(self._clause_faults(clause, concluding, line))
                faults += found
                if not found:
                    sound.add(key)
        return faults

    def _clause_faults(self, clause: Clause, concluding: str | None, line: int | None) -> Faults:
        line = clause.line or line
        if clause.modifier is not None:
            yield from keyword_faults(clause.modifier, Modifier, line)
        variable = self.system.by_name.get(clause.variable)
        if variable is None:
            yield self._undefined_variable(clause, line)
            return
        if concluding is None:
            yield from _condition_faults(clause, variable, line)
        else:
            yield from _consequent_faults(clause, variable, concluding, line)
        yield from self._term_reference_faults(variable, clause.term, line)

    def _undefined_variable(self, clause: Clause, line: int | None) -> Diagnostic:
        name = clause.variable
        message = f"there is no variable {name!r}" if name else "a clause names no variable"
        hint = self._suggest(name, self.system.by_name, "name one of the knowledge base")
        return error("undefined-variable", message, line, hint)

    def _term_reference_faults(self, variable: Variable, name: str, line: int | None) -> Faults:
        if not isinstance(variable, DataCloud) and name not in variable.term_index:
            terms = quoted(variable.term_index, 8)
            otherwise = f"its terms are {terms}" if terms else "add that term"
            hint = self._suggest(name, variable.term_index, otherwise)
            yield error("undefined-term", f"{variable.name!r} has no term {name!r}", line, hint)

    def _dependency_faults(self) -> Faults:
        system = self.system
        read = {clause[0] for clause in self.sound.get(None, ())}
        if not self.trees and read.isdisjoint(system.output_names):
            return
        if any("" in v.term_index for v in system.variables):
            return  # in the graph, a nameless term would pass for its variable
        graph = dependency_graph(system)
        for _ in range(_MOST_CYCLES):
            try:
                order = list(TopologicalSorter({n: sorted(graph[n]) for n in graph}).static_order())
            except CycleError as found:
                yield self._cycle(found.args[1])
                graph.update((node, set()) for node in found.args[1])
            else:
                yield from self._expansion_faults([node for node in order if node in self.trees])
                return

    def _cycle(self, cycle: list[Node]) -> Diagnostic:
        steps = [f"{name} is {term}" if term else name for name, term in reversed(cycle)]
        if len(steps) > 12:
            steps[10:-1] = ["…"]
        members = set(cycle)
        lines = [self.trees[node].line for node in cycle if node in self.trees] or [
            rule.line
            for rule in self.system.rules
            if any((c.variable, c.term) in members for c in rule.conditions)
            and any((c.variable, "") in members for c in rule.all_conclusions)
        ]
        line = min(filter(None, lines), default=None)
        message = f"these depend on each other in a cycle: {' → '.join(steps)}"
        return error("cycle", message, line, "remove one of the references")

    def _expansion_faults(self, order: list[Node]) -> Faults:
        """A few terms that each name the one before twice would make an enormous formula."""
        depths: dict[Node, int] = {}
        sizes: dict[Node, int] = {}
        for node in order:
            tree = self.trees[node]
            named = [
                (leaf.variable, leaf.term) if isinstance(leaf, Clause) else (node[0], leaf.name)
                for leaf in tree.leaves()
            ]
            depths[node] = _height(tree) + max((depths.get(n, 0) for n in named), default=0)
            sizes[node] = sum(sizes.get(n, 1) for n in named)
            if depths[node] > MOST_DEPTH:
                yield self._too_deep(node)
                return
            if sizes[node] > MOST_LEAVES:
                message = f"written out, term {node[1]!r} would name over {MOST_LEAVES:,} terms"
                yield error("too-large", message, tree.line, "simplify its definition")
                return

    def _too_deep(self, node: Node) -> Diagnostic:
        message = f"term {node[1]!r} is nested more than {MOST_DEPTH} levels deep"
        return error("too-deep", message, self.trees[node].line, "simplify its definition")


def _trees(system: FuzzySystem) -> Iterator[tuple[Node, Junction[Any]]]:
    for variable in system.by_name.values():
        if isinstance(variable, AggregatedVariable):
            yield from (((variable.name, term.name), term.tree) for term in variable.terms)
        elif isinstance(variable, AxisVariable):
            for term in variable.terms:
                if isinstance(term.shape, Circular):
                    yield (variable.name, term.name), term.shape.tree


def _height(tree: Junction[Any]) -> int:
    height, level = 0, [tree]
    while level and height <= MOST_DEPTH:
        height += 1
        level = [part for each in level for part in each.operands if isinstance(part, Junction)]
    return height


def _title(rule: Rule) -> str:
    return f"rule {rule.name!r}" if rule.name else "a rule"


def _wrong_kind(message: str, line: int | None, hint: str) -> Diagnostic:
    return error("wrong-variable-kind", message, line, hint)


def _rule_faults(rule: Rule) -> Faults:
    yield from keyword_faults(rule.connector, Connector, rule.line, custom=False)
    if rule.and_method is not None:
        yield from keyword_faults(rule.and_method, TNorm, rule.line)
    if rule.or_method is not None:
        yield from keyword_faults(rule.or_method, SNorm, rule.line)
    if not rule.conditions or not rule.conclusions:
        part = "conclusion" if rule.conditions else "condition"
        yield error("empty-rule", f"{_title(rule)} has no {part}", rule.line, "add a clause")
    if not 0 <= rule.weight <= 1:
        message = f"{_title(rule)} has the weight {rule.weight:g}"
        yield error("bad-weight", message, rule.line, "a weight lies between 0 and 1")
    elif rule.otherwise and rule.weight < 1:
        message = f"the else-part of {_title(rule)} always fires, since its weight is below 1"
        yield warning("weighted-else", message, rule.line, "make it a rule of its own")


def _condition_faults(clause: Clause, variable: Variable, line: int | None) -> Faults:
    if isinstance(variable, TskVariable):
        message = f"{variable.name!r} is a TSK output, whose terms cannot be conditions"
        yield _wrong_kind(message, line, "use a variable with fuzzy terms")
    elif isinstance(variable, DataCloud):
        message = f"{variable.name!r} is a data cloud, which only an AnYa rule can test"
        yield _wrong_kind(message, line, "move the rule to an anYaRuleBase")
    elif isinstance(variable, AggregatedVariable) and clause.modifier in AXIS_MODIFIERS:
        message = f"'{clause.modifier}' needs an axis, and aggregated {variable.name!r} has none"
        yield error("misplaced-modifier", message, line, "put it on a clause inside the term")


def _consequent_faults(clause: Clause, variable: Variable, kind: str, line: int | None) -> Faults:
    is_tsk = isinstance(variable, TskVariable)
    if not variable.is_output:
        message = f"a rule concludes on {variable.name!r}, which is an input"
        yield error("input-in-consequent", message, line, 'name an output, or set type="output"')
    elif kind in (Inference.MAMDANI, Inference.TSUKAMOTO) and is_tsk:
        message = f"a {kind} rule concludes on {variable.name!r}, which is a TSK output"
        yield _wrong_kind(message, line, "move the rule to a tskRuleBase")
    elif kind == Inference.TSK and not is_tsk:
        message = f"a TSK rule concludes on {variable.name!r}, which is no TSK output"
        yield _wrong_kind(message, line, "move the rule to a rule base of that variable's kind")
    elif clause.modifier and not isinstance(variable, FuzzyVariable):
        message = f"only a Mamdani consequent can have a modifier, and {str(clause)!r} is none"
        yield error("misplaced-modifier", message, line, "remove the modifier")
