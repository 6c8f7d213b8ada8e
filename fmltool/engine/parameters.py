"""A system's tunable numbers as one vector, for optimisers that know nothing of fuzzy systems."""

import math
from collections.abc import Iterator
from dataclasses import fields
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.engine.builder import Numbers
from fmltool.engine.compiler import Analysis
from fmltool.engine.engine import Engine
from fmltool.engine.inspection import Inspector
from fmltool.engine.program import Program
from fmltool.errors import InputError
from fmltool.model import (
    AxisVariable,
    DataCloud,
    FuzzySystem,
    FuzzyVariable,
    Parametric,
    PointSet,
    Role,
    TskTerm,
    TskVariable,
    TsukamotoVariable,
    Variable,
    classes_of,
)

Part = TypeVar("Part")

_NARROWEST = 1e-6  # the least width of a shape, as a share of its variable's span


class _Parameter(NamedTuple):
    """`low` and `high` are for the optimiser. Past `least` and `most`, a value has no meaning."""

    name: str
    value: float
    low: float
    high: float
    least: float = -math.inf
    most: float = math.inf


class _TermPlace(NamedTuple):
    """Where a term is in its variable, and where its numbers are in the vector."""

    term: int
    span: slice
    gaps: list[tuple[int, int, float]]  # if they must ascend: two of them, and their least distance


_Compiled = tuple[Program, Numbers, Any, Any]
"""With the address of each parameter in the program's numbers, and its place in the vector."""


class Parameters:
    """The numbers of each term, variable by variable, and then the weight of each rule."""

    def __init__(self, system: FuzzySystem) -> None:
        self.system = system
        listed: list[_Parameter] = []
        self._places: dict[str, list[_TermPlace]] = {}
        for variable in system.variables:
            for index, own in enumerate(_by_term(variable, system)):
                if own:
                    span = slice(len(listed), len(listed) + len(own))
                    place = _place(variable, index, span, [each.value for each in own])
                    self._places.setdefault(variable.name, []).append(place)
                    title = f"{variable.name}.{variable.terms[index].name}"
                    listed += [each._replace(name=f"{title}.{each.name}") for each in own]
        self._first_weight = len(listed)
        for number, rule in enumerate(system.rules, 1):
            listed.append(
                _Parameter(f"{rule.name or f'#{number}'}.weight", rule.weight, 0, 1, 0, 1)
            )
        self.names = tuple(each.name for each in listed)
        start, low, high, least, most = np.reshape([each[1:] for each in listed], (-1, 5)).T
        self.start: list[float] = start.tolist()
        self.bounds: Floats = np.column_stack([np.minimum(low, start), np.maximum(high, start)])
        self._least, self._most = np.minimum(least, start), most.copy()
        self._programs: dict[bool, _Compiled] = {}
        self._reusable: bool | None = None

    def applied(self, vector: Any) -> tuple[dict[str, Any], list[float]]:
        """The system's fields for a vector, and the vector as it is once it has been made valid."""
        values = self._checked(vector)
        variables = tuple([self._variable(each, values) for each in self.system.variables])
        weights, bases = iter(values[self._first_weight :]), []
        for base in self.system.rule_bases:
            pairs = zip(base.rules, weights, strict=False)
            rules = [r if r.weight == weight else _copy(r, "weight", weight) for r, weight in pairs]
            bases.append(_copy(base, "rules", tuple(rules)))
        return {**self._fields, "variables": variables, "rule_bases": tuple(bases)}, values

    def engine(self, system: FuzzySystem, first: Engine, values: list[float]) -> Engine:
        """The engine of what `applied` gave. It reuses the programs of the first system's."""
        if self._reusable is None:
            self._reusable = self._takes_any_values(first)
        return _TunedEngine(system, first, self, values) if self._reusable else Engine(system)

    def compiled(self, engine: Engine, single_row: bool) -> _Compiled:
        if single_row not in self._programs:
            program, layout = engine.compiled(single_row=single_row)
            addresses, places = np.array(list(self._addresses(layout))).T
            _ = program.effort, program.planning_effort, program.general  # cached for its copies
            self._programs[single_row] = program, layout, addresses, places
        return self._programs[single_row]

    def _checked(self, vector: Any) -> list[float]:
        wanted = f"the system takes {len(self.start)} parameters"
        try:
            values = np.asarray(vector, dtype=float)
        except (TypeError, ValueError):
            raise InputError(f"{wanted}, each of them a number") from None
        if values.shape != self._most.shape:
            raise InputError(f"{wanted}, not an array of shape {values.shape}")
        if not np.isfinite(values).all():
            raise InputError(
                f"the parameter {self.names[np.isfinite(values).argmin()]} is not finite"
            )
        return list(np.minimum(np.maximum(values, self._least), self._most).tolist())

    def _variable(self, variable: Any, values: list[float]) -> Any:
        if variable.name not in self._places:
            return variable
        terms, start = list(variable.terms), self.start
        for index, span, gaps in self._places[variable.name]:
            own, term = values[span], terms[index]
            if own == start[span]:
                continue
            if gaps:
                own.sort()
                for left, right, gap in gaps:
                    if own[right] - own[left] < gap:
                        own[right] = own[left] + max(gap, math.ulp(own[left]))
                values[span] = own
            if isinstance(term, TskTerm):
                terms[index] = _copy(term, "values", (*own, *term.values[len(own) :]))
            elif isinstance(shape := term.shape, PointSet):
                points = tuple(zip(own, (y for _, y in shape.sorted_points), strict=True))
                terms[index] = _copy(term, "shape", _copy(shape, "points", points))
            else:
                terms[index] = _copy(term, "shape", type(shape)(*own))
        new = _copy(variable, "terms", tuple(terms))
        vars(new).pop("span", None)  # cached, and it may depend on the terms
        return new

    def _addresses(self, layout: Numbers) -> Iterator[tuple[int, int]]:
        for name, places in self._places.items():
            for place in places:
                if at := layout.terms.get((name, self.system.by_name[name].terms[place.term].name)):
                    yield from enumerate(range(place.span.start, place.span.stop), at.start)
        yield from ((at, self._first_weight + rule) for rule, at in layout.weights.items())

    def _takes_any_values(self, engine: Engine) -> bool:
        """False if the compiler worked out more from the values: peaks, axes or unused inputs."""
        outputs, (program, layout, *_) = self.system.outputs, self.compiled(engine, True)
        axes = {tuple(program.numbers[0, at : at + 2]) for at in program.code.outputs["address"]}
        domains = {output.domain for output in outputs if isinstance(output, AxisVariable)}
        unused = len(engine.needed) < len(self.system.encoded_names)
        return not layout.derived and axes <= domains and not (self.system.has_slopes and unused)

    @cached_property
    def _fields(self) -> dict[str, Any]:
        return self.system.__getstate__()


class _TunedEngine(Engine):
    """The engine of a system that differs from another in its parameters alone."""

    def __init__(
        self, system: FuzzySystem, first: Engine, parameters: Parameters, values: list[float]
    ) -> None:
        vars(self).update(vars(first), system=system, _labels=first._labels)
        vars(self).pop("program", None)
        del self._analysis, self._inspector
        self._first, self._parameters, self._values = first, parameters, values

    def compiled(self, *, single_row: bool) -> tuple[Program, Numbers]:
        program, layout, addresses, places = self._parameters.compiled(self._first, single_row)
        numbers = program.numbers.copy()
        numbers[0, addresses] = np.array(self._values)[places]
        return _copy(_copy(program, "numbers", numbers), "idle", []), layout

    @cached_property
    def _analysis(self) -> Analysis:  # type: ignore[override]
        return Analysis(self.system)

    @cached_property
    def _inspector(self) -> Inspector:  # type: ignore[override]
        return Inspector(self._analysis, self._hold)


def _copy(part: Part, field: str, value: Any) -> Part:
    """Like `dataclasses.replace`, in a fraction of its time."""
    new = object.__new__(type(part))
    state = new.__dict__
    state.update(part.__dict__)
    state[field] = value
    return new


def _by_term(variable: Variable, system: FuzzySystem) -> Iterator[list[_Parameter]]:
    """The parameters of each term. The positions that stand for classes or labels are none."""
    if isinstance(variable, TskVariable):
        reach = [1.0, *(max(map(abs, _span(each))) or 1.0 for each in system.inputs)]
        names = ["constant", *(each.name for each in system.inputs)]
        sizes = (np.abs(t.coefficients) @ reach[: len(t.coefficients)] for t in variable.terms)
        size = 2 * max(map(float, sizes), default=0) or 1.0
        for term in variable.terms:
            parts = zip(names, term.coefficients, reach, strict=False)
            yield [_Parameter(name, value, -size / x, size / x) for name, value, x in parts]
    elif isinstance(variable, FuzzyVariable | TsukamotoVariable) and not classes_of(variable):
        encoding = system.encodings.get(variable.name)
        for each in () if encoding and encoding.labels else variable.terms:
            yield list(_of_shape(each.shape, *variable.span, variable.is_output))


def _of_shape(shape: Any, left: float, right: float, is_output: bool) -> Iterator[_Parameter]:
    width = right - left

    def position(x: float) -> tuple[float, float, float]:
        # If the corners that cover an end of an input moved inwards, no rule would fire there.
        for end, foot, outwards in zip((left, right), shape.support, (-1, 1), strict=True):
            beyond = (x - end) * outwards >= 0 and math.isfinite(foot) and not is_output
            if beyond and getattr(shape, "linear", True) and shape(end) > 0:
                return x, min(end, end + outwards * width / 2), max(end, end + outwards * width / 2)
        return x, left, right

    if isinstance(shape, PointSet):
        for number, (x, _) in enumerate(shape.sorted_points, 1):
            yield _Parameter(f"x{number}", *position(x))
    elif isinstance(shape, Parametric):
        for field, value, role in zip(fields(shape), shape.parameters, shape.roles, strict=True):
            limits = {
                Role.POSITION: position(value),
                Role.WIDTH: (abs(value), width / 1000, width, width * _NARROWEST),
                Role.RATE: (value, *sorted((0, math.copysign(200 / width, value)))),
                Role.EXPONENT: (value, 0.1, 10, 0.01),
            }
            yield _Parameter(field.name, *limits[role])


def _place(variable: Any, index: int, span: slice, start: list[float]) -> _TermPlace:
    shape = getattr(variable.terms[index], "shape", None)
    if isinstance(shape, PointSet):
        pairs = [(at - 1, at) for at in range(1, len(start))]
    elif isinstance(shape, Parametric) and set(shape.roles) == {Role.POSITION}:
        pairs = [(0, len(start) - 1)]
    else:
        return _TermPlace(index, span, [])
    gap = (variable.span[1] - variable.span[0]) * _NARROWEST
    return _TermPlace(index, span, [(a, b, min(gap, abs(start[b] - start[a]))) for a, b in pairs])


def _span(variable: AxisVariable | DataCloud) -> tuple[float, ...]:
    return variable.data if isinstance(variable, DataCloud) else variable.span
