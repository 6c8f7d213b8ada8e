"""From a task to the scaled arrays that the trainers work on, and from theirs to a system."""

from dataclasses import replace

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.common.scaling import Scaling, varies
from fmltool.errors import LearningError
from fmltool.formats.trained.gaussian import GaussianTsk
from fmltool.formats.trained.systems import MOST_COEFFICIENTS, domains_of, model_of, system_of
from fmltool.learning.metrics import rmse
from fmltool.learning.task import Dataset, Fit, Task
from fmltool.learning.tsk.gradients import Layout, powers_of, predictions
from fmltool.learning.tsk.projecting import principal_components, project
from fmltool.learning.tsk.starts import aligned, retrained, shared_terms
from fmltool.model import FuzzySystem

MOST_RULES = 4096
_WATCHED_ROWS = 1000


class Problem:
    """`rows` are the inputs that vary, or their principal components; `targets` are centred."""

    def __init__(
        self,
        task: Task,
        *,
        components: int | None = None,
        unscaled_spreads: tuple[float, float] = (1, 1),
    ) -> None:
        """A target keeps its unit if its standard deviation is within `unscaled_spreads`."""
        self._start, self.progress = task.start, task.progress
        self._data = data = _regression_data(task)
        self.notes: list[str] = []

        self._projection = task.start.projection if task.start else None
        if not task.start and components and varies(data.inputs).sum() > components:
            self._projection = principal_components(data, components)
            self.notes.append(
                f"The system takes {len(self._projection.components)} principal components of the "
                f"{len(data.input_names)} inputs. fmltool computes them from the columns; other "
                "tools will see only the components."
            )
        self._inputs = project(self._projection, data.inputs) if self._projection else data.inputs
        self._live = varies(self._inputs) | bool(task.start)
        self._input_scaling = self._scaling_of(self._inputs[:, self._live])
        self.rows = self._input_scaling.apply(self._inputs[:, self._live])

        standard, (least, most) = Scaling.standard(data.targets), unscaled_spreads
        usual = (least <= standard.scale) & (standard.scale <= most)
        self.target_scaling = replace(standard, scale=np.where(usual, 1.0, standard.scale))
        self.targets = self.target_scaling.apply(data.targets)

        watched = np.linspace(0, len(data) - 1, min(len(data), _WATCHED_ROWS)).astype(np.int64)
        self._watched = powers_of(self.rows[watched]), self.targets[watched]

    @property
    def start(self) -> tuple[GaussianTsk, Layout] | None:
        """The given system in the scaled units, with the terms that its rules share."""
        if self._start is None:
            return None
        scalings = self._input_scaling.inverse(), self.target_scaling.inverse()
        model = model_of(self._start).unscaled(*scalings)
        return model, Layout.of(shared_terms(self._start), model.output_count)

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
                f"{MOST_RULES:,} rules and {MOST_COEFFICIENTS:,} coefficients",
                hint="ask for fewer with --rules, or name fewer --inputs",
            )
        return count

    def has_room_for(self, rules: int) -> bool:
        coefficients = rules * (1 + self._inputs.shape[1]) * self.targets.shape[1]
        return bool(rules <= MOST_RULES and coefficients <= MOST_COEFFICIENTS)

    def parameter_count(self, rules: int) -> int:
        """That of so many independent rules."""
        inputs, outputs = int(self.rows.shape[1]), int(self.targets.shape[1])
        return rules * (2 * inputs + outputs * (1 + inputs))

    def independent_layout(self, rules: int) -> Layout:
        numbers: Ints = np.tile(np.arange(rules)[:, None], self.rows.shape[1])
        return Layout.of(numbers, self.targets.shape[1])

    def error(self, model: GaussianTsk) -> float:
        """The RMSE in the targets' own units, on an even sample of the rows."""
        thinning = min(8, 1 + model.rule_count // 64)  # or watching would cost more than training
        powers, targets = (part[::thinning] for part in self._watched)
        scale = self.target_scaling.scale
        relative = scale / scale.max()
        return rmse(predictions(model, powers) * relative, targets * relative) * float(scale.max())

    def result(self, model: GaussianTsk, first: GaussianTsk) -> Fit:
        """What a trainer returns, having gone from the first model to this one."""
        return Fit(self._system(model), self._start or self._system(first), tuple(self.notes))

    def _scaling_of(self, inputs: Floats) -> Scaling:
        if self._projection and not self._start:
            return Scaling.none(inputs.shape[1])  # the components are not whitened
        return Scaling.standard(inputs)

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
            return retrained(self._start, model, domains)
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
        centers[:, self._live], sigmas[:, self._live] = model.centers, model.sigmas
        coefficients[..., [True, *self._live]] = model.coefficients
        return GaussianTsk(centers, sigmas, coefficients)


def _regression_data(task: Task) -> Dataset:
    data = task.data
    if data is None:
        raise LearningError(
            "gradient training needs a table, and cannot follow a loss function",
            hint='use method="ga"',
        )
    if data.labels:
        raise LearningError(
            f"the target {data.target_names[0]!r} holds classes, and a TSK system gives numbers",
            hint="use --method nefclass or nefclass-m",
        )
    if not varies(data.inputs).any():
        raise LearningError(
            "every row has the same inputs, so there is nothing to learn from",
            hint="supply rows that differ",
        )
    return aligned(data, task.start) if task.start else data
