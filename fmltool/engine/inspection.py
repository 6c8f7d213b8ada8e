"""Programs that report what lies between the inputs and the outputs."""

from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np
from numpy.typing import ArrayLike

from fmltool.common.arrays import Bools, Bytes, Floats
from fmltool.engine.builder import Numbers, ProgramBuilder, norm_of
from fmltool.engine.compiler import Analysis, Compiler, Purpose
from fmltool.engine.degrees import Degrees, condition_of
from fmltool.engine.mamdani import MamdaniOutput
from fmltool.engine.program import Program
from fmltool.engine.runner import run_program
from fmltool.errors import naming
from fmltool.model import (
    Classes,
    Clause,
    CustomShape,
    DataCloud,
    FuzzyVariable,
    Singleton,
    TskVariable,
    classes_of,
)
from fmltool.model.formulas import Formula, maximum
from fmltool.model.operators import SNorm, TNorm


@dataclass(frozen=True)
class Trace:
    """An inference step by step. Each array has a column for each row that was evaluated."""

    values: dict[str, Floats]  # of the inputs, after any projection
    degrees: dict[Clause, Floats]  # of every term, and of every condition with a modifier
    strengths: Floats  # by rule number, weights included
    log_strengths: Floats  # these survive underflow
    outputs: dict[str, Floats]
    flags: Bytes


@dataclass(frozen=True)
class OutputSet:
    """The accumulated set, and the part of it that each consequent contributes."""

    total: Floats
    parts: dict[Clause, Floats]


class Inspector:
    """Compiles each of these programs when it is first needed."""

    def __init__(self, analysis: Analysis, hold: bool) -> None:
        self._analysis, self._system, self._hold = analysis, analysis.system, hold
        self._rule_output_programs: dict[str, tuple[Program, list[tuple[int, int]]]] = {}

    def trace(self, rows: Floats) -> Trace:
        program, clauses, log_weights = self._tracing
        system = self._system
        results, flags = run_program(program, rows)
        sizes = (len(system.inputs), len(clauses), len(system.rules), len(system.rules))
        values, degrees, strengths, logs, outputs = np.split(results, np.cumsum(sizes))
        return Trace(
            values={variable.name: x for variable, x in zip(system.inputs, values, strict=True)},
            degrees=dict(zip(clauses, degrees, strict=True)),
            strengths=strengths,
            log_strengths=logs + log_weights,
            outputs=dict(zip(system.output_names, outputs, strict=True)),
            flags=flags,
        )

    @cached_property
    def _tracing(self) -> tuple[Program, list[Clause], Floats]:
        system, compiler = self._system, Compiler(self._analysis, Purpose(hold=self._hold))
        strengths, rules = compiler.strengths, compiler.rules
        conditions = dict.fromkeys(
            (variable.name, term.name, "")
            for variable in system.variables
            if not isinstance(variable, TskVariable | DataCloud)
            for term in variable.terms
            if not isinstance(getattr(term, "shape", None), CustomShape)
        )
        conditions |= dict.fromkeys(each for rule in rules for each in rule.conditions if each[1])
        results = [compiler.values[variable.name] for variable in system.inputs]
        with naming(system.file):
            results += [strengths.degrees.of(condition) for condition in conditions]
        results += [strengths.weighted(rule) for rule in rules]
        results += [strengths.logarithm(rule, compiler.builder.slots()) for rule in rules]
        results += [compiler.values[name] for name in system.output_names]
        clauses = [Clause(name, term, modifier or None) for name, term, modifier in conditions]
        with np.errstate(divide="ignore"):
            log_weights = np.log([[rule.weight] for rule in system.rules])
        return compiler.finish(results), clauses, log_weights

    def strengths(self, rows: Floats) -> Floats:
        return run_program(self._unweighted, rows).values

    @cached_property
    def _unweighted(self) -> Program:
        compiler = Compiler(self._analysis, Purpose(hold=self._hold))
        operands = map(compiler.strengths.operands, compiler.rules)
        return compiler.finish([compiler.builder.binary(*each) for each in operands])

    def output_set(self, row: Floats, name: str, ys: ArrayLike) -> OutputSet:
        variable = self._system.by_name[name]
        assert isinstance(variable, FuzzyVariable)
        accumulation = norm_of(SNorm, variable.accumulation)
        builder = ProgramBuilder()
        degrees = Degrees(builder, {name: variable}, {name: builder.load(0, None)})
        accumulate = partial(builder.binary, accumulation)
        parts: dict[Clause, int] = {}
        for (clause, activation), strengths in self._firings(row, name).items():
            curve = degrees.of(condition_of(clause))
            for strength in [max(strengths)] if accumulation == maximum else strengths:
                layer = builder.binary(
                    activation, builder.filled(builder.numbers.add(strength)), curve
                )
                parts[clause] = accumulate(parts[clause], layer) if clause in parts else layer
        total = reduce(accumulate, parts.values(), builder.filled(Numbers.ZERO))
        positions = np.asarray(ys, dtype=float).reshape(-1, 1)
        results = run_program(builder.finish([total, *parts.values()]), positions).values
        return OutputSet(results[0], dict(zip(parts, results[1:], strict=True)))

    def _firings(self, row: Floats, name: str) -> dict[tuple[Clause, Formula], list[float]]:
        strengths = iter(self.trace(row).strengths[:, 0].tolist())
        firings: dict[tuple[Clause, Formula], list[float]] = {}
        for base in self._system.rule_bases:
            activation = norm_of(TNorm, base.activation)
            for rule, strength in zip(base.rules, strengths, strict=False):
                for place, clause in enumerate(rule.all_conclusions):
                    level = strength if place < len(rule.conclusions) else 1 - strength
                    if clause.variable == name and level > 0:
                        firings.setdefault((clause, activation), []).append(level)
        return firings

    def rule_outputs(self, rows: Floats, name: str) -> dict[tuple[int, int], Floats]:
        if name not in self._rule_output_programs:
            compiler = Compiler(self._analysis, Purpose(hold=self._hold))
            writer = compiler.writers[name]
            assert not isinstance(writer, MamdaniOutput)
            keys = [(c.antecedent.number, c.place) for c, _, _ in writer.heights.destinations]
            slots = writer.rule_outputs(compiler.heights[name])
            self._rule_output_programs[name] = compiler.finish(slots), keys
        program, keys = self._rule_output_programs[name]
        return dict(zip(keys, run_program(program, rows).values, strict=True))

    def unfired(self, rows: Floats) -> dict[str, Bools]:
        masses = run_program(self._masses, rows).values
        return dict(zip(self._system.output_names, ~(masses > 0), strict=True))

    @cached_property
    def _masses(self) -> Program:
        compiler = Compiler(self._analysis, Purpose(hold=self._hold))
        return compiler.finish([compiler.masses[name] for name in self._system.output_names])

    def class_scores(self, rows: Floats) -> dict[str, dict[str, Floats]]:
        program, labels = self._scoring
        results = iter(run_program(program, rows).values)
        shares = {}
        for name, names in labels.items():
            scores = np.array([next(results) for _ in names])
            classes = classes_of(self._system.by_name[name]) or Classes(())
            shares[name] = dict(zip(names, classes.scores(scores), strict=True))
        return shares

    @cached_property
    def _scoring(self) -> tuple[Program, dict[str, list[str]]]:
        compiler = Compiler(self._analysis, Purpose(hold=self._hold, scores=True))
        labels = {
            output.name: list(output.classes.labels if output.classes else output.term_index)
            for output in self._system.outputs
            if isinstance(output, FuzzyVariable)
            and (output.classes or all(isinstance(t.shape, Singleton) for t in output.terms))
        }
        return compiler.finish([slot for name in labels for slot in compiler.scores[name]]), labels
