"""Clauses, trees of clauses, rules and rule bases."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from fmltool.model.operators import Connector, Inference, SNorm, TNorm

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
class Rule(Located):
    """`if conditions then conclusions else otherwise`. A method of None is the rule base's."""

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

    def __str__(self) -> str:
        text = f"if {f' {self.connector} '.join(map(str, self.conditions))}"
        text += f" then {' and '.join(map(str, self.conclusions))}"
        if self.otherwise:
            text += f" else {' and '.join(map(str, self.otherwise))}"
        return text if self.weight == 1 else f"{text} with {float(self.weight)!r}"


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
