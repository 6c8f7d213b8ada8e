"""A system's variables, terms and rules, as text for `show` and as HTML for a notebook."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from fmltool.common.text import abridged, counted, number, printable
from fmltool.model import (
    AggregatedVariable,
    AxisVariable,
    Connector,
    DataCloud,
    FuzzySystem,
    FuzzyVariable,
    Inference,
    Rule,
    RuleBase,
    Variable,
    classes_of,
)
from fmltool.views.formatting import (
    MOST_CLAUSES,
    aligned,
    definition,
    method_of,
    rule_label,
    rule_text,
    title_of,
    unit_of,
)

_KINDS = {name.lower(): name for name in ("Mamdani", "TSK", "Tsukamoto", "AnYa")}
_MOST_ROWS_UNFOLDED = 25
_HTML_ROW = '<tr><th style="text-align:left">{}</th><td style="text-align:left">{}</td></tr>'


class Cutoffs(NamedTuple):
    """How much of each list is shown. None is all of it."""

    variables: int | None = 12
    terms: int | None = 12
    rules: int | None = 100
    clauses: int | None = MOST_CLAUSES


BRIEF = Cutoffs()
WHOLE = Cutoffs(None, None, None, None)


class Passage(NamedTuple):
    """A variable or a rule base: a heading, rows of a name and its meaning, and what was cut."""

    heading: str
    detail: str = ""
    rows: Sequence[tuple[str, str]] = ()
    omitted: str = ""


def as_text(system: FuzzySystem, most: Cutoffs = BRIEF) -> str:
    """The system as `fmltool show` prints it."""
    lines = [printable(headline(system))]
    for passage in passages(system, most):
        lines += ["", printable(f"{passage.heading}  {passage.detail}".rstrip())]
        lines += aligned(passage.rows, indent="  ")
        if passage.omitted:
            lines.append(f"  … {passage.omitted} (--all shows them)")
    return "\n".join(lines)


def headline(system: FuzzySystem) -> str:
    counts = {"input": system.input_names, "output": system.outputs, "rule": system.rules}
    sizes = ", ".join(counted(len(parts), noun) for noun, parts in counts.items())
    return f"{title_of(system)}: {sizes}"


def passages(system: FuzzySystem, most: Cutoffs = BRIEF) -> Iterator[Passage]:
    if system.projection:
        columns = abridged(system.projection.columns, most.variables)
        yield Passage("Columns", f"{columns}; the inputs are weighted sums of these")
    aggregates = [v for v in system.variables if isinstance(v, AggregatedVariable)]
    groups: list[Sequence[Variable]] = [system.inputs, aggregates, system.outputs]
    for role, variables in zip(("Input", "Aggregate", "Output"), groups, strict=True):
        shown = variables[: most.variables]
        yield from (_variable_passage(role, variable, system, most) for variable in shown)
        if rest := [variable.name for variable in variables[len(shown) :]]:
            more = counted(len(rest), f"more {role.lower()}")
            yield Passage(f"Other {role.lower()}s", abridged(rest, most.variables), omitted=more)
    first = 0
    for base in system.rule_bases:
        yield _rule_passage(base, first, most)
        first += len(base.rules)


def _variable_passage(role: str, variable: Variable, system: FuzzySystem, most: Cutoffs) -> Passage:
    heading = f"{role} {variable.name}"
    if isinstance(variable, DataCloud):
        samples = abridged([number(datum) for datum in variable.data], most.terms)
        return Passage(heading, f"data cloud of {samples}")
    rows = [(t.name, definition(t, system, most.clauses)) for t in variable.terms[: most.terms]]
    detail = unit_of(variable)
    if classes := classes_of(variable):
        rows = [(row[0], f"class {c}") for row, c in zip(rows, classes.labels, strict=False)]
    elif isinstance(variable, AxisVariable) and variable.domain:
        detail = f"{' to '.join(map(number, variable.domain))} {detail}".strip()
    if not isinstance(variable, AggregatedVariable) and variable.is_output:
        detail += f"; {method_of(variable)}" if detail else method_of(variable)
        if isinstance(variable, FuzzyVariable):
            detail += f", accumulation {variable.accumulation}"
        if not classes:
            detail += f", default {number(variable.default)}"
    return Passage(heading, detail, rows, _more(len(variable.terms) - len(rows), "term"))


def _rule_passage(base: RuleBase, first: int, most: Cutoffs) -> Passage:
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
        sentence, method = rule_text(rule, most.clauses), base.method_of(rule)
        usual = len(rule.conditions) < 2 or method == methods.get(rule.connector)
        return sentence if usual else f"{sentence}  [{rule.connector} {method}]"

    rows = [(rule_label(r, n), text(r)) for n, r in enumerate(base.rules[: most.rules], first)]
    settings = ", ".join(f"{word} {method}" for word, method in methods.items())
    size = counted(len(base.rules), f"{_KINDS.get(base.kind, base.kind)} rule")
    omitted = _more(len(base.rules) - len(rows), "rule")
    return Passage(f"Rule base {base.name}".rstrip(), f"{size}; {settings}", rows, omitted)


def _more(count: int, noun: str) -> str:
    return counted(count, f"more {noun}") if count else ""


def as_html(system: FuzzySystem) -> str:
    parts = [f"<p><strong>{_escaped(headline(system))}</strong></p>"]
    for heading, detail, rows, omitted in passages(system):
        rows = [*rows, ("…", omitted)] if omitted else rows
        body = "".join(_HTML_ROW.format(*map(_escaped, row)) for row in rows)
        parts.append(
            f"<details{' open' if len(rows) <= _MOST_ROWS_UNFOLDED else ''}>"
            f"<summary><strong>{_escaped(heading)}</strong> {_escaped(detail)}</summary>"
            f'<table style="margin-left:1em">{body}</table></details>'
        )
    # The classes keep MathJax from reading dollar signs in names as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _escaped(text: str) -> str:
    return escape(printable(text))
