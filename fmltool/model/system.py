"""A whole fuzzy system as data, and how its parts depend on each other."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any, Literal, Self, cast, get_args

from fmltool.errors import InputError, ModelError, did_you_mean
from fmltool.model.rules import Located, Rule, RuleBase
from fmltool.model.shapes import Circular
from fmltool.model.variables import (
    AggregatedVariable,
    AxisVariable,
    DataCloud,
    Encoding,
    FuzzyVariable,
    Input,
    Output,
    TskVariable,
    TsukamotoVariable,
    Variable,
)

Outside = Literal["hold", "clip", "extend", "refuse"]
"""What an input outside its domain does."""


@dataclass(frozen=True)
class Component:
    """An input computed from the columns: `offset` + Σ weight × column."""

    variable: str
    offset: float
    weights: tuple[float, ...]


@dataclass(frozen=True)
class Projection(Located):
    """A linear map from the columns that the user supplies to all inputs of the system.

    `encodings` is empty, or has one for each column.
    """

    columns: tuple[str, ...]
    components: tuple[Component, ...]
    encodings: tuple[Encoding, ...] = ()


@dataclass(frozen=True)
class Source:
    """The FML document that a system came from, and how its contested parts were read.

    Saving patches these bytes, so that whatever the model does not hold survives.
    """

    data: bytes
    shapes: str = "jfml"
    tsk_constant: str = "first"


@dataclass(frozen=True)
class FuzzySystem(Located):
    """Variables and rule bases. It may be faulty: `model.faults` says how.

    Without a choice for `outside`, an input outside its domain is held, with a warning.
    """

    variables: tuple[Variable, ...]
    rule_bases: tuple[RuleBase, ...] = ()
    name: str = ""
    projection: Projection | None = None
    file: str | None = field(default=None, compare=False, repr=False)
    source: Source | None = field(default=None, compare=False, repr=False)
    outside: Outside | None = None

    @cached_property
    def by_name(self) -> dict[str, Variable]:
        return {variable.name: variable for variable in self.variables}

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        """Fuzzy inputs, then data clouds: the order of TSK slopes."""
        return (*self.fuzzy_inputs, *(v for v in self.variables if isinstance(v, DataCloud)))

    @cached_property
    def fuzzy_inputs(self) -> tuple[FuzzyVariable, ...]:
        return tuple(v for v in self.variables if isinstance(v, FuzzyVariable) and not v.is_output)

    @cached_property
    def axis_variables(self) -> tuple[FuzzyVariable | TsukamotoVariable, ...]:
        """The inputs and outputs whose terms are shapes."""
        return tuple(v for v in self.variables if isinstance(v, AxisVariable))

    @cached_property
    def outputs(self) -> tuple[Output, ...]:
        return tuple(
            variable
            for variable in self.variables
            if not isinstance(variable, DataCloud | AggregatedVariable) and variable.is_output
        )

    @cached_property
    def input_names(self) -> tuple[str, ...]:
        """The values that the user supplies, in the order of an array's columns."""
        return tuple(dict.fromkeys(map(self.column_of, self.encoded_names)))

    @cached_property
    def encoded_names(self) -> tuple[str, ...]:
        """The numbers that the engine takes. Without derived inputs, they are `input_names`."""
        return self.projection.columns if self.projection else tuple(v.name for v in self.inputs)

    @cached_property
    def encodings(self) -> dict[str, Encoding]:
        """The encoding of each of `encoded_names` that has one."""
        if self.projection:
            return dict(zip(self.projection.columns, self.projection.encodings, strict=False))
        return {v.name: v.encoding for v in self.fuzzy_inputs if v.encoding}

    @cached_property
    def clipped_names(self) -> tuple[str, ...]:
        """The inputs that are moved into their domains: all of them, or those that ask for it."""
        fuzzy = () if self.outside == "extend" else self.fuzzy_inputs
        return tuple(v.name for v in fuzzy if v.clipped or self.outside == "clip")

    @cached_property
    def has_slopes(self) -> bool:
        """Whether a TSK term is of the first order, and so reads the inputs themselves."""
        return any(t.order for v in self.outputs if isinstance(v, TskVariable) for t in v.terms)

    def reads_outside(self, variable: AxisVariable) -> bool:
        """Whether a curve or a slope follows this input past its domain. Other shapes are held."""
        return self.has_slopes or any(term.endless for term in variable.terms)

    def column_of(self, name: str) -> str:
        """The user's column from which one of `encoded_names` comes."""
        return (name in self.encodings and self.encodings[name].column) or name

    @cached_property
    def output_names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.outputs)

    @property
    def column_names(self) -> tuple[str, ...]:
        """What a table of this system's inputs and outputs is headed with."""
        return self.input_names + self.output_names

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        """The rules of all rule bases. A rule's number is its place here."""
        return tuple(rule for base in self.rule_bases for rule in base.rules)

    @property
    def bases_and_rules(self) -> list[tuple[RuleBase, Rule]]:
        """Each of `rules`, after its rule base."""
        return [(base, rule) for base in self.rule_bases for rule in base.rules]

    def with_variables(self, *changed: Variable) -> Self:
        """A copy in which these variables replace their namesakes."""
        for variable in changed:
            if not isinstance(variable, Variable):
                hint = "give each as an argument of its own, such as replace(system.by_name[…], …)"
                raise ModelError(f"a {type(variable).__name__} is not a variable", hint=hint)
            if variable.name not in self.by_name:
                message = f"the system has no variable {variable.name!r} to replace"
                near = did_you_mean(variable.name, self.by_name)
                raise ModelError(message, hint=near or "to add one, use with_new_variables")
        by_name = {variable.name: variable for variable in changed}
        return replace(self, variables=tuple(by_name.get(v.name, v) for v in self.variables))

    def with_encodings(self, encodings: Mapping[str, Encoding]) -> Self:
        """A copy with these encodings, by `encoded_names`, in place of its own."""
        if self.projection:
            each = tuple(encodings[name] for name in self.projection.columns) if encodings else ()
            return replace(self, projection=replace(self.projection, encodings=each))
        encoded = (replace(v, encoding=encodings.get(v.name)) for v in self.fuzzy_inputs)
        return self.with_variables(*encoded)

    def with_outside(self, outside: Outside | None) -> Self:
        """A copy that will "hold", "clip", "extend" or "refuse" an input outside its domain."""
        return replace(self, outside=checked_outside(outside))

    def same_as(self, other: "FuzzySystem") -> bool:
        """Equality, even between a system and one of a subclass."""
        parts = (part.name for part in fields(FuzzySystem) if part.compare)
        return all(getattr(self, name) == getattr(other, name) for name in parts)

    def __getstate__(self) -> dict[str, Any]:
        # Cached values, compiled code among them, stay out of pickles and copies.
        return {part.name: getattr(self, part.name) for part in fields(self)}


def checked_outside(outside: Any) -> Outside | None:
    if outside not in (None, *get_args(Outside)):
        raise InputError(f"outside must be one of {get_args(Outside)}, not {outside!r}")
    return cast(Outside | None, outside)


# What depends on what: the order of evaluation, and the inputs that matter.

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
