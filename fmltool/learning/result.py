"""What learning gives the user."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from fmltool.learning.scores import Score
from fmltool.learning.task import Generation
from fmltool.model import FuzzySystem, Rule

Scores = Mapping[str, Mapping[str, Mapping[str, Score]]]
"""By rows ("train", "test"), then by system, then by target.

The systems are "before", "repaired" (the start once it met the constraints, if that changed it),
"after" and "baseline" (least squares, or the commonest class).
"""


@dataclass(frozen=True)
class RuleChanges:
    total: int
    changed: int = 0
    added: int = 0
    dropped: int = 0

    @classmethod
    def between(cls, before: FuzzySystem | None, after: FuzzySystem) -> "RuleChanges":
        """A rule that has the conditions of an earlier one, but says something else, is changed."""
        old, new = (Counter(map(_nameless, s.rules if s else ())) for s in (before, after))
        gone = Counter(rule.conditions for rule in (old - new).elements())
        come = Counter(rule.conditions for rule in (new - old).elements())
        counts = (gone & come, come - gone, gone - come)
        return cls(len(after.rules), *(count.total() for count in counts))


def count_tuned_terms(before: FuzzySystem | None, after: FuzzySystem) -> int:
    """The terms that both systems have, but with other numbers."""
    old, new = (
        {(v.name, term.name): term for v in system.variables for term in v.terms}
        for system in (before or after, after)
    )
    return sum(old.get(key, term) != term for key, term in new.items())


def _nameless(rule: Rule) -> Rule:
    return replace(rule, name="")


@dataclass(frozen=True)
class Result:
    """The learned system and how it came about. `stopped` says that Ctrl-C cut learning short."""

    system: Any = field(repr=False)
    """A `FuzzySystem`; from `fmltool.learn`, a `fmltool.System`."""
    history: tuple[Generation, ...] = field(repr=False)
    method: str
    rules: RuleChanges
    terms_tuned: int = 0
    inputs: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    scores: Scores = field(default_factory=dict, repr=False)
    rows_left_out: int = 0
    notes: tuple[str, ...] = ()
    stopped: bool = False

    def as_dict(self) -> dict[str, Any]:
        """Everything but the system and the history, ready for JSON."""
        scores = {
            part: {
                stage: {name: score.as_dict() for name, score in by_target.items()}
                for stage, by_target in by_stage.items()
            }
            for part, by_stage in self.scores.items()
        }
        return {
            "method": self.method,
            "inputs": list(self.inputs),
            "targets": list(self.targets),
            "rows_left_out": self.rows_left_out,
            **scores,
            "rules": asdict(self.rules),
            "terms_tuned": self.terms_tuned,
            "steps": len(self.history),
            "stopped": self.stopped,
            "notes": list(self.notes),
        }
