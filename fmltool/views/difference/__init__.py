"""How two systems differ in meaning: in their terms, their rules and their outputs."""

from fmltool.errors import ModelError
from fmltool.model import FuzzySystem
from fmltool.views.difference.matching import Matching
from fmltool.views.difference.outputs import output_gaps
from fmltool.views.difference.report import Difference
from fmltool.views.difference.rules import rule_changes
from fmltool.views.difference.variables import remarks, variable_changes

__all__ = ["Difference", "compare"]


def compare(a: FuzzySystem, b: FuzzySystem) -> Difference:
    """What changes from `a` to `b`. Order, spelling and a mere change of name do not count."""
    matching = Matching(a, b)
    changes = (*variable_changes(matching), *rule_changes(matching))
    notes = list(remarks(matching))
    try:
        gaps = output_gaps(matching)
    except ModelError as error:
        gaps = ()
        notes.append(f"the outputs were not compared: {error}")
    return Difference(changes, gaps, tuple(notes))
