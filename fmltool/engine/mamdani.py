"""The steps for a Mamdani output: its curves, its layers, and the quickest exact defuzzifier."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby
from operator import itemgetter
from typing import cast

from fmltool.engine.builder import Numbers, ProgramBuilder, keyword, norm_of
from fmltool.engine.degrees import Degrees
from fmltool.engine.kernels import centroid, defuzzifiers, envelope, parabolas, quadrature
from fmltool.engine.program import (
    BINARY,
    DEFUZZIFIERS,
    GAUSSIAN,
    MAX,
    MIXED,
    PARABOLIC,
    STRAIGHT,
    SUM,
    UNDERFLOW,
    MamdaniRecord,
    Method,
    Op,
)
from fmltool.engine.rules import Consequent, Destination, Heights, fire
from fmltool.errors import ModelError
from fmltool.model import FuzzyVariable, Term, formulas
from fmltool.model.formulas import Formula, maximum, minimum, product
from fmltool.model.operators import SYNONYMS, Defuzzifier, Modifier, SNorm
from fmltool.model.shapes import (
    Gaussian,
    Normal,
    Parametric,
    PiCurve,
    Plain,
    PointSet,
    Role,
    SCurve,
    Shape,
    Singleton,
    ZCurve,
)

_MOST_TABLE_ROWS = 3_000_000  # the envelope's tables grow with the cube of the terms
LOWEST_CLIP = 1e-260  # the clip's height shapes the set, so scale it as little as floats allow
_NARROWEST, _WIDEST = 1e-100, 1e140  # between these widths, moments stay in the range of a float
_FAR_WIDER = 100
_FEW_CURVES = 24
_SUMS = (formulas.unbounded_sum, formulas.bounded_sum, formulas.probabilistic_sum)
_LIFTING_ZERO = (Modifier.NOT, Modifier.ANY, Modifier.ABOVE, Modifier.BELOW)


@dataclass(frozen=True)
class _OutputCurve:
    term: Term
    modifier: str
    activation: Formula

    @property
    def plain(self) -> bool:
        return not (self.modifier or self.term.complement)

    @property
    def straight(self) -> bool:
        return (
            self.term.straight
            and not _is_spike(self.term.shape)
            and self.modifier in ("", Modifier.NOT, Modifier.ANY)
        )

    @property
    def profile(self) -> int:
        shape = self.term.shape
        if self.plain and isinstance(shape, Normal | SCurve | ZCurve | PiCurve):
            return GAUSSIAN if isinstance(shape, Normal) else PARABOLIC
        return STRAIGHT if self.straight else MIXED

    @property
    def width(self) -> float:
        """That of a Gaussian or parabolic side."""
        first, second = cast(Parametric, self.term.shape).parameters
        return abs(second) if self.profile == GAUSSIAN else second - first

    def sides(self, address: int) -> tuple[int, ...]:
        """The addresses of its centre and of two numbers a width apart; and its open sides."""
        shape, is_gaussian = cast(Parametric, self.term.shape), self.profile == GAUSSIAN
        center = address if is_gaussian or shape.open_left else address + 1
        foot = Numbers.ZERO if is_gaussian else address
        return center, address + 1, foot, shape.open_left, shape.open_right

    @property
    def support(self) -> tuple[float, float]:
        """An interval outside which it is 0."""
        shape = self.term.shape
        if self.term.complement or self.modifier in _LIFTING_ZERO or not isinstance(shape, Plain):
            return -math.inf, math.inf
        if isinstance(shape, Gaussian):
            reach = centroid.GAUSSIAN_REACH * abs(shape.sigma)
            return shape.center - reach, shape.center + reach
        return shape.support


class MamdaniOutput:
    """With `every_term`, terms that no rule names get curves too, so that rules can choose them."""

    scale_free = True

    def __init__(
        self,
        builder: ProgramBuilder,
        variable: FuzzyVariable,
        consequents: list[Consequent],
        every_term: bool,
    ) -> None:
        self.builder, self._variable = builder, variable
        defuzzifier = keyword(Defuzzifier, variable.defuzzifier, variable.line)
        self._defuzzifier = SYNONYMS.get(defuzzifier, defuzzifier)
        self._accumulation = norm_of(SNorm, variable.accumulation, variable.line)
        self._adds = self._accumulation is not maximum
        self._merging = SUM if self._adds else MAX
        self._curves: list[_OutputCurve] = []
        destinations = self._list_curves(consequents, every_term)
        self._method = self._choose_method(len(destinations))
        floor = UNDERFLOW if self._method == Method.SINGLETONS else LOWEST_CLIP
        if self._can_merge():
            self.heights = Heights(destinations, len(self._curves), self._merging, floor)
            self._layers = [(at, Numbers.ZERO, c.activation) for at, c in enumerate(self._curves)]
        else:
            self.heights = Heights.separate((d.consequent for d in destinations), floor)
            self._layers = [(d.base, d.choice, d.consequent.activation) for d in destinations]
        self._index = len(builder.outputs)
        builder.outputs.append(self._record())

    def defuzzify(self, heights: int) -> tuple[int, int]:
        """The slots of the value and the mass."""
        mass = self.builder.slots()
        return self.builder.add(Op.DEFUZZIFY, first=heights, mass=mass, output=self._index), mass

    def scores(self, heights: int) -> list[int]:
        """Slots with each term's greatest strength under MAX, and otherwise their sum."""
        builder, count = self.builder, len(self._variable.terms)
        scores = builder.filled(Numbers.ZERO, count)
        for slot, (curve, choice, _) in enumerate(self._layers, heights):
            fire(
                builder, scores + curve % count, (minimum, slot, slot), self._merging, choice=choice
            )
        return list(range(scores, scores + count))

    def _list_curves(self, consequents: list[Consequent], every_term: bool) -> list[Destination]:
        """List the curves, in a group for each hedge and activation, and find each rule's."""
        numbers, terms = self.builder.numbers, self._variable.terms
        singletons = all(isinstance(t.shape, Singleton) and not t.complement for t in terms)
        groups: dict[tuple[str, Formula], list[Consequent]] = defaultdict(list)
        for consequent in consequents:
            modifier = consequent.clause.modifier or ""
            # Every t-norm makes the same of a singleton.
            plain = singletons and not modifier
            groups[modifier, minimum if plain else consequent.activation].append(consequent)
        destinations: dict[int, Destination] = {}
        for (modifier, activation), members in groups.items():
            named = {member.clause.term for member in members}
            group = [term for term in terms if every_term or term.name in named]
            index = {term.name: place for place, term in enumerate(group)}
            for member in members:
                choice = numbers.add(index[member.clause.term])
                numbers.choices[member.antecedent.number, member.place] = choice
                destinations[id(member)] = Destination(member, len(self._curves), choice)
            self._curves += [_OutputCurve(term, modifier, activation) for term in group]
        return [destinations[id(consequent)] for consequent in consequents]

    def _can_merge(self) -> bool:
        """Whether the strengths of one curve can be accumulated before the curve is activated."""
        if self._method == Method.SINGLETONS or all(c.activation == product for c in self._curves):
            return self._accumulation in (maximum, formulas.unbounded_sum, formulas.bounded_sum)
        return self._accumulation == maximum

    def _choose_method(self, firings: int) -> Method:
        curves = self._curves
        if all(isinstance(curve.term.shape, Singleton) and curve.plain for curve in curves):
            return Method.SINGLETONS
        activations = {curve.activation for curve in curves}
        if activations not in ({minimum}, {product}):
            return Method.QUADRATURE
        merging, centred = not self._adds, self._defuzzifier == Defuzzifier.COG
        straight = self._profile == STRAIGHT
        planned = len(curves) <= centroid.MOST_TERMS if straight else self._has_few_edges
        if merging and centred and planned and activations == {minimum}:
            return Method.CLIPPED_CENTROID
        cells = self._table_cells(sum(len(_knots(t.shape)) for t in self._variable.terms) + 2)
        closed = self._gaussian or (straight and len(curves) * cells <= _MOST_TABLE_ROWS)
        if closed and (merging or (centred and self._accumulation in _SUMS)):
            return Method.PIECES if merging else Method.SUMMED_CENTROID
        adding = centred and self._accumulation == formulas.unbounded_sum
        if not (merging or adding):
            return Method.QUADRATURE
        layers = firings if adding and activations == {minimum} else 0
        rows = max(2 * len(curves), layers) * cells
        return Method.QUADRATURE if self._spiky or rows > _MOST_TABLE_ROWS else Method.ENVELOPE

    @property
    def _gaussian(self) -> bool:
        return all(isinstance(curve.term.shape, Gaussian) and curve.plain for curve in self._curves)

    @cached_property
    def _profile(self) -> int:
        profiles = {curve.profile for curve in self._curves}
        return profiles.pop() if len(profiles) == 1 else MIXED

    @property
    def _has_few_edges(self) -> bool:
        """Many terms have too many, and the edges of very narrow or wide ones cancel each other."""
        if self._profile not in (GAUSSIAN, PARABOLIC) or len(self._curves) > _FEW_CURVES:
            return False
        left, right = self._variable.span
        return all(1e-4 < curve.width / (right - left) < 100 for curve in self._curves)

    @property
    def _uses_edges(self) -> bool:
        return self._method == Method.CLIPPED_CENTROID and self._profile != STRAIGHT

    @property
    def _spiky(self) -> bool:
        """Whether the set can be high at isolated points."""
        spikes = any(_is_spike(term.shape) for term in self._variable.terms)
        return spikes or any(curve.activation == formulas.drastic_product for curve in self._curves)

    @property
    def _splits(self) -> int:
        """A curved layer can rise above another, or above 1, between the nodes of a wide panel."""
        switching = self._accumulation in (
            maximum,
            formulas.bounded_sum,
            formulas.nilpotent_maximum,
        )
        return 8 if switching and self._profile != STRAIGHT else 1

    @property
    def _scratch_slots(self) -> int:
        layers = len(self._layers)
        return 3 * (layers + 2) if self._uses_edges else layers if self._gaussian else 1

    def _record(self) -> MamdaniRecord:
        builder, variable, curves = self.builder, self._variable, self._curves
        numbers, name, classes = builder.numbers, variable.name, variable.classes
        sampler = ProgramBuilder(numbers, builder.links, builder.curve_steps, slot_count=1)
        degrees, first_step = Degrees(sampler, {name: variable}, {name: 0}), len(sampler.steps)
        slots = [degrees.of((name, curve.term.name, curve.modifier)) for curve in curves]
        used = [term for term in variable.terms if (name, term.name) in numbers.terms]
        addresses = {term.name: numbers.address_of(variable, term) for term in used}
        knots = [addresses[term.name] + index for term in used for index in _knots(term.shape)]
        sampled = zip(slots, [addresses.get(c.term.name, 0) for c in curves], strict=True)
        layers = [(curve, choice, BINARY.index(norm)) for curve, choice, norm in self._layers]
        sides = [c.sides(addresses[c.term.name]) for c in curves] if self._uses_edges else []
        activations = {curve.activation for curve in curves}
        record = MamdaniRecord(
            method=self._method,
            defuzzifier=DEFUZZIFIERS.index(self._defuzzifier),
            accumulation=BINARY.index(self._accumulation),
            address=numbers.add(
                *self._axis(), classes.threshold if classes and not classes.gain else 0
            ),
            layer_count=len(layers),
            layers=builder.link(chain(*layers)),
            curve_count=len(curves),
            curves=builder.link(chain(*sampled)),
            knot_count=len(knots),
            knots=builder.link(knots),
            spiky=self._spiky,
            jumps=self._accumulation is formulas.nilpotent_maximum
            or formulas.nilpotent_minimum in activations,
            scaled=activations <= {product},
            gaussian=self._gaussian,
            profile=self._profile,
            sides=builder.link(chain(*sides)),
            most_cells=self._most_cells(len(knots) + 2),
            splits=self._splits,
            first_step=first_step,
            last_step=len(sampler.steps),
            scratch_samples=sampler.slot_count,
            scratch_slots=builder.slots(self._scratch_slots),
            plan=builder.size.plan_rows,
        )
        self._reserve(len(knots) + 2, sampler.slot_count)
        return record

    def _axis(self) -> tuple[float, float]:
        """The domain or, where that is far wider than these modified terms, the part around them.

        Tolerances and rounding go by the axis, so a domain such as 0 to 3.4e38 would lose terms.
        """
        variable = self._variable
        left, right = variable.span
        if self._method == Method.SINGLETONS:
            return left, right
        ends = [end for curve in self._curves for end in curve.support]
        first, last = max(left, min(ends)), min(right, max(ends))
        if 0 < _FAR_WIDER * (width := last - first) < right - left:
            left, right = max(left, first - width), min(right, last + width)  # room for tuning
        if not _NARROWEST <= right - left <= _WIDEST:
            message = f"the output {variable.name!r} is not from {_NARROWEST:g} to {_WIDEST:g} wide"
            raise ModelError(message, line=variable.line, hint="give it in another unit")
        return left, right

    def _most_cells(self, knots: int) -> int:
        if self._method == Method.QUADRATURE:  # only rounding noise needs this many panels
            return 2 * knots * self._splits + min(8192 + 256 * len(self._layers), 300_000)
        return self._table_cells(knots)

    def _table_cells(self, knots: int) -> int:
        """A bound on the parts that the axis has when it is cut wherever curves bend or cross."""
        curves = len(self._curves)
        if self._profile == STRAIGHT:
            if self._adds or all(curve.activation == product for curve in self._curves):
                return knots + 1  # crossings do not matter
            return (curves + 1) * (knots + curves) + 4
        return 2 * knots + curves * curves + parabolas.MOST_CELLS

    def _reserve(self, knots: int, sample_slots: int) -> None:
        size, layers = self.builder.size, len(self._layers)
        curves, lanes, plan_rows = len(self._curves), 2 * knots + 1, knots * self._splits + layers
        size.reserve_scratch(max(knots + 2 * curves + layers, defuzzifiers.STATE_LENGTH))
        if self._method == Method.QUADRATURE:
            sample_slots, lanes = (
                sample_slots + 3 + 3 * layers,
                quadrature.BATCH * quadrature.NODE_COUNT + 1,
            )
            panels = self._most_cells(knots) + 2
            size.reserve_scratch(
                max(panels * quadrature.NODE_COUNT, 2 * sample_slots), quadrature.SCRATCH_ROWS
            )
        elif self._method == Method.ENVELOPE:
            plan_rows = 2 * curves * self._most_cells(knots)
            parts = 2 * self._most_cells(knots) * max(2 * curves, layers)
            size.reserve_scratch(parts, envelope.SCRATCH_ROWS)
        elif self._method == Method.CLIPPED_CENTROID:
            plan_rows = curves * (4 * curves if self._uses_edges else 8 * knots + 2 * curves)
        elif self._method != Method.SINGLETONS:
            plan_rows = curves * (1 if self._gaussian else self._most_cells(knots))
        size.sample_slots = max(size.sample_slots, sample_slots)
        size.sample_lanes = max(size.sample_lanes, lanes)
        size.plan_rows += plan_rows + 3


def _knots(shape: Shape) -> list[int]:
    """The indexes of the parameters at which a shape's formula changes, or it turns."""
    if isinstance(shape, Parametric):
        return [index for index, role in enumerate(shape.roles) if role == Role.POSITION]
    return list(range(len(shape.points))) if isinstance(shape, PointSet) else []


def _is_spike(shape: Shape) -> bool:
    """Whether a shape is higher at some point than on either side of it."""
    if isinstance(shape, PointSet):
        columns = [[y for _, y in same] for _, same in groupby(shape.sorted_points, itemgetter(0))]
        return any(max(ys) > max(ys[0], ys[-1]) for ys in columns)
    return isinstance(shape, Parametric) and shape.support[0] == shape.support[1]
