"""Terms, and the five kinds of variable."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import ClassVar, Generic, TypeVar

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.common.text import number
from fmltool.model.operators import Combination, Defuzzifier, Inference, SNorm
from fmltool.model.rules import Clause, Junction, Located, RulePrinter
from fmltool.model.shapes import Parametric, Plain, Shape, Singleton

Interval = tuple[float, float]


@dataclass(frozen=True)
class Term(Located):
    """A linguistic term: a name and a membership function."""

    name: str
    shape: Shape
    complement: bool = False

    @property
    def endless(self) -> bool:
        """Whether its shape never reaches 0."""
        return isinstance(self.shape, Parametric) and self.shape.endless

    @property
    def straight(self) -> bool:
        """Whether its shape consists of straight lines."""
        return isinstance(self.shape, Plain) and self.shape.straight

    @property
    def is_singleton(self) -> bool:
        return isinstance(self.shape, Singleton) and not self.complement

    def __str__(self) -> str:
        return f"{self.name}: {'complement of ' * self.complement}{self.shape}"


@dataclass(frozen=True)
class TskTerm(Located):
    """The constant, then a slope for each of `FuzzySystem.inputs`. Order 0 uses no slope."""

    name: str
    values: tuple[float, ...]
    order: int = 1

    @property
    def coefficients(self) -> tuple[float, ...]:
        """The values that count."""
        return self.values if self.order else self.values[:1]

    def __str__(self) -> str:
        return f"{self.name}: linear({', '.join(map(number, self.coefficients))})"


@dataclass(frozen=True)
class AggregatedTerm(Located):
    """A named condition on several variables."""

    name: str
    tree: Junction[Clause]

    def __str__(self) -> str:
        return f"{self.name}: {RulePrinter().antecedent(self.tree)}"


AnyTerm = TypeVar("AnyTerm", Term, TskTerm, AggregatedTerm)


@dataclass(frozen=True)
class _WithTerms(Located, Generic[AnyTerm]):
    name: str
    terms: tuple[AnyTerm, ...]

    @cached_property
    def term_index(self) -> dict[str, int]:
        return {term.name: index for index, term in enumerate(self.terms)}

    def term(self, name: str) -> AnyTerm:
        return self.terms[self.term_index[name]]

    def __str__(self) -> str:
        domain = " to ".join(map(number, getattr(self, "domain", None) or ()))
        heading = f"{self.name}  {domain} {getattr(self, 'scale', '')}".rstrip()
        return "\n  ".join([heading, *map(str, self.terms)])


@dataclass(frozen=True)
class AxisVariable(_WithTerms[Term]):
    """A variable whose terms are shapes over an axis. `scale` is the name of its unit."""

    domain: Interval | None = None
    scale: str = ""
    default: float = 0.0

    @property
    def plain_shapes(self) -> list[Plain]:
        return [term.shape for term in self.terms if isinstance(term.shape, Plain)]

    @property
    def knots(self) -> list[float]:
        """The ends of the span and, between them, where a term has a corner or its curve ends."""
        left, right = self.span
        found = {x for shape in self.plain_shapes for x in (*shape.positions, *shape.extent)}
        return [left, *sorted(x for x in found if left < x < right), right]

    @cached_property
    def span(self) -> Interval:
        """The domain or, without one, the extent of the terms."""
        if self.domain:
            return self.domain
        ends = [x for shape in self.plain_shapes for x in shape.extent]
        left, right = min(ends, default=0.0), max(ends, default=1.0)
        return (left, right) if left < right else (left - 1, right + 1)


@dataclass(frozen=True)
class Classes:
    """Marks an output as a class. Its terms are singletons, and `labels` has one label for each.

    A class's score is its term's share of all heights. With a `gain`, it is a probability: the
    softmax of `gain` × the heights, p, kept from 0 and 1 as `floor` + p × (1 − classes × `floor`).
    A row is unrecognised if the winner's score is below `threshold`.
    """

    labels: tuple[str, ...]
    threshold: float = 0.0
    gain: float = 0.0
    floor: float = 0.0

    def scores(self, heights: Floats) -> Floats:
        """The scores for heights, both as classes × rows."""
        if self.gain:
            heights = np.exp(self.gain * (heights - heights.max(axis=0)))
        total = heights.sum(axis=0)
        shares: Floats = heights / np.where(total > 0, total, 1)
        return self.floor + shares * (1 - len(heights) * self.floor) if self.gain else shares


class Part(StrEnum):
    """What an input can take from a column other than its value."""

    YEAR = "year"
    MONTH = "month"  # the labels are Jan to Dec
    DAY = "day"  # of the month
    WEEKDAY = "weekday"  # the labels are Mon to Sun
    HOUR = "hour"
    ENTRY = "entry"  # the labels are filled and blank


@dataclass(frozen=True)
class Encoding:
    """How the cells of a column become the numbers of an input.

    A category's `labels` count from 1. A blank, or a label that is not among them, counts as
    `fill`. With a `part`, the input is derived from `column`; otherwise it reads its namesake.
    """

    labels: tuple[str, ...] = ()
    fill: float = 0.0
    column: str = ""
    part: Part | None = None

    @property
    def is_numeric(self) -> bool:
        """Whether the cells are the numbers themselves."""
        return not (self.labels or self.part)

    @cached_property
    def numbers(self) -> dict[str, float]:
        return {label: float(place) for place, label in enumerate(self.labels, 1)}


@dataclass(frozen=True)
class FuzzyVariable(AxisVariable):
    """An input, or a Mamdani output. A `clipped` input is moved into its domain."""

    is_output: bool = False
    accumulation: str = SNorm.MAX
    defuzzifier: str = Defuzzifier.COG
    classes: Classes | None = None
    encoding: Encoding | None = None
    clipped: bool = False
    inference: ClassVar[Inference] = Inference.MAMDANI
    """The kind of rule base that concludes on it."""


@dataclass(frozen=True)
class TsukamotoVariable(AxisVariable):
    """An output whose terms only rise or only fall."""

    combination: str = Combination.WA
    is_output: ClassVar[bool] = True
    inference: ClassVar[Inference] = Inference.TSUKAMOTO


@dataclass(frozen=True)
class TskVariable(_WithTerms[TskTerm]):
    """An output whose terms are linear functions of the inputs."""

    scale: str = ""
    default: float = 0.0
    combination: str = Combination.WA
    is_output: ClassVar[bool] = True
    inference: ClassVar[Inference] = Inference.TSK


@dataclass(frozen=True)
class AggregatedVariable(_WithTerms[AggregatedTerm]):
    """Holds conditions on other variables. It takes no value of its own."""

    is_output: ClassVar[bool] = False


@dataclass(frozen=True)
class DataCloud(Located):
    """An AnYa input: its value is compared with these samples."""

    name: str
    data: tuple[float, ...]
    is_output: ClassVar[bool] = False
    terms: ClassVar[tuple[Term, ...]] = ()
    term_index: ClassVar[Mapping[str, int]] = {}

    @property
    def span(self) -> Interval:
        """It has no domain, so its samples get a margin of 1."""
        return min(self.data) - 1, max(self.data) + 1


Input = FuzzyVariable | DataCloud
Output = FuzzyVariable | TsukamotoVariable | TskVariable
Variable = Input | Output | AggregatedVariable


def classes_of(variable: Variable | AxisVariable) -> Classes | None:
    return variable.classes if isinstance(variable, FuzzyVariable) else None
