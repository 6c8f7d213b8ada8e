"""Which terms and rules tuning may change."""

from collections.abc import Iterable
from dataclasses import dataclass

from fmltool.checks.coverage import find_covers, is_linguistic, outlines_of
from fmltool.errors import LearningError, did_you_mean
from fmltool.learning.genetic.coverage import TermKey
from fmltool.learning.methods import GeneticOptions
from fmltool.model import AxisVariable, FuzzySystem, FuzzyVariable, TskVariable
from fmltool.model.rules import find_rules
from fmltool.model.system import dependency_graph, reachable


@dataclass(frozen=True)
class Scope:
    """`from_data` marks a start whose rules come from the data, and have no author to respect."""

    parts: frozenset[str]
    frozen_terms: frozenset[TermKey]
    frozen_rules: frozenset[int]
    outputs: frozenset[str]
    """The outputs on which the error depends."""
    inputs: frozenset[str]
    """The inputs that a tuned system may read."""
    from_data: bool

    def is_frozen(self, variable: AxisVariable | TskVariable) -> bool:
        return all((variable.name, term.name) in self.frozen_terms for term in variable.terms)


def choose_scope(
    system: FuzzySystem,
    options: GeneticOptions,
    inputs: Iterable[str],
    targets: Iterable[str],
    from_data: bool,
) -> Scope:
    """Freeze what the options name, and whatever has no bearing on the targets."""
    # A simulation visits few states, so it cannot tell which rules the others need.
    changes_count = options.loss is None or options.rules is not None
    usual = ("terms", "rules" if changes_count else "consequents", *["weights"] * from_data)
    parts = options.tune or usual
    frozen_terms, frozen_rules = _named_parts(system, options.freeze)
    if not {"terms", "gains"}.intersection(parts):
        frozen_terms = {(v.name, term.name) for v in system.variables for term in v.terms}
    relevant = reachable(dependency_graph(system), [(name, "") for name in targets])
    outputs = frozenset(name for name in system.output_names if (name, "") in relevant)
    for number, rule in enumerate(system.rules):
        is_relevant = any(clause.variable in outputs for clause in rule.all_conclusions)
        if rule.always_fires or rule.weight == 0 or not is_relevant:
            frozen_rules.add(number)
    readable = [variable.name for variable in system.inputs] if system.projection else inputs
    return Scope(
        frozenset(parts),
        frozenset(frozen_terms),
        frozenset(frozen_rules),
        outputs,
        frozenset(readable),
        from_data,
    )


def movable_terms(variable: AxisVariable, scope: Scope) -> set[int]:
    """The terms whose numbers may change.

    A "don't care" and a complement that covers others are the author's design. A singleton of an
    input or of a class stands for one exact value.
    """
    if variable.name not in scope.inputs | scope.outputs:
        return set()
    is_input = variable.name in scope.inputs
    is_class = isinstance(variable, FuzzyVariable) and variable.classes is not None
    outlines, terms = outlines_of(variable), variable.terms
    movable = {
        number
        for number, outline in outlines.items()
        if (variable.name, terms[number].name) not in scope.frozen_terms
        and (
            not (is_input or is_class)
            if terms[number].is_singleton
            else is_linguistic(terms[number], variable) and outline.xs[0] < outline.xs[-1]
        )
    }
    if any(term.complement for term in terms):
        covers = find_covers(outlines, variable.span)
        movable -= {upper for _, upper in covers if terms[upper].complement}
    return movable


def _named_parts(system: FuzzySystem, names: Iterable[str]) -> tuple[set[TermKey], set[int]]:
    terms = {v.name: [(v.name, term.name) for term in v.terms] for v in system.variables}
    for keys in list(terms.values()):
        for variable, term in keys:
            terms.setdefault(f"{variable}.{term}", []).append((variable, term))
    frozen_terms: set[TermKey] = set()
    frozen_rules: set[int] = set()
    for name in names:
        rules = find_rules(system.rules, name)
        if name not in terms and not rules:
            raise LearningError(
                f"cannot freeze {name!r}: the system has no variable, term or rule of that name",
                file=system.file,
                hint=did_you_mean(name, [*terms, *(rule.name for rule in system.rules)])
                or "name a term as VARIABLE.TERM",
            )
        frozen_terms.update(terms.get(name, ()))
        frozen_rules.update(rules)
    return frozen_terms, frozen_rules
