"""The one parser of rules written as text, for the Python API, `.fcl`, `.fll` and `.fis`.

    rule        = "if" condition "then" conclusions ["else" conclusions]
    condition   = conjunction {"or" conjunction}
    conjunction = operand {"and" operand}
    operand     = statement | "not" operand | "(" condition ")"
    statement   = variable "is" {hedge} term
    conclusions = statement [weight] {("and" | ",") statement [weight]}
    weight      = "with" number | "(" number ")"

Names may hold blanks, brackets and keywords, so they are looked up among the declared names as
the text is read. That is why this is not a grammar for a parsing library.
"""

import re
from collections.abc import Callable, Container, Iterable, Mapping
from typing import NamedTuple, NoReturn

from fmltool.errors import FormatError, near_or_listed
from fmltool.model import Connector, Modifier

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


class Statement(NamedTuple):
    """`variable is hedges term`. Hedges apply from the last to the first."""

    variable: str
    term: str
    hedges: tuple[str, ...] = ()


class Group(NamedTuple):
    """Conditions under one connector. A method of None is that of the rule base."""

    connector: str
    operands: tuple["Statement | Group", ...]
    hedges: tuple[str, ...] = ()
    method: str | None = None


Condition = Statement | Group


class TextRule(NamedTuple):
    """A rule as text can state it: with brackets and stacked hedges, which FML's rules lack."""

    condition: Condition
    conclusions: tuple[Statement, ...]
    otherwise: tuple[Statement, ...] = ()
    weight: float = 1.0
    line: int | None = None


def hedged(condition: Condition, *hedges: str) -> Condition:
    """The condition with more hedges around it. Two `not`s in a row cancel."""
    stack = condition.hedges
    for hedge in reversed(hedges):
        stack = stack[1:] if hedge == Modifier.NOT and stack[:1] == (hedge,) else (hedge, *stack)
    return condition._replace(hedges=stack)


def statements(condition: Condition) -> list[Statement]:
    if isinstance(condition, Statement):
        return [condition]
    return [statement for operand in condition.operands for statement in statements(operand)]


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
        self, terms: Mapping[str, Iterable[str]], hedges: Mapping[str, str] = FML_HEDGES
    ) -> None:
        self._variables = _Names(terms)
        self._terms = {variable: _Names(names) for variable, names in terms.items()}
        self._hedges = hedges
        self._hedge_names = _Names(hedges)

    def parse(self, text: str, line: int | None = None) -> list[TextRule]:
        """The rule, or one rule for each conclusion if these have weights of their own."""
        self._words = (*_WORD.findall(text.strip().removesuffix(";")), _END)
        self._lowered = tuple(map(str.lower, self._words))
        self._at, self._line = 0, line
        self._expect("if")
        condition = self._condition(0)
        self._expect("then")
        then = self._conclusions()
        otherwise = self._conclusions() if self._take("else") else []
        self._expect(_END)
        *earlier, last = (weight for _, weight in then + otherwise)
        if all(weight is None for weight in earlier):
            parts = (tuple(statement for statement, _ in part) for part in (then, otherwise))
            return [TextRule(condition, next(parts), next(parts), _or_one(last), line)]
        if otherwise:
            self._fail("a rule with 'else' takes one weight", "put 'with' at the end")
        return [TextRule(condition, (each,), (), _or_one(weight), line) for each, weight in then]

    def _condition(self, depth: int) -> Condition:
        return self._joined(Connector.OR, self._conjunction, depth)

    def _conjunction(self, depth: int) -> Condition:
        return self._joined(Connector.AND, self._operand, depth)

    def _joined(self, connector: str, part: Callable[[int], Condition], depth: int) -> Condition:
        operands = [part(depth)]
        while self._take(connector):
            operands.append(part(depth))
        return Group(connector, tuple(operands)) if len(operands) > 1 else operands[0]

    def _operand(self, depth: int) -> Condition:
        if depth > DEEPEST:
            self._fail(f"the condition is nested more than {DEEPEST} deep")
        if statement := self._statement():
            return statement
        if self._take("not"):
            return hedged(self._operand(depth + 1), Modifier.NOT)
        if self._take("("):
            condition = self._condition(depth + 1)
            self._expect(")")
            return condition
        cloud = self._name(self._variables, _AFTER_TERM)
        if cloud is None:
            self._fail_on_variable()
        if self._terms[cloud].names:
            self._fail(f"expected 'is' and a term after {cloud!r}")
        return Statement(cloud, "")

    def _statement(self) -> Statement | None:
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
                self._fail_on_term(variable)
            if len(hedges) == DEEPEST:
                self._fail(f"more than {DEEPEST} hedges stand before one term")
            hedges.append(self._hedges[hedge])
        return Statement(variable, term, tuple(hedges))

    def _conclusions(self) -> list[tuple[Statement, float | None]]:
        conclusions = []
        while True:
            bracketed = self._take("(")
            statement = self._statement() or self._fail_on_variable()
            if bracketed:
                self._expect(")")
            conclusions.append((statement, self._weight()))
            if not (self._take("and") or self._take(",") or self._bracketed_statement_follows()):
                return conclusions

    def _bracketed_statement_follows(self) -> bool:
        """MATLAB writes `then (a is b)(c is d) (0.5)`."""
        word, *rest = self._lowered[self._at : self._at + 3]
        return word == "(" and rest[1:] != [")"]

    def _weight(self) -> float | None:
        if self._take("with"):
            return self._number()
        if not self._bracketed_statement_follows() and self._take("("):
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

    def _phrase(self) -> str:
        """The words from here to the next keyword."""
        ahead = range(self._at, len(self._words))
        end = next(at for at in ahead if self._lowered[at] in _AFTER_TERM | _AFTER_VARIABLE)
        return " ".join(self._words[self._at : end])[:80]

    def _fail_on_variable(self) -> NoReturn:
        if known := self._name(self._variables):
            self._fail(f"expected 'is' after {known!r}, but found {self._found()}")
        if not (phrase := self._phrase()):
            self._fail(f"expected a variable, but found {self._found()}")
        self._fail(
            f"there is no variable {phrase!r}", near_or_listed(phrase, self._variables.names)
        )

    def _fail_on_term(self, variable: str) -> NoReturn:
        terms = self._terms[variable]
        if known := self._name(terms):
            self._fail(f"expected a keyword after the term {known!r}, but found {self._found()}")
        if not (phrase := self._phrase()):
            self._fail(f"expected a term of {variable!r}, but found {self._found()}")
        self._fail(f"{variable!r} has no term {phrase!r}", near_or_listed(phrase, terms.names))

    def _fail(self, message: str, hint: str | None = None) -> NoReturn:
        raise FormatError(message, line=self._line, hint=hint)


def _or_one(weight: float | None) -> float:
    return 1.0 if weight is None else weight
