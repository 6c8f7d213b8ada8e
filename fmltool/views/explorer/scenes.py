"""What the page draws, as values that JSON can hold. All fuzzy logic is done by now."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fmltool.common.arrays import Floats
from fmltool.common.text import counted, finite_or_none, number, percent
from fmltool.engine import Engine
from fmltool.model import AxisVariable, FuzzySystem, FuzzyVariable, Output, classes_of
from fmltool.views import curves
from fmltool.views.description import headline
from fmltool.views.explanation import Explanation, FiredRule, explain, strength_text, weaker_text
from fmltool.views.formatting import method_of, rule_text, unit_of, value_text

Scene = dict[str, Any]

_SURFACE_POINTS = {1: 201, 2: 41}
_MOST_FIRINGS = 20
_MOST_DEGREES = 12
_UNSEEN_BEND = 1e-5  # radians


def system_scene(system: FuzzySystem | None, engine: Engine | None) -> Scene:
    """What stays as it is until the file changes."""
    scene: Scene = {"runs": engine is not None, "palette": curves.PALETTE}
    if system is None:
        return scene | {"title": "", "inputs": [], "outputs": []}
    needed = set(engine.needed if engine else system.input_names)
    ranges = curves.input_ranges(system).items()
    inputs = [_variable(system, name) | {"range": ends} for name, ends in ranges if name in needed]
    outputs = [_variable(system, name) for name in system.output_names]
    return scene | {"title": headline(system), "inputs": inputs, "outputs": outputs}


def terms_scene(system: FuzzySystem, name: str) -> Scene:
    """The curves of one variable. The page asks for them when they come into view."""
    xs, degrees = curves.term_curves(*curves.axis_variables(system, [name]))
    return {"curves": [_points(xs, curve) for curve in degrees]}


def inference_scene(engine: Engine, values: Mapping[str, float]) -> Scene:
    rows, explanation = engine.rows_of(values), explain(engine, values, quiet=True)
    return {
        "degrees": {name: _strongest(terms) for name, terms in explanation.degrees.items()},
        "outputs": [_output(engine, rows, explanation, each) for each in engine.system.outputs],
    }


def surface_scene(
    engine: Engine, values: Mapping[str, float], over: Sequence[str], output: str
) -> Scene:
    curves.check_names(over, engine.inputs, "an input")
    curves.check_names([output], engine.outputs, "an output")
    all_ranges = curves.input_ranges(engine.system)
    ranges = {name: all_ranges[name] for name in over}
    sweep = curves.surface(engine, ranges, values, _SURFACE_POINTS[len(ranges)])
    heights = np.where(sweep.unfired[output], np.nan, sweep.values[output])
    return {"rows": [list(map(finite_or_none, row)) for row in np.atleast_2d(heights).tolist()]}


def _variable(system: FuzzySystem, name: str) -> Scene:
    variable = system.by_name.get(name)
    scene: Scene = {"name": name, "unit": unit_of(variable), "terms": []}
    if isinstance(variable, AxisVariable):
        classes = classes_of(variable)
        scene["terms"] = classes.labels if classes else [term.name for term in variable.terms]
        scene |= {"range": curves.visible_range(variable), "classes": classes is not None}
    return scene


def _points(xs: Floats, ys: Floats) -> list[list[float]]:
    """A curve without the points in the middle of its straight parts."""
    ys = np.nan_to_num(ys)
    directions = np.arctan2(np.diff(ys), np.diff(xs) / (xs[-1] - xs[0]))
    bending = np.abs(np.diff(directions)) > _UNSEEN_BEND
    points: list[list[float]] = np.column_stack([xs, ys.round(4)])[[True, *bending, True]].tolist()
    return points


def _strongest(degrees: Mapping[str, float]) -> list[tuple[int, float]]:
    """The place and degree of each term or, if there are many, of the strongest."""
    ranked = sorted(enumerate(degrees.values()), key=lambda term: -term[1])
    return sorted(ranked[:_MOST_DEGREES])


def _output(engine: Engine, rows: Floats, explanation: Explanation, output: Output) -> Scene:
    firings, value = explanation.firings[output.name], explanation.outputs[output.name]
    shown, rest = firings[:_MOST_FIRINGS], firings[_MOST_FIRINGS:]
    fired = counted(explanation.rule_count(output.name), "rule")
    scene: Scene = {
        "value": finite_or_none(value),
        "text": value_text(value),
        "method": f"{method_of(output)} of {fired}" if firings else "no rule fires",
        "firings": [_firing(firing, output) for firing in shown],
        "remarks": [] if firings else explanation.why_unfired(output.name),
    }
    if rest:
        scene["remarks"] = [weaker_text(rest)]
    if isinstance(output, FuzzyVariable):
        ys, total, parts = curves.output_curves(engine, rows, output)
        scene["total"] = _points(ys, total)
        scene["tops"] = curves.singleton_tops(output, ys, total).tolist()
        scene["parts"] = [(term, _points(ys, part)) for term, part in parts]
    return scene


def _firing(firing: FiredRule, output: Output) -> Scene:
    proposal = "" if firing.proposal is None else f" → {number(firing.proposal, 4)}"
    return {
        "label": firing.label,
        "text": rule_text(firing.rule) + proposal,
        "term": output.term_index[firing.conclusion.term],
        "strength": firing.strength,
        "share": firing.share,
        "proposal": finite_or_none(firing.proposal),
        "strengthText": strength_text(firing),
        "shareText": percent(firing.share),
    }
