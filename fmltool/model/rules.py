"""Clauses, trees of clauses, rules and rule bases, and how a rule is printed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from fmltool.common.text import abridged, exactly
from fmltool.model.operators import Connector, Inference, Modifier, SNorm, TNorm

Leaf = TypeVar("Leaf")


@dataclass(frozen=True)
class Located:
    """A part of a system that may know its line in a file. The line is no part of its meaning."""

    line: int | None = field(default=None, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Clause(Located):
    """`variable is modifier term`. A clause that names a data cloud has no term."""

    variable: str
    term: str = ""
    modifier: str | None = None

    def __str__(self) -> str:
        if not self.term:
            return self.variable
        return " ".join(filter(None, (self.variable, "is", self.modifier, self.term)))


@dataclass(frozen=True)
class Junction(Located, Generic[Leaf]):
    """Operands folded from the left: with a t-norm for `and`, with an s-norm for `or`."""

    connector: str
    method: str
    operands: tuple["Leaf | Junction[Leaf]", ...]

    def __str__(self) -> str:
        operands = (f"({x})" if isinstance(x, Junction) else str(x) for x in self.operands)
        return f" {self.connector.upper()}[{self.method}] ".join(operands)

    def leaves(self) -> Iterator[Leaf]:
        for operand in self.operands:
            if isinstance(operand, Junction):
                yield from operand.leaves()
            else:
                yield operand

    def junctions(self) -> Iterator["Junction[Leaf]"]:
        """This junction and all below it."""
        yield self
        for operand in self.operands:
            if isinstance(operand, Junction):
                yield from operand.junctions()


@dataclass(frozen=True)
class RulePrinter:
    """Writes rules as `if … then … else … with …`. The defaults give text that `build` reads."""

    keyword: Callable[[str], str] = str
    clause: Callable[[Any], str] = str
    number: Callable[[float], str] = exactly
    separator: str = " and "
    """What stands between the clauses of a consequent."""
    most_clauses: int | None = None
    """Longer lists are cut, with a count of the rest."""

    def rule(
        self, antecedent: Any, then: Sequence[Any], otherwise: Sequence[Any] = (), weight: float = 1
    ) -> str:
        """Without an antecedent, the rule reads `always …`."""
        parts = {
            "if": self.antecedent(antecedent) if antecedent else "",
            "then" if antecedent else "always": self._consequent(then),
            "else": self._consequent(otherwise),
            "with": "" if weight == 1 else self.number(weight),
        }
        return " ".join(f"{self.keyword(word)} {text}" for word, text in parts.items() if text)

    def antecedent(self, node: Any, nested: bool = False) -> str:
        """A clause, or any tree whose inner nodes have a `connector` and `operands`."""
        if not hasattr(node, "operands"):
            return self.clause(node)
        operands = [self.antecedent(operand, nested=True) for operand in node.operands]
        text = abridged(operands, self.most_clauses, f" {self.keyword(node.connector)} ")
        return f"({text})" if nested else text

    def _consequent(self, clauses: Sequence[Any]) -> str:
        return abridged(list(map(self.clause, clauses)), self.most_clauses, self.separator)


@dataclass(frozen=True)
class Rule(Located):
    """`if conditions then conclusions else otherwise`. A method of None is the rule base's.

    The conditions are the clauses of the antecedent, and the conclusions those of the consequent.
    """

    conditions: tuple[Clause, ...]
    conclusions: tuple[Clause, ...]
    otherwise: tuple[Clause, ...] = ()
    name: str = ""
    connector: str = Connector.AND
    and_method: str | None = None
    or_method: str | None = None
    weight: float = 1.0

    @property
    def all_conclusions(self) -> tuple[Clause, ...]:
        """Those of the then-part, followed by those of the else-part."""
        return self.conclusions + self.otherwise

    @property
    def always_fires(self) -> bool:
        """Whether it is a base rule: each of its conditions has the hedge `any`."""
        return {clause.modifier for clause in self.conditions} == {Modifier.ANY}

    def text(self, printer: RulePrinter) -> str:
        antecedent = None if self.always_fires else Junction(self.connector, "", self.conditions)
        return printer.rule(antecedent, self.conclusions, self.otherwise, self.weight)

    def __str__(self) -> str:
        return self.text(RulePrinter())


def find_rules(rules: Sequence[Rule], key: str | int | Rule) -> list[int]:
    """The places of the rules with this name, or else of the one that `show` gives this number.

    A number counts from 1, and may be written 7, "7" or "#7". A nameless rule is also "rule7",
    as it will be once it is saved.
    """
    if isinstance(key, Rule):
        return [at for at, rule in enumerate(rules) if rule == key]
    named = [at for at, rule in enumerate(rules) if key == (rule.name or f"rule{at + 1}")]
    named = [at for at in named if rules[at].name] or named
    return named or [at for at in range(len(rules)) if str(key).removeprefix("#") == str(at + 1)]


@dataclass(frozen=True)
class RuleBase(Located):
    """Rules with their common methods. The one condition of an AnYa rule names a data cloud."""

    rules: tuple[Rule, ...]
    kind: str = Inference.MAMDANI
    name: str = ""
    and_method: str = TNorm.MIN
    or_method: str = SNorm.MAX
    activation: str = TNorm.MIN

    def method_of(self, rule: Rule) -> str:
        """The norm that folds a rule's conditions; the connector alone chooses it."""
        if rule.connector == Connector.AND:
            return rule.and_method or self.and_method
        return rule.or_method or self.or_method

    def usual_method(self, connector: str) -> str:
        """The norm that all rules with this connector share, or else the rule base's own."""
        used = {self.method_of(rule) for rule in self.rules if rule.connector == connector}
        own = self.and_method if connector == Connector.AND else self.or_method
        return used.pop() if len(used) == 1 else own

    def __str__(self) -> str:
        return "\n".join(map(str, self.rules))
