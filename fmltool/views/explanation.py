"""Why a system gave its answer: the degrees of the terms, the rules that fired, the outputs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fmltool import model
from fmltool.common.arrays import Floats
from fmltool.common.text import abridged, counted, number, percent, printable
from fmltool.engine import Engine, Trace, memberships
from fmltool.errors import InputError
from fmltool.model import Clause, FuzzySystem, Output, classes_of
from fmltool.views.curves import check_names, sample_axis, visible_range
from fmltool.views.formatting import (
    MOST_CLAUSES,
    aligned,
    categories_of,
    has_base_rules,
    input_text,
    json_safe,
    method_of,
    odds_texts,
    rule_data,
    rule_label,
    rule_text,
    sentence,
    unused_names,
    value_text,
)

_MOST_FIRINGS = 15
_MOST_VARIABLES = 20
_MOST_TERMS = 7


class FiredRule(NamedTuple):
    """A rule that fired, with one clause of its consequent."""

    rule_index: int
    """The rule's place in `system.rules`."""
    rule: model.Rule
    conclusion: Clause
    otherwise: bool
    """Whether this is the rule's else-part."""
    strength: float
    share: float
    """Its part of the strength of all firings for this output."""
    proposal: float | None
    """The rule's own value for a TSK or Tsukamoto output."""

    @property
    def label(self) -> str:
        label = rule_label(self.rule, self.rule_index)
        return f"{label} (else)" if self.otherwise else label


class Blocker(NamedTuple):
    """A condition that keeps a rule from firing, and the nearest value at which it would hold."""

    clause: Clause
    degree: float
    holds_at: float | None = None
    distance: float = 0.0
    """How far that value is, as a share of the variable's range."""


NearestRule = tuple[int, list[Blocker]]
"""The place of a rule that did not fire, and the conditions that block it, the worst first."""


@dataclass(frozen=True, repr=False)
class Explanation:
    """One inference, as data that also prints well."""

    system: FuzzySystem = field(compare=False)
    inputs: dict[str, float]
    """As numbers: a label is given by its number, and a blank by what it counts as."""
    values: dict[str, float]
    """The value at which each variable's terms were read: inputs, and outputs that rules read."""
    degrees: dict[str, dict[str, float]]
    firings: dict[str, list[FiredRule]]
    """For each output, strongest first."""
    nearest: dict[str, NearestRule]
    """For each output that no rule fired for."""
    scores: dict[str, dict[str, float]]
    """For each class output, the share or the probability of each class."""
    outputs: dict[str, Any]
    blanks: dict[str, str | None] = field(default_factory=dict)
    """The inputs that counted as blank, each with its unseen label, or None if it was empty."""

    def output_set(self, output: str, positions: ArrayLike | None = None) -> tuple[Floats, Floats]:
        """Positions on a Mamdani output's axis, and the degrees of its aggregated set at them."""
        check_names([output], self.system.output_names, "an output")
        variable = self.system.by_name[output]
        if not isinstance(variable, model.FuzzyVariable):
            message = f"{output!r} is no Mamdani output, so it has no aggregated set"
            raise InputError(message, hint="each of its firings has a proposal and a share")
        ys = sample_axis(variable) if positions is None else np.ravel(positions).astype(float)
        engine = Engine(self.system)
        return ys, engine.output_set(engine.rows_of(self.inputs)[0], output, ys).total

    def as_dict(self) -> dict[str, Any]:
        """The same as plain values that JSON can hold."""
        data = {
            "inputs": self.inputs,
            "degrees": self.degrees,
            "fired": {name: list(map(_firing_data, each)) for name, each in self.firings.items()},
            "nearest": {name: self._nearest_data(*each) for name, each in self.nearest.items()},
            "scores": self.scores,
            "outputs": self.outputs,
        }
        return dict(json_safe(data | ({"blanks": self.blanks} if self.system.encodings else {})))

    def why_unfired(self, output: str) -> list[str]:
        """Lines that say why no rule fired for an output."""
        if any(map(math.isnan, self.inputs.values())):
            return ["An input is not a number."]
        if output not in self.nearest:
            return ["No rule with a weight above 0 concludes it."]
        index, blockers = self.nearest[output]
        rule = self.system.rules[index]
        lines = [f"The nearest is {rule_label(rule, index)}: {rule_text(rule)}"]
        for clause, degree, holds_at, _ in blockers[:MOST_CLAUSES]:
            cause = ""
            if holds_at is not None:
                value = self.assignment(clause.variable)
                cause = f": {value}, and that begins to hold at {number(holds_at)}"
            elif degree > 0:
                cause = f", whose degree {number(degree, 3)} is too weak for its method"
            lines.append(f'It is blocked by "{clause}"{cause}.')
        return lines

    def rule_count(self, output: str) -> int:
        return len({firing.rule_index for firing in self.firings[output]})

    def answer(self, output: str) -> str:
        return f"{output} = {value_text(self.outputs[output])}"

    def __repr__(self) -> str:
        blocks = [self._degree_lines(), *map(self._firing_lines, self.system.outputs)]
        blocks.append([self.answer(name) for name in self.outputs])
        return "\n\n".join("\n".join(map(printable, lines)) for lines in blocks)

    def _degree_lines(self) -> list[str]:
        unused = unused_names(self.system)
        names = [name for name in self.values | self.degrees if name not in unused]
        shown = names if has_base_rules(self.system) else names[:_MOST_VARIABLES]
        rows = [(self.assignment(name), self._degrees_of(name)) for name in shown]
        lines = ["Degrees", *aligned(rows, indent="  ")]
        if rest := len(names) - len(rows):
            lines.append(f"  … {counted(rest, 'more variable')}")
        return lines

    def _degrees_of(self, name: str) -> str:
        degrees = self.degrees.get(name, {})
        if has_base_rules(self.system):
            degrees = {term: degree for term, degree in degrees.items() if degree}
            if categories_of(self.system.by_name[name]) and set(degrees.values()) <= {1}:
                return "; ".join(degrees)
        terms = list(degrees.items())
        if len(terms) > _MOST_TERMS:
            terms.sort(key=lambda term: -term[1])
        texts = [f"{term} {'<0.001' if 0 < x < 0.001 else number(x, 3)}" for term, x in terms]
        if name not in self.blanks or name not in self.values:
            return abridged(texts, _MOST_TERMS)
        value = input_text(self.system.by_name[name], self.values[name])
        value = "average" if value == "blank" else value
        return f"counts as {value}: {abridged(texts, _MOST_TERMS)}"

    def assignment(self, name: str) -> str:
        """A variable with its value or label."""
        if name in self.blanks:
            unseen = self.blanks[name]
            return f"{name} is blank" if unseen is None else f"{name} = {unseen} (unseen)"
        if name not in self.values:
            return name
        return f"{name} = {input_text(self.system.by_name[name], self.values[name])}"

    def _firing_lines(self, output: Output) -> list[str]:
        firings = self.firings[output.name]
        if not firings:
            reasons = [f"  {line}" for line in self.why_unfired(output.name)]
            return [f"No rule fires for {output.name}", *reasons]
        classes, rest = classes_of(output), []
        if has_base_rules(self.system):
            rows = self._vote_rows(output)
        else:
            rest = firings[_MOST_FIRINGS:]
            header = ["share", "strength", *["value"] * (firings[0].proposal is not None)]
            rows = [[*header, "rule", ""], *map(_firing_cells, firings[:_MOST_FIRINGS])]
        fired = counted(self.rule_count(output.name), "rule")
        lines = [f"{output.name} is the {method_of(output)} of {fired}"]
        lines += aligned(rows, right=range(len(rows[0]) - 2), indent="  ")
        if rest:
            share = percent(sum(each.share for each in rest))
            lines.append(f"  … {len(rest):,} weaker, with {share} together")
        if scores := self.scores.get(output.name):
            ranked = sorted(scores.items(), key=lambda score: -score[1])
            shares = [f"{label} {percent(share)}" for label, share in ranked]
            title = "Probabilities" if classes and classes.gain else "Scores"
            lines.append(f"  {title}: {abridged(shares, _MOST_TERMS)}")
        return lines

    def _vote_rows(self, output: Output) -> list[list[str]]:
        """The learned rules that fired, after the base rules."""
        firings = sorted(self.firings[output.name], key=lambda each: not each.rule.always_fires)
        heading, effects = "share", [percent(each.share) for each in firings]
        if classes := classes_of(output):
            votes = [(each.rule, each.strength) for each in firings]
            heading, effects = "odds", odds_texts(output, classes.gain, votes)
        rows = [[heading, "degree", "rule", ""]]
        for each, effect in zip(firings, effects, strict=True):
            degree = number(each.strength / (each.rule.weight or 1), 3)
            rows.append([effect, degree, each.label, sentence(self.system, each.rule)])
        return rows

    def _nearest_data(self, index: int, blockers: list[Blocker]) -> dict[str, object]:
        data = [
            {"clause": str(each.clause), "degree": each.degree, "holds_at": each.holds_at}
            for each in blockers
        ]
        return rule_data(self.system.rules[index], index) | {"blocked_by": data}


def explain(engine: Engine, values: Mapping[str, Any], *, quiet: bool = False) -> Explanation:
    """Explain one inference. Unless `quiet`, it has the checks and warnings of evaluating it."""
    system, outputs = engine.system, {} if quiet else engine.predict_row(values)
    encoded = engine.encode(values)
    rows, unseen = encoded.numbers, {name: next(iter(x)) for name, x in encoded.unseen.items() if x}
    blanks = {name: unseen.get(name) for name, blank in encoded.blanks.items() if blank.any()}
    if quiet:
        outputs = {name: y.item() for name, y in engine.named(engine.evaluate(rows)).items()}
    trace = engine.trace(rows)
    inputs = {name: rows[0, engine.inputs.index(name)].item() for name in engine.needed}
    of_clause = {clause: degree.item() for clause, degree in trace.degrees.items()}

    unused = set(engine.inputs) - set(engine.needed)
    crisp = {name: x.item() for name, x in trace.values.items() if name not in unused}
    if len(engine.outputs) > 1:
        read = {clause.variable for rule in system.rules for clause in rule.conditions}
        crisp |= {name: y.item() for name, y in trace.outputs.items() if name in read}
    degrees: dict[str, dict[str, float]] = {}
    hidden = unused | (set(engine.outputs) - set(crisp))
    for clause, degree in of_clause.items():
        if clause.variable not in hidden and not clause.modifier:
            degrees.setdefault(clause.variable, {})[clause.term] = degree

    firings, nearest, scores = {}, {}, {}
    blank = any(map(math.isnan, inputs.values()))
    for output in system.outputs:
        name = output.name
        fired = firings[name] = _firings(engine, rows, trace, output)
        if not (fired or blank) and (rule := _nearest_rule(system, name, crisp, of_clause)):
            nearest[name] = rule
        if classes_of(output):
            scores[name] = {label: x.item() for label, x in engine.class_scores(rows)[name].items()}
    return Explanation(system, inputs, crisp, degrees, firings, nearest, scores, outputs, blanks)


def _firings(engine: Engine, rows: Floats, trace: Trace, output: Output) -> list[FiredRule]:
    strengths, logs = trace.strengths[:, 0].tolist(), trace.log_strengths[:, 0].tolist()
    proposals = (
        {} if isinstance(output, model.FuzzyVariable) else engine.rule_outputs(rows, output.name)
    )
    found = []
    for index, rule in enumerate(engine.system.rules):
        if logs[index] == -math.inf and not rule.otherwise:
            continue
        for place, clause in enumerate(rule.all_conclusions):
            strength, log = strengths[index], logs[index]
            if otherwise := place >= len(rule.conclusions):
                strength, log = 1 - strength, math.log1p(-strength) if strength < 1 else -math.inf
            if log > -math.inf and clause.variable == output.name:
                value = float(proposals[index, place][0]) if proposals else None
                found.append((log, FiredRule(index, rule, clause, otherwise, strength, 0, value)))
    found.sort(key=lambda pair: -pair[0])
    shares = shares_of(np.array([log for log, _ in found])).tolist()
    return [fired._replace(share=share) for (_, fired), share in zip(found, shares, strict=True)]


def shares_of(log_strengths: Floats) -> Floats:
    """Each strength over the sum of its column, which logs give even where strengths underflow."""
    firing, shares = log_strengths > -np.inf, np.zeros_like(log_strengths)
    greatest = np.fmax.reduce(log_strengths, initial=-np.inf)
    np.subtract(log_strengths, greatest, out=shares, where=firing)  # most rules may not fire
    np.exp(shares, out=shares, where=firing)
    shares /= np.maximum(shares.sum(axis=0), 1)
    return shares


def _firing_cells(firing: FiredRule) -> list[str]:
    value = [] if firing.proposal is None else [number(firing.proposal, 4)]
    numbers = [percent(firing.share), strength_text(firing), *value]
    return [*numbers, firing.label, rule_text(firing.rule)]


def strength_text(firing: FiredRule) -> str:
    return number(firing.strength, 3) if firing.strength else "<1e-323"


def _firing_data(firing: FiredRule) -> dict[str, object]:
    return rule_data(firing.rule, firing.rule_index) | {
        "term": firing.conclusion.term,
        "else": firing.otherwise,
        "strength": firing.strength,
        "share": firing.share,
        "value": firing.proposal,
    }


def _nearest_rule(
    system: FuzzySystem, output: str, values: Mapping[str, float], degrees: Mapping[Clause, float]
) -> NearestRule | None:
    """The rule for this output that the least change of the inputs would fire."""

    @cache
    def blocker(clause: Clause) -> Blocker:
        degree = degrees.get(clause, 1.0)
        return Blocker(clause, degree) if degree > 0 else _measure(system, clause, values)

    def blockers(rule: model.Rule) -> list[Blocker]:
        ranked = sorted(map(blocker, rule.conditions), key=lambda b: (b.degree, -b.distance))
        if rule.connector == model.Connector.OR:
            return ranked[-1:]
        # Some t-norms give 0 although every condition holds a little: blame the weakest.
        return [each for each in ranked if each.degree == 0] or ranked[:1]

    def distance(rule: NearestRule) -> tuple[float, float]:
        _, blocked_degrees, _, distances = zip(*rule[1], strict=True)
        return math.hypot(*distances), -sum(blocked_degrees)

    candidates = (
        (index, blockers(rule))
        for index, rule in enumerate(system.rules)
        if rule.weight > 0 and any(clause.variable == output for clause in rule.conclusions)
    )
    return min(candidates, key=distance, default=None)


def _measure(system: FuzzySystem, clause: Clause, values: Mapping[str, float]) -> Blocker:
    variable = system.by_name[clause.variable]
    if not isinstance(variable, model.AxisVariable) or variable.name not in values:
        return Blocker(clause, 0.0, distance=1.0)
    xs = sample_axis(variable)
    holding = xs[memberships(variable, xs, clause.modifier)[variable.term_index[clause.term]] > 0]
    if not len(holding):
        return Blocker(clause, 0.0, distance=math.inf)
    gaps = np.abs(holding - values[variable.name])
    left, right = visible_range(variable)
    # The samples lie just beside the corners; rounding gives back the corner itself.
    nearest = round(float(holding[gaps.argmin()]), 9 - math.floor(math.log10(right - left)))
    return Blocker(clause, 0.0, nearest, float(gaps.min()) / (right - left))
