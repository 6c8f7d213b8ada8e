"""What a format can hold, and how it refuses the rest."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NoReturn

from fmltool.errors import ConversionError
from fmltool.formats.exchange.draft import Curve
from fmltool.model import Interval


@dataclass(frozen=True, kw_only=True)
class Target:
    title: str
    operators: Mapping[str, str]
    """Its name for each FML keyword that it has."""
    recast: Callable[[Curve, Interval], Curve | None]
    """Gives the same curve as one of the kinds that it has, if there is one."""
    holds_hedges: Callable[[tuple[str, ...]], bool]
    """Whether these hedges can stand before a term in a condition."""
    legal_name: Callable[[str], str]
    name_key: Callable[[str], str] = str
    sampling_error: float | None = None
    """The error allowed where a curve becomes points; None if it has no lists of points."""
    complements_conclusions: bool = False
    """Whether `not` in a conclusion gives the complement of the term."""
    hedges_strengths: bool = False
    """Whether a hedge in a conclusion acts on the strength of the rule."""
    has_singletons: bool = False
    weighs_each_rule: bool = False
    """Whether a weighted average cannot first accumulate the rules that share a term."""
    has_one_defuzzifier: bool = False
    has_linear_terms: bool = True
    has_tsukamoto: bool = False
    hint: str = "keep the system as FML"

    def refuse(self, construct: str, line: int | None, hint: str | None = None) -> NoReturn:
        message = f"{self.title} cannot hold {construct}"
        raise ConversionError(message, line=line, hint=hint or self.hint)

    def operator(self, keyword: str, role: str, line: int | None) -> str:
        """The format's name for a keyword of FML."""
        if keyword not in self.operators:
            self.refuse(f"the {role} {keyword}", line)
        return self.operators[keyword]
