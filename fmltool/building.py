"""Variables, terms and rules as they are written in Python, and the model that they stand for."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from enum import StrEnum
from numbers import Real
from textwrap import dedent
from typing import Any

from fmltool import model
from fmltool.common.text import counted, single_spaced
from fmltool.errors import FmlError, ModelError, did_you_mean, raise_errors, warn_once
from fmltool.formats.rule_text import Proposition, RuleParser, TextRule, assemble
from fmltool.model import Interval, Shape, Term, Variable
from fmltool.model.faults import find_faults

Terms = Mapping[str, Shape | float | Sequence[float]] | Sequence[str]
"""Shapes by name, or just names, which get evenly spaced triangles.

One number stands for a singleton, three for a triangle and four for a trapezoid.
"""

_BY_CORNERS = {1: model.Singleton, 3: model.Triangle, 4: model.Trapezoid}
_NO_CELLS = re.compile(r"|#.*|(?=.*--)[\s|:+-]*")  # empty, a comment, or a ruled line


@dataclass(frozen=True)
class Input:
    """An input: `Input("food", (0, 10), {"rancid": (0, 0, 1, 3), "tasty": Gaussian(9, 2)})`."""

    name: str
    domain: Interval
    terms: Terms
    _: KW_ONLY
    unit: str = ""

    def declare(self, inputs: Sequence[str]) -> Variable:
        return model.FuzzyVariable(self.name, *_axis(self), self.unit)


@dataclass(frozen=True)
class Output:
    """A Mamdani output.

    `default` is its value where no rule fires: unless given, the value of the domain nearest to 0.
    """

    name: str
    domain: Interval
    terms: Terms
    _: KW_ONLY
    defuzzifier: str = "COG"
    accumulation: str = "MAX"
    default: float | None = None
    unit: str = ""

    def declare(self, inputs: Sequence[str]) -> Variable:
        return model.FuzzyVariable(
            self.name,
            *_axis(self),
            self.unit,
            _default(self),
            is_output=True,
            accumulation=keyword(self.accumulation, model.SNorm, "accumulation"),
            defuzzifier=keyword(self.defuzzifier, model.Defuzzifier, "defuzzifier"),
        )


@dataclass(frozen=True)
class TsukamotoOutput:
    """An output whose terms only rise or only fall, such as `RisingRamp` and `ZCurve`."""

    name: str
    domain: Interval
    terms: Terms
    _: KW_ONLY
    combination: str = "WA"
    default: float | None = None
    unit: str = ""

    def declare(self, inputs: Sequence[str]) -> Variable:
        return model.TsukamotoVariable(self.name, *_axis(self), self.unit, *_pooling(self))


class Linear:
    """A TSK term: `Linear(5, food=0.8)` or `Linear(5, {"food": 0.8})` is 5 + 0.8 × food."""

    def __init__(
        self, constant: float = 0.0, slopes: Mapping[str, float] | None = None, /, **named: float
    ) -> None:
        self.constant = constant
        self.slopes = {**(slopes or {}), **named}

    def __repr__(self) -> str:
        return f"Linear({self.constant!r}, {self.slopes!r})"


@dataclass(frozen=True)
class TskOutput:
    """A Takagi–Sugeno–Kang output. Each term is a number or a `Linear`."""

    name: str
    terms: Mapping[str, float | Linear]
    _: KW_ONLY
    combination: str = "WA"
    default: float = 0.0
    unit: str = ""

    def declare(self, inputs: Sequence[str]) -> Variable:
        if not isinstance(self.terms, Mapping):
            raise ModelError(f"the terms of {self.name!r} must be a dict of numbers or Linears")
        terms = tuple(tsk_term(self.name, *each, inputs) for each in self.terms.items())
        return model.TskVariable(self.name, terms, self.unit, *_pooling(self))


Declaration = Input | Output | TskOutput | TsukamotoOutput


def built(
    variables: Iterable[Any],
    rules: Any,
    name: str,
    and_method: str,
    or_method: str,
    activation: str,
) -> model.FuzzySystem:
    """The model that `fmltool.build` describes."""
    # The order of a TSK term's slopes is that of the inputs, so those are declared first.
    first = [v if isinstance(v, TskOutput) else declared(v, ()) for v in variables]
    inputs = model.FuzzySystem(tuple(v for v in first if isinstance(v, Variable))).inputs
    parts = [declared(each, [v.name for v in inputs]) for each in first]
    base = model.RuleBase(
        (),
        name="rules",
        and_method=keyword(and_method, model.TNorm, "and_method"),
        or_method=keyword(or_method, model.SNorm, "or_method"),
        activation=keyword(activation, model.TNorm, "activation"),
    )
    # Two variables of one name would show as puzzling faults in the rules.
    faults = find_faults(model.FuzzySystem(tuple(parts)))
    raise_errors((fault for fault in faults if fault.code.startswith("duplicate")), None)
    system = assemble(parts, [(base, parse_rules(rules, parts))], name)
    findings = list(find_faults(system))
    raise_errors(findings, None)
    warn_once(findings, None)
    # Without rules, only an empty rule base can hold the methods for later ones.
    usual = base == model.RuleBase((), name=base.name)
    return system if system.rules or usual else replace(system, rule_bases=(base,))


def rule_table(
    rows: str, columns: str, output: str, table: str | Iterable[Iterable[str | None]]
) -> list[str]:
    """The rules of a matrix, for `build` or `with_rules`. A cell of `-` or None is no rule.

    The first line has terms of `columns`. Each other line has a term of `rows`, and then a term of
    `output` for each column. Blanks part the cells of text; so do bars, tabs or commas.

    >>> rule_table("e", "de", "u", [["N", "P"], ["N", "N", "-"], ["P", None, "P"]])
    ['if e is N and de is N then u is N', 'if e is P and de is P then u is P']
    """
    heads, *body = _cells(table) or [[]]
    if heads and re.sub(r"\s*[/\\]\s*", "/", heads[0]) in ("", rows, f"{rows}/{columns}"):
        del heads[0]  # the corner
    if not heads or not body:
        hint = f"give a line with terms of {columns!r}, then a line for each term of {rows!r}"
        raise ModelError("the rule table has no cells", hint=hint)
    for variable, names in ((columns, heads), (rows, [line[0] for line in body])):
        for name in (name for name in names if not name or names.count(name) > 1):
            fault = f"names the term {name!r} twice" if name else "lacks the name of a term"
            raise ModelError(f"the rule table {fault} for {variable!r}")
    for name, *cells in (line for line in body if len(line) != len(heads) + 1):
        message = f"row {name!r} of the rule table has {counted(len(cells), 'cell')}"
        hint = f"begin each row with a term of {rows!r}, and write - for no rule"
        raise ModelError(f"{message} for {counted(len(heads), 'column')}", hint=hint)
    return [
        f"if {rows} is {name} and {columns} is {head} then {output} is {cell}"
        for name, *cells in body
        for head, cell in zip(heads, cells, strict=True)
        if cell not in ("", "-")
    ]


def _cells(table: Any) -> list[list[str]]:
    if isinstance(table, str):
        lines = [x for x in dedent(table).splitlines() if not _NO_CELLS.fullmatch(x.strip())]
        mark = next((mark for mark in "|,\t" if all(mark in x.strip() for x in lines)), None)
        table = [x.strip(" ").removeprefix("|").removesuffix("|").split(mark) for x in lines]
    lines = list(table) if isinstance(table, Iterable) else [table]
    if any(isinstance(line, str) or not isinstance(line, Iterable) for line in lines):
        raise ModelError("a rule table is one string, or a list of lists of names")
    return [["" if c is None else str(c).strip() for c in line] or [""] for line in lines]


def declared(variable: Any, inputs: Sequence[str]) -> Variable:
    """The variable of the model, in a system with these inputs."""
    if not isinstance(variable, Declaration | Variable):
        hint = "give each Input, Output, TskOutput or TsukamotoOutput as an item of its own"
        raise ModelError(f"a {type(variable).__name__} is not a variable", hint=hint)
    valid_name(variable.name)
    return variable.declare(inputs) if isinstance(variable, Declaration) else variable


def flattened(items: Any) -> Iterator[Any]:
    """One item, or those of a list, which may hold further lists."""
    if isinstance(items, str) or not isinstance(items, Iterable):
        yield items
    else:
        for item in items:
            yield from flattened(item)


def parse_rules(rules: Any, variables: Sequence[Variable]) -> Iterator[TextRule]:
    inputs = (v for v in model.FuzzySystem(tuple(variables)).inputs if v.terms)
    anything = (Proposition(v.name, v.terms[0].name, (model.Modifier.ANY,)) for v in inputs)
    parser = RuleParser({v.name: v.term_index for v in variables}, always=next(anything, None))
    lines = rules.splitlines() if isinstance(rules, str) else map(str, flattened(rules))
    for line, rule in enumerate(lines, 1):
        text = rule.strip()
        if not text or text.startswith("#"):
            continue
        try:
            parsed = parser.parse(text, line)
            if any(len(each.hedges) > 1 for r in parsed for each in r.conclusions + r.otherwise):
                raise ModelError("a conclusion takes one hedge at most")
        except FmlError as fault:
            message = f"{fault.message}, in the rule {text[:200]!r}"
            raise ModelError(message, line=line, hint=fault.hint) from None
        yield from parsed


def _axis(variable: Input | Output | TsukamotoOutput) -> tuple[tuple[Term, ...], Interval]:
    ends = domain_of(variable.name, variable.domain)
    terms = variable.terms
    if not isinstance(terms, Mapping):
        terms = _even_triangles(variable.name, terms, *ends)
    return tuple(fuzzy_term(variable.name, *each) for each in terms.items()), ends


def domain_of(variable: str, domain: Any) -> Interval:
    ends = _numbers(domain)
    if len(ends) != 2:
        raise ModelError(f"the domain of {variable!r} must be two numbers, not {domain!r}")
    return ends[0], ends[1]


def _even_triangles(variable: str, names: Any, left: float, right: float) -> dict[str, Any]:
    different = set(map(valid_name, names)) if isinstance(names, list | tuple) else set()
    if len(different) < 2 or len(different) != len(names):
        wanted = "a dict of shapes or a list of two or more different names"
        raise ModelError(f"the terms of {variable!r} must be {wanted}, not {names!r}")
    steps = len(names) - 1
    peaks = [left, *(left + (right - left) * step / steps for step in range(steps)), right, right]
    return {name: peaks[at : at + 3] for at, name in enumerate(names)}


def fuzzy_term(variable: str, name: str, shape: Any) -> Term:
    what = f"term {name!r} of {variable!r}"
    if isinstance(shape, model.Parametric):
        numbers = (_number(each, f"each parameter of {what}") for each in shape.parameters)
        return Term(valid_name(name), shape.with_parameters(*numbers))
    if isinstance(shape, model.PointSet):
        points = [_numbers(point) for point in shape.points]
        if any(len(point) != 2 for point in points):
            raise ModelError(f"each point of {what} must be two numbers: x and its degree")
        return Term(valid_name(name), replace(shape, points=tuple((x, y) for x, y in points)))
    if isinstance(shape, Shape):
        return Term(valid_name(name), shape)
    corners = _numbers(shape)
    if len(corners) not in _BY_CORNERS:
        hint = "give a shape such as Gaussian(5, 1), or the 3 or 4 corners of a straight one"
        raise ModelError(f"{what} is {shape!r}, which is not a shape", hint=hint)
    return Term(valid_name(name), _BY_CORNERS[len(corners)](*corners))


def tsk_term(
    variable: str, name: str, value: float | Linear, inputs: Sequence[str]
) -> model.TskTerm:
    what = f"term {name!r} of {variable!r}"
    if not isinstance(value, Linear):
        return model.TskTerm(valid_name(name), (_number(value, what),), order=0)
    for unknown in (each for each in value.slopes if each not in inputs):
        message = f"{what} has a slope for {unknown!r}, which is not an input"
        raise ModelError(message, hint=did_you_mean(str(unknown), inputs))
    values = (value.constant, *(value.slopes.get(each, 0.0) for each in inputs))
    numbers = tuple(_number(each, f"each part of {what}") for each in values)
    return model.TskTerm(valid_name(name), numbers)


def _pooling(output: TskOutput | TsukamotoOutput) -> tuple[float, str]:
    return _default(output), keyword(output.combination, model.Combination, "combination")


def _default(output: Output | TskOutput | TsukamotoOutput) -> float:
    if output.default is None and not isinstance(output, TskOutput):
        left, right = _numbers(output.domain)
        return min(max(0.0, left), right)
    return _number(output.default, f"the default of {output.name!r}")


def valid_name(name: Any) -> str:
    """A name as FML keeps it, so that it is the same after saving and loading."""
    if not isinstance(name, str) or not name or name != single_spaced(name):
        raise ModelError(f"a name must be words with single blanks between them, not {name!r}")
    return name


def _number(value: Any, what: str) -> float:
    if not isinstance(value, Real):
        raise ModelError(f"{what} must be a number, not {value!r}")
    return float(value)


def _numbers(values: Any) -> list[float]:
    """The number or numbers given, or none if anything else is among them."""
    listed = list(values) if isinstance(values, Iterable) else [values]
    return list(map(float, listed)) if all(isinstance(each, Real) for each in listed) else []


def keyword(word: str, choices: type[StrEnum], option: str) -> str:
    for choice in choices:
        if str(word).upper() in (choice.name, choice.value.upper()):
            return choice
    raise ModelError(f"{option} must be one of {', '.join(choices.__members__)}, not {word!r}")
