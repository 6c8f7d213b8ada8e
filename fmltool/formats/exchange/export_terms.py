"""The terms that a file needs in order to say what a system's clauses say."""

from dataclasses import replace
from typing import NoReturn

from fmltool.common.text import UniqueNames
from fmltool.formats.exchange.draft import Curve, Draft, DraftTerm, DraftVariable
from fmltool.formats.exchange.exact_curves import exact_curve
from fmltool.formats.exchange.sampling import sample_term
from fmltool.formats.exchange.target import Target
from fmltool.formats.rule_text import Statement, hedged
from fmltool.model import AxisVariable, Circular, Clause, CustomShape, Modifier, PointSet, Term


class TermExporter:
    """Drafts the terms of one variable, as the rules ask for them."""

    def __init__(self, variable: AxisVariable, draft: Draft, target: Target) -> None:
        self.variable, self.draft, self.target = variable, draft, target
        self.names = UniqueNames(variable.term_index)
        self.drafted: dict[tuple[Term, str | None], DraftTerm] = {}
        self.statements: dict[tuple[str, str | None], Statement] = {}

    def statement(self, clause: Clause) -> Statement:
        """The clause, with its hedge and complement either stated or worked into a term."""
        key = clause.term, clause.modifier
        if key not in self.statements:
            self.statements[key] = self._statement(self.variable.term(clause.term), clause)
        return self.statements[key]

    def finish(self, drafted: DraftVariable) -> None:
        """List the terms in their first order, with those that no rule uses if that is exact."""
        shapes = (term.shape for term in self.variable.terms)
        parts = {leaf.name for s in shapes if isinstance(s, Circular) for leaf in s.tree.leaves()}
        used = {term.name for term, _ in self.drafted}
        for term in self.variable.terms:
            if term.name in parts and term.name not in used:
                continue
            if not self._exactly(term, None) and term.name not in used:
                what = f"term {term.name!r} of {self.variable.name!r}"
                self.draft.note(f"{what} is left out: no rule uses it, and it has no exact form")
        order = sorted(self.drafted, key=lambda key: self.variable.term_index[key[0].name])
        drafted.terms = [self.drafted[key] for key in order]

    def _statement(self, term: Term, clause: Clause) -> Statement:
        modifier = clause.modifier
        hedges = (modifier,) if modifier else ()
        stated: list[tuple[Term, str | None, tuple[str, ...]]] = [(term, None, hedges)]
        if term.complement:
            negated = hedged(Statement("", "", (Modifier.NOT,)), *hedges).hedges
            stated.append((replace(term, complement=False), None, negated))
        stated = [way for way in stated if self._holds(way[2])]
        worked_in = [(term, modifier, ())]
        # Where hedges are an extension, as in .fis, a term that needs none is the better way.
        hedges_are_usual = modifier == Modifier.NOT or self.target.sampling_error
        ways = [*stated, *worked_in] if hedges_are_usual else [*worked_in, *stated]
        for attempt in (self._exactly, self._approximately):
            for base, baked, remaining in ways:
                if name := attempt(base, baked):
                    return Statement(self.variable.name, name, remaining)
        return self._refuse(term, clause)

    def _refuse(self, term: Term, clause: Clause) -> NoReturn:
        if clause.modifier and self._exactly(replace(term, complement=False), None):
            self.target.refuse(f"the hedge '{clause.modifier}' in {str(clause)!r}", clause.line)
        what = f"term {term.name!r} of {self.variable.name!r}"
        self.target.refuse(f"the {_shape_name(term)} of {what}", term.line)

    def _holds(self, hedges: tuple[str, ...]) -> bool:
        if not hedges:
            return True
        if getattr(self.variable, "is_output", False):
            return self.target.complements_conclusions and hedges == (Modifier.NOT,)
        return self.target.holds_hedges(hedges)

    def _exactly(self, term: Term, modifier: str | None) -> str | None:
        if (term, modifier) in self.drafted:
            return self.drafted[term, modifier].name
        curve = exact_curve(self.variable, term, modifier)
        return curve and self._add(term, modifier, curve)

    def _approximately(self, term: Term, modifier: str | None) -> str | None:
        if not self.target.sampling_error or isinstance(term.shape, CustomShape):
            return None
        sampled = sample_term(self.variable, term, modifier, self.target.sampling_error)
        numbers = tuple(number for point in sampled.shape.points for number in point)
        name = self._add(term, modifier, Curve("Discrete", numbers))
        self.draft.sampled += 1
        self.draft.note(sampled.describe(name or term.name, self.variable.name))
        return name

    def _add(self, term: Term, modifier: str | None, curve: Curve) -> str | None:
        recast = self.target.recast(curve, self.variable.span)
        if recast is None:
            return None
        prefix = modifier or ("not" if term != self.variable.term(term.name) else None)
        name = self.names.claim(f"{prefix}_{term.name}") if prefix else term.name
        self.drafted[term, modifier] = DraftTerm(name, recast, term.line)
        return name


def _shape_name(term: Term) -> str:
    match term.shape:
        case CustomShape(name):
            return f"custom shape {name}"
        case Circular():
            return "circular definition"
        case PointSet(interpolation=interpolation):
            return f"{interpolation} point set"
    return f"shape {type(term.shape).__name__}"
