"""From a system to a draft that a format can print."""

from collections.abc import Iterable
from dataclasses import dataclass

from fmltool.formats.exchange.draft import Draft, DraftBlock, DraftVariable
from fmltool.formats.exchange.export_outputs import (
    SingletonExporter,
    TskExporter,
    TsukamotoExporter,
)
from fmltool.formats.exchange.export_rules import RuleExporter, into_blocks
from fmltool.formats.exchange.export_terms import TermExporter
from fmltool.formats.exchange.operators import WEIGHTED
from fmltool.formats.exchange.sampling import OUTPUT_ERROR
from fmltool.formats.exchange.singletons import prepare_singletons
from fmltool.formats.exchange.spelling import rename
from fmltool.formats.exchange.target import Target
from fmltool.formats.registry import EXACT, Exported
from fmltool.model import (
    Classes,
    Combination,
    DataCloud,
    FuzzySystem,
    FuzzyVariable,
    Output,
    TskVariable,
    TsukamotoVariable,
)
from fmltool.model.operators import SYNONYMS

Exporter = TermExporter | TskExporter | TsukamotoExporter | SingletonExporter


@dataclass(frozen=True)
class Export:
    """A draft in the target's names, to be printed."""

    draft: Draft
    target: Target
    renamed: dict[str, str]

    def printed_as(self, lines: Iterable[str]) -> Exported:
        data = "".join(f"{line}\n" for line in lines).encode()
        error = OUTPUT_ERROR * (self.target.sampling_error or 0) if self.draft.sampled else EXACT
        return Exported(data, self.draft.listed_notes(), error, self.renamed)


def export(system: FuzzySystem, target: Target) -> Export:
    """Draft the system in what the target has, or refuse the first part that it cannot hold."""
    if system.projection:
        target.refuse("a projection of the input columns", system.projection.line)
    if not system.inputs or not system.outputs:
        lacking = "output" if system.inputs else "input"
        target.refuse(f"a system without an {lacking}", system.line, f"add an {lacking}")
    draft = Draft(system.name or "system")
    exporters = _start_variables(system, draft, target)
    rules = RuleExporter(system, target, lambda each: exporters[each.variable].statement(each))
    sampled_outputs = {each.name for each in draft.outputs if each.defuzzifier not in WEIGHTED}
    for base in system.rule_bases:
        stated = [text for rule in base.rules for text in rules.rules(rule, base)]
        concluded = {each.variable for rule in stated for each in rule.conclusions}
        activation = base.activation if concluded & sampled_outputs else None
        template = DraftBlock(base.name or "rules", activation=activation)
        draft.blocks += into_blocks(stated, template, target)
    for variable in draft.variables:
        exporters[variable.name].finish(variable)
    return Export(draft, target, rename(draft, target))


def _start_variables(system: FuzzySystem, draft: Draft, target: Target) -> dict[str, Exporter]:
    system, weighed = prepare_singletons(system, draft, target)
    exporters: dict[str, Exporter] = {}
    for variable in system.inputs:
        if isinstance(variable, DataCloud):
            target.refuse(f"the AnYa data cloud {variable.name!r}", variable.line)
        draft.variables.append(DraftVariable(variable.name, False, variable.line, variable.span))
        exporters[variable.name] = TermExporter(variable, draft, target)
    for output in system.outputs:
        exporters[output.name] = _start_output(output, output.name in weighed, draft, target)
    units = [f"{v.name} ({unit})" for v in system.variables if (unit := getattr(v, "scale", ""))]
    if units:
        draft.note(f"units are left out: {', '.join(units)}")
    return exporters


def _start_output(output: Output, weighed: bool, draft: Draft, target: Target) -> Exporter:
    drafted = DraftVariable(output.name, True, output.line, default=output.default)
    draft.variables.append(drafted)
    if isinstance(output, TskVariable):
        drafted.defuzzifier = output.combination
        return TskExporter(output, draft, target)
    drafted.range = output.span
    if isinstance(output, TsukamotoVariable):
        drafted.defuzzifier = output.combination
        return TsukamotoExporter(output, target)
    drafted.accumulation = SYNONYMS.get(output.accumulation, output.accumulation)
    drafted.defuzzifier = SYNONYMS.get(output.defuzzifier, output.defuzzifier)
    if output.classes:
        _note_classes(output, output.classes, draft, target)
    if weighed:
        drafted.defuzzifier = Combination.WA
        return SingletonExporter(output, target)
    return TermExporter(output, draft, target)


def _note_classes(output: FuzzyVariable, classes: Classes, draft: Draft, target: Target) -> None:
    if classes.threshold:
        target.refuse(f"the threshold for recognising a class of {output.name!r}", output.line)
    pairs = zip(output.terms, classes.labels, strict=True)
    numbers = ", ".join(f"{term.name!r} for {label!r}" for term, label in pairs)
    draft.note(f"{output.name!r} gives the position of a term in place of a label: {numbers}")
