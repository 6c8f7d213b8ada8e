"""A system's variables, terms and rules, as text, Markdown, LaTeX, or HTML for a notebook."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, Any, NamedTuple

from fmltool import model
from fmltool.common.text import abridged, counted, number, percent, printable
from fmltool.errors import InputError, near_or_listed
from fmltool.model import FuzzySystem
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
    rule_matrices,
    sentence,
    title_of,
    unit_of,
    unused_names,
)

if TYPE_CHECKING:
    from fmltool.views.usage import RuleUsage

_KINDS = {name.lower(): name for name in ("Mamdani", "TSK", "Tsukamoto", "AnYa")}
_PARTS = {model.Part.DAY: "the day of the month in {}", model.Part.ENTRY: "whether {} is filled in"}
_LABELS_A_ROW = 7
_MOST_ROWS_UNFOLDED = 25
_MARKDOWN_SIGNS = re.compile(r"[\\`*\[\]<>|&$~@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")
_LATEX_SIGNS = str.maketrans(
    {sign: "\\" + sign for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # after a line break these would begin an option
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"×": r"$\times$", "·": r"$\cdot$", "…": r"\dots{}", "−": "$-$", "`": r"\`{}"}
    | {"≤": r"$\le$", "≥": r"$\ge$", "ο": "$o$", "λ": r"$\lambda$", "Λ": r"$\Lambda$"}
    | {
        letter: f"$\\{name.title() if letter.isupper() else name.lower()}$"
        for letter in "αβγδεζηθικμνξπρστυφχψωΓΔΘΞΠΣΥΦΨΩ"
        for name in unicodedata.name(letter).split()[-1:]
    }
)
_WIDEST_UNWRAPPED = 40  # letters of a LaTeX column
_ROWS_A_TABULAR = 20  # a page can break only between tabulars


Columns = Mapping[str, Mapping[int, str] | Sequence[str]]
"""By heading, the cell of each rule at its place in `system.rules`."""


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
    """Learned rules are the page's subject: they come first, and none of their terms is cut."""
    rules = [*_rule_passages(system, most, usage)]
    if usage and (importances := usage.importances()):
        rows = [(name, percent(share)) for name, share in importances.items() if share]
        detail = "how far the outputs move when an input is shuffled"
        omitted = _more(len(rows) - len(rows[: most.rules]), "input")
        rules.append(Passage("Importance", detail, rows[: most.rules], omitted, right={1}))
    if has_base_rules(system):
        return [*rules, *_variable_passages(system, most._replace(variables=None, terms=None))]
    return [*_variable_passages(system, most, words=bool(usage)), *rules]


def _variable_passages(system: FuzzySystem, most: Cutoffs, words: bool = True) -> Iterator[Passage]:
    if system.projection:
        columns = abridged(system.projection.columns, most.variables)
        rows = [row for n, each in system.encodings.items() for row in _label_rows(n, each.labels)]
        yield Passage("Columns", f"{columns}; the inputs are weighted sums of these", rows)
    unused = [] if most.redundant else unused_names(system)
    inputs = [variable for variable in system.inputs if variable.name not in unused]
    aggregates = [v for v in system.variables if isinstance(v, model.AggregatedVariable)]
    groups: list[Sequence[model.Variable]] = [inputs, aggregates, system.outputs]
    for role, variables in zip(("Input", "Aggregate", "Output"), groups, strict=True):
        shown = variables[: most.variables]
        for each in shown:
            rows, omitted = _term_rows(each, system, most, words and not most.redundant)
            details = "; ".join(filter(None, _details(each, system, most)))
            yield Passage(f"{role} {each.name}", details, rows, omitted)
        if rest := [variable.name for variable in variables[len(shown) :]]:
            more = _more(len(rest), role.lower())
            yield Passage(f"Other {role.lower()}s", abridged(rest, most.variables), omitted=more)
    if unused:
        yield Passage("Unused inputs", abridged(unused, most.rules))


def _term_rows(
    variable: model.Variable, system: FuzzySystem, most: Cutoffs, words: bool
) -> tuple[list[tuple[str, str]], str]:
    """A variable's table, and what was cut from it."""
    terms: Sequence[Any] = variable.terms
    if classes := model.classes_of(variable):
        pairs = zip(terms, classes.labels, strict=True)
        names = [label if term.name == label else f"{label} ({term.name})" for term, label in pairs]
        return [*_label_rows("(classes)", names, [term.shape.position for term in terms])], ""
    labels, terms = categories_of(variable), terms[: most.terms]
    texts = terms_in_words(variable) if words and isinstance(variable, model.AxisVariable) else []
    rows = [
        (term.name, (texts and texts[place]) or definition(term, system, most.clauses))
        for place, term in enumerate(terms)
    ]
    if labels and words and has_base_rules(system):
        rows = []  # each term is named by its labels
    omitted = _more(len(variable.terms) - len(terms), "term")
    return [*_label_rows("(labels)", labels), *rows], omitted


def _label_rows(
    title: str, labels: Sequence[str], codes: Sequence[float] = ()
) -> Iterator[tuple[str, str]]:
    pairs = zip(codes or range(1, len(labels) + 1), labels, strict=True)
    numbered = [f"{number(code)} = {label}" for code, label in pairs]
    for start in range(0, len(labels), _LABELS_A_ROW):
        yield "" if start else title, ", ".join(numbered[start : start + _LABELS_A_ROW])


def _details(variable: model.Variable, system: FuzzySystem, most: Cutoffs) -> Iterator[str]:
    """What follows a variable's name: its range, how cells become numbers, and its method."""
    classes, encoding = model.classes_of(variable), encoding_of(variable)
    if isinstance(variable, model.DataCloud):
        yield f"data cloud of {abridged([number(datum) for datum in variable.data], most.terms)}"
        return
    domain = variable.domain if isinstance(variable, model.AxisVariable) and not classes else None
    span = f"{' to '.join(map(number, domain or ()))} {unit_of(variable)}".strip()
    yield "category" if categories_of(variable) else span
    if encoding and encoding.part:
        yield _PARTS.get(encoding.part, f"the {encoding.part} of {{}}").format(encoding.column)
    if encoding and encoding.part != model.Part.ENTRY:
        blank = "a blank or a new label" if encoding.labels and not encoding.part else "a blank"
        fill = input_text(variable, encoding.fill)
        if encoding.labels and not encoding.fill:
            fill = "an average training row (number 0)" if has_base_rules(system) else "number 0"
        yield f"{blank} counts as {fill}"
    if isinstance(variable, model.AggregatedVariable) or not variable.is_output:
        return
    if has_base_rules(system) and not most.redundant:  # the heading of the rules says how
        yield "the most probable class" if classes else "the weighted mean of the rules' values"
    else:
        method = method_of(variable)
        if isinstance(variable, model.FuzzyVariable):
            method += f", accumulation {variable.accumulation}"
        yield method if classes else f"{method}, default {number(variable.default)}"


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
    base: model.RuleBase,
    places: Sequence[int],
    most: Cutoffs,
    measures: Columns,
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
        bases, classes = [n for n in terms if rules[n].always_fires], model.classes_of(output)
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
        if order:
            columns = {heading: dict(zip(order, texts, strict=True)), **measures}
            listing = _listing(system, base, order, most, columns)
            yield listing._replace(heading=f"Rules for {output.name}", detail=detail)


def _listing(
    system: FuzzySystem,
    base: model.RuleBase,
    places: Sequence[int],
    most: Cutoffs,
    columns: Columns,
) -> Passage:
    """Rules as sentences, each with a label that names it alone in an edit."""
    connectors = () if base.kind == model.Inference.ANYA else model.Connector
    methods = {str(connector): base.usual_method(connector) for connector in connectors}
    if base.kind not in (model.Inference.TSK, model.Inference.TSUKAMOTO):
        methods["activation"] = base.activation
    rows, namesakes = [], Counter(rule.name for rule in system.rules)
    for n in places[: most.rules]:
        rule = system.rules[n]
        label = rule_label(rule, n) if namesakes[rule.name] == 1 else f"#{n + 1} {rule.name}"
        words, method = sentence(system, rule, most.clauses), base.method_of(rule)
        if len(rule.conditions) > 1 and method != methods.get(rule.connector):
            words += f"  [{rule.connector} {method}]"
        rows.append((label.rstrip(), *(cells[n] for cells in columns.values()), words))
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
    """A paragraph and tabulars, which need no package."""

    def literal(text: str) -> str:
        signs = unicodedata.normalize("NFC", printable(text)).translate(_LATEX_SIGNS)
        return re.sub(r"([-',])(?=\1)", r"\1{}", signs)  # a pair would become a dash or a quote

    def line(row: Sequence[str]) -> str:
        return " & ".join(map(literal, row)) + r" \\"

    lines = [rf"\noindent\textbf{{{literal(passage.heading)}}}\quad {literal(passage.detail)}"]
    if passage.rows:
        *widths, last = (max(map(len, column)) for column in zip(*passage.table, strict=True))
        kinds = ["r" if column in passage.right else "l" for column in range(len(widths) + 1)]
        if last > _WIDEST_UNWRAPPED:  # it takes what the others leave: half an em a letter
            taken = min(0.5 * sum(widths) + 1.4 * len(kinds), 29)
            kinds[-1] = rf"p{{\dimexpr\linewidth-{taken:.1f}em}}"
        header = [line(passage.header) + r" \hline"] if passage.header else []
        size = r"\footnotesize" * (len(kinds) > 4)
        step = _ROWS_A_TABULAR // (1 + len(passage.right) // 2)  # beside numbers, rules wrap more
        for start in range(0, len(passage.rows), step):
            lines += ["", rf"\noindent{{{size}\begin{{tabular}}{{{''.join(kinds)}}}", *header]
            lines += [*map(line, passage.rows[start : start + step]), r"\end{tabular}}"]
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
