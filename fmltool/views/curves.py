"""What there is to draw, as points from the engine. The plots and the explorer share it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fmltool import model
from fmltool.common.arrays import Bools, Floats
from fmltool.common.text import number
from fmltool.engine import Engine, Flag, memberships
from fmltool.errors import InputError, near_or_listed
from fmltool.model import AxisVariable
from fmltool.views.formatting import categories_of, encoding_of, input_text, unused_names

# The colours of Okabe and Ito, which colour-blind readers can tell apart; grey stands for yellow,
# which is hard to see on white.
PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#666666")

HUGE = 1e30
"""Numbers beyond this stand for infinity, and have no place on an axis."""

_EVEN_POINTS = 201
_POINTS_A_CURVE = 41
_MOST_REFINED_CURVES = 30
_PLACEHOLDER_RATIO = 1000


@dataclass(frozen=True)
class Surface:
    """The outputs on a grid over one or two inputs. The last axis of a grid is the first input."""

    over: tuple[str, ...]
    axes: tuple[Floats, ...]
    values: dict[str, Floats]
    """A class is the index of its label, and NaN where it is unrecognised."""
    unfired: dict[str, Bools]
    """Where no rule fires for an output."""
    probabilities: dict[str, dict[str, Floats]]
    """Of each class, for the outputs that have them."""


def visible_range(variable: model.Input | AxisVariable) -> model.Interval:
    """The part of a variable's axis that is drawn."""
    if isinstance(variable, model.DataCloud):
        left, right = min(variable.data, default=0.0), max(variable.data, default=0.0)
        margin = (right - left) / 4 or 1.0
        return left - margin, right + margin
    left, right = variable.span
    ends = [end for shape in variable.plain_shapes for end in shape.extent]
    ends = [end for end in (*ends, *corners(variable).tolist()) if abs(end) < HUGE]
    left, right = max(left, -HUGE), min(right, HUGE)
    first, last = min(ends, default=left), max(ends, default=right)
    # Some tools write the range of a float as the domain, in which no term could be seen.
    if 0 < (last - first) * _PLACEHOLDER_RATIO < right - left and left < last and first < right:
        return first, last
    return (left, right) if left < right else variable.span


def corners(variable: AxisVariable) -> Floats:
    return np.array([position for shape in variable.plain_shapes for position in shape.positions])


def sample_axis(variable: AxisVariable, interval: model.Interval | None = None) -> Floats:
    """Points that show every corner, jump and narrow peak of the variable's terms."""
    left, right = interval or visible_range(variable)
    knots = corners(variable)
    beside = np.maximum(np.abs(np.spacing(knots)), (right - left) * 1e-12)
    curved = [shape for shape in variable.plain_shapes if not shape.straight]
    narrowest = sorted(curved, key=lambda shape: np.ptp(shape.extent))[:_MOST_REFINED_CURVES]
    fine = [np.linspace(*shape.extent, _POINTS_A_CURVE) for shape in narrowest]
    even = np.linspace(left, right, _EVEN_POINTS)
    xs = np.unique(np.concatenate([even, knots - beside, knots, knots + beside, *fine]))
    return xs[(left <= xs) & (xs <= right)]


def term_curves(variable: AxisVariable) -> tuple[Floats, Floats]:
    """Points of the axis, and the degree of each term at them."""
    xs = sample_axis(variable)
    return xs, memberships(variable, xs)


def category_axis(variable: model.Input | AxisVariable) -> Floats:
    """The numbers of a category's labels, after 0 if that is what a blank counts as."""
    encoding = encoding_of(variable)
    first = 0.0 if encoding and encoding.fill == 0 and encoding.part != model.Part.ENTRY else 1.0
    return np.arange(first, len(categories_of(variable)) + 1)


def terms_in_words(variable: AxisVariable) -> list[str]:
    """Where each term holds, in the variable's own numbers or labels; "" if that is not simple."""
    if categories_of(variable):
        codes = category_axis(variable)
        labels = [input_text(variable, code) for code in codes]
        return [_holding(labels, curve) for curve in memberships(variable, codes)]
    xs, degrees = term_curves(variable)
    pairs = zip(variable.terms, degrees, strict=True)
    return [_in_words(xs, curve, term.endless) for term, curve in pairs]


def _holding(labels: Sequence[str], degrees: Floats) -> str:
    """The labels of a term, then those that it holds in part, with their degrees."""
    ranked = sorted(zip(labels, degrees, strict=True), key=lambda pair: -pair[1])
    return ", ".join(x if y == 1 else f"{x} ({number(y, 3)})" for x, y in ranked if y) or "no label"


def _in_words(xs: Floats, curve: Floats, endless: bool) -> str:
    level, how, digits = (0.5, "over half", 3) if endless else (0.0, "partly", 6)
    top, some = np.flatnonzero(curve >= 1 - 1e-14), np.flatnonzero(curve > level)
    if not len(top) or np.ptp(top) >= len(top) or np.ptp(some) >= len(some):
        return ""

    def text(x: float) -> str:
        """The samples lie just beside the corners; rounding gives back the corner itself."""
        return number(round(x, 9 - int(np.log10(np.ptp(xs)))), max(digits, resolving))

    def border(inner: int, outer: int) -> str:
        if not 0 <= outer < len(xs):
            return ""
        return text(np.interp(level, curve[[outer, inner]], xs[[outer, inner]]))

    resolving = 3 + int(np.log10(np.abs(xs).max() / np.ptp(xs)))  # for years, and the like
    low, high = text(xs[top[0]]), text(xs[top[-1]])
    core = {
        (True, True): "everywhere",
        (True, False): f"{high} or less",
        (False, True): f"{low} or more",
        (False, False): f"{low} to {high}",
    }[top[0] == 0, top[-1] == len(xs) - 1]
    core = f"at {low}" if low == high else core
    start, end = border(some[0], some[0] - 1), border(some[-1], some[-1] + 1)
    if start in ("", low) and end in ("", high):
        return core
    reach = f"from {start}" + f" to {end}" * bool(end) if start else f"up to {end}"
    return f"{core}, {how} {reach}"


def output_curves(
    engine: Engine, rows: Floats, output: model.FuzzyVariable
) -> tuple[Floats, Floats, list[tuple[int, Floats]]]:
    """For one row: points of the axis, the accumulated set, and its parts by their term's place."""
    ys = sample_axis(output)
    if output.classes:  # shares stay visible, however small the strengths
        shares = engine.class_scores(rows)[output.name].values()
        spikes = memberships(output, ys) * np.array(list(shares))
        return ys, spikes.sum(axis=0), list(enumerate(spikes))
    sets = engine.output_set(rows[0], output.name, ys)
    return ys, sets.total, [(output.term_index[c.term], part) for c, part in sets.parts.items()]


def singleton_tops(variable: AxisVariable, ys: Floats, total: Floats) -> Floats:
    """(position, height) of each singleton that fires: as a mere line it is easily missed."""
    singletons = memberships(variable, ys)[[term.is_singleton for term in variable.terms]]
    return np.column_stack([ys, total])[singletons.any(axis=0) & (total > 0)]


def peak(xs: Floats, degrees: Floats) -> float:
    """The middle of a curve's first highest plateau, where its name belongs."""
    highest = np.append(degrees >= degrees.max() - 1e-9, False)
    first = int(highest.argmax())
    last = first + int(highest[first:].argmin()) - 1
    return float(xs[first] + xs[last]) / 2


def input_ranges(system: model.FuzzySystem) -> dict[str, model.Interval]:
    """A range for each number that the engine takes."""
    ranges = {variable.name: visible_range(variable) for variable in system.inputs}
    if not system.projection:
        return ranges
    # Columns have no domains: take the box around the smallest values that span the inputs'.
    components = system.projection.components
    inverse = np.linalg.pinv(np.array([component.weights for component in components]))
    ends = np.array([np.subtract(ranges[each.variable], each.offset) for each in components])
    middles = inverse @ ends.mean(axis=1)
    radii = np.linalg.norm(inverse * np.ptp(ends, axis=1) / 2, axis=1)
    radii[radii == 0] = 1.0
    lows, highs = (middles - radii).tolist(), (middles + radii).tolist()
    return dict(zip(system.encoded_names, zip(lows, highs, strict=True), strict=True))


def surface(
    engine: Engine,
    ranges: Mapping[str, model.Interval],
    held: Mapping[str, float],
    points: int,
) -> Surface:
    """Sweep the inputs in `ranges`, a category by its labels, with the others `held`."""
    counts = {name: len(encoding.labels) for name, encoding in engine.system.encodings.items()}
    axes = tuple(
        np.arange(1.0, counts[name] + 1) if counts.get(name) else np.linspace(*interval, points)
        for name, interval in ranges.items()
    )
    grids = np.meshgrid(*axes)
    shape = grids[0].shape
    rows = np.repeat(engine.rows_of(held), grids[0].size, axis=0)
    for name, grid in zip(ranges, grids, strict=True):
        rows[:, engine.inputs.index(name)] = grid.ravel()
    evaluation = engine.evaluate(rows)
    flagged = evaluation.flagged(Flag.NO_RULE_FIRES)
    answers = engine.named(evaluation)
    values, unfired, probabilities = {}, {}, {}
    for output in engine.system.outputs:
        heights = answers[output.name]
        if classes := model.classes_of(output):
            places = {label: place for place, label in enumerate(classes.labels)}
            heights = np.array([places.get(label, np.nan) for label in heights], dtype=float)
            if classes.gain:
                scores = engine.class_scores(rows)[output.name].items()
                probabilities[output.name] = {label: p.reshape(shape) for label, p in scores}
        is_default = np.isclose(heights, output.default, rtol=0, atol=0, equal_nan=True)
        missing = np.isnan(heights) if classes else flagged & is_default
        heights = np.where(np.abs(heights) < HUGE, heights, np.nan)
        values[output.name], unfired[output.name] = heights.reshape(shape), missing.reshape(shape)
    return Surface(tuple(ranges), axes, values, unfired, probabilities)


def axis_variables(system: model.FuzzySystem, names: Sequence[str] = ()) -> list[AxisVariable]:
    """The named variables, or all that have membership functions."""
    drawable = {v.name: v for v in system.axis_variables}
    check_names(names, list(drawable), "a variable with membership functions")
    unused = unused_names(system)
    return [drawable[name] for name in names or [n for n in drawable if n not in unused]]


def check_names(names: Sequence[str], known: Sequence[str], kind: str, owner: str = "") -> None:
    for name in names:
        if name not in known:
            message = f"{name!r} is not {kind} of {owner or 'the system'}"
            raise InputError(message, hint=near_or_listed(name, known))
