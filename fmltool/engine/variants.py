"""Evaluating many versions of one system, each given as a vector of numbers."""

from collections.abc import Callable, Container
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.compiler import Analysis, Compiler, Purpose
from fmltool.engine.kernels.interpreter import RUN
from fmltool.engine.rows import rows_of
from fmltool.engine.runner import Evaluation, run_versions
from fmltool.model import AxisVariable, Clause, FuzzySystem, Plain, PointSet, Rule, TskTerm


class Variants:
    """A system compiled for tuning. A version is `numbers` with other values at these addresses:

    - `terms[variable, term]`: a shape's parameters, a point set's sorted xs and then its ys, or a
      TSK term's coefficients;
    - `weights[rule]`: a rule of weight 0 costs no time, so unused rules can wait there;
    - `choices[rule, consequent]`: the index of the concluded term;
    - `conditions[rule, condition]`, for the rules named in `conditions`: the index of the term
      that a plain condition of a MIN or PROD rule reads, or −1 to leave it out;
    - `defaults[output]`.

    With `scores`, the results are the heights of the outputs' terms instead of the outputs.
    """

    def __init__(
        self, system: FuzzySystem, *, scores: bool = False, conditions: Container[int] = ()
    ) -> None:
        self.system = system
        purpose = Purpose(
            hold=system.outside != "extend",
            tuning=True,
            scores=scores,
            choose_conditions=conditions,
        )
        compiler = Compiler(Analysis(system), purpose)
        layout = compiler.builder.numbers
        for variable in system.variables:
            if isinstance(variable, AxisVariable):
                for term in variable.terms:
                    if isinstance(term.shape, Plain):
                        layout.address_of(variable, term)
        heights = (
            [s for name in system.output_names for s in compiler.scores[name]] if scores else None
        )
        self._program = compiler.finish(heights)
        self.numbers: Floats = self._program.numbers[0]
        self.terms, self.weights, self.defaults = layout.terms, layout.weights, layout.defaults
        self.choices, self.conditions = layout.choices, layout.conditions
        self._derived = layout.derived

    def evaluate(self, numbers: Floats, rows: Floats, threads: int | None = None) -> Evaluation:
        """The results of versions × numbers on rows × inputs, as versions × results × rows."""
        versions = np.require(numbers, float, ["C", "W"]).reshape(-1, len(self.numbers))
        if self._derived:
            versions = versions.copy()
            for version in versions:
                self._derive(version)
        names = self.system.encoded_names
        return run_versions(self._program, versions, rows_of(rows, names, names), threads)

    def bound(self, numbers: Floats, rows: Floats, results: Floats) -> Callable[[], None]:
        """A function that fills `results` (results × rows, contiguous) from what is in `rows`.

        The version is planned once, so a simulation can call it cheaply at every step.
        """
        program, version = self._program, numbers.copy()
        self._derive(version)
        block, flags = min(program.block, len(rows)), np.empty((1, len(rows)), np.uint8)
        job = (program.code, version[None], rows, results[None], flags, 0, program.workspace(block))
        run = RUN[program.general].loaded(*job, block, False, program.general)
        run(*job, block, False, program.general)
        return partial(run, *job, block, True, program.general)

    def system_of(self, numbers: Floats) -> FuzzySystem:
        """The system that a version stands for."""
        values = numbers.tolist()
        numbered = iter(range(len(self.system.rules)))
        bases = tuple(
            replace(
                base, rules=tuple(self._rule(rule, next(numbered), values) for rule in base.rules)
            )
            for base in self.system.rule_bases
        )
        variables = tuple(self._variable(variable, values) for variable in self.system.variables)
        return replace(self.system, variables=variables, rule_bases=bases)

    def _derive(self, version: Floats) -> None:
        values = version.tolist()
        for address, name, derive in self._derived:
            variable = self._variable(self.system.by_name[name], values)
            assert isinstance(variable, AxisVariable)
            derived = list(derive(variable))
            version[address : address + len(derived)] = derived

    def _variable(self, variable: Any, values: list[float]) -> Any:
        changes: dict[str, Any] = {}
        if variable.terms:
            changes["terms"] = tuple(self._term(variable.name, t, values) for t in variable.terms)
        if variable.name in self.defaults and not np.isnan(values[self.defaults[variable.name]]):
            changes["default"] = values[self.defaults[variable.name]]
        return replace(variable, **changes)

    def _term(self, variable: str, term: Any, values: list[float]) -> Any:
        where = self.terms.get((variable, term.name))
        if where is None or values[where] == self.numbers[where].tolist():
            return term
        own = values[where]
        if isinstance(term, TskTerm):
            order = int(term.order or any(own[1:]))
            return replace(term, values=tuple(own if order else own[:1]), order=order)
        if isinstance(term.shape, PointSet):
            points = zip(own[: len(own) // 2], own[len(own) // 2 :], strict=True)
            return replace(term, shape=replace(term.shape, points=tuple(points)))
        return replace(term, shape=term.shape.with_parameters(*own))

    def _rule(self, rule: Rule, number: int, values: list[float]) -> Rule:
        def chosen(
            clauses: tuple[Clause, ...], table: dict[tuple[int, int], int]
        ) -> tuple[Clause, ...]:
            if (number, 0) not in table:
                return clauses
            indexes = [int(values[table[number, place]]) for place in range(len(clauses))]
            pairs = zip(clauses, indexes, strict=True)
            return tuple(self._naming(clause, index) for clause, index in pairs if index >= 0)

        consequents = chosen(rule.all_conclusions, self.choices)
        return replace(
            rule,
            conditions=chosen(rule.conditions, self.conditions),
            conclusions=consequents[: len(rule.conclusions)],
            otherwise=consequents[len(rule.conclusions) :],
            weight=values[self.weights[number]],
        )

    def _naming(self, clause: Clause, index: int) -> Clause:
        variable: Any = self.system.by_name[clause.variable]
        name = variable.terms[index].name
        return clause if name == clause.term else replace(clause, term=name)
