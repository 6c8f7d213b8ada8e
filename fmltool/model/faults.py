"""What makes a system meaningless (errors), or probably not what was meant (warnings)."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from fmltool.common.text import counted, quoted
from fmltool.errors import Diagnostic, Severity, did_you_mean, error, warning
from fmltool.model.encoding import PART_LABELS
from fmltool.model.operators import (
    AXIS_MODIFIERS,
    Combination,
    Connector,
    Defuzzifier,
    Inference,
    Modifier,
    SNorm,
    TNorm,
)
from fmltool.model.rules import Clause, Junction, Rule, RuleBase
from fmltool.model.shape_faults import keyword_faults, term_faults
from fmltool.model.shapes import Circular
from fmltool.model.system import FuzzySystem, Node, Projection, dependency_graph
from fmltool.model.variables import (
    AggregatedVariable,
    AxisVariable,
    Classes,
    DataCloud,
    FuzzyVariable,
    TskVariable,
    TsukamotoVariable,
    Variable,
)

Faults = Iterator[Diagnostic]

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
        # A large system repeats few clauses many times, so valid ones are checked once.
        self.valid: dict[str | None, set[tuple[str, str, str | None]]] = {}

    def faults(self) -> Faults:
        system = self.system
        yield from _name_faults(system.variables, "variable", "")
        if system.rules and not system.outputs:
            hint = 'mark a variable with type="output"'
            yield error("no-output", "the system has rules but no output", system.line, hint)
        for variable in system.variables:
            yield from _variable_faults(variable, len(system.inputs))
        if system.projection:
            yield from _projection_faults(system.projection, system)
        yield from _encoding_faults(system)
        # The later checks recurse into trees, so depth is checked first.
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
        is_tsk = {isinstance(by_name.get(c.variable), TskVariable) for c in rule.all_conclusions}
        if is_tsk == {True, False}:
            message = f"{_title(rule)} concludes on a TSK output and on another kind"
            yield _wrong_kind(message, rule.line, "split the rule")

    def _clauses_faults(
        self, clauses: tuple[Clause, ...], base_kind: str | None, line: int | None
    ) -> list[Diagnostic]:
        """`base_kind` is the kind of the rule base for consequents, and None for antecedents."""
        valid = self.valid.setdefault(base_kind, set())
        faults: list[Diagnostic] = []
        for clause in clauses:
            key = (clause.variable, clause.term, clause.modifier)
            if key not in valid:
                found = list(self._clause_faults(clause, base_kind, line))
                faults += found
                if not found:
                    valid.add(key)
        return faults

    def _clause_faults(self, clause: Clause, base_kind: str | None, line: int | None) -> Faults:
        line = clause.line or line
        if clause.modifier is not None:
            yield from keyword_faults(clause.modifier, Modifier, line)
        variable = self.system.by_name.get(clause.variable)
        if variable is None:
            yield self._undefined_variable(clause, line)
            return
        if base_kind is None:
            yield from _antecedent_faults(clause, variable, line)
        else:
            yield from _consequent_faults(clause, variable, base_kind, line)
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
        read = {clause[0] for clause in self.valid.get(None, ())}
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


def _antecedent_faults(clause: Clause, variable: Variable, line: int | None) -> Faults:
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


def _name_faults(parts: Iterable[Any], what: str, where: str) -> Faults:
    lines: dict[str, int | None] = {}
    for part in parts:
        if not part.name:
            yield error("missing-name", f"a {what}{where} has no name", part.line, "give it one")
        elif part.name in lines:
            first = f" (first at line {lines[part.name]})" if lines[part.name] else ""
            message = f"{what} {part.name!r}{where} is defined again{first}"
            if what == "term":
                yield error("duplicate-term", message, part.line, "rename or remove one")
            else:
                yield error("duplicate-variable", message, part.line, "rename or remove one")
        lines.setdefault(part.name, part.line)


def _variable_faults(variable: Variable, input_count: int) -> Faults:
    name, line = variable.name, variable.line
    if isinstance(variable, DataCloud):
        if not variable.data or not all(map(math.isfinite, variable.data)):
            message = f"data cloud {name!r} needs samples, all of them finite"
            yield error("bad-data-cloud", message, line, "give each <datum> a number")
        return
    if not variable.terms:
        fault = error("no-terms", f"variable {name!r} has no terms", line, "add a term")
        # An input without terms can still feed TSK consequents.
        harmless = isinstance(variable, FuzzyVariable) and not variable.is_output
        yield replace(fault, severity=Severity.WARNING) if harmless else fault
    yield from _name_faults(variable.terms, "term", f" of {name!r}")
    if isinstance(variable, TskVariable | TsukamotoVariable):
        yield from keyword_faults(variable.combination, Combination, line)
    if isinstance(variable, TskVariable):
        yield from _tsk_faults(variable, input_count)
    if isinstance(variable, AxisVariable):
        left, right = variable.domain or (0, 1)
        if not (left < right and math.isfinite(right - left)):
            message = f"the domain of {name!r} runs from {left:g} to {right:g}"
            yield error("bad-domain", message, line, "give two finite ends, the lower one first")
        for term in variable.terms:
            yield from term_faults(term, variable)
    if isinstance(variable, FuzzyVariable) and variable.is_output:
        yield from _mamdani_faults(variable)
    if isinstance(variable, FuzzyVariable) and variable.classes:
        yield from _class_faults(variable, variable.classes)


def _tsk_faults(variable: TskVariable, input_count: int) -> Faults:
    for term in variable.terms:
        title, count = f"term {term.name!r} of {variable.name!r}", len(term.values)
        wanted = 1 + input_count * (term.order == 1)
        counts = f"{title} has {counted(count, 'value')}, but takes {wanted}"
        hint = "give the constant and then one value for each input"
        if term.order not in (0, 1):
            yield error("tsk-order", f"{title} has order {term.order}", term.line, "use 0 or 1")
        elif not all(map(math.isfinite, term.values)):
            message = f"{title} has a value that is not finite"
            yield error("bad-parameter", message, term.line, "give a finite number")
        elif count == 0 or (count > wanted and term.order):
            yield error("tsk-coefficients", counts, term.line, hint)
        elif count > wanted:
            message = f"{counts} at order 0, so the rest are ignored"
            yield warning("tsk-ignored-values", message, term.line, 'set order="1", or remove them')
        elif count < wanted:
            yield warning("tsk-missing-values", f"{counts}, so the rest are 0", term.line, hint)


def _mamdani_faults(output: FuzzyVariable) -> Faults:
    yield from keyword_faults(output.accumulation, SNorm, output.line)
    yield from keyword_faults(output.defuzzifier, Defuzzifier, output.line)
    if output.defuzzifier in (Defuzzifier.COG, Defuzzifier.COGS, Defuzzifier.COA):
        points = [t for t in output.terms if t.is_singleton]
        if 0 < len(points) < len(output.terms):
            message = (
                f"singleton {points[0].name!r} of {output.name!r} counts for nothing "
                "when a term with an area fires too"
            )
            hint = "make all terms singletons, or none"
            yield warning("singleton-beside-area", message, points[0].line, hint)


def _class_faults(output: FuzzyVariable, classes: Classes) -> Faults:
    places = {term.shape for term in output.terms if term.is_singleton}
    needs = {
        "to be an output": output.is_output,
        "a singleton in a place of its own for each term": len(places) == len(output.terms),
        "one label of its own for each term": (
            len(set(classes.labels)) == len(classes.labels) == len(output.terms)
        ),
        "a threshold between 0 and 1": 0 <= classes.threshold <= 1,
        "a finite gain of at least 0": 0 <= classes.gain < math.inf,
        "a floor from 0 to below 1 / classes": 0 <= classes.floor * len(classes.labels) < 1,
    }
    for need in (need for need, met in needs.items() if not met):
        message = f"{output.name!r} has classes, so it needs {need}"
        yield error("bad-classes", message, output.line, "correct it, or remove the classes")


def _encoding_faults(system: FuzzySystem) -> Faults:
    encoded = {v.name: v.encoding for v in system.outputs if isinstance(v, FuzzyVariable)}
    for name, encoding in (encoded | system.encodings).items():
        if encoding is None:
            continue
        labels, part, variable = encoding.labels, encoding.part, system.by_name.get(name)
        needs = {
            "to be an input": name in system.encodings,
            "labels that differ": len(set(labels)) == len(labels),
            "a finite fill": math.isfinite(encoding.fill),
            "both a column and a part of it, or neither": bool(encoding.column) == bool(part),
            f"only labels of the {part}": part not in PART_LABELS
            or {*labels} <= {*PART_LABELS[part]},
        }
        for need in (need for need, met in needs.items() if not met):
            message = f"{name!r} has an encoding, so it needs {need}"
            line = variable.line if variable else None
            yield error("bad-encoding", message, line, "correct it, or remove the encoding")


def _projection_faults(projection: Projection, system: FuzzySystem) -> Faults:
    columns, components = projection.columns, projection.components
    needs = {
        "columns with names of their own": all(columns) and 0 < len(set(columns)) == len(columns),
        "no encodings, or one for each column": len(projection.encodings) in (0, len(columns)),
        "one component for each input": (
            sorted(part.variable for part in components) == sorted(v.name for v in system.inputs)
        ),
        "a finite offset, and one finite weight a column, in each component": all(
            len(part.weights) == len(columns)
            and all(map(math.isfinite, (part.offset, *part.weights)))
            for part in components
        ),
    }
    for need in (need for need, met in needs.items() if not met):
        message = f"the projection needs {need}"
        yield error("bad-projection", message, projection.line, "correct it, or train again")
