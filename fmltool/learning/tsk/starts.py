"""Training a given system: its names, shared terms and rules stay, and its numbers change."""

from collections import Counter
from dataclasses import replace

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.errors import LearningError
from fmltool.formats.trained.gaussian import GaussianTsk
from fmltool.formats.trained.systems import consequents, obstacles, terms_of
from fmltool.learning.task import Dataset
from fmltool.model import Clause, FuzzySystem, FuzzyVariable, Gaussian, TskVariable, Variable


def aligned(data: Dataset, start: FuzzySystem) -> Dataset:
    """The data with its columns in the order of the system, which must be one that can train."""
    if obstacle := next(obstacles(start), None):
        raise LearningError(
            f"gradient training needs a Gaussian TSK system, but {obstacle}",
            file=start.file,
            hint="use --method ga, or first make one with `fmltool convert --approximate`",
        )
    inputs = _places(start.input_names, data.input_names, "inputs")
    targets = _places(start.output_names, data.target_names, "outputs")
    return Dataset(
        start.input_names, start.output_names, data.inputs[:, inputs], data.targets[:, targets]
    )


def shared_terms(start: FuzzySystem) -> Ints:
    """Which of its input's terms each rule uses, counting only used ones: rules × inputs."""
    chosen = [terms_of(rule) for rule in start.rules]
    names = ([terms[variable.name] for terms in chosen] for variable in start.inputs)
    return np.transpose([np.unique(column, return_inverse=True)[1] for column in names])


def retrained(start: FuzzySystem, model: GaussianTsk, ranges: Floats) -> FuzzySystem:
    """The system with the model's numbers, and with domains that cover the inputs' ranges."""
    system = _with_own_consequents(start)
    chosen = [terms_of(rule) for rule in system.rules]
    changed: list[Variable] = []
    for place, variable in enumerate(system.inputs):
        assert isinstance(variable, FuzzyVariable)
        trained = map(Gaussian, model.centers[:, place].tolist(), model.sigmas[:, place].tolist())
        shapes = dict(zip((terms[variable.name] for terms in chosen), trained, strict=True))
        terms = tuple(replace(t, shape=shapes.get(t.name, t.shape)) for t in variable.terms)
        ends = (*(variable.domain or ()), *ranges[place].tolist())
        changed.append(replace(variable, terms=terms, domain=(min(ends), max(ends))))
    for output, lines in zip(system.outputs, model.coefficients, strict=True):
        assert isinstance(output, TskVariable)
        by_name = {term.name: term for term in output.terms}
        names = [terms[output.name] for terms in chosen]
        by_name.update((term.name, term) for term in consequents(names, lines))
        changed.append(replace(output, terms=tuple(by_name.values())))
    return system.with_variables(*changed)


def _places(wanted: tuple[str, ...], given: tuple[str, ...], role: str) -> list[int]:
    if set(wanted) != set(given):
        raise LearningError(
            f"the system's {role} ({', '.join(wanted)}) are trained together, but the columns "
            f"chosen for them are {', '.join(given)}",
            hint=f"supply a column for each of the {role}, and no others",
        )
    return [given.index(name) for name in wanted]


def _with_own_consequents(system: FuzzySystem) -> FuzzySystem:
    """Each rule learns its own line, so one that shares a consequent gets a new name for it."""
    taken = {t.name for output in system.outputs for t in output.terms}
    uses: Counter[Clause] = Counter()

    def own(clause: Clause) -> Clause:
        uses[clause] += 1
        if uses[clause] == 1:
            return clause
        name = f"{clause.term}_{uses[clause]}"
        while name in taken:
            name += "_"
        taken.add(name)
        return replace(clause, term=name)

    bases = []
    for base in system.rule_bases:
        rules = (replace(r, conclusions=tuple(map(own, r.conclusions))) for r in base.rules)
        bases.append(replace(base, rules=tuple(rules)))
    return replace(system, rule_bases=tuple(bases))
