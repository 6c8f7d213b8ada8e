"""Telling when an output is a class, and which class a label means."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np

from fmltool.common.arrays import Floats, Ints
from fmltool.common.text import folded
from fmltool.engine import memberships
from fmltool.errors import InputError
from fmltool.model import (
    AxisVariable,
    Classes,
    FuzzySystem,
    FuzzyVariable,
    Output,
    Singleton,
    TskVariable,
    classes_of,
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
