"""What a format can hold, and how it spells names and rules."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NoReturn

from fmltool.common.text import UniqueNames
from fmltool.errors import ConversionError
from fmltool.formats.exchange import Curve, Draft
from fmltool.formats.exchange.curves import Notation, as_fuzzylite, spelled
from fmltool.formats.exchange.sampling import FINE, OUTPUT_ERROR
from fmltool.formats.exchange.text import FUZZYLITE_HEDGES, write_number, write_numbers
from fmltool.formats.registry import EXACT, Exported
from fmltool.formats.rule_text import Proposition, TextRule
from fmltool.model import Interval, Modifier
from fmltool.model.rules import RulePrinter

RULE_WORDS = frozenset({"if", "is", "then", "else", "and", "or", "with", *FUZZYLITE_HEDGES})
# fuzzylite reads conditions with its parser of formulas, which takes these for functions.
_FUNCTIONS = """abs acos acosh asin asinh atan atan2 atanh ceil cos cosh eq exp fabs floor fmod ge
    gt le log log10 log1p lt max min neq pi pow round sin sinh sqrt tan tanh"""
FUZZYLITE_WORDS = RULE_WORDS | frozenset(_FUNCTIONS.split())

_HEDGE_WORDS = {modifier: word for word, modifier in FUZZYLITE_HEDGES.items()}


def identifier(name: str, *, ascii_only: bool = False) -> str:
    """The name in letters, digits and underscores, and not one of fuzzylite's own words."""
    if ascii_only:
        letters = unicodedata.normalize("NFKD", name)
        name = "".join(letter for letter in letters if not unicodedata.combining(letter))
    legal = "_".join(re.findall(r"\w+", name, re.ASCII if ascii_only else 0)) or "unnamed"
    if ascii_only:  # FCL's names start with a letter
        legal = legal.lstrip("_") or "unnamed"
    if legal[0].isnumeric():
        return f"n{legal}" if ascii_only else f"_{legal}"
    return f"{legal}_" if legal in FUZZYLITE_WORDS or legal.lower() in RULE_WORDS else legal


def _holds_fuzzylite_hedges(hedges: tuple[str, ...]) -> bool:
    return all(hedge in _HEDGE_WORDS for hedge in hedges) and Modifier.ANY not in hedges[:-1]


@dataclass(frozen=True, kw_only=True)
class Target:
    """The defaults are fuzzylite's, which holds the most."""

    title: str
    operators: Mapping[str, str]
    """Its name for each FML keyword that it has."""
    recast: Callable[[Curve, Interval], Curve | None] = as_fuzzylite
    """Gives the same curve as one of the kinds that it has, if there is one."""
    holds_hedges: Callable[[tuple[str, ...]], bool] = _holds_fuzzylite_hedges
    """Whether these hedges can stand before a term in a condition."""
    legal_name: Callable[[str], str] = identifier
    name_key: Callable[[str], str] = str
    sampling_error: float | None = FINE
    """The error allowed where a curve becomes points; None if it has no lists of points."""
    complements_conclusions: bool = False
    """Whether `not` in a conclusion gives the complement of the term."""
    hedges_strengths: bool = False
    """Whether a hedge in a conclusion acts on the strength of the rule."""
    has_singletons: bool = False
    weighs_each_rule: bool = False
    """Whether a weighted average cannot first accumulate the rules that share a term."""
    has_one_defuzzifier: bool = False
    has_linear_terms: bool = True
    has_tsukamoto: bool = False
    clips_inputs: bool = False
    partners: Mapping[str, str] = field(default_factory=dict)
    """The method that goes with each and-method or or-method, where a block takes a pair."""
    hint: str = "keep the system as FML"

    def refuse(self, construct: str, line: int | None, hint: str | None = None) -> NoReturn:
        message = f"{self.title} cannot hold {construct}"
        raise ConversionError(message, line=line, hint=hint or self.hint)

    def operator(self, keyword: str | None, role: str, line: int | None) -> str:
        """The format's name for a keyword of FML."""
        if keyword and keyword not in self.operators:
            self.refuse(f"the {role} {keyword}", line)
        return self.operators[keyword] if keyword else "none"

    def file(self, draft: Draft, lines: Iterable[str]) -> Exported:
        data = "".join(f"{line}\n" for line in lines).encode()
        error = OUTPUT_ERROR * (self.sampling_error or 0) if draft.sampled else EXACT
        return Exported(data, draft.listed_notes(), error, draft.renamed)


def rename(draft: Draft, target: Target) -> None:
    """Give everything a name that the target allows."""
    variables = _legal_names(draft.term_names, target)
    terms = {name: _legal_names(names, target) for name, names in draft.term_names.items()}
    draft.renamed = {old: new for old, new in variables.items() if old != new}
    changes = [f"{old!r} to {new!r}" for old, new in draft.renamed.items()]
    for variable in draft.variables:
        name, own = variable.name, terms[variable.name]
        changes += (f"{old!r} of {name!r} to {new!r}" for old, new in own.items() if old != new)
        variable.terms = [term._replace(name=own[term.name]) for term in variable.terms]
        variable.name = variables[name]
    if changes:
        draft.substitute(
            lambda p: p._replace(variable=variables[p.variable], term=terms[p.variable][p.term])
        )
    block_names = UniqueNames(key=target.name_key)
    for block in draft.blocks:
        block.name = block_names.claim(target.legal_name(block.name))
    old_name, draft.name = draft.name, target.legal_name(draft.name)
    if old_name != draft.name:
        changes.append(f"the system {old_name!r} to {draft.name!r}")
    if changes:
        draft.note(f"renamed {', '.join(changes)}")


def curve_text(curve: Curve, notation: Notation = "fll") -> str:
    name, numbers = spelled(curve, notation)
    return f"{name} {write_numbers(numbers)}"


def rule_text(rule: TextRule, word: Callable[[str], str] = str, separator: str = " and ") -> str:
    """The rule in fuzzylite's words, which are FCL's too. `word` gives a keyword its case."""

    def clause(each: Proposition) -> str:
        hedges = [word(_HEDGE_WORDS[hedge]) for hedge in each.hedges]
        term = [] if Modifier.ANY in each.hedges else [each.term]
        return " ".join([each.variable, word("is"), *hedges, *term])

    printer = RulePrinter(word, clause, write_number, separator)
    return printer.rule(rule.condition, rule.conclusions, weight=rule.weight)


def _legal_names(names: Iterable[str], target: Target) -> dict[str, str]:
    """Names that are legal already come first, so that they stay as they are."""
    unique = UniqueNames(key=target.name_key)
    wanted = {name: target.legal_name(name) for name in names}
    in_turn = sorted(wanted, key=lambda name: wanted[name] != name)
    return {name: unique.claim(wanted[name]) for name in in_turn}
