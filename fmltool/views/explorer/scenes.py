"""What the page draws, as values that JSON can hold. All fuzzy logic is done by now."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fmltool import model
from fmltool.common.arrays import Floats
from fmltool.common.text import UNRECOGNISED, number, percent
from fmltool.engine import Engine, Flag
from fmltool.formats.rule_text import holder_of
from fmltool.model import AxisVariable, Clause, FuzzySystem, FuzzyVariable, Interval, Role
from fmltool.model.encoding import PART_LABELS
from fmltool.model.operators import METHOD_KEYWORDS
from fmltool.model.rules import RulePrinter
from fmltool.views import curves, formatting
from fmltool.views.explanation import Explanation, explain

if TYPE_CHECKING:
    from fmltool.learning.plan import Result
    from fmltool.learning.scores import Score

Scene = dict[str, Any]

SHAPES = {re.sub(r"\B(?=[A-Z])", " ", each.__name__).lower(): each for each in model.SHAPES}
_KINDS: dict[type, str] = {model.PointSet: "point set"} | {v: k for k, v in SHAPES.items()}
_SURFACE_POINTS = {1: 201, 2: 41}
_MOST_FIRINGS, _MOST_DOTS, _MOST_FINDINGS, _MOST_CLASSES = 20, 1000, 500, 12
_UNSEEN_BEND = 1e-5  # radians


def by_part(system: FuzzySystem) -> FuzzySystem:
    """The system with each derived input, such as a date's weekday, as an input of its own."""
    plain = {
        name: model.Encoding(old.labels or PART_LABELS.get(old.part, ()), old.fill)
        for name, old in system.encodings.items()
    }
    return system.with_encodings(plain) if plain else system


def lenient(system: FuzzySystem) -> model.Outside:
    """The page marks an input outside its domain, and does not refuse it."""
    return "hold" if not system.outside or system.outside == "refuse" else system.outside


# The viewer


def system_scene(system: FuzzySystem) -> Scene:
    """What stays as it is until the system changes."""
    used = {variable.name for variable in formatting.used_variables(system)}
    read = {clause.variable for rule in system.rules for clause in rule.conditions}
    encodings, inputs = by_part(system).encodings, []
    for name, ends in curves.input_ranges(system).items():
        scene = _variable(system, name) | {"range": ends}
        scene["used"] = bool(system.projection) or name in used
        if encoding := encodings.get(name):
            scene |= {"labels": encoding.labels or None, "fill": encoding.fill}
            if system.encodings[name].part == model.Part.ENTRY and system.column_of(name) in used:
                scene["follows"] = system.column_of(name)
        inputs.append(scene)
    outputs = [
        _variable(system, each.name)
        | {"method": formatting.method_of(each), "read": each.name in read}
        for each in system.outputs
    ]
    return {"title": formatting.title_of(system), "inputs": inputs, "outputs": outputs}


def _variable(system: FuzzySystem, name: str) -> Scene:
    variable = system.by_name.get(name)
    terms = list(variable.term_index) if variable else []
    scene: Scene = {"name": name, "unit": formatting.unit_of(variable), "terms": terms}
    if isinstance(variable, AxisVariable):
        scene |= {"range": curves.visible_range(variable), "domain": variable.domain}
        if classes := model.classes_of(variable):
            scene |= {"terms": classes.labels, "classes": True, "probabilities": classes.gain > 0}
    return scene


def term_lines(system: FuzzySystem, name: str, frame: FuzzySystem | None = None) -> list[str]:
    """The curves of a variable, on its axis in `frame`."""
    (variable,), (framing,) = (curves.axis_variables(s, [name]) for s in (system, frame or system))
    xs, degrees = curves.term_curves(variable)
    return [_line(xs, curve, curves.visible_range(framing)) for curve in degrees]


def _line(xs: Floats, ys: Floats, ends: Interval) -> str:
    """An SVG polyline in a square of 100, without the points inside its straight parts."""
    xs, ys = 100 * (xs - ends[0]) / (ends[1] - ends[0]), 100 - 100 * np.nan_to_num(ys)
    bending = np.abs(np.diff(np.arctan2(np.diff(ys), np.diff(xs)))) > _UNSEEN_BEND
    points = np.column_stack([xs.round(2), ys.round(1)])[[True, *bending, True]].tolist()
    return " ".join(dict.fromkeys(f"{x:g},{y:g}" for x, y in points))


def view_scene(engine: Engine, values: Scene, surface: Scene | None, traced: bool) -> Scene:
    """One inference and, if asked for, a surface through it. Unless `traced`, only its outputs."""
    system, rows = engine.system, engine.encode(values).numbers
    evaluation = engine.evaluate(rows)
    outputs = [{"value": y.item()} for y in engine.named(evaluation).values()]
    outside = bool(evaluation.flags[0] & engine.reported & Flag.OUTSIDE)
    scene: Scene = {"outputs": outputs, "outside": outside}
    if traced:
        explanation = explain(engine, values, quiet=True)
        for each, output in zip(outputs, system.outputs, strict=True):
            each |= _output(engine, rows, explanation, output)
        scene["degrees"] = [
            (name, [degrees.get(term) for term in system.by_name[name].term_index])
            for name, degrees in explanation.degrees.items()
        ]
    if surface:
        over, name = surface["over"], surface["output"]
        ranges = {each: curves.input_ranges(system)[each] for each in over}
        held = dict(zip(engine.inputs, engine.encode(surface["held"]).numbers[0], strict=True))
        sweep = curves.surface(engine, ranges, held, _SURFACE_POINTS[len(over)])
        heights = np.where(sweep.unfired[name], np.nan, sweep.values[name])
        heights = sweep.probabilities[name][surface["label"]] if "label" in surface else heights
        scene["surface"] = np.atleast_2d(heights).tolist()
    return scene


def _output(engine: Engine, rows: Floats, explanation: Explanation, output: model.Output) -> Scene:
    firings = explanation.firings[output.name]
    scene: Scene = {
        "count": explanation.rule_count(output.name),
        "firings": [
            {
                "rule": each.rule_index,
                "label": each.label,
                "text": formatting.sentence(engine.system, each.rule),
                "term": output.term_index[each.conclusion.term],
                **{key: getattr(each, key) for key in ("strength", "share", "proposal")},
            }
            for each in firings[:_MOST_FIRINGS]
        ],
        "remarks": [] if firings else explanation.why_unfired(output.name),
    }
    if output.name in explanation.scores:
        scene["scores"] = list(explanation.scores[output.name].values())
    elif isinstance(output, FuzzyVariable):
        ys, total, parts = curves.output_curves(engine, rows, output)
        ends, top = curves.visible_range(output), max(1, total.max())  # a sum may rise above 1
        scene["total"] = _line(ys, total / top, ends)
        scene["tops"] = (curves.singleton_tops(output, ys, total) / [1, top]).tolist()
        scene["parts"] = [(term, _line(ys, part / top, ends)) for term, part in parts]
    return scene


# The designer


def design_scene(system: FuzzySystem) -> Scene:
    """All that can be edited."""
    bases = system.rule_bases or (model.RuleBase(()),)
    methods = {}
    for connector in model.Connector:
        key, pairs = f"{connector}_method", system.bases_and_rules
        used = {base.method_of(rule) for base, rule in pairs if rule.connector == connector}
        methods[key] = used or {getattr(base, key) for base in bases}
    methods["activation"] = {base.activation for base in bases}
    printer = RulePrinter(clause=lambda clause: _clause_text(system, clause))
    return {
        "variables": [_editable(system, each) for each in (*system.inputs, *system.outputs)],
        "rules": [_rule(rule, printer) for rule in system.rules],
        "methods": {key: used.pop() if len(used) == 1 else None for key, used in methods.items()},
        "choices": {key: list(words) for key, words in METHOD_KEYWORDS.items()},
        "hedges": [hedge.replace("_", " ") for hedge in model.Modifier],
    }


def _editable(system: FuzzySystem, variable: model.Input | model.Output) -> Scene:
    shapes = list(_KINDS.values()) if isinstance(variable, AxisVariable) else []
    if isinstance(variable, model.TsukamotoVariable):
        shapes = [kind for kind, shape in SHAPES.items() if shape.inverse]
    return _variable(system, variable.name) | {
        "output": variable.is_output,
        "default": getattr(variable, "default", None),
        "methods": {
            key: getattr(variable, key) for key in METHOD_KEYWORDS if hasattr(variable, key)
        },
        "labels": formatting.categories_of(variable) or None,
        "shapes": ["constant", "linear"] if isinstance(variable, model.TskVariable) else shapes,
        "terms": [{"name": term.name} | _term(system, term) for term in variable.terms],
    }


def _term(system: FuzzySystem, term: model.Term | model.TskTerm) -> Scene:
    """A handle moves the number `at` a place. A width counts from the first number."""
    if isinstance(term, model.TskTerm):
        names = ["constant", *(each.name for each in system.inputs if term.order)]
        numbers = [*term.values, *[0.0] * len(names)][: len(names)]
        return {
            "shape": "linear" if term.order else "constant",
            "fields": names,
            "numbers": numbers,
        }
    shape, handles = term.shape, list[Scene]()
    if isinstance(shape, model.PointSet):
        numbers = [each for point in shape.sorted_points for each in point]
        names = [f"{x} {at}" for at in range(1, len(shape.points) + 1) for x in ("x", "degree")]
        handles = [{"at": at, "y": numbers[at + 1]} for at in range(0, len(numbers), 2)]
    elif isinstance(shape, model.Parametric):
        numbers = list(shape.parameters)
        names = [field.name.replace("_", " ") for field in fields(shape)]
        for at, role in enumerate(shape.roles):
            side = (role == Role.WIDTH) * (-1 if shape.open_right else 1)
            y = shape(numbers[0] + side * numbers[at] if side else numbers[at])
            if side or role == Role.POSITION:
                handles.append(
                    {"at": at, "y": shape.corners[at] if shape.corners else y, "side": side}
                )
    else:
        return {"shape": formatting.definition(term, system), "fields": [], "numbers": []}
    handles = [each | {"y": 1 - each["y"]} if term.complement else each for each in handles]
    return {"shape": _KINDS[type(shape)], "fields": names, "numbers": numbers, "handles": handles}


def _rule(rule: model.Rule, printer: RulePrinter) -> Scene:
    scene: Scene = {"name": rule.name, "text": rule.text(printer)}
    if is_cell(rule):
        cell = [(clause.variable, clause.term) for clause in rule.conditions + rule.conclusions]
        scene |= {"cell": cell, "weight": rule.weight}
    return scene


def is_cell(rule: model.Rule) -> bool:
    """Whether a rule can stand in a matrix."""
    plain = not (rule.otherwise or any(c.modifier for c in rule.conditions + rule.conclusions))
    return plain and len(rule.conditions) == 2 and rule.connector == model.Connector.AND


def _clause_text(system: FuzzySystem, clause: Clause, outer: tuple[str, ...] = ()) -> str:
    """A clause as it was typed: FML holds brackets and stacked hedges as aggregated terms."""
    variable = system.by_name.get(clause.variable)
    hedges = (*outer, clause.modifier) if clause.modifier else outer
    if isinstance(variable, model.AggregatedVariable) and holder_of([variable]):
        tree = variable.term(clause.term).tree
        if len(set(tree.operands)) == 1 and isinstance(tree.operands[0], Clause):
            return _clause_text(system, tree.operands[0], hedges)
        if set(hedges) <= {model.Modifier.NOT}:
            printer = RulePrinter(clause=lambda inner: _clause_text(system, inner))
            return " ".join([*hedges, printer.antecedent(tree, nested=True)])
    return str(replace(clause, modifier=" ".join(hedges)) if outer else clause)


def findings(system: FuzzySystem) -> list[Scene]:
    """What `validate` finds, each with the variable or the place of the rule that it is about."""
    from fmltool.checks.coverage import find_gaps
    from fmltool.checks.validation import validate

    # A finding names only a line, so each part gets its own: rules count up and variables down.
    lines = iter(range(1, len(system.rules) + 1))
    bases = [
        replace(base, line=None, rules=tuple(replace(r, line=next(lines)) for r in base.rules))
        for base in system.rule_bases
    ]
    variables = [replace(each, line=-at) for at, each in enumerate(system.variables, 1)]
    for at, each in enumerate(variables):
        if isinstance(each, AxisVariable | model.TskVariable):
            terms: Any = tuple(replace(term, line=each.line) for term in each.terms)
            variables[at] = replace(each, terms=terms)
    numbered = replace(system, variables=tuple(variables), rule_bases=tuple(bases), line=None)
    scenes = []
    for found in validate(numbered)[:_MOST_FINDINGS]:
        line, message = found.line or 0, re.sub(r"\(line (\d+)\)", r"(#\1)", found.message)
        scene: Scene = {"code": found.code, "message": message, "hint": found.hint}
        scene |= {"severity": found.severity, "rule": line - 1 if line > 0 else None}
        if line < 0:
            scene["variable"] = (variable := variables[-line - 1]).name
            if found.code == "gap" and isinstance(variable, AxisVariable):
                scene["gaps"] = find_gaps(variable)
        scenes.append(scene | {"example": list(getattr(found, "example", {}).items())})
    return scenes


def fit_scene(system: FuzzySystem, table: Path) -> Scene:
    """The scores on a table, some of its rows as (right, given), and the use of each rule."""
    from fmltool.learning.scores import ClassScore
    from fmltool.learning.scoring import Scoring
    from fmltool.model.system import used_inputs
    from fmltool.tables import open_tables
    from fmltool.views.usage import RuleUsage

    tables = open_tables(table, used_inputs(system), system.output_names)
    scoring = Scoring.of(system, tables, None, lenient(system), None)
    engine, usage, dots = scoring.engine, RuleUsage(scoring.engine), dict[str, list[Any]]()

    def watch(rows: Floats, truth: Mapping[str, Any]) -> None:
        usage.add(rows, truth)
        some = slice(None, None, len(rows) // _MOST_DOTS + 1)
        given = engine.named(engine.evaluate(rows[some]))
        for name in truth.keys() - scoring.labels.keys():
            pairs = np.column_stack([truth[name][some], given[name]])
            dots.setdefault(name, []).extend(pairs[np.isfinite(pairs).all(axis=1)].tolist())

    outputs = []
    for name, score in scoring.run(watch=watch).items():
        scene: Scene = {"name": name, "rows": score.rows, "measures": list(_measures(score))}
        if isinstance(score, ClassScore) and len(score.class_sizes) <= _MOST_CLASSES:
            rows = ([true, *counts] for true, counts in score.confusion().items())
            scene["confusion"] = [["right ↓ given →", *score.labels, UNRECOGNISED], *rows]
        some = dots.get(name, [])
        outputs.append(scene | {"dots": some[:: len(some) // _MOST_DOTS + 1]})
    support = [entry["support"] for entry in usage.as_list()]
    return {"outputs": outputs, "support": support, "usage": list(usage.columns(True).items())}


def _measures(score: "Score") -> Iterator[tuple[str, str]]:
    from fmltool.learning.scores import NumericScore

    if isinstance(score, NumericScore):
        numbers = {"RMSE": score.rmse, "MAE": score.mae, "R²": score.r2}
        yield from ((name, number(value, 4)) for name, value in numbers.items())
    else:
        counts = {"right": score.right, "wrong": score.wrong, UNRECOGNISED: score.unrecognised}
        yield from ((name, percent(rows / score.rows)) for name, rows in counts.items())


def result_scene(result: "Result") -> Scene:
    """The scores before and after tuning, as a table for each target."""
    tables = []
    for target in result.targets:
        stages = {k: dict(_measures(x[target])) for k, x in result.scores["train"].items()}
        rows = ([key, *stages[key].values()] for key in ("before", "after") if key in stages)
        tables.append([[target, *stages["after"]], *rows])
    changes = vars(result.rules) | {"terms": result.terms_tuned}
    return {"tables": tables, "changes": changes, "remarks": result.notes}
