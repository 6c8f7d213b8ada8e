"""What tools disagree on: left, right and pi shapes, and the place of the TSK constant."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from fmltool.formats.fml.dialects import Dialect
from fmltool.model import (
    AxisVariable,
    FallingGaussian,
    FallingRamp,
    FuzzyVariable,
    Parametric,
    PiCurve,
    Plain,
    RisingGaussian,
    RisingRamp,
    Shape,
    Term,
    TskTerm,
    TskVariable,
    Variable,
)
from fmltool.model.diagnostics import Diagnostic, Severity, error

JFML, CLASSIC = "jfml", "classic"
FIRST, LAST = "first", "last"
MARKED = "marked"
"""The constant stands first, except in terms with the attribute `biasLast`."""

_MIRRORED: dict[type, type[Parametric]] = {
    RisingRamp: FallingRamp,
    FallingRamp: RisingRamp,
    RisingGaussian: FallingGaussian,
    FallingGaussian: RisingGaussian,
}
_SHAPES_HINT = (
    "say which with --shapes jfml (left shapes fall, right shapes rise) "
    "or --shapes classic (the reverse)"
)


@dataclass(frozen=True)
class Convention:
    """How one document means the contested parts."""

    shapes: str = JFML
    tsk_constant: str = FIRST
    bias_last: frozenset[tuple[str, str]] = frozenset()
    """The terms that carry `biasLast`, as (variable, term)."""

    def meant(self, variable: Variable) -> Variable:
        """What a variable means that has been read as JFML would."""
        if isinstance(variable, AxisVariable) and self.shapes == CLASSIC:
            terms = (replace(term, shape=_meant_classically(term.shape)) for term in variable.terms)
            return replace(variable, terms=tuple(terms))
        if isinstance(variable, TskVariable) and self.tsk_constant != FIRST:
            return replace(variable, terms=self._rotated(variable, -1))
        return variable

    def spelled(self, variable: Variable) -> Variable:
        """The inverse of `meant`: what JFML would take the document to say."""
        if isinstance(variable, AxisVariable) and self.shapes == CLASSIC:
            terms = (replace(t, shape=_spelled_classically(t.shape)) for t in variable.terms)
            return replace(variable, terms=tuple(terms))
        if isinstance(variable, TskVariable) and self.tsk_constant != FIRST:
            return replace(variable, terms=self._rotated(variable, 1))
        return variable

    def unevident(self, variables: tuple[Variable, ...], dialect: Dialect) -> dict[str, str]:
        """The settings that a document must state, since a reader would not tell them from it."""
        spelled = tuple(map(self.spelled, variables))

        def misleads(told: Convention, doubt: Diagnostic | None) -> bool:
            if doubt and doubt.severity == Severity.ERROR:
                return True
            return told != self and any(told.meant(each) != self.meant(each) for each in spelled)

        settings = {}
        shapes, doubt = tell_shapes(dialect, spelled)
        if misleads(replace(self, shapes=shapes), doubt):
            settings["shapes"] = self.shapes
        constant, doubt = tell_constant(dialect, spelled, self.bias_last)
        if misleads(replace(self, tsk_constant=constant), doubt):
            settings["tskConstant"] = self.tsk_constant
        return settings

    def _rotated(self, variable: TskVariable, steps: int) -> tuple[TskTerm, ...]:
        return tuple(
            replace(term, values=term.values[steps:] + term.values[:steps])
            if term.order
            and (self.tsk_constant == LAST or (variable.name, term.name) in self.bias_last)
            else term
            for term in variable.terms
        )


def _meant_classically(shape: Shape) -> Shape:
    if isinstance(shape, PiCurve):
        center, half_width = shape.parameters
        return PiCurve(center - half_width, center)
    return _mirrored(shape)


def _spelled_classically(shape: Shape) -> Shape:
    if isinstance(shape, PiCurve):
        difference = shape.peak - shape.foot
        rounded = (float(f"{difference:.{digits}g}") for digits in range(1, 18))
        half_width = next((w for w in rounded if shape.peak - w == shape.foot), difference)
        return PiCurve(shape.peak, half_width)
    return _mirrored(shape)


def _mirrored(shape: Shape) -> Shape:
    if isinstance(shape, Parametric) and type(shape) in _MIRRORED:
        return _MIRRORED[type(shape)](*shape.parameters)
    return shape


def tell_shapes(dialect: Dialect, spelled: tuple[Variable, ...]) -> tuple[str, Diagnostic | None]:
    """How a document means its shapes, with an error if that cannot be told."""
    if dialect == Dialect.PRE_STANDARD:
        return CLASSIC, None
    terms = (term for v in spelled if isinstance(v, AxisVariable) for term in v.terms)
    first = next((term for term in terms if type(term.shape) in (*_MIRRORED, PiCurve)), None)
    if first is None:
        return JFML, None
    inward = [faces for v in spelled if isinstance(v, FuzzyVariable) for faces in _facing_inward(v)]
    if dialect == Dialect.IEEE:
        if len(inward) < 2 or not all(inward):
            return JFML, None
        message = "as JFML reads them, all left and right shapes face inward: they may be mirrored"
        return JFML, error("ambiguous-shapes", message, first.line, _SHAPES_HINT)
    evidence = set(inward) - {None}
    if len(evidence) != 1:
        message = "tools disagree on left, right and pi shapes, and this file does not show its way"
        return JFML, error("ambiguous-shapes", message, first.line, _SHAPES_HINT)
    shapes = CLASSIC if evidence.pop() else JFML
    message = f"left, right and pi shapes are read the {shapes} way, in which they face outward"
    return shapes, Diagnostic(Severity.NOTE, "shapes-told", message, first.line, "see --shapes")


def _facing_inward(variable: FuzzyVariable) -> Iterator[bool | None]:
    """For each one-sided term: is it high towards the middle? None if it is not outermost."""
    if not any(type(term.shape) in _MIRRORED for term in variable.terms):
        return
    placed = [(term.shape, at) for term in variable.terms if (at := _position(term)) is not None]
    least, greatest = min(at for _, at in placed), max(at for _, at in placed)
    for shape, position in placed:
        if isinstance(shape, Parametric) and type(shape) in _MIRRORED and least < greatest:
            outermost = position in (least, greatest)
            yield shape.open_right == (position == least) if outermost else None


def _position(term: Term) -> float | None:
    positions = term.shape.positions if isinstance(term.shape, Plain) else ()
    return sum(positions) / len(positions) if positions else None


def tell_constant(
    dialect: Dialect, spelled: tuple[Variable, ...], bias_last: frozenset[tuple[str, str]]
) -> tuple[str, Diagnostic | None]:
    """Where a document puts its TSK constants, with an error if that cannot be told."""
    place = MARKED if bias_last else FIRST
    if dialect == Dialect.NO_NAMESPACE:
        for variable in spelled:
            for term in variable.terms if isinstance(variable, TskVariable) else ():
                if len(term.coefficients) > 1 and (variable.name, term.name) not in bias_last:
                    message = f"tools disagree on which value of term {term.name!r} is the constant"
                    hint = "say which with --tsk-constant first or --tsk-constant last"
                    return place, error("ambiguous-tsk-constant", message, term.line, hint)
    return place, None
