"""A task as the scaled arrays that the trainers work on, and their model as a system."""

from dataclasses import replace

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.common.gaussian_layer import powers_of
from fmltool.common.scaling import Scaling, varies
from fmltool.common.text import UniqueNames
from fmltool.errors import LearningError
from fmltool.formats.trained.gaussian_tsk import (
    MOST_COEFFICIENTS,
    GaussianTsk,
    consequents,
    domains_of,
    model_of,
    obstacles,
    system_of,
    terms_of,
)
from fmltool.learning.scores import rmse
from fmltool.learning.task import Dataset, Fit, Task
from fmltool.learning.tsk.gradients import Packing, predictions, with_exponents, with_gaussians
from fmltool.model import (
    Clause,
    Component,
    FuzzySystem,
    FuzzyVariable,
    Projection,
    TskVariable,
    Variable,
)

MOST_TRAINED_RULES = 4096
_MONITORED_ROWS = 1000


class TskProblem:
    """`rows` are the inputs that vary, or their principal components; `targets` are centred."""

    def __init__(
        self,
        task: Task,
        *,
        components: int | None = None,
        unscaled_spreads: tuple[float, float] = (1, 1),
        takes_bells: bool = False,
    ) -> None:
        """A target keeps its unit if its standard deviation is within `unscaled_spreads`."""
        self._start, self.progress = task.start, task.progress
        self._data = data = _regression_data(task, takes_bells)
        self.notes: list[str] = []

        self._projection = task.start.projection if task.start else None
        if not task.start and components and varies(data.inputs).sum() > components:
            self._projection = _principal_components(data, components)
            self.notes.append(
                f"The system takes {len(self._projection.components)} principal components of the "
                f"{len(data.input_names)} inputs. fmltool computes them from the columns; other "
                "tools will see only the components."
            )
        self._inputs = _project(self._projection, data.inputs) if self._projection else data.inputs
        self._varying = varies(self._inputs) | bool(task.start)
        varying = self._inputs[:, self._varying]
        self._input_scaling = Scaling.standard(varying)
        if self._projection and not task.start:  # the published method does not whiten them
            self._input_scaling = Scaling.none(varying.shape[1])
        self.rows = self._input_scaling.apply(varying)

        standard, (least, most) = Scaling.standard(data.targets), unscaled_spreads
        usual = (least <= standard.scale) & (standard.scale <= most)
        self.target_scaling = replace(standard, scale=np.where(usual, 1.0, standard.scale))
        self.targets = self.target_scaling.apply(data.targets)

        monitored = np.linspace(0, len(data) - 1, min(len(data), _MONITORED_ROWS)).astype(np.int64)
        self._monitored = powers_of(self.rows[monitored]), self.targets[monitored]

    def start(self) -> tuple[GaussianTsk, Packing] | None:
        """The given system in the scaled units, with the terms that its rules share."""
        if self._start is None:
            return None
        scalings = self._input_scaling.inverse(), self.target_scaling.inverse()
        model = model_of(replace(with_gaussians(self._start), projection=None)).unscaled(*scalings)
        chosen = [terms_of(rule) for rule in self._start.rules]
        names = ([terms[variable.name] for terms in chosen] for variable in self._start.inputs)
        term_numbers = np.transpose([np.unique(each, return_inverse=True)[1] for each in names])
        return with_exponents(self._start, model, Packing.of(term_numbers, model.output_count))

    def distinct_rows(self, enough: int) -> int:
        """How many rows have different inputs, counting no further than `enough`."""
        seen = set()
        for row in self.rows:
            seen.add(row.tobytes())
            if len(seen) == enough:
                break
        return len(seen)

    def possible_rules(self, wanted: int) -> int:
        """Independent rules start at clusters, so there can be no more than distinct rows."""
        count = self.distinct_rows(wanted)
        if count < wanted:
            self.notes.append(f"There are only {count} distinct rows, so there are no more rules.")
        if not self.has_room_for(count):
            raise LearningError(
                f"{count:,} rules over {self.rows.shape[1]:,} inputs are too many: the limits are "
                f"{MOST_TRAINED_RULES:,} rules and {MOST_COEFFICIENTS:,} coefficients",
                hint="ask for fewer with --rules, or name fewer --inputs",
            )
        return count

    def has_room_for(self, rules: int) -> bool:
        coefficients = rules * (1 + self._inputs.shape[1]) * self.targets.shape[1]
        return bool(rules <= MOST_TRAINED_RULES and coefficients <= MOST_COEFFICIENTS)

    def error(self, model: GaussianTsk) -> float:
        """The RMSE in the targets' own units, on an even sample of the rows."""
        thinning = min(8, 1 + model.rule_count // 64)  # or monitoring would cost more than training
        powers, targets = (part[::thinning] for part in self._monitored)
        scale = self.target_scaling.scale
        relative = scale / scale.max()
        return rmse(predictions(model, powers) * relative, targets * relative) * float(scale.max())

    def result(self, model: GaussianTsk, first: GaussianTsk) -> Fit:
        """What a trainer returns, having gone from the first model to this one."""
        return Fit(self._system(model), self._start or self._system(first), tuple(self.notes))

    def _system(self, scaled: GaussianTsk) -> FuzzySystem:
        with np.errstate(all="ignore"):
            model = scaled.unscaled(self._input_scaling, self.target_scaling)
        if not model.is_sound():
            raise LearningError(
                "the model's numbers do not fit in floating point",
                hint="express the columns in units that bring them nearer to 1",
            )
        domains = domains_of(self._inputs)
        if self._start:
            return _retrained(self._start, model, domains)
        names = self._data.input_names
        if self._projection:
            names = tuple(component.variable for component in self._projection.components)
        model = self._with_constant_inputs(model, domains)
        system = system_of(model, names, self._data.target_names, domains)
        return replace(system, projection=self._projection)

    def _with_constant_inputs(self, model: GaussianTsk, domains: Floats) -> GaussianTsk:
        """A constant column stays an input with no effect: one shared Gaussian, and no slope."""
        centers = np.tile(domains.mean(axis=1), (model.rule_count, 1))
        sigmas = np.tile(np.ptp(domains, axis=1), (model.rule_count, 1))
        coefficients = np.zeros((model.output_count, model.rule_count, 1 + len(domains)))
        centers[:, self._varying], sigmas[:, self._varying] = model.centers, model.sigmas
        coefficients[..., [True, *self._varying]] = model.coefficients
        return GaussianTsk(centers, sigmas, coefficients)


def _regression_data(task: Task, takes_bells: bool) -> Dataset:
    """The data, in the column order of a given system, which must be one that can train."""
    data = task.data
    assert data
    if not varies(data.inputs).any():
        raise LearningError(
            "every row has the same inputs, so there is nothing to learn from",
            hint="supply rows that differ",
        )
    if not (start := task.start):
        return data
    besides_bells = next(obstacles(with_gaussians(start)), None)
    if obstacle := besides_bells if takes_bells else next(obstacles(start), None):
        other = "--method ga" if besides_bells else "--method tsk"
        raise LearningError(
            f"gradient training needs a Gaussian TSK system, but {obstacle}",
            file=start.file,
            hint=f"use {other}, or first make one with `fmltool convert --approximate`",
        )
    inputs = _reordered(data.inputs, data.input_names, start.encoded_names, "inputs")
    targets = _reordered(data.targets, data.target_names, start.output_names, "outputs")
    return Dataset(start.encoded_names, start.output_names, inputs, targets)


def _reordered(rows: Floats, given: tuple[str, ...], wanted: tuple[str, ...], role: str) -> Floats:
    if set(wanted) != set(given):
        raise LearningError(
            f"the system's {role} ({', '.join(wanted)}) are trained together, but the columns "
            f"chosen for them are {', '.join(given)}",
            hint=f"supply a column for each of the {role}, and no others",
        )
    return rows[:, [given.index(name) for name in wanted]]


def _retrained(start: FuzzySystem, model: GaussianTsk, ranges: Floats) -> FuzzySystem:
    """The system with the model's numbers, and with domains that cover the inputs' ranges."""
    system = _with_own_consequents(start)
    chosen = [terms_of(rule) for rule in system.rules]
    changed: list[Variable] = []
    for place, variable in enumerate(system.inputs):
        assert isinstance(variable, FuzzyVariable)
        shapes = {terms[variable.name]: model.shape(n, place) for n, terms in enumerate(chosen)}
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


def _with_own_consequents(system: FuzzySystem) -> FuzzySystem:
    """Each rule learns its own line, so one that shares a consequent gets a new name for it."""
    names = UniqueNames(term.name for output in system.outputs for term in output.terms)
    seen: set[Clause] = set()

    def own(clause: Clause) -> Clause:
        if clause in seen:
            return replace(clause, term=names.claim(clause.term))
        seen.add(clause)
        return clause

    bases = []
    for base in system.rule_bases:
        rules = (replace(r, conclusions=tuple(map(own, r.conclusions))) for r in base.rules)
        bases.append(replace(base, rules=tuple(rules)))
    return replace(system, rule_bases=tuple(bases))


def _principal_components(data: Dataset, count: int) -> Projection:
    """The first components of the standardised inputs, without those that have no variance."""
    scaling, varying = Scaling.standard(data.inputs), varies(data.inputs)
    rows = scaling.apply(data.inputs) * varying
    _, sizes, directions = np.linalg.svd(rows, full_matrices=False)
    directions = directions[sizes > 1e-8 * sizes[0]][:count]
    # A direction has no sign of its own; let its largest weight be positive.
    directions *= np.sign(directions.max(axis=1) + directions.min(axis=1) + 1e-12)[:, None]
    prefix = "pc"
    while any(name.startswith(prefix) for name in data.input_names + data.target_names):
        prefix += "_"
    components = (
        Component(f"{prefix}{number}", float(-weights @ scaling.offset), tuple(weights.tolist()))
        for number, weights in enumerate(directions * varying / scaling.scale, 1)
    )
    return Projection(data.input_names, tuple(components))


def _project(projection: Projection, rows: Floats) -> Floats:
    weights = np.array([component.weights for component in projection.components])
    projected: Floats = rows @ weights.T + [part.offset for part in projection.components]
    return projected
