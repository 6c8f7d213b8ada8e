"""Lowering terms, hedges and norms to expressions for their degrees, or for their logarithms."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from fmltool import model
from fmltool.engine import memberships
from fmltool.engine.builder import interpolation_aids
from fmltool.engine.degrees import TAIL_POWERS, peak_of
from fmltool.formats.codegen.program import LoweredProgram, nested, refuse, refuse_fixed
from fmltool.model import AxisVariable, Clause, Modifier, Plain, PointSet, Term, TNorm, formulas
from fmltool.model.operators import AXIS_MODIFIERS, POWERS
from fmltool.model.shapes import Normal

NEVER = -1e30
"""Stands for the logarithm of 0."""
TINY = -30.0
"""Below e to this power, norms are linear in their operands. Single precision holds its square."""

Points = list[tuple[float, float]]


def polyline(term: Term, span: model.Interval, *, negated: bool = False) -> Points:
    """The corners of a straight term, from one end of the span to the other."""
    shape, (left, right) = term.shape, span
    assert isinstance(shape, Plain)
    negated = negated != term.complement
    points = [(x, 1.0 - y if negated else float(y)) for x, y in shape.sorted_points]
    points = [(min(left, points[0][0]), points[0][1]), *points]
    points.append((max(right, points[-1][0]), points[-1][1]))
    ends = [
        (end, formulas.line(end, *a, *b)) for a, b in pairwise(points) for end in span
        if a[0] < end < b[0]
    ]  # fmt: skip
    inside = sorted([*ends, *(p for p in points if left <= p[0] <= right)], key=lambda p: p[0])
    return [inside[0], *(b for a, b in pairwise(inside) if a != b)]


def _in_program_units(program: LoweredProgram, variable: AxisVariable, points: Points) -> Points:
    return [(program.position(variable.span, x), program.degree(y)) for x, y in points]


class Trapezoids:
    """One table for all variables whose terms are trapezoids, with slopes in place of divisions."""

    def __init__(self, program: LoweredProgram, system: model.FuzzySystem) -> None:
        self._program, self._system = program, system
        self._rows: dict[str, range | None] = {}
        self._terms: dict[str, Points] = {}

    def rows(self, variable: AxisVariable) -> range | None:
        """Where the terms of a variable are, unless one has another form."""
        if variable.name not in self._rows:
            encoding, start = self._system.encodings.get(variable.name), len(self._terms)
            bounded = self._program.fixed or (variable.domain and self._system.outside != "extend")
            found = [self._corners(variable, term) for term in variable.terms]
            self._rows[variable.name] = None
            if bounded and all(found) and not (encoding and encoding.labels):
                for term, corners in zip(variable.terms, found, strict=True):
                    self._terms[f"{len(self._terms)}: {variable.name} is {term.name}"] = corners
                self._rows[variable.name] = range(start, len(self._terms))
        return self._rows[variable.name]

    def _corners(self, variable: AxisVariable, term: Term) -> Points:
        """Two feet and two top corners. Fixed point cuts them off at the ends of the domain."""
        shape, program = term.shape, self._program
        is_step = (
            isinstance(shape, model.RisingRamp | model.FallingRamp) and shape.start == shape.end
        )
        if not (isinstance(shape, Plain) and shape.straight) or term.complement or is_step:
            return []
        ends = (*variable.span, *(() if program.fixed else shape.extent))
        points = polyline(term, (min(ends), max(ends)))
        height = max(y for _, y in points)
        tops = [k for k, (_, y) in enumerate(points) if y == height]
        if len(tops) <= tops[-1] - tops[0]:
            return []
        first, last = max(tops[0] - 1, 0), min(tops[-1] + 1, len(points) - 1)
        beyond = [*pairwise(points[: first + 1]), *pairwise(points[last:])]
        if any(a[0] < b[0] and a[1] + b[1] > 0 for a, b in beyond):
            return []
        if any(y for _, y in points[:first] + points[last + 1 :]):
            return []
        corners = [points[k] for k in (first, tops[0], tops[-1], last)]
        return _in_program_units(program, variable, corners)

    @cached_property
    def most_active(self) -> int:
        """How many terms of one variable can hold a value between their feet."""
        axes = self._system.axis_variables
        feet = [[(c[0][0], c[3][0]) for t in v.terms if (c := self._corners(v, t))] for v in axes]
        return max(sum(a <= x <= b for a, b in each) for each in feet for x, _ in each)

    def define(self) -> None:
        """Define the tables and their functions, once all the rows are known."""
        program, terms = self._program, list(self._terms.values())
        if not terms:
            return

        def slope(rise: float, run: float) -> float:
            steepness = rise / run if run else 0.0
            return math.floor(steepness * 65536) if program.fixed else steepness

        table = partial(program.table, "term", names=self._terms)
        at = table("corners", [[x for x, _ in each] for each in terms], "Foot, top, top, foot")
        rows = [
            [slope(b[1] - a[1], b[0] - a[0]), slope(c[1] - d[1], d[0] - c[0])]
            for a, b, c, d in terms
        ]
        slopes = table("slopes", rows, "The steepness of each term's left and right edge")
        ends = [[each[k][1] for k in (0, 3, 1)] for each in terms]
        cut = any(0 < y < program.one for row in ends for y in row[:2])
        low = any(row[2] < program.one for row in ends)
        comment = "The degrees at the two feet and at the top, within the domain"
        base = table("degrees", ends, comment) if cut or low else ""
        degree = f"{base}[k][side] + " * cut + f"stretched({slopes}[k][side], distance)"
        ascending = all(
            terms[a][0] <= terms[b][0]
            for rows in self._rows.values()
            for a, b in pairwise(rows or ())
        )
        size = self.most_active
        program.define(f"""
            def between_feet(k: int, x: float, left: float, right: float) -> float:
                if x < {at}[k][1]:
                    side: int = 0
                    distance: uint16 = uint16(uint16(x) - uint16(left))
                elif x > {at}[k][2]:
                    side = 1
                    distance = uint16(uint16(right) - uint16(x))
                else:
                    return {f"{base}[k][2]" if low else program.one}
                return {f"int16({degree})" if program.fixed else f"minimum(1.0, {degree})"}
            def term_degree(k: int, x: float) -> float:
                left = {at}[k][0]
                right = {at}[k][3]
                return between_feet(k, x, left, right) if left <= x <= right else {program.zero}
            def fuzzify(x: float, first: int, end: int,
                        terms: Indexes[{size}], degrees: Filled[{size}]) -> int:
                "Lists a variable's terms that hold x, with their degrees, and counts them."
                count: int = 0
                for k in range(first, end):
                    right = {at}[k][3]
                    if x <= right:
                        left = {at}[k][0]
                        if x >= left:
                            terms[count] = k - first
                            degrees[count] = between_feet(k, x, left, right)
                            count += 1
                        {"else: break" * ascending}
                return count""")


@dataclass
class Conditions:
    """Writes expressions for conditions, and into `lines` the statements that these need.

    `values` has the name of each variable's crisp value, and `held` that of the value within its
    domain. With `inline`, the expressions need no statements.
    """

    program: LoweredProgram
    system: model.FuzzySystem
    trapezoids: Trapezoids
    values: dict[str, str]
    held: dict[str, str]
    inline: bool = False

    def __post_init__(self) -> None:
        self.lines: list[str] = []
        self._known: dict[tuple[Clause, bool], str] = {}
        self._active: dict[str, tuple[str, str, str]] = {}

    def let(self, expression: str, *words: str) -> str:
        if self.inline:
            return f"({expression})"
        name = self.program.name(*words)
        self.lines.append(f"{name} = {expression}")
        return name

    def of(self, clause: Clause, logarithmic: bool = False) -> str:
        if (clause, logarithmic) not in self._known:
            write = self._logarithm if logarithmic else self._degree
            self._known[clause, logarithmic] = write(clause)
        return self._known[clause, logarithmic]

    def fold(self, method: str, operands: Sequence[str], logarithmic: bool = False) -> str:
        """Fold from the left. Long folds are broken into statements."""
        if method not in formulas.NORMS:
            refuse(f"the norm {method!r}")
        norm = formulas.NORMS[method]
        pair = partial(self._log_norm, method) if logarithmic else partial(self.program.call, norm)
        while len(operands) > 6:
            operands = [self.let(reduce(pair, operands[:5]), "partial", "fold"), *operands[5:]]
        return reduce(pair, operands)

    def log_of(self, degree: str) -> str:
        self.program.define(f"""
            def log_of(degree: float) -> float:
                return log(degree) if degree > 0.0 else {NEVER}""")
        return f"log_of({degree})"

    def _degree(self, clause: Clause) -> str:
        program, variable = self.program, self.system.by_name[clause.variable]
        if clause.modifier == Modifier.ANY:
            return str(program.one)
        if clause.modifier:
            return self._hedge(clause, self.of(Clause(clause.variable, clause.term)))
        if isinstance(variable, model.AggregatedVariable):
            tree = self._tree(variable.term(clause.term).tree, variable.name, False)
            return self.let(tree, clause.variable, "is", clause.term)
        assert isinstance(variable, AxisVariable)
        term = variable.term(clause.term)
        return self.let(self._term(variable, term), clause.variable, "is", clause.term)

    def _hedge(self, clause: Clause, degree: str) -> str:
        variable, modifier = self.system.by_name[clause.variable], clause.modifier or ""
        if modifier not in formulas.HEDGES:
            refuse(f"the modifier {modifier!r}")
        extra: list[object] = []
        if modifier in AXIS_MODIFIERS:
            assert isinstance(variable, AxisVariable)
            height, place = peak_of(variable, clause.term)
            x = self._position(variable, variable.term(clause.term))
            place = self.program.position(variable.span, place)
            extra = [height] if modifier == Modifier.NORM else [x, place]
        return self.program.call(formulas.HEDGES[modifier], degree, *extra)

    def _tree(self, tree: model.Junction[Any], variable: str, logarithmic: bool) -> str:
        def operand(node: Any) -> str:
            if isinstance(node, model.Junction):
                return self._tree(node, variable, logarithmic)
            if isinstance(node, model.TermName):
                node = Clause(variable, node.name, Modifier.NOT if node.complement else None)
            return self.of(node, logarithmic)

        return self.fold(tree.method, [*map(operand, tree.operands)], logarithmic)

    def _position(self, variable: AxisVariable, term: Term) -> str:
        return (self.values if term.endless else self.held)[variable.name]

    def _term(self, variable: AxisVariable, term: Term) -> str:
        program, shape, x = self.program, term.shape, self._position(variable, term)
        title = f"the term {term.name!r} of {variable.name!r}"
        if (encoding := self.system.encodings.get(variable.name)) and encoding.labels:
            return self._category(variable, term)
        if isinstance(shape, model.Circular):
            degree = self._tree(shape.tree, variable.name, False)
        elif not isinstance(shape, Plain):
            refuse(f"the custom shape of {title}")
        elif program.fixed and not term.straight:
            refuse_fixed(f"the curve of {title}")
        elif program.fixed and (rows := self.trapezoids.rows(variable)):
            return f"term_degree({rows[variable.term_index[term.name]]}, {x})"
        elif program.fixed or isinstance(shape, PointSet):
            return f"{self._through_points(variable, term)}({x})"
        elif term.endless:
            degree = f"exp({self._log_shape(shape, x)})"
        else:
            degree = program.call(shape.formula, x, *map(float, shape.parameters))
        return program.call(formulas.complement, degree) if term.complement else degree

    def _category(self, variable: AxisVariable, term: Term) -> str:
        """Any value other than a label's constant has the degree of a blank."""
        program, encoding = self.program, self.system.encodings[variable.name]
        every = memberships(variable, [*encoding.numbers.values(), encoding.fill])
        *degrees, blank = map(program.degree, every[variable.term_index[term.name]])
        tests = defaultdict(list)
        for label, degree in zip(encoding.numbers, degrees, strict=True):
            constant = program.labels[variable.name, label]
            tests[degree].append(f"{self.held[variable.name]} == {constant}")
        listed = (f"{y} if {' or '.join(tests[y])} else " for y in tests if y != blank)
        return "".join(listed) + str(blank)

    def _through_points(self, variable: AxisVariable, term: Term) -> str:
        """Define the function of a point set or, in fixed point, of any straight term."""
        program, shape, call = self.program, term.shape, self.program.call
        owner, comment = f"{variable.name} {term.name}", f"{variable.name} is {term.name}"
        if program.fixed:
            rows: Any = _in_program_units(program, variable, polyline(term, variable.span))
        else:
            assert isinstance(shape, PointSet)
            rows = np.array(shape.sorted_points * (1 + (len(shape.points) == 1)), dtype=float)
            if not shape.linear:
                rows = np.column_stack([rows, interpolation_aids(term)])
        columns = "position, degree" + ", tangent or weight" * (len(rows[0]) > 2)
        table = program.table(owner, "points", rows, f"{comment}: {columns}")
        (left, first, leaving), (right, last, arriving) = (
            [f"{table}[{k}][{column}]" for column in range(3)] for k in ("k", "k + 1")
        )
        if program.fixed:
            rise = "(int32(last) - first) * (int32(x) - left) // (int32(right) - left)"
            piece = f"degree = max(degree, int16(first + {rise}) if left < right else last)"
        elif len(rows[0]) == 2:
            piece = f"degree = max(degree, {call(formulas.line, 'x, left, first, right, last')})"
        elif getattr(shape, "interpolation", None) == model.Interpolation.LAGRANGE:
            piece = f"""
                degree = first if x == left else last
                if left < x < right:
                    above = 0.0
                    below = 0.0
                    for j in range({len(rows)}):
                        weight = {table}[j][2] / (x - {table}[j][0])
                        above += weight * {table}[j][1]
                        below += weight
                    degree = above / below"""
        else:
            tangents = f"{leaving} * (right - left), {arriving} * (right - left)"
            share = "(x - left) / (right - left)"
            bulge = call(formulas.hermite_bulge, share, "last - first", tangents)
            piece = f"degree = {call(formulas.line, 'x, left, first, right, last')} + {bulge}"
        degree = call(formulas.clamp, "degree", program.zero, program.one)
        if term.complement and not program.fixed:
            degree = call(formulas.complement, degree)
        name = program.name(owner, "degree")
        (low, before), (high, after) = (map(program.number, rows[k][:2]) for k in (0, -1))
        beyond = f"{before} if x < {low} else {after} if x > {high} else {program.zero}"
        search = f"""
            {comment!r}
            degree = {program.zero if program.fixed else beyond}
            for k in range({len(rows) - 1}):
                left = {left}
                right = {right}
                if left <= x <= right:"""
        body = nested(search, f"first = {first}", f"last = {last}", piece)
        program.define(nested(f"def {name}(x: float) -> float:", body, f"return {degree}"))
        return name

    def curves(self, variable: AxisVariable, position: str) -> "Conditions":
        """The same for the terms of an output, at the position that has this name."""
        values = {variable.name: position}
        return replace(self, values=values, held=values, inline=True)

    def active(self, variable: AxisVariable) -> tuple[str, str, str]:
        """The terms that can be above 0: their count, and the index and degree at {}."""
        if variable.name not in self._active:
            program, name = self.program, variable.name
            degrees, count, term = program.name(name, "degrees"), str(len(variable.terms)), "{}"
            if rows := self.trapezoids.rows(variable):
                count, terms = program.name(name, "count"), program.name(name, "active")
                size, term = self.trapezoids.most_active, f"{terms}[{{}}]"
                arguments = f"{self.held[name]}, {rows.start}, {rows.stop}, {terms}, {degrees}"
                self.lines += [f"{terms}: int[{size}]", f"{degrees}: float[{size}]"]
                self.lines.append(f"{count}: int = fuzzify({arguments})")
            else:
                each = [self.of(Clause(name, term.name)) for term in variable.terms]
                self.lines.append(f"{degrees}: float[{count}]")
                self.lines += [f"{degrees}[{k}] = {degree}" for k, degree in enumerate(each)]
            self._active[name] = count, term, f"{degrees}[{{}}]"
        return self._active[variable.name]

    def _log_shape(self, shape: model.Parametric, x: str) -> str:
        """The logarithm of a shape that never reaches 0."""
        parameters = [*map(float, shape.parameters)]
        if not isinstance(shape, Normal):
            formula = formulas.log_bell if isinstance(shape, model.Bell) else formulas.log_sigmoid
            return self.program.call(formula, x, *parameters)
        distance = f"{x} - {parameters[0]}"
        if shape.open_left or shape.open_right:
            distance = f"{'max' if shape.open_left else 'min'}({distance}, 0.0)"
        return self.program.call(formulas.log_gaussian, distance, parameters[1])

    def _logarithm(self, clause: Clause) -> str:
        variable, modifier = self.system.by_name[clause.variable], clause.modifier
        bare = Clause(clause.variable, clause.term)
        if modifier in POWERS:
            return f"({float(POWERS[modifier])} * {self.of(bare, True)})"
        if modifier in TAIL_POWERS:  # scale a tiny degree up, and the result back down
            logarithm = self.of(bare, True)
            degree = self._hedge(clause, f"exp(max({logarithm}, {TINY}))")
            back = f"{float(TAIL_POWERS[modifier])} * min(0.0, {logarithm} + {-TINY})"
            return f"({self.log_of(degree)} + {back})"
        if isinstance(variable, model.AggregatedVariable) and not modifier:
            logarithm = self._tree(variable.term(clause.term).tree, variable.name, True)
        elif modifier or not isinstance(variable, AxisVariable):
            return self.log_of(self.of(clause))
        else:
            term = variable.term(clause.term)
            shape = None if term.complement else term.shape
            if isinstance(shape, model.Circular):
                logarithm = self._tree(shape.tree, variable.name, True)
            elif isinstance(shape, model.Parametric) and shape.endless:
                logarithm = self._log_shape(shape, self.values[variable.name])
            else:
                logarithm = self.log_of(self.of(clause))
        return self.let(logarithm, clause.variable, "is", clause.term, "log")

    def _log_norm(self, method: str, p: str, q: str) -> str:
        """Scale tiny operands up, apply the norm itself, and scale its result back down."""
        norm = formulas.NORMS[method]
        if method in (TNorm.MIN, model.SNorm.MAX, TNorm.PROD):
            return f"({p} + {q})" if method == TNorm.PROD else f"{method.lower()}({p}, {q})"
        if method == TNorm.HPROD or method in list(model.SNorm):
            leading = f"{'min' if method == TNorm.HPROD else 'max'}(p, q)"
            scale = f"min(0.0, {leading} + {-TINY})"
            operands = [f"exp(min(0.0, {each} - scale))" for each in "pq"]
        else:
            scale = f"min(0.0, p + {-TINY}) + min(0.0, q + {-TINY})"
            operands = [f"exp(max({each}, {TINY}))" for each in "pq"]
        self.program.define(f"""
            def log_{norm.__name__}(p: float, q: float) -> float:
                scale = {scale}
                return {self.log_of(self.program.call(norm, *operands))} + scale""")
        return f"log_{norm.__name__}({p}, {q})"
