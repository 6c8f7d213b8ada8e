"""A system's variables, terms and rules, as text, Markdown, LaTeX, or HTML for a notebook."""

import re
from collections.abc import Collection, Iterator, Sequence
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple

from fmltool.common.text import abridged, counted, number, percent, printable
from fmltool.errors import InputError, near_or_listed
from fmltool.model import (
    AggregatedVariable,
    AxisVariable,
    Connector,
    DataCloud,
    FuzzySystem,
    FuzzyVariable,
    Inference,
    Part,
    Rule,
    RuleBase,
    Variable,
    classes_of,
)
from fmltool.views.curves import terms_in_words
from fmltool.views.formatting import (
    MOST_CLAUSES,
    aligned,
    categories_of,
    definition,
    encoding_of,
    has_base_rules,
    input_text,
    method_of,
    odds_texts,
    rule_label,
    sentence,
    title_of,
    unit_of,
    used_variables,
)
from fmltool.views.matrix import rule_matrices

if TYPE_CHECKING:
    from fmltool.views.usage import RuleUsage

_KINDS = {name.lower(): name for name in ("Mamdani", "TSK", "Tsukamoto", "AnYa")}
_PARTS = {Part.DAY: "the day of the month in {}", Part.ENTRY: "whether {} is filled in"}
_LABELS_A_ROW = 7
_MOST_ROWS_UNFOLDED = 25
_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]<>|&$~@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")
_LATEX_SIGNS = str.maketrans(
    {sign: "\\" + sign for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # after a line break these would begin an option
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"×": r"$\times$", "·": r"$\cdot$", "…": r"\dots{}"}
)
_WIDEST_UNWRAPPED = 40  # letters of a LaTeX column


class Cutoffs(NamedTuple):
    """How much of each list is shown. None is all of it."""

    variables: int | None = 12
    terms: int | None = 12
    rules: int | None = 100
    clauses: int | None = MOST_CLAUSES
    redundant: bool = False
    """Whether to add the sentences of a matrix, and the shapes and unused inputs of learning."""


BRIEF = Cutoffs()
UNCUT = Cutoffs(None, None, None, None)
WHOLE = UNCUT._replace(redundant=True)


class Passage(NamedTuple):
    """A variable or some rules: a heading, a table that may have a header, and what was cut."""

    heading: str
    detail: str = ""
    rows: Sequence[Sequence[str]] = ()
    omitted: str = ""
    header: Sequence[str] = ()
    right: Collection[int] = ()
    """The columns of numbers."""

    @property
    def table(self) -> list[Sequence[str]]:
        return [self.header, *self.rows] if self.header and self.rows else [*self.rows]


def describe(
    system: FuzzySystem,
    on: Any = None,
    *,
    target: str | None = None,
    format: str = "text",
    most: Cutoffs = UNCUT,
    **reading: str | None,
) -> str:
    """The system as `fmltool show` prints it, with what its rules do `on` a table."""
    writers = {"text": _text, "markdown": _markdown, "latex": _latex}
    if format not in writers:
        raise InputError(f"there is no format {format!r}", hint=near_or_listed(format, [*writers]))
    title, usage = headline(system), None
    if on is not None:
        from fmltool.learning.scoring import Scoring, open_for
        from fmltool.views.usage import RuleUsage

        tables = open_for(system, on, target, **reading)
        scoring = Scoring.of(system, tables, target, needs_target=False)
        usage = RuleUsage(scoring.engine)
        scoring.run(watch=usage.add)
        title += f"; measured on {counted(usage.rows, 'row')}"
    return "\n\n".join(map(writers[format], [Passage(title), *passages(system, most, usage)]))


def as_text(system: FuzzySystem) -> str:
    return describe(system, most=BRIEF)


def rules_text(system: FuzzySystem) -> str:
    return "\n\n".join(map(_text, _rule_passages(system, BRIEF, None)))


def headline(system: FuzzySystem) -> str:
    counts = {"input": system.input_names, "output": system.outputs, "rule": system.rules}
    sizes = ", ".join(counted(len(parts), noun) for noun, parts in counts.items())
    return f"{title_of(system)}: {sizes}"


def passages(
    system: FuzzySystem, most: Cutoffs = BRIEF, usage: "RuleUsage | None" = None
) -> list[Passage]:
    """Rules that vote are the page's subject, and come first."""
    votes, rules = has_base_rules(system), [*_rule_passages(system, most, usage)]
    if usage and (importances := usage.importances()):
        rows = [(name, percent(share)) for name, share in importances.items() if share]
        detail = "how far the outputs move when an input is shuffled"
        omitted = _more(len(rows) - len(rows[: most.rules]), "input")
        rules.append(Passage("Importance", detail, rows[: most.rules], omitted, right={1}))
    if votes:
        return [
            *rules,
            *_variable_passages(system, most._replace(variables=None, terms=None), words=True),
        ]
    return [*_variable_passages(system, most, words=bool(usage)), *rules]


def _variable_passages(system: FuzzySystem, most: Cutoffs, words: bool) -> Iterator[Passage]:
    if system.projection:
        columns = abridged(system.projection.columns, most.variables)
        rows = [row for n, each in system.encodings.items() for row in _label_rows(n, each.labels)]
        yield Passage("Columns", f"{columns}; the inputs are weighted sums of these", rows)
    hides = has_base_rules(system) and not most.redundant
    inputs = used_variables(system) if hides else system.inputs
    aggregates = [v for v in system.variables if isinstance(v, AggregatedVariable)]
    groups: list[Sequence[Variable]] = [inputs, aggregates, system.outputs]
    for role, variables in zip(("Input", "Aggregate", "Output"), groups, strict=True):
        shown = variables[: most.variables]
        yield from (_variable_passage(role, each, system, most, words) for each in shown)
        if rest := [variable.name for variable in variables[len(shown) :]]:
            more = counted(len(rest), f"more {role.lower()}")
            yield Passage(f"Other {role.lower()}s", abridged(rest, most.variables), omitted=more)
    if hides and (
        unused := [variable.name for variable in system.inputs if variable not in inputs]
    ):
        yield Passage("Unused inputs", abridged(unused, most.rules))


def _variable_passage(
    role: str, variable: Variable, system: FuzzySystem, most: Cutoffs, words: bool
) -> Passage:
    heading = f"{role} {variable.name}"
    if isinstance(variable, DataCloud):
        samples = abridged([number(datum) for datum in variable.data], most.terms)
        return Passage(heading, f"data cloud of {samples}")
    rows = [(t.name, definition(t, system, most.clauses)) for t in variable.terms[: most.terms]]
    omitted = _more(len(variable.terms) - len(rows), "term")
    detail, labels = unit_of(variable), categories_of(variable)
    if classes := classes_of(variable):
        pairs = zip(rows, classes.labels, strict=False)
        rows = [(name, shape if name == c else f"class {c}") for (name, shape), c in pairs]
    elif labels and has_base_rules(system) and not most.redundant:
        rows = []  # each term is named by its labels
    elif isinstance(variable, AxisVariable):
        if variable.domain:
            detail = f"{' to '.join(map(number, variable.domain))} {detail}".strip()
        if words and not most.redundant:
            texts = zip(rows, terms_in_words(variable), strict=False)
            rows = [(name, text or shape) for (name, shape), text in texts]
    rows = [*_label_rows("(labels)", labels), *rows]
    if encoding_of(variable):
        detail = "; ".join(filter(None, ("category" if labels else detail, *_encoding(variable))))
    if not isinstance(variable, AggregatedVariable) and variable.is_output:
        detail += f"; {method_of(variable)}" if detail else method_of(variable)
        if isinstance(variable, FuzzyVariable):
            detail += f", accumulation {variable.accumulation}"
        if not classes:
            detail += f", default {number(variable.default)}"
    return Passage(heading, detail, rows, omitted)


def _label_rows(title: str, labels: Sequence[str]) -> Iterator[tuple[str, str]]:
    numbered = [f"{code} = {label}" for code, label in enumerate(labels, 1)]
    for start in range(0, len(labels), _LABELS_A_ROW):
        yield "" if start else title, ", ".join(numbered[start : start + _LABELS_A_ROW])


def _encoding(variable: Variable) -> Iterator[str]:
    encoding = encoding_of(variable)
    assert encoding
    if encoding.part:
        yield _PARTS.get(encoding.part, f"the {encoding.part} of {{}}").format(encoding.column)
    if encoding.part != Part.ENTRY:
        blank = "a blank or another label" if encoding.labels and not encoding.part else "a blank"
        fill = input_text(variable, encoding.fill)
        fill = "0" if encoding.labels and not encoding.fill else fill
        yield f"{blank} counts as {fill}"


def _rule_passages(
    system: FuzzySystem, most: Cutoffs, usage: "RuleUsage | None"
) -> Iterator[Passage]:
    first, measures = 0, usage.columns() if usage else {}
    for base in system.rule_bases:
        places: Sequence[int] = range(first, first + len(base.rules))
        if has_base_rules(system):
            yield from _vote_passages(system, base, places, most, measures)
        else:
            matrices = rule_matrices(system, base, first)
            if not (usage or most.redundant):
                places = sorted(set(places).difference(*(m.places.values() for m in matrices)))
            listing = _listing(system, base, places, most, measures)
            yield listing._replace(rows=(), omitted="") if matrices else listing
            for matrix in matrices:
                header, *rows = matrix.rows(system)
                yield Passage(f"Matrix of {matrix.output}", matrix.title, rows, header=header)
            if matrices and places:
                every = len(places) == len(base.rules)
                yield listing._replace(heading="Rules" if every else "Other rules", detail="")
        first += len(base.rules)


def _vote_passages(
    system: FuzzySystem,
    base: RuleBase,
    places: Sequence[int],
    most: Cutoffs,
    measures: dict[str, list[str]],
) -> Iterator[Passage]:
    """The rules of each output by their conclusion: the base rule, then the strongest first."""
    rules = system.rules
    for output in system.outputs:
        terms = {
            n: output.term_index[clause.term]
            for n in places
            for clause in rules[n].all_conclusions
            if clause.variable == output.name
        }
        bases, classes = [n for n in terms if rules[n].always_fires], classes_of(output)
        order = sorted(terms, key=lambda n: (n not in bases, terms[n], -rules[n].weight))
        if classes:
            heading = "odds"
            detail = (
                "a class starts at its ALWAYS probability; each rule that holds multiplies its odds"
            )
            texts = odds_texts(output, classes.gain, [(rules[n], rules[n].weight) for n in order])
        else:
            heading, unit = "weight", sum(rules[n].weight for n in bases) or 1
            detail = "the mean of their values, by weight × degree; ALWAYS weighs 1 in all"
            texts = [number(rules[n].weight / unit, 3) for n in order]
        by_place = dict(zip(order, texts, strict=True))
        cells = [by_place.get(n, "") for n in range(len(rules))]
        listing = _listing(system, base, order, most, {heading: cells} | measures)
        if order:
            yield listing._replace(heading=f"Rules for {output.name}", detail=detail)


def _listing(
    system: FuzzySystem,
    base: RuleBase,
    places: Sequence[int],
    most: Cutoffs,
    columns: dict[str, list[str]],
) -> Passage:
    """Rules as sentences. Each of the `columns` has a cell for every rule of the system."""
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
        words, method = sentence(system, rule, most.clauses), base.method_of(rule)
        usual = len(rule.conditions) < 2 or method == methods.get(rule.connector)
        return words if usual else f"{words}  [{rule.connector} {method}]"

    rows = [
        (rule_label(system.rules[n], n), *(c[n] for c in columns.values()), text(system.rules[n]))
        for n in places[: most.rules]
    ]
    settings = ", ".join(f"{word} {method}" for word, method in methods.items())
    size = counted(len(base.rules), f"{_KINDS.get(base.kind, base.kind)} rule")
    heading, omitted = f"Rule base {base.name}".rstrip(), _more(len(places) - len(rows), "rule")
    header, numeric = ("", *columns, "") if columns else (), range(1, len(columns) + 1)
    return Passage(heading, f"{size}; {settings}", rows, omitted, header, numeric)


def _more(count: int, noun: str) -> str:
    return counted(count, f"more {noun}") if count else ""


def _text(passage: Passage) -> str:
    lines = [printable(f"{passage.heading}  {passage.detail}".rstrip())]
    lines += aligned(passage.table, passage.right, indent="  ")
    if passage.omitted:
        lines.append(f"  … {passage.omitted} (--all shows them)")
    return "\n".join(lines)


def _markdown(passage: Passage) -> str:
    def literal(text: str) -> str:
        return _MARKDOWN_SIGNS.sub(r"\\\g<0>", printable(text))

    lines = [f"**{literal(passage.heading.strip())}** {literal(passage.detail)}".rstrip()]
    if passage.rows:
        columns = range(len(passage.rows[0]))
        rule = ["--:" if column in passage.right else "---" for column in columns]
        header, *rows = (
            [*map(literal, row)] for row in (passage.header or [""] * len(rule), *passage.rows)
        )
        lines += ["", *(f"| {' | '.join(row)} |" for row in (header, rule, *rows))]
    return "\n".join(lines)


def _latex(passage: Passage) -> str:
    """A paragraph and a tabular, which need no package."""

    def literal(text: str) -> str:
        return printable(text).translate(_LATEX_SIGNS).replace("--", "-{}-")

    lines = [rf"\noindent\textbf{{{literal(passage.heading)}}} {literal(passage.detail)}".rstrip()]
    if passage.rows:
        widths = [max(map(len, column)) for column in zip(*passage.table, strict=True)]
        kinds = ["r" if column in passage.right else "l" for column in range(len(widths))]
        if widths[-1] > _WIDEST_UNWRAPPED:
            kinds[-1] = rf"p{{{max(0.3, 0.75 - 0.09 * len(passage.right)):.2f}\linewidth}}"
        rows = [" & ".join(map(literal, row)) + r" \\" for row in passage.table]
        rows[0] += r" \hline" if passage.header else ""
        lines += ["", rf"\noindent\begin{{tabular}}{{{''.join(kinds)}}}", *rows, r"\end{tabular}"]
    return "\n".join([*lines, r"\medskip"])


def as_html(system: FuzzySystem) -> str:
    parts = [f"<p><strong>{_escaped(headline(system))}</strong></p>"]
    for passage in passages(system):
        rows = [*passage.table, ("…", passage.omitted)] if passage.omitted else passage.table
        body = ""
        for place, row in enumerate(rows):
            body += "<tr>"
            for column, cell in enumerate(row):
                tag = "th" if not column or (passage.header and not place) else "td"
                side = "right" if column in passage.right else "left"
                body += f'<{tag} style="text-align:{side}">{_escaped(cell)}</{tag}>'
            body += "</tr>"
        unfolded = len(rows) <= _MOST_ROWS_UNFOLDED or has_base_rules(system)
        parts.append(
            f"<details{' open' if unfolded else ''}><summary>"
            f"<strong>{_escaped(passage.heading)}</strong> {_escaped(passage.detail)}</summary>"
            f'<table style="margin-left:1em">{body}</table></details>'
        )
    # The classes keep MathJax from reading dollar signs in names as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _escaped(text: str) -> str:
    return escape(printable(text))
