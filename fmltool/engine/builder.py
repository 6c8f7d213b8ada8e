"""The program builder: it collects steps, links and numbers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeVar

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.program import (
    BINARY,
    HERMITE,
    LAGRANGE,
    LINES,
    UNARY,
    Code,
    MamdaniRecord,
    Op,
    Program,
    Step,
    WorkspaceSize,
)
from fmltool.errors import ModelError
from fmltool.model import AxisVariable, Interpolation, Plain, PointSet, SNorm, Term, TNorm
from fmltool.model.formulas import NORMS, Formula

Keyword = TypeVar("Keyword", bound=StrEnum)
Derivation = Callable[[AxisVariable], Iterable[float]]

_STEP = np.dtype([(name, np.uint32) for name in Step._fields])
_MAMDANI_RECORD = np.dtype([(name, np.int64) for name in MamdaniRecord._fields])


def keyword(known: type[Keyword], label: str, line: int | None = None) -> Keyword:
    """The keyword with this label. A custom label that has no meaning here is an error."""
    try:
        return known(label)
    except ValueError:
        message = f"{label!r} has no meaning in fmltool, so the system cannot be evaluated"
        raise ModelError(message, line=line, hint=f"use one of {', '.join(known)}") from None


def norm_of(known: type[TNorm | SNorm], label: str, line: int | None = None) -> Formula:
    return NORMS[keyword(known, label, line)]


class Numbers:
    """The vector of a program's parameters, and their addresses."""

    ZERO, ONE = 0, 1  # the addresses of these constants

    def __init__(self) -> None:
        self.values: list[float] = [0.0, 1.0]
        self.terms: dict[tuple[str, str], slice] = {}
        self.weights: dict[int, int] = {}
        self.choices: dict[tuple[int, int], int] = {}
        self.conditions: dict[tuple[int, int], int] = {}
        self.defaults: dict[str, int] = {}
        self.derived: list[tuple[int, str, Derivation]] = []

    def add(self, *values: float) -> int:
        self.values.extend(values)
        return len(self.values) - len(values)

    def add_derived(self, variable: AxisVariable, derive: Derivation) -> int:
        """Numbers that follow from a variable's terms, and have to change when these do."""
        address = self.add(*derive(variable))
        self.derived.append((address, variable.name, derive))
        return address

    def address_of(self, variable: AxisVariable, term: Term) -> int:
        """The address of a term's parameters, which are added the first time."""
        shape, key = term.shape, (variable.name, term.name)
        if not isinstance(shape, Plain):
            name = getattr(shape, "name", "circularDefinition")
            title = f"term {term.name!r} of {variable.name!r}"
            message = f"the shape {name!r} of {title} cannot be evaluated"
            raise ModelError(message, line=term.line, hint="use a standard shape or a point set")
        if key not in self.terms:
            own = _coordinates(shape).ravel() if isinstance(shape, PointSet) else shape.parameters
            self.terms[key] = slice(self.add(*own), len(self.values))
            if isinstance(shape, PointSet) and not shape.linear:
                self.add_derived(variable, lambda tuned: interpolation_aids(tuned.term(key[1])))
        return int(self.terms[key].start)


@dataclass
class ProgramBuilder:
    """The methods that add a step return the slot of its result."""

    numbers: Numbers = field(default_factory=Numbers)
    links: list[int] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    slot_count: int = 0
    curve_steps: list[Step] = field(default_factory=list)
    outputs: list[MamdaniRecord] = field(default_factory=list)
    size: WorkspaceSize = field(default_factory=WorkspaceSize)
    labels: dict[int, tuple[str, str, str]] = field(default_factory=dict)

    def slots(self, count: int = 1) -> int:
        self.slot_count += count
        return self.slot_count - count

    def link(self, values: Iterable[int]) -> int:
        start = len(self.links)
        self.links.extend(values)
        return start

    def add(self, op: Op, target: int | None = None, **operands: int) -> int:
        target = self.slots() if target is None else target
        self.steps.append(Step(op, target, **operands))
        return target

    def unary(self, formula: Formula, x: int, address: int = 0, target: int | None = None) -> int:
        return self.add(Op.UNARY, target, formula=UNARY.index(formula), first=x, address=address)

    def binary(
        self, formula: Formula, p: int, q: int, target: int | None = None, address: int = 0
    ) -> int:
        code = BINARY.index(formula)
        return self.add(Op.BINARY, target, formula=code, first=p, second=q, address=address)

    def filled(self, address: int, count: int = 1) -> int:
        return self.add(Op.FILL, self.slots(count), size=count, address=address)

    def load(
        self, column: int, domain: tuple[float, float] | None, target: int | None = None
    ) -> int:
        address = self.numbers.add(*(domain or (-np.inf, np.inf)))
        return self.add(Op.LOAD, target, column=column, address=address)

    def finish(self, results: list[int]) -> Program:
        """The program whose results are these slots."""
        stores = [Step(Op.STORE, 0, first=slot, column=at) for at, slot in enumerate(results)]
        code = Code(
            steps=np.array(self.steps + stores, _STEP),
            curve_steps=np.array(self.curve_steps, _STEP),
            outputs=np.array(self.outputs, _MAMDANI_RECORD),
            links=np.array(self.links, np.uint32),
        )
        numbers = np.array([self.numbers.values], float)
        return Program(code, numbers, len(results), self.slot_count, self.size, self.labels)


def interpolation_of(shape: PointSet) -> int:
    curved = LAGRANGE if shape.interpolation == Interpolation.LAGRANGE else HERMITE
    return LINES if shape.linear else curved


def _coordinates(shape: PointSet) -> Floats:
    return np.array(shape.sorted_points, dtype=float).T


def interpolation_aids(term: Term) -> Floats:
    """Barycentric weights for a polynomial, or the tangents of a piecewise cubic."""
    shape = term.shape
    assert isinstance(shape, PointSet)
    xs, ys = _coordinates(shape)
    if shape.interpolation == Interpolation.LAGRANGE:
        distances = (xs[:, None] - xs) * 4 / np.ptp(xs)  # scaled so that the products stay in range
        weights: Floats = 1 / (distances + np.eye(len(xs))).prod(axis=1)
        return weights
    if shape.interpolation == Interpolation.CUBIC:  # tangents this small keep it monotonic
        slopes = np.diff(ys) / np.diff(xs)
        before, after = abs(slopes[:-1]), abs(slopes[1:])
        inner = np.minimum((before + after) / 2, 3 * np.minimum(before, after))
        return np.concatenate([slopes[:1], np.sign(slopes.sum()) * inner, slopes[-1:]])
    from scipy.interpolate import CubicSpline

    return np.asarray(CubicSpline(xs, ys, bc_type="natural")(xs, 1))
