"""From a system to a draft that a format can print."""

from collections.abc import Iterator

from fmltool import model
from fmltool.formats.exchange import Draft, DraftBlock, DraftVariable, terms
from fmltool.formats.exchange.target import Target, rename
from fmltool.formats.exchange.text import DUALS, MOST_RULES, WEIGHTED
from fmltool.formats.rule_text import (
    DEEPEST,
    Compound,
    Condition,
    Proposition,
    TextRule,
    hedged,
    joined,
    parts_of,
)
from fmltool.model import Clause, Connector, FuzzySystem, FuzzyVariable, Junction, Modifier, TNorm
from fmltool.model.encoding import notes_on_inputs
from fmltool.model.operators import MAXIMA, POWERS, SYNONYMS
from fmltool.model.sampling import underflowing_outputs

_MOST_EXPONENT = 745
"""Below exp(−745) a float is 0. fmltool then works in logarithms, but other tools do not."""


def export(system: FuzzySystem, target: Target) -> Draft:
    """Draft the system in what the target has, or refuse the first part that it cannot hold."""
    if system.projection:
        target.refuse("a projection of the input columns", system.projection.line)
    if not system.inputs or not system.outputs:
        lacking = "output" if system.inputs else "input"
        target.refuse(f"a system without an {lacking}", system.line, f"add an {lacking}")
    if len(system.rules) > MOST_RULES:
        target.refuse(f"more than the limit of {MOST_RULES:,} rules", system.line, "keep it as FML")
    draft = Draft(system.name or "system")
    for note in notes_on_inputs(system, can_clip=target.clips_inputs):
        draft.note(note)
    namers = _start_variables(system, draft, target)
    rules = RuleExporter(system, target, lambda each: namers[each.variable](each))
    sampled_outputs = {each.name for each in draft.outputs if each.defuzzifier not in WEIGHTED}
    for base in system.rule_bases:
        stated = [text for rule in base.rules for text in rules.rules(rule, base)]
        concluded = {each.variable for rule in stated for each in rule.conclusions}
        activation = base.activation if concluded & sampled_outputs else None
        template = DraftBlock(base.name or "rules", activation=activation)
        draft.blocks += into_blocks(stated, template, target)
    for variable in draft.variables:
        if isinstance(namer := namers[variable.name], terms.TermExporter):
            namer.finish(variable)
    _note_sampling(system, draft)
    if underflowing_outputs(system, _MOST_EXPONENT):
        draft.note("far from the centres of all rules, other tools may find that none fires")
    rename(draft, target)
    return draft


def _note_sampling(system: FuzzySystem, draft: Draft) -> None:
    """Other tools sample an output, at 101 to 1,000 points."""
    for output in system.outputs:
        if not isinstance(output, FuzzyVariable):
            continue
        tools, (left, right) = f"tools that sample the output {output.name!r}", output.span
        widths = [b - a for a, b in (shape.extent for shape in output.plain_shapes) if a < b]
        if min(widths, default=right - left) < (right - left) / 50:
            draft.note(f"{tools} may miss its narrowest terms")
        if widths and output.defuzzifier in MAXIMA:
            draft.note(f"{tools} may miss a pointed maximum, and take another as high")


def _start_variables(system: FuzzySystem, draft: Draft, target: Target) -> dict[str, terms.Namer]:
    system, weighed = terms.prepare_singletons(system, draft, target)
    namers: dict[str, terms.Namer] = {}
    for variable in system.inputs:
        if isinstance(variable, model.DataCloud):
            target.refuse(f"the AnYa data cloud {variable.name!r}", variable.line)
        drafted = DraftVariable(variable.name, False, variable.line, variable.span)
        draft.variables.append(drafted)
        as_if_clipped = variable.name in system.clipped_names or not system.reads_outside(variable)
        if target.clips_inputs and as_if_clipped:
            drafted.clipped_at = variable.line or 1
        hold = not drafted.clipped_at
        namers[variable.name] = terms.TermExporter(variable, draft, target, hold=hold)
    for output in system.outputs:
        namers[output.name] = _start_output(output, output.name in weighed, draft, target)
    units = [f"{v.name} ({unit})" for v in system.variables if (unit := getattr(v, "scale", ""))]
    if units:
        draft.note(f"units are left out: {', '.join(units)}")
    return namers


def _start_output(output: model.Output, weighed: bool, draft: Draft, target: Target) -> terms.Namer:
    drafted = DraftVariable(output.name, True, output.line, default=output.default)
    draft.variables.append(drafted)
    if isinstance(output, model.TskVariable):
        drafted.defuzzifier = output.combination
        return terms.tsk_terms(output, drafted, draft, target)
    drafted.range = output.span
    if not isinstance(output, FuzzyVariable):
        drafted.defuzzifier = output.combination
        return terms.tsukamoto_terms(output, drafted, target)
    drafted.accumulation = SYNONYMS.get(output.accumulation, output.accumulation)
    drafted.defuzzifier = SYNONYMS.get(output.defuzzifier, output.defuzzifier)
    if output.classes:
        if output.classes.threshold:
            target.refuse(f"the threshold for recognising a class of {output.name!r}", output.line)
        pairs = zip(output.terms, output.classes.labels, strict=True)
        numbers = ", ".join(f"{term.name!r} for {label!r}" for term, label in pairs)
        draft.note(f"{output.name!r} gives the position of a term in place of a label: {numbers}")
    if weighed:
        drafted.defuzzifier = model.Combination.WA
        return terms.singleton_terms(output, drafted, target)
    return terms.TermExporter(output, draft, target)


MOST_CLAUSES = 2_000_000
"""Aggregated terms that use each other can grow enormously when they are written out."""

_IDEMPOTENT = (TNorm.MIN, model.SNorm.MAX)
_RISING_HEDGES = frozenset({*POWERS, Modifier.INTENSIFY, Modifier.SELDOM})


class RuleExporter:
    def __init__(self, system: FuzzySystem, target: Target, proposition: terms.Namer) -> None:
        self.variables, self.target, self.proposition = system.by_name, target, proposition
        self.written = 0

    def rules(self, rule: model.Rule, base: model.RuleBase) -> Iterator[TextRule]:
        """The rule, and another for its else-part. Each compound in them has its method."""
        tree = Junction(rule.connector, base.method_of(rule), rule.conditions, line=rule.line)
        conclusions = tuple(map(self.proposition, rule.conclusions))
        if self.target.hedges_strengths and rule.weight == 1 and not rule.otherwise:
            hedges, inner = self._outer_hedges(tree)
            if hedges and len(_operands(inner)) > 1 and self.target.holds_hedges(hedges):
                condition = self._condition(inner, 0)
                for each in conclusions:  # one to a rule, or it would act on the next too
                    yield TextRule(condition, (each._replace(hedges=hedges),), line=rule.line)
                return
        condition = self._condition(tree, 0)
        yield TextRule(condition, conclusions, (), rule.weight, rule.line)
        otherwise = tuple(map(self.proposition, rule.otherwise))
        if otherwise and rule.weight == 1:
            opposite = self._hedge(condition, Modifier.NOT, rule.line)
            yield TextRule(opposite, otherwise, line=rule.line)
        elif otherwise:
            if not self.target.hedges_strengths:
                self.target.refuse("an else-part in a rule with a weight", rule.line)
            for each in otherwise:
                negated = each._replace(hedges=(Modifier.NOT,))
                yield TextRule(condition, (negated,), (), rule.weight, rule.line)

    def _outer_hedges(self, tree: Junction[Clause]) -> tuple[tuple[str, ...], Junction[Clause]]:
        """The hedges that act on a whole condition, and what they act on. `not` can move in."""
        sole, *others = _operands(tree)
        if others or isinstance(sole, Junction) or sole.modifier in (Modifier.NOT, Modifier.ANY):
            return (), tree
        variable = self.variables[sole.variable]
        if not isinstance(variable, model.AggregatedVariable):
            return (), tree
        hedges, inner = self._outer_hedges(variable.term(sole.term).tree)
        return ((sole.modifier, *hedges) if sole.modifier else hedges), inner

    def _condition(self, part: Clause | Junction[Clause], depth: int) -> Condition:
        self.written += 1
        if self.written > MOST_CLAUSES or depth > 2 * DEEPEST:
            self.target.refuse("aggregated terms that are this large when written out", part.line)
        if isinstance(part, Junction):
            method = SYNONYMS.get(part.method, part.method)
            operands = [self._condition(each, depth + 1) for each in _operands(part)]
            return _join(part.connector, method, operands)
        variable = self.variables[part.variable]
        if variable.is_output:
            self.target.refuse(f"a chain: the output {variable.name!r} in a condition", part.line)
        if not isinstance(variable, model.AggregatedVariable):
            return self.proposition(part)
        condition = self._condition(variable.term(part.term).tree, depth + 1)
        return self._hedge(condition, part.modifier, part.line) if part.modifier else condition

    def _hedge(self, condition: Condition, hedge: str, line: int | None) -> Condition:
        """Move a hedge inwards, onto the terms, where that leaves the meaning as it is."""
        if isinstance(condition, Proposition):
            result = hedged(condition, hedge)
            if not result.hedges or self.target.holds_hedges(result.hedges):
                return result
            self.target.refuse(f"the hedges '{' '.join(result.hedges)}' on one term", line)
        connector, method = condition.connector, condition.method or ""
        if hedge == Modifier.NOT and method in DUALS:
            connector = Connector.OR if connector == Connector.AND else Connector.AND
            method = DUALS[method]
        elif not (
            (hedge in _RISING_HEDGES and method in _IDEMPOTENT)
            or (hedge in POWERS and method == TNorm.PROD)
        ):
            self.target.refuse(f"the hedge '{hedge}' on an aggregated term under {method}", line)
        return _join(connector, method, [self._hedge(o, hedge, line) for o in condition.operands])


def _operands(tree: Junction[Clause]) -> list[Clause | Junction[Clause]]:
    """Without the repeats that make no difference."""
    return list(dict.fromkeys(tree.operands) if tree.method in _IDEMPOTENT else tree.operands)


def _join(connector: str, method: str, parts: list[Condition]) -> Condition:
    """Norms are associative, so operands under the same one need no brackets."""
    nested = (o.operands if isinstance(o, Compound) and o.method == method else [o] for o in parts)
    return joined(connector, [each for group in nested for each in group], method)


def into_blocks(rules: list[TextRule], template: DraftBlock, target: Target) -> list[DraftBlock]:
    """Blocks have one method for `and` and one for `or`, so rules that differ get their own."""
    blocks: list[DraftBlock] = []
    for rule in rules:
        compounds = (part for part in parts_of(rule.condition) if isinstance(part, Compound))
        used = {(part.connector, part.method or "") for part in compounds}
        methods = dict(used)
        if len(methods) < len(used):
            listed = ", ".join(sorted(method for _, method in used))
            target.refuse(f"two methods for one connector in a condition ({listed})", rule.line)
        and_method, or_method = methods.get(Connector.AND), methods.get(Connector.OR)
        and_method = and_method or target.partners.get(or_method or "")
        or_method = or_method or target.partners.get(and_method or "")
        block = next((each for each in blocks if _suits(each, and_method, or_method)), None)
        if block is None:
            block = DraftBlock(template.name, rule.line, activation=template.activation)
            blocks.append(block)
        block.and_method = block.and_method or and_method
        block.or_method = block.or_method or or_method
        block.rules.append(rule)
    return blocks


def _suits(block: DraftBlock, and_method: str | None, or_method: str | None) -> bool:
    pairs = (block.and_method, and_method), (block.or_method, or_method)
    return all(held is None or wanted in (None, held) for held, wanted in pairs)
