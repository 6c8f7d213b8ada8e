"""Compiling a whole system: inputs, then each output after those that it depends on."""

import math
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property

from fmltool.common.garbage_collection import collection_paused
from fmltool.engine.averages import TskOutput, TsukamotoOutput
from fmltool.engine.degrees import Degrees
from fmltool.engine.firing import fire_from_logarithms, fire_plainly
from fmltool.engine.mamdani import Axes, MamdaniOutput
from fmltool.engine.premises import Conclusion, Premises, read_rules
from fmltool.engine.program import Op, Pair
from fmltool.engine.tape import Numbers, Program, Tape
from fmltool.errors import ModelError, naming
from fmltool.model import AxisVariable, FuzzySystem, Output, TskVariable, TsukamotoVariable
from fmltool.model.dependencies import Node, dependency_graph, output_order, reachable, used_inputs
from fmltool.model.diagnostics import raise_errors
from fmltool.model.faults import find_faults

OutputWriter = MamdaniOutput | TskOutput | TsukamotoOutput

_MANY_CONDITIONS = 24  # from here on, products of Gaussians are often faint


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
        self.tape, self._axes = Tape(), Axes()
        self.values: dict[str, int] = {}
        self.heights: dict[str, int] = {}
        self.scores: dict[str, list[int]] = {}
        self.writers: dict[str, OutputWriter] = {}
        with naming(self.system.file):
            self.rules, conclusions = read_rules(
                self.system, self.tape.numbers, purpose.choose_conditions
            )
            self._axes.room.reserve_spare(max(len(rule.conditions) for rule in self.rules) + 4)
            self._inputs = self._load_inputs()
            self.premises = self._fresh_premises()
            for name in analysis.order:
                variable = self.system.outputs[self.system.output_names.index(name)]
                self.values[name] = self._write_output(variable, conclusions[name])

    def finish(self, results: list[int] | None = None) -> Program:
        """The program with these slots as its results: by default, the outputs."""
        if results is None:
            results = [self.values[name] for name in self.system.output_names]
        axes = self._axes
        return Program(self.tape, results, axes.room, axes.curve_steps, axes.records)

    def _fresh_premises(self) -> Premises:
        return Premises(Degrees(self.tape, self.system.by_name, self.values, self._purpose.hold))

    def _load_inputs(self) -> int:
        """Put the constant 1 and the inputs into neighbouring slots; return the first."""
        tape, system, projection = self.tape, self.system, self.system.projection
        wanted = set(self._analysis.needed)
        if self._purpose.tuning:
            wanted = set(system.input_names)
        first = tape.filled(Numbers.ONE)
        tape.slots(len(system.input_names))
        for column, name in enumerate(system.input_names):
            slot = self.values[name] = first + 1 + column
            domain = None if projection else getattr(system.by_name[name], "domain", None)
            if name in wanted:
                tape.load(column, domain, slot)
            else:
                tape.add(Op.FILL, slot, second=1, address=Numbers.ZERO)
        if not projection:
            return first
        columns, first = first, tape.filled(Numbers.ONE)
        components = {component.variable: component for component in projection.components}
        for variable in system.inputs:
            component = components[variable.name]
            weights = tape.numbers.add(component.offset, *component.weights)
            self.values[variable.name] = tape.add(
                Op.LINEAR, first=columns, second=len(wanted) + 1, address=weights
            )
        return first

    def _write_output(self, variable: Output, conclusions: list[Conclusion]) -> int:
        tape, name = self.tape, variable.name
        writer = self.writers[name] = self._writer(variable, conclusions)
        endless = name in self._analysis.endless
        if endless and writer.scale_free and (self._purpose.scores or _suits_logs(conclusions)):
            heights, endless = fire_from_logarithms(writer.heights, self.premises), False
        else:
            room, single_row = self._axes.room, self._purpose.single_row
            heights = fire_plainly(writer.heights, self.premises, room, single_row)
        self.heights[name] = heights
        if self._purpose.scores and isinstance(writer, MamdaniOutput):
            self.scores[name] = writer.scores(heights)  # before defuzzifying changes the heights
        value, mass = writer.defuzzify(heights)
        if endless:
            self._write_rescue(writer, value, mass)
        tape.numbers.defaults[name] = tape.numbers.add(variable.default)
        value = tape.add(Op.SETTLE, value, first=mass, address=tape.numbers.defaults[name])
        for source in self._analysis.undefined_sources.get(name, ()):
            # Shapes and norms would lose a NaN. Adding x − x hands it on, and changes nothing else.
            nothing = tape.pair(Pair.DIFFERENCE, self.values[source], self.values[source])
            value = tape.pair(Pair.SUM, value, nothing)
        return value

    def _writer(self, variable: Output, conclusions: list[Conclusion]) -> OutputWriter:
        if isinstance(variable, TskVariable):
            return TskOutput(
                self.tape, variable, conclusions, self._inputs, len(self.system.inputs)
            )
        if isinstance(variable, TsukamotoVariable):
            return TsukamotoOutput(self.tape, variable, conclusions)
        every_term = self._purpose.tuning or self._purpose.scores
        return MamdaniOutput(self.tape, variable, conclusions, self._axes, every_term)

    def _write_rescue(self, writer: OutputWriter, value: int, mass: int) -> None:
        """Steps that work faint rows out again from logarithms. Most blocks skip them."""
        tape = self.tape
        skip = len(tape.steps)
        tape.add(Op.SKIP_UNLESS_FAINT, 0, first=mass)
        heights = fire_from_logarithms(writer.heights, self._fresh_premises())
        rescued_value, rescued_mass = writer.defuzzify(heights)
        if writer.scale_free:
            tape.add(Op.REPLACE_FAINT, value, first=rescued_value, second=mass)
        tape.add(Op.REPLACE_FAINT, mass, first=rescued_mass, second=mass)
        op, kind, _, *rest = tape.steps[skip]
        tape.steps[skip] = (op, kind, len(tape.steps), *rest)


def _suits_logs(conclusions: list[Conclusion]) -> bool:
    """Whether to skip the plain attempt: it would need more exponentials, or would often fail."""
    premises = [conclusion.premise for conclusion in conclusions]
    if not premises or any(premise.norm != Pair.PROD for premise in premises):
        return False
    distinct = {condition for premise in premises for condition in premise.conditions}
    length = sum(len(premise.conditions) for premise in premises) / len(premises)
    return len(distinct) > 2 * len(premises) or length >= _MANY_CONDITIONS
