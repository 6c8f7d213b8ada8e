"""From a decoded model to a named system that has been shown to give the same outputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.common.scaling import Scaling
from fmltool.common.text import UniqueNames, listed
from fmltool.engine import Engine, quick_start
from fmltool.errors import ConversionError, FormatError
from fmltool.formats.registry import Imported
from fmltool.formats.trained.gaussian import GaussianTsk
from fmltool.formats.trained.systems import MOST_COEFFICIENTS, MOST_RULES, domains_of, system_of
from fmltool.formats.trained.training_data import TrainingData, complete_rows
from fmltool.formats.verify import POINTS, Difference, output_difference, sample_points
from fmltool.model import FuzzySystem

_TOLERANCE = 1e-6
"""Folding a scaling in rounds the centres, which narrow Gaussians magnify."""
_MOST_CHECKED = 10_000_000  # points × coefficients


@dataclass(frozen=True)
class Decoded:
    """A model in the common form, with whatever else its file says."""

    model: GaussianTsk
    original: Callable[[Floats], Floats] | None = None
    """The outputs by the file's own formula, where that is not the common one."""
    input_names: tuple[str, ...] | None = None
    output_names: tuple[str, ...] | None = None
    domains: Floats | None = None
    notes: tuple[str, ...] = ()


def check_model_size(rules: int, inputs: int, outputs: int) -> None:
    if rules > MOST_RULES or rules * (1 + inputs) * outputs > MOST_COEFFICIENTS:
        raise FormatError(
            f"has {rules:,} rules, {inputs:,} inputs and {outputs:,} outputs; the limits are "
            f"{MOST_RULES:,} rules and {MOST_COEFFICIENTS:,} coefficients"
        )


def plain_names(model: GaussianTsk) -> tuple[list[str], list[str]]:
    """What the inputs and the outputs are called when a file has no names."""
    outputs = [f"y{number + 1}" for number in range(model.output_count)]
    inputs = [f"x{number + 1}" for number in range(model.input_count)]
    return inputs, outputs if len(outputs) > 1 else ["y"]


def renaming(system: FuzzySystem, model: GaussianTsk) -> dict[str, str]:
    """The names that a system's variables get in a file that has none."""
    inputs, outputs = plain_names(model)
    pairs = zip(system.column_names, inputs + outputs, strict=True)
    return {old: new for old, new in pairs if old != new}


def lost_names(system: FuzzySystem) -> str:
    return (
        f"the file holds no names or domains: it takes {listed(system.input_names, 12)} in this "
        f"order, and gives {listed(system.output_names, 12)}"
    )


@np.errstate(all="ignore")  # numbers that overflow fail the check
def imported(decoded: Decoded, training: TrainingData) -> Imported:
    """Name the model, fold its scaling in, and compare the system with the file."""
    plain_inputs, plain_outputs = plain_names(decoded.model)
    inputs, outputs = decoded.input_names or plain_inputs, decoded.output_names or plain_outputs
    named = list(inputs) != plain_inputs, list(outputs) != plain_outputs
    columns, targets = training.columns(inputs, outputs, *named)
    scalings = (
        training.scaling_of("scaling", columns, len(inputs)),
        training.scaling_of("target_scaling", targets, len(outputs)),
    )
    model = decoded.model.unscaled(*scalings)
    if columns:
        domains = domains_of(complete_rows(columns))
    elif decoded.domains is not None:
        domains = np.sort(scalings[0].undo(decoded.domains.T).T)
    else:
        reach = 3 * model.sigmas
        domains = domains_of(np.vstack([model.centers - reach, model.centers + reach]))
    if not (model.is_sound() and np.isfinite(np.ptp(domains, axis=1)).all()):
        raise ConversionError("the model's numbers are too large or too small to compute with")
    inputs = list(columns or inputs)
    names = UniqueNames(inputs)
    system = system_of(model, inputs, [names.claim(name) for name in targets or outputs], domains)
    difference = _compare(system, decoded, *scalings)
    if difference.exceeds(_TOLERANCE):
        raise ConversionError(
            f"the converted system does not give the model's outputs ({difference})",
            hint="check the model for extreme widths or coefficients",
        )
    checks = [f"against the trained model's own formula, the {difference}"]
    if columns:
        checks.insert(0, f"from the table: {_roles(inputs, list(targets))}")
    return Imported(system, decoded.notes, tuple(checks))


def _compare(
    system: FuzzySystem, decoded: Decoded, inputs: Scaling, outputs: Scaling
) -> Difference:
    count = min(POINTS, _MOST_CHECKED // decoded.model.coefficients.size)
    rows = sample_points(system, count, np.random.default_rng(0))
    wanted = outputs.undo((decoded.original or decoded.model.predict)(inputs.apply(rows)))
    with quick_start():
        found = Engine(system).evaluate(rows, threads=1).values
    differences = list(map(output_difference, system.outputs, wanted.T, found))
    if not np.isfinite(wanted).all():
        return replace(differences[0], share=np.inf, absolute=np.inf)
    return max(differences, key=lambda difference: difference.share)


def _roles(inputs: Sequence[str], targets: Sequence[str]) -> str:
    outputs = f"; the outputs {listed(targets, 12)}" if targets else ""
    return f"the inputs are {listed(inputs, 12)}{outputs}"
