"""The compiler of a whole system: inputs, then each output after those that it depends on."""

import math
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property, partial, reduce

from fmltool.common.garbage_collection import collection_paused
from fmltool.engine.averages import TskAverage, TsukamotoAverage
from fmltool.engine.builder import Numbers, ProgramBuilder
from fmltool.engine.degrees import Degrees
from fmltool.engine.kernels.elementary import exp
from fmltool.engine.mamdani import MamdaniOutput
from fmltool.engine.program import Op, Program
from fmltool.engine.rules import (
    Consequent,
    Strengths,
    fire_from_logarithms,
    fire_plainly,
    read_rules,
)
from fmltool.errors import ModelError, naming, raise_errors
from fmltool.model import (
    AxisVariable,
    Classes,
    FuzzySystem,
    Output,
    TskVariable,
    TsukamotoVariable,
    classes_of,
)
from fmltool.model.faults import find_faults
from fmltool.model.formulas import clamp, difference, maximum, minimum, product, unbounded_sum
from fmltool.model.system import Node, dependency_graph, output_order, reachable, used_inputs

OutputWriter = MamdaniOutput | TskAverage | TsukamotoAverage

_MANY_CONDITIONS = 24  # from here on, products of Gaussians often underflow


class Analysis:
    """What all programs of one system have in common. It refuses one that cannot be evaluated."""

    def __init__(self, system: FuzzySystem) -> None:
        raise_errors(find_faults(system), system.file)
        if not system.rules:
            hint = "add some, or learn them from a table with `fmltool learn`"
            raise ModelError("the system has no rules", file=system.file, hint=hint)
        self.system = system
        self._graph = dependency_graph(system)
        self.order = output_order(self._graph)
        self.needed = used_inputs(system, self._graph)

    @cached_property
    def endless(self) -> set[str]:
        """The outputs whose rules read a shape that never reaches 0."""
        axes = [v for v in self.system.variables if isinstance(v, AxisVariable)]
        terms = [(v.name, t.name) for v in axes for t in v.terms if t.endless]
        return {name for name, term in reachable(self._readers, terms) if not term}

    @cached_property
    def undefined_sources(self) -> dict[str, list[str]]:
        """For each output, the outputs that its rules read and that can be NaN by default."""
        starts = [(v.name, "") for v in self.system.outputs if math.isnan(v.default)]
        doubtful = {name for name, term in reachable(self._readers, starts) if not term}
        terms = {node: parts for node, parts in self._graph.items() if node[1]} if starts else {}
        read = {name: reachable(terms, self._graph[name, ""]) for name in doubtful}
        return {name: sorted(doubtful & {source for source, _ in read[name]}) for name in doubtful}

    @cached_property
    def _readers(self) -> dict[Node, set[Node]]:
        readers: dict[Node, set[Node]] = defaultdict(set)
        for node, parts in self._graph.items():
            for part in parts:
                readers[part].add(node)
        return readers


@dataclass(frozen=True, kw_only=True)
class Purpose:
    """What a program is for."""

    hold: bool = True  # see `Degrees`
    single_row: bool = False
    tuning: bool = False  # every term has numbers, and can be concluded
    choose_conditions: Container[int] = ()  # rule numbers
    scores: bool = False  # the heights are results, so they must never underflow


class Compiler:
    """Writes the steps for all outputs. More can be added before `finish` names the results."""

    @collection_paused()
    def __init__(self, analysis: Analysis, purpose: Purpose) -> None:
        self.system, self._analysis, self._purpose = analysis.system, analysis, purpose
        self.builder = ProgramBuilder()
        self.values: dict[str, int] = {}
        self.heights: dict[str, int] = {}
        self.masses: dict[str, int] = {}
        self.scores: dict[str, list[int]] = {}
        self.writers: dict[str, OutputWriter] = {}
        with naming(self.system.file):
            self.rules, consequents = read_rules(
                self.system, self.builder.numbers, purpose.choose_conditions
            )
            self.builder.size.reserve_scratch(max(len(rule.conditions) for rule in self.rules) + 4)
            self._inputs = self._load_inputs()
            self.strengths = self._new_strengths()
            for name in analysis.order:
                variable = self.system.outputs[self.system.output_names.index(name)]
                self.values[name] = self._write_output(variable, consequents[name])

    def finish(self, results: list[int] | None = None) -> Program:
        """The program with these slots as its results: by default, the outputs."""
        if results is None:
            results = [self.values[name] for name in self.system.output_names]
        return self.builder.finish(results)

    def _new_strengths(self) -> Strengths:
        return Strengths(
            Degrees(self.builder, self.system.by_name, self.values, self._purpose.hold)
        )

    def _load_inputs(self) -> range:
        """Put the constant 1 and the inputs into neighbouring slots."""
        builder, system, projection = self.builder, self.system, self.system.projection
        wanted = set(self._analysis.needed)
        if self._purpose.tuning:
            wanted = set(system.encoded_names)
        first = builder.filled(Numbers.ONE)
        builder.slots(len(system.encoded_names))
        for column, name in enumerate(system.encoded_names):
            slot = self.values[name] = first + 1 + column
            domain = None if projection else getattr(system.by_name[name], "domain", None)
            if name in system.encodings and system.encodings[name].labels:
                domain = None  # no label is out of range
            if name in wanted:
                builder.load(column, domain, slot)
                if domain and name in system.clipped_names:
                    builder.unary(clamp, slot, builder.numbers.add(*domain), target=slot)
            else:
                builder.add(Op.FILL, slot, size=1, address=Numbers.ZERO)
        if not projection:
            return range(first, builder.slot_count)
        columns, first = first, builder.filled(Numbers.ONE)
        components = {component.variable: component for component in projection.components}
        for variable in system.inputs:
            component = components[variable.name]
            weights = builder.numbers.add(component.offset, *component.weights)
            self.values[variable.name] = builder.add(
                Op.LINEAR, first=columns, size=len(wanted) + 1, address=weights
            )
        return range(first, builder.slot_count)

    def _write_output(self, variable: Output, consequents: list[Consequent]) -> int:
        builder, name = self.builder, variable.name
        writer = self.writers[name] = self._writer(variable, consequents)
        endless = name in self._analysis.endless
        classes = classes_of(variable) or Classes(())
        scalable = writer.scale_free and not classes.gain  # a softmax needs the true heights
        if endless and scalable and (self._purpose.scores or _suits_logs(consequents)):
            heights, endless = fire_from_logarithms(writer.heights, self.strengths), False
        else:
            heights = fire_plainly(writer.heights, self.strengths, self._purpose.single_row)
        self.heights[name] = heights
        bounded = classes.gain > 0 and classes.threshold > classes.floor
        if (self._purpose.scores or bounded) and isinstance(writer, MamdaniOutput):
            self.scores[name] = writer.scores(heights)  # before defuzzifying changes the heights
        value, mass = writer.defuzzify(heights)
        self.masses[name] = mass
        if endless:
            self._write_fallback(writer, value, mass)
        if bounded:
            self._write_threshold(classes, self.scores[name], mass)
        builder.numbers.defaults[name] = builder.numbers.add(variable.default)
        value = builder.add(Op.DEFAULT, value, mass=mass, address=builder.numbers.defaults[name])
        for source in self._analysis.undefined_sources.get(name, ()):
            # Shapes and norms would lose a NaN. Adding x − x passes it on, and does nothing else.
            nothing = builder.binary(difference, self.values[source], self.values[source])
            value = builder.binary(unbounded_sum, value, nothing)
        return value

    def _writer(self, variable: Output, consequents: list[Consequent]) -> OutputWriter:
        if isinstance(variable, TskVariable):
            return TskAverage(
                self.builder, variable, consequents, self._inputs, self._purpose.tuning
            )
        if isinstance(variable, TsukamotoVariable):
            return TsukamotoAverage(self.builder, variable, consequents)
        every_term = self._purpose.tuning or self._purpose.scores
        return MamdaniOutput(self.builder, variable, consequents, every_term)

    def _write_threshold(self, classes: Classes, scores: list[int], mass: int) -> None:
        """Clear the mass where the winner's softmax, 1 / Σ exp(gain × (h − top)), is too low."""
        builder, gain = self.builder, self.builder.numbers.add(classes.gain)
        top = reduce(partial(builder.binary, maximum), scores)
        limit = (1 - len(scores) * classes.floor) / (classes.threshold - classes.floor)
        room = builder.filled(builder.numbers.add(limit * (1 + 1e-15)))
        for score in scores:
            exponent = builder.unary(product, builder.binary(difference, score, top), gain)
            builder.binary(difference, room, builder.unary(exp, exponent), room)
        builder.binary(
            minimum, mass, builder.binary(maximum, room, builder.filled(Numbers.ZERO)), mass
        )

    def _write_fallback(self, writer: OutputWriter, value: int, mass: int) -> None:
        """Steps that redo rows that underflow, from logarithms. Most blocks skip them."""
        builder = self.builder
        skip = len(builder.steps)
        builder.add(Op.SKIP, 0, mass=mass)
        heights = fire_from_logarithms(writer.heights, self._new_strengths())
        exact_value, exact_mass = writer.defuzzify(heights)
        if writer.scale_free:
            builder.add(Op.REPLACE, value, first=exact_value, mass=mass)
        builder.add(Op.REPLACE, mass, first=exact_mass, mass=mass)
        builder.steps[skip] = builder.steps[skip]._replace(size=len(builder.steps) - skip - 1)


def _suits_logs(consequents: list[Consequent]) -> bool:
    """Whether to skip the plain attempt: it would need more exponentials, or would often fail."""
    antecedents = [consequent.antecedent for consequent in consequents]
    if not antecedents or any(antecedent.norm is not product for antecedent in antecedents):
        return False
    distinct = {condition for antecedent in antecedents for condition in antecedent.conditions}
    length = sum(len(antecedent.conditions) for antecedent in antecedents) / len(antecedents)
    return len(distinct) > 2 * len(antecedents) or length >= _MANY_CONDITIONS
