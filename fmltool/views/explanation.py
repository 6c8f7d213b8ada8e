"""Why a system gave its answer: the degrees of the terms, the rules that fired, the outputs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.common.text import abridged, counted, finite_or_none, number, percent, printable
from fmltool.engine import Engine, Trace
from fmltool.model import Clause, FuzzySystem, FuzzyVariable, Output, Rule, classes_of
from fmltool.views import phrases
from fmltool.views.near_miss import NearMiss, nearest_rule
from fmltool.views.terminal import aligned

_MOST_FIRINGS = 15
_MOST_VARIABLES = 20
_MOST_TERMS = 7


class Firing(NamedTuple):
    """One consequent of a rule, at work on its output."""

    rule_index: int
    """The rule's place in `system.rules`."""
    rule: Rule
    conclusion: Clause
    otherwise: bool
    """Whether this is the rule's else-part."""
    strength: float
    share: float
    """Its part of the strength of all firings for this output."""
    proposal: float | None
    """The value that it asks of a TSK or Tsukamoto output."""

    @property
    def label(self) -> str:
        label = phrases.rule_label(self.rule, self.rule_index)
        return f"{label} (else)" if self.otherwise else label


@dataclass(frozen=True, repr=False)
class Explanation:
    """One inference, as data that also prints well."""

    system: FuzzySystem = field(compare=False)
    inputs: dict[str, float]
    values: dict[str, float]
    """The value at which each variable's terms were read: inputs, and outputs that rules read."""
    degrees: dict[str, dict[str, float]]
    firings: dict[str, list[Firing]]
    """For each output, strongest first."""
    near_misses: dict[str, NearMiss]
    """For each output that no rule fired for."""
    scores: dict[str, dict[str, float]]
    """For each class output, the share of each class."""
    outputs: dict[str, Any]

    def as_dict(self) -> dict[str, Any]:
        """The same as plain values that JSON can hold."""
        return {
            "inputs": _json_safe(self.inputs),
            "degrees": {name: _json_safe(terms) for name, terms in self.degrees.items()},
            "fired": {
                name: list(map(_firing_data, firings)) for name, firings in self.firings.items()
            },
            "nearest": {name: _miss_data(miss) for name, miss in self.near_misses.items()},
            "scores": {name: _json_safe(shares) for name, shares in self.scores.items()},
            "outputs": _json_safe(self.outputs),
        }

    def silence(self, output: str) -> list[str]:
        """Lines that say why no rule fired for an output."""
        if miss := self.near_misses.get(output):
            label = phrases.rule_label(miss.rule, miss.index)
            lines = [f"The nearest is {label}: {phrases.sentence(miss.rule)}"]
            return lines + list(self._obstacle_lines(miss))[: phrases.MOST_CLAUSES]
        if any(map(math.isnan, self.inputs.values())):
            return ["An input is not a number."]
        return ["No rule with a weight above 0 concludes it."]

    def rule_count(self, output: str) -> int:
        return len({firing.rule_index for firing in self.firings[output]})

    def answer(self, output: str) -> str:
        return f"{output} = {phrases.value_text(self.outputs[output])}"

    def __repr__(self) -> str:
        blocks = [self._degree_lines(), *map(self._firing_lines, self.system.outputs)]
        blocks.append([self.answer(name) for name in self.outputs])
        return "\n\n".join("\n".join(map(printable, lines)) for lines in blocks)

    def _degree_lines(self) -> list[str]:
        names = list(dict.fromkeys([*self.values, *self.degrees]))
        rows = [
            (self._reading(name), _degrees_text(self.degrees.get(name, {})))
            for name in names[:_MOST_VARIABLES]
        ]
        lines = ["Degrees", *aligned(rows, indent="  ")]
        if rest := len(names) - len(rows):
            lines.append(f"  … {counted(rest, 'more variable')}")
        return lines

    def _reading(self, name: str) -> str:
        return f"{name} = {number(self.values[name])}" if name in self.values else name

    def _firing_lines(self, output: Output) -> list[str]:
        firings = self.firings[output.name]
        if not firings:
            reasons = [f"  {line}" for line in self.silence(output.name)]
            return [f"No rule fires for {output.name}", *reasons]
        shown, rest = firings[:_MOST_FIRINGS], firings[_MOST_FIRINGS:]
        rows = [["share", "strength", "value", "rule", ""], *map(_firing_cells, shown)]
        if isinstance(output, FuzzyVariable):
            rows = [row[:2] + row[3:] for row in rows]
        fired = counted(self.rule_count(output.name), "rule")
        lines = [f"{output.name} is the {phrases.method_of(output)} of {fired}"]
        lines += aligned(rows, right=range(len(rows[0]) - 2), indent="  ")
        if rest:
            lines.append(f"  {weaker_text(rest)}")
        if scores := self.scores.get(output.name):
            ranked = sorted(scores.items(), key=lambda score: -score[1])
            shares = [f"{label} {percent(share)}" for label, share in ranked]
            lines.append(f"  Scores: {abridged(shares, _MOST_TERMS)}")
        return lines

    def _obstacle_lines(self, miss: NearMiss) -> Iterator[str]:
        for obstacle in miss.obstacles:
            line = f'It is blocked by "{obstacle.clause}"'
            if obstacle.holds_at is not None:
                reading = self._reading(obstacle.clause.variable)
                line += f": {reading}, and that begins to hold at {number(obstacle.holds_at)}"
            elif obstacle.degree > 0:
                line += f", whose degree {number(obstacle.degree, 3)} is too weak for its method"
            yield line + "."


def explain(engine: Engine, values: Mapping[str, float]) -> Explanation:
    """Explain one inference, with the checks and warnings that evaluating it has."""
    outputs = engine.predict_row(values)
    return explain_outputs(engine, engine.rows_of(values), outputs)


def explain_outputs(engine: Engine, rows: Floats, outputs: dict[str, Any]) -> Explanation:
    """Explain the outputs that the engine gave for one row."""
    system, trace = engine.system, engine.trace(rows)
    supplied = dict(zip(engine.inputs, rows[0].tolist(), strict=True))
    inputs = {name: supplied[name] for name in engine.needed}
    of_clause = {clause: degree.item() for clause, degree in trace.degrees.items()}
    values, degrees = _readings(engine, trace, of_clause)
    firings = {output.name: _firings(engine, rows, trace, output) for output in system.outputs}
    blank = any(map(math.isnan, inputs.values()))
    silent = [] if blank else [name for name, fired in firings.items() if not fired]
    misses = {name: nearest_rule(system, name, values, of_clause) for name in silent}
    near_misses = {name: miss for name, miss in misses.items() if miss}
    scores = {
        output.name: {
            label: x.item() for label, x in engine.class_scores(rows)[output.name].items()
        }
        for output in system.outputs
        if classes_of(output)
    }
    return Explanation(system, inputs, values, degrees, firings, near_misses, scores, outputs)


def _readings(
    engine: Engine, trace: Trace, of_clause: Mapping[Clause, float]
) -> tuple[dict[str, float], dict[str, dict[str, float]]]:
    """The values that the rules read, and the degrees of their terms."""
    unused = set(engine.inputs) - set(engine.needed)
    values = {name: x.item() for name, x in trace.values.items() if name not in unused}
    if len(engine.outputs) > 1:
        read = {clause.variable for rule in engine.system.rules for clause in rule.conditions}
        values |= {name: y.item() for name, y in trace.outputs.items() if name in read}
    degrees: dict[str, dict[str, float]] = {}
    hidden = unused | (set(engine.outputs) - set(values))
    for clause, degree in of_clause.items():
        if clause.variable not in hidden and not clause.modifier:
            degrees.setdefault(clause.variable, {})[clause.term] = degree
    return values, degrees


def _firings(engine: Engine, rows: Floats, trace: Trace, output: Output) -> list[Firing]:
    rules = engine.system.rules
    strengths, logs = trace.strengths[:, 0].tolist(), trace.log_strengths[:, 0].tolist()
    proposals = {} if isinstance(output, FuzzyVariable) else engine.proposals(rows, output.name)
    found: list[tuple[float, float, int, int]] = []
    for index, (rule, strength, log) in enumerate(zip(rules, strengths, logs, strict=True)):
        if log > -math.inf:
            places = enumerate(rule.conclusions)
            found += [(log, strength, index, at) for at, c in places if c.variable == output.name]
        if rule.otherwise and strength < 1:
            places = enumerate(rule.otherwise, len(rule.conclusions))
            rest = (math.log1p(-strength), 1 - strength)
            found += [(*rest, index, at) for at, c in places if c.variable == output.name]
    found.sort(key=lambda firing: -firing[0])
    shares = shares_of(np.array([firing[0] for firing in found])).tolist()
    return [
        Firing(
            index,
            rules[index],
            rules[index].all_conclusions[at],
            at >= len(rules[index].conclusions),
            strength,
            share,
            float(proposals[index, at][0]) if proposals else None,
        )
        for (_, strength, index, at), share in zip(found, shares, strict=True)
    ]


def shares_of(log_strengths: Floats) -> Floats:
    """Each strength over the sum of its column, which logs give even where strengths underflow."""
    greatest = log_strengths.max(axis=0, initial=-np.inf)
    scaled = np.exp(log_strengths - np.where(np.isfinite(greatest), greatest, 0))
    shares: Floats = scaled / np.maximum(scaled.sum(axis=0), 1)
    return shares


def _degrees_text(degrees: dict[str, float]) -> str:
    terms = list(degrees.items())
    if len(terms) > _MOST_TERMS:
        terms.sort(key=lambda term: -term[1])
    return abridged([f"{name} {_degree_text(degree)}" for name, degree in terms], _MOST_TERMS)


def _degree_text(degree: float) -> str:
    return "<0.001" if 0 < degree < 0.001 else number(degree, 3)


def _firing_cells(firing: Firing) -> list[str]:
    proposal = "" if firing.proposal is None else number(firing.proposal, 4)
    strength = strength_text(firing)
    return [percent(firing.share), strength, proposal, firing.label, phrases.sentence(firing.rule)]


def weaker_text(rest: list[Firing]) -> str:
    return f"… {len(rest):,} weaker, with {percent(sum(each.share for each in rest))} together"


def strength_text(firing: Firing) -> str:
    return number(firing.strength, 3) if firing.strength else "<1e-323"


def _json_safe(values: Mapping[str, object]) -> dict[str, object]:
    return {name: finite_or_none(value) for name, value in values.items()}


def _rule_data(rule: Rule, index: int) -> dict[str, object]:
    label, text = phrases.rule_label(rule, index), phrases.sentence(rule, None)
    return {"rule": label, "index": index, "text": text}


def _firing_data(firing: Firing) -> dict[str, object]:
    return _rule_data(firing.rule, firing.rule_index) | {
        "term": firing.conclusion.term,
        "else": firing.otherwise,
        "strength": firing.strength,
        "share": firing.share,
        "value": finite_or_none(firing.proposal),
    }


def _miss_data(miss: NearMiss) -> dict[str, object]:
    blocked_by = [
        {"clause": str(obstacle.clause), "degree": obstacle.degree, "holds_at": obstacle.holds_at}
        for obstacle in miss.obstacles
    ]
    return _rule_data(miss.rule, miss.index) | {"blocked_by": blocked_by}
