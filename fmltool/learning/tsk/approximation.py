"""A Gaussian TSK system that approximates any other, so that arrays can hold it."""

from dataclasses import dataclass, replace

import numpy as np

from fmltool.engine import Engine
from fmltool.errors import ConversionError
from fmltool.formats.trained.gaussian_tsk import obstacles
from fmltool.learning.methods import TskOptions
from fmltool.learning.scores import rmse
from fmltool.learning.task import Dataset, Task
from fmltool.learning.tsk import auto
from fmltool.model import FuzzySystem, FuzzyVariable, classes_of
from fmltool.model.sampling import sample_inputs

_TRAINING_POINTS, _FRESH_POINTS = 20_000, 5000


@dataclass(frozen=True)
class Approximation:
    """The errors are for each output, on points that the fit has not seen."""

    system: FuzzySystem
    notes: tuple[str, ...]
    rmse: dict[str, float]
    largest_error: dict[str, float]


def approximate(system: FuzzySystem, *, rules: int | None = None, seed: int = 0) -> Approximation:
    """Fit at most so many rules (32 by default) to the outputs all over the inputs' domains."""
    options = TskOptions(rules=rules)
    bare = replace(system, projection=None)  # a projection is exact as it is, and is put back
    engine = Engine(bare)
    if not any(obstacles(system)) and len(system.rules) <= (rules or len(system.rules)):
        zeros = dict.fromkeys(system.output_names, 0.0)
        note = "the system is a Gaussian TSK one already, so nothing was fitted"
        return Approximation(system, (note,), zeros, zeros)
    for output in system.outputs:
        if classes_of(output):
            message = f"{output.name!r} is a class, and a TSK system gives only numbers"
            raise ConversionError(message, file=system.file)
    random = np.random.default_rng(seed)
    training = _examples(engine, _TRAINING_POINTS, random)
    fitted = auto.fit(Task(training, seed=seed), options).system
    fresh = _examples(engine, _FRESH_POINTS, random)
    predicted = Engine(fitted).evaluate(fresh.inputs).values
    errors, largest = {}, {}
    notes = [f"approximated by {len(fitted.rules)} Gaussian TSK rules"]
    for name, found, right in zip(engine.outputs, predicted, fresh.targets.T, strict=True):
        errors[name], largest[name] = rmse(found, right), float(np.abs(found - right).max())
        notes.append(
            f"on {len(fresh):,} fresh points, {name!r} has an RMSE of {errors[name]:.3g} and a "
            f"largest error of {largest[name]:.3g}; it runs from {right.min():.4g} to "
            f"{right.max():.4g}"
        )
    return Approximation(_with_metadata_of(system, fitted), tuple(notes), errors, largest)


def _examples(engine: Engine, count: int, random: np.random.Generator) -> Dataset:
    rows = sample_inputs(engine.system, count, random)
    outputs = engine.evaluate(rows).values.T
    finite = np.isfinite(outputs).all(axis=1)
    if finite.sum() < count // 100:
        raise ConversionError(
            "the system has outputs for hardly any inputs, so there is nothing to fit",
            file=engine.system.file,
            hint="give its outputs default values",
        )
    return Dataset(engine.inputs, engine.outputs, rows[finite], outputs[finite])


def _with_metadata_of(system: FuzzySystem, fitted: FuzzySystem) -> FuzzySystem:
    """The fitted system with the original's name, domains, units and projection."""
    inputs = (
        replace(new, domain=old.span, scale=old.scale)
        for old, new in zip(system.inputs, fitted.inputs, strict=True)
        if isinstance(old, FuzzyVariable) and isinstance(new, FuzzyVariable)
    )
    outputs = (
        replace(new, scale=old.scale)
        for old, new in zip(system.outputs, fitted.outputs, strict=True)
    )
    restored = fitted.with_variables(*inputs, *outputs)
    return replace(restored, name=system.name, projection=system.projection)
