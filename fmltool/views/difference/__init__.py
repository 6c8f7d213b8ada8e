"""How two systems differ in meaning: in their terms, their rules and their outputs."""

from fmltool.errors import ModelError
from fmltool.formats.registry import format_of
from fmltool.model import FuzzySystem
from fmltool.views.difference.matching import Matching
from fmltool.views.difference.outputs import output_gaps
from fmltool.views.difference.report import Difference
from fmltool.views.difference.rules import rule_changes
from fmltool.views.difference.variables import remarks, variable_changes

__all__ = ["Difference", "compare"]


def compare(a: FuzzySystem, b: FuzzySystem) -> Difference:
    """What changes from `a` to `b`. Order, spelling and a mere change of name do not count."""
    if (a.variables, a.rule_bases, a.projection) == (b.variables, b.rule_bases, b.projection):
        return Difference(True, (), (), ())
    matching = Matching(a, b)
    changes = (*variable_changes(matching), *rule_changes(matching))
    notes = tuple(remarks(matching))
    try:
        gaps = output_gaps(matching)
    except ModelError as error:
        return Difference(not changes, changes, (), (*notes, f"outputs not compared: {error}"))
    same = not gaps and (not changes or _is_translation(matching))
    if changes and not gaps:
        notes += ("none of the inputs tried gives different outputs",)
    return Difference(same, changes, gaps, notes)


def _is_translation(matching: Matching) -> bool:
    """Whether the outputs alone decide: one format must often rebuild what another has built in."""
    a, b = matching.a, matching.b
    same_outputs = set(a.output_names) == set(map(matching.name_in_a, b.output_names))
    return same_outputs and format_of(a.file or "") != format_of(b.file or "")
