"""The terms of a drafted variable, as FML's shapes."""

import math
from dataclasses import replace

import numpy as np

from fmltool.common.text import UniqueNames
from fmltool.errors import FormatError
from fmltool.formats.exchange.curves import Exact, Formula, Recipe, constant, product, recipe_of
from fmltool.formats.exchange.draft import Draft, DraftTerm, DraftVariable
from fmltool.formats.exchange.sampling import sample
from fmltool.model import (
    AxisVariable,
    Circular,
    FallingRamp,
    Interval,
    Junction,
    PointSet,
    RisingRamp,
    Term,
    TermName,
)

MOST_SAMPLED = 200
"""How many terms of one file may need approximating; each grows to hundreds of points."""


def import_axis(variable: DraftVariable, draft: Draft) -> tuple[tuple[Term, ...], Interval]:
    """The variable's terms, then the helper terms that they are combined from; and its domain."""
    recipes = [_recipe(term, variable) for term in variable.terms]
    domain = _domain(variable, recipes, draft)
    combiner = _Combiner(variable)
    terms = []
    for term, recipe in zip(variable.terms, recipes, strict=True):
        if isinstance(recipe, Formula):
            recipe = _approximate(recipe, term, variable.name, domain, draft)
        made = combiner.term(term.name, _at_height(recipe, term.curve.height), term.line)
        terms.append(replace(made, complement=term.complement))
    # FML wants a term even on an input that only linear terms read.
    return (*terms, *combiner.helpers) or (Term("anything", constant(1.0)),), domain


def _recipe(term: DraftTerm, variable: DraftVariable) -> Recipe:
    kind, numbers, height = term.curve
    what = f"term {term.name!r} of {variable.name!r}"
    if kind == "Linear" or (kind == "Constant" and not 0 <= numbers[0] <= 1):
        message = f"{what} is {kind}, which only an output with a weighted defuzzifier can be"
        raise FormatError(message, line=term.line)
    if not 0 <= height <= 1:
        raise FormatError(f"{what} has the height {height:g}, outside 0 to 1", line=term.line)
    if kind == "Discrete" and not all(0 <= degree <= 1 for degree in numbers[1::2]):
        raise FormatError(f"{what} has a point whose degree is outside 0 to 1", line=term.line)
    recipe = recipe_of(term.curve)
    if any(map(math.isnan, numbers)) or not all(map(math.isfinite, _positions(recipe))):
        raise FormatError(f"{what} has a parameter that is not finite", line=term.line)
    if isinstance(recipe, Formula) and len(set(recipe.positions)) == 1:
        raise FormatError(f"{what} has no width", line=term.line)
    return recipe


def _positions(recipe: Recipe) -> list[float]:
    if isinstance(recipe, Junction):
        return [x for leaf in recipe.leaves() for x in leaf.extent]
    return list(recipe.positions if isinstance(recipe, Formula) else recipe.extent)


def _domain(variable: DraftVariable, recipes: list[Recipe], draft: Draft) -> Interval:
    left, right = variable.range or (-math.inf, math.inf)
    if math.isfinite(right - left):
        return left, right
    ends = [x for x in (left, right) if math.isfinite(x)]
    positions = [min(max(x, left), right) for recipe in recipes for x in _positions(recipe)]
    outline = PointSet(tuple((x, 0.0) for x in ends + positions or [0.0]))
    span = AxisVariable(variable.name, (Term("", outline),)).span
    if variable.range:
        stated = f"{span[0]:g} to {span[1]:g}"
        message = f"the infinite range of {variable.name!r} becomes that of its terms, {stated}"
        draft.note(message, variable.line)
    return span


def _approximate(
    formula: Formula, term: DraftTerm, variable: str, domain: Interval, draft: Draft
) -> PointSet:
    draft.sampled += 1
    if draft.sampled > MOST_SAMPLED:
        message = f"more than the limit of {MOST_SAMPLED} terms have shapes that FML lacks"
        raise FormatError(message, line=term.line)
    with np.errstate(all="ignore"):  # far tails overflow on their way to 0
        sampled = sample(formula.function, domain, formula.positions)
    draft.note(f"FML has no {term.curve.kind}: {sampled.describe(term.name, variable)}", term.line)
    return sampled.shape


def _at_height(recipe: Exact, height: float) -> Exact:
    if isinstance(recipe, RisingRamp | FallingRamp) and recipe.start < recipe.end:
        # FML tools disagree on which way their ramps face, but not about points.
        low, high = float(recipe.open_left), float(recipe.open_right)
        recipe = PointSet(((recipe.start, low), (recipe.end, high)))
    if height == 1:
        return recipe
    if isinstance(recipe, PointSet):
        return PointSet(tuple((x, y * height) for x, y in recipe.points))
    return product(recipe, constant(height))


class _Combiner:
    """Gives each part of a combined shape a term of its own, as FML requires."""

    def __init__(self, variable: DraftVariable) -> None:
        self.names = UniqueNames(term.name for term in variable.terms)
        self.helpers: list[Term] = []

    def term(self, name: str, recipe: Exact, line: int | None) -> Term:
        if not isinstance(recipe, Junction):
            return Term(name, recipe, line=line)
        parts = [
            self.term(self.names.claim(f"{name}_part{number}"), operand, line)
            for number, operand in enumerate(recipe.operands, 1)
        ]
        self.helpers += parts
        references = tuple(TermName(part.name, line=line) for part in parts)
        tree = Junction(recipe.connector, recipe.method, references, line=line)
        return Term(name, Circular(tree), line=line)
