"""The draft: a system as `.fis`, `.fcl` and `.fll` see it, between their text and FML's model.

Each format only parses text into a `Draft` and prints one. What the text means is settled once:
`importer` makes a system of a draft, and `exporter` a draft of a system.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from fmltool.common.decoding import Decoded, guess_note
from fmltool.common.text import UniqueNames
from fmltool.errors import describe
from fmltool.formats.exchange.text import WEIGHTED, Entry
from fmltool.formats.rule_text import Condition, Proposition, TextRule
from fmltool.model import Connector, Inference, Interval, RuleBase, SNorm, TNorm


class Curve(NamedTuple):
    """A term's function: one of `curves.KINDS`, or a `Linear` or `Function` one."""

    kind: str
    parameters: tuple[float, ...]
    height: float = 1.0


class DraftTerm(NamedTuple):
    name: str
    curve: Curve
    line: int | None = None
    complement: bool = False
    formula: str = ""
    """The text of a `Function` curve, to be read when all inputs are known."""


@dataclass
class DraftVariable:
    """Methods are FML's keywords. `defuzzifier` may also be a weighted combination."""

    name: str
    is_output: bool
    line: int | None = None
    range: Interval | None = None
    terms: list[DraftTerm] = field(default_factory=list)
    defuzzifier: str | None = None
    accumulation: str | None = None
    default: float = math.nan
    clipped_at: int | None = None
    """The line that asks for the value to be clipped to the range."""
    disabled_at: int | None = None
    helpers: dict[DraftTerm, str] = field(default_factory=dict)

    def with_helper(self, wanted: DraftTerm) -> str:
        """Add a term that the file implies, unless it was added before, and give its name."""
        key = wanted._replace(line=None)
        if key not in self.helpers:
            self.helpers[key] = self._names.claim(wanted.name)
            self.terms.append(wanted._replace(name=self.helpers[key]))
        return self.helpers[key]

    @cached_property
    def _names(self) -> UniqueNames:
        return UniqueNames(term.name for term in self.terms)

    @property
    def merges_before_weighing(self) -> bool:
        """Whether the rules that share a term are accumulated into one weight."""
        return self.defuzzifier in WEIGHTED and self.accumulation not in (None, SNorm.SUM)


@dataclass
class DraftBlock:
    name: str
    line: int | None = None
    and_method: str | None = None
    or_method: str | None = None
    activation: str | None = None
    rules: list[TextRule] = field(default_factory=list)
    texts: list[Entry] = field(default_factory=list)
    """Rules that wait to be parsed until all variables are known."""
    disabled_at: int | None = None

    def method_for(self, connector: str) -> str | None:
        return self.and_method if connector == Connector.AND else self.or_method

    @property
    def rule_base(self) -> RuleBase:
        """An empty one, with the block's name and methods."""
        methods = self.and_method or TNorm.MIN, self.or_method or SNorm.MAX
        activation = self.activation or TNorm.MIN
        return RuleBase((), Inference.MAMDANI, self.name, *methods, activation, line=self.line)


@dataclass
class Draft:
    name: str = ""
    variables: list[DraftVariable] = field(default_factory=list)
    blocks: list[DraftBlock] = field(default_factory=list)
    notes: dict[str, int | None] = field(default_factory=dict)
    """What the user should know, each with the first line that it concerns."""
    sampled: int = 0
    """How many terms were approximated by points."""
    renamed: dict[str, str] = field(default_factory=dict)
    """The variables whose names the format cannot hold, with their new names."""

    @property
    def inputs(self) -> list[DraftVariable]:
        return [variable for variable in self.variables if not variable.is_output]

    @property
    def outputs(self) -> list[DraftVariable]:
        return [variable for variable in self.variables if variable.is_output]

    @property
    def rules(self) -> list[TextRule]:
        return [rule for block in self.blocks for rule in block.rules]

    @property
    def term_names(self) -> dict[str, list[str]]:
        return {each.name: [term.name for term in each.terms] for each in self.variables}

    def substitute(self, change: Callable[[Proposition], Proposition]) -> None:
        """Put `change(proposition)` in place of each proposition of the rules."""

        def changed(old: Condition) -> Condition:
            if isinstance(old, Proposition):
                return change(old)
            return old._replace(operands=tuple(map(changed, old.operands)))

        for block in self.blocks:
            for at, rule in enumerate(block.rules):
                condition, then = changed(rule.condition), tuple(map(change, rule.conclusions))
                block.rules[at] = rule._replace(condition=condition, conclusions=then)

    def shared_term(self, output: DraftVariable) -> str | None:
        """A term of this output that more than one rule concludes."""
        concluded = (each for rule in self.rules for each in rule.conclusions + rule.otherwise)
        counts = Counter(each.term for each in concluded if each.variable == output.name)
        return next((term for term, count in counts.items() if count > 1), None)

    def merged_term(self, output: DraftVariable) -> str | None:
        """A term of a weighted output whose rules do not each count by themselves."""
        return self.shared_term(output) if output.merges_before_weighing else None

    def note_previous_value(self, setting: str, line: int) -> None:
        message = f"{setting} keeps the last value where no rule fires, but FML has no memory"
        self.note(f"{message}: the output is its default there, or NaN", line)

    def note_guessed_encoding(self, source: Decoded) -> None:
        """A guess matters only if it reaches a name; comments are not kept."""
        names = (name for each, terms in self.term_names.items() for name in (each, *terms))
        if source.guessed and not (text := " ".join([*names, self.name])).isascii():
            self.note(guess_note(source.encoding, text))

    def note(self, text: str, line: int | None = None) -> None:
        self.notes.setdefault(text, line)

    def listed_notes(self) -> tuple[str, ...]:
        return tuple(describe(text, None, line, None) for text, line in self.notes.items())
