"""What depends on what: the order of evaluation, and the inputs that matter."""

from collections.abc import Iterable
from graphlib import TopologicalSorter

from fmltool.model.shapes import Circular
from fmltool.model.system import FuzzySystem
from fmltool.model.variables import AggregatedVariable, AxisVariable, TskVariable

Node = tuple[str, str]
"""A term as (variable, term), or a variable's value as (variable, "")."""


def dependency_graph(system: FuzzySystem) -> dict[Node, set[Node]]:
    """For each output and each term that can be a condition, what it is computed from."""
    graph: dict[Node, set[Node]] = {(name, ""): set() for name in system.output_names}
    for variable in system.variables:
        if isinstance(variable, AggregatedVariable):
            for aggregate in variable.terms:
                leaves = aggregate.tree.leaves()
                graph[variable.name, aggregate.name] = {(c.variable, c.term) for c in leaves}
        elif isinstance(variable, AxisVariable):
            for term in variable.terms:
                parts = term.shape.tree.leaves() if isinstance(term.shape, Circular) else ()
                names = ("", *(part.name for part in parts))
                graph[variable.name, term.name] = {(variable.name, name) for name in names}
    for base in system.rule_bases:
        # An AnYa strength is relative to all clouds of its rule base.
        clouds = {(c.variable, "") for rule in base.rules for c in rule.conditions if not c.term}
        for rule in base.rules:
            conditions = clouds or [(clause.variable, clause.term) for clause in rule.conditions]
            for clause in rule.all_conclusions:
                if (clause.variable, "") in graph:
                    graph[clause.variable, ""].update(conditions)
    return graph


def reachable(graph: dict[Node, set[Node]], starts: Iterable[Node]) -> set[Node]:
    """The starts and everything that they are computed from."""
    seen = set(starts)
    waiting = list(seen)
    while waiting:
        fresh = graph.get(waiting.pop(), set()) - seen
        seen |= fresh
        waiting.extend(fresh)
    return seen


def output_order(graph: dict[Node, set[Node]]) -> list[str]:
    """The outputs, each after those that its rules read."""
    ordered = TopologicalSorter({node: sorted(parts) for node, parts in graph.items()})
    return [name for name, term in ordered.static_order() if not term and (name, "") in graph]


def used_inputs(system: FuzzySystem, graph: dict[Node, set[Node]] | None = None) -> tuple[str, ...]:
    """Those of `system.encoded_names` on which an output depends."""
    if system.projection:
        return system.encoded_names
    outputs = [(name, "") for name in system.output_names]
    used = {name for name, _ in reachable(graph or dependency_graph(system), outputs)}
    for output in system.outputs:
        if isinstance(output, TskVariable):
            for term in output.terms:
                slopes = zip(system.encoded_names, term.coefficients[1:], strict=False)
                used.update(name for name, slope in slopes if slope)
    return tuple(name for name in system.encoded_names if name in used)
