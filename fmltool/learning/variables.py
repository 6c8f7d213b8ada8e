"""The variables of learned systems: names and numbers that are easy to read, and class outputs."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.common.text import folded
from fmltool.engine import memberships
from fmltool.errors import InputError
from fmltool.model import (
    AxisVariable,
    Classes,
    Defuzzifier,
    FuzzySystem,
    FuzzyVariable,
    Interval,
    Output,
    Singleton,
    SNorm,
    Term,
    TskVariable,
    classes_of,
)

_IRREGULAR = {1: ("any",), 4: ("low", "medium", "high", "very_high")}
_GRADES_OF_LOW = {
    1: ("low",),
    2: ("very_low", "low"),
    3: ("very_low", "low", "fairly_low"),
    4: ("extremely_low", "very_low", "low", "fairly_low"),
    5: ("extremely_low", "very_low", "low", "fairly_low", "slightly_low"),
}


def term_names(count: int) -> tuple[str, ...]:
    """Names for so many terms from left to right: low, medium, high and their grades."""
    if count in _IRREGULAR:
        return _IRREGULAR[count]
    if count // 2 not in _GRADES_OF_LOW:
        return tuple(f"level_{number + 1}" for number in range(count))
    lows = _GRADES_OF_LOW[count // 2]
    highs = (name.replace("low", "high") for name in reversed(lows))
    return (*lows, *["medium"] * (count % 2), *highs)


def domain_of(values: Floats, margin: float = 0.0) -> Interval:
    """An interval with short ends that holds the values and `margin` of their range each side."""
    low, high = float(values.min()), float(values.max())
    return round_outwards(low - margin * (high - low), high + margin * (high - low))


def decimals_for(scale: float, digits: int = 3) -> int:
    """The decimal places at which a quantity of this size shows so many significant digits."""
    return digits - 1 - math.floor(math.log10(scale)) if 0 < scale < math.inf else digits


def shorten(value: float, scale: float, digits: int = 3) -> float:
    """Round a value to the precision at which `scale` has so many significant digits."""
    return round(float(value), decimals_for(scale, digits)) + 0.0  # adding 0 turns -0 into 0


def round_outwards(low: float, high: float, digits: int = 3) -> Interval:
    """A slightly wider interval with short ends. A single point gets some margin on both sides."""
    if low == high:
        margin = abs(low) / 2 or 1.0
        low, high = low - margin, high + margin
    width = high - low
    step = 10.0 ** -decimals_for(width, digits)
    left, right = shorten(low, width, digits), shorten(high, width, digits)
    return (
        left if left <= low else shorten(left - step, width, digits),
        right if right >= high else shorten(right + step, width, digits),
    )


def labels_of(output: Output) -> tuple[str, ...]:
    """The labels of a class output; of any other, the names of its terms."""
    classes = classes_of(output)
    return classes.labels if classes else tuple(term.name for term in output.terms)


def output_named(system: FuzzySystem, name: str) -> Output:
    return system.outputs[system.output_names.index(name)]


def marked_as_classes(system: FuzzySystem, names: Collection[str]) -> FuzzySystem:
    """Those of these outputs that consist of singletons become classes, named after their terms."""
    marked = [
        replace(output, classes=Classes(labels_of(output)))
        for output in system.outputs
        if output.name in names and isinstance(output, FuzzyVariable) and not output.classes
        if all(isinstance(term.shape, Singleton) for term in output.terms)
    ]
    return system.with_variables(*marked) if marked else system


def with_marks_of(system: FuzzySystem, original: FuzzySystem) -> FuzzySystem:
    """Undo `marked_as_classes`, so that a user's file gains nothing that it did not have."""
    plain = {output.name for output in original.outputs if not classes_of(output)}
    fuzzy = [output for output in system.outputs if isinstance(output, FuzzyVariable)]
    unmarked = [replace(v, classes=None) for v in fuzzy if v.classes and v.name in plain]
    return system.with_variables(*unmarked) if unmarked else system


def with_threshold(system: FuzzySystem, threshold: float | None) -> FuzzySystem:
    """The system with another threshold for all its class outputs."""
    if threshold is None:
        return system
    fuzzy = [output for output in system.outputs if isinstance(output, FuzzyVariable)]
    changed = [
        replace(v, classes=replace(v.classes, threshold=threshold)) for v in fuzzy if v.classes
    ]
    if not changed:
        raise InputError("is not a classifier, so it takes no threshold", file=system.file)
    return system.with_variables(*changed)


def spelled_as(known: Sequence[str], labels: Iterable[str]) -> dict[str, str]:
    """For each label, the known one that it means: itself, or one that is written differently.

    " Apple" can mean "apple" and "2.0" can mean "2", as long as only one known label is so near.
    """
    near: dict[str | float, list[str]] = {}
    for label in known:
        near.setdefault(_canonical(label), []).append(label)
    exact = set(known)
    options = {
        label: [label] if label in exact else near.get(_canonical(label)) for label in labels
    }
    return {label: found[0] for label, found in options.items() if found and len(found) == 1}


def _canonical(label: str) -> str | float:
    try:
        return float(label)
    except ValueError:
        return folded(label)


def term_centres(output: Output) -> Floats:
    """The value that best stands for each term of an output that is not marked as a class."""
    if isinstance(output, TskVariable):
        return np.array([term.values[0] for term in output.terms])
    xs = np.linspace(*output.span, 1001)
    degrees = memberships(output, xs)
    tops = degrees == degrees.max(axis=1, keepdims=True)
    centres: Floats = tops @ xs / tops.sum(axis=1)
    return centres


def nearest_terms(output: Output, values: Floats) -> Ints:
    """The term that each value belongs to most or, where it belongs to none, lies nearest to."""
    nearest: Ints = np.abs(term_centres(output)[:, None] - values).argmin(axis=0)
    if not isinstance(output, AxisVariable):
        return nearest
    degrees = memberships(output, np.nan_to_num(values))
    return np.where(degrees.max(axis=0) > 0, degrees.argmax(axis=0), nearest)


def with_units(system: FuzzySystem, units: Mapping[str, str]) -> FuzzySystem:
    named = (v for v in system.variables if isinstance(v, AxisVariable | TskVariable))
    return system.with_variables(
        *(replace(v, scale=units[v.name]) for v in named if v.name in units)
    )


def class_output(name: str, classes: Classes, accumulation: SNorm) -> FuzzyVariable:
    """A singleton for each class, at 1, 2, 3, …, so that other tools give the class's number."""
    places = enumerate(classes.labels, 1)
    return FuzzyVariable(
        name,
        tuple(Term(label, Singleton(float(place))) for place, label in places),
        domain=(0.0, len(classes.labels) + 1.0),
        is_output=True,
        accumulation=accumulation,
        defuzzifier=Defuzzifier.LM,
        classes=classes,
    )
