"""What a system consists of: its variables, their terms, and its rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fmltool.common.text import abridged, counted, number, printable
from fmltool.model import (
    AggregatedVariable,
    AxisVariable,
    Connector,
    DataCloud,
    FuzzySystem,
    FuzzyVariable,
    Inference,
    Output,
    Rule,
    RuleBase,
    Variable,
    classes_of,
)
from fmltool.views import phrases
from fmltool.views.terminal import aligned

_KINDS: dict[str, str] = {
    Inference.MAMDANI: "Mamdani",
    Inference.TSK: "TSK",
    Inference.TSUKAMOTO: "Tsukamoto",
    Inference.ANYA: "AnYa",
}


@dataclass(frozen=True)
class Extent:
    """How much of each list is shown. None is all of it."""

    variables: int | None = 12
    terms: int | None = 12
    rules: int | None = 100
    clauses: int | None = phrases.MOST_CLAUSES


BRIEF = Extent()
WHOLE = Extent(None, None, None, None)


@dataclass(frozen=True)
class Section:
    """A variable or a rule base: a heading, rows of a name and its meaning, and what was cut."""

    heading: str
    detail: str = ""
    rows: Sequence[tuple[str, str]] = ()
    omitted: str = ""


def as_text(system: FuzzySystem, extent: Extent = BRIEF) -> str:
    """The system as `fmltool show` prints it."""
    lines = [printable(headline(system))]
    for section in sections(system, extent):
        lines += ["", printable(f"{section.heading}  {section.detail}".rstrip())]
        lines += aligned(section.rows, indent="  ")
        if section.omitted:
            lines.append(f"  … {section.omitted} (--all shows them)")
    return "\n".join(lines)


def headline(system: FuzzySystem) -> str:
    counts = {"input": system.input_names, "output": system.outputs, "rule": system.rules}
    sizes = ", ".join(counted(len(parts), noun) for noun, parts in counts.items())
    return f"{phrases.title_of(system)}: {sizes}"


def sections(system: FuzzySystem, extent: Extent = BRIEF) -> Iterator[Section]:
    if system.projection:
        columns = abridged(system.projection.columns, extent.variables)
        yield Section("Columns", f"{columns}; the inputs are weighted sums of these")
    aggregates = [v for v in system.variables if isinstance(v, AggregatedVariable)]
    groups: dict[str, Sequence[Variable]] = {
        "Input": system.inputs,
        "Aggregate": aggregates,
        "Output": system.outputs,
    }
    for role, variables in groups.items():
        shown = variables[: extent.variables]
        yield from (_variable_section(role, variable, system, extent) for variable in shown)
        if rest := [variable.name for variable in variables[len(shown) :]]:
            more = counted(len(rest), f"more {role.lower()}")
            yield Section(f"Other {role.lower()}s", abridged(rest, extent.variables), omitted=more)
    first = 0
    for base in system.rule_bases:
        yield _rule_section(base, first, extent)
        first += len(base.rules)


def _variable_section(
    role: str, variable: Variable, system: FuzzySystem, extent: Extent
) -> Section:
    heading = f"{role} {variable.name}"
    if isinstance(variable, DataCloud):
        samples = abridged([number(datum) for datum in variable.data], extent.terms)
        return Section(heading, f"data cloud of {samples}")
    terms = variable.terms[: extent.terms]
    rows = [(term.name, phrases.definition(term, system, extent.clauses)) for term in terms]
    if classes := classes_of(variable):
        pairs = zip(rows, classes.labels, strict=False)
        rows = [(name, f"class {label}") for (name, _), label in pairs]
    details = [_range(variable)]
    if not isinstance(variable, AggregatedVariable) and variable.is_output:
        details.append(_pooling(variable))
    omitted = _more(len(variable.terms) - len(terms), "term")
    return Section(heading, "; ".join(filter(None, details)), rows, omitted)


def _range(variable: Variable) -> str:
    domain = variable.domain if isinstance(variable, AxisVariable) else None
    interval = phrases.interval_text(domain) if domain and not classes_of(variable) else ""
    return f"{interval} {phrases.unit_of(variable)}".strip()


def _pooling(output: Output) -> str:
    text = phrases.method_of(output)
    if isinstance(output, FuzzyVariable):
        text += f", accumulation {output.accumulation}"
    return text if classes_of(output) else f"{text}, default {number(output.default)}"


def _rule_section(base: RuleBase, first: int, extent: Extent) -> Section:
    methods = {"and": base.and_method, "or": base.or_method, "activation": base.activation}
    if base.kind == Inference.ANYA:
        del methods["and"], methods["or"]
    if base.kind in (Inference.TSK, Inference.TSUKAMOTO):
        del methods["activation"]
    # One method that all rules set for themselves is, to a reader, the rule base's.
    for connector in Connector:
        used = {base.method_of(rule) for rule in base.rules if rule.connector == connector}
        if len(used) == 1 and connector in methods:
            methods[connector] = used.pop()

    def text(rule: Rule) -> str:
        sentence, method = phrases.sentence(rule, extent.clauses), base.method_of(rule)
        usual = len(rule.conditions) < 2 or method == methods.get(rule.connector)
        return sentence if usual else f"{sentence}  [{rule.connector} {method}]"

    shown = base.rules[: extent.rules]
    rows = [
        (phrases.rule_label(rule, index), text(rule)) for index, rule in enumerate(shown, first)
    ]
    settings = ", ".join(f"{word} {method}" for word, method in methods.items())
    size = counted(len(base.rules), f"{_KINDS.get(base.kind, base.kind)} rule")
    omitted = _more(len(base.rules) - len(shown), "rule")
    return Section(f"Rule base {base.name}".rstrip(), f"{size}; {settings}", rows, omitted)


def _more(count: int, noun: str) -> str:
    return counted(count, f"more {noun}") if count else ""
