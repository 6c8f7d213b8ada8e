"""The one parser of rules written as text, for the Python API, `.fcl`, `.fll` and `.fis`.

    rule        = ("if" condition "then" | "always") conclusions ["else" conclusions]
    condition   = conjunction {"or" conjunction}
    conjunction = operand {"and" operand}
    operand     = proposition | "not" operand | "(" condition ")"
    proposition = variable "is" {hedge} term
    conclusions = proposition [weight] {("and" | ",") proposition [weight]}
    weight      = "with" number | "(" number ")"

Names may hold blanks, brackets and keywords, so they are looked up among the declared names as
the text is read. That is why this is not a grammar for a parsing library.
"""

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, NoReturn

from fmltool import model
from fmltool.common.text import UniqueNames
from fmltool.errors import FormatError, near_or_listed
from fmltool.model import Clause, Connector, Inference, Junction, Modifier, Rule, RuleBase, Variable

DEEPEST = 32
"""How many brackets, or how many hedges, may stand around one term."""

FML_HEDGES: Mapping[str, str] = {
    **{hedge.value: hedge for hedge in Modifier},
    "more or less": Modifier.MORE_OR_LESS,
}

_WORD = re.compile(r""""[^"]*"|'[^']*'|[(),]|[^\s(),]+""")
_END = ""
_AFTER_VARIABLE = frozenset({"is"})
_AFTER_TERM = frozenset({"and", "or", "then", "else", "with", "(", ")", ",", _END})


class Proposition(NamedTuple):
    """`variable is hedges term`. Hedges apply from the last to the first."""

    variable: str
    term: str
    hedges: tuple[str, ...] = ()


class Compound(NamedTuple):
    """Conditions under one connector. A method of None is that of the rule base."""

    connector: str
    operands: tuple["Proposition | Compound", ...]
    hedges: tuple[str, ...] = ()
    method: str | None = None


Condition = Proposition | Compound


class TextRule(NamedTuple):
    """A rule as text can state it: with brackets and stacked hedges, which FML's rules lack."""

    condition: Condition
    conclusions: tuple[Proposition, ...]
    otherwise: tuple[Proposition, ...] = ()
    weight: float = 1.0
    line: int | None = None


def hedged(condition: Condition, *hedges: str) -> Condition:
    """The condition with more hedges around it. Two `not`s in a row cancel."""
    stack = condition.hedges
    for hedge in reversed(hedges):
        stack = stack[1:] if hedge == Modifier.NOT and stack[:1] == (hedge,) else (hedge, *stack)
    return condition._replace(hedges=stack)


def joined(connector: str, operands: Sequence[Condition], method: str | None = None) -> Condition:
    return Compound(connector, tuple(operands), (), method) if len(operands) > 1 else operands[0]


def parts_of(condition: Condition) -> Iterator[Condition]:
    """The condition, and all that it is made of."""
    yield condition
    for operand in condition.operands if isinstance(condition, Compound) else ():
        yield from parts_of(operand)


def propositions(condition: Condition) -> list[Proposition]:
    return [part for part in parts_of(condition) if isinstance(part, Proposition)]


class _Names:
    """Names by the words that spell them: bare or quoted, and in any case if that is clear."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self.exact: dict[tuple[str, ...], str] = {}
        self.folded: dict[tuple[str, ...], str | None] = {}
        for name in self.names:
            for words in {tuple(_WORD.findall(name)), (f'"{name}"',), (f"'{name}'",)}:
                self.exact[words] = name
                lowered = tuple(map(str.lower, words))
                self.folded[lowered] = None if lowered in self.folded else name
        self.lengths = sorted({len(words) for words in self.exact} - {0}, reverse=True)


class RuleParser:
    """Parses rules about some variables, given as the names of the terms of each."""

    def __init__(
        self,
        terms: Mapping[str, Iterable[str]],
        hedges: Mapping[str, str] = FML_HEDGES,
        *,
        left_to_right: bool = False,
        always: Proposition | None = None,
    ) -> None:
        """With `left_to_right`, `and` binds no tighter than `or`.

        `always` is the condition that this word stands for, where the text may use it.
        """
        self._left_to_right, self._always = left_to_right, always
        self.needs_precedence: list[int | None] = []
        """The lines of the rules in which `and` follows `or` without brackets."""
        self._variables = _Names(terms)
        self._terms = {variable: _Names(names) for variable, names in terms.items()}
        self._hedges = hedges
        self._hedge_names = _Names(hedges)

    def parse(self, text: str, line: int | None = None) -> list[TextRule]:
        """The rule, or one rule for each conclusion if these have weights of their own."""
        self._words = (*_WORD.findall(text.strip().removesuffix(";")), _END)
        self._lowered = tuple(map(str.lower, self._words))
        self._at, self._line = 0, line
        if self._always and self._take("always"):
            condition: Condition = self._always
        else:
            self._expect("if")
            condition = self._condition(0)
            self._expect("then")
        then = self._conclusions()
        otherwise = self._conclusions() if self._take("else") else []
        self._expect(_END)
        weights = [1.0 if weight is None else weight for _, weight in then + otherwise]
        if all(weight is None for _, weight in (then + otherwise)[:-1]):
            parts = (tuple(proposition for proposition, _ in part) for part in (then, otherwise))
            return [TextRule(condition, next(parts), next(parts), weights[-1], line)]
        if otherwise:
            self._fail("a rule with 'else' takes one weight", "put 'with' at the end")
        pairs = zip(then, weights, strict=True)
        return [TextRule(condition, (each,), (), weight, line) for (each, _), weight in pairs]

    def _condition(self, depth: int) -> Condition:
        alternatives: list[list[Condition]] = [[self._operand(depth)]]
        while (connector := self._lowered[self._at]) in (Connector.AND, Connector.OR):
            self._at += 1
            if connector == Connector.OR:
                alternatives.append([])
            elif len(alternatives) > 1:
                self.needs_precedence.append(self._line)
                if self._left_to_right:
                    alternatives, depth = [[_disjunction(alternatives)]], depth + 1
            alternatives[-1].append(self._operand(depth))
        return _disjunction(alternatives)

    def _operand(self, depth: int) -> Condition:
        if depth > DEEPEST:
            self._fail(f"the condition is nested more than {DEEPEST} deep")
        if proposition := self._proposition():
            return proposition
        if self._take("not"):
            return hedged(self._operand(depth + 1), Modifier.NOT)
        if self._take("("):
            condition = self._condition(depth + 1)
            self._expect(")")
            return condition
        cloud = self._name(self._variables, _AFTER_TERM)
        if cloud is None:
            self._fail_on_name()
        if self._terms[cloud].names:
            self._fail(f"expected 'is' and a term after {cloud!r}")
        return Proposition(cloud, "")

    def _proposition(self) -> Proposition | None:
        variable = self._name(self._variables, _AFTER_VARIABLE)
        if variable is None:
            return None
        self._at += 1
        terms = self._terms[variable]
        hedges: list[str] = []
        # A term called "very low" comes before the hedge "very" on a term called "low".
        while (term := self._name(terms, _AFTER_TERM)) is None:
            if hedges[-1:] == [Modifier.ANY] and self._lowered[self._at] in _AFTER_TERM:
                term = next(iter(terms.names), "")  # FML wants a term, though `any` ignores it
                break
            hedge = self._name(self._hedge_names)
            if hedge is None:
                self._fail_on_name(variable)
            if len(hedges) == DEEPEST:
                self._fail(f"more than {DEEPEST} hedges stand before one term")
            hedges.append(self._hedges[hedge])
        return Proposition(variable, term, tuple(hedges))

    def _conclusions(self) -> list[tuple[Proposition, float | None]]:
        conclusions = []
        while True:
            bracketed = self._take("(")
            proposition = self._proposition() or self._fail_on_name()
            if bracketed:
                self._expect(")")
            conclusions.append((proposition, self._weight()))
            if not (self._take("and") or self._take(",") or self._bracketed_follows()):
                return conclusions

    def _bracketed_follows(self) -> bool:
        """MATLAB writes `then (a is b)(c is d) (0.5)`."""
        word, *rest = self._lowered[self._at : self._at + 3]
        return word == "(" and rest[1:] != [")"]

    def _weight(self) -> float | None:
        if self._take("with"):
            return self._number()
        if not self._bracketed_follows() and self._take("("):
            weight = self._number()
            self._expect(")")
            return weight
        return None

    def _number(self) -> float:
        try:
            number = float(self._words[self._at])
        except ValueError:
            self._fail(f"the weight must be a number from 0 to 1, not {self._found()}")
        self._at += 1
        return number

    def _name(self, names: _Names, followers: Container[str] | None = None) -> str | None:
        """Take the longest of the names that stands here, before one of the followers."""
        for length in names.lengths:
            end = self._at + length
            if end < len(self._words) and (followers is None or self._lowered[end] in followers):
                name = names.exact.get(self._words[self._at : end])
                name = name or names.folded.get(self._lowered[self._at : end])
                if name is not None:
                    self._at = end
                    return name
        return None

    def _take(self, word: str) -> bool:
        found = self._lowered[self._at] == word
        self._at += found
        return found

    def _expect(self, word: str) -> None:
        if not self._take(word):
            wanted = repr(word) if word else "the end of the rule"
            self._fail(f"expected {wanted}, but found {self._found()}")

    def _found(self) -> str:
        return repr(self._words[self._at][:40]) if self._words[self._at] else "the end of the rule"

    def _fail_on_name(self, variable: str | None = None) -> NoReturn:
        """Say why no variable stands here, or no term of this one."""
        names = self._terms[variable] if variable else self._variables
        if known := self._name(names):
            wanted = "a keyword after the term" if variable else "'is' after"
            self._fail(f"expected {wanted} {known!r}, but found {self._found()}")
        ahead = range(self._at, len(self._words))
        end = next(at for at in ahead if self._lowered[at] in _AFTER_TERM | _AFTER_VARIABLE)
        if not (phrase := " ".join(self._words[self._at : end])[:80]):
            wanted = f"a term of {variable!r}" if variable else "a variable"
            self._fail(f"expected {wanted}, but found {self._found()}")
        lack = f"{variable!r} has no term" if variable else "there is no variable"
        self._fail(f"{lack} {phrase!r}", near_or_listed(phrase, names.names))

    def _fail(self, message: str, hint: str | None = None) -> NoReturn:
        raise FormatError(message, line=self._line, hint=hint)


def _disjunction(alternatives: list[list[Condition]]) -> Condition:
    return joined(Connector.OR, [joined(Connector.AND, each) for each in alternatives])


_LONGEST_NAME = 60
_HOLDER = "condition"


def assemble(
    variables: Sequence[Variable], blocks: Iterable[tuple[RuleBase, Iterable[TextRule]]], name: str
) -> model.FuzzySystem:
    """A block is an empty rule base and its rules. A conclusion may have one hedge at most."""
    assembler = Assembler(variables)
    bases = tuple(base for block in blocks for base in assembler.rule_bases(*block))
    return model.FuzzySystem(assembler.variables(), bases, name)


def holder_of(variables: Iterable[Variable]) -> model.AggregatedVariable | None:
    """The variable whose terms stand for the brackets and stacked hedges of rule text."""
    aggregated = (v for v in variables if isinstance(v, model.AggregatedVariable))
    return next((v for v in aggregated if re.fullmatch(rf"{_HOLDER}(_\d+)?", v.name)), None)


class Assembler:
    """Turns rules of text into FML's, with aggregated terms for what those cannot state."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self._given = variables
        self.kinds = {
            v.name: v.inference if isinstance(v, model.Output) else Inference.MAMDANI
            for v in variables
        }
        self.clouds = {v.name for v in variables if isinstance(v, model.DataCloud)}
        empty = model.AggregatedVariable(UniqueNames(self.kinds).claim(_HOLDER), ())
        self._before = holder_of(variables) or empty
        self.holder = self._before.name
        self.aggregates = {term.tree: term for term in self._before.terms}
        self.aggregate_names = UniqueNames(self._before.term_index)

    def variables(self) -> tuple[Variable, ...]:
        """Those that were given, with the aggregated terms that the rules have needed."""
        old = self._before
        new = tuple(term for term in self.aggregates.values() if term.name not in old.term_index)
        holder = replace(old, terms=old.terms + new)
        given = tuple(holder if each is old else each for each in self._given)
        return given if old.terms or not new else (*given, holder)

    def rule_bases(self, base: RuleBase, rules: Iterable[TextRule]) -> list[RuleBase]:
        """One rule base for each kind of output that the rules conclude."""
        by_kind: dict[str, list[Rule]] = {}
        for text in rules:
            for kind, part in self.split(text):
                by_kind.setdefault(kind, []).append(self.rule(part, base))
        return [replace(base, rules=tuple(rules), kind=kind) for kind, rules in by_kind.items()]

    def split(self, rule: TextRule) -> list[tuple[str, TextRule]]:
        """The part of a rule for each kind of rule base."""
        on_cloud = self.clouds and propositions(rule.condition)[0].variable in self.clouds
        kinds = dict.fromkeys(self.kinds[each.variable] for each in rule.conclusions)
        parts = {next(iter(kinds)): rule}
        for kind in kinds if len(kinds) > 1 and not rule.otherwise else ():
            own = (each for each in rule.conclusions if self.kinds[each.variable] == kind)
            parts[kind] = rule._replace(conclusions=tuple(own))
        return [(Inference.ANYA if on_cloud else kind, part) for kind, part in parts.items()]

    def rule(self, rule: TextRule, base: RuleBase) -> Rule:
        """The rule in FML's form. Its brackets take the methods of `base`."""
        top = rule.condition
        if isinstance(top, Proposition) or top.hedges or top.method:
            top = Compound(Connector.AND, (top,))
        return Rule(
            tuple([self._clause(operand, base, rule.line) for operand in top.operands]),
            tuple([self._clause(each, base, rule.line) for each in rule.conclusions]),
            tuple([self._clause(each, base, rule.line) for each in rule.otherwise]),
            connector=top.connector,
            weight=rule.weight,
            line=rule.line,
        )

    def _clause(self, condition: Condition, base: RuleBase, line: int | None) -> Clause:
        if isinstance(condition, Proposition):
            clause = Clause(condition.variable, condition.term, line=line)
        else:
            method = base.and_method if condition.connector == Connector.AND else base.or_method
            clauses = tuple(self._clause(each, base, line) for each in condition.operands)
            tree = Junction(condition.connector, condition.method or method, clauses, line=line)
            clause = self._aggregate(tree)
        for hedge in reversed(condition.hedges):
            if clause.modifier:
                # A clause takes one hedge and a tree two leaves: min(c, c) is c, ready for more.
                twice = Junction(Connector.AND, model.TNorm.MIN, (clause, clause), line=line)
                clause = self._aggregate(twice)
            clause = replace(clause, modifier=hedge)
        return clause

    def _aggregate(self, tree: Junction[Clause]) -> Clause:
        if tree not in self.aggregates:
            name = self.aggregate_names.claim(self._describe(tree))
            self.aggregates[tree] = model.AggregatedTerm(name, tree, line=tree.line)
        return Clause(self.holder, self.aggregates[tree].name, line=tree.line)

    def _describe(self, tree: Junction[Clause]) -> str:
        """A name such as `food_rancid_or_service_very_poor`, so that a rule still reads well."""
        leaves = (
            f"{'' if leaf.variable == self.holder else leaf.variable} "
            f"{leaf.modifier or ''} {leaf.term}"
            for leaf in dict.fromkeys(tree.leaves())
        )
        name = "_".join(f" {tree.connector} ".join(leaves).split())
        return name if len(name) <= _LONGEST_NAME else f"case_{len(self.aggregates) + 1}"
